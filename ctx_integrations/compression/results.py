"""What `compress` and `pack` return."""

from dataclasses import dataclass, field
from typing import Literal

from ..passage import Passage

Kind = Literal["prose", "log", "diff", "json", "code", "table"]


@dataclass(frozen=True)
class Compressed:
    """The text to send. `spans` are the kept `(start, end)` character ranges of `original`."""

    text: str
    kind: Kind
    spans: tuple[tuple[int, int], ...]
    tokens_before: int
    tokens_after: int
    original: str = field(repr=False)
    query: str = field(repr=False)


@dataclass(frozen=True)
class Packed:
    """The kept passages in input order, with their input `positions`, and those of which nothing stayed."""

    passages: list[Passage]
    dropped: list[Passage]
    positions: tuple[int, ...]
    tokens_before: int
    tokens_after: int
