"""The question in a LangChain conversation."""

from collections.abc import Iterable

from langchain_core.messages import (
    BaseMessage,
    ChatMessage,
    HumanMessage,
    MessageLikeRepresentation,
    convert_to_messages,
)

from .. import lexical


def query_from(messages: Iterable[MessageLikeRepresentation]) -> str:
    """What the user most recently asked, out of messages in any form that a chat model takes.

    Tool results and pasted payloads are left out, and a short follow-up borrows from the turn before.
    """
    converted = convert_to_messages([messages] if isinstance(messages, str | BaseMessage) else messages)
    return lexical.query_from({"role": _role(message), "content": message.content} for message in converted)


def _role(message: BaseMessage) -> str:
    if isinstance(message, ChatMessage):
        return message.role
    return "user" if isinstance(message, HumanMessage) else message.type
