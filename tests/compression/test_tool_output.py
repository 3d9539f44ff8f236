"""What a coding agent reads of its tools' output, and what holds for any input in those formats."""

import json
import re
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import tool

from ctx_integrations import compress
from ctx_integrations.langchain.middleware import ToolOutputMiddleware

from . import samples

TREES = ["alder", "birch", "cedar", "elm", "fir", "hazel", "larch", "maple", "oak", "willow"]
PARTS = ["bolt", "clamp", "gear", "hinge", "lever", "nut", "pulley", "spring", "valve", "wedge"]
NAMES = [f"{tree}_{part}" for tree in TREES for part in PARTS]


class Scripted(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


def seen(output, question, command, *, reopen=None, **settings):
    """The last tool result that the model reads, through the middleware."""

    @tool
    def shell(command: str) -> str:
        """Run a command."""
        return output

    def run(*calls):
        replies = [
            AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": name}])
            for name, arguments in calls
        ]
        model = Scripted(messages=iter([*replies, AIMessage("Done.")]))
        agent = create_agent(model, [shell], middleware=[ToolOutputMiddleware(**settings)])
        return agent.invoke({"messages": [("user", question)]})["messages"][-2].text

    call = "shell", {"command": command}
    result = run(call)
    assert len(result) < len(output)
    if reopen:
        return run(call, ("reopen_output", {"id": re.search(r'id="(\w+)"', result)[1], "lines": reopen}))
    return result


def function(name, steps):
    body = "".join(f"    total = adjust(total, order.lines[{n}], rate={n})\n" for n in range(steps))
    return f'def {name}(order):\n    """Work out one figure."""\n    total = 0\n{body}    return total'


def source(name):
    functions = [function(other, 6) for other in NAMES[:72]]
    functions[55] = function(name, 36)
    for caller in range(0, 50, 2):
        functions[caller] = functions[caller].replace("total = 0", f"total = {name}(order)")
    return "\n\n\n".join(functions)


def numbered(text, form):
    return [form.format(number, line) for number, line in enumerate(text.split("\n"), 1)]


@pytest.mark.parametrize("name", ["apply_discount", "checkout"])
@pytest.mark.parametrize("form", ["{:6}\t{}", "{}: {}", "{:6}→{}"])
def test_a_numbered_function_is_whole_before_its_callers(form, name):
    lines = numbered(source(name), form)
    first = next(place for place, line in enumerate(lines) if f"def {name}(" in line)
    assert "\n".join(lines[first : first + 40]) in seen(
        "\n".join(lines), f"Fix the bug in {name}", "cat -n a.py"
    )


@pytest.mark.parametrize("kind", [None, "code"])
@pytest.mark.parametrize(
    "form",
    ["\x1b[32m{}\x1b[m\x1b[36m:\x1b[m{}", "\x1b[38;5;238m{:4} │\x1b[0m \x1b[37m{}\x1b[0m", "{:6}\t{}\r"],
)
def test_colours_and_line_ends_change_nothing_in_a_listing(form, kind):
    listing = "\n".join(numbered(source("checkout"), form)[200:]) + "\n"
    plain = re.sub(r"\x1b\[[\d;]*m|\r", "", listing)
    result, wanted = (compress(text, "fix checkout", budget=900, kind=kind) for text in (listing, plain))
    assert result.text == wanted.text and result.text.count("total = adjust") >= 36
    assert any("def checkout(" in listing[start:end] for start, end in result.spans)


@pytest.mark.parametrize("settings", [{}, {"per_tool": {"shell": {"kind": "log"}}}])
def test_a_marker_counts_by_the_printed_numbers_and_reopens_by_them(settings):
    lines = numbered(source("checkout"), "{:6}\t{}")
    arguments = "\n".join(lines[600:]), "Fix the bug in checkout", "read a.py"
    result = seen(*arguments, **settings)
    first, last = map(int, re.search(r"lines (\d+)-(\d+) omitted", result).groups())
    assert first > 600 and lines[first - 1] not in result
    assert "\n".join(lines[first - 1 : first + 1]) in seen(*arguments, reopen=f"{first}-{last}", **settings)


def test_a_part_of_a_file_that_is_mostly_docstrings_is_code():
    notes = "        The rate comes from `rates_by_day[date]` (see `load_rates`).\n" * 60
    methods = "".join(
        f'    def {name}(self):\n        """Look it up.\n{notes}        """\n' for name in NAMES[:5]
    )
    assert compress(notes + methods, budget=100).kind == "code"


def changed_file(name, body):
    return (
        f"diff --git a/{name} b/{name}\nindex 1a2b3c4..5d6e7f8 100644\n--- a/{name}\n+++ b/{name}\n{body}\n"
    )


def hunk(name):
    return f"@@ -1,3 +1,3 @@\n import os\n-{name} = 1\n+{name} = 2\n run()"


def test_a_review_gets_whole_hunks():
    result = seen(
        "".join(changed_file(name, hunk(name)) for name in NAMES[:90]), "Review my changes", "git diff"
    )
    shown = re.findall(r"(?m)^\+\+\+ b/(\w+)", result)
    assert len(shown) > 10 and all(hunk(name) in result for name in shown)


def failed_test(name):
    frames = "".join(
        f"{'_ ' * 40}\n\n    def step_{n}(self):\n        try:\n>           return self.step_{n + 1}()\n"
        f"        except Error:\n            raise\n\n/venv/lib/python3.11/site-packages/web/core.py:{n}: \n"
        for n in range(12)
    )
    return (
        f"{f' test_{name} ':_^80}\n\n    def test_{name}():\n>       assert price('{name}') == 3\n\n"
        f"tests/test_shop.py:9: \n{frames}{'_ ' * 40}\n\n"
        f">       raise KeyError(key)\nE       KeyError: '{name}'\n\n"
        "/venv/lib/python3.11/site-packages/web/store.py:77: KeyError\n"
    )


@pytest.mark.parametrize("budget", [500, 700, 2000])
def test_each_failed_test_has_its_name_and_assertion_before_any_library_frame(budget):
    failures = "".join(map(failed_test, NAMES[:9]))
    totals = f"{' 9 failed, 120 passed in 0.55s ':=^80}"
    output = (
        f"{' test session starts ':=^80}\ncollected 129 items\n\n{' FAILURES ':=^80}\n{failures}{totals}\n"
    )
    result = seen(output, "Fix the failing tests", "pytest", budget=budget)
    shown = [
        re.search(rf"(?s)_ test_{name} _.*?price\('{name}'\).*?Error: '{name}'", result) for name in NAMES[:9]
    ]
    assert totals in result and any(shown)
    assert (all(shown) or budget < 2000) and "self.step_" not in result


@pytest.mark.parametrize("question", ["How big is my branch?", "what changed in oak_gear", "any py files"])
def test_the_totals_of_a_list_always_stay(question):
    totals = " 245 files changed, 2450 insertions(+), 31 deletions(-)"
    files = [f" src/{f'{NAMES[n % 100]}{n}.py':<24} | {n % 40 + 1:3} ++-" for n in range(245)]
    assert totals in seen("\n".join([*files, totals]), question, "git diff --stat main")


def commit(number, subject, files=0):
    stat = "".join(f" src/{name}.py | 5 +++++\n" for name in NAMES[number * 9 :][:files])
    stat += f" {files} files changed, {48 + number} insertions(+)\n\n" * bool(files)
    return (
        f"commit {(number + 1) * 0x9E3779B97F4A7C15F39CC0605CEDC834 % 16**32:040x}\n"
        f"Author: Build Bot <bot@example.com>\nDate:   Sun Mar 1 10:00:{number % 60:02} 2026 +0000\n\n"
        f"    {subject}\n\n{stat}"
    )


def test_recent_changes_are_the_newest_commits_each_under_its_own_hash():
    subjects = [f"{'Change the error of' if n > 60 else 'Tune'} {name}" for n, name in enumerate(NAMES)]
    result = seen("".join(map(commit, range(100), subjects)), "What changed recently?", "git log")
    shown = re.findall(r"(?m)^(commit \w+)\n(?:(?!commit ).*\n)*? {4}(.+)", result)
    assert len(shown) > 10
    assert shown == [(commit(n, "").split("\n")[0], subjects[n]) for n in range(len(shown))]


def test_a_commit_keeps_its_own_totals():
    subjects = ["Tune the cache", "Add coupon codes", "Drop old flags", "Mend the cart", "Sort rows", "Start"]
    output = "".join(commit(n, subject, 9 + n % 3) for n, subject in enumerate(subjects))
    result = seen(output, "how big was the coupon commit", "git log --stat", budget=130)
    assert re.search(r"Add coupon codes\n(\[.*\n)? 10 files changed, 49 insertions\(\+\)", result)


@pytest.mark.parametrize("question", ["Commit my work", "which modules are modified"])
def test_a_status_keeps_its_branch(question):
    files = "".join(f"\tmodified:   src/{name}/module_{n}.py\n" for name in NAMES for n in range(4))
    output = f"On branch coupons\nChanges not staged for commit:\n{files}\nUntracked files:\n\tnotes.txt\n"
    assert seen(output, question, "git status").startswith("On branch coupons\n")


def test_the_one_destroyed_resource_of_a_plan_is_named():
    def resource(address, action, sign):
        kind, name = address.split(".")
        fields = f'        id   = "i-{name}"\n      {sign} tags = "old" -> "new"\n'
        return f'  # {address} will be {action}\n  {sign} resource "{kind}" "{name}" {{\n{fields}    }}\n\n'

    resources = [resource(f"aws_instance.{name}", "updated in-place", "~") for name in NAMES[:28]]
    resources.insert(14, resource("aws_db_instance.ledger", "destroyed", "-"))
    totals = "Plan: 0 to add, 28 to change, 1 to destroy."
    output = f"Terraform will perform the following actions:\n\n{''.join(resources)}{totals}\n"
    result = seen(output, "is this plan safe to apply", "terraform plan", budget=250)
    assert "aws_db_instance.ledger will be destroyed" in result and totals in result


def test_quoted_source_stands_under_its_own_diagnostic():
    output = "".join(
        f"F841 Variable is never used\n  --> src/m{n}.py:{n + 1}:5\n   |\n"
        f"{n + 1:<2} |     {name} = 1\n   |     ^^^\n\n"
        for n, name in enumerate(NAMES[:90])
    )
    result = compress(output + "Found 90 errors.\n", "maple_nut", budget=120)
    assert result.kind == "log" and result.text.endswith("Found 90 errors.")
    assert "never used\n  --> src/m75.py:76:5\n   |\n76 |     maple_nut = 1" in result.text


def test_a_failure_with_no_error_word_comes_with_its_step():
    def step(command, lines, status):
        return [f"$ {command}", *lines, f'The command "{command}" exited with {status}.']

    fetched = [f"Fetching {name} 1.{n}.0" for n, name in enumerate(NAMES)]
    offence = "app/cart.rb:12:81: C: Line is too long. [95/80]"
    lines = step("bundle install", fetched, 0) + step("rubocop", [*fetched[:50], offence], 1)
    text = compress("\n".join(lines + step("upload", fetched, 0)), "why did the build fail", budget=150).text
    assert text.index("$ rubocop") < text.index(offence)


def test_a_listing_of_blank_lines_has_no_failure_to_find():
    assert not compress("\n".join(numbered("\n" * 25, "{:4}\t{}")), "why", budget=9, kind="log").spans


def test_the_words_that_frame_a_request_can_still_be_searched_for():
    jobs = [f"{name}:\n  image: base\n  retries: 2\n" for name in [*NAMES[:70], "test_job", *NAMES[70:]]]
    assert "test_job:" in compress("".join(jobs), "the test job", budget=60).text


def test_a_count_of_failures_is_told_from_a_count_of_none():
    lines = [f"10:00:00 suite {n} ended with {3 * (n == 170)} errors" for n in range(18 * 18)]
    assert lines[170] in compress("\n".join(lines), "what went wrong", budget=100).text


@pytest.mark.parametrize("budget", [0, 5, 30, 80])
def test_a_deep_indent_gives_a_result(budget):
    text = "".join(f"line {n}\n" for n in range(20)) + " " * 300 + "x"
    assert compress(text, "x", budget=budget).tokens_after <= budget


@pytest.mark.parametrize(
    ("before", "after"), [("HTTP/1.1 200 OK\nServer: x\n\n", ""), ("```json\n", "\n```")]
)
def test_framed_json_is_json_at_any_budget(before, after):
    text = before + json.dumps(samples.bins(), indent=1) + after
    assert {compress(text, "bin-7", budget=budget).kind for budget in (100, 100_000)} == {"json"}


def build_log():
    lines = [f"compiling m{n}.c ok" for n in range(900)]
    lines[100], lines[700] = "m100.c:3: error: no type for x", "m700.c:9: error: y is undeclared"
    return "\n".join(lines)


def job_log():
    lines = [f"INFO step {n} is done" for n in range(100)]
    return "\n".join([*lines[:50], "FATAL licence server unreachable", *lines[50:]])


@pytest.mark.parametrize(
    ("inner", "query", "budget", "wanted"),
    [
        (build_log(), "Fix the build errors", 200, ["error: no type for x", "error: y is undeclared"]),
        (job_log(), "why did the job fail", 150, ["FATAL licence server unreachable"]),
        (samples.diff(), "keepalive", 200, ["+++ b/pkg/mod31.py", "-    wait = 1\n+    keepalive = True"]),
        (samples.module(), "parse due date", 200, [samples.PARSE_DUE_DATE]),
    ],
    ids=["build", "job", "diff", "code"],
)
def test_a_format_inside_a_json_string_is_cut_as_itself(inner, query, budget, wanted):
    text = json.dumps({"exit_code": 1, "stdout": inner}, indent=2)
    result = compress(text, query, budget=budget)
    for piece in wanted:
        assert piece in json.loads(result.text)["stdout"]
        assert any(json.dumps(piece)[1:-1] in text[start:end] for start, end in result.spans)


def test_a_word_that_holds_a_failure_word_asks_for_no_failures():
    def cut(meal):
        rows = [f"{n},{'ERROR' if n % 17 == 16 else 'ok'},done" for n in range(53)]
        text = "\n".join(["id,event,state", *rows, f"777,{meal} in the garden,Saturday"])
        return compress(text, f"when is {meal} in the garden", budget=90).text

    assert "777,breakfast" in cut("breakfast")
    assert cut("breakfast").count("ERROR") <= cut("lunch").count("ERROR")


@pytest.mark.parametrize("escaped", [False, True])
def test_a_key_like_the_marker_is_not_written_twice(escaped):
    text = json.dumps({"…": "kettle", **dict.fromkeys(NAMES, 1)}, ensure_ascii=escaped)
    pairs = json.loads(compress(text, "kettle", budget=40).text, object_pairs_hook=list)
    assert ("…", "kettle") in pairs and len(dict(pairs)) == len(pairs) > 1


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(f"{n} Clause on {part} {'.' * 60} {n + 2}" for n, part in enumerate(PARTS)),
        "\n".join(
            f"1.2.{n} “{part}” means any {part} that is sold by the Supplier(s);"
            for n, part in enumerate(PARTS)
        ),
        "A study of gears\n\nhttps://example.com/pmc/articles/77/\n\nDate: 2014-08-07\nDOI: 10.3390/v6083055",
        "Call the function below to see how it all works.\n\n    def run():\n        return 1\n\n" * 3,
        "40-yard dash\nHe ran it. Nobody has been as fast since",
    ],
)
def test_a_document_is_not_taken_for_a_log_or_code(text):
    assert compress(text, budget=10).kind in ("prose", "table")


_CHANGES = st.lists(st.tuples(st.integers(0, 3), st.integers(1, 16)), min_size=1, max_size=4)


@given(
    st.lists(_CHANGES, min_size=1, max_size=5), st.sampled_from(["", "old 0 2", "new"]), st.integers(20, 500)
)
def test_no_removed_line_comes_without_its_added_line(files, query, budget):
    def body(number, changes):
        lines = ["@@ -1,9 +1,9 @@", " ```python"]
        for place, (unchanged, size) in enumerate(changes):
            ids = [f"{number} {place} {line}" for line in range(size)]
            lines += [
                *(f"-old {id}" for id in ids),
                *(f"+new {id}" for id in ids),
                *[" ```"] * (unchanged + 1),
            ]
        return "\n".join(lines)

    text = "".join(changed_file(f"f{n}.md", body(n, changes)) for n, changes in enumerate(files))
    result = compress(text, query, budget=budget)
    assert result.kind == "diff"
    assert re.findall(r"(?m)^-old (.+)", result.text) == re.findall(r"(?m)^\+new (.+)", result.text)


_LINES = st.sampled_from(
    [
        *failed_test("a").split("\n")[:12], *commit(1, "Tune", 2).split("\n"), *hunk("a").split("\n"),
        *["--- a", "+++ b", "diff --git a b", "E   boom", "  --> a.rs:1:2", "3 | x", "$ make"],
        *["class A {", "}", "def f(", "):", '"""', "@x", " " * 300 + "x", "\tat A.b(A.java:1)"],
        *["10:00:01 ERROR é😀 7", "\x1b[31mred\x1b[0m\r", "1%\r2%", "Traceback (most recent call last):"],
        *["2 failed", "", "```", "[a]", "a = 1", "{}"],
    ]
)  # fmt: skip
_WRAPPINGS = {
    "listing": lambda text: "\n".join(numbered(text, "{:4}\t{}")),
    "json": lambda text: json.dumps({"id": 1, "out": [text]}, indent=1),
    "json lines": lambda text: "\n".join(json.dumps({"line": line}) for line in text.split("\n")),
    "fence": lambda text: f"Output:\n```\n{text}\n```",
    "diff": lambda text: changed_file("a", "@@ -1 +1 @@\n+" + text.replace("\n", "\n+")),
    "history": lambda text: commit(0, "Start") + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
}


@given(
    st.lists(_LINES | st.text(max_size=12), min_size=1, max_size=40),
    st.sampled_from([1, 3, 25]),
    st.lists(st.sampled_from(list(_WRAPPINGS)), max_size=3),
    st.sampled_from([None, None, "log", "code", "diff"]),
    st.sampled_from(["", "why did it fail", "boom 7", "f"]),
    st.integers(0, 400),
)
def test_any_nesting_fits_and_its_spans_are_in_order(lines, copies, wrappings, kind, query, budget):
    text = "\n".join(lines * copies)
    for name in wrappings:
        text = _WRAPPINGS[name](text)
    result = compress(text, query, budget=budget, kind=kind)
    edges = [edge for span in result.spans for edge in span]
    assert result.tokens_after <= budget and edges == sorted(edges) and min(edges, default=0) >= 0
    assert max(edges, default=0) <= len(text)
    if "\r" not in text and "\x1b" not in text and "\ufeff" not in text and "{" not in text:
        assert all(text[start:end].strip() in result.text for start, end in result.spans)
    if "boom" in result.text:
        assert any("boom" in text[start:end] for start, end in result.spans)
    if wrappings[-1:] == ["json"] and not kind and result.text:
        json.loads(result.text)


@pytest.mark.parametrize(
    "record", ['{{"n": {}}}', '{{"n": {}, "note": "\\ud83d\\ude00\\\\\\n\\u00e9 and so on"}}']
)
def test_spans_are_right_far_into_json_lines(record):
    text = "\n".join(map(record.format, range(40_000)))
    result = compress(text, "39123", budget=60)
    assert [text[start:end] for start, end in result.spans] == [record.format(39123)]


_BOUNDED = """
import resource, sys
from ctx_integrations import compress
opening, unit, closing = sys.argv[1:]
text = opening + unit * (12_000_000 // len(unit)) + closing
compress(opening + unit * 400 + closing, "why did order 7 fail", budget=100)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 100_000_000 + 11 * len(text), -1))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
print(compress(text, "why did order 7 fail", budget=300).kind)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("kind", "opening", "unit", "closing"),
    [
        ("json", "[", "7,[],{},", "1]"),
        ("json", "[", "[1," * 190 + "1" + "]" * 190 + ",", "1]"),
        ("json", "", "{}\n", ""),
        ("json", '{"a":"', '\\n\\u00e9\\"', '"}'),
        ("log", "INFO a\n" * 200, "INFO\n", ""),
        ("log", "", "ERROR order 7 failed 1 2 3\n", ""),
        ("diff", "--- a\n+++ b\n", "@@ -1 +1 @@\n-a\n+b\n", ""),
        ("code", "", "const order = count(depot);\n", ""),
    ],
    ids=["tiny values", "nests", "json lines", "escapes", "short lines", "errors", "hunks", "statements"],
)
def test_the_worst_inputs_stay_under_a_cap_on_memory_and_time(kind, opening, unit, closing):
    done = subprocess.run(
        [sys.executable, "-c", _BOUNDED, opening, unit, closing], capture_output=True, text=True
    )
    assert done.stdout.strip() == kind, done.stderr
