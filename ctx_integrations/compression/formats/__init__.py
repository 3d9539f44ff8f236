"""Parsers, one for each format. None knows a query or a budget.

A format is chosen on positive evidence, by the first reader that recognises the text. What none recognises is
prose.
"""

from collections.abc import Callable
from functools import partial

from ..region import Kind, Region
from ..view import View
from . import code, diff, framed, html, json, listing, log, log_detection, markdown, table, xml
from .lines import Lines, Sample, displayed

# Past this depth of formats inside formats, a text is read as plain lines.
_MAX_DEPTH = 8
_GLANCE_CHARS = 6000


def parse(view: View, kind: Kind | None = None) -> Region:
    """The text as the format that `kind` names, or else as the one that it shows."""
    if kind:
        # Gap markers count by a listing's own numbers, whatever it is read as.
        numbered = listing.read(Sample(view), _NAMED[kind]) if kind in ("code", "log", "diff") else None
        return numbered or _NAMED[kind](view)
    if view.depth > _MAX_DEPTH:
        return Lines(view)
    if not (_is_plain_paragraph(view.text) or _is_plain_chunk(view.text)):
        sample = Sample(view)
        for read in _READERS:
            if region := read(sample):
                return region
    return _parse_prose(view)


def _is_plain_paragraph(text: str) -> bool:
    """The usual retrieved passage, told at a glance."""
    if (
        len(text) > _GLANCE_CHARS
        or text.count("\n") > 1
        or not (text[:1].isalpha() or (text[4:5] == " " and text[:4].isdigit()))
    ):
        return False
    return (". " in text or text.endswith(".")) and "{" not in text and not code.DEFINITION.match(text[:300])


def _is_plain_chunk(text: str) -> bool:
    """The usual chunk or page: sentences, with nothing that could set cells, hunks or line numbers apart."""
    if len(text) > _GLANCE_CHARS or not markdown.is_plainly_prose(text) or text.lstrip()[0] in '"[{<\ufeff':
        return False
    tight = sum(text.count(mark) - text.count(f"{mark} ") - text.count(f"{mark}\n") for mark in ",;")
    return 4 * tight <= text.count("\n") and not any(map(text.__contains__, ("|", "│", "@@", "→", "{")))


def _parse_inset(view: View) -> Region:
    """What a fence holds is set in lines, even where it is no format that has a parser."""
    region = parse(view)
    is_long_text = len(view.text) > 200 * (view.text.count("\n") + 1)
    return region if region.kind != "prose" or is_long_text else Lines(displayed(view))


def _parse_json(view: View) -> Region:
    sample = Sample(view)
    region = json.read(sample, parse) or framed.read(sample, parse)
    if region is None or region.kind != "json":
        raise ValueError("kind is 'json', but the text is not whole JSON objects, arrays or strings")
    return region


_parse_prose = partial(markdown.parse, parse_inner=_parse_inset)
_READERS: tuple[Callable[[Sample], Region | None], ...] = (
    partial(json.read, parse=parse),
    partial(listing.read, parse=parse),
    partial(html.read, parse_text=_parse_prose),
    xml.read,
    diff.read,
    partial(framed.read, parse=parse),
    log_detection.read_report,
    table.read,
    partial(markdown.read, parse_inner=_parse_inset),
    log_detection.read_log,
    code.read,
    log_detection.read_output,
)
_NAMED: dict[Kind, Callable[[View], Region]] = {
    "prose": _parse_prose,
    "log": log.Log,
    "diff": diff.parse,
    "json": _parse_json,
    "code": code.parse,
    "table": table.parse,
}
