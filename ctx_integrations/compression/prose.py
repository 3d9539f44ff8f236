"""Prose, Markdown and chat: sentences, with `…` in every gap."""

import re
from collections.abc import Iterable

from ..lexical.needles import Query
from .document import Budget, Document, Span
from .sentences import Paragraph, paragraphs

_GAP = "…"
_MAX_BLOCK_SHARE = 0.7
_MAX_KEPT_BLANK_CHARS = 12
_BLANK = re.compile(r"\s*+")
_LINE_END = re.compile(r"[ \t\r]{0,8}\n")


class Prose(Document):
    gives_beginnings = True

    def __init__(self, text: str, query: Query, budget: Budget) -> None:
        self.text = text
        self.query = query
        self._budget = budget
        self._first = len(text) - len(text.lstrip().removeprefix("\ufeff").lstrip())
        self._last = len(text.rstrip())

    def paragraphs(self) -> Iterable[Paragraph]:
        has_blocks = "```" in self.text or "~~~" in self.text
        max_block_chars = int(self._budget.chars_of(self.text) * _MAX_BLOCK_SHARE) if has_blocks else 0
        return paragraphs(self.text, max_block_chars)

    def render(self, spans: list[Span]) -> str:
        text, done = self.text, 0
        parts: list[str] = []
        for start, end in spans:
            if not parts:
                if start > self._first:
                    parts.append(_GAP + self._break_before(start))
            elif _BLANK.fullmatch(text, done, start):
                parts.append(
                    text[done:start] if start - done <= _MAX_KEPT_BLANK_CHARS else self._break_after(done)
                )
            else:
                parts += self._break_after(done), _GAP, self._break_before(start)
            parts.append(text[start:end])
            done = end
        if done < self._last:
            parts += self._break_after(done) if parts else "", _GAP
        return "".join(parts)

    def _break_before(self, offset: int) -> str:
        return "\n" if self.text[offset - 1] == "\n" else " "

    def _break_after(self, offset: int) -> str:
        return "\n" if _LINE_END.match(self.text, offset) else " "
