"""Filters on metadata: what one may say, and whether a passage meets it.

A filter maps keys to conditions, all of which must hold. A plain value means equal. No operator negates
another, so an unknown one, which matches nothing, can only narrow a result and never widen it.
"""

import logging
import operator
from collections.abc import Callable, Iterator, Mapping
from datetime import date
from typing import Any

from .times import epoch_seconds, name_some

logger = logging.getLogger(__name__)

Filter = Mapping[str, Any] | None

ABSENT: Any = object()
"""The value of a key that the metadata lacks. It equals nothing, so it meets only `$ne` and `$nin`."""

_LISTS = (list, tuple, set, frozenset)
_GROUPS = ("$and", "$or")
_MAX_DEPTH = 50


def _equal(value: Any, operand: Any) -> bool:
    """False where `==` has no one answer, as with a NumPy array at any depth."""
    try:
        return value is not ABSENT and bool(value == operand)
    except ValueError:
        return False


def _among(value: Any, options: Any) -> bool:
    return any(_equal(value, option) for option in options)


def _ordered(compare: Callable[[Any, Any], Any]) -> Callable[[Any, Any], bool]:
    def test(value: Any, bound: Any) -> bool:
        # Stores keep times as text or numbers, and callers compare them with dates.
        if isinstance(value, date) or isinstance(bound, date):
            value, bound = epoch_seconds(value), epoch_seconds(bound)
        try:
            return bool(compare(value, bound))
        except (TypeError, ValueError, ArithmeticError):
            return False

    return test


_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "$eq": _equal,
    "$ne": lambda value, operand: not _equal(value, operand),
    "$in": _among,
    "$nin": lambda value, options: not _among(value, options),
    "$gt": _ordered(operator.gt),
    "$gte": _ordered(operator.ge),
    "$lt": _ordered(operator.lt),
    "$lte": _ordered(operator.le),
    # Not for text, where "ann" would let "joanna" in.
    "$contains": lambda value, operand: isinstance(value, _LISTS) and _among(operand, value),
}


def is_operator(key: object) -> bool:
    return isinstance(key, str) and key.startswith("$")


def has_operators(condition: object) -> bool:
    return isinstance(condition, Mapping) and any(map(is_operator, condition))


def tests_of(condition: Any) -> list[tuple[str, Any]]:
    """A key's condition as pairs of an operator and its operand."""
    return list(condition.items()) if has_operators(condition) else [("$eq", condition)]


def passes(value: Any, name: str, operand: Any) -> bool:
    return name in _OPERATORS and _OPERATORS[name](value, operand)


def holds(metadata: Mapping[str, Any], key: str, value: Any) -> bool:
    """Whether the key is there and equal to `value`, which is never read as operators."""
    return _equal(metadata.get(key, ABSENT), value)


def evaluate(filter: Filter, test: Callable[[str, str, Any], Any], everything: Any) -> Any:
    """Joins the answers of `test(key, operator, operand)`: truth values, or arrays of them."""
    result = everything
    for key, condition in (filter or {}).items():
        if key == "$and":
            for part in condition:
                result = evaluate(part, test, result)
        elif key == "$or":
            either = result & False
            for part in condition:
                either = either | evaluate(part, test, result)
            result = either
        elif is_operator(key):
            result = result & False
        else:
            for name, operand in tests_of(condition):
                result = result & test(key, name, operand)
    return result


def matches(metadata: Mapping[str, Any], filter: Filter) -> bool:
    """Whether the metadata meets a filter that `check_filter` has passed."""
    return bool(evaluate(filter, lambda key, *test: passes(metadata.get(key, ABSENT), *test), True))


def narrowed(own: Filter, added: Filter) -> Filter:
    """A filter that only what meets both meets, so that `added` can never lift `own`."""
    check_filter(own)
    check_filter(added)
    if not (own and added):
        return own or added
    differing = [key for key in own if key in added and not _equal(own[key], added[key])]
    clashes = [
        key
        for key in differing
        if not (is_operator(key) or has_operators(own[key]) or has_operators(added[key]))
    ]
    if clashes:
        raise ValueError(f"filter contradicts the retriever's own filter on {clashes}")
    return {"$and": [own, added]} if differing else {**added, **own}


def check_filter(filter: object) -> None:
    """Raises where the filter, or the operand of a known operator, has the wrong shape."""
    if not isinstance(filter, Mapping | None):
        raise TypeError(f"filter must map metadata keys to values, not be a {type(filter).__name__}")
    for name, operand in _operators_in(filter or {}):
        if name in ("$in", "$nin") and not isinstance(operand, _LISTS):
            raise TypeError(f"filter must give {name} a list of values, not a {type(operand).__name__}")


def warn_of_operators(filter: Filter) -> None:
    """An unknown operator matches nothing, which must not pass for having no memories."""
    if unknown := [name for name, _ in _operators_in(filter or {}) if name not in _OPERATORS]:
        logger.warning(
            "An unknown operator in a filter matches nothing: %s. Known are %s.",
            name_some(unknown),
            ", ".join([*_OPERATORS, *_GROUPS]),
        )


def _operators_in(filter: Mapping[str, Any], depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Each operator but `$and` and `$or`, with its operand. One that stands in a key's place is unknown."""
    if depth > _MAX_DEPTH:
        raise ValueError(f"filter must not nest $and and $or more than {_MAX_DEPTH} deep")
    for key, condition in filter.items():
        if key in _GROUPS:
            if not isinstance(condition, list | tuple) or not all(isinstance(p, Mapping) for p in condition):
                raise TypeError(f"filter must give {key} a list of filters")
            for part in condition:
                yield from _operators_in(part, depth + 1)
        elif is_operator(key):
            yield f"{key} without a key" if key in _OPERATORS else key, condition
        else:
            yield from tests_of(condition)
