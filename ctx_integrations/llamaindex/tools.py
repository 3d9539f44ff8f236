"""Tools whose long results are cut as they arrive, with the originals kept in the workflow's context."""

import asyncio
import json
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from typing import Any
from weakref import WeakValueDictionary

from llama_index.core.llms import ChatMessage, MessageRole, TextBlock
from llama_index.core.tools import BaseTool, FunctionTool, ToolMetadata, ToolOutput, adapt_to_async_tool
from llama_index.core.workflow import Context

from ..agents.archive import STATE_KEY, Archive, merge
from ..agents.cutting import cut
from ..agents.notes import TOOL_NAME
from ..agents.reopening import DESCRIPTION, ReopenArguments, reopen
from ..agents.settings import DEFAULT_ARCHIVE_BYTES, OutputSettings
from ..lexical.tokens import TokenCounter, estimate_tokens
from ..pipeline.settings import DEFAULT_BUDGET
from .messages import query_from

# One for each event loop with a write under way.
_write_locks: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()


def compress_tools(
    tools: Iterable[BaseTool | Callable[..., Any]],
    budget: int = DEFAULT_BUDGET,
    *,
    count_tokens: TokenCounter = estimate_tokens,
    exclude: Collection[str] = (),
    archive_bytes: int = DEFAULT_ARCHIVE_BYTES,
) -> list[BaseTool]:
    """An agent's tools, with long results compressed, and last `reopen_output`, which reads what was cut.

    Args:
        tools: Tools or plain functions. They are not changed.
        budget: The most tokens of text that the model reads of one result, or of one reopened page.
        count_tokens: The model's own counter, where the estimate is not good enough.
        exclude: The names of tools whose results are never cut.
        archive_bytes: The most that a context's deflated originals take together. The oldest are dropped.
    """
    settings = OutputSettings.model_validate(
        {"budget": budget, "count_tokens": count_tokens, "exclude": exclude, "archive_bytes": archive_bytes}
    )
    if not isinstance(tools, Iterable):
        raise TypeError(f"tools must be a list of tools, not {type(tools).__name__}")
    return [*(_wrapped(_as_tool(tool), settings) for tool in tools), _reopening_tool(settings)]


def _as_tool(given: BaseTool | Callable[..., Any]) -> BaseTool:
    if not callable(given):
        raise TypeError(f"tools must hold tools or functions, not {type(given).__name__}")
    tool = given if isinstance(given, BaseTool) else FunctionTool.from_defaults(given)
    if tool.metadata.name == TOOL_NAME:
        raise ValueError(f"tools already holds {TOOL_NAME}: give each tool to compress_tools only once")
    return tool


def _wrapped(tool: BaseTool, settings: OutputSettings) -> BaseTool:
    if tool.metadata.return_direct or settings.exempts(tool.metadata.name):
        return tool
    name = tool.metadata.get_name()
    call: Callable[..., Any] = adapt_to_async_tool(tool).acall
    own_context = tool.ctx_param_name if isinstance(tool, FunctionTool) else None

    async def run(_workflow_context: Context, **arguments: Any) -> ToolOutput:
        try:
            output = await call(**arguments | ({own_context: _workflow_context} if own_context else {}))
        except Exception as error:
            # The agent would send the whole message. A short one, or a wait for an event, is its to handle.
            failure = ToolOutput(
                name, str(error), None, arguments, str(error), is_error=True, exception=error
            )
            if short := await _shortened(_workflow_context, failure, arguments, settings):
                return short
            raise
        return await _shortened(_workflow_context, output, arguments, settings) or output

    return _context_tool(run, tool.metadata)


async def _shortened(
    context: Context, output: ToolOutput, arguments: dict[str, Any], settings: OutputSettings
) -> ToolOutput | None:
    turns = await _user_turns(context)
    text, archive = await asyncio.to_thread(_cut_output, output, turns, arguments, settings)
    if text is None:
        return None
    if archive:
        await _keep(context, archive)
    first = next(place for place, block in enumerate(output.blocks) if isinstance(block, TextBlock))
    others = [block for block in output.blocks if not isinstance(block, TextBlock)]
    return output.model_copy(update={"blocks": [*others[:first], TextBlock(text=text), *others[first:]]})


def _cut_output(
    output: ToolOutput, turns: list[ChatMessage], arguments: dict[str, Any], settings: OutputSettings
) -> tuple[str | None, Archive | None]:
    text = output.content
    if isinstance(output.raw_output, dict | list) and text == str(output.raw_output):
        # LlamaIndex writes a dict or a list in Python's spelling, which has no records or paths for us.
        if settings.forgiving_counter()(text) <= settings.budget:
            return None, None
        with suppress(TypeError, ValueError):
            text = json.dumps(output.raw_output, ensure_ascii=False, default=str)
    short = cut(text, query_from(turns), output.tool_name, arguments, settings)
    return short or (None if text == output.content else text, None)


async def _user_turns(context: Context) -> list[ChatMessage]:
    memory = await context.store.get("memory", default=None)
    turns = [turn for turn in await memory.aget_all() if turn.role == MessageRole.USER] if memory else []
    # The agent writes its state into the newest turn in memory, and keeps the user's own words apart.
    newest = await context.store.get("user_msg_str", default=None)
    return [*turns[:-1], ChatMessage(role="user", content=newest)] if newest else turns


async def _keep(context: Context, archive: Archive) -> None:
    # Not `edit_state`, which would put a copy in place of the caller's own memory object.
    lock = _write_locks.setdefault(id(asyncio.get_running_loop()), asyncio.Lock())
    async with lock:
        await context.store.set(STATE_KEY, merge(await context.store.get(STATE_KEY, default=None), archive))


def _reopening_tool(settings: OutputSettings) -> BaseTool:
    async def run(_workflow_context: Context, **arguments: Any) -> ToolOutput:
        archive = await _workflow_context.store.get(STATE_KEY, default=None)
        text, is_error = await asyncio.to_thread(reopen, archive, arguments, settings)
        return ToolOutput(TOOL_NAME, text, raw_input=arguments, raw_output=text, is_error=is_error)

    return _context_tool(run, ToolMetadata(DESCRIPTION, TOOL_NAME, ReopenArguments))


def _context_tool(run: Callable[..., Any], metadata: ToolMetadata) -> FunctionTool:
    """An agent gives its context only to a `FunctionTool`, and only a callback can set that one's output."""

    async def as_given(output: ToolOutput) -> ToolOutput:
        return output

    return FunctionTool(async_fn=run, metadata=metadata, async_callback=as_given)
