"""Arrays with one entry a row, which grow as rows are appended."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray


class Codes(dict[Hashable, int]):
    """Numbers values from 1, as it meets them."""

    def __missing__(self, value: Hashable) -> int:
        self[value] = len(self) + 1
        return len(self)


def written(column: NDArray[Any], rows: range, values: Any) -> NDArray[Any]:
    """The column with `values` at `rows`. It grows by a share of its size, so a write's mean cost is flat."""
    if rows.stop > len(column):
        grown = np.zeros((rows.stop + rows.stop // 16, *column.shape[1:]), column.dtype)
        grown[: len(column)] = column
        column = grown
    column[rows.start : rows.stop] = values
    return column
