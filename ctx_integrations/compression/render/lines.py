"""Line-shaped text has a marker for each gap, with the numbers of the missing lines or else their count."""

from collections import Counter

from ..region import Genre, Region
from .pieces import GAP, Parts, Piece, omitted

# This much between two kept lines costs less than the marker that would stand for it.
_MAX_BRIDGED_CHARS = 24
_MIN_NOTED_REPEATS = 2
# A count that needs a line of its own has to be worth it.
_MIN_NOTED_ALONE = 10


class _Gap(Piece):
    """A marker for whole lines, whose numbers are its `span`."""

    __slots__ = ()


class _RowGap(Piece):
    """A marker for as many rows as its `span` is long."""

    __slots__ = ()

    @staticmethod
    def of_rows(count: int) -> "_RowGap":
        return _RowGap(f"[{GAP} {omitted(count, 'row')}]", None, (0, count))


def gap_marker(first: int, last: int, repeats: int = 0) -> str:
    """The mark for lines `first` to `last`, counted from 1."""
    lines = f"line {first}" if first == last else f"lines {first}-{last}"
    return f"[{GAP} {lines} omitted{_repeat_note(repeats)}]"


def _repeat_note(repeats: int) -> str:
    return f"; {repeats} more like the line above in all" if repeats else ""


def line_pieces(region: Region, parts: Parts) -> list[Piece]:
    text, view = region.text, region.view
    parts = _bridged(region, parts)
    notes = _repeats_omitted(region, [unit for unit, _ in parts])
    pieces: list[Piece] = []
    last = -1
    for unit, part in [*parts, (region.size, None)]:
        done = region.ends.item(last) if last >= 0 else 0
        start = region.starts.item(unit) if unit < region.size else len(text)
        is_gap = unit > last + 1 and not _is_blank(region, last + 1, unit)
        if is_gap:
            pieces += [Piece("\n")] * bool(pieces) + [_marker(region, last + 1, unit, notes.get(last, 0))]
        elif last in notes:
            pieces.append(Piece(f"\n[{notes[last]} more like the line above are omitted elsewhere]"))
        if unit == region.size:
            break
        end = region.ends.item(unit)
        if part is None and pieces and pieces[-1].view is view and pieces[-1].span[1] == done:
            start = pieces.pop().span[0]
        elif pieces and (is_gap or "\n" in text[done:start]):
            pieces.append(Piece("\n"))
        if isinstance(part, tuple):
            pieces += Piece(GAP * (part[0] > start)), Piece.of(view, *part), Piece(GAP * (part[1] < end))
        else:
            pieces += part or [_Pending("", view, (start, end))]
        last = unit
    return _joined_gaps(
        [Piece.of(view, *piece.span) if isinstance(piece, _Pending) else piece for piece in pieces]
    )


class _Pending(Piece):
    """A run that may still grow, so that its text is sliced only once."""

    __slots__ = ()


def _is_blank(region: Region, first: int, stop: int) -> bool:
    start, end = region.starts.item(first), region.ends.item(stop - 1)
    return end - start <= _MAX_BRIDGED_CHARS and not region.text[start:end].strip()


def _bridged(region: Region, parts: Parts) -> Parts:
    bridged: Parts = []
    kept = dict(parts)
    for unit, part in parts:
        last = bridged[-1][0] if bridged else unit
        if unit > last + 1 and region.starts.item(unit) - region.ends.item(last) <= _MAX_BRIDGED_CHARS:
            between = range(last + 1, unit)
            # Such a unit needs its context too, as a removed line does the added one.
            if all(other in kept or other in between for own in between for other in region.context(own)):
                bridged += [(own, None) for own in between]
        bridged.append((unit, part))
    return bridged


def _marker(region: Region, first: int, stop: int, repeats: int) -> Piece:
    start, end = region.starts.item(first), region.ends.item(stop - 1)
    if line_at := region.view.line_at:
        # The gap reaches from one kept unit to the next, blank lines included.
        lines = (
            min(line_at(start), line_at(region.ends.item(first - 1)) + 1 if first else line_at(0)),
            max(line_at(end), line_at(region.starts.item(stop)) - 1 if stop < region.size else 0),
        )
        return Piece(gap_marker(*lines, repeats)) if repeats else _Gap(gap_marker(*lines), None, lines)
    if region.genre is Genre.ROWS:
        return _RowGap.of_rows(region.count(first, stop))
    if region.repeats is None:
        return Piece(GAP)
    count = omitted(region.text.count("\n", start, end) + 1, "line")
    return Piece(f"[{GAP} {count}{_repeat_note(repeats)}]")


def _joined_gaps(pieces: list[Piece]) -> list[Piece]:
    """An inner region's first or last gap may touch one of the outer."""
    joined: list[Piece] = []
    for piece in pieces:
        before = joined[-2] if len(joined) > 1 else None
        if isinstance(piece, _Gap) and isinstance(before, _Gap):
            lines = before.span[0], piece.span[1]
            joined[-2:] = [_Gap(gap_marker(*lines), None, lines)]
        elif isinstance(piece, _RowGap) and isinstance(before, _RowGap):
            joined[-2:] = [_RowGap.of_rows(before.span[1] + piece.span[1])]
        elif piece == before == Piece(GAP) and joined[-1] == Piece("\n"):
            joined.pop()
        else:
            joined.append(piece)
    return joined


def _repeats_omitted(region: Region, units: list[int]) -> dict[int, int]:
    """By a kept line, how many like it were left out."""
    if region.repeats is None:
        return {}
    first, total, before = region.repeats
    kept = set(units)
    shown = [unit for unit in units if total.item(unit) > _MIN_NOTED_REPEATS]
    times_shown = Counter(map(first.item, shown))
    # Folding keeps a group's first or last line. One from the middle was picked for its own numbers.
    folded = {first.item(unit) for unit in shown if before.item(unit) in (0, total.item(unit) - 1)}
    shown = [unit for unit in shown if first.item(unit) in folded]
    noted: dict[int, tuple[int, int]] = {}
    # The count goes into a gap's marker where there is one, else after the last line of its kind.
    before_gap = [unit for unit in shown if unit + 1 < region.size and unit + 1 not in kept]
    for lines, enough in ((before_gap, _MIN_NOTED_REPEATS), (shown[::-1], _MIN_NOTED_ALONE)):
        for unit in lines:
            shape = first.item(unit)
            more = total.item(unit) - times_shown[shape]
            splits = unit + 1 in kept and unit in region.context(unit + 1)
            if shape not in noted and more >= enough and not splits and region.stands_alone(unit):
                noted[shape] = unit, more
    return dict(noted.values())
