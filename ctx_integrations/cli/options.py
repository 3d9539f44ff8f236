"""The command's arguments, and the checks that need no file to be read."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, get_args

from ..compression.results import Kind
from ..pipeline.settings import DEFAULT_BUDGET
from ..reading import STANDARD_INPUT
from ..reading.decoding import as_typed

COMMAND = "ctx-integrations"
# What `--evaluate` holds when no file follows it.
SAMPLE = object()
_EVALUATED_BUDGETS = [128, 256, 512, 1024, 2048]
# An abbreviation that once meant one of these still does, though a newer flag begins with the same letters.
_OLDER_FLAGS = ("--budget", "--encoding", "--kind")


def parse_options(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _parser()
    argv = _spelled_out(sys.argv[1:] if argv is None else argv)
    # A value that is already there takes the default's place, so None means that no budget was given.
    options = parser.parse_intermixed_args(argv, argparse.Namespace(budget=None))
    if options.budget is not None and options.budget < 0:
        parser.error(f"--budget must not be negative, not {options.budget}")
    if options.evaluate is None:
        _complete_cutting(parser, options)
    else:
        _complete_evaluating(parser, options)
    if options.html and _holds_other_data(options.html, options.files):
        parser.error(
            f"--html would overwrite {options.html}: name a new file, or an .html file that is no input"
        )
    return options


def settings_in(options: argparse.Namespace) -> dict[str, Any]:
    """The compressor's arguments that were given. `compress` would refuse a `keep_whole` of 0."""
    given = {"kind": options.kind, "enough": options.enough, "keep_whole": options.keep_whole or None}
    return {name: value for name, value in given.items() if value is not None}


def _spelled_out(argv: Sequence[str]) -> list[str]:
    arguments = list(argv)
    for place, argument in enumerate(arguments):
        if argument == "--":
            break
        name, equals, value = argument.partition("=")
        for flag in _OLDER_FLAGS:
            if len(name) > len("--") and flag.startswith(name):
                arguments[place] = flag + equals + value
    return arguments


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=COMMAND,
        usage="%(prog)s QUESTION [FILE ...] [options]\n       %(prog)s --evaluate [CASES] [options]",
        description="Cut text to a token budget, keeping what answers a question. "
        "The kept text goes to standard output, and the savings to standard error.",
    )
    add = parser.add_argument
    add("question", metavar="QUESTION", nargs="?", help='what to answer; with "", the text\'s shape decides')
    add("files", metavar="FILE", nargs="*", default=[], help="files, PDFs or folders; none or - reads a pipe")
    add("-b", "--budget", metavar="N", type=int, default=DEFAULT_BUDGET, help="most tokens (%(default)s)")
    add(
        "--enough", metavar="SHARE", type=_share, help="stop once the answer is this likely kept, such as 0.9"
    )
    add("--keep-whole", metavar="N", type=_count_or_all, help="never cut inside the N best files, or all")
    add("--kind", choices=get_args(Kind), help="the format of the input (told from the text)")
    add("--encoding", metavar="NAME", help="the encoding of the input (told from the bytes)")
    add("--json", action="store_true", help="print the result with its spans and counts, as JSON")
    add("--html", metavar="FILE", type=Path, help="also write a page that shows what was cut")
    add("--version", action="version", version=f"%(prog)s {version(COMMAND)}")
    add = parser.add_argument_group("measuring on your own questions").add_argument
    add(
        "--evaluate",
        metavar="CASES",
        nargs="?",
        const=SAMPLE,
        help="JSON Lines with query, passages and expected; with no file, a built-in sample",
    )
    default = ",".join(map(str, _EVALUATED_BUDGETS))
    add("--budgets", metavar="N,N", type=_budgets, help=f"the budgets to try ({default})")
    add("--unranked", action="store_true", help="the passages do not come best first")
    return parser


def _complete_cutting(parser: argparse.ArgumentParser, options: argparse.Namespace) -> None:
    if options.question is None:
        parser.error("give a QUESTION, or --evaluate")
    if options.budgets or options.unranked:
        parser.error("--budgets and --unranked go with --evaluate")
    if not options.files and os.isatty(0):
        parser.error("give a FILE after the QUESTION, or pipe text in")
    options.question = as_typed(options.question)
    options.files = options.files or [STANDARD_INPUT]
    options.budget = DEFAULT_BUDGET if options.budget is None else options.budget


def _complete_evaluating(parser: argparse.ArgumentParser, options: argparse.Namespace) -> None:
    if options.question is not None:
        parser.error("--evaluate takes one file of cases, and no QUESTION")
    if options.budget is not None and options.budgets:
        parser.error("give --budget or --budgets, not both")
    options.files = [] if options.evaluate is SAMPLE else [options.evaluate]
    options.budgets = (
        [options.budget] if options.budget is not None else options.budgets or _EVALUATED_BUDGETS
    )


def _share(text: str) -> float:
    try:
        if 0 < float(text) <= 1:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"must be above 0 and at most 1, such as 0.9, not {text!r}")


def _count_or_all(text: str) -> int | str:
    if text != "all" and not text.isdecimal():
        raise argparse.ArgumentTypeError(f"must be a whole number or all, not {text!r}")
    return text if text == "all" else int(text)


def _budgets(text: str) -> list[int]:
    numbers = [number.strip() for number in text.split(",")]
    if not all(map(str.isdecimal, numbers)):
        raise argparse.ArgumentTypeError(f"must be whole numbers, such as 256,512, not {text!r}")
    return list(map(int, numbers))


def _holds_other_data(target: Path, inputs: list[str]) -> bool:
    """Guards against `--html *.log`, which reads like a switch and names the first log as the page."""
    if not os.path.isfile(target) or not target.stat().st_size:
        return False
    places = [target, *target.resolve().parents]
    is_input = any(os.path.exists(path) and place.samefile(path) for path in inputs for place in places)
    return is_input or target.suffix.lower() not in (".html", ".htm")
