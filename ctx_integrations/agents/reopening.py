"""The tool with which the model reads what was cut or folded. Every answer is within the budget."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from ..lexical.needles import Query
from ..lexical.scanning import scan
from ..lexical.tokens import TokenCounter
from ..pipeline.scoring import Scorer
from .archive import Archive, holds, read
from .cutting import shortened
from .history import transcript
from .history.message import Message
from .json_values import select
from .lines import NumberedText
from .matching import matching_lines
from .notes import HISTORY_ID, TOOL_NAME, Refusal, page_note, search_note, with_note
from .paging import furthest, page
from .settings import OutputSettings

DESCRIPTION = (
    "Read more of what was cut or folded. Give its id and one of lines, pattern, path or query; "
    "the id alone reads from the start. With a path, the others apply inside that value. "
    "Long answers come in pages, whose last line says how to go on."
)
_NO_MATCH = "[Nothing matches the query. Try other words or a pattern, or leave it out to read everything]"
_BY_MEANING = "[No word of the query occurs. This is the nearest in meaning]"
_FROM_HISTORY = "[The messages that match best. For more, use other words or a pattern]"
_MAX_QUERY_CHARS = 10_000


class ReopenArguments(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: str = Field(description="From the note on what was cut or folded.")
    lines: str | None = Field(default=None, description='Ranges, such as "120-180" or "5-9, 120-180".')
    path: str | None = Field(
        default=None, description="A JSON path, such as $.a[3].b, $.a[10:20] or $.a[*].b"
    )
    query: str | None = Field(default=None, description="Words to search for.")
    offset: int | None = Field(default=None, description="Only to go on from an earlier page.")
    pattern: str | None = Field(default=None, description="A regex. Gives every matching line, and a count.")

    @field_validator("lines", mode="before")
    @classmethod
    def _list_as_text(cls, lines: object) -> object:
        return ",".join(map(str, lines)) if isinstance(lines, list) else lines


class Answer(NamedTuple):
    text: str
    is_error: bool


def reopen(
    archive: Archive | None,
    arguments: Mapping[str, object],
    settings: OutputSettings,
    conversation: Callable[[], Sequence[Message]] = tuple,
    scorer: Scorer | None = None,
) -> Answer:
    """Answer a call, with `arguments` as the model wrote them. `conversation` gives the saved messages."""
    count = settings.forgiving_counter()
    try:
        call = _checked(arguments)
        if call.id == HISTORY_ID and call.query:
            return Answer(_search_history(conversation(), call.query, settings.budget, count), False)
        text = _original(call.id, archive, conversation)
        source = NumberedText(select(text, call.path), is_value=True) if call.path else NumberedText(text)
        if call.query:
            return Answer(_search(source, call.query, settings, count, scorer), False)
        return Answer(_page(source, call, settings.budget, count), False)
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
    if call.query and (call.lines or call.pattern or call.offset):
        raise Refusal("Give a query without lines, pattern or offset, or those without a query.")
    if call.lines and call.pattern:
        raise Refusal("Give lines without a pattern, or a pattern without lines.")
    if len(call.query or "") > _MAX_QUERY_CHARS:
        raise Refusal("That query is too long. Give a few words.")
    return call.model_copy(update={"id": call.id.strip()})


def _original(id: str, archive: Archive | None, conversation: Callable[[], Sequence[Message]]) -> str:
    if id == HISTORY_ID:
        return transcript.transcript(conversation())
    text = read(archive, id) if holds(archive, id) else transcript.result_with_id(conversation(), id)
    if text is None:
        raise Refusal("Unknown id, or its result was dropped. Check the id, or call the original tool again.")
    return text


def _page(source: NumberedText, call: ReopenArguments, budget: int, count: TokenCounter) -> str:
    offset = call.offset or 0
    if call.pattern:
        text, found = matching_lines(source, call.pattern)
        place = f"{found} of {source.count} lines{source.scope} match"
    else:
        ranges = source.ranges(call.lines) if call.lines else [(source.first, source.last)]
        if len(ranges) == 1:
            return page(source, source.span(*ranges[0]), offset, budget, count)
        text = "".join(f"[Lines {a}-{b}]\n{source.text[slice(*source.span(a, b))]}" for a, b in ranges)
        place = f"{len(ranges)} ranges{source.scope}"
    return page(
        NumberedText(text), (0, len(text)), offset, budget, count, lambda _, more: page_note(place, more)
    )


def _search(
    source: NumberedText, query: str, settings: OutputSettings, count: TokenCounter, scorer: Scorer | None
) -> str:
    whole = page(source, (0, len(source.text)), 0, settings.budget, count)
    if whole.rpartition("\n")[0] == source.text:
        return whole
    no_match = _clipped(_NO_MATCH, settings.budget, count)
    shares_words = _shares_words(query, source.text)
    if not shares_words and scorer is None:
        return no_match
    note = search_note(source.count) if shares_words else _BY_MEANING

    def finish(kept: str, _: bool) -> str:
        return with_note(kept, note)

    options = {"scorer": scorer, "min_score": settings.min_score} if scorer else {}
    found = shortened(source.text, query, finish, settings.budget, count, TOOL_NAME, **options)
    return found if found.rpartition("\n")[0] else no_match


def _shares_words(query: str, text: str) -> bool:
    return bool(scan(Query(query), text).grade.any())


def _search_history(messages: Sequence[Message], query: str, budget: int, count: TokenCounter) -> str:
    found = transcript.search(messages, query, lambda kept: with_note(kept, _FROM_HISTORY), budget, count)
    return found or _clipped(_NO_MATCH, budget, count)


def _clipped(message: str, budget: int, count: TokenCounter) -> str:
    def upto(end: int) -> str:
        return message if end == len(message) else message[:end] + "…"

    return upto(furthest(0, len(message), budget, lambda end: count(upto(end)) <= budget))
