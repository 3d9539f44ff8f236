"""A web page as its visible text, written as Markdown so that prose's reader finds the same blocks in it.

Scripts and styles are left out. JSON-LD and microdata are data that the page states about itself, and stay.
"""

import re
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..region import Region, Role
from ..view import Span
from . import markdown
from .lines import Sample
from .markup import Attributes, Markup
from .prose import Open

_OPENING = re.compile(
    r"(?is)\W{0,8}(?:<\?xml[^>]*+>\s*+)?(?:<!--.{0,2000}?-->\s*+){0,8}<(?:!doctype html|html|head|body)\b"
)
_TAG = re.compile(r"(?i)</(?:div|p|a|span|t[dhr]|table|li|[uo]l|h[1-6]|script|section|b|i|em|strong|option)>")
_ANY_TAG = re.compile(r"<[a-zA-Z/!][^<>]*+>")
_SAMPLE_CHARS = 8000
_MIN_TAGS = 4
_MIN_MARKUP_SHARE = 0.08

_UNSEEN = frozenset(["script", "style", "svg", "template", "noscript", "iframe", "canvas", "object"])
_VOID = frozenset(
    [
        "area",
        "base",
        "br",
        "col",
        "embed",
        "hr",
        "img",
        "input",
        "link",
        "meta",
        "param",
        "source",
        "track",
        "wbr",
    ]
)
_BLOCKS = frozenset(
    [
        "address",
        "article",
        "aside",
        "blockquote",
        "body",
        "caption",
        "center",
        "dd",
        "details",
        "dialog",
        "div",
        "dl",
        "dt",
        "fieldset",
        "figcaption",
        "figure",
        "footer",
        "form",
        "h1",
        "h2",
        "h3",
        "h4",
        "h5",
        "h6",
        "header",
        "hr",
        "legend",
        "li",
        "main",
        "nav",
        "ol",
        "p",
        "pre",
        "section",
        "summary",
        "title",
        "tr",
        "ul",
    ]
)
_SPACED = frozenset(["button", "label", "option", "select", "td", "th", "img", "input"])
_NAVIGATION = frozenset(["nav", "footer", "aside", "navigation", "contentinfo", "banner", "menu", "menubar"])
_CLOSED_BY = {"li": ("li",), "p": ("p",), "dd": ("dd", "dt"), "dt": ("dd", "dt"), "option": ("option",)}
_HIDING_STYLE = re.compile(r"display:\s*none")
_STATED = re.compile(r"(?:og|product|article):(?!image|url|type|locale|video)|description$|author$")
# What a heading's link to itself shows.
_ANCHOR_MARKS = ("¶", "#", "§", "🔗")
_MAX_DEPTH = 400
_MAX_SPAN = 50
# A table with a longer cell lays the page out, and is not data.
_MAX_CELL_CHARS = 3000


def read(sample: Sample, parse: Open) -> Region | None:
    if sample.view.show or not _is_page(sample.text):
        return None
    page = _Page(sample.text)
    page.read()
    text, places, asides = page.written()
    if not text:
        return None
    offsets = [offset for offset, _ in places]

    def back(start: int, end: int) -> Span:
        first = min(bisect_left(offsets, start), len(offsets) - 1)
        if first and offsets[first - 1] + len(places[first - 1][1].text) > start:
            first -= 1
        last = max(bisect_right(offsets, end - 1) - 1, first)
        return places[first][1].place(start - offsets[first]), places[last][1].place(end - offsets[last])

    region = markdown.parse(sample.view.rewritten(text, back), parse)
    is_aside = np.searchsorted(asides, region.starts, "right") % 2 == 1
    region.roles[is_aside & (region.roles < Role.TABLE)] = Role.ASIDE
    return region


def _is_page(text: str) -> bool:
    head = text[:_SAMPLE_CHARS]
    if _OPENING.match(head):
        return True
    if "</" not in head or "```" in head:
        return False
    tags = _ANY_TAG.findall(head)
    share = sum(map(len, tags)) / len(head)
    opens_with_tag = head.lstrip("\ufeff \t\r\n").startswith("<") and not re.search(r"(?m)^#{1,6} \S", head)
    is_marked_up = share >= _MIN_MARKUP_SHARE / 4 if opens_with_tag else share >= 6 * _MIN_MARKUP_SHARE
    closing = len(_TAG.findall(head))
    return is_marked_up and closing >= max(_MIN_TAGS, head.count("</") // 2)


class _Piece(NamedTuple):
    """Text to write. One that is not from the source, such as a bullet, has no `source`."""

    text: str
    source: str = ""
    start: int = -1

    def place(self, column: int) -> int:
        """Where a column of the text is in the markup: as many words in, since spaces differ."""
        if column >= len(self.text):
            return self.start + len(self.source)
        if column <= 0 or self.text == self.source:
            return self.start + max(column, 0)
        words = list(re.finditer(r"(?:(?!&nbsp;|&#160;)\S)+", self.source))
        number = self.text.count(" ", 0, column)
        if number >= len(words):
            return self.start + len(self.source)
        inside = column - self.text.rfind(" ", 0, column) - 1
        word = words[number]
        return self.start + (
            word.end() if self.text[column] == " " else min(word.start() + inside, word.end())
        )


_SPACE, _LINE, _PARAGRAPH = _Piece(" "), _Piece("\n"), _Piece("\n\n")
_BREAKS = (_SPACE, _LINE, _PARAGRAPH)
_ASIDE_EDGE = _Piece("", "", -2)


@dataclass
class _Cell:
    is_header: bool
    columns: int
    rows: int
    pieces: list[_Piece] = field(default_factory=list)


@dataclass
class _Grid:
    outside: list[_Piece]
    rows: list[list[_Cell]] = field(default_factory=list)
    is_layout: bool = False


class _Page(Markup):
    def __init__(self, source: str) -> None:
        super().__init__(source)
        self._pieces = self._all = list[_Piece]()
        self._open: list[str] = []
        self._unseen_from = self._aside_from = 0  # the depths of the elements that are so
        self._grids: list[_Grid] = []
        self._lists: list[int] = []  # the next item's number, or 0 for bullets
        self._is_data = False
        self._stated: list[_Piece] = []

    def handle_starttag(self, tag: str, attrs: Attributes) -> None:
        given = dict(attrs)
        if "content" in given and not self._unseen_from:
            self._state(given)
        if tag in _VOID:
            if not self._unseen_from:
                self._pieces.append(_LINE if tag == "br" else _PARAGRAPH if tag == "hr" else _SPACE)
            return
        if (self._open and self._open[-1] in _CLOSED_BY.get(tag, ())) or len(self._open) >= _MAX_DEPTH:
            self._close()
        self._open.append(tag)
        self._is_data = tag == "script" and "ld+json" in (given.get("type") or "")
        if self._unseen_from:
            return
        if tag in _UNSEEN or "hidden" in given or _HIDING_STYLE.search(given.get("style") or ""):
            self._unseen_from = len(self._open)
            return
        if not self._aside_from and (tag in _NAVIGATION or given.get("role") in _NAVIGATION):
            self._aside_from = len(self._open)
            self._pieces += _PARAGRAPH, _ASIDE_EDGE
        self._begin(tag, given)

    def _begin(self, tag: str, given: dict[str, str | None]) -> None:
        if tag == "table":
            for grid in self._grids[-1:]:
                grid.is_layout = True
            self._grids.append(_Grid(self._pieces))
        elif self._grids and tag in ("tr", "td", "th"):
            rows = self._grids[-1].rows
            if tag == "tr" or not rows:
                rows.append([])
            if tag != "tr":
                rows[-1].append(
                    cell := _Cell(tag == "th", _span(given.get("colspan")), _span(given.get("rowspan")))
                )
                self._pieces = cell.pieces
        elif tag in ("ul", "ol"):
            self._pieces.append(_LINE if self._lists else _PARAGRAPH)
            self._lists.append(_span(given.get("start"), 10**6) if tag == "ol" else 0)
        elif tag == "li":
            number = self._lists[-1] if self._lists else 0
            self._lists[-1:] = [number + bool(number)] * bool(self._lists)
            self._pieces += (
                _LINE,
                _Piece("  " * min(max(len(self._lists) - 1, 0), 8) + (f"{number}. " if number else "- ")),
            )
        elif tag in _BLOCKS:
            self._pieces.append(self._break())
            if tag[0] == "h" and tag[1:].isdigit():
                self._pieces += _PARAGRAPH, _Piece("#" * int(tag[1:]) + " ")
            elif tag == "pre":
                self._pieces += _PARAGRAPH, _Piece("```"), _LINE
        elif tag in _SPACED:
            self._pieces.append(_SPACE)

    def _break(self) -> _Piece:
        return _LINE if self._lists else _PARAGRAPH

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
            grid = self._grids.pop()
            self._pieces = grid.outside
            self._pieces += _PARAGRAPH, *_table(grid), _PARAGRAPH
        elif tag in ("ul", "ol"):
            self._lists.pop()
        elif tag == "pre":
            self._pieces += _LINE, _Piece("```"), _PARAGRAPH
        if tag in _BLOCKS or tag in _SPACED:
            self._pieces.append(self._break() if tag in _BLOCKS else _SPACE)
        if depth == self._aside_from:
            self._aside_from = 0
            self._pieces += _PARAGRAPH, _ASIDE_EDGE
        return tag

    def handle_data(self, data: str) -> None:
        if self._is_data and data.strip():
            self._is_data, start = False, self.offset + len(data) - len(data.lstrip())
            self._all += _PARAGRAPH, _Piece("```json"), _LINE, _Piece(data.strip(), data.strip(), start)
            self._all += _LINE, _Piece("```"), _PARAGRAPH
        if self._unseen_from:
            return
        is_preformatted = "pre" in self._open
        words = data.rstrip("\r") if is_preformatted else " ".join(data.split())
        if words in _ANCHOR_MARKS and self._open[-1:] == ["a"]:
            return
        if data[0].isspace() and not is_preformatted:
            self._pieces.append(_SPACE)
        if words:
            source = self.source[self.offset : self.text_end()] if data != "<" else data
            bare = source if is_preformatted else source.strip()
            self._pieces.append(_Piece(words, bare, self.offset + source.find(bare)))
            if data[-1].isspace() and not is_preformatted:
                self._pieces.append(_SPACE)

    def _state(self, given: dict[str, str | None]) -> None:
        """A value that the page states for machines, such as a price or an article's date."""
        name = given.get("property") or given.get("name") or ""
        name = given.get("itemprop") or (name.partition(":")[2] or name if _STATED.match(name) else "")
        value = " ".join((given["content"] or "").split())
        if name and value and not value.startswith(("http", "//")):
            tag = self.get_starttag_text() or ""
            self._pieces += _LINE, _Piece(f"{name.replace(':', ' ')}: {value}", tag, self.offset), _LINE

    def written(self) -> tuple[str, list[tuple[int, _Piece]], list[int]]:
        """The text, where each piece of the source is in it, and where navigation starts and ends."""
        while self._open:
            self._close()
        parts: list[str] = []
        places, asides = [], []
        length, pending, prefix = 0, "", ""
        for piece in self._all:
            if piece is _ASIDE_EDGE:
                asides.append(length)
            elif piece in _BREAKS:
                # An empty item or heading is dropped at the next one; its text may come after a break.
                pending = (
                    pending
                    if prefix
                    else max(pending, piece.text, key=lambda text: text.count("\n") * 2 + len(text))
                )
            elif piece.start < 0 and piece.text.endswith(("# ", "- ", ". ")):
                prefix = piece.text
            else:
                lead = (pending if parts else "") + prefix
                if piece.start >= 0:
                    places.append((length + len(lead), piece))
                parts += lead, piece.text
                length += len(lead) + len(piece.text)
                pending = prefix = ""
        return "".join(parts) if places else "", places, asides


def _span(value: str | None, limit: int = _MAX_SPAN) -> int:
    return min(max(int(value), 1), limit) if value and len(value) < 9 and value.isdecimal() else 1


def _table(grid: _Grid) -> list[_Piece]:
    rows = [row for row in grid.rows if any(piece.start >= 0 for cell in row for piece in cell.pieces)]
    cells = [cell for row in rows for cell in row]
    is_long = any(sum(len(piece.text) for piece in cell.pieces) > _MAX_CELL_CHARS for cell in cells)
    if grid.is_layout or is_long or len(rows) < 2 or len(cells) == len(rows):
        return [piece for cell in cells for piece in (*cell.pieces, _PARAGRAPH)]
    headers = next((place for place, row in enumerate(rows) if not all(cell.is_header for cell in row)), 0)
    # Without header cells the first row usually names the columns, unless each row names itself.
    headers = min(headers, 3) or int(len(rows[0]) > 2 and not rows[-1][0].is_header)
    pieces: list[_Piece] = []
    above: dict[int, tuple[int, _Piece]] = {}  # by column: a cell that spans down, and for how many more rows
    for number, row in enumerate(rows):
        waiting, column = row[::-1], 0
        while waiting or column in above:
            pieces.append(_Piece(" | " if column else "| "))
            if column in above:
                left, repeated = above.pop(column)
                above |= {column: (left - 1, repeated)} if left > 1 else {}
                pieces.append(repeated)
                column += 1
                continue
            cell = waiting.pop()
            inline = _inline(cell.pieces)
            repeated = _Piece(" ".join("".join(piece.text for piece in inline).split()))
            pieces += inline
            # A header over several columns heads each. Any other cell says its text once.
            spread = repeated if number < headers and len(row) > 1 else _Piece("")
            pieces += [_Piece(" | "), spread] * (cell.columns - 1)
            if cell.rows > 1:
                above |= dict.fromkeys(range(column, column + cell.columns), (cell.rows - 1, repeated))
            column += cell.columns
        pieces += _Piece(" |"), _LINE
        if number + 1 == headers:
            pieces += _Piece("|" + "---|" * column), _LINE
    return pieces


def _inline(pieces: list[_Piece]) -> list[_Piece]:
    """A cell's text on one line, with no bar that could pass for the cell's end."""
    inline = [
        piece._replace(text=piece.text.replace("\n", " ").replace("|", "\\|")) if piece.start >= 0 else _SPACE
        for piece in pieces
    ]
    while inline and inline[-1] is _SPACE:
        inline.pop()
    return inline[next((place for place, piece in enumerate(inline) if piece is not _SPACE), 0) :]
