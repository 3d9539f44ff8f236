"""Which lines repeat one another, numbers and ids aside."""

import re
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..lexical.arrays import Ints
from .lines import Lines, line_blocks

_DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"000000000")
# Without these, ids and hashes leave nothing behind, and words still leave enough to tell them apart.
_ID_CHARACTERS = b"0123456789abcdefABCDEF-_ .:"
_TIMESTAMP = re.compile(r"(?:\d{2,4}[-/]\d\d[-/]\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d{1,9})?")
_TIMESTAMP_REACH_CHARS = 120
_WORD = re.compile(r"[^\W\d_]{2,}")
_MAX_DISTINCT_SHARE = 0.5
_ALIKE_OVERLAP = 0.65
_ALIKE_DECAY = 0.9
_MAX_COMPARED = 50
_COMPARED_CHARS = 1000


class Groups(NamedTuple):
    """Per line: the first line of its group, the group's size, and how many of the group come before it."""

    first: Ints
    total: Ints
    before: Ints


def grouped(keys: Ints) -> Groups:
    order = np.argsort(keys, kind="stable")
    ordered = keys[order]
    opens = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
    sizes = np.diff(opens, append=len(keys))
    first, total, before = np.empty((3, len(keys)), np.int64)
    first[order] = order[opens].repeat(sizes)
    total[order] = sizes.repeat(sizes)
    before[order] = np.arange(len(keys)) - opens.repeat(sizes)
    return Groups(first, total, before)


class Shapes:
    """Lines by their wording. Most logs have few wordings, so work on words is done once for each."""

    def __init__(self, lines: Lines, singled_out: Ints) -> None:
        """Each line in `singled_out` stands for itself alone."""
        self.without_numbers = _hashes(lines.text, lines.count, _one_digit_a_number)
        keys = self.without_numbers.copy()
        keys[singled_out] = singled_out
        first_of_line = grouped(keys).first
        firsts = np.flatnonzero(first_of_line == np.arange(lines.count))
        self.of_line = firsts.searchsorted(first_of_line)
        if len(firsts) > _MAX_DISTINCT_SHARE * lines.count:
            self.text, self.starts, self.of_line = lines.text, lines.starts, np.arange(lines.count)
        else:
            self.text = "\n".join(map(lines.line, firsts.tolist())) + "\n"
            self.starts = np.append(0, np.cumsum(lines.ends[firsts] - lines.starts[firsts] + 1)[:-1])

    @cached_property
    def without_ids(self) -> Groups:
        hashes = _hashes(self.text, len(self.starts), lambda raw: raw.translate(None, _ID_CHARACTERS))
        return grouped(hashes[self.of_line])


def _one_digit_a_number(raw: bytes) -> bytes:
    codes = np.frombuffer(raw.translate(_DIGITS_AS_ZERO), np.uint8).copy()
    is_digit = codes == ord("0")
    codes[1:] += is_digit[1:] & is_digit[:-1]
    return codes.tobytes().translate(None, b"1")


def _hashes(text: str, count: int, blurred: Callable[[bytes], bytes]) -> Ints:
    # Hashes differ between processes; only their equality is ever used.
    hashes = np.zeros(count, np.int64)
    done = 0
    for _, block in line_blocks(text):
        lines = blurred(block.encode("utf-8", "surrogatepass")).split(b"\n")
        size = len(lines) - block.endswith("\n")
        hashes[done : done + size] = np.fromiter(map(hash, lines), np.int64, size)
        done += size
    return hashes


class Novelty:
    """How new a line is beside those already chosen: the same message about another host is not very."""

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
    stamp = _TIMESTAMP.search(line, 0, _TIMESTAMP_REACH_CHARS) if line.count(":") > 1 else None
    return line[: stamp.start()] + line[stamp.end() :] if stamp else line
