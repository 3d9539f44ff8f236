"""Tells Markdown and plain text from the other formats, and chooses the reader that its size calls for."""

import re
from functools import partial

from ...passage import MAX_TITLE_CHARS, title_line
from ..region import Region, Role, is_too_fine
from ..view import View
from . import html
from .blocks import BlockReader
from .code import DEFINITION
from .lines import Lines, Sample
from .nesting import ITEM
from .prose import Open, Prose, Units
from .sections import Sections
from .sentences import ends_sentence, sentences
from .table_layouts import RULE
from .typeset import FENCE, HEADING, HTML_TABLE, NAME

_SECTION_TITLE = re.compile(r"#{1,6} \S|\**[^\W\da-z][\w '&\-]{0,40}(?<!\d)\**:?$")
_SECTION_LINE = re.compile(
    r"\s*+(?:[-*+•]|\d{1,3}[.)]) |[^\W\d][^\W\d ]*+(?: [^\W\d]++){0,3}:? [^a-z]*+\w{0,5}$|[A-Z].*\.$"
)
_OPENS_PLAINLY = re.compile(r"[^\W\d_](?![.)] )|\d{4} |[\"“]\w")
_MARKS = re.compile(r"```|~~~|-\||- \||-:? ?\||<table")
_LEVELS = (b"INFO ", b"DEBUG", b"WARN ", b"ERROR", b"FATAL")
_HEAD_CHARS = 24_000
_GLANCE_CHARS = 3000
_MAX_SIGN_SHARE = 0.006
_MAX_MEAN_SENTENCE_CHARS = 600
_MIN_TITLE_SHARE = 0.04
_MIN_SECTION_SHARE = 0.9
_READ_CHARS = 400
_MAX_ONE_LINE_CHARS = 14_000


def read(sample: Sample, parse_inner: Open) -> Region | None:
    """Markdown by its sections, or by its fences and tables, unless code comes before them."""
    above = ""
    for line in sample.head if _MARKS.search(sample.text, 0, _HEAD_CHARS) else ():
        if DEFINITION.match(line[:_READ_CHARS]) or line.startswith(('"""', "/*", "#!", "\x1b")):
            break
        if line.startswith(("```", "~~~")) or ("|" in line and RULE.match(line)):
            return parse(sample.view, parse_inner)
        if (FENCE.match(line) or HTML_TABLE.match(line)) and _is_written(above):
            return parse(sample.view, parse_inner)
        above = line if line.strip() else above
    if is_plainly_prose(sample.text) or _is_outline(sample):
        return parse(sample.view, parse_inner)
    # Like sections repeat as a log's lines do, but each has a title of its own.
    titles = {line for line in sample.lines if _SECTION_TITLE.match(line)}
    is_sectioned = len(titles) >= max(2, _MIN_TITLE_SHARE * len(sample.lines))
    if (
        is_sectioned
        and sample.share(lambda line: line in titles or _SECTION_LINE.match(line)) >= _MIN_SECTION_SHARE
    ):
        return parse(sample.view, parse_inner)
    return None


def _is_written(line: str) -> bool:
    """Whether a line is a document's, and not that of a file of settings that quotes one."""
    return bool(
        HEADING.match(line) or ends_sentence(line) or (line.endswith(":") and line.strip().count(" ") > 1)
    )


def _is_outline(sample: Sample) -> bool:
    """Headings over lists, however long and alike the lists are."""
    return bool(HEADING.match(sample.head[0])) and (
        sample.share(lambda line: HEADING.match(line) or ITEM.match(line)) >= _MIN_SECTION_SHARE
    )


def is_plainly_prose(text: str) -> bool:
    """Sentences with hardly a sign of code or of a log, told from a count of characters."""
    middle = max(len(text) // 2, _GLANCE_CHARS)
    sample = (text[:_GLANCE_CHARS] + text[middle : middle + _GLANCE_CHARS]).encode("utf-8", "surrogatepass")
    signs = len(sample) - len(sample.translate(None, b"{}=_\\/<>:\t\x1b#*[]"))
    stops = sample.count(b". ") + sample.count(b".\n") + sample.count(b".\r") - 3 * sample.count(b"...")
    is_prose = signs <= min(stops, _MAX_SIGN_SHARE * len(sample)) and stops * _MAX_MEAN_SENTENCE_CHARS > len(
        sample
    )
    return is_prose and not any(map(sample.__contains__, _LEVELS))


def parse(view: View, parse_inner: Open) -> Region:
    text = view.text
    if units := _title_and_line(text):
        return Prose(view, units)
    if is_too_fine(len(text), 0) and is_too_fine(_breaks(text), len(text)):
        return Prose(
            view, Sections(text, partial(_read_section, parse_inner=parse_inner), parse_inner).read()
        )
    return _read_section(view, parse_inner)


def _breaks(text: str) -> int:
    """About how many lines and sentences there are."""
    return text.count("\n") + max(map(text.count, (". ", "! ", "? ", "。")))


def _title_and_line(text: str) -> Units | None:
    """The usual retrieved passage, a title over one line of sentences, needs none of the reader's work."""
    if len(text) > _MAX_ONE_LINE_CHARS or text.count("\n") > 2 or not _OPENS_PLAINLY.match(text):
        return None
    title = title_line(text)
    start = text.find("\n") + 1 if title else 0
    end = len(text.rstrip())
    if not _OPENS_PLAINLY.match(text, start) or text.find("\n", start, end) >= 0:
        return None
    is_wrapped = len(title) > MAX_TITLE_CHARS / 3 and end - start <= 2 * len(title)
    if (
        is_wrapped
        or title.endswith((" the", " of", " and", ","))
        or (":" in text and NAME.match(text, start))
    ):
        return None
    if title and not ends_sentence(text[-8:].rstrip()) and end - start < MAX_TITLE_CHARS:
        return None
    rows, parent = ([0, len(title), Role.HEADING, -1, 0], 0) if title else ([], -1)
    for first, last in sentences(text, start, end):
        rows += first, last, Role.TEXT, parent, 0
    units = Units()
    units.table.fromlist(rows)
    return units


def _read_html(view: View, parse_inner: Open) -> Region:
    return html.visible(view, partial(parse, parse_inner=parse_inner)) or Lines(view)


def _read_section(view: View, parse_inner: Open) -> Region:
    return Prose(
        view, BlockReader(view.text, parse_inner, partial(_read_html, parse_inner=parse_inner)).read()
    )
