"""The rerank on a real server, whose base URL (ending in /v1) is in CTX_LIVE_BASE_URL.

These hold for a model too small to rank well. benchmarks/rerank_model.py measures how well one ranks.
"""

import os

import pytest

from ctx_integrations import Passage
from ctx_integrations.reranking import TokenAccount, arerank, rerank

BASE_URL = os.environ.get("CTX_LIVE_BASE_URL")
pytestmark = pytest.mark.skipif(not BASE_URL, reason="CTX_LIVE_BASE_URL is not set")

QUERY = "How long does a refund take?"
PASSAGES = [
    Passage("The warehouse is closed on Sundays.", title="shipping"),
    Passage("A refund takes three working days.", title="refunds"),
    Passage("Gift cards never expire.", title="gifts"),
]
OPTIONS = {
    "model": os.environ.get("CTX_LIVE_MODEL", "local"),
    "api_key": os.environ.get("CTX_LIVE_API_KEY", "none"),
    "temperature": 0,
    "max_tokens": 24,
    "max_retries": 0,
}


@pytest.fixture(params=["langchain", "llamaindex"])
def chats(request):
    """The sync and the async chat function."""
    if request.param == "langchain":
        from langchain_openai import ChatOpenAI

        from ctx_integrations.langchain import chat

        llm = ChatOpenAI(base_url=BASE_URL, **OPTIONS)
    else:
        from llama_index.llms.openai_like import OpenAILike

        from ctx_integrations.llamaindex import chat

        llm = OpenAILike(api_base=BASE_URL, is_chat_model=True, timeout=300, **OPTIONS)
    return chat.chat_function(llm), chat.async_chat_function(llm)


def test_the_model_reorders_the_passages_and_its_counts_are_used(chats):
    replies = []

    def chat(messages):
        replies.append(chats[0](messages))
        return replies[-1]

    result = rerank(PASSAGES, QUERY, chat=chat, timeout=300)
    assert result.degradation == "reranked", result.warning
    assert result.positions != [0, 1, 2]
    assert result.tokens == TokenAccount(replies[0].prompt_tokens, replies[0].response_tokens)


async def test_the_call_after_a_timeout_works(chats):
    late = await arerank(PASSAGES, QUERY, chat=chats[1], timeout=0.005)
    assert (late.degradation, late.positions) == ("timeout-fallback", [0, 1, 2])
    result = await arerank(PASSAGES, QUERY, chat=chats[1], timeout=300)
    assert result.degradation == "reranked", result.warning
    assert result.positions != [0, 1, 2]
