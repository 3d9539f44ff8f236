"""Picking the best rows. Ties go by place, so that results never depend on the history of writes."""

from typing import Any

import numpy as np

from ..lexical.arrays import Floats, Ints
from .corpus import Corpus

NOTHING: tuple[Ints, Floats] = np.zeros(0, np.intp), np.zeros(0)


def strongest(corpus: Corpus, scores: Any, count: int) -> Ints:
    """The rows of the `count` best scores above zero, in the order added. Ties go to the earlier."""
    best = scores.max()
    # Most matches are weak, and comparing is far cheaper than selecting.
    for floor in (best / 3, best / 6, 0):
        rows = (scores > floor).nonzero()[0]
        if len(rows) >= count:
            break
    rows = rows[highest(corpus, rows, scores.take(rows), count)]
    ordered: Ints = rows[corpus.place.take(rows).argsort(kind="stable")] if corpus.dead else rows
    return ordered


def highest(corpus: Corpus, rows: Ints, values: Any, count: int) -> Ints:
    """Where the `count` highest of the rows' values above zero are, in order. Ties go to the earlier."""
    least = np.partition(values, -count)[-count] if len(values) > count else 0
    kept: Ints = (values >= least if least else values > 0).nonzero()[0]
    if len(kept) > count:
        kept = np.sort(kept[np.lexsort((corpus.place[rows[kept]], -values[kept]))[:count]])
    return kept
