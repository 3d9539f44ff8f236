"""A LangChain conversation within a token budget."""

from collections.abc import Iterable, Sequence
from typing import Any

from langchain_core.messages import BaseMessage, MessageLikeRepresentation
from langchain_core.utils.function_calling import convert_to_openai_tool

from ..agents.history.fit import fit
from ..agents.settings import BudgetSettings
from ..lexical.tokens import TokenCounter, estimate_tokens
from .messages import MESSAGES, as_messages


def fit_messages(
    messages: Iterable[MessageLikeRepresentation],
    *,
    budget: int,
    count_tokens: TokenCounter = estimate_tokens,
    tools: Sequence[Any] = (),
) -> list[BaseMessage]:
    """The messages to send in place of a conversation that may pass `budget` tokens.

    The system message, the task and the newest steps stay. Older tool results fold into one line each, and
    then older turns fold away. Those that bear on the newest question come back beside it. Save the whole
    conversation and fit it for each request: the result then only grows between folds, which are rare.

    Args:
        messages: In any form that a chat model takes. They are not changed.
        budget: The most tokens in the whole request.
        count_tokens: A function from a text to its tokens, where the estimate is not good enough.
        tools: What you give to `bind_tools`, so that the schemas count too.

    Raises:
        ValueError: The parts that must stay do not fit even when cut. The message names them.
    """
    settings = BudgetSettings(budget=budget, count_tokens=count_tokens)
    return fit(as_messages(messages), MESSAGES, settings, schemas_of(tools))


def schemas_of(tools: Iterable[Any]) -> list[tuple[str, object]]:
    """Each tool's name and schema. A dict is sent as it is, and may be a provider's built-in tool."""
    schemas = [tool if isinstance(tool, dict) else convert_to_openai_tool(tool) for tool in tools]
    return [(schema.get("function", schema).get("name", ""), schema) for schema in schemas]
