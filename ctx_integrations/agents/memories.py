"""Which memories a request shows, and how. The budget covers every tag.

Pinned memories come first, whatever the question. What is left of the budget goes to a group of memories
shown whole, where that is asked for and fits, and otherwise to those that the question recalls.
"""

import logging
import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Generic, NamedTuple

from ..compression import compress
from ..memory.filters import Filter
from ..memory.times import epoch_seconds, name_some
from ..passage import Passage
from ..pipeline.candidates import Candidate, T
from ..pipeline.refine import Origin, Refinement
from ..pipeline.retrieval import Retrieval
from ..pipeline.sources import Reading, Search
from ..pipeline.steps import Steps, call
from ..prompting.tags import join_blocks, tagged_block

logger = logging.getLogger(__name__)

PINNED_KEY = "pinned"


def memory_tag(tag: str, handle: str, passage: Passage, text: str) -> str:
    """A memory with what the model needs beside it: its id for the tools, its day, and any doubt."""
    seconds = math.nan if passage.updated_at is None else epoch_seconds(passage.updated_at)
    doubted = isinstance(passage.confidence, int | float) and passage.confidence < 1
    labels = {
        "id": handle,
        "source": passage.metadata.get("source"),
        "title": passage.title,
        "updated": None if math.isnan(seconds) else time.strftime("%Y-%m-%d", time.gmtime(seconds)),
        "confidence": f"{passage.confidence:.2g}" if doubted else None,
    }
    return tagged_block(tag, text, {name: value for name, value in labels.items() if value})


class Found(NamedTuple, Generic[T]):
    """What a request could show, before any rerank or cut."""

    whole: list[Candidate[T]]
    """These fit the budget, and are shown as they are."""
    recalled: list[Candidate[T]]
    """These compete for the rest of the budget."""
    top_n: int


@dataclass(frozen=True)
class Memories(Generic[T]):
    """One request's way from a store to a block of text: `finding`, `choosing`, then `block`."""

    retrieval: Retrieval[T]
    query: str
    tag: Callable[[T, str], str]
    """All that the model reads of a memory, if this were its text."""
    outer_tag: str | None = None

    def finding(self, reading: Reading[T], groups: Sequence[Filter], *, show_all: bool) -> Steps[Found[T]]:
        """Each group is searched by itself, so that many of one kind cannot crowd out the other."""
        pinned: Filter = {"$or": list(groups)} if len(groups) > 1 else groups[0]
        whole = self._pinned((yield from reading.listing({"$and": [pinned or {}, {PINNED_KEY: True}]})))
        limit, top_n = self.retrieval.counts
        recalled: list[Candidate[T]] = []
        extra = 0
        for group in groups:
            if show_all and self._fit(
                everything := _distinct([*whole, *(yield from reading.listing(group))])
            ):
                whole = everything
                continue
            # The pinned ones may be among the best, and must not take the places of the `k` others.
            search = Search(self.query, limit + len(whole), group, self.retrieval.settings)
            found = _distinct([*whole, *(yield from reading.recalling(search))])[len(whole) :][:limit]
            if found:
                recalled = [*recalled[:top_n], *found]
                extra = len(recalled) - len(found)
        return Found(whole, recalled, top_n + extra)

    def choosing(self, found: Found[T]) -> Steps[list[T]]:
        """The memories to show, in order, each with the text to show."""
        chosen = [item for item, _ in found.whole]
        if not found.recalled:
            return chosen
        settings, tags = self.retrieval.settings, self._tags(chosen)
        refinement = Refinement(
            found.recalled,
            self.query,
            settings,
            replace(self.retrieval.conversion, frame=self.tag),
            Origin.RECALLED,
            found.top_n,
            prompt_tokens=lambda more: self._cost([*tags, *more]),
        )
        return chosen + (yield from call(refinement.run, refinement.arun, self.retrieval.chat))

    def block(self, items: Sequence[T]) -> str:
        return self._wrapped(self._tags(items))

    def _pinned(self, pinned: list[Candidate[T]]) -> list[Candidate[T]]:
        """As many as fit, newest first. Only one that is larger than the whole budget is cut."""
        newest_first = _distinct(pinned[::-1])
        if self._fit(newest_first):
            return newest_first
        kept: list[Candidate[T]] = []
        too_large = []
        for one in newest_first:
            if self._fit([*kept, one]):
                kept.append(one)
            elif not self._fit([one]):
                too_large.append(one)
        for one in too_large:
            if (short := self._cut(one, after=kept)).passage.text and self._fit([*kept, short]):
                kept.append(short)
        if left_out := sorted({p.id or "" for _, p in newest_first} - {p.id for _, p in kept}):
            logger.warning(
                "Pinned memories do not fit the budget, and are left out: %s.", name_some(left_out)
            )
        return kept

    def _cut(self, memory: Candidate[T], after: list[Candidate[T]]) -> Candidate[T]:
        """Not for the question, so that every turn shows the same text and a request holds it once."""
        item, passage = memory
        budget, count_tokens = self.retrieval.settings.budget or 0, self.retrieval.settings.count_tokens
        without_text = self._cost([*self._tags([one.item for one in after]), self.tag(item, "")])
        # Two spare tokens, since a counter need not count a joined text as the sum of its parts.
        room = int(budget - without_text) - 2
        text = compress(passage.text, budget=max(room, 0), count_tokens=count_tokens).text
        short = self.retrieval.conversion.write(item, text, dict(passage.metadata), None)
        return Candidate(short, replace(passage, text=text))

    def _fit(self, memories: Sequence[Candidate[T]]) -> bool:
        if (budget := self.retrieval.settings.budget) is None:
            return True
        # Each memory costs a token at least, so a large store need not be counted.
        return len(memories) <= budget and self._cost(self._tags([item for item, _ in memories])) <= budget

    def _cost(self, tags: Sequence[str]) -> int:
        return self.retrieval.settings.count_tokens(self._wrapped(tags)) if tags else 0

    def _wrapped(self, tags: Sequence[str]) -> str:
        text = join_blocks(*tags)
        return tagged_block(self.outer_tag, text) if text and self.outer_tag else text

    def _tags(self, items: Sequence[T]) -> list[str]:
        candidates = self.retrieval.conversion.candidates(items, self.retrieval.settings)
        return [self.tag(item, passage.text) for item, passage in candidates]


def _distinct(memories: Iterable[Candidate[T]]) -> list[Candidate[T]]:
    """The first of each id."""
    first: dict[str | None, Candidate[T]] = {}
    for one in memories:
        first.setdefault(one.passage.id, one)
    return list(first.values())
