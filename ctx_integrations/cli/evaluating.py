"""`--evaluate`: the table goes to standard output, and the chart with the lost cases to the page."""

from argparse import Namespace
from typing import Any

from ..evaluation import Evaluation, evaluate, read_cases, sample_cases
from .options import SAMPLE, settings_in
from .output import as_json, tell, write_page, write_result


def evaluate_file(options: Namespace) -> None:
    if options.evaluate is SAMPLE:
        tell("The built-in sample: model-labelled questions about the Python language reference.")
        cases = sample_cases()
    else:
        cases = read_cases(options.evaluate, encoding=options.encoding)
    report = evaluate(cases, budgets=options.budgets, ranked=not options.unranked, **settings_in(options))
    if options.html:
        write_page(options.html, report._repr_html_(), "Evidence kept")
    write_result(as_json(_as_data(report)) if options.json else f"{report}\n")
    if not options.html:
        tell("Add --html FILE for the chart, and a drawing of each lost case.")


def _as_data(report: Evaluation) -> dict[str, Any]:
    return {
        "cases": len(report.cases),
        "rows": [row._asdict() for row in report.rows],
        "lost": [
            {"query": lost.case.query, "budget": lost.budget, "missing": lost.missing, "text": lost.text}
            for budget in report.outcomes
            for lost in report.lost(budget)
        ],
        "not_retrieved": [case.query for case in report.not_retrieved],
    }
