"""Which lines repeat one another, numbers and ids aside."""

import re
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..lexical.arrays import Ints
from .lines import Lines, line_blocks

_DIGITS = b"0123456789"
# Without these, ids and hashes leave nothing behind, and words still leave enough to tell them apart.
_ID_CHARACTERS = b"0123456789abcdefABCDEF-_ .:"
_TIMESTAMP = re.compile(r"(?:\d{2,4}[-/]\d\d[-/]\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d{1,9})?")
_WORD = re.compile(r"[^\W\d_]{2,}")
_MAX_DISTINCT_SHARE = 0.3
_ALIKE_OVERLAP = 0.65
_ALIKE_DECAY = 0.9
_MAX_COMPARED = 50
_COMPARED_CHARS = 1000


class Groups(NamedTuple):
    """Per line: the first line of its group, the group's size, and how many of the group come before it."""

    first: Ints
    total: Ints
    before: Ints


def grouped(keys: Ints) -> Groups:
    order = np.argsort(keys, kind="stable")
    ordered = keys[order]
    opens = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
    sizes = np.diff(opens, append=len(keys))
    first, total, before = np.empty((3, len(keys)), np.int64)
    first[order] = order[opens].repeat(sizes)
    total[order] = sizes.repeat(sizes)
    before[order] = np.arange(len(keys)) - opens.repeat(sizes)
    return Groups(first, total, before)


class Shapes:
    def __init__(self, lines: Lines) -> None:
        self._lines = lines
        self.without_numbers = _hashes(lines.text, lines.count, _DIGITS)

    @cached_property
    def _distinct(self) -> tuple[str, Ints]:
        _, firsts, place = np.unique(self.without_numbers, return_index=True, return_inverse=True)
        if len(firsts) > _MAX_DISTINCT_SHARE * self._lines.count:
            return self._lines.text, np.arange(self._lines.count)
        return "\n".join(map(self._lines.line, firsts.tolist())) + "\n", place

    @property
    def wording(self) -> str:
        """A text, usually far shorter, that holds every word of the lines."""
        return self._distinct[0]

    @cached_property
    def without_ids(self) -> Groups:
        text, place = self._distinct
        return grouped(_hashes(text, int(place.max()) + 1, _ID_CHARACTERS)[place])


def _hashes(text: str, count: int, ignored: bytes) -> Ints:
    # Hashes differ between processes; only their equality is ever used.
    hashes = np.zeros(count, np.int64)
    done = 0
    for _, block in line_blocks(text):
        lines = block.encode("utf-8", "surrogatepass").translate(None, ignored).split(b"\n")
        size = len(lines) - block.endswith("\n")
        hashes[done : done + size] = np.fromiter(map(hash, lines), np.int64, size)
        done += size
    return hashes


class Novelty:
    """How new a line is beside those already chosen: the same message about another host is not very."""

    def __init__(self) -> None:
        self._chosen: list[frozenset[str]] = []

    def add(self, line: str) -> None:
        if len(self._chosen) < _MAX_COMPARED:
            self._chosen.append(_words(line))

    def share(self, line: str) -> float:
        words = _words(line)
        alike = sum(len(words & other) > _ALIKE_OVERLAP * len(words | other) for other in self._chosen)
        return float(_ALIKE_DECAY**alike)


def _words(line: str) -> frozenset[str]:
    return frozenset(_WORD.findall(line, 0, _COMPARED_CHARS))


def without_time(line: str) -> str:
    return _TIMESTAMP.sub("", line)
