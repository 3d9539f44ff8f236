"""What printing leaves in a text: lines wrapped to a width, page numbers, and running headers and footers."""

import re
from collections import defaultdict
from itertools import pairwise

from .sentences import ends_sentence

PAGE_NUMBER = re.compile(
    r"(?i)\s*+(?:[-–—(\[] ?\d{1,4} ?[-–—)\]]|(?:[^.!?]{0,80}?[-–—|,·•] ?|.{0,80}?\s\s)?"
    r"(?:page|seite|página|стр\.) ?\d{1,4}"
    r"(?: ?(?:of|von|de|/) ?\d{1,4})?(?: ?[-–—|·•].{0,80})?)$"
)
_BARE_NUMBER = re.compile(r"\s*+\d{1,4}$")
_DIGITS = re.compile(r"\d+")
_MAX_FURNITURE_CHARS = 140
_MIN_PAGES = 3
# What recurs more often than this is part of the text.
_MIN_PAGE_CHARS = 400
_MIN_RUNNING_WORDS = 4

# A line that ends in one of these was broken by wrapping.
_UNFINISHED = re.compile(
    r"(?:[,\-–—/&(]|\b(?:the|an?|of|to|in|on|at|by|for|from|with|and|or|as|that|is|are|was|were|be|not|its|their"
    r"|any|such|this|which|under|than|der|die|und|von|de|la|le|et))$"
)
_UNWRAPPED_CHARS = 200
_MIN_WRAPPED_CHARS = 45
_FULL_LINE_SHARE = 0.75
_MIN_NARROW_CHARS = 20
_MIN_RUN_ON_SHARE = 0.25
_SAMPLE_LINES = 2000


def masked(line: str) -> str:
    """The line as it would read on any page."""
    return _DIGITS.sub("0", line.strip())


def furniture(lines: list[str], starts: list[int]) -> set[int]:
    """The numbers of the lines that belong to the page and not to the text."""
    found: set[int] = set()
    recurring = defaultdict(list)
    for number, line in enumerate(lines):
        if not line or len(line) > _MAX_FURNITURE_CHARS:
            continue
        key = masked(line)
        if "0" in key and (
            PAGE_NUMBER.match(line) or (_BARE_NUMBER.match(line) and _stands_apart(lines, number))
        ):
            found.add(number)
        elif key[0] not in "#|-*`~" and key[-1] != ":":
            recurring[key].append(number)
    numbered = frozenset(found)
    for key, numbers in recurring.items():
        if len(numbers) >= _MIN_PAGES and all(
            starts[b] - starts[a] >= _MIN_PAGE_CHARS for a, b in pairwise(numbers)
        ):
            beside_number = (
                sum(not numbered.isdisjoint(range(n - 2, n + 3)) for n in numbers) > len(numbers) / 2
            )
            is_running = (
                len(key.split()) >= _MIN_RUNNING_WORDS
                and _is_regular(starts, numbers)
                and ": " not in key[:4]
            )
            if beside_number or (is_running and not key[0].islower() and not _is_sentence(key)):
                found.update(numbers)
    return found


def _is_sentence(line: str) -> bool:
    return ends_sentence(line) and sum(map(str.islower, line.split())) > len(line.split()) / 2


def _is_regular(starts: list[int], numbers: list[int]) -> bool:
    """Pages are of about one length, and cover the text."""
    gaps = sorted(starts[later] - starts[earlier] for earlier, later in pairwise(numbers))
    return gaps[-1] <= 4 * gaps[len(gaps) // 2] and sum(gaps) > starts[-1] / 2


def _stands_apart(lines: list[str], number: int) -> bool:
    """A bare number is a page's at the text's edge, between blank lines, or after a sentence."""
    before, after = lines[number - 1] if number else "", lines[number + 1] if number + 1 < len(lines) else ""
    if _BARE_NUMBER.match(before) or _BARE_NUMBER.match(after):
        return False
    return not number or ((not before or ends_sentence(before)) and len(lines) > 2)


class Wrapping:
    """Tells a line break that wrapping made from one that the writer meant."""

    def __init__(self, lines: list[str]) -> None:
        sample = [line for line in lines[:: len(lines) // _SAMPLE_LINES + 1] if line]
        lengths = sorted(map(len, sample))
        width = lengths[len(lengths) * 4 // 5] if lengths else 0
        runs_on = sum(line[0].islower() and " " in line for line in sample) >= _MIN_RUN_ON_SHARE * len(sample)
        least = _MIN_NARROW_CHARS if runs_on else _MIN_WRAPPED_CHARS
        self._full = max(least, _FULL_LINE_SHARE * width) if width <= _UNWRAPPED_CHARS else float("inf")

    def is_full(self, line: str) -> bool:
        return len(line) >= self._full and len(line) <= _UNWRAPPED_CHARS

    def runs_on(self, line: str, following: str) -> bool:
        """Whether the sentence that is under way at the end of `line` goes on in `following`."""
        if _UNFINISHED.search(line, max(len(line) - 6, 0)):
            return True
        if len(following) > _UNWRAPPED_CHARS and len(line) < len(following) / 2 and not line[0].islower():
            return False
        if following.lstrip()[0].islower():
            return len(line) >= _MIN_NARROW_CHARS or following.count(" ") >= 3
        return self.is_full(line)
