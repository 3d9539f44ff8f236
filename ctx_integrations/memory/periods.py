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
_ASIAN_DAY = r"(?P<day>[1-3]?[0-9])[日号일]"
_SEASON = "spring|summer|autumn|fall|winter"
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


def _days_back(count: int) -> Callable[[_Fields, date], Period]:
    return lambda _, today: _days(today - timedelta(count), 1)


_NEAR = {"this", "last", "past"}
_YEARS = {"19", "20"}
_NAMED = {month[:3] for month in _MONTHS}
# Each form with its cues, of which a query must hold one. Most hold none, and then cost one search.
# The most exact form comes first, since each takes its words out of the query.
_FORMS: tuple[tuple[set[str], re.Pattern[str], Callable[[_Fields, date], Period]], ...] = tuple(
    (cues, re.compile(pattern, re.ASCII), read)
    for cues, pattern, read in (
        (_YEARS, rf"\b{_YEAR}[-/](?P<month>[01][0-9])(?:[-/](?P<day>[0-3][0-9]))?(?![0-9])", _calendar),
        (_YEARS, rf"\b{_YEAR}[年년] ?(?:(?P<month>1?[0-9])[月월] ?(?:{_ASIAN_DAY})?)?", _calendar),
        (_NAMED, rf"\b{_DAY} (?:of )?{_MONTH}(?:,? ?{_YEAR}\b)?", _calendar),
        (_NAMED, rf"\b{_MONTH} {_DAY}(?:,? ?{_YEAR}\b)?", _calendar),
        (_NAMED, rf"\b{_MONTH},? (?:of )?{_YEAR}\b", _calendar),
        # Alone, "may", "march" and "2048" are more often a verb, a name or a number.
        (_NAMED, rf"\b(?:in|during|last|this|early|late|mid)[ -]{_MONTH}", _calendar),
        (_YEARS, rf"\b(?:in|during|of|early|late|year|{_SEASON}) {_YEAR}\b", _calendar),
        ({"ago"}, rf"\b{_COUNT} {_UNIT}s? ago\b", _ago),
        (_NEAR, r"\b(?P<which>this|last|past) (?P<unit>weekend)\b", _this_or_last),
        (_NEAR, rf"\b(?:the last|past) {_UNIT}\b(?! of)", _past),
        (_NEAR, rf"\b(?:last|past) {_COUNT} {_UNIT}s\b(?! of)", _past),
        (_NEAR, r"\b(?P<which>this|last) (?P<unit>week|month|year)\b(?! of)", _this_or_last),
        (_NEAR, rf"\b(?:last|past) (?P<weekday>{'|'.join(_WEEKDAYS)})\b", _weekday),
        ({"yesterday"}, r"\bday before yesterday\b", _days_back(2)),
        ({"yesterday", "last"}, r"\b(?:yesterday|last night)\b", _days_back(1)),
        ({"today", "this"}, r"\b(?:earlier today|this morning)\b", _days_back(0)),
    )
)
_CUE = re.compile(rf"\b(?:{'|'.join(sorted({cue for cues, _, _ in _FORMS for cue in cues}))})", re.ASCII)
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
    text = query[:_MAX_READ_CHARS]
    if not (held := _CUE.findall(text.lower())):
        return []
    text = " ".join(text.split())
    text = (_AS_VERB.sub(r"\1|", text) if " ma" in text else text).lower()
    periods = []
    for cues, pattern, read in _FORMS:
        if cues.isdisjoint(held):
            continue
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
