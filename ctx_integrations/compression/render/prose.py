"""Prose has `…` in each gap. A gap in a list also says how many items are missing."""

import re

from ..region import Region, Role
from .pieces import GAP, Parts, Piece, omitted

_MAX_KEPT_BLANK_CHARS = 12
_BLANK = re.compile(r"[\s\ufeff]*+")
_LINE_END = re.compile(r"[ \t\r]{0,8}\n")


def prose_pieces(region: Region, parts: Parts) -> list[Piece]:
    text, view = region.text, region.view
    pieces: list[Piece] = []
    done, last = 0, -1
    for unit, part in parts:
        start, end = part if isinstance(part, tuple) else (region.starts.item(unit), region.ends.item(unit))
        if not _BLANK.fullmatch(text, done, start):
            before = "\n" if text[start - 1] == "\n" else " "
            pieces.append(
                Piece(_break_after(text, done) * bool(pieces) + _marker(region, last, unit) + before)
            )
        elif pieces and start - done > _MAX_KEPT_BLANK_CHARS:
            pieces.append(Piece(_break_after(text, done)))
        elif pieces and part is None and pieces[-1].view is view:
            start = pieces.pop().span[0]
        elif pieces:
            pieces.append(Piece(text[done:start]))
        pieces += part if isinstance(part, list) else [Piece.of(view, start, end)]
        done, last = end, unit
    if not _BLANK.fullmatch(text, done):
        pieces.append(Piece(_break_after(text, done) * bool(pieces) + _marker(region, last, region.size)))
    return pieces


def _break_after(text: str, offset: int) -> str:
    return "\n" if _LINE_END.match(text, offset) else " "


def _marker(region: Region, last: int, following: int) -> str:
    """For the gap between two kept units."""
    roles = region.roles
    in_list = (
        last >= 0
        and last + 1 < following
        and (roles.item(last) == Role.ITEM or region.parents.item(last + 1) == last)
    )
    before_list = following < region.size and roles.item(following) == Role.ITEM
    if not (in_list and roles.item(last + 1) == Role.ITEM) and not (before_list and following > last + 1):
        return GAP
    others = (roles[last + 1 : following] != Role.ITEM).nonzero()[0]
    if not len(others):
        return f"[{GAP} {omitted(following - last - 1, 'item')}]"
    counts = int(others[0]) * in_list, (following - last - 2 - int(others[-1])) * before_list
    after, before = (f"[{GAP} {omitted(count, 'item')}]" if count else "" for count in counts)
    return "\n".join(filter(None, (after, GAP, before)))
