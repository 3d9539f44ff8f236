"""What a chat function is given, and what it may return."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias


@dataclass(frozen=True, slots=True)
class ChatReply:
    """A reply with the provider's token counts. A chat function that has none returns the bare text."""

    text: str
    prompt_tokens: int | None = None
    response_tokens: int | None = None


Messages: TypeAlias = list[dict[str, str]]
Reply: TypeAlias = str | ChatReply | Sequence[str | Mapping[str, Any]] | Sequence[int] | None
Chat: TypeAlias = Callable[[Messages], Reply]
AsyncChat: TypeAlias = Callable[[Messages], Awaitable[Reply] | Reply]


def as_reply(returned: object) -> ChatReply:
    """Read text, a `ChatReply`, or a list of content blocks or indices. No text reads as an empty reply."""
    if isinstance(returned, ChatReply):
        return replace(returned, text=as_reply(returned.text).text)
    if returned is None or isinstance(returned, str):
        return ChatReply(returned or "")
    if isinstance(returned, list | tuple):
        if returned and all(type(item) is int for item in returned):
            return ChatReply(str(list(returned)))  # An output parser has already read the array.
        return ChatReply("".join(map(_block_text, returned)))
    # Its repr may hold arrays that are no ranking, so only its type is shown, in the warning.
    return ChatReply(f"<{type(returned).__name__} object, not text: chat must return the reply's text>")


def _block_text(block: object) -> str:
    if isinstance(block, Mapping) and block.get("type", "text") in ("text", "output_text"):
        block = block.get("text")
    return block if isinstance(block, str) else ""
