"""The tool with which the model reads what was cut. Each answer is within the budget, refusals too."""

from collections.abc import Mapping
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ..lexical.tokens import TokenCounter
from .archive import Archive, read
from .cutting import shortened
from .json_values import select
from .lines import NumberedText
from .notes import TOOL_NAME, Refusal, search_note
from .paging import furthest, page
from .settings import OutputSettings

DESCRIPTION = (
    "Read more of a tool result that was cut. Give its id and one of lines, path or query; "
    "the id alone reads from the start. With a path, lines or query apply inside that value. "
    "Long answers come in pages, whose last line says how to go on."
)


class ReopenArguments(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: str = Field(description="From the last line of the cut result.")
    lines: str | None = Field(default=None, description='A range, such as "120-180".')
    path: str | None = Field(
        default=None, description="A JSON path, such as $.a[3].b, $.a[10:20] or $.a[*].b"
    )
    query: str | None = Field(default=None, description="Words to search for.")
    offset: int | None = Field(default=None, description="Only to go on from an earlier page.")


class Answer(NamedTuple):
    text: str
    is_error: bool


def reopen(archive: Archive | None, arguments: Mapping[str, object], settings: OutputSettings) -> Answer:
    """Answer a call, whose `arguments` are as the model wrote them."""
    count = settings.forgiving_counter()
    try:
        return Answer(_answer(archive, _checked(arguments), settings, count), False)
    except Refusal as refusal:
        return Answer(_clipped(str(refusal), settings.budget, count), True)


def _checked(arguments: Mapping[str, object]) -> ReopenArguments:
    # Ignoring "start_line" would answer another question. extra="forbid" would change the tool's schema.
    if unknown := sorted(arguments.keys() - ReopenArguments.model_fields.keys()):
        raise Refusal(f"Use only {', '.join(ReopenArguments.model_fields)}; not {', '.join(unknown)}.")
    try:
        call = ReopenArguments.model_validate(arguments)
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}." for fault in error.errors())
        raise Refusal(" ".join(faults)) from None
    if (call.offset or 0) < 0:
        raise Refusal("offset cannot be negative. Leave it out to start.")
    if call.query and (call.lines or call.offset):
        raise Refusal("Give a query without lines or offset, or those without a query.")
    return call


def _answer(
    archive: Archive | None, call: ReopenArguments, settings: OutputSettings, count: TokenCounter
) -> str:
    text = read(archive, call.id.strip())
    if text is None:
        raise Refusal("Unknown id, or its result was dropped. Check the id, or call the original tool again.")
    source = NumberedText(select(text, call.path), is_value=True) if call.path else NumberedText(text)
    if not call.query:
        span = source.span(call.lines) if call.lines else (0, len(source.text))
        return page(source, span, call.offset or 0, settings.budget, count)
    return _search(source, call.query, settings, count)


def _search(source: NumberedText, query: str, settings: OutputSettings, count: TokenCounter) -> str:
    whole = page(source, (0, len(source.text)), 0, settings.budget, count)
    if whole.rpartition("\n")[0] == source.text:
        return whole
    return shortened(source.text, query, TOOL_NAME, lambda _: search_note(source.count), settings)


def _clipped(message: str, budget: int, count: TokenCounter) -> str:
    def upto(end: int) -> str:
        return message if end == len(message) else message[:end] + "…"

    return upto(furthest(0, len(message), budget, lambda end: count(upto(end)) <= budget))
