"""How well the lines, rows, records or definitions of a region match the query."""

import math
import re
from dataclasses import replace

import numpy as np

from ...lexical.arrays import Flags, Floats, Ints
from ...lexical.bm25 import idf
from ...lexical.needles import Query
from ...lexical.scanning import Counts, scan
from ...lexical.words import OTHER_NUMERALS
from ..distinct import Distinct
from ..region import MAX_UNFOLDED, Genre, Region, Repeats, Role
from .model import Features, relative

# The best match for a telling query is 1. What is below this share of the best is no match.
_MIN_MATCH = 0.2
# More than any budget holds. It bounds the memory for features.
_MAX_CANDIDATES = 200_000
# A match is telling where it is as rare as a term that only this many units hold.
_TELLING_HOLDERS = 4
_INHERITED_SHARE = 0.7
_WANTED_CROWD = 0.45
_LONG_UNIT_CHARS = 2000
_DIGITS = re.compile(r"[0-9]+")


class Matches:
    """`shares` has each unit's match as a share of the best.

    `confidence` is 1 where the query really chooses, and less where most units match or only a small part of
    the query does. `is_lookup` says that a log has one of the query's numbers or ids.
    """

    def __init__(self, region: Region, query: Query) -> None:
        self._region = region
        alike = _alike(region, query)
        self.is_lookup = alike is not region.repeats
        self._distinct = distinct = Distinct(region, alike)
        decoded = region.decoded()
        hits = scan(query, decoded.text if decoded else distinct.text)
        hits = replace(hits, offset=decoded.original(hits.offset)) if decoded else hits
        if region.genre is Genre.ROWS and region.column_names():
            # A column's name is the same for every row, and chooses none.
            hits = hits.where(hits.offset >= region.starts[(region.roles != Role.HEADING).argmax()])
        self._hits, self._edges = hits, np.append(0, distinct.starts[1:])
        self._counts = counts = hits.per_unit(self._edges)
        self._own = counts.coverage(counts.rarity_with(distinct.copies))[distinct.of_unit]
        reach = region.reach()
        self.can_stand = _can_stand(region)
        scores = (_inherited(counts, *reach) if reach else self._own) * self.can_stand
        best = float(scores.max())
        self.shares = scores / (best or 1.0)
        self.confidence = math.sqrt(min(best / (0.8 * math.log(2 + region.size / _TELLING_HOLDERS)), 1.0))

    def candidates(self) -> Ints:
        # A weak match among messages or rows is noise. Among definitions it is still the best guess.
        units = np.flatnonzero(self.shares > (0 if self._region.genre is Genre.BLOCKS else _MIN_MATCH))
        if self._region.repeats is not None and len(units):
            # A crowd of like lines gives its first and last, unless it is what was asked for.
            crowd, turn = self._turns(units)
            is_wanted = self.shares[units] * self.confidence > _WANTED_CROWD
            units = units[(crowd <= MAX_UNFOLDED) | (turn <= 1) | is_wanted]
        if len(units) > _MAX_CANDIDATES:
            units = np.sort(units[np.argsort(-self.shares[units], kind="stable")[:_MAX_CANDIDATES]])
        return units

    def _turns(self, units: Ints) -> tuple[Ints, Ints]:
        """How many of these are alike in shape and match, and each one's turn: first, last, second."""
        repeats = self._region.repeats
        if repeats is None or not len(units):
            return np.ones_like(units), np.zeros_like(units)
        _, total, before = Repeats.of(
            repeats.first[units] * 1024 + (self.shares[units] * 1000).astype(np.int64)
        )
        return total, np.minimum(2 * before, 2 * (total - before) - 1)

    def features(self, units: Ints) -> Features:
        """Each genre has those that earn a weight in it."""
        region, shares = self._region, self.shares
        firsts = np.flatnonzero(np.append(True, region.blocks[1:] != region.blocks[:-1]))
        block = firsts.searchsorted(units, "right") - 1
        lengths = np.add.reduceat(region.ends - region.starts, firsts)
        features = {"match": shares[units], "length": np.log1p(np.minimum(lengths[block], _LONG_UNIT_CHARS))}
        if region.genre is Genre.RECORDS:
            return features
        if len(firsts) < region.size:
            bm25 = self._hits.per_unit(self._edges[firsts]).bm25(lengths)
        else:
            bm25 = self._counts.bm25(self._distinct.ends - self._distinct.starts)[self._distinct.of_unit]
        features["bm25"] = relative(bm25)[block]
        if region.genre is Genre.LINES:
            features["repeat"] = np.log1p(self._turns(units)[1])
        elif region.genre is Genre.BLOCKS:
            parents = region.parents[units]
            features["head"] = relative(self._own)[parents] * (parents >= 0)
        return features


def _alike(region: Region, query: Query) -> Repeats | None:
    """Lines of one shape match alike, unless they hold one of the query's numbers. One is scanned for all."""
    if region.repeats is None:
        return None
    spellings = (word for term in query.terms for word in (term.text, *OTHER_NUMERALS.get(term.text, ())))
    numbers = {max(runs, key=len) for word in spellings if (runs := _DIGITS.findall(word))}
    has_number = np.zeros(region.size, bool)
    for number in numbers:
        # Starting with a literal, the pattern is found fast.
        found = re.finditer(rf"{number}(?<!\d.{{{len(number)}}})(?!\d)", region.text)
        offsets = np.fromiter(map(re.Match.start, found), np.int64)
        has_number[region.starts.searchsorted(offsets, "right") - 1] = True
    if not has_number.any():
        return region.repeats
    return Repeats.of(np.where(has_number, -1 - np.arange(region.size), region.repeats.first))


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
        is_reached = inside[:-1].cumsum() > 0
        reached, rarity = int(is_reached.sum()), counts.rarity[term]
        # A class's name may reach most of the text. It then tells only where a unit has it too.
        lent = counts.weights[term] * idf(reached, size) if reached > size / 2 else rarity
        share = is_reached * _INHERITED_SHARE * lent
        share[units] = np.maximum(share[units], grades * rarity)
        scores += share
    return scores
