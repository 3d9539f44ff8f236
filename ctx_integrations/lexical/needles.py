"""A query as needles: strings to search a text for, so that text without them is never tokenized.

A needle finds candidates at the speed of `str.find`; each distinct candidate word is then graded once.
"""

import re
import unicodedata
from collections.abc import Container, Iterator
from copy import copy
from functools import lru_cache
from itertools import accumulate, count, repeat
from operator import add
from typing import NamedTuple

from .folding import lower, unaccent
from .stems import stem
from .terms import Form, analyse, search_form
from .words import ENGLISH_STOP_WORDS, FORMS, OTHER_NUMERALS, STOP_WORDS

# Of a longer query the first and the last terms count: people ask before or after what they paste.
MAX_TERMS = 192
_MAX_NEEDLE_CHARS = 128
_PART_WEIGHT = 0.5
# Words that share this long a beginning are taken for kin: inflections that no stemmer here knows.
_KIN_CHARS = 5
_KIN_GRADE = 0.6
_RESPELLED_GRADE = 0.8
_INSIDE_NUMBER_GRADE = 0.4
# "node7" is a node, but "node" alone is the better match.
_NUMBERED_GRADE = 0.8
# A word this long is often a compound, whose last member is searched for too.
_COMPOUND_WORD_CHARS = 11
_MIN_NUMBER_PART_CHARS = 3
_MIN_ARABIC_ROOT_CHARS = 3
_SHORT_TEXT_CHARS = 50_000

# Letters and marks of the scripts that are written with spaces, in a form that `re` matches quickly.
_LETTER = re.compile(r"[^\x00-@\[-`{-\xbf\u060c\u061b\u061f\u0964\u0e00-\u0eff\u2000-\uf8ff\ufe30-\uffff]")
_LETTERS = re.compile(rf"(?s).{_LETTER.pattern}{{0,48}}\d?")
_HUMP = re.compile(r"[A-Z]+s?(?![a-z])|[A-Z]?[^A-Z]+")
_DIGIT = re.compile(r"\d")
_LATIN_WORD = re.compile(r"[a-z\xdf-\u024f\u1e00-\u1eff]+")
_CAPITALS = re.compile(r"\b(?:[A-Z]{2,4}|(?<=\w )[A-HJ-Z])\b")
_READ_CHARS = 2000
_SEGMENTS = re.compile(r"\d+|[^\d_./\-]+")
_NUMBER_GOES_ON = re.compile(r"[._:\-]\d")
_NUMBER_WENT_BEFORE = re.compile(r"\d[._:\-]")

Found = Iterator[tuple[list[int], list[float]]]


class Term(NamedTuple):
    text: str
    form: Form
    key: str
    weight: float

    def find(self, cased: str, lowered: str) -> Found:
        """Offsets and grades (0..1) of this term in an unaccented text that starts with a space."""
        for numeral in OTHER_NUMERALS.get(self.text, ()):
            offsets, grades = _find_identifier(numeral, lowered)
            yield offsets, [grade * _RESPELLED_GRADE for grade in grades]
        if self.form is Form.GRAM:
            offsets = find_all(lowered, self.text)
            yield offsets, [1.0] * len(offsets)
        elif self.form is Form.COMPOUND or self.text[0].isdigit():
            yield _find_identifier(self.text, lowered)
        else:
            for needle in _needles(self.text, self.key):
                if offsets := find_all(lowered, needle):
                    matches = map(_LETTERS.match, repeat(cased), map(add, offsets, repeat(-1)))
                    words = list(map(re.Match.group, matches))  # type: ignore[arg-type]
                    grade_of = {word: _grade(self.text, self.key, word) for word in set(words)}
                    yield offsets, list(map(grade_of.__getitem__, words))


class Query:
    """The distinct terms of a query, and the pairs of them that stand next to each other."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.spellings = _spellings(text)
        names = _names(text, self.spellings)
        terms: dict[str, Term] = {}
        gaps: dict[tuple[str, str], int] = {}
        previous, gap = None, 0
        for word, form in analyse(text):
            if word in STOP_WORDS and word not in names:
                gap += len(word) + 1
                continue
            if form is Form.PART and len(word) < (_MIN_NUMBER_PART_CHARS if word.isdigit() else 2):
                continue
            term = _term(word[:_MAX_NEEDLE_CHARS], form)
            if term.key not in terms or terms[term.key].weight < term.weight:
                terms[term.key] = term
            if form in (Form.WORD, Form.COMPOUND):
                if previous and previous != term.key:
                    gaps.setdefault((previous, term.key), gap)
                previous, gap = term.key, 0
        self.terms = list(terms.values())
        del self.terms[MAX_TERMS // 2 : -MAX_TERMS // 2]
        number = {term.key: position for position, term in enumerate(self.terms)}
        self.pairs = [
            (number[first], number[second], gap)
            for (first, second), gap in gaps.items()
            if first in number and second in number
        ][:MAX_TERMS]

    def numbers_only(self) -> "Query":
        """The terms that can match a digit."""
        result = copy(self)
        result.terms = [
            term for term in self.terms if term.text in OTHER_NUMERALS or _DIGIT.search(term.text)
        ]
        result.pairs = []
        return result

    def reweighted(self, keys: Container[str], factor: float) -> "Query":
        result = copy(self)
        result.terms = [
            term._replace(weight=term.weight * factor) if term.key in keys else term for term in self.terms
        ]
        return result

    def extended(self, words: str, weight: float) -> "Query":
        known = {term.key for term in self.terms}
        result = copy(self)
        result.terms = self.terms + [
            term._replace(weight=weight) for term in Query(words).terms if term.key not in known
        ]
        return result


def _spellings(query: str) -> dict[str, str]:
    """The query's Latin words that have accents, by their plain form."""
    if query.isascii():
        return {}
    words = _LATIN_WORD.findall(unicodedata.normalize("NFC", query[:_READ_CHARS]).lower())
    return {plain: word for word in words if (plain := unaccent(word)) != word and len(plain) == len(word)}


def _names(query: str, spellings: dict[str, str]) -> set[str]:
    """Stop words that are meant as something else: "plan A", "VAT in IT", Vietnamese "số"."""
    capitals = [] if query.isupper() and " " in query else _CAPITALS.findall(query, 0, _READ_CHARS)
    accented = filter(spellings.__contains__, ENGLISH_STOP_WORDS) if spellings else ()
    return {*map(str.lower, capitals), *accented}


def _term(word: str, form: Form) -> Term:
    is_partial = form is Form.PART or (form is Form.GRAM and len(word) == 1)
    return Term(word, form, search_form(word, form), _PART_WEIGHT if is_partial else 1.0)


def find_all(text: str, needle: str) -> list[int]:
    before = text.split(needle)[:-1]
    return list(map(add, accumulate(map(len, before)), count(0, len(needle))))


def _is_arabic(word: str) -> bool:
    return "\u0600" <= word[0] <= "\u06ff"


@lru_cache(4096)
def _needles(word: str, key: str) -> tuple[str, ...]:
    """Beginnings that between them start every form of the word."""
    if _is_arabic(word):  # its prefixes are joined on, so the stem lies inside
        return (key if len(key) >= _MIN_ARABIC_ROOT_CHARS and key in word else word,)
    if key not in FORMS and len(word) < _COMPOUND_WORD_CHARS:
        return (_root(word, key),)
    roots = {_root(form, stem(form)) for form in FORMS.get(key, ())} | {_root(word, key)}
    if len(word) >= _COMPOUND_WORD_CHARS:
        roots.add(word[-_KIN_CHARS - 2 : -1])
    return tuple(sorted(root for root in roots if not any(root[:-1].startswith(other) for other in roots)))


def _shared_chars(first: str, second: str) -> int:
    shared = min(len(first), len(second))
    while first[:shared] != second[:shared]:
        shared -= 1
    return shared


def _root(word: str, key: str) -> str:
    root = word[: _shared_chars(word, key)]
    if len(root) < min(3, len(key)):
        root = word
    # "hope" is in "hoping", and "city" in "cities", only without the last letter.
    return (root[:-1] if len(root) > 2 and root[-1] in "eiy" else root)[:_KIN_CHARS]


@lru_cache(1 << 15)
def _grade(word: str, key: str, found: str) -> float:
    """How well `found`, the letters from a needle on with the character before them, stands for `word`."""
    if found[-1].isdigit() and len(found) > 1:
        return _NUMBERED_GRADE * _grade(word, key, found[:-1])
    before, letters = found[0], found[1:]
    if not letters:
        return float(not before.isalpha())
    lowered = lower(letters)
    if _is_arabic(word):
        return 1.0 if stem(lowered) == key or lowered == word else _KIN_GRADE
    starts_word = not _LETTER.match(before)
    starts_hump = letters[0].isupper() and (before.islower() or letters[1:2].islower())
    if starts_word or starts_hump:
        if lowered == word or stem(lowered) == key:
            return 1.0
        if not letters[1:].islower() and stem(lower(_HUMP.findall(letters)[0])) == key:
            return 1.0
    shared = _shared_chars(word, lowered)
    if shared >= max(_KIN_CHARS, len(key) if not (starts_word or starts_hump) else 0):
        return _KIN_GRADE * min(1.0, (shared + 2) / len(word))
    if starts_word and shared == len(word) == _KIN_CHARS - 1:
        return _KIN_GRADE / 2
    if starts_word and not lowered.startswith(word[:2]) and lowered[:_KIN_CHARS] in word:
        return _KIN_GRADE * min(1.0, len(lowered) / len(word))
    return 0.0


@lru_cache(1024)
def _identifier_pattern(identifier: str) -> re.Pattern[str]:
    """The identifier, whatever joins its parts. It starts with a literal, which `re` finds fast."""
    first, *rest = segments = _SEGMENTS.findall(identifier)
    same_kind = [r"\d" if segment.isdigit() else "[a-z]" for segment in segments]
    pattern = rf"{re.escape(first)}(?<!{same_kind[0]}.{{{len(first)}}})"
    for before, segment in zip(segments, rest, strict=False):
        joiner = r"[_./\-]{1,2}" if before.isdigit() and segment.isdigit() else r"[_./\- ]{0,2}"
        pattern += joiner + re.escape(segment)
    return re.compile(
        rf"{pattern}(?!{same_kind[-1]})" if segments[-1].isdigit() else rf"{pattern}s?(?![a-z])"
    )


def _find_identifier(identifier: str, lowered: str) -> tuple[list[int], list[float]]:
    offsets: list[int] = []
    grades: list[float] = []
    # Compiling the pattern costs more than searching a short text.
    if len(lowered) < _SHORT_TEXT_CHARS and not all(map(lowered.__contains__, _SEGMENTS.findall(identifier))):
        return offsets, grades
    for match in _identifier_pattern(identifier).finditer(lowered):
        start, end = match.span()
        if (identifier[-1].isdigit() and _NUMBER_GOES_ON.match(lowered, end)) or (
            identifier[0].isdigit() and _NUMBER_WENT_BEFORE.match(lowered, max(start - 2, 0), start)
        ):
            grades.append(_INSIDE_NUMBER_GRADE)
        else:
            grades.append(1.0 if match[0] == identifier else _RESPELLED_GRADE)
        offsets.append(start)
    return offsets, grades
