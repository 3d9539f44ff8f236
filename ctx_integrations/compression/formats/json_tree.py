"""JSON as ranges of its own minified text, so that every value keeps its spelling and none is built."""

import itertools
import json
import re
from bisect import bisect_right
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...lexical.arrays import Flags, Ints
from ...limits import MAX_JSON_DEPTH, LimitError
from ..region import JOINED_UNIT_CHARS, is_too_fine
from ..view import Span

STRING = r'"(?:[^"\\]++|\\.)*+"'
KEY = re.compile(rf"{STRING}:")
# A container up to this long is one unit: a record that reads whole.
RECORD_CHARS = 800

_OPENING = re.compile(r'\ufeff?\s*+[\[{"]')
_BETWEEN_VALUES = re.compile(r"[ \t\r\n]*+")
_STEPS = np.zeros(256, np.int8)
_STEPS[list(b"[{")], _STEPS[list(b"]}")] = 1, -1
_SCALAR, _SPACE, _MARK, _FOREIGN = range(4)
_MEMBERS = {_SCALAR: b'"0123456789+-.:eEtrufalsnNIiy', _SPACE: b" \t\r\n", _MARK: b"[]{},"}
_CLASSES = bytes(next((name for name in _MEMBERS if byte in _MEMBERS[name]), _FOREIGN) for byte in range(256))
_BLOCK_CHARS = 1 << 19
# The parser builds every list and string. Of a longer text, only brackets, quotes and characters are checked.
_MAX_PARSED_CHARS = 3_000_000


def _discard(_: object) -> None:
    """Being Python code, it also lets other threads run during a long parse."""


_DECODER = json.JSONDecoder(parse_float=_discard, parse_int=_discard, object_pairs_hook=_discard)


class Marks(NamedTuple):
    """Brackets and commas outside strings."""

    offsets: Ints
    steps: NDArray[np.int8]  # 1 opens, -1 closes, 0 is a comma
    members: Ints  # how many members start between this mark and the next

    def where(self, chosen: Flags) -> "Marks":
        return Marks(self.offsets[chosen], self.steps[chosen], self.members[chosen])


class Minified:
    """Several top-level values stand in `text` as one array, and `is_sequence` is set."""

    def __init__(self, source: str) -> None:
        """Raises ValueError where the source is not one or more whole JSON values."""
        raw = source.encode("ascii", "replace")
        raw = raw.replace(b"\\\\", b"__").replace(b'\\"', b"__") if b"\\" in raw else raw
        raw = b" " + raw[1:] if source[0] == "\ufeff" else raw
        self._kept = np.empty(len(source), bool)
        self._block_starts = [0]
        self._depth, self._in_string = 0, False
        self._is_fine = is_too_fine(raw.count(b","), len(raw))
        pieces, marks = zip(
            *(self._block(source, raw, start) for start in range(0, len(raw), _BLOCK_CHARS)), strict=True
        )
        if self._depth or self._in_string:
            raise ValueError("a bracket or a string is never closed")
        self.text = "".join(pieces)
        self.marks = Marks(*map(np.concatenate, zip(*marks, strict=True)))
        if len(source) <= _MAX_PARSED_CHARS:
            _check_syntax(source)
        self._inserted = np.empty(0, np.int64)
        ends = self.marks.offsets[np.cumsum(self.marks.steps) == 0] + 1
        self.is_sequence = len(ends) != 1 or self.text[0] == '"' or ends[0] < len(self.text)
        if self.is_sequence:
            self._as_array(ends[ends < len(self.text)])

    def _block(self, source: str, raw: bytes, start: int) -> tuple[str, Marks]:
        block = raw[start : start + _BLOCK_CHARS]
        codes = np.frombuffer(block, np.uint8)
        outside = np.logical_xor.accumulate(codes == ord('"')) == self._in_string
        classes = np.frombuffer(block.translate(_CLASSES), np.uint8) * outside
        self._in_string = not outside[-1]
        kept = self._kept[start : start + len(block)] = classes != _SPACE
        piece = source[start : start + _BLOCK_CHARS]
        encoding, width = ("ascii", np.uint8) if piece.isascii() else ("utf-32-le", np.uint32)
        characters = np.frombuffer(piece.encode(encoding, "surrogatepass"), width)[kept]
        offsets = (classes[kept] == _MARK).nonzero()[0]
        steps = _STEPS[characters[offsets]]
        depths = np.cumsum(steps, dtype=np.int32) + self._depth
        if classes.max() == _FOREIGN or depths.min(initial=0) < 0:
            raise ValueError("this is no JSON")
        if depths.max(initial=0) > MAX_JSON_DEPTH:
            if raw.count(b"[") + raw.count(b"{") != raw.count(b"]") + raw.count(b"}"):
                raise ValueError("a bracket is never closed")
            raise LimitError(f"JSON is nested over {depths.max() - 1:,} deep; the limit is {MAX_JSON_DEPTH}")
        self._depth = int(depths[-1]) if len(depths) else self._depth
        marks = Marks(offsets + self._block_starts[-1], steps, np.ones(len(steps), np.int64))
        self._block_starts.append(self._block_starts[-1] + len(characters))
        if len(raw) > _BLOCK_CHARS:
            marks = _outside_records(marks, depths)
        return characters.tobytes().decode(encoding, "surrogatepass"), _joined(
            marks
        ) if self._is_fine else marks

    def _as_array(self, breaks: Ints) -> None:
        edges = np.concatenate(([0], breaks, [len(self.text)]))
        self.text = "[" + ",".join(map(self.text.__getitem__, map(slice, edges[:-1], edges[1:]))) + "]"
        self._inserted = edges + np.arange(len(edges))
        offsets, steps, members = self.marks
        places = offsets.searchsorted(edges)
        self.marks = Marks(
            np.insert(offsets + edges.searchsorted(offsets, "right"), places, self._inserted),
            np.insert(steps, places, [1, *[0] * len(breaks), -1]),
            np.insert(members, places, 1),
        )

    def values(self) -> list[str]:
        """The top-level values of a sequence."""
        edges = self._inserted.tolist()
        return [self.text[start + 1 : end] for start, end in itertools.pairwise(edges)]

    def locate(self, start: int, end: int) -> Span:
        start, end = (offset - int(self._inserted.searchsorted(offset)) for offset in (start, end))
        return self._in_source(start), self._in_source(max(end - 1, start)) + 1

    def _in_source(self, offset: int) -> int:
        block = bisect_right(self._block_starts, offset) - 1
        if getattr(self, "_located", (None,))[0] != block:
            self._located = block, self._kept[block * _BLOCK_CHARS : (block + 1) * _BLOCK_CHARS].nonzero()[0]
        return block * _BLOCK_CHARS + int(self._located[1][offset - self._block_starts[block]])


def minify(source: str) -> Minified | None:
    """None where the source is not one or more whole JSON values."""
    if not _OPENING.match(source) or source[-200:].rstrip()[-1:] not in ("]", "}", '"', ""):
        return None
    try:
        return Minified(source)
    except LimitError:
        raise
    except ValueError:
        return None


def _check_syntax(source: str) -> None:
    offset, values = int(source[0] == "\ufeff"), 0
    while (offset := _BETWEEN_VALUES.match(source, offset).end()) < len(source):  # type: ignore[union-attr]
        if values and source[offset] not in "[{":
            raise ValueError("only objects and arrays can follow one another")
        if values == 1 and source.lstrip("\ufeff \t\r\n")[0] == '"':
            raise ValueError("a string must stand alone")
        offset, values = _DECODER.raw_decode(source, offset)[1], values + 1


def _outside_records(marks: Marks, depths: NDArray[np.int32]) -> Marks:
    """Without the marks of the short containers that open and close in this block, but for top-level ones."""
    brackets = marks.steps.nonzero()[0]
    level = (depths[brackets] + (marks.steps[brackets] < 0)).astype(np.int16)
    order = np.argsort(level, kind="stable")
    brackets, level = brackets[order], level[order]
    opens, closes = brackets[:-1], brackets[1:]
    short = (marks.steps[opens] > 0) & (level[:-1] == level[1:])
    short &= marks.offsets[closes] - marks.offsets[opens] <= RECORD_CHARS
    is_top = level[:-1][short] == 1
    inside = np.zeros(len(depths) + 1, np.int32)
    inside[opens[short] + is_top] += 1
    inside[closes[short] + 1 - is_top] -= 1
    return marks.where(inside[:-1].cumsum() == 0)


def _joined(marks: Marks) -> Marks:
    """Without most commas between tiny members, which then share a unit."""
    is_comma = marks.steps == 0
    cell = marks.offsets // JOINED_UNIT_CHARS
    kept = np.ones(len(cell), bool)
    kept[1:-1] = ~(is_comma[:-2] & is_comma[1:-1] & is_comma[2:] & (cell[1:-1] == cell[:-2]))
    return marks.where(kept)._replace(members=np.diff(kept.nonzero()[0], append=len(kept)))


class Tree:
    """The containers longer than `max_chars`, and their members. Anything shorter is a single member.

    Members are numbered in source order. A member that is itself such a container has a range that holds only
    its key, and its `child` is its number among the containers; the others have -1.
    """

    def __init__(self, marks: Marks, max_chars: int) -> None:
        offsets, steps, members = marks
        # Sorted by level, each container's bracket, commas and closing bracket stand together.
        level = np.cumsum(steps, dtype=np.int16) + (steps < 0)
        order = np.argsort(level, kind="stable")
        ordered_steps = steps[order]
        opens, closes = order[ordered_steps > 0], order[ordered_steps < 0]
        large = offsets[closes] - offsets[opens] > max_chars
        large[0] = True
        container_of = np.cumsum(ordered_steps > 0) - 1
        in_large = large[container_of]
        cuts = order[in_large]
        owner = (np.cumsum(large) - 1)[container_of[in_large]]
        before = np.cumsum(members[cuts]) - members[cuts]
        place = before - before[owner.searchsorted(owner)]
        by_offset = np.argsort(cuts)
        cuts, owner, place = cuts[by_offset], owner[by_offset], place[by_offset]
        leads = np.flatnonzero(steps[cuts] >= 0)

        self.opens: Ints = offsets[opens[large]]
        self.closes: Ints = offsets[closes[large]]
        self.starts: Ints = offsets[cuts[leads]] + 1
        self.ends: Ints = offsets[cuts[leads + 1]]
        self.owner: Ints = owner[leads]
        self.place: Ints = place[leads]
        self.count: Ints = members[cuts[leads]]
        self.child: Ints = np.where(steps[cuts[leads + 1]] > 0, owner[leads + 1], -1)
        self.sizes: Ints = np.bincount(self.owner, self.count).astype(np.int64)
        self.member_of: Ints = np.full(len(self.opens), -1)
        self.member_of[self.child[self.child >= 0]] = np.flatnonzero(self.child >= 0)
        self._by_owner = np.argsort(self.owner, kind="stable")
        self._first = np.append(0, np.cumsum(np.bincount(self.owner)))

    def members(self, container: int) -> Ints:
        return self._by_owner[self._first[container] : self._first[container + 1]]

    def path(self, member: int) -> list[int]:
        """The members from the outermost down to this one."""
        path = []
        while member >= 0:
            path.append(member)
            member = self.member_of.item(self.owner.item(member))
        return path[::-1]
