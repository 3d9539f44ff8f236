"""The one place that runs the stages in order, for both adapters: reorder, rerank, cut, pack.

An output is matched to its input by position, and no input is ever changed.
"""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from enum import Enum, auto
from itertools import pairwise
from typing import Any, Generic

from ..limits import check_query
from ..memory.fusion import fuse, reweigh
from ..passage import Passage
from ..reranking import Degradation, Reranked, arerank, rerank
from ..reranking.reply import AsyncChat, Chat
from .candidates import Candidate, Conversion, T
from .citations import START_KEY, chunk_start
from .fitting import SIZE_WARNING_KEY, Chosen, Fitting, uncut, within_limit
from .scoring import WARNING_KEY, Scorer, Scoring
from .settings import Settings

_RERANK_KEYS = ("ctx_degradation", "ctx_warning", "ctx_rerank_prompt_tokens", "ctx_rerank_response_tokens")


class Origin(Enum):
    """Where a list comes from, which decides what may reorder it before the rerank."""

    GIVEN = auto()  # To a compressor: recency and confidence, where the caller asked for them.
    WRAPPED = auto()  # From a base retriever: the same, after a fusion with term relevance.
    RECALLED = auto()  # From a source: nothing, as its order and scores are already ours.


class Refinement(Generic[T]):
    """One query's way through the stages. `run` and `arun` differ only in how they wait.

    With `prompt_tokens`, the budget covers a whole prompt: it gives the size of one that shows these frames.
    """

    def __init__(
        self,
        candidates: Iterable[Candidate[T]],
        query: str,
        settings: Settings,
        conversion: Conversion[T],
        origin: Origin,
        top_n: int | None,
        prompt_tokens: Callable[[list[str]], int] | None = None,
    ) -> None:
        check_query(query)
        self._unread = candidates
        self._query = query
        self._settings = settings
        self._conversion = conversion
        self._origin = origin
        self._prompt_tokens = prompt_tokens
        self._scoring = Scoring(
            conversion.scoring_model(settings.scorer),
            timeout=settings.timeout,
            strict=settings.strict,
            min_score=settings.min_score,
        )
        self._rerank_options: dict[str, Any] = {
            "top_n": top_n,
            "max_candidates": settings.max_candidates,
            "timeout": settings.timeout,
            "strict": settings.strict,
            "prompt": settings.prompt,
            "allow_empty": settings.allow_empty,
        }
        self._inputs: list[Candidate[T]] = []
        # The input position of each passage that goes into the rerank.
        self._order: Sequence[int] = ()
        # How the rerank ended. An empty result has no metadata that could say so.
        self.degradation: Degradation | None = None

    def run(self, chat: Chat | None) -> list[T]:
        reranked = rerank(self._prepare(), self._query, chat=chat, **self._rerank_options)
        return self._scoring.run(lambda scorer: self._finish(reranked, scorer))

    async def arun(self, chat: AsyncChat | None) -> list[T]:
        # On a thread whatever the size, since the caller's token counter may itself wait on a server.
        passages = await asyncio.to_thread(self._prepare)
        reranked = await arerank(passages, self._query, chat=chat, **self._rerank_options)
        return await self._scoring.arun(lambda scorer: self._finish(reranked, scorer))

    def _prepare(self) -> list[Passage]:
        settings = self._settings
        self._inputs = list(self._unread)
        self._order = range(len(self._inputs))
        passages = [within_limit(passage, settings) for _, passage in self._inputs]
        if not _scores_follow_order(passages):
            passages = _without_scores(passages)
        weights = settings.chosen_weights
        recall: dict[str, Any] = {
            "half_life": settings.half_life,
            "formula": settings.formula,
            "now": settings.now,
            "ranked": settings.ranked,
        }
        if self._origin is Origin.WRAPPED:
            ordered = fuse(passages, self._query, weights=weights, **recall)
        elif self._origin is Origin.GIVEN and weights:
            ordered = reweigh(passages, weights=weights, **recall)
        else:
            return passages
        self._order = [position for position, _ in ordered]
        return [passage for _, passage in ordered]

    def _finish(self, reranked: Reranked, scorer: Scorer | None) -> list[T]:
        self.degradation = reranked.degradation
        positions = [self._order[place] for place in reranked.positions]
        inputs = [self._inputs[position] for position in positions]
        passages = _without_scores(reranked.passages) if _moved(reranked.positions) else reranked.passages
        scores = _falling_scores(passages) if _moved(positions) else {}
        ranked = self._settings.ranked or reranked.degradation is Degradation.RERANKED
        kept, notes = self._fit(inputs, passages, ranked, scorer)
        outputs = []
        for place, passage in kept.items():
            metadata = _noted(passage, reranked)
            if self._scoring.notes:
                metadata.pop(WARNING_KEY, None)  # That of an earlier component's scorer.
            metadata |= self._scoring.notes | notes
            outputs.append(self._output(inputs[place], passage.text, metadata, scores.get(place)))
        return outputs

    def _fit(
        self, inputs: list[Candidate[T]], passages: list[Passage], ranked: bool, scorer: Scorer | None
    ) -> tuple[Chosen, dict[str, int]]:
        """What stays of the passages, and the notes on what that saved."""
        settings, prompt_tokens = self._settings, self._prompt_tokens
        if not passages or (settings.budget is None and not settings.chooses_without_budget):
            return uncut(passages), {}

        def frame(place: int, text: str) -> str:
            return self._conversion.frame(inputs[place].item, text)

        fitting = Fitting(passages, self._query, settings, ranked, frame, scorer)
        if prompt_tokens is None or settings.budget is None:
            fitted = fitting.within(settings.budget)
        else:
            fitted = fitting.within_prompt(
                settings.budget, lambda kept: prompt_tokens([frame(i, p.text) for i, p in kept.items()])
            )
        return fitted.kept, {
            "ctx_total_tokens_before": fitted.tokens_before,
            "ctx_total_tokens_after": fitted.tokens_after,
            "ctx_dropped": len(passages) - len(fitted.kept),
        }

    def _output(self, original: Candidate[T], text: str, metadata: dict[str, Any], score: float | None) -> T:
        metadata.pop(START_KEY, None)
        start = self._conversion.start(original.item)
        if (start := chunk_start(original.passage.metadata, original.passage.text, start)) is not None:
            metadata[START_KEY] = start
        cut_before = metadata.get("ctx_compressed") is True or SIZE_WARNING_KEY in metadata
        metadata["ctx_compressed"] = cut_before or text != original.passage.text
        replaced = original.passage.score
        if score is None and self._origin is Origin.RECALLED:
            score, replaced = replaced, self._settings.metadata_keys.score_in(metadata)
        if score is not None and replaced is not None:
            metadata["ctx_upstream_score"] = replaced
        return self._conversion.write(original.item, text, metadata, score)


def _noted(passage: Passage, reranked: Reranked) -> dict[str, Any]:
    """A copy of the passage's metadata, with how the rerank went."""
    tokens = reranked.tokens
    skipped = reranked.degradation in (Degradation.SKIPPED_NO_CHAT_FN, Degradation.NOOP_EMPTY_INPUT)
    if skipped and "ctx_degradation" in passage.metadata:
        # A compressor behind a reranking retriever must not hide that one's fallback.
        return dict(passage.metadata)
    values: tuple[object, ...] = (
        reranked.degradation.value,
        reranked.warning,
        tokens.prompt,
        tokens.response,
    )
    notes = zip(_RERANK_KEYS, values[:1] if skipped else values, strict=False)
    metadata = {key: value for key, value in passage.metadata.items() if key not in _RERANK_KEYS}
    # Vector stores refuse None in metadata.
    return metadata | {key: value for key, value in notes if value is not None}


def _moved(positions: Sequence[int]) -> bool:
    return any(place != position for place, position in enumerate(positions))


def _scores_follow_order(passages: Sequence[Passage]) -> bool:
    """Distances rise along a ranked list, and star ratings have nothing to do with it."""
    scores = [passage.score for passage in passages if passage.score is not None]
    return len(scores) == len(passages) and all(first >= second for first, second in pairwise(scores))


def _without_scores(passages: Sequence[Passage]) -> list[Passage]:
    return [replace(passage, score=None) for passage in passages]


def _falling_scores(passages: Sequence[Passage]) -> dict[int, float]:
    """Scores in 0..1 that sort into this order: the fusion's where they hold no tie, else by rank."""
    scores = [passage.score for passage in passages if passage.score is not None]
    if len(scores) < len(passages) or any(first <= second for first, second in pairwise(scores)):
        scores = [1 - place / len(passages) for place in range(len(passages))]
    return dict(enumerate(scores))
