"""Finds the words of a text that match terms, by searching its letters alone.

With spaces and punctuation taken out, one needle finds "wifi", "Wi-Fi" and "wi fi" alike. Each letter is
hashed to a byte, so that NumPy can compare several at once. A hit is only a candidate: it is widened to
whole words of the text, and `matching` grades each distinct one.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from .arrays import Flags, Floats, Ints
from .folding import lower
from .matching import KIN_CHARS, MIN_TYPO_CHARS, RESPELLED, grade, typo_grade, with_particle
from .needles import needles
from .query import Term
from .terms import chunk_terms, search_terms

Found = tuple[Ints, Ints, Floats]
"""For each match: the term's number, the offset and the grade."""

# Bounds the memory for candidates, where many terms match everywhere.
BATCH_HITS = 1 << 17
_MAX_WORD_CHARS = 192
_MIN_INSIDE_CHARS = KIN_CHARS - 1
_TYPO_BATCH_TERMS = 16
# From this many letters on, four comparisons of bytes are quicker than one of a copy four times as large.
_MANY_LETTERS = 30_000
# "node7" is a node, but "node" alone is the better match.
_NUMBERED_GRADE = 0.8
# From this many hits on, sorting out the distinct words is quicker than looking at each.
_MANY_HITS = 256

# The scripts that are written with spaces all lie below this code point.
_END_OF_LETTERS = 0x2000
_NOT_A_LETTER = re.compile(
    r"[\x00-@\[-`{-\xbf\xd7\xf7\u060c\u061b\u061f\u06d4\u0964\u0965\u0e00-\u0eff\u2000]"
)
_ALPHABET = lower(_NOT_A_LETTER.sub(" ", "".join(map(chr, range(_END_OF_LETTERS + 1)))).replace("İ", "I"))
_FOREIGN_BYTE = np.array([32 if letter == " " else ord(letter) & 127 | 128 for letter in _ALPHABET], np.uint8)
_LOWER = bytes(range(256)).lower()
_OTHER_BYTES = bytes(byte for byte in range(128) if not chr(byte).isalpha())
_PADDING = bytes(_MAX_WORD_CHARS + 8)
_MASKS = np.array([(1 << 8 * size) - 1 for size in range(9)], np.uint64)
_IS_LOWER_BYTE = np.array([bytes([byte]).islower() for byte in range(256)])
_IS_DIGIT_BYTE = np.array([bytes([byte]).isdigit() for byte in range(256)])


_Needle = tuple[int, int, int, int, int]
"""Its letters as a number, and how many they are; the root's last letters, where they start, and its size.

Where that tail follows too, the hit may run on into the next word.
"""


class WordsInText:
    """`text` is unaccented, and starts and ends with a space."""

    def __init__(self, text: str) -> None:
        self._text = text
        raw = _as_bytes(text)
        self._raw = raw + _PADDING
        self._bytes = np.frombuffer(raw, np.uint8)
        is_letter = ((self._bytes | 32) - np.uint8(ord("a")) < 26) | (self._bytes > 127)
        edges = (is_letter[1:] != is_letter[:-1]).nonzero()[0]
        edges += 1
        self._starts, self._ends = edges[::2], edges[1::2]
        self._sizes = self._ends - self._starts
        self._letters_to_end = self._sizes.cumsum()
        letters = raw.translate(_LOWER, _OTHER_BYTES) + _PADDING
        self._eights = _windows(letters, "<u8")
        self._letters = np.frombuffer(letters, np.uint8)
        self._count = len(letters) - len(_PADDING)
        is_short = self._count < _MANY_LETTERS
        self._fours = _windows(letters, "<u4")[: self._count].copy() if is_short else None

    def matches(self, terms: Mapping[int, Term], joins: Mapping[str, Sequence[str]]) -> Iterator[Found]:
        rows: list[tuple[int, ...]] = []
        hits: list[Ints] = []
        count = 0
        for number, term in terms.items():
            for needle in _needles(term):
                if len(found := self._candidates(needle[0], needle[1])):
                    rows.append((number, *needle))
                    hits.append(found)
                    count += len(found)
            if count > BATCH_HITS:
                yield self._graded(rows, hits, terms, joins)
                rows, hits, count = [], [], 0
        if rows:
            yield self._graded(rows, hits, terms, joins)

    def _candidates(self, letters: int, size: int) -> Ints:
        """Where the first four of a needle's letters stand."""
        if self._fours is not None:
            fours = self._fours if size >= 4 else self._fours & (1 << 8 * size) - 1
            held = fours == letters & 0xFFFFFFFF
        else:
            held = self._letters[: self._count] == letters & 0xFF
            for at in range(1, min(size, 4)):
                held &= self._letters[at : at + self._count] == letters >> 8 * at & 0xFF
        found: Ints = held.nonzero()[0]
        return found

    def _graded(
        self,
        rows: list[tuple[int, ...]],
        hits: list[Ints],
        terms: Mapping[int, Term],
        joins: Mapping[str, Sequence[str]],
    ) -> Found:
        at = np.concatenate(hits)
        table = np.array(rows, np.uint64).T.repeat(list(map(len, hits)), axis=1)
        number, _, size, _, tail_at, root_size = table.view(np.int64)
        first = self._letters_to_end.searchsorted(at, "right")
        room = self._letters_to_end.take(first) - at
        starts, ends = self._starts[first], self._ends[first]
        offset = ends - room
        is_hit = (self._eights[at] & _MASKS[size] == table[1]) & (room >= size)
        # A short needle inside a word is chance, unless a capital starts a new word there.
        starts_word = offset == starts
        is_hit &= starts_word | (size >= _MIN_INSIDE_CHARS) | ~_IS_LOWER_BYTE.take(self._bytes.take(offset))

        cut_short = ((room < root_size) & starts_word).nonzero()[0]
        if len(cut_short):
            tails = self._eights[(at + tail_at)[cut_short]] & _MASKS[(root_size - tail_at)[cut_short]]
            apart = cut_short[tails == table[3, cut_short]]
            ends[apart] = self._ends[self._letters_to_end.searchsorted((at + root_size)[apart])]
            is_hit[apart] = True

        # Several needles can hit one word, which counts once.
        kept = (is_hit & (ends - starts <= _MAX_WORD_CHARS)).nonzero()[0]
        cell = (number * len(self._text) + starts)[kept]
        if np.count_nonzero(cell[1:] <= cell[:-1]):
            kept = kept[first_of_each(cell)]
        number, starts, ends = number[kept], starts[kept], ends[kept]

        distinct, same = self._distinct(number, starts, ends)
        graded = zip(number[distinct].tolist(), self._words(starts[distinct], ends[distinct]), strict=True)
        grades = np.fromiter(map(_Grades(terms, joins).__getitem__, graded), float)[same]
        grades[_IS_DIGIT_BYTE.take(self._bytes.take(ends))] *= _NUMBERED_GRADE
        good = grades.nonzero()[0]
        return number[good], offset[kept[good]], grades[good]

    def _words(self, starts: Ints, ends: Ints) -> list[str]:
        text = self._text
        return [text[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]

    def _distinct(self, number: Ints, starts: Ints, ends: Ints) -> tuple[Ints | slice, Ints | slice]:
        """One hit for each term and word, and for every hit the place of the one that stands for it."""
        if len(number) < _MANY_HITS:
            return slice(None), slice(None)
        eights, sizes = _windows(self._raw, "<u8"), ends - starts
        head = eights[starts] & _MASKS[np.minimum(sizes, 8)]
        rest = eights[starts + 8] & _MASKS[np.minimum(np.maximum(sizes - 8, 0), 8)]
        # Sixteen bytes tell a word from all others, unless it is longer or its letters were hashed.
        is_told = (sizes <= 16) & ((head | rest) & 0x8080808080808080 == 0)
        kind = np.where(is_told, number, ~np.arange(len(number)))
        order = np.argsort(head + 31 * rest + kind.view(np.uint64))
        head, rest, kind = head[order], rest[order], kind[order]
        is_new = np.append(True, (head[1:] != head[:-1]) | (rest[1:] != rest[:-1]) | (kind[1:] != kind[:-1]))
        same = np.empty_like(order)
        same[order] = is_new.cumsum() - 1
        return order[is_new], same

    def typos(self, terms: Mapping[int, Term]) -> Iterator[Found]:
        """A candidate has all but one of a term's first letters, each at most one place off."""
        words = (self._sizes >= MIN_TYPO_CHARS - 1).nonzero()[0]
        eights = self._eights[(self._letters_to_end - self._sizes)[words]] << 8
        letters = eights.view(np.uint8).reshape(-1, 8).T.copy()
        numbers = list(terms)
        for batch in (
            numbers[at : at + _TYPO_BATCH_TERMS] for at in range(0, len(numbers), _TYPO_BATCH_TERMS)
        ):
            beginnings = b"".join(_as_bytes(terms[number].text[:MIN_TYPO_CHARS]) for number in batch)
            wanted = np.frombuffer(beginnings, np.uint8).reshape(len(batch), MIN_TYPO_CHARS, 1)
            held = (letters[:-2] == wanted) | (letters[1:-1] == wanted) | (letters[2:] == wanted)
            close = held.view(np.uint8).sum(axis=1, dtype=np.uint8) >= MIN_TYPO_CHARS - 1
            place, word = np.divmod(close.ravel().nonzero()[0], max(len(words), 1))
            if len(word):
                number, starts, ends = (
                    np.array(batch)[place],
                    self._starts[words[word]],
                    self._ends[words[word]],
                )
                ends = np.minimum(ends, starts + _MAX_WORD_CHARS)
                distinct, same = self._distinct(number, starts, ends)
                graded = map(terms.__getitem__, number[distinct].tolist())
                grades = np.array(
                    list(map(typo_grade, graded, self._words(starts[distinct], ends[distinct])))
                )[same]
                if len(good := grades.nonzero()[0]):
                    yield number[good], starts[good], grades[good]


def first_of_each(values: Ints) -> Ints:
    """Where each distinct value first stands, in the order of the values."""
    order = values.argsort(kind="stable")
    return order[is_first_of_run(values.take(order))]


def is_first_of_run(values: NDArray[np.integer]) -> Flags:
    is_first = np.empty(len(values), bool)
    is_first[:1] = True
    np.not_equal(values[1:], values[:-1], is_first[1:])
    return is_first


def _as_bytes(text: str) -> bytes:
    """One byte a character: ASCII as it is, another letter hashed to 128..255, and all else a space."""
    if text.isascii():
        return text.encode()
    codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")
    foreign = (codes > 127).nonzero()[0]
    hashed = codes.astype(np.uint8)
    hashed[foreign] = _FOREIGN_BYTE.take(codes.take(foreign), mode="clip")
    return hashed.tobytes()


def _windows(data: bytes, dtype: str) -> np.ndarray:
    """The number that the bytes make from each offset on."""
    return np.ndarray((len(data) - 7,), dtype, data, strides=(1,))


@lru_cache(4096)
def _needles(term: Term) -> list[_Needle]:
    found = []
    for root, size in needles(term):
        hashed = _as_bytes(root)
        letters, tail_at = hashed[: min(size, 8)], max(len(hashed) - 8, 0)
        numbers = int.from_bytes(letters, "little"), int.from_bytes(hashed[tail_at:], "little")
        found.append((numbers[0], len(letters), numbers[1], tail_at, len(hashed)))
    return found


class _Grades(dict[tuple[int, str], float]):
    """The grade for each term's number and word met in one text."""

    def __init__(self, terms: Mapping[int, Term], joins: Mapping[str, Sequence[str]]) -> None:
        self._terms, self._joins = terms, joins

    def __missing__(self, hit: tuple[int, str]) -> float:
        term, words = self._terms[hit[0]], hit[1]
        value = 1.0 if words.lower() == term.text else _grade(term, words)
        if value < RESPELLED and words.isalpha() and (joins := self._joins.get(term.key)):
            value = RESPELLED if any(map(joins.__contains__, chunk_terms(words))) else value
        self[hit] = value
        return value


@lru_cache(1 << 15)
def _grade(term: Term, words: str) -> float:
    """The grade of a word of the text, or of a few with what stands between them."""
    lowered = lower(words)
    if lowered == term.text:
        return 1.0
    if words.isalpha():
        return grade(term, chunk_terms(words))
    return RESPELLED if tuple(lowered.split()) == with_particle(term) else grade(term, search_terms(words))
