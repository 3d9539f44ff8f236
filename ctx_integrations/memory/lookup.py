"""The rows that match each of a query's terms, by the rule of `lexical.matching`.

Approximate matches are looked for only where few rows hold the term itself. They then count for less than
the weakest of those rows, so an exact match always beats an approximate one.
"""

import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..lexical.arrays import Floats
from ..lexical.bm25 import idf
from ..lexical.matching import (
    MISTYPED,
    RESPELLED,
    corrections,
    joined,
    may_be_mistyped,
    respellings,
    splits,
    with_particle,
)
from ..lexical.query import Query, Term
from ..lexical.stems import stem
from ..lexical.words_in_text import is_first_of_run
from .corpus import Corpus, View
from .postings import Posting

# A pasted page as a query is searched by its rarest terms.
_MAX_TERMS = 256
# With this many exact matches, no approximate one would be among the results.
_FEW_ROWS = 16
# These two bound the time for a long query, and for a term whose halves are common.
_MAX_APPROXIMATE_TERMS = 12
_MAX_READ_ROWS = 512

_Graded = tuple[Posting, float]


class Matches(NamedTuple):
    """Some terms, each with its idf and the rows that match it."""

    terms: Sequence[Term]
    rarity: list[float]
    postings: Sequence[Posting]


def exact_matches(corpus: Corpus, view: View, query: Query) -> Matches:
    terms = query.all_terms
    postings = _find(corpus, view, [term.key for term in terms])
    return _matches(view, terms, postings, [len(rows) for rows, _ in postings])


def graded_matches(corpus: Corpus, view: View, query: Query) -> Matches:
    terms = query.all_terms
    postings = _find(corpus, view, [term.key for term in terms])
    if len(terms) > _MAX_TERMS:
        by_rarity = sorted(range(len(terms)), key=lambda place: len(postings[place][0]) or view.size + 1)
        places = sorted(by_rarity[:_MAX_TERMS])
        terms, postings = [terms[place] for place in places], [postings[place] for place in places]
    holders = [len(rows) for rows, _ in postings]
    rare = [place for place, count in enumerate(holders) if count < _FEW_ROWS]
    if len(rare) > _MAX_APPROXIMATE_TERMS:
        rare = sorted(rare, key=holders.__getitem__)[:_MAX_APPROXIMATE_TERMS]
    vocabulary, joins = corpus.vocabulary, query.joins
    vocabulary.catch_up()
    for place, term in enumerate(terms):
        key = term.key
        if place in rare:
            others = _approximate(corpus, view, term, joins.get(key, ()), is_absent=not holders[place])
        elif keys := vocabulary.spelled_like((joined(key), *joins.get(key, ())), key):
            others = _graded(corpus, view, dict.fromkeys(keys, RESPELLED))
        else:
            continue
        if others:
            postings[place], holders[place] = _merged(postings[place], others)
    return _matches(view, terms, postings, holders)


def _approximate(
    corpus: Corpus, view: View, term: Term, joins: Sequence[str], *, is_absent: bool
) -> list[_Graded]:
    vocabulary = corpus.vocabulary
    respelled = dict.fromkeys(vocabulary.spelled_like((*respellings(term), *joins), term.key), RESPELLED)
    found = _graded(corpus, view, vocabulary.relatives(term) | respelled)
    found += [(posting, RESPELLED) for posting in _written_apart(corpus, view, term)]
    if is_absent and may_be_mistyped(term) and all(grade < RESPELLED for _, grade in found):
        meant = filter(vocabulary.numbers.__contains__, corrections(term.text))
        found += _graded(corpus, view, dict.fromkeys(meant, MISTYPED))
    return found


def _matches(view: View, terms: Sequence[Term], postings: Sequence[Posting], holders: list[int]) -> Matches:
    return Matches(terms, [idf(count, view.size) for count in holders], postings)


def _find(corpus: Corpus, view: View, keys: Sequence[str]) -> list[Posting]:
    numbers = corpus.vocabulary.numbers
    postings = corpus.postings.find([numbers.get(key, -1) for key in keys])
    if view.visible is None:
        return postings
    return [_where(posting, view.visible.take(posting[0])) for posting in postings]


def _where(posting: Posting, kept: NDArray[np.bool_]) -> Posting:
    return posting[0][kept], posting[1][kept]


def _graded(corpus: Corpus, view: View, grades: dict[str, float]) -> list[_Graded]:
    found = zip(_find(corpus, view, list(grades)), grades.values(), strict=True) if grades else ()
    return [(posting, grade) for posting, grade in found if len(posting[0])]


def _written_apart(corpus: Corpus, view: View, term: Term) -> Iterator[Posting]:
    """The rows in which the term's parts stand next to each other."""
    vocabulary, texts = corpus.vocabulary, corpus.postings.texts
    for run in splits(term):
        if (packed := vocabulary.packed(run)) is not None:
            rarest = min(_find(corpus, view, run), key=lambda posting: len(posting[0]))
            if len(rarest[0]) <= _MAX_READ_ROWS and any(
                held := [packed in texts[r] for r in rarest[0].tolist()]
            ):
                yield _where(rarest, np.array(held))
    if (words := with_particle(term)) and (verb := stem(words[0])) in vocabulary.numbers:
        [posting] = _find(corpus, view, [verb])
        if len(posting[0]) <= _MAX_READ_ROWS:
            phrase = re.compile(r"\s+".join(map(re.escape, words)) + r"\b", re.IGNORECASE)
            if any(held := [bool(phrase.search(corpus.records[row][0])) for row in posting[0].tolist()]):
                yield _where(posting, np.array(held))


def _merged(exact: Posting, others: Sequence[_Graded]) -> tuple[Posting, int]:
    """Each row once, and how many rows hold the term, where an approximate match counts as part of one."""
    grades: float | Floats
    if len(others) == 1:
        [((rows, impacts), grades)] = others
    else:
        rows, impacts = map(np.concatenate, zip(*(posting for posting, _ in others), strict=True))
        grades = np.repeat([grade for _, grade in others], [len(rows) for (rows, _), _ in others])
        order = np.lexsort((-impacts, -grades, rows))
        best = order[is_first_of_run(rows.take(order))]
        rows, impacts, grades = rows.take(best), impacts.take(best), grades.take(best)
    if 0 < len(exact[1]) < _FEW_ROWS:
        impacts = np.minimum(impacts, min(exact[1].tolist()))
    if len(exact[0]):
        new = (exact[0].take(exact[0].searchsorted(rows), mode="clip") != rows).nonzero()[0]
        if not len(new):
            return exact, len(exact[0])
        rows, impacts = rows.take(new), impacts.take(new)
        grades = grades if isinstance(grades, float) else grades.take(new)
    held = grades * len(rows) if isinstance(grades, float) else math.fsum(grades.tolist())
    posting = np.concatenate((exact[0], rows)), np.concatenate((exact[1], impacts * grades), dtype=np.float32)
    return posting, max(round(len(exact[0]) + held), 1)
