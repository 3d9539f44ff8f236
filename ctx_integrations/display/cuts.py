"""A compression drawn: the kept text in place, and the dropped text folded."""

import re
from collections.abc import Iterator, Sequence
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
# What stands between two kept sentences or JSON values is not worth a fold.
_ONLY_SEPARATORS = re.compile(r"[\s\ufeff]*+(?:,\s*+)?")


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


def draw_cuts(
    texts: Sequence[tuple[Passage, Spans]], query: str, *, sent: str, tokens: tuple[int, int], fact: str
) -> str:
    """`texts` are the inputs with their kept ranges, and `sent` is what was made of them."""
    terms = Query(query)
    split = [list(_pieces(passage.text, spans)) for passage, spans in texts]
    allowance = _allowance([len(piece.text) for pieces in split for piece in pieces if not piece.is_kept])
    body = []
    for number, ((passage, spans), pieces) in enumerate(zip(texts, split, strict=True), 1):
        if name := name_of(passage) or (f"passage {number}" if len(texts) > 1 else ""):
            body.append(f'<div class="ctx-name"><bdi>{name}</bdi>{"" if spans else " <i>dropped</i>"}</div>')
        body.append(_map(len(passage.text), spans))
        body += (_kept(piece, terms) if piece.is_kept else _fold(piece, terms, allowance) for piece in pieces)
    body.append(
        '<details class="ctx-sent"><summary>The exact output, with its markers</summary>'
        f"<pre>\n{escape(sent)}</pre></details>"
    )
    return frame(savings(*tokens), [fact], query, "".join(body))


def _pieces(text: str, spans: Spans) -> Iterator[_Piece]:
    # With no line feed at all, carriage returns are the line ends.
    text = text if "\n" in text else text.replace("\r", "\n")
    line = 1
    for start, end, is_kept in _stretches(text, spans):
        if end > start:
            is_whole = text[start - 1 : start] in ("", "\n") and (text[end - 1] == "\n" or end == len(text))
            yield _Piece(text[start:end].removesuffix("\n").removesuffix("\r"), is_kept, line, is_whole)
            line += text.count("\n", start, end)


def _stretches(text: str, spans: Spans) -> Iterator[tuple[int, int, bool]]:
    """Kept and dropped ranges in turn, which cover the text. Some are empty."""
    kept: list[tuple[int, int]] = []
    for start, end in spans:
        if _ONLY_SEPARATORS.fullmatch(text, kept[-1][1] if kept else 0, start):
            start = kept.pop()[0] if kept else 0
        kept.append((start, end))
    done = 0
    for number, (start, end) in enumerate(kept):
        following = kept[number + 1][0] if number + 1 < len(kept) else len(text)
        start, end = _to_line_edges(text, done, start, end, following)
        yield done, start, False
        yield start, end, True
        done = end
    yield done, len(text), False


def _to_line_edges(text: str, low: int, start: int, end: int, high: int) -> tuple[int, int]:
    """The range with its indentation and its line end, where nothing else shares those lines."""
    line_start = text.rfind("\n", low, start) + 1
    if line_start and not _shown(text[line_start:start]).strip():
        start = line_start
    line_end = text.find("\n", end - 1, high) + 1 or high
    return start, line_end if _ONLY_SEPARATORS.fullmatch(_shown(text[end:line_end])) else end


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
        (start * _MAP_CELLS // size, (end - 1) * _MAP_CELLS // size + 1)
        for start, end in spans
        if end > start
    }
    boxes = "".join(f"M{first} 0H{last}V1H{first}z" for first, last in sorted(cells))
    return (
        f'<svg class="ctx-map" viewBox="0 0 {_MAP_CELLS} 1" preserveAspectRatio="none" role="img" '
        f'aria-label="Where the kept parts lie"><path d="{boxes}"/></svg>'
    )


def _lines(text: str, first: int, query: Query) -> tuple[str, int]:
    markup, matches = marked(_shown(text), query)
    rows = (f'<span data-n="{n}">{line}\n</span>' for n, line in enumerate(markup.split("\n"), first))
    return f"<pre>{''.join(rows)}</pre>", matches


def _kept(piece: _Piece, query: Query) -> str:
    return f'<div class="ctx-kept">{_lines(piece.text, piece.line, query)[0]}</div>'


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
