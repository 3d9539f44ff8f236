"""Times in any accepted form into epoch seconds, whatever the machine's time zone."""

import logging
import math
import re
import reprlib
import time
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime

from ..passage import Time

logger = logging.getLogger(__name__)

# As seconds this is the year 5138, as milliseconds 1973: past it, a number means milliseconds.
_MILLISECONDS_FROM = 1e11
_LAST_SECOND = datetime.max.replace(tzinfo=UTC).timestamp()
# Nine digits or more, since eight are an ISO date.
_EPOCH_TEXT = re.compile(r"[0-9]{9,14}(?:\.[0-9]*)?")
_MAX_NAMED = 5
_brief = reprlib.Repr()
_brief.maxstring = 100


def epoch_seconds(value: Time) -> float:
    """NaN where `value` cannot be read as a time."""
    try:
        if isinstance(value, str):
            text = value.strip()
            value = float(text) if _EPOCH_TEXT.fullmatch(text) else datetime.fromisoformat(text.upper())
        if isinstance(value, datetime):
            return (value if value.tzinfo else value.replace(tzinfo=UTC)).timestamp()
        if isinstance(value, date):
            return datetime(value.year, value.month, value.day, tzinfo=UTC).timestamp()
        number = math.nan if isinstance(value, bool) else float(value)
    except (ValueError, TypeError, OverflowError):
        return math.nan
    seconds = number / 1000 if abs(number) >= _MILLISECONDS_FROM else number
    return seconds if abs(seconds) <= _LAST_SECOND else math.nan


def read_now(now: Time | None) -> float:
    """The caller's `now`, or the clock. An unreadable one is the caller's mistake, so it raises."""
    seconds = time.time() if now is None else epoch_seconds(now)
    if math.isnan(seconds):
        raise ValueError(
            f"now must be a datetime, a date, an ISO string or an epoch time, not {_brief.repr(now)}"
        )
    return seconds


def read_times(values: Sequence[Time | None], *, warn: bool = True) -> list[float]:
    """Epoch seconds, with NaN for absent and unreadable times. One warning names the unreadable ones."""
    seconds = [math.nan if value is None else epoch_seconds(value) for value in values]
    unreadable = [
        value for value, read in zip(values, seconds, strict=True) if value is not None and math.isnan(read)
    ]
    if unreadable and warn:
        logger.warning(
            "Unreadable time, taken as age 0: %s. Give a datetime, a date, an ISO string or an epoch time.",
            name_some(unreadable),
        )
    return seconds


def name_some(values: Iterable[object]) -> str:
    """The first few distinct values, for a warning that stays one line however many there are."""
    names = list(dict.fromkeys(map(_brief.repr, values)))
    more = f" and {len(names) - _MAX_NAMED:,} more" if len(names) > _MAX_NAMED else ""
    return ", ".join(names[:_MAX_NAMED]) + more
