import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from ctx_integrations import compress, estimate_tokens, limits
from ctx_integrations.display.markup import page
from tests.display.samples import FAILURE, LOG, QUESTION, log_lines

COMMAND = [sys.executable, "-m", "ctx_integrations"]
ASCII_ONLY = {**os.environ, "LC_ALL": "C", "PYTHONIOENCODING": "ascii", "PYTHONUTF8": "0"}
POLICY = "".join(f"Glaze {n} is mixed by weight. " for n in range(50)) + "A failed payment is retried twice."


def test_kept_text_goes_out_and_one_line_of_savings_to_the_side(run):
    result = compress(LOG, QUESTION, budget=300)
    status, out, err = run(QUESTION, "shop.log", "--budget", "300")
    assert (status, out) == (0, result.text)
    assert err == f"{result.tokens_before:,} -> {result.tokens_after} tokens, 99% cut (read as log)\n"


def test_options_may_stand_between_the_question_and_the_files(run):
    assert run(QUESTION, "-b", "300", "shop.log") == run(QUESTION, "shop.log", "--budget", "300")


def test_piped_text_that_fits_comes_back_byte_for_byte_in_any_locale():
    text = "\ufeff退款 café\r\nno line end".encode()
    done = subprocess.run([*COMMAND, "refund"], input=text, capture_output=True, env=ASCII_ONLY)
    assert (done.returncode, done.stdout) == (0, text)
    assert b"nothing cut" in done.stderr and done.stderr.count(b"\n") == 1


def test_a_question_and_a_file_name_keep_their_letters_in_an_ascii_locale(tmp_path):
    (tmp_path / "München.txt").write_bytes(f"{POLICY} Köln has a kiln. {POLICY}".encode())
    done = subprocess.run([*COMMAND, "Köln", tmp_path, "-b", "70"], capture_output=True, env=ASCII_ONLY)
    assert "München.txt <==" in done.stdout.decode() and "Köln has a kiln." in done.stdout.decode()


def test_savings_start_their_own_line_where_both_streams_meet():
    done = subprocess.run(
        [*COMMAND, "kiln", "-"], input=b"kiln", stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    assert done.stdout.splitlines()[0] == b"kiln"


def test_a_reader_that_leaves_early_is_no_error():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "kiln"], **pipes) as process:
        process.stdout.close()
        assert process.communicate(b"kiln")[1] == b""
    assert process.returncode == 0


@pytest.mark.parametrize("others", [[], ["notes.txt"]])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_spans_are_offsets_into_the_file(run, line_end, others):
    text = line_end.join(["démarrage 退", *log_lines()]) + line_end
    Path("shop.log").write_bytes(text.encode())
    Path("notes.txt").write_text("Glaze is mixed by weight.")
    report = json.loads(run(QUESTION, "shop.log", *others, "--budget", "300", "--json")[1])
    kept = [text[start:end] for start, end in report["files"][0]["spans"]]
    assert any(line_end.join(FAILURE) in piece for piece in kept)
    assert {line for piece in kept for line in piece.splitlines()} <= {*report["text"].split("\n")} & {
        *text.splitlines()
    }
    assert report["tokens_after"] == estimate_tokens(report["text"]) <= report["budget"] == 300
    assert others or (report["kind"], report["spans"]) == ("log", report["files"][0]["spans"])


@pytest.mark.parametrize("budget", [0, 10, 60, 300])
def test_several_files_share_the_budget_with_their_names(run, budget):
    Path("policy.md").write_text("Glaze is mixed by weight. " * 50 + "A failed payment is retried twice.")
    Path("empty").touch()
    status, out, err = run(QUESTION, "shop.log", "empty", "policy.md", "shop.log", "--budget", str(budget))
    assert status == 0 and estimate_tokens(out) <= budget
    assert f"kept from {out.count('==> ')} of 3 files" in err
    if budget == 300:
        log, policy = out.split("\n\n==> policy.md <==\n")
        assert log.startswith("==> shop.log <==\n") and FAILURE[1] in log and "retried twice" in policy


def test_enough_stops_before_the_budget_is_full(run):
    Path("policy.md").write_text(POLICY)
    whole, early = (
        run("Is a failed payment retried?", "policy.md", *more)[1] for more in ([], ["--enough", "0.8"])
    )
    assert whole == POLICY and "retried twice" in early and len(early) < len(whole) / 2


def test_keep_whole_drops_a_file_and_does_not_cut_it(run):
    Path("policy.md").write_text(POLICY)
    arguments = QUESTION, "shop.log", "policy.md", "-b", "900"
    assert "==> shop.log" in run(*arguments)[1]
    assert run(*arguments, "--keep-whole", "all")[1] == f"==> policy.md <==\n{POLICY}"


def test_kind_holds_for_every_file(run):
    for name in "a.html", "b.html":
        Path(name).write_text(f"<html><body>\n<p>{name} payment failed</p>\n" + "<p>Glaze.</p>\n" * 200)
    arguments = QUESTION, "a.html", "b.html", "-b", "100"
    assert "<p>" not in run(*arguments)[1] and "<p>b.html" in run(*arguments, "--kind", "code")[1]


def test_the_page_is_the_notebooks_drawing(run):
    for _ in range(2):
        status, out, _ = run(QUESTION, "shop.log", "--budget", "300", "--html", "cut.html")
    result = compress(LOG, QUESTION, budget=300)
    assert (status, out) == (0, result.text)
    assert Path("cut.html").read_text(encoding="utf-8") == page(result._repr_html_(), QUESTION)


def test_another_encoding_is_read_when_named(run):
    Path("old.txt").write_bytes("café".encode("utf-16"))
    assert run("cafe", "old.txt", "--encoding", "utf-16")[:2] == (0, "café")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["shop.log", "gone.log"], "gone.log: No such file"),
        (["two\nlines"], r"'two\nlines': No such file"),
        (["folder"], "folder: "),
        (["latin.txt", "--encoding", "utf-8"], "latin.txt: not utf-8 text at byte 3"),
        (["shop.log", "--encoding", "rot13"], "no text encoding is called 'rot13'"),
        (["shop.log", "--kind", "json"], "shop.log: kind is 'json'"),
        (["shop.log", "--html", "gone/cut.html"], "cut.html: No such file"),
    ],
)
def test_a_bad_file_gets_one_line_that_names_it(run, arguments, message):
    Path("folder").mkdir()
    Path("latin.txt").write_bytes("café au lait".encode("latin-1"))
    status, out, err = run(QUESTION, *arguments)
    assert (status, out) == (1, "")
    assert message in err and err.count("\n") == 1


def test_a_file_past_the_limit_is_refused(run, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TEXT_CHARS", 1000)
    assert run(QUESTION, "shop.log") == (
        1,
        "",
        "ctx-integrations: shop.log: past the limit of 1,000 characters\n",
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["shop.log", "--budget", "-1"], "--budget must not be negative"),
        (["shop.log", "--enough", "90"], "at most 1"),
        (["shop.log", "--keep-whole", "some"], "a whole number or all"),
        (["shop.log", "--budgets", "1,2"], "go with --evaluate"),
        ([".", "--html", "page.html"], "would overwrite page.html"),
        (["--html", "shop.log", "page.html"], "would overwrite shop.log"),
        (["page.html", "--html", "./page.html"], "would overwrite page.html"),
    ],
)
def test_bad_options_change_no_file(run, arguments, message):
    Path("page.html").write_text("mine")
    status, out, err = run(QUESTION, *arguments)
    assert (status, out) == (2, "") and message in err
    assert (Path("shop.log").read_text(), Path("page.html").read_text()) == (LOG, "mine")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="no /dev/full")
def test_a_full_disk_gets_one_line():
    with open("/dev/full", "wb") as full:
        done = subprocess.run([*COMMAND, "kiln"], input=b"kiln", stdout=full, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (
        1,
        b"ctx-integrations: standard output: No space left on device\n",
    )
