"""What the adapter has to know about LangChain's objects, and can learn only from a private name.

A release of LangChain may rename any of these, so each has a test in tests/adapters/test_private_names.py.
"""

from typing import Any

from langchain_core.language_models import BaseChatModel, SimpleChatModel
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnableConfig


def generates_in_executor(model: object) -> bool:
    """Whether the chat model has no async client, so that `ainvoke` only runs `invoke` on a thread."""
    return getattr(type(model), "_agenerate", None) in (BaseChatModel._agenerate, SimpleChatModel._agenerate)


def client_kind(model: object) -> str:
    """The name that a chat model's class gives its provider, such as "anthropic-chat"; else ""."""
    return model._llm_type if isinstance(model, BaseChatModel) else ""


def model_chosen_by(config: RunnableConfig | None, model: Any) -> object | None:
    """The model that this config chooses, where `init_chat_model` left the choice to it; else `None`."""
    return model._model(config) if type(model).__name__ == "_ConfigurableModel" else None


def takes_arguments(retriever: BaseRetriever) -> bool:
    """Whether `invoke` hands a call's keyword arguments to this retriever. Else it drops them in silence."""
    return retriever._expects_other_args
