"""A compression drawn: the kept text in place, and the dropped text folded."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import ceil
from typing import NamedTuple

from ..lexical.needles import Query
from ..passage import Passage
from .marks import marked
from .markup import counted, escape, frame, name_of, one_line

Spans = Sequence[tuple[int, int]]

# Past this much dropped text a page gets slow, so long folds show only their two ends.
MAX_DROPPED_CHARS = 2_000_000
_PREVIEW_CHARS = 160
_MAP_CELLS = 400
_UNSEEN = re.compile(r"\x1b\[[0-9;]{0,64}[mK]|\r(?=\n)|\ufeff")
# What stands between kept sentences or JSON values, and can hold none itself, is not worth a fold.
_BLANK = re.compile(r"[\s\ufeff]*+")
_JSON_PUNCTUATION = re.compile(r"[\s\ufeff\]}]*+,?[\s\[{]*+")
_JSON_NOTE = "the keys above a kept value are in the output too"
_TAG = re.compile(r"(<[a-zA-Z/!][^<>]*+>)")
_TAGS_NOTE = "the faint tags are not in the output"


class Cut(NamedTuple):
    """One input, the ranges of it that were kept, and its format."""

    passage: Passage
    spans: Spans
    kind: str


class _Piece(NamedTuple):
    """A stretch that is all kept or all dropped, without the line ends that border it."""

    text: str
    is_kept: bool
    line: int
    is_whole_lines: bool


def savings(tokens_before: int, tokens_after: int) -> str:
    change = f"{tokens_before:,} → {counted(tokens_after, 'token')}"
    if tokens_after >= tokens_before:
        return f"{change}, nothing cut"
    # Rounded down, so that 100% means that nothing stayed.
    share = int(100 * (tokens_before - tokens_after) // tokens_before)
    return f"{change}, {share or 'under 1'}% cut"


def draw_cuts(cuts: Sequence[Cut], query: str, *, sent: str, tokens: tuple[int, int], fact: str) -> str:
    """`sent` is the output that was made of the cuts, and `tokens` the counts before and after."""
    terms = Query(query)
    split = [list(_pieces(cut)) for cut in cuts]
    allowance = _allowance([len(piece.text) for pieces in split for piece in pieces if not piece.is_kept])
    sent_tags = set(_TAG.findall(sent))
    lost_tags = [_has_lost_tags(cut, sent_tags) for cut in cuts]
    body = []
    for number, ((passage, spans, _), pieces, fades) in enumerate(
        zip(cuts, split, lost_tags, strict=True), 1
    ):
        if name := name_of(passage) or (f"passage {number}" if len(cuts) > 1 else ""):
            note = " <i>dropped</i>" if passage.text and not spans else ""
            body.append(f'<div class="ctx-name"><bdi>{name}</bdi>{note}</div>')
        body.append(_map(len(passage.text), spans))
        body += (
            _kept(piece, terms, fades) if piece.is_kept else _fold(piece, terms, allowance)
            for piece in pieces
        )
    body.append(
        '<details class="ctx-sent"><summary>The exact output, with its markers</summary>'
        f"<pre>\n{escape(sent)}</pre></details>"
    )
    has_cut_json = tokens[1] < tokens[0] and any(cut.kind == "json" for cut in cuts)
    facts = [fact, *[_JSON_NOTE] * has_cut_json, *[_TAGS_NOTE] * any(lost_tags)]
    return frame(savings(*tokens), facts, query, "".join(body))


def _has_lost_tags(cut: Cut, sent_tags: set[str]) -> bool:
    """A web page gives its visible text, but its spans point into the markup, so they hold tags too."""
    if cut.kind != "prose":
        return False
    tags = {tag for start, end in cut.spans for tag in _TAG.findall(cut.passage.text, start, end)}
    return bool(tags) and tags.isdisjoint(sent_tags)


def _pieces(cut: Cut) -> Iterator[_Piece]:
    text = cut.passage.text
    # With no line feed at all, carriage returns are the line ends.
    text = text if "\n" in text else text.replace("\r", "\n")
    line = 1
    edges = _edges(text, cut.spans, _JSON_PUNCTUATION if cut.kind == "json" else _BLANK)
    for number, (start, end) in enumerate(pairwise(edges)):
        if end > start:
            is_whole = text[start - 1 : start] in ("", "\n") and (text[end - 1] == "\n" or end == len(text))
            yield _Piece(
                text[start:end].removesuffix("\n").removesuffix("\r"), number % 2 == 1, line, is_whole
            )
            line += text.count("\n", start, end)


def _edges(text: str, spans: Spans, filler: re.Pattern[str]) -> list[int]:
    """Offsets from 0 to the end, between which the text is in turn dropped and kept."""

    def is_filler(start: int, end: int) -> bool:
        return filler.fullmatch(_shown(text[start:end])) is not None

    edges = [0]
    for number, (start, end) in enumerate(spans):
        done = edges[-1]
        following = spans[number + 1][0] if number + 1 < len(spans) else len(text)
        # A kept range takes in the filler on both sides: all of a gap, or else up to the edge of its line.
        line_start = max(text.rfind("\n", done, start) + 1, done)
        line_end = text.find("\n", end - 1, following) + 1 or following
        start = next(edge for edge in (done, line_start, start) if is_filler(edge, start))
        end = next(edge for edge in (following, line_end, end) if is_filler(end, edge))
        if number and start == done:
            edges[-1] = end
        else:
            edges += start, end
    return [*edges, len(text)]


def _shown(text: str) -> str:
    return _UNSEEN.sub("", text)


def _allowance(sizes: list[int]) -> int:
    """The most characters that one fold may show, so that all together stay within the limit."""
    left = MAX_DROPPED_CHARS
    for done, size in enumerate(sorted(sizes)):
        if size > (share := left // (len(sizes) - done)):
            return share
        left -= size
    return MAX_DROPPED_CHARS


def _map(size: int, spans: Spans) -> str:
    """A strip that shows where in the text the kept parts lie."""
    cells = {
        (start * _MAP_CELLS // size, ceil(end * _MAP_CELLS / size)) for start, end in spans if end > start
    }
    boxes = "".join(f"M{first} 0H{last}V1H{first}z" for first, last in sorted(cells))
    return (
        f'<svg class="ctx-map" viewBox="0 0 {_MAP_CELLS} 1" preserveAspectRatio="none" role="img" '
        f'aria-label="Where the kept parts lie"><path d="{boxes}"/></svg>'
    )


def _lines(text: str, first: int, query: Query) -> tuple[str, int]:
    markup, matches = marked(_shown(text), query)
    return _numbered(markup, first), matches


def _numbered(markup: str, first: int) -> str:
    rows = (f'<span data-n="{n}">{line}\n</span>' for n, line in enumerate(markup.split("\n"), first))
    return f"<pre>{''.join(rows)}</pre>"


def _kept(piece: _Piece, query: Query, fades_tags: bool) -> str:
    text = _shown(piece.text)
    # Splitting puts the tags at the odd places.
    parts = enumerate(_TAG.split(text) if fades_tags else [text])
    markup = "".join(_faint(part) if place % 2 else marked(part, query)[0] for place, part in parts)
    return f'<div class="ctx-kept">{_numbered(markup, piece.line)}</div>'


def _faint(text: str) -> str:
    return "\n".join(f"<i>{escape(line)}</i>" for line in text.split("\n"))


def _fold(piece: _Piece, query: Query, allowance: int) -> str:
    text, last = piece.text, piece.line + piece.text.count("\n")
    if not piece.is_whole_lines:
        label = f"{counted(len(text), 'character')} cut"
    else:
        label = f"line {last} cut" if last == piece.line else f"lines {piece.line}-{last} cut"
    if len(text) <= allowance:
        inside, matches = _lines(text, piece.line, query)
        label += f" · {counted(matches, 'match', 'matches')}" * bool(matches)
    else:
        head, tail = text[: allowance // 2], text[len(text) - allowance // 2 :]
        inside = (
            f"{_lines(head, piece.line, query)[0]}<p>{counted(len(text) - 2 * len(head), 'more character')} "
            f"not on this page</p>{_lines(tail, last - tail.count(chr(10)), query)[0]}"
        )
    preview = escape(one_line(_shown(text[: 4 * _PREVIEW_CHARS]), _PREVIEW_CHARS))
    return (
        f'<details class="ctx-cut"><summary><b>{label}</b> <bdi>{preview}</bdi></summary>'
        f"<div>{inside}</div></details>"
    )
