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
from ...lexical.words_in_text import is_first_of_run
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
_MARKED_ROLES = {
    "is_fragment": Role.FRAGMENT,
    "is_item": Role.ITEM,
    "is_record": Role.RECORD,
    "is_table": Role.TABLE,
    "is_inset": Role.INSET,
    "is_unread": Role.UNREAD,
}
_ROLE_FLAGS = np.eye(Role.FURNITURE + 1)[list(_MARKED_ROLES.values())]
_OF_ONE_TEXT = "is_one_text", "well_before", "well_after", "heading_before"


def prose_features(outline: Outline, query: Query, scores: Sequence[float | None] | None = None) -> Features:
    """`scores` are given where the passages come best first. A long outline is narrowed in place."""
    hits = without_framing(query, scan_once(query, outline.text))
    if outline.size > MAX_UNITS:
        outline.narrow(_best_stretches(outline, hits))
        hits = hits.where(hits.offset < outline.ends[outline.starts.searchsorted(hits.offset, "right") - 1])
    paragraphs = _Runs(outline.blocks)
    is_same = len(paragraphs.firsts) == len(outline.regions) and not outline.is_narrowed
    passages = paragraphs if is_same else _Runs(outline.passages)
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
    """Runs of units with one rising label, such as paragraphs: where each starts, and which one each unit is
    in.
    """

    def __init__(self, labels: Ints) -> None:
        self.firsts: Ints = is_first_of_run(labels).nonzero()[0]
        self.of_unit: Ints = labels[self.firsts].searchsorted(labels)
        self.first_of_unit: Ints = self.firsts[self.of_unit]


def _words(outline: Outline, query: Query, hits: Hits, paragraphs: _Runs, passages: _Runs) -> Features:
    """From a table of the query's terms by units: `held` is how well a unit matches a term, in 0..1."""
    terms, size, lengths = len(query.terms), outline.size, outline.ends - outline.starts
    unit_of_hit = outline.starts[1:].searchsorted(hits.offset, "right")
    held = np.zeros((len(hits.weights), size))
    np.maximum.at(held.ravel(), hits.term * size + unit_of_hit, hits.grade)
    rarity = _rarity(hits, held)
    own = relative(rarity @ held)
    strong = own * own * own
    density = np.minimum([len(term.text) + 1.0 for term in query.terms] @ held[:terms] / (lengths + 1), 1.0)
    in_context, heading_named = held, np.zeros(size)
    for above in reversed(outline.ancestors()):
        has_parent = above >= 0
        in_context = np.maximum(in_context, held.take(above, 1) * has_parent)
        np.copyto(heading_named, density[above], where=has_parent & (outline.roles[above] == Role.HEADING))

    # Neighbours lend only within their passage.
    follows = passages.of_unit[1:] == passages.of_unit[:-1]
    window = in_context.copy()
    np.maximum(window[:, 1:], held[:, :-1] * follows, out=window[:, 1:])
    np.maximum(window[:, :-1], held[:, 1:] * follows, out=window[:, :-1])
    # A word that many sentences of one paragraph share does not choose between them.
    shared = np.add.reduceat(held, paragraphs.firsts, axis=1).take(paragraphs.of_unit, 1)

    def table(runs: _Runs, grades: Floats) -> Floats:
        count = len(runs.firsts)
        cells = np.bincount(hits.term * count + runs.of_unit[unit_of_hit], grades, len(held) * count)
        return cells.astype(float, copy=False).reshape(len(held), count)

    def bm25(runs: _Runs) -> tuple[Floats, Floats]:
        inside, run_lengths = table(runs, hits.grade), np.add.reduceat(lengths, runs.firsts)
        rarity = _rarity(hits, np.minimum(inside, 1.0))
        worth = saturation(inside, run_lengths * (len(run_lengths) / (len(outline.text) + 1)))
        return relative(rarity @ worth)[runs.of_unit], rarity

    paragraph_bm25, paragraph_rarity = bm25(paragraphs)
    is_opening = hits.offset - outline.starts[paragraphs.first_of_unit[unit_of_hit]] < _OPENING_CHARS
    opening = np.minimum(table(paragraphs, hits.grade * is_opening), 1.0)
    features = {
        "terms": np.add.reduce(held[:terms]) / max(terms, 1),
        "rare_terms": relative(rarity**3 @ in_context),
        "distinct": relative(rarity @ (held * held / (shared + _TINY))),
        "window": relative(rarity @ window),
        "best_anywhere": np.full(size, np.maximum.reduce(rarity @ in_context)),
        "density": density,
        "heading_named": heading_named * heading_named,
        # A match counts for itself at least as much as it lends.
        "just_before": np.maximum(_within_passages(strong, passages), strong),
        "paragraph_opening": (paragraph_rarity @ opening)[paragraphs.of_unit],
        "paragraph_bm25": paragraph_bm25,
        "passage_bm25": paragraph_bm25 if passages is paragraphs else bm25(passages)[0],
    }
    if len(passages.firsts) > 1:
        return features | dict.fromkeys(_OF_ONE_TEXT, np.zeros(size))
    # A line that was wrongly taken for a heading must not hide the real one above it.
    headings = fading(density * own * own * (outline.roles == Role.HEADING), _FAR_UNITS // 2)
    of_one_text = np.ones(size), _far(own), _far(own[::-1])[::-1], relative(headings)
    return features | dict(zip(_OF_ONE_TEXT, of_one_text, strict=True))


def _rarity(hits: Hits, held: Floats) -> Floats:
    """Each term's share of the query, by its idf among the columns of `held`."""
    holders = np.add.reduce(held, axis=1)
    return as_chances(hits.weights * np.log((held.shape[1] + 1) / (holders + 0.5)) * np.sign(holders))


def _far(own: Floats) -> Floats:
    return relative(fading(own, _FAR_UNITS) + own / _FAR_UNITS)


def _within_passages(values: Floats, passages: _Runs) -> Floats:
    """`fading`, with room between passages so that none lends to the next."""
    places = np.arange(len(values)) + 4 * _NEAR_UNITS * passages.of_unit
    return relative(fading(np.bincount(places, values).astype(float, copy=False), _NEAR_UNITS)[places])


def _shapes(outline: Outline, query: Query, paragraphs: _Runs, passages: _Runs) -> Features:
    roles, size = outline.roles, outline.size
    says = roles < Role.HEADING
    before = says.cumsum() - says
    turn = before + 1.0
    is_labelled = (outline.parents >= 0) & (roles[outline.parents] >= Role.LABEL)
    shapes = np.zeros(size)
    if shape := answer_shape(query):
        found = map(partial(shape.search, outline.text), outline.starts.tolist(), outline.ends.tolist())
        shapes[:] = list(map(bool, found))
    flags = _ROLE_FLAGS[:, roles]
    return dict(zip(_MARKED_ROLES, flags, strict=True)) | {
        "opens_paragraph": 1.0 / (turn - before[paragraphs.first_of_unit]),
        "opens_passage": (turn - before[passages.first_of_unit]) ** -0.5,
        "opens_section": (turn - np.maximum.accumulate(before * (roles == Role.HEADING))) ** -0.5,
        "paragraph_size": np.log(np.bincount(paragraphs.of_unit))[paragraphs.of_unit],
        "length": np.log1p(np.minimum(outline.ends - outline.starts, _LONG_UNIT_CHARS)),
        "answer_shape": shapes,
        "asks": np.array([outline.text[last] in "?？؟" for last in (outline.ends - 1).tolist()], float),
        "is_labelled": is_labelled * 1.0,
        "labelled_share": np.full(size, np.count_nonzero(is_labelled) / size),
        "query_size": np.full(size, math.log1p(len(query.terms))),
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
