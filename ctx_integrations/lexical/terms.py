"""Text into terms: the one analysis that every stage shares.

Once its broken words are mended, a text's terms are those of its white-space-separated chunks, in order.
A term's key is the form in which it is compared: mostly its stem.
"""

import re
import unicodedata
from collections.abc import Iterator
from enum import IntEnum, auto
from functools import lru_cache
from itertools import chain
from string import ascii_lowercase

import regex

from .breaks import mend
from .folding import lower, unaccent
from .stems import stem
from .words import ENGLISH_STOP_WORDS, KOREAN_PARTICLE, NAMES, STOP_WORDS, UNSPACED_STOP_WORDS

# Raise it with any change to the terms that a text gives, or to what an index derives from them: a saved
# index is then read from its texts again.
ANALYSIS_VERSION = 4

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
_KOREAN_NOUN = re.compile(rf"[가-힣](?={KOREAN_PARTICLE}$)")
SYMBOL_ENDING = r"(?:\+\+(?![A-Za-z+])|[+#](?![A-Za-z0-9+#(]))"
_STOP_LETTERS = "".join(letter + letter.upper() for letter in ascii_lowercase if letter in STOP_WORDS)
# Names that their symbols tell apart: C++, C#, AT&T, .NET, and a flag such as -s, whose letter is no term.
_SYMBOL_NAME = re.compile(
    rf"((?<![\w.\-])(?:[A-Za-z]++{SYMBOL_ENDING}|[A-Za-z]{{1,3}}&[A-Za-z]{{1,3}}(?![\w=;]))"
    r"""|(?<![^\s("'`\[*/])\.[A-Za-z]{2,}+(?![./\-]*\w)"""
    rf"""|(?<![^\s("'`\[*|])-[{_STOP_LETTERS}](?![./\-]*\w|[+#]))""",
    re.ASCII,
)
_MAY_HOLD_SYMBOL_NAME = re.compile(r"[+#&]|\.[A-Za-z]|-[A-Za-z]\b")
_NEGATION = re.compile(r"[nN]['’][tT]")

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
    NAME = auto()
    """Matched only as it is written: "C++", or a stop word with capitals, such as "WHO" or "Will"."""


def tokenize(text: str) -> list[str]:
    """Case-folded words. An identifier gives itself and its parts; a script without spaces gives n-grams."""
    return [term for term, _ in analyse(mend(text))]


def search_terms(text: str) -> list[str]:
    """The terms as they are compared: stemmed, and without stop words."""
    return list(chain.from_iterable(map(chunk_terms, mend(text).split())))


def chunk_terms(chunk: str) -> tuple[str, ...]:
    """`search_terms` of a text without white space."""
    return _cached_chunk_terms(chunk) if len(chunk) <= _MAX_CACHED_CHARS else _chunk_terms(chunk)


def _chunk_terms(chunk: str) -> tuple[str, ...]:
    if word := plain_word(chunk):
        return () if word in STOP_WORDS else (stem(word),)
    return tuple(search_form(word, form) for word, form in analyse(chunk) if is_searched(word, form, chunk))


_cached_chunk_terms = lru_cache(_CACHED_CHUNKS)(_chunk_terms)


def plain_word(chunk: str) -> str:
    """The chunk in lower case if it is one ordinary word, as most are, and needs no analysis; else ""."""
    if not (chunk.isascii() and chunk.isalpha()):
        return ""
    word = chunk.lower()
    return word if chunk in (word, "I") or (chunk[1:].islower() and word not in NAMES) else ""


def is_searched(word: str, form: Form, chunk: str) -> bool:
    """Whether a word of `chunk` is a term, and not a stop word."""
    if word not in STOP_WORDS:
        return True
    if len(chunk) > _MAX_CACHED_CHARS:
        return False
    if form is Form.NAME:
        # Neither "Don't" nor the end of "JOHN'S" is a name.
        return not _NEGATION.search(chunk) and not (len(word) <= 2 and _after_apostrophe(word, chunk))
    # Vietnamese "số" is no English "so".
    return word in ENGLISH_STOP_WORDS and word not in unicodedata.normalize("NFC", chunk).lower()


def _after_apostrophe(word: str, chunk: str) -> bool:
    return f"'{word}" in chunk.lower().replace("’", "'")[1:]


def search_form(word: str, form: Form) -> str:
    """The word's key. That of a stop word used as a name is in capitals, which no other key is."""
    if form is Form.NAME:
        return word.upper() if word.isalpha() else word
    return word if form is Form.GRAM or (not word.isalpha() and word.isascii()) else stem(word)


def analyse(text: str) -> Iterator[tuple[str, Form]]:
    plain = unaccent(text)
    pieces = _SYMBOL_NAME.split(plain) if _MAY_HOLD_SYMBOL_NAME.search(plain) else [plain]
    for place, piece in enumerate(pieces):
        if place % 2:
            yield piece.lower(), Form.NAME
            if len(letters := piece.strip(".+#")) > 1 and letters.isalpha():
                yield from ((word, Form.PART) for word, _ in _word_terms(letters))
            continue
        for syllabic, alphabetic, word in (_ASCII_PIECES if piece.isascii() else _PIECES).findall(piece):
            if word:
                yield from _word_terms(word)
                continue
            for run in _UNSPACED_STOP.split(syllabic or alphabetic):
                grams = _syllable_grams(run) if syllabic else _grams(run, 3)
                yield from ((gram, Form.GRAM) for gram in grams)


def _syllable_grams(run: str) -> list[str]:
    """Pairs, and the single characters that are words: Han ones, and a Korean noun before its particle."""
    noun = _KOREAN_NOUN.match(run)
    return _grams(run, 2) + _HAN.findall(run) * (len(run) > 1) + ([noun[0]] if noun else [])


def _word_terms(word: str) -> list[tuple[str, Form]]:
    if word.isalpha() and (word.islower() or word.istitle() or word.isupper()):
        lowered = lower(word)
        is_name = lowered in STOP_WORDS and (
            word != "I" if word.isupper() else word.istitle() and lowered in NAMES
        )
        return [(lowered, Form.NAME if is_name else Form.WORD)]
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
