"""The last line of what the model reads: what it was given, and how to get the rest."""

import re

TOOL_NAME = "reopen_output"
HISTORY_ID = "history"
TOO_LARGE = "[Cut, and too large to keep. For more, call the tool again with narrower arguments.]"

_NOTE_WITH_ID = re.compile(rf'\[.*{TOOL_NAME}\(id="([0-9a-f]{{12}})"\).*\]')
_MAX_NOTE_CHARS = 400


class Refusal(Exception):
    """A call that cannot be answered. The message tells the model what to do instead."""


def with_note(text: str, note: str) -> str:
    return f"{text}\n{note}"


def reopen_call(id: str) -> str:
    return f'{TOOL_NAME}(id="{id}")'


def id_in_note(text: str) -> str | None:
    """The id of the original, if `text` ends in a note that names one."""
    found = _NOTE_WITH_ID.fullmatch(text[-_MAX_NOTE_CHARS:].rpartition("\n")[2])
    return found[1] if found else None


def cut_note(id: str, lines: int, is_json: bool) -> str:
    if is_json:
        return f"[Cut JSON. For more: {reopen_call(id)} with a path or query]"
    if lines == 1:
        return f"[Cut. For more: {reopen_call(id)}, alone or with a query]"
    return f"[Cut from {lines} lines. For more: {reopen_call(id)} with lines or a query]"


def first_page_note(id: str, place: str, next_offset: int | None) -> str:
    return f"[{place}. Next: {reopen_call(id)} with offset={next_offset}]"


def search_note(lines: int) -> str:
    return "[Cut for the query. Leave it out to read everything" + (f": {lines} lines]" if lines > 1 else "]")


def page_note(place: str, next_offset: int | None) -> str:
    if next_offset is None:
        return f"[{place}. Done]"
    return f"[{place}. To go on, repeat the call with offset={next_offset}]"
