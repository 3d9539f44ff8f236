"""The recall index. After any series of writes it answers exactly as one built from what is left."""

import threading
from collections.abc import Hashable, Iterable
from dataclasses import replace
from datetime import timedelta
from numbers import Integral
from typing import Any

import numpy as np

from ..limits import check_query, check_text
from ..passage import Passage, Time
from .corpus import Corpus
from .filters import Filter, check_filter, warn_of_operators
from .formula import CANDIDATE_POOL, HALF_LIFE, WEIGHTS, Formula, Scorer, Weights, decay, scored
from .recalled import Recalled
from .relevance import covering_rows, relevant_rows
from .times import read_now

# Dead rows are dropped once they outnumber the live ones by this many, so a write's mean cost is flat.
_SPARE_DEAD_ROWS = 64


class Index:
    """Passages in memory, recalled by relevance, recency and confidence. Threads may share one.

    `candidate_pool` is how many of the most relevant passages recency and confidence may reorder.
    """

    def __init__(
        self,
        passages: Iterable[Passage] = (),
        *,
        weights: Weights = WEIGHTS,
        half_life: timedelta | None = HALF_LIFE,
        formula: Formula = "gated",
        candidate_pool: int = CANDIDATE_POOL,
    ) -> None:
        self._scorer = Scorer.checked(weights, half_life, formula)
        self._pool = _count("candidate_pool", candidate_pool, least=1)
        self._corpus = Corpus()
        # A writer holds the first throughout, and the second only while readers must wait.
        self._writing = threading.Lock()
        self._reading = threading.Lock()
        self.add(passages)

    def __len__(self) -> int:
        with self._reading:
            return self._corpus.size

    def add(self, passages: Iterable[Passage]) -> None:
        """Adds all of them or none. One whose id is already here replaces that passage, in its place."""
        distinct: dict[Hashable, Passage] = {}
        for position, passage in enumerate(passages):
            if not isinstance(passage, Passage):
                raise TypeError(f"passages must hold Passage objects, not {type(passage).__name__}")
            check_text(passage.text)
            distinct[(position,) if passage.id is None else passage.id] = passage
        with self._writing:
            batch = self._corpus.prepare(list(distinct.values()))
            with self._reading:
                self._corpus.add(batch)
            self._compact()

    def remove(self, ids: Iterable[str]) -> None:
        """Removes the passages with these ids. An id that is not here is passed over."""
        if isinstance(ids, str):
            raise TypeError(f"ids must be a collection of ids, not one str: write [{ids!r}]")
        gone = dict.fromkeys(ids)
        with self._writing:
            with self._reading:
                self._corpus.remove(gone)
            self._compact()

    def recall(
        self, query: str, k: int = 5, *, now: Time | None = None, filter: Filter = None
    ) -> list[Passage]:
        """At most `k` passages, best first, and none without evidence of relevance.

        Each is a copy with its score, and the metadata `ctx_relevance`, `ctx_recency` and `ctx_confidence`.
        With a `filter`, the result is that of an index of only the passages whose metadata equals it.
        """
        check_query(query)
        k = _count("k", k, least=0)
        check_filter(filter)
        warn_of_operators(filter)
        moment = read_now(now)
        pool = max(k, self._pool)
        with self._reading:
            corpus = self._corpus
            view = corpus.view(filter)
            if self._scorer.formula == "additive":
                rows, relevance = covering_rows(corpus, view, query, pool)
            else:
                rows, relevance = relevant_rows(corpus, view, query, moment, pool)
            recency = decay(corpus.seconds[rows], moment, self._scorer.half_life)
            parts = relevance, recency, corpus.confidence[rows]
            scores = self._scorer.score(*parts)
            best = (-scores).argsort(kind="stable")[:k]
            values = np.array((scores, *parts))[:, best].T.tolist()
            found = [
                scored(corpus.passages[row], corpus.metadata[row], score, shown)
                for row, (score, *shown) in zip(rows[best].tolist(), values, strict=True)
            ]
        return Recalled(found, query)

    def _compact(self) -> None:
        if self._corpus.dead > self._corpus.size + _SPARE_DEAD_ROWS:
            self._corpus = self._corpus.compacted()

    def __getstate__(self) -> dict[str, Any]:
        """The constructor's arguments, so that a pickle holds no lock and none of the insides."""
        with self._reading:
            corpus = self._corpus
            passages = [replace(corpus.passages[r], metadata=corpus.metadata[r]) for r in corpus.live_rows()]
        return {
            "passages": passages,
            "weights": self._scorer.weights,
            "half_life": self._scorer.half_life,
            "formula": self._scorer.formula,
            "candidate_pool": self._pool,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        Index.__init__(self, **state)


def _count(name: str, value: Any, *, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be an int, not {type(value).__name__}")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    return int(value)
