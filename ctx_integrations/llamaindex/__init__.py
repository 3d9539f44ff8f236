"""The stages as LlamaIndex components."""

# ruff: noqa: E402
from ..extras import require_extra

require_extra("llamaindex", "llama_index.core")

from .memory import RecallMemoryBlock
from .messages import query_from
from .postprocessor import ContextPostprocessor
from .prompt import build_prompt_template, build_prompt_templates
from .retriever import ContextRetriever
from .tools import compress_tools

__all__ = [
    "ContextPostprocessor",
    "ContextRetriever",
    "RecallMemoryBlock",
    "build_prompt_template",
    "build_prompt_templates",
    "compress_tools",
    "query_from",
]
