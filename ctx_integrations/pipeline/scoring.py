"""One request's calls to a scoring model: under a deadline, and never failing the request unless `strict`.

The core is sync, and waits for its scorer. So it gets a stand-in, which starts the real call elsewhere and
waits no longer than the deadline. When the stand-in raises, the core logs that and lets the words decide.

    scoring = Scoring(scoring_model(scorer), timeout=5, strict=False)
    result = scoring.run(lambda scorer: compress(text, query, budget=500, scorer=scorer))  # or `arun`
    metadata |= scoring.notes
"""

import asyncio
import inspect
import threading
import time
from collections.abc import Awaitable, Callable, Sequence
from concurrent import futures
from typing import Any, TypeVar

from ..compression.scoring.scorer import Scorer as Scorer
from ..compression.scoring.scorer import checked_scores
from ..reranking import Degradation, RerankError
from ..reranking.excerpt import quote_error
from ..reranking.threads import BacklogError, ThreadCall, start_thread
from .scorers import ScoringModel, SomeScores

R = TypeVar("R")

OUTCOME_KEY = "ctx_scorer"
WARNING_KEY = "ctx_scorer_warning"


class Scoring:
    """Runs work that takes a scorer. With no `model`, the work gets `None`.

    `timeout` is the seconds that all the model's calls may take together. `min_score` is the caller's: a
    text that a reranker leaves out gets a score below it.
    """

    def __init__(
        self, model: ScoringModel | None, *, timeout: float, strict: bool, min_score: float | None = None
    ) -> None:
        self._model = model
        self._timeout = timeout
        self._seconds_left = min(timeout, threading.TIMEOUT_MAX / 2)
        self._strict = strict
        self._min_score = min_score
        self._loop: asyncio.AbstractEventLoop | None = None
        self._cancelled: futures.Future[None] = futures.Future()
        # Work that tries several budgets asks about the same texts again, and must not pay twice.
        self._scores: dict[tuple[str, str], float] = {}
        self._failure: RerankError | None = None

    @property
    def notes(self) -> dict[str, str]:
        """How the scoring went, as metadata. Empty if there is no model."""
        if self._failure:
            timed_out = self._failure.degradation is Degradation.TIMEOUT_FALLBACK
            outcome = "timeout-fallback" if timed_out else "failed-fallback"
            return {OUTCOME_KEY: outcome, WARNING_KEY: f"{self._failure} The words decided."}
        return {} if self._model is None else {OUTCOME_KEY: "scored" if self._scores else "not-needed"}

    def run(self, work: Callable[[Scorer | None], R]) -> R:
        """`work(scorer)`. If the model failed and this is `strict`, it raises `RerankError` afterwards."""
        if self._model is None:
            return work(None)
        if self._model.score is None and self._loop is None:
            raise TypeError("scorer is an async function: make an async call, or pass a sync scorer")
        result = work(self._score)
        if self._strict and self._failure:
            raise self._failure
        return result

    async def arun(self, work: Callable[[Scorer | None], R]) -> R:
        """`run` on a thread, with the model's async methods called on this event loop."""
        if self._model is None:
            return await asyncio.to_thread(work, None)
        self._loop = asyncio.get_running_loop()
        try:
            # Not in the loop's executor: the model may need that, and waiting requests could fill it.
            return await asyncio.wrap_future(start_thread(lambda: self.run(work), name="ctx-scoring"))
        except asyncio.CancelledError:
            self._cancelled.set_result(None)
            raise

    def _score(self, query: str, texts: Sequence[str]) -> list[float]:
        new = [text for text in dict.fromkeys(texts) if (query, text) not in self._scores]
        if new and not self._failure:
            self._ask(query, new)
        if self._failure:
            raise self._failure
        return [self._scores[query, text] for text in texts]

    def _ask(self, query: str, texts: list[str]) -> None:
        try:
            call = self._finished_call(query, list(texts))
            if call is None:
                advice = f"gave no scores within {self._timeout:g} s. Raise timeout, or use a faster model."
                self._fail(Degradation.TIMEOUT_FALLBACK, advice)
                return
            scores = checked_scores(self._for_every_text(call.result(), texts), len(texts)).tolist()
        except BacklogError as error:
            advice = f"was not called, since {error}. Give the model's client a timeout of its own."
            self._fail(Degradation.TIMEOUT_FALLBACK, advice)
        except Exception as error:
            self._fail(Degradation.CHAT_FAILED_FALLBACK, f"failed ({quote_error(error)}).", error)
        else:
            self._scores.update(((query, text), score) for text, score in zip(texts, scores, strict=True))

    def _finished_call(self, query: str, texts: list[str]) -> futures.Future[Any] | None:
        """The call, or `None` if it was given up."""
        assert self._model is not None
        model, score, ascore = self._model
        if self._cancelled.done():
            raise asyncio.CancelledError
        if self._loop and ascore:
            return self._on_loop(self._loop, lambda: ascore(query, texts))
        assert score is not None
        thread = ThreadCall(score, query, texts, model=model)
        call = self._within_deadline(thread.future, give_up=thread.abandon)
        if self._loop and call and not call.exception() and inspect.isawaitable(call.result()):
            return self._on_loop(self._loop, call.result)  # A lambda around an async function.
        return call

    def _on_loop(
        self, loop: asyncio.AbstractEventLoop, start: Callable[[], Awaitable[object]]
    ) -> futures.Future[Any] | None:
        async def awaited() -> object:
            return await start()

        call = asyncio.run_coroutine_threadsafe(awaited(), loop)
        return self._within_deadline(call, give_up=call.cancel)

    def _within_deadline(
        self, call: futures.Future[Any], give_up: Callable[[], object]
    ) -> futures.Future[Any] | None:
        started = time.monotonic()
        futures.wait([call, self._cancelled], max(self._seconds_left, 0), futures.FIRST_COMPLETED)
        self._seconds_left -= time.monotonic() - started
        if call.done():
            return call
        give_up()
        if self._cancelled.done():
            raise asyncio.CancelledError  # Ends the work, whose result nobody waits for.
        return None

    def _for_every_text(self, answer: object, texts: list[str]) -> object:
        if inspect.iscoroutine(answer):
            answer.close()
            raise TypeError("it returned a coroutine: make an async call, or pass a sync scorer")
        if not isinstance(answer, SomeScores):
            return answer
        known = [*answer.values(), *([] if self._min_score is None else [self._min_score])] or [0.0]
        # As far below the lowest as the highest is above it, which suits a scale of any size.
        left_out = min(known) - (max(known) - min(known) or 1)
        return [answer.get(text, left_out) for text in texts]

    def _fail(self, degradation: Degradation, what: str, cause: Exception | None = None) -> None:
        self._failure = RerankError(f"The scorer {what}", degradation)
        self._failure.__cause__ = cause
