"""A file with its line numbers printed, as `cat -n` and agents' read tools give it.

The file is parsed without the numbers. They are back in the output, and gap markers count by them.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

from ..region import Region
from ..view import View, by_line, line_counter
from .lines import Sample, line_blocks

_NUMBER = r" {0,8}(\d{1,8})(?:\t|→|: ?| ?[|│] ?|\r?$)"
_NUMBERED = re.compile(_NUMBER)
_PREFIXES = re.compile(rf"^{_NUMBER}", re.MULTILINE)
_MIN_LINES = 8
_MAX_HEADER_LINES = 3


def read(sample: Sample, parse: Callable[[View], Region]) -> Region | None:
    found = [(place, match) for place, line in enumerate(sample.head) if (match := _NUMBERED.match(line))]
    if len(found) < _MIN_LINES or found[0][0] > _MAX_HEADER_LINES or sample.view.show:
        return None
    offsets = [int(match[1]) - place for place, match in found]
    if (
        any(one != other for one, other in pairwise(offsets))
        or len(found) < len(sample.head) - _MAX_HEADER_LINES
    ):
        return None
    outer = sample.view
    bare = "".join(_PREFIXES.sub("", block) for _, block in line_blocks(outer.text))
    back = by_line(outer.text, bare, _numbered_column)

    def show(start: int, end: int) -> str:
        return outer.text[slice(*back(start, end))]

    return parse(replace(outer.rewritten(bare, back), line_at=line_counter(bare, offsets[0]), show=show))


def _numbered_column(raw: str, column: int, is_end: bool) -> int:
    """A range that starts a line takes in its number."""
    number = _NUMBERED.match(raw)
    return column + number.end() if number and (column or is_end) else column
