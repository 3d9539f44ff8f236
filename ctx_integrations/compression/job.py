"""One call's way from parsed passages to their cut texts: score, select and render."""

import logging
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal, get_args

from ..lexical.needles import Query
from ..limits import check_query
from ..passage import Passage
from .enough import stop_at
from .lookahead import Lookahead
from .meaning import ScorerFailed, blend_meaning
from .order import Place
from .region import VERBATIM, WHOLE, Kind, Region
from .render import Piece, pieces, spans, text_of
from .results import Spans
from .scoring import rate_prose
from .scoring.outline import Outline
from .scoring.scorer import Scorer
from .select import Budget, Kept, Selection
from .whole import Rest, by_worth, distinct, fitting

logger = logging.getLogger(__name__)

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
    def stops_early(self) -> bool:
        return self.enough is not None and self.enough < 1

    @property
    def cuts_what_fits(self) -> bool:
        return self.stops_early or self.min_score is not None


class Job:
    """Score, select and render, for parsed passages by their position."""

    def __init__(
        self,
        passages: list[Passage],
        regions: dict[int, Region],
        query: Query,
        options: Options,
        frame: Frame,
        tokens: int,
    ) -> None:
        """`tokens` is the size of all the passages, framed and joined."""
        self._passages, self._frame, self._options = passages, frame, options
        self._places = {
            position: Place(region, position) for position, region in regions.items() if region.size
        }
        self._kept: Kept = {}
        self._rendered: dict[Place, tuple[object, list[Piece], str]] = {}
        order, has_meaning = self._order(query)
        enough = options.enough if options.stops_early else None
        self.found_nothing = order.is_limited and not order.has_more
        self._is_untouched = tokens <= options.budget.tokens and not order.is_limited and enough is None
        if self._is_untouched:
            self.texts, self.tokens = {position: one.text for position, one in enumerate(passages)}, tokens
            return
        chars = sum(len(frame(position, passages[position].text)) for position in regions)
        if enough is not None:
            stop_at(order, enough, options.budget.tokens * chars / max(tokens, 1))
        selection = Selection(order, options.budget, self._joined, chars, tokens)
        if options.keep_whole:
            self._keep_whole(order, selection, has_meaning)
        elif not order.is_limited:
            self._try_all(selection)
        if options.keep_whole != "all":
            selection.run()
        self._kept, self.tokens = selection.kept, selection.spent
        self.texts = self._texts(self._kept)
        _release(self._places.values())

    def _order(self, query: Query) -> tuple[Lookahead, bool]:
        """The order of the units, and whether the scorer had its say in it."""
        options, places = self._options, list(self._places.values())
        if options.scorer is not None and options.query.strip() and places:
            order = by_words(places, self._passages, query, options.ranked)
            order.opens_small_regions = options.min_score is not None
            titles = {position: self._passages[position].title for position in self._places}
            try:
                blend_meaning(order, places, titles, options.scorer, options.min_score)
            except ScorerFailed as failure:
                logger.warning("The scorer failed, so the words decide: %r", failure.__cause__)
            else:
                return order, True
        return by_words(places, self._passages, query, options.ranked), False

    def _keep_whole(self, order: Lookahead, selection: Selection, has_meaning: bool) -> None:
        """Spends the budget on the best passages first, and leaves `order` to offer units of the others."""
        options, places = self._options, list(self._places.values())
        offers = order.survey(None if order.is_limited else _WEIGHED_OFFERS)
        order.restart(offers)
        wanted = {offer.place.passage for offer in offers}
        best = [place for place in places if place.passage in wanted or not order.is_limited]
        if has_meaning or not options.ranked or options.keep_whole == "all":
            best = by_worth(best, offers)
        best = distinct(best, self._passages)
        protected = best if options.keep_whole == "all" else best[: options.keep_whole]
        whole, selection.spent = fitting(
            protected, options.budget, lambda some: self._joined(_verbatim(some))
        )
        selection.kept.update(_verbatim(whole))
        texts = {self._passages[place.passage].text for place in protected}
        copies = [place for place in places if self._passages[place.passage].text in texts]
        order.redirect = Rest(places, copies, whole)

    def _try_all(self, selection: Selection) -> None:
        """Without its markup or its white space, a text may fit whole."""
        if len(self._places) == 1:
            (place,) = self._places.values()
            if len(place.region.text) < len(self._passages[place.passage].text):
                selection.try_units(place, (WHOLE,))

    def _texts(self, kept: Kept) -> dict[int, str]:
        return {
            position: self._text(place, kept) for position, place in self._places.items() if place in kept
        }

    def _text(self, place: Place, kept: Kept) -> str:
        if VERBATIM in kept[place]:
            return self._passages[place.passage].text
        # Most passages do not change between two counts.
        state, rendered = _state(place, kept), self._rendered.get(place)
        if not rendered or rendered[0] != state:
            found = pieces(place, kept)
            rendered = self._rendered[place] = state, found, text_of(found)
        return rendered[2]

    def _joined(self, kept: Kept) -> str:
        return SEPARATOR.join(self._frame(position, text) for position, text in self._texts(kept).items())

    def spans(self, position: int) -> Spans:
        if self._is_untouched:
            return all_of(self._passages[position].text)
        place = self._places.get(position)
        if place is None or place not in self._kept:
            return ()
        return (
            all_of(self._passages[position].text)
            if VERBATIM in self._kept[place]
            else spans(self._rendered[place][1])
        )


def by_words(places: list[Place], passages: list[Passage], query: Query, ranked: bool) -> Lookahead:
    order = Lookahead(query)
    if places:
        own = [passages[place.passage] for place in places]
        outline = Outline([place.region for place in places], [passage.title for passage in own])
        scores = [passage.score for passage in own] if ranked else None
        order.add_outline(places, outline, rate_prose(outline, order.query, scores))
    return order


def _release(places: Iterable[Place]) -> None:
    """Breaks the cycle of a place and its children, which would hold them until a full collection."""
    for place in places:
        _release(place.children.values())
        place.children.clear()


def _state(place: Place, kept: Kept) -> object:
    """All that is kept of a place, in a copy that can be compared."""
    units = kept[place].copy()
    return (
        (units, [_state(child, kept) for child in place.children.values() if child in kept])
        if place.children
        else units
    )


def _verbatim(places: Sequence[Place]) -> Kept:
    return {place: {VERBATIM: None} for place in places}


def all_of(text: str) -> Spans:
    return ((0, len(text)),) if text else ()
