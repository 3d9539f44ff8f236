"""Tools whose long results are cut as they arrive, with the originals kept in the workflow's context."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from typing import Any
from weakref import WeakValueDictionary

from llama_index.core.agent.workflow import AgentOutput, CodeActAgent, ToolCallResult
from llama_index.core.llms import ChatMessage, MessageRole, TextBlock
from llama_index.core.tools import BaseTool, FunctionTool, ToolMetadata, ToolOutput, adapt_to_async_tool
from llama_index.core.workflow import Context
from pydantic import Field

from ..agents.archive import STATE_KEY, Archive, merge
from ..agents.blocks import with_one_block
from ..agents.cutting import Cut, Result, cut
from ..agents.history.message import as_json
from ..agents.notes import TOOL_NAME
from ..agents.reopening import DESCRIPTION, ReopenArguments, reopen
from ..agents.reports import CutTotals, report, totals
from ..agents.settings import DEFAULT_ARCHIVE_BYTES, DEFAULT_TIMEOUT, OutputSettings
from ..compression.results import Kind
from ..lexical.tokens import TokenCounter, estimate_tokens
from ..pipeline.scoring import Scorer
from ..pipeline.settings import DEFAULT_BUDGET
from .messages import MESSAGES, query_from
from .scorers import scoring_model

# Where `FunctionAgent` keeps the steps of the current run, unless it is told otherwise.
_SCRATCHPAD_KEY = "scratchpad"
_NOT_FOR_CODE_ACT = (
    "compress_tools does not work with CodeActAgent, whose model reads what its code prints and not the "
    "tools' results. Give it the plain tools, and cut the output of code_execute_fn with compress()."
)
# One for each event loop with a write under way.
_write_locks: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()


class CutOutput(ToolOutput):
    """A result that was cut. Its report cannot ride on the message, whose extras some clients send."""

    metadata: dict[str, Any] = Field(default_factory=dict)

    @classmethod
    def of(cls, output: ToolOutput, blocks: list[Any], metadata: dict[str, Any]) -> "CutOutput":
        arguments: dict[str, Any] = dict(output) | {"blocks": blocks, "exception": output.exception}
        arguments.pop("metadata", None)
        shortened = cls(**arguments)
        shortened.metadata = metadata
        return shortened


def compress_tools(
    tools: Iterable[BaseTool | Callable[..., Any]],
    budget: int = DEFAULT_BUDGET,
    *,
    count_tokens: TokenCounter = estimate_tokens,
    exclude: Collection[str] = (),
    archive_bytes: int = DEFAULT_ARCHIVE_BYTES,
    per_tool: Mapping[str, Mapping[str, Any]] | None = None,
    kind: Kind | None = None,
    scorer: Any = None,
    min_score: float | None = None,
    enough: float | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    strict: bool = False,
) -> list[BaseTool]:
    """An agent's tools, with long results compressed, and last `reopen_output`, which reads what was cut.

    Args:
        tools: Tools or plain functions. They are not changed.
        budget: The most tokens of text that the model reads of one result, or of one reopened page.
        count_tokens: The model's own counter, where the estimate is not good enough.
        exclude: The names or patterns, such as `"todo_*"`, of tools whose results are never cut.
        archive_bytes: The most that a context's deflated originals take together. The oldest are dropped.
        per_tool: By name or pattern, a tool's own `budget`, `kind`, `min_score` or `enough`; or
            `"paged": True`, which gives its results in whole pages with no gaps.
        kind: The format of every result. By default it is told from the text.
        scorer: Embeddings, a reranker, a `CrossEncoder` or a function, to judge meaning beside the words.
        min_score: Leave out what the scorer rates below this.
        enough: Stop once the kept lines hold this share, in 0..1, of the chance of the answer.
        timeout: The seconds that the scorer may take for one result. After that the words decide.
        strict: Raise `RerankError` if the scorer fails or is late. The agent makes that the tool's error.
    """
    settings = OutputSettings.of(
        budget=budget,
        count_tokens=count_tokens,
        exclude=exclude,
        archive_bytes=archive_bytes,
        per_tool=per_tool,
        kind=kind,
        scorer=scorer,
        min_score=min_score,
        enough=enough,
        timeout=timeout,
        strict=strict,
    )
    scoring_model(scorer)  # Refuses another framework's model.
    if not isinstance(tools, Iterable):
        raise TypeError(f"tools must be a list of tools, not {type(tools).__name__}")
    return [*(_wrapped(as_tool(tool), settings) for tool in tools), reopening_tool(settings)]


def cut_totals(output: AgentOutput) -> CutTotals:
    """How many tool results were cut in the run that gave `output`, and their tokens before and after."""
    calls: list[object] = list(output.tool_calls)
    outputs = (call.tool_output for call in calls if isinstance(call, ToolCallResult))
    return totals(one.metadata for one in outputs if isinstance(one, CutOutput))


def as_tool(given: BaseTool | Callable[..., Any]) -> BaseTool:
    if not callable(given):
        raise TypeError(f"tools must hold tools or functions, not {type(given).__name__}")
    return given if isinstance(given, BaseTool) else FunctionTool.from_defaults(given)


def reopening_tool(settings: OutputSettings) -> BaseTool:
    settings = settings.for_tool(TOOL_NAME)

    async def run(context: Context, arguments: dict[str, Any]) -> ToolOutput:
        archive = await context.store.get(STATE_KEY, default=None)
        saved = [*await _in_memory(context), *await context.store.get(_SCRATCHPAD_KEY, default=[])]
        text, is_error = await settings.scoring(scoring_model(settings.scorer)).arun(
            lambda scorer: reopen(
                archive, arguments, settings, lambda: list(map(MESSAGES.read, saved)), scorer
            )
        )
        return ToolOutput(TOOL_NAME, text, raw_input=arguments, raw_output=text, is_error=is_error)

    return _context_tool(run, ToolMetadata(DESCRIPTION, TOOL_NAME, ReopenArguments))


def _wrapped(tool: BaseTool, settings: OutputSettings) -> BaseTool:
    name = tool.metadata.get_name()
    if name == TOOL_NAME:
        raise ValueError(f"tools already holds {TOOL_NAME}: give each tool to compress_tools only once")
    if tool.metadata.return_direct or settings.exempts(name):
        return tool
    settings = settings.for_tool(name)
    call: Callable[..., Any] = adapt_to_async_tool(tool).acall
    own_context = tool.ctx_param_name if isinstance(tool, FunctionTool) else None

    async def run(context: Context, arguments: dict[str, Any]) -> ToolOutput:
        try:
            output: ToolOutput = await call(**arguments | ({own_context: context} if own_context else {}))
        except Exception as error:
            # The agent would send the whole message. A short one, or a wait for an event, is its to handle.
            failure = ToolOutput(
                name, str(error), None, arguments, str(error), is_error=True, exception=error
            )
            if short := await _shortened(context, failure, arguments, settings):
                return short
            raise
        return await _shortened(context, output, arguments, settings) or output

    return _context_tool(run, tool.metadata)


async def _shortened(
    context: Context, output: ToolOutput, arguments: dict[str, Any], settings: OutputSettings
) -> ToolOutput | None:
    turns, said = await _user_turns(context), await _last_words(context)

    def records(_: object) -> str | None:
        # LlamaIndex writes a dict or a list in Python's spelling, which has no records or paths for us.
        is_spelled = isinstance(output.raw_output, dict | list) and output.content == str(output.raw_output)
        return as_json(output.raw_output) if is_spelled else None

    def work(scorer: Scorer | None) -> Cut | None:
        texts = [block.text if isinstance(block, TextBlock) else None for block in output.blocks]
        result = Result(output.tool_name, arguments, texts, lambda: (query_from(turns), said), records)
        return cut(result, settings, scorer)

    scoring = settings.scoring(scoring_model(settings.scorer))
    short = await scoring.arun(work)
    if short is None:
        return None
    if short.archive:
        await _keep(context, short.archive)
    blocks = with_one_block(output.blocks, short.places, TextBlock(text=short.text))
    return CutOutput.of(output, blocks, report(short) | scoring.notes)


async def _in_memory(context: Context) -> list[ChatMessage]:
    memory = await context.store.get("memory", default=None)
    return list(await memory.aget_all()) if memory else []


async def _user_turns(context: Context) -> list[ChatMessage]:
    turns = [turn for turn in await _in_memory(context) if turn.role == MessageRole.USER]
    # The agent writes its state into the newest turn in memory, and keeps the user's own words apart.
    newest = await context.store.get("user_msg_str", default=None)
    return [*turns[:-1], ChatMessage(role="user", content=newest)] if newest else turns


async def _last_words(context: Context) -> str:
    steps = await context.store.get(_SCRATCHPAD_KEY, default=[])
    return steps[-1].content or "" if steps and steps[-1].role == MessageRole.ASSISTANT else ""


async def _keep(context: Context, archive: Archive) -> None:
    # Not `edit_state`, which would put a copy in place of the caller's own memory object.
    lock = _write_locks.setdefault(id(asyncio.get_running_loop()), asyncio.Lock())
    async with lock:
        await context.store.set(STATE_KEY, merge(await context.store.get(STATE_KEY, default=None), archive))


class _ContextTool(FunctionTool):
    @property
    def requires_context(self) -> bool:
        # `CodeActAgent` refuses such a tool with an error that blames the user's own function. Reading this
        # attribute is all that it does first, so only the caller's frame can tell that it is the one asking.
        frame = inspect.currentframe()
        if frame and frame.f_back and isinstance(frame.f_back.f_locals.get("self"), CodeActAgent):
            raise ValueError(_NOT_FOR_CODE_ACT)
        return True

    @requires_context.setter
    def requires_context(self, _: bool) -> None:
        """`FunctionTool` sets it from the function's signature."""


def _context_tool(
    run: Callable[[Context, dict[str, Any]], Awaitable[ToolOutput]], metadata: ToolMetadata
) -> FunctionTool:
    """An agent gives its context only to a `FunctionTool`, and only a callback can set that one's output."""

    async def with_context(_workflow_context: Context, **arguments: Any) -> ToolOutput:
        return await run(_workflow_context, arguments)

    async def as_given(output: ToolOutput) -> ToolOutput:
        return output

    return _ContextTool(async_fn=with_context, metadata=metadata, async_callback=as_given)
