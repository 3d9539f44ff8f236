"""Cuts each tool result once, as it arrives, and keeps the original in the thread's state."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Collection
from typing import Annotated, Any, NotRequired

from langchain.agents.middleware import AgentMiddleware, AgentState
from langchain.agents.middleware.types import PrivateStateAttr, ToolCallRequest
from langchain.tools import ToolRuntime
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from langgraph.types import Command

from ...agents.archive import STATE_KEY, Archive, merge
from ...agents.cutting import cut
from ...agents.notes import TOOL_NAME
from ...agents.reopening import DESCRIPTION, ReopenArguments, reopen
from ...agents.settings import DEFAULT_ARCHIVE_BYTES, OutputSettings
from ...lexical.tokens import TokenCounter, estimate_tokens
from ...pipeline.settings import DEFAULT_BUDGET
from ..messages import query_from

_Result = ToolMessage | Command[Any]
_Block = str | dict[str, Any]


class ToolOutputState(AgentState[Any]):
    # LangGraph takes the last annotation as the reducer, which lets parallel calls write together.
    ctx_tool_outputs: NotRequired[Annotated[Archive, PrivateStateAttr, merge]]


class ToolOutputMiddleware(AgentMiddleware[ToolOutputState, Any]):
    """Compresses a long tool result for the user's question and the call's arguments.

    It adds the tool `reopen_output`, with which the model reads what was cut. Earlier messages never change.

    Args:
        budget: The most tokens of text that the model reads of one result, or of one reopened page.
        count_tokens: The model's own counter, where the estimate is not good enough.
        exclude: The names of tools whose results are never cut.
        archive_bytes: The most that a thread's deflated originals take together. The oldest are dropped.
    """

    state_schema = ToolOutputState

    def __init__(
        self,
        budget: int = DEFAULT_BUDGET,
        *,
        count_tokens: TokenCounter = estimate_tokens,
        exclude: Collection[str] = (),
        archive_bytes: int = DEFAULT_ARCHIVE_BYTES,
    ) -> None:
        super().__init__()
        self._settings = OutputSettings.model_validate(
            {
                "budget": budget,
                "count_tokens": count_tokens,
                "exclude": exclude,
                "archive_bytes": archive_bytes,
            }
        )
        self.tools = [_reopening_tool(self._settings)]

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Result]
    ) -> _Result:
        return self._shortened(request, handler(request))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Result]]
    ) -> _Result:
        return await asyncio.to_thread(self._shortened, request, await handler(request))

    def _shortened(self, request: ToolCallRequest, result: _Result) -> _Result:
        name, arguments = request.tool_call["name"], request.tool_call["args"]
        is_the_answer = request.tool is not None and request.tool.return_direct
        if not isinstance(result, ToolMessage) or is_the_answer or self._settings.exempts(name):
            return result
        blocks: list[_Block] = [result.content] if isinstance(result.content, str) else result.content
        texts = {place: text for place, block in enumerate(blocks) if (text := _text_of(block)) is not None}
        question = query_from(request.state["messages"])
        short = cut("\n".join(texts.values()), question, name, arguments, self._settings)
        if short is None:
            return result
        content = short.text if isinstance(result.content, str) else _with_text(blocks, texts, short.text)
        message = result.model_copy(update={"content": content})
        return Command(update={"messages": [message], STATE_KEY: short.archive}) if short.archive else message


def _text_of(block: _Block) -> str | None:
    if isinstance(block, str):
        return block
    if block.get("type") == "json" and "json" in block:
        return json.dumps(block["json"], ensure_ascii=False, default=str)
    text = block.get("text")
    return text if block.get("type") == "text" and isinstance(text, str) else None


def _with_text(blocks: list[_Block], text_places: Collection[int], text: str) -> list[_Block]:
    """The blocks with one text in place of all that they had."""
    first = min(text_places)
    old = blocks[first]
    extras = old if isinstance(old, dict) and old["type"] == "text" else {}
    kept = [block for place, block in enumerate(blocks) if place not in text_places]
    return [*kept[:first], {**extras, "type": "text", "text": text}, *kept[first:]]


def _reopening_tool(settings: OutputSettings) -> BaseTool:
    def reopen_output(runtime: ToolRuntime[Any, Any], **arguments: Any) -> str:
        answer = reopen(runtime.state.get(STATE_KEY), arguments, settings)
        if answer.is_error:
            raise ToolException(answer.text)
        return answer.text

    # With no coroutine given, an async agent runs the function on a thread.
    return StructuredTool(
        name=TOOL_NAME,
        description=DESCRIPTION,
        args_schema=ReopenArguments.model_json_schema(),
        func=reopen_output,
        handle_tool_error=True,
    )
