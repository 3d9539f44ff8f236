"""What a parser makes of a text: a region of units, some of which open into regions of their own.

A unit is the least that can be kept: a sentence, a row, a line, a record. Units are ranges of the region's
text, in order and never overlapping, and they are held as arrays so that a large log stays cheap.
Invariant: nothing here depends on a query or a budget.
"""

from collections.abc import Hashable, Iterator, Sequence
from enum import Enum, auto
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from ..lexical.arrays import Flags, Floats, Ints
from ..lexical.rewriting import Rewritten
from .view import View

Kind = Literal["prose", "log", "diff", "json", "code", "table"]

# A list or a table up to this size is one thought, and is kept whole where it fits.
SHORT_GROUP_UNITS = 12
SHORT_GROUP_CHARS = 600
# Each unit costs some hundred bytes to score. Past both of these, neighbours are joined, which bounds memory.
# A joined unit holds only whole units, has their context, and opens into them where it does not fit.
_MANY_UNITS = 150_000
_MIN_MEAN_UNIT_CHARS = 24
JOINED_UNIT_CHARS = 64
UNIT_FIELDS = 5
# A larger group of like lines folds into its first, its last and a count.
MAX_UNFOLDED = 20
# In place of a unit's number: all of the region, and the text that it was read from, untouched.
WHOLE, VERBATIM = -2, -3


def is_too_fine(units: int, chars: int) -> bool:
    return units > max(_MANY_UNITS, chars // _MIN_MEAN_UNIT_CHARS)


class Genre(Enum):
    """How a region's units relate to each other, which is all that scoring knows of a format."""

    PROSE = auto()  # sentences in paragraphs, under headings
    ROWS = auto()  # like things in an order, under a header
    LINES = auto()  # messages, one after another
    BLOCKS = auto()  # a head with a body: a function, a hunk
    RECORDS = auto()  # values inside containers


class Role:
    """What a unit is. They are plain numbers, since NumPy compares an array with an enum five times as
    slowly.
    """

    TEXT = 0  # a sentence, or any unit of another genre that says something
    FRAGMENT = 1  # a line of prose that is no sentence
    ITEM = 2
    RECORD = 3
    TABLE = 4  # opens into rows
    INSET = 5  # opens into any other region, as a fence's content does
    UNREAD = 6  # opens into a whole passage, which is not parsed yet
    ASIDE = 7  # navigation: wanted last
    # From here on, a unit is kept only for the sake of another.
    HEADING = 8
    LABEL = 9  # a speaker, a short lead-in, a fence's end
    MARKER = 10  # the number or bullet of an item that is long enough to be cut by sentences
    FURNITURE = 11  # a page number, a running header, a blank line


class Repeats(NamedTuple):
    """Per unit: the first unit of its group, the group's size, and how many of the group come before it."""

    first: Ints
    total: Ints
    before: Ints

    @staticmethod
    def of(keys: Ints) -> "Repeats":
        order = np.argsort(keys, kind="stable")
        ordered = keys[order]
        opens = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
        sizes = np.diff(opens, append=len(keys))
        first, total, before = np.empty((3, len(keys)), np.int64)
        first[order] = order[opens].repeat(sizes)
        total[order] = sizes.repeat(sizes)
        before[order] = np.arange(len(keys)) - opens.repeat(sizes)
        return Repeats(first, total, before)


class Region:
    """The defaults are those of units that stand alone. A format overrides what it knows more of."""

    kind: Kind
    genre: Genre

    def __init__(self, view: View, starts: Ints, ends: Ints, roles: Ints | None = None) -> None:
        self.view = view
        self.text = view.text
        self.starts = starts
        self.ends = ends
        self.roles = np.zeros(len(starts), np.int64) if roles is None else roles
        self.size = len(starts)

    def text_of(self, unit: int) -> str:
        return self.text[self.starts.item(unit) : self.ends.item(unit)]

    def count(self, first: int, stop: int) -> int:
        """How many things a reader misses where these units are left out."""
        return int((self.roles[first:stop] != Role.FURNITURE).sum())

    # What selection asks about one unit.

    def context(self, unit: int) -> Sequence[int]:
        """The units without which this one would mislead. They always come with it."""
        return ()

    def group(self, unit: int) -> Sequence[int]:
        """The units to keep together with this one where they fit, itself included."""
        return ()

    def companions(self, unit: int) -> Sequence[int]:
        """The units that are worth nearly as much once this one is wanted, the most telling first."""
        return ()

    def opens(self, unit: int) -> bool:
        return False

    def inner(self, unit: int) -> "Region":
        """The region inside a unit that `opens`. It is parsed only when asked for."""
        raise NotImplementedError

    def inner_context(self, unit: int) -> Sequence[int]:
        """`context`, for a part of the unit's inner region."""
        return self.context(unit)

    def gist(self, unit: int) -> Hashable | None:
        """Equal for units that say the same, of which one is enough."""
        return None

    def stands_alone(self, unit: int) -> bool:
        """Whether a count of the units like this one would make sense under it."""
        return False

    # What scoring reads about all units.

    @cached_property
    def parents(self) -> Ints:
        """Each unit's nearest heading, label or lead-in, or -1."""
        return np.full(self.size, -1)

    @cached_property
    def blocks(self) -> Ints:
        """The paragraph or definition that each unit is in, counted from 0."""
        return np.arange(self.size)

    def reach(self) -> tuple[Ints, Ints] | None:
        """Per unit, the range of units that its words also speak for, as a key does for its values."""
        return None

    def decoded(self) -> Rewritten | None:
        """The text without its escapes, where it has any."""
        return None

    def fields(self) -> Iterator[tuple[Ints, Iterator[dict[object, str]]]]:
        """Each collection of like units: their numbers, and their values by column or key."""
        return iter(())

    def column_names(self) -> list[str]:
        return []

    def prominence(self) -> Floats:
        """How much each unit tells a reader who asked nothing, in 0..1."""
        prominence: Floats = 1 / np.sqrt(1.0 + np.arange(self.size))
        return prominence

    def failures(self) -> Floats:
        """How plainly each unit reports a failure, in 0..1."""
        return np.zeros(self.size)

    def exits(self) -> Flags:
        """Which units say that a command ended badly. Its reason stands just above."""
        return np.zeros(self.size, bool)

    @cached_property
    def repeats(self) -> Repeats | None:
        """Units that differ only in their numbers. Only a log has them."""
        return None


class Nested(Region):
    """Units that stand under other units, from a table with a row for each: start, end, role, parent and
    block.
    """

    def __init__(self, view: View, table: Ints) -> None:
        self.table = table.reshape(-1, UNIT_FIELDS)
        super().__init__(view, self.table[:, 0], self.table[:, 1], self.table[:, 2])

    @cached_property
    def parents(self) -> Ints:
        return self.table[:, 3]

    @cached_property
    def blocks(self) -> Ints:
        return self.table[:, 4]

    def context(self, unit: int) -> list[int]:
        context = []
        while (unit := self.table.item(unit, 3)) >= 0:
            context.append(unit)
        return context

    def reach(self) -> tuple[Ints, Ints]:
        """A unit speaks for the rest of its block, and for all that stands under it."""
        stop = self.blocks.searchsorted(self.blocks, "right")
        children = np.flatnonzero(self.parents >= 0)
        while (stop[children] > stop[self.parents[children]]).any():
            np.maximum.at(stop, self.parents[children], stop[children])
        return np.arange(self.size), stop
