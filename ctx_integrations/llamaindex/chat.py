"""A LlamaIndex LLM as the chat function of a rerank."""

from collections.abc import Mapping
from typing import Any

from llama_index.core.llms import LLM, ChatMessage, ChatResponse, CustomLLM

from ..reranking.reply import AsyncChat, Chat, ChatReply, Messages
from ..reranking.threads import ModelCall

_PROMPT_COUNTS = ("prompt_tokens", "input_tokens", "inputTokens")
_RESPONSE_COUNTS = ("completion_tokens", "output_tokens", "outputTokens")
# Anthropic and Bedrock leave cached tokens out of their input count.
_CACHED_COUNTS = (
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
    "cacheReadInputTokens",
    "cacheWriteInputTokens",
)


def chat_function(llm: LLM | None) -> Chat | None:
    """The `chat` for `rerank`, or `None` for no model. The call is traced as a child of the current span."""
    return None if llm is None else ModelCall(_chat, llm)


def async_chat_function(llm: LLM | None) -> AsyncChat | None:
    """The `chat` for `arerank`, or `None` for no model."""
    # CustomLLM.achat blocks the event loop, and arerank runs a sync function on a thread.
    if llm is None or next(cls for cls in type(llm).__mro__ if "achat" in vars(cls)) is CustomLLM:
        return chat_function(llm)
    return ModelCall(_achat, llm)


def _chat(llm: LLM, messages: Messages) -> ChatReply:
    return _read(llm.chat(_convert(messages)))


async def _achat(llm: LLM, messages: Messages) -> ChatReply:
    return _read(await llm.achat(_convert(messages)))


def _convert(messages: Messages) -> list[ChatMessage]:
    return [ChatMessage(role=message["role"], content=message["content"]) for message in messages]


def _read(response: ChatResponse) -> ChatReply:
    usage = _get(response.raw, "usage") or response.additional_kwargs
    prompt = _count(usage, _PROMPT_COUNTS)
    # Gateways that speak both dialects count the cached tokens within prompt_tokens.
    if prompt is not None and _get(usage, "prompt_tokens") is None:
        prompt += sum(_get(usage, name) or 0 for name in _CACHED_COUNTS)
    return ChatReply(response.message.content or "", prompt, _count(usage, _RESPONSE_COUNTS))


def _count(usage: object, names: tuple[str, ...]) -> int | None:
    return next((count for name in names if isinstance(count := _get(usage, name), int)), None)


def _get(source: object, name: str) -> Any:
    return source.get(name) if isinstance(source, Mapping) else getattr(source, name, None)
