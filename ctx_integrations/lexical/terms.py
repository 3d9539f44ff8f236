"""Text into terms. The terms of a text are those of its white-space-separated chunks, in order."""

import re
from collections.abc import Iterator
from enum import IntEnum, auto
from functools import lru_cache
from itertools import chain

import regex

from .folding import lower, unaccent
from .stems import stem
from .words import STOP_WORDS, UNSPACED_STOP_WORDS

# Raise it with any change to the terms that a text gives, or to what an index derives from them: a saved
# index is then read from its texts again.
ANALYSIS_VERSION = 1

_SYLLABIC = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}ー"
_ALPHABETIC = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_WORD = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{_SYLLABIC}{_ALPHABETIC}]]++"
_PIECES = regex.compile(
    rf"([{_SYLLABIC}]++)|([[{_ALPHABETIC}]--\p{{P}}]++)|({_WORD}(?:[_./\-]{{1,2}}{_WORD})*+)", regex.V1
)
# The same for ASCII, where `re` is several times as fast.
_ASCII_PIECES = re.compile(r"()()([A-Za-z0-9]++(?:[_./\-]{1,2}[A-Za-z0-9]++)*+)")
_PARTS = regex.compile(
    r"\p{N}++|\p{Lu}{2,}+s(?!\p{Ll})|\p{Lu}+(?=\p{Lu}\p{Ll})|\p{Lu}*+[\p{Ll}\p{Lm}\p{Lo}\p{Lt}\p{M}]++|\p{Lu}++"
)
_JOINERS = re.compile(r"[_./\-]+")
_UNSPACED_STOP = re.compile("|".join(map(unaccent, UNSPACED_STOP_WORDS)))
_HAN = regex.compile(r"\p{Han}")

# Longer runs are hashes and encoded data, whose "parts" are noise.
_MAX_SPLIT_CHARS = 128
_MAX_CACHED_CHARS = 64
_CACHED_CHUNKS = 1 << 16


class Form(IntEnum):
    """How a term came out of the text, which decides how it is matched."""

    WORD = auto()
    COMPOUND = auto()
    PART = auto()
    GRAM = auto()


def tokenize(text: str) -> list[str]:
    """Case-folded words. An identifier gives itself and its parts; a script without spaces gives n-grams."""
    return [term for term, _ in analyse(text)]


def search_terms(text: str) -> list[str]:
    """The terms as they are compared: stemmed, and without stop words."""
    return list(chain.from_iterable(map(chunk_terms, text.split())))


def chunk_terms(chunk: str) -> tuple[str, ...]:
    """`search_terms` of a text without white space."""
    return _cached_chunk_terms(chunk) if len(chunk) <= _MAX_CACHED_CHARS else _chunk_terms(chunk)


def _chunk_terms(chunk: str) -> tuple[str, ...]:
    return tuple(search_form(term, form) for term, form in analyse(chunk) if term not in STOP_WORDS)


_cached_chunk_terms = lru_cache(_CACHED_CHUNKS)(_chunk_terms)


def search_form(term: str, form: Form) -> str:
    return term if form is Form.GRAM or (not term.isalpha() and term.isascii()) else stem(term)


def analyse(text: str) -> Iterator[tuple[str, Form]]:
    for syllabic, alphabetic, word in (_ASCII_PIECES if text.isascii() else _PIECES).findall(unaccent(text)):
        if word:
            yield from _word_terms(word)
        else:
            for run in _UNSPACED_STOP.split(syllabic or alphabetic):
                grams = _grams(run, 2) + _HAN.findall(run) * (len(run) > 1) if syllabic else _grams(run, 3)
                yield from ((gram, Form.GRAM) for gram in grams)


def _word_terms(word: str) -> list[tuple[str, Form]]:
    if word.isalpha() and (word.islower() or word.istitle()):
        return [(lower(word), Form.WORD)]
    segments = _JOINERS.split(word)
    parts: list[tuple[str, Form]] = []
    for segment in segments:
        pieces = _PARTS.findall(segment) if len(segment) <= _MAX_SPLIT_CHARS else [segment]
        if len(pieces) > 1 and len(segments) > 1:
            parts.append((lower(segment), Form.COMPOUND))
        parts += [(lower(piece), Form.PART) for piece in pieces]
    return [(lower(word), Form.COMPOUND), *parts] if len(parts) > 1 else [(lower(word), Form.WORD)]


def _grams(run: str, size: int) -> list[str]:
    return [run[start : start + size] for start in range(max(len(run) - size, 0) + 1)] if run else []
