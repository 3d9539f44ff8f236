"""The one place that spends the budget.

Invariant: what `select` returns was counted as a whole, markers included, and found to fit. Estimates only
steer the search, so the ceiling holds for any counter.
"""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ..lexical.tokens import TokenCounter
from .order import Offer, Order, Place
from .region import VERBATIM, WHOLE, Genre
from .view import Span
from .windows import window

# Per region, its kept units: whole (None), as a window, or as the inner region of which parts are kept.
Part = Span | Place | None
Kept = dict[Place, dict[int, Part]]
_Addition = tuple[Place, int, Part]

# No real tokenizer averages more, so a longer text is not worth counting.
MAX_CHARS_PER_TOKEN = 64
# This share of the room is handed out by estimate between two real counts.
_TRUSTED_SHARE = 0.9
# An offer that is estimated at this many times the room is not counted.
_HOPELESS = 1.6
_MARKER_CHARS = {Genre.PROSE: 6, Genre.ROWS: 36, Genre.LINES: 36, Genre.BLOCKS: 36, Genre.RECORDS: 24}
_MAX_MISSES = 6
_ESTIMATE_MARGIN = 1.1
_MIN_ROOM_TOKENS = 3
# The counter reads the input once, and at most this many times more.
_MAX_READINGS = 4
_MIN_READ_CHARS = 20_000
# A window into an oversized unit leaves room for others, unless the unit is likely to hold the answer.
_WINDOW_SHARE = 0.5
_MIN_WINDOW_CHARS = 12
_MAX_WINDOW_TRIES = 6


@dataclass(frozen=True)
class Budget:
    tokens: int
    count: TokenCounter


class Selection:
    def __init__(
        self, order: Order, budget: Budget, render: Callable[[Kept], str], chars: int, tokens: float
    ) -> None:
        """`chars` and `tokens` are the input's size."""
        self.kept: Kept = {}
        self.spent: Any = 0  # a counter may give floats

        self._order, self._budget, self._render = order, budget, render
        self._token_per_char = max(tokens, 1) / max(chars, 1)
        self._may_read = max(_MAX_READINGS * chars, _MIN_READ_CHARS)
        self._waiting: deque[Offer] = deque()
        self._pending: list[Offer] = []
        self._pending_chars = 0
        self._undo: list[tuple[Place, int, bool, Part]] = []
        self._passed = 0.0
        self._passed_over: set[_Addition] = set()
        self._misses = 0

    @property
    def _room(self) -> float:
        return float(self._budget.tokens - self.spent)

    def run(self) -> None:
        """Take offers in order while they fit."""
        while self._goes_on():
            offer = self._waiting.popleft() if self._waiting else next(self._order, None)
            if offer is None:
                if not self._pending:
                    break
                self._settle()
                continue
            group = offer.group
            additions = self._additions(offer.place, group or (offer.unit,))
            chars = self._chars(additions) + self._marker_chars(additions)
            if (
                not additions
                or (self._pending_chars + chars) * self._token_per_char <= self._room * _TRUSTED_SHARE
            ):
                self._apply(additions)
                self._pending.append(offer)
                self._pending_chars += chars
            elif self._pending:
                self._waiting.appendleft(offer)
                self._settle()
            elif not self._try(additions):
                self._miss(offer, additions)
        self._roll_back()

    def _goes_on(self) -> bool:
        # Smaller offers may fill in for one that does not fit, but only those that twice the budget reaches
        # too.
        looks_ahead = (
            self._misses < _MAX_MISSES and self._passed * _ESTIMATE_MARGIN < self._budget.tokens + self._room
        )
        return looks_ahead and self._may_read > 0 and (self._room >= _MIN_ROOM_TOKENS or not self.kept)

    def _settle(self) -> None:
        """Count what was taken by estimate. If it is over, offer it again under the corrected estimate."""
        offers, chars, spent = self._pending, self._pending_chars, self.spent
        self._pending, self._pending_chars = [], 0
        total = self._count_all() if self._undo else spent
        if total > self._budget.tokens and len(offers) == 1:
            self._miss(offers[0], self._additions(offers[0].place, offers[0].group or (offers[0].unit,)))
        elif total > self._budget.tokens:
            self._waiting.extendleft(reversed(offers))
        if total > self._budget.tokens or chars * self._token_per_char > self._budget.tokens / 4:
            self._token_per_char = (
                max((total - spent) / max(chars, 1), self._token_per_char / 2)
                if total < float("inf")
                else 1.0
            )

    def _miss(self, offer: Offer, additions: list[_Addition]) -> None:
        """The offer does not fit as it is. Its inner region may, or the unit alone, or a window into it."""
        place, unit = offer.place, offer.unit
        if offer.opens:
            is_begun = place in self.kept and place.region.genre is not Genre.PROSE
            if is_begun and self._cost(additions) <= self._budget.tokens / 2:
                self._misses += 1
            else:
                self._order.open(offer)
            return
        if not (offer.group and self.try_units(place, (unit,))):
            is_first = not self.kept and not self._misses
            self._misses += 1
            # A window that is squeezed into the last room says too little.
            if unit >= 0 and self._room >= self._budget.tokens / 2 and self._is_oversized(offer, is_first):
                self._take_window(offer)
        # Twice the budget would spend this much on what this one goes without.
        passed = [addition for addition in additions if addition not in self._passed_over]
        if (cost := self._cost(passed)) <= 2 * self._budget.tokens:
            self._passed += cost
            self._passed_over.update(passed)

    def _cost(self, additions: list[_Addition]) -> float:
        return self._chars(additions) * self._token_per_char

    def try_units(self, place: Place, units: Sequence[int]) -> bool:
        """Keeps these units, with their context, if they fit."""
        return self._try(self._additions(place, units))

    def _try(self, additions: list[_Addition]) -> bool:
        if self._cost(additions) > _HOPELESS * self._room + _MIN_ROOM_TOKENS:
            return False
        self._apply(additions)
        return not additions or self._count_all() <= self._budget.tokens

    def _is_oversized(self, offer: Offer, is_first: bool) -> bool:
        region, tokens = offer.place.region, self._budget.tokens
        if region.kind == "json":
            return False
        chars = region.ends.item(offer.unit) - region.starts.item(offer.unit)
        if chars * self._token_per_char < tokens / _HOPELESS**2:
            return False
        # Gap markers of lines are long, and the best line should not be lost to them.
        markers = (
            self._token_per_char
            * _MARKER_CHARS[region.genre]
            * 2
            * (is_first and region.genre is Genre.LINES)
        )
        return (
            chars * self._token_per_char > _HOPELESS**2 * tokens
            or self._count(region.text_of(offer.unit)) > tokens - markers
        )

    def _take_window(self, offer: Offer) -> None:
        place, unit = offer.place, offer.unit
        additions = self._additions(place, (unit,))
        beside = [addition for addition in additions if addition[:2] != (place, unit)]
        share = 1.0 if offer.chance > _WINDOW_SHARE or not self.kept else _WINDOW_SHARE
        chars = int(self._room * share / self._token_per_char) - self._chars(beside)
        cut = window(place.region, unit, self._order.query)
        for attempt in range(1, _MAX_WINDOW_TRIES + 1):
            if chars < _MIN_WINDOW_CHARS:
                return
            self._apply([*beside, (place, unit, cut(chars))])
            excess = self._count_all() - self._budget.tokens
            if excess <= 0 or excess == float("inf"):
                return
            chars -= max(int(chars * excess * attempt / (self._room + excess)), attempt)

    def _additions(self, place: Place, units: Sequence[int]) -> list[_Addition]:
        """What keeping these units adds: themselves, their context, and the same for each region above."""
        additions: list[_Addition] = []
        wanted: dict[int, Part] = dict.fromkeys(units)
        for unit in units:
            for other in place.region.context(unit) if unit >= 0 else ():
                wanted[other] = None
        while True:
            kept = self.kept.get(place, _NOTHING)
            if WHOLE in kept or VERBATIM in kept:
                return []
            for unit, part in wanted.items():
                if unit not in kept or (part is None and kept[unit] is not None):
                    additions.append((place, unit, part))
                elif part is not None and kept[unit] is None:
                    return []  # the unit that holds the region is kept whole
            if place.parent is None:
                return additions
            wanted = {place.unit: place}
            for other in place.parent.region.inner_context(place.unit):
                wanted.setdefault(other)
            place = place.parent

    @staticmethod
    def _chars(additions: list[_Addition]) -> int:
        chars = 0
        for place, unit, part in additions:
            region = place.region
            if unit < 0:
                chars += len(region.text)
            elif part is None:
                chars += region.ends.item(unit) - region.starts.item(unit) + 1
        return chars

    def _marker_chars(self, additions: list[_Addition]) -> int:
        """A unit with no kept neighbour opens one more gap."""
        chars = 0
        for place, unit, part in additions:
            kept = self.kept.get(place, _NOTHING)
            is_apart = unit >= 0 and part is None and unit - 1 not in kept and unit + 1 not in kept
            if is_apart and (place, unit - 1, None) not in additions[:40]:
                chars += _MARKER_CHARS[place.region.genre]
        return chars

    def _apply(self, additions: list[_Addition]) -> None:
        for place, unit, part in additions:
            kept = self.kept.setdefault(place, {})
            self._undo.append((place, unit, unit in kept, kept.get(unit)))
            kept[unit] = part

    def _count_all(self) -> float:
        """The size of all that is kept. What was added since the last count stays only if that fits."""
        total = self._count(self._render(self.kept))
        if total <= self._budget.tokens:
            self.spent, self._undo = total, []
        self._roll_back()
        return total

    def _count(self, text: str) -> float:
        if (
            len(text) > MAX_CHARS_PER_TOKEN * max(self._budget.tokens, 1)
            and len(text) * self._token_per_char > 2 * self._budget.tokens
        ):
            return len(text) * self._token_per_char
        self._may_read -= len(text)
        return self._budget.count(text) if self._may_read >= 0 else float("inf")

    def _roll_back(self) -> None:
        while self._undo:
            place, unit, was_kept, part = self._undo.pop()
            if was_kept:
                self.kept[place][unit] = part
            else:
                del self.kept[place][unit]
                if not self.kept[place]:
                    del self.kept[place]


_NOTHING: dict[int, Part] = {}
