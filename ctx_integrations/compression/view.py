"""A text as a parser reads it, with the way back to the caller's original.

Markup, escapes, colour codes and line numbers hide what a text says. A parser reads through them in a view.
Invariant: `locate` gives ranges of the original, however many views lie in between.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from ..lexical.arrays import Ints
from ..lexical.scanning import blocks

Span = tuple[int, int]
Locate = Callable[[int, int], Span]


@dataclass(frozen=True, slots=True)
class View:
    text: str
    locate: Locate
    line_at: Callable[[int], int] | None
    """The number that a reader knows the line at an offset by. None where lines have no such numbers."""
    show: Callable[[int, int], str] | None = None
    """What to write for a range, where that is more than its text."""
    depth: int = 0

    @staticmethod
    def of(original: str) -> "View":
        # With no line feed at all, carriage returns are the line ends and not redraws.
        text = original if "\n" in original else original.replace("\r", "\n")
        return View(text, lambda start, end: (start, end), line_counter(text, 1))

    def shown(self, start: int, end: int) -> str:
        return self.show(start, end) if self.show else self.text[start:end]

    def part(self, first: int, stop: int, *, numbered: bool = False) -> "View":
        line_at, show = self.line_at, self.show
        return View(
            self.text[first:stop],
            lambda start, end: self.locate(first + start, first + end),
            (lambda offset: line_at(first + offset)) if line_at and numbered else None,
            (lambda start, end: show(first + start, first + end)) if show else None,
            self.depth + 1,
        )

    def rewritten(self, text: str, back: Locate, *, same_lines: bool = False) -> "View":
        """A view of `text`, whose ranges `back` turns into ranges of this view."""
        show = self.show
        return View(
            text,
            lambda start, end: self.locate(*back(start, end)),
            line_counter(text, self.line_at(0)) if self.line_at and same_lines else None,
            (lambda start, end: show(*back(start, end))) if show and same_lines else None,
            self.depth,
        )


def line_feeds(text: str) -> Ints:
    """Where the line feeds are. 32 bits hold any offset within the limits, in half the memory."""
    found = [np.empty(0, np.int32)]
    for offset, block in blocks(text):
        inside = (np.frombuffer(block.encode("ascii", "replace"), np.uint8) == ord("\n")).nonzero()[0]
        found.append(inside.astype(np.int32) + offset)
    return np.concatenate(found)


def line_counter(text: str, first: int) -> Callable[[int], int]:
    feeds: list[Ints] = []

    def line_at(offset: int) -> int:
        if not offset:
            return first
        if not feeds:
            feeds.append(line_feeds(text))
        return first + int(feeds[0].searchsorted(np.int32(offset)))

    return line_at


def by_line(old: str, new: str, column: Callable[[str, int, bool], int]) -> Locate:
    """The way back from `new`, which has the lines of `old` with parts left out.

    `column(old line, new column, is a line's end)` gives the old column.
    """
    feeds = cache(lambda: (line_feeds(old), line_feeds(new)))

    def back(offset: int) -> int:
        in_old, in_new = feeds()
        line = int(in_new.searchsorted(np.int32(offset)))
        start, new_start = (in_old.item(line - 1) + 1, in_new.item(line - 1) + 1) if line else (0, 0)
        raw = old[start : in_old.item(line) if line < len(in_old) else len(old)].rstrip("\r")
        return start + min(column(raw, offset - new_start, new[offset : offset + 1] in "\n"), len(raw))

    return lambda start, end: (back(start), back(end))
