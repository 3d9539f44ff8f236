"""The two ends of a text, found without reading what lies between."""

from .render.lines import gap_marker
from .select import MAX_CHARS_PER_TOKEN, Budget

_SHRINK = 0.9
_SAMPLE_CHARS = 2000


def both_ends(text: str, budget: Budget) -> str:
    if len(text) <= MAX_CHARS_PER_TOKEN * budget.tokens and budget.count(text) <= budget.tokens:
        return text
    newlines = text.count("\n")
    sample = text[len(text) // 2 : len(text) // 2 + _SAMPLE_CHARS]
    chars = min(int(budget.tokens * len(sample) / max(budget.count(sample), 1)), len(text) - 1) // 2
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
