"""One bounded line of text for each candidate, and for the query."""

from ..compression import pack
from ..compression.api import head_and_tail
from ..limits import LimitError
from ..passage import Passage, title_line, title_of

EXCERPT_TOKENS = 60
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
    try:
        # Unlike `compress`, this knows the title, and so looks for the part of the query that it lacks.
        return "".join(kept.text for kept in pack([passage], query, budget=EXCERPT_TOKENS).passages)
    except LimitError:
        return head_and_tail(passage.text, budget=EXCERPT_TOKENS)


def quote_error(error: BaseException) -> str:
    """A model's error, short enough for a warning."""
    return f"{type(error).__name__}: {one_line(str(error), MAX_QUOTED_CHARS)}"


def one_line(text: str, limit: int = MAX_SHOWN_QUERY_CHARS) -> str:
    """The text with nothing that could start another line or turn, and its middle cut if it is too long."""
    if len(text) > limit:
        text = f"{text[: limit // 2]} … {text[-(limit // 2) :]}"
    # Local servers read "<|im_end|>" in a message as the end of it, and no client can send a lone surrogate.
    return " ".join(text.split()).replace("<|", "< |").encode(errors="replace").decode()
