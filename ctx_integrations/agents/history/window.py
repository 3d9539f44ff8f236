"""Decides what is folded, by replaying the conversation one step at a time.

A step is a message with the tool results that answer it, and is kept or folded whole. The window moves only
when a step overflows the budget, and then far. The replay of a longer conversation passes through the same
windows, so between two folds each request extends the one before, with no state to store.
"""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from . import markers
from .costs import Costs, Line

# Shares of the room that the pinned messages leave. A fold keeps the newest steps whole, up to the first.
# The older ones lose their results. If they then pass the second share, they are cut back to the third.
# So a fold frees at least two fifths of the room: in benchmarks/agent_run.py it comes once in ten requests.
_NEWEST_SHARE = 0.2
_MAX_OLDER_SHARE = 0.4
_OLDER_SHARE = 0.2
# Room for the turns that come back: half of a small budget, and a fifth of a large one.
RECALL_TOKENS = 1200
_MAX_RECALL_SHARE = 0.5
_MIN_RECALL_SHARE = 0.2


class Window(NamedTuple):
    """Positions in the conversation. System messages always stay."""

    first: int = 0
    """The messages before this are folded away, but for the pinned."""
    whole_from: int = 0
    """The tool results before this are one line each."""
    pinned: tuple[int, ...] = ()
    """The task, and the question that was being answered at the last fold."""
    opening: tuple[int, ...] = ()
    """The first step of that answer, if it must stay for its reasoning."""
    folded_at: int = 0
    """The length of the conversation at the last fold."""

    def shows(self, position: int) -> bool:
        return position >= self.first or position in self.pinned or position in self.opening


def line_for(position: int, window: Window, costs: Costs) -> Line | None:
    """The line that stands in place of a result, if the window has one there."""
    if position < window.whole_from:
        return costs.folded.get(position)
    return costs.repeats[position] if costs.repeat_of.get(position, -1) >= window.whole_from else None


def recall_reserve(room: int) -> int:
    return int(min(room * _MAX_RECALL_SHARE, max(RECALL_TOKENS, room * _MIN_RECALL_SHARE)))


class Replay:
    """`whole` is each message's cost as it is shown when it is new; `room` is the budget less the tools."""

    def __init__(self, costs: Costs, whole: Sequence[int], room: int) -> None:
        messages = costs.messages
        self._costs = costs
        self._starts = [p for p, message in enumerate(messages) if message.role != "tool" or not p]
        self._starts.append(len(messages))
        self.questions = [p for p, message in enumerate(messages) if markers.is_question(message)]
        system = [cost * (message.role == "system") for cost, message in zip(whole, messages, strict=True)]
        self._whole = [cost - stays for cost, stays in zip(whole, system, strict=True)]
        self._short = list(self._whole)
        for position, line in costs.folded.items():
            self._short[position] = line.cost
        self._room_at = [room - taken for taken in accumulate(system, initial=0)]
        self._whole_before = list(accumulate(self._whole, initial=0))
        self._short_before = list(accumulate(self._short, initial=0))
        self._gap_cost = costs.of_line(markers.gap(999_999, costs.reopens))

    def window(self) -> Window:
        """The window after the last step."""
        window, size = Window(), 0
        for start, end in pairwise(self._starts):
            size += self._shown_cost(window, start, end)
            if size > self._limit(window, end):
                window = self._folded(window, end)
                size = self._size(window, end)
        return window

    def smallest_window(self) -> Window:
        """Only what must stay: the task, the newest question and the newest step."""
        newest, end = self._starts[-2:]
        return Window(newest, newest, self._pins(end), folded_at=end)

    def spare(self, window: Window, end: int) -> int:
        """What the window leaves of the budget, when the conversation is `end` messages long."""
        return self._room_at[end] - self._size(window, end)

    def reserve(self, end: int) -> int:
        return recall_reserve(self._room_at[end])

    def _limit(self, window: Window, end: int) -> int:
        # An agent with one task has no earlier turn to bring back, and gets all the room.
        recalls = window.first and len(self.questions) > 1 and self.questions[1] < end
        return self._room_at[end] - (self.reserve(end) if recalls else 0)

    def _folded(self, before: Window, end: int) -> Window:
        window = self._fold_within(before, end, self._limit(before, end))
        if self._limit(window, end) < self._limit(before, end):
            window = self._fold_within(before, end, self._limit(window, end))
        return self._with_opening(window, end)

    def _fold_within(self, before: Window, end: int, limit: int) -> Window:
        pins = self._pins(end)
        free = limit - sum(self._whole[pin] for pin in pins) - self._gap_cost * max(len(pins), 1)

        def cost(sums: list[int], start: int, stop: int) -> int:
            return sums[stop] - sums[start] - sum(self._whole[pin] for pin in pins if start <= pin < stop)

        def earliest(sums: list[int], start: int, stop: int, last: int, allowed: float) -> int:
            """The first step in `start..last` from which the messages up to `stop` cost at most `allowed`."""
            steps = self._starts
            low, high = bisect_left(steps, start), bisect_left(steps, last)
            return steps[bisect_left(steps, True, low, high, key=lambda s: cost(sums, s, stop) <= allowed)]

        newest = self._starts[bisect_left(self._starts, end) - 1]
        whole_from = earliest(self._whole_before, before.whole_from, end, newest, free * _NEWEST_SHARE)
        left = free - cost(self._whole_before, whole_from, end)
        if left < 0:  # The newest step has to be cut anyway, which is no reason to lose all the others.
            left = free
        first = before.first
        if cost(self._short_before, first, whole_from) > min(left, free * _MAX_OLDER_SHARE):
            first = earliest(
                self._short_before, first, whole_from, whole_from, min(left, free * _OLDER_SHARE)
            )
            # Begin with a question, where one is near, rather than with its answer.
            question = bisect_left(self.questions, first)
            if question < bisect_left(self.questions, whole_from + 1):
                first = self.questions[question]
        return Window(first, whole_from, pins, folded_at=end)

    def _with_opening(self, window: Window, end: int) -> Window:
        """Anthropic wants an answer that began with reasoning to begin with it in every request."""
        messages = self._costs.messages
        start = window.pinned[-1] + 1 if window.pinned else end
        if start >= window.first or not messages[start].has_reasoning or messages[window.first].has_reasoning:
            return window
        stop = self._starts[bisect_left(self._starts, start) + 1]
        opened = window._replace(opening=tuple(range(start, stop)))
        return opened if self._size(opened, end) <= self._limit(opened, end) else window

    def _pins(self, end: int) -> tuple[int, ...]:
        asked = bisect_left(self.questions, end)
        return tuple(sorted({self.questions[0], self.questions[asked - 1]})) if asked else ()

    def _size(self, window: Window, end: int) -> int:
        outside = [position for position in (*window.pinned, *window.opening) if position < window.first]
        size = sum(self._short[position] for position in outside)
        size += self._short_before[window.whole_from] - self._short_before[window.first]
        gaps = max(len(window.pinned), 1) if window.first else 0
        return size + gaps * self._gap_cost + self._shown_cost(window, window.whole_from, end)

    def _shown_cost(self, window: Window, start: int, stop: int) -> int:
        size = self._whole_before[stop] - self._whole_before[start]
        if self._costs.repeats:
            for position in range(start, stop):
                if line := line_for(position, window, self._costs):
                    size += line.cost - self._whole[position]
        return size
