"""The lines that stand for what was folded. They name the reopening tool only where the model has it."""

import re
from collections.abc import Mapping

from ...prompting.tags import one_line
from ..archive import id_of
from ..notes import HISTORY_ID, id_in_note, reopen_call
from .message import Call, Message, as_json

# Enough for a path or a command. The call itself still stands above its result.
_MAX_ARGUMENT_CHARS = 100
_GAP = re.compile(r"\[… (\d{1,9}) earlier messages? folded[^\n]*\]")


def result_id(message: Message) -> str:
    """The id of the original, if the result was cut when it arrived; else of the text in the message."""
    return id_in_note(message.text) or id_of(message.text)


def call_label(call: Call | None) -> str:
    if call is None:
        return "a tool"
    values = call.arguments.values() if isinstance(call.arguments, Mapping) else [call.arguments]
    arguments = one_line(", ".join(map(as_json, values))[: 2 * _MAX_ARGUMENT_CHARS])
    if len(arguments) > _MAX_ARGUMENT_CHARS:
        arguments = arguments[:_MAX_ARGUMENT_CHARS] + "…"
    return f"{call.name}({arguments})"


def folded_result(message: Message, call: Call | None, reopens: bool) -> str:
    media = " Its images and files need a new call." if message.media else ""
    return f"[Folded: the result of {call_label(call)}.{media}{_how_to_read(message, reopens)}]"


def repeated_result(message: Message, earlier: Call | None, reopens: bool) -> str:
    return f"[The same as the result of {call_label(earlier)} above.{_how_to_read(message, reopens)}]"


def cut_message(message: Message, reopens: bool) -> str:
    if message.role == "tool":
        return f"[Cut to fit.{_how_to_read(message, reopens)}]"
    return (
        f"[Cut to fit. To search it: {reopen_call(HISTORY_ID)} with a query]" if reopens else "[Cut to fit]"
    )


def gap(messages: int, reopens: bool) -> str:
    search = f". To search them: {reopen_call(HISTORY_ID)} with a query" if reopens else ""
    return f"[… {messages} earlier message{'s' * (messages != 1)} folded{search}]"


def stands_for(message: Message) -> int:
    """How many messages go with this one: more than one if it is the marker of an earlier gap."""
    found = _GAP.fullmatch(message.text) if message.role == "user" else None
    return int(found[1]) if found else 1


def is_question(message: Message) -> bool:
    """Whether the user wrote it. A gap marker has the user's role too, in a list that is fitted again."""
    return message.role == "user" and not _GAP.fullmatch(message.text)


def _how_to_read(message: Message, reopens: bool) -> str:
    # A result with a note was cut by our own tools, which bring the reopening tool with them.
    if message.text and (reopens or id_in_note(message.text)):
        return f" To read it: {reopen_call(result_id(message))}"
    return ""
