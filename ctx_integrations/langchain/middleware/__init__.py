"""The stages as middleware for LangChain's `create_agent`."""

# ruff: noqa: E402
from ...extras import require_extra

require_extra("agents", "langchain.agents.middleware")

from .call_context import CallContextMiddleware
from .history import HistoryMiddleware
from .recall import RecallMiddleware
from .tool_output import ToolOutputMiddleware

__all__ = ["CallContextMiddleware", "HistoryMiddleware", "RecallMiddleware", "ToolOutputMiddleware"]
