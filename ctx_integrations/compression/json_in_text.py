"""JSON with a few lines around it: a fence, HTTP headers, "Results:". Those lines stay as they are."""

import re
from typing import NamedTuple

from ..lexical.needles import Query
from .document import Budget, Span, merge
from .json_records import JsonRecords
from .json_structure import Minified, minify

_MAX_FRAME_CHARS = 600
_MAX_FRAME_SHARE = 0.5
_OPENING = re.compile(r'(?:\n|: )(?=\[\s*+[\[{"]|\{\s*+")')


class Framed(NamedTuple):
    before: str
    minified: Minified
    after: str


def find_json(text: str, budget: Budget) -> Framed | None:
    opening = _OPENING.search(text, 0, _MAX_FRAME_CHARS) if len(text) > 2 * _MAX_FRAME_CHARS else None
    if not opening:
        return None
    start = opening.end()
    end = text.rfind("}" if text[start] == "{" else "]", len(text) - _MAX_FRAME_CHARS) + 1
    frame = text[:start] + text[end:] if end else None
    if frame is None or budget.count(frame) > budget.tokens * _MAX_FRAME_SHARE:
        return None
    minified = minify(text[start:end])
    return Framed(text[:start], minified, text[end:]) if minified else None


class JsonInText(JsonRecords):
    def __init__(self, framed: Framed, query: Query, budget: Budget) -> None:
        super().__init__(framed.minified, query, budget)
        self._framed = framed

    def render(self, spans: list[Span]) -> str:
        return self._framed.before + super().render(spans) + self._framed.after

    def source_spans(self, spans: list[Span]) -> list[Span]:
        start = len(self._framed.before)
        end = start + len(self._framed.minified.kept)
        inside = [(start + first, start + last) for first, last in super().source_spans(spans)]
        return merge([(0, start), *inside, (end, end + len(self._framed.after))])
