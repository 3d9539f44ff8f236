"""A result of several blocks: captions stay before their images, and the other texts are cut as one."""

from collections.abc import Sequence
from itertools import groupby
from typing import TypeVar

from ..lexical.tokens import TokenCounter
from .settings import SMALLEST_OUTPUT

Block = TypeVar("Block")

# Shares of the budget. A longer text before an image is a result in its own right.
_MAX_CAPTION_SHARE = 0.25
_MAX_CAPTIONS_SHARE = 0.75


def captions(texts: Sequence[str | None], budget: int, count: TokenCounter) -> tuple[set[int], int]:
    """The places of the texts that stay whole, and their tokens. None stands for a block that is no text."""
    found: list[tuple[int, list[int]]] = []
    for is_text, group in groupby(range(len(texts)), key=lambda place: texts[place] is not None):
        run = list(group)
        if not is_text or run[-1] == len(texts) - 1:
            continue
        for places in (run, run[-1:]):
            tokens = count("".join(f"{texts[place]}\n" for place in places))
            if tokens <= budget * _MAX_CAPTION_SHARE:
                found.append((tokens, places))
                break
    room = min(budget * _MAX_CAPTIONS_SHARE, budget - count(SMALLEST_OUTPUT))
    kept: set[int] = set()
    used = 0
    for tokens, places in sorted(found):
        if used + tokens > room:
            break
        kept.update(places)
        used += tokens
    return kept, used


def with_one_block(blocks: Sequence[Block], places: Sequence[int], block: Block) -> list[Block]:
    """The blocks with `block` at the first of `places`, in place of those at all of them."""
    gone = set(places)
    rest = [other for place, other in enumerate(blocks) if place not in gone]
    first = places[0] if places else len(rest)
    return [*rest[:first], block, *rest[first:]]
