"""The `<memories>` blocks that stand beside the user's turns, and how a request shows each memory once.

A block is plain text, as checkpoints store it. No memory's text can close its tag, so it can be split again.
"""

import re
from collections.abc import Iterable

from ..passage import Passage
from ..prompting.tags import inert, join_blocks, tagged_block
from .memories import memory_tag

OUTER_TAG = "memories"
_TAG = "memory"
_MEMORY = re.compile(rf'<{_TAG}(?: id="(?P<id>[^"\n]*)")?[^\n]*>\n(?P<text>.*?)\n</{_TAG}>', re.DOTALL)
# Every gap marker holds this.
_GAP = "…"


def tagged_memory(handle: str, passage: Passage, text: str) -> str:
    return memory_tag(_TAG, handle, passage, inert(text, _TAG, OUTER_TAG))


def without_repeats(blocks: Iterable[str]) -> list[str]:
    """A request's blocks, oldest first, each without the memories that an earlier block shows.

    A block depends only on those before it, so the request's start stays the same from turn to turn.
    """
    shown: dict[str, set[str]] = {}
    kept = []
    for block in blocks:
        memories = list(_MEMORY.finditer(block))
        new = [memory[0] for memory in memories if _is_news(memory, shown)]
        rebuilt = tagged_block(OUTER_TAG, join_blocks(*new)) if new else ""
        kept.append(block if len(new) == len(memories) else rebuilt)
    return kept


def _is_news(memory: re.Match[str], shown: dict[str, set[str]]) -> bool:
    """Whether the model has yet to read this text under this id. It is noted in `shown`."""
    # Older checkpoints label a memory with its whole path, where newer ones have a short key.
    id, text = (memory["id"] or memory["text"]).rpartition("/")[2], memory["text"]
    versions = shown.setdefault(id, set())
    if text in versions or (_GAP in text and any(_is_excerpt(text, whole) for whole in versions)):
        return False
    if _GAP not in text:
        # A correction replaces what came before, so that changing it back is news again.
        versions.clear()
    versions.add(text)
    return True


def _is_excerpt(text: str, whole: str) -> bool:
    pieces = re.split(rf"\[[^\[\]\n]*{_GAP}[^\[\]\n]*\]|{_GAP}", text)
    return all(piece.strip() in whole for piece in pieces)
