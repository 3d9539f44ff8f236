"""Rows that stand out from their like: a rare field, a rare value where one is usual, or a far-off number."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import islice

import numpy as np

from ...lexical.arrays import Floats
from ..region import Region

_MIN_ROWS = 8
# Rows are compared in batches, which bounds memory.
_BATCH_ROWS = 5000
_RARE_SHARE = 0.05
_MAX_CATEGORIES_SHARE = 0.2
_OUTLIER_SPREADS = 8.0


def oddness(region: Region) -> Floats:
    """Per unit, in 0..1. Of several rows that are odd in the same way, the first counts most."""
    result = np.zeros(region.size)
    for units, rows in region.fields():
        for batch in np.array_split(units, len(units) // _BATCH_ROWS + 1):
            result[batch] = _oddness(islice(rows, len(batch)), len(batch))
    return result


def _oddness(rows: Iterable[Mapping[object, str]], count: int) -> Floats:
    columns: defaultdict[object, list[tuple[int, str]]] = defaultdict(list)
    for number, row in enumerate(rows):
        for name, value in row.items():
            columns[name].append((number, value))
    result = np.zeros(count)
    if count >= _MIN_ROWS:
        rare = max(_RARE_SHARE * count, 1)
        has_usual_fields = any(len(cells) > count / 2 for cells in columns.values())
        for cells in columns.values():
            for group in (
                [[number for number, _ in cells]] * has_usual_fields
                if len(cells) <= rare
                else _odd(cells, rare)
            ):
                result[group] = np.maximum(result[group], 1 / np.sqrt(1 + np.arange(len(group))))
    return result


def _odd(cells: list[tuple[int, str]], rare: float) -> list[list[int]]:
    counts = Counter(value for _, value in cells)
    if len(counts) <= max(_MAX_CATEGORIES_SHARE * len(cells), 2):
        groups = defaultdict(list)
        for number, value in cells:
            if counts[value] <= rare:
                groups[value].append(number)
        if sum(map(len, groups.values())) <= 2 * rare:
            return list(groups.values())
    numbers = np.array([_number(value) for _, value in cells])
    known = np.isfinite(numbers)
    if known.sum() < len(cells) - rare:
        return []
    low, middle, high = np.percentile(numbers[known], [10, 50, 90])
    far = ~known | (np.abs(numbers - middle) > _OUTLIER_SPREADS * (high - low))
    return [[cells[position][0] for position in np.flatnonzero(far)]]


def _number(value: str) -> float:
    try:
        number = float(value)
    except ValueError:
        return math.nan
    return number if abs(number) < 1e100 else math.nan
