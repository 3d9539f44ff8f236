"""A second look at the best-matching documents, which compares them with each other and with the query.

It only reorders rows that match the query, so it never brings in one with no evidence of its own.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..lexical.arrays import Floats, Ints
from ..lexical.bm25 import idf
from ..lexical.terms import search_terms
from .corpus import Corpus, View
from .pasted import damping
from .postings import count_terms, impact
from .vocabulary import TERM_BYTES, term_lengths, unpack

_COMPARED = 96
_MAX_READ_TERMS = 1_000
_MAX_READ_QUERY_CHARS = 20_000
# With fewer matches or shorter texts, likeness is chance.
_MIN_MATCHES = 16
_MIN_MEAN_TERMS = 24

_LEADERS = 5
# A clear winner all but speaks alone, which keeps it first when the query is for one known document.
_LEADER_POWER = 4
_LEADER_GAIN = 2.0

_PEERS = 6
_PEER_GAIN = 0.8
_PHRASE_GAIN = 0.25
# Sums in another order differ in their last bits, which must not decide who is a peer.
_DECIMALS = 9


class _Vectors(NamedTuple):
    """Each text's tf-idf vector of length 1, as entries ordered by term."""

    holders: Ints
    text: NDArray[np.int32]
    value: Floats


def with_feedback(
    corpus: Corpus, view: View, rows: Ints, scores: Floats, query: str, pasted: float
) -> Floats:
    """The relevance of `rows`, on any scale. `pasted` is how far the query is a text and not a question."""
    if np.count_nonzero(scores) < _MIN_MATCHES:
        return scores
    best = (-scores).argsort(kind="stable")[: min(_COMPARED, np.count_nonzero(scores))]
    compared = rows[best]
    # Turns of a chat are alike in their small talk.
    mostly_turns = 2 * np.count_nonzero(corpus.speaker[compared]) > len(best)
    if mostly_turns or corpus.length[compared].sum() < _MIN_MEAN_TERMS * len(best):
        return scores

    texts = [corpus.postings.texts[row][: _MAX_READ_TERMS * TERM_BYTES] for row in compared.tolist()]
    vectors = _vectors(texts)
    relevance = scores.copy()
    if pasted:
        keys = search_terms(query[:_MAX_READ_QUERY_CHARS])
        asked = np.array([corpus.vocabulary.numbers.get(key, -1) for key in keys], np.int64)
        relevance[best] += (
            pasted
            * _PHRASE_GAIN
            * _shared_phrases(texts, asked, view.size)
            * damping(term_lengths(texts), pasted)
        )
        relevance[best] += pasted * _PEER_GAIN * _relevance_of_peers(vectors, relevance[best])
    if pasted < 1:
        relevance[best] += (1 - pasted) * _LEADER_GAIN * _likeness_to_leaders(vectors, relevance[best])
    return relevance


def _vectors(texts: list[bytes]) -> _Vectors:
    _, starts, text, counts = count_terms(texts)
    holders = starts[1:] - starts[:-1]
    value = np.log1p(counts) * np.log((len(texts) + 1) / holders).repeat(holders)
    return _Vectors(holders, text, value / np.sqrt(np.bincount(text, value * value))[text])


def _likeness_to_leaders(vectors: _Vectors, scores: Floats) -> Floats:
    """A question says little, so the best matches say the rest: what reads like them is on the subject."""
    holders, text, value = vectors
    say = np.zeros(len(scores))
    say[:_LEADERS] = (scores[:_LEADERS] / scores[0]) ** _LEADER_POWER
    centre = np.add.reduceat(value * say[text], holders.cumsum() - holders)
    likeness = np.bincount(text, value * centre.repeat(holders), len(scores)).astype(np.float64)
    return likeness * float(scores[0] / likeness.max())


def _relevance_of_peers(vectors: _Vectors, scores: Floats) -> Floats:
    """A pasted text also matches by chance. A match is believed where the texts most like it match too."""
    holders, text, value = vectors
    shared = (holders > 1).repeat(holders)
    matrix = np.zeros((len(scores), np.count_nonzero(holders > 1)))
    matrix[text[shared], np.arange(matrix.shape[1]).repeat(holders[holders > 1])] = value[shared]
    likeness = (matrix @ matrix.T).round(_DECIMALS)
    np.fill_diagonal(likeness, 0)
    likeness[likeness < np.sort(likeness)[:, -_PEERS, None]] = 0
    # Squared, so that one close peer says more than several distant ones.
    likeness *= likeness
    # The best match may be a copy of the query, whose score would drown the others.
    capped = np.minimum(scores, np.sort(scores)[-2])
    mean: Floats = (likeness * capped).sum(axis=1) / np.maximum(likeness.sum(axis=1), 10.0**-_DECIMALS)
    return mean


def _shared_phrases(texts: list[bytes], asked: Ints, corpus_size: int) -> Floats:
    """BM25 over the pairs of terms that stand next to each other in the query and in a text."""
    wanted, repeats = np.unique(_pairs(asked), return_counts=True)
    lengths = term_lengths(texts)
    text = np.arange(len(texts)).repeat(lengths)
    pairs = _pairs(unpack(b"".join(texts)).astype(np.int64))
    if not len(wanted):
        return np.zeros(len(texts))
    place = np.minimum(wanted.searchsorted(pairs), len(wanted) - 1)
    held = (wanted[place] == pairs) & (text[1:] == text[:-1])
    cells, counts = np.unique(place[held] * len(texts) + text[1:][held], return_counts=True)
    phrase, holder = np.divmod(cells, len(texts))
    rarity = np.array([idf(df, corpus_size) for df in np.bincount(phrase)[phrase].tolist()])
    evidence = rarity * repeats[phrase] * impact(counts, lengths[holder])
    return np.bincount(holder, evidence, len(texts)).astype(np.float64)


def _pairs(terms: Ints) -> Ints:
    """In either order: "data retention" and "retention of data" are one phrase."""
    first, second = terms[:-1], terms[1:]
    pairs: Ints = np.minimum(first, second) << 32 | np.maximum(first, second)
    return pairs
