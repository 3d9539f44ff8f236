"""A LangGraph store as the source of a retriever. It is only ever searched.

Without a vector index, each call reads the whole namespace into a mirror. With one, the store picks the
candidates, and they are blended with the words.
"""

import math
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, NamedTuple

from langchain_core.documents import Document

from ..lexical.terms import search_terms
from ..limits import check_query
from ..memory import RecallWeights
from ..memory.embedding import Embedder
from ..memory.filters import Filter, matches, warn_of_operators
from ..memory.formula import searched_text
from ..memory.fusion import fuse
from ..memory.times import epoch_seconds
from ..pipeline.candidates import Candidate
from ..pipeline.fitting import within_limit
from ..pipeline.mirror import Mirror, MirrorReading, Screen
from ..pipeline.settings import Settings
from ..pipeline.sources import Reading, Search
from ..pipeline.steps import Steps
from .documents import DOCUMENTS
from .namespace import checked_namespace
from .store_items import (
    PAGE_GROWTH,
    checked_text_keys,
    id_of,
    reading_all,
    searching,
    store_filter,
    text_in,
    within,
)

if TYPE_CHECKING:
    from langgraph.store.base import BaseStore, SearchItem

NAMESPACE_KEY = "ctx_namespace"
ITEM_KEY = "ctx_key"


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
        embedder: Embedder | None,
    ) -> None:
        if not (hasattr(store, "search") and hasattr(store, "abatch")):
            raise TypeError(f"store must be a LangGraph BaseStore, not {type(store).__name__}")
        self._text_keys = checked_text_keys(text_key)
        if not isinstance(vector_search, bool | None):
            raise TypeError(f"vector_search must be True, False or None, not {vector_search!r}")
        if vector_search and embedder:
            raise ValueError("give embeddings or vector_search=True, and not both: each finds by meaning")
        self._store = store
        self._namespace = checked_namespace(namespace)
        self._settings = settings
        has_index = bool(getattr(store, "index_config", None))
        self._by_vector = (has_index and not embedder) if vector_search is None else vector_search
        self._screen = Screen(
            f" Text is read from {', '.join(self._text_keys)}; set text_key for another key."
        )
        self._mirror = Mirror(self._document, settings, DOCUMENTS, self._screen, embedder)

    @property
    def namespace(self) -> tuple[str, ...]:
        return self._namespace

    def reading(self) -> Steps[Reading[Document]]:
        """For a call with several questions, so that the whole namespace is read only once."""
        return self if self._by_vector else (yield from self._mirrored(None))

    def listing(self, filter: Filter) -> Steps[list[Candidate[Document]]]:
        items = yield from reading_all(self._store, self._namespace, filter)
        candidates = self._candidates(self._meeting(sorted(items, key=self._order_added), filter))
        return [one for one in candidates if one.passage.text]

    def recalling(self, search: Search) -> Steps[list[Candidate[Document]]]:
        check_query(search.query)
        if not search.query.strip():
            # Nothing can match, but a store that is down still says so.
            yield from searching(self._store, self._namespace, limit=1)
            return []
        if self._by_vector and (nearest := (yield from self._nearest(search))) is not None:
            return self._fused(nearest, search)[: search.limit]
        # In a store with a vector index, a user with no items must not cost a reading of all the others'.
        reading = yield from self._mirrored(search.filter if self._by_vector else None)
        return (yield from reading.recalling(search))

    def _mirrored(self, filter: Filter) -> Steps[MirrorReading[_Record, Document]]:
        items = yield from reading_all(self._store, self._namespace, filter)
        records = {id_of(item): _record(item) for item in sorted(items, key=self._order_added)}
        return MirrorReading(self._mirror, records)

    def _nearest(self, search: Search) -> "Steps[list[SearchItem] | None]":
        """The nearest items that meet the filter, best first. `None` where nothing here was embedded."""
        wanted = limit = max(search.limit, self._settings.candidate_pool)
        while True:
            page = yield from searching(
                self._store,
                self._namespace,
                query=search.query,
                filter=store_filter(search.filter),
                limit=limit,
            )
            if all(item.score is None for item in page):
                return None
            # The store applies only a part of the filter, so it is asked for more until enough meet it all.
            met = self._meeting(within(self._namespace, page), search.filter)
            if len(met) >= wanted or len(page) < limit:
                warn_of_operators(search.filter)
                return met[:wanted] or None
            limit *= PAGE_GROWTH

    def _meeting(self, items: "list[SearchItem]", filter: Filter) -> "list[SearchItem]":
        if not filter:
            return items
        return [item for item in items if matches(self._document("", _record(item)).metadata, filter)]

    def _candidates(self, items: "list[SearchItem]") -> list[Candidate[Document]]:
        documents = [self._document(id_of(item), deepcopy(_record(item))) for item in items]
        return self._screen.checked(DOCUMENTS.candidates(documents, self._settings))

    def _fused(self, items: "list[SearchItem]", search: Search) -> list[Candidate[Document]]:
        settings = self._settings
        # The store in memory appends items that it never embedded. Only a term speaks for one of those.
        terms = set(search_terms(search.query))
        lowest = min((item.score for item in items if item.score is not None), default=None)
        kept = []
        for item, (document, passage) in zip(items, self._candidates(items), strict=True):
            score = lowest if item.score is None else item.score
            passage = within_limit(replace(passage, score=score), settings)
            if passage.text and (item.score is not None or terms & set(search_terms(searched_text(passage)))):
                kept.append(Candidate(document, passage))
        ordered = fuse(
            [passage for _, passage in kept],
            search.query,
            weights=settings.weights or RecallWeights(),
            half_life=settings.half_life,
            formula=settings.formula,
            now=search.settings.now,
        )
        return [Candidate(kept[position].item, passage) for position, passage in ordered]

    def _order_added(self, item: "SearchItem") -> tuple[Any, ...]:
        """SQLite's times are whole seconds, so keys break ties, with "turn-9" before "turn-10"."""
        created = epoch_seconds(item.created_at)
        stated = item.value.get(self._settings.metadata_keys.updated_at)
        seconds = math.nan if stated is None else epoch_seconds(stated)
        return created if math.isnan(seconds) else seconds, created, item.namespace, len(item.key), item.key

    def _document(self, id: str, record: _Record) -> Document:
        path, text = text_in(record.value, self._text_keys)
        # A key that holds more than the text stays in the metadata.
        metadata = {key: v for key, v in record.value.items() if (key,) != path or not isinstance(v, str)}
        time_key = self._settings.metadata_keys.updated_at
        if metadata.get(time_key) is None:
            stored = record.updated_at
            metadata[time_key] = (stored if stored.tzinfo else stored.replace(tzinfo=UTC)).isoformat()
        # Text, since vector stores refuse a tuple in metadata. LangGraph allows no dot in a label.
        place = {NAMESPACE_KEY: ".".join(record.namespace), ITEM_KEY: record.key}
        return Document(text, id=id, metadata=metadata | place)


def _record(item: "SearchItem") -> _Record:
    return _Record(tuple(item.namespace), item.key, item.value, item.updated_at)
