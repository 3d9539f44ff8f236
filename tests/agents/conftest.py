import pytest

from tests.agents.hosts import AsyncLangChain, LangChain, LlamaIndex
from tests.support.server import ModelServer


@pytest.fixture
def server():
    with ModelServer() as running:
        yield running


@pytest.fixture(params=[LangChain, AsyncLangChain, LlamaIndex])
def host(request, server):
    """Makes an agent of either framework from plain functions and the shared arguments."""
    return lambda *tools, **arguments: request.param(server, tools, **arguments)
