"""LlamaIndex's messages as the core reads and writes them, and the question in a conversation."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from llama_index.core.base.llms.types import (
    AudioBlock,
    CachePoint,
    DocumentBlock,
    ImageBlock,
    ThinkingBlock,
    ToolCallBlock,
    VideoBlock,
)
from llama_index.core.llms import ChatMessage, TextBlock

from .. import lexical
from ..agents.blocks import with_one_block
from ..agents.history.message import Call, Message, MessageFormat, Role, as_json

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "tool": "tool",
    "function": "tool",
}
_MEDIA = (ImageBlock, AudioBlock, VideoBlock, DocumentBlock)


def query_from(messages: Iterable[ChatMessage]) -> str:
    """What the user most recently asked.

    Tool results and pasted payloads are left out, and a short follow-up borrows from the turn before.
    """
    return lexical.query_from({"role": _role(message), "content": message.content} for message in messages)


def _role(message: ChatMessage) -> Role:
    if not isinstance(message, ChatMessage):
        raise TypeError(f"messages must hold ChatMessage objects, not {type(message).__name__}")
    return _ROLES.get(message.role.value, "assistant")


def _read(message: ChatMessage) -> Message:
    role = _role(message)
    texts, calls, opaque = [], [], []
    media, has_reasoning = 0, False
    for block in message.blocks:
        if isinstance(block, TextBlock):
            texts.append(block.text)
        elif isinstance(block, ToolCallBlock):
            calls.append(Call(block.tool_call_id, block.tool_name, _parsed(block.tool_kwargs)))
        elif isinstance(block, ThinkingBlock):
            opaque.append(block.content or "")
            has_reasoning = True
        elif isinstance(block, _MEDIA):
            media += 1
        elif not isinstance(block, CachePoint):
            opaque.append(as_json(block.model_dump(exclude_none=True)))
    extras = message.additional_kwargs
    calls = calls or list(_older_calls(extras.get("tool_calls") or ()))
    answers = extras.get("tool_call_id")
    return Message(role, "\n".join(texts), tuple(calls), answers, "\n".join(opaque), media, has_reasoning)


def _older_calls(calls: Iterable[Any]) -> Iterator[Call]:
    """Clients that have no call blocks keep their provider's own objects, or those as dicts."""
    for call in calls:
        fields = call if isinstance(call, dict) else vars(call)
        function = fields.get("function") or fields
        function = function if isinstance(function, dict) else vars(function)
        arguments = next((function[key] for key in ("arguments", "input", "args") if key in function), "")
        yield Call(
            fields.get("id") or fields.get("toolUseId"), function.get("name") or "", _parsed(arguments)
        )


def _parsed(arguments: object) -> object:
    """OpenAI's clients keep a call's arguments as JSON text."""
    try:
        return json.loads(arguments) if isinstance(arguments, str) else arguments
    except (ValueError, RecursionError):
        return arguments


def _with_blocks(message: ChatMessage, blocks: list[Any]) -> ChatMessage:
    # Some clients write their cache marker into `additional_kwargs`.
    return message.model_copy(update={"blocks": blocks, "additional_kwargs": dict(message.additional_kwargs)})


def _with_text(message: ChatMessage, text: str) -> ChatMessage:
    places = [place for place, block in enumerate(message.blocks) if isinstance(block, TextBlock)]
    return _with_blocks(message, with_one_block(message.blocks, places, TextBlock(text=text)))


MESSAGES = MessageFormat[ChatMessage](
    read=_read,
    with_text=_with_text,
    with_only=lambda message, text: _with_blocks(message, [TextBlock(text=text)]),
    with_preface=lambda message, text: _with_blocks(message, [TextBlock(text=f"{text}\n"), *message.blocks]),
    from_user=lambda text: ChatMessage(role="user", content=text),
)
