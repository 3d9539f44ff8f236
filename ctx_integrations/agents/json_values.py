"""Finds the values at a path as ranges of the JSON text, so that each keeps its spelling."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from .json_path import Step, parse
from .notes import Refusal

_FILLER = re.compile(r"[\s,:\ufeff]*+")
_INDEX = re.compile(r"-?\d{1,12}")
_SURROGATE = re.compile("[\ud800-\udfff]")
_LISTED_KEYS = 100
# Stands for the array that several top-level values, such as JSON Lines, make up.
_SEQUENCE = -1


def _discard(_: object) -> None:
    """Python code, so that other threads, an event loop among them, get their turns during a long value."""


_SKIPPER = json.JSONDecoder(
    parse_int=_discard, parse_float=_discard, object_pairs_hook=_discard, strict=False
)


class _Member(NamedTuple):
    key: str | None
    start: int  # of the key, where there is one
    value: int


def select(text: str, path: str) -> str:
    """The JSON at `path`; of a string, its text. A slice or `*` gives all that it matches."""
    steps = parse(path)
    try:
        return _select(text, steps)
    except (ValueError, IndexError, RecursionError):
        raise Refusal(
            "This result cannot be read as JSON. Leave out the path, and use lines or a query."
        ) from None


def _select(text: str, steps: list[Step]) -> str:
    start = _next_token(text, 0)
    is_sequence = _next_token(text, _end(text, start)) < len(text)
    if not steps and is_sequence:
        return text
    found = [_Member(None, start, _SEQUENCE if is_sequence else start)]
    for step in steps:
        parents, found = found, [member for parent in found for member in _matching(text, parent.value, step)]
        if not found:
            raise Refusal(f"Nothing at that path. {_outline(text, parents[0].value)}")
    if not any(isinstance(step, slice) for step in steps):
        return _unquoted(text[found[0].value : _end(text, found[0].value)])
    if len(parents) == 1 and isinstance(steps[-1], slice) and found[0].key is not None:
        return "{" + ",".join(text[member.start : _end(text, member.value)] for member in found) + "}"
    return "[" + ",".join(text[member.value : _end(text, member.value)] for member in found) + "]"


def _matching(text: str, container: int, step: Step) -> list[_Member]:
    members = _members(text, container)
    if isinstance(step, slice):
        return list(members)[step]
    if container != _SEQUENCE and text[container] == "{":
        return list(islice((member for member in members if member.key == step), 1))
    if not _INDEX.fullmatch(step):
        return []
    index = int(step)
    return list(islice(members, index, index + 1)) if index >= 0 else list(members)[index : index + 1 or None]


def _members(text: str, container: int) -> Iterator[_Member]:
    """Each member is given before its value is read, so a path's depth does not multiply the work."""
    opening = "[" if container == _SEQUENCE else text[container]
    if opening not in "[{":
        return
    offset = container + 1
    while (start := _next_token(text, offset)) < len(text) and text[start] not in "]}":
        key, value = None, start
        if opening == "{":
            key, after_key = _SKIPPER.raw_decode(text, start)
            value = _next_token(text, after_key)
        yield _Member(key, start, value)
        offset = _end(text, value)


def _outline(text: str, value: int) -> str:
    keys = [member.key for member in _members(text, value)]
    if not keys:
        return "The last value found has nothing inside it."
    if keys[0] is None:
        return f"The last array found has {len(keys)} items, from [0] to [{len(keys) - 1}]."
    listed = json.dumps(keys[:_LISTED_KEYS], ensure_ascii=False)[1:-1]
    return f"The last object found has {len(keys)} keys: {listed}{', …' * (len(keys) > _LISTED_KEYS)}"


def _unquoted(value: str) -> str:
    if not value.startswith('"'):
        return value
    string: str = _SKIPPER.decode(value)
    # Half an escaped pair is fine in JSON, but no client can send it as text.
    return value if not string or _SURROGATE.search(string) else string


def _next_token(text: str, offset: int) -> int:
    filler = _FILLER.match(text, offset)
    assert filler
    return filler.end()


def _end(text: str, start: int) -> int:
    return _SKIPPER.raw_decode(text, start)[1]
