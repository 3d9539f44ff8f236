"""A chat message as the core sees it, and what an adapter does to read and write its framework's own."""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import Generic, Literal, NamedTuple, TypeVar

Role = Literal["system", "user", "assistant", "tool"]
Native = TypeVar("Native")


class Call(NamedTuple):
    id: str | None
    name: str
    arguments: object


class Message(NamedTuple):
    role: Role
    text: str
    calls: tuple[Call, ...] = ()
    answers: str | None = None
    """Of a tool result, the id of its call."""
    opaque: str = ""
    """What the model reads beside the text, and which cannot be cut: reasoning, citations and the like."""
    media: int = 0
    """How many images, recordings and files it holds."""
    has_reasoning: bool = False
    is_fixed: bool = False
    """Whether it must be sent as it is or not at all, as results inside a user's message must."""


class MessageFormat(NamedTuple, Generic[Native]):
    """The writers return copies."""

    read: Callable[[Native], Message]
    with_text: Callable[[Native, str], Native]
    """Replaces the text, and keeps the other blocks."""
    with_only: Callable[[Native, str], Native]
    """Replaces all the content."""
    with_preface: Callable[[Native, str], Native]
    from_user: Callable[[str], Native]


def as_json(value: object) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, default=str)
    except (TypeError, ValueError):  # Keys that JSON does not have, or a cycle.
        return str(value)


def results_with_calls(messages: Sequence[Message]) -> Iterator[tuple[int, Call | None]]:
    """The position of each tool result, and the call that it answers. Some models reuse ids in every step."""
    calls: tuple[Call, ...] = ()
    for position, message in enumerate(messages):
        if message.role == "tool":
            yield position, next((call for call in calls if call.id == message.answers), None)
        else:
            calls = message.calls
