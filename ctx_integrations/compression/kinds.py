"""Tell a text's format from a sample of its lines, and open it as that format."""

import re

from ..lexical.needles import Query
from ..limits import LimitError
from .code import Code
from .diff import HUNK_HEADER, Diff
from .document import Budget, Document
from .json_records import JsonRecords
from .json_structure import minify
from .lines import as_displayed
from .log import Log
from .prose import Prose
from .results import Kind
from .table import Table, table_layout

_SAMPLE_CHARS = 6000
_SAMPLE_LINES = 80
_LINE_CHARS = 400
_MIN_LOG_SHARE = 0.4
_MIN_CODE_SHARE = 0.25
_MIN_PROSE_SHARE = 0.5
_MIN_DISTINCT_SHARE = 0.5
_MIN_REPEATING_LINES = 20

_LOG_LINE = re.compile(
    r".{0,60}?\d\d:\d\d:\d\d|.{0,40}?\b(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL)\b|[\w./\\\-]++[:-]\d++[:-]"
    r"|\s++(?:at [\w$.<>/]++ ?\(|File \")|\d++[:-]"
)
_DEFINITION = re.compile(
    r"\s*+(?:(?:async )?def \w|class \w++\s*+[:({]|(?:from [\w.]++ )?import [\w{(*\"][^ ]*+(?:$|, | as | from |.*;$| \})|#include|package [\w.]++;?$"
    r"|(?:export |pub |async )*+(?:function\b\*? ?\w*+\(|func [\w(]|fn \w|(?:const|let|var) \w++ ?[=:]|impl\b|struct \w)"
    r"|(?:public|private|protected|static) .*[({;])"
)
_STATEMENT = re.compile(r"\s*+(?:[}{][\s;,)]*+$|.*(?:[;{]|\):)\s*+$|end$)|\s++(?:return\b|(?:if|for|while|else|try|with)\b.*:$|[\w.\[\]]++ [-+]?= |[\w.]++\(.*\)$)")
_SENTENCE_END = re.compile(r"[.!?。！？؟।][\"'”’)\]*]*+(?:\s|$)|[。，、]|[\u0e00-\u0eff]{20}")
_MARKDOWN = re.compile(r"#{1,6} \S|\s*+(?:[-*]|\d++\.) \S|> |\|")
_FENCE = re.compile(r"^ {0,3}(?:```|~~~)", re.MULTILINE)
_WORDS_IN_A_ROW = re.compile(r"(?:[^\W\d_]{1,24}+,? ){5}")
_DIGITS = dict.fromkeys(b"0123456789")


def detect(text: str) -> Kind:
    try:
        return "json" if minify(text) else _text_kind(text)
    except LimitError:
        return "json"


def open_as(kind: Kind | None, text: str, query: Query, budget: Budget, refuse_deep: bool = True) -> tuple[Kind, Document]:
    if kind in (None, "json"):
        try:
            minified = minify(text)
        except LimitError:
            if refuse_deep:
                raise
            minified = None
        if minified:
            return "json", JsonRecords(minified, query, budget)
        if kind:
            raise ValueError("kind is 'json', but the text is not whole JSON objects or arrays")
    kind = kind or _text_kind(text)
    if kind == "table":
        return kind, Table(text, query, budget, table_layout(_first_lines(text)))
    return kind, {"prose": Prose, "log": Log, "code": Code, "diff": Diff}[kind](text, query, budget)


def _first_lines(text: str) -> list[str]:
    head = text[: 4 * _SAMPLE_CHARS]
    return as_displayed(head if "\n" in head else head.replace("\r", "\n")).rstrip().split("\n")[:_SAMPLE_LINES]


def _text_kind(text: str) -> Kind:
    if text.count("\n", 0, _SAMPLE_CHARS) < 2 and len(text) < _SAMPLE_CHARS and "\r" not in text and _SENTENCE_END.search(text):
        if not _DEFINITION.match(text) and not text.startswith(("{", "[{")):
            return "prose"
    head = _first_lines(text)
    start = "\n".join(head)
    fenced = _FENCE.search(start)
    if not fenced and HUNK_HEADER.search(start):
        return "diff"
    lines = head
    if len(text) > 2 * _SAMPLE_CHARS:
        for offset in (len(text) // 2, len(text) - _SAMPLE_CHARS):
            lines = lines + as_displayed(text[offset : offset + _SAMPLE_CHARS]).split("\n")[1:_SAMPLE_LINES]
    lines = [line[:_LINE_CHARS] for line in lines if line.strip()]
    if (layout := table_layout(head)) and _share(lines, layout.delimiter.__eq__ and (lambda line: layout.delimiter in line)) >= 0.3:
        if layout.quoted or _share(lines, lambda line: "|" in line) >= 0.9:
            if not any(map(_DEFINITION.match, head[: layout.header[1] + 1])):
                return "table"
    if fenced and not any(map(_DEFINITION.match, start[: fenced.start()].split("\n"))):
        return "prose"
    if _share(lines, _LOG_LINE.match) >= _MIN_LOG_SHARE and not _is_chat(lines):
        return "log"
    defining = _share(lines, _DEFINITION.match)
    stating = _share(lines, _STATEMENT.match)
    if (defining and 2 * defining + stating >= _MIN_CODE_SHARE) or (stating >= 2 * _MIN_CODE_SHARE):
        return "code"
    shapes = {line.translate(_DIGITS) for line in lines}
    if len(lines) >= _MIN_REPEATING_LINES and len(shapes) < _MIN_DISTINCT_SHARE * len(lines) and sum(map(len, lines)) < 120 * len(lines):
        return "log"
    prose = sum(len(line) for line in lines if _is_prose(line))
    return "prose" if prose >= _MIN_PROSE_SHARE * sum(map(len, lines)) else "log"


def _is_chat(lines: list[str]) -> bool:
    return False


def _is_prose(line: str) -> bool:
    return bool(_SENTENCE_END.search(line) or _MARKDOWN.match(line) or _WORDS_IN_A_ROW.search(line))


def _share(lines: list[str], holds) -> float:
    return sum(map(bool, map(holds, lines))) / max(len(lines), 1)
