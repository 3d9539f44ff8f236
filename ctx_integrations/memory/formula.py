"""How relevance, recency and confidence become one score."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal, Self, get_args

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from ..lexical.arrays import Floats
from ..lexical.bm25 import idf
from ..lexical.query import Query
from ..lexical.terms import search_terms
from ..limits import check_query
from ..passage import Passage, Time
from .times import logger, name_some, read_now, read_times
from .turns import read_label

Formula = Literal["gated", "additive"]

HALF_LIFE = timedelta(days=14)
CANDIDATE_POOL = 256
PART_KEYS = ("ctx_relevance", "ctx_recency", "ctx_confidence")


class RecallWeights(BaseModel):
    """What each part of a memory's score counts for. One that is left out keeps its default."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    relevance: float = Field(default=0.6, ge=0)
    recency: float = Field(default=0.3, ge=0)
    confidence: float = Field(default=0.1, ge=0)

    def __init__(self, *in_order: float, **named: float) -> None:
        names = list(type(self).model_fields)
        if len(in_order) > len(names):
            raise TypeError(f"RecallWeights takes {len(names)} weights, not {len(in_order)}")
        super().__init__(**dict(zip(names, in_order, strict=False)), **named)

    @model_validator(mode="after")
    def _not_all_zero(self) -> Self:
        if not (self.relevance or self.recency or self.confidence):
            raise ValueError("weights must not all be zero")
        return self


WEIGHTS = RecallWeights()
Weights = RecallWeights | Mapping[str, float]


@dataclass(frozen=True, slots=True)
class Scorer:
    """The formula with its settings, checked once."""

    weights: RecallWeights
    half_life: timedelta | None
    formula: Formula

    @classmethod
    def checked(cls, weights: Weights, half_life: timedelta | None, formula: Formula) -> Self:
        if not isinstance(weights, RecallWeights | Mapping):
            raise TypeError(f"weights must be RecallWeights, not {type(weights).__name__}")
        if _not_positive(half_life):
            raise ValueError(f"half_life must be positive, or None to turn recency off, not {half_life}")
        if formula not in get_args(Formula):
            raise ValueError(f"formula must be 'gated' or 'additive', not {formula!r}")
        return cls(RecallWeights.model_validate(weights), half_life, formula)

    def score(self, relevance: Floats, recency: Floats, confidence: Floats) -> Floats:
        standing = self.weights.recency * recency + self.weights.confidence * confidence
        if self.formula == "additive":
            return self.weights.relevance * relevance + standing
        return relevance * (self.weights.relevance + standing)


def _not_positive(half_life: timedelta | None) -> bool:
    if not isinstance(half_life, timedelta | None):
        raise TypeError(f"half_life must be a timedelta or None, not {type(half_life).__name__}")
    return half_life is not None and half_life <= timedelta(0)


def decay(seconds: Floats, now: float, half_life: timedelta | None) -> Floats:
    """2^(−age / half-life). A time in the future, or NaN, is age 0."""
    if half_life is None:
        return np.ones(len(seconds))
    return np.exp2(np.fmax(now - seconds, 0.0) / -half_life.total_seconds())


def recency_decay(
    updated_at: Time | None, now: Time | None, half_life: timedelta | None = HALF_LIFE
) -> float:
    """1 for a memory of this instant, halved with each half-life. One that is not positive means 14 days."""
    if _not_positive(half_life):
        half_life = HALF_LIFE
    return float(decay(np.array(read_times([updated_at])), read_now(now), half_life)[0])


def read_confidences(values: Sequence[Any]) -> list[float]:
    """Clamped to 0..1, with 1 for an absent value and 0 for NaN. What is no number counts as absent."""
    confidences = [1.0] * len(values)
    unreadable = []
    for position, value in enumerate(values):
        if value is not None:
            try:
                number = float(value)
            except (ValueError, TypeError, OverflowError):
                unreadable.append(value)
            else:
                confidences[position] = 0.0 if math.isnan(number) else min(max(number, 0.0), 1.0)
    if unreadable:
        logger.warning("Unreadable confidence, taken as 1: %s. Give a number in 0..1.", name_some(unreadable))
    return confidences


def score_memory(
    query: str,
    memory: Passage,
    corpus: Iterable[Passage] = (),
    *,
    now: Time | None = None,
    weights: Weights = WEIGHTS,
    half_life: timedelta | None = HALF_LIFE,
) -> float:
    """The additive score: weighted coverage of the query, recency and confidence.

    Coverage is the idf of the query's distinct terms that `memory` holds, over the idf of all of them.
    `corpus` gives the idf; without one, every term counts the same.
    """
    check_query(query)
    if not isinstance(memory, Passage):
        raise TypeError(f"memory must be a Passage, not {type(memory).__name__}")
    wanted = dict.fromkeys(Query(query).counts, 0)
    size = 0
    for passage in corpus:
        size += 1
        for term in wanted.keys() & _keys_of(passage):
            wanted[term] += 1
    held = set(_keys_of(memory))
    total = sum(idf(df, size) for df in wanted.values())
    coverage = sum(idf(df, size) for term, df in wanted.items() if term in held) / total if total else 0.0
    parts = coverage, recency_decay(memory.updated_at, now, half_life), *read_confidences([memory.confidence])
    return float(Scorer.checked(weights, None, "additive").score(*np.array(parts)))


def searched_text(passage: Passage, start: int = 0) -> str:
    """The title, and the text from `start` on."""
    return f"{passage.title}\n{passage.text[start:]}" if passage.title else passage.text[start:]


def _keys_of(passage: Passage) -> list[str]:
    return search_terms(searched_text(passage, read_label(passage.text)[1]))


def with_parts(metadata: Mapping[str, Any], parts: Iterable[float]) -> dict[str, Any]:
    """A copy of the metadata with the three parts of a score in it."""
    relevance, recency, confidence = parts
    return {**metadata, PART_KEYS[0]: relevance, PART_KEYS[1]: recency, PART_KEYS[2]: confidence}
