"""What `evaluate` returns: an outcome for each case and budget, and the figures that follow from them."""

from dataclasses import dataclass, field
from functools import cached_property
from math import sqrt
from statistics import fmean, pstdev
from typing import NamedTuple

from ..compression import Compressed, Packed
from ..compression.api import SEPARATOR
from ..display import evidence
from ..display.markup import counted, one_line
from ..lexical.tokens import TokenCounter
from .cases import Case
from .top_k import TopK

_STANDARD_ERRORS_FOR_95_PERCENT = 1.96
_PRINTED_CASES = 10
_PRINTED_CHARS = 80


@dataclass(frozen=True)
class Outcome:
    """One case at one budget. `text` is what a model would read, and `evidence` the share of quotes in it."""

    case: Case = field(repr=False)
    budget: int
    text: str = field(repr=False)
    tokens: int
    evidence: float
    result: Compressed | Packed = field(repr=False)

    @property
    def missing(self) -> list[str]:
        """The quotes that the text lacks, each in its first form."""
        return [forms[0] for forms in self.case.missing_from(self.text)]

    def _repr_html_(self) -> str:
        return self.result._repr_html_()


class Row(NamedTuple):
    """The means over all cases at one budget. `budget` is None where each case has its own."""

    budget: int | None
    tokens: float
    evidence: float
    margin: float
    """Half the width of a 95% interval around `evidence`."""
    top_k_evidence: float
    """What plain top-k keeps within the same budget."""
    top_k_tokens: float | None
    """What plain top-k has to send to keep as much as `evidence`. None if it never does."""
    saved: float | None
    """The share of `top_k_tokens` that is saved. It is negative where plain top-k does better."""


@dataclass(frozen=True, repr=False)
class Evaluation:
    """`outcomes[budget][i]` is what became of `cases[i]`. `rows` sums them up, and `lost` picks the failures.

    The comparison with top-k is worked out when it is first asked for.
    """

    cases: list[Case]
    outcomes: dict[int | None, list[Outcome]]
    _count_tokens: TokenCounter

    @cached_property
    def rows(self) -> list[Row]:
        """One for each budget, smallest first."""
        return [self._row(budget, outcomes) for budget, outcomes in self.outcomes.items()]

    @property
    def not_retrieved(self) -> list[Case]:
        """The cases whose passages lack needed evidence. The fault is the retriever's, or the quote's."""
        return [case for case, share in zip(self.cases, self._retrieved, strict=True) if share < 1]

    def lost(self, budget: int | None = None) -> list[Outcome]:
        """The outcomes that lack evidence which their passages held. Each draws itself in a notebook.

        With no `budget`, each such case comes once, at the largest budget that loses it, largest first.
        """
        if budget is not None and budget not in self.outcomes:
            raise ValueError(f"budget {budget} was not tried; these were: {list(self.outcomes)}")
        worst = {
            place: outcome
            for outcomes in (self.outcomes.values() if budget is None else [self.outcomes[budget]])
            for place, outcome in enumerate(outcomes)
            if outcome.evidence < self._retrieved[place]
        }
        return sorted(worst.values(), key=lambda outcome: -outcome.budget)

    def chart(self) -> str:
        """The evidence kept against the tokens sent, beside plain top-k, as the text of an SVG file."""
        ours = [(row.tokens, row.evidence) for row in self.rows]
        top_k = [
            (
                fmean(map(min, self._top_k.sizes, (outcome.budget for outcome in outcomes))),
                row.top_k_evidence,
            )
            for row, outcomes in zip(self.rows, self.outcomes.values(), strict=True)
        ]
        return evidence.chart(ours, top_k, everything=(fmean(self._top_k.sizes), fmean(self._retrieved)))

    def __repr__(self) -> str:
        table = self._table()
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = [self._headline(), "", *("  ".join(map(str.rjust, cells, widths)) for cells in table)]
        lines += _listing(evidence.LOST, [_loss(outcome) for outcome in self.lost()])
        lines += _listing(evidence.NOT_RETRIEVED, [_short(case.query) for case in self.not_retrieved])
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        losses = [(_loss(outcome), outcome._repr_html_) for outcome in self.lost()]
        not_retrieved = [case.query for case in self.not_retrieved]
        return evidence.draw_evaluation(self._headline(), self.chart(), self._table(), losses, not_retrieved)

    @cached_property
    def _top_k(self) -> TopK:
        return TopK(self.cases, self._count_tokens)

    @cached_property
    def _retrieved(self) -> list[float]:
        """The share of each case's evidence that any budget could keep."""
        # A web page's visible text can hold a quote that its markup does not, so the outcomes count too.
        return [
            max(
                case.evidence_in(SEPARATOR.join(passage.text for passage in case.passages)),
                *(outcomes[place].evidence for outcomes in self.outcomes.values()),
            )
            for place, case in enumerate(self.cases)
        ]

    def _row(self, budget: int | None, outcomes: list[Outcome]) -> Row:
        shares = [outcome.evidence for outcome in outcomes]
        tokens, kept = fmean(outcome.tokens for outcome in outcomes), fmean(shares)
        needed = self._top_k.tokens_for(kept)
        return Row(
            budget,
            tokens,
            kept,
            margin=_STANDARD_ERRORS_FOR_95_PERCENT * pstdev(shares) / sqrt(len(shares)),
            top_k_evidence=fmean(self._top_k.evidence([outcome.budget for outcome in outcomes])),
            top_k_tokens=needed,
            saved=1 - tokens / needed if needed else None,
        )

    def _headline(self) -> str:
        return (
            f"{counted(len(self.cases), 'case')}. Uncut, the passages take {fmean(self._top_k.sizes):,.0f} "
            f"tokens a case and hold {fmean(self._retrieved):.0%} of the evidence."
        )

    def _table(self) -> list[list[str]]:
        header = ["budget", "tokens sent", "evidence kept", "by top-k", "top-k needs", "tokens saved"]
        return [header] + [
            [
                "own" if row.budget is None else f"{row.budget:,}",
                f"{row.tokens:,.0f}",
                f"{row.evidence:.0%} ±{100 * row.margin:2.0f}",
                f"{row.top_k_evidence:.0%}",
                "-" if row.top_k_tokens is None else f"{row.top_k_tokens:,.0f}",
                "-" if row.saved is None else f"{round(100 * row.saved)}%",
            ]
            for row in self.rows
        ]


def _loss(outcome: Outcome) -> str:
    quotes = ", ".join(f'"{_short(quote)}"' for quote in outcome.missing)
    return f"at {outcome.budget:,}: {_short(outcome.case.query)} (lacks {quotes})"


def _short(text: str) -> str:
    return one_line(text, _PRINTED_CHARS)


def _listing(title: str, items: list[str]) -> list[str]:
    more = [f"and {len(items) - _PRINTED_CASES:,} more"] * (len(items) > _PRINTED_CASES)
    return ["", f"{title}:", *(f"  {item}" for item in items[:_PRINTED_CASES] + more)] if items else []
