"""Words that a PDF broke in two: by a hyphen at a line's end, or by spaces around a ligature.

The text cannot tell "reim-bursement" from "well-known", so the halves are joined by a hyphen, and the word
is found both whole and by its parts.
"""

import re

_LINE_END = r"[ \t]?\r?\n[ \t]{0,32}(?=[^\W\d_])"
_HYPHEN = re.compile(rf"-(?<=[^\W\d_]-){_LINE_END}")
RARE_BREAK = re.compile(rf"[\u00ad\u2010]{_LINE_END}| ?[\ufb00-\ufb04] ?")
_RARE_MARKS = "\u00ad\u2010\ufb00\ufb01\ufb02\ufb03\ufb04"


def mend(text: str) -> str:
    if may_have_rare_break(text):
        text = RARE_BREAK.sub(lambda found: rejoined(found[0]), text)
    return _HYPHEN.sub("-", text) if "\n" in text else text


def may_have_rare_break(text: str) -> bool:
    return not text.isascii() and any(map(text.__contains__, _RARE_MARKS))


def rejoined(rare_break: str) -> str:
    if "\n" in rare_break:
        return "-"
    # Many words end in "ff", and next to none in "fi" or "fl".
    return (rare_break if "\ufb00" in rare_break else rare_break.rstrip()).replace(" ", "-")
