"""JSON's text with its escapes read, and the way back from a changed text. Both work a block at a time."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ...lexical.arrays import Ints
from ...lexical.rewriting import Rewritten

_BLOCK_CHARS = 1 << 18
_PAIR_CHARS = len(r"\ud83d\ude00")
_ESCAPED = np.arange(256, dtype=np.uint32)
_ESCAPED[list(b"bfnrt_")] = list(b"\b\f\n\r\t\\")
_HEX = np.zeros(256, np.uint32)
_HEX[list(b"0123456789abcdefABCDEF")] = [*range(16), *range(10, 16)]
_HIGH, _LOW = 0xD800, 0xDC00


def escape_blocks(text: str) -> Iterator[str]:
    """The text in pieces, none of which ends inside an escape or between the halves of a surrogate pair."""
    start = 0
    while start < len(text):
        block = text[start : start + _BLOCK_CHARS]
        if start + len(block) < len(text) and "\\" in block[-_PAIR_CHARS:]:
            masked = block.replace("\\\\", "\\_")
            end = masked.rfind("\\")
            block = block[
                : end - 6
                if masked[end - 6 : end - 2].lower() in (r"\ud8", r"\ud9", r"\uda", r"\udb")
                else end
            ]
        yield block
        start += len(block)


class WayBack:
    """From a text in which each character of a source stands some number of times, to that source."""

    def __init__(self) -> None:
        self.size = 0
        self._copies: list[NDArray[np.uint8]] = []
        self._starts, self._source_starts = [0], [0]
        self._last: tuple[int, Ints] = -1, np.empty(0, np.int64)

    def add(self, copies: NDArray[np.uint8]) -> None:
        """For the next block of the source."""
        self._copies.append(copies)
        self.size += int(np.count_nonzero(copies) + np.count_nonzero(copies > 1))
        self._starts.append(self.size)
        self._source_starts.append(self._source_starts[-1] + len(copies))

    def original(self, offsets: Ints) -> Ints:
        result = np.full(len(offsets), self._source_starts[-1])
        blocks = np.searchsorted(self._starts, offsets, "right") - 1
        order = np.argsort(blocks, kind="stable")
        edges = blocks[order].searchsorted(np.arange(len(self._copies) + 1))
        for block in np.flatnonzero(np.diff(edges)).tolist():
            if self._last[0] != block:
                places = np.flatnonzero(self._copies[block] > 0)
                has_twins = len(places) < self._starts[block + 1] - self._starts[block]
                self._last = block, places.repeat(self._copies[block][places]) if has_twins else places
            inside = order[edges[block] : edges[block + 1]]
            result[inside] = self._last[1][offsets[inside] - self._starts[block]] + self._source_starts[block]
        return result


class Unescaped(Rewritten):
    """Unlike a rewriting by pattern, it takes no object for each escape, of which there may be millions."""

    def __init__(self, escaped: str) -> None:
        self._way_back = WayBack()
        self.text = "".join(map(self._block, escape_blocks(escaped)))

    def original(self, offsets: Ints) -> Ints:
        return self._way_back.original(offsets)

    def _block(self, block: str) -> str:
        # In the mask, every backslash starts an escape.
        mask = block.encode("ascii", "replace").replace(b"\\\\", b"\\_") + b" " * _PAIR_CHARS
        codes = np.frombuffer(mask, np.uint8)
        escapes = np.flatnonzero(codes == ord("\\"))
        characters = np.frombuffer(block.encode("utf-32-le", "surrogatepass"), np.uint32).copy()
        kept = np.ones(len(codes), bool)
        characters[escapes], kept[escapes + 1] = _ESCAPED[codes[escapes + 1]], False
        numbered = escapes[codes[escapes + 1] == ord("u")]
        points = np.zeros(len(numbered), np.uint32)
        for digit in range(2, 6):
            points, kept[numbered + digit] = points * 16 + _HEX[codes[numbered + digit]], False
        is_pair = (points[:-1] >> 10 == _HIGH >> 10) & (points[1:] >> 10 == _LOW >> 10)
        pairs = np.flatnonzero(is_pair & (np.diff(numbered) == 6))
        points[pairs] = 0x10000 + ((points[pairs] - _HIGH) << 10) + (points[pairs + 1] - _LOW)
        characters[numbered], kept[numbered[pairs + 1]] = points, False
        kept = kept[: len(block)]
        self._way_back.add(kept.view(np.uint8))
        return characters[kept].tobytes().decode("utf-32-le", "surrogatepass")
