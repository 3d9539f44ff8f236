"""A query as terms: the one reading of it that recall, compression and `Ranker` share."""

import re
import unicodedata
from collections.abc import Container
from copy import copy
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from .breaks import mend
from .folding import unaccent
from .stems import stem
from .terms import Form, analyse, is_searched, plain_word, search_form
from .words import AFTER_THE_VERB, BEFORE_A_NAME, COMMON_NAMES, STOP_WORDS, VERB_PARTICLES

if TYPE_CHECKING:
    from .scanning import Hits

# Of a longer query the first and the last terms count: people ask before or after what they paste.
MAX_TERMS = 192
_PART_WEIGHT = 0.5
_MIN_NUMBER_PART_CHARS = 3
_MAX_CACHED_CHARS = 64
_READ_CHARS = 2000
# Only in a query as short as a typed one are neighbours also tried as one word.
_MAX_JOINED_CHUNKS = 32

_IDENTIFIER = re.compile(r"[\d_]|[a-z][A-Z]|[A-Z]{2}|\w[./]\w")
_LATIN_WORD = re.compile(r"[a-z\xdf-\u024f\u1e00-\u1eff]+")
_DIGIT = re.compile(r"\d")
_SENTENCE_ENDS = (".", "?", "!", ":")

# Looking a member up in its enum takes longer than the rest of the work for a word.
_WORD, _NAME, _PART, _GRAM = Form.WORD, Form.NAME, Form.PART, Form.GRAM


class Term(NamedTuple):
    text: str
    form: Form
    key: str
    weight: float
    loose: bool = False
    """Whether it may match approximately. An identifier, a number or a name never does."""


class Query:
    """The distinct terms of a query, and the pairs of them that stand next to each other."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._chunks = mend(text).split()
        terms: dict[str, Term] = {}
        self.counts: dict[str, int] = {}
        """How often the query has each key."""
        self._gaps: dict[tuple[str, str], int] = {}
        self._neighbours: list[tuple[Term, Term]] = []
        previous, gap = None, 0
        # The word just before, where nothing but a space follows it.
        touching = None
        is_typed = len(self._chunks) <= _MAX_JOINED_CHUNKS
        for place, chunk in enumerate(self._chunks):
            if chunk in _PLAIN_STOP_WORDS:
                gap += len(chunk) + 1
                touching = None
                continue
            of_chunk = _cached_terms(chunk) if len(chunk) <= _MAX_CACHED_CHARS else _terms(chunk)
            only = of_chunk[0] if is_typed and len(of_chunk) == 1 and of_chunk[0].form is _WORD else None
            if touching and only and (only.weight or only.text in VERB_PARTICLES):
                self._neighbours.append((touching, only))
            touching = only if only and only.weight and chunk[-1].isalpha() else None
            for term in of_chunk:
                if term.text in COMMON_NAMES or (term.form is _NAME and term.text.isalpha()):
                    term = _name_or_stop_word(term, self._chunks, place)
                word, form, key, weight, _ = term
                if not weight:
                    gap += len(word) + 1
                    continue
                if key not in terms or terms[key].weight < weight:
                    terms[key] = term
                self.counts[key] = self.counts.get(key, 0) + 1
                if form is not _PART and form is not _GRAM:
                    if previous and previous != key:
                        self._gaps.setdefault((previous, key), gap)
                    previous, gap = key, 0
        self.scanned: tuple[str, Hits] | None = None
        """A text with its hits, so that its parts need no search of their own. See `scanning.scan_once`."""
        self.all_terms = list(terms.values())
        self.terms = self.all_terms.copy()
        """Those that a text is scanned for: at most `MAX_TERMS`."""
        del self.terms[MAX_TERMS // 2 : -MAX_TERMS // 2]

    @cached_property
    def pairs(self) -> list[tuple[int, int, int]]:
        """The places in `terms` of two neighbours, and the characters of the stop words between them."""
        number = {term.key: place for place, term in enumerate(self.terms)}
        return [
            (number[first], number[second], gap)
            for (first, second), gap in self._gaps.items()
            if first in number and second in number
        ][:MAX_TERMS]

    @cached_property
    def joins(self) -> dict[str, list[str]]:
        """For a term's key, the keys of it and a neighbour written as one word: "data base", "log in"."""
        joins: dict[str, list[str]] = {}
        for first, second in self._neighbours:
            word = first.text + second.text
            joined = stem(word) if word.isalpha() else word
            for term in (first, second) if second.weight else (first,):
                joins.setdefault(term.key, []).append(joined)
        return joins

    @cached_property
    def spellings(self) -> dict[str, str]:
        """The Latin words that have accents, by their plain form."""
        if self.text.isascii():
            return {}
        words = _LATIN_WORD.findall(unicodedata.normalize("NFC", self.text[:_READ_CHARS]).lower())
        return {
            plain: word for word in words if (plain := unaccent(word)) != word and len(plain) == len(word)
        }

    def reweighted(self, keys: Container[str], factor: float) -> "Query":
        terms = [
            term._replace(weight=term.weight * factor) if term.key in keys else term for term in self.terms
        ]
        return self._with(terms, self.pairs)

    def extended(self, words: str, weight: float) -> "Query":
        known = {term.key for term in self.terms}
        added = [term._replace(weight=weight) for term in Query(words).terms if term.key not in known]
        result = self._with(self.terms + added, self.pairs)
        result.scanned = None if added else self.scanned
        return result

    def _with(self, terms: list[Term], pairs: list[tuple[int, int, int]]) -> "Query":
        result = copy(self)
        result.terms, result.pairs = terms, pairs
        return result


def _terms(chunk: str) -> tuple[Term, ...]:
    """A stop word is a term of no weight."""
    if word := plain_word(chunk.rstrip(",.?!")):
        return (
            Term(word, _WORD, word, 0.0) if word in STOP_WORDS else Term(word, _WORD, stem(word), 1.0, True),
        )
    is_prose = not _IDENTIFIER.search(chunk)
    terms = []
    for word, form in analyse(chunk):
        if not is_searched(word, form, chunk):
            terms.append(Term(word, Form.WORD, word, 0.0))
        elif form is not Form.PART or len(word) >= (_MIN_NUMBER_PART_CHARS if word.isdigit() else 2):
            is_partial = form is Form.PART or (form is Form.GRAM and len(word) == 1)
            loose = is_prose and form in (Form.WORD, Form.PART)
            terms.append(
                Term(word, form, search_form(word, form), _PART_WEIGHT if is_partial else 1.0, loose)
            )
    return tuple(terms)


_cached_terms = lru_cache(1 << 14)(_terms)
# Half of a question's words: those that can be neither a name nor a verb's particle.
_PLAIN_STOP_WORDS = frozenset(
    chunk
    for word in STOP_WORDS
    if word not in COMMON_NAMES and word not in VERB_PARTICLES
    for chunk in (word, word.title())
    if plain_word(chunk)
)


def _name_or_stop_word(term: Term, chunks: list[str], place: int) -> Term:
    """Tells "plan A", "VAT in IT" and "what did Will order" from "A plan" and "Will it rain"."""
    chunk, around = chunks[place], chunks[max(place - 2, 0) : place + 3]
    before = chunks[place - 1].lower() if place else "."
    after = chunks[place + 1].lower() if place + 1 < len(chunks) else ""
    if term.form is not Form.NAME:
        is_name = chunk.lower().rstrip("?.,") in (term.text, f"{term.text}'s") and (
            before in BEFORE_A_NAME or "'" in chunk
        )
    elif len(around) > 2 and " ".join(around).isupper():
        is_name = False
    elif len(term.text) > 1 and term.key in chunk:
        is_name = True
    elif before.endswith(_SENTENCE_ENDS):
        is_name = term.text in COMMON_NAMES and after not in AFTER_THE_VERB
    else:
        is_name = True
    return Term(term.text, Form.NAME, term.text.upper(), 1.0) if is_name else term._replace(weight=0.0)
