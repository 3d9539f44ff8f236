"""The offers of all passages in one order: by the chance of holding the answer, for the room they take.

A sentence's chance is its paragraph's times its own within the paragraph. Each is a softmax over weighted
signals from `evidence`; docs/compression.md says how the weights were set.
"""

import heapq
from collections.abc import Iterator, Sequence

import numpy as np

from ..lexical.needles import Query
from ..lexical.rewriting import Floats
from ..passage import Passage
from .document import Budget, Document, Offer, best_first
from .duplicates import Duplicates
from .evidence import Evidence, Signals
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
_NO_SECOND_HOP = 5.0
_SENTENCE_WEIGHTS = {
    "coverage": 0.5,
    "distinct": 2.2,
    "follows_match": 1.0,
    "lead": 1.2,
    "length": 0.3,
    "answer_shape": 1.2,
    "bridge": 1.0,
}
_SECOND_HOP_SHARE = 0.2

_UNIT_OVERHEAD_CHARS = 30
_TYPICAL_UNIT_CHARS = 150
_WHOLE_SHARE = 0.5
_HEADING_ODDS = 1e-6
_BARE_HEADING_SHARE = 0.01


def rated_offers(
    documents: Sequence[Document], passages: Sequence[Passage], query: Query, budget: Budget, ranked: bool
) -> Iterator[Offer]:
    if len(documents) == 1 and not isinstance(documents[0], Prose):
        return documents[0].offers()
    evidence = Evidence(documents, [passage.title for passage in passages], query)
    if not evidence.units:
        return iter(())
    ranking = Ranking(passages) if ranked and len(passages) > 1 else None
    chance = _chances(evidence, ranking)
    streams = [_sentence_offers(documents, evidence, chance)]
    streams += [
        _structured_offers(documents[number], chance[unit], budget) for number, unit in evidence.whole_units
    ]
    return streams[0] if len(streams) == 1 else heapq.merge(*streams, key=lambda offer: -offer.priority)


def _weighted(signals: Signals, weights: dict[str, float]) -> Floats:
    total: Floats = np.dot(list(weights.values()), [signals[name] for name in weights])
    return total


def _chances(evidence: Evidence, ranking: Ranking | None) -> Floats:
    paragraph, sentence = evidence.measure()
    logits = _weighted(paragraph, _PARAGRAPH_WEIGHTS)
    chance, prior = softmax(logits), np.zeros(len(logits))
    if ranking:
        chance, prior = ranking.applied(logits, evidence.document_of)
    paragraph_hops, sentence_hops = evidence.hops(chance)
    if len(chance) > 1 and paragraph["words"].any():
        second = _weighted(paragraph | paragraph_hops, _SECOND_HOP_WEIGHTS)
        second[chance.argmax()] = -np.inf
        # Where no paragraph stands out as a second step, the question probably has none.
        chance += _SECOND_HOP_SHARE * softmax(np.append(second + prior / 2, _NO_SECOND_HOP))[:-1]
    odds = np.exp(_weighted(sentence | sentence_hops, _SENTENCE_WEIGHTS))
    # A heading comes with its sentences, and alone only where it has none.
    odds[evidence.is_heading] *= _HEADING_ODDS
    per_paragraph = chance / np.add.reduceat(odds, evidence.first_units)
    only_headings = np.minimum.reduceat(evidence.is_heading, evidence.first_units)
    result: Floats = (
        odds
        * np.where(only_headings, per_paragraph * _BARE_HEADING_SHARE, per_paragraph)[evidence.paragraph_of]
    )
    return result


def _sentence_offers(documents: Sequence[Document], evidence: Evidence, chance: Floats) -> Iterator[Offer]:
    priority = chance / (np.minimum(evidence.lengths, 4 * _TYPICAL_UNIT_CHARS) + _UNIT_OVERHEAD_CHARS)
    duplicates = Duplicates(documents, evidence)
    for unit in best_first(priority):
        number, span, _ = evidence.units[unit]
        # A title given beside the text lies before its start, and is not there to be kept.
        if span[0] >= 0 and isinstance(documents[number], Prose):
            whole = duplicates.completed(unit)
            if not duplicates.is_repeat(whole):
                number, span, context = evidence.units[whole]
                yield Offer(documents[number], priority[unit], span, context)


def _structured_offers(document: Document, chance: float, budget: Budget) -> Iterator[Offer]:
    """A log, JSON or code among other passages: its own order, fading as it takes more of the budget."""
    room = max(budget.chars_of(document.text), 1)
    priority = chance / (2 * _TYPICAL_UNIT_CHARS)
    whole = Offer(document, priority, (0, len(document.text)))
    if len(document.text) <= room * max(_WHOLE_SHARE, min(chance, 1.0)) and budget.fits(document.text):
        yield whole
    offered = 0
    for offer in document.offers():
        yield offer._replace(priority=priority / (1 + 4 * offered / room) ** 2)
        offered += offer.unit[1] - offer.unit[0]
