import asyncio
import contextvars
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from ctx_integrations.reranking import arerank, rerank
from ctx_integrations.reranking.threads import MAX_ABANDONED, MAX_ABANDONED_PER_MODEL

from .common import ABC, texts


def rerank_threads():
    return [thread for thread in threading.enumerate() if thread.name == "ctx-rerank"]


def test_a_blocked_call_is_left_behind(run, release):
    result = run(ABC, "query", chat=lambda _: release.wait(10) or "[2]", timeout=0.05)
    assert (texts(result), result.degradation) == ("ABC", "timeout-fallback")
    assert "within 0.05 s. Raise timeout" in result.warning
    assert rerank_threads()


def test_the_interpreter_exits_while_calls_hang():
    script = """
import asyncio, time
from ctx_integrations import Passage
from ctx_integrations.reranking import arerank, rerank
arguments = dict(passages=[Passage("A")] * 2, query="q", chat=lambda _: time.sleep(600), timeout=0.1)
print(rerank(**arguments).degradation, asyncio.run(arerank(**arguments)).degradation)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60)
    assert done.stdout.split() == ["timeout-fallback"] * 2


def test_a_thousand_timeouts_leave_few_threads_and_spare_other_models(run, release):
    def hung_then_well(messages):
        release.wait()
        return "[2]"

    results = [run(ABC, "query", chat=hung_then_well, timeout=0.002) for _ in range(1000)]
    assert {result.degradation for result in results} == {"timeout-fallback"}
    assert len(rerank_threads()) <= MAX_ABANDONED_PER_MODEL
    assert "a timeout of its own" in results[-1].warning
    assert results[-1].tokens.total == 0
    assert texts(run(ABC, "query", chat=lambda _: "[2]")) == "CAB"

    release.set()
    for thread in rerank_threads():
        thread.join()
    assert texts(run(ABC, "query", chat=hung_then_well)) == "CAB"


def test_threads_are_bounded_when_each_request_has_a_model_of_its_own(release):
    for _ in range(2 * MAX_ABANDONED):
        rerank(ABC, "query", chat=partial(lambda model, messages: release.wait(), object()), timeout=0.001)
    assert len(rerank_threads()) <= MAX_ABANDONED


def test_healthy_calls_are_not_limited():
    callers = MAX_ABANDONED_PER_MODEL + 8
    all_in = threading.Barrier(callers, timeout=20)

    def chat(messages):
        all_in.wait()
        return "[2]"

    with ThreadPoolExecutor(callers) as pool:
        results = pool.map(lambda _: rerank(ABC, "query", chat=chat, timeout=float("inf")), range(callers))
        assert set(map(texts, results)) == {"CAB"}


def test_the_call_sees_the_callers_context(run):
    variable = contextvars.ContextVar("reply")
    variable.set("[2]")
    assert texts(run(ABC, "query", chat=lambda _: variable.get())) == "CAB"


def test_an_interrupt_passes_through():
    def chat(messages):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        rerank(ABC, "query", chat=chat)


def test_stop_iteration_is_a_failure_like_any_other(run):
    result = run(ABC, "query", chat=lambda _: next(iter([])))
    assert result.degradation == "chat-failed-fallback"


async def test_an_async_call_is_cancelled_at_the_deadline_and_not_waited_for():
    cancelled, may_end = asyncio.Event(), asyncio.Event()

    async def stubborn(messages):
        try:
            await asyncio.sleep(10)
        except asyncio.CancelledError:
            cancelled.set()
            await may_end.wait()
        return "[2]"

    result = await arerank(ABC, "query", chat=stubborn, timeout=0.05)
    assert (texts(result), result.degradation, cancelled.is_set()) == ("ABC", "timeout-fallback", True)
    may_end.set()


async def test_a_function_that_returns_an_awaitable_is_awaited():
    assert texts(await arerank(ABC, "query", chat=lambda _: asyncio.sleep(0, "[2]"))) == "CAB"


async def test_twenty_calls_overlap_and_a_cancelled_one_raises(caplog):
    all_in, answer, cancelled = asyncio.Barrier(21), asyncio.Event(), []

    async def chat(messages):
        try:
            await all_in.wait()
            await answer.wait()
        except asyncio.CancelledError:
            cancelled.append(messages)
            raise
        return "[2]"

    first, *rest = [asyncio.create_task(arerank(ABC, "query", chat=chat)) for _ in range(20)]
    await asyncio.wait_for(all_in.wait(), 5)
    first.cancel()
    with pytest.raises(asyncio.CancelledError):
        await first
    answer.set()
    assert list(map(texts, await asyncio.gather(*rest))) == ["CAB"] * 19
    assert len(cancelled) == 1
    assert not caplog.records


def closure_over(answer):
    return lambda messages: answer()


def default_of(answer):
    return lambda messages, answer=answer: answer()


def ask(client, messages, answer):
    return answer()


@pytest.mark.parametrize(
    "factory", [closure_over, default_of, lambda answer: partial(ask, "client", answer=answer)]
)
def test_two_functions_from_one_factory_are_two_models(release, factory):
    def hang():
        release.wait()

    # Made anew for each request, and still one model.
    results = [
        rerank(ABC, "query", chat=factory(hang), timeout=0.001) for _ in range(MAX_ABANDONED_PER_MODEL + 1)
    ]
    assert "No call was made" in results[-1].warning
    assert texts(rerank(ABC, "query", chat=factory(lambda: "[2]"))) == "CAB"
