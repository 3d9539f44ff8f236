"""Which cache markers a chat model takes, and a request's markers within its provider's rules."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage, SystemMessage, is_data_content_block
from langchain_core.runnables import RunnableConfig, RunnableWithFallbacks
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.config import merge_configs
from langchain_core.runnables.configurable import DynamicRunnable
from langchain_core.tools import BaseTool

from ..prompting.cache import (
    DEFAULT_TTL,
    MARKER_KEYS,
    MAX_BESIDE_IMPLICIT,
    MAX_BREAKPOINTS,
    TTLS,
    Breakpoint,
    CacheStyle,
    Segment,
    read_breakpoint,
    settle,
    unwrapped,
    write_blocks,
    write_breakpoint,
)
from .private_names import client_kind, model_chosen_by

Tool = BaseTool | dict[str, Any]
_Revise = Callable[[Breakpoint], Breakpoint | None]

_BEDROCK_CONVERSE = "amazon_bedrock_converse_chat"
_BEDROCK_EITHER_API = "amazon_bedrock_chat"
_OPENAI_TYPES = ("openai-chat", "azure-openai-chat")
# Earlier models and OpenAI-compatible servers may refuse the marker. One digit: Azure's gpt-35 is 3.5.
_GPT_VERSION = re.compile(r"gpt-(\d)(?!\d)(?:\.(\d{1,3}))?")
_FIRST_GPT_WITH_MARKERS = (5, 6)
_CLAUDE_WITHOUT_CACHE = re.compile(r"claude-(?:v\d|instant|3-(?:haiku|sonnet|opus|5-sonnet-20240620))")


def cache_support(model: Any, config: RunnableConfig | None = None) -> tuple[CacheStyle, tuple[str, ...]]:
    """The style and the TTLs that `model` takes. Where that is in doubt it is plain, which all take."""
    if isinstance(model, RunnableBindingBase):
        return cache_support(model.bound, merge_configs(model.config, config))
    if isinstance(model, DynamicRunnable):
        return cache_support(*model.prepare(config))
    if (chosen := model_chosen_by(config, model)) is not None:
        return cache_support(chosen)
    if isinstance(model, RunnableWithFallbacks):
        supports = {cache_support(runnable, config) for runnable in model.runnables}
        return supports.pop() if len(supports) == 1 else ("plain", ())
    kind = client_kind(model)
    if kind.startswith("anthropic-"):
        return "anthropic", TTLS["anthropic"]
    if kind in (_BEDROCK_CONVERSE, _BEDROCK_EITHER_API):
        return _bedrock_support(model, converse=kind == _BEDROCK_CONVERSE or model.beta_use_converse_api)
    version = _GPT_VERSION.match(getattr(model, "model_name", None) or "") if kind in _OPENAI_TYPES else None
    if version and (int(version[1]), int(version[2] or 0)) >= _FIRST_GPT_WITH_MARKERS:
        return "openai", TTLS["openai"]
    return "plain", ()


def _bedrock_support(model: Any, *, converse: bool) -> tuple[CacheStyle, tuple[str, ...]]:
    name = (getattr(model, "base_model_id", None) or getattr(model, "model_id", "")).lower()
    if "anthropic" in name and not _CLAUDE_WITHOUT_CACHE.search(name):
        # Outside the Converse API, `ChatBedrock` sends Anthropic's marker, and drops its TTL.
        return ("bedrock", TTLS["bedrock"]) if converse else ("anthropic", (DEFAULT_TTL,))
    return ("bedrock", (DEFAULT_TTL,)) if converse and "amazon.nova" in name else ("plain", ())


class Parts(NamedTuple):
    """A request, in the order in which the provider reads it."""

    tools: list[Tool]
    system: SystemMessage | None  # None where there is no text, since providers refuse an empty one.
    messages: list[Any]


def within_rules(
    style: CacheStyle,
    system: Sequence[Segment],
    messages: Sequence[BaseMessage],
    *,
    static_blocks: int,
    tools: Sequence[Tool] = (),
    last: Breakpoint | None = None,
    ttls: Sequence[str] | None = None,
    explicit_only: bool = False,
) -> Parts:
    """The parts with no more breakpoints than the provider writes, and no rising TTL.

    The end of the static part keeps its breakpoint. `last` is one that the client itself will put at the end
    of the request. A TTL that is not among the model's `ttls` is dropped. `explicit_only` says that OpenAI
    was told to add no breakpoint of its own.
    """
    if style != "plain":
        before = breakpoints(style, system[:static_blocks], tools=tools)
        points = breakpoints(style, system, messages, tools=tools) + ([last] if last else [])
        points = [point if point.ttl in (ttls or TTLS[style]) else Breakpoint() for point in points]
        limit = MAX_BESIDE_IMPLICIT if style == "openai" and not explicit_only else MAX_BREAKPOINTS
        settled = iter(settle(points, keep=len(before) - 1, limit=limit))
        tools = _revise_tools(tools, style, lambda _: next(settled))
        system = [replace(s, breakpoint=next(settled)) if s.breakpoint else s for s in system]
        messages = _revise_messages(messages, style, lambda _: next(settled))
    content = write_blocks(system, style)
    message = SystemMessage(content if isinstance(content, str) else [*content]) if content else None
    return Parts(list(tools), message, list(messages))


def breakpoints(
    style: CacheStyle,
    system: Sequence[Segment],
    messages: Sequence[BaseMessage] = (),
    *,
    tools: Sequence[Tool] = (),
) -> list[Breakpoint]:
    """Those in this style, in the order in which the provider reads them."""
    points: list[Breakpoint] = []

    def note(point: Breakpoint) -> Breakpoint:
        points.append(point)
        return point

    _revise_tools(tools, style, note)
    points += [segment.breakpoint for segment in system if segment.breakpoint]
    _revise_messages(messages, style, note)
    return points


def _revise_block(block: dict[str, Any], style: CacheStyle, revise: _Revise) -> dict[str, Any]:
    """`block` with its breakpoint in this style, if it has one, kept, changed or dropped by `revise`."""
    key = MARKER_KEYS[style]
    if (inner := unwrapped(block)) is not block:
        revised = _revise_block(dict(inner), style, revise)
        return block | {"value": revised} if revised else {}
    if block.get("type") == "tool_result" and isinstance(block.get("content"), list):
        block = block | {"content": _revise_blocks(block["content"], style, revise)}
    nests = [
        name for name in _nests(block, style) if isinstance(block.get(name), dict) and key in block[name]
    ]
    old = read_breakpoint({key: block[nests[0]][key] if nests and key not in block else block.get(key)})
    if old is None or (new := revise(old)) == old:
        return block
    rest = _without(key, block) | {name: _without(key, block[name]) for name in nests}
    return rest | write_breakpoint(new, style) if new else rest


def _nests(block: dict[str, Any], style: CacheStyle) -> tuple[str, ...]:
    """The block's inner dicts from which the client also takes a marker, in the order in which it looks."""
    if style == "anthropic" and is_data_content_block(block):
        return "extras", "metadata"
    return ("extras",) if style == "openai" else ()


def _without(key: str, block: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in block.items() if name != key}


def _revise_tools(tools: Sequence[Tool], style: CacheStyle, revise: _Revise) -> list[Tool]:
    revised: list[Tool] = []
    for tool in tools:
        if isinstance(tool, dict):
            revised += _revise_blocks([tool], style, revise)
        elif tool.extras and (extras := _revise_block(tool.extras, style, revise)) is not tool.extras:
            revised.append(tool.model_copy(update={"extras": extras}))
        else:
            revised.append(tool)
    return revised


def _revise_messages(
    messages: Sequence[BaseMessage], style: CacheStyle, revise: _Revise
) -> list[BaseMessage]:
    revised = []
    for message in messages:
        content = message.content
        if not isinstance(content, str):
            content = _revise_blocks(content, style, revise)
        revised.append(
            message if content == message.content else message.model_copy(update={"content": content})
        )
    return revised


def _revise_blocks(blocks: Sequence[Any], style: CacheStyle, revise: _Revise) -> list[Any]:
    revised = (_revise_block(block, style, revise) if isinstance(block, dict) else block for block in blocks)
    # A Bedrock cache point is a block of its own, of which nothing is left once it is dropped.
    return [block for block in revised if block != {}]
