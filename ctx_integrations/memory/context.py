"""A turn is read with the turns around it: "For three years now" answers the question before it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..lexical.arrays import Floats, Ints
from ..lexical.query import Term
from .corpus import AFTER, BEFORE, Corpus, View
from .lookup import Matches
from .selection import least_of_best
from .turns import asks_when, role_asked_about

Scores = NDArray[np.float32]

# How many of the strongest rows bring their neighbours in as candidates.
_LENDERS = 24
# What a match counts for one turn away, two turns away, and in a question just before.
_NEXT_TURN = 0.22
_SECOND_TURN = 0.18
_QUESTION = 0.55
_THREAD_SHARE = 0.3
_SPEAKER_GAIN = 1.0
# Once a name has picked the speaker, it says little more as a term: people address each other by name.
_NAME_WEIGHT = 0.1
# A first turn sets out what its thread is about, unless it is as short as a greeting or a bare fact.
_OPENING_GAIN = 0.5
_OPENING_TERMS = 20
_ASKING_LOSS = 0.15
_TIME_GAIN = 0.4
_NO_NEIGHBOUR = np.zeros(1, np.intp)

# Looking these up takes fewer NumPy calls than working them out, and the calls are most of a recall's time.
_SHARES = np.array([_NEXT_TURN, _NEXT_TURN, _SECOND_TURN, _SECOND_TURN])
_QUESTION_FACTORS = np.array([1, _QUESTION / _NEXT_TURN])
_OPENING_BY_LENGTH = 1 + _OPENING_GAIN * (np.arange(_OPENING_TERMS + 1) / _OPENING_TERMS) ** 2
_ASKING_FACTORS = np.array([1, 1 - _ASKING_LOSS])
_SPEAKER_FACTORS = np.array([1, 1 + _SPEAKER_GAIN])
_TIME_FACTORS = np.array([1, 1 + _TIME_GAIN])


def with_neighbours(corpus: Corpus, view: View, rows: Ints, scores: Scores) -> Ints:
    """The rows, and those within two turns of the strongest, in the order added."""
    lenders = rows.compress(scores >= least_of_best(scores, _LENDERS))
    found = np.concatenate((_NO_NEIGHBOUR, rows, view.around.take(lenders, 0).ravel()))
    found.sort()
    # Row 0 sorts first, and so goes with the repeats.
    return corpus.in_order_added(found[1:].compress(found[1:] != found[:-1]))


def in_context(
    corpus: Corpus, view: View, rows: Ints, scores: Scores, query: str, matches: Matches, weights: list[float]
) -> Floats:
    """The relevance of `rows`, on any scale. `scores` has every row's own, from `matches` and `weights`."""
    thread, speakers = corpus.thread.take(rows), corpus.speaker.take(rows)
    is_mixed = np.count_nonzero(thread) < len(rows)
    if is_mixed:
        speakers *= thread > 0
    speaker, name = _speaker_asked_about(corpus, speakers, query, matches.terms)
    # The most that a row could score. A term that matches nothing has no part in it.
    most = sum(weight for weight, (holders, _) in zip(weights, matches.postings, strict=True) if len(holders))
    if name is not None and len(matches.postings[name][0]):
        holders, impacts = matches.postings[name]
        surplus = (1 - _NAME_WEIGHT) * weights[name]
        scores, most = scores.copy(), most - surplus
        scores[holders] -= surplus * impacts

    around = view.around.take(rows, 0).T.copy()
    before, after = around[BEFORE], around[AFTER]
    lent = scores.take(around).astype(np.float64)
    lent[BEFORE] *= _QUESTION_FACTORS.take(corpus.has_question.take(before))
    relevance: Floats = scores.take(rows).astype(np.float64)
    # The more of the query a turn holds itself, the less its neighbours add.
    relevance += _SHARES.dot(lent) * (1 - relevance / (most or 1))

    best_of_thread = np.zeros(len(corpus.threads) + 1)
    np.maximum.at(best_of_thread, thread, relevance)
    best = best_of_thread.take(thread)
    if is_mixed:
        # A row with no thread is a thread of its own.
        best = np.where(thread, best, relevance)
    best *= _THREAD_SHARE
    best *= np.sign(relevance)
    relevance += best

    if view.whole_threads:
        opens = (before == 0) & (after > 0)
        relevance *= _OPENING_BY_LENGTH.take(corpus.length.take(rows) * opens, mode="clip")
    relevance *= _ASKING_FACTORS.take(corpus.is_asking_turn.take(rows))
    if speaker:
        relevance *= _SPEAKER_FACTORS.take(speakers == speaker)
    if asks_when(query):
        relevance *= _TIME_FACTORS.take(corpus.tells_time.take(rows))
    return relevance


def _speaker_asked_about(
    corpus: Corpus, speakers: Ints, query: str, terms: Sequence[Term]
) -> tuple[int, int | None]:
    """The first speaker that the query names and the place of that term, else the one its pronouns mean."""
    for place, term in enumerate(terms):
        speaker = corpus.speakers.get(term.key, 0)
        # One "Warning: " does not make a speaker.
        if speaker and np.count_nonzero(speakers == speaker) > 1:
            return speaker, place
    return corpus.speakers.get(role_asked_about(query), 0), None
