"""Tell the format of a text that is not JSON from a sample of its lines."""

import re
from collections.abc import Callable
from itertools import islice

from .diff import HUNK_HEADER
from .lines import as_displayed, with_line_feeds
from .results import Kind
from .table import table_layout

_SAMPLE_CHARS = 6000
_HEAD_CHARS = 24_000
_HEAD_LINES = 80
_SAMPLE_LINES = 20
_LINE_CHARS = 300
_MIN_TABLE_SHARE = 0.3
_MIN_UNQUOTED_TABLE_SHARE = 0.8
_FRAME_CHARS = 600
_MIN_DIFF_SHARE = 0.7
_MIN_LOG_SHARE = 0.4
_MIN_CODE_SHARE = 0.25
_MIN_SETTINGS_SHARE = 0.4
_MIN_PROSE_SHARE = 0.5
_MIN_DISTINCT_SHARE = 0.5
_MIN_REPEATING_LINES = 20
_MAX_REPEATING_LINE_CHARS = 120

_TIME = re.compile(r":\d\d:\d\d")
_LOG_LINE = re.compile(
    r"\W{0,3}(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL)\b|[\w./\\\-]++(?<!\d):\d++[:-]"
    r"|\s++(?:at [\w$.<>/]++ ?\(|File \")|\d++[:-](?!\d)|[\d\-/:., ]++(?:TRACE|DEBUG|INFO|WARN|ERROR|FATAL)"
)
_DEFINITION = re.compile(
    r"\s*+(?:(?:async )?def \w|class \w++\s*+(?:[:({<]|extends)|from [\w.]++ import "
    r"|import [\w.]++(?:;?$| as |, \w+$)"
    r"|import [{(*\"]|import \w++ from |#\s?(?:include|define)\b|package [\w.:]++;?$|sub \w++ \{"
    r"|(?:export |default |pub |async )*+(?:function\b\*? ?\w*+ ?\(|func [\w(]|fn \w"
    r"|CREATE (?:TABLE|VIEW|INDEX|FUNCTION|OR) |(?:const|let|var) \w++ ?[=:]"
    r"|impl[ <]|(?:struct|interface|enum) \w++ ?[{<])|(?:public|private|protected|static) .*[({;])"
)
_STATEMENT = re.compile(
    r"\s*+(?:[}{][\s;,)]*+$|(?:end|fi|done|esac|\"\"\")$|.*(?:[{]|[\w)\]\"'];|\):)\s*+$|/\*|//|\*/)"
    r"|\s++(?:return\b|raise \w|(?:if|elif|for|while|else|try|except|with)\b.*:$"
    r"|[\w.\[\]]++ [-+]?= |[\w.]++\(.*[(),]$)"
)
_SETTING = re.compile(r"\s++(?:- )?[\w.\-]++:(?: |$)|[a-z_.\-]++:$|\s*+[\w.\-]++ ?= ?\S")
_SENTENCE_END = re.compile(r"[.!?؟।][\"'”’)\]*]*+(?:\s|$)|[。！？，、]|[\u0e00-\u0eff]{20}")
_MARKDOWN = re.compile(r"#{1,6} \S|\s*+(?:[-*]|\d++\.) [^\s:]++(?!:)|> |\|")
_WORDS_IN_A_ROW = re.compile(r"(?: [^\W\d_]{1,24}+,?+){5}")
_FENCE = re.compile(r"^ {0,3}(?:```|~~~(?!~))", re.MULTILINE)
_FULL_STOPS = (".", "?", "!", "。")
_RULE_LINE = re.compile(r"\n\|? ?:?---++:? ?\|")
_DIFF_LINE = re.compile(
    r"[ +\-\\]|@@|diff |index |commit |Author:|Date:|new file|deleted file|rename |similarity"
)
_DIGITS = dict.fromkeys(b"0123456789")


def first_lines(text: str) -> list[str]:
    return as_displayed(with_line_feeds(text[:_HEAD_CHARS])).rstrip().split("\n", _HEAD_LINES)[:_HEAD_LINES]


def text_kind(text: str) -> Kind:
    if _is_plain_paragraph(text):
        return "prose"
    text = _fenced_body(text) or text
    head = first_lines(text)
    opening = "\n".join(head)
    fence = _FENCE.search(opening)
    lines = _sample(text, head)
    if not fence and HUNK_HEADER.search(opening) and _share(lines, _DIFF_LINE.match) >= _MIN_DIFF_SHARE:
        return "diff"
    if _is_table(head, lines):
        return "prose" if _has_several_tables(text) else "table"
    if fence and not any(map(_DEFINITION.match, opening[: fence.start()].split("\n"))):
        return "prose"
    if _share(lines, lambda line: _TIME.search(line, 0, 80) or _LOG_LINE.match(line)) >= _MIN_LOG_SHARE:
        return "log"
    defining, stating = _share(lines, _DEFINITION.match), _share(lines, _STATEMENT.match)
    if 2 * defining + stating >= _MIN_CODE_SHARE * (1 if defining else 2) or _opens_as_code(head):
        return "code"
    if _repeats_itself(lines) or _share(lines, _SETTING.match) >= _MIN_SETTINGS_SHARE:
        return "log"
    return "prose" if _share_of_chars(lines, _is_prose) >= _MIN_PROSE_SHARE else "log"


def _is_plain_paragraph(text: str) -> bool:
    """The usual retrieved passage, told at a glance."""
    if len(text) > _SAMPLE_CHARS or text.count("\n") > 1 or "\r" in text or text.startswith(("{", "[{")):
        return False
    return (text.endswith(".") or bool(_SENTENCE_END.search(text))) and not _DEFINITION.match(
        text[:_LINE_CHARS]
    )


def _fenced_body(text: str) -> str | None:
    """What a fence holds, where it holds nearly all of a long text."""
    opening = _FENCE.search(text, 0, _FRAME_CHARS) if len(text) > _SAMPLE_CHARS // 2 else None
    if not opening:
        return None
    start = text.find("\n", opening.end()) + 1
    end = text.find("\n" + opening[0], start)
    return text[start:end] if start and end > len(text) - _FRAME_CHARS else None


def _has_several_tables(text: str) -> bool:
    """Each then needs its own header and heading, which prose keeps."""
    return len(list(islice(_RULE_LINE.finditer(text), 2))) > 1


def _sample(text: str, head: list[str]) -> list[str]:
    lines = head
    if len(text) > sum(map(len, head)) + _SAMPLE_CHARS // 2:
        lines = head[: 2 * _SAMPLE_LINES]
        for offset in (len(text) // 3, len(text) * 2 // 3):
            lines += as_displayed(text[offset : offset + _SAMPLE_CHARS]).split("\n")[1:-1][:_SAMPLE_LINES]
    return [line[:_LINE_CHARS].rstrip() for line in lines if line.strip()]


def _is_table(head: list[str], lines: list[str]) -> bool:
    layout = table_layout(head)
    if not layout or any(map(_DEFINITION.match, head[: layout.header[1] + 1])):
        return False
    enough = _MIN_TABLE_SHARE if layout.quoted else _MIN_UNQUOTED_TABLE_SHARE
    return _share(lines[layout.header[0] :], lambda line: layout.delimiter in line) >= enough


def _opens_as_code(head: list[str]) -> bool:
    """Code can be mostly comments and docstrings, which read as prose."""
    start = next((line for line in head if line.strip() and not line.startswith("# ")), "")
    return start.startswith(("#!/", '"""', 'r"""', "/*", "// ", "<?php")) or bool(
        _DEFINITION.match(start[:_LINE_CHARS])
    )


def _repeats_itself(lines: list[str]) -> bool:
    if len(lines) < _MIN_REPEATING_LINES or sum(map(len, lines)) > _MAX_REPEATING_LINE_CHARS * len(lines):
        return False
    if _share_of_chars(lines, lambda line: line[0] == "#" or line.endswith(_FULL_STOPS)) >= _MIN_PROSE_SHARE:
        return False
    return len({line.translate(_DIGITS) for line in lines}) < _MIN_DISTINCT_SHARE * len(lines)


def _is_prose(line: str) -> bool:
    return bool(_SENTENCE_END.search(line) or _MARKDOWN.match(line) or _WORDS_IN_A_ROW.search(line))


def _share_of_chars(lines: list[str], holds: Callable[[str], bool]) -> float:
    return sum(map(len, filter(holds, lines))) / max(sum(map(len, lines)), 1)


def _share(lines: list[str], holds: Callable[[str], object]) -> float:
    return sum(map(bool, map(holds, lines))) / max(len(lines), 1)
