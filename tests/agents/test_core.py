"""Cutting, the archive and reopening, with no framework."""

import json
import re
from datetime import UTC, datetime
from decimal import Decimal
from uuid import UUID

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctx_integrations import limits
from ctx_integrations.agents import cutting, matching
from ctx_integrations.agents.archive import archive_of, merge, read
from ctx_integrations.agents.python_repr import records_as_json
from ctx_integrations.agents.reopening import reopen
from ctx_integrations.agents.settings import OutputSettings
from ctx_integrations.agents.steering import query_for
from ctx_integrations.lexical import estimate_tokens
from tests.agents.common import BINS, BINS_JSON, LOG, body, id_in, log_lines, next_offset


def words(text):
    return len(text.split())


def dearer_together(text):
    return len(text) // 4 + text.count("\n") ** 2


def configured(budget=200, count_tokens=estimate_tokens):
    return OutputSettings(budget=budget, count_tokens=count_tokens, exclude=(), archive_bytes=10**7)


def cut(text, question, tool, arguments, using, said=""):
    return cutting.cut(cutting.Result(tool, arguments, [text], lambda: (question, said)), using)


def ask(text, using=None, **arguments):
    archive = archive_of(text, 10**7)
    return reopen(archive, {"id": archive["results"][0]["id"], **arguments}, using or configured())


def read_back(text, using=None, **arguments):
    using, pages, offset = using or configured(), [], 0
    while offset is not None:
        page, is_error = ask(text, using, offset=offset, **arguments)
        assert not is_error, page
        assert using.count_tokens(page) <= using.budget
        pages.append(body(page))
        offset = next_offset(page)
    return "".join(pages)


COUNTERS = st.sampled_from([(estimate_tokens, 70), (len, 130), (words, 20), (dearer_together, 40)])
PIECES = st.sampled_from(
    ["\n", "\r\n", "\r", " ", "word ", "退款", "\ud800", "\0", "\x1b[31m", "{", "x" * 90, "é"]
)
TEXTS = st.lists(PIECES | st.text(max_size=30), min_size=1, max_size=60).map("".join)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=12),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=5), inner, max_size=4),
    max_leaves=15,
)


@settings(max_examples=80)
@given(TEXTS, COUNTERS, st.integers(0, 60))
def test_pages_add_up_to_the_text_under_any_counter(text, counter, spare):
    assert read_back(text, configured(counter[1] + spare, counter[0])) == text


@settings(max_examples=80)
@given(TEXTS, st.integers(1, 8), st.integers(0, 8))
def test_a_line_range_is_those_lines(text, first, more):
    text = "\n" + text
    lines = re.findall(r"[^\n]*\n|[^\n]+", text)
    if first > len(lines):
        assert ask(text, lines=f"{first}-{first + more}").is_error
    else:
        assert read_back(text, lines=f"{first}-{first + more}") == "".join(lines[first - 1 : first + more])


@settings(max_examples=60)
@given(
    st.sampled_from([LOG[:9000], BINS_JSON, "退款需要三个工作日。" * 300]) | TEXTS,
    COUNTERS,
    st.integers(0, 200),
)
def test_a_cut_result_and_a_search_are_within_the_budget_with_their_notes(text, counter, spare):
    using = configured(counter[1] + spare, counter[0])
    short = cut(text, "request 4040 bin-21", "tool", {}, using)
    assert (short is None) == (using.count_tokens(text) <= using.budget)
    if short:
        assert using.count_tokens(short.text) <= using.budget
        assert read(short.archive, id_in(short.text)) == text
    assert 0 < using.count_tokens(ask(text, using, query="request 4040").text) <= using.budget


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_every_marked_gap_reopens_as_what_was_left_out(newline):
    text = LOG.replace("\n", newline)
    whole = ""
    for line in body(cut(text, "request 4471", "logs", {}, configured()).text).split("\n"):
        gap = re.match(r"\[… lines? ([\d-]+) omitted", line)
        if gap:
            whole += read_back(text, configured(9000), lines=gap[1])
        elif not line.startswith("["):
            whole += line + newline
    assert whole == text


def test_an_enormous_line_and_an_enormous_value_come_page_by_page():
    blob = "".join(f'{n}"\\é' for n in range(9000))
    assert read_back(f"first\n{blob}\nlast", configured(2000), lines="2") == blob + "\n"
    assert read_back(json.dumps({"a": [{"blob": blob}]}), configured(2000), path="a[0].blob") == blob


def test_a_page_says_which_lines_it_holds():
    page = ask(LOG, lines="100-").text
    first, last = map(int, re.search(r"\n\[Lines (\d+)-(\d+) of 900\. To go on", page).groups())
    assert first == 100 and body(page) == log_lines(first, last)
    assert ask(LOG, lines="899-2000").text.endswith("[Lines 899-900 of 900. Done]")
    assert "[Within lines 2-2 of 3." in ask("a\n" + "word " * 900 + "\nb", lines="2").text


SPELLED = '\ufeff {"a.b": {"weight": 1.10, "id": 12345678901234567890},'
SPELLED += ' "rows": [[1, 2], {"n": 1e3}, {"n": "x"}], "7": ""}'


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ('$["a.b"]', '{"weight": 1.10, "id": 12345678901234567890}'),
        ("$['a.b'].weight", "1.10"),
        ("/a.b/id", "12345678901234567890"),
        ('["a.b"][1:]', '{"id": 12345678901234567890}'),
        ("rows[1].n", "1e3"),
        ("rows.0.1", "2"),
        (".rows[-1].n", "x"),
        ("$.rows[:2]", '[[1, 2],{"n": 1e3}]'),
        ("$.rows[*].n", '[1e3,"x"]'),
        ("7", '""'),
        ("$", SPELLED[2:]),
    ],
)
def test_a_path_gives_the_value_as_it_was_spelled(path, value):
    assert read_back(SPELLED, path=path) == value


@given(VALUES, st.sampled_from([None, 2]), st.data())
def test_any_path_agrees_with_the_json_module(value, indent, data):
    text, path = json.dumps([value], indent=indent), "$[0]"
    while value and isinstance(value, list | dict) and data.draw(st.booleans()):
        step = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
        value, path = value[step], f"{path}[{json.dumps(step)}]"
    found = read_back(text, path=path)
    assert (found if value and isinstance(value, str) else json.loads(found)) == value


@given(
    st.text("$.[]*:-/\"'\\0 ab?", max_size=12),
    st.sampled_from([SPELLED, SPELLED[:50], "", "[1] [2]", "7", "[" * 5000]),
)
def test_any_path_gets_an_answer(path, text):
    assert 0 < estimate_tokens(ask(text, path=path).text) <= 200


def test_json_lines_are_an_array_of_records():
    text = "".join(json.dumps(record) + "\n" for record in BINS["bins"])
    assert json.loads(read_back(text, path="$[217]")) == BINS["bins"][217]
    assert json.loads(read_back(text, path="[*].name")) == [record["name"] for record in BINS["bins"]]


def test_lines_and_a_query_apply_inside_a_string():
    text = json.dumps({"code": 1, "stdout": LOG})
    assert read_back(text, path="stdout", lines="5-6") == log_lines(5, 6)
    assert ask(text, path="stdout", lines="5").text.endswith("[Lines 5-5 of 900 in the value. Done]")
    assert "handled request 4471" in ask(text, path="stdout", query="request 4471").text
    assert ask(text, path="code", query="anything").text.startswith("1\n")


def test_half_a_surrogate_pair_stays_escaped():
    assert read_back(r'{"a": "cut \ud83d"}', path="a") == r'"cut \ud83d"'


def test_empty_arguments_count_as_absent():
    assert body(ask(LOG, lines="3", path="", query="", offset=0).text) == log_lines(3, 3)


@pytest.mark.parametrize(
    ("text", "arguments", "advice"),
    [
        (LOG, {"id": "nothing"}, "call the original tool again"),
        (LOG, {"lines": "the end"}, '"120-180"'),
        (LOG, {"lines": "9-3"}, "1-900"),
        (LOG, {"lines": "9" * 5000}, '"120-180"'),
        (LOG, {"lines": "3", "offset": 500}, "past the end"),
        (LOG, {"start_line": 300}, "id, lines, path, query, offset, pattern; not start_line"),
        (LOG, {"offset": -1}, "negative"),
        (LOG, {"offset": "far"}, "offset"),
        (LOG, {"lines": "3", "query": "x"}, "without"),
        (LOG, {"path": "a"}, "use lines or a query"),
        (BINS_JSON, {"path": "rows"}, '"count", "bins"'),
        (BINS_JSON, {"path": "bins[300]"}, "300 items"),
        (BINS_JSON, {"path": "count.x"}, "nothing inside"),
        (BINS_JSON, {"path": "$..name"}, "give a query"),
        (json.dumps({f"key-{n}" * 20: n for n in range(500)}), {"path": "x"}, "500 keys"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_refusal_says_what_to_do_within_the_budget(text, arguments, advice):
    answer = ask(text, **arguments)
    assert answer.is_error and advice in answer.text and estimate_tokens(answer.text) <= 200


def test_refused_input_gives_its_ends_and_stays_readable(monkeypatch, caplog):
    deep = "[" * 3000 + "]" * 3000
    assert "characters omitted]" in cut(deep, "", "tool", {}, configured()).text
    monkeypatch.setattr(limits, "MAX_TEXT_CHARS", 10_000)
    short = cut(LOG, "request 4471", "tool", {}, configured())
    assert short.text.startswith(log_lines(1, 1)) and read(short.archive, id_in(short.text)) == LOG
    assert ["limit" in record.message for record in caplog.records] == [True, True]


def test_a_counter_that_raises_does_not_stop_the_agent(caplog):
    def picky(text):
        if "<|endoftext|>" in text:
            raise ValueError("disallowed special token")
        return estimate_tokens(text)

    using, text = configured(200, picky), "<|endoftext|>\n" + LOG
    assert cut("<|endoftext|>", "", "tool", {}, using) is None
    assert cut(text, "", "tool", {}, using).text.startswith("<|endoftext|>\n")
    assert body(ask(text, using, lines="1").text) == "<|endoftext|>\n"
    assert "disallowed special token" in caplog.text


def test_a_long_argument_does_not_drown_the_question():
    arguments = {"script": LOG[:20_000], "options": {"deep": [True, None, 4633]}}
    short = cut(LOG, "Which worker handled request 4471?", "run", arguments, configured(600))
    assert "handled request 4471" in short.text and "handled request 4633" in short.text


def test_a_repeated_result_is_kept_once_and_counts_as_new():
    first, second = archive_of("first", 1000), archive_of("second", 1000)
    assert merge(merge(first, second), first)["results"] == second["results"] + first["results"]


def test_the_stored_format_is_pinned():
    stored = {
        "version": 1,
        "max_bytes": 1000,
        "results": [{"id": "f52f8156db97", "data": "eF5LTkw7vJKL4e2CBgAYhQSu"}],
    }
    assert read(stored, "f52f8156db97") == "café\n\0\ud800"
    written = archive_of("café\n\0\ud800", 1000)
    written["results"][0]["data"] = stored["results"][0]["data"]  # zlib's bytes may differ between builds
    assert json.loads(json.dumps(written)) == stored
    with pytest.raises(ValueError, match="upgrade"):
        read(stored | {"version": 2}, "f52f8156db97")


@pytest.mark.parametrize("form", ["{:6}\t{}\n", "{}: {}\n", "{:6}→{}\n"])
@pytest.mark.parametrize("first", [601, 101])
def test_a_numbered_listing_reopens_by_its_printed_numbers(form, first):
    lines = {n: form.format(n, f"total_{n} = add(total, {n})") for n in range(first, first + 300)}
    text, wanted = "".join(lines.values()), range(first + 151, first + 199)
    assert read_back(text, lines=f"{wanted[0]}-{wanted[-1]}") == "".join(map(lines.get, wanted))
    assert f"[Lines {first}-{first} of {first + 299}." in ask(text, lines=str(first)).text
    assert body(ask(text, pattern=f"total_{first + 7} ").text) == lines[first + 7]
    assert body(ask(text, lines="2").text) == lines[first + 1]


def test_the_gaps_in_a_numbered_listing_reopen_as_what_was_left_out():
    lines = {n: f"{n:6}\ttotal_{n} = add(total, {n})\n" for n in range(101, 401)}
    short = cut("".join(lines.values()), "total_250", "read", {}, configured()).text
    shown = {int(number) for number in re.findall(r"^ *(\d+)\t", short, re.MULTILINE)}
    gaps = ",".join(re.findall(r"\[… lines? ([\d-]+) omitted", short))
    reopened = read_back("".join(lines.values()), configured(9000), lines=gaps)
    assert {n for n, line in lines.items() if line in reopened} == lines.keys() - shown


@pytest.mark.parametrize(
    ("lines", "wanted"),
    [("3,5", [3, 4, 5]), ("5,3", [3, 5]), ("2-4, 3-5; 9", [2, 3, 4, 5, 9]), (["1", "899-"], [1, 899, 900])],
)
def test_several_ranges_come_in_order_and_once(lines, wanted):
    found = re.findall(r"request (\d+)", read_back(LOG, lines=lines))
    assert [int(number) - 3999 for number in found] == wanted


def test_a_pattern_gives_every_line_over_several_pages():
    wanted = [f"{n}: {line}\n" for n, line in enumerate(LOG.splitlines(), 1) if "worker-3" in line]
    assert read_back(LOG.replace("\n", "\r\n"), pattern="(?i)WORKER-3.*ms$") == "".join(wanted)
    assert f"[{len(wanted)} of 900 lines match. To go on" in ask(LOG, pattern="worker-3").text
    assert ask(LOG, pattern="zebra").text.strip() == "[0 of 900 lines match. Done]"


def test_a_broken_pattern_is_plain_text_and_a_long_line_shows_its_match():
    found = body(ask("x " * 9000 + "total(7) " + "y " * 9000, configured(400), pattern="total(").text)
    assert found.startswith("1: …") and "total(7)" in found


@pytest.mark.parametrize(
    "pattern", [r"(a|aa)+$", "((a{900}){900}){900}", "(?:" * 30 + "a" + ")+" * 30, "(?R)", "(?x)a", "a" * 501]
)
def test_a_pattern_cannot_hang_the_process(monkeypatch, pattern):
    monkeypatch.setattr(matching, "_SECONDS", 0.1)
    assert ask("a" * 200 + "!\n", pattern=pattern).is_error


def test_a_query_that_matches_nothing_says_so():
    assert ask(LOG, query="zebra crossing").text.startswith("[Nothing matches the query.")


@pytest.mark.parametrize(
    ("tool", "arguments", "said", "query"),
    [
        ("run", {"command": "git diff --stat main"}, "Let me run `git diff --stat main`.", ""),
        ("run", {"command": "git log -n 80 de45f41..HEAD"}, "", ""),
        ("run", {"command": "pytest -q t.py::test_refund"}, "", "t.py::test_refund"),
        ("run", {"command": "jira view PAY-4471"}, "", "PAY-4471"),
        ("bash", {"input": "git status"}, "", ""),
        ("do", {"argv": ["git", "log"]}, "", ""),
        ("do", {"line": "ls -la"}, "", ""),
        ("run", {"cmd": "pytest -q -k refund"}, "", "refund"),
        ("run", {"cmd": "cat app.log | grep 'mail relay' | tail -n 5"}, "", "mail relay"),
        ("run", {"cmd": "git log", "description": "coupon commits"}, "", "coupon commits"),
        ("run_search", {"query": "mail relay"}, "", "mail relay"),
        ("read_file", {"path": "src/cart.py"}, "Now check parse_total.", "parse_total."),
        ("owners", {"path": "src/named.py"}, "", "src/named.py"),
    ],
)
def test_a_commands_own_words_are_not_the_query(tool, arguments, said, query):
    assert query_for("src/named.py: ann", "", said, tool, arguments) == query


def test_pythons_spelling_of_records_becomes_json():
    record = {
        "at": datetime(2026, 1, 2, 3, 4, tzinfo=UTC),
        "sum": Decimal("1.10"),
        "id": UUID(int=7),
        5: (1,),
    }
    record |= {"note": 'it\'s "x" (1)\n', "ok": True, "low": -1e-9, "none": None}
    assert json.loads(records_as_json(str([record]))) == json.loads(json.dumps([record], default=str))


@pytest.mark.parametrize(
    "text", ["[1, 'a']", "[INFO] started (pid 7) [ok]", "{f(1), f(2)}", "[f(" * 5000 + "]", r"[f('\d')]"]
)
def test_other_text_in_brackets_is_left_alone(text):
    assert records_as_json(text) is None
