"""A LangGraph store as the source of a retriever. It is only ever searched, and LangGraph is not imported."""

import asyncio
import math
from collections.abc import Generator, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, NamedTuple

from langchain_core.documents import Document

from ..lexical.terms import search_terms
from ..limits import check_query
from ..memory import RecallWeights
from ..memory.filters import Filter, holds
from ..memory.formula import searched_text
from ..memory.fusion import fuse
from ..memory.times import epoch_seconds
from ..passage import Time
from ..pipeline.candidates import Candidate
from ..pipeline.fitting import within_limit
from ..pipeline.mirror import Mirror, Screen
from ..pipeline.settings import Settings
from .documents import DOCUMENTS

if TYPE_CHECKING:
    from langgraph.store.base import BaseStore, SearchItem

TEXT_KEYS = ("text", "content", "memory", "data", "page_content")
_FIRST_PAGE = 1_000
_PAGE_GROWTH = 8
_MAX_EXACT_FLOAT = 1 << 53

# Yields the arguments of each search and is sent its items, so that sync and async share the logic.
_Reading = Generator[dict[str, Any], "list[SearchItem]", "tuple[list[SearchItem], bool]"]


class _Record(NamedTuple):
    namespace: tuple[str, ...]
    key: str
    value: dict[str, Any]
    updated_at: datetime


class StoreSource:
    def __init__(
        self,
        store: "BaseStore",
        namespace: Sequence[str],
        settings: Settings,
        text_key: str | Sequence[str],
        vector_search: bool | None,
    ) -> None:
        if not (hasattr(store, "search") and hasattr(store, "abatch")):
            raise TypeError(f"store must be a LangGraph BaseStore, not {type(store).__name__}")
        self._text_keys = (text_key,) if isinstance(text_key, str) else text_key
        if not _are_labels(self._text_keys):
            raise ValueError(f"text_key must be a key of the items' values, or several, not {text_key!r}")
        if not isinstance(vector_search, bool | None):
            raise TypeError(f"vector_search must be True, False or None, not {vector_search!r}")
        self._store = store
        self._namespace = checked_namespace(namespace)
        self._settings = settings
        self._by_vector = (
            bool(getattr(store, "index_config", None)) if vector_search is None else vector_search
        )
        self._screen = Screen(
            f" Text is read from {', '.join(self._text_keys)}; set text_key for another key."
        )
        self._mirror = Mirror(self._document, settings, DOCUMENTS, self._screen)

    def recall(
        self, query: str, count: int, *, filter: Filter, now: Time | None
    ) -> list[Candidate[Document]]:
        reading = self._reading(query, count, filter)
        search = next(reading)
        while True:
            items = self._store.search(self._namespace, refresh_ttl=False, **search)
            try:
                search = reading.send(items)
            except StopIteration as done:
                return self._best(done.value, query, count, filter, now)

    async def arecall(
        self, query: str, count: int, *, filter: Filter, now: Time | None
    ) -> list[Candidate[Document]]:
        reading = self._reading(query, count, filter)
        search = next(reading)
        while True:
            try:
                items = await self._store.asearch(self._namespace, refresh_ttl=False, **search)
            except NotImplementedError:
                # SqliteStore has no async side.
                return await asyncio.to_thread(self.recall, query, count, filter=filter, now=now)
            try:
                search = reading.send(items)
            except StopIteration as done:
                return await asyncio.to_thread(self._best, done.value, query, count, filter, now)

    def _reading(self, query: str, count: int, filter: Filter) -> _Reading:
        """The items to rank, and whether they came best first."""
        check_query(query)
        if not query.strip():
            # Nothing can match, but a store that is down still says so.
            yield {"limit": 1}
            return [], False
        narrowed: dict[str, Any] = {}
        if self._by_vector:
            # A bare dictionary would be read as operators, and {"$ne": …} must not widen a filter.
            equal = {key: {"$eq": v} if isinstance(v, dict) else v for key, v in (filter or {}).items()}
            limit = max(count, self._settings.candidate_pool)
            nearest = yield {"query": query, "filter": equal or None, "limit": limit}
            # No score at all means that nothing here was embedded, and not that nothing is here.
            if any(item.score is not None for item in nearest):
                return nearest, True
            # A user with no items must not cost a reading of all the others'.
            narrowed = {"filter": {key: v for key, v in equal.items() if _compares_alike(v)} or None}
        # SQL stores order by a time that ties, so pages by offset can skip items. One longer page cannot.
        limit = _FIRST_PAGE
        while len(page := (yield {**narrowed, "limit": limit})) == limit:
            limit *= _PAGE_GROWTH
        # Some stores cap a page below what was asked for.
        items: dict[tuple[tuple[str, ...], str], SearchItem] = {}
        offset = 0
        while fresh := {(i.namespace, i.key): i for i in page if (i.namespace, i.key) not in items}:
            items |= fresh
            offset += len(page)
            page = yield {**narrowed, "limit": limit, "offset": offset}
        return list(items.values()), False

    def _best(
        self, read: "tuple[list[SearchItem], bool]", query: str, count: int, filter: Filter, now: Time | None
    ) -> list[Candidate[Document]]:
        items, ranked = read
        # Some stores match the prefix as text, and so give ("user-12",) for ("user-1",).
        items = [item for item in items if tuple(item.namespace[: len(self._namespace)]) == self._namespace]
        if ranked:
            return self._fused(items, query, filter, now)[:count]
        records = {_id(item): _record(item) for item in sorted(items, key=self._order_added)}
        return self._mirror.recall(records, query, count, filter=filter, now=now)

    def _fused(
        self, items: "list[SearchItem]", query: str, filter: Filter, now: Time | None
    ) -> list[Candidate[Document]]:
        settings = self._settings
        wanted = (filter or {}).items()
        items = [i for i in items if all(holds(i.value, key, value) for key, value in wanted)]
        documents = [self._document(_id(item), deepcopy(_record(item))) for item in items]
        checked = self._screen.checked(DOCUMENTS.candidates(documents, settings))
        # The store in memory appends items that it never embedded. Only a term speaks for one of those.
        terms = set(search_terms(query))
        lowest = min((item.score for item in items if item.score is not None), default=None)
        kept = []
        for item, (document, passage) in zip(items, checked, strict=True):
            score = lowest if item.score is None else item.score
            passage = within_limit(replace(passage, score=score), settings)
            if passage.text and (item.score is not None or terms & set(search_terms(searched_text(passage)))):
                kept.append(Candidate(document, passage))
        ordered = fuse(
            [passage for _, passage in kept],
            query,
            weights=settings.weights or RecallWeights(),
            half_life=settings.half_life,
            formula=settings.formula,
            now=now,
        )
        return [Candidate(kept[position].item, passage) for position, passage in ordered]

    def _order_added(self, item: "SearchItem") -> tuple[Any, ...]:
        """SQLite's times are whole seconds, so keys break ties, with "turn-9" before "turn-10"."""
        created = epoch_seconds(item.created_at)
        stated = item.value.get(self._settings.metadata_keys.updated_at)
        seconds = math.nan if stated is None else epoch_seconds(stated)
        return created if math.isnan(seconds) else seconds, created, item.namespace, len(item.key), item.key

    def _document(self, id: str, record: _Record) -> Document:
        text_key, text = self._text_in(record.value)
        metadata = {key: value for key, value in record.value.items() if key != text_key}
        time_key = self._settings.metadata_keys.updated_at
        if metadata.get(time_key) is None:
            stored = record.updated_at
            metadata[time_key] = (stored if stored.tzinfo else stored.replace(tzinfo=UTC)).isoformat()
        # Text, since vector stores refuse a tuple in metadata. LangGraph allows no dot in a label.
        place = {"ctx_namespace": ".".join(record.namespace), "ctx_key": record.key}
        return Document(text, id=id, metadata=metadata | place)

    def _text_in(self, value: Mapping[str, Any]) -> tuple[str | None, str]:
        """The text, also one level down as LangMem keeps it, and its key where that holds nothing else."""
        for key in self._text_keys:
            found = value.get(key)
            if isinstance(found, str) and found:
                return key, found
            if isinstance(found, Mapping):
                for inner in map(found.get, self._text_keys):
                    if isinstance(inner, str) and inner:
                        return None, inner
        return None, ""


def checked_namespace(namespace: object) -> tuple[str, ...]:
    if not isinstance(namespace, tuple | list):
        raise TypeError(
            f'namespace must be a tuple of labels, such as ("memories", "ann"), not {namespace!r}'
        )
    if not namespace:
        raise ValueError("namespace must not be empty: that would recall every user's items")
    # SQL stores join the labels with dots, so "ann.b" would read what is under ("ann", "b").
    if not _are_labels(namespace) or any("." in label for label in namespace):
        raise ValueError(f"namespace needs labels that are text, not empty, and hold no dot: {namespace!r}")
    return tuple(namespace)


def _are_labels(labels: object) -> bool:
    return isinstance(labels, tuple | list) and bool(labels) and all(isinstance(x, str) and x for x in labels)


def _compares_alike(value: object) -> bool:
    """Whether every store finds what equals this. SQLite compares numbers as floats, and the rest as JSON."""
    return isinstance(value, str) or (isinstance(value, int) and abs(value) <= _MAX_EXACT_FLOAT)


def _id(item: "SearchItem") -> str:
    """Keys repeat across child namespaces, so an item's id is its whole path."""
    return "/".join(part.replace("%", "%25").replace("/", "%2F") for part in (*item.namespace, item.key))


def _record(item: "SearchItem") -> _Record:
    return _Record(tuple(item.namespace), item.key, item.value, item.updated_at)
