"""Where a query's terms stand in a text, and what that is worth to any division of the text into units."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise

import numpy as np

from .arrays import Flags, Floats, Ints
from .bm25 import K1, B, idf, saturation
from .folding import lower, unaccent, unaccent_in_place
from .needles import Query
from .rewriting import Rewritten

# Working a block at a time bounds the memory for copies of the text.
_BLOCK_CHARS = 1 << 19
_NON_ASCII_RUN = re.compile(r"[^\x00-\x7f][^\x00-\x7f。！？]*")
# After a whole word, unless that word is far longer than any needle.
_BLOCK_END = re.compile(r'[^\s"]{0,4096}+')
# A phrase that ends in a number counts in full: "task 5" and "stage 5" are different things.
_PHRASE_WEIGHT = 0.5
# Room for an ending and the white space or punctuation between the two words of a phrase.
_PHRASE_SLACK_CHARS = 5
_ACCENT_CHARS = 5
_OTHER_ACCENT_GRADE = 0.2


def blocks(text: str, end: re.Pattern[str] = _BLOCK_END) -> Iterator[tuple[int, str]]:
    """The text in pieces of bounded size, with their offsets, each cut after a match of `end`."""
    start = 0
    while start < len(text):
        boundary = end.search(text, start + _BLOCK_CHARS)
        stop = boundary.end() if boundary else len(text)
        yield start, text[start:stop]
        start = stop


@dataclass(frozen=True)
class Hits:
    """One entry a match, ordered by term and then by offset. Phrases are numbered after the query's terms."""

    term: Ints
    offset: Ints
    grade: Floats
    weights: Floats

    def per_unit(self, starts: Ints) -> "Counts":
        """The hits counted in the units that begin at `starts`, the first of which is 0."""
        unit = starts.searchsorted(self.offset, "right") - 1
        cell = self.term * len(starts) + unit
        is_first = np.ones(len(cell), dtype=bool)
        is_first[1:] = cell[1:] != cell[:-1]
        first = is_first.nonzero()[0]
        tf, best = np.add.reduceat(self.grade, first), np.maximum.reduceat(self.grade, first)
        return Counts(self.term[first], unit[first], tf, best, self.weights, len(starts))

    def where(self, chosen: Flags | Ints) -> "Hits":
        return Hits(self.term[chosen], self.offset[chosen], self.grade[chosen], self.weights)


@dataclass(frozen=True)
class Counts:
    """One entry for each term in each unit that holds it."""

    term: Ints
    unit: Ints
    tf: Floats
    best: Floats
    weights: Floats
    size: int

    @cached_property
    def rarity(self) -> Floats:
        """Each term's weighted idf, with the units as the corpus. A loose match counts as part of one."""
        return self._rarity(self.best, self.size)

    def rarity_with(self, copies: Ints) -> Floats:
        """The same, where each unit stands for a number of `copies` in the corpus."""
        return self._rarity(self.best * copies[self.unit], int(copies.sum()))

    def _rarity(self, held: Floats, size: int) -> Floats:
        holders = np.bincount(self.term, held, len(self.weights)).tolist()
        return np.multiply(self.weights, [idf(round(df) or 1, size) if df else 0.0 for df in holders])

    def by_term(self) -> Iterator[tuple[int, slice]]:
        """Each term that occurs, with its entries."""
        edges = self.term.searchsorted(np.arange(len(self.weights) + 1)).tolist()
        return (
            (term, slice(start, stop)) for term, (start, stop) in enumerate(pairwise(edges)) if stop > start
        )

    def total(self, values: Floats, rarity: Floats | None = None) -> Floats:
        weighted = values * (self.rarity if rarity is None else rarity)[self.term]
        return np.bincount(self.unit, weighted, self.size).astype(np.float64, copy=False)

    def coverage(self, rarity: Floats | None = None) -> Floats:
        """Per unit, the summed rarity of the terms that it holds."""
        return self.total(self.best, rarity)

    def bm25(self, lengths: Ints, k1: float = K1, b: float = B) -> Floats:
        relative = lengths[self.unit] * (self.size / max(lengths.sum(), 1))
        return self.total(self.best * saturation(self.tf / self.best, relative, k1, b))


def scan(query: Query, text: str) -> Hits:
    parts = [_scan_block(query, start, block) for start, block in blocks(text) if query.terms]
    of_words = [term.weight for term in query.terms]
    of_phrases = [
        max(of_words[first], of_words[second])
        * (1.0 if query.terms[second].text[0].isdigit() else _PHRASE_WEIGHT)
        for first, second, _ in query.pairs
    ]
    weights = np.array(of_words + of_phrases)
    if not parts:
        return Hits(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0), weights)
    term, offset, grade = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
    words = Hits(term, offset, grade, weights)
    return _with_phrases(query, words.where(np.argsort(term * len(text) + offset, kind="stable")), len(text))


def _scan_block(query: Query, start: int, block: str) -> tuple[Ints, Ints, Floats]:
    plain, moved = unaccent_in_place(block), None
    if plain is None:
        moved = Rewritten(block, _NON_ASCII_RUN, cache(unaccent))
        plain = moved.text
    cased = " " + plain
    lowered = lower(cased)
    terms: list[int] = []
    offsets: list[int] = []
    grades: list[float] = []
    for number, term in enumerate(query.terms):
        for found, graded in term.find(cased, lowered):
            terms += [number] * len(found)
            offsets += found
            grades += graded
    grade = np.array(grades)
    good = grade > 0
    offset = np.array(offsets, np.int64)[good] - 1
    offset = np.minimum(moved.original(offset), len(block) - 1) if moved else offset
    term_of, grade = np.array(terms, np.int64)[good], grade[good]
    for number, term in enumerate(query.terms) if query.spellings else ():
        if spelling := query.spellings.get(term.text):
            hits = np.flatnonzero(term_of == number)
            exact = np.array([_is_spelled(spelling, block, at) for at in offset[hits].tolist()], bool)
            # In some languages other accents make another word. Text with none may just leave them out.
            grade[hits[~exact]] *= _OTHER_ACCENT_GRADE if exact.any() else 1.0
    return term_of, offset + start, grade


def _is_spelled(spelling: str, text: str, offset: int) -> bool:
    written = unicodedata.normalize("NFC", text[offset : offset + 3 * _ACCENT_CHARS]).lower()
    return written.startswith(spelling[:_ACCENT_CHARS])


def _with_phrases(query: Query, words: Hits, length: int) -> Hits:
    """Adds a hit wherever a pair's second term closely follows its first."""
    if not query.pairs or not len(words.term):
        return words
    edges = words.term.searchsorted(np.arange(len(query.terms) + 1)).tolist()
    leading = np.concatenate([np.arange(edges[first], edges[first + 1]) for first, _, _ in query.pairs])
    pair = np.arange(len(query.pairs)).repeat(
        [edges[first + 1] - edges[first] for first, _, _ in query.pairs]
    )
    seconds = np.array([second for _, second, _ in query.pairs])[pair]
    reach = np.array(
        [len(query.terms[first].text) + gap + _PHRASE_SLACK_CHARS for first, _, gap in query.pairs]
    )
    starts = words.offset[leading]
    nearest = (words.term * length + words.offset).searchsorted(seconds * length + starts, "right")
    nearest = np.minimum(nearest, len(words.term) - 1)
    distance = words.offset[nearest] - starts
    joined = ((words.term[nearest] == seconds) & (distance > 0) & (distance < reach[pair])).nonzero()[0]
    return Hits(
        np.concatenate((words.term, pair[joined] + len(query.terms))),
        np.concatenate((words.offset, starts[joined])),
        np.concatenate((words.grade, words.grade[leading[joined]] * words.grade[nearest[joined]])),
        words.weights,
    )
