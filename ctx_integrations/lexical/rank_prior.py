"""What a place in a ranked list says about a passage, before anyone reads it."""

import math
from collections.abc import Sequence

import numpy as np

from .arrays import Floats

# The odds of a passage fall as (1 + rank) ** -_RANK_DECAY. Scores, where given, take over half of that.
_RANK_DECAY = 2.2
_SCORE_WEIGHT = 3.4


def falling_scores(scores: Sequence[float | None]) -> Floats | None:
    """The scores, if the list was sorted by them. Scores that rise anywhere are distances or ratings."""
    values = np.array([math.nan if score is None else score for score in scores], float)
    if len(values) < 2 or not np.isfinite(values).all():
        return None
    return values if (values[1:] <= values[:-1]).all() and values[0] > values[-1] else None


def rank_prior(scores: Sequence[float | None]) -> Floats:
    """The log-odds of each place: 0 for the first, and falling."""
    prior: Floats = -_RANK_DECAY * np.log1p(np.arange(len(scores)))
    values = falling_scores(scores)
    if values is not None:
        values /= np.abs(values).max()
        prior = prior / 2 + _SCORE_WEIGHT * (values - values[0]) / (values[0] - values[-1])
    return prior
