"""Puts each turn's memories beside it in a request, so that the model reads every memory once.

A memory that an earlier turn shows is left out of the later ones. If another middleware then drops that turn
to fit a budget, the memory would be lost. So the request is watched, and is built again without relying on
the dropped turn. That happens before the model is called, and the other middleware's budget still holds.
"""

from collections.abc import Sequence
from typing import Any, TypedDict

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import AnyMessage, HumanMessage

from ...agents.memory_blocks import without_repeats
from ...prompting.tags import join_blocks
from .watched import WatchedRequest

_Request = ModelRequest[Any]


class Turn(TypedDict):
    id: str | None  # of the user's message
    text: str


class TurnDropped(BaseException):
    """Asks for the request to be built again. It is no `Exception`, which a retry middleware would catch."""


class ShownMemories:
    """The memories of `turns`, oldest first, in one request."""

    def __init__(self, request: _Request, turns: Sequence[Turn]) -> None:
        self._request = request
        self._recalled = _by_place(turns, request.messages)
        self._dropped: set[int] = set()
        self._blocks = self._without_repeats()

    @property
    def by_message(self) -> dict[str | None, str]:
        return {self._request.messages[place].id: block for place, block in self._blocks.items()}

    def request(self) -> _Request:
        """It, and any later change to it, may raise `TurnDropped`. Then call this again."""
        if not any(self._blocks.values()):
            return self._request
        messages = [_beside(m, self._blocks.get(place)) for place, m in enumerate(self._request.messages)]
        shown = self._request.override(messages=messages)
        return shown if self._blocks == self._recalled else self._checked(shown)

    def _checked(self, request: _Request) -> _Request:
        messages = request.messages
        ids = {message.id for message in messages}
        absent = [p for p in self._blocks.keys() - self._dropped if self._request.messages[p].id not in ids]
        # A middleware that rebuilds messages may lose their ids and keep their text.
        text = "".join(message.text for message in messages) if absent else ""
        self._dropped.update(place for place in absent if self._blocks[place] not in text)
        if (blocks := self._without_repeats()) != self._blocks:
            self._blocks = blocks
            raise TurnDropped
        return WatchedRequest.of(request, self._checked)

    def _without_repeats(self) -> dict[int, str]:
        kept = {place: block for place, block in self._recalled.items() if place not in self._dropped}
        # A dropped turn stays as it was, so that whoever dropped it does so again.
        unchanged = {place: self._blocks[place] for place in self._dropped}
        return unchanged | dict(zip(kept, without_repeats(kept.values()), strict=True))


def _by_place(turns: Sequence[Turn], messages: Sequence[AnyMessage]) -> dict[int, str]:
    """What each of the user's messages recalled, by its place in the request."""
    ids = {place: message.id for place, message in enumerate(messages) if isinstance(message, HumanMessage)}
    if not turns or not ids:
        return {}
    texts = {turn["id"]: turn["text"] for turn in turns}
    blocks = {place: texts[id] for place, id in ids.items() if id in texts}
    if turns[-1]["id"] not in ids.values():
        # Another middleware has summarised or rebuilt the turn.
        blocks[max(ids)] = turns[-1]["text"]
    return blocks


def _beside(message: AnyMessage, memories: str | None) -> AnyMessage:
    if not memories:
        return message
    if isinstance(message.content, str):
        return message.model_copy(update={"content": join_blocks(memories, message.content)})
    return message.model_copy(
        update={"content": [{"type": "text", "text": f"{memories}\n\n"}, *message.content]}
    )
