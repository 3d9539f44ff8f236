"""Which lines of a log belong together: a trace with its error, a line with what it stands under."""

import re
from collections.abc import Callable
from functools import cached_property
from itertools import islice

from ..region import Region
from .failures import reports_failure, reports_success
from .lines import indent, less_indented
from .log_layout import RUNNER_PREFIX

_MAX_TRACE_LINES = 200
_MAX_DETAIL_LINES = 5
_MAX_SIBLING_LINES = 6
_MAX_RECORD_LINES = 16
_MAX_LOOK_BACK = 200
_OPENING_LINES = 20
_READ_CHARS = 300

_RUNNER_PREFIX = re.compile(RUNNER_PREFIX)
_TRACE_LINE = re.compile(
    r"\s++\S|Caused by|E {2}|> |\d++ ++\||help: |goroutine \d|stack backtrace"
    r"|[\w.$]++(?<=Error):|[\w.$]++(?<=Exception)(?::|$)"
)
_PYTHON_TRACE = "Traceback (most"
_FIELD = re.compile(r"\s++(?:at |File \"|\"?[\w.\-]++\"?: ?|[{}\[\]])")
_STANDS_FOR_ITSELF = re.compile(r"\d\d:\d\d:\d\d|\b(?:TRACE|DEBUG|INFO|WARN|ERROR)\b|^[\w./\\\-]++:\d++:")
_PART_OF_RECORD = re.compile(r"[<)\]}`]|\[\[|---|commit \w++$|[\w.\-]++(?::\s++| ?= ?)\S++$|(?:Author|Date):")
_ROUTINE = re.compile(r".{0,60}?\b(?:TRACE|DEBUG|INFO)\b")
_RECORD_END = re.compile(r"\s*+$|---|\[\[?[\w .\-]++\]\]?$|</?(?:tr|item|li|entry)>")
_SECTION = re.compile(r"\[[\w .\-\"/:]+\]$")
_NUMBERED_MATCH = re.compile(r"\d++[:-]")
_FILE_HEADING = re.compile(r"(?=.*[./])[\w./\\\-]++$")


class Events:
    def __init__(self, log: Region) -> None:
        self._log = log
        self._bodies: dict[int, str] = {}

    def companions(self, number: int, is_detail: Callable[[int], bool] | None) -> list[int]:
        """The lines that go with this one, the most telling first. `is_detail` is given for a failure."""
        body, count = self._body(number), self._log.size
        depth = indent(body)
        if _PYTHON_TRACE in self._body(min(number + 1, count - 1)) and number + 1 < count:
            return [number + 1, *self.companions(number + 1, None)] if _PYTHON_TRACE not in body else []
        if _PYTHON_TRACE in body:
            # Python writes the error after its trace, and the frame nearest to it last.
            frames = self._run(range(number + 1, count), _is_indented)
            return [*range(number + len(frames) + 1, count)[:1], *reversed(frames)]
        above = self._run(range(number - 1, -1, -1), _is_indented) if depth or is_detail else []
        opening = number - len(above) - 1
        if opening >= 0 and _PYTHON_TRACE in self._body(opening):
            return [opening, *self.companions(opening, None)]
        below = self._run(
            range(number + 1, count),
            lambda line: bool(_TRACE_LINE.match(line)) and (not depth or indent(line) > depth),
            across_blanks=is_detail is not None,
        )
        if below:
            return below
        if is_detail:
            return self._details(number, is_detail)
        return self._siblings(number, depth) if depth and (_FIELD.match(body) or "=" in body) else []

    def headers(self, number: int) -> list[int]:
        """The lines that say what this one belongs to: less indented ones, a section, a file's name."""
        body = self._body(number)
        headers = list(less_indented(self._body, number))
        heading = _FILE_HEADING if _NUMBERED_MATCH.match(body) else _SECTION if "=" in body else None
        if heading and self._has_headings:
            above = range(number - 1, max(number - _MAX_LOOK_BACK, -1), -1)
            headers += islice((line for line in above if heading.match(self._body(line))), 1)
        return headers

    def stands_alone(self, number: int) -> bool:
        """Whether the line is a message of its own, and not one field of a record or one frame of a trace."""
        body = self._body(number)
        if _is_indented(body):
            return reports_success(body)
        opens_record = number + 1 < self._log.size and _FIELD.match(self._body(number + 1))
        is_part = opens_record or (_PART_OF_RECORD.match(body) and not reports_failure(body))
        return bool(body) and not is_part

    def record(self, number: int) -> list[int]:
        """The rest of the short block that holds the line, nearest first; failing that, the next line."""
        if _STANDS_FOR_ITSELF.search(self._log.text_of(number), 0, _READ_CHARS):
            return []
        # Of indented text, the record is the block of the line that it stands under.
        anchor = [number, *self.headers(number)][-1]
        lines: list[int] = []
        for side in (range(anchor + 1, self._log.size), range(anchor - 1, -1, -1)):
            run = self._run(side[: _MAX_RECORD_LINES + 1], lambda line: not _RECORD_END.match(line))
            if len(run) > _MAX_RECORD_LINES:
                return [] if anchor != number else list(range(number + 1, self._log.size)[:1])
            lines += run
        return sorted(lines, key=lambda other: abs(other - number))

    def _details(self, number: int, is_detail: Callable[[int], bool]) -> list[int]:
        details = []
        for below in range(number + 1, min(number + 1 + _MAX_DETAIL_LINES, self._log.size)):
            if self._body(below).strip():
                if not is_detail(below) or _ROUTINE.match(self._body(below)):
                    break
                details.append(below)
        return details

    def _siblings(self, number: int, depth: int) -> list[int]:
        """The other fields of an indented record, nearest first."""
        reach = range(number + 1, self._log.size), range(number - 1, -1, -1)
        sides = (self._run(side[:_MAX_SIBLING_LINES], lambda line: indent(line) >= depth) for side in reach)
        return sorted((other for side in sides for other in side), key=lambda other: abs(other - number))

    def _run(self, numbers: range, belongs: Callable[[str], bool], across_blanks: bool = False) -> list[int]:
        run = []
        for number in numbers[:_MAX_TRACE_LINES]:
            if not belongs(self._body(number)) and not (
                across_blanks and self._is_inner_blank(number, belongs)
            ):
                break
            run.append(number)
        return run

    def _is_inner_blank(self, number: int, belongs: Callable[[str], bool]) -> bool:
        return (
            not self._body(number).strip() and number + 1 < self._log.size and belongs(self._body(number + 1))
        )

    def _body(self, number: int) -> str:
        if number not in self._bodies:
            start, end = self._log.starts.item(number), self._log.ends.item(number)
            line = self._log.text[start : min(end, start + _READ_CHARS)]
            prefix = _RUNNER_PREFIX.match(line)
            self._bodies[number] = line[prefix.end() :] if prefix else line
        return self._bodies[number]

    @cached_property
    def _has_headings(self) -> bool:
        opening = map(self._body, range(min(self._log.size, _OPENING_LINES)))
        return any(_SECTION.match(line) or _FILE_HEADING.match(line) for line in opening)


def _is_indented(line: str) -> bool:
    return line[:1].isspace()
