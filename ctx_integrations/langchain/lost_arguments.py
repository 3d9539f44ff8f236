"""Refuses a call whose arguments a base retriever would drop.

LangChain drops them in silence at a retriever that declares none. A `filter` that is lost in this way returns
other users' documents, so the wrapper follows the arguments through LangChain's own runnables first.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from langchain_core.prompts import BasePromptTemplate
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import (
    RouterRunnable,
    Runnable,
    RunnableBranch,
    RunnableConfig,
    RunnableParallel,
    RunnablePassthrough,
    RunnableSequence,
    RunnableWithFallbacks,
)
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.config import merge_configs
from langchain_core.runnables.configurable import DynamicRunnable

from .private_names import takes_arguments

# `BaseRetriever.invoke` reads this one itself.
VERBOSE = "verbose"
_HAND_NOTHING_ON = (BasePromptTemplate, RouterRunnable, RunnableParallel, RunnablePassthrough)


def check_arguments_arrive(
    base: Runnable[Any, Any], config: RunnableConfig, arguments: Mapping[str, Any]
) -> None:
    """Raise `TypeError` if `base.invoke(query, config, **arguments)` would ignore one that has a value."""
    given = [name for name, value in arguments.items() if value not in (None, {}) and name != VERBOSE]
    if given and (dropper := next(_droppers(base, config), None)) is not None:
        raise TypeError(
            f"{', '.join(given)} would be lost: {type(dropper).__name__} takes no arguments in a call"
        )


def _droppers(runnable: Runnable[Any, Any], config: RunnableConfig) -> Iterator[Runnable[Any, Any]]:
    if isinstance(runnable, DynamicRunnable):
        # `configurable_fields` and `configurable_alternatives`: only what this call's config picks counts.
        yield from _droppers(*runnable.prepare(config))
    elif isinstance(runnable, RunnableBindingBase):
        config = merge_configs(runnable.config, config)
        made = (make(config) for make in runnable.config_factories)
        yield from _droppers(runnable.bound, merge_configs(config, *made))
    elif isinstance(runnable, _HAND_NOTHING_ON) or (
        isinstance(runnable, BaseRetriever) and not takes_arguments(runnable)
    ):
        yield runnable
    else:
        for inner in _receivers(runnable):
            yield from _droppers(inner, config)


def _receivers(runnable: Runnable[Any, Any]) -> list[Runnable[Any, Any]]:
    """The runnables to which this one may hand a call's arguments."""
    if isinstance(runnable, RunnableWithFallbacks):
        return list(runnable.runnables)
    if isinstance(runnable, RunnableSequence):
        return [runnable.first]
    if isinstance(runnable, RunnableBranch):
        return [*(branch for _, branch in runnable.branches), runnable.default]
    # ContextualCompressionRetriever is in langchain-classic, which is no dependency.
    if any(cls.__name__ == "ContextualCompressionRetriever" for cls in type(runnable).__mro__):
        return [vars(runnable)["base_retriever"]]
    return []
