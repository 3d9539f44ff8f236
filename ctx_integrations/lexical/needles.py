"""What to search a text for, so that text without a query's terms is never tokenized.

A needle is a few letters that every match of a term holds. It only finds candidates, which `matching`
grades. Terms that are matched as they are written have a pattern instead.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import accumulate, count
from operator import add

from .matching import COMPOUND_CHARS, KIN_CHARS, RESPELLED, has_joined_prefixes, joined, shared_chars
from .query import Query, Term
from .stems import stem
from .terms import SYMBOL_ENDING, Form
from .words import FORMS, KOREAN_PARTICLE, NAMES

__all__ = ["Query", "Term", "find_all", "find_written", "is_in_letters", "needles"]

_MIN_ROOT_CHARS = 3
_MAX_NEEDLE_CHARS = 128
_INSIDE_NUMBER_GRADE = 0.4
_SHORT_TEXT_CHARS = 50_000
_AS_WRITTEN = Form.NAME, Form.GRAM

_DIGIT = re.compile(r"\d")
_JOINERS = re.compile(r"[_./\-]")
_SEGMENTS = re.compile(r"\d+|[^\d_./\-]+")
_NUMBER_GOES_ON = re.compile(r"[._:\-]\d")
_NUMBER_WENT_BEFORE = re.compile(r"\d[._:\-]")
_LETTER = r"[A-Za-z\xc0-\xff]"


def find_all(text: str, needle: str) -> list[int]:
    before = text.split(needle)[:-1]
    return list(map(add, accumulate(map(len, before)), count(0, len(needle))))


def is_in_letters(term: Term) -> bool:
    """Whether the term is found by its `needles`, and not by `find_written`."""
    word = term.text
    return term.form not in _AS_WRITTEN and len(word) > 1 and (word.isalpha() or not _DIGIT.search(word))


def root(word: str, key: str) -> str:
    """The longest beginning that the word's regular forms share."""
    shared = key if word.startswith(key) else word[: shared_chars(word, key)]
    if len(shared) < min(_MIN_ROOT_CHARS, len(key)):
        shared = word
    # "hope" is in "hoping", and "city" in "cities", only without the last letter.
    return (shared[:-1] if len(shared) > 2 and shared[-1] in "eiy" else shared)[:_MAX_NEEDLE_CHARS]


def needles(term: Term) -> list[tuple[str, int]]:
    """Each is some letters, and how many of the first of them make a candidate within one word.

    A candidate that is written apart must have them all.
    """
    word, key = term.text if term.text.isalpha() else _JOINERS.sub("", term.text), joined(term.key)
    if has_joined_prefixes(word):
        whole = key if len(key) >= _MIN_ROOT_CHARS and key in word else word[:_MAX_NEEDLE_CHARS]
        return [(whole, len(whole))]
    whole = root(word, key)
    found = [(whole, KIN_CHARS if term.loose else len(whole))]
    for form in FORMS.get(key, ()):
        if not (other := root(form, stem(form))).startswith(whole[:KIN_CHARS]):
            found.append((other, KIN_CHARS))
    if term.loose and len(word) >= COMPOUND_CHARS and len(whole) > KIN_CHARS:
        found.append((whole[1 - KIN_CHARS :], KIN_CHARS))
    return found


def find_written(word: str, form: Form, cased: str, lowered: str) -> tuple[list[int], list[float]]:
    """The offsets and grades of a name, a single letter, an n-gram, a number or an identifier with digits."""
    if form is Form.GRAM and not (len(word) == 1 and "가" <= word <= "힣"):
        offsets = find_all(lowered, word)
    elif form in (Form.NAME, Form.GRAM) or (len(word) == 1 and not word.isdigit()):
        text = cased if form is Form.NAME and word.isalpha() else lowered
        offsets = list(map(re.Match.start, _name_pattern(word, form).finditer(text)))
    else:
        return _find_identifier(word[:_MAX_NEEDLE_CHARS], lowered)
    return offsets, [1.0] * len(offsets)


@lru_cache(1024)
def _name_pattern(word: str, form: Form) -> re.Pattern[str]:
    """Each pattern starts with a literal, which `re` finds fast, and then looks behind it."""
    if form is Form.GRAM:
        return re.compile(rf"{word}(?<![가-힣].)(?=(?:{KOREAN_PARTICLE})?(?![가-힣]))")
    if form is Form.NAME and word.isalpha():
        rest = f"(?:{word[1:].upper()}|{word[1:]})" if word in NAMES else word[1:].upper()
        return re.compile(rf"{word[0].upper()}(?<!{_LETTER}.)(?<!\w['’].){rest}(?!{_LETTER}|['’][tT]\b)")
    ending = "" if word[-1] in "+#" else rf"(?!{_LETTER}|{SYMBOL_ENDING})"
    return re.compile(rf"{re.escape(word)}(?<!{_LETTER}.{{{len(word)}}}){ending}")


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


def _identifier_spans(identifier: str, lowered: str) -> Iterable[tuple[int, int]]:
    # Compiling a pattern costs more than searching a short text.
    if len(lowered) < _SHORT_TEXT_CHARS:
        if identifier.isdigit():
            spans = ((start, start + len(identifier)) for start in find_all(lowered, identifier))
            return [
                (start, end)
                for start, end in spans
                if not (lowered[start - 1].isdecimal() or lowered[end].isdecimal())
            ]
        if not all(map(lowered.__contains__, _SEGMENTS.findall(identifier))):
            return ()
    return map(re.Match.span, _identifier_pattern(identifier).finditer(lowered))


def _find_identifier(identifier: str, lowered: str) -> tuple[list[int], list[float]]:
    offsets: list[int] = []
    grades: list[float] = []
    for start, end in _identifier_spans(identifier, lowered):
        if (identifier[-1].isdigit() and _NUMBER_GOES_ON.match(lowered, end)) or (
            identifier[0].isdigit() and _NUMBER_WENT_BEFORE.match(lowered, max(start - 2, 0), start)
        ):
            grades.append(_INSIDE_NUMBER_GRADE)
        else:
            grades.append(1.0 if lowered[start:end] == identifier else RESPELLED)
        offsets.append(start)
    return offsets, grades
