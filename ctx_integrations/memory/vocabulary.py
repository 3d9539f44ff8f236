"""Terms as numbers, and a text as the packed numbers of its terms."""

import re
import struct
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from ..lexical.terms import chunk_terms

_TERM = struct.Struct("=i")
TERM_BYTES = _TERM.size
_MAX_MEMO_CHUNKS = 1 << 19
# A loop in C lets no other thread run, an event loop's included, so a long text is read in slices.
_SLICE_CHARS = 1 << 16
_SPACE = re.compile(r"\s")
_PUNCTUATION = ",.;:!?\"'()[]*"


class Vocabulary:
    def __init__(self, first_terms: Iterable[str] = ()) -> None:
        self.numbers = {term: number for number, term in enumerate(first_terms)}

    def pack(self, texts: Iterable[str]) -> list[bytes]:
        """Numbers new terms as it meets them. A word seen before costs one look-up, made in C."""
        packed = _PackedChunks(self.numbers).__getitem__

        def pack(text: str) -> bytes:
            return b"".join(map(packed, text.split()))

        return [pack(t) if len(t) <= _SLICE_CHARS else b"".join(map(pack, _slices(t))) for t in texts]


def _slices(text: str) -> Iterator[str]:
    start = 0
    while space := _SPACE.search(text, start + _SLICE_CHARS):
        yield text[start : space.start()]
        start = space.start()
    yield text[start:]


class _PackedChunks(dict[str, bytes]):
    def __init__(self, numbers: dict[str, int]) -> None:
        self._numbers = numbers

    def __missing__(self, chunk: str) -> bytes:
        if len(self) >= _MAX_MEMO_CHUNKS:
            self.clear()
        # Half of the distinct chunks in prose are a known word with punctuation around it.
        if (word := chunk.strip(_PUNCTUATION)) != chunk:
            packed = self[word]
        else:
            numbers = self._numbers
            packed = b"".join([_TERM.pack(numbers.setdefault(t, len(numbers))) for t in chunk_terms(chunk)])
        self[chunk] = packed
        return packed


def unpack(packed: bytes) -> NDArray[np.int32]:
    return np.frombuffer(packed, np.int32)


def term_lengths(texts: Sequence[bytes]) -> NDArray[np.intp]:
    return np.fromiter(map(len, texts), np.intp, len(texts)) // TERM_BYTES
