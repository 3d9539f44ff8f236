"""Conversations and components that the release saved go on where they stopped."""

import json
import re
import shutil
from datetime import timedelta

import pytest
from langchain.agents import create_agent
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.store.memory import InMemoryStore
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.llms import ChatMessage
from llama_index.core.schema import NodeWithScore, TextNode
from llama_index.core.storage.docstore import SimpleDocumentStore
from llama_index.core.workflow import Context

from ctx_integrations.langchain.middleware import RecallMiddleware, ToolOutputMiddleware
from ctx_integrations.llamaindex import ContextPostprocessor, RecallMemoryBlock, compress_tools
from tests.release.stored import FIXTURES, LOG, MEMORY, NOTES, QUESTION, REFUNDS, THREAD
from tests.support import clients
from tests.support.server import ModelServer, Reply, ToolCall, text_of


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


def reopening(id):
    return Reply(tool_calls=[ToolCall("reopen_output", {"id": id, "lines": "300"}, id="again")])


def test_a_sqlite_checkpoint(server, tmp_path):
    path = shutil.copy(FIXTURES / "checkpoint.sqlite", tmp_path)
    middleware = [ToolOutputMiddleware(200), RecallMiddleware(("memories", "ann"))]
    with SqliteSaver.from_conn_string(path) as saver:
        model = clients.chat_openai(server)
        agent = create_agent(model, middleware=middleware, checkpointer=saver, store=InMemoryStore())
        cut = agent.get_state(THREAD).values["messages"][2].text
        server.script(reopening(re.search(r'id="(\w+)"', cut)[1]), "Done.")
        agent.invoke({"messages": "And the last request?"}, THREAD)
    first_turn, *_, reopened = map(text_of, server.requests[-1].messages)
    # The store is empty now, so the memory can only have come from the checkpoint.
    assert MEMORY in first_turn and first_turn.endswith(QUESTION)
    assert reopened.startswith(LOG.splitlines()[-1])


async def test_a_llamaindex_context(server):
    saved = (FIXTURES / "context.json").read_text()
    agent = FunctionAgent(tools=compress_tools([], 200), llm=clients.llama_openai_like(server))
    context = Context.from_dict(agent, json.loads(saved))
    [stored] = (await context.store.get("ctx_tool_outputs"))["results"]
    server.script(reopening(stored["id"]), "Done.")
    await agent.run("And the last request?", ctx=context)
    assert server.requests[-1].last_text.startswith(LOG.splitlines()[-1])


async def test_a_docstore_of_turns():
    block = RecallMemoryBlock(docstore=SimpleDocumentStore.from_persist_path(str(FIXTURES / "turns.json")))
    await block.aput([ChatMessage(role="user", content="The locker is on the left.")], session_id="ann")
    recalled = await block.aget([ChatMessage(role="user", content="My locker code?")], session_id="ann")
    assert "My locker code is 7731." in recalled and "on the left" in recalled and "1002" not in recalled


def test_a_saved_postprocessor():
    saved = json.loads((FIXTURES / "postprocessor.json").read_text())
    postprocessor = ContextPostprocessor.from_dict(saved)
    assert (postprocessor.budget, postprocessor.top_n, postprocessor.half_life) == (12, 2, timedelta(days=3))
    assert ContextPostprocessor.from_dict(postprocessor.to_dict()).to_dict() == postprocessor.to_dict()
    nodes = [NodeWithScore(node=TextNode(text=text)) for _, text, _ in NOTES]
    assert "five days" in postprocessor.postprocess_nodes(nodes, query_str=REFUNDS)[0].text
