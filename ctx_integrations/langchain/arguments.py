"""Where a call's arguments end up. LangChain drops them in silence at a retriever that declares none."""

from collections.abc import Iterator
from typing import Any

from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import Runnable, RunnableSequence, RunnableWithFallbacks
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.configurable import RunnableConfigurableFields


def deaf_retrievers(runnable: Runnable[Any, Any]) -> Iterator[BaseRetriever]:
    """The retrievers that a call's arguments would reach, and that would drop them."""
    if isinstance(runnable, BaseRetriever) and not runnable._expects_other_args:
        yield runnable
        return
    for inner in _passes_arguments_to(runnable):
        yield from deaf_retrievers(inner)


def _passes_arguments_to(runnable: Runnable[Any, Any]) -> list[Runnable[Any, Any]]:
    if isinstance(runnable, RunnableBindingBase):
        return [runnable.bound]
    if isinstance(runnable, RunnableWithFallbacks):
        return list(runnable.runnables)
    if isinstance(runnable, RunnableSequence):
        return [runnable.first]
    if isinstance(runnable, RunnableConfigurableFields):
        return [runnable.default]
    # ContextualCompressionRetriever is in langchain-classic, which is no dependency.
    if type(runnable).__name__ == "ContextualCompressionRetriever":
        return [vars(runnable)["base_retriever"]]
    return []
