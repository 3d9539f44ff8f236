"""Picking the best rows. Ties go by place, so that results never depend on the history of writes."""

from typing import Any

import numpy as np

from ..lexical.arrays import Floats, Ints
from .corpus import Corpus

NOTHING: tuple[Ints, Floats] = np.zeros(0, np.intp), np.zeros(0)


def strongest(corpus: Corpus, scores: Any, count: int) -> Ints:
    """The rows of the `count` best scores above zero, in the order added. Ties go to the earlier."""
    best = float(scores[scores.argmax()])
    # Most matches are weak, and comparing is far cheaper than selecting.
    for floor in (best / 3, best / 6, 0):
        rows = (scores > floor).nonzero()[0]
        if len(rows) >= count:
            break
    return corpus.in_order_added(rows.take(highest(corpus, rows, scores.take(rows), count)))


def highest(corpus: Corpus, rows: Ints, values: Any, count: int) -> Ints:
    """Where the `count` highest of the rows' values above zero are, in order. Ties go to the earlier."""
    least = 0
    if len(values) > count:
        parted = values.copy()
        parted.partition(len(values) - count)
        least = parted[-count]
    kept: Ints = (values >= least if least else values > 0).nonzero()[0]
    if len(kept) > count:
        tied = (values == least).nonzero()[0]
        in_order = tied.take(corpus.place.take(rows.take(tied)).argsort())
        is_kept = values >= least
        is_kept[in_order[count - len(kept) :]] = False
        kept = is_kept.nonzero()[0]
    return kept
