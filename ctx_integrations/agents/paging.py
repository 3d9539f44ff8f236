"""A range of a text, word for word, a page at a time. The pages, less their notes, add up to the range."""

from collections.abc import Callable

from ..lexical.tokens import TokenCounter
from .lines import NumberedText
from .notes import Refusal, page_note, with_note


def page(
    source: NumberedText,
    span: tuple[int, int],
    offset: int,
    budget: int,
    count: TokenCounter,
    note: Callable[[str, int | None], str] = page_note,
) -> str:
    """As much of `span` as fits, from `offset` characters into it, then `note(place, next offset)`."""
    text, (first, last) = source.text, span
    start = first + offset
    if offset and start >= last:
        raise Refusal(f"offset is past the end: there are {last - first} characters. Leave it out to start.")
    first_line = source.number_at(start)

    def place(end: int) -> str:
        if source.count == 1:
            return f"Characters {min(start + 1, end)}-{end} of {len(text)}"
        last_line = first_line + text.count(source.newline, start, end - 1)
        whole = source.starts_line(start) and source.starts_line(end)
        return f"{'Lines' if whole else 'Within lines'} {first_line}-{last_line} of {source.last}"

    def written(end: int) -> str:
        return with_note(
            text[start:end], note(place(end) + source.scope, end - first if end < last else None)
        )

    def fits(end: int) -> bool:
        return count(written(end)) <= budget

    end = furthest(start, last, budget, fits)
    if end < last:
        # End on a whole line, unless that leaves most of the page empty.
        line_end = text.rfind(source.newline, (start + end) // 2, end) + 1
        end = line_end if line_end and fits(line_end) else end
    if end == start < last or not fits(end):
        raise Refusal("The budget is too small to show any of it.")
    return written(end)


def furthest(start: int, last: int, step: int, fits: Callable[[int], bool]) -> int:
    """An end up to `last` that fits where the next does not, or `start`. Little past it is ever counted."""
    good = start
    while fits(bad := min(good + step, last)):
        if bad == last:
            return last
        good, step = bad, step * 2
    while bad - good > 1:
        middle = (good + bad) // 2
        good, bad = (middle, bad) if fits(middle) else (good, middle)
    return good
