"""The stages as LangChain components. Agent middleware is in `ctx_integrations.langchain.middleware`."""

# ruff: noqa: E402
from ..extras import require_extra

require_extra("langchain", "langchain_core", hint=", or 'ctx-integrations[agents]' for the middleware too")

from .compressor import ContextCompressor
from .history import fit_messages
from .memory_tools import memory_tools
from .messages import cut_totals, query_from
from .prompt import build_prompt_template
from .retriever import ContextRetriever

__all__ = [
    "ContextCompressor",
    "ContextRetriever",
    "build_prompt_template",
    "cut_totals",
    "fit_messages",
    "memory_tools",
    "query_from",
]
