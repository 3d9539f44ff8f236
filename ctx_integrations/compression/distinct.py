"""One unit of each group of like units, as a short text. What is found in it holds for the whole group."""

import numpy as np

from ..lexical.arrays import Ints
from .region import Region, Repeats


class Distinct:
    """`values[of_unit]` turns a value for each unit of `text` into one for each unit of the region."""

    def __init__(self, region: Region, groups: Repeats | None) -> None:
        """Where that would save little, `text` is the region's own."""
        self.text, self.starts, self.ends = region.text, region.starts, region.ends
        self.of_unit: Ints | slice = slice(None)
        self.copies = np.ones(region.size, np.int64)
        if groups is not None and 2 * len(firsts := np.flatnonzero(groups.before == 0)) < region.size:
            starts, ends = region.starts[firsts], region.ends[firsts]
            self.text = "\n".join(map(region.text.__getitem__, map(slice, starts.data, ends.data))) + "\n"
            self.ends = np.cumsum(ends - starts + 1) - 1
            self.starts = self.ends - (ends - starts)
            self.of_unit, self.copies = firsts.searchsorted(groups.first), groups.total[firsts]

    def text_of(self, unit: int) -> str:
        return self.text[self.starts.item(unit) : self.ends.item(unit)]
