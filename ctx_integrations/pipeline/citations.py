"""Which characters of its chunk a result holds, however often it was cut.

`ctx_spans` always counts from the start of the chunk as the splitter made it. A second cut sees only the
shortened text, so each cut also leaves a map from its text back to the chunk, under `ctx_span_map`.
"""

import re
import zlib
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from itertools import takewhile
from operator import eq
from typing import Any, NamedTuple

from ..compression.results import Spans

SPANS_KEY = "ctx_spans"
START_KEY = "ctx_start"
_MAP_KEY = "ctx_span_map"
_MAP_VERSION = 1

# Kept text follows the text before it after at most a gap marker, which is far shorter than this.
_MAX_MARKER_CHARS = 300
# The first two are HTML's tags and entities, which a cut does not show.
_MARKUP_OR_WORD = re.compile(r"<[^<>]{0,2000}+>|&#?+\w{1,32}+;|(\w++)")


class _Piece(NamedTuple):
    """A range of a cut text, and the range of the source that it stands for."""

    start: int
    end: int
    source_start: int
    source_end: int

    @property
    def is_verbatim(self) -> bool:
        return self.end - self.start == self.source_end - self.source_start


def with_spans(metadata: Mapping[str, Any], before: str, after: str, spans: Spans) -> dict[str, Any]:
    """A copy of the metadata for the text `after`, which holds these `spans` of the text `before`."""
    earlier = _read_map(metadata, before)
    if after == before and earlier is not None:
        return {**metadata, SPANS_KEY: _source_ranges(earlier)}
    noted = {key: value for key, value in metadata.items() if key != _MAP_KEY}
    if after == before:
        return noted | {SPANS_KEY: [[0, len(before)]] if before else []}
    pieces = _joined(_located(before, spans, after))
    ranges = [[int(start), int(end)] for start, end in spans]
    if earlier is not None:
        pieces = _joined(_through(pieces, earlier))
        ranges = _source_ranges(pieces)
    return noted | {SPANS_KEY: ranges, _MAP_KEY: _write_map(pieces, after)}


def chunk_start(metadata: Mapping[str, Any], text: str, splitter_start: object) -> int | None:
    """The `ctx_start` for an input, or `None` where it is not known. It is never a guess."""
    if metadata.get("ctx_compressed") is True:
        # With no map for this text, its spans count from the start of a text that the splitter never saw.
        splitter_start = None if _read_map(metadata, text) is None else metadata.get(START_KEY)
    # A database may hand a number back as a float. LangChain writes -1 for a chunk that it could not find.
    if isinstance(splitter_start, int | float) and splitter_start >= 0 and splitter_start % 1 == 0:
        return int(splitter_start)
    return None


def common_length(first: Iterable[str], second: Iterable[str]) -> int:
    """How many characters two texts start with in common."""
    return sum(takewhile(bool, map(eq, first, second)))


def _located(source: str, spans: Spans, cut: str) -> Iterator[_Piece]:
    """Where each span stands in the cut text. Markers and other added text belong to no piece."""
    at = 0
    for start, end in spans:
        kept = source[start:end].strip()
        if (found := _find(cut, kept, at)) >= 0:
            start = source.index(kept, start)
            pieces = [_Piece(found, found + len(kept), start, start + len(kept))]
        else:
            pieces = _word_by_word(source, start, end, cut, at)
        yield from pieces
        at = pieces[-1].end


def _word_by_word(source: str, start: int, end: int, cut: str, at: int) -> list[_Piece]:
    """Pieces that cover a span which the cut spells differently, as it does HTML and indented JSON."""
    pieces: list[_Piece] = []
    for match in _MARKUP_OR_WORD.finditer(source, start, end):
        if match[1] and (found := _find(cut, match[1], at)) >= 0:
            if pieces:
                pieces += _between_words(source, pieces[-1].source_end, match.start(), cut, at, found)
            at = found + len(match[1])
            pieces.append(_Piece(found, at, *match.span()))
    if not pieces:
        return [_Piece(at, min(at + 1, len(cut)), start, end)]
    # What stands before the first word and after the last goes with that word.
    pieces[0] = pieces[0]._replace(source_start=start)
    pieces[-1] = pieces[-1]._replace(source_end=end)
    return pieces


def _between_words(source: str, start: int, end: int, cut: str, at: int, until: int) -> list[_Piece]:
    """The punctuation that both texts have after a word, and then the markup or white space that differs."""
    same = common_length(source[start:end], cut[at:until])
    pieces = [_Piece(at, at + same, start, start + same), _Piece(at + same, until, start + same, end)]
    return [piece for piece in pieces if piece.source_start < piece.source_end or piece.start < piece.end]


def _find(cut: str, text: str, at: int) -> int:
    return cut.find(text, at, at + _MAX_MARKER_CHARS + len(text))


def _through(pieces: Iterable[_Piece], earlier: list[_Piece]) -> Iterator[_Piece]:
    """The pieces of a second cut, pointing into the source of the first. Only a verbatim piece is split."""
    ends = [old.end for old in earlier]
    for new in pieces:
        for place in range(bisect_right(ends, new.source_start), len(earlier)):
            old = earlier[place]
            first, last = max(new.source_start, old.start), min(new.source_end, old.end)
            if old.start >= new.source_end:
                break
            to_cut, to_source = new.start - new.source_start, old.source_start - old.start
            in_cut = (first + to_cut, last + to_cut) if new.is_verbatim else new[:2]
            in_source = (first + to_source, last + to_source) if old.is_verbatim else old[2:]
            yield _Piece(*in_cut, *in_source)


def _joined(pieces: Iterable[_Piece]) -> list[_Piece]:
    joined: list[_Piece] = []
    for piece in pieces:
        last = joined[-1] if joined else None
        follows = last and (last.end, last.source_end) == (piece.start, piece.source_start)
        if last and follows and last.is_verbatim and piece.is_verbatim:
            joined[-1] = last._replace(end=piece.end, source_end=piece.source_end)
        else:
            joined.append(piece)
    return joined


def _source_ranges(pieces: Iterable[_Piece]) -> list[list[int]]:
    ranges: list[list[int]] = []
    for start, end in sorted(piece[2:] for piece in pieces):
        if ranges and start <= ranges[-1][1]:
            ranges[-1][1] = max(ranges[-1][1], end)
        elif start < end:
            ranges.append([start, end])
    return ranges


def _write_map(pieces: Iterable[_Piece], text: str) -> str:
    return _map_header(text) + " ".join(",".join(map(str, piece)) for piece in pieces)


def _read_map(metadata: Mapping[str, Any], text: str) -> list[_Piece] | None:
    """The map, unless there is none or the text has been edited since it was written."""
    written = metadata.get(_MAP_KEY)
    if not isinstance(written, str) or not written.startswith(header := _map_header(text)):
        return None
    try:
        return [_Piece(*map(int, piece.split(","))) for piece in written.removeprefix(header).split()]
    except (TypeError, ValueError):  # A store has cut the value short.
        return None


def _map_header(text: str) -> str:
    return f"{_MAP_VERSION}:{zlib.crc32(text.encode(errors='surrogatepass')):08x}:"
