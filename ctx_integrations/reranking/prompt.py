"""The messages that ask a model for a ranking."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, TypeAlias

from pydantic import AfterValidator

from ..passage import Passage
from .excerpt import describe, one_line
from .reply import Messages

_PLACEHOLDER = re.compile(r"\{(query|candidates|count)\}")

_INSTRUCTION = (
    "Rank the numbered candidates by how well they answer the query. "
    "Reply with only a JSON array of their indices, best first."
)
# A small model echoes the list unless it sees examples, and ranks better with the query on both sides.
_TURN = "Query: {query}\n\n{candidates}\n\nWhich candidate best answers: {query}"
_MUSEUM_EXAMPLE = _TURN.format(
    query="When does the museum close?",
    candidates="[0] tickets — Entry costs twelve euros.\n"
    "[1] cafe — Lunch is served on the roof.\n"
    "[2] shop — Posters are sold by the exit.\n"
    "[3] hours — The galleries shut at six.\n"
    "[4] tours — Guided walks start at noon.",
)
_GARDEN_EXAMPLE = _TURN.format(
    query="Why do leaves turn yellow?",
    candidates="[0] soil — Clay holds water well.\n"
    "[1] nitrogen — Plants that lack it lose their green.\n"
    "[2] pruning — Cut roses back in March.\n"
    "[3] bees — Lavender draws pollinators.",
)
_DEFAULT_PROMPT = (
    {"role": "system", "content": _INSTRUCTION},
    {"role": "user", "content": _MUSEUM_EXAMPLE},
    {"role": "assistant", "content": "[3, 4, 0, 1, 2]"},
    {"role": "user", "content": _GARDEN_EXAMPLE},
    {"role": "assistant", "content": "[1, 0, 2, 3]"},
    {"role": "user", "content": _TURN},
)
_BRIDGE_EXAMPLE = _TURN.format(
    query="Who designed the bridge?",
    candidates="[0] bread — Knead the dough for ten minutes.\n"
    "[1] tyres — Check the pressure each month.\n"
    "[2] chess — A pawn moves forward.",
)
# The default, for a model that may reject all the candidates.
PROMPT_THAT_ALLOWS_EMPTY = (
    {"role": "system", "content": f"{_INSTRUCTION} If none of them is relevant to the query, reply with []."},
    *_DEFAULT_PROMPT[1:3],
    {"role": "user", "content": _BRIDGE_EXAMPLE},
    {"role": "assistant", "content": "[]"},
    *_DEFAULT_PROMPT[3:],
)

Template: TypeAlias = str | Sequence[Mapping[str, str]]


def check_prompt(prompt: Template | None) -> Template | None:
    """Return the prompt if it is a usable template, and raise `ValueError` if not."""
    messages = _messages_of(prompt)
    if not isinstance(messages, Sequence) or not all(map(_is_message, messages)):
        raise ValueError('prompt must be a str, or a list of {"role": str, "content": str} messages')
    for placeholder in ("{query}", "{candidates}"):
        if not any(placeholder in message["content"] for message in messages):
            raise ValueError(f"prompt must hold the placeholder {placeholder}")
    return prompt


# As the type of a pydantic field, this refuses a bad prompt at construction.
RerankPrompt: TypeAlias = Annotated[Template | None, AfterValidator(check_prompt)]


def render_prompt(passages: Sequence[Passage], query: str, *, prompt: Template | None = None) -> Messages:
    """The messages of one call, with a line `[i] title — excerpt` for each passage, numbered from 0.

    `prompt` replaces the default: the text of one user message, or a list of messages. In it `{query}`,
    `{candidates}` and `{count}` are filled in, and all other braces are left as they are.
    """
    return fill(check_prompt(prompt), query, numbered([describe(passage, query) for passage in passages]))


def numbered(descriptions: Sequence[str]) -> list[str]:
    return [f"[{index}] {description}" for index, description in enumerate(descriptions)]


def fill(prompt: Template | None, query: str, lines: Sequence[str]) -> Messages:
    # The query may start a line in the caller's template, where "[0] …" would pass for a candidate.
    shown = one_line(query)
    shown = f'"{shown}"' if shown.startswith("[") else shown
    values = {"query": shown, "candidates": "\n".join(lines), "count": str(len(lines))}
    return [
        {"role": message["role"], "content": _PLACEHOLDER.sub(lambda m: values[m[1]], message["content"])}
        for message in _messages_of(prompt)
    ]


def _messages_of(prompt: Template | None) -> Sequence[Mapping[str, str]]:
    if prompt is None:
        return _DEFAULT_PROMPT
    return [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt


def _is_message(message: object) -> bool:
    return isinstance(message, Mapping) and all(isinstance(message.get(k), str) for k in ("role", "content"))
