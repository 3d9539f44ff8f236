import json
from pathlib import Path

import pytest

from ctx_integrations.evaluation import evaluate
from tests.evaluation.test_evaluate import EARLY, LATE, QUESTION


@pytest.fixture(autouse=True)
def cases(run):
    Path("cases.jsonl").write_text(f"{json.dumps(EARLY)}\n{json.dumps(LATE)}\n")


def test_the_table_goes_out_and_the_chart_to_the_page(run):
    report = evaluate([EARLY, LATE], budgets=[0, 20])
    done = run("--evaluate", "cases.jsonl", "--budgets", "0,20", "--html", "report.html")
    assert done == (0, f"{report}\n", "")
    assert report._repr_html_() in Path("report.html").read_text(encoding="utf-8")


def test_json_holds_the_rows_and_the_lost_cases(run):
    report = json.loads(run("--evaluate", "cases.jsonl", "-b", "0", "--json")[1])
    assert [(row["budget"], row["evidence"]) for row in report["rows"]] == [(0, 0)]
    assert report["lost"] == [{"query": QUESTION, "budget": 0, "missing": ["1240 degrees"], "text": ""}] * 2


def test_with_no_file_the_sample_runs(run):
    status, out, err = run("--evaluate", "-b", "128")
    assert status == 0 and out.startswith("40 cases.") and "model-labelled" in err


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "give a QUESTION, or --evaluate"),
        (["--evaluate", "gone.jsonl"], 1, "gone.jsonl: No such file"),
        (["--evaluate", "shop.log"], 1, "shop.log, line 1: not one JSON object"),
        (["--evaluate", "cases.jsonl", "why"], 2, "no QUESTION"),
        (["--evaluate", "cases.jsonl", "--budgets", "1k"], 2, "must be whole numbers"),
        (["--evaluate", "cases.jsonl", "--budgets", "1", "-b", "2"], 2, "not both"),
        (["--evaluate", "--html", "cases.jsonl"], 2, "would overwrite cases.jsonl"),
    ],
)
def test_a_mistake_names_its_cause(run, arguments, status, message):
    got, out, err = run(*arguments)
    assert (got, out) == (status, "") and message in err
