"""The dates and periods that a query names: "on 7 July 2023", "in May", "last week", "3 days ago".

Words are read in English, and ISO, Chinese, Japanese and Korean dates as well. Days are UTC days.
"""

import re
from collections.abc import Callable
from datetime import date, timedelta
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from ..lexical.arrays import Floats

Period = tuple[date, date]
"""A first day, and the day after the last."""

_EPOCH = date(1970, 1, 1)
_DAY_SECONDS = 86_400
# People tell of an event for days afterwards. Before it, there is only the slack of time zones and plans.
_HALF_DAYS_AFTER = 4.0
_HALF_DAYS_BEFORE = 1.0
_MAX_HALVINGS = 40.0
_MAX_SHORT_DAYS = 31
_MAX_PERIODS = 8
_MAX_READ_CHARS = 2_000

_MONTHS = (
    "jan(?:uary)?",
    "feb(?:ruary)?",
    "mar(?:ch)?",
    "apr(?:il)?",
    "may",
    "june?",
    "july?",
    "aug(?:ust)?",
    "sep(?:t|tember)?",
    "oct(?:ober)?",
    "nov(?:ember)?",
    "dec(?:ember)?",
)
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
_COUNTS = {"a": 1, "a couple of": 2, "a few": 3} | {word: n for n, word in enumerate(_NUMBERS, 1)}
_UNIT_DAYS = {"day": 1, "week": 7, "month": 30, "year": 365}

_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})\b\.?"
_DAY = r"(?P<day>[0-3]?[0-9])(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>(?:19|20)[0-9]{2})"
_COUNT = rf"(?P<count>[0-9]{{1,3}}|{'|'.join(_COUNTS)})"
_UNIT = rf"(?P<unit>{'|'.join(_UNIT_DAYS)})"

_Fields = dict[str, str]


def _days(first: date, count: int) -> Period:
    return first, first + timedelta(count)


def _calendar(fields: _Fields, today: date) -> Period:
    """A day, month or year. With no year, the latest one that has begun."""
    year = int(fields.get("year") or today.year)
    if not (name := fields.get("month")):
        return date(year, 1, 1), date(year + 1, 1, 1)
    month = int(name) if name.isdigit() else [known[:3] for known in _MONTHS].index(name[:3]) + 1
    day = int(fields.get("day") or 1)
    if not fields.get("year") and (month, day) > (today.month, today.day):
        year -= 1
    if fields.get("day"):
        return _days(date(year, month, day), 1)
    return date(year, month, 1), date(year + month // 12, month % 12 + 1, 1)


def _count(fields: _Fields) -> int:
    count = fields.get("count") or "1"
    return _COUNTS.get(count) or int(count)


def _ago(fields: _Fields, today: date) -> Period:
    unit = _UNIT_DAYS[fields["unit"]]
    return _days(today - timedelta(_count(fields) * unit + unit // 2), unit)


def _past(fields: _Fields, today: date) -> Period:
    return today - timedelta(_count(fields) * _UNIT_DAYS[fields["unit"]]), today + timedelta(1)


def _this_or_last(fields: _Fields, today: date) -> Period:
    unit, back = fields["unit"], int(fields["which"] != "this")
    if unit == "year":
        return _calendar({"year": str(today.year - back)}, today)
    if unit == "month":
        inside = today.replace(day=1) - timedelta(back)
        return _calendar({"year": str(inside.year), "month": str(inside.month)}, today)
    monday = today - timedelta(today.weekday() + 7 * back)
    return _days(monday, 7) if unit == "week" else _days(monday + timedelta(5), 2)


def _weekday(fields: _Fields, today: date) -> Period:
    return _days(today - timedelta((today.weekday() - _WEEKDAYS.index(fields["weekday"])) % 7 or 7), 1)


# The most exact form comes first, since each takes its words out of the query.
_FORMS: tuple[tuple[re.Pattern[str], Callable[[_Fields, date], Period]], ...] = tuple(
    (re.compile(pattern, re.ASCII), read)
    for pattern, read in (
        (rf"\b{_YEAR}[-/](?P<month>[01][0-9])(?:[-/](?P<day>[0-3][0-9]))?(?![0-9])", _calendar),
        (rf"\b{_YEAR}[年년] ?(?:(?P<month>1?[0-9])[月월] ?(?:(?P<day>[1-3]?[0-9])[日号일])?)?", _calendar),
        (rf"\b{_DAY} (?:of )?{_MONTH}(?:,? ?{_YEAR}\b)?", _calendar),
        (rf"\b{_MONTH} {_DAY}(?:,? ?{_YEAR}\b)?", _calendar),
        (rf"\b{_MONTH},? (?:of )?{_YEAR}\b", _calendar),
        # Alone, "may", "march" and "2048" are more often a verb, a name or a number.
        (rf"\b(?:in|during|last|this|early|late|mid)[ -]{_MONTH}", _calendar),
        (rf"\b(?:in|during|of|early|late|year|spring|summer|autumn|fall|winter) {_YEAR}\b", _calendar),
        (rf"\b{_COUNT} {_UNIT}s? ago\b", _ago),
        (r"\b(?P<which>this|last|past) (?P<unit>weekend)\b", _this_or_last),
        (rf"\b(?:the last|past) {_UNIT}\b(?! of)", _past),
        (rf"\b(?:last|past) {_COUNT} {_UNIT}s\b(?! of)", _past),
        (r"\b(?P<which>this|last) (?P<unit>week|month|year)\b(?! of)", _this_or_last),
        (rf"\b(?:last|past) (?P<weekday>{'|'.join(_WEEKDAYS)})\b", _weekday),
        (r"\bday before yesterday\b", lambda _, today: _days(today - timedelta(2), 1)),
        (r"\b(?:yesterday|last night)\b", lambda _, today: _days(today - timedelta(1), 1)),
        (r"\b(?:earlier today|this morning)\b", lambda _, today: _days(today, 1)),
    )
)
_FORMS_IN_WORDS = [form for form in _FORMS if not form[0].groupindex.keys() & {"year", "day"}]
_DIGIT = re.compile("[0-9]")
# Every form holds one of these, so most queries cost one search.
_CUE = re.compile(
    r"[0-9]|\b(?:ago|this|last|past|yesterday|today|jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)"
)
# "option 3 may be cheaper", "this may help": no capital, a word after it, and no preposition before.
_BEFORE_A_DATE = "on in of by from since until till before after around during between to"
_NOT_AFTER_PREPOSITION = "".join(
    rf"(?<!\b(?i:{word}) )(?<!\b(?i:{word}) the )" for word in _BEFORE_A_DATE.split()
)
_AS_VERB = re.compile(
    rf"\b{_NOT_AFTER_PREPOSITION}((?:[0-9]{{1,2}}|[Tt]his) )(?:may|march)"
    r"(?= [a-z])(?! (?:at|in|and|or|to|with|for)\b)"
)


def periods_in(query: str, now: float) -> list[Period]:
    text = " ".join(query[:_MAX_READ_CHARS].split())
    if not _CUE.search(text.lower()):
        return []
    text = (_AS_VERB.sub(r"\1|", text) if " ma" in text else text).lower()
    periods = []
    for pattern, read in _FORMS if _DIGIT.search(text) else _FORMS_IN_WORDS:
        for match in islice(pattern.finditer(text), _MAX_PERIODS):
            text = text.replace(match[0], "|", 1)
            try:
                today = _EPOCH + timedelta(now // _DAY_SECONDS)
                periods.append(read(match.groupdict(""), today))
            except (ValueError, OverflowError):
                continue  # "31 February" names no period, and stays a pair of terms.
    return periods[:_MAX_PERIODS]


def closeness(seconds: Floats, periods: list[Period]) -> Floats:
    """1 inside a period, fading to next to nothing outside it and for an absent time."""
    halvings = np.full(len(seconds), _MAX_HALVINGS)
    for first, end in periods:
        before = (_seconds(first) - seconds) / (_HALF_DAYS_BEFORE * _DAY_SECONDS)
        after = (seconds - _seconds(end)) / (_HALF_DAYS_AFTER * _DAY_SECONDS)
        halvings = np.fmin(halvings, np.maximum(before, after))
    close: Floats = np.exp2(-np.maximum(halvings, 0))
    return close


def within_short(seconds: Floats, periods: list[Period]) -> NDArray[np.bool_]:
    """Which times lie in a period so short that this is evidence by itself: "what did I do last week"."""
    inside = np.zeros(len(seconds), bool)
    for first, end in periods:
        if (end - first).days <= _MAX_SHORT_DAYS:
            inside |= (seconds >= _seconds(first)) & (seconds < _seconds(end))
    return inside


def _seconds(day: date) -> int:
    return (day - _EPOCH).days * _DAY_SECONDS
