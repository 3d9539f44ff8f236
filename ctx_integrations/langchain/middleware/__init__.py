"""The stages as middleware for LangChain's `create_agent`."""

# ruff: noqa: E402
from importlib import import_module
from typing import Any

from ...extras import require_extra

require_extra("agents", "langchain.agents.middleware")

from .call_context import CallContextMiddleware
from .recall import RecallMiddleware
from .tool_output import ToolOutputMiddleware

__all__ = ["CallContextMiddleware", "RecallMiddleware", "ToolOutputMiddleware"]

# Names that are imported on first use, and their modules.
_LAZY = {"HistoryMiddleware": ".history"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    # Importing a module binds its own name here, which may be the function's name too.
    globals()[name] = getattr(import_module(_LAZY[name], __name__), name)
    return globals()[name]
