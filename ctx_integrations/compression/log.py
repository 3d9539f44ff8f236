"""Logs, command output and other lines: matches, failures with their traces, the tail, one of each repeat."""

import heapq
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

import numpy as np

from ..lexical.rewriting import Floats, Ints
from ..lexical.scanning import scan
from .document import Offer, best_first
from .events import Events
from .failures import asks_about_failure, failure_strength, reports_success, without_framing
from .lines import Lines
from .relevance import ASKED_FAILURE, DECISIVE, FILLER_BELOW, UNASKED_FAILURE, as_priority, either
from .repeats import DIGITS, DIGITS_AND_HEX, Novelty, line_shapes, occurrences, without_time

# Priorities, on the scale where the best match for a telling query is 1.
_TAIL = (0.97, 0.6, 0.5, 0.3, 0.3, 0.25, 0.25, 0.2, 0.2, 0.2)
_UNASKED_TAIL_SHARE = 0.6
_RARE = 0.3
_FIRST_OF_SHAPE = 0.12
_FILLER = 0.01
# A line keeps this share of its priority for each doubling of the like lines before it.
_REPEAT_DECAY = 0.75
# About this many like matches are all worth showing.
_FEW_MATCHES = 4
_TRACE_DECAY = 0.975
# The last failure is usually the one that ended the run; the earliest keeps this share.
_EARLY_FAILURE_SHARE = 0.8
_RECENT_FAILURES = 20
_LONG_LINE_CHARS = 120
_LENGTH_PENALTY = 0.1

_MAX_RARE_COUNT = 2
_MAX_EVENTS = 200
_MIN_NOTED_REPEATS = 2
# A count that needs a line of its own has to be worth it.
_MIN_NOTED_ALONE = 10


class Log(Lines):
    def offers(self) -> Iterator[Offer]:
        seen: set[tuple[str, ...]] = set()
        for number, priority in self._with_companions(self._candidates()):
            if self.line(number).strip():
                headers = self._events.headers(number)
                gist = tuple(without_time(self.line(line)) for line in (number, *headers[:1]))
                if gist not in seen:
                    seen.add(gist)
                    yield Offer(self, priority, self.span(number), tuple(map(self.span, headers)))

    def notes(self, runs: list[tuple[int, int]]) -> dict[int, str]:
        total = self._repeats[0]
        shown = [
            number
            for first, last in runs
            for number in range(first, last + 1)
            if total[number] > _MIN_NOTED_REPEATS
        ]
        kin = self._kinship[shown].tolist()
        times_shown = Counter(kin)
        before_gap = {last for _, last in runs if last + 1 < self.count}
        noted: dict[int, tuple[int, str]] = {}
        for number, shape in sorted(zip(shown, kin, strict=True), key=lambda pair: pair[0] not in before_gap):
            more = total[number] - times_shown[shape]
            enough = _MIN_NOTED_REPEATS if number in before_gap else _MIN_NOTED_ALONE
            if shape not in noted and more >= enough and self.line(number).strip():
                noted[shape] = number, f"{more} more like the line above in all"
        return dict(noted.values())

    @cached_property
    def _events(self) -> Events:
        return Events(self)

    @cached_property
    def _relevance(self) -> Floats:
        return as_priority(scan(without_framing(self.query), self.text).per_unit(self.starts).coverage())

    @cached_property
    def _kinship(self) -> Ints:
        """Lines are repeats where they differ only in numbers, and the query does not tell them apart."""
        return line_shapes(self.text, self.count, DIGITS) ^ (self._relevance * 1e6).astype(np.int64)

    @cached_property
    def _repeats(self) -> tuple[Ints, Ints]:
        return occurrences(self._kinship)

    @cached_property
    def _likeness(self) -> tuple[Ints, Ints]:
        return occurrences(line_shapes(self.text, self.count, DIGITS_AND_HEX))

    @cached_property
    def _failures(self) -> Floats:
        return failure_strength(self.text, self.starts)

    def _candidates(self) -> Iterator[tuple[int, float]]:
        total, before = self._repeats
        # Of like matches the first and the latest come first.
        turn = np.minimum(2 * before, 2 * (total - before) - 1)
        matches = self._relevance * _REPEAT_DECAY ** np.log2(1 + (turn / _FEW_MATCHES) ** 2)
        asked = asks_about_failure(self.query) or not matches.any()
        # Good matches may fill the budget before the log's shape has to be looked at.
        early = (matches > 0.97 if asked else matches > _TAIL[0] * _UNASKED_TAIL_SHARE) & (not asked)
        yield from ((number, matches[number]) for number in best_first(matches * early))
        priority = np.maximum(either(matches, self._failure_priority(asked)), self._shape_priority(asked))
        priority[early] = 0.0
        if matches.max() >= DECISIVE:
            priority[priority < FILLER_BELOW] = 0.0
        yield from ((number, priority[number]) for number in best_first(priority))

    def _failure_priority(self, asked: bool) -> Floats:
        total, before = self._likeness
        priority = self._failures * (ASKED_FAILURE if asked else UNASKED_FAILURE)
        failed = np.flatnonzero(priority)
        later = np.arange(len(failed))[::-1]
        length = np.maximum((self.ends - self.starts)[failed] / _LONG_LINE_CHARS, 1.0)
        priority[failed] *= (
            (_EARLY_FAILURE_SHARE + (1 - _EARLY_FAILURE_SHARE) / (1 + later / _RECENT_FAILURES))
            * _REPEAT_DECAY ** np.log2((total - before)[failed])
            / length**_LENGTH_PENALTY
        )
        for number in islice(best_first(priority), _MAX_EVENTS):
            priority[number] *= not reports_success(self.line(number))
        return priority

    def _shape_priority(self, asked: bool) -> Floats:
        total, before = self._likeness
        rare = total <= _MAX_RARE_COUNT
        priority = np.where(before == 0, _FIRST_OF_SHAPE, _FILLER)
        # Being rare says more, the fewer lines are.
        priority[rare] += (_RARE - _FIRST_OF_SHAPE) * (1 - rare.mean())
        last_lines = np.flatnonzero(self.ends > self.starts)[::-1][: len(_TAIL)]
        tail = np.array(_TAIL[: len(last_lines)]) * (1.0 if asked else _UNASKED_TAIL_SHARE)
        priority[last_lines] = np.maximum(
            priority[last_lines], tail * _REPEAT_DECAY ** np.log2(total - before)[last_lines]
        )
        return priority

    def _with_companions(self, candidates: Iterator[tuple[int, float]]) -> Iterator[tuple[int, float]]:
        """The candidates, each followed by its trace, and those much like an earlier one held back."""
        waiting: list[tuple[float, int]] = []
        novelty = Novelty()
        events = 0
        for number, priority in candidates:
            while waiting and -waiting[0][0] >= priority:
                negative, other = heapq.heappop(waiting)
                novelty.add(self.line(other))
                yield other, -negative
            if events < _MAX_EVENTS and priority >= FILLER_BELOW:
                events += 1
                priority *= novelty.share(self.line(number))
                failed = failure_strength(self.line(number), _ONE_UNIT)[0] > 0.5
                companions = self._events.companions(number, self._is_rare if failed else None)
                for step, other in enumerate(companions, 1):
                    heapq.heappush(waiting, (-priority * _TRACE_DECAY**step, other))
            heapq.heappush(waiting, (-priority, number))
        yield from ((number, -negative) for negative, number in sorted(waiting))

    def _is_rare(self, number: int) -> bool:
        return bool(self._likeness[0][number] <= max(_MAX_RARE_COUNT, self.count * 0.005))


_ONE_UNIT = np.zeros(1, np.int64)
