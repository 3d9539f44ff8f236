"""Lines numbered as the gap markers number them."""

import re

from .notes import Refusal

_RANGE = re.compile(r"(\d{1,12})(?:\s*+(-|–|:|,|\.\.)\s*+(\d{1,12})?)?")
_STRIDE = 1 << 14


class NumberedText:
    def __init__(self, text: str, *, is_value: bool = False) -> None:
        self.text = text
        # Said after a place, where the numbers count within a JSON value and not within the whole result.
        self.scope = " in the value" if is_value else ""
        # With no line feed at all, carriage returns are the line ends and not redraws.
        self.newline = "\n" if "\n" in text else "\r"
        self.count = text.count(self.newline) + (not text.endswith(self.newline))

    def number_at(self, offset: int) -> int:
        return self.text.count(self.newline, 0, offset) + 1

    def starts_line(self, offset: int) -> bool:
        return offset in (0, len(self.text)) or self.text[offset - 1] == self.newline

    def span(self, lines: str) -> tuple[int, int]:
        """The characters of "12-40", "12-" or "12", line ends included."""
        found = _RANGE.fullmatch(lines.strip())
        if not found:
            raise Refusal('Give lines as one range, such as "120-180".')
        first = max(int(found[1]), 1)
        last = int(found[3]) if found[3] else self.count if found[2] else first
        if not first <= min(last, self.count):
            raise Refusal(f"No such lines. Give a range within 1-{self.count}, lowest first.")
        return self._start(first), self._start(last + 1)

    def _start(self, number: int) -> int:
        if number > self.count:
            return len(self.text)
        offset, to_pass = 0, number - 1
        while (found := self.text.count(self.newline, offset, offset + _STRIDE)) < to_pass:
            offset, to_pass = offset + _STRIDE, to_pass - found
        for _ in range(to_pass):
            offset = self.text.index(self.newline, offset) + 1
        return offset
