"""The texts that a scorer reads: stretches that cover the input, and single units, each under its headings.

Invariant: there are at most `MAX_TEXTS` stretches of at most `MAX_CHARS`, whatever the input's size. Up to
that size they do not depend on the query, so a cache of embeddings serves every question about a document.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..lexical.arrays import Ints
from .formats.json import Json
from .lookahead import Lookahead
from .order import Offer, Place
from .region import WHOLE, Genre, Role

MAX_TEXTS = 256
# Small embedding models read 256 tokens, and would not see the end of a longer text.
MAX_CHARS = 1200
_HEADING_CHARS = 200
_BODY_CHARS = MAX_CHARS - _HEADING_CHARS
MAX_STRETCH_UNITS = 32
# From this length on, a stretch ends with its paragraph.
_MIN_CHARS = 500
# Of a larger input, evenly spread runs of units are read, which bounds time and memory.
_MAX_READ_UNITS = 100_000
_MAX_READ_CHARS = 8_000_000
_MAX_OPENED = 2 * MAX_TEXTS
# The chance of a unit that the words have not offered.
NO_CHANCE = 1e-7

_NUMBER = re.compile(r"\d+")
_WORD = re.compile(r"[^\W\d_]{3,}")
_RAREST_WORDS = 5

Titles = Mapping[int, str | None]


class Stretch(NamedTuple):
    place: Place
    units: list[int]
    part: int = 0
    """Where it starts inside a unit that is too long for one stretch."""

    def body(self) -> str:
        region, first, last = self.place.region, self.units[0], self.units[-1]
        start, end = region.starts.item(first) + self.part, region.ends.item(last)
        if first == last or (last - first < len(self.units) and end - start <= _BODY_CHARS):
            return region.text[start : min(end, start + _BODY_CHARS)]
        return "\n".join(map(region.text_of, self.units))[:_BODY_CHARS]

    def shown(self, titles: Titles) -> str:
        return with_headings(self.body(), self.place, self.units[0], titles)


def with_headings(body: str, place: Place, unit: int, titles: Titles) -> str:
    """`body` under the title, headings, header or keys of its first unit."""
    above = _context(place, unit, place.region.context(unit) if unit >= 0 else ())
    while place.parent is not None:
        above = _context(place.parent, place.unit, place.parent.region.inner_context(place.unit)) + above
        place = place.parent
    lines = [line for line in dict.fromkeys([titles[place.passage], *above]) if line and line not in body]
    # The nearest heading says most, so it has the first claim on the room.
    room, kept = _HEADING_CHARS, [body[:_BODY_CHARS]]
    for line in reversed(lines):
        if room > 1:
            kept.append(line[: room - 1])
            room -= len(kept[-1]) + 1
    return "\n".join(reversed(kept))


def _context(place: Place, unit: int, context: Sequence[int]) -> list[str]:
    region = place.region
    keys = region.tree.path(unit) if isinstance(region, Json) and unit >= 0 else ()
    return [
        " ".join(region.text_of(other)[:_BODY_CHARS].split())
        for other in sorted({*context, *keys} - {unit})
        if region.roles.item(other) != Role.FURNITURE
    ]


class Stretches:
    """Covers the passages with stretches, and knows which of them speak for a unit."""

    def __init__(self, order: Lookahead, places: Sequence[Place], wanted: Sequence[Offer]) -> None:
        """`wanted` is what the words like best. It helps to choose where the input is too long to cover."""
        self._order, self._opened = order, 0
        chars = sum(len(place.region.text) for place in places)
        units = sum(place.region.size for place in places)
        self._is_long = chars > MAX_TEXTS * _BODY_CHARS * 0.8
        self._min_chars = max(_MIN_CHARS, 1.2 * chars / MAX_TEXTS)
        self._step = 1 + max(units // _MAX_READ_UNITS, chars // _MAX_READ_CHARS)
        self._runs = 0
        self._stand_ins: dict[Place, Ints] = {}
        self.all = [stretch for place in places for stretch in self._cover(place)]
        self._index()
        if len(self.all) > MAX_TEXTS:
            self.all = [self.all[number] for number in self._chosen(wanted)]
            self._index()

    def of(self, place: Place, unit: int) -> list[int]:
        """The numbers of the stretches that hold this unit, or a unit just like it."""
        while place not in self._stand_ins and place.parent is not None:
            place, unit = place.parent, place.unit
        stand_ins = self._stand_ins.get(place)
        if stand_ins is None:
            return []
        return self._numbers.get((place, unit if unit < 0 else stand_ins.item(unit)), [])

    def _index(self) -> None:
        self._numbers: dict[tuple[Place, int], list[int]] = {}
        for number, stretch in enumerate(self.all):
            for unit in (WHOLE, *stretch.units):
                self._numbers.setdefault((stretch.place, unit), []).append(number)

    def _cover(self, place: Place) -> Iterator[Stretch]:
        region = place.region
        units = self._distinct(place)
        is_one = len(region.text) <= _BODY_CHARS and len(units) <= MAX_STRETCH_UNITS
        run: list[int] = []
        chars = 0
        for unit in units:
            size = region.ends.item(unit) - region.starts.item(unit) + 1
            is_full = chars + size > _BODY_CHARS or len(run) == MAX_STRETCH_UNITS
            if run and not is_one and (is_full or self._ends_before(place, unit, chars)):
                # A heading belongs to what follows it, and is shown there.
                while run and region.roles.item(run[-1]) >= Role.HEADING and region.genre is Genre.PROSE:
                    run.pop()
                yield from [Stretch(place, run)] if run else ()
                run, chars = [], 0
            if size > _BODY_CHARS + 1:
                yield from self._cover_long(place, unit, size - 1)
            else:
                run.append(unit)
                chars += size
        if run:
            yield Stretch(place, run)

    def _ends_before(self, place: Place, unit: int, chars: int) -> bool:
        region = place.region
        if chars < self._min_chars or region.genre not in (Genre.PROSE, Genre.BLOCKS):
            return False
        return bool(region.blocks.item(unit) != region.blocks.item(unit - 1))

    def _cover_long(self, place: Place, unit: int, size: int) -> Iterator[Stretch]:
        offer = Offer(0.0, NO_CHANCE, place, unit)
        if self._opened < _MAX_OPENED and self._order.is_split(offer):
            self._opened += 1
            yield from self._cover(self._order.inside(offer))
        else:
            yield from (Stretch(place, [unit], part) for part in range(0, size, _BODY_CHARS * self._step))

    def _distinct(self, place: Place) -> list[int]:
        """The units to read. In a log or a long input, one stands for all that differ only in numbers."""
        region = place.region
        stand_ins = np.arange(region.size) if region.repeats is None else region.repeats.first.copy()
        self._stand_ins[place] = stand_ins
        units = np.flatnonzero((stand_ins == np.arange(region.size)) & (region.roles != Role.FURNITURE))
        if self._step > 1 and (region.repeats is None or len(units) > _MAX_READ_UNITS // self._step):
            runs = self._runs + np.arange(len(units)) // MAX_STRETCH_UNITS
            self._runs += len(units) // MAX_STRETCH_UNITS + 1
            is_long = region.ends[units] - region.starts[units] > _BODY_CHARS * self._step
            units = units[(runs % self._step == 0) | is_long]
        if self._is_long:
            firsts: dict[str, int] = {}
            for unit in units[region.ends[units] - region.starts[units] <= _BODY_CHARS].tolist():
                stand_ins[unit] = firsts.setdefault(_NUMBER.sub("0", region.text_of(unit)), unit)
            units = units[stand_ins[units] == units]
            self._stand_ins[place] = stand_ins[stand_ins]
        distinct: list[int] = units.tolist()
        return distinct

    def _chosen(self, wanted: Sequence[Offer]) -> list[int]:
        """Half by the query's words. The others are those with the rarest words, which say something new."""
        liked = dict.fromkeys(number for offer in wanted for number in self.of(offer.place, offer.unit)[:1])
        words = [set(_WORD.findall(stretch.body().lower())) for stretch in self.all]
        holders = Counter(word for held in words for word in held)
        rarity = [sum(sorted(1 / holders[word] for word in held)[-_RAREST_WORDS:]) for held in words]
        # Ties are spread over the whole input.
        spread = np.arange(len(words)) % (len(words) // MAX_TEXTS * 2 + 1)
        unusual = np.lexsort((spread, -np.round(rarity, 6))).tolist()
        return sorted(list(dict.fromkeys([*list(liked)[: MAX_TEXTS // 2], *unusual]))[:MAX_TEXTS])
