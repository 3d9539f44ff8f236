"""The request for a conversation: within the budget, and with every tool call beside its result."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NoReturn

from ..notes import TOOL_NAME
from ..settings import BudgetSettings
from . import markers
from .costs import Costs
from .message import MessageFormat, Native, as_json
from .recall import question_at, recalled_blocks
from .squeeze import Shown, cut_to, least_cost, smallest_cut, squeezed
from .window import Replay, Window, line_for

logger = logging.getLogger(__name__)

# A user's message that passes the first share of the budget would force a fold at every later step. So once
# it is no longer the newest message, it is cut to the second.
_HUGE_SHARE = 0.75
_HUGE_CUT_SHARE = 0.5


def fit(
    natives: Sequence[Native],
    format: MessageFormat[Native],
    settings: BudgetSettings,
    tools: Sequence[tuple[str, object]],
) -> list[Native]:
    """The messages to send. `tools` holds each tool's name and schema. What is unchanged is not copied."""
    count = settings.forgiving_counter()
    reopens = any(name == TOOL_NAME for name, _ in tools)
    tool_tokens = count(as_json([schema for _, schema in tools])) if tools else 0
    room = settings.budget - tool_tokens
    costs = Costs(list(map(format.read, natives)), settings.budget, count, reopens)
    # Where the model can reopen it, a repeated result is folded even though it fits.
    if not natives or (sum(costs.whole) <= room and not (reopens and costs.repeats)):
        return list(natives)

    huge = _huge_questions(costs, room)
    replay = Replay(costs, [huge.get(position, cost) for position, cost in enumerate(costs.whole)], room)
    window = replay.window()
    request = list(_request(costs, window, huge))
    blocks: dict[int, str] = {}
    if sum(shown.cost for shown in request) <= room:
        cut = {s.position: s.text for s in request if s.position is not None and s.text is not None}
        blocks = recalled_blocks(costs, replay, window, cut, room - sum(shown.cost for shown in request))
    else:
        question = question_at([costs.messages[position].text for position in replay.questions])
        smallest = list(_request(costs, replay.smallest_window(), huge))
        request = (
            squeezed(request, room, question, costs, results_only=True)
            or squeezed(smallest, room, question, costs, results_only=True)
            or squeezed(smallest, room, question, costs, results_only=False)
            or _refuse(smallest, costs, replay, settings.budget, tool_tokens)
        )
    logger.debug("A request of %d messages is made of %d.", len(request), len(natives))
    return [_written(shown, natives, format, blocks) for shown in request]


def _huge_questions(costs: Costs, room: int) -> dict[int, int]:
    """What each may cost, by position."""
    if sum(costs.whole) <= room:
        return {}
    room -= sum(cost for cost, m in zip(costs.whole, costs.messages, strict=True) if m.role == "system")
    allowed = int(room * _HUGE_CUT_SHARE)
    return {
        position: allowed
        for position, cost in enumerate(costs.whole[:-1])
        if cost > room * _HUGE_SHARE
        and costs.messages[position].role == "user"
        and smallest_cut(position, costs) <= allowed
    }


def _request(costs: Costs, window: Window, huge: Mapping[int, int]) -> Iterator[Shown]:
    messages = costs.messages
    kept = [p for p in range(window.first) if window.shows(p) or messages[p].role == "system"]
    # After a user's message a provider sees a new answer, so no marker may follow the answer's opening.
    after_opening = window.first - window.opening[-1] - 1 if window.opening else 0
    expected = folded = 0
    for position in (*kept, *range(window.first, len(messages))):
        folded += sum(map(markers.stands_for, messages[expected:position]))
        expected = position + 1
        if window.opening and position in (window.opening[0], window.first):
            folded = folded + after_opening if position < window.first else 0
        if folded and messages[position].role != "system":
            marker = markers.gap(folded, costs.reopens)
            yield Shown(None, costs.of_line(marker), marker)
            folded = 0
        if line := line_for(position, window, costs):
            yield Shown(position, line.cost, line.text, is_line=True)
        elif position in huge:
            yield cut_to(position, huge[position], question_at([messages[position].text]), costs)
        else:
            yield Shown(position, costs.whole[position])


def _written(
    shown: Shown, natives: Sequence[Native], format: MessageFormat[Native], blocks: Mapping[int, str]
) -> Native:
    if shown.position is None:
        return format.from_user(shown.text or "")
    native = natives[shown.position]
    if shown.text is not None:
        native = (format.with_only if shown.is_line else format.with_text)(native, shown.text)
    return format.with_preface(native, blocks[shown.position]) if shown.position in blocks else native


def _refuse(
    request: Sequence[Shown], costs: Costs, replay: Replay, budget: int, tool_tokens: int
) -> NoReturn:
    names = dict(zip(replay.questions[-1:], ["the newest question"], strict=False))
    names |= dict(zip(replay.questions, ["the task"], strict=False))
    parts = Counter({"the tool schemas": tool_tokens})
    for shown in request:
        if shown.position is None:
            name = "the gap markers"
        elif costs.messages[shown.position].role == "system":
            name = "the system message"
        else:
            name = names.get(shown.position, "the newest step")
        parts[name] += least_cost(shown, costs)
    listed = ", ".join(f"{name} {tokens:,.0f}" for name, tokens in parts.most_common() if tokens)
    raise ValueError(
        f"budget={budget} cannot hold the parts that must stay. Even when cut they take "
        f"{parts.total():,.0f} tokens: {listed}"
    )
