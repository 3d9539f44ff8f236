"""Text with the query's terms marked, found the way the compressor finds them."""

from collections.abc import Iterator

import regex

from ..lexical.needles import Query, Term
from ..lexical.scanning import scan
from ..lexical.terms import Form
from .markup import escape

_MAX_WORD_CHARS = 64
# A word ends with its letters, or where camelCase starts the next one.
_REST_OF_WORD = regex.compile(
    r"(?:(?!(?<=\p{Ll})\p{Lu}|(?<=\p{Lu})\p{Lu}\p{Ll})"
    r"[[\p{L}\p{M}]--[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}]])*+",
    regex.V1,
)
_LETTERS = regex.compile(r"[\p{L}\p{M}]*+")
_COMBINING = regex.compile(r"\p{M}*+")
_NEXT_CHARACTER = regex.compile(r"(?:[_./\- ]{0,2}+[\p{L}\p{N}]\p{M}*+)?")


def marked(text: str, query: Query) -> tuple[str, int]:
    """The text as markup, and the number of marks in it. No mark holds a line end."""
    parts: list[str] = []
    done = 0
    matches = list(_matches(text, query))
    for start, end in matches:
        parts += escape(text[done:start]), "<mark>", escape(text[start:end]), "</mark>"
        done = end
    return "".join(parts) + escape(text[done:]), len(matches)


def _matches(text: str, query: Query) -> Iterator[tuple[int, int]]:
    hits = scan(query, text)
    words = hits.where(hits.term < len(query.terms))
    start = end = 0
    for offset, term in sorted(zip(words.offset.tolist(), words.term.tolist(), strict=True)):
        if offset > end:
            if end > start:
                yield start, end
            start = offset
        end = max(end, offset, _end(text, offset, query.terms[term]))
    if end > start:
        yield start, end


def _end(text: str, start: int, term: Term) -> int:
    """Where the match that begins at `start` ends. Its spelling may differ from the term's."""
    if term.form is Form.GRAM:
        return _past(_COMBINING, text, _past(_LETTERS, text, start, len(term.text)))
    if term.form is Form.COMPOUND or term.text[0].isdigit():
        for _ in filter(str.isalnum, term.text):
            start = _past(_NEXT_CHARACTER, text, start)
        return start
    return _past(_REST_OF_WORD, text, _past(_LETTERS, text, start, len(term.key)))


def _past(pattern: regex.Pattern[str], text: str, start: int, chars: int = _MAX_WORD_CHARS) -> int:
    match = pattern.match(text, start, start + chars)
    return match.end() if match else start
