"""The vectors of a store's texts. They are fetched while a query waits, so a failure here only warns."""

import asyncio
import logging
import os
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent import futures
from itertools import groupby

from ..memory.embedding import BATCH_TEXTS, Embedder, Vector
from ..memory.locks import Lock
from ..reranking.excerpt import quote_error
from .settings import Settings
from .steps import Steps, call

logger = logging.getLogger(__name__)


class VectorCache:
    """Vectors by text, so that a text is embedded once however often its record moves or changes."""

    def __init__(self) -> None:
        self._vectors: dict[str, Vector] = {}
        # Texts that another call is embedding right now, each with the end of that call.
        self._under_way: dict[str, futures.Future[None]] = {}
        self._failures: Counter[str] = Counter()
        self._lock = Lock()
        self._process = os.getpid()

    def __len__(self) -> int:
        return len(self._vectors)

    def __contains__(self, text: str) -> bool:
        return text in self._vectors

    def of(self, texts: Iterable[str]) -> dict[str, Vector]:
        with self._lock:
            return {text: self._vectors[text] for text in texts if text in self._vectors}

    def keep_only(self, texts: Iterable[str]) -> None:
        kept = set(texts)
        with self._lock:
            self._vectors = {text: vector for text, vector in self._vectors.items() if text in kept}
            self._failures = Counter({text: self._failures[text] for text in kept & self._failures.keys()})

    def filling(self, embedder: Embedder, texts: Iterable[str], size: int, settings: Settings) -> Steps[None]:
        """Embeds the texts that have no vector yet. `size` is the length that each vector must have."""
        finished: futures.Future[None] = futures.Future()
        finished.set_running_or_notify_cancel()
        with self._lock:
            if self._process != os.getpid():
                # A forked child has none of its parent's threads, so their calls never end here.
                self._process, self._under_way = os.getpid(), {}
            missing = [text for text in dict.fromkeys(texts) if text not in self._vectors]
            others = {self._under_way[text] for text in missing if text in self._under_way}
            own = [text for text in missing if text not in self._under_way]
            self._under_way |= dict.fromkeys(own, finished)
        try:
            yield from self._embedding(embedder, own, size, settings)
        finally:
            with self._lock:
                for text in own:
                    del self._under_way[text]
            finished.set_result(None)
        if others:
            yield from call(_wait, _await, others, min(settings.timeout, threading.TIMEOUT_MAX))

    def _embedding(self, embedder: Embedder, texts: list[str], size: int, settings: Settings) -> Steps[None]:
        for batch in self._batches(texts):
            try:
                vectors = yield from call(embedder.vectors, embedder.avectors, batch)
                if (given := len(vectors[batch[0]])) != size:
                    raise ValueError(f"their vectors have {given} numbers, and the query's has {size}")
            except Exception as error:
                if settings.strict:
                    raise
                with self._lock:
                    self._failures.update(batch)
                logger.warning(
                    "%d stored texts could not be embedded, so words alone find them until a later call: %s",
                    sum(text not in self._vectors for text in texts),
                    quote_error(error),
                )
                return
            with self._lock:
                self._vectors |= vectors

    def _batches(self, texts: list[str]) -> Iterator[list[str]]:
        """What failed before goes last and in ever smaller batches, so a refused text ends up alone."""
        failures = {text: self._failures[text] for text in texts}
        for count, same in groupby(sorted(texts, key=failures.__getitem__), failures.__getitem__):
            group, size = list(same), max(BATCH_TEXTS >> count, 1)
            yield from (group[start : start + size] for start in range(0, len(group), size))


def _wait(calls: set[futures.Future[None]], timeout: float) -> None:
    futures.wait(calls, timeout)


async def _await(calls: set[futures.Future[None]], timeout: float) -> None:
    await asyncio.wait(map(asyncio.wrap_future, calls), timeout=timeout)
