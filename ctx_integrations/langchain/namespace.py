"""A store namespace made from a run's context. A missing value is an error, never a wider namespace."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any
from uuid import UUID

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
    if not isinstance(value, str | int | UUID) or isinstance(value, bool) or value == "":
        raise ValueError(
            f"namespace needs {field!r} from the run's context, which gives {value!r}: pass context="
        )
    return str(value)


def checked_namespace(namespace: object) -> tuple[str, ...]:
    if not isinstance(namespace, tuple | list):
        raise TypeError(
            f'namespace must be a tuple of labels, such as ("memories", "ann"), not {namespace!r}'
        )
    if not namespace:
        raise ValueError("namespace must not be empty: that would recall every user's items")
    # SQL stores join the labels with dots, so "ann.b" would read what is under ("ann", "b").
    if not are_labels(namespace) or any("." in label for label in namespace):
        raise ValueError(f"namespace needs labels that are text, not empty, and hold no dot: {namespace!r}")
    return tuple(namespace)


def are_labels(labels: object) -> bool:
    return isinstance(labels, tuple | list) and bool(labels) and all(isinstance(x, str) and x for x in labels)
