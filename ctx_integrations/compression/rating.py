"""The offers of all passages in one order: by the chance of holding the answer, for the room they take.

A sentence's chance is its paragraph's times its own within the paragraph. Each is a softmax over weighted
signals from `evidence`; docs/compression.md says how the weights were set.
"""

import heapq
from collections.abc import Iterator, Sequence

import numpy as np

from ..lexical.arrays import Floats
from ..lexical.needles import Query
from ..passage import Passage
from .document import Budget, Document, Offer, best_first
from .duplicates import Duplicates
from .evidence import Evidence, Signals
from .outline import Outline
from .prose import Prose
from .ranking import Ranking, softmax

_PARAGRAPH_WEIGHTS = {"words": 4.2, "coverage": 2.3, "best_sentence": 0.8, "heading": 2.2, "named": 1.9}
_SECOND_HOP_WEIGHTS = {
    "named": 4.0,
    "heading": 1.0,
    "titled": 4.3,
    "names_best": 1.0,
    "shares_name": 2.5,
    "rest_of_query": 8.0,
}
_SENTENCE_WEIGHTS = {
    "coverage": 0.5,
    "distinct": 2.2,
    "follows_match": 1.0,
    "lead": 1.2,
    "length": 0.3,
    "answer_shape": 1.2,
    "bridge": 1.0,
}
# The score to beat for a second step: where no paragraph stands out, the question probably has none.
_NO_SECOND_HOP = 5.0
_SECOND_HOP_SHARE = 0.2
# An explanation runs on, or is led in, across the paragraphs of one section.
_NEIGHBOUR_SHARE = 0.15
# What follows a question answers it, though it may share no word with it.
_ANSWER_SHARE = 0.8
# A heading comes with its sentences, and alone only where it has none.
_HEADING_ODDS = 1e-6
_BARE_HEADING_SHARE = 0.01

_UNIT_OVERHEAD_CHARS = 30
# A longer sentence can give a window, so its length is held against it no further.
_MAX_CHARGED_CHARS = 600
_STRUCTURED_UNIT_CHARS = 300
_STRUCTURED_FADING = 4
_MIN_STRUCTURED_SHARE = 0.2
_WHOLE_SHARE = 0.5


def rated_offers(
    documents: Sequence[Document], passages: Sequence[Passage], query: Query, budget: Budget, ranked: bool
) -> Iterator[Offer]:
    if len(documents) == 1 and not isinstance(documents[0], Prose):
        return documents[0].offers()
    outline = Outline(documents, [passage.title for passage in passages])
    if not outline.units:
        return iter(())
    chance = _chances(outline, query, Ranking(passages) if ranked and len(passages) > 1 else None)
    sentences = _sentence_offers(outline, chance)
    others = [
        _structured_offers(documents[outline.passage_of(unit)], chance[unit], budget)
        for unit in outline.whole_units
    ]
    return heapq.merge(sentences, *others, key=lambda offer: -offer.priority) if others else sentences


def _weighted(signals: Signals, weights: dict[str, float]) -> Floats:
    total: Floats = np.dot(list(weights.values()), [signals[name] for name in weights])
    return total


def _chances(outline: Outline, query: Query, ranking: Ranking | None) -> Floats:
    evidence = Evidence(outline, query)
    signals = evidence.of_paragraphs()
    logits = _weighted(signals, _PARAGRAPH_WEIGHTS)
    chance, prior = ranking.applied(logits, outline.document_of) if ranking else (softmax(logits), 0.0)
    hops, bridges = evidence.of_second_hop(chance)
    if signals["words"].any():
        second = _weighted(signals | hops, _SECOND_HOP_WEIGHTS) + prior / 2
        second[chance.argmax()] = -np.inf
        chance += _SECOND_HOP_SHARE * softmax(np.append(second, _NO_SECOND_HOP))[:-1]
    chance += _NEIGHBOUR_SHARE * outline.from_neighbours(chance)

    odds = np.exp(_weighted(evidence.of_sentences() | bridges, _SENTENCE_WEIGHTS))
    odds[outline.is_heading] *= _HEADING_ODDS
    chance[np.minimum.reduceat(outline.is_heading, outline.first_units)] *= _BARE_HEADING_SHARE
    result: Floats = odds * (chance / np.add.reduceat(odds, outline.first_units))[outline.paragraph_of]
    for question in evidence.questions():
        result[question + 1] = max(result[question + 1], result[question] * _ANSWER_SHARE)
    return result


def _sentence_offers(outline: Outline, chance: Floats) -> Iterator[Offer]:
    priority = chance / (np.minimum(outline.lengths, _MAX_CHARGED_CHARS) + _UNIT_OVERHEAD_CHARS)
    duplicates = Duplicates(outline)
    for unit in filter(outline.is_prose, best_first(priority)):
        whole = duplicates.completed(unit)
        if not duplicates.is_repeat(whole):
            number, span, context = outline.units[whole]
            context += outline.question_before(whole)
            yield Offer(outline.documents[number], priority[unit], span, context)


def _structured_offers(document: Document, chance: float, budget: Budget) -> Iterator[Offer]:
    """A log, JSON or code among other passages: its own order, fading as it takes more of the budget."""
    room = max(budget.chars_of(document.text), 1)
    priority = chance / _STRUCTURED_UNIT_CHARS
    if len(document.text) <= room * max(_WHOLE_SHARE, chance) and budget.fits(document.text):
        yield Offer(document, priority, (0, len(document.text)))
    offered, best = 0, 0.0
    for offer in document.offers():
        best = max(best, offer.priority)
        share = max(offer.priority / best, _MIN_STRUCTURED_SHARE) if best else 1.0
        yield offer._replace(priority=priority * (share / (1 + _STRUCTURED_FADING * offered / room)) ** 2)
        offered += min(offer.unit[1] - offer.unit[0], room) + _UNIT_OVERHEAD_CHARS
