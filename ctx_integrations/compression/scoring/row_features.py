"""Rows that a question points to by order: the largest of a column, the first, the one after a match."""

import math
import re

import numpy as np

from ...lexical.arrays import Floats, Ints
from ...lexical.needles import Query
from ...lexical.scanning import scan
from ..region import Region
from .matches import Matches
from .model import Features, earlier, later

# A table's rows within this many of a match may answer it.
_NEIGHBOUR_ROWS = 12
_EXTREME_ROWS = 3
_MAX_COLUMNS = 60
_MIN_NUMERIC_SHARE = 0.6
_STRONG_MATCH = 0.7
EXTREMES = frozenset(("most", "least", "first", "last"))

_NUMBER = re.compile(r"([-−(]?)[$€£¥]?(\d[\d,]*+(?:\.\d++)?)((?::\d\d(?:\.\d++)?){0,2})")
_ISO_DATE = re.compile(r"(\d{4})-(\d\d)-(\d\d)(?:[T ](\d\d):(\d\d))?")
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = re.compile(rf"(?i)\b({'|'.join(_MONTHS)})[a-z]*+")
_YEAR, _DAY = re.compile(r"\b\d{4}\b"), re.compile(r"\b\d\d?\b")


def row_features(region: Region, query: Query, matches: Matches, wishes: set[str]) -> tuple[Ints, Features]:
    """The rows worth keeping, and their features."""
    strong = matches.shares**3
    signs = {name: np.zeros(region.size) for name in ("named_extreme", "extreme", "end")}
    if wishes & EXTREMES:
        _mark_extremes(region, query, matches, wishes, signs)
    signs["wished_neighbour"] = earlier(strong) * ("after" in wishes) + later(strong) * ("before" in wishes)
    near = np.zeros(region.size)
    near[matches.candidates()] = 1.0
    near = np.convolve(near, np.ones(2 * _NEIGHBOUR_ROWS + 1))[_NEIGHBOUR_ROWS:-_NEIGHBOUR_ROWS]
    rows = np.flatnonzero((near + sum(signs.values()) > 0) & matches.can_stand)
    best = np.flatnonzero(matches.shares >= matches.shares.max())
    nearest = best.searchsorted(rows)
    distance = np.minimum(
        *(np.abs(best[place.clip(0, len(best) - 1)] - rows) for place in (nearest, nearest - 1))
    )
    features = {name: values[rows] for name, values in signs.items()} | {"distance": np.log1p(distance)}
    return rows, matches.features(rows) | features


def _mark_extremes(region: Region, query: Query, matches: Matches, wishes: set[str], signs: Features) -> None:
    directions = [1] * bool(wishes & {"least", "first"}) + [-1] * bool(wishes & {"most", "last"})
    for rows, fields in region.fields():
        names = region.column_names()
        edges = np.cumsum([0, *(len(name) + 1 for name in names)])[: max(len(names), 1)]
        named = scan(query, "\n".join(names)).per_unit(edges).coverage()
        columns = (
            np.sort(np.argsort(-named, kind="stable")[:_MAX_COLUMNS]).tolist()
            if names
            else range(_MAX_COLUMNS)
        )
        values = np.empty((len(rows), len(columns)), np.float64 if len(rows) < 10**5 else np.float32)
        for place, cells in enumerate(fields):
            values[place] = [_value(cells.get(column, "")) for column in columns]
        # The question may be about all rows, or about those that match: "the first plant in Algeria".
        chosen = matches.shares[rows] >= _STRONG_MATCH
        for among in (np.ones(len(rows), bool), chosen)[: 1 + (chosen.sum() > 1)]:
            units = rows[among]
            for direction in directions:
                _raise(signs["end"], units[::direction], 1.0)
            for column, numbers in zip(columns, values[among].T, strict=True):
                known = np.flatnonzero(np.isfinite(numbers))
                if len(known) < _MIN_NUMERIC_SHARE * len(units) or len(known) < 2:
                    continue
                weight = named[column] / named.max() if names and named.any() else 0.0
                for direction in directions:
                    order = units[known[np.argsort(direction * numbers[known], kind="stable")]]
                    _raise(signs["named_extreme"], order, weight)
                    _raise(signs["extreme"], order, 1.0)


def _raise(sign: Floats, order: Ints, weight: float) -> None:
    first = order[:_EXTREME_ROWS]
    sign[first] = np.maximum(sign[first], weight / (1 + np.arange(len(first))) ** 2)


def _value(cell: str) -> float:
    """A cell as a number that sorts it: a figure, a duration or a date."""
    if cell.isdecimal() and len(cell) < 16:
        return float(cell)
    if date := _ISO_DATE.match(cell):
        year, month, day, hour, minute = (int(part or 0) for part in date.groups())
        return year + (month + (day + (hour + minute / 60) / 24) / 32) / 13
    if len(cell) < 40 and (name := _MONTH.search(cell)) and any(map(str.isdigit, cell)):
        year, day = (int(found[0]) if found else 0 for found in (_YEAR.search(cell), _DAY.search(cell)))
        return (
            year + (_MONTHS.index(name[1].casefold()) + 1 + day / 32) / 13 if name[1].isascii() else math.nan
        )
    number = _NUMBER.match(cell[:30].lstrip("~≈+# $€£¥"))
    if not number:
        return math.nan
    value = float(number[2].replace(",", ""))
    for part in number[3].split(":")[1:]:
        value = value * 60 + float(part)
    return -value if number[1] else value
