"""What the command reads: the encodings that people save, PDFs and folders."""

import gzip
import json
import os
import random
import sys
from pathlib import Path

import pytest
from fpdf import FPDF
from pypdf import PdfReader

from ctx_integrations import estimate_tokens, limits
from tests.display.samples import LOG, QUESTION

ACCENTED_LOG = LOG.replace("payment declined", "José’s payment of £5 declined")
KILN = "How hot is the kiln fired?"
ANSWER = "The kiln is fired to 1240 degrees."


def write_pdf(path, *pages, password=None):
    pdf = FPDF()
    pdf.set_font("helvetica")
    if password is not None:
        pdf.set_encryption("owner", password)
    for text in pages:
        pdf.add_page()
        pdf.multi_cell(0, text=text)
    pdf.output(path)


def about(topic):
    return " ".join(f"The {topic} in room {number} is cleaned each week." for number in range(30))


@pytest.mark.parametrize(
    ("text", "encoding", "named"),
    [
        (ACCENTED_LOG, "utf-16", "utf-16"),
        (ACCENTED_LOG, "utf-16-le", "utf-16-le"),
        (LOG, "utf-16-be", "utf-16-be"),
        (ACCENTED_LOG, "utf-32", "utf-32"),
        (ACCENTED_LOG, "cp1252", "cp1252"),
        ("name;city\nJosé;São Paulo\nZoë;Köln\nSøren;Århus\n", "cp1252", "cp1252"),
        ("A devolução não é rápida, são três dias.", "latin-1", "cp1252"),
        ("Возврат денег занимает пять дней. Деньги возвращаются на карту.\n", "cp1251", "cp1251"),
        ("返金には五日かかります。支払ったカードに戻ります。\n", "shift_jis", "cp932"),
        ("退款需要五天时间。款项将退回到付款的银行卡。\n" * 3, "gbk", "gb18030"),
    ],
    ids=lambda value: ascii(value[:9]),
)
def test_another_encoding_gives_the_same_lines_and_is_named(run, text, encoding, named):
    Path("new.txt").write_bytes(text.encode())
    Path("old.txt").write_bytes(text.encode(encoding))
    _, out, err = run(QUESTION, "new.txt", "-b", "300")
    assert run(QUESTION, "old.txt", "-b", "300") == (0, out, err.replace(")", f"; {named})"))
    assert f"; old.txt: {named})" in run(QUESTION, "new.txt", "old.txt")[2]


def test_the_named_encoding_wins_over_the_guess(run):
    Path("old.txt").write_bytes("Środki wracają".encode("cp1250"))
    status, out, err = run("", "old.txt", "--encoding", "windows-1250")
    assert (status, out) == (0, "Środki wracają") and "cp1250" in err


def test_utf_8_that_is_cut_off_keeps_its_lines_and_says_where(run):
    Path("cut.txt").write_bytes("Café: 3 €".encode()[:-1])
    status, out, err = run("", "cut.txt")
    assert (status, out) == (0, "Café: 3 ") and "cut off inside a character at byte 9" in err


def test_a_log_with_a_few_nuls_is_still_text(run):
    Path("crashed.log").write_bytes(b"09:00:00 INFO packed\n\0\0\n09:00:01 INFO restarted\n")
    assert run("", "crashed.log")[1].encode() == Path("crashed.log").read_bytes()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("Price: 3 €".encode()[:-1], "cut off at byte 9"),
        ("Café".encode() + b"\xff" + " crème".encode(), "not utf-8 text at byte 5"),
        (gzip.compress(LOG.encode()), "gzip"),
        (b"PK\x03\x04\x14\x00", "zip archive"),
        (random.Random(0).randbytes(5000), "binary data"),
        (b"SQLite format 3" + bytes(4081), "binary data"),
        (b"%PDF-1.7\nand no more", "the PDF cannot be read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_whole_text_gets_one_line(run, data, message):
    Path("input").write_bytes(data)
    status, out, err = run(QUESTION, "input")
    assert (status, out, err.count("\n")) == (1, "", 1) and "input: " in err and message in err


def test_a_pdf_is_cited_by_the_page_that_a_reader_would_open(run):
    write_pdf("studio.pdf", about("wheel"), "", f"{about('shelf')} {ANSWER}")
    status, out, err = run(KILN, "studio.pdf", "-b", "40", "--json")
    report = json.loads(out)
    assert status == 0 and estimate_tokens(report["text"]) <= 40 and "no text on 1 of 3 pages" in err
    assert ANSWER in " ".join(report["text"].partition("==> studio.pdf, page 3 <==\n")[2].split())
    entry = report["files"][-1]
    page = PdfReader("studio.pdf").pages[entry["page"] - 1].extract_text()
    assert any("1240" in page[start:end] for start, end in entry["spans"])


def test_a_pdf_that_only_restricts_editing_is_read(run):
    write_pdf("studio.pdf", ANSWER, password="")
    assert ANSWER in run(KILN, "studio.pdf")[1]


@pytest.mark.parametrize(
    ("text", "password", "message"), [("", None, "run OCR"), (ANSWER, "sesame", "needs a password")]
)
def test_a_pdf_with_nothing_to_read_says_why(run, text, password, message):
    write_pdf("studio.pdf", text, password=password)
    status, _, err = run(KILN, "studio.pdf")
    assert status == 1 and message in err


def test_a_pdf_without_pypdf_names_the_extra(run, monkeypatch):
    write_pdf("studio.pdf", ANSWER)
    monkeypatch.setitem(sys.modules, "pypdf", None)
    assert "ctx-integrations[pdf]" in run(KILN, "studio.pdf")[2]


def test_a_folder_gives_its_text_files_and_pdfs_once_each(run):
    for folder in "notes/.git", "notes/node_modules", "notes/old":
        Path(folder).mkdir(parents=True)
        Path(folder, "kiln.txt").write_text(f"A kiln in {folder}.")
    write_pdf("notes/studio.pdf", ANSWER)
    Path("notes/.env").write_text("KILN=hot")
    Path("notes/photo.png").write_bytes(random.Random(0).randbytes(500))
    if hasattr(os, "mkfifo"):
        os.mkfifo("notes/pipe")
    status, out, err = run(KILN, "notes", "./notes/studio.pdf")
    labels = [Path(line).as_posix() for line in out.splitlines() if line.startswith("==> ")]
    assert (status, labels) == (0, ["==> notes/studio.pdf, page 1 <==", "==> notes/old/kiln.txt <=="])
    skipped, savings = err.splitlines()
    assert "photo.png: binary data" in skipped and "kept from 2 of 2 files" in savings


def test_many_unreadable_files_are_counted_and_not_listed(run):
    Path("photos").mkdir()
    for number in range(25):
        Path("photos", f"{number}.gz").write_bytes(gzip.compress(b""))
    status, _, err = run(KILN, "photos")
    assert (status, err.count("\n")) == (1, 12) and "skipped 15 more" in err and "holds no text" in err


def test_a_folder_past_the_limit_is_refused(run, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TEXT_CHARS", len(LOG) + 5)
    Path("second.log").write_text(ANSWER)
    assert "its files together are past the limit" in run(KILN, ".")[2]
