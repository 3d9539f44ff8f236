"""Cuts a result to the budget for the question and the call's arguments. A failure never stops the agent."""

import logging
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from itertools import islice
from typing import NamedTuple

from ..compression.api import compress, head_and_tail
from ..lexical.tokens import TokenCounter
from .archive import Archive, archive_of
from .lines import NumberedText
from .notes import TOO_LARGE, cut_note, with_note
from .settings import OutputSettings

logger = logging.getLogger(__name__)

# A script or a file among the arguments must not drown the question.
_MAX_ARGUMENT_CHARS = 300
_MAX_ARGUMENTS = 16
_MAX_ARGUMENT_DEPTH = 6


class Cut(NamedTuple):
    text: str
    archive: Archive | None
    """Holds the original, to be merged into the run's archive. None if it is too large to keep."""


def cut(text: str, question: str, tool: str, arguments: object, settings: OutputSettings) -> Cut | None:
    """What the model reads in place of `text`, or None if `text` fits."""
    # `compress` counts the whole text again, which takes a real tokenizer long.
    settings = settings.model_copy(update={"count_tokens": cache(settings.count_tokens)})
    if settings.forgiving_counter()(text) <= settings.budget:
        return None
    archive = archive_of(text, settings.archive_bytes)
    if archive is None:
        logger.warning("A result of %s cannot be reopened: it alone is larger than archive_bytes.", tool)
    lines = NumberedText(text).count

    def note(is_json: bool) -> str:
        return cut_note(archive["results"][0]["id"], lines, is_json) if archive else TOO_LARGE

    query = "\n".join(dict.fromkeys([question, *islice(_values(arguments), _MAX_ARGUMENTS)]))
    return Cut(shortened(text, query, tool, note, settings), archive)


def shortened(text: str, query: str, tool: str, note: Callable[[bool], str], settings: OutputSettings) -> str:
    """`text` compressed, then `note(is_json)`, within the budget together."""

    def compressed(room: int) -> str:
        result = compress(text, query, budget=room, count_tokens=settings.count_tokens)
        return with_note(result.text, note(result.kind == "json"))

    count = settings.forgiving_counter()

    def ends(room: int) -> str:
        return with_note(head_and_tail(text, budget=room, count_tokens=count), note(False))

    room = settings.budget - max(count(with_note("", note(is_json))) for is_json in (False, True))
    try:
        return _fitted(compressed, room, settings.budget, settings.count_tokens)
    except Exception as error:
        logger.warning("A result of %s is cut to its head and tail, as compression failed: %r", tool, error)
        return _fitted(ends, room, settings.budget, count)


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


def _values(argument: object, depth: int = 0) -> Iterator[str]:
    """The texts and numbers in a call's arguments. Their names say nothing about this result."""
    if isinstance(argument, str | int | float) and not isinstance(argument, bool):
        yield str(argument)[:_MAX_ARGUMENT_CHARS]
    elif isinstance(argument, Mapping | list | tuple) and depth < _MAX_ARGUMENT_DEPTH:
        for inner in argument.values() if isinstance(argument, Mapping) else argument:
            yield from _values(inner, depth + 1)
