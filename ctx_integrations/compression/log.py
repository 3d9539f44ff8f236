"""Logs, command output and other lines: matches, failures with their traces, the tail, one of each repeat."""

import heapq
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

import numpy as np

from ..lexical.arrays import Floats
from ..lexical.scanning import scan
from .document import Offer, best_first
from .events import Events
from .failures import asks_about_failure, failure_strength, reports_failure, reports_success, without_framing
from .lines import Lines
from .odd_numbers import odd_numbers
from .relevance import ASKED_FAILURE, DECISIVE, FILLER_BELOW, UNASKED_FAILURE, as_priority, either
from .repeats import Groups, Novelty, Shapes, grouped, without_time

# Priorities, on the scale where the best match for a telling query is 1.
_TAIL = (0.97, 0.6, 0.5, 0.3, 0.3, 0.25, 0.25, 0.2, 0.2, 0.2)
_UNASKED_TAIL_SHARE = 0.6
_ODD_NUMBER = 0.65
_RARE = 0.3
_FIRST_OF_SHAPE = 0.12
_FILLER = 0.01
# A line keeps this share of its priority for each doubling of the like lines before it.
_REPEAT_DECAY = 0.75
# About this many like matches are all worth showing.
_FEW_MATCHES = 4
# A larger group of like lines folds into its first and last, and a count.
_MAX_UNFOLDED = 20
# A budget that holds this share of the log has room for lines that differ only in their numbers.
_ROOMY_SHARE = 0.25
_TRACE_DECAY = 0.975
_RECORD_DECAY = 0.93
# The last failure is usually the one that ended the run; the earliest keeps this share.
_EARLY_FAILURE_SHARE = 0.8
_RECENT_FAILURES = 20
_LONG_LINE_CHARS = 120
_LENGTH_PENALTY = 0.1

_MAX_RARE_COUNT = 2
_RARE_SHARE = 0.005
_MAX_EVENTS = 200
_MIN_NOTED_REPEATS = 2
# A count that needs a line of its own has to be worth it.
_MIN_NOTED_ALONE = 10


class Log(Lines):
    def offers(self) -> Iterator[Offer]:
        seen: set[tuple[object, ...]] = set()
        for number, priority in self._with_companions(self._candidates()):
            if self.line(number).strip():
                headers = self._events.headers(number)
                gist = without_time(self.line(number)), *headers
                if gist not in seen or self._time_matters(number):
                    seen.add(gist)
                    yield Offer(self, priority, self.span(number), tuple(map(self.span, headers)))

    def _time_matters(self, number: int) -> bool:
        """Of a match that recurs at other times: each of a few, and the first and last of many."""
        _, total, before = (column[number] for column in self._repeats)
        is_timed = without_time(self.line(number)) != self.line(number)
        return bool(
            is_timed and self._relevance[number] and (total <= _FEW_MATCHES or before in (0, total - 1))
        )

    def repeats_omitted(self, runs: list[tuple[int, int]]) -> dict[int, int]:
        total = self._repeats.total
        shown = [
            number
            for first, last in runs
            for number in range(first, last + 1)
            if total[number] > _MIN_NOTED_REPEATS
        ]
        kin = self._repeats.first[shown].tolist()
        times_shown = Counter(kin)
        before_gap = {last for _, last in runs if last + 1 < self.count}
        noted: dict[int, tuple[int, int]] = {}
        # The count goes into a gap's marker where there is one, else after the last line of its kind.
        for number, shape in sorted(
            zip(shown, kin, strict=True),
            key=lambda pair: pair[0] if pair[0] in before_gap else 2 * self.count - pair[0],
        ):
            more = total[number] - times_shown[shape]
            enough = _MIN_NOTED_REPEATS if number in before_gap else _MIN_NOTED_ALONE
            if shape not in noted and more >= enough and self._events.stands_alone(number):
                noted[shape] = number, int(more)
        return dict(noted.values())

    @cached_property
    def _events(self) -> Events:
        return Events(self)

    @cached_property
    def _shapes(self) -> Shapes:
        numbers = scan(self.query.numbers_only(), self.text).offset
        return Shapes(self, self.starts.searchsorted(numbers, "right") - 1)

    @cached_property
    def _relevance(self) -> Floats:
        shapes = self._shapes
        counts = scan(without_framing(self.query), shapes.text).per_unit(shapes.starts)
        return as_priority(counts.coverage(counts.rarity_with(np.bincount(shapes.of_line)))[shapes.of_line])

    @cached_property
    def _repeats(self) -> Groups:
        """Lines are repeats where they differ only in numbers, and the query does not tell them apart."""
        return grouped(self._shapes.without_numbers ^ (self._relevance * 1e6).astype(np.int64))

    def _candidates(self) -> Iterator[tuple[int, float]]:
        relevance = self._relevance
        _, total, before = self._repeats
        # Of like matches the first and the latest come first.
        turn = np.minimum(2 * before, 2 * (total - before) - 1)
        matches = relevance * _REPEAT_DECAY ** np.log2(1 + (turn / _FEW_MATCHES) ** 2)
        crowd = (total > _MAX_UNFOLDED) & (turn > 1)
        matches[crowd] = 0.0
        asked = asks_about_failure(self.query) or not matches.any()
        # Good matches may fill the budget before the log's shape has to be looked at.
        early = (matches > _TAIL[0] * _UNASKED_TAIL_SHARE) & (not asked)
        yield from ((number, matches[number]) for number in best_first(matches * early))
        answered = matches.max() >= DECISIVE
        priority = np.maximum(either(matches, self._failure_priority(asked)), self._tail_priority(asked))
        if asked or not answered:
            priority = np.maximum(priority, self._shape_priority())
        priority[early | (priority < FILLER_BELOW * answered)] = 0.0
        # Where the repeats are what was asked for, they get the room that nothing else wants.
        wanted = crowd & (relevance >= max(relevance.max() * DECISIVE, UNASKED_FAILURE))
        priority[wanted] = np.maximum(priority[wanted], _FILLER * relevance[wanted])
        yield from ((number, priority[number]) for number in best_first(priority))

    def _failure_priority(self, asked: bool) -> Floats:
        _, total, before = self._shapes.without_ids
        priority = failure_strength(self.text, self.starts, self._shapes.text)
        priority[(total > _MAX_UNFOLDED) & (total - before > 1)] = 0.0
        failed = np.flatnonzero(priority)
        later = np.arange(len(failed))[::-1]
        length = np.maximum((self.ends[failed] - self.starts[failed]) / _LONG_LINE_CHARS, 1.0)
        priority[failed] *= (
            (ASKED_FAILURE if asked else UNASKED_FAILURE)
            * (_EARLY_FAILURE_SHARE + (1 - _EARLY_FAILURE_SHARE) / (1 + later / _RECENT_FAILURES))
            * _REPEAT_DECAY ** np.log2(total[failed] - before[failed])
            / length**_LENGTH_PENALTY
        )
        for place in islice(best_first(priority[failed]), _MAX_EVENTS):
            priority[failed[place]] *= not reports_success(self.line(failed[place]))
        return priority

    def _shape_priority(self) -> Floats:
        _, total, before = self._shapes.without_ids
        rare = total <= _MAX_RARE_COUNT
        roomy = self.budget.chars_of(self.text) > _ROOMY_SHARE * len(self.text)
        priority = np.where(before == 0, _FIRST_OF_SHAPE, _FILLER * (roomy | (total <= _MAX_UNFOLDED)))
        # Being rare says more, the fewer lines are.
        priority[rare] += (_RARE - _FIRST_OF_SHAPE) * (1 - rare.mean())
        odd = odd_numbers(self, grouped(self._shapes.without_numbers), _MAX_UNFOLDED)
        return np.maximum(priority, odd * _ODD_NUMBER)

    def _tail_priority(self, asked: bool) -> Floats:
        _, total, before = self._shapes.without_ids
        last_lines = np.flatnonzero(self.ends > self.starts)[::-1][: len(_TAIL)]
        tail = np.array(_TAIL[: len(last_lines)]) * (1.0 if asked else _UNASKED_TAIL_SHARE)
        tail[(total - before)[last_lines] > _MAX_RARE_COUNT] = 0.0
        if not asked:
            # The last record of a list is no summary, and its values would pass for the matching one's.
            tail *= [self._events.stands_alone(number) for number in last_lines]
        priority = np.zeros(self.count)
        priority[last_lines] = tail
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
                failed = reports_failure(self.line(number))
                companions = self._events.companions(number, self._is_rare if failed else None)
                for step, other in enumerate(companions, 1):
                    heapq.heappush(waiting, (-priority * _TRACE_DECAY**step, other))
                if not failed and self._relevance[number] >= DECISIVE:
                    # A field that the query names too comes before the nearer ones.
                    record = sorted(self._events.record(number), key=lambda other: -self._relevance[other])
                    for step, other in enumerate(record, 1):
                        heapq.heappush(waiting, (-priority * _RECORD_DECAY**step, other))
            heapq.heappush(waiting, (-priority, number))
        yield from ((number, -negative) for negative, number in sorted(waiting))

    def _is_rare(self, number: int) -> bool:
        return bool(self._shapes.without_ids.total[number] <= max(_MAX_RARE_COUNT, self.count * _RARE_SHARE))
