"""Which lines of a log repeat one another, numbers and ids aside."""

import re
from collections.abc import Callable

import numpy as np

from ...lexical.arrays import Ints
from .lines import line_blocks

_DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"000000000")
# Without these, ids and hashes leave nothing behind, and words still leave enough to tell them apart.
_ID_CHARACTERS = b"0123456789abcdefABCDEF-_ .:"
_TIMESTAMP = re.compile(r"(?:\d{2,4}[-/]\d\d[-/]\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d{1,9})?")
_TIMESTAMP_REACH_CHARS = 120


def shapes(text: str, count: int) -> Ints:
    """Per line, a number that is equal for lines that differ only in their numbers."""
    return _hashes(text, count, _one_digit_a_number)


def wordings(text: str, count: int) -> Ints:
    """The same, where ids and hashes may differ too."""
    return _hashes(text, count, lambda raw: raw.translate(None, _ID_CHARACTERS))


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


def without_time(line: str) -> str:
    stamp = _TIMESTAMP.search(line, 0, _TIMESTAMP_REACH_CHARS) if line.count(":") > 1 else None
    return line[: stamp.start()] + line[stamp.end() :] if stamp else line
