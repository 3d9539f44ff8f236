"""An order that can be read ahead and then started again, which is how a scorer, `enough` and `keep_whole`
change what is offered."""

from collections.abc import Iterable, Sequence
from itertools import islice

from ..lexical.needles import Query
from .order import Offer, Order, Place
from .region import WHOLE, Genre


class Alone(Offer):
    """An offer that does not bring the rest of its list or table."""

    @property
    def group(self) -> Sequence[int]:
        if self.place.region.genre is Genre.ROWS:
            return (self.unit,) if self.opens else ()
        return super().group if self.opens else ()


class Lookahead(Order):
    def __init__(self, query: Query) -> None:
        super().__init__(query)
        self._later: list = []  # type: ignore[type-arg]
        self._has_companions = True
        self.opens_small_regions = False
        """Whether even a short log or fence is offered in parts, and not first as a whole."""

    def __next__(self) -> Offer:
        while True:
            if not self._heap and self._later:
                self._heap = self._later.pop()
            try:
                offer = super().__next__()
            except StopIteration:
                if not self._later:
                    raise
                continue
            if not self.is_split(offer):
                return offer
            self.open(offer)

    def is_split(self, offer: Offer) -> bool:
        """Whether the offer's parts are offered in its place."""
        if not offer.opens:
            return False
        is_region = offer.unit == WHOLE or offer.place.region.genre is Genre.PROSE
        return not offer.group or (self.opens_small_regions and is_region)

    def inside(self, offer: Offer) -> Place:
        self.open(offer)
        return offer.place if offer.unit == WHOLE else offer.place.children[offer.unit]

    def survey(self, count: int) -> list[Offer]:
        """The next offers, each at its own chance: none comes early as another's companion."""
        self._has_companions = False
        offers = list(islice(self, count))
        self._has_companions = True
        return offers

    def restart(self, offers: Iterable[Offer], *, only: bool = False) -> None:
        """Gives these, best first, and then what was not yet read, unless they are the `only` ones."""
        self._later = [] if only else [*self._later, self._heap]
        self._heap, self._has_companions = [], not only
        self._offered.clear()
        self._gists.clear()
        self.add(iter(offers))

    def _accompany(self, offer: Offer) -> None:
        if self._has_companions:
            super()._accompany(offer)
