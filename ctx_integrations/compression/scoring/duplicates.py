"""Sentences that several passages share, as overlapping chunks do."""

import re
from functools import cached_property

import numpy as np

from ...lexical.needles import find_all
from ..region import Role
from .outline import Outline

_MIN_FRAGMENT_CHARS = 20
_MAX_FRAGMENT_SEARCHES = 200
_MAX_COMPARED = 8
_MAX_COMPARED_CHARS = 4000
# A shorter sentence, or one that refers back, takes its meaning from the one before it.
_MIN_SELF_CONTAINED_CHARS = 30
_REFERS_BACK = re.compile(r"(?:It|Its|He|His|She|Her|They|Their|This|That|These|Those|A:|Yes|No)\W")
_NOT_SIGNIFICANT = b" \t\r\n\"'*_`;!"


class Duplicates:
    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self._earlier: dict[bytes, list[int]] = {}
        self._searches = 0

    def in_place_of(self, unit: int) -> tuple[int, ...]:
        """What to offer: nothing for a repeat, and for a sentence that a chunk's edge cut, all of it."""
        is_cut = self._searches < _MAX_FRAGMENT_SEARCHES and self._may_be_fragment(unit)
        whole = self._completed(unit) if is_cut else unit
        if self.is_repeat(whole):
            return ()
        return (whole, *self._other_half(whole)) if is_cut and self._may_be_fragment(whole) else (whole,)

    def _completed(self, unit: int) -> int:
        """The sentence of which a chunk's edge cut this unit off, where another chunk has it whole."""
        outline = self._outline
        self._searches += 1
        words = outline.text_of(unit)
        holders = [
            other
            for other in map(outline.unit_at, find_all(outline.text, words)[:_MAX_COMPARED])
            if outline.passages[other] != outline.passages[unit]
            and outline.roles[other] <= Role.ITEM
            and words in outline.text_of(other)
        ]
        return max([unit, *holders], key=lambda other: outline.ends[other] - outline.starts[other])

    def _other_half(self, unit: int) -> tuple[int, ...]:
        """Where a chunk ends or starts inside this sentence, its rest in the chunk that overlaps there."""
        words = self._outline.text_of(unit)
        for other, others in self._edges:
            if other != unit and (_runs_into(words, others) or _runs_into(others, words)):
                return (other,)
        return ()

    @cached_property
    def _edges(self) -> list[tuple[int, str]]:
        """The first and last sentences of the passages."""
        outline = self._outline
        firsts = np.flatnonzero(np.diff(outline.passages, prepend=-1))
        units = np.append(firsts, firsts - 1) % outline.size
        return [(unit, outline.text_of(unit)) for unit in units[outline.roles[units] <= Role.ITEM].tolist()]

    def is_repeat(self, unit: int) -> bool:
        """Whether a sentence that says the same was asked about before."""
        earlier = self._earlier.setdefault(gist := self._gist(unit), [])
        if earlier and gist and any(self._say_the_same(unit, other) for other in earlier):
            return True
        if len(earlier) < _MAX_COMPARED:
            earlier.append(unit)
        return False

    def _say_the_same(self, first: int, second: int) -> bool:
        """Equal words under another heading, or after another question, are another fact."""
        outline = self._outline
        settings = self._setting(first), self._setting(second)
        across_passages = outline.passages[first] != outline.passages[second]
        if settings[0] != settings[1] and (all(settings) or not across_passages):
            return False
        text = outline.text_of(first)
        if first == second or (len(text) >= _MIN_SELF_CONTAINED_CHARS and not _REFERS_BACK.match(text)):
            return True
        before = self._gist_before(first), self._gist_before(second)
        return before[0] == before[1] or bool(across_passages and not all(before))

    def _gist(self, unit: int) -> bytes:
        """Empty for a unit that is too long to compare."""
        start, end = self._outline.starts.item(unit), self._outline.ends.item(unit)
        if end - start > _MAX_COMPARED_CHARS:
            return b""
        words = self._outline.text[start:end].casefold().encode("utf-8", "surrogatepass")
        return words.translate(None, _NOT_SIGNIFICANT).rstrip(b".")

    def _gist_before(self, unit: int) -> bytes:
        passages = self._outline.passages
        return self._gist(unit - 1) if unit and passages[unit - 1] == passages[unit] else b""

    def _setting(self, unit: int) -> str:
        above = []
        while (unit := self._outline.parents.item(unit)) >= 0:
            above.append(self._outline.text_of(unit))
        return "\n".join(above)

    def _may_be_fragment(self, unit: int) -> bool:
        outline = self._outline
        if len(outline.regions) == 1 or outline.roles.item(unit) > Role.ITEM:
            return False
        text, start, end = outline.text, outline.starts.item(unit), outline.ends.item(unit)
        if end - start < _MIN_FRAGMENT_CHARS or (text[start].isupper() and text[end - 1] == "."):
            return False
        if unit in (0, outline.size - 1) or outline.roles[unit - 1] == Role.HEADING:
            return True
        return bool(outline.passages[unit - 1] != outline.passages[unit + 1])


def _runs_into(first: str, second: str) -> bool:
    overlap = first.rfind(second[:_MIN_FRAGMENT_CHARS])
    return (
        overlap > 0
        and len(second) > len(first) - overlap >= _MIN_FRAGMENT_CHARS
        and second.startswith(first[overlap:])
    )
