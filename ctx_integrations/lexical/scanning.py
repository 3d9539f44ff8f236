"""Where a query's terms stand in a text, and what that is worth to any division of the text into units."""

import re
import unicodedata
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise

import numpy as np

from .arrays import Flags, Floats, Ints
from .bm25 import K1, B, idf, saturation
from .folding import lower
from .matching import RESPELLED, may_be_mistyped
from .needles import find_written, is_in_letters
from .query import Query, Term
from .terms import Form
from .unaccented import Unaccented
from .words import OTHER_NUMERALS
from .words_in_text import BATCH_HITS, Found, WordsInText, first_of_each, is_first_of_run

# Working a block at a time bounds the memory for copies of the text.
_BLOCK_CHARS = 1 << 19
# After a whole word, unless that word is far longer than any needle.
_BLOCK_END = re.compile(r'[^\s"]{0,4096}+')
# A phrase that ends in a number counts in full: "task 5" and "stage 5" are different things.
_PHRASE_WEIGHT = 0.5
# Room for an ending and the white space or punctuation between the two words of a phrase.
_PHRASE_SLACK_CHARS = 5
_ACCENT_CHARS = 5
_OTHER_ACCENT_GRADE = 0.2
# A text keeps this many hits, or one for every so many characters if that is more. A hit takes 24 bytes.
_MAX_HITS = 1 << 19
_CHARS_PER_HIT = 32
# Its multiples spread evenly over 0..1 and fall in step with no pattern of a text.
_GOLDEN_RATIO = (5**0.5 - 1) / 2

_NOTHING: Found = np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0)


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
        first = is_first_of_run(cell).nonzero()[0]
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
        rarity: Floats = np.array([idf(round(df) or 1, size) if df else 0.0 for df in holders])
        return self.weights * rarity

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
    """Every match of the query's terms and phrases.

    In a text with millions of matches, those of the commonest terms are thinned out evenly.
    """
    weights = weights_of(query)
    if not query.terms or not text:
        return Hits(*_NOTHING, weights)
    if query.scanned and (start := _place_in(query.scanned[0], text)) >= 0:
        known = query.scanned[1]
        inside = (known.offset >= start) & (known.offset < start + len(text))
        return Hits(known.term[inside], known.offset[inside] - start, known.grade[inside], weights)
    limit = max(_MAX_HITS // (len(text) // _BLOCK_CHARS + 1), _BLOCK_CHARS // _CHARS_PER_HIT)
    unmatched = {number: term for number, term in enumerate(query.terms) if may_be_mistyped(term)}
    found: list[Found] = []
    typos: list[Found] = []
    for start, block in blocks(text):
        for parts, (term, offset, grade) in zip(
            (found, typos), _scan_block(query, block, unmatched, limit), strict=True
        ):
            if len(term):
                parts.append((term, offset + start if start else offset, grade))
    # A later block may have had the word itself.
    for term, offset, grade in typos:
        kept = np.isin(term, list(unmatched)) if len(text) > _BLOCK_CHARS else slice(None)
        found.append((term[kept], offset[kept], grade[kept]))
    term, offset, grade = _together(found)
    del found
    return _with_phrases(query, Hits(*_in_order(term, offset, grade, len(text)), weights))


def weights_of(query: Query) -> Floats:
    """Of the terms, and then of the phrases."""
    of_words = [term.weight for term in query.terms]
    of_phrases = [
        max(of_words[first], of_words[second])
        * (1.0 if query.terms[second].text[0].isdigit() else _PHRASE_WEIGHT)
        for first, second, _ in query.pairs
    ]
    return np.array(of_words + of_phrases)


def scan_once(query: Query, text: str) -> Hits:
    """`scan`, after which the query finds its terms in any part of this text without a search.

    Only the first text is remembered, and only one too short to have its hits thinned.
    """
    hits = scan(query, text)
    if not query.scanned and len(text) <= _BLOCK_CHARS:
        query.scanned = text, hits
    return hits


def _place_in(whole: str, part: str) -> int:
    """Where `part` starts in `whole`, or -1 unless it opens a line there and cuts no word."""
    start = whole.find(part)
    before, after = whole[start - 1 : start], whole[start + len(part) : start + len(part) + 1]
    return -1 if before.strip("\n") or after.strip() else start


def _scan_block(query: Query, block: str, unmatched: dict[int, Term], limit: int) -> tuple[Found, Found]:
    """The block's matches, and its typos of the terms still `unmatched`, from which it strikes its own."""
    plain = Unaccented(block)
    cased = f" {plain.text} "

    def in_block(parts: Iterable[Found]) -> Found:
        found = _NOTHING
        for part in parts:
            found = _thinned(_together([found, part]) if len(found[0]) else part, limit)
        term, offset, grade = found
        return term, plain.original(offset - 1), grade

    in_letters = {number: term for number, term in enumerate(query.terms) if is_in_letters(term)}
    words = WordsInText(cased) if in_letters else None
    matches = words.matches(in_letters, query.joins) if words else ()
    term, offset, grade = in_block(chain(matches, _written(query, in_letters, cased)))
    for number in set(term[grade >= RESPELLED].tolist()) if unmatched else ():
        unmatched.pop(number, None)
    for number, each in enumerate(query.terms) if query.spellings else ():
        if spelling := query.spellings.get(each.text):
            hits = np.flatnonzero(term == number)
            exact = np.array([_is_spelled(spelling, block, at) for at in offset[hits].tolist()], bool)
            # In some languages other accents make another word. Text with none may just leave them out.
            grade[hits[~exact]] *= _OTHER_ACCENT_GRADE if exact.any() else 1.0
    return (term, offset, grade), in_block(words.typos(unmatched)) if words and unmatched else _NOTHING


def _written(query: Query, in_letters: Container[int], cased: str) -> Iterator[Found]:
    """The matches of the terms that are found as they are written, and of the other ways to write numbers."""
    searches = [(n, t.text, t.form, 1.0) for n, t in enumerate(query.terms) if n not in in_letters]
    for number, term in enumerate(query.terms):
        if term.text in OTHER_NUMERALS:
            searches += [(number, word, Form.WORD, RESPELLED) for word in OTHER_NUMERALS[term.text]]
    if not searches:
        return
    # Only ASCII has a case that matters to an ASCII search, and lowering the rest is several times as slow.
    is_plain = not cased.isascii() and all(word.isascii() for _, word, _, _ in searches)
    lowered = cased.encode("latin-1", "replace").lower().decode("latin-1") if is_plain else lower(cased)
    terms: list[int] = []
    offsets: list[int] = []
    grades: list[float] = []
    for place, (number, word, form, share) in enumerate(searches, 1):
        found, graded = find_written(word, form, cased, lowered)
        terms += [number] * len(found)
        offsets += found
        grades += graded if share == 1 else [share * grade for grade in graded]
        if len(terms) > BATCH_HITS or (terms and place == len(searches)):
            yield np.array(terms), np.array(offsets), np.array(grades)
            terms, offsets, grades = [], [], []


def _together(parts: Sequence[Found]) -> Found:
    if len(parts) < 2:
        return parts[0] if parts else _NOTHING
    term, offset, grade = map(np.concatenate, zip(*parts, strict=True))
    return term, offset, grade


def _thinned(found: Found, limit: int) -> Found:
    """At most about `limit` hits. A term with no more than its share of them keeps all its own."""
    term, offset, grade = found
    if len(term) <= limit:
        return found
    counts = np.bincount(term)
    share = limit
    while np.minimum(counts, share).sum() > limit:
        share = share * 7 // 8
    kept = np.arange(len(term)) * _GOLDEN_RATIO % 1 * counts[term] < share
    return term[kept], offset[kept], grade[kept]


def _in_order(term: Ints, offset: Ints, grade: Floats, length: int) -> Found:
    """By term and offset, and with the first alone of a term's hits at one offset."""
    cell = term * length + offset
    if not np.count_nonzero(cell[1:] <= cell[:-1]):
        return term, offset, grade
    order = first_of_each(cell)
    del cell
    return term[order], offset[order], grade[order]


def _is_spelled(spelling: str, text: str, offset: int) -> bool:
    written = unicodedata.normalize("NFC", text[offset : offset + 3 * _ACCENT_CHARS]).lower()
    return written.startswith(spelling[:_ACCENT_CHARS])


def _with_phrases(query: Query, words: Hits) -> Hits:
    """Adds a hit wherever a pair's second term closely follows its first."""
    if not query.pairs or not len(words.term):
        return words
    edges = words.term.searchsorted(np.arange(len(query.terms) + 1)).tolist()
    found = [
        (number, first, second, len(query.terms[first].text) + gap + _PHRASE_SLACK_CHARS)
        for number, (first, second, gap) in enumerate(query.pairs, len(query.terms))
        if edges[first] < edges[first + 1] and edges[second] < edges[second + 1]
    ]
    if not found:
        return words
    parts = [(words.term, words.offset, words.grade)]
    # Hits in the order of one number, so that a single search serves many pairs.
    span = int(words.offset[words.offset.argmax()]) + max(reach for *_, reach in found) + 1
    cells = words.term * span
    cells += words.offset
    # No more phrases than words, however many pairs match everywhere.
    room = max(len(cells), _MAX_HITS)
    step = max(BATCH_HITS // len(cells), 1)
    for start in range(0, len(found), step):
        rows, sizes, total = [], [], 0
        for number, first, second, reach in found[start : start + step]:
            rows.append((number, edges[first] - total, (second - first) * span, reach))
            sizes.append(edges[first + 1] - edges[first])
            total += sizes[-1]
        numbers, own, shifts, reaches = np.array(rows).T.repeat(sizes, 1)
        own += np.arange(total)
        after = cells.take(own) + shifts
        nearest = cells.searchsorted(after, "right")
        joined = (nearest < cells.searchsorted(after + reaches)).nonzero()[0][:room]
        room -= len(joined)
        own = own.take(joined)
        grade = words.grade.take(own) * words.grade.take(nearest.take(joined))
        parts.append((numbers.take(joined), words.offset[own], grade))
    return Hits(*_together(parts), words.weights)
