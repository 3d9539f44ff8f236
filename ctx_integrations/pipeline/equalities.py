"""The part of a filter that is plain equality: what a store can search by, and a new record can be given."""

from typing import Any

from ..memory.filters import Filter, is_operator, tests_of


def equalities(filter: Filter) -> dict[str, Any]:
    """The values that all metadata which meets the filter must hold."""
    found: dict[str, Any] = {}
    for key, condition in (filter or {}).items():
        if key == "$and":
            for part in condition:
                found |= equalities(part)
        elif not is_operator(key):
            found.update((key, operand) for name, operand in tests_of(condition) if name == "$eq")
    return found
