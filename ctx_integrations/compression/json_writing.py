"""Kept ranges of JSON written out as valid JSON, with a count in every gap."""

from itertools import pairwise
from typing import TypeAlias

import numpy as np

from .document import Span
from .json_structure import KEY, Minified, Tree

_GAP = "…"

# By member: its kept ranges, or for a container, its kept members.
_Kept: TypeAlias = "dict[int, list[Span] | _Kept]"


def write(minified: Minified, tree: Tree, spans: list[Span]) -> str:
    if spans == [(0, len(minified.text))]:
        return _whole(minified)
    kept: _Kept = {}
    for span in spans:
        *outer, member = tree.path(int(tree.starts.searchsorted(span[0], "right")) - 1)
        level = kept
        for step in outer:
            level = level.setdefault(step, {})  # type: ignore[assignment]
        level.setdefault(member, []).append(span)  # type: ignore[union-attr]
    return _container(minified, tree, 0, kept)


def _whole(minified: Minified) -> str:
    if not minified.is_sequence:
        return minified.text
    edges = minified.inserted.tolist()
    return "\n".join(minified.text[start + 1 : end] for start, end in pairwise(edges))


def _container(minified: Minified, tree: Tree, container: int, kept: _Kept) -> str:
    text = minified.text
    is_object = text[tree.opens[container]] == "{"
    size = int(tree.sizes[container])
    parts: list[str] = []
    gaps: list[tuple[int, int]] = []  # where in `parts`, and how many
    done = 0
    for member, inside in kept.items():
        start, end, place = int(tree.starts[member]), int(tree.ends[member]), int(tree.place[member])
        if place > done:
            gaps.append((len(parts), place - done))
        done = place + 1
        if isinstance(inside, dict):
            parts.append(text[start:end] + _container(minified, tree, int(tree.child[member]), inside))
        else:
            parts.append(
                text[start:end] if inside == [(start, end)] else _cut_string(text, start, end, inside)
            )
    if size > done:
        gaps.append((len(parts), size - done))
    if is_object:
        # Keys have no order and must not repeat, so an object's gaps share one count.
        if gaps:
            key = _GAP
            while any(part.startswith(f'"{key}":') for part in parts):
                key += _GAP
            parts.insert(gaps[0][0], f'"{key}":"{_omitted(size - len(kept), "key")}"')
        return "{" + ",".join(parts) + "}"
    as_lines = minified.is_sequence and not container
    for position, count in reversed(gaps):
        parts.insert(position, f'"{_GAP} {_omitted(count, "record" if as_lines else "item")}"')
    return "\n".join(parts) if as_lines else "[" + ",".join(parts) + "]"


def _omitted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)} omitted"


def _cut_string(text: str, start: int, end: int, windows: list[Span]) -> str:
    key = KEY.match(text, start, end)
    opening = (key.end() if key else start) + 1
    before, after = _GAP * (windows[0][0] > opening), _GAP * (windows[-1][1] < end - 1)
    return f'{text[start:opening]}{before}{_GAP.join(text[first:last] for first, last in windows)}{after}"'


def source_spans(minified: Minified, spans: list[Span]) -> list[Span]:
    """Ranges of the minified text as ranges of the source."""
    offsets = np.array(spans, np.int64).reshape(-1, 2)
    offsets -= minified.inserted.searchsorted(offsets)
    in_source = np.flatnonzero(minified.kept)
    return [(int(in_source[start]), int(in_source[end - 1]) + 1) for start, end in offsets]
