"""Source code: each definition is its comments, its signature and its body, and a body opens into lines."""

import re
from array import array
from collections.abc import Sequence

import numpy as np

from ...lexical.arrays import Floats, Ints
from ..region import UNIT_FIELDS, Genre, Nested, Region, Role
from ..view import View
from .definitions import definitions
from .lines import Lines, Sample, displayed, line_spans

_MIN_CODE_SHARE = 0.25
DEFINITION = re.compile(
    r"\s*+(?:(?:async )?def \w|class \w++\s*+(?:[:({<]|extends)|from [\w.]++ import "
    r"|import [\w.]++(?:;?$| as |, \w+$)"
    r"|import [{(*\"]|import \w++ from |#\s?(?:include|define)\b|package [\w.:]++;?$|sub \w++ \{"
    r"|(?:export |default |pub |async )*+(?:function\b\*? ?\w*+ ?\(|func [\w(]|fn \w"
    r"|CREATE (?:TABLE|VIEW|INDEX|FUNCTION|OR) |(?:const|let|var) \w++ ?[=:]"
    r"|impl[ <]|(?:struct|interface|enum) \w++ ?[{<])"
    r"|(?:public|private|protected|static) (?:[\w<>\[\],.?]++ ){0,5}[\w<>\[\],.?]++ ?[({;=])"
)
# A clause of a contract ends in a semicolon too, but has none of code's other signs.
_STATEMENT = re.compile(
    r"\s*+(?:[}{][\s;,)]*+$|(?:end|fi|done|esac|\"\"\")$|/\*|//|\*/"
    r"|(?=.*?(?:\w\(|=|\{|\w\.\w)|\S++ ?\S*+$).*(?:[{]|[\w)\]\"'];|\):)\s*+$)"
    r"|\s++(?:return\b|raise \w|(?:if|elif|for|while|else|try|except|with)\b.*:$"
    r"|[\w.\[\]]++ [-+]?= |[\w.]++\(.*[(),]$)"
)
_CLAUSE = re.compile(r"[^/#]*?(?: [^\W\d_]++,?+){6} ")
_DOCUMENTED = re.compile(r'\):\n ++"""')
_FEW = 3
_SEARCHED_CHARS = 50_000
_READ_CHARS = 300


def read(sample: Sample) -> Region | None:
    return parse(sample.view) if opens_as_code(sample.head) or _reads_as_code(sample) else None


def _reads_as_code(sample: Sample) -> bool:
    # A manual has its sentences at the margin and its examples indented. In code it is the other way round.
    margin = [line for line in sample.lines if line[0].isalpha()]
    if sum(1 for line in margin if _CLAUSE.match(line)) >= _FEW and not any(map(DEFINITION.match, margin)):
        return False
    defining, stating = sample.share(DEFINITION.match), sample.share(_is_statement)
    if 2 * defining + stating >= _MIN_CODE_SHARE * (1 if defining else 2):
        return True
    # A part of a file may open inside a long docstring.
    text = sample.text[:_SEARCHED_CHARS]
    return len(_DOCUMENTED.findall(text)) >= _FEW and "\n```" not in text


def _is_statement(line: str) -> bool:
    return bool(_STATEMENT.match(line)) and not _CLAUSE.match(line)


def opens_as_code(head: list[str]) -> bool:
    """Code can be mostly comments and docstrings, which read as prose."""
    start = next((line for line in head if line.strip("# ") and not line.startswith("# ")), "")
    return start.startswith(("#!", '"""', "'''", 'r"""', "/*", "// ", "<?php")) or bool(
        DEFINITION.match(start[:_READ_CHARS])
    )


def parse(view: View) -> Region:
    view = displayed(view)
    starts, ends = line_spans(view.text)
    # Joined lines have no indentation to go by.
    code = Code(view, starts, ends) if len(starts) >= view.text.count("\n") else None
    return code if code and code.size else Lines(view)


class Code(Nested):
    kind = "code"
    genre = Genre.BLOCKS

    def __init__(self, view: View, line_starts: Ints, line_ends: Ints) -> None:
        units = array("q")
        signature_at: dict[int, int] = {}
        for block, (first, last, signature, headers) in enumerate(definitions(view.text)):
            parent = signature_at.get(headers[-1][0], -1) if headers else -1
            if signature:
                if signature[0] > first:
                    units.extend((first, signature[0] - 1, Role.LABEL, parent, block))
                units.extend((signature[0], min(signature[1], last), Role.HEADING, parent, block))
                parent = signature_at[signature[0]] = len(units) // UNIT_FIELDS - 1
                first = signature[1] + 1
            if first <= last:
                units.extend((first, last, Role.TEXT, parent, block))
        table = np.frombuffer(units, np.int64).reshape(-1, UNIT_FIELDS)
        lines = np.minimum(table[:, :2], len(line_starts) - 1)
        self._has_lines = lines[:, 1] > lines[:, 0]
        table[:, 0], table[:, 1] = line_starts[lines[:, 0]], line_ends[lines[:, 1]]
        super().__init__(view, table)

    def group(self, unit: int) -> Sequence[int]:
        block = self.blocks[unit]
        members = range(*self.blocks.searchsorted((block, block + 1)).tolist())
        return members if unit == members[-1] else ()

    def opens(self, unit: int) -> bool:
        return bool(self._has_lines[unit] and self.roles[unit] == Role.TEXT)

    def inner(self, unit: int) -> Region:
        return Lines(self.view.part(self.starts.item(unit), self.ends.item(unit), numbered=True))

    def prominence(self) -> Floats:
        """An outline first: outer signatures, then inner ones, then the rest."""
        order = 1 + 1 / (2 + np.arange(self.size))
        worth: Floats = np.where(self.roles == Role.HEADING, np.where(self.parents < 0, 0.6, 0.4), 0.05)
        return np.where(self.roles == Role.LABEL, 0.0, worth * order)
