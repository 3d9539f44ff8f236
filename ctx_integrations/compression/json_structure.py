"""JSON as ranges of its own minified text, so that every value keeps its spelling and none is built."""

import json
import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..lexical.arrays import Flags, Ints
from ..limits import MAX_JSON_DEPTH, LimitError

STRING = r'"(?:[^"\\]++|\\.)*+"'
KEY = re.compile(rf"{STRING}:")

_OPENING = re.compile(r'\ufeff?\s*+[\[{"]')
_BETWEEN_VALUES = re.compile(r"[ \t\r\n]*+")
_STEPS = np.zeros(256, np.int8)
_STEPS[list(b"[{")], _STEPS[list(b"]}")] = 1, -1
_OTHER, _SPACE, _PUNCTUATION = range(3)
_CLASSES = bytes(
    _SPACE if byte in b" \t\r\n" else _PUNCTUATION if byte in b"[]{}," else _OTHER for byte in range(256)
)


def _discard(_: object) -> None:
    """Being Python code, it also lets other threads run during a long parse."""


# Checks the syntax only.
_DECODER = json.JSONDecoder(parse_float=_discard, parse_int=_discard, object_pairs_hook=_discard)


class Minified(NamedTuple):
    """Several top-level values stand in `text` as one array, and `is_sequence` is set."""

    text: str
    is_sequence: bool
    marks: Ints  # where the brackets and commas outside strings are
    steps: NDArray[np.int8]  # for each mark: 1 opens, -1 closes, 0 is a comma
    kept: Flags  # for each character of the source, whether it is in `text`
    inserted: Ints  # where `text` has the array's own brackets and commas


def minify(source: str) -> Minified | None:
    """None where the source is not one or more whole JSON values."""
    if not _OPENING.match(source) or source[-200:].rstrip()[-1:] not in ("]", "}", '"', ""):
        return None
    raw = source.encode("ascii", "replace")
    if b"\\" in raw:
        raw = raw.replace(b"\\\\", b"__").replace(b'\\"', b"__")
    codes = np.frombuffer(raw, np.uint8)
    outside = ~np.logical_xor.accumulate(codes == ord('"'))
    classes = np.frombuffer(raw.translate(_CLASSES), np.uint8) * outside
    steps = _STEPS[codes[classes == _PUNCTUATION]]
    depths = np.cumsum(steps, dtype=np.int32)
    if len(depths) and (depths[-1] or depths.min() < 0):
        return None
    if depths.max(initial=0) > MAX_JSON_DEPTH:
        raise LimitError(f"JSON is nested {depths.max():,} deep; the limit is {MAX_JSON_DEPTH}")
    kept = classes != _SPACE
    kept[0] &= source[0] != "\ufeff"
    starts = _value_starts(source)
    if not starts:
        return None
    encoding, width = ("ascii", np.uint8) if source.isascii() else ("utf-32-le", np.uint32)
    characters = np.frombuffer(source.encode(encoding, "surrogatepass"), width)[kept]
    is_mark = classes[kept] == _PUNCTUATION
    inserted = np.empty(0, np.int64)
    is_sequence = len(starts) > 1 or source[starts[0]] == '"'
    if is_sequence:
        places = np.append(0, np.cumsum(np.add.reduceat(kept, starts, dtype=np.int64)))
        characters = np.insert(characters, places, list(b"[" + b"," * (len(starts) - 1) + b"]"))
        is_mark = np.insert(is_mark, places, True)
        inserted = places + np.arange(len(places))
    marks = is_mark.nonzero()[0]
    text = characters.tobytes().decode(encoding, "surrogatepass")
    return Minified(text, is_sequence, marks, _STEPS[characters[marks]], kept, inserted)


def _value_starts(source: str) -> list[int] | None:
    starts, offset = [], int(source[0] == "\ufeff")
    while (offset := _BETWEEN_VALUES.match(source, offset).end()) < len(source):  # type: ignore[union-attr]
        starts.append(offset)
        try:
            offset = _DECODER.raw_decode(source, offset)[1]
        except ValueError:
            return None
    return starts


class Tree:
    """The containers longer than `max_chars`, and their members. Anything shorter is a single member.

    Members are numbered in source order. A member that is itself such a container has a range that holds only
    its key, and its `child` is its number among the containers; the others have -1.
    """

    def __init__(self, minified: Minified, max_chars: int) -> None:
        marks, steps = minified.marks, minified.steps
        # Sorted by level, each container's bracket, commas and closing bracket stand together.
        level = np.cumsum(steps, dtype=np.int16) + (steps < 0)
        order = np.argsort(level, kind="stable")
        ordered_steps = steps[order]
        opens, closes = order[ordered_steps > 0], order[ordered_steps < 0]
        large = marks[closes] - marks[opens] > max_chars
        large[0] = True
        container_of = np.cumsum(ordered_steps > 0) - 1
        in_large = large[container_of]
        cuts = order[in_large]
        owner = (np.cumsum(large) - 1)[container_of[in_large]]
        place = np.arange(len(cuts)) - owner.searchsorted(owner)
        by_offset = np.argsort(cuts)
        cuts, owner, place = cuts[by_offset], owner[by_offset], place[by_offset]
        leads = np.flatnonzero(steps[cuts] >= 0)

        self.opens: Ints = marks[opens[large]]
        self.closes: Ints = marks[closes[large]]
        self.starts: Ints = marks[cuts[leads]] + 1
        self.ends: Ints = marks[cuts[leads + 1]]
        self.owner: Ints = owner[leads]
        self.place: Ints = place[leads]
        self.child: Ints = np.where(steps[cuts[leads + 1]] > 0, owner[leads + 1], -1)
        self.sizes: Ints = np.bincount(self.owner)
        self.member_of: Ints = np.full(len(self.opens), -1)
        self.member_of[self.child[self.child >= 0]] = np.flatnonzero(self.child >= 0)
        self._by_owner = np.argsort(self.owner, kind="stable")
        self._first = np.append(0, np.cumsum(self.sizes))

    def members(self, container: int) -> Ints:
        return self._by_owner[self._first[container] : self._first[container + 1]]

    def path(self, member: int) -> list[int]:
        """The members from the outermost down to this one."""
        path = []
        while member >= 0:
            path.append(member)
            member = int(self.member_of[self.owner[member]])
        return path[::-1]
