"""Terms as numbers, a text as the packed numbers of its terms, and the keys that are close to a term."""

import re
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count

import numpy as np
from numpy.typing import NDArray

from ..lexical.breaks import mend
from ..lexical.matching import (
    KIN_CHARS,
    MIN_MEMBER_CHARS,
    has_joined_prefixes,
    is_word,
    joined,
    relatedness,
)
from ..lexical.query import Term
from ..lexical.terms import chunk_terms

_TERM = struct.Struct("=i")
TERM_BYTES = _TERM.size
_BEGINNING_CHARS = KIN_CHARS - 1
_MIN_COMPOUND_CHARS = MIN_MEMBER_CHARS + _BEGINNING_CHARS
_MAX_WORD_CHARS = 64
_MAX_MEMO_CHUNKS = 1 << 19
# A loop in C lets no other thread run, an event loop's included, so a long text is read in slices.
_SLICE_CHARS = 1 << 16
_SPACE = re.compile(r"\s")
_OPENING, _CLOSING = "(\"'[*", ",.:!?\"')]*"


class Vocabulary:
    def __init__(self, first_terms: Iterable[str] = ()) -> None:
        self._keys = list(first_terms)
        self.numbers = dict(zip(self._keys, count()))
        # The tables of approximate matching. A reader brings them up to date, so that a build pays nothing.
        self._known = 0
        self._by_joined: dict[str, list[str]] = {}
        self._by_beginning: dict[str, list[str]] = {}
        self._long_words = "\n"

    def pack(self, texts: Iterable[str]) -> list[bytes]:
        """Numbers new terms as it meets them. A word seen before costs one look-up, made in C."""
        packed = _PackedChunks(self._number).__getitem__

        def pack(text: str) -> bytes:
            return b"".join(map(packed, text.split()))

        return [
            pack(t) if len(t) <= _SLICE_CHARS else b"".join(map(pack, _slices(t))) for t in map(mend, texts)
        ]

    def _number(self, key: str) -> int:
        number = self.numbers.setdefault(key, len(self._keys))
        if number == len(self._keys):
            self._keys.append(key)
        return number

    def packed(self, keys: Sequence[str]) -> bytes | None:
        """The keys as they would stand in a packed text, or None if one is unknown."""
        if all(map(self.numbers.__contains__, keys)):
            return b"".join([_TERM.pack(self.numbers[key]) for key in keys])
        return None

    def spelled_like(self, wholes: Iterable[str], own: str) -> list[str]:
        """The keys but `own` that are one of these words, with or without joiners. Call `catch_up` first."""
        keys = []
        for whole in wholes:
            if whole != own and whole in self.numbers:
                keys.append(whole)
            if whole in self._by_joined:
                keys += [key for key in self._by_joined[whole] if key != own]
        return keys

    def relatives(self, term: Term) -> dict[str, float]:
        """The keys that are the term's kin, or compounds of which one holds the other, with their grades."""
        if not term.loose:
            return {}
        own, words = term.key, self._long_words
        candidates = [*self._by_beginning.get(term.text[:_BEGINNING_CHARS], ())]
        candidates += [own[start:] for start in range(1, min(len(own), _MAX_WORD_CHARS))]
        if len(own) >= _BEGINNING_CHARS or has_joined_prefixes(own):
            at = 0
            while (at := words.find(own, at)) > 0:
                start, at = words.rfind("\n", 0, at) + 1, words.find("\n", at)
                candidates.append(words[start:at])
        return {
            key: grade
            for key in candidates
            if key != own and key in self.numbers and (grade := relatedness(term, key))
        }

    def catch_up(self) -> None:
        """Enters the keys that came since the last call in the tables of approximate matching."""
        if self._known == len(self._keys):
            return
        keys = self._keys[self._known :]
        self._known += len(keys)
        tails = []
        for key in keys:
            if (whole := joined(key)) != key:
                self._by_joined.setdefault(whole, []).append(key)
            elif len(key) >= _BEGINNING_CHARS and is_word(key):
                self._by_beginning.setdefault(key[:_BEGINNING_CHARS], []).append(key)
                if len(key) >= _MIN_COMPOUND_CHARS or has_joined_prefixes(key):
                    tails.append(f"{key}\n")
        self._long_words += "".join(tails)


def _slices(text: str) -> Iterator[str]:
    start = 0
    while space := _SPACE.search(text, start + _SLICE_CHARS):
        yield text[start : space.start()]
        start = space.start()
    yield text[start:]


class _PackedChunks(dict[str, bytes]):
    def __init__(self, number: Callable[[str], int]) -> None:
        self._number = number

    def __missing__(self, chunk: str) -> bytes:
        if len(self) >= _MAX_MEMO_CHUNKS:
            self.clear()
        # Half of the distinct chunks in prose are a known word with punctuation around it.
        if (word := chunk.lstrip(_OPENING).rstrip(_CLOSING)) != chunk:
            packed = self[word]
        else:
            packed = b"".join(map(_TERM.pack, map(self._number, chunk_terms(chunk))))
        self[chunk] = packed
        return packed


def unpack(packed: bytes) -> NDArray[np.int32]:
    return np.frombuffer(packed, np.int32)


def term_lengths(texts: Sequence[bytes]) -> NDArray[np.intp]:
    return np.fromiter(map(len, texts), np.intp, len(texts)) // TERM_BYTES
