"""What speaks for a unit of prose: its words, and those of its headings, neighbours and paragraph."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from ...lexical.arrays import Flags, Floats, Ints
from ...lexical.bm25 import saturation
from ...lexical.needles import Query
from ...lexical.rank_prior import falling_scores, rank_prior
from ...lexical.scanning import Hits, scan
from ..region import Role
from .framing import without_framing
from .intent import answer_shape
from .model import Features, earlier, fading, later, relative
from .outline import Outline
from .second_hop import second_hop

# Of a longer text only the stretches that match best are scored, which bounds time and memory.
MAX_UNITS = 8000
_STRETCH_UNITS = 32
_LINE_CHARS = 200
_OPENING_CHARS = 60
_LONG_UNIT_CHARS = 600
_TINY = 1e-9


def prose_features(outline: Outline, query: Query, scores: Sequence[float | None] | None = None) -> Features:
    """`scores` are given where the passages come best first. A long outline is narrowed in place."""
    query = without_framing(query)
    hits = scan(query, outline.text)
    if outline.size > MAX_UNITS:
        outline.narrow(_best_stretches(outline, hits))
        hits = hits.where(hits.offset < outline.ends[outline.starts.searchsorted(hits.offset, "right") - 1])
    words = _Words(outline, query, hits)
    features = words.of_units() | words.of_surroundings() | _shapes(outline, query, words)
    promise = sum(features[name] for name in ("paragraph_bm25", "paragraph", "heading", "heading_named"))
    features |= _ranking(outline, scores, promise)  # type: ignore[arg-type]
    return features | second_hop(outline, query, promise + features["rank"] / 4, words.rest_of_query)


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


class _Groups:
    """Runs of units, such as paragraphs: where each starts, and which one each unit is in."""

    def __init__(self, opens: Flags) -> None:
        opens[0] = True
        self.firsts: Ints = opens.nonzero()[0]
        self.of_unit: Ints = opens.cumsum() - 1

    @staticmethod
    def by(labels: Ints) -> "_Groups":
        opens = np.empty(len(labels), bool)
        opens[1:] = labels[1:] != labels[:-1]
        return _Groups(opens)


class _Words:
    """A table of the query's terms by units, and the shares of the query that it adds up to."""

    def __init__(self, outline: Outline, query: Query, hits: Hits) -> None:
        self._outline, self._query, self._hits = outline, query, hits
        self.lengths = outline.ends - outline.starts
        starts = outline.starts.copy()
        starts[0] = 0
        counts = hits.per_unit(starts)
        self._held, self._often = np.zeros((2, len(hits.weights), outline.size))
        self._held[counts.term, counts.unit], self._often[counts.term, counts.unit] = counts.best, counts.tf
        self._rarity = counts.rarity / (counts.rarity.sum() + _TINY)
        self._mass = counts.rarity.sum()
        self._above = np.zeros_like(self._held)
        above = outline.parents
        while (has_parent := above >= 0).any():
            np.maximum(self._above, self._held[:, above] * has_parent, out=self._above)
            above = np.where(has_parent, outline.parents[above], -1)
        self.paragraphs, self.passages = _Groups.by(outline.blocks), _Groups.by(outline.passages)
        self._in_paragraphs = np.maximum.reduceat(self._held, self.paragraphs.firsts, axis=1)
        self._paragraph_rarity = self._rarity_among(self._in_paragraphs)
        self._own = self._best_lines(self._rarity @ self._held)
        self._said = self._own * (outline.roles != Role.HEADING)

    def _rarity_among(self, held: Floats) -> Floats:
        holders = held.sum(axis=1)
        rarity = (
            self._hits.weights * np.log1p((held.shape[1] - holders + 0.5) / (holders + 0.5)) * (holders > 0)
        )
        shares: Floats = rarity / (rarity.sum() + _TINY)
        return shares

    def _best_lines(self, own: Floats) -> Floats:
        """A table or a log holds many words by its size alone, so it counts as its best stretch."""
        outline, hits = self._outline, self._hits
        is_large = outline.opens & (self.lengths > _LINE_CHARS)
        if is_large.any():
            inside = hits.where(is_large[outline.starts.searchsorted(hits.offset, "right") - 1])
            edges = np.union1d(np.append(inside.offset // _LINE_CHARS * _LINE_CHARS, 0), outline.starts)
            best = np.maximum.reduceat(
                inside.per_unit(edges).coverage(self._rarity), edges.searchsorted(outline.starts)
            )
            own[is_large] = best[is_large]
        return own

    def _bm25(self, groups: _Groups) -> Floats:
        often = np.add.reduceat(self._often, groups.firsts, axis=1)
        lengths = np.add.reduceat(self.lengths, groups.firsts)
        worth = saturation(often, lengths * (len(lengths) / (lengths.sum() + 1)))
        return relative(self._rarity_among(np.minimum(often, 1.0)) @ worth)[groups.of_unit]

    def of_units(self) -> Features:
        outline, held, rarity, terms = self._outline, self._held, self._rarity, len(self._query.terms)
        both = np.maximum(held, self._above)
        in_context = rarity @ both
        # A word that a text is about comes in bursts. One that is only common is spread evenly.
        bursts = self._often.sum(axis=1) / (self._in_paragraphs.sum(axis=1) + 1)
        topical = self._paragraph_rarity * np.minimum(bursts, 2.0)
        term_chars = np.array([len(term.text) + 1.0 for term in self._query.terms])
        named = np.minimum(term_chars @ held[:terms] / (self.lengths + 1), 1.0)
        heading = self._nearest_headings()
        # A word that many sentences of one paragraph share does not choose between them.
        shared = np.add.reduceat(held, self.paragraphs.firsts, axis=1)[:, self.paragraphs.of_unit]
        return {
            "own": self._own,
            "own_of_best": relative(self._own),
            "rare": relative(rarity**3 @ both),
            "topical": relative(topical @ both),
            "topical_paragraph": relative(topical @ self._in_paragraphs)[self.paragraphs.of_unit],
            "own_bm25": relative(rarity @ saturation(self._often, self.lengths / self.lengths.mean())),
            "in_context": in_context,
            "in_context_of_best": relative(in_context),
            "unheaded": rarity @ (held * (1 - self._above)),
            "distinct": relative(rarity @ (held * held / (shared + _TINY))),
            "terms": held[:terms].sum(axis=0) / max(terms, 1),
            "phrases": rarity[terms:] @ held[terms:],
            "density": named,
            "heading": self._paragraph_rarity @ self._above,
            "heading_named": named[heading] ** 2 * (heading >= 0),
            "heading_of_best": relative(self._own * (outline.roles == Role.HEADING))[heading]
            * (heading >= 0),
            "best_anywhere": np.full(outline.size, in_context.max()),
            "query_size": np.full(outline.size, math.log1p(terms)),
        }

    def _nearest_headings(self) -> Ints:
        outline = self._outline
        heading: Ints = outline.parents
        while (is_other := (heading >= 0) & (outline.roles[heading] != Role.HEADING)).any():
            heading = np.where(is_other, outline.parents[heading], heading)
        return heading

    def of_surroundings(self) -> Features:
        outline, held, paragraphs = self._outline, self._held, self.paragraphs
        # Neighbours lend only within their passage.
        inside = np.ones(outline.size)
        inside[self.passages.firsts] = 0.0
        window = np.maximum(held, self._above)
        np.maximum(window[:, 1:], held[:, :-1] * inside[1:], out=window[:, 1:])
        np.maximum(window[:, :-1], held[:, 1:] * inside[1:], out=window[:, :-1])
        own, strong = relative(self._own), relative(self._own) ** 3
        is_section = (outline.roles == Role.HEADING) | (inside == 0)
        in_order = float(len(self.passages.firsts) == 1)
        openings = (
            self._hits.offset
            - outline.starts[paragraphs.firsts][
                outline.starts[paragraphs.firsts].searchsorted(self._hits.offset, "right") - 1
            ]
        )
        opening = self._hits.where((openings < _OPENING_CHARS) & (openings >= 0))
        edges = outline.starts[paragraphs.firsts]
        return {
            "previous": earlier(relative(self._said)) * inside,
            "next": later(relative(self._said) * inside),
            "window": relative(self._rarity @ window),
            "just_before": self._spread(strong, 2),
            "just_after": self._spread(strong[::-1], 2, backwards=True),
            "well_before": relative(fading(own, 12)) * in_order,
            "well_after": relative(fading(own[::-1], 12))[::-1] * in_order,
            "paragraph": (self._paragraph_rarity @ self._in_paragraphs)[paragraphs.of_unit],
            "paragraph_bm25": self._bm25(paragraphs),
            "paragraph_best": relative(np.maximum.reduceat(self._said, paragraphs.firsts))[
                paragraphs.of_unit
            ],
            "paragraph_opening": opening.per_unit(edges).coverage(self._paragraph_rarity)[paragraphs.of_unit],
            "section_bm25": self._bm25(_Groups(is_section)),
            "passage_bm25": self._bm25(self.passages),
        }

    def _spread(self, values: Floats, half_life: float, backwards: bool = False) -> Floats:
        """`fading`, with room between passages so that none lends to the next."""
        passages = self.passages.of_unit
        places = np.arange(len(values)) + int(4 * half_life) * (
            passages[-1] - passages[::-1] if backwards else passages
        )
        spaced = np.zeros(places[-1] + 1)
        spaced[places] = values
        spread = fading(spaced, half_life)[places]
        return relative(spread[::-1] if backwards else spread)

    def rest_of_query(self, unit: int) -> Floats:
        """For each unit, how much its paragraph holds of what this unit's paragraph lacks."""
        lacking = self._paragraph_rarity * (self._in_paragraphs[:, self.paragraphs.of_unit[unit]] == 0)
        rest: Floats = (lacking @ self._in_paragraphs)[self.paragraphs.of_unit]
        return rest


def _shapes(outline: Outline, query: Query, words: _Words) -> Features:
    roles, paragraphs, passages = outline.roles, words.paragraphs, words.passages
    says = roles < Role.HEADING
    before = says.cumsum() - says
    has_shape = np.zeros(outline.size)
    if shape := answer_shape(query):
        has_shape[:] = list(
            map(
                bool, map(partial(shape.search, outline.text), outline.starts.tolist(), outline.ends.tolist())
            )
        )
    after_heading = before - np.maximum.accumulate(before * (roles == Role.HEADING))
    is_labelled = (outline.parents >= 0) & (roles[outline.parents] == Role.LABEL)
    ends = [outline.text[end - 1] for end in outline.ends.tolist()]
    return {
        "opens_paragraph": 1.0 / (1 + before - before[paragraphs.firsts][paragraphs.of_unit]),
        "opens_passage": 1.0 / np.sqrt(1 + before - before[passages.firsts][passages.of_unit]),
        "opens_section": 1.0 / np.sqrt(1 + after_heading),
        "paragraph_size": np.log(np.bincount(paragraphs.of_unit))[paragraphs.of_unit],
        "length": np.log1p(np.minimum(words.lengths, _LONG_UNIT_CHARS)),
        "answer_shape": has_shape,
        "asks": np.array([end in "?？؟" for end in ends], float),
        "is_fragment": (roles == Role.FRAGMENT) * 1.0,
        "is_item": (roles == Role.ITEM) * 1.0,
        "is_record": (roles == Role.RECORD) * 1.0,
        "is_table": (roles == Role.TABLE) * 1.0,
        "is_inset": (roles == Role.INSET) * 1.0,
        "is_unread": (roles == Role.UNREAD) * 1.0,
        "is_labelled": is_labelled * 1.0,
        "labelled_share": np.full(outline.size, is_labelled.mean()),
        "is_one_text": np.full(outline.size, float(len(passages.firsts) == 1)),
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
