"""Where a retriever's candidates come from, when it wraps no other retriever."""

import asyncio
from collections.abc import Iterable
from dataclasses import replace
from typing import Generic, Protocol, runtime_checkable

from ..memory import Index, RecallWeights
from ..memory.filters import Filter
from ..passage import Time
from .candidates import Candidate, Conversion, T
from .fitting import within_limit
from .settings import Settings

# The index hands each passage's metadata back, so an item that rides in it needs no second table or lock.
_ITEM_KEY = "ctx_item"


@runtime_checkable
class Source(Protocol[T]):
    """Gives the best `count` items, best first, each with a passage that holds its score in 0..1.

    The passage's metadata becomes that of the output.
    """

    def recall(self, query: str, count: int, *, filter: Filter, now: Time | None) -> list[Candidate[T]]: ...

    async def arecall(
        self, query: str, count: int, *, filter: Filter, now: Time | None
    ) -> list[Candidate[T]]: ...


class IndexSource(Generic[T]):
    """A framework's documents or nodes in an `Index`."""

    def __init__(self, items: Iterable[T], settings: Settings, conversion: Conversion[T]) -> None:
        self._settings = settings
        self._conversion = conversion
        self._index = Index(
            weights=settings.weights or RecallWeights(),
            half_life=settings.half_life,
            formula=settings.formula,
            candidate_pool=settings.candidate_pool,
        )
        self.add(items)

    def add(self, items: Iterable[T]) -> None:
        """An item replaces an earlier one with the same id."""
        self.add_candidates(self._conversion.candidates(items, self._settings))

    def add_candidates(self, candidates: Iterable[Candidate[T]]) -> None:
        self._index.add(
            within_limit(replace(passage, metadata={**passage.metadata, _ITEM_KEY: item}), self._settings)
            for item, passage in candidates
        )

    def remove(self, ids: Iterable[str]) -> None:
        self._index.remove(ids)

    def recall(self, query: str, count: int, *, filter: Filter, now: Time | None) -> list[Candidate[T]]:
        recalled = self._index.recall(query, count, now=now, filter=filter)
        # Weights may add up to more than 1.
        scale = max([1.0, *(passage.score or 0.0 for passage in recalled)])
        found = []
        for passage in recalled:
            metadata = dict(passage.metadata)
            item, score = metadata.pop(_ITEM_KEY), (passage.score or 0.0) / scale
            found.append(Candidate(item, replace(passage, score=score, metadata=metadata)))
        return found

    async def arecall(
        self, query: str, count: int, *, filter: Filter, now: Time | None
    ) -> list[Candidate[T]]:
        return await asyncio.to_thread(self.recall, query, count, filter=filter, now=now)


def own_index(source: Source[T] | None) -> IndexSource[T]:
    """The source, for a write."""
    if not isinstance(source, IndexSource):
        raise TypeError(
            "this retriever has no index of its own: write to the store or retriever that it reads"
        )
    return source
