"""One call's way from parsed passages to their cut texts: score, select and render."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from numbers import Integral, Real
from typing import Literal, get_args

from ..lexical.needles import Query
from ..limits import check_query
from ..passage import Passage
from .lookahead import Lookahead
from .meaning import blend_meaning
from .order import Offer, Order, Place
from .region import VERBATIM, WHOLE, Kind, Region
from .render import render, spans
from .results import Spans
from .scoring import rate_prose
from .scoring.outline import Outline
from .scoring.scorer import Scorer
from .select import Budget, Kept, Selection

Frame = Callable[[int, str], str]
KeepWhole = int | Literal["all"]
SEPARATOR = "\n\n"
# A passage's worth is summed over this many of the best units.
_WEIGHED_OFFERS = 400


@dataclass(frozen=True)
class Options:
    query: str
    budget: Budget
    kind: Kind | None
    scorer: Scorer | None
    min_score: float | None
    enough: float | None
    keep_whole: KeepWhole = 0
    ranked: bool = False

    def __post_init__(self) -> None:
        check_query(self.query)
        if self.kind is not None and self.kind not in get_args(Kind):
            raise ValueError(f"kind must be one of {', '.join(get_args(Kind))}, not {self.kind!r}")
        if self.scorer is not None and not callable(self.scorer):
            raise TypeError(
                f"scorer must be a function from a query and texts to scores, not {self.scorer!r:.80}"
            )
        for name, value in (("min_score", self.min_score), ("enough", self.enough)):
            if value is not None and (
                isinstance(value, bool) or not isinstance(value, Real) or math.isnan(value)
            ):
                raise TypeError(f"{name} must be a number, not {value!r}")
        if self.min_score is not None and self.scorer is None:
            raise ValueError("min_score is on a scorer's scale, so it needs a scorer")
        if self.enough is not None and not 0 < self.enough <= 1:
            raise ValueError(f"enough must be a share above 0 and at most 1, not {self.enough}")
        is_count = isinstance(self.keep_whole, Integral) and not isinstance(self.keep_whole, bool)
        if self.keep_whole != "all" and not (is_count and int(self.keep_whole) >= 0):
            raise ValueError(f'keep_whole must be a number of passages or "all", not {self.keep_whole!r}')

    @property
    def cuts_what_fits(self) -> bool:
        return self.enough is not None or self.min_score is not None


class Job:
    """Score, select and render, for parsed passages by their position."""

    def __init__(
        self, passages: list[Passage], regions: dict[int, Region], options: Options, frame: Frame, tokens: int
    ) -> None:
        self._passages, self._frame = passages, frame
        self._places = {
            position: Place(region, position) for position, region in regions.items() if region.size
        }
        order = self._order(options)
        chars = sum(len(frame(position, passages[position].text)) for position in regions)
        selection = Selection(order, options.budget, self._joined, chars, tokens)
        if not options.cuts_what_fits and not options.keep_whole:
            self._try_all(selection)
        selection.run(options.enough)
        self._kept, self.tokens = selection.kept, selection.spent
        self.texts = self._texts(self._kept)
        self.found_nothing = order.is_closed

    def _order(self, options: Options) -> Order:
        query, places = Query(options.query), list(self._places.values())
        order = Lookahead(query)
        if places:
            passages = [self._passages[position] for position in self._places]
            outline = Outline([place.region for place in places], [passage.title for passage in passages])
            scores = [passage.score for passage in passages] if options.ranked else None
            order.add_outline(places, outline, rate_prose(outline, query, scores))
            if options.scorer and options.query.strip():
                blend_meaning(order, places, {p: self._passages[p].title for p in self._places}, options.scorer, options.min_score)
            if options.keep_whole:
                _keep_whole(order, places, options)
        return order

    def _try_all(self, selection: Selection) -> None:
        """Without its markup or its white space, a text may fit whole."""
        if len(self._places) == 1:
            (place,) = self._places.values()
            if len(place.region.text) < len(self._passages[place.passage].text):
                selection.try_units(place, (WHOLE,))

    def _texts(self, kept: Kept) -> dict[int, str]:
        return {
            position: self._passages[position].text if VERBATIM in kept[place] else render(place, kept)
            for position, place in self._places.items()
            if place in kept
        }

    def _joined(self, kept: Kept) -> str:
        return SEPARATOR.join(self._frame(position, text) for position, text in self._texts(kept).items())

    def spans(self, position: int) -> Spans:
        place = self._places.get(position)
        if place is None or place not in self._kept:
            return ()
        return (
            all_of(self._passages[position].text)
            if VERBATIM in self._kept[place]
            else spans(place, self._kept)
        )


def _keep_whole(order: Order, places: list[Place], options: Options) -> None:
    """Turns the best passages into one offer each."""
    offers = list(islice(order, _WEIGHED_OFFERS))
    worth = dict.fromkeys((place.passage for place in places), 0.0)
    for offer in offers:
        worth[offer.place.passage] += 0.0 if offer.is_companion else offer.chance
    relevant = [place for place in places if worth[place.passage] or not order.is_closed]
    by_worth = sorted(relevant, key=lambda place: -worth[place.passage])
    if options.keep_whole == "all":
        whole = by_worth
    else:
        whole = (relevant if options.ranked and not options.scorer else by_worth)[: options.keep_whole]
    order.without = {place.passage for place in whole}
    first = [Offer(math.inf, worth[place.passage], place, VERBATIM) for place in whole]
    order.put_back(first + [offer for offer in offers if offer.place.passage not in order.without])


def all_of(text: str) -> Spans:
    return ((0, len(text)),) if text else ()
