"""What a format gives the selector: ranges of text on offer, and a way to write the chosen ones out."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..lexical.arrays import Floats
from ..lexical.needles import Query
from ..lexical.scanning import Hits, scan
from ..lexical.tokens import TokenCounter

Span = tuple[int, int]

# No real tokenizer averages more, so a longer unit is not worth counting.
MAX_CHARS_PER_TOKEN = 64
_SAMPLE_CHARS = 2000
_LONG_WORD_CHARS = 32
_FIRST_BATCH = 256


@dataclass(frozen=True)
class Budget:
    tokens: int
    count: TokenCounter

    def fits(self, text: str) -> bool:
        return len(text) <= MAX_CHARS_PER_TOKEN * self.tokens and self.count(text) <= self.tokens

    def chars_of(self, text: str) -> int:
        """About how many characters of text like this fit."""
        start = max(len(text) - _SAMPLE_CHARS, 0) // 2
        sample = text[start : start + _SAMPLE_CHARS]
        return self.tokens * len(sample) // max(self.count(sample), 1)


class Offer(NamedTuple):
    """A unit to keep, with the ranges that a reader needs beside it: a title, a header, a signature."""

    document: "Document"
    priority: float
    unit: Span
    context: tuple[Span, ...] = ()


class Document(ABC):
    """One input text. Spans are ranges of `text`, which may be a cleaned form of the input."""

    text: str
    query: Query
    # Whether any unit that no longer fits gives its beginning.
    gives_beginnings = False
    # A unit that does not fit gives a window where it takes more than this share of the budget.
    window_above = 1.0

    def offers(self) -> Iterator[Offer]:
        """Units, best first. Prose offers none of its own: its sentences are rated across passages."""
        return iter(())

    @abstractmethod
    def render(self, spans: list[Span]) -> str:
        """The merged spans in order, with every gap marked."""

    def source_spans(self, spans: list[Span]) -> list[Span]:
        """The merged spans as ranges of the input."""
        return spans

    def focus(self, unit: Span, chars: int) -> int:
        """The middle of the `chars` characters of the unit that match the query best."""
        return unit[0] + densest(scan(self.query, self.text[unit[0] : unit[1]]), chars)

    def window(self, unit: Span, focus: int, chars: int) -> Span | None:
        """At most `chars` characters of the unit around `focus`, where it can be cut."""
        return around(self.text, unit, focus, chars)


def around(text: str, unit: Span, focus: int, chars: int) -> Span:
    """A part of the unit, cut between words where it has any."""
    start = max(unit[0], min(focus - chars // 2, unit[1] - chars))
    end = min(unit[1], start + chars)
    slack = chars // 4
    if start > unit[0] and (space := text.find(" ", start - 1, start + slack)) >= 0:
        start = space + 1
    if (
        end < unit[1]
        and (
            space := text.rfind(
                " ", max(end - max(slack, _LONG_WORD_CHARS * (focus <= start)), start), end + 1
            )
        )
        > start
    ):
        end = space
    return start, end


def densest(hits: Hits, chars: int) -> int:
    if not len(hits.offset):
        return 0
    # Cells a quarter of the window wide: the best one with its two neighbours always lies inside.
    step = max(chars // 4, 1)
    counts = hits.per_unit(np.arange(0, hits.offset.max() + 1, step))
    score = np.zeros(counts.size + 2)
    for term, held in counts.by_term():
        near = np.zeros(counts.size + 2)
        for shift, share in ((0, 0.9), (2, 0.9), (1, 1.0)):
            cells = counts.unit[held] + shift
            near[cells] = np.maximum(near[cells], counts.best[held] * share)
        score += near * counts.rarity[term]
    return (int(score.argmax()) - 1) * step + step // 2


def merge(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        elif end > start:
            merged.append((start, end))
    return merged


def best_first(priority: Floats) -> Iterator[int]:
    """The positions with a positive priority, best first and ties to the earlier."""
    # Rounding keeps equal scores equal, whatever order their parts were added in.
    order = np.argsort(-priority.astype(np.float32), kind="stable")[: np.count_nonzero(priority > 0)]
    for start in range(0, len(order), _FIRST_BATCH):
        yield from order[start : start + _FIRST_BATCH].tolist()
