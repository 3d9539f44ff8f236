"""The question in a LlamaIndex conversation."""

from collections.abc import Iterable

from llama_index.core.llms import ChatMessage

from .. import lexical


def query_from(messages: Iterable[ChatMessage]) -> str:
    """What the user most recently asked.

    Tool results and pasted payloads are left out, and a short follow-up borrows from the turn before.
    """
    return lexical.query_from(map(_as_mapping, messages))


def _as_mapping(message: ChatMessage) -> dict[str, str | None]:
    if not isinstance(message, ChatMessage):
        raise TypeError(f"messages must hold ChatMessage objects, not {type(message).__name__}")
    return {"role": message.role.value, "content": message.content}
