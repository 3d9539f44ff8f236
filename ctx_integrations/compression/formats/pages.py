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
# A turn's first line, as meeting tools and chats write it. It recurs, but is no page's.
TIMED_SPEAKER = re.compile(
    r"\**(?:[^\W\da-z][\w.'’\-]{0,30}+\** {1,3}+){1,4}(?:\d{1,2} ++)?(?:[-–—] )?[(\[]?\d\d?(?::\d\d){1,2}"
    r"(?: ?[AaPp][Mm])?[)\]]?\**:?\**$"
)
_BARE_NUMBER = re.compile(r"\s*+\d{1,4}$")
_PAGE_WORD = re.compile(rb"age|AGE|eite")
_MAX_NUMBER_FRAME_CHARS = 6
_MAX_FURNITURE_CHARS = 140
_MIN_PAGES = 3
# What recurs more often than this is part of the text.
_MIN_PAGE_CHARS = 150
_MIN_RUNNING_WORDS = 4

# A line that ends in one of these was broken by wrapping.
_JOINING_WORDS = """
the a an of to in on at by for from with and or as that is are was were be not its their any such this which
under than der die und von de la le et
"""
_UNFINISHED = frozenset(_JOINING_WORDS.split())
_UNWRAPPED_CHARS = 200
_MIN_WRAPPED_CHARS = 45
_FULL_LINE_SHARE = 0.75
_MIN_NARROW_CHARS = 20
_MIN_RUN_ON_SHARE = 0.25
_SAMPLE_LINES = 500


def furniture(lines: list[str], starts: list[int], among: list[int]) -> set[int]:
    """Those of the lines `among` that belong to the page and not to the text."""
    found: set[int] = set()
    recurring = defaultdict(list)
    for number in among:
        line = lines[number]
        if len(line) > _MAX_FURNITURE_CHARS:
            continue
        # The line as it would read on any page.
        key = line.encode("utf-8", "surrogatepass").translate(None, b"0123456789 ")
        may_number = len(key) <= _MAX_NUMBER_FRAME_CHARS or not key.isascii() or _PAGE_WORD.search(key)
        if may_number and (PAGE_NUMBER.match(line) or (not key and _stands_apart(lines, number))):
            found.add(number)
        else:
            recurring[key].append(number)
    numbered = frozenset(found)
    for numbers in recurring.values():
        if len(numbers) >= _MIN_PAGES and _is_running(lines, starts, numbers, numbered):
            found.update(numbers)
    return found


def _is_running(
    lines: list[str], starts: list[int], numbers: list[int], page_numbers: frozenset[int]
) -> bool:
    """Whether a line that recurs is a header or a footer."""
    line = lines[numbers[0]].lstrip()
    if line[0] in "#|-*`~" or line[-1] == ":" or not any(map(str.isalpha, line)) or TIMED_SPEAKER.match(line):
        return False
    if any(starts[later] - starts[earlier] < _MIN_PAGE_CHARS for earlier, later in pairwise(numbers)):
        return False
    beside_number = sum(not page_numbers.isdisjoint(range(n - 2, n + 3)) for n in numbers)
    if _is_sentence(line) or line[0].islower():
        return 2 * beside_number > max(len(numbers), len(page_numbers))
    is_long = len(line.split()) >= _MIN_RUNNING_WORDS and ": " not in line[:4]
    return 2 * beside_number > len(numbers) or (is_long and _is_regular(starts, numbers))


def _is_sentence(line: str) -> bool:
    return ends_sentence(line) and sum(map(str.islower, line.split())) > len(line.split()) / 2


def _is_regular(starts: list[int], numbers: list[int]) -> bool:
    """Pages are of about one length, and cover the text."""
    gaps = sorted(starts[later] - starts[earlier] for earlier, later in pairwise(numbers))
    return gaps[-1] <= 4 * gaps[len(gaps) // 2] and sum(gaps) > starts[-1] / 2


def _stands_apart(lines: list[str], number: int) -> bool:
    """A bare number is a page's at the text's edge, between blank lines, or after a sentence."""
    before, after = lines[number - 1], lines[number + 1]
    if not _BARE_NUMBER.match(lines[number]) or _BARE_NUMBER.match(before) or _BARE_NUMBER.match(after):
        return False
    is_last = number + 5 > len(lines) > 12 and not any(lines[number + 1 :])
    return not before or is_last or ends_sentence(before)


class Wrapping:
    """Tells a line break that wrapping made from one that the writer meant."""

    def __init__(self, lines: list[str]) -> None:
        sample = list(filter(None, lines[:: len(lines) // _SAMPLE_LINES + 1]))
        lengths = sorted(map(len, sample))
        width = lengths[len(lengths) * 4 // 5] if lengths else 0
        runs_on = sum(line[0].islower() and " " in line for line in sample) >= _MIN_RUN_ON_SHARE * len(sample)
        least = _MIN_NARROW_CHARS if runs_on else _MIN_WRAPPED_CHARS
        self._full = max(least, _FULL_LINE_SHARE * width) if width <= _UNWRAPPED_CHARS else float("inf")

    def is_full(self, line: str) -> bool:
        return len(line) >= self._full and len(line) <= _UNWRAPPED_CHARS

    def runs_on(self, line: str, following: str) -> bool:
        """Whether the sentence that is under way at the end of `line` goes on in `following`."""
        if line[-1] in ",-–—/&(" or line.rpartition(" ")[2] in _UNFINISHED:
            return True
        if len(following) > _UNWRAPPED_CHARS and len(line) < len(following) / 2 and not line[0].islower():
            return False
        if following.lstrip()[0].islower():
            return len(line) >= _MIN_NARROW_CHARS or following.count(" ") >= 3
        return self.is_full(line)
