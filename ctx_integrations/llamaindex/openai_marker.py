"""A message whose content blocks, cache markers included, reach OpenAI's chat completions.

LlamaIndex's client flattens a message to a string, unless its `additional_kwargs` hold `tool_calls`: then
they are laid over the result, `content` too. Import this only for that client, which brings `openai`.
"""

from collections.abc import Sequence
from typing import Any

from llama_index.core.base.llms.types import ChatMessage
from openai import NotGiven

from ..prompting.cache import Segment, write_blocks


class _NoToolCalls(NotGiven, list[Any]):
    """Left out of the request by the `openai` package, and an empty list to tracers and token counters."""


def marked_message(role: str, segments: Sequence[Segment]) -> ChatMessage:
    return ChatMessage(
        role=role,
        content=write_blocks(segments, "plain"),
        additional_kwargs={"content": write_blocks(segments, "openai"), "tool_calls": _NoToolCalls()},
    )
