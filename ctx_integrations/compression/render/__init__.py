"""Kept units written out in source order, with every gap marked, and their ranges in the original.

Invariant: apart from markers, the output is the text of the views, word for word.
"""

from ..formats.json import Json
from ..order import Place
from ..region import VERBATIM, WHOLE, Genre
from ..select import Kept
from ..view import Span
from .json import json_pieces, whole_json
from .lines import line_pieces
from .pieces import Piece as Piece
from .prose import prose_pieces


def text_of(found: list[Piece]) -> str:
    return "".join([piece.text for piece in found])


def spans(found: list[Piece]) -> tuple[Span, ...]:
    merged: list[Span] = []
    for start, end in sorted(piece.view.locate(*piece.span) for piece in found if piece.view):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        elif end > start:
            merged.append((start, end))
    return tuple(merged)


def pieces(place: Place, kept: Kept) -> list[Piece]:
    region, units = place.region, kept.get(place, {})
    if WHOLE in units or VERBATIM in units:
        return [
            whole_json(region) if isinstance(region, Json) else Piece.of(region.view, 0, len(region.text))
        ]
    parts = [
        (unit, pieces(part, kept) if isinstance(part, Place) else part)
        for unit, part in sorted(units.items())
    ]
    if isinstance(region, Json):
        return json_pieces(region, parts)
    return prose_pieces(region, parts) if region.genre is Genre.PROSE else line_pieces(region, parts)
