"""Reordering a list that another retriever ranked. Nothing is ever dropped from it.

Both functions return `(position in the input, copy)` pairs, best first. Each copy has a score in 0..1,
and its relevance, recency and confidence in the metadata, under `formula.PART_KEYS`.
"""

from collections.abc import Sequence
from datetime import timedelta

import numpy as np

from ..limits import check_query
from ..passage import Passage, Time
from .corpus import Corpus, View
from .formula import (
    HALF_LIFE,
    WEIGHTS,
    Floats,
    Formula,
    RecallWeights,
    Scorer,
    decay,
    read_confidences,
    scored,
)
from .relevance import relevant_rows
from .times import read_now, read_times

# The rank at which the order alone makes a passage worth half of the first.
_HALF_RANK = 20
_UPSTREAM_SHARE = 0.4
# The lowest places, from 0, to which terms may push the first hits: these may be right by meaning alone.
_SAFE_PLACES = (1, 3)
_MARGIN = 1e-6


def fuse(
    passages: Sequence[Passage],
    query: str,
    *,
    weights: RecallWeights | None = None,
    half_life: timedelta | None = HALF_LIFE,
    formula: Formula = "gated",
    now: Time | None = None,
) -> list[tuple[int, Passage]]:
    """Blends the given order, or the scores, with term relevance. For a wrapper around a retriever.

    Recency and confidence count only where `weights` is given.
    """
    check_query(query)
    if not passages:
        return []
    moment = read_now(now)
    # Times count, unasked, only as a match for a period that the query names.
    seconds = _seconds(passages, warn=weights is not None)
    terms = _term_relevance(passages, seconds, query, moment)
    relevance = _UPSTREAM_SHARE * _upstream(passages) + (1 - _UPSTREAM_SHARE) * terms
    for rank, place in enumerate(_SAFE_PLACES):
        if place + 1 < len(passages):
            relevance[rank] = max(relevance[rank], np.sort(relevance)[-place - 1] + _MARGIN)
    relevance /= relevance.max()
    if weights is None:
        return _ordered(passages, relevance, (relevance, *np.ones((2, len(passages)))))
    return _weighed(passages, relevance, seconds, Scorer.checked(weights, half_life, formula), moment)


def reweigh(
    passages: Sequence[Passage],
    *,
    weights: RecallWeights = WEIGHTS,
    half_life: timedelta | None = HALF_LIFE,
    formula: Formula = "gated",
    now: Time | None = None,
    ranked: bool = True,
) -> list[tuple[int, Passage]]:
    """Applies recency and confidence alone. Without `ranked`, all passages are equally relevant."""
    if not passages:
        return []
    relevance = _upstream(passages) if ranked else np.ones(len(passages))
    scorer = Scorer.checked(weights, half_life, formula)
    return _weighed(passages, relevance, _seconds(passages, warn=True), scorer, read_now(now))


def _seconds(passages: Sequence[Passage], *, warn: bool) -> Floats:
    return np.array(read_times([passage.updated_at for passage in passages], warn=warn))


def _term_relevance(passages: Sequence[Passage], seconds: Floats, query: str, now: float) -> Floats:
    """With the list as its own corpus."""
    corpus = Corpus()
    # Without ids, since two hits that share one must not replace each other.
    unnamed = [Passage(passage.text, title=passage.title, thread=passage.thread) for passage in passages]
    corpus.add(corpus.prepare(unnamed, seconds=seconds))
    # A ranked list tells which thread a turn is in, but not which turns were next to it.
    no_neighbours = np.zeros_like(corpus.before)
    view = View(len(passages), None, no_neighbours, no_neighbours)
    rows, found = relevant_rows(corpus, view, query, now, len(passages))
    relevance = np.zeros(len(passages))
    relevance[rows - 1] = found
    return relevance


def _upstream(passages: Sequence[Passage]) -> Floats:
    """The order says which is better on any scale, and scores that agree with it say by how much."""
    by_rank = _HALF_RANK / (_HALF_RANK + np.arange(len(passages), dtype=np.float64))
    scores = np.array([passage.score for passage in passages], np.float64)
    if not np.isfinite(scores).all() or (scores[1:] > scores[:-1]).any() or scores[0] == scores[-1]:
        return by_rank
    scores /= np.abs(scores).max()
    scores -= min(scores[-1], 0.0)
    blended: Floats = (by_rank + scores / scores[0]) / 2
    return blended


def _weighed(
    passages: Sequence[Passage], relevance: Floats, seconds: Floats, scorer: Scorer, now: float
) -> list[tuple[int, Passage]]:
    confidence = np.array(read_confidences([passage.confidence for passage in passages]))
    parts = relevance, decay(seconds, now, scorer.half_life), confidence
    scores = scorer.score(*parts)
    return _ordered(passages, scores / max(1.0, scores.max()), parts)


def _ordered(
    passages: Sequence[Passage], scores: Floats, parts: Sequence[Floats]
) -> list[tuple[int, Passage]]:
    shown = np.column_stack(parts).tolist()
    return [
        (i, scored(passages[i], passages[i].metadata, float(scores[i]), shown[i]))
        for i in np.argsort(-scores, kind="stable").tolist()
    ]
