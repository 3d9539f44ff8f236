"""Lines numbered as the gap markers number them: by their printed numbers if they have those, else from 1."""

import re
from collections.abc import Iterator
from functools import cached_property

from ..compression.formats.lines import Sample
from ..compression.formats.listing import first_number
from ..compression.view import View
from .notes import Refusal

_RANGE = re.compile(r"(\d{1,12})(?:\s*+(-|–|:|\.\.)\s*+(\d{1,12})?)?")
_TWO_NUMBERS = re.compile(r"(\d{1,12}),(\d{1,12})")
_MAX_RANGES = 50
_STRIDE = 1 << 14


class NumberedText:
    def __init__(self, text: str, *, is_value: bool = False) -> None:
        self.text = text
        # Said after a place, where the numbers count within a JSON value and not within the whole result.
        self.scope = " in the value" if is_value else ""
        # With no line feed at all, carriage returns are the line ends and not redraws.
        self.newline = "\n" if "\n" in text else "\r"
        self.count = text.count(self.newline) + (not text.endswith(self.newline))

    @cached_property
    def _first_printed(self) -> int | None:
        return first_number(Sample(View.of(self.text)).head)

    @property
    def first(self) -> int:
        """The number of the first line."""
        return 1 if self._first_printed is None else self._first_printed

    @property
    def last(self) -> int:
        return self.first + self.count - 1

    def lines(self) -> Iterator[str]:
        start = 0
        for _ in range(self.count):
            end = self.text.find(self.newline, start)
            yield self.text[start : end if end >= 0 else None].removesuffix("\r")
            start = end + 1

    def prints_number(self, line: str, number: int) -> bool:
        return self._first_printed is not None and line.lstrip().startswith(str(number))

    def number_at(self, offset: int) -> int:
        return self.text.count(self.newline, 0, offset) + self.first

    def starts_line(self, offset: int) -> bool:
        return offset in (0, len(self.text)) or self.text[offset - 1] == self.newline

    def ranges(self, lines: str) -> list[tuple[int, int]]:
        """The first and last line of each range in "12-40, 90-, 7", in order, with overlaps joined."""
        pair = _TWO_NUMBERS.fullmatch(lines.strip())
        # Two rising numbers alone are one range, as in sed.
        parts = [f"{pair[1]}-{pair[2]}"] if pair and int(pair[1]) < int(pair[2]) else re.split("[,;]", lines)
        if len(parts) > _MAX_RANGES:
            raise Refusal(f"Give at most {_MAX_RANGES} ranges in one call.")
        joined: list[tuple[int, int]] = []
        for first, last in sorted(map(self._range, parts)):
            if joined and first <= joined[-1][1] + 1:
                first, last = joined[-1][0], max(joined.pop()[1], last)
            joined.append((first, last))
        return joined

    def span(self, first: int, last: int) -> tuple[int, int]:
        """The characters of those lines, line ends included."""
        return self._start(first - self.first), self._start(last + 1 - self.first)

    def _range(self, part: str) -> tuple[int, int]:
        found = _RANGE.fullmatch(part.strip())
        if not found:
            raise Refusal('Give lines as a range, such as "120-180", or several: "5-9, 120-180".')
        first = int(found[1])
        last = int(found[3]) if found[3] else self.last if found[2] else max(first, 1)
        if last < self.first and first <= self.count:
            # No printed number is this low, so these count from the top, as older cuts' markers do.
            first, last = first + self.first - 1, last + self.first - 1
        first, last = max(first, self.first), min(last, self.last)
        if first > last:
            raise Refusal(
                f"No such lines. Give a range within {max(self.first, 1)}-{self.last}, lowest first."
            )
        return first, last

    def _start(self, to_pass: int) -> int:
        if to_pass >= self.count:
            return len(self.text)
        offset = 0
        while (found := self.text.count(self.newline, offset, offset + _STRIDE)) < to_pass:
            offset, to_pass = offset + _STRIDE, to_pass - found
        for _ in range(to_pass):
            offset = self.text.index(self.newline, offset) + 1
        return offset
