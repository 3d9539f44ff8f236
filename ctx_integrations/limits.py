"""Limits on input, far above what users bring. Past one, a call is refused before any work is done."""

MAX_TEXT_CHARS = 100_000_000
MAX_QUERY_CHARS = 1_000_000
MAX_JSON_DEPTH = 200


class LimitError(ValueError):
    """Input is past a stated limit."""


def check_text(text: str) -> None:
    _check("text", text, MAX_TEXT_CHARS)


def check_query(query: str) -> None:
    _check("query", query, MAX_QUERY_CHARS)


def _check(name: str, value: str, limit: int) -> None:
    if not isinstance(value, str):
        raise TypeError(f"{name} must be a str, not {type(value).__name__}")
    if len(value) > limit:
        raise LimitError(f"{name} has {len(value):,} characters; the limit is {limit:,}")
