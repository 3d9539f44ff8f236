"""An order that can be read ahead and then started again.

This is how a scorer, `enough` and `keep_whole` change what is offered to the budget.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Any

from ..lexical.needles import Query
from .order import Offer, Order, Place
from .region import WHOLE, Genre


class Alone(Offer):
    """An offer that does not bring the rest of its list or table."""

    @property
    def group(self) -> Sequence[int]:
        if not self.opens:
            return ()
        return (self.unit,) if self.place.region.genre is Genre.ROWS else super().group


def chars_of(offer: Offer) -> int:
    region = offer.place.region
    if offer.unit < 0:
        return len(region.text)
    return int(region.ends.item(offer.unit) - region.starts.item(offer.unit))


class Lookahead(Order):
    def __init__(self, query: Query) -> None:
        super().__init__(query)
        self.opens_small_regions = False
        """Whether even a short log or fence is offered in parts, and not first as a whole."""
        self._unread: list[Any] = []
        self._is_surveyed = False
        self.is_limited = False
        """Whether nothing is offered beyond what `restart` was given."""
        self.redirect: Callable[[Offer], Offer | None] | None = None
        """What to give in an offer's place, if anything."""

    def __next__(self) -> Offer:
        while True:
            try:
                offer = super().__next__()
            except StopIteration:
                if not self._unread:
                    raise
                self._heap = self._unread.pop()
                continue
            if self.opens_small_regions and self.is_split(offer):
                self.open(offer)
            elif given := (self.redirect(offer) if self.redirect else offer):
                return given

    @property
    def has_more(self) -> bool:
        return bool(self._heap or self._unread)

    def is_split(self, offer: Offer) -> bool:
        """Whether the offer's parts are offered in its place."""
        is_region = offer.unit == WHOLE or offer.place.region.genre is Genre.PROSE
        return offer.opens and (not offer.group or (self.opens_small_regions and is_region))

    def inside(self, offer: Offer) -> Place:
        self.open(offer)
        return offer.place if offer.unit == WHOLE else offer.place.children[offer.unit]

    def survey(self, count: int | None) -> list[Offer]:
        """The next offers, each at its own chance: none comes early as another's companion."""
        self._is_surveyed = True
        offers = list(islice(self, count))
        self._is_surveyed = False
        return offers

    def restart(self, offers: Iterable[Offer], *, only: bool = False) -> None:
        """Gives these, best first, and then what was not yet read, unless they are the `only` ones."""
        self._unread = [] if only else [*self._unread, self._heap]
        self._heap = []
        self.is_limited |= only
        self._offered.clear()
        self._gists.clear()
        self.add(iter(offers))

    def _accompany(self, offer: Offer) -> None:
        if not self._is_surveyed and not self.is_limited:
            super()._accompany(offer)
