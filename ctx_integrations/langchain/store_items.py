"""One namespace of a LangGraph store: reading all of it, and finding the text in an item's value.

LangGraph is not imported, so the adapter works without it.
"""

import asyncio
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ..agents.remembering import handle_of
from ..memory.filters import Filter
from ..pipeline.equalities import equalities
from ..pipeline.steps import Steps, call
from .namespace import are_labels

if TYPE_CHECKING:
    from langgraph.store.base import BaseStore, SearchItem

TEXT_KEYS = ("text", "content", "memory", "data", "page_content")
PAGE_GROWTH = 8
_FIRST_PAGE = 1_000
_MAX_EXACT_FLOAT = 1 << 53
_TRIPLE = ("subject", "predicate", "object")


def calling(store: "BaseStore", method: str, *args: Any, **kwargs: Any) -> Steps[Any]:
    """The step that calls this method of the store, or its async twin."""

    async def awaitable(*args: Any, **kwargs: Any) -> Any:
        try:
            return await getattr(store, f"a{method}")(*args, **kwargs)
        except NotImplementedError:
            # SqliteStore has no async side.
            return await asyncio.to_thread(getattr(store, method), *args, **kwargs)

    return call(getattr(store, method), awaitable, *args, **kwargs)


def searching(store: "BaseStore", namespace: tuple[str, ...], **search: Any) -> "Steps[list[SearchItem]]":
    """One page as the store gives it, so `within` must follow. Reading keeps no item alive."""
    return calling(store, "search", namespace, refresh_ttl=False, **search)


def within(namespace: tuple[str, ...], items: "Sequence[SearchItem]") -> "list[SearchItem]":
    """Some stores match the prefix as text, and so give ("user-12",) for ("user-1",)."""
    return [item for item in items if tuple(item.namespace[: len(namespace)]) == namespace]


def reading_all(
    store: "BaseStore", namespace: tuple[str, ...], filter: Filter = None
) -> "Steps[list[SearchItem]]":
    """All items that may meet the filter, and perhaps others."""
    search = {"filter": store_filter(filter)} if filter else {}
    # SQL stores order by a time that ties, so pages by offset can skip items. One longer page cannot.
    limit = _FIRST_PAGE
    while len(page := (yield from searching(store, namespace, **search, limit=limit))) == limit:
        limit *= PAGE_GROWTH
    # Some stores cap a page below what was asked for.
    items: dict[tuple[tuple[str, ...], str], SearchItem] = {}
    offset = 0
    while fresh := {(i.namespace, i.key): i for i in page if (i.namespace, i.key) not in items}:
        items |= fresh
        offset += len(page)
        page = yield from searching(store, namespace, **search, limit=limit, offset=offset)
    return within(namespace, list(items.values()))


def store_filter(filter: Filter) -> dict[str, Any] | None:
    """The part of the filter that every store reads as we do.

    Their operators differ: PostgreSQL orders numbers as text, and SQLite compares them as floats.
    """
    return {
        key: value
        for key, value in equalities(filter).items()
        if isinstance(value, str) or (isinstance(value, int) and abs(value) <= _MAX_EXACT_FLOAT)
    } or None


def id_of(item: "SearchItem") -> str:
    """Keys repeat across child namespaces, so an item's id is its whole path."""
    return "/".join(part.replace("%", "%25").replace("/", "%2F") for part in (*item.namespace, item.key))


def handle_in(namespace: tuple[str, ...], id: str, labels: Sequence[str], key: str) -> str:
    """What the model calls an item. Its key is unique only where it lies in the namespace itself."""
    return handle_of(id, key if tuple(labels) == namespace else None)


def checked_text_keys(text_key: str | Sequence[str]) -> Sequence[str]:
    keys = (text_key,) if isinstance(text_key, str) else text_key
    if not are_labels(keys):
        raise ValueError(f"text_key must be a key of the items' values, or several, not {text_key!r}")
    return keys


def text_in(value: Mapping[str, Any], keys: Sequence[str]) -> tuple[tuple[str, ...], str]:
    """The path to a value's text, and the text. It may lie one level down, as LangMem keeps it.

    Failing that, a structured record under one of the keys is written out in words.
    """
    for key in keys:
        found = value.get(key)
        if isinstance(found, str) and found:
            return (key,), found
        for inner in keys if isinstance(found, Mapping) else ():
            if isinstance(text := value[key].get(inner), str) and text:
                return (key, inner), text
    for key in keys:
        if isinstance(found := value.get(key), Mapping | list) and (text := _in_words(found)):
            return (key,), text
    return (), _in_words({part: value[part] for part in _TRIPLE}) if value.keys() >= set(_TRIPLE) else ""


def with_text(value: Mapping[str, Any], text: str, keys: Sequence[str]) -> dict[str, Any]:
    """A copy of the value in which `text_in` finds this text, where the old one stood."""
    path, old = text_in(value, keys)
    if text == old:
        return dict(value)
    if len(path) == 2:
        return {**value, path[0]: {**value[path[0]], path[1]: text}}
    if path:
        return {**value, path[0]: text}
    return {key: part for key, part in value.items() if key not in _TRIPLE} | {keys[0]: text}


def _in_words(record: Any) -> str:
    """A triple reads as a sentence, and other fields as "name: value"."""
    if isinstance(record, list | tuple):
        return ", ".join(filter(None, map(_in_words, record)))
    if not isinstance(record, Mapping):
        return "" if record is None else str(record)
    fields = {key: words for key, part in record.items() if (words := _in_words(part))}
    sentence = [" ".join(map(fields.pop, _TRIPLE))] if fields.keys() >= set(_TRIPLE) else []
    return "; ".join([*sentence, *(f"{key}: {words}" for key, words in fields.items())])
