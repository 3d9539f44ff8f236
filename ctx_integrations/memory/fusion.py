"""Reordering a list that another retriever ranked. Nothing is ever dropped from it.

Both functions return `(position in the input, copy)` pairs, best first. Each copy has a score in 0..1,
and its relevance, recency and confidence in the metadata, under `formula.PART_KEYS`.
"""

from collections.abc import Sequence
from datetime import timedelta
from string import digits

import numpy as np

from ..limits import check_query
from ..passage import Passage, Time
from .corpus import Corpus, View
from .formula import (
    HALF_LIFE,
    WEIGHTS,
    Floats,
    Formula,
    RecallWeights,
    Scorer,
    decay,
    read_confidences,
    scored,
)
from .postings import Ints
from .relevance import relevant_rows
from .times import read_now, read_times
from .turns import speaker_of

# The rank at which the order alone makes a passage worth half of the first.
_HALF_RANK = 20
# An embedding says less of a turn of chat, which leans on its context, than of a document.
_UPSTREAM_SHARE = 0.5
_UPSTREAM_SHARE_OF_TURNS = 0.3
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
) -> list[tuple[int, Passage]]:
    """Blends the given order, or the scores, with term relevance. For a wrapper around a retriever.

    Recency and confidence count only where `weights` is given.
    """
    check_query(query)
    if not passages:
        return []
    moment = read_now(now)
    # Times count, unasked, only as a match for a period that the query names.
    seconds = _seconds(passages, warn=weights is not None)
    terms = _term_relevance(passages, seconds, query, moment)
    turns = sum(bool(speaker_of(passage.text)) for passage in passages)
    share = _UPSTREAM_SHARE_OF_TURNS if 2 * turns > len(passages) else _UPSTREAM_SHARE
    relevance = share * _upstream(passages) + (1 - share) * terms
    for rank, safe_place in enumerate(_SAFE_PLACES[: len(passages)]):
        place = safe_place - int(terms[rank] == 0)
        if place + 1 < len(passages):
            relevance[rank] = max(relevance[rank], np.sort(relevance)[-place - 1] + _MARGIN)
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
    relevance = _upstream(passages) if ranked else np.ones(len(passages))
    scorer = Scorer.checked(weights, half_life, formula)
    return _weighed(passages, relevance, _seconds(passages, warn=True), scorer, read_now(now))


def _seconds(passages: Sequence[Passage], *, warn: bool) -> Floats:
    return np.array(read_times([passage.updated_at for passage in passages], warn=warn))


def _term_relevance(passages: Sequence[Passage], seconds: Floats, query: str, now: float) -> Floats:
    """With the list as its own corpus."""
    corpus = Corpus()
    # Without ids, since two hits that share one must not replace each other.
    unnamed = [Passage(passage.text, title=passage.title, thread=passage.thread) for passage in passages]
    corpus.add(corpus.prepare(unnamed, seconds=seconds))
    view = View(len(passages), None, *_neighbours(passages, len(corpus.before)), whole_threads=False)
    rows, found = relevant_rows(corpus, view, query, now, len(passages))
    relevance = np.zeros(len(passages))
    relevance[rows - 1] = found
    return relevance


def _neighbours(passages: Sequence[Passage], size: int) -> tuple[Ints, Ints]:
    """A ranked list has lost the order of its threads. Ids that count up, "turn-9" and "turn-10", tell it."""
    row_of = {}
    for row, passage in enumerate(passages, 1):
        if passage.thread is not None and isinstance(passage.id, str):
            stem = passage.id.rstrip(digits)
            if 0 < len(passage.id) - len(stem) <= _MAX_ID_DIGITS:
                row_of[str(passage.thread), stem, int(passage.id[len(stem) :])] = row
    before, after = np.zeros((2, size), np.intp)
    for (thread, stem, number), row in row_of.items():
        before[row] = row_of.get((thread, stem, number - 1), 0)
        after[row] = row_of.get((thread, stem, number + 1), 0)
    return before, after


def _upstream(passages: Sequence[Passage]) -> Floats:
    """The order says which is better on any scale, and scores that agree with it say by how much."""
    by_rank = _HALF_RANK / (_HALF_RANK + np.arange(len(passages), dtype=np.float64))
    scores = np.array([passage.score for passage in passages], np.float64)
    if not np.isfinite(scores).all() or (scores[1:] > scores[:-1]).any() or scores[0] == scores[-1]:
        return by_rank
    scores /= np.abs(scores).max()
    scores -= min(scores[-1], 0.0)
    blended: Floats = (by_rank + scores / scores[0]) / 2
    return blended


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
        (i, scored(passages[i], passages[i].metadata, float(scores[i]), shown[i]))
        for i in np.argsort(-scores, kind="stable").tolist()
    ]
