"""Which rows hold a term, and what it is worth there. Rows are only ever appended.

Most rows sit in sorted blocks of bounded size, so that no write re-sorts the whole index and a build
needs little memory beyond its result. The newest few sit in a dictionary until they are worth a sort.
"""

from array import array
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ..lexical.arrays import Ints
from ..lexical.bm25 import saturation
from .vocabulary import TERM_BYTES, term_lengths, unpack

Posting = tuple[NDArray[np.int32], NDArray[np.float32]]
"""The rows that hold a term, in order, and its impact in each."""

NO_POSTING: Posting = np.zeros(0, np.int32), np.zeros(0, np.float32)

# A row of this many terms counts as one of mean length.
_USUAL_TERMS = 36
_BLOCK_TERMS = 1 << 23
_LOOSE_TERMS = 1 << 9
# Loose rows are sorted in once they are this share of the last block, which keeps a write's mean cost flat.
_LOOSE_SHARE = 1 / 64


def impact(count: Any, length: Any) -> Any:
    """BM25's saturation, with the row's length taken against a fixed one rather than against the mean.

    It so depends on nothing but the row: it is worked out once, and no write or filter can change it.
    The square root keeps the damping sound for a corpus of far longer or shorter rows.
    """
    return saturation(count, np.sqrt(length / _USUAL_TERMS), b=1.0)


class _Block(NamedTuple):
    first_row: int
    size: int
    terms: NDArray[np.int64]
    starts: Ints
    rows: NDArray[np.int32]
    impacts: NDArray[np.float32]

    @classmethod
    def sorted_from(cls, texts: Sequence[bytes], first_row: int) -> Self:
        terms, starts, rows, counts = count_terms(texts)
        lengths = term_lengths(texts)
        impacts = impact(counts, lengths[rows]).astype(np.float32)
        return cls(first_row, int(lengths.sum()), terms, starts, rows + first_row, impacts)

    def find(self, terms: Sequence[int]) -> list[Posting]:
        known, starts, found = self.terms.data, self.starts.data, []
        count = len(known)
        # A term stands at its own number, less at most as many terms as the block lacks.
        lacking = known[-1] + 1 - count if known else 0
        for term in terms:
            at = term
            if lacking:
                at = bisect_left(known, term, max(term - lacking, 0), max(min(term, count), 0))
            if 0 <= at < count and known[at] == term:
                first, last = starts[at], starts[at + 1]
                found.append((self.rows[first:last], self.impacts[first:last]))
            else:
                found.append(NO_POSTING)
        return found


def count_terms(texts: Sequence[bytes]) -> tuple[NDArray[np.int64], Ints, NDArray[np.int32], Ints]:
    """The distinct terms in order; where each one's entries start; and each entry's text and count."""
    keys = unpack(b"".join(texts)).astype(np.int64) << 32
    keys |= np.arange(len(texts)).repeat(term_lengths(texts))
    keys.sort()
    runs = _run_starts(keys)
    pairs = keys[runs[:-1]]
    terms = pairs >> 32
    starts = _run_starts(terms)
    return terms[starts[:-1]], starts, pairs.astype(np.int32), runs[1:] - runs[:-1]


def _run_starts(ordered: NDArray[np.int64]) -> Ints:
    """Where each run of equal values starts, and then the end."""
    edges = np.ones(len(ordered) + 1, bool)
    np.not_equal(ordered[1:], ordered[:-1], out=edges[1:-1])
    return edges.nonzero()[0]


def _no_entries() -> "tuple[array[int], array[float]]":
    return array("i"), array("f")


class Postings:
    def __init__(self) -> None:
        self.texts: list[bytes] = []
        """Each row's packed terms, in order."""
        self._blocks: list[_Block] = []
        self._loose: dict[int, tuple[array[int], array[float]]] = defaultdict(_no_entries)
        self._loose_size = 0
        self._sorted_rows = 0

    def extend(self, texts: Sequence[bytes]) -> None:
        first_row = len(self.texts)
        self.texts += texts
        self._loose_size += sum(map(len, texts)) // TERM_BYTES
        last_size = self._blocks[-1].size if self._blocks else 0
        if self._loose_size > _LOOSE_TERMS + last_size * _LOOSE_SHARE:
            self._sort()
            return
        for row, text in enumerate(texts, first_row):
            counts = Counter(unpack(text).tolist())
            values = impact(np.array(list(counts.values())), len(text) // TERM_BYTES)
            for term, value in zip(counts, values.tolist(), strict=True):
                rows, impacts = self._loose[term]
                rows.append(row)
                impacts.append(value)

    def arrays(self) -> dict[str, Any]:
        """For saving. The loose rows are left out of the blocks, and `from_arrays` reads them again."""
        arrays = {
            "packed_terms": unpack(b"".join(self.texts)),
            "packed_ends": np.cumsum([0, *map(len, self.texts)]),
            "sorted_rows": np.array(self._sorted_rows),
            "blocks": np.array([block[:2] for block in self._blocks]),
        }
        for number, block in enumerate(self._blocks):
            arrays |= {f"block{number}_{name}": getattr(block, name) for name in _Block._fields[2:]}
        return arrays

    @classmethod
    def from_arrays(cls, array: Callable[[str], Any]) -> Self:
        postings = cls()
        packed = array("packed_terms").astype(np.int32, copy=False).tobytes()
        texts = [packed[start:end] for start, end in pairwise(array("packed_ends").tolist())]
        for number, (first_row, size) in enumerate(array("blocks").tolist()):
            parts = (array(f"block{number}_{name}") for name in _Block._fields[2:])
            postings._blocks.append(_Block(first_row, size, *parts))
        postings._sorted_rows = int(array("sorted_rows"))
        postings.texts = texts[: postings._sorted_rows]
        postings.extend(texts[postings._sorted_rows :])
        return postings

    def _sort(self) -> None:
        reopened = self._blocks and self._blocks[-1].size < _BLOCK_TERMS
        start = self._blocks.pop().first_row if reopened else self._sorted_rows
        size = 0
        for end, text in enumerate(self.texts[start:], start + 1):
            size += len(text)
            if size >= _BLOCK_TERMS * TERM_BYTES or end == len(self.texts):
                self._blocks.append(_Block.sorted_from(self.texts[start:end], start))
                start, size = end, 0
        self._loose.clear()
        self._loose_size, self._sorted_rows = 0, len(self.texts)

    def find(self, terms: Sequence[int]) -> list[Posting]:
        if len(self._blocks) == 1 and self._loose.keys().isdisjoint(terms):
            return self._blocks[0].find(terms)
        in_blocks = [block.find(terms) for block in self._blocks]
        found = []
        for place, term in enumerate(terms):
            parts: list[Any] = [postings[place] for postings in in_blocks if len(postings[place][0])]
            if loose := self._loose.get(term):
                parts.append(tuple(map(np.array, loose)))
            if len(parts) > 1:
                parts = [tuple(map(np.concatenate, zip(*parts, strict=True)))]
            found.append(parts[0] if parts else NO_POSTING)
        return found
