"""LangChain's messages as the core reads and writes them, and the question in a conversation."""

from collections.abc import Iterable
from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    ChatMessage,
    FunctionMessage,
    HumanMessage,
    MessageLikeRepresentation,
    SystemMessage,
    ToolMessage,
    convert_to_messages,
)

from .. import lexical
from ..agents.blocks import with_one_block
from ..agents.history.message import Call, Message, MessageFormat, Role, as_json
from ..agents.reports import CutTotals, totals
from ..prompting.tags import join_blocks

Block = str | dict[str, Any]

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "tool": "tool",
    "function": "tool",
}
_MEDIA = {
    "image",
    "image_url",
    "input_image",
    "audio",
    "input_audio",
    "video",
    "media",
    "file",
    "input_file",
    "document",
}
_REASONING = {"thinking", "redacted_thinking", "reasoning", "reasoning_content"}
# Blocks that repeat the message's `tool_calls`.
_CALLS = {"tool_use", "tool_call", "function_call"}
_RESULTS = {"tool_result", "toolResult"}


def query_from(messages: Iterable[MessageLikeRepresentation]) -> str:
    """What the user most recently asked, out of messages in any form that a chat model takes.

    Tool results, pasted payloads and summaries are left out. A short follow-up borrows from the turn before.
    """
    return lexical.query_from(
        {"role": "user", "content": message.content}
        for message in as_messages(messages)
        if _role(message) == "user" and message.additional_kwargs.get("lc_source") != "summarization"
    )


def cut_totals(messages: Iterable[BaseMessage]) -> CutTotals:
    """How many of these tool results `ToolOutputMiddleware` cut, and their tokens before and after."""
    return totals(message.response_metadata for message in as_messages(messages))


def as_messages(messages: Iterable[MessageLikeRepresentation]) -> list[BaseMessage]:
    return convert_to_messages([messages] if isinstance(messages, str | BaseMessage) else messages)


def blocks_of(message: BaseMessage) -> list[Block]:
    return [message.content] if isinstance(message.content, str) else message.content


def text_of(block: Block) -> str | None:
    """None for a block that is no text."""
    if isinstance(block, str):
        return block
    if block.get("type") == "json" and "json" in block:
        return as_json(block["json"])
    text = block.get("text")
    return text if block.get("type") == "text" and isinstance(text, str) else None


def content_with(message: BaseMessage, places: list[int], text: str) -> str | list[Block]:
    """The message's content, with `text` in place of the blocks at `places`."""
    if isinstance(message.content, str):
        return text
    old = [block if isinstance(block := message.content[place], dict) else {} for place in places]
    # A field that only some of the blocks have, such as an author, is not true of the joined text.
    fields = {key: value for key, value in (old or [{}])[0].items() if all(b.get(key) == value for b in old)}
    fields |= {key: block[key] for block in old for key in block.keys() & {"cache_control"}}
    fields.pop("json", None)
    return with_one_block(message.content, places, {**fields, "type": "text", "text": text})


def _role(message: BaseMessage) -> Role:
    if isinstance(message, HumanMessage):
        return "user"
    if isinstance(message, ToolMessage | FunctionMessage):
        return "tool"
    if isinstance(message, SystemMessage):
        return "system"
    return _ROLES.get(message.role, "assistant") if isinstance(message, ChatMessage) else "assistant"


def _read(message: BaseMessage) -> Message:
    role, calls = _role(message), _calls(message) if isinstance(message, AIMessage) else ()
    answers = message.tool_call_id if isinstance(message, ToolMessage) else None
    reasoning = message.additional_kwargs.get("reasoning_content")
    if isinstance(message.content, str) and not reasoning:
        return Message(role, message.content, calls, answers)
    texts, kinds, opaque = [], [], [as_json(reasoning)] if reasoning else []
    for block in blocks_of(message):
        if (text := text_of(block)) is not None:
            texts.append(text)
        elif isinstance(block, dict):
            kinds.append(kind := _kind(block))
            if kind not in _MEDIA and not (calls and kind in _CALLS):
                opaque.append(as_json({key: value for key, value in block.items() if key != "signature"}))
    return Message(
        # Anthropic's own spelling puts results in a user's message, which must stay with the calls.
        "tool" if _RESULTS.intersection(kinds) else role,
        "\n".join(texts),
        calls,
        answers,
        "\n".join(opaque),
        media=sum(kind in _MEDIA for kind in kinds),
        has_reasoning=bool(_REASONING.intersection(kinds)),
        is_fixed=bool(_RESULTS.intersection(kinds)),
    )


def _kind(block: dict[str, Any]) -> str:
    source = block.get("source")
    if isinstance(source, dict) and source.get("type") in ("text", "content"):
        return "inline document"
    # Bedrock's own blocks have no type, but one key that names it.
    return str(block.get("type") or next(iter(block), ""))


def _calls(message: AIMessage) -> tuple[Call, ...]:
    calls = (*message.tool_calls, *message.invalid_tool_calls)
    return tuple(Call(call.get("id"), call.get("name") or "", call.get("args")) for call in calls)


def _with_text(message: BaseMessage, text: str) -> BaseMessage:
    places = [place for place, block in enumerate(blocks_of(message)) if text_of(block) is not None]
    return _with_content(message, content_with(message, places, text))


def _with_content(message: BaseMessage, content: str | list[Block]) -> BaseMessage:
    return message.model_copy(update={"content": content})


def _with_preface(message: BaseMessage, preface: str) -> BaseMessage:
    if isinstance(message.content, str):
        return _with_content(message, join_blocks(preface, message.content))
    return _with_content(message, [{"type": "text", "text": f"{preface}\n"}, *message.content])


MESSAGES = MessageFormat[BaseMessage](_read, _with_text, _with_content, _with_preface, HumanMessage)
