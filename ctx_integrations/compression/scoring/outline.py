"""All passages as one list of units, so that their sentences are scored together and against each other.

A passage that is not prose is a single unit here, and so is a title that was given beside a passage.
"""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from ...lexical.arrays import Flags, Ints
from ..region import WHOLE, Genre, Nested, Region, Role

_MIN_PAGES = 3
_MAX_FOOTER_CHARS = 140
_DIGITS = re.compile(r"\d+")


class Outline:
    """Per unit: its range of `text`, role, parent, block and passage, and its number in its own region."""

    def __init__(self, regions: Sequence[Region], titles: Sequence[str | None]) -> None:
        self.regions = regions
        self.is_narrowed = False
        pieces: list[str] = []
        tables, shifts, leads = [], [], []
        offset = count = block = 0
        for region, title in zip(regions, titles, strict=True):
            lead = title_above(region.text, title)
            table = _table_of(region)
            if lead:
                # The title heads every unit that has no heading of its own.
                table = np.vstack(([-len(lead), -1, Role.HEADING, -2, 0], table))
                table[:, 3] += 1
            pieces += lead, region.text, "\n"
            tables.append(table)
            leads.append(bool(lead))
            shifts.append((offset + len(lead), offset + len(lead), 0, count, block))
            offset, count = offset + len(lead) + len(region.text) + 1, count + len(table)
            block += table.item(-1, 4) + 1
        sizes = list(map(len, tables))
        own = np.concatenate(tables)
        moved = np.array(shifts).repeat(sizes, axis=0)
        self.text = "".join(pieces)
        self.starts, self.ends, self.roles, self.parents, self.blocks = np.ascontiguousarray((own + moved).T)
        self.parents[own[:, 3] < 0] = -1
        self.passages = np.arange(len(tables)).repeat(sizes)
        self.units = np.arange(count) - moved[:, 3] - np.array(leads).repeat(sizes)
        for passage, region in enumerate(regions):
            if region.genre is not Genre.PROSE:
                self.units[shifts[passage][3] + leads[passage]] = WHOLE
        if len(regions) >= _MIN_PAGES and self.text.count("\n") > 2 * len(regions):
            self._mark_running_lines([shift[3] for shift in shifts], sizes)

    @property
    def size(self) -> int:
        return len(self.starts)

    @property
    def opens(self) -> Flags:
        opens: Flags = (self.roles >= Role.TABLE) & (self.roles <= Role.UNREAD)
        return opens

    def ancestors(self) -> list[Ints]:
        """Each unit's parent, then that one's parent, and so on; -1 where there is none."""
        ancestors, above = [], self.parents
        while above.max() >= 0:
            ancestors.append(above)
            above = np.where(above >= 0, self.parents[above], -1)
        return ancestors

    def text_of(self, unit: int) -> str:
        return self.text[self.starts.item(unit) : self.ends.item(unit)]

    def unit_at(self, offset: int) -> int:
        return max(int(self.starts.searchsorted(offset, "right")) - 1, 0)

    def narrow(self, kept: Ints) -> None:
        """Leaves only these units, which hold the parents of all of them."""
        for name in ("starts", "ends", "roles", "parents", "blocks", "passages", "units"):
            setattr(self, name, getattr(self, name)[kept])
        self.parents = np.where(self.parents < 0, -1, kept.searchsorted(self.parents))
        self.is_narrowed = True

    def _mark_running_lines(self, firsts: list[int], sizes: list[int]) -> None:
        """A line that opens or closes several passages is their pages' header or footer."""
        edges = {}
        near_edge = (np.array(firsts)[:, None] + np.array([(0, 1, size - 2, size - 1) for size in sizes]))[
            np.array(sizes) > 1
        ]
        units = near_edge[
            (self.roles[near_edge] <= Role.FRAGMENT)
            & ((self.ends - self.starts)[near_edge] <= _MAX_FOOTER_CHARS)
        ]
        for unit, end in zip(units.tolist(), self.ends[units].tolist(), strict=True):
            if self.text[end - 1] not in ".!?。":
                edges[unit] = _DIGITS.sub("0", self.text_of(unit))
        counts = Counter(edges.values())
        for unit, line in edges.items():
            if counts[line] >= _MIN_PAGES:
                self.roles[unit] = Role.FURNITURE


def title_above(text: str, title: str | None) -> str:
    return f"{title}\n" if title and not text.startswith(title) else ""


def _table_of(region: Region) -> Ints:
    if isinstance(region, Nested) and region.genre is Genre.PROSE:
        return region.table
    return np.array([[0, len(region.text), Role.TABLE if region.genre is Genre.ROWS else Role.INSET, -1, 0]])
