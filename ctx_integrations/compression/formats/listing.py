"""A file with its line numbers printed, as `cat -n` and agents' read tools give it.

The file is parsed without the numbers. They are back in the output, and gap markers count by them.
"""

import re
from collections.abc import Callable
from dataclasses import replace

from ..region import Region
from ..view import View, by_line, line_counter
from .lines import Sample, displayed, line_blocks

_NUMBER = r" {0,8}(\d{1,8})(?:\t|→|: ?| ?[|│] ?|\r?$)"
_NUMBERED = re.compile(_NUMBER)
_PREFIXES = re.compile(rf"^{_NUMBER}", re.MULTILINE)
_SAMPLE_LINES = 40
_MIN_LINES = 8
_MAX_HEADER_LINES = 3


def first_number(lines: list[str]) -> int | None:
    """The number of the first of a text's opening lines, if they have rising numbers printed."""
    lines = lines[:_SAMPLE_LINES]
    firsts = [int(found[1]) - place for place, line in enumerate(lines) if (found := _NUMBERED.match(line))]
    is_listing = len(firsts) >= max(_MIN_LINES, len(lines) - _MAX_HEADER_LINES)
    return firsts[0] if is_listing and len(set(firsts)) == 1 else None


def read(sample: Sample, parse: Callable[[View], Region]) -> Region | None:
    first = first_number(sample.head)
    if first is None or sample.view.show:
        return None
    outer = displayed(sample.view)
    bare = "".join(_PREFIXES.sub("", block) for _, block in line_blocks(outer.text))
    back = by_line(outer.text, bare, _numbered_column)

    def show(start: int, end: int) -> str:
        return outer.text[slice(*back(start, end))]

    return parse(replace(outer.rewritten(bare, back), line_at=line_counter(bare, first), show=show))


def _numbered_column(raw: str, column: int, is_end: bool) -> int:
    """A range that starts a line takes in its number."""
    number = _NUMBERED.match(raw)
    return column + number.end() if number and (column or is_end) else column
