"""What `compress` and `pack` return."""

from dataclasses import dataclass, field

from ..passage import Passage
from .region import Kind as Kind

Spans = tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Compressed:
    """The text to send. `spans` are the kept `(start, end)` character ranges of `original`."""

    text: str
    kind: Kind
    spans: Spans
    tokens_before: int
    tokens_after: int
    original: str = field(repr=False)
    query: str = field(repr=False)

    def _repr_html_(self) -> str:
        from ..display.cuts import Cut, draw_cuts

        return draw_cuts(
            [Cut(Passage(self.original), self.spans, self.kind)],
            self.query,
            sent=self.text,
            tokens=(self.tokens_before, self.tokens_after),
            fact=f"read as {self.kind}",
        )


@dataclass(frozen=True)
class Packed:
    """The kept passages in input order, with their input `positions`, and those of which nothing stayed.

    `spans[i]` are the kept character ranges of `inputs[i]`.
    """

    passages: list[Passage]
    dropped: list[Passage]
    positions: tuple[int, ...]
    tokens_before: int
    tokens_after: int
    inputs: list[Passage] = field(repr=False)
    spans: tuple[Spans, ...] = field(repr=False)
    query: str = field(repr=False)

    def _repr_html_(self) -> str:
        from ..display.cuts import Cut, draw_cuts
        from .api import kind_of

        kinds = [kind_of(passage.text) for passage in self.inputs]
        return draw_cuts(
            list(map(Cut, self.inputs, self.spans, kinds)),
            self.query,
            sent="\n\n".join(passage.text for passage in self.passages),
            tokens=(self.tokens_before, self.tokens_after),
            fact=f"kept from {len(self.passages):,} of {len(self.inputs):,}",
        )
