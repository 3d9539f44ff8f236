"""The order in which units are offered to the budget: by chance of holding the answer, per character.

Invariant: the order does not depend on the budget, so a larger one goes further down the same list.
A nested region is parsed and scored only when its turn comes.
"""

import heapq
import logging
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from ..lexical.arrays import Floats, Ints
from ..lexical.needles import Query
from .formats.lines import Lines
from .region import SHORT_GROUP_CHARS, WHOLE, Genre, Region, Role
from .scoring import rate, rate_prose
from .scoring.duplicates import Duplicates
from .scoring.outline import Outline

logger = logging.getLogger(__name__)

# A unit costs its characters and about this many more, for its marker and its share of a heading.
_OVERHEAD_CHARS = {Genre.PROSE: 70, Genre.ROWS: 60, Genre.LINES: 100, Genre.BLOCKS: 300, Genre.RECORDS: 300}
# Length is held against a unit no further than this.
_MAX_CHARGED_CHARS = 600
# The best unit of a region that is not yet scored is taken to cost this much.
_OPENING_CHARS = 150
# The best unit of a passage that is not yet parsed is taken to have this share of its chance.
_BEST_OF_PASSAGE = 0.15
_COMPANION_DECAY = 0.93
_MAX_ACCOMPANIED = 400
_BATCH = 256
# Where thousands of units tie, each one's parts rank below the next unit, and all would be opened.
# So once this many are open, in one region or in all, a unit's best part takes the unit's own turn.
_MANY_OPENED, _MANY_OPENED_IN_ALL = 64, 500


class Place:
    """A region in the tree of one passage: inside `unit` of `parent`, or at the top."""

    __slots__ = ("children", "parent", "passage", "region", "unit")

    def __init__(
        self, region: Region, passage: int, parent: "Place | None" = None, unit: int = WHOLE
    ) -> None:
        self.region, self.passage, self.parent, self.unit = region, passage, parent, unit
        self.children: dict[int, Place] = {}


class Offer(NamedTuple):
    priority: float
    chance: float
    place: Place
    unit: int
    is_companion: bool = False

    @property
    def opens(self) -> bool:
        region = self.place.region
        return (
            region.genre is not Genre.PROSE
            if self.unit == WHOLE
            else self.unit >= 0 and region.opens(self.unit)
        )

    @property
    def group(self) -> Sequence[int]:
        """The units to try for first, before the unit alone or its inner region."""
        if self.unit == WHOLE and len(self.place.region.text) <= SHORT_GROUP_CHARS:
            return (WHOLE,)
        return self.place.region.group(self.unit) if self.unit >= 0 else ()


Stream = Iterator[Offer]


class Order:
    """Gives offers best first. One that `opens` has a `group`: if that does not fit, `open` it."""

    def __init__(self, query: Query) -> None:
        self.query = query
        self._heap: list[tuple[float, int, Offer | Callable[[], Stream], Stream | None]] = []
        self._turn = count()
        self._opened: set[tuple[Place, int]] = set()
        self._gists: set[tuple[Place, Hashable]] = set()
        self._offered: set[tuple[Place, int]] = set()

    def add(self, offers: Stream, *, at_once: bool = False) -> None:
        """`offers` come best first. `at_once` puts the first of them before all others."""
        if offer := next(offers, None):
            heapq.heappush(
                self._heap, (-np.inf if at_once else -offer.priority, next(self._turn), offer, offers)
            )

    def add_outline(
        self,
        places: Sequence[Place],
        outline: Outline,
        chances: Floats,
        limit: float = np.inf,
        at_once: bool = False,
    ) -> None:
        sizes = outline.ends - outline.starts
        sizes[outline.opens] = _OPENING_CHARS
        priorities = chances / _charged(sizes, Genre.PROSE)
        priorities[outline.roles == Role.UNREAD] *= _BEST_OF_PASSAGE
        priorities[priorities > limit] = limit
        duplicates = Duplicates(outline)

        def offers() -> Stream:
            for unit in best_first(priorities):
                for turn, part in enumerate(duplicates.in_place_of(unit)):
                    place, own = places[outline.passages.item(part)], outline.units.item(part)
                    yield Offer(priorities.item(unit), chances.item(unit), place, own, turn > 0)
            # Only a very large budget reaches what a long outline left unscored.
            for place in places if outline.is_narrowed else ():
                prose = place.region.genre is Genre.PROSE
                rest = np.flatnonzero(place.region.roles < Role.HEADING) if prose else np.array([WHOLE])
                yield from (Offer(0.0, 0.0, place, int(unit)) for unit in rest)

        self.add(offers(), at_once=at_once)

    def __iter__(self) -> Stream:
        return self

    def __next__(self) -> Offer:
        while self._heap:
            _, _, offer, rest = heapq.heappop(self._heap)
            if not isinstance(offer, Offer):
                self.add(offer())
                continue
            if rest:
                self.add(rest)
            if self._is_new(offer):
                self._accompany(offer)
                if not offer.opens or offer.group:
                    return offer
                self.open(offer)
        raise StopIteration

    def _is_new(self, offer: Offer) -> bool:
        place, unit = offer.place, offer.unit
        if (place, unit) in self._offered:
            return False
        self._offered.add((place, unit))
        if unit < 0 or offer.is_companion or (gist := place.region.gist(unit)) is None:
            return True
        is_repeat = (place, gist) in self._gists
        self._gists.add((place, gist))
        return not is_repeat

    def _accompany(self, offer: Offer) -> None:
        if offer.unit < 0 or offer.is_companion or len(self._offered) > _MAX_ACCOMPANIED:
            return
        if companions := offer.place.region.companions(offer.unit):
            self.add(
                Offer(
                    offer.priority * _COMPANION_DECAY**step,
                    offer.chance * _COMPANION_DECAY**step,
                    offer.place,
                    unit,
                    True,
                )
                for step, unit in enumerate(companions, 1)
            )

    def open(self, offer: Offer) -> None:
        if (offer.place, offer.unit) in self._opened:
            return
        self._opened.add((offer.place, offer.unit))
        place = offer.place if offer.unit == WHOLE else _inside(offer.place, offer.unit)
        region = place.region
        at_once = len(offer.place.children) > _MANY_OPENED or len(self._opened) > _MANY_OPENED_IN_ALL
        if not region.size:
            return
        if region.genre is Genre.PROSE:
            outline = Outline([region], [None])
            self.add_outline(
                [place], outline, rate_prose(outline, self.query) * offer.chance, offer.priority, at_once
            )
            return
        chances, overview, share = rate(region, self.query)
        if at_once and overview and not chances.any():
            chances, overview = overview(), None
        self.add(_offers(place, chances, offer), at_once=at_once)
        if overview:
            priority = min(share * offer.chance / _OVERHEAD_CHARS[region.genre], offer.priority)
            heapq.heappush(
                self._heap, (-priority, next(self._turn), lambda: _offers(place, overview(), offer), None)
            )


def _inside(place: Place, unit: int) -> Place:
    outer = place.region
    try:
        region = outer.inner(unit)
    except Exception as error:
        logger.warning("Part of a document is read as plain lines, since its parser failed: %r", error)
        region = Lines(outer.view.part(outer.starts.item(unit), outer.ends.item(unit)))
    place.children[unit] = Place(region, place.passage, place, unit)
    return place.children[unit]


def _offers(place: Place, chances: Floats, holder: Offer) -> Stream:
    region = place.region
    priorities = chances / _charged(region.ends - region.starts, region.genre)
    for unit in best_first(priorities):
        priority = min(priorities.item(unit) * holder.chance, holder.priority)
        yield Offer(priority, chances.item(unit) * holder.chance, place, unit)


def _charged(sizes: Ints, genre: Genre) -> Ints:
    return np.minimum(sizes, _MAX_CHARGED_CHARS) + _OVERHEAD_CHARS[genre]


def best_first(priorities: Floats) -> Iterator[int]:
    """The positions with a positive priority, best first and ties to the earlier."""
    positive = (priorities > 0).nonzero()[0]
    # Fewer digits keep equal units equal, whatever order their parts were added in.
    order = positive[np.rint(np.log(priorities[positive]) * -1e6).argsort(kind="stable")]
    for start in range(0, len(order), _BATCH):
        yield from order[start : start + _BATCH].tolist()
