"""The `ctx-integrations` command: cut files or standard input to a budget."""

import argparse
import json
import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, get_args

from .compression import Compressed, Packed, compress
from .compression.api import SEPARATOR, pack_framed
from .compression.results import Kind
from .display.cuts import savings
from .display.markup import page
from .lexical import estimate_tokens
from .limits import MAX_TEXT_CHARS
from .passage import Passage
from .pipeline.settings import DEFAULT_BUDGET

_COMMAND = "ctx-integrations"
_STANDARD_INPUT = "-"


def main(argv: Sequence[str] | None = None) -> int:
    options = _options(argv)
    try:
        inputs = [Passage(_read(file, options.encoding), id=_name(file)) for file in options.files]
        result, report = _cut_one(inputs[0], options) if len(inputs) == 1 else _cut_several(inputs, options)
        if options.html:
            _write_page(options.html, page(result._repr_html_(), options.question or _COMMAND))
    except ValueError as error:
        print(f"{_COMMAND}: {error}", file=sys.stderr)
        return 1
    report |= {
        "budget": options.budget,
        "tokens_before": result.tokens_before,
        "tokens_after": result.tokens_after,
    }
    output = json.dumps(report, ensure_ascii=False) + "\n" if options.json else report["text"]
    try:
        # A stream of our own, so that neither the locale nor Windows changes the bytes.
        with open(sys.stdout.fileno(), "wb", closefd=False) as stream:
            stream.write(output.encode("utf-8", "backslashreplace"))
    except BrokenPipeError:  # the reader, such as `head`, has all that it wants
        return 0
    # The output gets no line end that the budget did not count, so on a terminal the savings bring one.
    shares_a_line = output[-1:] not in "\n" and os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno())
    print("\n" * shares_a_line + _savings_line(result), file=sys.stderr)
    return 0


def _options(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog=_COMMAND,
        description="Cut text to a token budget, keeping what answers a question. "
        "The kept text goes to standard output, and the savings to standard error.",
    )
    add = parser.add_argument
    add("question", metavar="QUESTION", help='what the text should answer; with "", its shape alone decides')
    add("files", metavar="FILE", nargs="*", default=[], help="what to read; none, or -, is standard input")
    add(
        "-b",
        "--budget",
        metavar="N",
        type=int,
        default=DEFAULT_BUDGET,
        help="most tokens (default: %(default)s)",
    )
    add("--json", action="store_true", help="print the kept text with its spans and counts, as JSON")
    add("--html", metavar="FILE", type=Path, help="also write a page that shows what was cut")
    add("--kind", choices=get_args(Kind), help="the format of a single input (default: told from the text)")
    add("--encoding", default="utf-8", help="the encoding of the input (default: %(default)s)")
    add("--version", action="version", version=f"%(prog)s {version(_COMMAND)}")
    options = parser.parse_intermixed_args(argv)
    if not options.files and os.isatty(0):
        parser.error("give a FILE after the QUESTION, or pipe text in")
    options.files = list(dict.fromkeys(options.files)) or [_STANDARD_INPUT]
    if options.budget < 0:
        parser.error(f"--budget must not be negative, not {options.budget}")
    if options.kind and len(options.files) > 1:
        parser.error("--kind takes a single input")
    if options.html and _holds_other_data(options.html, options.files):
        parser.error(
            f"--html would overwrite {options.html}: name a new file, or an .html file that is no input"
        )
    return options


def _holds_other_data(target: Path, files: list[str]) -> bool:
    """Guards against `--html *.log`, which reads like a switch and names the first log as the page."""
    if not os.path.isfile(target) or not target.stat().st_size:
        return False
    is_input = any(os.path.exists(file) and target.samefile(file) for file in files)
    return is_input or target.suffix.lower() not in (".html", ".htm")


def _name(file: str) -> str:
    if file == _STANDARD_INPUT:
        return "standard input"
    return file if file.isprintable() and file else repr(file)


def _read(file: str, encoding: str) -> str:
    is_piped = file == _STANDARD_INPUT
    try:
        # Line ends stay as they are, so that spans are offsets into the file's own text.
        with open(0 if is_piped else file, encoding=encoding, newline="", closefd=not is_piped) as stream:
            text = stream.read(MAX_TEXT_CHARS + 1)
    except OSError as error:
        raise ValueError(f"{_name(file)}: {error.strerror}") from error
    except UnicodeError as error:
        raise ValueError(f"{_name(file)}: not {encoding} text; if it is text, name its --encoding") from error
    except LookupError as error:
        raise ValueError(f"--encoding: no text encoding is called {encoding!r}") from error
    if len(text) > MAX_TEXT_CHARS:
        raise ValueError(f"{_name(file)}: past the limit of {MAX_TEXT_CHARS:,} characters")
    return text


def _cut_one(file: Passage, options: argparse.Namespace) -> tuple[Compressed, dict[str, Any]]:
    try:
        result = compress(file.text, options.question, budget=options.budget, kind=options.kind)
    except ValueError as error:
        raise ValueError(f"{file.id}: {error}") from error
    files = [{"name": file.id, "spans": result.spans}]
    return result, {"text": result.text, "kind": result.kind, "spans": result.spans, "files": files}


def _cut_several(inputs: list[Passage], options: argparse.Namespace) -> tuple[Packed, dict[str, Any]]:
    def under_name(position: int, text: str) -> str:
        return f"==> {inputs[position].id} <==\n{text}"

    result = pack_framed(
        inputs,
        options.question,
        budget=options.budget,
        count_tokens=estimate_tokens,
        ranked=False,
        frame=under_name,
    )
    kept = zip(result.positions, result.passages, strict=True)
    named = [replace(passage, text=under_name(position, passage.text)) for position, passage in kept]
    return replace(result, passages=named), {
        "text": SEPARATOR.join(passage.text for passage in named),
        "files": [
            {"name": file.id, "spans": spans} for file, spans in zip(inputs, result.spans, strict=True)
        ],
    }


def _write_page(target: Path, markup: str) -> None:
    try:
        target.write_text(markup, encoding="utf-8")
    except OSError as error:
        raise ValueError(f"{_name(str(target))}: {error.strerror}") from error


def _savings_line(result: Compressed | Packed) -> str:
    if isinstance(result, Compressed):
        fact = f"read as {result.kind}"
    else:
        fact = f"kept from {len(result.passages):,} of {len(result.inputs):,} files"
    # Plain ASCII, which every console can show.
    return f"{savings(result.tokens_before, result.tokens_after).replace('→', '->')} ({fact})"
