"""Cuts the messages that must stay, when they alone pass the budget: tool results first, then the rest."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..cutting import shortened
from ..notes import id_in_note, with_note
from ..steering import query_for
from . import markers
from .costs import Costs

# A cut that shows less than this beside its note shows nothing of use.
_MIN_TEXT_TOKENS = 16
_LINE_NUMBERS = re.compile(r"(?<=\[… )lines? [\d-]+ ")


class Shown(NamedTuple):
    """One message of the request."""

    position: int | None
    """None for a gap marker."""
    cost: int
    text: str | None = None
    """Replaces the message's own."""
    is_line: bool = False
    """Whether `text` replaces its images too."""


def cut_to(position: int, tokens: int, question: str, costs: Costs) -> Shown:
    """The message, cut so that it costs at most `tokens` in all."""
    message, call = costs.messages[position], costs.calls.get(position)
    note = markers.cut_message(message, costs.reopens)
    was_cut = message.role == "tool" and id_in_note(message.text) is not None
    text = message.text.rpartition("\n")[0] if was_cut else message.text

    def finish(kept: str, _: bool) -> str:
        # The line numbers in a second cut's markers are not those of the original, which the note names.
        return with_note(_LINE_NUMBERS.sub("", kept) if was_cut else kept, note)

    query = query_for(text, question, "", call.name, call.arguments) if call else question
    room = int(tokens - costs.with_text(position, ""))
    short = shortened(text, query, finish, room, costs.count, call.name if call else f"the {message.role}")
    return Shown(position, costs.with_text(position, short), short)


def squeezed(
    request: Sequence[Shown], room: int, question: str, costs: Costs, *, results_only: bool
) -> list[Shown] | None:
    """The request within `room`, or None if it cannot be. The longest messages give up the most."""
    least = {
        place: least_cost(shown, costs)
        for place, shown in enumerate(request)
        if not results_only or shown.position in costs.calls
    }
    spare = room - sum(least.get(place, shown.cost) for place, shown in enumerate(request))
    if spare < 0:
        return None
    allowed = _shared({place: request[place].cost - floor for place, floor in least.items()}, spare)
    return [
        _within(shown, least[place] + allowed[place], question, costs) if place in least else shown
        for place, shown in enumerate(request)
    ]


def least_cost(shown: Shown, costs: Costs) -> int:
    position = shown.position
    if position is None or shown.is_line:
        return shown.cost
    message = costs.messages[position]
    if message.role == "system" or message.has_reasoning or message.is_fixed:
        return shown.cost
    line = costs.folded.get(position)
    return min(shown.cost, line.cost if line else smallest_cut(position, costs))


def smallest_cut(position: int, costs: Costs) -> int:
    note = markers.cut_message(costs.messages[position], costs.reopens)
    return costs.with_text(position, note) + _MIN_TEXT_TOKENS


def _shared(wanted: Mapping[int, int], spare: int) -> dict[int, int]:
    """Equal shares of `spare`. What one does not want goes to the others."""
    given = {}
    for served, place in enumerate(sorted(wanted, key=wanted.__getitem__)):
        given[place] = min(wanted[place], spare // (len(wanted) - served))
        spare -= given[place]
    return given


def _within(shown: Shown, tokens: int, question: str, costs: Costs) -> Shown:
    position = shown.position
    if position is None or shown.cost <= tokens:
        return shown
    line = costs.folded.get(position)
    if line and tokens < smallest_cut(position, costs):
        return Shown(position, line.cost, line.text, is_line=True)
    return cut_to(position, tokens, question, costs)
