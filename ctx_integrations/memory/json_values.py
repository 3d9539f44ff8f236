"""Metadata as JSON and back, with its types: a saved date is a date again. Reading runs no code."""

import json
from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any
from uuid import UUID

import numpy as np

_TAG = "$ctx"
_PLAIN = frozenset({str, int, float, bool, type(None)})

# A tag, the type, the way to JSON and the way back. A datetime is a date too, so it comes first.
_TYPES: tuple[tuple[str, Any, Callable[[Any], Any], Callable[[Any], Any]], ...] = (
    ("datetime", datetime, datetime.isoformat, datetime.fromisoformat),
    ("date", date, date.isoformat, date.fromisoformat),
    ("time", time, time.isoformat, time.fromisoformat),
    ("timedelta", timedelta, lambda t: [t.days, t.seconds, t.microseconds], lambda parts: timedelta(*parts)),
    ("tuple", tuple, list, tuple),
    ("set", set, list, set),
    ("frozenset", frozenset, list, frozenset),
    ("dict", Mapping, lambda mapping: [list(item) for item in mapping.items()], dict),
    ("bytes", bytes, lambda data: b64encode(data).decode(), b64decode),
    ("decimal", Decimal, str, Decimal),
    ("uuid", UUID, str, UUID),
    ("path", Path, str, Path),
    ("array", np.ndarray, np.ndarray.tolist, np.array),
)
_READERS = {tag: read for tag, _, _, read in _TYPES}


def to_json(value: Any) -> bytes:
    """Raises `TypeError` for a value of a type that could not be read back."""
    return json.dumps(_tagged(value), separators=(",", ":")).encode()


def from_json(data: bytes) -> Any:
    return json.loads(data, object_hook=_untagged if _TAG.encode() in data else None)


def _tagged(value: Any) -> Any:
    if type(value) in _PLAIN or isinstance(value, str | int | float):
        return value
    if isinstance(value, list):
        return [_tagged(item) for item in value]
    if isinstance(value, Mapping) and _TAG not in value and all(isinstance(key, str) for key in value):
        return {key: _tagged(item) for key, item in value.items()}
    if isinstance(value, np.number | np.bool_):
        return _tagged(value.item())
    for tag, kind, write, _ in _TYPES:
        if isinstance(value, kind):
            return {_TAG: tag, "value": _tagged(write(value))}
    raise TypeError(f"a value of type {type(value).__name__} cannot be saved")


def _untagged(value: dict[str, Any]) -> Any:
    return _READERS[value[_TAG]](value["value"]) if _TAG in value else value
