"""`evaluate`: cut every case at every budget, and look for its evidence in what is left."""

from collections.abc import Iterable
from inspect import signature
from typing import Any

from ..compression import Compressed, Packed, compress, pack
from ..compression.api import SEPARATOR
from ..lexical.tokens import TokenCounter, estimate_tokens
from .cases import Case, as_case, whole_number
from .progress import with_progress
from .results import Evaluation, Outcome


def evaluate(
    cases: Iterable[Any],
    *,
    budgets: Iterable[int] | None,
    count_tokens: TokenCounter = estimate_tokens,
    ranked: bool = True,
    progress: bool = True,
    **settings: Any,
) -> Evaluation:
    """Measure how much of each case's evidence is kept at each budget, beside plain top-k.

    Print the result for a table. In a notebook it also draws a chart and the cases that were lost.

    Args:
        cases: Each is a `Case`, a mapping of its arguments, or a `(query, passages, expected)` tuple.
        budgets: The token budgets to try. `None` runs each case once, at its own `budget`.
        count_tokens: Counts for the budget and for every figure.
        ranked: Whether the passages come best first, as from a retriever.
        progress: Whether a run that takes over a few seconds reports on standard error.
        settings: Any other arguments of `pack`, such as `scorer`, `enough` or `keep_whole`.
    """
    if isinstance(cases, str | bytes) or not isinstance(cases, Iterable):
        raise TypeError(f"cases must be a list of cases, not {type(cases).__name__}; read_cases reads a file")
    checked = [as_case(case, f"case {number}") for number, case in enumerate(cases, 1)]
    if not checked:
        raise ValueError("there are no cases to evaluate")
    pack([], "", budget=0, count_tokens=count_tokens, **settings)  # Refuses a bad setting before any work.
    outcomes: dict[int | None, list[Outcome]] = {budget: [] for budget in _budgets(budgets, checked)}
    for case in with_progress(checked) if progress else checked:
        for budget, found in outcomes.items():
            limit = case.budget if budget is None else budget
            assert limit is not None
            found.append(_outcome(case, limit, count_tokens, ranked, settings))
    return Evaluation(checked, outcomes, count_tokens)


def _budgets(budgets: Iterable[int] | None, cases: list[Case]) -> list[int] | list[None]:
    if budgets is None:
        if unset := next((number for number, case in enumerate(cases, 1) if case.budget is None), None):
            raise ValueError(f"case {unset} has no budget of its own, which budgets=None needs")
        return [None]
    if isinstance(budgets, str) or not isinstance(budgets, Iterable):
        raise TypeError(f"budgets must be a list of whole numbers, such as [256, 512], not {budgets!r}")
    if not (distinct := {whole_number("a budget", budget) for budget in budgets}):
        raise ValueError("budgets is empty")
    return sorted(distinct)


def _outcome(
    case: Case, budget: int, count_tokens: TokenCounter, ranked: bool, settings: dict[str, Any]
) -> Outcome:
    arguments = {"budget": budget, "count_tokens": count_tokens, **settings}
    result: Compressed | Packed
    if _is_one_text(case) and settings.keys() <= signature(compress).parameters.keys():
        result = compress(case.passages[0].text, case.query, **arguments)
        text = result.text
    else:
        result = pack(case.passages, case.query, ranked=ranked, **arguments)
        text = SEPARATOR.join(passage.text for passage in result.passages)
    # Counted here and not taken from the result, so that a broken ceiling would show as lost evidence.
    tokens = count_tokens(text)
    return Outcome(case, budget, text, tokens, case.evidence_in(text) if tokens <= budget else 0.0, result)


def _is_one_text(case: Case) -> bool:
    return len(case.passages) == 1 and case.passages[0].title is None
