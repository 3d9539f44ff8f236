"""Cuts a result to the budget, for the question and the call. A failure never stops the agent."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any, NamedTuple

from ..compression.api import compress, head_and_tail
from ..lexical.tokens import TokenCounter
from ..pipeline.scoring import Scorer
from .archive import Archive, archive_of
from .blocks import captions
from .lines import NumberedText
from .notes import TOO_LARGE, Refusal, cut_note, first_page_note, with_note
from .paging import page
from .python_repr import records_as_json
from .settings import SMALLEST_OUTPUT, OutputSettings
from .steering import query_for

logger = logging.getLogger(__name__)

# With `enough` or `min_score` a result that fits is cut too, unless it is within this many notes' length.
_MIN_NOTES_TO_CUT = 3


class Result(NamedTuple):
    """A tool's result, with what is known of why it was asked for."""

    tool: str
    arguments: object
    texts: Sequence[str | None]
    """The text of each block, and None for one that is no text."""
    intent: Callable[[], tuple[str, str]]
    """The user's question, and what the model said with the call. Read only if the result is cut."""
    as_json: Callable[[Sequence[int]], str | None] | None = None
    """The data behind the texts at these places, where the framework still has it."""


class Cut(NamedTuple):
    text: str
    places: list[int]
    """The blocks that `text` stands for."""
    archive: Archive | None
    """Holds the original, to be merged into the run's archive. None if it is too large to keep."""
    tokens_before: int
    tokens_after: int


def cut(result: Result, settings: OutputSettings, scorer: Scorer | None = None) -> Cut | None:
    """What the model reads in place of the texts, or None if they stay. `settings` are the tool's."""
    # `compress` counts the whole text again, which takes a real tokenizer long.
    settings = settings.model_copy(update={"count_tokens": cache(settings.count_tokens)})
    count = settings.forgiving_counter()
    before = count("\n".join(text for text in result.texts if text is not None))
    fits = before <= settings.budget
    is_selective = (settings.enough, settings.min_score) != (None, None) and not settings.paged
    if fits and not (is_selective and before > _MIN_NOTES_TO_CUT * count(SMALLEST_OUTPUT)):
        return None

    kept, kept_tokens = captions(result.texts, settings.budget, count)
    places = [place for place, text in enumerate(result.texts) if text is not None and place not in kept]
    if not places:
        return None
    text = "\n".join(result.texts[place] or "" for place in places)
    text = (result.as_json and result.as_json(places)) or records_as_json(text) or text
    settings = settings.model_copy(update={"budget": int(settings.budget - kept_tokens)})
    short, archive = text, None
    if fits or count(text) > settings.budget:
        archive = archive_of(text, settings.archive_bytes)
        if archive is None:
            logger.warning(
                "A result of %s cannot be reopened: it alone is larger than archive_bytes.", result.tool
            )
        short = _cut_text(text, archive["results"][0]["id"] if archive else None, result, settings, scorer)
    after = count(short) + kept_tokens
    if fits and after >= before:
        return None
    logger.info("A result of %s is cut from %d to %d tokens.", result.tool, before, after)
    return Cut(short, places, archive, before, after)


def _cut_text(
    text: str, id: str | None, result: Result, settings: OutputSettings, scorer: Scorer | None
) -> str:
    source = NumberedText(text)
    if settings.paged:
        note = partial(first_page_note, id) if id else lambda *_: TOO_LARGE
        with suppress(Refusal):  # The budget holds no more than a note.
            return page(source, (0, len(text)), 0, settings.budget, settings.forgiving_counter(), note)

    def finish(kept: str, is_json: bool) -> str:
        return with_note(kept, cut_note(id, source.count, is_json) if id else TOO_LARGE)

    query = query_for(text, *result.intent(), result.tool, result.arguments)
    options = settings.model_dump(include={"kind", "min_score", "enough"}) | {"scorer": scorer}
    return shortened(
        text, query, finish, settings.budget, settings.forgiving_counter(), result.tool, **options
    )


def shortened(
    text: str,
    query: str,
    finish: Callable[[str, bool], str],
    budget: int,
    count: TokenCounter,
    source: str,
    **options: Any,
) -> str:
    """`finish(compressed text, whether it is JSON)`, within the budget. `source` is a name for the log."""

    def compressed(room: int) -> str:
        result = compress(text, query, budget=room, count_tokens=count, **options)
        return finish(result.text, result.kind == "json")

    def ends(room: int) -> str:
        return finish(head_and_tail(text, budget=room, count_tokens=count), False)

    room = budget - max(count(finish("", is_json)) for is_json in (False, True))
    try:
        return _fitted(compressed, room, budget, count)
    except Exception as error:
        logger.warning("A text from %s is cut to its head and tail, as compression failed: %r", source, error)
        return _fitted(ends, room, budget, count)


def _fitted(write: Callable[[int], str], room: int, budget: int, count: TokenCounter) -> str:
    # Under some counters two texts cost more together than apart.
    while True:
        output = write(max(int(room), 0))
        excess = count(output) - budget
        if excess <= 0:
            return output
        if room <= 0:
            return ""
        room -= max(excess, room // 20, 1)
