"""Blends the caller's scorer into the order, in calls of bounded size."""

import logging
from collections.abc import Sequence
from itertools import islice

import numpy as np

from ..lexical.arrays import Floats
from ..lexical.needles import Query
from .order import Offer, Order, Place
from .region import Role
from .scoring.model import softmax
from .scoring.scorer import Scorer, checked_scores

logger = logging.getLogger(__name__)

MAX_UNITS = 48
MAX_TEXT_CHARS = 1000
_WORDS, _UNIT = 0.7, 1.0


def with_meaning(
    order: Order, places: Sequence[Place], query: Query, scorer: Scorer, min_score: float | None
) -> None:
    offers = list(islice(order, MAX_UNITS))
    order.put_back(offers)
    if not offers:
        return
    try:
        scores = checked_scores(scorer(query.text, list(map(_shown, offers))), len(offers))
    except Exception as error:
        logger.warning("The scorer failed, so the words decide: %r", error)
        return
    chances = np.array([offer.chance for offer in offers]) + 1e-12
    blended = softmax(_WORDS * np.log(chances) + _UNIT * _standard(scores)) * chances.sum()
    rescored = [
        offer._replace(priority=(offer.priority + 1e-15) * new / old, chance=new)
        for offer, old, new, score in zip(offers, chances, blended, scores, strict=True)
        if min_score is None or score >= min_score
    ]
    order.replace(sorted(rescored, key=lambda offer: -offer.priority), only=min_score is not None)


def _standard(scores: Floats) -> Floats:
    standard: Floats = (scores - scores.mean()) / (scores.std() or 1.0)
    return standard


def _shown(offer: Offer) -> str:
    region = offer.place.region
    if offer.unit < 0:
        return region.text[:MAX_TEXT_CHARS]
    units = sorted({offer.unit, *region.context(offer.unit)})
    return "\n".join(region.text_of(unit) for unit in units if region.roles[unit] != Role.FURNITURE)[
        -MAX_TEXT_CHARS:
    ]
