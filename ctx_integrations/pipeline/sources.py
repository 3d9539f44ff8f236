"""Where a retriever's candidates come from when it wraps no other retriever: its own index, or a store."""

import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, NamedTuple, Protocol, Self, runtime_checkable

from ..limits import check_query
from ..memory import Index, RecallWeights
from ..memory.embedding import Embedder, Vector
from ..memory.filters import Filter
from ..memory.formula import PART_KEYS
from ..memory.index import (
    add_embedded,
    avectors_for,
    load_index,
    passages_in,
    passages_where,
    recall_embedded,
    save_index,
    vectors_for,
)
from ..memory.json_values import from_json, to_json
from ..memory.saving import FilePath
from ..passage import Passage
from .candidates import Candidate, Conversion, T
from .embeddings import query_vector
from .fitting import SIZE_WARNING_KEY, within_limit
from .settings import Settings
from .steps import Steps, call

logger = logging.getLogger(__name__)

# The index hands each passage's metadata back, so an item that rides in it needs no second table or lock.
# After `load` it is still JSON text, and is parsed only when the passage is recalled.
_ITEM_KEY = "ctx_item"
_ADDED_KEYS = (_ITEM_KEY, SIZE_WARNING_KEY, *PART_KEYS)
_FILE_VERSION = 1


class Search(NamedTuple):
    """What one call asks of a source."""

    query: str
    limit: int
    filter: Filter
    settings: Settings


@runtime_checkable
class Source(Protocol[T]):
    def recalling(self, search: Search) -> Steps[list[Candidate[T]]]:
        """The best items, best first, each with a passage that holds its score in 0..1.

        The passage's metadata becomes that of the output.
        """


class Reading(Source[T], Protocol[T]):
    """A store as one call sees it."""

    def listing(self, filter: Filter) -> Steps[list[Candidate[T]]]:
        """All items that have text and meet the filter, oldest first."""


@dataclass(frozen=True)
class ItemFormat(Generic[T]):
    """How a framework's items are saved. The index already saves their text, id and metadata."""

    framework: str
    rest_of: Callable[[T, str], dict[str, Any]]
    """What the item holds beyond its metadata and this text."""
    rebuilt: Callable[[dict[str, Any], Passage], T]


class IndexSource(Generic[T]):
    """A framework's documents or nodes in an `Index`."""

    # Defaults, since a released pickle has neither.
    _embedder: Embedder | None = None
    _format: ItemFormat[T] | None = None

    def __init__(
        self, settings: Settings, conversion: Conversion[T], embedder: Embedder | None = None
    ) -> None:
        self._settings = settings
        self._conversion = conversion
        self._embedder = embedder
        self._index = Index(
            weights=settings.weights or RecallWeights(),
            half_life=settings.half_life,
            formula=settings.formula,
            candidate_pool=settings.candidate_pool,
            embed=embedder,
        )

    def adding(self, items: Iterable[T]) -> Steps[None]:
        """Adds all of them, or none if the model fails. An item replaces an earlier one with the same id."""
        passages = self._passages(self._conversion.candidates(items, self._settings))
        vectors = yield from call(vectors_for, avectors_for, self._index, passages)
        add_embedded(self._index, passages, vectors)

    def add_embedded(self, candidates: Iterable[Candidate[T]], vectors: Mapping[str, Vector]) -> None:
        """`adding` with no call of the model. A text that `vectors` lacks is found by its words alone."""
        add_embedded(self._index, self._passages(candidates), vectors)

    def _passages(self, candidates: Iterable[Candidate[T]]) -> list[Passage]:
        return [
            within_limit(replace(passage, metadata={**passage.metadata, _ITEM_KEY: item}), self._settings)
            for item, passage in candidates
        ]

    def remove(self, ids: Iterable[str] | None, filter: Filter = None) -> int:
        """Removes those of the ids that meet the filter; with no `ids`, all that meet it."""
        if ids is None:
            return self._index.remove(filter=filter)
        return self._index.remove(ids if isinstance(ids, str) else list(ids), filter=filter)

    def items(self, ids: Iterable[str] | None = None, filter: Filter = None) -> list[Candidate[T]]:
        """Those of the ids that meet the filter; with no `ids`, all that meet it, in the order added."""
        return list(map(self._candidate, passages_in(self._index, ids, filter)))

    def items_naming(self, id: str, names: Callable[[T], bool]) -> list[Candidate[T]]:
        """The items that hold this id somewhere, as `names` tells it."""
        quoted = to_json(id).decode()

        # Of the items that are still JSON, only those whose text has the id are parsed.
        def may_name(metadata: Mapping[str, Any]) -> bool:
            item = metadata[_ITEM_KEY]
            return quoted in item if isinstance(item, str) else names(item)

        return [one for one in map(self._candidate, passages_where(self._index, may_name)) if names(one.item)]

    def recalling(self, search: Search) -> Steps[list[Candidate[T]]]:
        check_query(search.query)
        embedder = self._embedder if len(self._index) else None
        return self.recall(search, (yield from query_vector(embedder, search.query, search.settings)))

    def recall(self, search: Search, vector: Vector | None) -> list[Candidate[T]]:
        query, limit, filter, settings = search
        if vector is None and self._embedder is None:
            recalled = self._index.recall(query, limit, now=settings.now, filter=filter)
        else:
            recalled = recall_embedded(self._index, query, vector, limit, now=settings.now, filter=filter)
        # Weights may add up to more than 1.
        scale = max([1.0, *(passage.score or 0.0 for passage in recalled)])
        return [self._candidate(replace(p, score=(p.score or 0.0) / scale)) for p in recalled]

    def _candidate(self, passage: Passage) -> Candidate[T]:
        metadata = dict(passage.metadata)
        item = metadata.pop(_ITEM_KEY)
        if isinstance(item, str):
            assert self._format is not None
            own = {key: value for key, value in metadata.items() if key not in _ADDED_KEYS}
            item = self._format.rebuilt(from_json(item.encode()), replace(passage, metadata=own))
        return Candidate(item, replace(passage, metadata=metadata))

    def save(self, path: FilePath, format: ItemFormat[T], arguments: Mapping[str, Any]) -> None:
        """Writes the index, the items and the retriever's `arguments` to one file."""
        header = {
            "version": _FILE_VERSION,
            "framework": format.framework,
            "arguments": arguments,
            "embedded": self._embedder is not None,
        }
        save_index(self._index, path, extra=header, stored=partial(_with_item_as_json, format))

    @classmethod
    def load(
        cls,
        path: FilePath,
        format: ItemFormat[T],
        conversion: Conversion[T],
        embedder: Embedder | None,
        settings_from: Callable[[dict[str, Any]], Settings],
    ) -> tuple[Self, Settings]:
        """The source that `save` wrote, and what `settings_from` makes of the saved arguments."""
        index, header = load_index(path, embed=embedder)
        _check_header(path, header, format.framework)
        settings = settings_from(header["arguments"])
        if header["embedded"] and embedder is None:
            logger.warning(
                "%s was saved with embeddings. Give them to load again, or only words count.", path
            )
        source = cls(settings, conversion, embedder)
        source._index, source._format = index, format
        return source, settings


def _with_item_as_json(format: ItemFormat[Any], passage: Passage) -> Mapping[str, Any]:
    item = passage.metadata[_ITEM_KEY]
    if isinstance(item, str):
        return passage.metadata
    try:
        return {**passage.metadata, _ITEM_KEY: to_json(format.rest_of(item, passage.text)).decode()}
    except TypeError as error:
        raise TypeError(f"{passage.id or passage.text[:40]!r} cannot be saved: {error}") from error


def _check_header(path: FilePath, header: Any, framework: str) -> None:
    if not isinstance(header, dict) or "framework" not in header:
        raise ValueError(f"{path} was saved by an Index and not by a retriever: open it with Index.load")
    if header["framework"] != framework:
        raise ValueError(f"{path} was saved by the retriever of {header['framework']}, not of {framework}")
    if header["version"] != _FILE_VERSION:
        raise ValueError(f"{path} has version {header['version']}: upgrade ctx-integrations to read it")


def own_index(source: Source[T] | None) -> IndexSource[T]:
    """The source, for a write."""
    if not isinstance(source, IndexSource):
        raise TypeError(
            "this retriever has no index of its own: write to the store or retriever that it reads"
        )
    return source
