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
from .feedback import with_feedback
from .lookup import exact_matches, graded_matches
from .pasted import damping, pasted_share, repeat_weight
from .periods import closeness, periods_in, within_short
from .selection import NOTHING, highest, strongest

_MIN_CANDIDATES = 256
# A time in the period that the query names multiplies a row's relevance, and adds a little of its own.
_PERIOD_GAIN = 1.5
_PERIOD_EVIDENCE = 0.25
# Sums in another order differ in their last bits, which must not decide between equal rows.
_PRECISION = 1e9


def relevant_rows(corpus: Corpus, view: View, query: Query, now: float, pool: int) -> tuple[Ints, Floats]:
    """The `pool` most relevant rows in the order added, and their relevance as a share of the best."""
    matches = graded_matches(corpus, view, query)
    pasted = pasted_share(query)
    weights = matches.rarity
    if pasted:
        weights = [
            rarity * repeat_weight(query.counts[term.key], pasted)
            for term, rarity in zip(matches.terms, weights, strict=True)
        ]
    scores = np.zeros(len(corpus.alive), np.float32)
    for weight, (holders, impacts) in zip(weights, matches.postings, strict=True):
        np.add.at(scores, holders, weight * impacts)

    periods = periods_in(query.text, now)
    if periods:
        dated = within_short(corpus.seconds, periods) & (
            corpus.alive if view.visible is None else view.visible
        )
        rows = (dated | (scores > 0)).nonzero()[0]
        boosted = _in_period(scores.take(rows), closeness(corpus.seconds.take(rows), periods))
        best = highest(corpus, rows, boosted.astype(np.float32), max(pool, _MIN_CANDIDATES))
        rows = corpus.in_order_added(rows.take(best))
    else:
        rows = strongest(corpus, scores, max(pool, _MIN_CANDIDATES))
    if not len(rows):
        return NOTHING

    threaded = np.count_nonzero(corpus.thread.take(rows))
    mostly_alone = 2 * threaded < len(rows)
    if threaded:
        rows = with_neighbours(corpus, view, rows, scores.take(rows))
        relevance = in_context(corpus, view, rows, scores, query.text, matches, weights)
    else:
        relevance = scores[rows].astype(np.float64)
    if mostly_alone:
        relevance = relevance * damping(corpus.length[rows], pasted)
        relevance = with_feedback(corpus, view, rows, relevance, query.text, pasted)
    if periods:
        evident = (relevance > 0) | dated[rows]
        relevance = _in_period(relevance, closeness(corpus.seconds[rows], periods)) * evident
    relevance *= _PRECISION / relevance.item(relevance.argmax())
    np.rint(relevance, relevance)
    kept = highest(corpus, rows, relevance, pool)
    return rows.take(kept), relevance.take(kept) / _PRECISION


def covering_rows(corpus: Corpus, view: View, query: Query, pool: int) -> tuple[Ints, Floats]:
    """The same for the additive formula: the share of the query's idf that a row holds."""
    matches = exact_matches(corpus, view, query)
    held = np.zeros(len(corpus.alive))
    for rarity, (holders, _) in zip(matches.rarity, matches.postings, strict=True):
        held[holders] += rarity
    rows = strongest(corpus, held, pool)
    return (rows, np.minimum(held[rows] / sum(matches.rarity), 1.0)) if len(rows) else NOTHING


def terms_held(corpus: Corpus, view: View, query: Query, rows: Iterable[int]) -> list[set[str]]:
    """The query's terms that each of the rows holds."""
    matches = exact_matches(corpus, view, query)
    pairs = list(zip(matches.terms, matches.postings, strict=True))
    return [{term.key for term, (holders, _) in pairs if row in holders} for row in rows]


def _in_period(scores: Any, close: Floats) -> Floats:
    best = scores.max(initial=0.0) or 1.0
    raised: Floats = scores / best * (1 + _PERIOD_GAIN * close) + _PERIOD_EVIDENCE * close
    return raised
