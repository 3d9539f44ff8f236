"""Stops early: of the units that the budget could hold, keeps the first that hold enough of the chance.

Invariant: a larger share, like a larger budget, goes further down the same order.
"""

import numpy as np

from ..lexical.arrays import Floats
from .lookahead import Lookahead, chars_of
from .order import Offer
from .region import Genre
from .scoring.model import Features, models, softmax

_MIN_CHANCE = 1e-7
_MAX_CHARS = 600
# Where much of the chance lies beyond the budget, the order is a guess, and less of it may be given up.
# Without this, enough=0.9 kept only eight tenths on privacyqa and qasper.
_CAUTION = 8
# The calibration is right on average, and this covers the sets on which it is too sure, such as qasper.
_MARGIN = 0.75


def stop_at(order: Lookahead, share: float, budget_chars: float) -> list[Offer]:
    """Limits `order` to its first offers, and gives them."""
    offers = within_reach(order, budget_chars)
    if offers:
        in_reach = min(sum(offer.chance for offer in offers if not offer.is_companion), 1.0)
        may_lose = (1 - share) * (_MARGIN * in_reach**_CAUTION) ** share
        offers = offers[: calibrated(offers).cumsum().searchsorted(1 - may_lose - 1e-9) + 1]
    order.restart(offers, only=True)
    return offers


def within_reach(order: Lookahead, budget_chars: float) -> list[Offer]:
    """The offers that would fill the budget, judged by their length so that nothing is counted twice."""
    offers, chars = [], 0.0
    for offer in order:
        offers.append(offer)
        # Of a unit that is too long only a part is kept, which leaves room for others.
        chars += min(chars_of(offer) + 1, budget_chars / 2)
        if chars >= budget_chars:
            break
    return offers


def calibrated(offers: list[Offer]) -> Floats:
    """Each offer's chance of holding the answer, given that one of them does."""
    return softmax(models()["enough"].logits(enough_features(offers)))


def enough_features(offers: list[Offer]) -> Features:
    chances = np.array([offer.chance for offer in offers]).clip(_MIN_CHANCE)
    odds = np.log(chances / chances.max())
    is_prose = np.array([offer.place.region.genre is Genre.PROSE for offer in offers])
    is_one_text = len({offer.place.passage for offer in offers}) == 1
    return {
        "odds_among_passages": odds * is_prose * (not is_one_text),
        "odds_in_one_text": odds * is_prose * is_one_text,
        "odds_in_structure": odds * ~is_prose,
        "odds_if_sure": odds * chances.max(),
        "early": -np.log1p(np.arange(len(offers))),
        "length": np.log([min(chars_of(offer) + 10, _MAX_CHARS) for offer in offers]),
    }
