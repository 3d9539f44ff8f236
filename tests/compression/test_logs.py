import pytest

from ctx_integrations import compress

from . import samples
from .documents import NAMES
from .samples import restored


def test_kept_lines_and_gaps_cover_every_line():
    text = samples.settings()
    result = compress(text, "mail relay port", budget=120)
    assert "mail.relay.port = 2525" in result.text.split("\n")
    assert restored(result.text, text) == text


def test_a_failure_its_details_and_the_tail_stay_with_no_word_in_common():
    result = compress(samples.passing_run(), "why is the build red", budget=150)
    assert "✗ totals add up\nwant 12\ngot 11" in result.text
    assert result.text.endswith("3000 passed, 1 not")


def test_each_query_gets_its_own_lines():
    log = samples.service_log()
    failure, request = (
        compress(log, query, budget=70).text
        for query in ("why did the deploy fail", "which worker handled request 4471")
    )
    assert "deploy aborted" in failure and "4471" not in failure
    assert "worker-7 handled request 4471" in request and "deploy aborted" not in request


def test_a_lookup_by_id_is_not_padded_with_lines_about_other_ids():
    lines = [f"10:{n // 60:02}:{n % 60:02} INFO parcel {7000 + n} left the depot" for n in range(900)]
    lines[300] = "10:05:00 WARN parcel 7300 was damp"
    lines[-1] = "10:14:59 INFO parcel 7899 came back unopened"
    kept = compress("\n".join(lines), "what happened to parcel 7512", budget=300).text
    assert [line for line in kept.split("\n") if "parcel" in line] == [lines[512]]


def test_a_java_trace_stays_with_its_error():
    lines = samples.service_log().split("\n")
    assert "\n".join(lines[700:704]) in compress("\n".join(lines), "why did the deploy fail", budget=150).text


@pytest.mark.parametrize("query", ["what went wrong", "KeyError", "lookup_rate"])
@pytest.mark.parametrize("prefix", ["", "2026-03-01T10:00:00.1234567Z "])
def test_a_python_trace_stays_whole(query, prefix):
    trace = [
        "Traceback (most recent call last):",
        '  File "tax.py", line 9, in total',
        "    return lookup_rate(code)",
        "KeyError: 'PT'",
    ]
    lines = [f"step {n} done" for n in range(400)]
    lines[200:200] = trace
    result = compress("\n".join(prefix + line for line in lines), query, budget=260)
    assert "\n".join(prefix + line for line in trace) in result.text


def test_colours_crlf_and_redraws_cost_nothing():
    clean = samples.service_log()
    noisy = "".join(f"10%\r55%\r\x1b[2K\x1b[32m{line}\x1b[0m\r\n" for line in clean.splitlines())
    for query in ("why did the deploy fail", "request 4471"):
        assert compress(noisy, query, budget=200).text == compress(clean, query, budget=200).text


@pytest.mark.parametrize("first_end", ["\r\n", "\n"])
def test_spans_count_the_carriage_returns(first_end):
    text = "start" + first_end + samples.service_log().replace("\n", "\r\n")
    spans = compress(text, "request 4471", budget=60).spans
    assert "2026-03-01 10:07:51 INFO worker-7 handled request 4471" in [
        text[start:end] for start, end in spans
    ]


def test_spans_point_into_the_text_as_it_was_given():
    noisy = "\ufeff" + "".join(f"\x1b[32m{line}\x1b[0m\r\n" for line in samples.service_log().splitlines())
    (start, end), *_ = compress(noisy, "request 4471", budget=50).spans
    assert noisy[start:end] == "\x1b[32m2026-03-01 10:07:51 INFO worker-7 handled request 4471\x1b[0m"


@pytest.mark.parametrize("numbered", [False, True])
def test_repeats_fold_into_a_count_and_leave_room_for_a_rare_line(numbered):
    lines = [f"10:00:{n % 60:02} ERROR connection refused, attempt {n * numbered}" for n in range(1000)]
    lines[600] = "10:00:00 NOTICE certificate rotated"
    result = compress("\n".join(lines), "connection errors", budget=160)
    shown = result.text.count("connection refused")
    assert "certificate rotated" in result.text
    assert shown <= 3
    assert f"{999 - shown} more like the line above" in result.text


def test_repeats_that_the_query_asks_for_fill_the_budget():
    result = compress(samples.service_log(), "what did worker-3 handle", budget=600)
    assert result.text.count("worker-3 ") > 8


def test_an_exact_identifier_beats_its_parts():
    lines = [f"INFO retry count max {n} for max retry queue" for n in range(300)]
    lines[150] = "INFO set maxRetryCount to 9"
    assert "set maxRetryCount to 9" in compress("\n".join(lines), "maxRetryCount", budget=40).text


def test_a_number_is_matched_with_its_label():
    log = "\n".join(f"INFO finished task {n % 30}.0 in stage {n // 30}.0" for n in range(900))
    assert "task 5.0 in stage 12.0" in compress(log, "task 5.0 of stage 12.0", budget=50).text


def test_words_that_only_look_like_failures_lose_to_a_real_one():
    lookalikes = [
        "0 errors",
        "failures: 0",
        "copied src/errors/index.js",
        "✓ throws an Error",
        "failOnError=on",
    ]
    lines = [
        f"{word} {'abcdefghijklmnopqrstuvwxyz'[n % 26] * (n // 26 + 1)}"
        for n in range(100)
        for word in lookalikes
    ]
    lines[100] = "permission denied on the socket"
    assert "permission denied" in compress("\n".join([*lines, "done"]), "why", budget=45, kind="log").text


def test_an_indented_line_keeps_the_record_it_belongs_to():
    text = "\n".join(f"- name: svc{n}\n  env:\n    PORT: {8000 + n}" for n in range(100))
    assert "- name: svc42\n  env:\n    PORT: 8042" in compress(text, "who listens on 8042", budget=60).text


def test_a_setting_keeps_its_section():
    text = "\n".join(
        f"[host{n}]\n" + "".join(f"option_{k} = {n * 100 + k}\n" for k in range(20)) for n in range(30)
    )
    lines = compress(text, "1712", budget=70).text.split("\n")
    assert lines.index("[host17]") < lines.index("option_12 = 1712")


def test_grouped_grep_output_keeps_the_file_name():
    text = "\n".join(
        f"src/m{n}.py\n" + "".join(f"{k}:total = limit_{n}_{k}\n" for k in range(1, 20)) for n in range(30)
    )
    lines = compress(text, "limit_21_15", budget=70).text.split("\n")
    assert lines.index("src/m21.py") < lines.index("15:total = limit_21_15")


def test_a_diff_keeps_file_and_hunk_headers():
    text = samples.diff()
    result = compress(text, "keepalive", budget=140)
    assert "+++ b/pkg/mod31.py" in result.text
    assert "@@ def connect():\n     start()\n-    wait = 1\n+    keepalive = True" in result.text
    assert restored(result.text, text) == text.rstrip("\n")


def test_a_line_larger_than_the_budget_gives_a_marked_window():
    line = "filler words " * 2000 + "the valve code is 7731 " + "filler words " * 2000
    text = compress(f"start\n{line}\nend", "valve code", budget=80, kind="log").text
    window = next(line for line in text.split("\n") if "the valve code is 7731" in line)
    assert window.startswith("…") and window.endswith("…")


def test_a_line_whose_number_stands_out_is_not_folded_away():
    lines = [
        f"10:{n // 60:02}:{n % 60:02} INFO GET /health status=200 took {10 + n % 30}ms" for n in range(900)
    ]
    lines[300], lines[500] = lines[300].replace("=200", "=503"), lines[500].replace("took ", "took 90")
    text = compress("\n".join(lines), "which requests failed or were slow", budget=160).text
    assert lines[300] in text and lines[500] in text


@pytest.mark.parametrize(
    "record",
    [
        '[[package]]\nname = "{}"\nsource = "local"\nversion = "{}"\n',
        "metadata:\n  name: {}\nspec:\n  version: {}\n---",
        "<tr>\n<td>{}</td>\n<td>{}</td>\n</tr>",
        "commit 1a2b\nAuthor: user{1}\nDate: today\n\n    Tune {0}\n",
    ],
)
def test_a_match_brings_the_rest_of_its_record_and_no_other_value_for_it(record):
    records = [record.format("kettle" if n == 150 else f"part{n}", 7000 + n) for n in range(300)]
    text = compress("\n".join(records), "kettle", budget=300).text
    assert "7150" in text and "7299" not in text and "more like" not in text


def test_equal_fields_of_two_records_both_stay():
    text = "\n".join(f"svc{n}:\n  deploy:\n    replicas: 3" for n in range(200))
    output = compress(text, "replicas of svc40 and svc90", budget=200).text
    assert all(f"svc{n}:\n  deploy:\n    replicas: 3" in output for n in (40, 90))


def test_each_of_a_few_equal_events_keeps_its_time():
    lines = samples.service_log().split("\n")
    for hour in (1, 3, 6):
        lines[hour * 100] = f"2026-03-01 0{hour}:00:00 NOTICE cache flushed"
    assert (
        compress("\n".join(lines), "when was the cache flushed", budget=200).text.count("cache flushed") == 3
    )


def test_a_failure_report_runs_across_its_blank_lines():
    report = "FAIL cart\n  adds tax\n\n    Expected: 12\n    Received: 11\n\n      at cart.js:9"
    passing = "PASS basket\n" * 200
    assert report in compress(f"{passing}{report}\n{passing}", "why", budget=120).text


@pytest.mark.parametrize("frame", ["```\n{}```", "--- expected\n+++ actual\n@@ -1 +1 @@\n-a\n+b\n{}"])
def test_a_fence_or_one_hunk_does_not_hide_that_it_is_a_log(frame):
    result = compress(frame.format(samples.service_log()), "why did it stop", budget=120)
    assert result.kind == "log" and "deploy aborted" in result.text


def test_a_hunk_of_a_commit_keeps_its_author_and_subject():
    header = "commit 1a2b3c4d\nAuthor: Build Bot\nDate:   today\n\n    Tune the pool"
    assert header in compress(f"{header}\n\n{samples.diff()}", "keepalive", budget=170).text


def test_a_logged_message_brings_the_traceback_under_it():
    report = [
        "ERROR could not price the kettle",
        "Traceback (most recent call last):",
        '  File "tax.py", line 9, in total',
        "KeyError: 'PT'",
    ]
    lines = samples.service_log().split("\n")
    lines[200:200] = report
    assert "\n".join(report) in compress("\n".join(lines), "kettle", budget=90).text


def test_a_well_answered_question_leaves_the_rest_of_the_budget_unspent():
    lines = [f"10:00:00 INFO {name} took {n} ms" for n in range(30) for name in NAMES[:40]]
    lines[600] = "10:00:00 INFO certificate rotated"
    text = compress("\n".join(lines), "certificate", budget=2000).text
    assert "certificate rotated" in text and text.count("INFO") < 10


def test_matches_leave_room_for_the_failure_that_was_asked_about():
    lines = [f"10:00:00 INFO served page {n}" for n in range(3000)]
    lines[100:108] = [f"10:00:00 INFO nightly import read {name}" for name in NAMES[:8]]
    lines[900] = "10:00:00 FATAL disk full"
    assert "disk full" in compress("\n".join(lines), "why did the nightly import fail", budget=120).text


def test_a_linters_finding_is_a_failure_with_no_error_word():
    lines = [f"10:00:00 INFO checked {name}" for name in NAMES] * 8
    lines[300] = "src/cart.py:12:80: E501 line too long"
    assert "E501" in compress("\n".join(lines), "why did the build fail", budget=80).text


def test_a_short_first_line_stays_beside_many_matches():
    files = "".join(f"\tmodified:   src/{name}/cart.py\n" for name in NAMES)
    text = compress(f"On branch coupons\nChanges not staged for commit:\n{files}", "oak", budget=70).text
    assert text.startswith("On branch coupons\n") and "src/oak" in text


@pytest.mark.parametrize(("heading", "line"), [("[{}]", "{} = {}"), ("{}:", "  {}: {}")])
def test_a_heading_far_above_still_comes_with_its_line(heading, line):
    lines = []
    for place, name in enumerate(["north", "south"]):
        lines += [
            heading.format(name),
            *(line.format(f"key{n}", 7000 + 1000 * place + n) for n in range(900)),
        ]
    kept = compress("\n".join(lines), "7001 8800", budget=120).text.split("\n")
    assert kept.index(heading.format("south")) < kept.index(line.format("key800", 8800))


def test_a_small_table_does_not_hide_that_it_is_a_log():
    table = "| file | covered |\n|---|---|\n| cart.py | 91 |\n| tax.py | 80 |\n\n"
    assert compress(table + samples.service_log(), budget=100).kind == "log"


def test_equal_lines_are_kept_once_and_counted():
    lines = [f"10:{n // 60:02}:{n % 60:02} INFO step {n} done" for n in range(600)]
    lines[20:580:40] = ["relay offline, retrying"] * 14
    kept = compress("\n".join(lines), "relay", budget=120).text
    assert kept.count("relay offline") == 1 and "13 more like the line above" in kept
