"""One long thing with a few lines around it, which always stay: JSON under HTTP headers, a fenced log."""

import re

from ..region import Region, Role
from .json_tree import minify
from .lines import Sample
from .prose import Open, Prose, Units
from .typeset import FENCE

_MAX_FRAME_CHARS = 600
_JSON_OPENING = re.compile(r'(?:\n|: )(?=\[\s*+[\[{"\d]|\{\s*+")')
_FENCE_LINE = re.compile(rf"(?m)^{FENCE.pattern}.*+\n")


def read(sample: Sample, parse: Open) -> Region | None:
    text = sample.text
    start, end = _fenced(text) or _json(text) or (0, 0)
    frame_chars = len(text) - (end - start)
    if not end or end - start < frame_chars or sample.view.show:
        return None
    inner = parse(sample.view.part(start, end, numbered=True))
    if inner.kind == "prose" or (inner.kind != "json" and end - start < 4 * _MAX_FRAME_CHARS):
        return None
    units = Units()
    units.block = 0
    before = units.add(0, len(text[:start].rstrip()), Role.LABEL, -1)
    content = units.add(start, end, Role.INSET, before)
    units.openers[content] = lambda _: inner
    if after := text[end:].strip():
        units.needs[before] = (units.add(text.index(after, end), len(text.rstrip()), Role.LABEL, -1),)
    return Prose(sample.view, units, inner.kind)


def _fenced(text: str) -> tuple[int, int] | None:
    opening = _FENCE_LINE.search(text, 0, _MAX_FRAME_CHARS)
    if not opening:
        return None
    end = text.find("\n" + opening[1], opening.end())
    return (opening.end(), end) if end > max(len(text) - _MAX_FRAME_CHARS, opening.end()) else None


def _json(text: str) -> tuple[int, int] | None:
    opening = _JSON_OPENING.search(text, 0, _MAX_FRAME_CHARS)
    if not opening or not text[: opening.end()].strip():
        return None
    start = opening.end()
    end = text.rfind("}" if text[start] == "{" else "]", max(len(text) - _MAX_FRAME_CHARS, start)) + 1
    return (start, end) if end and minify(text[start:end]) else None
