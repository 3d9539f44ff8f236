"""A page's visible text as it is written out, with the place in the markup of each piece of it."""

import re
from array import array
from bisect import bisect_left, bisect_right
from itertools import islice
from typing import NamedTuple

from ..view import Span

_WORD = re.compile(r"(?:(?!&nbsp;|&#160;)\S)+")


class Piece(NamedTuple):
    """Text to write, and its range in the markup. One that is not from there, such as a bullet, has none."""

    text: str
    start: int = -1
    end: int = -1


SPACE, LINE, PARAGRAPH = Piece(" "), Piece("\n"), Piece("\n\n")
ASIDE_EDGE = Piece("")
_BREAKS = ("", " ", "\n", "\n\n")


class PageText:
    def __init__(self, markup: str) -> None:
        self.text = ""
        self.asides: list[int] = []
        """Where navigation starts and ends, in turn."""
        self._markup = markup
        self._parts: list[str] = []
        # Per piece of the markup: its range in the text, and its range there.
        self._firsts, self._lasts, self._starts, self._ends = (array("i") for _ in range(4))
        self._length, self._break, self._prefix = 0, "", ""

    def write(self, pieces: list[Piece]) -> None:
        parts: list[str] = []
        for piece in pieces:
            text, start, end = piece
            if piece is ASIDE_EDGE:
                self.asides.append(self._length)
            elif start < 0 and text in _BREAKS:
                # An item's or a heading's text may come after a break.
                self._break = self._break if self._prefix else max(self._break, text, key=_BREAKS.index)
            elif start < 0 and text.endswith(("# ", "- ", ". ", ") ")):
                self._prefix = text  # An empty item or heading is dropped at the next one.
            else:
                lead = self._break * bool(self._length) + self._prefix
                self._length += len(lead) + len(text)
                if start >= 0:
                    self._firsts.append(self._length - len(text))
                    self._lasts.append(self._length)
                    self._starts.append(start)
                    self._ends.append(end)
                parts += lead, text
                self._break = self._prefix = ""
        self._parts.append("".join(parts))

    def finish(self) -> None:
        self.text, self._parts = "".join(self._parts) if self._firsts else "", []

    def locate(self, start: int, end: int) -> Span:
        first = min(bisect_right(self._lasts, start), len(self._lasts) - 1)
        last = max(bisect_left(self._firsts, end) - 1, first)
        return self._place(first, start), self._place(last, end)

    def _place(self, piece: int, offset: int) -> int:
        """Where an offset of the text is in the markup: as many words in, since spaces differ."""
        start, end = self._starts[piece], self._ends[piece]
        text, column = self.text[self._firsts[piece] : self._lasts[piece]], offset - self._firsts[piece]
        if column >= len(text):
            return end
        if column <= 0 or text == self._markup[start:end]:
            return start + max(column, 0)
        number = text.count(" ", 0, column)
        word = next(islice(_WORD.finditer(self._markup, start, end), number, None), None)
        if word is None:
            return end
        inside = column - text.rfind(" ", 0, column) - 1
        return word.end() if text[column] == " " else min(word.start() + inside, word.end())
