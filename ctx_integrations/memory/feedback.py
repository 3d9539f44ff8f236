"""Relevance feedback: a document that reads like the best matches is likely to be on the subject too.

It only reorders rows that match the query, so it never brings in one with no evidence of its own.
"""

import numpy as np

from ..lexical.arrays import Floats, Ints
from .corpus import Corpus
from .postings import count_terms
from .vocabulary import TERM_BYTES

_COMPARED = 96
_LEADERS = 5
# A clear winner all but speaks alone, which keeps it first when the query is for one known document.
_LEADER_POWER = 4
_GAIN = 2.0
_LONG_GAIN = 0.5
# With fewer matches or shorter texts, likeness is chance.
_MIN_MATCHES = 16
_MIN_MEAN_TERMS = 24
_MAX_READ_TERMS = 1_000


def with_feedback(corpus: Corpus, rows: Ints, scores: Floats, length: float) -> Floats:
    """The relevance of `rows`, on any scale."""
    if np.count_nonzero(scores) < _MIN_MATCHES:
        return scores
    best = (-scores).argsort(kind="stable")[: min(_COMPARED, np.count_nonzero(scores))]
    compared = rows[best]
    # Turns of a chat are alike in their small talk.
    mostly_turns = 2 * np.count_nonzero(corpus.speaker[compared]) > len(best)
    if mostly_turns or corpus.length[compared].sum() < _MIN_MEAN_TERMS * len(best):
        return scores

    texts = [corpus.postings.texts[row][: _MAX_READ_TERMS * TERM_BYTES] for row in compared.tolist()]
    _, starts, text, counts = count_terms(texts)
    holders = starts[1:] - starts[:-1]
    vectors = np.log1p(counts) * np.log((len(best) + 1) / holders).repeat(holders)
    vectors /= np.sqrt(np.bincount(text, vectors * vectors))[text]

    relevance: Floats = scores / scores[best[0]]
    say = np.zeros(len(best))
    say[:_LEADERS] = relevance[best[:_LEADERS]] ** _LEADER_POWER
    centre = np.add.reduceat(vectors * say[text], starts[:-1])
    likeness = np.bincount(text, vectors * centre.repeat(holders))
    relevance[best] += (_GAIN + (_LONG_GAIN - _GAIN) * length) * likeness / likeness.max()
    return relevance
