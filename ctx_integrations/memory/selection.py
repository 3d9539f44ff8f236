"""Picking the best rows. Ties go by place, so that results never depend on the history of writes."""

from typing import Any

import numpy as np

from ..lexical.arrays import Floats, Ints
from .corpus import Corpus

NOTHING: tuple[Ints, Floats] = np.zeros(0, np.intp), np.zeros(0)

# With this many groups for each row wanted, few of the best rows share a group.
_GROUPS_A_ROW = 4


def least_of_best(values: Any, count: int) -> Any:
    """The lowest of the `count` highest values, or 0 where there are no others."""
    if len(values) <= count:
        return 0
    parted = values.copy()
    parted.partition(len(values) - count)
    return parted[-count]


def strongest(corpus: Corpus, scores: Any, count: int) -> Ints:
    """The rows of the `count` best scores above zero, in the order added. Ties go to the earlier."""
    # Comparing is far cheaper than selecting. If `count` groups each hold a score, so do `count` rows.
    groups = _GROUPS_A_ROW * count
    grouped = scores[: len(scores) - len(scores) % groups]
    floor = least_of_best(np.maximum.reduce(grouped.reshape(-1, groups)), count) if len(grouped) else 0
    rows = (scores >= floor if floor else scores > 0).nonzero()[0]
    return corpus.in_order_added(rows.take(highest(corpus, rows, scores.take(rows), count)))


def highest(corpus: Corpus, rows: Ints, values: Any, count: int) -> Ints:
    """Where the `count` highest of the rows' values above zero are, in order. Ties go to the earlier."""
    least = least_of_best(values, count)
    kept: Ints = (values >= least if least else values > 0).nonzero()[0]
    if len(kept) > count:
        tied = (values == least).nonzero()[0]
        in_order = tied.take(corpus.place.take(rows.take(tied)).argsort())
        is_kept = values >= least
        is_kept[in_order[count - len(kept) :]] = False
        kept = is_kept.nonzero()[0]
    return kept


def in_falling_order(values: Floats, count: int) -> Ints:
    """Where the `count` highest values are, the highest first. Ties keep their order."""
    best: Ints = (values >= least_of_best(values, max(count, 1))).nonzero()[0]
    return best.take((-values.take(best)).argsort(kind="stable")[:count])
