"""What line-shaped formats share: where lines are, what a terminal shows, and a sample to judge by."""

import re
from array import array
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np

from ...lexical.arrays import Ints
from ...lexical.scanning import blocks
from ..region import JOINED_UNIT_CHARS, Genre, Kind, Region, Role, is_too_fine
from ..view import View, by_line, line_counter, line_feeds

_NEWLINE = re.compile("\n")
_ESCAPE_SEQUENCE = re.compile(
    r"\x1b(?:\[[0-?]{0,64}[ -/]{0,4}[@-~]|\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|\([A-Z])"
)
_MARGIN = re.compile(r"(?:[^\S\n]*+\n)*+(\s*+)\S")
_INNER_RETURN = re.compile("\r(?!\n)")
_HEAD_CHARS = 200_000
_HEAD = re.compile(r"(?:.*+\n){0,79}+.*+")
_SAMPLE_CHARS = 6000
_SAMPLE_LINES = 20
_LINE_CHARS = 300
_MAX_LOOK_BACK = 300
_IS_INDENT, _IS_LINE_END = (np.isin(np.arange(256), list(signs)) for signs in (b" \t", b"\r\n"))


def line_blocks(text: str) -> Iterator[tuple[int, str]]:
    return blocks(text, _NEWLINE)


def line_spans(text: str) -> tuple[Ints, Ints]:
    """The starts and ends of the lines. Where there are too many, short ones are joined."""
    feeds = line_feeds(text)
    if is_too_fine(len(feeds), len(text)):
        starts = np.concatenate([offset + _joined_starts(block) for offset, block in line_blocks(text)])
        return starts, np.append(starts[1:] - 1, len(text) - text.endswith("\n"))
    ends = (feeds if text.endswith("\n") else np.append(feeds, len(text))).astype(np.int64)
    return np.append(0, ends[:-1] + 1), ends


def _joined_starts(block: str) -> Ints:
    codes = np.frombuffer(block.encode("ascii", "replace") + b"\n", np.uint8)
    starts = np.append(0, np.flatnonzero(codes[:-2] == ord("\n")) + 1)
    firsts, indented = starts.copy(), np.arange(len(starts))
    for _ in range(JOINED_UNIT_CHARS):
        indented = indented[_IS_INDENT[codes[firsts[indented]]]]
        firsts[indented] += 1
    is_blank = _IS_LINE_END[codes[firsts]]
    return starts[joined(starts, np.where(is_blank, JOINED_UNIT_CHARS + 1, firsts - starts))]


def joined(starts: Ints, depths: Ints) -> Ints:
    """Which of these lines or rows start a joined unit: of each few, the first of the least depth.

    A line that others stand under is thus always in a unit that starts at no greater depth. So the units nest
    by their first lines just as the lines do.
    """
    cells = np.flatnonzero(np.diff(starts // JOINED_UNIT_CHARS, prepend=np.int32(-1)))
    ranks = depths.astype(np.int64) * len(starts)
    ranks += np.arange(len(starts), dtype=np.int32)
    firsts: Ints = np.minimum.reduceat(ranks, cells) % len(starts)
    return firsts


def indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def less_indented(line: Callable[[int], str], number: int) -> Iterator[int]:
    """The lines that this one stands under, nearest first."""
    depth = indent(line(number))
    for above in range(number - 1, max(number - _MAX_LOOK_BACK, -1), -1):
        if not depth:
            return
        if (text := line(above)).strip() and indent(text) < depth:
            depth = indent(text)
            yield above


def displayed(view: View) -> View:
    """What a terminal would show: no colour codes, and a redrawn line's last state."""
    if "\r" in view.text and (plain := _without_returns(view)):
        return plain
    text = _as_displayed(view.text)
    if len(text) == len(view.text):
        return view
    return view.rewritten(text, by_line(view.text, text, _raw_column), same_lines=True)


def _without_returns(view: View) -> View | None:
    """The usual case, where every line loses one character, so that its number gives the way back."""
    raw = view.text
    if not view.line_at or view.show or raw[0] == "\ufeff" or "\x1b" in raw or _INNER_RETURN.search(raw):
        return None
    text = "".join(block.replace("\r", "") for _, block in line_blocks(raw))
    before, first = line_counter(text, 0), view.line_at(0)
    if before(len(text)) != len(raw) - len(text):
        return None
    return View(
        text,
        lambda start, end: view.locate(start + before(start), end + before(end)),
        lambda offset: first + before(offset),
        depth=view.depth,
    )


def _as_displayed(text: str) -> str:
    text = text.removeprefix("\ufeff")
    if "\x1b" not in text and "\r" not in text:
        return text
    return "".join(_displayed_block(block) for _, block in line_blocks(text))


def _displayed_block(block: str) -> str:
    if "\x1b" in block:
        block = _ESCAPE_SEQUENCE.sub("", block)
    if not _INNER_RETURN.search(block):
        return block.replace("\r", "")
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in block.split("\n"))


def _raw_column(raw: str, column: int, is_end: bool) -> int:
    if is_end:
        return len(raw)
    hidden = max(raw.rfind("\r") + 1, int(raw.startswith("\ufeff")))
    position = hidden + column
    for sequence in _ESCAPE_SEQUENCE.finditer(raw, hidden):
        if sequence.start() >= position:
            break
        position += len(sequence[0])
    return position


class Sample:
    """Some lines of a text, by which its format is told in the same time whatever its size."""

    def __init__(self, view: View) -> None:
        self.view = view
        self.text = view.text

    @cached_property
    def head(self) -> list[str]:
        """The first lines, blank ones included."""
        opening = _HEAD.match(self.text, 0, _HEAD_CHARS)[0]  # type: ignore[index]
        return _as_displayed(opening).rstrip().split("\n")

    @cached_property
    def lines(self) -> list[str]:
        """The beginnings of lines from the head and from further in."""
        text, lines = self.text, self.head
        if len(text) > sum(map(len, lines)) + _SAMPLE_CHARS // 2:
            lines = lines[: 2 * _SAMPLE_LINES]
            for offset in (len(text) // 3, len(text) * 2 // 3):
                lines += _as_displayed(text[offset : offset + _SAMPLE_CHARS]).split("\n")[1:-1][
                    :_SAMPLE_LINES
                ]
        return list(filter(None, (line[:_LINE_CHARS].rstrip() for line in lines)))

    def share(self, holds: Callable[[str], object]) -> float:
        return sum(map(bool, map(holds, self.lines))) / max(len(self.lines), 1)

    def share_of_chars(self, holds: Callable[[str], object]) -> float:
        return sum(map(len, filter(holds, self.lines))) / max(sum(map(len, self.lines)), 1)


class Lines(Region):
    """Each line is a unit, and comes with the less indented lines that it stands under."""

    kind: Kind = "code"
    genre = Genre.LINES

    def __init__(self, view: View) -> None:
        starts, ends = line_spans(view.text)
        may_be_joined = is_too_fine(len(ends) * 2 * JOINED_UNIT_CHARS, 0)  # which spares most texts the count
        self.is_joined = may_be_joined and len(ends) < view.text.count("\n")
        super().__init__(view, starts, ends, (starts == ends) * np.int64(Role.FURNITURE))

    def context(self, unit: int) -> list[int]:
        context = []
        while (unit := self._above[unit]) >= 0:
            context.append(unit)
        return context

    def group(self, unit: int) -> Sequence[int]:
        return (unit,) if self.opens(unit) else ()

    def opens(self, unit: int) -> bool:
        # A subclass has its own groups and context, which plain lines inside would lose.
        return type(self) is Lines and self.is_joined and "\n" in self.text_of(unit).strip()

    def inner(self, unit: int) -> Region:
        return Lines(self.view.part(self.starts.item(unit), self.ends.item(unit), numbered=True))

    @cached_property
    def _above(self) -> Sequence[int]:
        """Each unit's nearest less indented one, or -1."""
        above, open_units = array("i"), [(-1, -1)]
        for unit, (start, end) in enumerate(zip(self.starts.data, self.ends.data, strict=True)):
            margin = _MARGIN.match(self.text, start, end)
            while margin and open_units[-1][0] >= len(margin[1]):
                open_units.pop()
            above.append(open_units[-1][1] if margin else -1)
            if margin:
                open_units.append((len(margin[1]), unit))
        return above
