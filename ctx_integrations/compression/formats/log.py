"""Logs, command output and settings: a unit is a line, and an error has its trace as companions."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from weakref import proxy

import numpy as np

from ...lexical.arrays import Flags, Floats
from ..distinct import Distinct
from ..region import MAX_UNFOLDED, Region, Repeats, Role
from ..view import View
from .failures import count_offsets, exit_offsets, failure_strength, reports_failure, reports_success
from .lines import Lines, displayed
from .log_events import Events
from .log_layout import Layout, Mark, split_at_headings
from .log_oddities import odd_numbers, odd_words
from .log_repeats import NOT_OF_SHAPE, NOT_OF_WORDING, line_keys, without_time

_FEW = 4
_MAX_RARE_COUNT = 2
_MAX_CHECKED_FAILURES = 5000
_DIAGNOSTIC_STRENGTH = 0.6
# How much a line tells by its place and its shape alone.
_TAIL_LINES = 7
_RARE, _FIRST_OF_WORDING, _ORDINARY = 0.4, 0.2, 0.02
# Totals are sought among this many of the last lines.
_CLOSING_LINES = 40
_MAX_TOTALS = 3
_MAX_FIRST_LINE_CHARS = 100


class Log(Lines):
    kind = "log"
    _folds = True

    def __init__(self, view: View) -> None:
        super().__init__(displayed(view))
        if self.is_joined:
            self._folds = False
            starts = split_at_headings(self.text, self.starts)
            Region.__init__(self, self.view, starts, np.append(starts[1:] - 1, self.ends[-1]))
        self._distinct = Distinct(self, self.repeats)
        # A cycle would hold the text's copies until the next full collection.
        self._layout = Layout(proxy(self), self._distinct)
        self._events = Events(proxy(self))
        self._contexts: dict[int, list[int]] = {}
        foreign = self._layout.library_lines()
        self.roles[foreign] = np.maximum(self.roles[foreign], Role.ASIDE)

    def context(self, unit: int) -> list[int]:
        if unit not in self._contexts:
            layout = self._layout
            # In a failed test's source, indentation does not say what a line belongs to.
            above = layout.diagnostic(unit) or (
                [] if layout.in_failed_test[unit] else self._events.headers(unit)
            )
            self._contexts[unit] = layout.titles(unit) + layout.section(unit) + above
        return self._contexts[unit]

    def group(self, unit: int) -> Sequence[int]:
        others = self._layout.key_lines(unit) + self._summary
        return [unit, *others] if others else ()

    def companions(self, unit: int) -> list[int]:
        is_failure = reports_failure(self.text_of(unit))
        lines = self._events.companions(unit, is_failure) + ([] if is_failure else self._events.record(unit))
        return [line for line in lines if self.roles.item(line) != Role.ASIDE]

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

    def stands_alone(self, unit: int) -> bool:
        is_part = self._layout.marks.item(unit) in (Mark.ARROW, Mark.QUOTE, Mark.VERDICT)
        return not is_part and self._events.stands_alone(unit)

    @cached_property
    def repeats(self) -> Repeats | None:
        return Repeats.of(line_keys(self.text, self.size, NOT_OF_SHAPE)) if self._folds else None

    def failures(self) -> Floats:
        distinct, layout = self._distinct, self._layout
        if self.repeats and distinct.text is not self.text and len(counts := count_offsets(distinct.text)):
            # "0 errors" has the shape of "3 errors", so one of them cannot stand for the other.
            is_count = np.zeros(len(distinct.starts), bool)
            is_count[distinct.starts.searchsorted(counts, "right") - 1] = True
            is_count = is_count[distinct.of_unit]
            distinct = Distinct(
                self, Repeats.of(np.where(is_count, np.arange(self.size), self.repeats.first))
            )
        strength = failure_strength(distinct.text, distinct.starts)
        for line in np.flatnonzero(strength)[-_MAX_CHECKED_FAILURES:].tolist():
            strength[line] *= not reports_success(distinct.text_of(line))
        strength = strength[distinct.of_unit]
        strength[(layout.marks == Mark.DIAGNOSTIC) & (strength == 0)] = _DIAGNOSTIC_STRENGTH
        _, total, before = self._wordings
        strength[((total > MAX_UNFOLDED) & (total - before > 1)) | (layout.marks == Mark.QUOTE)] = 0.0
        return np.where(layout.in_failed_test, layout.marks == Mark.VERDICT, strength)

    def exits(self) -> Flags:
        exits = np.zeros(self.size, bool)
        exits[self.starts.searchsorted(exit_offsets(self.text), "right") - 1] = True
        return exits

    def prominence(self) -> Floats:
        if self.repeats is None:
            return super().prominence()
        _, total, before = self._wordings
        prominence: Floats = np.where(before == 0, _FIRST_OF_WORDING, _ORDINARY * (total <= MAX_UNFOLDED))
        # Being rare says more, the fewer lines are.
        rare = total <= _MAX_RARE_COUNT
        prominence[rare] += (_RARE - _FIRST_OF_WORDING) * (1 - rare.mean())
        for place, unit in enumerate(np.flatnonzero(self.ends > self.starts)[::-1][:_TAIL_LINES], 1):
            # The last record of a list is no summary, and its values would pass for the matching one's.
            if total[unit] - before[unit] <= _MAX_RARE_COUNT and self.stands_alone(unit):
                prominence[unit] = max(prominence[unit], place**-0.5)
        odd = odd_words(self._distinct)[self._distinct.of_unit] * (self.repeats.before == 0)
        np.maximum(prominence, np.maximum(odd, odd_numbers(self, self.repeats, MAX_UNFOLDED)), out=prominence)
        return prominence

    @cached_property
    def _summary(self) -> list[int]:
        """The totals at the end, and a first line that says what all is about, such as the branch."""
        total = self._wordings.total
        closing = range(self.size)[-_CLOSING_LINES:]
        totals = [line for line in closing if total.item(line) <= _FEW and self._layout.is_totals(line)]
        first = self.text_of(0)
        is_title = total[0] == 1 and len(first) <= _MAX_FIRST_LINE_CHARS and without_time(first) == first
        return totals[-_MAX_TOTALS:] + [0] * bool(is_title and self.stands_alone(0))

    @cached_property
    def _wordings(self) -> Repeats:
        if not self._folds:
            return Repeats.of(np.arange(self.size))
        distinct = self._distinct
        return Repeats.of(line_keys(distinct.text, len(distinct.starts), NOT_OF_WORDING)[distinct.of_unit])


class Inventory(Log):
    """A list of like things, such as changed files. Their order counts, and their words report no failure."""

    _folds = False

    def companions(self, unit: int) -> list[int]:
        return []

    def failures(self) -> Floats:
        return np.zeros(self.size)


class History(Inventory):
    """Commits, newest first. Each line comes with its commit's hash and subject."""

    def context(self, unit: int) -> list[int]:
        return self._layout.titles(unit)

    def group(self, unit: int) -> Sequence[int]:
        return [unit, *self._layout.key_lines(unit)]

    def companions(self, unit: int) -> list[int]:
        """Who wrote the commit, and when."""
        titles = self.context(unit)
        return list(range(titles[0] + 1, titles[-1] - 1)) if titles else []

    def prominence(self) -> Floats:
        return np.where(self._layout.marks == Mark.COMMIT, 1.0, _FIRST_OF_WORDING)


class Settings(Log):
    """Equal lines of two records are no repeats, and the last line is no summary."""

    _folds = False

    def group(self, unit: int) -> Sequence[int]:
        return ()
