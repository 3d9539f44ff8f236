"""Brings folded turns back, in a block before the question that they bear on.

An earlier question keeps its block for as long as there is room, since taking it away would change a message
that the provider has cached.
"""

import re
from bisect import bisect_left
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache

from ...lexical.conversation import query_from
from ...prompting.tags import join_blocks, tagged_block
from . import markers
from .costs import Costs
from .search import TurnSearch, in_order, index_of
from .window import RECALL_TOKENS, Replay, Window

_TAG = "earlier_turns"
# Every block that stays is found again in each call. So all are dropped once in this many questions.
_KEPT_QUESTIONS = 10
# Of a large budget, one question's block may take this much.
_BLOCK_SHARE = 0.25
_QUERY_TURNS = 3
# What our own recall and LlamaIndex's memory put before the user's words.
_ADDED_BLOCKS = re.compile(rf"\A(?:\s*+<(memories|memory|{_TAG})>.*?</\1>)+", re.DOTALL)

# Indexing takes longer than all the rest, and the folded turns change only at a fold. The key is their whole
# text, so one conversation can never be given another's.
_KEPT_INDEXES = 8
_kept_index_of = lru_cache(_KEPT_INDEXES)(index_of)


def question_at(texts: Sequence[str]) -> str:
    """The query for the last of the user's messages."""
    recent = texts[-_QUERY_TURNS:]
    return query_from({"role": "user", "content": _ADDED_BLOCKS.sub("", text)} for text in recent)


def recalled_blocks(
    costs: Costs, replay: Replay, window: Window, cut: Mapping[int, str], left: int
) -> dict[int, str]:
    """The block for each question that has one, by position. Together they cost at most `left`.

    `cut` holds the texts of the messages that are shown cut.
    """
    messages, questions = costs.messages, replay.questions
    newest = len(questions) - 1
    if newest < 1 or not window.first:
        return {}
    turns = _folded_turns(costs, window, before=questions[newest])
    if not turns:
        return {}
    search = TurnSearch(turns, _kept_index_of(tuple(turns.items())), costs.count)
    texts = [messages[position].text for position in questions]
    frame = costs.count(join_blocks(tagged_block(_TAG, ""), " "))

    def written(position: int, found: Mapping[int, str], chosen: Collection[int]) -> tuple[str, int]:
        if not chosen:
            return "", 0
        block, text = tagged_block(_TAG, in_order(found, chosen)), cut.get(position, messages[position].text)
        return block, costs.count(join_blocks(block, text)) - costs.count(text)

    blocks: dict[int, str] = {}
    shown: set[int] = set()
    used = 0
    at_fold = bisect_left(questions, window.folded_at) - 1
    for number in range(max(at_fold, newest - newest % _KEPT_QUESTIONS, 1), newest + 1):
        position = questions[number]
        end = questions[number + 1] if number < newest else len(messages)
        spare, reserve = replay.spare(window, end), replay.reserve(end)
        if number == newest:
            spare = min(spare, left)
        budget = min(spare, reserve, max(RECALL_TOKENS, int(reserve * _BLOCK_SHARE)))
        found = search.find(
            question_at(texts[: number + 1]), budget - frame, before=position, only_if_clear=True
        )
        chosen = [turn for turn in found if turn not in shown]
        block, cost = written(position, found, chosen)
        if used + cost > spare:
            blocks, shown, used, chosen = {}, set(), 0, list(found)
            # Under some counters, texts cost more together than apart.
            while chosen and written(position, found, chosen)[1] > spare:
                chosen.pop()
            block, cost = written(position, found, chosen)
        if block:
            blocks[position] = block
            shown.update(chosen)
            used += cost
    return blocks


def _folded_turns(costs: Costs, window: Window, before: int) -> dict[int, tuple[str, str]]:
    """A long result comes back as its line: to read every result in every call would take too long."""
    turns = {}
    for position, message in enumerate(costs.messages[: min(window.first, before)]):
        if window.shows(position) or not message.text or message.role == "system":
            continue
        if line := costs.folded.get(position):
            turns[position] = "tool", line.text
        elif message.role == "tool":
            turns[position] = f"tool {markers.call_label(costs.calls[position])}", message.text
        elif message.role == "assistant" or markers.is_question(message):
            turns[position] = message.role, _ADDED_BLOCKS.sub("", message.text).lstrip()
    return turns
