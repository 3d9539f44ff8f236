"""A turn is read with the turns around it: "For three years now" answers the question before it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..lexical.arrays import Floats, Ints
from ..lexical.query import Term
from .corpus import Corpus, View
from .lookup import Matches
from .selection import highest
from .turns import asks_when, role_asked_about

# How many of the strongest rows bring their neighbours in as candidates.
_LENDERS = 24
# What a term counts for one turn away, two turns away, and in a question just before.
_NEXT_TURN = 0.25
_SECOND_TURN = 0.2
_QUESTION = 0.6
_THREAD_SHARE = 0.3
_SPEAKER_GAIN = 1.0
# Once a name has picked the speaker, it says little more as a term: people address each other by name.
_NAME_WEIGHT = 0.1
# A first turn sets out what its thread is about, unless it is as short as a greeting or a bare fact.
_OPENING_GAIN = 0.5
_OPENING_TERMS = 20
_ASKING_LOSS = 0.15
_TIME_GAIN = 0.4

# Looking these up takes fewer NumPy calls than working them out, and the calls are most of a recall's time.
# A line for each turn of `_around`, and a column for whether the turn before holds a question.
_SHARES = np.array(
    [[_NEXT_TURN, _QUESTION], [_NEXT_TURN] * 2, [_SECOND_TURN] * 2, [_SECOND_TURN] * 2], np.float32
)
_OPENING_BY_LENGTH = 1 + _OPENING_GAIN * (np.arange(_OPENING_TERMS + 1) / _OPENING_TERMS) ** 2
_ASKING_FACTORS = np.array([1, 1 - _ASKING_LOSS])
_SPEAKER_FACTORS = np.array([1, 1 + _SPEAKER_GAIN])
_TIME_FACTORS = np.array([1, 1 + _TIME_GAIN])


def with_neighbours(corpus: Corpus, view: View, rows: Ints, scores: NDArray[np.float32]) -> Ints:
    """The rows, and those within two turns of the strongest, in the order added."""
    lenders = rows.take(highest(corpus, rows, scores, _LENDERS))
    is_found = np.zeros(len(corpus.alive), bool)
    is_found[np.concatenate((rows, *_around(view, lenders)))] = True
    # Row 0 stands for no neighbour.
    is_found[0] = False
    return corpus.in_order_added(is_found.nonzero()[0])


def _around(view: View, rows: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    """The turns one before and one after each row, and then those two before and two after."""
    before, after = view.before.take(rows), view.after.take(rows)
    return before, after, view.before.take(before), view.after.take(after)


def in_context(
    corpus: Corpus, view: View, rows: Ints, query: str, matches: Matches, weights: Floats
) -> Floats:
    """The relevance of `rows`, on any scale."""
    # A table of impacts, with a line for each term. Its column 0 is for all other rows, and is cleared.
    width = len(rows) + 1
    column_of: NDArray[np.integer] = np.zeros(len(corpus.alive), np.min_scalar_type(width))
    column_of[rows] = np.arange(1, width)
    cells = np.arange(0, len(weights) * width, width).repeat(matches.sizes)
    cells += column_of.take(matches.rows)
    impacts = np.zeros((len(weights), width), np.float32)
    impacts.ravel()[cells] = matches.impacts
    impacts[:, 0] = 0
    own = impacts[:, 1:].copy()

    thread = corpus.thread.take(rows)
    in_thread = thread > 0
    speakers = corpus.speaker.take(rows) * in_thread
    speaker, name = _speaker_asked_about(corpus, speakers, query, matches.terms)
    if name is not None:
        impacts[name] = 0
        weights = weights.copy()
        weights[name] *= _NAME_WEIGHT

    before, after, *_ = around = _around(view, rows)
    lent = impacts.take(column_of.take(np.concatenate(around)), 1).reshape(-1, len(around), len(rows))
    lent *= _SHARES.take(corpus.has_question.take(before), 1)
    own += (1 - own) * np.maximum.reduce(lent, 1)
    relevance: Floats = np.add.reduce(own * weights[:, None])

    # A row with no thread is a thread of its own.
    best_of_thread = np.zeros(len(corpus.threads) + 1)
    np.maximum.at(best_of_thread, thread, relevance)
    relevance += _THREAD_SHARE * np.where(in_thread & (relevance > 0), best_of_thread.take(thread), relevance)

    if view.whole_threads:
        opens = (before == 0) & (after > 0)
        relevance *= _OPENING_BY_LENGTH.take(corpus.length.take(rows) * opens, mode="clip")
    relevance *= _ASKING_FACTORS.take(corpus.ends_in_question.take(rows) & in_thread)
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
