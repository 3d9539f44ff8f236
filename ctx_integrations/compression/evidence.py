"""What speaks for each paragraph, and for each sentence inside its paragraph, as named signals near 0..1."""

import math
import re

import numpy as np

from ..lexical.arrays import Floats
from ..lexical.needles import Query
from ..lexical.scanning import scan
from .outline import QUESTION_MARKS, Outline

Signals = dict[str, Floats]

_ANSWER_SHAPES = (
    (re.compile(r"\b(?:when|(?:what|which) (?:year|date|day))\b", re.I), re.compile(r"[12]\d{3}\b")),
    (re.compile(r"\bhow (?:many|much|long|old|far|big|tall|often)\b", re.I), re.compile(r"\d+")),
    (re.compile(r"\bwho(?:m|se)?\b", re.I), re.compile(r" by [A-Z]")),
)
_NAME = re.compile(r"[A-ZÀ-ÞА-Я][\w'\-]{2,30}+(?: (?:of |de |the )?[A-ZÀ-ÞА-Я][\w'\-]{1,30}+){1,4}")
_QUESTION_MARK = re.compile(f"[{QUESTION_MARKS}]")
_HOP_SOURCES = 2
_MAX_HOP_NAMES = 12
_MAX_HOP_SOURCE_CHARS = 4000
_MAX_NAME_HOLDERS = 4
_MIN_NAME_CHARS = 3
_PASSAGE_SHARE = 0.25
_LONG_SENTENCE_CHARS = 400
_LOG_USUAL_SENTENCES = math.log(7)
_TINY = 1e-9


class Evidence:
    def __init__(self, outline: Outline, query: Query) -> None:
        self._outline = outline
        self._query = query
        self._hits = scan(query, outline.text)
        self._in_units = self._hits.per_unit(outline.starts)
        self._in_paragraphs = self._hits.per_unit(outline.starts[outline.first_units])
        self._total = self._in_paragraphs.rarity.sum() + _TINY
        self._covered = self._in_units.coverage(self._in_paragraphs.rarity) / self._total
        self._in_sentences = np.where(outline.is_heading, 0.0, self._covered)

    def of_paragraphs(self) -> Signals:
        outline, query = self._outline, self._query
        words = _relative(self._in_paragraphs.bm25(np.add.reduceat(outline.lengths, outline.first_units)))
        if 1 < len(outline.documents) < len(outline.names):
            edges = outline.passage_edges
            passages = _relative(self._hits.per_unit(edges[:-1]).bm25(np.diff(edges)))
            words += _PASSAGE_SHARE * (passages[outline.document_of] - words)
        term_chars = np.array([len(term.text) + 1.0 for term in query.terms] + [0.0] * len(query.pairs))
        matched_chars = outline.over_headings(self._in_units.coverage(term_chars))
        return {
            "words": words,
            "coverage": self._in_paragraphs.coverage() / self._total,
            "best_sentence": _relative(outline.best_per_paragraph(self._in_sentences)),
            "heading": np.minimum(outline.over_headings(self._covered), 1.0),
            "named": np.minimum(matched_chars / [len(name) + 1 for name in outline.names], 1.0) ** 2,
        }

    def of_sentences(self) -> Signals:
        outline, counts = self._outline, self._in_units
        # A word that many sentences of one paragraph share does not choose between them.
        cell = counts.term * len(outline.names) + outline.paragraph_of[counts.unit]
        first, square = cell.searchsorted(cell), counts.best**2
        distinct = counts.total(counts.best * square / np.bincount(first, square)[first])
        # Among many sentences, a match says more.
        length = np.maximum(np.log(np.bincount(outline.paragraph_of)) / _LOG_USUAL_SENTENCES, 1.0)
        scale = length / (outline.best_per_paragraph(distinct) + 1.0)
        sentences_before = np.cumsum(~outline.is_heading) - ~outline.is_heading
        place = sentences_before - sentences_before[outline.first_units][outline.paragraph_of]
        return {
            "coverage": self._covered,
            "distinct": distinct * scale[outline.paragraph_of],
            "follows_match": np.append(0.0, self._in_sentences[:-1]) * (place > 0),
            "lead": 1.0 / (1 + place),
            "length": np.log1p(np.minimum(outline.lengths, _LONG_SENTENCE_CHARS)),
            "answer_shape": self._answer_shapes(),
        }

    def of_second_hop(self, chance: Floats) -> tuple[Signals, Signals]:
        """What the likeliest paragraphs name, are named by, or leave unanswered: for paragraphs and units."""
        outline = self._outline
        titled, names_best = np.zeros((2, len(chance)))
        bridge = np.zeros(len(outline.units))
        best, *_ = sources = np.argsort(-chance, kind="stable")[:_HOP_SOURCES].tolist()
        for source in reversed(sources):
            weight = (chance[source] / chance[best]) ** 0.5
            start, end = self._opening(source)
            own = outline.names[source]
            for target, name in enumerate(outline.names):
                is_other = len(name) >= _MIN_NAME_CHARS and name not in own
                if is_other and (offset := outline.text.find(name, start, end)) >= 0:
                    titled[target], bridge[outline.unit_at(offset)] = weight, 1.0
            for unit in outline.mentions(own) if len(own) >= _MIN_NAME_CHARS else ():
                if own not in outline.names[target := outline.paragraph_of[unit]]:
                    names_best[target], bridge[unit] = weight, 1.0
        counts = self._in_paragraphs
        unanswered = counts.rarity.copy()
        unanswered[counts.term[counts.unit == best]] = 0.0
        paragraphs = {
            "titled": titled,
            "names_best": names_best,
            "shares_name": self._shared_names(best),
            "rest_of_query": counts.coverage(unanswered) / self._total,
        }
        return paragraphs, {"bridge": bridge}

    def questions(self) -> list[int]:
        """The sentences that end in a question mark and have another after them in their passage."""
        outline = self._outline
        asking = {outline.unit_at(mark.start()) for mark in _QUESTION_MARK.finditer(outline.text)}
        return [
            unit
            for unit in sorted(asking - {len(outline.units) - 1})
            if outline.passage_of(unit) == outline.passage_of(unit + 1)
            and not outline.is_heading[unit : unit + 2].any()
        ]

    def _shared_names(self, best: int) -> Floats:
        outline = self._outline
        shares = np.zeros(len(outline.names))
        asked = self._query.text.lower()
        names = dict.fromkeys(_NAME.findall(outline.text, *self._opening(best)))
        for name in [name for name in names if name.lower() not in asked][:_MAX_HOP_NAMES]:
            holders = {outline.paragraph_of[unit] for unit in outline.mentions(name)} - {best}
            for holder in holders if len(holders) <= _MAX_NAME_HOLDERS else ():
                shares[holder] = max(shares[holder], 1 / len(holders))
        return shares

    def _opening(self, paragraph: int) -> tuple[int, int]:
        start, end = self._outline.paragraph_span(paragraph)
        return start, min(end, start + _MAX_HOP_SOURCE_CHARS)

    def _answer_shapes(self) -> Floats:
        """1 where a sentence holds the kind of thing asked for, such as a year for "when"."""
        outline = self._outline
        holds = np.zeros(len(outline.units))
        for question, answer in _ANSWER_SHAPES:
            if question.search(self._query.text):
                offsets = [match.start() for match in answer.finditer(outline.text)]
                holds[outline.starts.searchsorted(offsets, "right") - 1] = 1.0
                break
        return holds


def _relative(scores: Floats) -> Floats:
    relative: Floats = scores / (scores.max() + _TINY)
    return relative
