"""Where tables are among lines, and how their cells are set apart."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, pairwise
from typing import NamedTuple

from .sentences import ends_sentence

# Cells are set apart by a CSV's delimiter, by drawn bars, by runs of spaces, or only by being figures.
DRAWN, ALIGNED, FIGURES = "drawn", "aligned", "figures"
_DELIMITERS = "\t;,|"
_BETWEEN_QUOTES = re.compile(rf'^\ufeff?"[^"]*+"([{_DELIMITERS}])"')
BARS = re.compile(r"(?<!\\)[|│┃║]")
RULE = re.compile(r"(?=.*?[-=─━═])[\s|:+=\-\u2500-\u257f]{3,}+$")
WIDE_GAP = re.compile(r"\s{2,}+|\t")
FIGURE = re.compile(
    r"[(\[]?[$€£¥]?[-+−–]?\(?\d[\d.,'’]*+\)?(?:%|[xkKmM]|bn|pts?)?[)\]*]*+|[—–\-]{1,2}|[nN]/?[aAmM]"
)
_SIGNS = frozenset("$€£¥%)(")
_LAST_OF_FIGURE = frozenset("0123456789%)—–-*xkKmMAa")
_YEAR = re.compile(r"\(?(?:19|20)\d\d\b")
_YEAR_OR_DAY = re.compile(r"\(?(?:19|20)\d\d[)*]*+|\d\d?,|\d\d?\.\d\d?\.(?:19|20)\d\d|\d\d\.\d\d\.\d\d")
_CAPITAL_HEADER = re.compile(r"\s*+(?:[A-Z%#][A-Z\d%_/()\-+]*+\s*+){3,}+")
_NOT_A_NAME = re.compile(r"\d\d:\d\d|\d{4}-\d\d-\d\d.|[{}=]|[a-z]{5}[.!]\s*$")
_NOT_A_ROW = re.compile(r"\s*+(?:```|~~~|#{1,6} |[-*+•] |\d{1,3}[.)] |[^\W\d][\w .'\-]{0,30}: \S++$)")

_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?![\d,])|\d{3},\d{3}\b)|,(?=\n|$)")
_MAY_BE_ROW = re.compile(r"[,;\t|]|  |--")
_MAY_HEAD_COLUMNS = re.compile(r"[,;][^ \d]|[,;]\d++[,;]\S|[\t|]|\S  |^[^ ,]++, [^ ,]++, \S++")

_SAMPLE_ROWS = 60
_MAX_TITLE_ROWS = 6
_MIN_ROWS = 3
_MIN_FIGURES = 4
_MIN_TIGHT_SHARE = 0.25
_MIN_RUN_ON_SHARE = 0.2
_MIN_REGULAR_SHARE = 0.8
_MAX_COLUMN_NAME_CHARS = 80
_MAX_MEAN_CELL_WORDS = 5
_MAX_HEADER_LINES = 8
_MAX_LABEL_CHARS = 110
# Subheadings and wrapped labels stand between rows of figures, but no more than this many in a row.
_MAX_LINES_BETWEEN_ROWS = 3
# A longer row comes from a quote that was never closed.
_MAX_ROW_LINES = 200


class Layout(NamedTuple):
    """Line numbers from 0. The header is the lines from `first` up to `body`."""

    first: int
    body: int
    stop: int
    style: str


def tables_in(lines: list[str], among: list[int]) -> dict[int, Layout]:
    """The tables that start at the lines `among`, by first line. Lines have no white space at their ends."""
    found: dict[int, Layout] = {}
    free = tried = 0
    for number in among:
        if number < free:
            continue
        layout = drawn(lines, number) or _opening_paragraph(lines, number)
        if not layout and number >= tried and lines[number][-1] in _LAST_OF_FIGURE:
            layout, tried = _figures(lines, number, free)
        if layout:
            found[layout.first] = layout
            free = layout.stop
    return found


def _run(lines: list[str], first: int) -> int:
    """Where the lines from here on end, at a blank one."""
    try:
        return lines.index("", first)
    except ValueError:
        return len(lines)


def drawn(lines: list[str], first: int) -> Layout | None:
    """The table with bars between its cells that this line opens."""
    if "|" not in lines[first] and lines[first].lstrip()[0] not in "┌╔┏╭+│║┃":
        return None
    ruled = any(map(_is_drawn_rule, lines[first : first + 2]))
    if not ruled and not BARS.match(lines[first].lstrip()):
        return None
    stop = first
    while stop < len(lines) and (BARS.search(lines[stop]) or _is_drawn_rule(lines[stop])):
        stop += 1
    rules = (number for number in range(first + 1, min(stop - 1, first + 5)) if RULE.match(lines[number]))
    body = next(rules, first - 1) + 1
    return Layout(first, body, stop, DRAWN) if stop - first >= 2 else None


def _is_drawn_rule(line: str) -> bool:
    """Dashes alone underline a heading or part two sections."""
    return bool(RULE.match(line) and line.strip("-= "))


def _opening_paragraph(lines: list[str], first: int) -> Layout | None:
    line, above = lines[first], lines[first - 1] if first else ""
    opens_paragraph = not above or above[0] == "#" or above[-1] in ":.!?" or len(above) < len(line) // 2
    if not opens_paragraph or line[-1] == "." or not _MAY_HEAD_COLUMNS.search(line):
        return None
    if len(lines) - first < _MIN_ROWS or not all(map(_MAY_BE_ROW.search, lines[first + 1 : first + 3])):
        return None
    sample = lines[first : first + _SAMPLE_ROWS]
    sample = sample[: _run(sample, 0)]
    layout = None if _NOT_A_ROW.match(sample[0]) else aligned(sample) or delimited(sample, max_titles=0)
    if not layout:
        return None
    stop = _run(lines, first)
    while stop > first + layout.body and not _is_row(lines[stop - 1], layout.style):
        stop -= 1
    return Layout(first, first + layout.body, stop, layout.style)


def _is_row(line: str, style: str) -> bool:
    return not ends_sentence(line) or (bool(WIDE_GAP.search(line)) if style == ALIGNED else style in line)


def aligned(lines: list[str]) -> Layout | None:
    """Columns set off by spaces, as `ps`, `kubectl` and PDF readers that keep the layout print them."""
    if len(lines) < _MIN_ROWS:
        return None
    header, body = lines[0], 1 + bool(RULE.match(lines[1]))
    rows = lines[body:]
    if len(rows) >= _MIN_ROWS and _CAPITAL_HEADER.fullmatch(header) and "  " in header:
        regular = sum(len(row.split()) > len(header.split()) / 2 for row in rows)
    elif "  " in header.strip() and header[-1] != ":" and _are_names(names := WIDE_GAP.split(header.strip())):
        cells = [WIDE_GAP.split(row.strip()) for row in rows]
        if _is_wrapped(lines):
            return None
        regular = sum(len(names) <= len(row) <= len(names) + 1 for row in cells)
        # Justified text has double spaces too, but its lines do not agree on how many.
        regular *= 2 * Counter(map(len, cells)).most_common(1)[0][1] > len(rows)
    else:
        return None
    return Layout(0, body, len(lines), ALIGNED) if regular >= _MIN_REGULAR_SHARE * len(rows) else None


def _is_wrapped(lines: list[str]) -> bool:
    """Running text with double spaces in it: its gaps do not line up, and its lines run on into the next."""
    pairs = list(pairwise(lines))
    run_on = sum(
        above[-1:].islower() and line[:1].islower() and " " in WIDE_GAP.split(line)[0]
        for above, line in pairs
    )
    edges = Counter(edge for line in lines for gap in WIDE_GAP.finditer(line) for edge in gap.span() if edge)
    return run_on >= _MIN_RUN_ON_SHARE * len(pairs) and 2 * max(edges.values(), default=0) <= len(lines)


def delimited(lines: list[str], max_titles: int = _MAX_TITLE_ROWS) -> Layout | None:
    """A CSV or its like at the start of these lines, perhaps under a title."""
    # Figures have commas too, but no header has.
    opening = _THOUSANDS.sub("", "\n".join(lines[: max_titles + 1]))
    found = [
        found
        for delimiter in _BETWEEN_QUOTES.findall(lines[0]) or _DELIMITERS
        if delimiter in opening
        and 2 * sum(delimiter in line for line in lines[:_SAMPLE_ROWS]) >= min(len(lines), _SAMPLE_ROWS // 4)
        and (
            delimiter not in ",;"
            or (opening.count(delimiter) > opening.count(delimiter + " ") and _is_tight(lines, delimiter))
            or _is_even(lines, delimiter)
        )
        and (found := _delimited_by(lines, delimiter, max_titles))
    ]
    return max(found, key=lambda pair: pair[0])[1] if found else None


def _is_tight(lines: list[str], delimiter: str) -> bool:
    """Whether many lines have the delimiter with no space after it, which running text has not."""
    tight = re.compile(rf"{delimiter}(?![\s”’]|[\"'] |$)")
    rows = list(filter(None, lines[:_SAMPLE_ROWS]))
    return sum(bool(tight.search(row)) for row in rows) >= _MIN_TIGHT_SHARE * len(rows)


def _is_even(lines: list[str], delimiter: str) -> bool:
    """A sentence has a space after each comma. A CSV that has one too shows itself by its even rows."""
    return len({line.count(delimiter) for line in lines if line}) == 1 and not any(map(ends_sentence, lines))


def _delimited_by(lines: list[str], delimiter: str, max_titles: int) -> tuple[int, Layout] | None:
    """With how many cells stand in rows as long as the header, by which delimiters compete."""
    rows = [row for row in islice(records(iter(lines), delimiter), _SAMPLE_ROWS) if any(row[2])]
    if len(rows) < _MIN_ROWS:
        return None
    usual = Counter(len(cells) for _, _, cells in rows).most_common(1)[0][0]
    for position, (first, last, cells) in enumerate(rows[: max_titles + 1]):
        # A spreadsheet pads a title with empty cells.
        if len(cells) >= usual > 1 and sum(map(bool, cells)) >= max(len(cells) / 2, 2):
            body = rows[position + 1 :]
            regular = sum(max(len(cells) / 2, 2) <= len(row[2]) <= len(cells) + 1 for row in body)
            is_table = len(rows) - position >= _MIN_ROWS and regular >= _MIN_REGULAR_SHARE * len(body)
            layout = Layout(first, last + 1, len(lines), delimiter)
            even = sum(len(row[2]) == len(cells) for row in rows[position:])
            return (even * len(cells), layout) if is_table and _are_names(cells) else None
    return None


def _are_names(cells: list[str]) -> bool:
    odd = sum(len(cell) > _MAX_COLUMN_NAME_CHARS or _NOT_A_NAME.search(cell) is not None for cell in cells)
    return odd <= len(cells) // 4 and len(" ".join(cells).split()) <= _MAX_MEAN_CELL_WORDS * len(cells)


def records(lines: Iterator[str], delimiter: str) -> Iterator[tuple[int, int, list[str]]]:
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


def label_and_figures(line: str) -> tuple[str, list[str]]:
    """A row's words, and the figures that end it."""
    words = line.split()
    end = len(words)
    while end and _is_figure(words[end - 1]):
        end -= 1
    return " ".join(words[:end]), [word for word in words[end:] if word not in _SIGNS]


@lru_cache(4096)
def _is_figure(word: str) -> bool:
    return word in _SIGNS or bool(FIGURE.fullmatch(word))


def are_years(cells: list[str]) -> bool:
    """Whether these head columns: none is a figure, but for years and the days of their dates."""
    return all(_YEAR_OR_DAY.fullmatch(cell) or not FIGURE.fullmatch(cell) for cell in cells)


def is_header_between(above: list[str], cells: list[str], below: list[list[str]]) -> bool:
    """Whether a row names the columns: it follows an empty row, or has a word above a column of figures."""
    names = cells[: max((place for place, cell in enumerate(cells, 1) if cell), default=0)]
    if len(names) < 2 or not all(names[1:]) or len(set(names)) < len(names) or not are_years(names):
        return False
    return not any(above) or any(
        not any(are_years([cell]) for cell in column) for _, *column in zip(names, *below, strict=False)
    )


def _figures(lines: list[str], start: int, free: int) -> tuple[Layout | None, int]:
    """Rows that end in figures, with only single spaces or line breaks between cells, as a PDF gives them.

    With the next line that is worth a try, so that a column of numbers is not read again from each of them.
    """
    rows = cells = pending = 0
    body = stop = start
    for number in range(start, len(lines)):
        line = lines[number]
        if not line:
            continue
        label, figures = label_and_figures(line) if line[-1] in _LAST_OF_FIGURE else (line, [])
        if len(label) > _MAX_LABEL_CHARS or _NOT_A_ROW.match(label) or (not figures and ends_sentence(line)):
            break
        if figures and are_years(figures) and (len(figures) > 1 or not rows or not label):
            if rows or number - start > 2 * _MAX_HEADER_LINES:
                break  # years above more rows open another table
            body, pending = number + 1, 0
        elif figures and not (len(figures) == 1 and pending and label and cells > 1.5 * rows > 0):
            rows += bool(label or pending or not rows)
            cells += len(figures)
            stop, pending = number + 1, 0
        elif number == start:
            break
        elif line.strip() not in _SIGNS:
            pending += 1
            if pending > _MAX_LINES_BETWEEN_ROWS or (rows and len(_YEAR.findall(line)) > 1):
                break
    if rows < 2 or cells < _MIN_FIGURES:
        return None, stop - 1
    if body == start > free and not label_and_figures(lines[start])[0]:
        body = start = start - 1  # the first row's label stands above its cells
    return Layout(_header_start(lines, start, free), body, stop, FIGURES), stop


def _header_start(lines: list[str], body: int, free: int) -> int:
    """A header is the short lines above the rows, up to a sentence or a heading."""
    first = body
    for number in range(body - 1, max(body - 2 * _MAX_HEADER_LINES, free) - 1, -1):
        line = lines[number]
        if not line:
            if first < body:
                break
            continue
        is_wrapped = number > 0 and len(lines[number - 1]) > _MAX_LABEL_CHARS / 2 and line[0].islower()
        if len(line) > _MAX_LABEL_CHARS or _NOT_A_ROW.match(line) or (is_wrapped and line[-1] == ":"):
            break
        if ends_sentence(line) or (line[-1] == ":" and len(line) > _MAX_LABEL_CHARS / 2):
            break
        first = number
    return first
