"""A line on standard error that says how far a long run has come. A short run prints nothing."""

import sys
from collections.abc import Iterator, Sequence
from time import monotonic
from typing import TypeVar

T = TypeVar("T")

_QUIET_SECONDS = 3.0
# A terminal's line is rewritten in place. In a log or a notebook each report is a new line.
_TERMINAL_SECONDS = 0.2
_LOG_SECONDS = 10.0


def with_progress(cases: Sequence[T]) -> Iterator[T]:
    in_place = sys.stderr is not None and sys.stderr.isatty()
    began = monotonic()
    due, shown = began + _QUIET_SECONDS, ""
    try:
        for done, case in enumerate(cases):
            if done and (now := monotonic()) >= due:
                left = (now - began) / done * (len(cases) - done)
                line = f"Evaluated {done:,} of {len(cases):,} cases, about {left:,.0f} s left"
                shown = line.ljust(len(shown))
                print(shown, end="\r" if in_place else "\n", file=sys.stderr, flush=True)
                due = now + (_TERMINAL_SECONDS if in_place else _LOG_SECONDS)
            yield case
    finally:
        if in_place and shown:
            print(" " * len(shown), end="\r", file=sys.stderr, flush=True)
