"""examples/ask.py, the main job, as a user runs it."""

import runpy
import sys
from pathlib import Path

import pytest

from tests.adapters.hosts import filler
from tests.command.test_reading import about, write_pdf
from tests.support.server import ModelServer, Reply

ASK = Path(__file__).parents[2] / "examples" / "ask.py"
ANSWER = "The kiln is fired to 1240 degrees."
QUESTION = "How hot is the kiln fired?"


@pytest.fixture
def ask(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_API_KEY", "dummy-key")
    Path("notes/.git").mkdir(parents=True)
    Path("notes/.git/config").write_text("kiln fired hot, hidden")
    Path("notes/firing.md").write_text(f"{filler('zoo', 200)} {ANSWER}", encoding="utf-8-sig")
    Path("notes/shelves.txt").write_text("The kiln has four shelves.")
    Path("notes/photo.png").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(range(256)))

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["ask.py", *arguments])
        runpy.run_path(str(ASK), run_name="__main__")
        return capsys.readouterr()

    return run


def test_with_no_model_it_prints_both_prompts(ask):
    out, err = ask(QUESTION, "notes", "--budget", "100")
    _, *sections = out.split("\n=== ")
    assert [section.partition(":")[0] for section in sections] == ["langchain", "llamaindex"]
    for section in sections:
        assert ANSWER in section and QUESTION in section and "firing.md (shortened)" in section
        recalled, sent = (int(word.replace(",", "")) for word in section.split("Tokens: ")[1].split()[:3:2])
        assert sent <= 100 < 2000 < recalled
    assert "hidden" not in out and "\ufeff" not in out and "photo.png: binary data" in err


def test_a_pdf_is_cited_by_page(ask):
    write_pdf("studio.pdf", about("wheel"), f"{about('shelf')}\n{ANSWER}")
    out, _ = ask(QUESTION, "studio.pdf", "--budget", "60")
    assert out.count(ANSWER) == out.count("Source: studio.pdf, page 2 (shortened)") == 2


def test_with_a_model_it_reranks_and_answers(ask):
    with ModelServer("[1, 0]", "Very hot.", "[1, 0]", "Very hot.") as server:
        out, _ = ask(QUESTION, "notes", "--base-url", server.openai_url, "--model", "any")
    assert out.count("Very hot.") == out.count("Rerank: reranked") == 2
    assert [ANSWER in request.last_text for request in server.requests[1::2]] == [True, True]


@pytest.mark.parametrize("framework", ["langchain", "llamaindex"])
def test_a_server_that_refuses_gives_one_line(ask, framework):
    with ModelServer(Reply(status=401)) as server, pytest.raises(SystemExit, match=r"failed\..*401"):
        ask(QUESTION, "notes", "--base-url", server.openai_url, "--model", "any", "--framework", framework)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([QUESTION, "missing.txt"], "Cannot read missing.txt: No such file"),
        ([QUESTION, "notes/photo.png"], "binary data"),
        (["zebras", "notes"], "no file shares a word"),
    ],
)
def test_bad_input_names_its_cause(ask, arguments, message):
    with pytest.raises(SystemExit, match=message):
        ask(*arguments)
