"""What the user most recently asked, out of a conversation."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from .terms import search_terms

MAX_QUESTION_CHARS = 2000
_BORROWED_TURNS = 2
_USER_ROLES = ("user", "human")

_FOLLOW_UP_OPENING = re.compile(
    r"\W{0,3}(?:and|also|what about|how about|same for|what else)\b", re.IGNORECASE
)
_REFERS_BACK = re.compile(
    r"\b(?:it|its|that|those|these|them|they|one|ones|other|same|again|more)\b", re.IGNORECASE
)
_MAX_FOLLOW_UP_TERMS = 4
_MAX_REFERRING_TERMS = 2
_FILLER = frozenset(search_terms("ok okay yes thanks thank sure go continue one else tell try"))

_FENCE = ("```", "~~~")
_DATA_LINE = re.compile(
    r"""\s*+(?:[{}\]]|\[[\[{"\d]|\[\s*+$|"[^"]{0,80}"\s?:|\d{4}-\d\d-\d\d[T ]\d|\d\d:\d\d:\d\d"""
    r'|Traceback \(|File "|at [^\s(]++\('
    r"|\[?(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL)\b)"
)
_INLINE_JSON = re.compile(r'\[?\{\s?"')
# A run of this many lines was pasted, not typed, unless it reads as sentences.
_PASTED_LINES = 8
_MIN_TYPED_WORDS = 3


def query_from(messages: Iterable[Mapping[str, Any]]) -> str:
    """The user's newest question, without tool results and pasted payloads.

    A follow-up that says too little alone ("and the other one?") borrows from the user's turn before.
    """
    turns: list[str] = []
    for question in _questions_newest_first(messages):
        turns.append(question)
        if len(turns) > _BORROWED_TURNS or not _is_follow_up(question):
            break
    return " ".join(reversed(turns))


def _questions_newest_first(messages: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    for message in reversed(list(messages)):
        if not isinstance(message, Mapping):
            raise TypeError(
                f"messages must be mappings with 'role' and 'content', not {type(message).__name__}"
            )
        if message.get("role") in _USER_ROLES and (question := _typed_part(_text_of(message.get("content")))):
            yield question


def _text_of(content: object) -> str:
    if isinstance(content, str):
        return content
    if isinstance(content, Mapping):
        return _text_of(content.get("text")) if content.get("type", "text") == "text" else ""
    if isinstance(content, list | tuple):
        return "\n".join(filter(None, map(_text_of, content)))
    return ""


def _typed_part(text: str) -> str:
    paragraphs: list[list[str]] = [[]]
    fenced = False
    for line in text.splitlines():
        if line.lstrip().startswith(_FENCE) and line.count("```") < 2:
            fenced = not fenced
        elif not line.strip():
            paragraphs.append([])
        elif not fenced and (not _DATA_LINE.match(line) or line.rstrip().endswith("?")):
            paragraphs[-1].append(_without_json(line).strip())
    typed = "\n".join(line for lines in paragraphs for line in _typed_lines(lines)).strip()
    if len(typed) <= MAX_QUESTION_CHARS:
        return typed
    # People ask before or after what they paste.
    half = MAX_QUESTION_CHARS // 2
    return f"{typed[: half - 1]}\n{typed[-half:]}"


def _typed_lines(lines: list[str]) -> list[str]:
    wordy = [line for line in lines if len(line.split()) >= _MIN_TYPED_WORDS]
    if len(lines) < _PASTED_LINES or len(wordy) >= len(lines) - 1:
        return lines
    return [line for line in lines if line.endswith(("?", "？", "؟"))] or [
        line for line in (lines[0], lines[-1]) if line in wordy
    ]


def _without_json(line: str) -> str:
    opening = _INLINE_JSON.search(line)
    end = max(line.rfind("}"), line.rfind("]")) + 1
    return line[: opening.start()] + line[end:] if opening and end > opening.start() else line


def _is_follow_up(question: str) -> bool:
    count = len(set(search_terms(question)) - _FILLER)
    if _FOLLOW_UP_OPENING.match(question):
        return count <= _MAX_FOLLOW_UP_TERMS
    return count == 0 or (count <= _MAX_REFERRING_TERMS and bool(_REFERS_BACK.search(question)))
