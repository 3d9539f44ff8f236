"""Sentences that several passages share, as overlapping chunks do."""

from .outline import Outline

_MIN_FRAGMENT_CHARS = 20
_MAX_FRAGMENT_SEARCHES = 200
# A short sentence under another title is another fact: "Costs $5." of two plans.
_MIN_SELF_CONTAINED_CHARS = 80
_NOT_SIGNIFICANT = b" \t\r\n\"'*_`;!"


class Duplicates:
    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self._settings_of: dict[bytes, set[str]] = {}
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
            if outline.units[other].document != outline.units[unit].document
            and outline.is_prose(other)
            and not outline.is_heading[other]
        ]
        return max([unit, *holders], key=outline.lengths.item)

    def is_repeat(self, unit: int) -> bool:
        """Whether a sentence that says the same was asked about before."""
        outline = self._outline
        number, _, context = outline.units[unit]
        gist = (
            outline.text_of(unit)
            .casefold()
            .encode("utf-8", "surrogatepass")
            .translate(None, _NOT_SIGNIFICANT)
            .rstrip(b".")
        )
        setting = outline.names[outline.paragraph_of[unit]]
        setting += "".join([outline.documents[number].text[start:end] for start, end in context])
        seen = self._settings_of.setdefault(gist, set())
        repeat = bool(seen) and (len(gist) >= _MIN_SELF_CONTAINED_CHARS or not setting or setting in seen)
        seen.add(setting)
        return repeat

    def _may_be_fragment(self, unit: int) -> bool:
        outline, text = self._outline, self._outline.text_of(unit)
        if (
            len(outline.documents) == 1
            or len(text) < _MIN_FRAGMENT_CHARS
            or (text[0].isupper() and text[-1] == ".")
        ):
            return False
        around = outline.units[max(unit - 1, 0) : unit + 2]
        return (
            len(around) < 3 or around[0].document != around[2].document or outline.is_heading.item(unit - 1)
        )
