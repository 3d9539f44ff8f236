"""How well the lines, rows, records or definitions of a region match the query."""

import math
from dataclasses import replace

import numpy as np

from ...lexical.arrays import Flags, Floats, Ints
from ...lexical.bm25 import idf
from ...lexical.needles import Query
from ...lexical.scanning import Counts, scan
from ..region import MAX_UNFOLDED, Genre, Region, Role
from .model import Features, earlier, fading, later, relative

# The best match for a telling query is 1. What is below this share of the best is no match.
MIN_MATCH = 0.2
# A match is telling where it is as rare as a term that only this many units hold.
_TELLING_HOLDERS = 4
_INHERITED_SHARE = 0.7
_WANTED_CROWD = 0.45
_LONG_UNIT_CHARS = 2000


class Matches:
    def __init__(self, region: Region, query: Query) -> None:
        self._region = region
        decoded = region.decoded()
        hits = scan(query, decoded.text if decoded else region.text)
        hits = replace(hits, offset=decoded.original(hits.offset)) if decoded else hits
        edges = np.append(0, region.starts[1:])
        if region.genre is Genre.ROWS:
            # A column's name is the same for every row, and chooses none.
            hits = hits.where(
                hits.offset
                >= region.starts[(region.roles != Role.HEADING).argmax()] * bool(region.column_names())
            )
        self._hits, self._edges = hits, edges
        self._counts = counts = hits.per_unit(edges)
        self._own = counts.coverage()
        reach = region.reach()
        self.can_stand = _can_stand(region)
        scores = (_inherited(counts, *reach) if reach else self._own) * self.can_stand
        best = float(scores.max())
        self.shares = scores / (best or 1.0)
        self.confidence = math.sqrt(min(best / (0.8 * math.log(2 + region.size / _TELLING_HOLDERS)), 1.0))
        """1 where the query really chooses, and less where most units match or only a small part of it does.
        """

    def candidates(self) -> Ints:
        chosen = self.shares >= MIN_MATCH
        if (repeats := self._repeats) is not None:
            # A crowd of like lines gives its first and last, unless it is what was asked for.
            chosen &= (
                (repeats[0] <= MAX_UNFOLDED)
                | (repeats[1] <= 1)
                | (self.shares * self.confidence > _WANTED_CROWD)
            )
        return chosen.nonzero()[0]

    @property
    def _repeats(self) -> tuple[Ints, Ints] | None:
        """How many lines are alike in shape and match, and each one's turn: the first, the last, the second."""
        if "_turns" not in vars(self):
            repeats = self._region.repeats
            if repeats is not None:
                _, total, before = type(repeats).of(
                    repeats.first * 1024 + (self.shares * 1000).astype(np.int64)
                )
            self._turns = (
                None if repeats is None else (total, np.minimum(2 * before, 2 * (total - before) - 1))
            )
        return self._turns

    def features(self, units: Ints) -> Features:
        region, shares = self._region, self.shares
        lengths = region.ends - region.starts
        firsts = np.flatnonzero(np.append(True, region.blocks[1:] != region.blocks[:-1]))
        counts = self._counts if len(firsts) == region.size else self._hits.per_unit(self._edges[firsts])
        block = firsts.searchsorted(units, "right") - 1
        block_lengths = np.add.reduceat(lengths, firsts)
        parents, strong = region.parents[units], shares**3
        return {
            "match": shares[units],
            "strong_match": strong[units],
            "bm25": relative(counts.bm25(block_lengths))[block],
            "head": relative(self._own)[parents] * (parents >= 0),
            "previous": earlier(strong)[units],
            "next": later(strong)[units],
            "near": relative(fading(strong, 2) + fading(strong[::-1], 2)[::-1])[units],
            "length": np.log1p(np.minimum(block_lengths[block], _LONG_UNIT_CHARS)),
            "repeat": np.zeros(len(units)) if self._repeats is None else np.log1p(self._repeats[1][units]),
        }


def _can_stand(region: Region) -> Flags:
    """A heading is kept for what stands under it, and by itself only where nothing does."""
    can_stand = region.roles < Role.HEADING
    if region.genre is Genre.BLOCKS:
        can_stand |= region.roles == Role.HEADING
        can_stand[region.parents[region.parents >= 0]] = False
    return can_stand


def _inherited(counts: Counts, first: Ints, stop: Ints) -> Floats:
    """Coverage, where a term speaks a little less for all the units that its own unit reaches."""
    size = counts.size
    scores = np.zeros(size)
    for term, held in counts.by_term():
        units, grades = counts.unit[held], counts.best[held]
        lenders = units[grades > _INHERITED_SHARE]
        inside = np.bincount(first[lenders], minlength=size + 1) - np.bincount(
            stop[lenders], minlength=size + 1
        )
        share = (inside[:-1].cumsum() > 0) * _INHERITED_SHARE
        share[units] = np.maximum(share[units], grades)
        # A lent term is as rare as the units that lend it, unless it reaches most of the text.
        reached = int(np.count_nonzero(share))
        holders = reached if reached > size / 2 else max(round(grades.sum()), 1)
        scores += share * counts.weights[term] * idf(holders, size)
    return scores
