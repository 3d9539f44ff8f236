"""Which cache markers a chat model takes, and the markers on a request's tools and messages."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AnyMessage
from langchain_core.runnables import RunnableWithFallbacks
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.tools import BaseTool

from ..prompting.cache import (
    DEFAULT_TTL,
    MARKER_KEYS,
    TTLS,
    Breakpoint,
    CacheStyle,
    read_breakpoint,
    write_breakpoint,
)

Tool = BaseTool | dict[str, Any]
Revise = Callable[[Breakpoint], Breakpoint | None]

_OPENAI_TYPES = ("openai-chat", "azure-openai-chat")
# Earlier models and OpenAI-compatible servers may refuse the marker. One digit: Azure's gpt-35 is 3.5.
_GPT_VERSION = re.compile(r"gpt-(\d)(?!\d)(?:\.(\d{1,3}))?")
_FIRST_GPT_WITH_MARKERS = (5, 6)
_CLAUDE_WITHOUT_CACHE = re.compile(r"claude-(?:v\d|instant|3-(?:haiku|sonnet|opus|5-sonnet-20240620))")


def cache_support(model: object) -> tuple[CacheStyle, tuple[str, ...]]:
    """The style and the TTLs that `model` takes. Where that is in doubt it is plain, which all take."""
    if isinstance(model, RunnableBindingBase):
        return cache_support(model.bound)
    if isinstance(model, RunnableWithFallbacks):
        supports = {cache_support(runnable) for runnable in model.runnables}
        return supports.pop() if len(supports) == 1 else ("plain", ())
    kind = model._llm_type if isinstance(model, BaseChatModel) else ""
    if kind.startswith("anthropic-"):
        return "anthropic", TTLS["anthropic"]
    if kind == "amazon_bedrock_converse_chat":
        name = (getattr(model, "base_model_id", None) or getattr(model, "model_id", "")).lower()
        if "amazon.nova" in name:
            return "bedrock", (DEFAULT_TTL,)
        if "anthropic" in name and not _CLAUDE_WITHOUT_CACHE.search(name):
            return "bedrock", TTLS["bedrock"]
    version = _GPT_VERSION.match(getattr(model, "model_name", None) or "") if kind in _OPENAI_TYPES else None
    if version and (int(version[1]), int(version[2] or 0)) >= _FIRST_GPT_WITH_MARKERS:
        return "openai", TTLS["openai"]
    return "plain", ()


def revise_block(block: dict[str, Any], style: CacheStyle, revise: Revise) -> dict[str, Any]:
    """`block` with its breakpoint in this style, if it has one, kept, changed or dropped by `revise`."""
    key = MARKER_KEYS[style]
    old = read_breakpoint({key: block.get(key)})
    if old is None or (new := revise(old)) == old:
        return block
    rest = {name: value for name, value in block.items() if name != key}
    return rest | write_breakpoint(new, style) if new else rest


def revise_tools(tools: Sequence[Tool], style: CacheStyle, revise: Revise) -> list[Tool]:
    revised: list[Tool] = []
    for tool in tools:
        if isinstance(tool, dict):
            revised += _revise_blocks([tool], style, revise)
        elif tool.extras and (extras := revise_block(tool.extras, style, revise)) is not tool.extras:
            revised.append(tool.model_copy(update={"extras": extras}))
        else:
            revised.append(tool)
    return revised


def revise_messages(messages: Sequence[AnyMessage], style: CacheStyle, revise: Revise) -> list[AnyMessage]:
    revised = []
    for message in messages:
        content = message.content
        if not isinstance(content, str):
            content = _revise_blocks(content, style, revise)
        revised.append(
            message if content == message.content else message.model_copy(update={"content": content})
        )
    return revised


def _revise_blocks(blocks: Sequence[Any], style: CacheStyle, revise: Revise) -> list[Any]:
    revised = (revise_block(block, style, revise) if isinstance(block, dict) else block for block in blocks)
    # A Bedrock cache point is a block of its own, of which nothing is left once it is dropped.
    return [block for block in revised if block != {}]
