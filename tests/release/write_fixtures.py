"""Writes the pinned interface and the stored data of a release. The files are never rewritten by later code.

With a checkout of the release in RELEASE, from this repository's root:

    python -c "import sys; sys.path.insert(0, 'RELEASE'); import ctx_integrations; sys.path.pop(0); \
import tests.release.write_fixtures as w; w.main()"
"""

import asyncio
import json
import pickle
import sqlite3
from contextlib import closing
from datetime import timedelta

from langchain.agents import create_agent
from langchain_core.documents import Document
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.store.memory import InMemoryStore
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.llms import ChatMessage
from llama_index.core.schema import TextNode
from llama_index.core.storage.docstore import SimpleDocumentStore
from llama_index.core.workflow import Context

import ctx_integrations as core
from ctx_integrations import langchain, llamaindex
from ctx_integrations.langchain.middleware import RecallMiddleware, ToolOutputMiddleware
from tests.release import surface
from tests.release.stored import (
    FIXTURES,
    LOG,
    MEMORY,
    NOTES,
    NOW,
    QUESTION,
    REFUNDS,
    THREAD,
    TURNS,
    NoteStore,
    read_log,
)
from tests.support import clients
from tests.support.server import ModelServer, Reply, ToolCall

_READS_THE_LOG = Reply(tool_calls=[ToolCall("read_log")]), "Done."


def main():
    print("Writing with", core.__file__)
    _write_json("surface.json", surface.describe())
    postprocessor = llamaindex.ContextPostprocessor(budget=12, top_n=2, half_life=timedelta(days=3), now=NOW)
    _write_json("postprocessor.json", postprocessor.to_dict())
    with ModelServer() as server:
        _write_checkpoint(server)
        asyncio.run(_write_context(server))
    block = asyncio.run(_write_turns())
    for name, thing in (_to_pickle() | {"postprocessor": postprocessor, "memory_block": block}).items():
        (FIXTURES / f"{name}.pickle").write_bytes(pickle.dumps(thing))


def _write_json(name, data):
    (FIXTURES / name).write_text(json.dumps(data, indent=1) + "\n")


def _write_checkpoint(server):
    store = InMemoryStore()
    store.put(("memories", "ann"), "1", {"text": MEMORY})
    middleware = [ToolOutputMiddleware(200), RecallMiddleware(("memories", "ann"))]
    server.script(*_READS_THE_LOG)
    with SqliteSaver.from_conn_string(":memory:") as saver:
        model = clients.chat_openai(server)
        agent = create_agent(model, [read_log], middleware=middleware, checkpointer=saver, store=store)
        agent.invoke({"messages": QUESTION}, THREAD)
        with closing(sqlite3.connect(FIXTURES / "checkpoint.sqlite")) as file:
            saver.conn.backup(file)


async def _write_context(server):
    tools = llamaindex.compress_tools([read_log], 200)
    agent = FunctionAgent(tools=tools, llm=clients.llama_openai_like(server))
    context = Context(agent)
    server.script(*_READS_THE_LOG)
    await agent.run(QUESTION, ctx=context)
    _write_json("context.json", context.to_dict())


async def _write_turns():
    block = llamaindex.RecallMemoryBlock(k=1)
    await block.aput([ChatMessage(role=role, content=text) for role, text in TURNS], session_id="ann")
    await block.aput([ChatMessage(role="user", content="My locker code is 1002.")], session_id="bo")
    block.docstore.persist(str(FIXTURES / "turns.json"))
    await block.aget([ChatMessage(role="user", content="locker code")], session_id="ann")
    return block


def _to_pickle():
    passages = [core.Passage(text, id=id, updated_at=NOW, metadata=metadata) for id, text, metadata in NOTES]
    documents = [Document(text, id=id, metadata=metadata) for id, text, metadata in NOTES]
    nodes = [TextNode(text=text, id_=id, metadata=metadata) for id, text, metadata in NOTES]
    docstore = SimpleDocumentStore()
    docstore.add_documents(nodes)
    billing = {"k": 2, "budget": 200, "filter": {"team": "billing"}, "now": NOW}
    index = core.Index(passages, half_life=timedelta(days=3), candidate_pool=7)
    chain, engine = langchain.ContextRetriever, llamaindex.ContextRetriever
    return {
        "index": index,
        "ranker": core.Ranker(REFUNDS),
        "recalled": index.recall(REFUNDS, now=NOW),
        "compressed": core.compress(LOG, "request 4171", budget=60),
        "packed": core.pack(passages, REFUNDS, budget=12),
        "reranked": core.rerank(passages, REFUNDS, chat=lambda messages: "[1, 0, 2, 3]"),
        "call_context": core.build_call_context("Answer briefly.", project_id="atlas"),
        "langchain_documents": chain.from_documents(documents, **billing),
        "langchain_store": chain.from_store(NoteStore(), ("notes",), **billing),
        "langchain_wrapper": chain(base_retriever=chain.from_documents(documents, **billing), k=2),
        "llamaindex_nodes": engine.from_nodes(nodes, **billing),
        "llamaindex_docstore": engine.from_docstore(docstore, **billing),
        "llamaindex_wrapper": engine(engine.from_nodes(nodes, **billing), k=2),
        "compressor": langchain.ContextCompressor(budget=12, top_n=2),
        "langchain_template": langchain.build_prompt_template("Answer briefly.", project_id="atlas"),
        "llamaindex_templates": llamaindex.build_prompt_templates("Answer briefly.", project_id="atlas"),
    }
