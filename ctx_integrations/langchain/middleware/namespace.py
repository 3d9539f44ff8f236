"""A store namespace made from a run's context. A missing value is an error, never a wider namespace."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any
from uuid import UUID

from ..store import checked_namespace

Namespace = Sequence[str] | Callable[[Any], Sequence[str]]

_FIELD = re.compile(r"\{(\w++)\}")


class NamespaceTemplate:
    def __init__(self, namespace: Namespace) -> None:
        self._namespace = namespace if callable(namespace) else checked_namespace(namespace)
        if not callable(self._namespace):
            for label in self._namespace:
                if {"{", "}"} & set(_FIELD.sub("", label)):
                    raise ValueError(f"namespace takes plain fields such as {{user_id}}, not {label!r}")

    def filled(self, context: object) -> tuple[str, ...]:
        if callable(self._namespace):
            return checked_namespace(self._namespace(context))
        return checked_namespace(
            [_FIELD.sub(lambda field: _value(context, field[1]), label) for label in self._namespace]
        )


def _value(context: object, field: str) -> str:
    value = context.get(field) if isinstance(context, Mapping) else getattr(context, field, None)
    if not isinstance(value, str | int | UUID) or value == "":
        raise ValueError(
            f"namespace needs {field!r} from the run's context, which gives {value!r}: pass context="
        )
    return str(value)
