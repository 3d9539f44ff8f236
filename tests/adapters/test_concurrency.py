"""Sharing one component between threads, and keeping the event loop free."""

import asyncio
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from ctx_integrations.lexical import estimate_tokens
from ctx_integrations.memory import Index

from .hosts import filler

TOPICS = ["zoo", "pier", "park", "museum", "castle", "library", "theatre", "forest"]


def components(host, items, **arguments):
    """Each with the arguments that come before the query in a call."""
    return [
        (host.compressor(**arguments), [items]),
        (host.indexed(items, **arguments), []),
        (host.retriever(base_retriever=host.fixed(items), **arguments), []),
    ]


@pytest.fixture
def frequent_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


def test_sixteen_threads_get_what_one_does(framework, frequent_switches):
    items = framework.items(*(filler(topic, 8) for topic in TOPICS))
    queries = [f"{topic} survey {number}" for topic in TOPICS for number in range(4)]
    for component, given in components(framework, items, budget=90, llm=framework.model(), timeout=60):

        def ask(query, component=component, given=given):
            return framework.call(component, *given, query)

        alone = [ask(query) for query in queries]
        assert all(seen[0].metadata["ctx_degradation"] == "reranked" for seen in alone)
        with ThreadPoolExecutor(16) as pool:
            assert list(pool.map(ask, queries)) == alone


async def test_the_loop_runs_on_while_the_stages_work(framework, monkeypatch):
    """Each slow step waits for the loop to take a turn, which it cannot if the step runs on the loop."""
    loop, turns = asyncio.get_running_loop(), {}

    def after_a_turn(function):
        def waiting(*arguments, **options):
            turn = threading.Event()
            loop.call_soon_threadsafe(turn.set)
            turns[function.__name__] = turns.get(function.__name__, True) and turn.wait(5)
            return function(*arguments, **options)

        return waiting

    count = estimate_tokens
    built = components(
        framework, framework.items(*map(filler, TOPICS)), budget=90, count_tokens=lambda t: count(t)
    )
    count = after_a_turn(estimate_tokens)
    monkeypatch.setattr(Index, "recall", after_a_turn(Index.recall))
    for component, given in built:
        assert await framework.methods(component)[1](*given, "castle survey")
    assert turns == {"estimate_tokens": True, "recall": True}


async def test_async_calls_overlap_in_the_model(framework):
    together = threading.Barrier(8)

    def reply(_):
        together.wait(20)
        return "[1, 0]"

    _, compress = framework.methods(framework.compressor(llm=framework.model(reply=reply), timeout=30))
    results = await asyncio.gather(*(compress(framework.items("one", "two"), "kiln") for _ in range(8)))
    assert [framework.see(result[0]).id for result in results] == ["b"] * 8
