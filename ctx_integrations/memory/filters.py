"""A filter: metadata values that must all be present and equal. It knows no operators."""

import logging
from collections.abc import Mapping
from typing import Any

from .times import name_some

logger = logging.getLogger(__name__)

Filter = Mapping[str, Any] | None


def check_filter(filter: object) -> None:
    if not isinstance(filter, Mapping | None):
        raise TypeError(f"filter must map metadata keys to values, not be a {type(filter).__name__}")


def warn_of_operators(filter: Filter) -> None:
    """A vector store's {"$in": …} matches nothing here, which must not pass for having no memories."""
    keys = [*(filter or ())]
    keys += [key for value in (filter or {}).values() if isinstance(value, Mapping) for key in value]
    if operators := [key for key in keys if isinstance(key, str) and key.startswith("$")]:
        logger.warning("A filter compares for equality, and reads no operator: %s.", name_some(operators))


def holds(metadata: Mapping[str, Any], key: str, value: Any) -> bool:
    """False where `==` has no one answer, as with a NumPy array at any depth."""
    try:
        return key in metadata and bool(metadata[key] == value)
    except ValueError:
        return False
