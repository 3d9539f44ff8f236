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
    r'|Traceback \(|File "|at [^\s(]++\()'
)
_LEVEL = re.compile(r"\s*+\[?(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL)\b")
# People start a sentence with an error's name too. A log does not speak of itself.
_PERSONAL = re.compile(r"\bI(?:['’][a-z]{1,2})? [a-z]|\b(?:[Mm]y|me|we|[Pp]lease|pls|help)(?: |[.!]?$)")
_INLINE_JSON = re.compile(r'\[?\{\s?"')
# A run of this many lines was pasted, not typed, unless it reads as sentences.
_PASTED_LINES = 8
_MIN_TYPED_WORDS = 3

# A question with no more terms than this, such as "fix this", is about the error that was pasted with it.
_MAX_POINTING_TERMS = 4
_ASKS_FOR_A_FIX = frozenset(search_terms("fix wrong error debug solve broken fail crash"))
_ERROR_LINE = re.compile(
    r"(?:Error|Exception)\b|(?i:\b(?:error|exception|fail(?:ed|ure)?|fatal|panic(?:ked)?|denied|refused|cannot"
    r"|undefined|not found|no such|timed out|fault)\b)"
)
_ERROR_LINES = 2
_MAX_ERROR_CHARS = 300
# How LangChain's SummarizationMiddleware opens the message that it writes in the user's role.
_SUMMARY_OPENING = "Here is a summary of the conversation to date:"


def query_from(messages: Iterable[Mapping[str, Any]]) -> str:
    """The user's newest question, without tool results and pasted payloads.

    A follow-up that says too little alone ("and the other one?") borrows from the user's turn before, and a
    bare "fix this" from the error that was pasted with it.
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
        text = _text_of(message.get("content")) if message.get("role") in _USER_ROLES else ""
        if not text.startswith(_SUMMARY_OPENING) and (question := _question_in(text)):
            yield question


def _text_of(content: object) -> str:
    if isinstance(content, str):
        return content
    if isinstance(content, Mapping):
        return _text_of(content.get("text")) if content.get("type", "text") == "text" else ""
    if isinstance(content, list | tuple):
        return "\n".join(filter(None, map(_text_of, content)))
    return ""


def _question_in(text: str) -> str:
    lines = text.strip().splitlines()
    # A log comes as several lines. One line alone, such as "ERROR 403 on log in", was typed.
    typed = lines[0][:MAX_QUESTION_CHARS] if len(lines) == 1 and _LEVEL.match(text) else _typed_part(lines)
    terms = set(search_terms(typed)) - _FILLER
    if not typed or len(lines) == 1 or len(terms) > _MAX_POINTING_TERMS:
        return typed
    kept = set(typed.splitlines())
    pasted = [
        line for line in map(str.strip, lines) if line and line not in kept and not line.startswith(_FENCE)
    ]
    pasted = [line[:_MAX_ERROR_CHARS] for line in pasted if _without_json(line).strip() not in kept]
    errors = list(dict.fromkeys(filter(_ERROR_LINE.search, pasted)))
    if len(errors) > _ERROR_LINES:
        # A compiler's first error is the cause, and a traceback's last.
        errors = [errors[0], errors[-1]]
    if not errors and terms & _ASKS_FOR_A_FIX:
        errors = pasted[-1:]
    return "\n".join([typed, *errors])


def _is_data(line: str) -> bool:
    if line.rstrip().endswith("?"):
        return False
    return bool(_DATA_LINE.match(line) or (_LEVEL.match(line) and not _PERSONAL.search(line)))


def _typed_part(all_lines: list[str]) -> str:
    paragraphs: list[list[str]] = [[]]
    fenced = False
    for line in all_lines:
        if line.lstrip().startswith(_FENCE) and line.count("```") < 2:
            fenced = not fenced
        elif not line.strip():
            paragraphs.append([])
        elif not fenced and not _is_data(line):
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
