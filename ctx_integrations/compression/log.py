"""Logs, command output and other lines: matches, failures with their traces, the tail, one of each repeat."""

import re
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ..lexical.rewriting import Floats, Ints
from ..lexical.scanning import scan
from .document import Offer, Span, best_first
from .failures import asks_about_failure, failure_strength, reports_success
from .lines import Lines
from .relevance import ASKED_FAILURE, DECISIVE, FILLER_BELOW, UNASKED_FAILURE, as_priority, either
from .repeats import DIGITS, DIGITS_AND_HEX, line_shapes, occurrences, without_time

# Priorities, on the scale where the best match for a telling query is 1.
_TAIL = (0.97, 0.6, 0.5, 0.3, 0.3, 0.25, 0.25, 0.2, 0.2, 0.2)
_UNASKED_TAIL_SHARE = 0.6
_RARE = 0.25
_FIRST_OF_SHAPE = 0.12
_FILLER = 0.01
_NEIGHBOUR_SHARE = 0.5
# Each earlier line of the same shape, and each earlier line of the same trace, takes this much off.
_REPEAT_DECAY = 0.8
_TRACE_DECAY = 0.985
_LONG_LINE_CHARS = 200

_MAX_EVENTS = 200
_MAX_TRACE_LINES = 200
_DETAIL_LINES = 3
_MAX_RARE_COUNT = 2
_MIN_NOTED_REPEATS = 2
_MAX_LOOK_BACK = 200

# What a CI runner or a container puts before every line of the program's own output.
_RUNNER_PREFIX = re.compile(r"(?:[^\t]{0,80}\t){0,2}\[?\d{4}-\d\d-\d\dT[\d:.]{8,20}Z\]? |[\w.\-]{1,40} +\| ")
_TRACE_LINE = re.compile(r"\s+\S|Caused by|During handling|The above exception|E {2,}|> |goroutine \d|stack backtrace")
_SECTION = re.compile(r"\[[\w .\-\"/:]+\]$|==> .* <==$")
_NUMBERED_MATCH = re.compile(r"\d+[:-]")
_FILE_HEADING = re.compile(r"[\w./\\\-]+[./][\w\-]+$")


class Log(Lines):
    def offers(self) -> Iterator[Offer]:
        seen: set[str] = set()
        for number, priority in self._lines_best_first():
            line = self.line(number)
            if line.strip():
                context = self._headers(number)
                gist = "\n".join([without_time(line), *(self.text[start:end] for start, end in context[:1])])
                if gist not in seen:
                    seen.add(gist)
                    yield Offer(self, priority, self.span(number), context)

    def _lines_best_first(self) -> Iterator[tuple[int, float]]:
        matches = self._relevance * _REPEAT_DECAY ** np.log2(1 + self._repeats[1])
        asked = asks_about_failure(self.query) or self._relevance.max() < UNASKED_FAILURE
        if not asked:
            for number in best_first(np.where(matches >= DECISIVE, matches, 0.0)):
                yield number, matches[number]
        priority = self._with_shape(matches, asked)
        if self._relevance.max() >= DECISIVE:
            priority[priority < FILLER_BELOW] = 0.0
        for number in best_first(priority):
            yield number, priority[number]

    @cached_property
    def _relevance(self) -> Floats:
        return as_priority(scan(self.query, self.text).per_unit(self.starts).coverage())

    @cached_property
    def _kinship(self) -> Ints:
        """Lines are repeats where they differ only in numbers, and the query does not tell them apart."""
        return line_shapes(self.text, self.count, DIGITS) ^ (self._relevance * 1e6).astype(np.int64)

    @cached_property
    def _repeats(self) -> tuple[Ints, Ints]:
        return occurrences(self._kinship)

    def _with_shape(self, matches: Floats, asked: bool) -> Floats:
        total, before = occurrences(line_shapes(self.text, self.count, DIGITS_AND_HEX))
        rare = total <= _MAX_RARE_COUNT
        shape = np.where(before == 0, _FIRST_OF_SHAPE, _FILLER * (total <= _MAX_RARE_COUNT))
        shape[rare] = _FIRST_OF_SHAPE + (_RARE - _FIRST_OF_SHAPE) * (1 - rare.mean())
        failures = failure_strength(self.text, self.starts) * (ASKED_FAILURE if asked else UNASKED_FAILURE)
        failures *= _REPEAT_DECAY ** np.log2(1 + before)
        if asked:
            # "Why did the build fail" is not a search for the word "build".
            matches = matches * np.where(failures > 0, 1.0, np.maximum(matches, 0.6))
        # A long line takes the room of several.
        failures /= np.maximum((self.ends - self.starts) / _LONG_LINE_CHARS, 1.0) ** 0.1
        priority: Floats = either(matches, failures)
        heads = [number for number, _ in zip(best_first(priority), range(_MAX_EVENTS), strict=False)]
        lent = np.zeros(self.count)
        for number in heads:
            if failures[number] and reports_success(self.line(number)):
                priority[number], failures[number] = matches[number], 0.0
            for step, other in enumerate(self._rest_of_event(number, failures[number] > 0, rare), 1):
                lent[other] = max(lent[other], priority[number] * _TRACE_DECAY**step)
        filled = np.flatnonzero(self.ends > self.starts)[::-1][: len(_TAIL)]
        tail = np.array(_TAIL[: len(filled)]) * (1.0 if asked else _UNASKED_TAIL_SHARE)
        lent[filled] = np.maximum(lent[filled], tail)
        return np.maximum(np.maximum(priority, lent), shape)

    def _rest_of_event(self, number: int, failed: bool, rare: "np.ndarray") -> list[int]:
        """The lines that go with this one, the most telling first: its trace, or a failure's details."""
        body = self._body(number)
        if failed and number and _TRACE_LINE.match(self._body(number - 1)) and not body[:1].isspace():
            # Python writes the trace first, and the frame nearest the error last.
            above = self._while(range(number - 1, -1, -1), lambda line: line[:1].isspace())
            if above and above[-1] and self._body(above[-1] - 1).startswith("Traceback"):
                return [above[-1] - 1, *above]
        depth = _indent(body)
        below = self._while(
            range(number + 1, self.count),
            lambda line: bool(_TRACE_LINE.match(line)) and (not depth or _indent(line) > depth),
        )
        if body.startswith("Traceback"):
            return [*range(number + len(below) + 1, self.count)[:1], *reversed(below)]
        if failed and not below:
            for other in range(number + 1, min(number + 1 + _DETAIL_LINES, self.count)):
                if not rare[other]:
                    break
                below.append(other)
        return below

    def _while(self, numbers: range, belongs) -> list[int]:
        run = []
        for number in numbers[:_MAX_TRACE_LINES]:
            if not belongs(self._body(number)):
                break
            run.append(number)
        return run

    def _body(self, number: int) -> str:
        line = self.text[self.starts[number] : min(self.ends[number], self.starts[number] + 300)]
        prefix = _RUNNER_PREFIX.match(line)
        return line[prefix.end() :] if prefix else line

    def _headers(self, number: int) -> tuple[Span, ...]:
        """The lines that say what this one belongs to: less indented ones, a section, a file's name."""
        body = self._body(number)
        depth = _indent(body)
        heading = _FILE_HEADING if _NUMBERED_MATCH.match(body) else _SECTION if "=" in body else None
        headers = []
        for above in range(number - 1, max(number - _MAX_LOOK_BACK, -1), -1):
            if not depth and not (heading and self._has_headings):
                break
            line = self._body(above)
            if heading and heading.match(line):
                return (*headers, self.span(above))
            if line.strip() and _indent(line) < depth:
                depth = _indent(line)
                headers.append(self.span(above))
        return tuple(headers)

    @cached_property
    def _has_headings(self) -> bool:
        first_lines = map(self._body, range(min(self.count, 20)))
        return any(_SECTION.match(line) or _FILE_HEADING.match(line) for line in first_lines)

    def notes(self, runs: list[tuple[int, int]]) -> dict[int, str]:
        total = self._repeats[0]
        ends = [last for _, last in runs if total[last] > _MIN_NOTED_REPEATS]
        if not ends:
            return {}
        shown = np.concatenate([self._kinship[first : last + 1] for first, last in runs]).tolist()
        notes = {}
        for last in ends:
            kin = int(self._kinship[last])
            more = total[last] - shown.count(kin)
            if more >= _MIN_NOTED_REPEATS and self.line(last).strip():
                notes.setdefault(kin, (last, f"{more} more like the line above"))
        return dict(notes.values())


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
