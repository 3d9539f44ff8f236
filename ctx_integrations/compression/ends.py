"""The two ends of a text, found without reading what lies between."""

from .document import Budget
from .lines import gap_marker

_SHRINK = 0.9


def both_ends(text: str, budget: Budget) -> str:
    if budget.fits(text):
        return text
    newlines = text.count("\n")
    chars = min(budget.chars_of(text), len(text) - 1) // 2
    while True:
        output = _cut(text, chars, newlines)
        size = budget.count(output)
        if size <= budget.tokens:
            return output
        if not chars:
            return ""
        chars = int(chars * min(_SHRINK, budget.tokens / size))


def _cut(text: str, chars: int, newlines: int) -> str:
    head, tail = text[:chars], text[len(text) - chars :]
    whole_head, whole_tail = head.rpartition("\n")[0], tail.partition("\n")[2]
    if min(len(whole_head), len(whole_tail)) <= chars // 2:
        return f"{head}[… {len(text) - 2 * chars} characters omitted]{tail}"
    marker = gap_marker(whole_head.count("\n") + 2, newlines - whole_tail.count("\n"))
    return f"{whole_head}\n{marker}\n{whole_tail}"
