"""The saved conversation as the reopening tool reads it, so that nothing that was folded is lost."""

from collections.abc import Callable, Iterator, Sequence

from ...lexical.tokens import TokenCounter
from ..archive import id_of
from ..notes import TOOL_NAME
from . import markers
from .message import Message, as_json, results_with_calls
from .search import TurnSearch, in_order, index_of, labelled


def result_with_id(messages: Sequence[Message], id: str) -> str | None:
    return next((m.text for m in reversed(messages) if m.role == "tool" and id_of(m.text) == id), None)


def transcript(messages: Sequence[Message]) -> str:
    """It only ever grows at its end, so line numbers and offsets hold from one call to the next."""
    return "".join(labelled(label, text) + "\n" for _, label, text in _turns(messages))


def search(
    messages: Sequence[Message], query: str, finish: Callable[[str], str], budget: int, count: TokenCounter
) -> str:
    """`finish(the messages that best answer the query)`, within the budget; "" if none does."""
    turns = {position: (label, text) for position, label, text in _turns(messages)}
    found = TurnSearch(turns, index_of(turns.items()), count).find(
        query, int(budget - count(finish(""))), before=len(messages)
    )
    chosen = list(found)
    while chosen and count(finish(in_order(found, chosen))) > budget:
        chosen.pop()
    return finish(in_order(found, chosen)) if chosen else ""


def _turns(messages: Sequence[Message]) -> Iterator[tuple[int, str, str]]:
    """Without the reopening tool's own calls and pages, which would find themselves."""
    calls = dict(results_with_calls(messages))
    for position, message in enumerate(messages):
        if message.role == "tool":
            call = calls[position]
            if message.text and not (call and call.name == TOOL_NAME):
                label = f'tool {markers.call_label(call)}, id="{markers.result_id(message)}"'
                yield position, label, message.text
        elif message.role != "system":
            made = [f"{c.name}({as_json(c.arguments)})" for c in message.calls if c.name != TOOL_NAME]
            if text := "\n".join(filter(None, [message.text, *made])):
                yield position, message.role, text
