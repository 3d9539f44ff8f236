"""A request that tells its middleware when a later one changes it, so that the order of the list is free."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

from langchain.agents.middleware import ModelRequest

_Request = ModelRequest[Any]


class WatchedRequest(ModelRequest[Any]):
    """Stands for a request, which may itself be watched by a middleware that is listed earlier."""

    _watch: tuple[_Request, Callable[[_Request], _Request]] | None = None

    @classmethod
    def of(cls, request: _Request, on_change: Callable[[_Request], _Request]) -> _Request:
        """`on_change` is given the changed request, and returns the one to use."""
        watched = cls(**{field.name: getattr(request, field.name) for field in fields(request)})
        object.__setattr__(watched, "_watch", (request, on_change))
        return watched

    def override(self, **overrides: Any) -> _Request:
        if self._watch is None:
            return super().override(**overrides)
        request, on_change = self._watch
        return on_change(request.override(**overrides))
