"""The stages as LlamaIndex components."""

# ruff: noqa: E402
from ..extras import require_extra

require_extra("llamaindex", "llama_index.core")

from .history import HistoryAgent, fit_messages
from .memory import RecallMemoryBlock
from .memory_tools import memory_tools
from .messages import query_from
from .postprocessor import ContextPostprocessor
from .prompt import build_chat_templates, build_prompt_template, build_prompt_templates
from .retriever import ContextRetriever
from .tools import compress_tools, cut_totals

__all__ = [
    "ContextPostprocessor",
    "ContextRetriever",
    "HistoryAgent",
    "RecallMemoryBlock",
    "build_chat_templates",
    "build_prompt_template",
    "build_prompt_templates",
    "compress_tools",
    "cut_totals",
    "fit_messages",
    "memory_tools",
    "query_from",
]
