"""Line-shaped text: what logs, diffs, code and tables share. Gaps are marked with their line numbers."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ..lexical.arrays import Ints
from ..lexical.needles import Query
from ..lexical.scanning import blocks
from .document import Budget, Document, Span, merge

_NEWLINE = re.compile("\n")
_ESCAPE_SEQUENCE = re.compile(
    r"\x1b(?:\[[0-?]{0,64}[ -/]{0,4}[@-~]|\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|\([A-Z])"
)
# This much between two kept lines costs less than the marker that would stand for them.
_MAX_BRIDGED_CHARS = 24


def line_blocks(text: str) -> Iterator[tuple[int, str]]:
    return blocks(text, _NEWLINE)


def line_starts(text: str) -> Ints:
    """Where each line starts, and where one more would."""
    starts = [np.zeros(1, np.int64)]
    for offset, block in blocks(text):
        codes = np.frombuffer(block.encode("ascii", "replace"), np.uint8)
        starts.append((codes == ord("\n")).nonzero()[0] + (offset + 1))
    if not text.endswith("\n"):
        starts.append(np.array([len(text) + 1]))
    return np.concatenate(starts)


def with_line_feeds(text: str) -> str:
    """With no line feed at all, carriage returns are the line ends and not redraws."""
    return text if "\n" in text else text.replace("\r", "\n")


def as_displayed(text: str) -> str:
    """What a terminal would show: no colour codes, and a redrawn line's last state. Line numbers stay."""
    text = text.removeprefix("\ufeff")
    if "\x1b" not in text and "\r" not in text:
        return text
    return "".join(_displayed_block(block) for _, block in line_blocks(text))


def _displayed_block(block: str) -> str:
    if "\x1b" in block:
        block = _ESCAPE_SEQUENCE.sub("", block)
    plain = block.replace("\r", "")
    if len(block) - len(plain) == block.count("\r\n"):
        return plain
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in block.split("\n"))


def indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def gap_marker(first: int, last: int, repeats: int = 0) -> str:
    """The mark for lines `first` to `last`, counted from 1."""
    lines = f"line {first}" if first == last else f"lines {first}-{last}"
    note = f"; {repeats} more like the line above in all" if repeats else ""
    return f"[… {lines} omitted{note}]"


def _repeat_marker(repeats: int) -> str:
    return f"[{repeats} more like the line above are omitted elsewhere]"


class Lines(Document):
    def __init__(self, source: str, query: Query, budget: Budget) -> None:
        self.query = query
        self.budget = budget
        self._source = with_line_feeds(source)
        self.text = as_displayed(self._source)
        edges = line_starts(self.text)
        self.starts, self.ends = edges[:-1], edges[1:] - 1
        self.count = len(self.starts)

    def line(self, number: int) -> str:
        return self.text[self.starts.item(number) : self.ends.item(number)]

    def span(self, first: int, last: int | None = None) -> Span:
        """The range of lines `first` to `last`, counted from 0."""
        return self.starts.item(first), self.ends.item(first if last is None else last)

    def repeats_omitted(self, runs: list[tuple[int, int]]) -> dict[int, int]:
        """By the number of a kept line, how many like it were left out."""
        return {}

    def render(self, spans: list[Span]) -> str:
        spans = self._bridged(spans)
        runs = self._line_runs(spans)
        notes = self.repeats_omitted(runs)
        output: list[str] = []
        noted = sorted(notes)
        done = -1
        for (start, end), (first, last) in zip(spans, runs, strict=True):
            if first > done + 1:
                output.append(gap_marker(done + 2, first, notes.get(done, 0)))
            text = self._with_notes(
                start, end, noted[bisect_left(noted, first) : bisect_left(noted, last)], notes
            )
            text += "…" if end < self.ends[last] else ""
            if first == done:
                output[-1] += text
            else:
                output.append(("…" if start > self.starts[first] else "") + text)
            done = last
        if done + 1 < self.count:
            output.append(gap_marker(done + 2, self.count, notes.get(done, 0)))
        elif done in notes:
            output.append(_repeat_marker(notes[done]))
        return "\n".join(output)

    def _with_notes(self, start: int, end: int, lines: list[int], notes: dict[int, int]) -> str:
        parts: list[str] = []
        for line in lines:
            parts += self.text[start : self.ends[line]], "\n" + _repeat_marker(notes[line])
            start = int(self.ends[line])
        return "".join(parts) + self.text[start:end]

    def _bridged(self, spans: list[Span]) -> list[Span]:
        bridged: list[Span] = []
        for start, end in spans:
            done = bridged[-1][1] if bridged else 0
            between = self.text[done:start] if start - done <= _MAX_BRIDGED_CHARS else None
            if between is not None and (
                not between.strip() or (bridged and between[0] == between[-1] == "\n")
            ):
                start = bridged.pop()[0] if bridged else 0
            bridged.append((start, min(end, int(self.ends[-1]))))
        if (
            bridged
            and len(self.text) - (end := bridged[-1][1]) <= _MAX_BRIDGED_CHARS
            and not self.text[end:].strip()
        ):
            bridged[-1] = bridged[-1][0], int(self.ends[-1])
        return bridged

    def _line_runs(self, spans: list[Span]) -> list[tuple[int, int]]:
        numbers = self.starts.searchsorted(np.array(spans, np.int64).reshape(-1, 2), "right") - 1
        return [(first, last) for first, last in numbers.tolist()]

    @cached_property
    def _source_edges(self) -> Ints:
        return line_starts(self._source)

    def source_spans(self, spans: list[Span]) -> list[Span]:
        spans = self._bridged(spans)
        if len(self.text) == len(self._source):
            return spans
        return merge(
            (self._in_source(start, first), self._in_source(end, last))
            for (start, end), (first, last) in zip(spans, self._line_runs(spans), strict=True)
        )

    def _in_source(self, offset: int, number: int) -> int:
        start, stop = self._source_edges[number : number + 2].tolist()
        raw = self._source[start : stop - 1].rstrip("\r")
        column = offset - int(self.starts[number])
        if offset == self.ends[number]:
            return int(start + len(raw))
        hidden = max(raw.rfind("\r") + 1, int(number == 0 and raw.startswith("\ufeff")))
        position = hidden + column
        for sequence in _ESCAPE_SEQUENCE.finditer(raw, hidden):
            if sequence.start() >= position:
                break
            position += len(sequence[0])
        return int(start + min(position, len(raw)))
