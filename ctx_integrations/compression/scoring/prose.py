"""The chances of sentences, and of the tables and other regions that stand among them."""

from collections.abc import Sequence

import numpy as np

from ...lexical.arrays import Floats
from ...lexical.needles import Query
from ..region import Role
from .model import as_chances, models, softmax
from .outline import Outline
from .prose_features import prose_features

# Navigation is wanted last, and a heading only for what is under it.
_ROLE_ODDS = np.array([1.0] * Role.ASIDE + [1e-3] + [0.0] * (Role.FURNITURE - Role.ASIDE))
# The first passage of a ranked list may have been found by meaning, whatever its words.
# It gets more of the chance, the less the words point to any one passage.
_FIRST_SHARE_OF_DOUBT = 0.6


def rate_prose(outline: Outline, query: Query, scores: Sequence[float | None] | None = None) -> Floats:
    """`scores` are given where the passages come best first. A long outline is narrowed in place."""
    says = outline.roles < Role.HEADING
    if np.count_nonzero(says) <= 1:
        # A text that is nothing but headings has no better to give.
        return (
            says * 1.0 if says.any() or len(outline.regions) > 1 else np.full(outline.size, 1 / outline.size)
        )
    odds = softmax(models()["prose"].logits(prose_features(outline, query, scores)))
    chances = as_chances(odds * _ROLE_ODDS[outline.roles])
    if scores:
        by_passage = np.bincount(outline.passages, chances)
        least = _FIRST_SHARE_OF_DOUBT * (1 - by_passage.max()) ** 2
        if 0 < by_passage[0] < least:
            chances[outline.passages == 0] *= least / (1 - least) * (1 - by_passage[0]) / by_passage[0]
            return as_chances(chances)
    return chances
