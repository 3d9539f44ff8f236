"""Plain BM25 over a list of units, which are their own corpus."""

from collections import Counter
from collections.abc import Sequence

from ..limits import check_query
from .bm25 import idf, saturation
from .query import Query
from .terms import search_terms


class Ranker:
    """Ranks units of text for one query. A query with no usable term makes it inactive."""

    def __init__(self, query: str) -> None:
        check_query(query)
        self._terms = frozenset(Query(query).counts)

    @property
    def active(self) -> bool:
        """Whether the query has any term to search for."""
        return bool(self._terms)

    def top(self, units: Sequence[str], n: int) -> set[int]:
        """The positions of the best `n` units, never one that scores zero. Ties go to the earlier unit."""
        scores = self._scores(units, units)
        matching = [position for position, score in enumerate(scores) if score > 0]
        return set(sorted(matching, key=lambda position: -scores[position])[: max(n, 0)])

    def score(self, unit: str, corpus: Sequence[str]) -> float:
        """The BM25 score of `unit`, with term rarity and mean length taken from `corpus`."""
        return self._scores([unit], corpus or [unit])[0]

    def _scores(self, units: Sequence[str], corpus: Sequence[str]) -> list[float]:
        counted = [self._count(unit) for unit in corpus]
        holders = Counter(term for counts, _ in counted for term in counts)
        mean_length = sum(length for _, length in counted) / max(len(corpus), 1) or 1.0
        return [
            sum(
                (
                    idf(holders[term], len(corpus)) * saturation(counts[term], length / mean_length)
                    for term in sorted(counts)
                ),
                0.0,
            )
            for counts, length in (counted if units is corpus else map(self._count, units))
        ]

    def _count(self, unit: str) -> tuple[Counter[str], int]:
        terms = search_terms(unit)
        return Counter(filter(self._terms.__contains__, terms)), len(terms)
