"""One bounded line of text for each candidate, and for the query."""

from bisect import bisect_right

import numpy as np

from ..compression import pack
from ..compression.api import head_and_tail
from ..lexical.needles import Query
from ..lexical.scanning import scan
from ..lexical.tokens import estimate_tokens
from ..limits import LimitError
from ..passage import Passage, title_line, title_of

EXCERPT_TOKENS = 60
_MAX_STRETCH_CHARS = 4 * EXCERPT_TOKENS
MAX_SHOWN_TITLE_CHARS = 120
MAX_SHOWN_QUERY_CHARS = 2000
MAX_QUOTED_CHARS = 300


def describe(passage: Passage, query: str) -> str:
    """`title — excerpt`, or whichever of the two the passage has."""
    title = title_of(passage)
    first_line = title_line(passage.text)
    body = passage.text[len(first_line) :] if first_line.lstrip("\ufeff# ") == title else passage.text
    title = one_line(title, MAX_SHOWN_TITLE_CHARS)
    excerpt = one_line(_excerpt(Passage(body.strip(), title=title), one_line(query)))
    return " — ".join(filter(None, (title, excerpt))) or "(empty)"


def _excerpt(passage: Passage, query: str) -> str:
    """Never empty for a passage with text, and with a word of the query if it has one beyond its title's."""
    try:
        # Unlike `compress`, this knows the title, and so looks for the part of the query that it lacks.
        packed = "".join(kept.text for kept in pack([passage], query, budget=EXCERPT_TOKENS).passages)
    except LimitError:
        return head_and_tail(passage.text, budget=EXCERPT_TOKENS)
    if packed == passage.text:
        return packed
    terms = Query(query)
    if scan(terms, packed).offset.size:
        return packed
    # `pack` leaves out a sentence that fits only without its heading. To rank by, a part is better than none.
    hits, in_title = scan(terms, passage.text), scan(terms, passage.title or "").term
    matches = sorted(hits.offset[~np.isin(hits.term, in_title)].tolist())
    return _around(passage.text, matches or [0]) if matches or not packed else packed


def _around(text: str, matches: list[int]) -> str:
    """The stretch of the text that holds the most of these offsets, within the excerpt's size."""
    chars = _MAX_STRETCH_CHARS
    while True:
        best = max(range(len(matches)), key=lambda n: bisect_right(matches, matches[n] + chars // 2) - n)
        start = max(0, min(matches[best] - chars // 3, len(text) - chars))
        stretch = "… " * (start > 0) + text[start : start + chars] + " …" * (start + chars < len(text))
        if estimate_tokens(stretch) <= EXCERPT_TOKENS:
            return stretch
        chars = chars * 3 // 4


def quote_error(error: BaseException) -> str:
    """A model's error, short enough for a warning."""
    return f"{type(error).__name__}: {one_line(str(error), MAX_QUOTED_CHARS)}"


def one_line(text: str, limit: int = MAX_SHOWN_QUERY_CHARS) -> str:
    """The text with nothing that could start another line or turn, and its middle cut if it is too long."""
    if len(text) > limit:
        text = f"{text[: limit // 2]} … {text[-(limit // 2) :]}"
    # Local servers read "<|im_end|>" in a message as the end of it, and no client can send a lone surrogate.
    return " ".join(text.split()).replace("<|", "< |").encode(errors="replace").decode()
