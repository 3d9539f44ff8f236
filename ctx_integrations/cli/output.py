"""The command's three outputs: the result, a line for the user, and a page."""

import json
import os
import sys
from pathlib import Path
from typing import Any

from ..display.markup import page
from ..reading.files import name_of


def write_result(text: str) -> None:
    if sys.stdout is None:
        raise ValueError("standard output is closed")
    try:
        # A stream of our own, so that neither the locale nor Windows changes the bytes.
        with open(sys.stdout.fileno(), "wb", closefd=False) as stream:
            stream.write(text.encode("utf-8", "backslashreplace"))
    except BrokenPipeError:
        raise
    except OSError as error:
        raise ValueError(f"standard output: {error.strerror}") from error


def as_json(report: dict[str, Any]) -> str:
    return json.dumps(report, ensure_ascii=False) + "\n"


def tell(line: str, *, after: str = "") -> None:
    """Print a line on standard error. `after` is the result that was written before it."""
    if sys.stderr is None:  # `print` would fall back on standard output
        return
    # The result gets no line end that the budget did not count, so on a terminal this line brings one.
    shares_a_line = after[-1:] not in "\n" and os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno())
    print("\n" * shares_a_line + line, file=sys.stderr)


def write_page(target: Path, drawing: str, title: str) -> None:
    try:
        target.write_text(page(drawing, title), encoding="utf-8")
    except OSError as error:
        raise ValueError(f"{name_of(str(target))}: {error.strerror}") from error
