"""Moves a chat engine's retrieved text out of its system message, and into the newest user turn.

A chat engine writes its context template as the system message, and `{query_str}` as the last message. It
fills both through the template's `function_mappings`. So the template here holds the instructions alone,
and a mapping turns `query_str` into the retrieved text followed by the question.
"""

from functools import partial
from typing import Any, Self

from llama_index.core.llms import ChatMessage
from llama_index.core.prompts import PromptTemplate

from ..prompting.turn import render_refining_turn, render_turn

_SYSTEM = "ctx_system_prompt"
# The engine reads the history as a template too, where these would be filled in a user's own words.
_ENGINE_VARIABLES = ("context_str", "context_msg", "existing_answer")


class LiteralMessage(ChatMessage):
    """A message that a template leaves as it is. Filling it in would read its braces, and lose its marker."""

    def format_vars(self, **kwargs: Any) -> Self:
        return self.model_copy(deep=True)


def context_template(system: str) -> PromptTemplate:
    """For the first call of a turn, and for the calls that refine its answer."""
    literal = {name: f"{{{name}}}" for name in _ENGINE_VARIABLES} | {_SYSTEM: system}
    mappings = {name: partial(_constant, text) for name, text in literal.items()}
    # The engine appends its own `system_prompt`, if it has one, with nothing between.
    return PromptTemplate(f"{{{_SYSTEM}}}\n\n", function_mappings={**mappings, "query_str": _user_turn})


def _constant(text: str, /, **_: Any) -> str:
    return text


def _user_turn(**values: Any) -> str:
    question = values.get("query_str", "")
    if "existing_answer" in values:
        return render_refining_turn(values.get("context_msg", ""), values["existing_answer"], question)
    return render_turn(values.get("context_str", ""), question)
