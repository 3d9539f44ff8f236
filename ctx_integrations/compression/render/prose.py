"""Prose has `…` in each gap. A gap in a list also says how many items are missing."""

import re

from ..region import Region, Role
from .pieces import GAP, Parts, Piece, omitted

_MAX_KEPT_BLANK_CHARS = 12
_BLANK = re.compile(r"[\s\ufeff]*+")
_GAPS = re.compile(rf"{GAP}\s++(?={GAP})")
_LINE_END = re.compile(r"[ \t\r]{0,8}\n")


def prose_pieces(region: Region, parts: Parts) -> list[Piece]:
    text, view = region.text, region.view
    pieces: list[Piece] = []
    done, last, is_nested = 0, -1, False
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
        done, last, is_nested = end, unit, is_nested or isinstance(part, list)
    if not _BLANK.fullmatch(text, done):
        pieces.append(Piece(_break_after(text, done) * bool(pieces) + _marker(region, last, region.size)))
    return _single_gaps(pieces) if is_nested else pieces


def _single_gaps(pieces: list[Piece]) -> list[Piece]:
    """A gap at the edge of an inner region and the gap beside that region are one."""
    merged: list[Piece] = []
    for piece in pieces:
        if merged and not piece.view and not merged[-1].view:
            piece = Piece(_GAPS.sub("", merged.pop().text + piece.text))
        merged.append(piece)
    return merged


def _break_after(text: str, offset: int) -> str:
    return "\n" if _LINE_END.match(text, offset) else " "


def _marker(region: Region, last: int, following: int) -> str:
    """For the gap between two kept units."""
    roles, gap = region.roles, range(last + 1, following)
    leads_in = (
        last >= 0 and len(gap) and region.parents.item(last + 1) == last and roles.item(last) != Role.HEADING
    )
    in_list = last >= 0 and (
        roles.item(last) == Role.ITEM or (leads_in and roles.item(last + 1) == Role.ITEM)
    )
    before_list = following < region.size and roles.item(following) == Role.ITEM
    if not gap or not (in_list or before_list):
        return GAP
    after, stop = _items(region, gap, last + bool(leads_in)) if in_list else (0, gap.start)
    before, start = (
        _items(region, range(following - 1, stop - 1, -1), following) if before_list else (0, following - 1)
    )
    if stop > start:
        return f"[{GAP} {omitted(after + before, 'item')}]" if after + before else GAP
    above, below = (f"[{GAP} {omitted(count, 'item')}]" if count else "" for count in (after, before))
    return "\n".join(filter(None, (above, GAP, below)))


def _items(region: Region, units: range, item: int) -> tuple[int, int]:
    """How many items of `item`'s list these units start with, and the first unit that is not of the list."""
    roles, parents = region.roles, region.parents
    count, parent = 0, parents.item(item)
    for unit in units:
        role, above = roles.item(unit), parents.item(unit)
        is_item = role == Role.ITEM or (role == Role.MARKER and above == parent)
        is_inside = above >= 0 and roles.item(above) == Role.MARKER and parents.item(above) == parent
        if not (is_item or is_inside or role == Role.FURNITURE):
            return count, unit
        count += is_item
    return count, units.stop
