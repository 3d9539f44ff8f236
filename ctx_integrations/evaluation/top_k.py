"""The baseline: send the passages in their given order, and stop at the budget.

The last passage is cut off rather than dropped, so no choice of k does better within the same budget.
"""

from bisect import bisect_left
from collections.abc import Sequence
from statistics import fmean

from ..compression.api import SEPARATOR
from ..lexical.tokens import TokenCounter
from .cases import Case, Forms, plain

# Shares are sums of fractions, so two that are equal may differ in their last bits.
_ROUNDING = 1e-9


class TopK:
    """Knows how many tokens it takes to reach each quote, which gives its figures at any budget exactly."""

    def __init__(self, cases: Sequence[Case], count_tokens: TokenCounter) -> None:
        self._cases = cases
        self.sizes: list[int] = []
        self._costs: list[list[int]] = []
        for case in cases:
            text = SEPARATOR.join(passage.text for passage in case.passages)
            missing = case.missing_from(text)
            ends = [_end_of(forms, text) for forms in case.expected if forms not in missing]
            self.sizes.append(size := count_tokens(text))
            # A word that is cut in two can count for more than the whole word.
            self._costs.append([min(count_tokens(text[:end]), size) for end in ends])

    def evidence(self, budgets: Sequence[int]) -> list[float]:
        """The share of each case's evidence that lies within that case's budget."""
        each = zip(self._cases, self._costs, budgets, strict=True)
        return [case.share(sum(cost <= budget for cost in costs)) for case, costs, budget in each]

    def tokens_for(self, evidence: float) -> float | None:
        """The mean tokens sent at the smallest budget that keeps this much evidence. None if none does."""

        def is_enough(budget: int) -> bool:
            return fmean(self.evidence([budget] * len(self._cases))) >= evidence - _ROUNDING

        steps = sorted({0, *(cost for costs in self._costs for cost in costs)})
        place = bisect_left(steps, True, key=is_enough)
        return fmean(min(size, steps[place]) for size in self.sizes) if place < len(steps) else None


def _end_of(forms: Forms, text: str) -> int:
    """The length of the shortest beginning of `text` that holds one of the forms."""
    wanted = [plain(form) for form in forms]

    def holds(end: int) -> bool:
        beginning = plain(text[:end])
        return any(form in beginning for form in wanted)

    return bisect_left(range(len(text)), True, key=holds)
