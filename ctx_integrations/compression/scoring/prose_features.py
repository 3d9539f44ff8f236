"""What speaks for a unit of prose: its words, and those of its headings, neighbours and paragraph."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from ...lexical.arrays import Floats, Ints
from ...lexical.bm25 import saturation
from ...lexical.needles import Query
from ...lexical.rank_prior import falling_scores, rank_prior
from ...lexical.scanning import Hits, scan_once
from ..region import Role
from .framing import without_framing
from .intent import answer_shape
from .model import Features, as_chances, fading, relative
from .outline import Outline
from .second_hop import second_hop

# Of a longer text only the stretches that match best are scored, which bounds time and memory.
MAX_UNITS = 8000
_STRETCH_UNITS = 32
_OPENING_CHARS = 60
_LONG_UNIT_CHARS = 600
# A match lends to its neighbours, half as much after this many units.
_NEAR_UNITS, _FAR_UNITS = 2, 12
_TINY = 1e-9
_MARKED_ROLES = (Role.FRAGMENT, Role.ITEM, Role.RECORD, Role.TABLE, Role.INSET, Role.UNREAD)
_ROLE_FEATURES = [f"is_{role.name.lower()}" for role in _MARKED_ROLES]
_ROLES = np.array(_MARKED_ROLES)[:, None]


def prose_features(outline: Outline, query: Query, scores: Sequence[float | None] | None = None) -> Features:
    """`scores` are given where the passages come best first. A long outline is narrowed in place."""
    query = without_framing(query)
    hits = scan_once(query, outline.text)
    if outline.size > MAX_UNITS:
        outline.narrow(_best_stretches(outline, hits))
        hits = hits.where(hits.offset < outline.ends[outline.starts.searchsorted(hits.offset, "right") - 1])
    paragraphs, passages = _Runs(outline.blocks), _Runs(outline.passages)
    features = _words(outline, query, hits, paragraphs, passages) | _shapes(
        outline, query, paragraphs, passages
    )
    promise = features["paragraph_bm25"] + features["window"] + features["heading_named"]
    features |= _ranking(outline, scores, promise)
    return features | second_hop(outline, query, promise + features["rank"] / 4)


def _best_stretches(outline: Outline, hits: Hits) -> Ints:
    counts = hits.per_unit(np.append(0, outline.starts[_STRETCH_UNITS::_STRETCH_UNITS]))
    best = np.argsort(-counts.coverage().astype(np.float32), kind="stable")[: MAX_UNITS // _STRETCH_UNITS]
    chosen = np.zeros(counts.size, bool)
    chosen[best] = True
    kept = chosen.repeat(_STRETCH_UNITS)[: outline.size]
    above = outline.parents[kept]
    while len(above := above[above >= 0]):
        kept[above] = True
        above = outline.parents[above]
    return kept.nonzero()[0]


class _Runs:
    """Runs of units with one label, such as paragraphs: where each starts, and which one each unit is in."""

    def __init__(self, labels: Ints) -> None:
        self.opens = np.empty(len(labels), bool)
        self.opens[0], self.opens[1:] = True, labels[1:] != labels[:-1]
        self.firsts: Ints = self.opens.nonzero()[0]
        self.of_unit: Ints = self.opens.cumsum() - 1


def _words(outline: Outline, query: Query, hits: Hits, paragraphs: _Runs, passages: _Runs) -> Features:
    """From a table of the query's terms by units: `held` is how well a unit matches a term, in 0..1."""
    terms, size, lengths = len(query.terms), outline.size, outline.ends - outline.starts
    unit_of_hit = np.maximum(outline.starts.searchsorted(hits.offset, "right") - 1, 0)
    held, often, opening = np.zeros((3, len(hits.weights), size))
    np.maximum.at(held, (hits.term, unit_of_hit), hits.grade)
    np.add.at(often, (hits.term, unit_of_hit), hits.grade)
    first_of_hit = paragraphs.firsts[paragraphs.of_unit[unit_of_hit]]
    np.maximum.at(
        opening,
        (hits.term, first_of_hit),
        hits.grade * (hits.offset - outline.starts[first_of_hit] < _OPENING_CHARS),
    )

    def rarity_among(matched: Floats) -> Floats:
        holders = np.add.reduce(matched, axis=1)
        rarity: Floats = (
            hits.weights * np.log1p((matched.shape[1] - holders + 0.5) / (holders + 0.5)) * (holders > 0)
        )
        return as_chances(rarity)

    def bm25(runs: _Runs) -> tuple[Floats, Floats]:
        inside, run_lengths = (
            np.add.reduceat(often, runs.firsts, axis=1),
            np.add.reduceat(lengths, runs.firsts),
        )
        rarity = rarity_among(np.minimum(inside, 1.0))
        worth = saturation(inside, run_lengths * (len(run_lengths) / (len(outline.text) + 1)))
        return relative(rarity @ worth)[runs.of_unit], rarity

    rarity = rarity_among(held)
    density = np.minimum([len(term.text) + 1.0 for term in query.terms] @ held[:terms] / (lengths + 1), 1.0)
    in_context, heading_named = held.copy(), np.zeros(size)
    for above in reversed(outline.ancestors()):
        has_parent = above >= 0
        np.maximum(in_context, held[:, above] * has_parent, out=in_context)
        heading_named = np.where(
            has_parent & (outline.roles[above] == Role.HEADING), density[above], heading_named
        )
    # Neighbours lend only within their passage.
    follows = ~passages.opens
    window = in_context.copy()
    np.maximum(window[:, 1:], held[:, :-1] * follows[1:], out=window[:, 1:])
    np.maximum(window[:, :-1], held[:, 1:] * follows[1:], out=window[:, :-1])
    # A word that many sentences of one paragraph share does not choose between them.
    shared = np.add.reduceat(held, paragraphs.firsts, axis=1)[:, paragraphs.of_unit]
    own = relative(rarity @ held)
    is_one_text = len(passages.firsts) == 1
    named_headings = density * own**2 * (outline.roles == Role.HEADING)
    paragraph_bm25, paragraph_rarity = bm25(paragraphs)
    return {
        "terms": np.add.reduce(held[:terms]) / max(terms, 1),
        "rare_terms": relative(rarity**3 @ in_context),
        "distinct": relative(rarity @ (held * held / (shared + _TINY))),
        "density": density,
        "heading_named": heading_named**2,
        "window": relative(rarity @ window),
        # A match counts for itself at least as much as it lends.
        "just_before": np.maximum(_within_passages(own**3, passages), own**3),
        "well_before": _far(own) if is_one_text else np.zeros(size),
        "well_after": _far(own[::-1])[::-1] if is_one_text else np.zeros(size),
        # A line that was wrongly taken for a heading must not hide the real one above it.
        "heading_before": relative(fading(named_headings, _FAR_UNITS // 2))
        if is_one_text
        else np.zeros(size),
        "paragraph_opening": (paragraph_rarity @ opening)[paragraphs.firsts[paragraphs.of_unit]],
        "paragraph_bm25": paragraph_bm25,
        "passage_bm25": paragraph_bm25
        if len(passages.firsts) == len(paragraphs.firsts)
        else bm25(passages)[0],
        "best_anywhere": np.full(size, (rarity @ in_context).max()),
        "query_size": np.full(size, math.log1p(terms)),
        "is_one_text": np.full(size, float(is_one_text)),
    }


def _far(own: Floats) -> Floats:
    return relative(fading(own, _FAR_UNITS) + own / _FAR_UNITS)


def _within_passages(values: Floats, passages: _Runs) -> Floats:
    """`fading`, with room between passages so that none lends to the next."""
    places = np.arange(len(values)) + 4 * _NEAR_UNITS * passages.of_unit
    spaced = np.zeros(places[-1] + 1)
    spaced[places] = values
    return relative(fading(spaced, _NEAR_UNITS)[places])


def _shapes(outline: Outline, query: Query, paragraphs: _Runs, passages: _Runs) -> Features:
    roles, ends = outline.roles, outline.ends.tolist()
    says = roles < Role.HEADING
    before = says.cumsum() - says
    shape = answer_shape(query)
    shapes = map(partial(shape.search, outline.text), outline.starts.tolist(), ends) if shape else None
    is_labelled = (outline.parents >= 0) & (roles[outline.parents] >= Role.LABEL)
    return dict(zip(_ROLE_FEATURES, roles == _ROLES, strict=True)) | {
        "opens_paragraph": 1.0 / (1 + before - before[paragraphs.firsts][paragraphs.of_unit]),
        "opens_passage": (1.0 + before - before[passages.firsts][passages.of_unit]) ** -0.5,
        "opens_section": (1.0 + before - np.maximum.accumulate(before * (roles == Role.HEADING))) ** -0.5,
        "paragraph_size": np.log(np.bincount(paragraphs.of_unit))[paragraphs.of_unit],
        "length": np.log1p(np.minimum(outline.ends - outline.starts, _LONG_UNIT_CHARS)),
        "answer_shape": np.fromiter(map(bool, shapes), float) if shapes else np.zeros(outline.size),
        "asks": np.array([outline.text[end - 1] in "?？؟" for end in ends], float),
        "is_labelled": is_labelled,
        "labelled_share": np.full(outline.size, np.count_nonzero(is_labelled) / outline.size),
    }


def _ranking(outline: Outline, scores: Sequence[float | None] | None, promise: Floats) -> Features:
    """A passage's place in a ranked list, and how far the words bear out that the list is ranked at all."""
    if scores is None or len(scores) < 2:
        return dict.fromkeys(("rank", "scored_rank", "agreed_rank", "lead_of_first"), np.zeros(outline.size))
    prior = rank_prior(scores)
    best = np.zeros(len(scores))
    np.maximum.at(best, outline.passages, promise)
    spread = best.std() * prior.std()
    agreement = np.dot(best - best.mean(), prior - prior.mean()) / (spread * len(prior)) if spread else 0.0
    rank = (prior - prior.mean())[outline.passages]
    is_scored = falling_scores(scores) is not None
    return {
        "rank": rank,
        "scored_rank": rank * is_scored,
        "agreed_rank": rank * agreement * (not is_scored),
        "lead_of_first": np.full(outline.size, (prior[0] - prior[1]) * is_scored),
    }
