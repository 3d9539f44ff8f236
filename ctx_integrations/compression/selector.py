"""The one place that spends the budget.

Invariant: what `select` returns was counted as a whole, markers included, and found to fit. Sums of parts
only steer the search, so the ceiling holds for any counter.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from .document import MAX_CHARS_PER_TOKEN, Budget, Document, Offer, Span, merge

Kept = dict[Document, list[Span]]

# Markers are not in an offer's cost, so only this share of the room is handed out between two real counts.
_TRUSTED_SHARE = 0.75
# The search ends after this many offers in a row that do not fit, or this many counts of the whole.
_MAX_MISSES = 12
_MAX_COUNTS = 150
_MIN_ROOM_TOKENS = 6
_MARKER_TOKENS = 16
# A window into an oversized unit first gets a share of the room. Near the best offer, it gets the rest too.
_WINDOW_SHARE = 0.5
_MIN_WIDENED_SHARE = 0.6
_MIN_WINDOW_TOKENS = 32
_MIN_WINDOW_CHARS = 12
_MAX_WINDOW_TRIES = 6


def select(offers: Iterator[Offer], budget: Budget, render: Callable[[Kept], str]) -> Kept:
    """Take offers in order while the rendered result fits. Empty where none does."""
    return _Selection(budget, render).run(offers)


class _Selection:
    def __init__(self, budget: Budget, render: Callable[[Kept], str]) -> None:
        self._budget = budget
        self._render = render
        self._kept: Kept = {}
        self._room = budget.tokens
        self._counts = 0
        self._windowed: list[Offer] = []

    def run(self, offers: Iterator[Offer]) -> Kept:
        best = next(offers, None)
        if best is None:
            return {}
        misses, best_missed = 0, None
        for offer, cost in self._left_over(chain([best], offers)):
            if cost <= self._room + _MIN_ROOM_TOKENS and self._try([offer]):
                misses = 0
            else:
                misses += 1
                best_missed = best_missed or offer
                self._take_part(offer, cost)
            if misses >= _MAX_MISSES or self._counts >= _MAX_COUNTS or self._room < _MIN_ROOM_TOKENS:
                break
        if self._windowed and self._windowed[0].priority >= best.priority * _MIN_WIDENED_SHARE:
            self._widen(self._windowed[0])
        elif best_missed and not self._kept:
            self._take_anything(best_missed)
        return self._kept

    def _left_over(self, offers: Iterator[Offer]) -> Iterator[tuple[Offer, int]]:
        """Keeps offers in batches while they clearly fit, and yields the others with their cost."""
        batch: list[tuple[Offer, int]] = []
        batched: set[tuple[Document, Span]] = set()
        pending = 0
        for offer in offers:
            document = offer.document
            new = [span for span in self._missing(offer) if (document, span) not in batched]
            if new:
                cost = self._cost(document, new)
                batch.append((offer, cost))
                batched.update((document, span) for span in new)
                pending += cost + 1
                if pending > self._room * _TRUSTED_SHARE:
                    yield from self._keep_first_of(batch, pending <= self._room)
                    batch, batched, pending = [], set(), 0
        yield from self._keep_first_of(batch, True)

    def _keep_first_of(self, batch: list[tuple[Offer, int]], may_all_fit: bool) -> list[tuple[Offer, int]]:
        """Keeps the longest beginning that fits, found by halving, and gives the rest."""
        done = 0
        count = len(batch) if may_all_fit and len(batch) > 1 else len(batch) - 1
        too_many = count + 1
        while count > done:
            if self._try(offer for offer, _ in batch[done:count]):
                done = count
            else:
                too_many = count
            count = (done + too_many) // 2
        return batch[done:]

    def _take_part(self, offer: Offer, cost: int) -> None:
        oversized = cost + _MARKER_TOKENS > self._budget.tokens * offer.document.window_above
        if offer.document.gives_beginnings:
            self._take_window(offer, self._room, around_match=oversized or not self._kept)
        elif oversized and self._room >= _MIN_WINDOW_TOKENS:
            tokens = max(int(self._room * _WINDOW_SHARE), _MIN_WINDOW_TOKENS)
            if self._take_window(offer, tokens):
                self._windowed.append(offer)

    def _widen(self, offer: Offer) -> None:
        start, end = offer.unit
        shown = [(max(first, start), min(last, end)) for first, last in self._kept.get(offer.document, [])]
        self._take_window(offer, self._room + self._cost(offer.document, merge(shown)))

    def _take_anything(self, offer: Offer) -> None:
        """Nothing fitted: part of the best unit, if need be without its context, is more than nothing."""
        bare = offer._replace(context=())
        if not self._take_window(offer, self._room) and not self._try([bare]):
            self._take_window(bare, self._room)

    def _take_window(self, offer: Offer, tokens: int, around_match: bool = True) -> bool:
        document, unit = offer.document, offer.unit
        tokens -= self._cost(document, [span for span in self._missing(offer) if span != unit])
        if tokens < _MIN_ROOM_TOKENS:
            return False
        chars = Budget(tokens - 1, self._budget.count).chars_of(document.text[unit[0] : unit[1]])
        chars = min(chars, unit[1] - unit[0] - 1)
        if chars < _MIN_WINDOW_CHARS:
            return False
        focus = document.focus(unit, chars) if around_match else unit[0]
        for attempt in range(1, _MAX_WINDOW_TRIES + 1):
            window = document.window(unit, focus, chars) if chars >= _MIN_WINDOW_CHARS else None
            if window is None:
                break
            excess = self._excess_with([offer._replace(unit=window)])
            if excess <= 0:
                return True
            chars -= max(chars * excess * attempt // (tokens + excess), attempt)
        return False

    def _try(self, offers: Iterable[Offer]) -> bool:
        return self._excess_with(offers) <= 0

    def _excess_with(self, offers: Iterable[Offer]) -> int:
        """By how many tokens these offers would put the whole over. Where by none, they are kept."""
        added: Kept = {}
        for offer in offers:
            added.setdefault(offer.document, []).extend((offer.unit, *offer.context))
        kept = dict(self._kept)
        for document, spans in added.items():
            if merged := merge(chain(kept.get(document, ()), spans)):
                kept[document] = merged
        self._counts += 1
        excess = self._budget.count(self._render(kept)) - self._budget.tokens
        if excess <= 0:
            self._kept, self._room = kept, -excess
        return excess

    def _missing(self, offer: Offer) -> list[Span]:
        kept = self._kept.get(offer.document)
        spans = [offer.unit, *offer.context]
        if kept is None:
            return spans
        holders = (bisect_right(kept, start, key=lambda span: span[0]) - 1 for start, _ in spans)
        return [
            span
            for span, holder in zip(spans, holders, strict=True)
            if holder < 0 or kept[holder][1] < span[1]
        ]

    def _cost(self, document: Document, spans: list[Span]) -> int:
        if sum(end - start for start, end in spans) > MAX_CHARS_PER_TOKEN * self._budget.tokens:
            return self._budget.tokens + _MIN_ROOM_TOKENS + 1
        return (
            self._budget.count("\n".join([document.text[start:end] for start, end in spans])) if spans else 0
        )
