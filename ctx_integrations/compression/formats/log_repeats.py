"""Which lines of a log repeat one another, numbers and ids aside."""

import re

import numpy as np

from ...lexical.arrays import Ints
from .lines import line_blocks

# Lines have one shape if they differ only in their digits, and one wording if ids and hashes may differ too.
# Without these characters an id leaves nothing behind, and words still leave enough to tell them apart.
NOT_OF_SHAPE = b"0123456789"
NOT_OF_WORDING = NOT_OF_SHAPE + b"abcdefABCDEF-_ .:"
_TIMESTAMP = re.compile(r"(?:\d{2,4}[-/]\d\d[-/]\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d{1,9})?")
_TIMESTAMP_REACH_CHARS = 120


def line_keys(text: str, count: int, ignored: bytes) -> Ints:
    """Per line, a number that is equal for lines that differ only in the `ignored` characters."""
    # Hashes differ between processes; only their equality is ever used.
    keys = np.zeros(count, np.int64)
    done = 0
    for _, block in line_blocks(text):
        lines = block.encode("utf-8", "surrogatepass").translate(None, ignored).split(b"\n")
        size = len(lines) - block.endswith("\n")
        keys[done : done + size] = np.fromiter(map(hash, lines), np.int64, size)
        done += size
    return keys


def without_time(line: str) -> str:
    stamp = _TIMESTAMP.search(line, 0, _TIMESTAMP_REACH_CHARS) if line.count(":") > 1 else None
    return line[: stamp.start()] + line[stamp.end() :] if stamp else line
