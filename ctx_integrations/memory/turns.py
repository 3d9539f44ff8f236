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
# In brackets, so that no term of a query is taken for them.
USER, ASSISTANT = "<user>", "<assistant>"
_ROLES = dict.fromkeys(("user", "human"), USER) | dict.fromkeys(("assistant", "ai", "bot"), ASSISTANT)

_NAME = r"([^\W\d_][\w.'-]{0,23})(?: [A-Z][\w.'-]{0,23})?"
_CLOCK = r"[\[(]?\d[\dT:./, -]{2,22}\d(?: ?[APap][Mm]|Z)?[\])]?"
_ROLE = rf"((?i:{'|'.join(_ROLES)}))"
_LABEL = re.compile(
    rf"(?:{_CLOCK} (?:- )?)?(?:"
    # Ann:   **Ann:**   Ann (10:32):   Ann>
    rf"(?:#{{1,4}} |- |\*\*)?{_NAME}(?:\*\*)?(?: {_CLOCK})?(?::(?:\*\*)?\s|：|> )"
    # [Ann]   <Ann>   <|user|>   (Ann)   **Ann**
    rf"|(?:[\[(【]|<\|?|\*\*){_NAME}(?:[\])】]|\|?>|\*\*)(?:[:：]|(?=\s))"
    # Only a role needs so little: user - hello   ### User   <user>hello
    rf"|(?:#{{1,4}} |<\|im_start\|>)?{_ROLE}(?: [-–—|] |\r?\n|:)|[\[<]\|?{_ROLE}\|?[\]>])"
)
_ABOUT_ROLE = re.compile(
    rf"\b(?:did|does|has|had) (?:the )?{_ROLE}\b"
    rf"|\bthe {_ROLE} (?:said|told|asked|mentioned|suggested|wrote)\b"
)
# Far quicker to search for, since it starts with a space, which `re` can skip to.
_ANY_ROLE = re.compile(rf" (?:{'|'.join(_ROLES)})\b")
_ABOUT_YOU = re.compile(
    r"\b(?:your|did you|you(?:'ve| had| have)? (?:[a-z]{2,12}(?<!e)ed|said|told|gave|made|wrote))\b"
)
_ABOUT_ME = re.compile(r"\b(?:i|me|my)\b")
_ABOUT_US = re.compile(r"\b(?:we|our|us)\b")
_ASKS_WHEN = re.compile(r"\s*(?:when|how long|(?:what|which) (?:year|month|date|day))\b", re.IGNORECASE)
_MAX_READ_CHARS = 2_000


def read_label(text: str) -> tuple[str, int]:
    """The speaker of a turn that starts like "Ann: " or "[user] ", or ""; and where its terms start.

    A name is searched with the text. A role is not, or "delete a user" would match every other turn.
    """
    label = _LABEL.match(text)
    if not label:
        return "", 0
    name = label[label.lastindex or 0]
    if role := _ROLES.get(name.lower()):
        # "User Guide: " and "Human Resources: " name no role.
        is_role = (
            not text.startswith(" ", end := label.end(label.lastindex or 0)) or not text[end + 1].isalpha()
        )
        return (role, label.end()) if is_role else ("", 0)
    return next(iter(search_terms(name)), ""), 0


def speaker_of(text: str) -> str:
    return read_label(text)[0]


def role_asked_about(query: str) -> str:
    """The speaker that a user's pronouns point at: "what did you suggest", "where do I live"; or ""."""
    text = query[:_MAX_READ_CHARS].lower().replace("’", "'")
    if _ANY_ROLE.search(text) and (named := _ABOUT_ROLE.search(text)):
        return _ROLES[named[1] or named[2]]
    if "you" in text and _ABOUT_YOU.search(text):
        return ASSISTANT
    return USER if _ABOUT_ME.search(text) and not _ABOUT_US.search(text) else ""


def asks_when(query: str) -> bool:
    return bool(_ASKS_WHEN.match(query))
