"""How relevant each row is to a query, in 0..1. Nothing here looks at a row's age.

One pass over the query's postings finds the strongest rows. Only those, and their neighbours, get the
closer look: context for the turns of a thread, feedback for documents that stand alone.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..lexical.arrays import Floats, Ints
from ..lexical.query import Query
from .context import in_context, with_neighbours
from .corpus import Corpus, View
from .embedding import Vector
from .feedback import with_feedback
from .lookup import exact_matches, graded_matches
from .periods import closeness, periods_in, within_short

_MIN_CANDIDATES = 256
# Between these numbers of terms, a query turns from a typed question into a pasted text.
_SHORT_TERMS, _LONG_TERMS = 12, 40
_LONG_DAMPING = 0.2
_PADDING_TERMS = 10
# A time in the period that the query names multiplies a row's relevance, and adds a little of its own.
_PERIOD_GAIN = 1.5
_PERIOD_EVIDENCE = 0.25
# Sums in another order differ in their last bits, which must not decide between equal rows.
_DECIMALS = 9
_MEANING_SHARE = 0.4

_NOTHING = np.zeros(0, np.intp), np.zeros(0)


def relevant_rows(corpus: Corpus, view: View, query: str, now: float, pool: int) -> tuple[Ints, Floats]:
    """The `pool` most relevant rows in the order added, and their relevance as a share of the best."""
    asked = Query(query)
    matches = graded_matches(corpus, view, asked)
    repeats = np.array([asked.counts[term.key] for term in matches.terms], float)
    length = min(max((repeats.sum() - _SHORT_TERMS) / (_LONG_TERMS - _SHORT_TERMS), 0.0), 1.0)
    weights = matches.rarity * repeats**length
    evidence = matches.impacts * weights.astype(np.float32).repeat(matches.sizes)
    scores = np.bincount(matches.rows, evidence, len(corpus.alive)).astype(np.float64, copy=False)
    if length:
        scores *= (corpus.length + _PADDING_TERMS) ** (-_LONG_DAMPING * length)

    periods = periods_in(query, now)
    if periods:
        dated = within_short(corpus.seconds, periods) & (
            corpus.alive if view.visible is None else view.visible
        )
        rows = (dated | (scores > 0)).nonzero()[0]
        boosted = np.zeros(len(scores))
        boosted[rows] = _in_period(scores[rows], closeness(corpus.seconds[rows], periods))
        rows = _strongest(corpus, boosted, max(pool, _MIN_CANDIDATES))
    else:
        rows = _strongest(corpus, scores, max(pool, _MIN_CANDIDATES))
    if not len(rows):
        return _NOTHING

    threaded = np.count_nonzero(corpus.thread[rows])
    mostly_alone = 2 * threaded < len(rows)
    if threaded:
        rows = with_neighbours(corpus, view, rows, scores[rows])
        relevance = in_context(corpus, view, rows, query, matches, weights)
    else:
        relevance = scores[rows]
    if mostly_alone:
        relevance = with_feedback(corpus, rows, relevance, length)
    if periods:
        evident = (relevance > 0) | dated[rows]
        relevance = _in_period(relevance, closeness(corpus.seconds[rows], periods)) * evident
    relevance = (relevance / relevance.max()).round(_DECIMALS)
    kept = _best(relevance, corpus.place[rows], pool)
    return rows[kept], relevance[kept]


def with_meaning(
    corpus: Corpus, view: View, found: tuple[Ints, Floats], query: Vector, pool: int
) -> tuple[Ints, Floats]:
    """What the words `found`, blended with the rows whose vectors are nearest to the query's."""
    visible = (corpus.alive if view.visible is None else view.visible).nonzero()[0]
    if not len(visible):
        return found
    nearness = np.zeros(len(corpus.alive))
    nearness[visible] = np.maximum(corpus.vectors.similarities(query, visible), 0)
    scores = _MEANING_SHARE * nearness / (nearness.max() or 1.0)
    scores[found[0]] += (1 - _MEANING_SHARE) * found[1]
    rows = _strongest(corpus, scores, pool)
    return (rows, scores[rows] / scores.max()) if len(rows) else _NOTHING


def covering_rows(corpus: Corpus, view: View, query: str, pool: int) -> tuple[Ints, Floats]:
    """The same for the additive formula: the share of the query's idf that a row holds."""
    matches = exact_matches(corpus, view, Query(query))
    weights = matches.rarity
    held = np.bincount(matches.rows, weights.repeat(matches.sizes), 1)
    rows = _strongest(corpus, held, pool)
    return (rows, np.minimum(held[rows] / weights.sum(), 1.0)) if len(rows) else _NOTHING


def terms_held(corpus: Corpus, view: View, query: str, rows: Iterable[int]) -> list[set[str]]:
    """The query's terms that each of the rows holds."""
    matches = exact_matches(corpus, view, Query(query))
    places = np.arange(len(matches.terms)).repeat(matches.sizes)
    return [{matches.terms[place].key for place in places[matches.rows == row].tolist()} for row in rows]


def _in_period(scores: Floats, close: Floats) -> Floats:
    best = scores.max(initial=0.0) or 1.0
    return scores / best * (1 + _PERIOD_GAIN * close) + _PERIOD_EVIDENCE * close


def _strongest(corpus: Corpus, scores: Any, count: int) -> Ints:
    """The rows of the `count` best scores above zero, in the order added. Ties go to the earlier."""
    best = scores.max()
    # Most matches are weak, and comparing is far cheaper than selecting.
    for floor in (best / 3, best / 6, 0):
        rows = (scores > floor).nonzero()[0]
        if len(rows) >= count:
            break
    rows = rows[_best(scores[rows], corpus.place[rows], count)]
    strongest: Ints = rows[corpus.place[rows].argsort(kind="stable")]
    return strongest


def _best(values: Floats, places: Ints, count: int) -> Ints:
    """Where the `count` highest values above zero are, in order. Ties go to the earlier place."""
    least = np.partition(values, -count)[-count] if len(values) > count else 0
    kept = (values >= least if least else values > 0).nonzero()[0]
    if len(kept) > count:
        kept = np.sort(kept[np.lexsort((places[kept], -values[kept]))[:count]])
    return kept
