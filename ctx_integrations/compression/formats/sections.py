"""Prose with too many short units to hold at once, as sections that are read only when their turn comes.

Invariant: a heading that is still open at a section's end is a unit here, so that later sections stand under
it. A section ends between blocks, and a fence or a table that would cross its end is a unit of its own.
"""

import re

from ...passage import MAX_TITLE_CHARS
from ..region import Role
from . import table
from .nesting import TITLE_LEVEL
from .prose import Open, Units
from .sentences import sentences

_SECTION_CHARS = 4000
# Not before a list's item or a sentence's rest, which belong to what is above them.
_BETWEEN_BLOCKS = re.compile(r"\n[ \t\r]*+\n(?=[^\s\-*+•(|a-z\d])|\n(?=#{1,6} |```|~~~)")
_BETWEEN_LINES = re.compile(r"\n(?=[^\W\d][\w ]{0,30}+: |[-*+•] |\d{1,3}[.)] )|[.!?。]\r?\n(?=[^\sa-z])")
_LAST_RESORTS = re.compile(r"\n(?=\S)"), re.compile(r"\s(?=\S)")
# A short line that opens a paragraph and ends no sentence: a title, or a list's lead-in.
_TITLE = rf"(?:\A|(?<=\n\n)|(?<=\n\r\n))[^\W\d_a-z][^\r\n|]{{0,{MAX_TITLE_CHARS}}}+(?<![.,;!。])\r?"
_MARK = re.compile(rf"(?m)^(?:(?P<fence>```++|~~~++)[^`\n]*+|(?P<hashes>#{{1,6}}+) .++|{_TITLE})$")
_TABLE = re.compile(r"(?m)^[^\n|]*+\|.*+\n(?=.*-)[ |:\-]++\r?\n")
_TABLE_END = re.compile(r"\n(?![^\n|]*+\|)")
_TEXT = re.compile(r"\S")


class Sections:
    def __init__(self, text: str, read_section: Open, parse_inner: Open) -> None:
        self._text, self._read_section, self._parse_inner = text, read_section, parse_inner
        self._units = Units()
        self._headings = [(0, -1)]  # the level and the unit of those that are open

    def read(self) -> Units:
        start = 0
        while start < len(self._text):
            start = self._section(start)
        return self._units

    def _section(self, start: int) -> int:
        """Adds the units from `start` to about a section's length, and gives their end."""
        text, stop = self._text, self._end_after(start + _SECTION_CHARS)
        headings: list[tuple[int, re.Match[str]]] = []
        position, fence, closing = start, None, None
        while (mark := _MARK.search(text, position, stop)) and not fence:
            position = mark.end()
            if mark["fence"]:
                closing = re.compile(rf"\n *+{mark['fence']}+[ \t\r]*+(?=\n|\Z)").search(text, position)
                position = closing.end() if closing else len(text)
                fence = mark if position > stop else None
            elif position < stop:
                level = len(mark["hashes"]) if mark["hashes"] else TITLE_LEVEL
                headings = [*(above for above in headings if above[0] < level), (level, mark)]
        for level, mark in headings:
            self._add(start, mark.start(), Role.UNREAD, self._read_section)
            self._headings = [above for above in self._headings if above[0] < level]
            self._headings.append((level, self._add(*mark.span(), Role.HEADING)))
            start = mark.end()
        if fence:
            self._add(start, fence.start(), Role.UNREAD, self._read_section)
            opening = self._add(*fence.span(), Role.LABEL)
            self._add(
                fence.end(), closing.start() if closing else position, Role.INSET, self._parse_inner, opening
            )
            if closing:
                self._units.needs[opening] = (self._add(*closing.span(), Role.LABEL),)
            return position
        return self._rest(start, stop)

    def _rest(self, start: int, stop: int) -> int:
        """What follows the last heading, of which a table may go on past `stop`."""
        for header in list(_TABLE.finditer(self._text, start, stop))[-1:]:
            end = _TABLE_END.search(self._text, header.end() - 1)
            if (last := end.start() if end else len(self._text)) > stop:
                self._add(start, header.start(), Role.UNREAD, self._read_section)
                self._add(header.start(), last, Role.TABLE, table.parse)
                return last
        self._add(start, stop, Role.UNREAD, self._read_section)
        return stop

    def _end_after(self, least: int) -> int:
        text, most = self._text, least + _SECTION_CHARS
        if most >= len(text):
            return len(text)
        if found := _BETWEEN_BLOCKS.search(text, least, most) or _BETWEEN_LINES.search(text, least, most):
            return found.end()
        if len(some := sentences(text, least, least + _SECTION_CHARS // 8)) > 2:
            return some[2][0]
        found = _LAST_RESORTS[0].search(text, least, most) or _LAST_RESORTS[1].search(text, least, most)
        return found.end() if found else most

    def _add(self, start: int, end: int, role: int, opener: Open | None = None, parent: int = -1) -> int:
        if not (first := _TEXT.search(self._text, start, end)):
            return -1
        start = max(self._text.rfind("\n", start, first.start()) + 1, start)
        while self._text[end - 1].isspace():
            end -= 1
        self._units.block += 1
        unit = self._units.add(start, end, role, max(parent, self._headings[-1][1]))
        if opener:
            self._units.openers[unit] = opener
        return unit
