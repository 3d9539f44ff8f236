"""The parts of a command's output: commits, tests and steps under their headings, frames, and totals."""

import re
from collections.abc import Iterator
from enum import IntEnum
from functools import cached_property, partial

import numpy as np

from ...lexical.arrays import Flags, Ints
from ..distinct import Distinct
from .lines import Lines, line_blocks

# What a CI runner or a container puts before every line of the program's own output.
RUNNER_PREFIX = (
    r"(?:[^\t\n]{0,80}+\t){0,2}\[?\d{4}-\d\d-\d\dT[\d:.]{8,20}+Z\]? (?: (?=INFO|WARN))?|[\w.\-]{1,40}+ ++\| "
)
COMMIT = r"commit [0-9a-f]{7}"
BANNER = r"={3,}+ .{1,200} ={3,}+$|_++ [^_\s].{0,300} _++$"
ARROW = r" *+--> \S++(?<=\d)$"


class Mark(IntEnum):
    """What a line is, by how it starts."""

    NONE = 0
    COMMIT = 1
    BANNER = 2
    STEP = 3
    DIVIDER = 4  # between two frames of a trace
    FRAME_ABOVE = 5  # a place in the source, above its lines
    FRAME_BELOW = 6
    VERDICT = 7  # what a test runner says went wrong
    POINTER = 8  # the line of source at which it did
    ARROW = 9  # the place of the diagnostic on the line above
    DIAGNOSTIC = 10  # a place and a message on one line
    INDENTED = 11
    SECTION = 12  # of a file of settings
    FILE = 13  # a name above numbered matches, as grep groups them
    QUOTE = 14  # the source and the hints under an arrow


_PATTERNS = {
    Mark.COMMIT: COMMIT,
    Mark.BANNER: BANNER,
    Mark.STEP: r"\$ \S|##\[group\]|Step \d++/\d++ |> Task :|\[Pipeline\] \{ \(|==> .{1,200} <==$"
    r"|[\w.\-]*+/[\w./\-]*+:$",
    Mark.DIVIDER: r"(?:_ ){8}",
    Mark.FRAME_ABOVE: r"[^\s:]++:\d++: in \S++$|[ \t]++(?:File \"|at )",
    Mark.FRAME_BELOW: r"[^\s:]++:\d++: ?\w*+$",
    Mark.VERDICT: r"E {3}",
    Mark.POINTER: r"> {3}",
    Mark.ARROW: ARROW,
    Mark.DIAGNOSTIC: r"[\w./\\\-]++(?<=[a-z])(?::\d++:\d++:|\(\d++,\d++\):) ",
    Mark.INDENTED: r"[ \t]++\S",
    Mark.SECTION: r"\[[\w .\-\"/:]++\]$",
    Mark.FILE: r"[\w\\\-]*+[./][\w./\\\-]*+$",
}
# Starting with a literal, the pattern is tried at line starts alone.
_MARKS = re.compile(rf"(?m)\n(?:{RUNNER_PREFIX})?+(?:({')|('.join(_PATTERNS.values())}))")
_HEADINGS = (Mark.COMMIT, Mark.BANNER, Mark.STEP, Mark.SECTION, Mark.FILE)
# Every heading and every runner's prefix passes this, and it turns most short lines away at little cost.
_MAY_HEAD = r"(?=[cS=_$#>\[]|[^\n./|:]*+[./|:])"
_HEADING = re.compile(
    rf"(?m)\n{_MAY_HEAD}(?:{RUNNER_PREFIX})?+(?:{'|'.join(map(_PATTERNS.__getitem__, _HEADINGS))})"
)
_NUMBERED_MATCH = re.compile(r"\d++[:-]")
_OPENING_LINES = 20
_LIBRARY = re.compile(r"-packages[/\\]|[/\\][Ll]ib[/\\]python|<frozen |node_modules|\bnode:|/rustc/|/gems/")
_COUNTED = r"(?:files?|tests?|pass(?:ed|ing)?|fail(?:ed|ing|ures?)?|errors?|warnings?|problems?|total)"
_TOTALS = re.compile(
    rf"(?i)(?<![^\s(])\d++ (?:\w++ )?(?:{_COUNTED}|issues?|packages|examples?|vulnerabilit\w++|to add)"
    r"\b(?![:./])"
    rf"|(?<![^\s#]){_COUNTED}(?::? ++|=)\d++(?:$|[\s,])"
)
_MAX_HEADING_CHARS = 200
_MAX_HEADER_LINES = 8
_MAX_VERDICT_LINES = 4
_MAX_QUOTE_LINES = 60
_MAX_ENTRY_LINES = 2000
_READ_CHARS = 300


def _marks(lines: Distinct, is_joined: bool) -> Iterator[tuple[Ints, Ints]]:
    """The units that have a mark, and their marks, in batches. Of joined lines the first counts."""
    for offset, block in line_blocks(lines.text):
        first, stop = lines.starts.searchsorted((offset, offset + len(block)))
        starts, text = lines.starts[first:stop] - offset, "\n" + block
        marks = map(partial(_MARKS.match, text), starts.data) if is_joined else _MARKS.finditer(text)
        if found := [(mark.start(), mark.lastindex) for mark in marks if mark]:
            offsets, names = np.array(found).T
            yield first + starts.searchsorted(offsets), names


def split_at_headings(text: str, starts: Ints) -> Ints:
    """The starts of joined lines, and of the first heading in each, so that no line hides its heading."""
    found = [starts]
    for offset, block in line_blocks(text):
        headings = offset + np.fromiter(map(re.Match.start, _HEADING.finditer("\n" + block)), np.int64)
        found.append(headings[np.diff(starts.searchsorted(headings, "right"), prepend=0) > 0])
    return np.unique(np.concatenate(found))


class Layout:
    def __init__(self, log: Lines, distinct: Distinct) -> None:
        self._log = log
        marks, in_library = np.zeros(len(distinct.starts), np.int8), np.zeros(len(distinct.starts), bool)
        for lines, names in _marks(distinct, log.is_joined):
            marks[lines] = names
        for frame in np.flatnonzero((marks == Mark.FRAME_ABOVE) | (marks == Mark.FRAME_BELOW)):
            start = distinct.starts.item(frame)
            end = min(distinct.ends.item(frame), start + _READ_CHARS)
            in_library[frame] = bool(_LIBRARY.search(distinct.text, start, end))
        self.marks, self._in_library = marks[distinct.of_unit], in_library[distinct.of_unit]
        self.headings = np.flatnonzero((self.marks > Mark.NONE) & (self.marks <= Mark.STEP))
        self._arrows = np.flatnonzero(self.marks == Mark.ARROW)
        if len(self._arrows):
            self._mark_quotes()

    def _mark_quotes(self) -> None:
        """From each arrow to the next blank line, or to the next diagnostic."""
        log, lines = self._log, np.arange(self._log.size)
        is_end = (log.starts == log.ends) | np.append(self.marks[1:] == Mark.ARROW, False)
        last_arrow = np.maximum.accumulate(np.where(self.marks == Mark.ARROW, lines, -1))
        last_end = np.maximum.accumulate(np.where(is_end, lines, -1))
        self.marks[
            (last_arrow > last_end) & (last_arrow < lines) & (lines - last_arrow <= _MAX_QUOTE_LINES)
        ] = Mark.QUOTE

    def diagnostic(self, line: int) -> list[int]:
        """The message and the place, for a line of a diagnostic that has its place on a line of its own."""
        is_message = line + 1 < self._log.size and self.marks.item(line + 1) == Mark.ARROW
        if not is_message and self.marks.item(line) not in (Mark.ARROW, Mark.QUOTE):
            return []
        arrow = self._arrows.item(self._arrows.searchsorted(line + is_message, "right") - 1)
        return [max(arrow - 1, 0), arrow]

    def heading(self, line: int) -> int:
        """The line that opens the commit, test or step, or -1."""
        return self._entry(line).start if len(self.headings) and line >= self.headings.item(0) else -1

    def titles(self, line: int) -> list[int]:
        """The heading, and for a commit its subject too."""
        heading = self.heading(line)
        if heading < 0 or len(self._log.text_of(heading)) > _MAX_HEADING_CHARS:
            return []
        if self.marks.item(heading) != Mark.COMMIT:
            return [heading]
        return [heading, *self._marked(self._entry(line)[:_MAX_HEADER_LINES], Mark.INDENTED)[:1]]

    def section(self, line: int) -> list[int]:
        """A setting's section or a numbered match's file, in a text that opens with such headings."""
        text = self._log.text_of(line)[:_READ_CHARS]
        mark = Mark.FILE if _NUMBERED_MATCH.match(text) else Mark.SECTION if "=" in text else None
        if not mark or mark not in self.marks[:_OPENING_LINES]:
            return []
        above: list[int] = np.flatnonzero(self.marks[:line] == mark)[-1:].tolist()
        return above

    def key_lines(self, line: int) -> list[int]:
        """What the line's entry comes to: a commit's totals, or a test's assertion."""
        if (heading := self.heading(line)) < 0:
            return []
        entry = self._entry(line)
        if self.marks.item(heading) == Mark.COMMIT:
            return [
                last for last in entry[-2:] if "changed," in self._log.text_of(last) and self.is_totals(last)
            ]
        verdicts = self._marked(entry, Mark.VERDICT) if self.marks.item(heading) == Mark.BANNER else []
        if not verdicts:
            return []
        # The first frame is the test's own. In a short trace it has no pointer.
        own = self._marked(entry, Mark.POINTER)[:1] or [
            frame + 1 for frame in self._marked(entry[:2], Mark.FRAME_ABOVE)
        ]
        return own + verdicts[:_MAX_VERDICT_LINES]

    def is_totals(self, line: int) -> bool:
        text = self._log.text_of(line)
        return len(text) <= _MAX_HEADING_CHARS and _TOTALS.search(text) is not None

    @cached_property
    def in_failed_test(self) -> Flags:
        """The lines under a banner that has a verdict. Most are source, whose words report nothing."""
        verdicts = np.flatnonzero(self.marks == Mark.VERDICT)
        has_verdict = np.zeros(len(self.headings) + 1, bool)
        has_verdict[self.headings.searchsorted(verdicts)] = True
        has_verdict &= np.append(False, self.marks[self.headings] == Mark.BANNER)
        return has_verdict.repeat(np.diff(self.headings, prepend=0, append=self._log.size))

    def library_lines(self) -> Ints:
        """In a failed test, the frames in other people's code, with their source."""
        marks = self.marks
        if not len(self.headings):
            return self.headings
        lines = np.flatnonzero(self.in_failed_test & (marks != Mark.VERDICT))
        edges = np.flatnonzero((marks > Mark.NONE) & (marks <= Mark.FRAME_BELOW))
        above = edges[edges.searchsorted(lines, "right") - 1]
        below = edges[edges.searchsorted(lines).clip(max=len(edges) - 1)]
        is_foreign = self._in_library[above] & (marks[above] == Mark.FRAME_ABOVE)
        is_foreign |= self._in_library[below] & (marks[below] == Mark.FRAME_BELOW) & (below >= lines)
        foreign: Ints = lines[is_foreign | (marks[lines] == Mark.DIVIDER)]
        return foreign

    def _entry(self, line: int) -> range:
        place = int(self.headings.searchsorted(line, "right"))
        stop = self.headings.item(place) if place < len(self.headings) else self._log.size
        return range(self.headings.item(place - 1), stop)

    def _marked(self, lines: range, mark: Mark) -> list[int]:
        held = self.marks[lines.start : min(lines.stop, lines.start + _MAX_ENTRY_LINES)] == mark
        marked: list[int] = (np.flatnonzero(held) + lines.start).tolist()
        return marked
