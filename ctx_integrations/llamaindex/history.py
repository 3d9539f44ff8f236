"""A LlamaIndex conversation within a token budget, and an agent that keeps every request within one."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from llama_index.core.agent.workflow import AgentOutput, FunctionAgent
from llama_index.core.llms import ChatMessage, ChatResponse, MessageRole
from llama_index.core.memory import BaseMemory
from llama_index.core.tools import AsyncBaseTool, BaseTool
from pydantic import Field, PrivateAttr

from ..agents.history.fit import fit
from ..agents.notes import TOOL_NAME
from ..agents.settings import BudgetSettings, history_settings
from ..lexical.tokens import TokenCounter, estimate_tokens
from .messages import MESSAGES
from .tools import as_tool, reopening_tool

_STEP_KEY = "ctx_history_step"


def fit_messages(
    messages: Iterable[ChatMessage],
    *,
    budget: int,
    count_tokens: TokenCounter = estimate_tokens,
    tools: Sequence[BaseTool | Callable[..., Any]] = (),
) -> list[ChatMessage]:
    """The messages to send in place of a conversation that may pass `budget` tokens.

    The system message, the task and the newest steps stay. Older tool results fold into one line each, and
    then older turns fold away. Those that bear on the newest question come back beside it. Save the whole
    conversation and fit it for each request: the result then only grows between folds, which are rare.

    Args:
        messages: They are not changed.
        budget: The most tokens in the whole request.
        count_tokens: A function from a text to its tokens, where the estimate is not good enough.
        tools: What you give to `chat_with_tools`, so that the schemas count too.

    Raises:
        ValueError: The parts that must stay do not fit even when cut. The message names them.
    """
    return _fitted(list(messages), BudgetSettings(budget=budget, count_tokens=count_tokens), tools)


class HistoryAgent(FunctionAgent):
    """A `FunctionAgent` that keeps each request within `budget` tokens, as `fit_messages` does.

    The budget covers the memory and the steps of the current run alike, and neither is changed. The agent has
    the tool `reopen_output`, with which the model reads and searches what was folded.

    Args:
        budget: The most tokens in a request: the system prompt, the tools' schemas and the messages.
        count_tokens: A function from a text to its tokens, where the estimate is not good enough.
        arguments: Those of `FunctionAgent`.
    """

    budget: int = Field(frozen=True)
    count_tokens: TokenCounter = Field(default=estimate_tokens, frozen=True, exclude=True, repr=False)
    _settings: BudgetSettings = PrivateAttr()

    def __init__(
        self, *, budget: int, count_tokens: TokenCounter = estimate_tokens, **arguments: Any
    ) -> None:
        settings, pages = history_settings(budget, count_tokens)
        super().__init__(budget=budget, count_tokens=count_tokens, **arguments)
        self._settings = settings
        tools = self.tools or []
        if all(as_tool(tool).metadata.name != TOOL_NAME for tool in tools):
            self.tools = [*tools, reopening_tool(pages)]

    async def take_step(
        self, ctx: Any, llm_input: list[ChatMessage], tools: Sequence[AsyncBaseTool], memory: BaseMemory
    ) -> AgentOutput:
        steps = await ctx.store.get(self.scratchpad_key, default=[])
        conversation = [*await _with_trimmed(llm_input, memory), *steps]
        request = await asyncio.to_thread(_fitted, conversation, self._settings, tools)
        # `FunctionAgent` sends its whole scratchpad after the input. So a twin with an empty one steps.
        twin = self.model_copy(update={"scratchpad_key": _STEP_KEY})
        await ctx.store.set(_STEP_KEY, [])
        output = await FunctionAgent.take_step(twin, ctx, request, tools, memory)
        await ctx.store.set(self.scratchpad_key, [*steps, *await ctx.store.get(_STEP_KEY)])
        await ctx.store.set(_STEP_KEY, [])
        return output

    async def _get_llm_response(self, ctx: Any, llm_input: list[ChatMessage], *others: Any) -> ChatResponse:
        """The last request of `early_stopping_method="generate"`, which has no public hook."""
        request = await asyncio.to_thread(_fitted, llm_input, self._settings, ())
        return await super()._get_llm_response(ctx, request, *others)


def _fitted(
    messages: list[ChatMessage], settings: BudgetSettings, tools: Iterable[BaseTool | Callable[..., Any]]
) -> list[ChatMessage]:
    described = [as_tool(tool).metadata for tool in tools]
    schemas = [(tool.get_name(), tool.to_openai_tool(skip_length_check=True)) for tool in described]
    return fit(messages, MESSAGES, settings, schemas)


async def _with_trimmed(llm_input: list[ChatMessage], memory: BaseMemory) -> list[ChatMessage]:
    """The input, with the old messages that the memory has left out for its own token limit.

    Without them the task would be lost, and the start of the request would move with every turn.
    """
    start = next((p for p, m in enumerate(llm_input) if m.role != MessageRole.SYSTEM), len(llm_input))
    given = [message for message in llm_input[start:] if message.role != MessageRole.SYSTEM]
    saved = [message for message in await memory.aget_all() if message.role != MessageRole.SYSTEM]
    trimmed = len(saved) - len(given)
    if trimmed <= 0 or not given:
        return llm_input
    # A memory may put its blocks before a message. One that gives something else altogether is left alone.
    is_tail = all(
        old.role == new.role and (old.content or "") in (new.content or "")
        for old, new in ((saved[trimmed], given[0]), (saved[-1], given[-1]))
    )
    return [*llm_input[:start], *saved[:trimmed], *llm_input[start:]] if is_tail else llm_input
