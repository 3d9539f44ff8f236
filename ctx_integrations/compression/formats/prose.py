"""Running text: sentences, list items and records under their headings, with tables and code inside."""

from array import array
from collections.abc import Callable, Sequence

import numpy as np

from ..region import SHORT_GROUP_CHARS, SHORT_GROUP_UNITS, UNIT_FIELDS, Genre, Kind, Nested, Region, Role
from ..view import View

_QUESTION_MARKS = ("?", "？", "؟")
_SHORT_ANSWER_CHARS = 30
_REPLIES = 2

Open = Callable[[View], Region]


class Units:
    """Units as a reader finds them, in order."""

    def __init__(self) -> None:
        self.table = array("q")
        self.count = 0
        self.block = -1
        self.openers: dict[int, Open] = {}
        self.needs: dict[int, tuple[int, ...]] = {}

    def add(self, start: int, end: int, role: int, parent: int) -> int:
        self.table.extend((start, end, role, parent, self.block))
        self.count += 1
        return self.count - 1

    def role_of(self, unit: int) -> int:
        return self.table[unit * UNIT_FIELDS + 2]

    def set_role(self, unit: int, role: int) -> None:
        self.table[unit * UNIT_FIELDS + 2] = role

    def span_of(self, unit: int) -> tuple[int, int]:
        return self.table[unit * UNIT_FIELDS], self.table[unit * UNIT_FIELDS + 1]


class Prose(Nested):
    genre = Genre.PROSE

    def __init__(self, view: View, units: Units, kind: Kind = "prose") -> None:
        self.kind = kind
        self._openers, self._needs = units.openers, units.needs
        super().__init__(view, np.frombuffer(units.table, np.int64))

    def context(self, unit: int) -> list[int]:
        context = list(self._needs.get(unit, ()))
        if (
            unit
            and self.ends.item(unit) - self.starts.item(unit) <= _SHORT_ANSWER_CHARS
            and self._asks(unit - 1)
        ):
            context.append(unit - 1)  # what "Yes." answers
        for held in (unit, *context):
            while (held := self.table.item(held, 3)) >= 0:
                context += held, *self._needs.get(held, ())
        return context

    def group(self, unit: int) -> Sequence[int]:
        role = self.roles.item(unit)
        if role == Role.INSET:
            return (unit,) if self.ends.item(unit) - self.starts.item(unit) <= SHORT_GROUP_CHARS else ()
        if role != Role.ITEM and not (self._leads_in(unit) and self.roles.item(unit + 1) == Role.ITEM):
            return ()
        items = self.list_around(unit + (role != Role.ITEM))
        is_short = self.ends.item(items[-1]) - self.starts.item(items[0]) <= SHORT_GROUP_CHARS
        return items if is_short and len(items) <= SHORT_GROUP_UNITS else ()

    def list_around(self, item: int) -> range:
        first, stop = item, item + 1
        while first and self.roles.item(first - 1) == Role.ITEM and item - first <= SHORT_GROUP_UNITS:
            first -= 1
        while stop < self.size and self.roles.item(stop) == Role.ITEM and stop - item <= SHORT_GROUP_UNITS:
            stop += 1
        return range(first, stop)

    def companions(self, unit: int) -> Sequence[int]:
        """What a lead-in leads to, and what answers a question, though they may share no word with it."""
        if unit + 1 < self.size and (self._leads_in(unit) or self._asks(unit)):
            following = unit + 1 + (self.roles.item(unit + 1) in (Role.LABEL, Role.MARKER))
            if following < self.size and self.roles.item(following) < Role.ASIDE:
                return (following,)
        return self._replies(unit)

    def _replies(self, unit: int) -> list[int]:
        """After a turn of one sentence, the next two turns' first."""
        replies: list[int] = []
        while (
            len(replies) < _REPLIES
            and unit + 2 < self.size
            and self._opens_turn(unit)
            and self._opens_turn(unit + 2)
        ):
            replies.append(unit := unit + 2)
        return replies

    def _opens_turn(self, unit: int) -> bool:
        return unit > 0 and self.roles.item(unit - 1) == Role.LABEL and self.roles.item(unit) <= Role.FRAGMENT

    def opens(self, unit: int) -> bool:
        return unit in self._openers

    def inner(self, unit: int) -> Region:
        span = self.starts.item(unit), self.ends.item(unit)
        return self._openers[unit](self.view.part(*span, numbered=self.kind != "prose"))

    def _leads_in(self, unit: int) -> bool:
        return unit + 1 < self.size and self.table.item(unit + 1, 3) == unit

    def _asks(self, unit: int) -> bool:
        return self.text[self.ends.item(unit) - 1] in _QUESTION_MARKS and self.roles.item(unit) < Role.ASIDE
