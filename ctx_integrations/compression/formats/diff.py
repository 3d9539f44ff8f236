"""Unified diffs: a hunk under its commit and file. It opens into changes, each with both of its halves."""

import re
from array import array
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from ...lexical.arrays import Floats, Ints
from ..region import UNIT_FIELDS, Genre, Nested, Region, Role, is_too_fine
from ..view import Span, View
from .lines import Sample, displayed, line_spans

_MIN_DIFF_SHARE = 0.7
_FIRST_HUNK_CHARS = 50_000
_HUNK_HEADER = r"@@+ -\d[^\n@]{0,60}@@.*+"
_HAS_HUNK = re.compile(rf"^(?:\x1b\[\d*+m)?{_HUNK_HEADER}", re.MULTILINE)
# A commit with its author, date and subject; a file; a hunk.
_HEADERS = re.compile(
    r"^(?:(commit [0-9a-f]{7}.*+(?:(?:\n[A-Z]\w++:.*+){1,5}+\n\n {4}.++)?)"
    r"|(diff -.*+(?:\n(?![@d]|--- |commit ).++|\ndeleted .++){0,8}+"
    r"(?:\n--- .*+\n\+\+\+ .*+)?|--- .*+\n\+\+\+ .*+(?=\n@@))"
    rf"|({_HUNK_HEADER}))",
    re.MULTILINE,
)
_DIFF_LINE = re.compile(
    r"[ +\-\\]|@@|diff |index |commit |Author:|Date:|new file|deleted file|rename |similarity"
)
_CHANGE = re.compile(r"(?<!-)-++\\?(\++)")
_BETWEEN_CHANGES = re.compile(r"\n[ +].*+\n(?=[ -])")
_JOINED_CHARS = 256
_FENCE = ("```", "~~~")
# Removed and added lines up to this many are one change. A longer run pairs its lines off.
_MAX_CHANGE_LINES = 12


def read(sample: Sample) -> Region | None:
    # A diff in a Markdown fence belongs to the Markdown. A fence in a diff has a mark before it.
    if (
        any(line.startswith(_FENCE) for line in sample.head)
        or sample.share(_DIFF_LINE.match) < _MIN_DIFF_SHARE
    ):
        return None
    return parse(sample.view) if _HAS_HUNK.search(sample.text, 0, _FIRST_HUNK_CHARS) else None


def parse(view: View) -> Region:
    return Diff(view)


class Diff(Nested):
    kind = "diff"
    genre = Genre.BLOCKS

    def __init__(self, view: View) -> None:
        view = displayed(view)
        text, headers = view.text, _headers(view.text)
        joined_chars = _JOINED_CHARS * is_too_fine(2 * len(headers), len(text))
        units = array("q")
        above = [-1] * 4  # by level: none, commit, file, hunk
        done = block = 0

        def add_body(stop: int) -> None:
            nonlocal block
            for place, span in enumerate(_pieces(text, done, stop)):
                block += bool(place)
                units.extend((*span, Role.TEXT, max(above), block))

        for start, end, level, stop in map(np.ndarray.tolist, headers):
            if start < done:
                continue
            add_body(start)
            block += bool(units)
            above[level:] = [-1] * (4 - level)
            if stop - start >= joined_chars:
                units.extend((start, end, Role.HEADING, max(above), block))
                above[level], done = len(units) // UNIT_FIELDS - 1, end
                continue
            # Short hunks, files or commits are joined whole, and only under the same header.
            if units and units[-2] == max(above) and start - units[-UNIT_FIELDS] < joined_chars:
                start, block = units[-UNIT_FIELDS], block - 1
                del units[-UNIT_FIELDS:]
            done = stop
            units.extend((start, stop - (text[stop - 1] == "\n"), Role.TEXT, max(above), block))
        add_body(len(text))
        super().__init__(view, np.frombuffer(units, np.int64))

    def group(self, unit: int) -> Sequence[int]:
        return (unit,) if self.opens(unit) else ()

    def opens(self, unit: int) -> bool:
        return bool(self.roles[unit] == Role.TEXT) and "\n" in self.text_of(unit)

    def inner(self, unit: int) -> Region:
        part = self.view.part(self.starts.item(unit), self.ends.item(unit), numbered=True)
        return Diff(part) if _HEADERS.search(part.text) else Hunk(part)

    def prominence(self) -> Floats:
        """Changes, in order. A header alone says something only where nothing stands under it."""
        is_bare = np.ones(self.size, bool)
        is_bare[self.parents[self.parents >= 0]] = False
        prominence: Floats = is_bare * (0.5 + 0.5 / np.sqrt(1.0 + np.arange(self.size)))
        return prominence


def _headers(text: str) -> Ints:
    """A row for each: its start, its end, its level, and the end of all that stands under it."""
    found = ((*header.span(), header.lastindex, 0) for header in _HEADERS.finditer(text))
    headers: Ints = np.fromiter(found, np.dtype((np.int64, 4)))
    starts, _, levels, stops = headers.T
    for level in (1, 2, 3):
        closing = np.append(starts[levels <= level], len(text))
        stops[levels == level] = closing[closing.searchsorted(starts[levels == level], "right")]
    return headers


def _pieces(text: str, start: int, stop: int) -> Iterator[Span]:
    """A hunk's lines. Where they are too many, in pieces that are cut between two changes."""
    body = text[start:stop]
    if body.strip():
        start, stop = stop - len(body.lstrip("\n")), start + len(body.rstrip("\n"))
        is_cut = is_too_fine(body.count("\n"), len(body))
        while is_cut and (cut := _BETWEEN_CHANGES.search(text, start + _JOINED_CHARS, stop)):
            yield start, cut.end() - 1
            start = cut.end()
        yield start, stop


class Hunk(Region):
    kind = "diff"
    genre = Genre.LINES

    def __init__(self, view: View) -> None:
        super().__init__(view, *line_spans(view.text))
        self._marks = "".join(view.text[start : start + 1] or " " for start in self.starts)

    def context(self, unit: int) -> Sequence[int]:
        """What a changed line replaces, or is replaced by."""
        place = bisect_right(self._changes, unit, key=lambda change: change[0]) - 1
        if place < 0 or unit >= self._changes[place][2]:
            return ()
        first, middle, stop = self._changes[place].tolist()
        if stop - first <= _MAX_CHANGE_LINES:
            return range(first, stop)
        other = (
            min(middle + unit - first, stop - 1) if unit < middle else min(first + unit - middle, middle - 1)
        )
        # The longer half's extra lines lean on the other's last line, which has a half of its own.
        return other, (first + other - middle if other >= middle else middle + other - first)

    @cached_property
    def _changes(self) -> Ints:
        """A row for each: its first removed line, its first added line, and its end."""
        runs = ((run.start(), run.start(1), run.end()) for run in _CHANGE.finditer(self._marks))
        return np.fromiter(runs, np.dtype((np.int64, 3)))

    def prominence(self) -> Floats:
        changed = np.array([mark in "+-" for mark in self._marks])
        return super().prominence() * np.where(changed, 1.0, 0.05)
