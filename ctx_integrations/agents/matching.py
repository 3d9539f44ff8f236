"""The lines that match a pattern. The model writes the pattern, so its time and its memory are bounded."""

import math
import re
import time

import regex

from .lines import NumberedText
from .notes import Refusal

_MAX_PATTERN_CHARS = 500
# `regex` writes counted repeats out when it compiles, so nested ones multiply, and no timeout covers that.
_MAX_REPEATS = 20_000
_COUNTED_REPEAT = re.compile(r"(?<=(.))\{(\d*+),?\d*+\}", re.DOTALL)
# Recursion takes memory without bound, verbose mode hides repeats, and full case folding multiplies sets.
_UNUSUAL_GROUP = re.compile(r"(?<!\\)(?:\\\\)*+\(\?(?![:=!>]|<[=!]|P?<\w+>|[ims]+[):])")
# The time for a whole search: this, and more for a text that takes long even with a plain word.
_SECONDS = 2.0
_CHARS_A_SECOND = 10_000_000
# A search holds the interpreter's lock for this long. Past that it starts again and lets other threads run.
_LOCKED_SECONDS = 0.02
_MAX_LINE_CHARS = 400
_TOO_SLOW = "That pattern takes too long. Use a simpler one, or a query."


def matching_lines(source: NumberedText, pattern: str) -> tuple[str, int]:
    """Each matching line after its number, and how many there are."""
    compiled = _compiled(pattern)
    deadline = time.monotonic() + _SECONDS + len(source.text) / _CHARS_A_SECOND
    shown = []
    for number, line in enumerate(source.lines(), source.first):
        if found := _search(compiled, line, deadline):
            label = "" if source.prints_number(line, number) else f"{number}: "
            shown.append(f"{label}{_around(line, found.start())}\n")
    return "".join(shown), len(shown)


def _compiled(pattern: str) -> regex.Pattern[str]:
    if len(pattern) > _MAX_PATTERN_CHARS:
        raise Refusal(f"A pattern has at most {_MAX_PATTERN_CHARS} characters.")
    if _UNUSUAL_GROUP.search(pattern):
        raise Refusal("Use only plain groups, lookarounds and the flags (?i), (?m) and (?s) in a pattern.")
    if _written_out(pattern) > _MAX_REPEATS:
        raise Refusal("The pattern's counted repeats are too large. Use + or * in their place.")
    try:
        return regex.compile(pattern, cache_pattern=False)
    except (regex.error, ValueError, OverflowError, RecursionError):
        # Such as "total(" or "a[0": the model means those very characters.
        return regex.compile(regex.escape(pattern), cache_pattern=False)


def _written_out(pattern: str) -> int:
    """At least the size of the pattern with its repeats written out. Only repeats of groups can nest."""
    repeats = [(before, int(least or 1) + 1) for before, least in _COUNTED_REPEAT.findall(pattern)]
    # A group's + is one copy and then a loop, so it doubles too.
    nested = math.prod(times for before, times in repeats if before in ")}") * (1 << pattern.count(")+"))
    return nested * (len(pattern) + sum(times for before, times in repeats if before not in ")}"))


def _search(pattern: regex.Pattern[str], line: str, deadline: float) -> regex.Match[str] | None:
    if time.monotonic() > deadline:
        raise Refusal(_TOO_SLOW)
    try:
        return pattern.search(line, concurrent=False, timeout=_LOCKED_SECONDS)
    except TimeoutError:
        pass
    try:
        return pattern.search(
            line, concurrent=True, timeout=max(deadline - time.monotonic(), _LOCKED_SECONDS)
        )
    except (TimeoutError, MemoryError):
        raise Refusal(_TOO_SLOW) from None


def _around(line: str, match: int) -> str:
    start = max(min(match - _MAX_LINE_CHARS // 4, len(line) - _MAX_LINE_CHARS), 0)
    end = start + _MAX_LINE_CHARS
    return "…" * (start > 0) + line[start:end] + "…" * (end < len(line))
