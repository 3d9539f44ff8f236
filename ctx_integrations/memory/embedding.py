"""Calling the user's embedding model: in batches, and with its answers checked.

A failure to embed passages raises, since the caller can try the write again. A failure to embed a query
only warns, since the words can still answer it.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

logger = logging.getLogger(__name__)

Embed = Callable[[list[str]], Any]
"""Takes a list of texts, and gives one vector for each: a matrix, or a list of lists."""
Vector = NDArray[np.float32]

# Below the limit for one request of the usual providers.
BATCH_TEXTS = 64


@dataclass(frozen=True)
class Embedder:
    """An `embed` with a model's other methods: for queries, and for async calls. Each may be left out."""

    documents: Embed
    query: Callable[[str], Any] | None = None
    adocuments: Callable[[list[str]], Awaitable[Any]] | None = None
    aquery: Callable[[str], Awaitable[Any]] | None = None

    @classmethod
    def of(cls, embed: Embed) -> Self:
        if not callable(embed):
            raise TypeError(
                "embed must be a function from a list of texts to their vectors, such as "
                f"model.encode or embeddings.embed_documents, not {type(embed).__name__}"
            )
        return embed if isinstance(embed, cls) else cls(embed)

    def __call__(self, texts: list[str]) -> Any:
        return self.documents(texts)

    def __deepcopy__(self, _: object) -> Self:
        """Copies of an index share the model, which may hold a connection or gigabytes."""
        return self

    def vectors(self, texts: list[str]) -> dict[str, Vector]:
        found: dict[str, Vector] = {}
        for batch in _batches(texts):
            found.update(_paired(batch, self.documents(list(batch))))
        return found

    async def avectors(self, texts: list[str]) -> dict[str, Vector]:
        if self.adocuments is None:
            return await asyncio.to_thread(self.vectors, texts)
        found: dict[str, Vector] = {}
        for batch in _batches(texts):
            found.update(_paired(batch, await self.adocuments(list(batch))))
        return found

    def query_vector(self, query: str) -> Vector | None:
        """None, with a warning, where the model fails."""
        with _words_decide():
            return unit_vectors([self.query(query)] if self.query else self.documents([query]), 1)[0]
        return None

    async def aquery_vector(self, query: str) -> Vector | None:
        if self.aquery is None:
            return await asyncio.to_thread(self.query_vector, query)
        with _words_decide():
            return unit_vectors([await self.aquery(query)], 1)[0]
        return None


def unit_vectors(answer: Any, count: int) -> list[Vector]:
    """A model's answer as `count` vectors of length 1, or of zeros where it gave zeros."""
    try:
        # Some models give a generator.
        matrix = np.asarray(list(answer) if isinstance(answer, Iterator) else answer, np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"embed must return vectors of numbers, all of one size: {error}") from error
    if matrix.ndim != 2 or len(matrix) != count or not matrix.size:
        raise ValueError(f"embed must return one vector a text: {count} gave the shape {matrix.shape}")
    if not np.isfinite(matrix).all():
        raise ValueError("embed must return finite numbers, not NaN or infinity")
    lengths = np.linalg.norm(matrix, axis=1, keepdims=True)
    return list((matrix / np.where(lengths, lengths, 1)).astype(np.float32))


def warn_that_words_decide(cause: str) -> None:
    logger.warning("The query could not be embedded, so its words decide: %s", cause)


@contextmanager
def _words_decide() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        warn_that_words_decide(f"{type(error).__name__}: {error}")


def _paired(texts: Sequence[str], answer: Any) -> Iterator[tuple[str, Vector]]:
    return zip(texts, unit_vectors(answer, len(texts)), strict=True)


def _batches(texts: list[str]) -> Iterator[list[str]]:
    return (texts[start : start + BATCH_TEXTS] for start in range(0, len(texts), BATCH_TEXTS))
