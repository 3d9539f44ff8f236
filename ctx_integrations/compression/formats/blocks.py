"""Markdown and plain text into blocks: headings, paragraphs, lists, records, talk, tables and fences.

One reader serves both, since a PDF's text or a chunk has the same blocks with fewer signs of them.
"""

import re
from functools import partial

from ...passage import MAX_TITLE_CHARS
from ..region import Role
from .lines import indent
from .nesting import ITEM, NUMBERED_LEVEL, TERM_LEVEL, TITLE_LEVEL, Nesting, depth_of
from .prose import Open, Units
from .sentences import ends_sentence, sentences
from .table import Table
from .table_layouts import Layout
from .typeset import CAPTION, FENCE, HEADING, HTML_TABLE, UNDERLINE, Typeset

_ANNOUNCES = re.compile(
    r"(?i)\bin (?:thousands|millions|billions)|\b(?:following|below|follows)\b"
    r"|\b(?:(?:nach)?folgende|suivant|siguiente|seguent|seguinte|volgende|следующ)|以下|下記|下列|如下|다음"
)
_RUN_IN_TITLE = re.compile(
    r"\s*+(\*\*|__)(?:[^*_\s]++ ){0,4}[^*_\s]++(?:(?<=[.:?])\1|\1(?:\.| [-–—]))(?= ++\S)"
)
_MAX_BULLET_CHARS = 1000
_MAX_CLAUSE_CHARS = 400
_MAX_RECORD_CHARS = 600
_MAX_CLAUSE_TITLE_CHARS = 70
_MAX_BREAKS_IN_SENTENCE = 8
_MAX_ANNOUNCING_SENTENCES = 3
_MIN_RECORD_FIELDS = 3
_MAX_RECORD_FIELDS = 200
_MAX_COMMENT_LINES = 200
# Text with no blank lines, such as a chat, starts a new paragraph at a line break after this much.
_PARAGRAPH_CHARS = 700


class BlockReader:
    def __init__(self, text: str, parse_inner: Open, parse_html: Open) -> None:
        self._text = text
        self._parse_inner, self._parse_html = parse_inner, parse_html
        self._typeset = Typeset(text)
        self._lines, self._span = self._typeset.lines, self._typeset.span
        self._nesting = Nesting()
        self._units = Units()
        self._paragraph_start = -1  # where the paragraph under way began, or -1 between paragraphs
        self._unfinished = -1  # the last unit, if its sentence has not ended
        self._unfinished_line = 0  # where it stopped
        self._last_title = -1
        self._underlines: list[str] = []
        self._caption = -1  # the last one, until a table takes it or other text follows
        # Lines before these were searched in vain for a block's end, and are not searched again from each.
        self._html_tried = self._json_tried = 0

    def read(self) -> Units:
        number = 0
        while number < self._typeset.count:
            if self._lines[number]:
                number = self._block(number)
            else:
                self._paragraph_start = -1
                number += 1
        return self._units

    def _block(self, number: int) -> int:
        """Read the block that starts at this line, and give the line after it."""
        typeset, line, following = self._typeset, self._lines[number], self._lines[number + 1]
        if self._nesting.level >= TERM_LEVEL:
            self._nesting.close_headings(TERM_LEVEL + indent(line))
        if following and not following[0].isalpha() and self._is_underlined(number):
            return self._heading(self._underline_level(following[0]), number, number + 2)
        if fence := FENCE.match(line):
            return self._fenced(number, fence[1])
        if level := typeset.marked_level(number):
            return self._heading(level, number, number + 1)
        if "<" in line and HTML_TABLE.match(line) and (stop := self._html_table_end(number)):
            return self._captioned(number, stop, self._parse_html)
        if "<!--" in line and (stop := self._comment_end(number)):
            self._add(*self._span(number, stop), Role.ASIDE, self._nesting.heading)
            return stop
        if number in typeset.tables:
            return self._table(typeset.tables[number])
        if number in typeset.furniture or UNDERLINE.match(line):
            self._add(*self._span(number, number + 1), Role.FURNITURE, -1)
            return number + 1
        if marker := typeset.item(number):
            return self._item(number, marker)
        if line[0] in "{[" and (stop := self._json_end(number)):
            return self._inset(number, stop, self._parse_inner, Role.INSET)
        if number in typeset.names and (stop := self._record(number)):
            return stop
        is_rest = self._unfinished >= 0 and line.lstrip()[0].islower()
        if not is_rest and (level := typeset.title_level(number)):
            return self._heading(level, number, number + 1)
        return self._running_text(number)

    def _add(self, start: int, end: int, role: int, parent: int) -> int:
        if role != Role.FURNITURE:
            self._unfinished = -1
        if parent == self._nesting.lead_in >= 0:
            first, last = self._units.span_of(parent)
            # A short lead-in says nothing without what it leads to.
            if last - first <= MAX_TITLE_CHARS and self._text[last - 1] in ":：":
                self._units.set_role(parent, Role.LABEL)
        if self._paragraph_start < 0:
            self._units.block += 1
            self._paragraph_start = start
        return self._units.add(start, end, role, parent)

    # Headings

    def _is_underlined(self, number: int) -> bool:
        line, following, after = self._lines[number : number + 3]
        if (
            not UNDERLINE.match(following)
            or len(line) > MAX_TITLE_CHARS
            or UNDERLINE.match(line)
            or FENCE.match(line)
        ):
            return False
        is_title = not ends_sentence(line) and not line.lstrip().startswith(("- ", "* ", "+ ", "#", "|"))
        is_fence = (
            following[0] == "~" and len(following) != len(line) and (after or len(following) < len(line))
        )
        return is_title and not is_fence

    def _underline_level(self, mark: str) -> int:
        """Below the top, reStructuredText ranks its marks by the order in which they first appear."""
        if mark in "*=":
            return 1
        self._underlines += [mark] * (mark not in self._underlines)
        return 2 + self._underlines.index(mark)

    def _heading(self, level: int, first: int, stop: int, number: int = 0) -> int:
        if self._units.count - 1 != self._last_title or level < TITLE_LEVEL:
            self._nesting.close_headings(level)
            self._paragraph_start = -1
        elif self._nesting.level >= level:
            level = self._nesting.level + 1  # titles in a row are a chapter's and its section's
        self._last_title = self._add(*self._span(first, stop), Role.HEADING, self._nesting.heading)
        if level < TITLE_LEVEL or self._caption != self._last_title - 1:  # or else a line of units
            self._caption = -1
        self._nesting.open_heading(level, self._last_title, number)
        return stop

    # Tables and fences

    def _table(self, layout: Layout) -> int:
        inside = Layout(0, layout.body - layout.first, layout.stop - layout.first, layout.style)
        return self._captioned(layout.first, layout.stop, partial(Table, layout=inside))

    def _captioned(self, first: int, stop: int, opener: Open) -> int:
        """A table with its caption: the one above it, or else one just below."""
        caption, table = self._caption, self._units.count
        self._inset(first, stop, opener, Role.TABLE)
        below = self._typeset.next_text(stop - 1)
        if caption < 0 and below <= stop + 1 and self._is_caption_below(below):
            stop = self._running_text(below)
            caption, self._nesting.lead_in = self._caption, -1
        if caption >= 0:
            self._units.needs[table] = (caption,)
        self._caption = -1
        return stop

    def _is_caption_below(self, number: int) -> bool:
        line, typeset = self._lines[number], self._typeset
        if not CAPTION.match(line) or "tab" not in line[:6].lower() or number in typeset.tables:
            return False
        return typeset.next_text(typeset.text_end(number) - 1) not in typeset.tables

    def _html_table_end(self, first: int) -> int:
        """The line after the one that closes the table, or after the last row where a chunk cut it off."""
        if first < self._html_tried:
            return 0
        depth, stop = 0, first
        for number in range(first, self._typeset.count):
            line = self._lines[number].lower()
            if HEADING.match(line):
                break
            stop = number + 1 if line else stop
            depth += line.count("<table") - line.count("</table")
            if depth <= 0:
                self._html_tried = stop
                return stop if line.endswith(">") else 0
        return stop

    def _inset(self, first: int, stop: int, opener: Open, role: int) -> int:
        self._units.openers[self._add_block(first, stop, role)] = opener
        self._paragraph_start = self._nesting.lead_in = -1
        return stop

    def _add_block(self, first: int, stop: int, role: int) -> int:
        """A block that belongs to the paragraph of its lead-in, and else is a paragraph of its own."""
        nesting = self._nesting
        nesting.leave_list(indent(self._lines[first]))
        self._join_or_open_paragraph(first, nesting.lead_in >= 0)
        return self._add(*self._span(first, stop), role, max(nesting.parent, nesting.lead_in))

    def _join_or_open_paragraph(self, first: int, joins: bool) -> None:
        follows_heading = self._units.count and self._units.count - 1 == self._last_title
        self._paragraph_start = self._typeset.starts[first] if joins or follows_heading else -1

    def _fenced(self, first: int, fence: str) -> int:
        last = first + 1
        while last < self._typeset.count and not self._closes(self._lines[last].lstrip("> \t"), fence):
            last += 1
        body = [number for number in (*range(first + 1, last),) if self._lines[number]]
        if not body:
            self._add_block(first, min(last + 1, self._typeset.count), Role.FURNITURE)
            return last + 1
        opening = self._add_block(first, first + 1, Role.LABEL)
        content = self._add(*self._span(body[0], body[-1] + 1), Role.INSET, opening)
        self._units.openers[content] = self._parse_inner
        if last < self._typeset.count:
            self._units.needs[opening] = (self._add(*self._span(last, last + 1), Role.LABEL, -1),)
        self._paragraph_start = self._nesting.lead_in = -1
        return last + 1

    @staticmethod
    def _closes(line: str, fence: str) -> bool:
        return line.startswith(fence) and not line.strip(fence[0])

    def _comment_end(self, first: int) -> int:
        """A comment is one unit: its opening alone would seem to comment out all that is kept after it."""
        lines = (
            self._lines[first : first + _MAX_COMMENT_LINES]
            if self._lines[first].lstrip()[:4] == "<!--"
            else []
        )
        last = next((number for number, line in enumerate(lines) if "-->" in line), None)
        return 0 if last is None or not lines[last].endswith("-->") else first + last + 1

    def _json_end(self, first: int) -> int:
        above, line = self._lines[first - 1], self._lines[first]
        if first < self._json_tried or (above and above[-1] != ":") or line[1:2] not in '"{[':
            return 0
        stop = first + 1
        while self._lines[stop] and self._lines[stop][0] in ' \t}]{"':
            stop += 1
        self._json_tried = stop
        return stop if self._lines[stop - 1][-1] in "}]" else 0

    # Lists, records and running text

    def _item(self, first: int, marker: re.Match[str]) -> int:
        line, nesting = self._lines[first], self._nesting
        stop = self._typeset.text_end(first)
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
                start, found.pop(0)[1] if is_titled else start + len(marker[0].rstrip()), Role.MARKER, parent
            )
            last = self._sentences(found, unit)
            unit = last if self._text[end - 1] in ":：—" else unit
        self._note_if_unfinished(end, stop)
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
        below = self._lines[self._typeset.next_text(number)]
        following = ITEM.match(below)
        is_step = (
            self._nesting.continues_list(marker) and self._units.role_of(self._units.count - 1) == Role.ITEM
        )
        if not below:  # a chunk may end on the title of the next clause
            return (
                depth > 1
                and self._is_clause_title(words)
                and not any(map(str.isdigit, words))
                and self._units.count > 0
            )
        if following and depth_of(following) == depth:
            return False
        return not is_step or bool(following and following["clause"]) or words.isupper()

    def _record(self, first: int) -> int:
        """Lines of `name: value`, if they start here. Speakers come round again; a record's names do not."""
        names: dict[str, int] = {}
        stop = first
        while (
            len(names) < _MAX_RECORD_FIELDS
            and (name := self._typeset.names.get(stop))
            and name[1] not in names
        ):
            names[name[1]] = stop
            stop = self._typeset.text_end(stop)
        again = self._typeset.names.get(stop)
        if again and len(names) < _MAX_RECORD_FIELDS:
            # The next record follows with no blank line, and has the same names in the same order.
            cycle = [self._typeset.names.get(stop + line - first) for line in names.values()]
            is_record = len(names) >= _MIN_RECORD_FIELDS and [name and name[1] for name in cycle] == list(
                names
            )
        else:
            is_record = len(names) > 1 and (not self._lines[first - 1] or self._last_role() != Role.TEXT)
        if not is_record or (self._nesting.speaker >= 0 and names.keys() & self._typeset.speakers):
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
        """Short fields stay together. Each part keeps the first, which has the record's key."""
        key, first = -1, edges[0]
        for stop, following in zip(edges[1:], [*edges[2:], None], strict=True):
            start, end = self._span(first, stop)
            if following and self._span(first, following)[1] - start <= _MAX_RECORD_CHARS // 2:
                continue
            if end - start > _MAX_CLAUSE_CHARS:
                self._labelled(first, stop, max(key, self._nesting.parent), self._typeset.names.get(first))
            elif key < 0:
                key = self._add_block(first, stop, Role.RECORD)
            else:
                self._add(start, end, Role.RECORD, key)
            first = stop

    def _labelled(self, first: int, stop: int, parent: int, name: re.Match[str] | None) -> int:
        start, end = self._span(first, stop)
        after = start + (name.end() if name else 0)
        label = self._add(start, after, Role.LABEL, parent)
        self._sentences(sentences(self._text, end - len(self._text[after:end].lstrip()), end), label)
        return label

    def _running_text(self, first: int) -> int:
        line, nesting = self._lines[first], self._nesting
        stop = self._typeset.text_end(first)
        start, end = self._span(first, stop)
        is_broken = self._unfinished >= 0 and self._typeset.is_run_on(self._unfinished_line, first)
        broken = self._unfinished if is_broken and not CAPTION.match(line) else -1
        if broken < 0:
            nesting.leave_list(indent(line))
        name = self._typeset.names.get(first)
        is_turn = bool(name and start + name.end() < end)
        is_short = is_turn or not ends_sentence(self._lines[first - 1]) or end - start < _PARAGRAPH_CHARS // 4
        goes_on = (
            self._paragraph_start >= 0 and is_short and start - self._paragraph_start <= _PARAGRAPH_CHARS
        )
        if not goes_on:
            self._join_or_open_paragraph(first, broken >= 0)
        nesting.lead_in = -1
        opening = self._units.count
        if is_turn:
            nesting.speaker = -1
            label = self._labelled(first, stop, nesting.parent, name)
            nesting.speaker = label if self._typeset.is_turn(first) else -1
        elif title := _RUN_IN_TITLE.match(line):
            self._labelled(first, stop, nesting.parent, title)
        else:
            self._sentences(sentences(self._text, start, end), nesting.parent)
        if broken >= 0:  # one sentence across a blank line or a page break
            self._units.needs[broken] = (*self._units.needs.get(broken, ()), opening)
            self._units.needs[opening] = (broken, *self._units.needs[broken][:-1])[:_MAX_BREAKS_IN_SENTENCE]
        self._note_if_unfinished(end, stop)
        if CAPTION.match(line):
            nesting.lead_in = self._caption = opening + is_turn
            return stop
        nesting.lead_in = (
            self._units.count - 1 if self._text[end - 1] in ":：" else self._announcer(opening, stop)
        )
        if nesting.lead_in < 0 or end - start > MAX_TITLE_CHARS:  # a line of units may stand under a caption
            self._caption = -1
        return stop

    def _announcer(self, opening: int, stop: int) -> int:
        """Which of a paragraph's last sentences leads in a table or a list, though it ends in no colon."""
        below = self._typeset.next_text(stop - 1)
        if below == self._typeset.count or (
            below not in self._typeset.tables and self._lines[below][:2].isalpha()
        ):
            return -1
        last = self._units.count - 1
        for unit in range(last, max(opening - 1, last - _MAX_ANNOUNCING_SENTENCES), -1):
            if _ANNOUNCES.search(self._text, *self._units.span_of(unit)):
                return unit
        marker = self._typeset.item(below)
        is_list = marker and not marker["clause"] and not self._nesting.in_list
        return last if is_list and last == opening else -1

    def _sentences(self, found: list[tuple[int, int]], parent: int) -> int:
        for start, end in found:
            is_fragment = (
                len(found) == 1
                and end - start < _MAX_CLAUSE_TITLE_CHARS
                and self._text[end - 1] not in ".!?:。"
            )
            self._add(start, end, Role.FRAGMENT if is_fragment else Role.TEXT, parent)
        return self._units.count - 1

    def _note_if_unfinished(self, end: int, stop: int) -> None:
        start, _ = self._units.span_of(self._units.count - 1)
        tail = self._text[max(start, end - 40) : end]
        is_unfinished = tail[-1] not in ":;" and not ends_sentence(tail) and tail.count(" ") >= 3
        self._unfinished = self._units.count - 1 if is_unfinished else -1
        self._unfinished_line = stop - 1
