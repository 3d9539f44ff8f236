"""The newest user turn. Retrieved text goes here, so that all before it stays in the provider's cache."""

from collections.abc import Iterable, Mapping
from typing import Any

from ..passage import Passage
from .tags import join_blocks, tagged_block

_SOURCE_KEYS = ("source", "file_path", "file_name", "url")
_PAGE_KEYS = ("page_label", "page")


def render_passages(passages: Iterable[Passage], *, tag: str = "document") -> str:
    """One block a passage, labelled with its source, page, title and time, or failing those its id."""
    return join_blocks(*(tagged_block(tag, passage.text, _labels(passage)) for passage in passages))


def render_turn(context: str, question: str) -> str:
    return join_blocks(tagged_block("context", context), question)


def _labels(passage: Passage) -> dict[str, object]:
    labels = {
        "source": _first(passage.metadata, _SOURCE_KEYS),
        "page": _first(passage.metadata, _PAGE_KEYS),
        "title": passage.title,
        "updated": passage.updated_at,
    }
    if not labels["source"] and not labels["title"]:
        labels = {"id": passage.id, **labels}
    return {name: value for name, value in labels.items() if value not in (None, "")}


def _first(metadata: Mapping[str, Any], keys: Iterable[str]) -> Any:
    return next((metadata[key] for key in keys if metadata.get(key) not in (None, "")), None)
