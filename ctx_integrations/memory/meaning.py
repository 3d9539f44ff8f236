"""Blends relevance by words with nearness in meaning, for an index with vectors.

Models differ in the range of their cosines, so a cosine counts by how far it is below the best, in standard
deviations over the rows that the call may see. Rows that a filter hides so change no score.
"""

import numpy as np

from ..lexical.arrays import Floats, Ints
from .corpus import Corpus, View
from .embedding import Vector
from .selection import NOTHING, strongest

_SHARE = 0.35
# A cosine this many standard deviations below the best is worth 1/e of it.
_FADING = 3.0
# The query's vector moves this far towards the best rows, on which words and meaning agree.
_FEEDBACK = 1.0
_LEADERS = 5
_CANDIDATES = 256


def with_meaning(
    corpus: Corpus, view: View, by_words: tuple[Ints, Floats], query: Vector, pasted: float, pool: int
) -> tuple[Ints, Floats]:
    """The `pool` most relevant rows in the order added, and their relevance as a share of the best."""
    visible = (corpus.alive if view.visible is None else view.visible).nonzero()[0]
    if not len(visible):
        return NOTHING
    cosines, scores = np.zeros((2, len(corpus.alive)))
    cosines[visible] = corpus.vectors.similarities(query, visible)
    # In order of size, so that the sum's last bits do not depend on the order of the rows.
    spread = float(np.sort(cosines[visible]).std())
    scores[visible] = _SHARE * _nearness(cosines[visible], spread)
    words = np.zeros(len(scores))
    words[by_words[0]] = (1 - _SHARE) * by_words[1]
    scores += words
    rows = strongest(corpus, scores, max(pool, _CANDIDATES))
    if not len(rows):
        return NOTHING

    # A pasted text says enough by itself.
    if pull := _FEEDBACK * (1 - pasted):
        leaders = rows[(-scores[rows]).argsort(kind="stable")[:_LEADERS]]
        say = (scores[leaders] / scores[leaders[0]]) ** 2
        centre = (corpus.vectors.of_rows(leaders) * (say / say.sum())[:, None]).sum(axis=0)
        moved = (query + pull * centre).astype(np.float32)
        near = corpus.vectors.similarities(moved, rows) * (cosines[rows] > 0)
        scores[:] = 0
        scores[rows] = words[rows] + _SHARE * _nearness(near, spread * float(np.linalg.norm(moved)))
    rows = strongest(corpus, scores, pool)
    return (rows, scores[rows] / scores[rows].max()) if len(rows) else NOTHING


def _nearness(cosines: Floats, spread: float) -> Floats:
    """In 0..1. A cosine of 0 or less is no evidence."""
    fading: Floats = np.exp((cosines - cosines.max()) / (_FADING * spread or 1.0))
    return fading * (cosines > 0)
