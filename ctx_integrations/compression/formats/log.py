"""Logs, command output and settings: a unit is a line, and an error has its trace as companions."""

import re
from collections.abc import Hashable
from functools import cached_property

import numpy as np

from ...lexical.arrays import Flags, Floats
from ..region import MAX_UNFOLDED, Region, Repeats
from ..view import View
from .failures import FAILED, exit_offsets, failure_strength, reports_failure, reports_success
from .lines import Lines, Sample, displayed
from .log_events import Events
from .log_numbers import odd_numbers
from .log_repeats import shapes, without_time, wordings
from .sentences import reads_as_prose
from .table_layouts import label_and_figures

_FEW = 4
_MAX_RARE_COUNT = 2
_RARE_SHARE = 0.005
_MAX_CHECKED_FAILURES = 400
# How much a line tells by its place and its shape alone.
_TAIL = (1.0, 0.7, 0.6, 0.4, 0.4, 0.3, 0.3)
_RARE, _FIRST_OF_SHAPE, _ORDINARY = 0.4, 0.2, 0.02

_MIN_LOG_SHARE = 0.4
_MAX_PROSE_SHARE = 0.5
_MAX_DISTINCT_SHARE = 0.5
_MIN_REPEATING_LINES = 20

_TIME = re.compile(r":\d\d:\d\d")
_LOG_LINE = re.compile(
    r"\W{0,3}(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL)\b|[\w./\\\-]++(?<!\d):\d++[:-]"
    r"|\s++(?:at [\w$.<>/]++ ?\(|File \")|\d++[:-](?!\d)|[\d\-/:., ]++(?:TRACE|DEBUG|INFO|WARN|ERROR|FATAL)"
)
# What programs print and people seldom write: paths, flags, versions, hashes, prompts and marks.
_MACHINE_LINE = re.compile(
    r"\w[/\\][\w.\-]++[/\\.]\w| --?[a-zA-Z]|[a-z]=\S|::|\d\.\d++\.\d|[a-z]_[a-z]"
    r"|\b(?=[a-f]*+\d)[0-9a-f]{7,40}\b(?<!\d{7})"
    r"|\w\.(?:py|js|ts|rs|go|c|h|java|rb|json|yml|txt|md)\b|\.\.\. ?\w++$"
    r"|^\s*+(?:[$>~✓✔✗✘×] |=>|[=_\-]{4,}+ \S|\[\w++\] |E {2}|Author: |Date: )"
)
_SETTING = re.compile(r"\s++(?:- )?[\w.\-]++:(?: |$)|[a-z_.\-]++:$|\s*+[\w.\-]++ ?= ?\S|\s++\"[^\"]++\": ")
_DIGITS = dict.fromkeys(b"0123456789")


def read_log(sample: Sample) -> Region | None:
    """A log by its times and levels."""
    is_log = sample.share(lambda line: _TIME.search(line, 0, 80) or _LOG_LINE.match(line)) >= _MIN_LOG_SHARE
    return Log(sample.view) if is_log else None


def read_output(sample: Sample) -> Region | None:
    """Settings, and what a command printed: lines that repeat, or that are full of a machine's words."""
    if sample.share(_SETTING.match) >= _MIN_LOG_SHARE:
        return Log(sample.view, folds=False)
    if "\x1b[" in sample.text:
        return Log(sample.view)
    lines = sample.lines
    if sample.share_of_chars(reads_as_prose) >= _MAX_PROSE_SHARE:
        return None
    if sample.share(lambda line: len(label_and_figures(line)[1]) > 1) >= _MIN_LOG_SHARE:
        return None  # a table's rows differ only in their numbers too
    distinct = {line.translate(_DIGITS) for line in lines}
    repeats = len(lines) >= _MIN_REPEATING_LINES and len(distinct) < _MAX_DISTINCT_SHARE * len(lines)
    # Cells on lines of their own, as a PDF gives them, repeat too.
    repeats = repeats and sample.share(lambda line: " " in line.strip()) >= _MIN_LOG_SHARE
    return Log(sample.view) if repeats or sample.share(_MACHINE_LINE.search) >= _MIN_LOG_SHARE else None


class Log(Lines):
    kind = "log"

    def __init__(self, view: View, folds: bool = True) -> None:
        super().__init__(displayed(view))
        # Joined lines have no shapes to compare.
        self._folds = folds and self.size >= self.text.count("\n")
        self._events = Events(self)

    def context(self, unit: int) -> list[int]:
        return self._events.headers(unit)

    def companions(self, unit: int) -> list[int]:
        if reports_failure(self.text_of(unit)):
            return self._events.companions(unit, self._is_rare)
        return self._events.companions(unit, None) + self._events.record(unit)

    def gist(self, unit: int) -> Hashable | None:
        if self.repeats is None:
            return None
        line = self.text_of(unit)
        untimed = without_time(line)
        _, total, before = (column.item(unit) for column in self.repeats)
        # The time matters for each of a few like events, and for the first and last of many.
        if untimed != line and (total <= _FEW or before in (0, total - 1)):
            return None
        return untimed, *self.context(unit)

    @cached_property
    def repeats(self) -> Repeats | None:
        return Repeats.of(shapes(self.text, self.size)) if self._folds else None

    @cached_property
    def _wordings(self) -> Repeats:
        return Repeats.of(wordings(self.text, self.size) if self._folds else np.arange(self.size))

    def failures(self) -> Floats:
        strength = failure_strength(self.text, self.starts, self._distinct_lines())
        _, total, before = self._wordings
        strength[(total > MAX_UNFOLDED) & (total - before > 1)] = 0.0
        for unit in np.flatnonzero(strength >= FAILED)[-_MAX_CHECKED_FAILURES:].tolist():
            strength[unit] *= not reports_success(self.text_of(unit))
        return strength

    def exits(self) -> Flags:
        exits = np.zeros(self.size, bool)
        exits[self.starts.searchsorted(exit_offsets(self.text), "right") - 1] = True
        return exits

    def stands_alone(self, unit: int) -> bool:
        return self._events.stands_alone(unit)

    def prominence(self) -> Floats:
        if self.repeats is None:
            return super().prominence()
        _, total, before = self._wordings
        prominence = np.where(before == 0, _FIRST_OF_SHAPE, _ORDINARY * (total <= MAX_UNFOLDED))
        # Being rare says more, the fewer lines are.
        rare = total <= _MAX_RARE_COUNT
        prominence[rare] += (_RARE - _FIRST_OF_SHAPE) * (1 - rare.mean())
        for unit, worth in zip(np.flatnonzero(self.ends > self.starts)[::-1], _TAIL, strict=False):
            # The last record of a list is no summary, and its values would pass for the matching one's.
            if total[unit] - before[unit] <= _MAX_RARE_COUNT and self.stands_alone(unit):
                prominence[unit] = max(prominence[unit], worth)
        return np.maximum(prominence, odd_numbers(self, self.repeats, MAX_UNFOLDED))

    def _distinct_lines(self) -> str | None:
        if self.repeats is None:
            return None
        firsts = np.flatnonzero(self.repeats.before == 0)
        return "\n".join(map(self.text_of, firsts.tolist())) if 2 * len(firsts) < self.size else None

    def _is_rare(self, unit: int) -> bool:
        return bool(self._wordings.total[unit] <= max(_MAX_RARE_COUNT, self.size * _RARE_SHARE))
