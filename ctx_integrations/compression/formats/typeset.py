"""How a text is set in lines: which lines wrap into the next, which are titles, and which are only the
page's.
"""

import re
from collections import Counter
from functools import cached_property
from itertools import accumulate, pairwise

from ...passage import MAX_TITLE_CHARS, title_line
from .lines import indent
from .nesting import CAPITALS_LEVEL, ITEM, ITEM_IN_SEQUENCE, TERM_LEVEL, TITLE_LEVEL, is_inline
from .pages import TIMED_SPEAKER, Wrapping, furniture
from .sentences import ends_sentence
from .table_layouts import tables_in

HEADING = re.compile(r" {0,3}(#{1,6})\s+\S")
UNDERLINE = re.compile(r"(?:={3,}+|-{3,}+|\*{4,}+|~{4,}+|\^{4,}+)$")
FENCE = re.compile(r"[\s>]*+(`{3,}+(?!.*`)|~{3,}+)")
CAPTION = re.compile(r"(?i)\W{0,3}(?:table|figure|fig\.|exhibit|chart|tabelle|abbildung)(?: [\dIVX]|: )")
HTML_TABLE = re.compile(r"(?i:\s*+(?:<(?:html|body|div|figure)[^<>]*+>)*+<table[\s>])")
# A speaker, or the name of a record's field.
NAME = re.compile(
    r"(?:\[[^\]\n]{1,30}\] |\(?\d\d?:\d\d(?::\d\d)?\)? )?\**([^\W\d][\w.'/\-]{0,30}+"
    r"(?: [\w.'/\-()]{1,20}+){0,3})"
    r"(?: [\[(]\d\d?:\d\d(?::\d\d)?[\])])?\**[:：]\**(?=\s|[^\x00-\x7f]|$)"
)
_OPENS_BLOCK = re.compile("|".join(mark.pattern for mark in (FENCE, HEADING, UNDERLINE, HTML_TABLE)))
_BOLD = re.compile(r"(\*\*|__)[^*_]{1,100}\1:?$")
_RULED_TITLE = re.compile(r"(={2,}+|-{2,}+) ?[^\W\d].{0,100}?(?<![=\-])\1$")
_FRAMED = re.compile(r"([*#]) (.{36,}) \1$")
_CAPITAL_ITEM = re.compile(r"\s*+([A-Z])[.)]\s")
_SENTENCE_INSIDE = re.compile(r"(?: [a-z]++){4}(?<=[a-z]{4})\. [A-Z]")
_RUNNING_WORDS = re.compile(r"(?: [a-z]++){4}$")
_LETTERS = re.compile(r"[^\W\d_]")
_MAX_STACKED_TITLES = 3
_CODE_SIGNS = re.compile(r"[(=@>{;]")
_MIN_TURN_SHARE = 0.12
_MAX_TITLE_WORDS = 14
_MAX_SKIPPED_LINES = 12
_LOOK_BACK_CHARS = 600
_CLEARLY_WRAPPED_CHARS = 50


class Typeset:
    """Lines are counted from 0 and have no white space at their ends. Past the last come blank ones."""

    def __init__(self, text: str) -> None:
        self._text = text
        raw = text.split("\n")
        self.count = len(raw)
        self.starts = list(accumulate(map((1).__add__, map(len, raw)), initial=0))
        if text.startswith("\ufeff"):
            raw[0], self.starts[0] = raw[0][1:], 1
        self.lines = lines = [*map(str.rstrip, raw), "", ""]
        if "  *\n" in text or "  *\r" in text or "  #\n" in text or "  #\r" in text:
            lines[:] = map(_unframed, lines)
        # Most lines of wrapped text need no closer look.
        self._runs_on = [
            _CLEARLY_WRAPPED_CHARS < len(above) < 200
            and "a" <= line[:1] <= "z"
            and above[-1] not in ":;"
            and line[1:3].isalpha()
            and ":" not in line[:40]
            and line[-1] > "9"
            for above, line in zip(["", *lines], lines, strict=False)
        ]
        others = [number for number, line in enumerate(lines) if line and not self._runs_on[number]]
        self._others = others
        self.furniture = furniture(lines, self.starts, others)
        self.tables = tables_in(lines, others)
        self.names = {
            number: name
            for number in others
            if (":" in (line := lines[number]) or "：" in line) and (name := NAME.match(line))
        }
        self._wrapping = Wrapping(lines)
        self._title_shapes: dict[int, bool] = {}

    def span(self, first: int, stop: int) -> tuple[int, int]:
        return self.starts[first], self.starts[stop - 1] + len(self.lines[stop - 1])

    def next_text(self, number: int) -> int:
        """The next line that is neither blank nor the page's own, or `count`."""
        for below in range(number + 1, min(number + _MAX_SKIPPED_LINES, self.count)):
            if self.lines[below] and below not in self.furniture:
                return below
        return self.count

    @cached_property
    def speakers(self) -> set[str]:
        turns = Counter(name[1] for name in self.names.values())
        recurring = {name for name, count in turns.items() if count > 1}
        # "Note:" and "Changed in version 2:" recur in a manual too, but seldom.
        is_talk = sum(map(turns.__getitem__, recurring)) >= _MIN_TURN_SHARE * len(self._others)
        return recurring if len(recurring) > 1 and is_talk else set()

    def is_turn(self, number: int) -> bool:
        return number in self.names and self.names[number][1] in self.speakers

    def item(self, number: int) -> re.Match[str] | None:
        """The marker of the list item that the line opens."""
        line = self.lines[number]
        is_lettered = _CAPITAL_ITEM.match(line) and number in self._lettered
        return (ITEM_IN_SEQUENCE if is_lettered else ITEM).match(line)

    @cached_property
    def _lettered(self) -> set[int]:
        """Lines that open sentences with A., B. and so on, in turn."""
        letters = [
            (number, ord(letter[1]))
            for number in self._others
            if (letter := _CAPITAL_ITEM.match(line := self.lines[number]))
            and (line[-1] in ".,;" or len(line) > _CLEARLY_WRAPPED_CHARS)
        ]
        pairs = (pair for pair in pairwise(letters) if pair[0][1] + 1 == pair[1][1])
        return {number for pair in pairs for number, _ in pair}

    def marked_level(self, number: int) -> int:
        """The level of a heading that its own line shows to be one, or 0."""
        line = self.lines[number]
        if line[0].isalpha() and ":" not in line[-12:]:
            return 0
        above, below = self.lines[number - 1], self.lines[number + 1]
        if heading := HEADING.match(line):
            # A file that is quoted with no fence has comments, which come in runs.
            is_comment = line.startswith("# ") and (below.startswith("# ") or above.startswith("# "))
            return 0 if is_comment else len(heading[1])
        if line[0] in "=-" and (ruled := _RULED_TITLE.match(line)) and number not in self.furniture:
            return min(len(ruled[1]), CAPITALS_LEVEL) if line[0] == "=" else TITLE_LEVEL
        # Opening hours have the same shape, with nothing between them.
        is_speaker = TIMED_SPEAKER.match(line) and self.next_text(number) < self.count
        is_alone = is_speaker and not (TIMED_SPEAKER.match(above) or TIMED_SPEAKER.match(below))
        return TITLE_LEVEL if is_alone else 0

    def is_run_on(self, above: int, number: int) -> bool:
        """Whether a sentence left unfinished at one line goes on at another, as on the next page."""
        line = self.lines[number].lstrip()
        if line[0].islower() or line[0] == "(" or not self.furniture.isdisjoint(range(above, number)):
            return True
        return number > above + 1 and self._wrapping.runs_on(self.lines[above], line)

    def text_end(self, first: int) -> int:
        """The line after the last that this one wraps into."""
        stop = first + 1
        while (self._runs_on[stop] and stop not in self.tables) or self._continues(stop):
            stop += 1
        return stop

    def _continues(self, number: int) -> bool:
        before, line = self.lines[number - 1], self.lines[number]
        if not line or number in self.tables or number in self.furniture:
            return False
        is_open = before[-1] not in ":;" and not ends_sentence(before)
        if (not line[0].isalpha() and _OPENS_BLOCK.match(line)) or self.marked_level(number):
            return False
        if (not line[:3].isalpha() or line[0] in "ivx") and (marker := self.item(number)):
            # "(b)" or "12." may just be where a sentence was wrapped.
            if marker["bullet"] or not self._wrapping.is_full(before):
                return False
            start = self.starts[number]
            is_last_item = before.endswith((" and", " or", ",")) or ITEM.match(before)
            return (is_open and not is_last_item) or is_inline(
                marker, self._text[max(start - _LOOK_BACK_CHARS, 0) : start]
            )
        if number in self.names and (number - 1 in self.names or not is_open or self.is_turn(number)):
            return False
        if (line[0].isspace() and indent(line) > indent(before) + 1) or len(before) - indent(before) <= 2:
            return not UNDERLINE.match(self.lines[number + 1])
        if (
            before.isupper()
            and before[0].isdigit()
            and not line.isupper()
            and not self._wrapping.is_full(before)
        ):
            return False  # a numbered title, over a sentence that starts with a lower-case name
        if is_open:
            return (self._wrapping.runs_on(before, line) and not CAPTION.match(line)) or (
                before[-1].islower() and self._wrapping.is_full(before)
            )
        if line.lstrip()[0].islower():
            return before[-1] != ":" or self._wrapping.is_full(before)
        return self._wrapping.is_full(before) and not (
            ends_sentence(before) and self._is_title_shaped(number)
        )

    def title_level(self, number: int) -> int:
        """The level at which a line with no mark heads what follows, or 0."""
        if not self._is_title_shaped(number) or (below := self.next_text(number)) == self.count:
            return 0
        line, following = self.lines[number], self.lines[below]
        if following[0].isspace() and indent(following) > indent(line) + 1 and not ITEM.match(following):
            return TERM_LEVEL + indent(line)
        if line[0].isspace() and _CODE_SIGNS.search(line):
            return 0
        opens_paragraph = not self.lines[number - 1] and below == number + 1
        for _ in range(_MAX_STACKED_TITLES):
            if opens_paragraph or self._is_body(below):
                return (
                    CAPITALS_LEVEL if line.isupper() and len(line) > 8 and self._is_numbered else TITLE_LEVEL
                )
            below = self.next_text(below)
        return 0

    def _is_title_shaped(self, number: int) -> bool:
        line = self.lines[number]
        if len(line) > MAX_TITLE_CHARS or line.count(" ") > _MAX_TITLE_WORDS + indent(line):
            return False
        if number not in self._title_shapes:
            # Taken for none while it is judged, which looks at the next line too.
            self._title_shapes[number] = False
            self._title_shapes[number] = self._reads_as_title(number) and (
                line[-1] in ":：."
                or bool(_BOLD.match(line))
                or not self._continues(number + 1)
                or (
                    self.lines[number + 1][0].isspace()
                    and not self._wrapping.runs_on(line, self.lines[number + 1])
                )
            )
        return self._title_shapes[number]

    def _reads_as_title(self, number: int) -> bool:
        line, above = self.lines[number], self.lines[number - 1]
        if line[0] in "*_" and _BOLD.match(line):
            return not self.lines[number + 1][:1].islower()
        if line[-1] in ":：":
            return line[:-1] in self.speakers
        if (
            (line[-1] in ".,;!。，；" and not title_line(f"{line}\n."))
            or self.is_turn(number)
            or not _LETTERS.search(line)
        ):
            return False
        # The last words of a page are the start of a sentence far more often than a title.
        ends_page = not self.furniture.isdisjoint((number + 1, number + 2))
        if _SENTENCE_INSIDE.search(line) or (ends_page and _RUNNING_WORDS.search(line)):
            return False
        if line[-1] in '.)"”' and (ends_sentence(line) and line.count(" ") > 3):
            return False
        if (line[-1].isdigit() and above[-1:].isdigit()) or CAPTION.match(line):
            return False
        is_rest = line.lstrip()[0].islower() and " " in line.strip()
        return not is_rest and (line[-1] != "?" or not above or ends_sentence(above))

    def _is_body(self, number: int) -> bool:
        line = self.lines[number]
        if not line or number in self.tables or number in self.names or ITEM.match(line) or FENCE.match(line):
            return bool(line)
        return line[-1].isdigit() or not self._is_title_shaped(number)

    @cached_property
    def _is_numbered(self) -> bool:
        """Among numbered clauses a title in capitals, such as an appendix's, ends the last clause."""
        return sum(line[:1].isdigit() and bool(ITEM.match(line)) for line in self.lines) > 2


def _unframed(line: str) -> str:
    """A line of a box that is drawn with stars, which are no bullets."""
    return f"  {framed[2]}".rstrip() if (framed := _FRAMED.match(line)) else line
