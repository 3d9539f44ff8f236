"""Blends the caller's scorer with the words, in two batches: stretches of text, and then the likeliest units.

Invariant: what the scorer reads, and the order that results, do not depend on the budget.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise

import numpy as np

from ..lexical.arrays import Floats, Ints
from .lookahead import LONG_UNIT_CHARS, Alone, Lookahead, chars_of
from .order import Offer, Place
from .region import WHOLE, Genre, Role
from .scoring.model import Features, later, models, softmax
from .scoring.scorer import Scorer, checked_scores, log_ranks, standard, stands_out
from .stretches import MAX_STRETCH_UNITS, MAX_TEXTS, NO_CHANCE, Stretch, Stretches, Titles, with_headings

# The second batch. With `min_score` it holds up to `MAX_TEXTS`, since nothing else can be kept.
MAX_UNITS = 48
# Units past this many keep the order that the words gave them, after all others.
_MAX_CANDIDATES = 4000
# The units of this many of the best stretches are candidates even where the words offer none of them.
_SEARCHED_STRETCHES = 8
_MAX_PARTS = 2 * MAX_STRETCH_UNITS
_MAX_SPLIT = 3
# Below this chance the words know little, and their differences count for less.
_LIKELY = 1e-3
_MAX_LENGTH = 600
# Beside its own characters, a unit that the words did not offer is taken to cost this many.
_OVERHEAD_CHARS = 60


class ScorerFailed(Exception):
    pass


class Blend:
    """The candidates, and what the words and each batch say of them."""

    def __init__(self, order: Lookahead, places: Sequence[Place], titles: Titles) -> None:
        self.offers = order.survey(_MAX_CANDIDATES)
        self._offered = {(offer.place, offer.unit) for offer in self.offers}
        self._order, self._titles = order, titles
        self._stretches = Stretches(order, places, self.offers)
        # Each candidate's stretch, or -1 if none speaks for it.
        self._homes: Ints = np.zeros(0, np.int64)
        self._best_stretch: int | None = None
        self._sureness = 0.0

    def read_stretches(self, scorer: Scorer) -> Features:
        stretches = self._stretches.all
        texts = [stretch.shown(self._titles) for stretch in stretches]
        scores = standard(self._ask(scorer, texts)) if len(set(texts)) > 1 else np.zeros(len(texts))
        self._add_unoffered([stretches[number] for number in _best(scores, _SEARCHED_STRETCHES)])
        self._add_parts(scores)
        self._homes = homes = np.array(
            [
                max(self._stretches.of(offer.place, offer.unit), key=scores.item, default=-1)
                for offer in self.offers
            ],
            int,
        )
        self._best_stretch = int(scores.argmax()) if scores.any() else None
        follows = np.zeros(len(stretches))
        follows[1:] = [one.place is other.place for one, other in pairwise(stretches)]
        by_stretch = {
            "stretch_rank": log_ranks(scores),
            "stretch_stands_out": stands_out(scores),
            "stretch_after": later(scores * follows),
        }
        # A candidate without a stretch gets the average.
        features = {
            name: np.append(values, values.mean() if len(values) else 0.0)[homes]
            for name, values in by_stretch.items()
        }
        words = np.array([offer.chance for offer in self.offers]).clip(NO_CHANCE)
        self._sureness = sureness = words.max(initial=0.0) / (words.sum() or 1.0)
        is_prose = np.array([offer.place.region.genre is Genre.PROSE for offer in self.offers])
        return features | {
            "stretch_rank_if_unsure": features["stretch_rank"] * (1 - sureness),
            "words": np.log(words),
            "words_if_likely": np.log(words.clip(_LIKELY)),
            "words_if_sure": np.log(words) * sureness,
            "length": np.log([min(max(chars_of(offer), 10), _MAX_LENGTH) for offer in self.offers])
            * is_prose,
        }

    def shortlist(self, features: Features, count: int) -> Ints:
        """The likeliest candidates. Those of the best stretch are always among them."""
        logits = models()["stretches"].logits(features)
        is_best = np.flatnonzero(self._homes == self._best_stretch)
        # The first of like units is the one that the scorer saw.
        seen = set(self._stretches.all[self._best_stretch].units) if self._best_stretch is not None else set()
        sure = sorted(is_best.tolist(), key=lambda number: self.offers[number].unit not in seen)
        ranked = dict.fromkeys([*sure[:MAX_STRETCH_UNITS], *_best(logits, count)])
        return np.array(list(ranked)[:count])

    def read_units(self, scorer: Scorer, shortlist: Ints) -> Floats:
        return self._ask(scorer, [self._shown(number) for number in shortlist.tolist()])

    def unit_features(self, shortlist: Ints, scores: Floats) -> Features:
        ranks, apart, is_scored = np.zeros((3, len(self.offers)))
        ranks[shortlist] = log_ranks(standard(scores)) + np.log(len(scores))
        apart[shortlist], is_scored[shortlist] = stands_out(standard(scores)), 1.0
        return {
            "unit_rank": ranks,
            "unit_rank_if_unsure": ranks * (1 - self._sureness),
            "unit_stands_out": apart,
            "is_scored": is_scored,
            "is_one_text": np.full(
                len(ranks), float(len({offer.place.passage for offer in self.offers}) == 1)
            ),
            "best_anywhere": np.full(len(ranks), self._sureness),
        }

    def _ask(self, scorer: Scorer, texts: list[str]) -> Floats:
        distinct = list(dict.fromkeys(texts))
        try:
            scores = checked_scores(scorer(self._order.query.text, list(distinct)), len(distinct))
        except Exception as error:
            raise ScorerFailed from error
        by_text = dict(zip(distinct, scores, strict=True))
        return np.array([by_text[text] for text in texts])

    def _shown(self, number: int) -> str:
        _, _, place, unit, _ = self.offers[number]
        if unit == WHOLE:
            return with_headings(place.region.text, place, unit, self._titles)
        # Of a very long unit, the part that the scorer liked best.
        home = self._stretches.all[self._homes[number]] if self._homes[number] >= 0 else None
        part = home.part if home and home.place is place and home.units == [unit] else 0
        return Stretch(place, [unit], part).shown(self._titles)

    def _add_unoffered(self, stretches: list[Stretch]) -> None:
        is_all = len(self.offers) < _MAX_CANDIDATES
        for stretch in stretches:
            if (stretch.place, WHOLE) in self._offered:
                continue
            parts = islice(self._parts(stretch.place, stretch.units), _MAX_PARTS)
            # The words offer every sentence, so one that they left out is a copy of another.
            self._add(
                offer
                for offer in parts
                if not is_all or offer.place.parent or offer.place.region.genre is not Genre.PROSE
            )

    def _add_parts(self, scores: Floats) -> None:
        """A long record or function in the best stretch may not fit, and then its parts need scores too."""
        best = _best(scores, 1)
        holders = [
            offer for offer in self.offers if best and best[0] in self._stretches.of(offer.place, offer.unit)
        ]
        for _ in range(_MAX_SPLIT):
            holder = next((one for one in holders if one.opens and chars_of(one) > LONG_UNIT_CHARS), None)
            if holder is None:
                return
            holders.remove(holder)
            known = len(self.offers)
            self._add(self._order.survey_inside(holder, _MAX_PARTS))
            inner = self._order.inside(holder)
            self._add(islice(self._parts(inner, range(inner.region.size)), _MAX_PARTS))
            holders += self.offers[known:]

    def _add(self, offers: Iterable[Offer]) -> None:
        for offer in offers:
            if (offer.place, offer.unit) not in self._offered:
                self._offered.add((offer.place, offer.unit))
                self.offers.append(offer)

    def _parts(self, place: Place, units: Sequence[int]) -> Iterator[Offer]:
        for unit in units:
            offer = Offer(NO_CHANCE / _OVERHEAD_CHARS, NO_CHANCE, place, unit)
            if self._order.is_split(offer):
                inner = self._order.inside(offer)
                yield from self._parts(inner, range(inner.region.size))
            elif place.region.roles.item(unit) < Role.HEADING:
                yield offer._replace(priority=NO_CHANCE / (chars_of(offer) + _OVERHEAD_CHARS))


def blend_meaning(
    order: Lookahead, places: Sequence[Place], titles: Titles, scorer: Scorer, min_score: float | None
) -> None:
    """Restarts `order` by the blend of words and meaning.

    Raises ScorerFailed, after which `order` is of no more use.
    """
    blend = Blend(order, places, titles)
    features = blend.read_stretches(scorer)
    if not blend.offers:
        order.restart([], only=min_score is not None)
        return
    shortlist = blend.shortlist(features, MAX_UNITS if min_score is None else MAX_TEXTS)
    scores = blend.read_units(scorer, shortlist)
    chances = softmax(models()["meaning"].logits(features | blend.unit_features(shortlist, scores)))
    offers = [
        offer._replace(priority=max(chance, 1e-30) / _cost(offer), chance=chance)
        for offer, chance in zip(blend.offers, chances.tolist(), strict=True)
    ]
    # The only companions here are the other halves of sentences that a chunk's edge cut in two.
    for half in (number for number, offer in enumerate(offers) if offer.is_companion and number):
        priority = max(offers[half - 1].priority, offers[half].priority)
        for number in (half - 1, half):
            offers[number] = offers[number]._replace(priority=priority)
    if min_score is not None:
        offers = [Alone(*offers[number]) for number in shortlist[scores >= min_score]]
    offers.sort(key=lambda offer: -offer.priority)
    order.restart(offers, only=min_score is not None)


def _cost(offer: Offer) -> float:
    """The characters that the words charged it."""
    return (
        offer.chance / offer.priority
        if offer.chance and offer.priority
        else chars_of(offer) + _OVERHEAD_CHARS
    )


def _best(scores: Floats, count: int) -> list[int]:
    best: list[int] = np.argsort(-scores, kind="stable")[:count].tolist()
    return best
