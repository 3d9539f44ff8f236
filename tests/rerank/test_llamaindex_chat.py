from collections.abc import Callable

import pytest
from llama_index.core.instrumentation import get_dispatcher
from llama_index.core.instrumentation.span_handlers import SimpleSpanHandler
from llama_index.core.llms import CompletionResponse, CustomLLM, LLMMetadata, MockLLM

from ctx_integrations.llamaindex.chat import async_chat_function, chat_function
from ctx_integrations.reranking import arerank, rerank

from .common import ABC, texts


class Blocking(CustomLLM):
    reply: Callable[[], str]

    @property
    def metadata(self):
        return LLMMetadata()

    def complete(self, prompt, formatted=False, **kwargs):
        return CompletionResponse(text=self.reply())

    def stream_complete(self, prompt, formatted=False, **kwargs):
        raise NotImplementedError


async def test_the_deadline_holds_for_a_model_whose_achat_blocks(release):
    llm = Blocking(reply=lambda: str(release.wait(5)))
    result = await arerank(ABC, "query", chat=async_chat_function(llm), timeout=0.05)
    assert result.degradation == "timeout-fallback"


def test_a_model_with_no_counts_gets_estimates():
    result = rerank(ABC, "query", chat=chat_function(Blocking(reply=lambda: "[2, 0]")))
    assert texts(result) == "CAB"
    assert result.tokens.prompt > result.tokens.response > 0


def test_the_mock_llms_echo_of_the_prompt_is_no_ranking():
    assert rerank(ABC, "query", chat=chat_function(MockLLM())).degradation == "parse-failed-fallback"


@pytest.mark.parametrize("function", [chat_function, async_chat_function])
def test_the_call_is_a_child_span(run, function, monkeypatch):
    dispatcher, spans = get_dispatcher(), SimpleSpanHandler()
    monkeypatch.setattr(dispatcher, "span_handlers", [spans])

    @dispatcher.span
    def parent():
        return run(ABC, "query", chat=function(Blocking(reply=lambda: "[2]")))

    assert texts(parent()) == "CAB"
    *_, call, outer = spans.completed_spans
    assert ".chat-" in call.id_
    assert call.parent_id == outer.id_


def test_no_model_is_no_chat():
    assert chat_function(None) is async_chat_function(None) is None
