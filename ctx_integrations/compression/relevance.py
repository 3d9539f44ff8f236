"""One scale of priority for lines, rows and records: by the query, and where it is silent, by shape."""

import math
from collections.abc import Callable

import numpy as np

from ..lexical.arrays import Floats, Ints
from ..lexical.needles import Query
from .failures import FAILED, asks_about_failure

# The best match for a telling query has priority 1. From here up, the query has chosen.
DECISIVE = 0.75
# Once it has, what ranks below this is filler.
FILLER_BELOW = 0.2
ASKED_FAILURE = 0.95
UNASKED_FAILURE = 0.45

# A match is telling where it is as rare as a term that only this many units hold.
_TELLING_HOLDERS = 4
_HEAD = 0.5
_ODD = 0.48
_BOTH_BONUS = 0.15


def as_priority(scores: Floats) -> Floats:
    """Scores in 0..1. The best gets 1 where the query really chooses, and less where most units match."""
    telling = math.log(2 + len(scores) / _TELLING_HOLDERS) * 0.8
    best = float(scores.max(initial=0.0))
    return scores / max(best, math.sqrt(best * telling)) if best else scores


def either(first: Floats, second: Floats) -> Floats:
    """The higher of two priorities, and a little more where there are both."""
    result: Floats = np.maximum(first, second) + _BOTH_BONUS * np.minimum(first, second)
    return result


def head_priority(places: Ints) -> Floats:
    priority: Floats = _HEAD / np.sqrt(1.0 + places)
    return priority


def row_priority(matches: Floats, query: Query, shape: Callable[[], tuple[Floats, Floats, Floats]]) -> Floats:
    """`shape` gives the rows' head priority, failure strength and oddness. It is called only if needed."""
    asked = asks_about_failure(query)
    decisive = matches.max(initial=0.0) >= DECISIVE
    if decisive and not asked:
        return np.where(matches >= FILLER_BELOW, matches, 0.0)
    head, failures, odd = shape()
    # A sign that most rows bear, such as a field named "error", tells nothing.
    failures = failures * (1 - np.mean(failures >= FAILED)) * (ASKED_FAILURE if asked else UNASKED_FAILURE)
    priority = either(either(matches, failures), np.maximum(head, odd * _ODD))
    return np.where(priority >= FILLER_BELOW, priority, 0.0) if decisive else priority
