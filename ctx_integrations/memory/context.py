"""A turn is read with the turns around it: "For three years now" answers the question before it."""

import numpy as np

from ..lexical.arrays import Floats, Ints
from .corpus import Corpus, View
from .lookup import Matches
from .turns import asks_when, role_asked_about

# How many of the strongest rows bring their neighbours in as candidates.
_LENDERS = 48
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


def with_neighbours(corpus: Corpus, view: View, rows: Ints, scores: Floats) -> Ints:
    """The rows, and those within two turns of the strongest, in the order added."""
    lenders = rows[(-scores).argsort(kind="stable")[:_LENDERS]]
    before, after = view.before[lenders], view.after[lenders]
    found = np.concatenate((rows, before, after, view.before[before], view.after[after], [0]))
    found.sort()
    found = found[1:][found[1:] != found[:-1]]
    ordered: Ints = found[corpus.place[found].argsort(kind="stable")]
    return ordered


def in_context(
    corpus: Corpus, view: View, rows: Ints, query: str, matches: Matches, weights: Floats
) -> Floats:
    """The relevance of `rows`, on any scale."""
    terms = [term.key for term in matches.terms]
    # Line 0 of the table is "no neighbour", and stays zero.
    line_of = np.zeros(len(corpus.alive), np.int32)
    line_of[rows] = np.arange(1, len(rows) + 1)
    lines = line_of.take(matches.rows)
    held = (lines > 0).nonzero()[0]
    impacts = np.zeros((len(terms), len(rows) + 1))
    impacts[matches.sizes.cumsum().searchsorted(held, "right"), lines[held]] = matches.impacts[held]
    own = impacts[:, 1:].copy()

    thread = corpus.thread[rows]
    in_thread = thread > 0
    speakers = corpus.speaker[rows] * in_thread
    speaker, name = _speaker_asked_about(corpus, speakers, query, terms)
    if name is not None:
        impacts[name] = 0
        weights = weights.copy()
        weights[name] *= _NAME_WEIGHT

    before, after = view.before[rows], view.after[rows]
    second = np.maximum(
        impacts.take(line_of[view.before[before]], 1), impacts.take(line_of[view.after[after]], 1)
    )
    lent = impacts.take(line_of[before], 1) * np.where(corpus.has_question[before], _QUESTION, _NEXT_TURN)
    lent = np.maximum(lent, np.maximum(impacts.take(line_of[after], 1) * _NEXT_TURN, second * _SECOND_TURN))
    relevance: Floats = ((own + (1 - own) * lent) * weights[:, None]).sum(axis=0)

    # A row with no thread is a thread of its own.
    best_of_thread = np.zeros(thread.max() + 1)
    np.maximum.at(best_of_thread, thread, relevance)
    relevance += _THREAD_SHARE * np.where(in_thread & (relevance > 0), best_of_thread[thread], relevance)

    opens = (before == 0) & (after > 0) & view.whole_threads
    relevance *= 1 + _OPENING_GAIN * opens * np.minimum(corpus.length[rows] / _OPENING_TERMS, 1) ** 2
    relevance *= 1 - _ASKING_LOSS * (corpus.ends_in_question[rows] & in_thread)
    if speaker:
        relevance *= 1 + _SPEAKER_GAIN * (speakers == speaker)
    if asks_when(query):
        relevance *= 1 + _TIME_GAIN * corpus.tells_time[rows]
    return relevance


def _speaker_asked_about(
    corpus: Corpus, speakers: Ints, query: str, terms: list[str]
) -> tuple[int, int | None]:
    """The first speaker that the query names and the place of that term, else the one its pronouns mean."""
    for place, term in enumerate(terms):
        speaker = corpus.speakers.get(term, 0)
        # One "Warning: " does not make a speaker.
        if speaker and np.count_nonzero(speakers == speaker) > 1:
            return speaker, place
    return corpus.speakers.get(role_asked_about(query), 0), None
