"""An order that can be read ahead and then started again.

This is how a scorer, `enough` and `keep_whole` change what is offered to the budget.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Any

from ..lexical.needles import Query
from .order import Offer, Order, Place
from .region import WHOLE, Genre

# A record or a function of this length may well not fit, so that its parts matter.
LONG_UNIT_CHARS = 300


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
        """Whether even a short log, a fence or a long record is offered only in parts."""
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
        if not offer.opens or not offer.group:
            return offer.opens
        genre = offer.place.region.genre
        is_long_record = genre is Genre.RECORDS and chars_of(offer) > LONG_UNIT_CHARS
        return self.opens_small_regions and (offer.unit == WHOLE or genre is Genre.PROSE or is_long_record)

    def inside(self, offer: Offer) -> Place:
        self.open(offer)
        return offer.place if offer.unit == WHOLE else offer.place.children[offer.unit]

    def survey(self, count: int | None) -> list[Offer]:
        """The next offers, each at its own chance: none comes early as another's companion."""
        self._is_surveyed = True
        offers = list(islice(self, count))
        self._is_surveyed = False
        return offers

    def survey_inside(self, offer: Offer, count: int) -> list[Offer]:
        """The best of an offer's parts."""
        outside, self._heap, self._unread = (self._heap, self._unread), [], []
        self.open(offer)
        parts = self.survey(count)
        self._heap, self._unread = outside[0], [self._heap, *outside[1]]
        return parts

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
