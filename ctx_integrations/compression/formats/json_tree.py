"""JSON as ranges of its own minified text, so that every value keeps its spelling and none is built."""

import json
import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...lexical.arrays import Flags, Ints
from ...limits import MAX_JSON_DEPTH, LimitError
from ..region import JOINED_UNIT_CHARS, is_too_fine
from ..view import Span
from .json_text import WayBack, escape_blocks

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
# A container with more members than this is a collection, and its members say nothing about one another.
MAX_FIELDS = 100
# Where a block has more marks than one in so many characters, it is divided more coarsely.
_MIN_CHARS_PER_MARK = 24
_COARSE_RECORD_CHARS = 1 << 16
# The parser builds every list and string. Of a longer text, only brackets, quotes and characters are checked.
_MAX_PARSED_CHARS = 3_000_000


def _discard(_: object) -> None:
    """Being Python code, it also lets other threads run during a long parse."""


_DECODER = json.JSONDecoder(parse_float=_discard, parse_int=_discard, object_pairs_hook=_discard)


class Marks(NamedTuple):
    """Brackets and commas outside strings."""

    offsets: Ints
    steps: NDArray[np.int8]  # 1 opens, -1 closes, 0 is a comma
    members: NDArray[np.int32]  # how many members start between this mark and the next

    def where(self, chosen: Flags) -> "Marks":
        return Marks(self.offsets[chosen], self.steps[chosen], self.members[chosen])


class Minified:
    """Several top-level values stand in `text` as one array, a line each, and `is_sequence` is set."""

    def __init__(self, source: str) -> None:
        """Raises ValueError where the source is not one or more whole JSON values."""
        self._way_back = WayBack()
        self._depth, self._in_string, self._values = 0, False, 0
        self._source, self._commas = source, 0
        pieces, marks = map(list, zip(*map(self._block, escape_blocks(source)), strict=True))
        if self._depth or self._in_string:
            raise ValueError("a bracket or a string is never closed")
        if len(source) <= _MAX_PARSED_CHARS:
            _check_syntax(source)
        offsets, steps, members = map(np.concatenate, zip(*marks, strict=True))
        while not pieces[-1]:
            pieces.pop()
        if self._values and pieces[-1].endswith("\n"):  # The last value has no other to be set apart from.
            pieces[-1], offsets, steps, members = pieces[-1][:-1], offsets[:-1], steps[:-1], members[:-1]
        size = sum(map(len, pieces))
        self.is_sequence = self._values != 1 or not len(steps) or offsets[0] > 0 or offsets[-1] < size - 1
        if self.is_sequence:
            pieces = ["[", *pieces, "]"]
            offsets = np.concatenate(([0], offsets + 1, [size + 1]))
            steps, members = (
                np.concatenate(([1], steps, [-1]), dtype=np.int8),
                np.pad(members, 1, constant_values=1),
            )
        self.text, self.marks = "".join(pieces), Marks(offsets, steps, members)

    def _block(self, piece: str) -> tuple[str, Marks]:
        raw = piece.encode("ascii", "replace")
        raw = raw.replace(b"\\\\", b"__").replace(b'\\"', b"__") if "\\" in piece else raw
        raw = b" " + raw[1:] if piece[0] == "\ufeff" else raw
        codes = np.frombuffer(raw, np.uint8)
        quotes = np.flatnonzero(codes == ord('"'))
        is_outside = (np.arange(len(quotes) + 1) % 2).astype(bool) == self._in_string
        outside = is_outside.repeat(np.diff(quotes, prepend=0, append=len(raw)))
        self._in_string = not is_outside[-1]
        classes = np.frombuffer(raw.translate(_CLASSES), np.uint8) * outside
        kept = classes != _SPACE
        encoding, width = ("ascii", np.uint8) if piece.isascii() else ("utf-32-le", np.uint32)
        characters = np.frombuffer(piece.encode(encoding, "surrogatepass"), width)[kept]
        offsets = (classes[kept] == _MARK).nonzero()[0]
        steps = _STEPS[characters[offsets]]
        depths = np.cumsum(steps, dtype=np.int32) + self._depth
        if classes.max() == _FOREIGN or (depths - (steps == 0)).min(initial=0) < 0:
            raise ValueError("this is no JSON")
        if depths.max(initial=0) > MAX_JSON_DEPTH:
            opened, closed = (sum(map(self._source.count, pair)) for pair in ("[{", "]}"))
            if opened != closed:
                raise ValueError("a bracket is never closed")
            raise LimitError(f"JSON is nested over {depths.max() - 1:,} deep; the limit is {MAX_JSON_DEPTH}")
        self._depth = int(depths[-1]) if len(depths) else self._depth
        copies = kept.view(np.uint8)
        if len(last := np.flatnonzero(depths == 0)):
            # A line feed after each top-level value is marked as a comma is.
            self._values += len(last)
            ends = offsets[last] + 1
            copies[np.flatnonzero(classes == _MARK)[last]] = 2
            characters = np.insert(characters, ends, ord("\n"))
            offsets = np.insert(
                offsets + ends.searchsorted(offsets, "right"), last + 1, ends + np.arange(len(ends))
            )
            steps, depths = np.insert(steps, last + 1, 0), np.insert(depths, last + 1, 0)
        marks = Marks(offsets + self._way_back.size, steps, np.ones(len(steps), np.int32))
        self._way_back.add(copies)
        if len(piece) < len(self._source):
            marks = self._thinned(marks, depths)
        return characters.tobytes().decode(encoding, "surrogatepass"), marks

    def _thinned(self, marks: Marks, depths: NDArray[np.int32]) -> Marks:
        """A long text keeps few enough marks to bound its memory."""
        outer = _outside_records(marks, depths, RECORD_CHARS)
        span = int(marks.offsets[-1] - marks.offsets[0]) + 1 if len(depths) else 1
        # An array that began in an earlier block goes on counting its members.
        commas, brackets = self._commas, np.flatnonzero(outer.steps)
        self._commas = (
            len(outer.steps) - 1 - int(brackets[-1]) if len(brackets) else commas + len(outer.steps)
        )
        if not is_too_fine(len(outer.steps) * len(self._source) // span, len(self._source)):
            return outer
        thinned = _joined(outer, commas, MAX_FIELDS)
        for unjoined in (MAX_FIELDS, 0):
            if len(thinned.steps) * _MIN_CHARS_PER_MARK > span:
                thinned = _joined(_outside_records(marks, depths, _COARSE_RECORD_CHARS), commas, unjoined)
        return thinned

    def locate(self, start: int, end: int) -> Span:
        last = self._way_back.size - 1
        first, final = (
            min(max(offset - self.is_sequence, 0), last) for offset in (start, max(end - 1, start))
        )
        first, final = self._way_back.original(np.array([first, final])).tolist()
        return first, final + 1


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


def _outside_records(marks: Marks, depths: NDArray[np.int32], max_chars: int) -> Marks:
    """Without the marks of the short containers that open and close in this block."""
    brackets = marks.steps.nonzero()[0]
    level = (depths[brackets] + (marks.steps[brackets] < 0)).astype(np.int16)
    order = np.argsort(level, kind="stable")
    brackets, level = brackets[order], level[order]
    opens, closes = brackets[:-1], brackets[1:]
    short = (marks.steps[opens] > 0) & (level[:-1] == level[1:])
    short &= marks.offsets[closes] - marks.offsets[opens] <= max_chars
    inside = np.zeros(len(depths) + 1, np.int32)
    inside[opens[short]] += 1
    inside[closes[short] + 1] -= 1
    return marks.where(inside[:-1].cumsum() == 0)


def _joined(marks: Marks, commas_before: int, unjoined: int) -> Marks:
    """Without most commas between tiny members, which then share a unit.

    The first `unjoined` members of a container stay apart, so that a record keeps its fields. A unit starts
    at a multiple of a power of two, so that the units of arrays side by side start at the same places.
    """
    is_comma, numbers = marks.steps == 0, np.arange(len(marks.steps))
    places = numbers - np.maximum.accumulate(np.where(is_comma, -1 - commas_before, numbers))
    lengths = np.diff(marks.offsets)
    is_tiny = is_comma[:-1] & is_comma[1:] & (lengths <= JOINED_UNIT_CHARS)
    mean = lengths[is_tiny].mean() if is_tiny.any() else JOINED_UNIT_CHARS
    step = 1 << int(np.log2(JOINED_UNIT_CHARS / mean))
    kept = (places <= unjoined) | (places % step == 0)
    kept |= ~(np.append(False, is_tiny) & np.append(is_tiny, False))[: len(kept)]
    return marks.where(kept)._replace(members=np.diff(kept.nonzero()[0], append=len(kept)).astype(np.int32))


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
        self.count: Ints = members[cuts[leads]].astype(np.int64)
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
