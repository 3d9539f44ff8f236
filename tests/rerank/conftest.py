import asyncio
import threading

import pytest

from ctx_integrations.reranking import arerank, rerank
from tests.support.server import ModelServer


@pytest.fixture(params=["sync", "async"])
def run(request):
    """`rerank`, and then `arerank` behind the same signature."""
    if request.param == "sync":
        return rerank
    return lambda *args, **options: asyncio.run(arerank(*args, **options))


@pytest.fixture
def release():
    """An event for a hung model to wait on. Its threads have ended when the next test starts."""
    event = threading.Event()
    yield event
    event.set()
    for thread in threading.enumerate():
        if thread.name == "ctx-rerank":
            thread.join(5)


@pytest.fixture
def server():
    with ModelServer("[2, 0, 1]") as server:
        yield server
