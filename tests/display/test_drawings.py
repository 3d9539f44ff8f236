"""What the drawings hold, read without a browser."""

import html
import json
import pickle
import re
import subprocess
import sys
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctx_integrations import Index, Passage, compress, pack, rerank
from ctx_integrations.display import cuts
from ctx_integrations.display.marks import marked
from ctx_integrations.lexical.needles import Query

from .samples import LOG, QUESTION, log_lines


def rows(markup):
    """The number and the text of each line that is drawn."""
    found = re.findall(r'<span data-n="(\d+)">(.*)\n</span>', markup)
    return [(int(number), html.unescape(re.sub("</?mark>", "", line))) for number, line in found]


def kept_rows(markup):
    return rows("".join(re.findall(r'(?s)<div class="ctx-kept">.*?</div>', markup)))


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("colour", ["{}", "\x1b[32m{}\x1b[0m"])
def test_every_line_is_drawn_once_and_the_folds_are_the_gaps(line_end, colour):
    lines = log_lines(300)
    result = compress("\ufeff" + line_end.join(map(colour.format, lines)) + line_end, QUESTION, budget=300)
    drawing = result._repr_html_()
    assert rows(drawing) == list(enumerate(lines, 1))
    assert [line for _, line in kept_rows(drawing)] == [
        line for line in result.text.split("\n") if line in lines
    ]
    gaps = re.findall(r"(lines? [\d-]+) omitted", result.text)
    assert gaps and re.findall(r"<b>(lines? [\d-]+) cut", drawing) == gaps


@given(st.text(st.sampled_from('ab kiln.,\n<&"{}[]退'), max_size=300), st.integers(0, 40))
def test_no_text_is_lost_and_only_what_was_kept_shows_as_kept(text, budget):
    result = compress(text, "kiln 退", budget=budget, kind="prose")
    drawing = result._repr_html_()
    assert "".join(line for _, line in rows(drawing)) == text.replace("\n", "")
    kept = "".join(text[start:end] for start, end in result.spans)
    assert "".join("".join(line for _, line in kept_rows(drawing)).split()) == "".join(kept.split())


@pytest.mark.parametrize(("kind", "is_faint"), [(None, True), ("code", False)])
def test_a_web_pages_tags_are_faint_where_the_model_does_not_get_them(kind, is_faint):
    filler = "".join(f"<p>Glaze {number} is mixed by weight.</p>\n" for number in range(100))
    text = f'<html><body>\n{filler}<p>The kiln is <b class="kiln">very</b> hot.</p>\n</body></html>'
    drawing = compress(text, "kiln", budget=60, kind=kind)._repr_html_()
    assert ("<i>&lt;b class=&quot;kiln&quot;&gt;</i>very" in drawing) == ("faint tags" in drawing) == is_faint
    assert "The <mark>kiln</mark> is" in drawing


@pytest.mark.parametrize("indent", [None, 2])
def test_json_punctuation_gets_no_fold_of_its_own(indent):
    text = json.dumps({"count": 300, "bins": [{"id": f"bin-{n}"} for n in range(300)]}, indent=indent)
    drawing = compress(text, "bin-217", budget=50)._repr_html_()
    kept = "".join("".join(line for _, line in kept_rows(drawing)).split())
    assert kept.startswith('{"count":300') and '{"id":"bin-217"}' in kept
    folded = re.findall(r"<bdi>(.*?)</bdi></summary>", drawing)
    assert folded and all("bin" in preview for preview in folded)


@pytest.mark.parametrize(
    ("query", "text", "marks"),
    [
        ("the failed deploys", "Deploying the app fails.", ["Deploying", "fails"]),
        ("retry count", "maxRetryCount=4", ["RetryCount"]),
        ("max", "maxRetryCount=4", ["max"]),
        ("github", "on GitHub.", ["GitHub"]),
        ("TS2345", "error ts-2345: no", ["ts-2345"]),
        ("42", "420 or 42ms", ["42"]),
        ("cafe", unicodedata.normalize("NFD", "Ä café open"), [unicodedata.normalize("NFD", "café")]),
        ("退款多久", "申请退款需要三天", ["退款"]),
        ("amp lt", "a & b < c", []),
        ("", "kiln", []),
    ],
)
def test_marks_cover_the_matched_words(query, text, marks):
    markup, count = marked(text, Query(query))
    assert re.findall("<mark>(.*?)</mark>", markup) == marks
    assert count == len(marks)


def test_control_characters_and_lone_surrogates_are_visible():
    drawing = compress("a\0b\ud800c\rd\n", "\udfff", budget=99)._repr_html_()
    assert rows(drawing.encode().decode()) == [(1, "a␀b�c␍d")]


def test_past_the_page_limit_a_long_fold_shows_its_ends_and_says_so(monkeypatch):
    monkeypatch.setattr(cuts, "MAX_DROPPED_CHARS", 2000)
    drawing = compress(LOG, QUESTION, budget=300)._repr_html_()
    assert len(drawing) < len(LOG) / 4
    assert "more characters not on this page" in drawing
    lines = log_lines()
    assert all(line in lines[number - 1] for number, line in rows(drawing))


def test_a_pack_draws_each_passage_under_its_name():
    passages = [Passage("Glaze is mixed by weight. " * 9, id="glaze"), Passage("Fire the kiln slowly.")]
    result = pack(passages, "kiln", budget=8)
    assert result.inputs == passages and result.spans == ((), ((0, 21),))
    drawing = result._repr_html_()
    assert re.findall(r'"ctx-name"><bdi>(.*?)</div>', drawing) == [
        "glaze</bdi> <i>dropped</i>",
        "passage 2</bdi>",
    ]
    assert kept_rows(drawing) == [(1, "Fire the kiln slowly.")]


@pytest.mark.parametrize(
    ("before", "after", "line"),
    [
        (0, 0, "0 → 0 tokens, nothing cut"),
        (1000, 999, "1,000 → 999 tokens, under 1% cut"),
        (1000, 1, "1,000 → 1 token, 99% cut"),
        (1000, 0, "1,000 → 0 tokens, 100% cut"),
    ],
)
def test_savings_are_never_rounded_up(before, after, line):
    assert cuts.savings(before, after) == line


def test_empty_results_draw():
    assert "nothing cut" in compress("", budget=0)._repr_html_()
    assert "nothing cut" in pack([], "", budget=0)._repr_html_()
    assert "0 passages recalled" in Index().recall("kiln")._repr_html_()
    assert "0 passages recalled" in Index([Passage("kiln")]).recall("the")._repr_html_()
    assert "noop-empty-input" in rerank([], "kiln", chat=lambda _: "[0]")._repr_html_()


def test_a_recall_is_still_a_list():
    found = Index([Passage("kiln guide")]).recall("kiln")
    assert isinstance(found, list) and found == [found[0]] and repr(found) == repr([found[0]])
    assert pickle.loads(pickle.dumps(found))._repr_html_() == found._repr_html_()
    found.append(Passage("added by the caller"))
    assert "added by the caller" in found._repr_html_()


def test_the_core_does_not_import_the_drawings():
    check = "import sys, ctx_integrations; sys.exit('ctx_integrations.display' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
