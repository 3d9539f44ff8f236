"""Each provider's real client, through its framework's chat function, against the recording server."""

import asyncio

import pytest

from ctx_integrations.langchain import chat as langchain_chat
from ctx_integrations.llamaindex import chat as llamaindex_chat
from ctx_integrations.reranking import TokenAccount, arerank, render_prompt, rerank
from tests.support import clients
from tests.support.server import Reply, text_of

from .common import ABC, texts

ALL_CLIENTS = clients.LANGCHAIN_CLIENTS + clients.LLAMAINDEX_CLIENTS
pytestmark = pytest.mark.parametrize("client", ALL_CLIENTS)


def adapter_of(client):
    return langchain_chat if client in clients.LANGCHAIN_CLIENTS else llamaindex_chat


@pytest.fixture(params=["sync", "async"])
def ask(request, client, server):
    async def ask(timeout=30, **client_options):
        adapter, llm = adapter_of(client), client(server, **client_options)
        if request.param == "sync":
            return rerank(ABC, "query", chat=adapter.chat_function(llm), timeout=timeout)
        return await arerank(ABC, "query", chat=adapter.async_chat_function(llm), timeout=timeout)

    return ask


async def test_a_ranking_and_the_providers_counts_come_back(ask, server):
    server.script(Reply("[2, 1, 0]", reasoning="Final: [0, 1, 2]", prompt_tokens=321, cached_tokens=300))
    result = await ask()
    assert (texts(result), result.degradation, result.tokens) == ("CBA", "reranked", TokenAccount(321, 10))
    [request] = server.requests
    sent = text_of([request.body.get("system"), request.messages])
    assert sent == text_of(render_prompt(ABC, "query"))
    assert not request.body.get("stream")


@pytest.mark.parametrize("status", [429, 500])
async def test_an_http_error_is_a_failed_chat(ask, server, status):
    server.script(Reply(status=status))
    result = await ask()
    assert (texts(result), result.degradation) == ("ABC", "chat-failed-fallback")
    assert f"Scripted {status}" in result.warning


async def test_a_reply_with_only_reasoning_is_a_parse_failure(ask, server):
    server.script(Reply(reasoning="[2, 0, 1]"))
    result = await ask()
    assert (texts(result), result.degradation, result.tokens.total) == ("ABC", "parse-failed-fallback", 110)
    assert "held no text" in result.warning


async def test_a_hang_is_a_timeout(ask, server):
    server.script(Reply(hang=True))
    result = await ask(timeout=0.1)
    assert (texts(result), result.degradation) == ("ABC", "timeout-fallback")


async def test_a_cancelled_call_hangs_up(client, server):
    if client is clients.chat_bedrock:
        pytest.skip("boto3 is sync only, so its call is abandoned")
    server.script(Reply(hang=True))
    chat = adapter_of(client).async_chat_function(client(server))
    call = asyncio.create_task(arerank(ABC, "query", chat=chat, timeout=30))
    while not (server.requests or call.done()):
        await asyncio.sleep(0.01)
    call.cancel()
    assert await asyncio.to_thread(server.requests[0].hung_up.wait, 10)
