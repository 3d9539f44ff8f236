"""All passages as one text of units: titles, headings and sentences. Another format is one unit, whole."""

import re
from bisect import bisect_right
from collections.abc import Sequence

import numpy as np

from ..lexical.arrays import Floats
from ..lexical.needles import find_all
from .document import Document, Span
from .prose import Prose

# What a title adds to a name: "Mercury (planet)", "Paris, Texas".
_QUALIFIER = re.compile(r" \(|, ")
QUESTION_MARKS = "?？؟"
_SHORT_ANSWER_CHARS = 30


# Its document, span and context. A title given beside a passage lies before the start of its text.
Unit = tuple[int, Span, tuple[Span, ...]]


class Outline:
    def __init__(self, documents: Sequence[Document], titles: Sequence[str | None]) -> None:
        self.documents = documents
        self.units: list[Unit] = []
        self.names: list[str] = []  # per paragraph, what its nearest heading calls it
        self.whole_units: list[int] = []
        self._offsets: list[int] = []
        self._paragraphs: list[tuple[int, int]] = []  # document and first unit
        self._headings: list[tuple[int, int]] = []  # paragraph and unit
        pieces, passage_starts = [], [0]
        for number, (document, title) in enumerate(zip(documents, titles, strict=True)):
            lead = f"{title}\n" if title and not document.text.startswith(title) else ""
            pieces.append(lead + document.text)
            self._add(number, passage_starts[-1] + len(lead), lead)
            passage_starts.append(passage_starts[-1] + len(pieces[-1]) + 1)
        self.text = "\n".join(pieces)
        self._offsets[:1] = [0]
        self.starts, self.passage_edges = np.array(self._offsets), np.array(passage_starts)
        self.lengths = np.array([end - start for _, (start, end), _ in self.units], np.int64)
        self.document_of, self.first_units = np.array(self._paragraphs, np.int64).reshape(-1, 2).T
        self._headed, self._heading_units = np.array(self._headings, np.int64).reshape(-1, 2).T
        self.paragraph_of = self.first_units.searchsorted(np.arange(len(self.units)), "right") - 1
        self.is_heading = np.zeros(len(self.units), bool)
        self.is_heading[self._heading_units] = True

    def _add(self, number: int, base: int, lead: str) -> None:
        document = self.documents[number]
        outer = ((-len(lead), -1),) if lead else ()
        if isinstance(document, Prose):
            paragraphs = document.paragraphs()
        else:
            paragraphs = [((), (((0, len(document.text)), ()),))]
            self.whole_units.append(len(self.units) + len(outer))
        unit_of: dict[Span, int] = {}
        first = len(self.units)
        for headings, sentences in paragraphs:
            name = document.text[slice(*headings[-1])].lstrip("\ufeff# ") if headings else lead
            self._paragraphs.append((number, len(self.units)))
            for span in (*outer, *headings):
                if span not in unit_of:
                    unit_of[span] = len(self.units)
                    self.units.append((number, span, ()))
                self._headings.append((len(self.names), unit_of[span]))
            self.names.append(_QUALIFIER.split(name, 1)[0].strip())
            self.units += [(number, span, context + headings) for span, context in sentences]
        self._offsets += [base + span[0] for _, span, _ in self.units[first:]]

    def passage_of(self, unit: int) -> int:
        return self.units[unit][0]

    def text_of(self, unit: int) -> str:
        number, (start, end), _ = self.units[unit]
        return self.documents[number].text[start:end]

    def is_prose(self, unit: int) -> bool:
        """Whether the unit is a sentence or heading that can be kept by itself."""
        number, (start, _), _ = self.units[unit]
        return start >= 0 and isinstance(self.documents[number], Prose)

    def question_before(self, unit: int) -> tuple[Span, ...]:
        """What a short answer such as "Yes." answers."""
        if not unit or self.lengths[unit] > _SHORT_ANSWER_CHARS or not self.is_prose(unit - 1):
            return ()
        number, span, context = self.units[unit - 1]
        asks = number == self.passage_of(unit) and self.text_of(unit - 1).endswith(tuple(QUESTION_MARKS))
        return (span, *context) if asks else ()

    def unit_at(self, offset: int) -> int:
        return bisect_right(self._offsets, offset) - 1

    def mentions(self, words: str) -> list[int]:
        return [self.unit_at(offset) for offset in find_all(self.text, words)]

    def paragraph_span(self, paragraph: int) -> Span:
        start, *following = self.starts[self.first_units[paragraph : paragraph + 2]].tolist()
        return start, following[0] if following else len(self.text)

    def over_headings(self, values: Floats) -> Floats:
        """Per paragraph, the sum of a value of the units over the headings that it stands under."""
        return np.bincount(self._headed, values[self._heading_units], len(self.names)).astype(np.float64)

    def from_neighbours(self, values: Floats) -> Floats:
        """Per paragraph, the sum of a value over its two neighbours under the same heading."""
        joined = np.diff(self.document_of) == 0
        joined &= ~self.is_heading[self.first_units[1:]]
        total = np.zeros(len(values))
        total[1:] += values[:-1] * joined
        total[:-1] += values[1:] * joined
        return total

    def best_per_paragraph(self, values: Floats) -> Floats:
        return np.maximum.reduceat(values, self.first_units)
