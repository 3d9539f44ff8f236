"""The one rule of what matches a query's term, and how well: 1 for an exact match, and less for any other.

The rule compares keys, so the index can apply it to its vocabulary and `scan` to the words that it meets.
Only a term that is `loose` matches approximately. Typos are tried only where nothing matches exactly.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

from .folding import lower
from .query import Term
from .stems import stem, stems
from .terms import Form, analyse, chunk_terms, search_form
from .words import OTHER_NUMERALS, STOP_WORDS, VERB_PARTICLES

RESPELLED = 0.8
"""The same word, joined, split or as a numeral: "wifi" and "Wi-Fi", "5" and "five"."""
RELATED = 0.6
"""The most for another form of the word, or a compound that holds it."""
MISTYPED = 0.5

# Words that share this long a beginning are taken for kin: inflections that no stemmer here knows.
KIN_CHARS = 5
_MAX_ENDING_CHARS = 3
# A shared beginning this long is the first member of two compounds, whatever follows it.
_FIRST_MEMBER_CHARS = 8
# A word this long is often a compound, whose last member is searched for too.
COMPOUND_CHARS = 11
MIN_MEMBER_CHARS = 3
MIN_TYPO_CHARS = 6
# In a shorter word, one other letter too often makes another word: "hiking" and "biking".
_MIN_WRONG_LETTER_CHARS = 7
_MAX_WORD_CHARS = 32

_JOINER = re.compile(r"(?<!\d)[_./\-]+|[_./\-]+(?!\d)")
_NOT_A_WORD = re.compile(r"[\x00-`{-\x7f]|\d")
# Latin, Greek, Cyrillic, Hebrew and Arabic.
_LETTER_RANGES = ((0x61, 0x7A), (0x3B1, 0x3C9), (0x430, 0x45F), (0x5D0, 0x5EA), (0x627, 0x64A))
_ALPHABETS = ["".join(map(chr, range(first, last + 1))) for first, last in _LETTER_RANGES]


def is_word(key: str) -> bool:
    """Whether it is letters alone, and so no number, identifier or name."""
    return not _NOT_A_WORD.search(key)


def joined(key: str) -> str:
    """The key of the same word written without joiners. Those between digits stay: 1.2 is not 12."""
    if key.isalnum():
        return key
    whole = _JOINER.sub("", key) if key[0] != "." else key
    return key if whole == key else search_form(whole, Form.WORD)


@lru_cache(4096)
def respellings(term: Term) -> tuple[str, ...]:
    """The `joined` keys that are the same word as the term."""
    return joined(term.key), *map(stem, OTHER_NUMERALS.get(term.text, ()))


@lru_cache(4096)
def splits(term: Term) -> tuple[tuple[str, ...], ...]:
    """The runs of keys that are the term written apart: "data base", "max retries"."""
    word = term.text
    if term.form is Form.COMPOUND:
        parts = [part for part, _ in analyse(_JOINER.sub(" ", word)) if part.isalpha() or part.isdigit()]
        if len(parts) > 1:
            return () if STOP_WORDS.intersection(parts) else (tuple(map(stem, parts)),)
    if term.form not in (Form.WORD, Form.COMPOUND) or len(word) > _MAX_WORD_CHARS or not is_word(word):
        return ()
    halves = ((word[:cut], word[cut:]) for cut in range(2, len(word) - 1))
    return tuple(tuple(stems(pair)) for pair in halves if STOP_WORDS.isdisjoint(pair))


def with_particle(term: Term) -> tuple[str, str] | None:
    """The term as a verb and its particle, which is a stop word and so in no run of keys: "log in"."""
    verb, particle = term.text[:-2].rstrip("-"), term.text[-2:]
    return (verb, particle) if particle in VERB_PARTICLES and len(verb) >= MIN_MEMBER_CHARS else None


def has_joined_prefixes(word: str) -> bool:
    """Hebrew and Arabic write "the", "and" and "in" as the first letters of a word."""
    return "\u0590" <= word[0] <= "\u06ff"


def relatedness(term: Term, key: str) -> float:
    """The grade of a key that is another word than the term: its kin, or a compound of which one is part."""
    if not term.loose or not is_word(key):
        return 0.0
    word, own = term.text, term.key
    if has_joined_prefixes(word):
        shorter, longer = sorted((own, key), key=len)
        is_related = shorter in longer if shorter is own else longer[1:] == shorter or longer[2:] == shorter
        return RELATED * (is_related and len(shorter) >= MIN_MEMBER_CHARS)
    if key[:KIN_CHARS] == word[:KIN_CHARS] and len(word) >= KIN_CHARS:
        shared = shared_chars(word, key)
        if shared >= min(min(len(own), len(key)) - _MAX_ENDING_CHARS, _FIRST_MEMBER_CHARS):
            return RELATED * min(1.0, (shared + 2) / len(word))
    if len(word) >= KIN_CHARS and len(own) >= KIN_CHARS - 1 and key.find(own, MIN_MEMBER_CHARS) > 0:
        return RELATED
    if len(word) == KIN_CHARS - 1 and key.startswith(word):
        return RELATED / 2
    if len(word) >= COMPOUND_CHARS and len(key) >= KIN_CHARS and own[MIN_MEMBER_CHARS:].endswith(key):
        return RELATED * len(key) / len(own)
    return 0.0


def shared_chars(first: str, second: str) -> int:
    """The length of the beginning that they share."""
    shared = min(len(first), len(second))
    while first[:shared] != second[:shared]:
        shared = min(shared - 1, _MAX_WORD_CHARS)
    return shared


def may_be_mistyped(term: Term) -> bool:
    return term.loose and MIN_TYPO_CHARS <= len(term.text) <= _MAX_WORD_CHARS


@lru_cache(256)
def corrections(word: str) -> frozenset[str]:
    """The keys of all words one typo away: a letter missing, added or wrong, or two letters swapped."""
    letters = next((alphabet for alphabet in _ALPHABETS if word[1] in alphabet), "")
    words: list[str] = []
    for at in range(len(word) + 1):
        head, rest, after = word[:at], word[at:], word[at + 1 :]
        words += head + after, head + after[:1] + rest[:1] + after[1:]
        words += [head + letter + rest for letter in letters]
        if len(word) >= _MIN_WRONG_LETTER_CHARS:
            words += [head + letter + after for letter in letters]
    return frozenset(stems(words))


@lru_cache(1 << 14)
def typo_grade(term: Term, word: str) -> float:
    """`MISTYPED` where a word of a text is among the term's `corrections`, which are slow to list."""
    keys = chunk_terms(word)
    is_close = _one_edit_apart(term.text, lower(word)) or any(_one_edit_apart(term.key, key) for key in keys)
    return MISTYPED * (is_close and not corrections(term.text).isdisjoint(keys))


def _one_edit_apart(first: str, second: str) -> bool:
    if abs(len(first) - len(second)) > 1:
        return False
    same = shared_chars(first, second)
    first, second = first[same:], second[same:]
    swapped = first[:2] == second[1::-1] and first[2:] == second[2:]
    return swapped or first[1:] in (second, second[1:]) or first == second[1:]


def grade(term: Term, keys: Sequence[str]) -> float:
    """How well a word or two of a text, given as keys, match the term. Typos are not tried."""
    if term.key in keys:
        return 1.0
    same, best = respellings(term), 0.0
    for key in keys:
        best = max(best, RESPELLED if joined(key) in same else relatedness(term, key))
    if best < RESPELLED and len(keys) > 1 and any(_holds_run(keys, run) for run in splits(term)):
        return RESPELLED
    return best


def _holds_run(keys: Sequence[str], run: tuple[str, ...]) -> bool:
    return run[0] in keys and any(tuple(keys[at : at + len(run)]) == run for at in range(len(keys)))
