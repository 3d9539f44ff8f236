"""Fits every request of an agent to one budget. The saved messages never change."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain.agents.structured_output import AutoStrategy, ProviderStrategy, ToolStrategy

from ...agents.history.fit import fit
from ...agents.settings import history_settings
from ...lexical.tokens import TokenCounter, estimate_tokens
from ..history import schemas_of
from ..messages import MESSAGES
from .reopening import reopening_tool
from .watched import WatchedRequest

_Request = ModelRequest[Any]


class HistoryMiddleware(AgentMiddleware[Any, Any]):
    """Keeps each request within `budget` tokens, as `fit_messages` does, however long the agent runs.

    It adds the tool `reopen_output`, with which the model reads and searches what was folded. List it last,
    so that it sees all that other middleware adds.

    Args:
        budget: The most tokens in a request: the system message, the tools' schemas and the messages.
        count_tokens: A function from a text to its tokens, where the estimate is not good enough.
    """

    def __init__(self, budget: int, *, count_tokens: TokenCounter = estimate_tokens) -> None:
        super().__init__()
        self._settings, pages = history_settings(budget, count_tokens)
        self.tools = [reopening_tool(pages)]

    def wrap_model_call(
        self, request: _Request, handler: Callable[[_Request], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return handler(self._fitted(request))

    async def awrap_model_call(
        self, request: _Request, handler: Callable[[_Request], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        return await handler(await asyncio.to_thread(self._fitted, request))

    def _fitted(self, request: _Request) -> _Request:
        system = [request.system_message] if request.system_message else []
        schemas = schemas_of(request.tools) + _response_schemas(request.response_format)
        messages: list[Any] = fit([*system, *request.messages], MESSAGES, self._settings, schemas)
        fitted = request.override(messages=messages[len(system) :])
        # What a later middleware adds is fitted too. That starts from the fitted messages, which are few,
        # since `override` is sync and may run on the event loop.
        return WatchedRequest.of(fitted, self._fitted)


def _response_schemas(response_format: Any) -> list[tuple[str, object]]:
    """A structured response is sent as one more schema, or as several."""
    if response_format is None:
        return []
    if not isinstance(response_format, ToolStrategy | ProviderStrategy):
        schema = response_format.schema if isinstance(response_format, AutoStrategy) else response_format
        response_format = ToolStrategy(schema)
    is_one = isinstance(response_format, ProviderStrategy)
    specs = [response_format.schema_spec] if is_one else response_format.schema_specs
    return [
        (
            "",
            {
                "type": "function",
                "function": {
                    "name": spec.name,
                    "description": spec.description,
                    "parameters": spec.json_schema,
                },
            },
        )
        for spec in specs
    ]
