"""The last line of what the model reads: what it was given, and how to get the rest."""

TOOL_NAME = "reopen_output"
TOO_LARGE = "[Cut, and too large to keep. For more, call the tool again with narrower arguments.]"


class Refusal(Exception):
    """A call that cannot be answered. The message tells the model what to do instead."""


def with_note(text: str, note: str) -> str:
    return f"{text}\n{note}"


def cut_note(id: str, lines: int, is_json: bool) -> str:
    if is_json:
        return f'[Cut JSON. For more: {TOOL_NAME}(id="{id}") with a path or query]'
    if lines == 1:
        return f'[Cut. For more: {TOOL_NAME}(id="{id}"), alone or with a query]'
    return f'[Cut from {lines} lines. For more: {TOOL_NAME}(id="{id}") with lines or a query]'


def search_note(lines: int) -> str:
    return "[Cut for the query. Leave it out to read everything" + (f": {lines} lines]" if lines > 1 else "]")


def page_note(place: str, next_offset: int | None) -> str:
    if next_offset is None:
        return f"[{place}. Done]"
    return f"[{place}. To go on, repeat the call with offset={next_offset}]"
