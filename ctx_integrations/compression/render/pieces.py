"""Output as pieces, so that its text and its spans come from one pass and cannot disagree."""

from typing import NamedTuple

from ..view import Span, View

GAP = "…"


class Piece(NamedTuple):
    """A range of a view, or with no view, a marker."""

    text: str
    view: View | None = None
    span: Span = (0, 0)

    @staticmethod
    def of(view: View, start: int, end: int) -> "Piece":
        return Piece(view.shown(start, end), view, (start, end))


# The kept units in order: each whole (None), as a window, or as the pieces of its inner region.
Parts = list[tuple[int, Span | list[Piece] | None]]


def omitted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)} omitted"
