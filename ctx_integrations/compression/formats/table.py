"""Tables of any layout: a unit is a whole row, which comes with its header and its subheading."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import islice

import numpy as np

from ...lexical.arrays import Floats, Ints
from ..region import SHORT_GROUP_CHARS, SHORT_GROUP_UNITS, Genre, Region, Role, is_too_fine
from ..view import Span, View, line_feeds
from .failures import failure_strength
from .lines import Lines, Sample, displayed, joined
from .table_layouts import (
    ALIGNED,
    BARS,
    DRAWN,
    FIGURE,
    FIGURES,
    RULE,
    WIDE_GAP,
    Layout,
    aligned,
    are_years,
    delimited,
    drawn,
    is_header_between,
    label_and_figures,
    records,
)

_TOTAL = re.compile(
    r"(?i)[\W_]{0,6}(?:grand |sub-?)?(?:totals?|summe|gesamt|итого)\b|\W{0,6}(?:合计|合計|总计)"
)
_SECOND_TABLE = re.compile(r"\n[ \t\r]*+\n(?=\S)")
# A line with no figure but years, or one above Markdown's rule.
_MAY_BE_HEADER = re.compile(r"\n(?=(?:[^\d\n]++|(?:19|20)\d\d\b|(?<=\b[QH])\d)++\n|.*+\n\|[ :]*+--)")
_MAX_TRIED_HEADERS = 2000
_ROWS_AROUND_HEADER = 3
_MAX_HEADER_ROWS = 5
_MAX_ROWS_TO_TOTAL = 40
# A longer table is a program's. It has no totals, and what looks like a subheading may be a sparse row.
_MAX_LAID_OUT_ROWS = 2000
# Comparing rows takes about 100 bytes each. More and shorter ones than this are compared in a few parts.
_MANY_ROWS, _MIN_CHARS_PER_ROW = 400_000, 16
_MIN_WIDE_COLUMNS = 20
_MAX_SUBHEADING_CHARS = 30


def read(sample: Sample) -> Region | None:
    """A text that is one table, perhaps under a title. Tables among other things are found by prose."""
    head = [line.rstrip() for line in sample.head]
    first = next((number for number, line in enumerate(head) if line), 0)
    layout = drawn(head, first) if head[first] else None
    if not layout:
        # Tabs at a line's end are empty cells.
        tabbed = [line.rstrip(" ") if line.strip() else "" for line in sample.head]
        layout = None if any(map(RULE.match, head[2:12])) else aligned(head) or delimited(tabbed)
    if not layout or layout.stop < len(head) or _goes_on_as_other(sample.text, head, layout):
        return None
    return Table(sample.view, layout)


def _goes_on_as_other(text: str, head: list[str], layout: Layout) -> bool:
    """Whether a blank line is followed by a new header or by prose, and not by more of the same rows."""
    start = sum(len(line) + 1 for line in head[: layout.body + 1])
    for gap in _SECOND_TABLE.finditer(text, start):
        if layout.style in (DRAWN, ALIGNED):
            return True
        line = text[gap.end() : gap.end() + 2000].partition("\n")[0]
        if not any(map(str.isdigit, line)) or layout.style not in line:
            return True
    return False


def parse(view: View) -> Region:
    sample = Sample(view)
    return read(sample) or Table(view, Layout(0, 1, 1, max(",;\t", key=sample.head[0].count)))


class Table(Region):
    kind = "table"
    genre = Genre.ROWS

    def __init__(self, view: View, layout: Layout) -> None:
        view = displayed(view)
        self.text, self._style = view.text, layout.style
        heads, starts, ends = self._heads_and_lines(layout)
        starts, ends = self._rows(starts, ends)
        self._titles = len(heads) - (layout.body > layout.first)
        if len(heads) > self._titles and self._style != FIGURES:
            more = self._further_header_rows(starts, ends)
            heads[-1] = heads[-1][0], ends.item(more - 1) if more else heads[-1][1]
            starts, ends = starts[more:], ends[more:]
        self._body, self._row_starts, self._row_ends = len(heads), starts, ends
        self._is_joined = is_too_fine(len(starts), len(self.text))
        is_laid_out = len(starts) <= _MAX_LAID_OUT_ROWS
        is_plain = np.ones(len(starts), bool)
        if not is_laid_out and self._style in (DRAWN, FIGURES):
            is_plain = ~np.fromiter(map(self._is_subheading, self._texts(starts, ends)), bool)
        is_plain[self._later_headers(starts, ends)] = False
        if self._is_joined:
            firsts = np.union1d(0, joined(starts, is_plain))
            starts, ends, is_plain = starts[firsts], ends[np.roll(firsts, -1) - 1], is_plain[firsts]
        self._sections = np.flatnonzero(~is_plain) + self._body
        head_starts, head_ends = np.array(heads, np.int64).reshape(-1, 2).T
        super().__init__(view, np.append(head_starts, starts), np.append(head_ends, ends))
        self.roles[: self._body] = Role.HEADING if len(starts) else Role.TEXT
        self._totals: list[int] = []
        self._under: dict[int, int] = {}
        if is_laid_out:
            self._find_sections()

    def _heads_and_lines(self, layout: Layout) -> tuple[list[Span], Ints, Ints]:
        """The titles and the header, and then the starts and ends of the other lines that are not empty."""
        edges: Ints = np.concatenate(([-1], line_feeds(self.text), [len(self.text)]), dtype=np.int32)
        body = min(layout.body, len(edges) - 1)
        heads = [(edges.item(line) + 1, edges.item(line + 1)) for line in range(layout.first)]
        heads = [(start, end) for start, end in heads if self.text[start:end].strip()]
        if layout.body > layout.first:
            heads.append((edges.item(layout.first) + 1, edges.item(body)))
        is_filled = np.diff(edges[body:]) > 1
        return heads, edges[body:-1][is_filled] + 1, edges[body + 1 :][is_filled]

    def _texts(self, starts: Ints, ends: Ints) -> Iterator[str]:
        return map(self.text.__getitem__, map(slice, starts.data, ends.data))

    def _rows(self, starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
        """Lines into rows: quoted line breaks, wrapped cells and cells on lines of their own are joined."""
        is_delimited = len(self._style) == 1
        if self._style == ALIGNED or (is_delimited and '"' not in self.text):
            return starts, ends
        lines = self._texts(starts, ends)
        opening: Iterator[int]
        if is_delimited:
            opening = (first for first, _, _ in records(lines, self._style))
        else:
            opening = (_drawn_rows if self._style == DRAWN else _figure_rows)(lines)
        firsts = np.fromiter(opening, np.int32)
        return starts[firsts], ends[np.roll(firsts, -1) - 1]

    def _further_header_rows(self, starts: Ints, ends: Ints) -> int:
        """Years and units often stand in the rows under the first."""
        rows = list(map(self._cells, self._texts(starts[:8], ends[:8])))
        if self._style != DRAWN:
            # A row of units has no figure, and words or signs in a column where all the others have figures.
            units = [cell.strip("-–—") for cells in rows[:1] for cell in cells]
            has_unit = any(
                unit and not any(map(str.isdigit, unit)) and all(map(FIGURE.fullmatch, others))
                for unit, *others in zip(units, *rows[1:], strict=False)
            )
            return int(len(rows) > 3 and has_unit and are_years(units))
        count = next((n for n, cells in enumerate(rows) if not (any(cells[1:]) and are_years(cells))), 0)
        is_dated = any(
            not cells[0] or any(cell[-4:].isdigit() for cell in cells[1:]) for cells in rows[:count]
        )
        return count if count <= _MAX_HEADER_ROWS and is_dated else 0

    def _later_headers(self, starts: Ints, ends: Ints) -> list[int]:
        """The rows that head another table, which follows with no blank line."""
        if self._style == FIGURES or len(starts) < _ROWS_AROUND_HEADER:
            return []
        found = islice(_MAY_BE_HEADER.finditer(self.text, ends.item(0)), _MAX_TRIED_HEADERS)
        rows = starts.searchsorted(np.array([line.start() + 1 for line in found], starts.dtype), "right") - 1
        headers = []
        for row in np.unique(rows[(rows > 0) & (rows < len(starts) - 1)]).tolist():
            above, own, *below = self._texts(*(edges[row - 1 : row + 3] for edges in (starts, ends)))
            is_ruled = self._style == DRAWN and "\n|-" in own.replace("| ", "|").replace(":", "")
            if (is_ruled and "\n" not in above) or is_header_between(
                self._cells(above), self._cells(own), list(map(self._cells, below))
            ):
                headers.append(row)
        return headers

    def _find_sections(self) -> None:
        above, headers = -1, set(self._sections.tolist())
        for unit in range(self._body, self.size):
            row = self.text_of(unit)
            above = -1 if unit in headers else above
            if not row.strip() or RULE.match(row):
                self.roles[unit] = Role.FURNITURE
            elif unit + 1 < self.size and self._style in (DRAWN, FIGURES) and self._is_subheading(row):
                self.roles[unit] = Role.HEADING
                if above == unit - 1 >= 0 and self.roles[above] == Role.HEADING:
                    self._under[unit] = above
                above = unit
            else:
                total = _TOTAL.match(row)
                # "Total current assets" names its own section.
                if above >= 0 and not (total and row[total.end() :].lstrip()[:1].isalpha()):
                    self._under[unit] = above
                if total:
                    self._totals.append(unit)
                    # A total closes its section, so the rows after it must not be read as part of that.
                    above = unit if above >= 0 else -1

    def _is_subheading(self, row: str) -> bool:
        first, *others = self._cells(row) or [""]
        return bool(first) and not any(others) and (self._style == FIGURES or len(others) > 1)

    def _cells(self, row: str) -> list[str]:
        if self._style == FIGURES:
            label, figures = label_and_figures(row)
            return [label, *figures]
        if self._style == ALIGNED:
            return WIDE_GAP.split(row.strip()) if "  " in row.strip() else row.split()
        if self._style == DRAWN:
            line = next((line.strip() for line in row.split("\n") if not RULE.match(line)), "")
            cells = BARS.split(line)
            return [cell.strip() for cell in cells[not cells[0] : len(cells) - (not cells[-1])]]
        if '"' not in row:
            return list(map(str.strip, row.split(self._style)))
        return [cell.strip() for _, _, cells in records(iter(row.split("\n")), self._style) for cell in cells]

    def context(self, unit: int) -> list[int]:
        context = list(range(self._body if unit >= self._body else 0))
        if section := self._sections.searchsorted(unit, "right"):
            context.append(self._sections.item(section - 1))
        while unit in self._under:
            context.append(unit := self._under[unit])
        return context

    def group(self, unit: int) -> Sequence[int]:
        if self.size - self._body <= SHORT_GROUP_UNITS and len(self.text) <= SHORT_GROUP_CHARS:
            return range(self.size)
        return (unit,) if self.opens(unit) else ()

    def companions(self, unit: int) -> list[int]:
        return [total for total in self._totals if 0 < total - unit <= _MAX_ROWS_TO_TOTAL][:1]

    def opens(self, unit: int) -> bool:
        is_wide = len(self._names) >= _MIN_WIDE_COLUMNS and self._style != FIGURES
        return unit >= self._body and (is_wide or self._is_run(unit))

    def inner(self, unit: int) -> Region:
        start, rows = self.starts.item(unit), self._rows_in(unit, unit + 1)
        if not self._is_run(unit):
            return _WideRow(self.view, start, self.text_of(unit), self._names, self._cells)
        view = self.view.part(start, self.ends.item(unit), numbered=True)
        return _Run(view, self, self._row_starts[rows] - start, self._row_ends[rows] - start)

    def inner_context(self, unit: int) -> list[int]:
        return [other for other in self.context(unit) if other != unit] if self._is_run(unit) else []

    def count(self, first: int, stop: int) -> int:
        if not self._is_joined:
            return super().count(first, stop)
        rows = self._rows_in(first, stop)
        return int(rows.stop - rows.start)

    def _is_run(self, unit: int) -> bool:
        return self._is_joined and self.count(unit, unit + 1) > 1

    def _rows_in(self, first: int, stop: int) -> slice:
        span = np.array([self.starts[first], self.ends[stop - 1]], np.int32)
        return slice(*self._row_starts.searchsorted(span).tolist())

    def reach(self) -> tuple[Ints, Ints] | None:
        if not self._under:
            return None
        first, stop = np.arange(self.size), np.zeros(self.size, np.int64)
        for unit, above in self._under.items():
            stop[above] = (unit + 1) * (self.roles[above] == Role.HEADING)
        return first * (stop > 0), stop

    def fields(self) -> Iterator[tuple[Ints, Iterator[dict[object, str]]]]:
        """A joined unit's number stands once for each of its rows."""
        units = np.setdiff1d(np.flatnonzero(self.roles == Role.TEXT), self._totals, assume_unique=True)
        starts, ends = self.starts[units], self.ends[units]
        if self._is_joined:
            sizes = np.diff(
                self._row_starts.searchsorted(starts.astype(np.int32)), append=len(self._row_starts)
            )
            units, starts, ends = units.astype(np.int32).repeat(sizes), self._row_starts, self._row_ends
        step = max(_MANY_ROWS, len(self.text) // _MIN_CHARS_PER_ROW)
        for part in (slice(first, first + step) for first in range(0, len(units), step)):
            cells = map(self._cells, self._texts(starts[part], ends[part]))
            yield units[part], map(dict, map(enumerate, cells))

    def column_names(self) -> list[str]:
        return self._names

    @cached_property
    def _names(self) -> list[str]:
        return self._cells(self.text_of(self._body - 1)) if self._body > self._titles else []

    def prominence(self) -> Floats:
        prominence = super().prominence()
        prominence[self._totals[-1:]] = prominence[min(self._body, self.size - 1)]
        return np.where(self.roles == Role.TEXT, prominence, 0.0)

    def failures(self) -> Floats:
        return failure_strength(self.text, np.append(0, self.starts[1:]))


class _Run(Table):
    """The rows of a joined unit. The header stands outside, in their table."""

    def __init__(self, view: View, table: Table, starts: Ints, ends: Ints) -> None:
        self._names, self._given = table._names, (starts, ends)
        super().__init__(view, Layout(0, 0, 0, table._style))

    def _rows(self, starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
        return self._given

    def group(self, unit: int) -> Sequence[int]:
        return (unit,) if self.opens(unit) else ()


def _drawn_rows(lines: Iterator[str]) -> Iterator[int]:
    """Where a rule stands between all rows, a row is what lies between two rules. A rule ends its row."""
    rules = bytes(map(bool, map(RULE.match, lines)))
    is_ruled = 4 * sum(rules[:-1]) >= len(rules) > 3
    return (
        number
        for number, rule in enumerate(rules)
        if not number or (not rule and (rules[number - 1] or not is_ruled))
    )


def _figure_rows(lines: Iterator[str]) -> Iterator[int]:
    has_figures, above = True, ""
    for number, line in enumerate(lines):
        label, figures = label_and_figures(line)
        # A short line above a row is a subheading, and a long one the start of the row's own label.
        is_wrapped = len(above) > _MAX_SUBHEADING_CHARS and label[:1].islower()
        goes_on = not label or (not has_figures and is_wrapped)
        if not number or not goes_on:
            yield number
        has_figures, above = bool(figures) or (not label and has_figures), line.rstrip()


class _WideRow(Lines):
    """A row that is too wide to show under its header, as `name: value` lines under its first cell."""

    kind = "table"

    def __init__(
        self, view: View, start: int, row: str, names: list[str], cells: Callable[[str], list[str]]
    ) -> None:
        lines, places, done = [], [], 0
        for name, cell in zip(names, cells(row) or [row], strict=False):
            found = max(row.find(cell, done), done)
            done = min(found + len(cell), len(row))
            places.append((start + found, start + done))
            lines.append(" ".join(f"{name}: {cell}".split()))

        def back(first: int, last: int) -> Span:
            return places[text.count("\n", 0, first)][0], places[text.count("\n", 0, last)][1]

        text = "\n".join(lines)
        super().__init__(
            View(text, lambda first, last: view.locate(*back(first, last)), None, None, view.depth + 1)
        )

    def context(self, unit: int) -> list[int]:
        return [0]
