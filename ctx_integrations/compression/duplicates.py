"""Sentences that several passages share, as overlapping chunks do."""

from collections.abc import Sequence

from .document import Document
from .evidence import Evidence
from .prose import Prose

_MIN_FRAGMENT_CHARS = 20
_MAX_FRAGMENT_SEARCHES = 200
# A short sentence under another title is another fact: "Costs $5." of two plans.
_MIN_SELF_CONTAINED_CHARS = 80
_NOT_SIGNIFICANT = "\"'“”‘’*_`.,;:!"


class Duplicates:
    def __init__(self, documents: Sequence[Document], evidence: Evidence) -> None:
        self._documents = documents
        self._evidence = evidence
        self._settings_of: dict[str, set[str]] = {}
        self._searches = 0

    def completed(self, unit: int) -> int:
        """The sentence of which a chunk's edge cut this unit off, where another chunk has it whole."""
        evidence = self._evidence
        number, (start, end), _ = evidence.units[unit]
        fragment = self._documents[number].text[start:end]
        if len(fragment) < _MIN_FRAGMENT_CHARS or len(self._documents) == 1 or not self._is_at_edge(unit):
            return unit
        if fragment[0].isupper() and fragment[-1] == ".":
            return unit
        self._searches += 1
        for other in evidence.mentions(fragment) if self._searches <= _MAX_FRAGMENT_SEARCHES else ():
            holder = evidence.units[other][0]
            is_sentence = isinstance(self._documents[holder], Prose) and not evidence.is_heading[other]
            if holder != number and is_sentence and evidence.lengths[other] > evidence.lengths[unit]:
                unit = other
        return unit

    def is_repeat(self, unit: int) -> bool:
        """Whether a sentence that says the same was asked about before."""
        number, span, context = self._evidence.units[unit]
        text = self._documents[number].text
        gist = " ".join([word.strip(_NOT_SIGNIFICANT) for word in text[slice(*span)].casefold().split()])
        title = self._evidence.names[self._evidence.paragraph_of[unit]]
        setting = "".join([title, *(text[start:end] for start, end in context if end <= span[0])])
        if context and context[0][0] == span[0]:  # the sentence opens with its speaker
            setting += text[slice(*context[0])]
        seen = self._settings_of.setdefault(gist, set())
        repeat = bool(seen) and (len(gist) >= _MIN_SELF_CONTAINED_CHARS or not setting or setting in seen)
        seen.add(setting)
        return repeat

    def _is_at_edge(self, unit: int) -> bool:
        units = self._evidence.units
        opens = unit == 0 or units[unit - 1][0] != units[unit][0] or self._evidence.is_heading[unit - 1]
        return bool(opens or unit + 1 == len(units) or units[unit + 1][0] != units[unit][0])
