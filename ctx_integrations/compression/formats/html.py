"""A web page as its visible text, written as Markdown so that prose's reader finds the same blocks in it.

Scripts and styles are left out. JSON-LD and microdata are data that the page states about itself, and stay.
"""

import re

import numpy as np

from ..region import Region, Role
from ..view import View
from .html_list import Numbering
from .html_table import Cell, Grid
from .html_text import ASIDE_EDGE, LINE, PARAGRAPH, SPACE, PageText, Piece
from .lines import Sample
from .markup import Attributes, Markup, has_endless_tag
from .prose import Open

_OPENING = re.compile(
    r"(?is)\W{0,8}(?:<\?xml[^>]*+>\s*+)?(?:<!--.{0,2000}?-->\s*+){0,8}"
    r"<(?:!doctype html|html|head|body|table)\b"
)
_TAG = re.compile(r"(?i)</(?:div|p|a|span|t[dhr]|table|li|[uo]l|h[1-6]|script|section|b|i|em|strong|option)>")
_ANY_TAG = re.compile(r"<[a-zA-Z/!][^<>]*+>")
_MARKDOWN_HEADING = re.compile(r"(?:\A|\n\r?\n)#{1,6} \S")
_SAMPLE_CHARS = 8000
_MIN_TAGS = 4
_MIN_MARKUP_SHARE = 0.08

_UNSEEN = frozenset(["script", "style", "svg", "template", "noscript", "iframe", "canvas", "object"])
_VOID = frozenset([
    "area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "param", "source", "track",
    "wbr",
])  # fmt: skip
_BLOCKS = frozenset([
    "address", "article", "aside", "blockquote", "body", "caption", "center", "dd", "details", "dialog",
    "div", "dl", "dt", "fieldset", "figcaption", "figure", "footer", "form", "h1", "h2", "h3", "h4", "h5",
    "h6", "header", "hr", "legend", "li", "main", "nav", "ol", "p", "pre", "section", "summary", "title",
    "tr", "ul",
])  # fmt: skip
_SPACED = frozenset(["button", "label", "option", "select", "td", "th", "img", "input"])
_NAVIGATION = frozenset(["nav", "footer", "aside", "navigation", "contentinfo", "banner", "menu", "menubar"])
_CLOSED_BY = {
    "td": ("td", "th"),
    "th": ("td", "th"),
    "tr": ("td", "th", "tr"),
    "li": ("li",),
    "p": ("p",),
    "dd": ("dd", "dt"),
    "dt": ("dd", "dt"),
    "option": ("option",),
}
_STRUCK = frozenset(["del", "s", "strike"])
_SENTENCE_BREAK = re.compile(r"(?<=[.!?]) |(?<=[。！？])(?!$)")
# Without these, 10<sup>3</sup> would read as 103.
_SHIFT_MARKS = {"sup": "^", "sub": "_"}
_HIDING_STYLE = re.compile(r"display:\s*none")
_STATED = re.compile(r"(?:og|product|article):(?!image|url|type|locale|video)|description$|author$")
# What a heading's link to itself shows.
_ANCHOR_MARKS = ("¶", "#", "§", "🔗")
_MAX_DEPTH = 400
_MAX_COLSPAN, _MAX_NUMBER = 200, 10**6
# Cells that span may repeat this much text, and half the page's size more.
_SPARE_CHARS = 500_000
# Text is written out after this many tags, which bounds memory. A table with a longer row is not data.
_BATCH = 20_000


def read(sample: Sample, parse_text: Open) -> Region | None:
    return visible(sample.view, parse_text) if _is_page(sample.text) else None


def visible(view: View, parse_text: Open) -> Region | None:
    """What a browser would show of this markup, if anything."""
    if view.show or has_endless_tag(view.text):
        return None
    page = _Page(view.text)
    page.read()
    written = page.finish()
    if not written.text:
        return None
    region = parse_text(view.rewritten(written.text, written.locate))
    is_aside = np.searchsorted(written.asides, region.starts, "right") % 2 == 1
    region.roles[is_aside & (region.roles < Role.TABLE)] = Role.ASIDE
    return region


def _is_page(text: str) -> bool:
    head = text[:_SAMPLE_CHARS]
    if _OPENING.match(head):
        return True
    if "</" not in head or "```" in head or _MARKDOWN_HEADING.search(head):
        return False
    tags = _ANY_TAG.findall(head)
    share = sum(map(len, tags)) / len(head)
    opens_with_tag = head.lstrip("\ufeff \t\r\n").startswith("<")
    is_marked_up = share >= _MIN_MARKUP_SHARE / 4 if opens_with_tag else share >= 6 * _MIN_MARKUP_SHARE
    closing = len(_TAG.findall(head))
    return is_marked_up and closing >= max(_MIN_TAGS, head.count("</") // 2)


class _Page(Markup):
    def __init__(self, source: str) -> None:
        super().__init__(source)
        self._pieces = self._all = list[Piece]()
        self._open: list[str] = []
        self._unseen_from = self._aside_from = 0  # the depths of the elements that are so
        self._grids: list[Grid] = []
        self._lists: list[Numbering] = []
        self._shift = ""  # the mark for a raised or lowered number that follows a digit
        self._is_data = False
        self._tags, self._spare_chars = 0, _SPARE_CHARS + len(source) // 2
        self._text = PageText(source)

    def handle_starttag(self, tag: str, attrs: Attributes) -> None:
        while (self._open and self._open[-1] in _CLOSED_BY.get(tag, ())) or len(self._open) >= _MAX_DEPTH:
            self._close()
        self._tags += 1
        if self._tags > _BATCH * (2 if self._grids and tag != "tr" else 1):
            self._write_batch(is_inside_row=tag != "tr")
        given = dict(attrs)
        if "content" in given and not self._unseen_from:
            self._state(given)
        if self._grids and not self._unseen_from and (name := given.get("alt") or given.get("aria-label")):
            self._grids[-1].name_icon(Piece(" ".join(name.split()), self.offset, self.start_tag_end()))
        if tag in _VOID:
            if not self._unseen_from:
                self._pieces.append(LINE if tag == "br" else PARAGRAPH if tag == "hr" else SPACE)
            return
        self._open.append(tag)
        self._is_data = tag == "script" and "ld+json" in (given.get("type") or "")
        if self._unseen_from:
            return
        if tag in _UNSEEN or "hidden" in given or _HIDING_STYLE.search(given.get("style") or ""):
            self._unseen_from = len(self._open)
            return
        if not self._aside_from and (tag in _NAVIGATION or given.get("role") in _NAVIGATION):
            self._aside_from = len(self._open)
            self._pieces += PARAGRAPH, ASIDE_EDGE
        self._begin(tag, given)

    def _begin(self, tag: str, given: dict[str, str | None]) -> None:
        if tag == "table":
            self._write_batch(is_inside_row=True)
            self._grids.append(Grid(self._spare_chars))
        elif self._grids and tag in ("tr", "td", "th"):
            grid = self._grids[-1]
            if grid.is_layout:
                self._pieces.append(PARAGRAPH)
                return
            if tag == "tr" or not grid.rows:
                grid.rows.append([])
            if tag != "tr":
                columns, rows = _number(given.get("colspan")), _number(given.get("rowspan"))
                grid.rows[-1].append(cell := Cell(tag == "th", min(columns, _MAX_COLSPAN), rows))
                self._pieces = cell.pieces
        elif tag in ("ul", "ol"):
            self._pieces.append(LINE if self._lists else PARAGRAPH)
            self._lists.append(
                Numbering(given.get("type") or "1", _number(given.get("start")) * (tag == "ol"))
            )
        elif tag == "li":
            value = _number(given["value"]) if given.get("value") else 0
            marker = self._lists[-1].next_marker(value) if self._lists else "- "
            self._pieces += LINE, Piece("  " * min(max(len(self._lists) - 1, 0), 8) + marker)
        elif tag in _SHIFT_MARKS:
            self._shift = _SHIFT_MARKS[tag] * any(last.text[-1:].isdigit() for last in self._pieces[-1:])
        elif tag in _BLOCKS:
            self._pieces.append(self._break())
            if tag[0] == "h" and tag[1:].isdigit():
                self._pieces += PARAGRAPH, Piece("#" * int(tag[1:]) + " ")
            elif tag == "pre":
                self._pieces += PARAGRAPH, Piece("```"), LINE
        elif tag in _SPACED:
            self._pieces.append(SPACE)

    def _write_batch(self, *, is_inside_row: bool) -> None:
        """Only the innermost table holds rows back, since one with a table inside lays the page out."""
        for grid in self._grids[-1:]:
            grid.is_layout |= is_inside_row
            self._all += grid.take()
            self._spare_chars = min(self._spare_chars, grid.spare_chars)
            # What stands between two rows must not part them.
            self._pieces = self._all if grid.is_layout else []
        self._text.write(self._all)
        self._all.clear()
        self._tags = 0

    def _break(self) -> Piece:
        return LINE if self._lists else PARAGRAPH

    def handle_endtag(self, tag: str) -> None:
        if tag in self._open:
            while self._close() != tag:
                pass

    def _close(self) -> str:
        depth, tag = len(self._open), self._open.pop()
        if self._unseen_from:
            self._unseen_from *= depth != self._unseen_from
            return tag
        if tag == "table":
            self._write_batch(is_inside_row=False)
            self._grids.pop()
            self._pieces = self._all
            self._all.append(PARAGRAPH)
        elif tag in ("ul", "ol"):
            self._lists.pop()
        elif tag == "pre":
            self._pieces += LINE, Piece("```"), PARAGRAPH
        elif tag in _SHIFT_MARKS:
            self._shift = ""
        if tag in _BLOCKS or tag in _SPACED:
            self._pieces.append(self._break() if tag in _BLOCKS else SPACE)
        if depth == self._aside_from:
            self._aside_from = 0
            self._pieces += PARAGRAPH, ASIDE_EDGE
        return tag

    def handle_data(self, data: str) -> None:
        if self._is_data and data.strip():
            self._is_data, start = False, self.offset + len(data) - len(data.lstrip())
            self._all += (
                PARAGRAPH,
                Piece("```json"),
                LINE,
                Piece(data.strip(), start, start + len(data.strip())),
            )
            self._all += LINE, Piece("```"), PARAGRAPH
        if self._unseen_from:
            return
        is_preformatted = "pre" in self._open
        words = data.rstrip("\r") if is_preformatted else " ".join(data.split())
        if words in _ANCHOR_MARKS and self._open[-1:] == ["a"]:
            return
        if data[0].isspace() and not is_preformatted:
            self._pieces.append(SPACE)
        if words:
            if self._shift and words.lstrip("+-−")[:1].isdigit():
                words = self._shift + words
            self._shift = ""
            if not is_preformatted and not _STRUCK.isdisjoint(self._open):
                # Sentence by sentence, since any one of them may be kept alone.
                words = f"~~{_SENTENCE_BREAK.sub('~~ ~~', words)}~~"
            source = self.source[self.offset : self.text_end()] if data != "<" else data
            bare = source if is_preformatted else source.strip()
            start = self.offset + source.find(bare)
            self._pieces.append(Piece(words, start, start + len(bare)))
            if data[-1].isspace() and not is_preformatted:
                self._pieces.append(SPACE)

    def _state(self, given: dict[str, str | None]) -> None:
        """A value that the page states for machines, such as a price or an article's date."""
        name = given.get("property") or given.get("name") or ""
        name = given.get("itemprop") or (name.partition(":")[2] or name if _STATED.match(name) else "")
        value = " ".join((given["content"] or "").split())
        if name and value and not value.startswith(("http", "//")):
            stated = Piece(f"{name.replace(':', ' ')}: {value}", self.offset, self.start_tag_end())
            self._pieces += LINE, stated, LINE

    def finish(self) -> PageText:
        while self._open:
            self._close()
        self._text.write(self._all)
        self._text.finish()
        return self._text


def _number(value: str | None) -> int:
    return min(max(int(value), 1), _MAX_NUMBER) if value and len(value) < 9 and value.isdecimal() else 1
