"""JSON stays valid: the path down to each kept value, and a count in every gap."""

import json
from typing import TypeAlias

from ..formats.json import Json
from ..formats.json_tree import KEY
from .pieces import GAP, Parts, Piece, omitted

# By member: its pieces, or for a container, its kept members.
_Kept: TypeAlias = "dict[int, list[Piece] | _Kept]"


def whole_json(region: Json) -> Piece:
    text = region.text[1:-1] if region.minified.is_sequence else region.text
    return Piece(text, region.view, (0, len(region.text)))


def json_pieces(region: Json, parts: Parts) -> list[Piece]:
    kept: _Kept = {}
    for unit, part in parts:
        if region.tree.child[unit] < 0:
            level = kept
            for step in region.tree.path(unit)[:-1]:
                level = level.setdefault(step, {})  # type: ignore[assignment]
            level[unit] = _member(region, unit, part if isinstance(part, list) else None)
    return _container(region, 0, kept)


def _member(region: Json, unit: int, inner: list[Piece] | None) -> list[Piece]:
    start, value = region.starts.item(unit), region.value_start(unit)
    if inner is None:
        return [Piece.of(region.view, start, region.ends.item(unit))]
    key = [Piece.of(region.view, start, value)] if value > start else []
    if region.text[value] != '"':
        return key + inner
    escaped = (piece._replace(text=json.dumps(piece.text, ensure_ascii=False)[1:-1]) for piece in inner)
    return [*key, Piece('"'), *escaped, Piece('"')]


def _container(region: Json, container: int, kept: _Kept) -> list[Piece]:
    tree = region.tree
    size = tree.sizes.item(container)
    members: list[list[Piece]] = []
    gaps: list[tuple[int, int]] = []  # where in `members`, and how many
    done = 0
    for unit, inside in kept.items():
        if (place := tree.place.item(unit)) > done:
            gaps.append((len(members), place - done))
        done = place + tree.count.item(unit)
        if isinstance(inside, dict):
            inside = [Piece(region.text_of(unit)), *_container(region, tree.child.item(unit), inside)]
        members.append(inside)
    if size > done:
        gaps.append((len(members), size - done))
    if region.is_object[container]:
        # Keys have no order and must not repeat, so an object's gaps share one count.
        if gaps:
            missing = omitted(sum(count for _, count in gaps), "key")
            members.insert(gaps[0][0], [Piece(f'"{_free_key(members)}":"{missing}"')])
        return _between("{", members, ",", "}")
    as_lines = region.minified.is_sequence and not container
    for position, count in reversed(gaps):
        members.insert(position, [Piece(f'"{GAP} {omitted(count, "record" if as_lines else "item")}"')])
    return _between("", members, "\n", "") if as_lines else _between("[", members, ",", "]")


def _free_key(members: list[list[Piece]]) -> str:
    names = (KEY.match(member[0].text) for member in members)
    taken = {name[0][1:-2].replace("\\u2026", GAP) for name in names if name}
    key = GAP
    while key in taken:
        key += GAP
    return key


def _between(opening: str, members: list[list[Piece]], separator: str, closing: str) -> list[Piece]:
    pieces = [piece for member in members for piece in (Piece(separator), *member)]
    return [Piece(opening), *pieces[1:], Piece(closing)]
