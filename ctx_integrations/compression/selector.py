"""The one place that spends the budget.

Invariant: what `select` returns was counted as a whole, markers included, and found to fit. Sums of parts
only steer the search, so the ceiling holds for any counter.
"""

from collections.abc import Callable, Iterable

from .document import MAX_CHARS_PER_TOKEN, Budget, Document, Offer, Span, merge

Kept = dict[Document, list[Span]]

# Offers in a row that may fail to fit before the search ends.
_MAX_MISSES = 12
_MIN_WINDOW_CHARS = 16
_MIN_ROOM_TOKENS = 4
_MARKER_TOKENS = 16
# A window into an oversized unit first gets this share of the budget, and at the end whatever is left.
_WINDOW_SHARE = 0.5
_MAX_WINDOW_TRIES = 6


def select(offers: Iterable[Offer], budget: Budget, render: Callable[[Kept], str]) -> Kept:
    """Take offers in order while the rendered result fits. Empty where none does."""
    return _Selection(budget, render).run(offers)


class _Selection:
    def __init__(self, budget: Budget, render: Callable[[Kept], str]) -> None:
        self.budget = budget
        self.render = render
        self.taken: list[Offer] = []
        self.held: set[tuple[Document, Span]] = set()
        self.verified = 0  # taken[:verified] was counted and fits
        self.used = 0  # by taken[:verified]
        self.pending = 0  # the bare cost of the rest

    def run(self, offers: Iterable[Offer]) -> Kept:
        misses, best_missed = 0, None
        for offer in offers:
            if self._take(offer):
                misses = 0
                continue
            best_missed = best_missed or offer
            cost = self._cost(offer.document, [offer.unit, *offer.context]) + _MARKER_TOKENS
            oversized = cost > self.budget.tokens * offer.document.window_above
            if offer.document.gives_beginnings:
                self._take_window(offer, self._room(), around_match=oversized or not self.taken)
            elif oversized:
                self._take_window(offer, int(self._room() * _WINDOW_SHARE))
            misses += 1
            if misses >= _MAX_MISSES or self._room() < _MIN_ROOM_TOKENS:
                break
        self._settle()
        if best_missed:
            self._spend_the_rest(best_missed)
        return self._kept(self.taken)

    def _spend_the_rest(self, offer: Offer) -> None:
        """Widen the window into the best unit that did not fit, or open one where nothing else did."""
        if not offer.document.gives_beginnings:
            windows = [taken for taken in self.taken if _lies_in(taken, offer)]
            if windows or not self.taken:
                shown = self._cost(offer.document, [window.unit for window in windows])
                self._take_window(offer, self._room() + shown)
        if not self.taken and offer.context:
            bare = offer._replace(context=())
            _ = self._try(bare) or self._take_window(bare, self._room())

    def _room(self) -> int:
        return self.budget.tokens - self.used - self.pending

    def _take(self, offer: Offer) -> bool:
        new = [span for span in (offer.unit, *offer.context) if (offer.document, span) not in self.held]
        if not new:
            return True
        cost = self._cost(offer.document, new) + 1
        # Markers are not in `cost`, so only part of the room is handed out between two real counts.
        if self.pending + cost <= (self.budget.tokens - self.used) * 2 // 3:
            self._add(offer)
            self.pending += cost
            return True
        self._settle()
        return cost <= self._room() + _MIN_ROOM_TOKENS and self._try(offer)

    def _try(self, offer: Offer) -> bool:
        size = self._size([*self.taken, offer])
        if size <= self.budget.tokens:
            self._add(offer)
            self.verified, self.used = len(self.taken), size
        return size <= self.budget.tokens

    def _take_window(self, offer: Offer, tokens: int, around_match: bool = True) -> bool:
        document, unit = offer.document, offer.unit
        self._settle()
        tokens -= self._cost(document, [span for span in offer.context if (document, span) not in self.held])
        if tokens < _MIN_ROOM_TOKENS:
            return False
        chars = Budget(tokens, self.budget.count).chars_of(document.text[unit[0] : unit[1]])
        chars = min(chars, unit[1] - unit[0] - 1)
        focus = document.focus(unit, chars) if around_match else unit[0]
        for attempt in range(1, _MAX_WINDOW_TRIES + 1):
            if chars < _MIN_WINDOW_CHARS:
                break
            window = document.window(unit, focus, chars)
            if window is None:
                break
            part = offer._replace(unit=window)
            size = self._size([*self.taken, part])
            if size <= self.budget.tokens:
                self._add(part)
                self.verified, self.used = len(self.taken), size
                return True
            chars -= max(
                chars * (size - self.budget.tokens) * attempt // max(tokens, size - self.used), attempt
            )
        return False

    def _add(self, offer: Offer) -> None:
        self.taken.append(offer)
        self.held.update((offer.document, span) for span in (offer.unit, *offer.context))

    def _settle(self) -> None:
        """Count what was taken on trust, and give back the latest offers if it does not fit."""
        self.pending = 0
        too_many = len(self.taken) + 1
        count = len(self.taken)
        while count > self.verified:
            size = self._size(self.taken[:count])
            if size <= self.budget.tokens:
                self.verified, self.used = count, size
            else:
                too_many = count
            count = (self.verified + too_many) // 2
        if self.verified < len(self.taken):
            del self.taken[self.verified :]
            self.held = {
                (offer.document, span) for offer in self.taken for span in (offer.unit, *offer.context)
            }

    def _cost(self, document: Document, spans: list[Span]) -> int:
        if sum(end - start for start, end in spans) > MAX_CHARS_PER_TOKEN * self.budget.tokens:
            return self.budget.tokens + 1
        return self.budget.count("\n".join(document.text[start:end] for start, end in spans)) if spans else 0

    def _size(self, offers: list[Offer]) -> int:
        return self.budget.count(self.render(self._kept(offers)))

    @staticmethod
    def _kept(offers: list[Offer]) -> Kept:
        kept: Kept = {}
        for offer in offers:
            kept.setdefault(offer.document, []).extend((offer.unit, *offer.context))
        return {document: spans for document, raw in kept.items() if (spans := merge(raw))}


def _lies_in(part: Offer, whole: Offer) -> bool:
    return part.document is whole.document and whole.unit[0] <= part.unit[0] and part.unit[1] <= whole.unit[1]
