"""The stages as LangChain components. Agent middleware is in `ctx_integrations.langchain.middleware`."""

# ruff: noqa: E402
from importlib import import_module
from typing import Any

from ..extras import require_extra

require_extra("langchain", "langchain_core", hint=", or 'ctx-integrations[agents]' for the middleware too")

from .compressor import ContextCompressor
from .messages import query_from
from .prompt import build_prompt_template
from .retriever import ContextRetriever

__all__ = ["ContextCompressor", "ContextRetriever", "build_prompt_template", "query_from"]

# Names that are imported on first use, and their modules.
_LAZY = {"fit_messages": ".history", "memory_tools": ".memory_tools"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    # Importing a module binds its own name here, which may be the function's name too.
    globals()[name] = getattr(import_module(_LAZY[name], __name__), name)
    return globals()[name]
