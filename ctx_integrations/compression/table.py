"""CSV, TSV and Markdown tables: the header and whole rows."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from ..lexical.arrays import Floats, Ints
from ..lexical.needles import Query
from ..lexical.scanning import scan
from .document import Budget, Offer, best_first
from .failures import failure_strength
from .lines import Lines
from .oddness import oddness
from .relevance import FILLER_BELOW, as_priority, head_priority, row_priority
from .sentences import TABLE_RULE

_DELIMITERS = "\t;,|"
_SAMPLE_ROWS = 60
_MAX_TITLE_ROWS = 6
_MIN_ROWS = 3
_MIN_REGULAR_SHARE = 0.9
_MAX_COLUMN_NAME_CHARS = 80
_MAX_MEAN_NAME_WORDS = 5
# A longer row comes from a quote that was never closed.
_MAX_ROW_LINES = 200
_CAPITAL_HEADER = re.compile(r"\s*+(?:[A-Z%#][A-Z\d%_/()\-+]*+\s*+){3,}+")
_NOT_A_NAME = re.compile(r"\d\d:\d\d|\d{4}-\d\d-\d\d.|[{}=]|[.!]\s*$")


class Layout(NamedTuple):
    delimiter: str
    header: tuple[int, int]  # its first and last line
    quoted: bool


def table_layout(lines: list[str]) -> Layout | None:
    """How the table in these first lines of a text is laid out, if it is one."""
    for number, line in enumerate(lines[1 : _MAX_TITLE_ROWS + 2]):
        if "|" in lines[number] and TABLE_RULE.match(line):
            rows = lines[number + 2 :]
            is_table = sum("|" in row for row in rows) >= _MIN_REGULAR_SHARE * len(rows)
            return Layout("|", (number, number + 1), quoted=False) if is_table else None
    if _is_aligned(lines):
        return Layout(" ", (0, 0), quoted=False)
    found = [found for delimiter in _DELIMITERS if (found := _delimited(lines, delimiter))]
    return max(found, key=lambda pair: pair[0])[1] if found else None


def _delimited(lines: list[str], delimiter: str) -> tuple[int, Layout] | None:
    if sum(delimiter in line for line in lines) < _MIN_ROWS:
        return None
    rows = [row for row in islice(_records(iter(lines), delimiter), _SAMPLE_ROWS) if any(row[2])]
    if len(rows) < _MIN_ROWS:
        return None
    width = Counter(len(cells) for _, _, cells in rows).most_common(1)[0][0]
    for position, (first, last, cells) in enumerate(rows[: _MAX_TITLE_ROWS + 1]):
        # A spreadsheet pads a title with empty cells.
        if len(cells) == width > 1 and sum(map(bool, cells)) > width / 2:
            body = rows[position + 1 : -1]
            regular = sum(len(row[2]) == width for row in body) >= _MIN_REGULAR_SHARE * len(body)
            is_table = body and regular and _are_names(cells)
            return (width, Layout(delimiter, (first, last), quoted=True)) if is_table else None
    return None


def _are_names(cells: list[str]) -> bool:
    odd = sum(len(cell) > _MAX_COLUMN_NAME_CHARS or _NOT_A_NAME.search(cell) is not None for cell in cells)
    return odd <= len(cells) // 4 and len(" ".join(cells).split()) <= _MAX_MEAN_NAME_WORDS * len(cells)


def _is_aligned(lines: list[str]) -> bool:
    """Columns set off by spaces under a header in capitals, as `ps` and `kubectl` print them."""
    if len(lines) <= _MIN_ROWS or not _CAPITAL_HEADER.fullmatch(lines[0]):
        return False
    width = len(lines[0].split())
    return sum(len(line.split()) > width / 2 for line in lines) >= _MIN_REGULAR_SHARE * len(lines)


def _records(lines: Iterator[str], delimiter: str) -> Iterator[tuple[int, int, list[str]]]:
    """Each record's first line, last line and cells."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    first = 0
    while True:
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:  # a cell past the reader's size limit ends its record, and the rest reads on
            cells = []
        if reader.line_num - first > _MAX_ROW_LINES:
            yield from ((line, line, []) for line in range(first, reader.line_num))
        else:
            yield first, reader.line_num - 1, cells
        first = reader.line_num


class Table(Lines):
    def __init__(self, source: str, query: Query, budget: Budget, layout: Layout | None) -> None:
        super().__init__(source, query, budget)
        self._layout = layout or Layout(",", (0, 0), quoted=True)

    def offers(self) -> Iterator[Offer]:
        header = self.span(*self._layout.header)
        firsts = self._first_lines
        if not len(firsts):
            yield Offer(self, 1.0, header)
            return
        lasts = np.append(firsts[1:], self.count) - 1
        hits = scan(self.query, self.text)
        counts = hits.where(hits.offset >= self.starts[firsts[0]]).per_unit(self.starts[firsts])
        priority = row_priority(as_priority(counts.coverage()), self.query, self._shape)
        titles = [
            Offer(self, FILLER_BELOW, self.span(line), (header,)) for line in range(self._layout.header[0])
        ]
        for row in best_first(priority * (self.ends[lasts] > self.starts[firsts])):
            yield Offer(self, priority[row], self.span(firsts[row], lasts[row]), (header,))
            yield from titles
            titles = []

    @cached_property
    def _first_lines(self) -> Ints:
        first = self._layout.header[1] + 1
        if not (self._layout.quoted and '"' in self.text):
            return np.arange(first, self.count)
        rows = _records(self._body(), self._layout.delimiter)
        return first + np.array([line for line, _, _ in rows], np.int64)

    def _body(self) -> Iterator[str]:
        first = self._layout.header[1] + 1
        return (
            self.text[start:end] for start, end in zip(self.starts[first:], self.ends[first:], strict=True)
        )

    def _shape(self) -> tuple[Floats, Floats, Floats]:
        starts = self.starts[self._first_lines]
        delimiter = self._layout.delimiter
        if self._layout.quoted:
            rows = (cells for _, _, cells in _records(self._body(), delimiter))
        else:
            rows = (line.split(delimiter.strip() or None) for line in self._body())
        odd = oddness((dict(enumerate(map(str.strip, cells))) for cells in rows), len(starts))
        failures = failure_strength(self.text, np.append(0, starts))[1:]
        return head_priority(np.arange(len(starts))), failures, odd
