"""Finds the messages that bear on a question, and writes them out within a budget."""

import re
from collections.abc import Collection, Iterable, Mapping

from ...compression.api import compress
from ...lexical.tokens import TokenCounter
from ...memory import Index
from ...memory.turns import speaker_of
from ...passage import Passage

# More turns than this do not fit the room that they are given.
_CANDIDATES = 48
# A word that is in turn after turn singles none out. Bringing some back would only cost the cache.
# On locomo this relevance costs under 0.005 of the evidence; 0.6 costs up to 0.015, and 0.5 up to 0.15.
_CLOSE = 0.7
_MANY_SHARE = 0.4
_MIN_MANY = 12
# One long turn must leave room for others.
_MAX_TURN_SHARE = 0.35
# Cutting takes far longer than recalling, and only the best few are worth it.
_CUT_TURNS = 3
_GAP = "…"
_ROLE_LABEL = re.compile(r"\n(?=(?:user|assistant|tool|system)\b[^\n:]{0,200}:)", re.IGNORECASE)


def labelled(label: str, text: str) -> str:
    """`text` under its speaker's label. No line within it can pass for the start of another's turn."""
    return f"{label}: " + _ROLE_LABEL.sub("\n  ", text)


Turns = Mapping[int, tuple[str, str]]
"""Each message's label and text, by its position in the conversation."""


def index_of(turns: Iterable[tuple[int, tuple[str, str]]]) -> Index:
    return Index(
        # The index reads a leading name as the speaker. People's own names say more than their roles.
        Passage(text if speaker_of(text) else f"{label}: {text}", id=str(position), thread="all")
        for position, (label, text) in turns
    )


class TurnSearch:
    def __init__(self, turns: Turns, index: Index, count: TokenCounter) -> None:
        self._turns = turns
        self._index = index
        self._count = count
        self._written: dict[int, tuple[str, int]] = {}
        self._gap_cost = count(_GAP + "\n")

    def find(self, query: str, budget: int, before: int, *, only_if_clear: bool = False) -> dict[int, str]:
        """The turns before a position that best answer `query` and fit `budget`, best first.

        With `only_if_clear`, none if a great many answer it about as well as the best.
        """
        ranked = self._index.recall(query, _CANDIDATES)
        close = sum(passage.metadata["ctx_relevance"] >= _CLOSE for passage in ranked)
        if only_if_clear and close >= max(min(_CANDIDATES, len(self._turns) * _MANY_SHARE), _MIN_MANY):
            return {}
        found: dict[int, str] = {}
        longest = int(budget * _MAX_TURN_SHARE)
        for rank, passage in enumerate(ranked):
            position = int(passage.id or 0)
            if position >= before:
                continue
            text, cost = self._whole(position)
            if cost > longest and rank < _CUT_TURNS:
                label, whole = self._turns[position]
                room = max(longest - self._count(f"{label}: \n"), 0)
                cut = compress(whole, query, budget=room, count_tokens=self._count).text
                text = labelled(label, cut) if cut else text
                cost = self._count(text + "\n")
            is_alone = position - 1 not in found and position + 1 not in found
            cost += self._gap_cost * is_alone
            if cost <= (budget if rank < _CUT_TURNS else min(budget, longest)):
                found[position] = text
                budget -= cost
        return found

    def _whole(self, position: int) -> tuple[str, int]:
        if position not in self._written:
            text = labelled(*self._turns[position])
            self._written[position] = text, self._count(text + "\n")
        return self._written[position]


def in_order(found: Mapping[int, str], chosen: Collection[int]) -> str:
    """The chosen turns as they were said, with a mark where others came between."""

    def lines() -> Iterable[str]:
        for place, position in enumerate(sorted(chosen)):
            if place and position - 1 not in chosen:
                yield _GAP
            yield found[position]

    return "\n".join(lines())
