"""Which rows hold a term, and how often. Rows are only ever appended.

Most rows sit in sorted blocks of bounded size, so that no write re-sorts the whole index and a build
needs little memory beyond its result. The newest few sit in a dictionary until they are worth a sort.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .vocabulary import TERM_BYTES, unpack

Ints = NDArray[np.intp]

_BLOCK_TERMS = 1 << 23
_LOOSE_TERMS = 1 << 9
# Loose rows are sorted in once they are this share of the last block, which keeps a write's mean cost flat.
_LOOSE_SHARE = 1 / 64


class Matches(NamedTuple):
    """Parallel arrays: row `rows[i]` holds the `terms[i]`-th term asked for `counts[i]` times."""

    terms: Ints
    rows: Ints
    counts: NDArray[np.float64]


class _Block(NamedTuple):
    first_row: int
    size: int
    terms: NDArray[np.int64]
    starts: Ints
    rows: NDArray[np.int32]
    counts: NDArray[np.int32]

    @classmethod
    def sorted_from(cls, texts: Sequence[bytes], first_row: int) -> Self:
        lengths = np.fromiter(map(len, texts), np.intp, len(texts)) // TERM_BYTES
        keys = unpack(b"".join(texts)).astype(np.int64) << 32
        keys |= np.repeat(np.arange(first_row, first_row + len(texts)), lengths)
        keys.sort()
        runs = _run_starts(keys)
        pairs = keys[runs[:-1]]
        terms = pairs >> 32
        starts = _run_starts(terms)
        counts = np.diff(runs).astype(np.int32)
        return cls(first_row, len(keys), terms[starts[:-1]], starts, pairs.astype(np.int32), counts)


def _run_starts(ordered: NDArray[np.int64]) -> Ints:
    """Where each run of equal values starts, and then the end."""
    edges = np.ones(len(ordered) + 1, bool)
    np.not_equal(ordered[1:], ordered[:-1], out=edges[1:-1])
    return edges.nonzero()[0]


class Postings:
    def __init__(self) -> None:
        self.texts: list[bytes] = []
        """Each row's packed terms, in order."""
        self._blocks: list[_Block] = []
        self._loose: dict[int, tuple[list[int], list[int]]] = {}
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
            for term, count in Counter(unpack(text).tolist()).items():
                rows, counts = self._loose.setdefault(term, ([], []))
                rows.append(row)
                counts.append(count)

    def _sort(self) -> None:
        reopened = self._blocks and self._blocks[-1].size < _BLOCK_TERMS
        start = self._blocks.pop().first_row if reopened else self._sorted_rows
        size = 0
        for end, text in enumerate(self.texts[start:], start + 1):
            size += len(text)
            if size >= _BLOCK_TERMS * TERM_BYTES or end == len(self.texts):
                self._blocks.append(_Block.sorted_from(self.texts[start:end], start))
                start, size = end, 0
        self._loose, self._loose_size, self._sorted_rows = {}, 0, len(self.texts)

    def find(self, terms: Sequence[int]) -> Matches:
        """Ordered by term, so that sums over a row's terms do not depend on how the index was built."""
        pieces: list[list[tuple[Sequence[int] | NDArray[np.int32], ...]]] = [[] for _ in terms]
        for block in self._blocks:
            firsts = block.starts[block.terms.searchsorted(terms)].tolist()
            lasts = block.starts[block.terms.searchsorted(terms, "right")].tolist()
            for found, first, last in zip(pieces, firsts, lasts, strict=True):
                found.append((block.rows[first:last], block.counts[first:last]))
        for found, term in zip(pieces, terms, strict=True):
            if term in self._loose:
                found.append(self._loose[term])
        flat = [piece for found in pieces for piece in found] or [(np.zeros(0, np.int32),) * 2]
        return Matches(
            np.arange(len(terms)).repeat([sum(len(rows) for rows, _ in found) for found in pieces]),
            np.concatenate([rows for rows, _ in flat], dtype=np.intp),
            np.concatenate([counts for _, counts in flat], dtype=np.float64),
        )
