"""`keep_whole`: the best passages are kept untouched or not at all, and the others share what is left."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence

from ..passage import Passage
from .order import Offer, Place
from .region import Genre
from .select import MAX_CHARS_PER_TOKEN, Budget

# A shorter sentence may mean something else in another passage.
_MIN_SHARED_CHARS = 30
_MAX_SEARCHES = 400
_MAX_RECOUNTS = 3


def by_worth(places: Sequence[Place], offers: Sequence[Offer]) -> list[Place]:
    """Most likely to hold the answer first. A sentence that chunks share counts for only one of them."""
    worth: defaultdict[int, float] = defaultdict(float)
    for offer in offers:
        worth[offer.place.passage] += 0.0 if offer.is_companion else offer.chance
    return sorted(places, key=lambda place: -worth[place.passage])


def distinct(places: Sequence[Place], passages: Sequence[Passage]) -> list[Place]:
    """Without later copies of a passage."""
    firsts: dict[tuple[str | None, str], Place] = {}
    for place in places:
        firsts.setdefault((passages[place.passage].title, passages[place.passage].text), place)
    return list(firsts.values())


def fitting(
    places: Sequence[Place], budget: Budget, joined: Callable[[Sequence[Place]], str]
) -> tuple[list[Place], float]:
    """Those that fit together, each in its turn, and their tokens. One that is too long is passed over."""
    sizes = {
        place: budget.count(text)
        for place in places
        if len(text := joined([place])) <= MAX_CHARS_PER_TOKEN * max(budget.tokens, 1)
    }
    # Tokens do not quite add up, so the sum only proposes, and a count of the joined text decides.
    gap, recounts = 0.0, 0
    while True:
        chosen, estimate = _greedy(sizes, gap, budget.tokens)
        tokens = budget.count(joined(chosen)) if len(chosen) > 1 else estimate
        if tokens <= budget.tokens:
            return chosen, tokens
        recounts += 1
        if recounts <= _MAX_RECOUNTS and math.isfinite(tokens):
            gap += (tokens - estimate) / (len(chosen) - 1)
        else:
            sizes = {place: sizes[place] for place in chosen[: len(chosen) // 2]}


def _greedy(sizes: dict[Place, int], gap: float, tokens: float) -> tuple[list[Place], float]:
    chosen: list[Place] = []
    total: float = 0
    for place, size in sizes.items():
        if (more := total + size + gap if chosen else size) <= tokens:
            chosen.append(place)
            total = more
    return chosen, total


class Rest:
    """Redirects offers to the passages that may be cut, which overlap with the whole ones as chunks do."""

    def __init__(self, places: Sequence[Place], protected: Sequence[Place], kept: Sequence[Place]) -> None:
        self._protected = {place.passage for place in protected}
        self._kept = {place.passage: place.region.text for place in kept}
        self._others = [
            place
            for place in places
            if place.passage not in self._protected and place.region.genre is Genre.PROSE
        ]
        self._searches = 0

    def __call__(self, offer: Offer) -> Offer | None:
        if offer.place.passage in self._kept:
            return None
        sentence = self._sentence(offer)
        if sentence and any(sentence in text for text in self._kept.values()):
            return None
        if offer.place.passage not in self._protected:
            return offer
        # Its passage did not fit, and the order offers only one copy of a sentence.
        for place in self._others if sentence else ():
            start = place.region.text.find(sentence)
            unit = int(place.region.starts.searchsorted(start))
            if start >= 0 and unit < place.region.size and place.region.text_of(unit) == sentence:
                return offer._replace(place=place, unit=unit)
        return None

    def _sentence(self, offer: Offer) -> str:
        region = offer.place.region
        if offer.unit < 0 or region.genre is not Genre.PROSE or self._searches >= _MAX_SEARCHES:
            return ""
        self._searches += 1
        text = region.text_of(offer.unit)
        return text if len(text) >= _MIN_SHARED_CHARS else ""
