"""Stems, with the stemmer chosen by a word's script so that no language has to be set."""

import threading
from collections.abc import Sequence

import Stemmer

from .words import BASE_FORM

_LANGUAGE_RANGES = (
    ("a", "z", "english"),
    ("\u0370", "\u03ff", "greek"),
    ("\u0400", "\u04ff", "russian"),
    ("\u0530", "\u058f", "armenian"),
    ("\u0600", "\u06ff", "arabic"),
    ("\u0900", "\u097f", "hindi"),
    ("\u0b80", "\u0bff", "tamil"),
)
_MAX_WORD_CHARS = 48


class _Stemmers(threading.local):
    """A stemmer holds state while it works, so each thread has its own."""

    def __init__(self) -> None:
        self.by_range = [(low, high, Stemmer.Stemmer(name, 0)) for low, high, name in _LANGUAGE_RANGES]


_stemmers = _Stemmers()


def stem(word: str) -> str:
    """The stem of a lower-case word, or the word where its script has no stemmer."""
    if len(word) <= _MAX_WORD_CHARS:
        for low, high, stemmer in _stemmers.by_range:
            if low <= word[0] <= high:
                return stemmer.stemWord(BASE_FORM.get(word, word)) or word
    return word


def stems(words: Sequence[str]) -> list[str]:
    """`stem` of many short words in one script, in one call of the stemmer."""
    for low, high, stemmer in _stemmers.by_range:
        if low <= words[0][0] <= high:
            found: list[str] = stemmer.stemWords(list(map(BASE_FORM.get, words, words)))
            return found
    return list(words)
