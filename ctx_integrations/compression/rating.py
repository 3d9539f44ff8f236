"""The offers of all passages in one order: by the chance of holding the answer, for the room they take.

A sentence's chance is its paragraph's times its own within the paragraph. Each is a softmax over weighted
signals from `evidence`; docs/compression.md says how the weights were set.
"""

import heapq
import math
import re
from collections.abc import Iterator, Sequence

import numpy as np

from ..lexical.needles import Query
from ..lexical.rewriting import Floats
from ..passage import Passage
from .document import Budget, Document, Offer, best_first
from .evidence import Evidence, Signals
from .prose import Prose

_PARAGRAPH_WEIGHTS = {"words": 5.0, "coverage": 2.0, "phrases": 0.0, "best_sentence": 1.0, "heading": 2.0, "named": 1.0}
_SECOND_HOP_WEIGHTS = {"words": 2.0, "named": 2.0, "titled": 4.0, "names_best": 2.0, "shares_name": 1.0, "rest_of_query": 4.0}
_SENTENCE_WEIGHTS = {"coverage": 2.0, "share": 1.0, "distinct": 1.0, "lead": 2.0, "length": 0.5, "answer_shape": 1.0, "bridge": 1.0}
_SECOND_HOP_SHARE = 0.3
_SENTENCE_SHARPNESS = 1.0

# A ranked list's prior: 1 / (1 + rank) ** _RANK_DECAY, times the upstream score's own factor.
_RANK_DECAY = 2.0
_SCORE_WEIGHT = 3.0
_RANKED_WORD_TRUST = 0.6
# The first of a ranked list may have been found by meaning, whatever its words.
_MIN_FIRST_CHANCE = 0.25

_UNIT_OVERHEAD_CHARS = 30
_TYPICAL_UNIT_CHARS = 150
_MIN_FRAGMENT_CHARS = 20
# A short sentence under another title is another fact: "Costs $5." of two plans.
_MIN_SELF_CONTAINED_CHARS = 80
_MAX_FRAGMENT_SEARCHES = 200
_WHOLE_SHARE = 0.5
_NOT_SIGNIFICANT = re.compile(r"[\s\"'“”‘’*_`]+|[.,;:!](?!\d)")


def rated_offers(
    documents: Sequence[Document], passages: Sequence[Passage], query: Query, budget: Budget, ranked: bool
) -> Iterator[Offer]:
    if len(documents) == 1 and not isinstance(documents[0], Prose):
        return documents[0].offers()
    evidence = Evidence(documents, [passage.title for passage in passages], query)
    if not evidence.units:
        return iter(())
    prior = _rank_prior(passages)[evidence.document_of] if ranked and len(passages) > 1 else None
    chance = _chances(evidence, prior)
    streams = [_sentence_offers(documents, evidence, chance)]
    streams += [
        _structured_offers(documents[number], chance[unit], budget)
        for unit, (number, span, _) in enumerate(evidence.units)
        if not isinstance(documents[number], Prose) and span[0] >= 0
    ]
    return heapq.merge(*streams, key=lambda offer: -offer.priority)


def _weighted(signals: Signals, weights: dict[str, float]) -> Floats:
    total: Floats = np.dot(list(weights.values()), [signals[name] for name in weights])
    return total


def _softmax(logits: Floats) -> Floats:
    odds: Floats = np.exp(logits - logits.max())
    return odds / odds.sum()


def _chances(evidence: Evidence, prior: Floats | None) -> Floats:
    paragraph, sentence = evidence.measure()
    logits = _weighted(paragraph, _PARAGRAPH_WEIGHTS)
    if prior is not None:
        paragraphs_of_passage = np.bincount(evidence.document_of)[evidence.document_of]
        logits = logits * _RANKED_WORD_TRUST + prior - np.log(paragraphs_of_passage) / 2
    chance = _softmax(logits)
    if prior is not None:
        first = evidence.document_of == evidence.document_of[0]
        chance[first] *= max(1.0, _MIN_FIRST_CHANCE / chance[first].sum())
    paragraph_hops, sentence_hops = evidence.hops(chance)
    if len(chance) > 1 and paragraph["words"].any():
        second = _weighted(paragraph | paragraph_hops, _SECOND_HOP_WEIGHTS)
        second[chance.argmax()] = -np.inf
        # Where no paragraph stands out as a second step, the question probably has none.
        chance += _SECOND_HOP_SHARE * _softmax(np.append(second if prior is None else second + prior / 2, _NO_SECOND_HOP))[:-1]
    odds = np.exp(_weighted(sentence | sentence_hops, _SENTENCE_WEIGHTS) * _SENTENCE_SHARPNESS)
    # A heading comes with its sentences, and alone only where it has none.
    odds[evidence.is_heading] *= 1e-6
    per_paragraph = chance / np.add.reduceat(odds, evidence.first_units)
    only_headings = np.minimum.reduceat(evidence.is_heading, evidence.first_units)
    result: Floats = odds * np.where(only_headings, per_paragraph * 0.01, per_paragraph)[evidence.paragraph_of]
    return result

_NO_SECOND_HOP = 4.0


def _rank_prior(passages: Sequence[Passage]) -> Floats:
    """Log-odds from the order, and from the scores where all have one and they agree with the order."""
    prior: Floats = -_RANK_DECAY * np.log1p(np.arange(len(passages)))
    scores = np.array([math.nan if passage.score is None else passage.score for passage in passages], float)
    if np.isfinite(scores).all() and (np.diff(scores) <= 0).all() and scores[0] > scores[-1]:
        return prior / 2 + _SCORE_WEIGHT * (scores - scores[0]) / (scores[0] - scores[-1])
    return prior


def _sentence_offers(documents: Sequence[Document], evidence: Evidence, chance: Floats) -> Iterator[Offer]:
    priority = chance / (np.minimum(evidence.lengths, 4 * _TYPICAL_UNIT_CHARS) + _UNIT_OVERHEAD_CHARS)
    titles_seen: dict[str, set[str]] = {}
    searches = 0
    for unit in best_first(priority):
        number, span, context = evidence.units[unit]
        if span[0] < 0 or not isinstance(documents[number], Prose):
            continue
        value = float(priority[unit])
        if len(documents) > 1 and searches < _MAX_FRAGMENT_SEARCHES and _is_at_edge(evidence, unit):
            searches += 1
            unit = _whole_of_fragment(documents, evidence, unit)
            number, span, context = evidence.units[unit]
        document = documents[number]
        gist = _NOT_SIGNIFICANT.sub("", document.text[span[0] : span[1]]).casefold()
        title = "\n".join([evidence.names[evidence.paragraph_of[unit]], *(document.text[a:b] for a, b in context)]).strip()
        if titles := titles_seen.setdefault(gist, set()):
            if len(gist) >= _MIN_SELF_CONTAINED_CHARS or not title or title in titles:
                continue
        titles.add(title)
        yield Offer(document, value, span, context)


def _is_at_edge(evidence: Evidence, unit: int) -> bool:
    units = evidence.units
    opens = unit == 0 or units[unit - 1][0] != units[unit][0] or evidence.is_heading[unit - 1]
    return bool(opens or unit + 1 == len(units) or units[unit + 1][0] != units[unit][0])


def _whole_of_fragment(documents: Sequence[Document], evidence: Evidence, unit: int) -> int:
    """The sentence of which a chunk's edge cut this unit, where another chunk has it whole."""
    number, (start, end), _ = evidence.units[unit]
    fragment = documents[number].text[start:end]
    if len(fragment) < _MIN_FRAGMENT_CHARS or (fragment[0].isupper() and fragment[-1] in ".!?"):
        return unit
    for other in evidence._mentions(fragment):
        other_number, span, _ = evidence.units[other]
        if other_number != number and span[0] >= 0 and isinstance(documents[other_number], Prose):
            if evidence.lengths[other] > evidence.lengths[unit]:
                unit = other
    return unit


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
