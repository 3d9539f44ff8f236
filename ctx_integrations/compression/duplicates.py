"""Sentences that several passages share, as overlapping chunks do."""

import re

from .outline import Outline

_MIN_FRAGMENT_CHARS = 20
_MAX_FRAGMENT_SEARCHES = 200
_MAX_COMPARED = 8
# A shorter sentence, or one that refers back, takes its meaning from the one before it.
_MIN_SELF_CONTAINED_CHARS = 30
_REFERS_BACK = re.compile(r"(?:It|Its|He|His|She|Her|They|Their|This|That|These|Those|A:|Yes|No)\W")
_NOT_SIGNIFICANT = b" \t\r\n\"'*_`;!"


class Duplicates:
    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self._earlier: dict[bytes, list[int]] = {}
        self._searches = 0

    def completed(self, unit: int) -> int:
        """The sentence of which a chunk's edge cut this unit off, where another chunk has it whole."""
        outline = self._outline
        if self._searches >= _MAX_FRAGMENT_SEARCHES or not self._may_be_fragment(unit):
            return unit
        self._searches += 1
        holders = [
            other
            for other in outline.mentions(outline.text_of(unit))
            if outline.passage_of(other) != outline.passage_of(unit)
            and outline.is_prose(other)
            and not outline.is_heading[other]
        ]
        return max([unit, *holders], key=outline.lengths.item)

    def is_repeat(self, unit: int) -> bool:
        """Whether a sentence that says the same was asked about before."""
        gist = self._gist(unit)
        earlier = self._earlier.setdefault(gist, [])
        if any(self._say_the_same(unit, other) for other in earlier):
            return True
        if len(earlier) < _MAX_COMPARED:
            earlier.append(unit)
        return False

    def _say_the_same(self, first: int, second: int) -> bool:
        """Equal words under another title, or after another question, are another fact."""
        outline = self._outline
        settings = self._setting(first), self._setting(second)
        across_passages = outline.passage_of(first) != outline.passage_of(second)
        if settings[0] != settings[1] and (all(settings) or not across_passages):
            return False
        text = outline.text_of(first)
        if first == second or (len(text) >= _MIN_SELF_CONTAINED_CHARS and not _REFERS_BACK.match(text)):
            return True
        before = self._gist_before(first), self._gist_before(second)
        return before[0] == before[1] or (across_passages and not all(before))

    def _gist(self, unit: int) -> bytes:
        words = self._outline.text_of(unit).casefold().encode("utf-8", "surrogatepass")
        return words.translate(None, _NOT_SIGNIFICANT).rstrip(b".")

    def _gist_before(self, unit: int) -> bytes:
        outline = self._outline
        follows = (
            unit and outline.passage_of(unit - 1) == outline.passage_of(unit) and outline.is_prose(unit - 1)
        )
        return self._gist(unit - 1) if follows else b""

    def _setting(self, unit: int) -> str:
        outline = self._outline
        number, _, context = outline.units[unit]
        beside = (outline.documents[number].text[start:end] for start, end in context)
        return "".join([outline.names[outline.paragraph_of[unit]], *beside])

    def _may_be_fragment(self, unit: int) -> bool:
        outline, text = self._outline, self._outline.text_of(unit)
        if (
            len(outline.documents) == 1
            or len(text) < _MIN_FRAGMENT_CHARS
            or (text[0].isupper() and text[-1] == ".")
        ):
            return False
        if unit in (0, len(outline.units) - 1) or outline.is_heading[unit - 1]:
            return True
        return outline.passage_of(unit - 1) != outline.passage_of(unit + 1)
