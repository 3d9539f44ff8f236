"""Which lines of a log belong together: a trace with its error, a line with what it stands under."""

import re
from collections.abc import Callable
from itertools import takewhile

from .failures import reports_failure, reports_success
from .lines import Lines, indent, less_indented
from .log_layout import RUNNER_PREFIX

_MAX_TRACE_LINES = 200
_MAX_SIBLING_LINES = 6
_MAX_RECORD_LINES = 16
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
_RECORD_END = re.compile(r"\s*+$|---|\[\[?[\w .\-]++\]\]?$|</?(?:tr|item|li|entry)>")


class Events:
    def __init__(self, log: Lines) -> None:
        self._log = log
        self._bodies: dict[int, str] = {}

    def companions(self, number: int, is_failure: bool = False) -> list[int]:
        """The lines that go with this one, the most telling first."""
        body, count = self._body(number), self._log.size
        depth = indent(body)
        if _PYTHON_TRACE in self._body(min(number + 1, count - 1)) and number + 1 < count:
            return [number + 1, *self.companions(number + 1)] if _PYTHON_TRACE not in body else []
        if _PYTHON_TRACE in body:
            # Python writes the error after its trace, and the frame nearest to it last.
            frames = self._run(range(number + 1, count), _is_indented)
            return [*range(number + len(frames) + 1, count)[:1], *reversed(frames)]
        above = self._run(range(number - 1, -1, -1), _is_indented) if depth or is_failure else []
        opening = number - len(above) - 1
        if opening >= 0 and _PYTHON_TRACE in self._body(opening):
            return [opening, *self.companions(opening)]
        below = self._run(
            range(number + 1, count),
            lambda line: (
                _TRACE_LINE.match(line) and (not depth or indent(line) > depth)
                if line.strip()
                else is_failure
            ),
        )
        if below:
            return below
        return self._siblings(number, depth) if depth and (_FIELD.match(body) or "=" in body) else []

    def headers(self, number: int) -> list[int]:
        """The less indented lines that this one stands under, nearest first."""
        headers = list(less_indented(self._body, number))
        top = [number, *headers][-1]
        # Reading all lines is slow, so that is left for a header that is far above.
        return headers + (Lines.context(self._log, top) if _is_indented(self._log.text_of(top)) else [])

    def stands_alone(self, number: int) -> bool:
        """Whether the line is a message of its own, and not one field of a record or one frame of a trace."""
        body = self._body(number)
        if _is_indented(body):
            return reports_success(body)
        return bool(body) and (not _PART_OF_RECORD.match(body) or reports_failure(body))

    def record(self, number: int) -> list[int]:
        """The rest of the short block that holds the line, nearest first."""
        if _STANDS_FOR_ITSELF.search(self._log.text_of(number), 0, _READ_CHARS):
            return []
        # Of indented text, the record is the block of the line that it stands under.
        anchor = [number, *self.headers(number)][-1]
        lines: list[int] = []
        for side in (range(anchor + 1, self._log.size), range(anchor - 1, -1, -1)):
            run = self._run(side[: _MAX_RECORD_LINES + 1], lambda line: not _RECORD_END.match(line))
            if len(run) > _MAX_RECORD_LINES:
                return []
            lines += run
        return sorted(lines, key=lambda other: abs(other - number))

    def _siblings(self, number: int, depth: int) -> list[int]:
        """The other fields of an indented record, nearest first."""
        reach = range(number + 1, self._log.size), range(number - 1, -1, -1)
        sides = (self._run(side[:_MAX_SIBLING_LINES], lambda line: indent(line) >= depth) for side in reach)
        return sorted((other for side in sides for other in side), key=lambda other: abs(other - number))

    def _run(self, numbers: range, belongs: Callable[[str], object]) -> list[int]:
        return list(takewhile(lambda number: belongs(self._body(number)), numbers[:_MAX_TRACE_LINES]))

    def _body(self, number: int) -> str:
        if number not in self._bodies:
            start, end = self._log.starts.item(number), self._log.ends.item(number)
            line = self._log.text[start : min(end, start + _READ_CHARS)]
            prefix = _RUNNER_PREFIX.match(line)
            self._bodies[number] = line[prefix.end() :] if prefix else line
        return self._bodies[number]


def _is_indented(line: str) -> bool:
    return line[:1].isspace()
