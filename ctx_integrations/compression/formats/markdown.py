"""Markdown and plain text into blocks: headings, paragraphs, lists, records, talk, tables and fences.

One reader serves both, since a PDF's text or a chunk has the same blocks with fewer signs of them.
"""

import re
from collections import Counter
from functools import cached_property, partial
from itertools import accumulate, pairwise

from ...passage import MAX_TITLE_CHARS, title_line
from ..region import JOINED_UNIT_CHARS, Region, Role, is_too_fine
from ..view import View
from .code import DEFINITION
from .lines import Sample, indent
from .nesting import CAPITALS_LEVEL, ITEM, NUMBERED_LEVEL, TERM_LEVEL, TITLE_LEVEL, Nesting, depth_of
from .pages import Wrapping, furniture
from .prose import Open, Prose, Units
from .sentences import ends_sentence, sentences
from .table import Table
from .table_layouts import RULE, Layout, tables_in

_HEADING = re.compile(r" {0,3}(#{1,6})\s+\S")
_UNDERLINE = re.compile(r"(?:={3,}+|-{3,}+|\*{4,}+|~{4,}+|\^{4,}+)$")
_BOLD = re.compile(r"(\*\*|__)[^*_]{1,100}\1:?$")
FENCE = re.compile(r"\s*+(`{3,}+(?!.*`)|~{3,}+)")
# A speaker, or the name of a record's field.
_NAME = re.compile(
    r"(?:\[[^\]\n]{1,30}\] |\(?\d\d?:\d\d(?::\d\d)?\)? )?\**([^\W\d][\w.'/\-]{0,30}"
    r"(?: [\w.'/\-()]{1,20}){0,3})"
    r"(?: [\[(]\d\d?:\d\d(?::\d\d)?[\])])?\**[:：]\**(?=\s|[^\x00-\x7f]|$)"
)
_CAPTION = re.compile(r"(?i)\W{0,3}(?:table|figure|fig\.|exhibit|chart|tabelle|abbildung) [\dIVX]")
_UNITS_NOTE = re.compile(r"(?i)\bin (?:thousands|millions|billions)|\b(?:following|below|follows)\b")
_JOINED_UNIT = re.compile(
    rf"(?s)\S.{{0,{JOINED_UNIT_CHARS}}}+[^\n.!?。]{{0,{JOINED_UNIT_CHARS}}}+\S{{0,64}}+"
)

_MAX_BULLET_CHARS = 1000
_MAX_CLAUSE_CHARS = 400
_MAX_RECORD_CHARS = 600
_MAX_CLAUSE_TITLE_CHARS = 70
_MAX_STACKED_TITLES = 3
_MAX_TITLE_WORDS = 14
_MIN_RECORD_FIELDS = 3
_MAX_RECORD_FIELDS = 200
# Text with no blank lines, such as a chat, starts a new paragraph at a line break after this much.
_PARAGRAPH_CHARS = 700


def read(sample: Sample, parse_inner: Open) -> Region | None:
    """Markdown by its fences or its tables, whatever they hold, unless code comes before them."""
    for line in sample.head:
        if DEFINITION.match(line[:_MAX_CLAUSE_CHARS]) or line.startswith(('"""', "/*", "#!", "\x1b")):
            break
        if line.startswith(("```", "~~~")) or ("|" in line and RULE.match(line)):
            return parse(sample.view, parse_inner)
    return None


def parse(view: View, parse_inner: Open) -> Region:
    text = view.text
    units = _title_and_line(text)
    if units is None:
        breaks = text.count("\n") + max(map(text.count, (". ", "! ", "? ", "。"))) - text.count("\n\n")
        units = _joined(text) if is_too_fine(breaks, len(text)) else _Reader(text, parse_inner).read()
    return Prose(view, units)


def _title_and_line(text: str) -> Units | None:
    """The usual retrieved passage, a title over one line of sentences, needs none of the reader's work."""
    if len(text) > 20 * _PARAGRAPH_CHARS or not text[:1].isalpha():
        return None
    title = title_line(text)
    start = text.find("\n") + 1 if title else 0
    end = len(text.rstrip())
    if not text[start : start + 1].isalpha() or text.find("\n", start, end) >= 0 or _NAME.match(text, start):
        return None
    if title and (end - start <= 2 * len(title) or Wrapping([]).runs_on(title[-30:], text[start:end])):
        return None
    units = Units()
    units.block = 0
    parent = units.add(0, len(title), Role.HEADING, -1) if title else -1
    for first, last in sentences(text, start, end):
        units.add(first, last, Role.TEXT, parent)
    return units


def _joined(text: str) -> Units:
    units = Units()
    for units.block, unit in enumerate(_JOINED_UNIT.finditer(text)):
        units.add(unit.start(), unit.start() + len(unit[0].rstrip()), Role.TEXT, -1)
    return units


class _Reader:
    def __init__(self, text: str, parse_inner: Open) -> None:
        self._text = text
        self._parse_inner = parse_inner
        raw = text.split("\n")
        self._starts = list(accumulate((len(line) + 1 for line in raw), initial=0))
        if text.startswith("\ufeff"):
            raw[0], self._starts[0] = raw[0][1:], 1
        self._lines = lines = list(map(str.rstrip, raw))
        self._furniture = furniture(lines, self._starts)
        self._tables = tables_in(lines)
        self._wrapping = Wrapping(lines)
        self._nesting = Nesting()
        self._units = Units()
        self._paragraph_start = -1  # where the paragraph under way began, or -1 between paragraphs
        self._unfinished = -1  # the last unit, if its sentence has not ended
        self._last_title = -1

    def read(self) -> Units:
        number = 0
        while number < len(self._lines):
            if self._lines[number]:
                number = self._block(number)
            else:
                self._paragraph_start = -1
                number += 1
        return self._units

    def _block(self, number: int) -> int:
        """Read the block that starts at this line, and give the line after it."""
        line, following = self._lines[number], self._line(number + 1)
        self._nesting.close_headings(TERM_LEVEL + indent(line))
        if _UNDERLINE.match(following) and len(line) <= MAX_TITLE_CHARS and self._underlines(line, following):
            return self._heading("*=-~^".index(following[0]) or 1, number, number + 2)
        if fence := FENCE.match(line):
            return self._fenced(number, fence[1])
        if heading := _HEADING.match(line):
            return self._heading(len(heading[1]), number, number + 1)
        if number in self._tables:
            return self._table(self._tables[number])
        if number in self._furniture or _UNDERLINE.match(line):
            self._add(*self._span(number, number + 1), Role.FURNITURE, -1)
            return number + 1
        if marker := ITEM.match(line):
            return self._item(number, marker)
        if line[0] in "{[" and (stop := self._json_end(number)):
            return self._inset(number, stop, self._parse_inner, Role.INSET)
        if _NAME.match(line) and (stop := self._record(number)):
            return stop
        if level := self._title_level(number):
            return self._heading(level, number, number + 1)
        return self._running_text(number)

    def _line(self, number: int) -> str:
        return self._lines[number] if 0 <= number < len(self._lines) else ""

    def _span(self, first: int, stop: int) -> tuple[int, int]:
        return self._starts[first], self._starts[stop - 1] + len(self._lines[stop - 1])

    def _add(self, start: int, end: int, role: Role, parent: int) -> int:
        if role != Role.FURNITURE:
            self._unfinished = -1
        if self._paragraph_start < 0:
            self._units.block += 1
            self._paragraph_start = start
        return self._units.add(start, end, role, parent)

    def _next_text(self, number: int) -> int:
        """The next line that is neither blank nor the page's own."""
        for below in range(number + 1, min(number + 12, len(self._lines))):
            if self._lines[below] and below not in self._furniture:
                return below
        return len(self._lines)

    # Headings

    def _underlines(self, line: str, following: str) -> bool:
        if _UNDERLINE.match(line) or ends_sentence(line) or (ITEM.match(line) and line.lstrip()[0] in "-*+"):
            return False
        return following[0] != "~" or len(following) == len(line)

    def _heading(self, level: int, first: int, stop: int, number: int = 0) -> int:
        if self._units.count - 1 != self._last_title or level < TITLE_LEVEL:
            self._nesting.close_headings(level)
            self._paragraph_start = -1
        elif self._nesting.level >= level:
            level = self._nesting.level + 1  # titles in a row are a chapter's and its section's
        self._last_title = self._add(*self._span(first, stop), Role.HEADING, self._nesting.heading)
        self._nesting.open_heading(level, self._last_title, number)
        return stop

    def _title_level(self, number: int) -> int:
        """The level at which an unmarked line heads what follows, or 0."""
        line = self._lines[number]
        if not self._is_title_shaped(number):
            return 0
        below = self._next_text(number)
        if below == len(self._lines):
            return 0
        if indent(self._lines[below]) > indent(line) + 1 and not ITEM.match(self._lines[below]):
            return TERM_LEVEL + indent(line)
        opens_paragraph = not self._line(number - 1) and below == number + 1
        for _ in range(_MAX_STACKED_TITLES):
            if opens_paragraph or self._is_body(below):
                return CAPITALS_LEVEL if line.isupper() and len(line) > 8 and self._numbered else TITLE_LEVEL
            below = self._next_text(below)
        return 0

    def _is_title_shaped(self, number: int) -> bool:
        line, following = self._lines[number], self._line(number + 1)
        if len(line) > MAX_TITLE_CHARS or line.count(" ") > _MAX_TITLE_WORDS + indent(line):
            return False
        if _BOLD.match(line):
            return not following or not following[0].islower()
        if line[-1] in ":：":
            return line[:-1] in self._speakers
        if (line[-1] in ".,;!。，；" and not title_line(f"{line}\n.")) or (
            _NAME.match(line) and self._is_turn(line)
        ):
            return False
        if (line[-1].isdigit() and self._line(number - 1)[-1:].isdigit()) or _CAPTION.match(line):
            return False
        if line.lstrip()[0].islower() and (self._unfinished >= 0 or (not number and " " in line)):
            return False
        if line[-1] == "?" and self._paragraph_start >= 0 and not ends_sentence(self._line(number - 1)):
            return False
        return not following or self._opens_block(number + 1) or not self._wrapping.runs_on(line, following)

    def _is_body(self, number: int) -> bool:
        line = self._line(number)
        if not line:
            return False
        return self._opens_block(number) or line[-1].isdigit() or not self._is_title_shaped(number)

    @cached_property
    def _numbered(self) -> bool:
        """Among numbered clauses a title in capitals, such as an appendix's, ends the last clause."""
        return sum(line[:1].isdigit() and bool(ITEM.match(line)) for line in self._lines) > 2

    # Tables and fences

    def _table(self, layout: Layout) -> int:
        inside = Layout(0, layout.body - layout.first, layout.stop - layout.first, layout.style)
        return self._inset(layout.first, layout.stop, partial(Table, layout=inside), Role.TABLE)

    def _inset(self, first: int, stop: int, opener: Open, role: Role) -> int:
        self._units.openers[self._add_block(first, stop, role)] = opener
        self._paragraph_start = self._nesting.lead_in = -1
        return stop

    def _add_block(self, first: int, stop: int, role: Role) -> int:
        """A block that belongs to the paragraph of its lead-in, and else is a paragraph of its own."""
        nesting = self._nesting
        nesting.leave_list(indent(self._lines[first]))
        self._join_or_open_paragraph(first, nesting.lead_in >= 0)
        return self._add(*self._span(first, stop), role, max(nesting.parent, nesting.lead_in))

    def _join_or_open_paragraph(self, first: int, joins: bool) -> None:
        follows_heading = self._units.count and self._units.count - 1 == self._last_title
        self._paragraph_start = self._starts[first] if joins or follows_heading else -1

    def _fenced(self, first: int, fence: str) -> int:
        last = first + 1
        while last < len(self._lines) and not self._closes(self._lines[last].lstrip(), fence):
            last += 1
        body = [number for number in (*range(first + 1, last),) if self._lines[number]]
        if not body:
            self._add_block(first, min(last + 1, len(self._lines)), Role.FURNITURE)
            return last + 1
        opening = self._add_block(first, first + 1, Role.LABEL)
        content = self._add(*self._span(body[0], body[-1] + 1), Role.INSET, opening)
        self._units.openers[content] = self._parse_inner
        if last < len(self._lines):
            self._units.needs[opening] = (self._add(*self._span(last, last + 1), Role.LABEL, -1),)
        self._paragraph_start = self._nesting.lead_in = -1
        return last + 1

    @staticmethod
    def _closes(line: str, fence: str) -> bool:
        return line.startswith(fence) and not line.strip(fence[0])

    def _json_end(self, first: int) -> int:
        if (self._line(first - 1) and self._lines[first - 1][-1] != ":") or self._lines[first][
            1:2
        ] not in '"{[':
            return 0
        stop = first + 1
        while self._line(stop) and self._lines[stop][0] in ' \t}]{"':
            stop += 1
        return stop if self._lines[stop - 1][-1] in "}]" else 0

    # Lists, records and running text

    def _item(self, first: int, marker: re.Match[str]) -> int:
        line, nesting = self._lines[first], self._nesting
        stop = self._text_end(first)
        if stop == first + 1 and self._is_numbered_heading(first, marker):
            number = int((marker["clause"] or marker["number"]).rpartition(".")[2])
            return self._heading(NUMBERED_LEVEL + depth_of(marker), first, stop, number)
        start, end = self._span(first, stop)
        is_whole = end - start <= (_MAX_BULLET_CHARS if marker["bullet"] else _MAX_CLAUSE_CHARS)
        is_item = is_whole and not marker["clause"]
        was_in_list = nesting.in_list
        parent = nesting.parent_of_item(marker, indent(line))
        if not was_in_list or not is_item or start - self._paragraph_start > _PARAGRAPH_CHARS:
            self._join_or_open_paragraph(first, is_item and parent == self._units.count - 1 >= 0)
        if is_item or (marker.end() == len(line) and stop == first + 1):
            unit = self._add(start, end, Role.ITEM, parent)
        else:
            found = sentences(self._text, start + marker.end(), end)
            is_titled = len(found) > 1 and self._is_clause_title(self._text[slice(*found[0])])
            unit = self._add(
                start, found.pop(0)[1] if is_titled else start + len(marker[0].rstrip()), Role.LABEL, parent
            )
            last = self._sentences(found, unit)
            unit = last if self._text[end - 1] in ":：—" else unit
        self._note_if_unfinished(end)
        nesting.open_item(marker, indent(line), unit)
        return stop

    @staticmethod
    def _is_clause_title(sentence: str) -> bool:
        words = [word for word in sentence.split() if len(word) > 3]
        return len(sentence) <= _MAX_CLAUSE_TITLE_CHARS and (
            len(words) < 3 or not any(map(str.islower, words))
        )

    def _is_numbered_heading(self, number: int, marker: re.Match[str]) -> bool:
        words, depth = self._lines[number][marker.end() :], depth_of(marker)
        if not depth or not words or len(words) > MAX_TITLE_CHARS or words[-1] in ",;:" or words[0].islower():
            return False
        if ends_sentence(words) and not (
            self._is_clause_title(words) and (words.istitle() or words.isupper())
        ):
            return False
        below = self._line(self._next_text(number))
        following = ITEM.match(below)
        is_step = (
            self._nesting.continues_list(marker) and self._units.role_of(self._units.count - 1) == Role.ITEM
        )
        if not below or (following and depth_of(following) == depth):
            return False
        return not is_step or bool(following and following["clause"]) or words.isupper()

    def _record(self, first: int) -> int:
        """Lines of `name: value`, if they start here. Speakers come round again; a record's names do not."""
        names: dict[str, int] = {}
        stop = first
        while (
            len(names) < _MAX_RECORD_FIELDS
            and (name := _NAME.match(self._line(stop)))
            and name[1] not in names
        ):
            names[name[1]] = stop
            stop = self._text_end(stop)
        again = _NAME.match(self._line(stop))
        if again and len(names) < _MAX_RECORD_FIELDS:
            # The next record follows with no blank line, and has the same names in the same order.
            cycle = [_NAME.match(self._line(stop + line - first)) for line in names.values()]
            is_record = len(names) >= _MIN_RECORD_FIELDS and [name and name[1] for name in cycle] == list(
                names
            )
        else:
            is_record = len(names) > 1 and (not self._line(first - 1) or self._last_role() != Role.TEXT)
        if not is_record or (self._nesting.speaker >= 0 and names.keys() & self._speakers):
            return 0
        start, end = self._span(first, stop)
        self._nesting.speaker = -1
        if end - start <= _MAX_RECORD_CHARS:
            self._add_block(first, stop, Role.RECORD)
        else:
            self._long_record([*names.values(), stop])
        self._paragraph_start = -1
        return stop

    def _last_role(self) -> int:
        return self._units.role_of(self._units.count - 1) if self._units.count else Role.HEADING

    def _long_record(self, edges: list[int]) -> None:
        """Each field keeps the first, which is the record's key."""
        key = -1
        for first, stop in pairwise(edges):
            start, end = self._span(first, stop)
            if end - start > _MAX_CLAUSE_CHARS:
                self._labelled(first, stop, max(key, self._nesting.parent))
            elif key < 0:
                key = self._add_block(first, stop, Role.RECORD)
            else:
                self._add(start, end, Role.RECORD, key)

    @cached_property
    def _speakers(self) -> set[str]:
        names = Counter(name[1] for name in map(_NAME.match, self._lines) if name)
        recurring = {name for name, turns in names.items() if turns > 1}
        return recurring if len(recurring) > 1 else set()

    def _is_turn(self, line: str) -> bool:
        name = _NAME.match(line)
        return bool(name and name[1] in self._speakers)

    def _labelled(self, first: int, stop: int, parent: int) -> int:
        start, end = self._span(first, stop)
        name = _NAME.match(self._lines[first])
        after = start + (name.end() if name else 0)
        label = self._add(start, after, Role.LABEL, parent)
        self._sentences(sentences(self._text, end - len(self._text[after:end].lstrip()), end), label)
        return label

    def _running_text(self, first: int) -> int:
        line, nesting = self._lines[first], self._nesting
        stop = self._text_end(first)
        start, end = self._span(first, stop)
        broken = self._unfinished if line.lstrip()[0].islower() else -1
        if broken < 0:
            nesting.leave_list(indent(line))
        name = _NAME.match(line)
        is_turn = bool(name and start + name.end() < end)
        is_short = is_turn or not ends_sentence(self._line(first - 1)) or end - start < _PARAGRAPH_CHARS // 4
        goes_on = (
            self._paragraph_start >= 0 and is_short and start - self._paragraph_start <= _PARAGRAPH_CHARS
        )
        if not goes_on:
            self._join_or_open_paragraph(first, broken >= 0)
        nesting.lead_in = -1
        opening = self._units.count
        if is_turn:
            nesting.speaker = -1
            label = self._labelled(first, stop, nesting.parent)
            nesting.speaker = label if self._is_turn(line) else -1
        else:
            self._sentences(sentences(self._text, start, end), nesting.parent)
        if broken >= 0:  # one sentence across a blank line or a page break
            self._units.needs[broken] = (*self._units.needs.get(broken, ()), opening)
            self._units.needs[opening] = (broken, *self._units.needs[broken][:-1])[:_MAX_STACKED_TITLES]
        self._note_if_unfinished(end)
        last = self._text[slice(*self._units.span_of(self._units.count - 1))]
        if last[-1] in ":：" or _CAPTION.match(line) or _UNITS_NOTE.search(last):
            nesting.lead_in = opening if _CAPTION.match(line) else self._units.count - 1
        return stop

    def _sentences(self, found: list[tuple[int, int]], parent: int) -> int:
        for start, end in found:
            is_fragment = (
                len(found) == 1
                and end - start < _MAX_CLAUSE_TITLE_CHARS
                and self._text[end - 1] not in ".!?:。"
            )
            self._add(start, end, Role.FRAGMENT if is_fragment else Role.TEXT, parent)
        return self._units.count - 1

    def _note_if_unfinished(self, end: int) -> None:
        start, _ = self._units.span_of(self._units.count - 1)
        tail = self._text[max(start, end - 40) : end]
        is_unfinished = tail[-1] not in ":;" and not ends_sentence(tail) and tail.count(" ") >= 3
        self._unfinished = self._units.count - 1 if is_unfinished else -1

    def _text_end(self, first: int) -> int:
        """The line after the last that this one wraps into."""
        stop = first + 1
        while (line := self._line(stop)) and self._continues(self._lines[stop - 1], line, stop):
            stop += 1
        return stop

    def _continues(self, before: str, line: str, number: int) -> bool:
        if number in self._tables or number in self._furniture or FENCE.match(line) or _HEADING.match(line):
            return False
        if _UNDERLINE.match(line) or (_UNDERLINE.match(self._line(number + 1)) and ends_sentence(before)):
            return False
        is_open = before[-1] not in ":;" and not ends_sentence(before)
        if marker := ITEM.match(line):
            # "(b)" or "12." may just be where a sentence was wrapped.
            is_last_item = before.endswith((" and", " or", ",")) or ITEM.match(before)
            return is_open and not marker["bullet"] and not is_last_item and self._wrapping.is_full(before)
        if _NAME.match(line) and (_NAME.match(before) or not is_open or self._is_turn(line)):
            return False
        if (line[0].isspace() and indent(line) > indent(before)) or len(before.lstrip()) <= 2:
            return True
        if is_open:
            return self._wrapping.runs_on(before, line)
        if line.lstrip()[0].islower():
            return before[-1] != ":" or self._wrapping.is_full(before)
        return self._wrapping.is_full(before) and not (
            self._is_title_shaped(number) and ends_sentence(before)
        )

    def _opens_block(self, number: int) -> bool:
        line = self._lines[number]
        return number in self._tables or bool(ITEM.match(line) or FENCE.match(line) or _NAME.match(line))
