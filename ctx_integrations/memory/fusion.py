"""Reordering a list that another retriever ranked. Nothing is ever dropped from it.

Both functions return `(position in the input, copy)` pairs, best first. Each copy has a score in 0..1,
and its relevance, recency and confidence in the metadata, under `formula.PART_KEYS`.
"""

from collections.abc import Sequence
from datetime import timedelta

import numpy as np

from ..passage import Passage, Time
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
from .index import Index
from .times import read_now, read_times

# The rank at which a passage with no usable score is worth half of the first.
_HALF_RANK = 10
_UPSTREAM_SHARE = 0.5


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
    if not passages:
        return []
    index = Index([Passage(p.text, id=str(i), title=p.title) for i, p in enumerate(passages)])
    terms = np.zeros(len(passages))
    for found in index.recall(query, len(passages)):
        terms[int(found.id or 0)] = found.metadata["ctx_relevance"]
    relevance = _UPSTREAM_SHARE * _upstream(passages) + (1 - _UPSTREAM_SHARE) * terms
    return _ordered(passages, relevance / relevance.max(), weights, half_life, formula, now)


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
    return _ordered(passages, relevance, weights, half_life, formula, now)


def _upstream(passages: Sequence[Passage]) -> Floats:
    return _HALF_RANK / (_HALF_RANK + np.arange(len(passages), dtype=np.float64))


def _ordered(
    passages: Sequence[Passage],
    relevance: Floats,
    weights: RecallWeights | None,
    half_life: timedelta | None,
    formula: Formula,
    now: Time | None,
) -> list[tuple[int, Passage]]:
    scorer = Scorer.checked(weights or WEIGHTS, half_life, formula)
    recency = confidence = np.ones(len(passages))
    scores = relevance
    if weights is not None:
        recency = decay(np.array(read_times([p.updated_at for p in passages])), read_now(now), half_life)
        confidence = np.array(read_confidences([p.confidence for p in passages]))
        scores = scorer.score(relevance, recency, confidence)
        scores /= max(1.0, scores.max())
    parts = np.column_stack((relevance, recency, confidence)).tolist()
    return [
        (i, scored(passages[i], passages[i].metadata, float(scores[i]), parts[i]))
        for i in np.argsort(-scores, kind="stable").tolist()
    ]
