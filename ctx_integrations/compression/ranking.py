"""The order of a ranked list as evidence, beside what the words say."""

import math
from collections.abc import Sequence

import numpy as np

from ..lexical.arrays import Floats, Ints
from ..passage import Passage

# The odds of a passage fall as (1 + rank) ** -_RANK_DECAY. Scores, where given, take over half of that.
_RANK_DECAY = 2.2
_SCORE_WEIGHT = 3.4
_WORD_TRUST = 0.55
# The first passage may have been found by meaning, whatever its words.
_MIN_FIRST_CHANCE = 0.4
# A real ranking agrees with the words by about this many standard deviations, and a shuffled list by none.
_USUAL_AGREEMENT = 2.0
_PRIOR_LOG_ODDS = 3.0
_MIN_TRUST = 0.25
_MAX_TRUST = 0.9
# Up to this many passages are too few to show that their order means nothing.
_TRUSTED_LENGTH = 4


def softmax(logits: Floats) -> Floats:
    odds: Floats = np.exp(logits - logits.max())
    odds /= odds.sum()
    return odds


class Ranking:
    def __init__(self, passages: Sequence[Passage]) -> None:
        self._prior: Floats = -_RANK_DECAY * np.log1p(np.arange(len(passages)))
        scores = np.array(
            [math.nan if passage.score is None else passage.score for passage in passages], float
        )
        # Scores that rise anywhere are distances or ratings, and not what the list was sorted by.
        self._is_scored = bool(
            np.isfinite(scores).all() and (np.diff(scores) <= 0).all() and scores[0] > scores[-1]
        )
        if self._is_scored:
            self._prior = self._prior / 2 + _SCORE_WEIGHT * (scores - scores[0]) / (scores[0] - scores[-1])

    def applied(self, logits: Floats, passage_of: Ints) -> tuple[Floats, Floats]:
        """Each paragraph's chance, from its words' `logits` and its passage's place; and the latter alone."""
        _, firsts, place = np.unique(passage_of, return_index=True, return_inverse=True)
        prior, best = self._prior[passage_of[firsts]], np.maximum.reduceat(logits, firsts)
        chance = softmax(_WORD_TRUST * best + prior)
        if chance[0] < _MIN_FIRST_CHANCE:
            chance *= (1 - _MIN_FIRST_CHANCE) / (1 - chance[0])
            chance[0] = _MIN_FIRST_CHANCE
        # A passage's place says nothing about which of its paragraphs it was found for.
        odds = np.exp(logits - best[place])
        by_order = odds * (chance / np.add.reduceat(odds, firsts))[place]
        trust = _MAX_TRUST * (1.0 if self._is_scored else self._trust(best, prior))
        return trust * by_order + (1 - trust) * softmax(logits), trust * prior[place]

    def _trust(self, logits: Floats, prior: Floats) -> float:
        """How likely it is that the order is a ranking at all."""
        spread = logits.std() * prior.std()
        if not spread:
            return 1.0
        correlation = np.dot(logits - logits.mean(), prior - prior.mean()) / (spread * len(prior))
        agreement = correlation * math.sqrt(min(len(self._prior), 25))
        log_odds = _PRIOR_LOG_ODDS + _USUAL_AGREEMENT * (agreement - _USUAL_AGREEMENT / 2)
        floor = max(_MIN_TRUST, min(_TRUSTED_LENGTH / len(self._prior), 1.0))
        return max(floor, 1 / (1 + math.exp(-log_odds)))
