"""The recall index."""

import threading
from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any

import numpy as np

from ..lexical.bm25 import idf, saturation
from ..lexical.terms import search_terms
from ..limits import check_query
from ..passage import Passage, Time
from .formula import (
    HALF_LIFE,
    WEIGHTS,
    Formula,
    RecallWeights,
    Scorer,
    decay,
    read_confidences,
    scored,
    searched_text,
)
from .postings import Postings
from .times import read_now, read_times
from .vocabulary import Vocabulary


class Index:
    """Passages in memory, recalled by relevance, recency and confidence."""

    def __init__(
        self,
        passages: Iterable[Passage] = (),
        *,
        weights: RecallWeights = WEIGHTS,
        half_life: timedelta | None = HALF_LIFE,
        formula: Formula = "gated",
        candidate_pool: int = 256,
    ) -> None:
        self._scorer = Scorer.checked(weights, half_life, formula)
        self._lock = threading.Lock()
        self._vocabulary, self._postings = Vocabulary(), Postings()
        self._passages: list[Passage | None] = []
        self._times: list[float] = []
        self.add(passages)

    def add(self, passages: Iterable[Passage]) -> None:
        new = list(passages)
        self.remove(p.id for p in new if p.id is not None)
        with self._lock:
            self._postings.extend(self._vocabulary.pack(map(searched_text, new)))
            self._passages += new
            self._times += read_times([p.updated_at for p in new])

    def remove(self, ids: Iterable[str]) -> None:
        gone = set(ids)
        with self._lock:
            self._passages = [None if p is None or p.id in gone else p for p in self._passages]

    def recall(
        self, query: str, k: int = 5, *, now: Time | None = None, filter: Mapping[str, Any] | None = None
    ) -> list[Passage]:
        check_query(query)
        with self._lock:
            numbers = self._vocabulary.numbers
            terms = [numbers[t] for t in dict.fromkeys(search_terms(query)) if t in numbers]
            found = self._postings.find(terms)
            passages = list(self._passages)
        weight = np.array([idf(df, len(passages)) for df in np.bincount(found.terms).tolist()])
        relevance = np.bincount(found.rows, weight[found.terms] * saturation(found.counts, 1.0))
        kept = {
            row: p
            for row in relevance.nonzero()[0].tolist()
            if (p := passages[row]) and all(p.metadata.get(key) == v for key, v in (filter or {}).items())
        }
        if not kept:
            return []
        rows = list(kept)
        parts = np.array(
            [
                relevance[rows] / relevance[rows].max(),
                decay(np.array(self._times)[rows], read_now(now), self._scorer.half_life),
                read_confidences([p.confidence for p in kept.values()]),
            ]
        )
        scores = self._scorer.score(*parts)
        return [
            scored(kept[rows[i]], kept[rows[i]].metadata, float(scores[i]), parts[:, i].tolist())
            for i in np.argsort(-scores, kind="stable")[:k]
        ]
