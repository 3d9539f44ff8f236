"""What the shape of a turn in a conversation says, and what a query asks of that shape. English only."""

import re

from ..lexical.terms import search_terms

TIME_TERMS = tuple(
    dict.fromkeys(
        search_terms(
            "yesterday today tonight tomorrow ago last next recently since weekend week month year "
            "monday tuesday wednesday thursday friday saturday sunday"
        )
    )
)
_USER, _ASSISTANT = search_terms("user assistant")
_ROLES = dict(zip(search_terms("human ai"), (_USER, _ASSISTANT), strict=True))

_LABEL = re.compile(r"([^\W\d_][\w.'-]{0,23})(?: [A-Z][\w.'-]{0,23})?(?::\s|：)")
_ABOUT_YOU = re.compile(
    r"\b(?:your|did you|you(?:'ve| had| have)? (?:[a-z]{2,12}(?<!e)ed|said|told|gave|made|wrote))\b"
)
_ABOUT_ME = re.compile(r"\b(?:i|me|my)\b")
_ABOUT_US = re.compile(r"\b(?:we|our|us)\b")
_ASKS_WHEN = re.compile(r"\s*(?:when|how long|(?:what|which) (?:year|month|date|day))\b", re.IGNORECASE)
_MAX_READ_CHARS = 2_000


def speaker_of(text: str) -> str:
    """The term of the name in a leading "Name: ", or ""."""
    label = _LABEL.match(text)
    terms = search_terms(label[1]) if label else None
    return _ROLES.get(terms[0], terms[0]) if terms else ""


def role_asked_about(query: str) -> str:
    """The speaker that a user's pronouns point at: "what did you suggest", "where do I live"; or ""."""
    text = query[:_MAX_READ_CHARS].lower().replace("’", "'")
    if _ABOUT_YOU.search(text):
        return _ASSISTANT
    return _USER if _ABOUT_ME.search(text) and not _ABOUT_US.search(text) else ""


def asks_when(query: str) -> bool:
    return bool(_ASKS_WHEN.match(query))
