"""The figures of `evaluate`, on cases small enough to work out by hand. A token is a word here."""

import json
import re
from itertools import count
from xml.etree import ElementTree

import pytest
from langchain_core.documents import Document
from llama_index.core.schema import NodeWithScore, TextNode

from ctx_integrations import Passage, pack
from ctx_integrations.display import evidence
from ctx_integrations.evaluation import Case, evaluate, progress, read_cases, sample_cases

QUESTION = "How hot is the kiln fired?"
ANSWER = "The kiln is fired to 1240 degrees."
ANIMALS = ["ape", "bat", "cod", "doe", "eel", "fox", "gnu", "hen", "jay", "koi"]
# Ten sentences of five words each.
FILLER = " ".join(f"Visitors like the {animal} best." for animal in ANIMALS)
EARLY = {"query": QUESTION, "passages": [ANSWER, FILLER], "expected": ["1240 degrees"]}
LATE = {**EARLY, "passages": [FILLER, ANSWER]}


def words(text):
    return len(text.split())


def run(cases, budgets, **settings):
    return evaluate(cases, budgets=budgets, count_tokens=words, **settings)


def test_the_figures_beside_top_k():
    none, small, whole = run([EARLY, LATE], [100, 0, 12]).rows
    assert (none.budget, none.tokens, none.evidence, none.top_k_evidence, none.saved) == (0, 0, 0, 0, None)
    # Top-k reaches the early answer after 7 words and the late one after 57.
    assert (small.evidence, small.top_k_evidence, small.top_k_tokens) == (1, 0.5, 57)
    assert 7 <= small.tokens <= 12 and small.saved == 1 - small.tokens / 57
    assert (whole.tokens, whole.evidence, whole.top_k_evidence, whole.saved) == (57, 1, 1, 0)


def test_where_top_k_does_better_the_saving_is_negative():
    [row] = run([EARLY], [100]).rows
    assert (row.top_k_tokens, row.saved) == (7, 1 - 57 / 7)


def test_top_k_is_not_charged_for_tokens_that_a_short_case_lacks():
    [row] = run([{**EARLY, "passages": [ANSWER]}, LATE], [100]).rows
    assert row.top_k_tokens == (7 + 57) / 2


@pytest.mark.parametrize(
    ("expected", "need", "share"),
    [
        (["FIRED  to\n1240"], None, 1),
        (["1240", "1300"], None, 0.5),
        (["1240", "1300"], 1, 1),
        ([["1,240", "1240"], "kiln"], None, 1),
        ([["1240", "degrees"], "glaze"], None, 0.5),
        ("1240 degrees", None, 1),
    ],
)
def test_what_counts_as_evidence(expected, need, share):
    assert (
        Case(QUESTION, [], expected, need).evidence_in(ANSWER.replace("1240", "\x1b[1m1240\x1b[0m")) == share
    )


def test_each_case_can_have_its_own_budget():
    report = run([{**LATE, "budget": 0}, {**LATE, "budget": 57}], None)
    assert [(outcome.budget, outcome.evidence) for outcome in report.outcomes[None]] == [(0, 0), (57, 1)]
    assert report.rows[0].top_k_evidence == 0.5 and "own" in str(report)


@pytest.mark.parametrize("ranked", [True, False])
def test_the_text_is_what_pack_gives(ranked):
    passages = [Passage(FILLER, score=0.9), Passage(f"{FILLER} {ANSWER}", score=0.1)]
    [outcome] = run([(QUESTION, passages, "1240")], [30], ranked=ranked).outcomes[30]
    assert outcome.result == pack(passages, QUESTION, budget=30, count_tokens=words, ranked=ranked)


def test_other_settings_reach_the_compressor():
    def likes_animals(query, texts):
        return [float("Visitors" in text) for text in texts]

    assert run([LATE], [100], scorer=likes_animals, min_score=0.5).rows[0].evidence == 0
    assert run([LATE], [100], enough=0.5).rows[0].tokens < 57
    one_passage = {**LATE, "passages": f"{FILLER} {ANSWER}"}
    assert [run([one_passage], [20], keep_whole=whole).rows[0].evidence for whole in (0, "all")] == [1, 0]


def test_a_quote_in_a_web_pages_visible_text_counts():
    page = f"<html><body><p>{FILLER}</p><p>The kiln is fired to <b>1240</b> degrees.</p></body></html>"
    report = run([{**LATE, "passages": page}], [20])
    assert (report.rows[0].evidence, report.rows[0].saved, report.not_retrieved) == (1, None, [])


def test_passages_come_in_the_forms_that_retrievers_give():
    node = NodeWithScore(node=TextNode(text="a", id_="1"), score=0.5)
    given = [{"text": "a", "id": 1, "score": 0.5}, Document("a", id="1", metadata={"score": 0.5}), node]
    assert {(p.text, p.id, p.score) for p in Case("q", given, "a").passages} == {("a", "1", 0.5)}


def test_a_lost_case_is_told_from_one_that_was_never_retrieved():
    absent = {**LATE, "query": "What does glaze cost?", "expected": "nine pounds"}
    report = run([LATE, absent], [0, 1, 100])
    [lost] = report.lost()
    assert (lost.budget, lost.missing) == (1, ["1240 degrees"])
    assert report.lost(100) == [] and len(report.lost(0)) == 1
    assert [case.query for case in report.not_retrieved] == [absent["query"]]
    assert f'at 1: {QUESTION} (lacks "1240 degrees")' in str(report) and absent["query"] in str(report)
    assert lost._repr_html_() in report._repr_html_()
    with pytest.raises(ValueError, match="budget 5 was not tried"):
        report.lost(5)


def test_the_chart_is_an_svg_file_with_each_figure():
    chart = ElementTree.fromstring(run([EARLY, LATE], [12, 100]).chart())
    tips = {title.text for title in chart.iterfind(".//{*}title")}
    assert {
        "plain top-k: 50% in 12 tokens",
        "compressed: 100% in 57 tokens",
        "uncut: 100% in 57 tokens",
    } <= tips


def test_users_text_stays_text_on_the_page():
    tag = "<img src=x>"
    assert "<img" not in run([(tag, [tag], tag), (tag, [], tag)], [0])._repr_html_()


def test_a_page_of_many_losses_stops_drawing_and_says_so(monkeypatch):
    monkeypatch.setattr(evidence, "MAX_DRAWN_CHARS", 1)
    page = run([LATE] * 3, [0])._repr_html_()
    assert (page.count('class="ctx-lost"'), page.count("Not drawn")) == (3, 2)


def test_only_a_long_run_shows_progress(monkeypatch, capsys):
    run([LATE] * 5, [12])
    monkeypatch.setattr(progress, "monotonic", count(step=6).__next__)
    run([LATE] * 5, [12], progress=False)
    assert capsys.readouterr().err == ""
    run([LATE] * 5, [12])
    assert re.findall(r"(\d) of 5 cases, about (\d+) s", capsys.readouterr().err) == [
        ("1", "24"),
        ("3", "12"),
    ]


@pytest.mark.parametrize(
    ("cases", "arguments", "message"),
    [
        ([], {}, "no cases"),
        ("cases.jsonl", {}, "read_cases reads a file"),
        ([LATE, {"query": "q", "passages": []}], {}, "case 2: the case lacks expected"),
        ([{**LATE, "expected": []}], {}, "at least one quote"),
        ([{**LATE, "expected": [" "]}], {}, "blank quote"),
        ([{**LATE, "expected": [1240]}], {}, "expected must hold strings"),
        ([{**LATE, "need": 2}], {}, "need must be from 1 to the 1"),
        ([{**LATE, "passages": [{"body": "a"}]}], {}, "a passage lacks text"),
        ([LATE], {"budgets": None}, "case 1 has no budget"),
        ([LATE], {"budgets": 100}, "budgets must be a list"),
        ([LATE], {"budgets": [-1]}, "must not be negative"),
        ([LATE], {"budgets": []}, "budgets is empty"),
        ([LATE], {"enuogh": 0.9}, "enuogh"),
    ],
)
def test_a_mistake_names_its_cause(cases, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        evaluate(cases, **{"budgets": [10], **arguments})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_cases_are_read_from_json_lines(tmp_path, encoding):
    odd = {"question": "Où\u2028?", "passages": "ici", "expected": "ici", "answer": "ignored"}
    path = tmp_path / "cases.jsonl"
    path.write_bytes(f"{json.dumps(LATE)}\r\n\r\n{json.dumps(odd, ensure_ascii=False)}".encode(encoding))
    assert read_cases(path) == [Case(**LATE), Case("Où\u2028?", ["ici"], ["ici"])]


@pytest.mark.parametrize(("line", "message"), [("{", "not one JSON object"), ("3", "a case has query")])
def test_a_faulty_line_is_named(tmp_path, line, message):
    (tmp_path / "cases.jsonl").write_text(f"{json.dumps(LATE)}\n{line}\n")
    with pytest.raises(ValueError, match=f"cases.jsonl, line 2: {message}"):
        read_cases(tmp_path / "cases.jsonl")


def test_the_sample_runs_and_its_quotes_are_in_its_text():
    report = evaluate(sample_cases(), budgets=[64, 256, 1024])
    # Not all of them, since the wording of the reference changes between versions of Python.
    assert len(report.cases) == 40 and len(report.not_retrieved) <= 6
    assert sum(row.evidence - row.top_k_evidence for row in report.rows) > 0
