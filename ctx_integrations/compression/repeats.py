"""Which units repeat one another, numbers aside."""

import re
from collections.abc import Iterable

import numpy as np

from ..lexical.rewriting import Ints
from .lines import line_blocks

DIGITS = b"0123456789"
# Without these, ids and hashes leave nothing behind, and words still leave enough to tell them apart.
DIGITS_AND_HEX = b"0123456789abcdefABCDEF-_ .:"
_WORD = re.compile(r"[^\W\d_]{2,}")
_ALIKE_OVERLAP = 0.65
_ALIKE_DECAY = 0.9
_MAX_COMPARED = 50
_COMPARED_CHARS = 1000
_TIMESTAMP = re.compile(r"(?:\d{2,4}[-/]\d\d[-/]\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d{1,9})?")


def line_shapes(text: str, count: int, ignored: bytes) -> Ints:
    """One number a line, equal where the lines are equal but for the `ignored` characters."""
    shapes = np.zeros(count, np.int64)
    done = 0
    for _, block in line_blocks(text):
        lines = (
            block.removesuffix("\n").encode("utf-8", "surrogatepass").translate(None, ignored).split(b"\n")
        )
        shapes[done : done + len(lines)] = _hashes(lines)
        done += len(lines)
    return shapes


def _hashes(lines: Iterable[bytes]) -> Ints:
    # Hashes differ between processes; only their equality is ever used.
    return np.fromiter(map(hash, lines), np.int64)


def occurrences(shapes: Ints) -> tuple[Ints, Ints]:
    """Per unit: how many units have its shape, and how many of them come before it."""
    order = np.argsort(shapes, kind="stable")
    ordered = shapes[order]
    first = ordered.searchsorted(ordered, "left")
    total, before = np.empty((2, len(shapes)), np.int64)
    total[order] = ordered.searchsorted(ordered, "right") - first
    before[order] = np.arange(len(shapes)) - first
    return total, before


class Novelty:
    """How new a line is beside those already chosen: the same message about another host or file is not very."""

    def __init__(self) -> None:
        self._chosen: list[frozenset[str]] = []

    def add(self, line: str) -> None:
        if len(self._chosen) < _MAX_COMPARED:
            self._chosen.append(_words(line))

    def share(self, line: str) -> float:
        words = _words(line)
        alike = sum(len(words & other) > _ALIKE_OVERLAP * len(words | other) for other in self._chosen)
        return float(_ALIKE_DECAY**alike)


def _words(line: str) -> frozenset[str]:
    return frozenset(_WORD.findall(line, 0, _COMPARED_CHARS))


def without_time(line: str) -> str:
    return _TIMESTAMP.sub("", line)
