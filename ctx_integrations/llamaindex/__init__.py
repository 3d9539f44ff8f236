"""The stages as LlamaIndex components."""

# ruff: noqa: E402
from importlib import import_module
from typing import Any

from ..extras import require_extra

require_extra("llamaindex", "llama_index.core")

from .history import HistoryAgent, fit_messages
from .memory import RecallMemoryBlock
from .memory_tools import memory_tools
from .messages import query_from
from .postprocessor import ContextPostprocessor
from .prompt import build_prompt_template, build_prompt_templates
from .retriever import ContextRetriever
from .tools import compress_tools

__all__ = [
    "ContextPostprocessor",
    "ContextRetriever",
    "HistoryAgent",
    "RecallMemoryBlock",
    "build_prompt_template",
    "build_prompt_templates",
    "compress_tools",
    "fit_messages",
    "memory_tools",
    "query_from",
]

# Names that are imported on first use, and their modules.
_LAZY = {"build_chat_templates": ".prompt"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    # Importing a module binds its own name here, which may be the function's name too.
    globals()[name] = getattr(import_module(_LAZY[name], __name__), name)
    return globals()[name]
