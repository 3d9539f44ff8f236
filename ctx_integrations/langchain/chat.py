"""A LangChain chat model, bare or wrapped, as the chat function of a rerank."""

from collections.abc import Callable
from typing import Any, TypeAlias

from langchain_core.callbacks import BaseCallbackManager, Callbacks
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, convert_to_messages
from langchain_core.runnables import (
    Runnable,
    RunnableConfig,
    RunnableSequence,
    RunnableSerializable,
    RunnableWithFallbacks,
    ensure_config,
)
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.configurable import RunnableConfigurableAlternatives, RunnableConfigurableFields

from ..reranking.reply import AsyncChat, Chat, ChatReply, Messages, Reply, as_reply
from ..reranking.threads import ModelCall
from .private_names import generates_in_executor

Model: TypeAlias = Runnable[Any, Any]

# LangGraph leaves a call with this tag out of stream_mode="messages".
_NO_STREAM_TAG = "nostream"
_RUN_NAME = "rerank"
# Where each of LangChain's wrappers keeps what it wraps. `bind` and `with_retry` both give the first.
_WRAPPED_FIELDS: dict[type[RunnableSerializable[Any, Any]], tuple[str, ...]] = {
    RunnableBindingBase: ("bound",),
    RunnableWithFallbacks: ("runnable", "fallbacks"),
    RunnableSequence: ("first", "middle", "last"),
    RunnableConfigurableFields: ("default",),
    RunnableConfigurableAlternatives: ("default", "alternatives"),
}


def chat_function(llm: Model | None, callbacks: Callbacks = None) -> Chat | None:
    """The `chat` for `rerank`, or `None` for no model.

    Pass `run_manager.get_child()` to trace the call as a child run. With no `callbacks`, the call belongs
    to the run that it is made in, if any.
    """
    return None if llm is None else ModelCall(_invoke, llm, callbacks)


def async_chat_function(llm: Model | None, callbacks: Callbacks = None) -> AsyncChat | None:
    """The `chat` for `arerank`, or `None` for no model."""
    # LangChain would run a sync-only model in the loop's executor, where one that hangs blocks shutdown.
    if llm is None or _is_sync_only(llm):
        return chat_function(llm, callbacks)
    return ModelCall(_ainvoke, llm, callbacks)


def _invoke(llm: Model, callbacks: Callbacks, messages: Messages) -> Reply:
    config = _config(callbacks)
    return _read(_without_streaming(llm, config).invoke(convert_to_messages(messages), config))


async def _ainvoke(llm: Model, callbacks: Callbacks, messages: Messages) -> Reply:
    config = _config(callbacks)
    return _read(await _without_streaming(llm, config).ainvoke(convert_to_messages(messages), config))


def _config(callbacks: Callbacks) -> RunnableConfig:
    config = ensure_config({"callbacks": callbacks, "run_name": _RUN_NAME})
    config["tags"] = [*config["tags"], _NO_STREAM_TAG]
    return config


def _read(output: Any) -> Reply:
    if not isinstance(output, BaseMessage):
        # An output parser gives an empty list for an empty ranking. A message may be empty by accident.
        return "[]" if output == [] else as_reply(output)
    if isinstance(output, AIMessage) and (usage := output.usage_metadata):
        return ChatReply(str(output.text), usage["input_tokens"], usage["output_tokens"])
    return str(output.text)


def _without_streaming(llm: Model, config: RunnableConfig) -> Model:
    """A copy that emits no token events, which the tag alone does not stop.

    A model that would not stream is used as it is, since a copy loses any state that the call changes.
    """
    callbacks = config.get("callbacks") or []
    handlers = callbacks.handlers if isinstance(callbacks, BaseCallbackManager) else callbacks
    # LangChain streams a plain call when a handler has this method.
    listening = any(hasattr(handler, "tap_output_aiter") for handler in handlers)

    def silence(model: Model) -> Model:
        streams = getattr(model, "streaming", None) is True
        if not isinstance(model, BaseChatModel) or not (listening or streams):
            return model
        return model.model_copy(
            update={"disable_streaming": True} | ({"streaming": False} if streams else {})
        )

    silenced: Model = _map_models(llm, silence)
    return silenced


def _map_models(part: Any, change: Callable[[Model], Model]) -> Any:
    """The same wrappers around `change` of each model."""
    if isinstance(part, list | tuple):
        return [_map_models(item, change) for item in part]
    if isinstance(part, dict):
        return {key: _map_models(item, change) for key, item in part.items()}
    for wrapper, fields in _WRAPPED_FIELDS.items():
        if isinstance(part, wrapper):
            return part.model_copy(update=_map_models({name: getattr(part, name) for name in fields}, change))
    return change(part)


def _is_sync_only(llm: Model) -> bool:
    natively_async = []

    def look(model: Model) -> Model:
        if not generates_in_executor(model):
            natively_async.append(model)
        return model

    _map_models(llm, look)
    return not natively_async
