import threading

import pytest
from langchain_core.callbacks import BaseCallbackHandler, CallbackManager
from langchain_core.language_models import FakeListChatModel, FakeListLLM
from langchain_core.output_parsers import JsonOutputParser, StrOutputParser
from langchain_core.runnables import ConfigurableField, RunnableLambda
from langgraph.graph import START, MessagesState, StateGraph

from ctx_integrations.langchain.chat import async_chat_function, chat_function
from ctx_integrations.reranking import arerank, rerank
from tests.support import clients
from tests.support.server import Reply

from .common import ABC, texts

WRAPPERS = {
    "bare": lambda llm: llm,
    "bind": lambda llm: llm.bind(stop=["END"]),
    "retry": lambda llm: llm.with_retry(),
    "fallbacks": lambda llm: llm.with_config(tags=["mine"]).with_fallbacks([llm]).with_retry(),
    "parser": lambda llm: llm | StrOutputParser(),
    "configurable": lambda llm: llm.configurable_fields(temperature=ConfigurableField("temperature")),
    "alternatives": lambda llm: llm.configurable_alternatives(
        ConfigurableField("llm"), other=llm
    ).with_config(configurable={"llm": "other"}),
}


class Calls(BaseCallbackHandler):
    def __init__(self):
        self.started, self.tokens = [], []

    def on_chat_model_start(self, serialized, messages, **details):
        self.started.append(details)

    def on_llm_new_token(self, token, **details):
        self.tokens.append(token)


def graph_that_reranks_then_answers(llm, answerer):
    def node(state):
        result = rerank(ABC, "query", chat=chat_function(llm), strict=True, timeout=30)
        return {"messages": [answerer.invoke(texts(result))]}

    async def async_node(state):
        result = await arerank(ABC, "query", chat=async_chat_function(llm), strict=True, timeout=30)
        return {"messages": [await answerer.ainvoke(texts(result))]}

    graph = StateGraph(MessagesState).add_node("answer", RunnableLambda(node, async_node))
    return graph.add_edge(START, "answer").compile()


@pytest.mark.parametrize("how", ["stream", "astream", "astream_events"])
@pytest.mark.parametrize(
    ("client", "wrapper"),
    [(client, "bare") for client in clients.LANGCHAIN_CLIENTS]
    + [(clients.chat_openai, wrapper) for wrapper in WRAPPERS if wrapper != "bare"],
)
async def test_the_ranking_stays_out_of_a_graphs_stream(server, client, wrapper, how):
    server.script("[2, 0, 1]", lambda request: f"It is {request.last_text}")
    llm, calls = client(server), Calls()
    graph = graph_that_reranks_then_answers(WRAPPERS[wrapper](llm), llm)
    arguments = {"messages": []}, {"callbacks": [calls]}
    if how == "stream":
        chunks = [chunk for chunk, _ in graph.stream(*arguments, stream_mode="messages")]
    elif how == "astream":
        chunks = [chunk async for chunk, _ in graph.astream(*arguments, stream_mode="messages")]
    else:
        events = graph.astream_events(*arguments, version="v2")
        chunks = [e["data"]["chunk"] async for e in events if e["event"] == "on_chat_model_stream"]
    assert "".join(chunk.text for chunk in chunks) == "It is CAB"
    assert len(chunks) > 1
    assert ["nostream" in call["tags"] for call in calls.started] == [True, False]


@pytest.mark.parametrize("client", [clients.chat_openai, clients.chat_anthropic])
def test_a_model_set_to_stream_emits_no_ranking_tokens(server, client):
    calls = Calls()
    llm = client(server, streaming=True, callbacks=[calls])
    result = rerank(ABC, "query", chat=chat_function(llm), timeout=30)
    assert (texts(result), result.tokens.total, calls.tokens) == ("CAB", 110, [])
    assert llm.streaming and not llm.disable_streaming


@pytest.mark.parametrize("function", [chat_function, async_chat_function])
@pytest.mark.parametrize("client", [clients.chat_openai, clients.chat_bedrock])
async def test_the_call_is_a_child_run(server, client, function):
    calls = Calls()
    parent = CallbackManager.configure([calls]).on_retriever_start({}, "query")
    result = await arerank(ABC, "query", chat=function(client(server), parent.get_child()), timeout=30)
    assert texts(result) == "CAB"
    assert [(call["name"], call["parent_run_id"]) for call in calls.started] == [("rerank", parent.run_id)]


def test_a_fallback_model_takes_over(server):
    server.script(Reply(status=500), "[2]")
    llm = clients.chat_openai(server).with_fallbacks([clients.chat_anthropic(server)])
    assert texts(rerank(ABC, "query", chat=chat_function(llm), timeout=30)) == "CAB"
    assert [request.api for request in server.requests] == ["chat", "anthropic"]


def test_the_clients_retries_do_not_outlast_the_deadline(server):
    server.script(Reply(status=500))
    result = rerank(ABC, "query", chat=chat_function(clients.chat_openai(server, max_retries=2)), timeout=0.2)
    assert result.degradation == "timeout-fallback"
    assert "max_retries=0" in result.warning


@pytest.mark.parametrize("model", [FakeListChatModel, FakeListLLM])
def test_a_model_keeps_its_state_between_calls(run, model):
    chat = chat_function(model(responses=["[2]", "[1]"]))
    assert [texts(run(ABC, "query", chat=chat)) for _ in range(2)] == ["CAB", "BAC"]


async def test_a_sync_only_model_runs_on_a_thread_that_can_be_abandoned():
    class OnDaemon(FakeListChatModel):
        def _call(self, *args, **kwargs):
            return "[2]" if threading.current_thread().daemon else "[1]"

    chat = async_chat_function(OnDaemon(responses=[]).with_retry())
    assert texts(await arerank(ABC, "query", chat=chat)) == "CAB"


def test_no_model_is_no_chat():
    assert chat_function(None) is async_chat_function(None) is None


def test_a_model_behind_a_json_parser(server):
    server.script("[2, 0, 1]")
    result = rerank(ABC, "query", chat=chat_function(clients.chat_openai(server) | JsonOutputParser()))
    assert (result.degradation, result.positions) == ("reranked", [2, 0, 1])
