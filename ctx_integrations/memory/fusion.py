"""Reordering a list that another retriever ranked. Nothing is ever dropped from it.

Both functions return `(position in the input, copy)` pairs, best first. Each copy has a score in 0..1,
and its relevance, recency and confidence in the metadata, under `formula.PART_KEYS`.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from string import digits

import numpy as np

from ..lexical.arrays import Floats, Ints
from ..lexical.query import Query
from ..lexical.rank_prior import falling_scores, rank_prior
from ..limits import check_query
from ..passage import Passage, Time
from .corpus import Corpus, View, linked
from .formula import (
    HALF_LIFE,
    WEIGHTS,
    Formula,
    RecallWeights,
    Scorer,
    decay,
    read_confidences,
    with_parts,
)
from .periods import periods_in
from .relevance import relevant_rows, terms_held
from .times import read_now, read_times

# A place's odds of holding the answer fall steeply, and its worth beside other evidence must not: it is the
# logistic of the log-odds over `_TEMPERATURE`, which is half of the first place's at about rank 20.
_TEMPERATURE = 2.2
_FIRST_ODDS = 19.0
# An embedding says less of a turn of chat, which leans on its context, than of a document.
_UPSTREAM_SHARE = 0.5
_UPSTREAM_SHARE_OF_TURNS = 0.25
# The lowest places, from 0, to which terms may push the first hits, which may be right by meaning.
# One with no term at all was found by meaning alone, and keeps a place higher.
_SAFE_PLACES = (2, 4)
_MARGIN = 1e-6
_MAX_ID_DIGITS = 20


def fuse(
    passages: Sequence[Passage],
    query: str,
    *,
    weights: RecallWeights | None = None,
    half_life: timedelta | None = HALF_LIFE,
    formula: Formula = "gated",
    now: Time | None = None,
    ranked: bool = True,
) -> list[tuple[int, Passage]]:
    """Blends the given order, or the scores, with term relevance. For a wrapper around a retriever.

    Recency and confidence count only where `weights` is given. Without `ranked`, the order only breaks ties.
    """
    check_query(query)
    if not passages:
        return []
    moment = read_now(now)
    # Times count, unasked, only as a match for a period that the query names.
    seconds = _seconds(passages, warn=weights is not None)
    corpus, view = _as_corpus(passages, seconds)
    asked = Query(query)
    rows, found = relevant_rows(corpus, view, asked, moment, len(passages))
    terms = np.zeros(len(passages))
    terms[rows - 1] = found

    of_turns = 2 * np.count_nonzero(corpus.speaker) > len(passages)
    share = _UPSTREAM_SHARE_OF_TURNS if of_turns else _UPSTREAM_SHARE
    relevance = share * _upstream(passages, ranked) + (1 - share) * terms
    if ranked:
        places = [place - int(score == 0) for place, score in zip(_SAFE_PLACES, terms, strict=False)]
        if not of_turns and not periods_in(query, moment):
            # Other words, or the same ones more often, are too weak a reason to overrule a first hit.
            first, rival = terms_held(corpus, view, asked, (1, int(relevance.argmax()) + 1))
            if first and not rival > first:
                places[0] = 0
        _lift(relevance, places)
    relevance /= relevance.max()
    if weights is None:
        return _ordered(passages, relevance, (relevance, *np.ones((2, len(passages)))))
    return _weighed(passages, relevance, seconds, Scorer.checked(weights, half_life, formula), moment)


def reweigh(
    passages: Sequence[Passage],
    *,
    weights: RecallWeights = WEIGHTS,
    half_life: timedelta | None = HALF_LIFE,
    formula: Formula = "gated",
    now: Time | None = None,
    ranked: bool = True,
) -> list[tuple[int, Passage]]:
    """Applies recency and confidence alone. Without `ranked`, all passages are equally relevant."""
    if not passages:
        return []
    relevance = _upstream(passages, ranked)
    scorer = Scorer.checked(weights, half_life, formula)
    return _weighed(passages, relevance, _seconds(passages, warn=True), scorer, read_now(now))


def _seconds(passages: Sequence[Passage], *, warn: bool) -> Floats:
    return np.array(read_times([passage.updated_at for passage in passages], warn=warn))


def _as_corpus(passages: Sequence[Passage], seconds: Floats) -> tuple[Corpus, View]:
    """The list as its own corpus, whose rows count from 1."""
    corpus = Corpus()
    # Without ids, since two hits that share one must not replace each other.
    unnamed = [Passage(passage.text, title=passage.title, thread=passage.thread) for passage in passages]
    corpus.add(corpus.prepare(unnamed, seconds=seconds))
    return corpus, View(len(passages), None, _neighbours(passages, len(corpus.around)), whole_threads=False)


def _neighbours(passages: Sequence[Passage], size: int) -> Ints:
    """A ranked list has lost the order of its threads. Ids that count up, "turn-9" and "turn-10", tell it."""
    row_of = {}
    for row, passage in enumerate(passages, 1):
        if passage.thread is not None and isinstance(passage.id, str):
            stem = passage.id.rstrip(digits)
            if 0 < len(passage.id) - len(stem) <= _MAX_ID_DIGITS:
                row_of[str(passage.thread), stem, int(passage.id[len(stem) :])] = row
    pairs = [
        (row, after)
        for (thread, stem, number), row in row_of.items()
        if (after := row_of.get((thread, stem, number + 1)))
    ]
    earlier, later = np.array(pairs, np.intp).reshape(-1, 2).T
    return linked(earlier, later, size)


def _lift(relevance: Floats, places: Sequence[int]) -> None:
    """Raises each of the first hits to its place, where it has fallen below that."""
    for rank, place in enumerate(places):
        others = np.sort(np.delete(relevance, rank))[::-1]
        if place < len(others):
            relevance[rank] = max(relevance[rank], others[place] + _MARGIN)


def _upstream(passages: Sequence[Passage], ranked: bool) -> Floats:
    """The order says which is better on any scale, and scores that agree with it say by how much."""
    if not ranked:
        return np.ones(len(passages))
    given = [passage.score for passage in passages]
    prior = rank_prior([None] * len(given))
    if (scores := falling_scores(given)) is not None:
        # Scores that hardly differ, such as 0.81 and 0.80, say no more than the order does.
        scores /= np.abs(scores).max()
        prior += min(scores[0] - scores[-1], 1.0) * (rank_prior(given) - prior)
    worth: Floats = (_FIRST_ODDS + 1) / (_FIRST_ODDS + np.exp(-prior / _TEMPERATURE))
    if scores is not None and scores[0] > 0:
        # A hit with next to no similarity is worth about half of the first, so recency cannot lift it past.
        worth = np.minimum(worth, (1 + np.maximum(scores, 0) / scores[0]) / 2)
    return worth


def _weighed(
    passages: Sequence[Passage], relevance: Floats, seconds: Floats, scorer: Scorer, now: float
) -> list[tuple[int, Passage]]:
    confidence = np.array(read_confidences([passage.confidence for passage in passages]))
    parts = relevance, decay(seconds, now, scorer.half_life), confidence
    scores = scorer.score(*parts)
    return _ordered(passages, scores / max(1.0, scores.max()), parts)


def _ordered(
    passages: Sequence[Passage], scores: Floats, parts: Sequence[Floats]
) -> list[tuple[int, Passage]]:
    shown = np.column_stack(parts).tolist()
    return [
        (i, replace(passages[i], score=float(scores[i]), metadata=with_parts(passages[i].metadata, shown[i])))
        for i in np.argsort(-scores, kind="stable").tolist()
    ]
