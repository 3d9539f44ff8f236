"""What speaks for each paragraph, and for each sentence inside its paragraph, as named signals near 0..1."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ..lexical.needles import Query, find_all
from ..lexical.rewriting import Floats
from ..lexical.scanning import scan
from .document import Document, Span
from .prose import Prose
from .sentences import Paragraph

Signals = dict[str, Floats]

_ANSWER_SHAPES = (
    (re.compile(r"\b(?:when|(?:what|which) (?:year|date|day))\b", re.I), re.compile(r"[12]\d{3}\b")),
    (re.compile(r"\bhow (?:many|much|long|old|far|big|tall|often)\b", re.I), re.compile(r"\d+")),
    (re.compile(r"\bwho(?:m|se)?\b", re.I), re.compile(r" by [A-Z]")),
)
_NAME = re.compile(r"[A-ZÀ-ÞА-Я][\w'\-]{2,30}(?: (?:of |de |the )?[A-ZÀ-ÞА-Я][\w'\-]{1,30}){0,4}")
_QUALIFIER = re.compile(r" \(|, ")
_HOP_SOURCES = 2
_MAX_HOP_NAMES = 12
_MAX_HOP_SOURCE_CHARS = 4000
_MAX_NAME_HOLDERS = 4
_MIN_NAME_CHARS = 3
_PASSAGE_SHARE = 0.25
_TINY = 1e-9


class Evidence:
    """All passages as one text of units: titles, headings and sentences. Other formats are one unit each."""

    def __init__(self, documents: Sequence[Document], titles: Sequence[str | None], query: Query) -> None:
        self.query = query
        self.units: list[tuple[int, Span, tuple[Span, ...]]] = []  # document, span in it, context
        self.names: list[str] = []
        self.whole_units: list[tuple[int, int]] = []  # document, and the one unit that stands for it
        pieces, starts, lengths, paragraph_of, is_heading, passage_starts = [], [], [], [], [], []
        first_units, headed, heading_units, document_of = [], [], [], []
        base = 0
        for number, (document, title) in enumerate(zip(documents, titles, strict=True)):
            passage_starts.append(base)
            lead = f"{title}\n" if title and not document.text.startswith(title) else ""
            pieces.append(lead + document.text)
            base += len(lead)
            outer = ((-len(lead), -1),) if lead else ()
            unit_of: dict[Span, int] = {}
            if isinstance(document, Prose):
                paragraphs = document.paragraphs
            else:
                paragraphs = [Paragraph((), [((0, len(document.text)), ())])]
                self.whole_units.append((number, len(starts) + len(outer)))
            for headings, units in paragraphs:
                paragraph = len(first_units)
                first_units.append(len(starts))
                document_of.append(number)
                name = document.text[slice(*headings[-1])].lstrip("\ufeff# ") if headings else title or ""
                self.names.append(_QUALIFIER.split(name, 1)[0].strip())
                for span in (*outer, *headings):
                    if span not in unit_of:
                        unit_of[span] = len(starts)
                        self.units.append((number, span, ()))
                        starts.append(base + span[0])
                    headed.append(paragraph)
                    heading_units.append(unit_of[span])
                is_heading += [True] * (len(starts) - len(is_heading)) + [False] * len(units)
                for span, context in units:
                    self.units.append((number, span, context + headings))
                    starts.append(base + span[0])
                paragraph_of += [paragraph] * (len(starts) - len(paragraph_of))
            base += len(document.text) + 1
        lengths = [end - start for _, (start, end), _ in self.units]
        self.text = "\n".join(pieces)
        self._offsets = [0, *starts[1:]]
        self.starts, self.lengths = np.array(self._offsets), np.array(lengths)
        self.paragraph_of, self.document_of = np.array(paragraph_of), np.array(document_of)
        self.first_units, self.is_heading = np.array(first_units), np.array(is_heading)
        self._passage_starts = np.array(passage_starts)
        self._headed, self._heading_units = np.array(headed, np.int64), np.array(heading_units, np.int64)

    def measure(self) -> tuple[Signals, Signals]:
        """The signals of the paragraphs and of the units."""
        hits = scan(self.query, self.text)
        count = len(self.first_units)
        in_units = hits.per_unit(self.starts)
        self._in_paragraphs = in_paragraphs = hits.per_unit(self.starts[self.first_units])
        rarity = in_paragraphs.rarity
        self._total = total = rarity.sum() + _TINY
        words = _relative(in_paragraphs.bm25(np.add.reduceat(self.lengths, self.first_units)))
        if 1 < len(self._passage_starts) < count:
            sizes = np.diff(self._passage_starts, append=len(self.text))
            passages = _relative(hits.per_unit(self._passage_starts).bm25(sizes))
            words += _PASSAGE_SHARE * (passages[self.document_of] - words)
        covered = in_units.coverage(rarity) / total
        term_chars = np.array(
            [len(term.text) + 1.0 for term in self.query.terms] + [0.0] * len(self.query.pairs)
        )
        name_chars = np.array([len(name) + 1 for name in self.names])
        named = np.minimum(self._over_headings(in_units.coverage(term_chars)) / name_chars, 1.0)
        body = np.where(self.is_heading, 0.0, covered)
        best_sentence = np.maximum.reduceat(body, self.first_units)
        paragraph = {
            "words": words,
            "coverage": in_paragraphs.coverage() / total,
            "best_sentence": _relative(best_sentence),
            "heading": np.minimum(self._over_headings(covered), 1.0),
            "named": named**2,
        }
        # A word that many sentences of one paragraph share does not choose between them.
        cell = in_units.term * count + self.paragraph_of[in_units.unit]
        sharers = cell.searchsorted(cell, "right") - cell.searchsorted(cell, "left")
        distinct = in_units.total(in_units.best / sharers)
        distinct /= np.maximum.reduceat(distinct, self.first_units)[self.paragraph_of] + 1.0
        position = self._positions()
        before = np.where(position > 0, np.concatenate((body[:1], body[:-1])), 0.0)
        sentence = {
            "coverage": covered,
            "distinct": distinct,
            "follows_match": before,
            "lead": 1.0 / (1 + position),
            "length": np.log(np.minimum(self.lengths, 400) + 1.0),
            "answer_shape": self._answer_shapes(),
        }
        return paragraph, sentence

    def hops(self, likelihood: Floats) -> tuple[Signals, Signals]:
        """Signals of a second step: what the likeliest paragraphs name, are named by, or leave unanswered."""
        titled, names_best, shares_name = np.zeros((3, len(likelihood)))
        bridge = np.zeros(len(self.units))
        order = np.argsort(-likelihood, kind="stable")[:_HOP_SOURCES].tolist()
        asked = self.query.text.lower()
        for source in order:
            weight = (likelihood[source] / likelihood[order[0]]) ** 0.5
            start, end = self._paragraph_span(source)
            own = self.names[source]
            for target, name in enumerate(self.names):
                if (
                    len(name) >= _MIN_NAME_CHARS
                    and name not in own
                    and (at := self.text.find(name, start, end)) >= 0
                ):
                    titled[target] = max(titled[target], weight)
                    bridge[self._unit_at(at)] = 1.0
            for unit in self.mentions(own):
                if self.names[target := self.paragraph_of[unit]] != own and own not in self.names[target]:
                    names_best[target] = max(names_best[target], weight)
                    bridge[unit] = 1.0
        start, end = self._paragraph_span(order[0])
        names = [name for name in dict.fromkeys(_NAME.findall(self.text, start, end)) if " " in name]
        for name in [name for name in names if name.lower() not in asked][:_MAX_HOP_NAMES]:
            holders = {self.paragraph_of[unit] for unit in self.mentions(name)} - {order[0]}
            if 0 < len(holders) <= _MAX_NAME_HOLDERS:
                shares_name[list(holders)] = np.maximum(shares_name[list(holders)], 1 / len(holders))
        counts = self._in_paragraphs
        unanswered = counts.rarity.copy()
        unanswered[counts.term[counts.unit == order[0]]] = 0.0
        paragraph = {
            "titled": titled,
            "names_best": names_best,
            "shares_name": shares_name,
            "rest_of_query": counts.coverage(unanswered) / self._total,
        }
        return paragraph, {"bridge": bridge}

    def mentions(self, name: str) -> list[int]:
        if len(name) < _MIN_NAME_CHARS:
            return []
        return [self._unit_at(offset) for offset in find_all(self.text, name)]

    def _unit_at(self, offset: int) -> int:
        return bisect_right(self._offsets, offset) - 1

    def _paragraph_span(self, paragraph: int) -> Span:
        start, end = self._edges[paragraph : paragraph + 2]
        return start, min(end, start + _MAX_HOP_SOURCE_CHARS)

    @cached_property
    def _edges(self) -> list[int]:
        return [*self.starts[self.first_units].tolist(), len(self.text)]

    def _over_headings(self, values: Floats) -> Floats:
        return np.bincount(self._headed, values[self._heading_units], len(self.first_units)).astype(
            np.float64
        )

    def _positions(self) -> Floats:
        """Each sentence's place in its paragraph, from 0."""
        sentences_before = np.cumsum(~self.is_heading) - ~self.is_heading
        return (sentences_before - sentences_before[self.first_units][self.paragraph_of]).astype(np.float64)

    def _answer_shapes(self) -> Floats:
        """1 for the sentences that hold the kind of thing asked for: a year for "when", a number for "how many"."""
        holds = np.zeros(len(self.units))
        for question, answer in _ANSWER_SHAPES:
            if question.search(self.query.text):
                offsets = [match.start() for match in answer.finditer(self.text)]
                holds[self.starts.searchsorted(offsets, "right") - 1] = 1.0
                break
        return holds


def _relative(scores: Floats) -> Floats:
    relative: Floats = scores / (scores.max() + _TINY)
    return relative
