"""Where a LangGraph graph keeps originals: in a store, and with a plain `ToolNode`."""

import copy
import json
from dataclasses import dataclass
from typing import Annotated

import pytest
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph, add_messages
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.store.memory import InMemoryStore
from langgraph.store.sqlite import SqliteStore

from ctx_integrations.langchain.middleware import ToolOutputMiddleware
from tests.agents.common import LOG, body, id_in, log_lines
from tests.agents.hosts import AsyncLangChain, LangChain, calling, results
from tests.support import clients

QUESTION = "Which worker handled request 4471?"


def logs() -> str:
    """Read the log."""
    return LOG


@pytest.fixture(params=[LangChain, AsyncLangChain])
def framework(request):
    return request.param


@dataclass
class Chat:
    turns: Annotated[list, add_messages]


async def test_a_store_holds_the_original_for_one_thread(server, framework):
    store = InMemoryStore()
    host = framework(server, [logs], budget=200, store=store)
    [seen] = await host.ask(QUESTION, calling("logs"), thread="ann@example.com")
    [item] = store.search(("ctx_tool_outputs",))
    assert (item.namespace[1], item.key, item.value["version"]) == ("ann%40example%2Ecom", id_in(seen), 1)
    state = host.agent.get_state(host.config("ann@example.com")).values
    assert item.value["results"][0]["data"] not in repr(state)
    assert body(await host.reopen("ann@example.com", id=id_in(seen), lines="7")) == log_lines(7, 7)
    assert "Unknown id" in await host.reopen("ann", id=id_in(seen))
    assert "Unknown id" in await host.reopen(id="\0")


async def test_an_original_expires_with_the_stores_ttl_and_a_copy_shares_the_store(server):
    with SqliteStore.from_conn_string(":memory:", ttl={"default_ttl": 60}) as store:
        store.setup()
        host = LangChain(server, [logs])
        middleware = copy.deepcopy(ToolOutputMiddleware(200, store=store))
        host.agent = create_agent(clients.chat_openai(server), [logs], middleware=[middleware])
        [seen] = await host.ask(QUESTION, calling("logs"))
        assert body(await host.reopen(id=id_in(seen), lines="7")) == log_lines(7, 7)
        store.conn.execute("UPDATE store SET expires_at = datetime(expires_at, '-2 hours')")
        assert store.sweep_ttl() == 1
        assert "call the original tool again" in await host.reopen(id=id_in(seen))


async def test_originals_from_before_the_store_still_open(server):
    saver = InMemorySaver()
    [seen] = await LangChain(server, [logs], saver=saver, budget=200).ask(QUESTION, calling("logs"))
    host = LangChain(server, [], saver=saver, store=InMemoryStore())
    assert body(await host.reopen(id=id_in(seen), lines="7")) == log_lines(7, 7)


async def test_if_the_store_is_down_the_checkpoint_keeps_the_original(server, framework, caplog):
    class Down(InMemoryStore):
        def batch(self, ops):
            raise ConnectionError("store is down")

        async def abatch(self, ops):
            raise ConnectionError("store is down")

    host = framework(server, [logs], budget=200, store=Down())
    [seen] = await host.ask(QUESTION, calling("logs"))
    assert body(await host.reopen(id=id_in(seen), lines="7")) == log_lines(7, 7)
    assert "store is down" in caplog.text and "Unknown id" in await host.reopen(id="0123456789ab")


def test_runs_with_no_thread_share_nothing_through_the_store(server):
    store = InMemoryStore()
    middleware = [ToolOutputMiddleware(200, store=True)]
    server.script(
        calling("logs"), lambda r: calling("reopen_output", id=id_in(r.last_text), lines="2"), "Done."
    )
    create_agent(clients.chat_openai(server), [logs], middleware=middleware, store=store).invoke(
        {"messages": "Go."}
    )
    assert body(results(server.requests[-1])[1]) == log_lines(2, 2) and not store.list_namespaces()


async def test_a_missing_or_wrong_store_is_named(server):
    with pytest.raises(ValueError, match="pass store="):
        await LangChain(server, [logs], store=True).ask(QUESTION, calling("logs"))
    with pytest.raises(TypeError, match="store must be"):
        ToolOutputMiddleware(store="postgres://")


def plain_graph(server, state, key, store=None):
    cutter = ToolOutputMiddleware(200, store=store)
    tools = [logs, *cutter.tools]
    model = clients.chat_openai(server).bind_tools(tools)
    wrappers = {"wrap_tool_call": cutter.wrap_tool_call, "awrap_tool_call": cutter.awrap_tool_call}
    graph = StateGraph(state)
    graph.add_node("model", lambda now: {key: [model.invoke(now[key] if key == "messages" else now.turns)]})
    graph.add_node("tools", ToolNode(tools, messages_key=key, **wrappers))
    graph.add_edge(START, "model").add_edge("tools", "model")
    graph.add_conditional_edges("model", lambda now: tools_condition(now, key))
    return graph.compile(InMemorySaver())


@pytest.mark.parametrize("store", [None, InMemoryStore()], ids=["checkpoint", "store"])
async def test_a_plain_tool_node_can_reopen(server, framework, store):
    host = framework(server, [])
    host.agent = plain_graph(server, MessagesState, "messages", store)
    [seen] = await host.ask(QUESTION, calling("logs"))
    assert "handled request 4471" in seen
    assert body(await host.reopen(id=id_in(seen), lines="7")) == log_lines(7, 7)
    assert "ctx_tool_outputs" not in json.dumps(server.requests[-1].body)
    assert "Unknown id" in await host.reopen("other", id=id_in(seen))


def test_a_plain_tool_node_with_a_state_of_its_own_shape(server):
    server.script(
        calling("logs"), lambda r: calling("reopen_output", id=id_in(r.last_text), lines="2"), "Done."
    )
    plain_graph(server, Chat, "turns").invoke({"turns": [QUESTION]}, {"configurable": {"thread_id": "1"}})
    seen, page = results(server.requests[-1])
    assert "handled request 4471" in seen and body(page) == log_lines(2, 2)
