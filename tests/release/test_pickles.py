"""Objects that the release pickled open whole, and work, though they lack every field added since."""

import copy
import pickle
import subprocess
import sys

import pytest
from langchain_core.documents import Document
from llama_index.core.llms import ChatMessage
from llama_index.core.schema import NodeWithScore, TextNode

from ctx_integrations import Passage, estimate_tokens
from tests.release.stored import FIXTURES, LOG, NOTES, NOW, REFUNDS


@pytest.fixture(params=["as stored", "stored again"])
def opened(request):
    def load(name):
        thing = pickle.loads((FIXTURES / f"{name}.pickle").read_bytes())
        return thing if request.param == "as stored" else pickle.loads(pickle.dumps(thing))

    return load


def test_an_index(opened):
    index = opened("index")
    assert len(index) == len(NOTES) and index.recall(REFUNDS, now=NOW)[0].id == "refunds"
    [found] = index.recall("refunds", filter={"team": "shop"}, now="2026-03-04T00:00:00+00:00")
    assert (found.id, found.text) == NOTES[2][:2]
    assert found.metadata["ctx_recency"] == pytest.approx(0.5)  # One of its half-lives, of three days.
    index.add([Passage("Lockers open with a badge.", id="lockers")])
    index.remove(["refunds"])
    assert [passage.id for passage in index.recall("lockers days")] == ["lockers"]


@pytest.mark.parametrize("name", ["langchain_documents", "langchain_store", "langchain_wrapper"])
async def test_a_langchain_retriever(opened, name):
    retriever = opened(name)
    for found in retriever.invoke(REFUNDS), await retriever.ainvoke(REFUNDS):
        assert [document.page_content for document in found] == [NOTES[0][1], NOTES[1][1]]
    retriever.k = 1
    assert len(retriever.model_copy().invoke(REFUNDS)) == 1 and "k=1" in repr(retriever)


@pytest.mark.parametrize("name", ["llamaindex_nodes", "llamaindex_docstore", "llamaindex_wrapper"])
async def test_a_llamaindex_retriever(opened, name):
    retriever = opened(name)
    for found in retriever.retrieve(REFUNDS), await retriever.aretrieve(REFUNDS):
        assert [(node.node_id, node.text) for node in found] == [NOTES[0][:2], NOTES[1][:2]]
    retriever.k = 1
    assert len(copy.copy(retriever).retrieve(REFUNDS)) == 1


def test_retrievers_still_take_writes(opened):
    chain, engine = opened("langchain_documents"), opened("llamaindex_nodes")
    chain.add_documents([Document("Lockers open with a badge.", id="lockers", metadata={"team": "billing"})])
    engine.insert_nodes(
        [TextNode(text="Lockers open with a badge.", id_="lockers", metadata={"team": "billing"})]
    )
    assert chain.invoke("lockers")[0].id == engine.retrieve("lockers")[0].node_id == "lockers"


def test_a_compressor_and_a_postprocessor(opened):
    documents = opened("compressor").compress_documents([Document(text) for _, text, _ in NOTES], REFUNDS)
    nodes = [NodeWithScore(node=TextNode(text=text)) for _, text, _ in NOTES]
    nodes = opened("postprocessor").postprocess_nodes(nodes, query_str=REFUNDS)
    for texts in [document.page_content for document in documents], [node.text for node in nodes]:
        assert "five days" in texts[0] and estimate_tokens("\n\n".join(texts)) <= 12


async def test_a_memory_block(opened):
    question = [ChatMessage(role="user", content="What is my locker code?")]
    recalled = await opened("memory_block").aget(question, session_id="ann")
    assert "7731" in recalled and "1002" not in recalled


def test_templates(opened):
    chain = opened("langchain_template").invoke({"context": [Document(NOTES[0][1])], "question": REFUNDS})
    engine = opened("llamaindex_templates")["text_qa_template"]
    for system, turn in (
        chain.to_messages(),
        engine.format_messages(context_str=NOTES[0][1], query_str=REFUNDS),
    ):
        assert "Answer briefly." in system.content and "atlas" in system.content
        assert NOTES[0][1] in turn.content and turn.content.endswith(REFUNDS)


def test_results(opened):
    compressed, packed, reranked = opened("compressed"), opened("packed"), opened("reranked")
    assert compressed.original == LOG and "request 4171" in compressed.text and compressed.kind == "log"
    assert "five days" in packed.passages[0].text and len(packed.spans) == len(NOTES)
    assert reranked.passages[0].id == "invoices" and opened("recalled")[0].id == "refunds"
    for result in compressed, packed, reranked, opened("recalled"):
        assert "<" in result._repr_html_() and repr(result) and result == copy.copy(result)


def test_a_ranker_and_a_call_context(opened):
    assert opened("ranker").top([text for _, text, _ in NOTES], 1) == {0}
    call = opened("call_context")
    assert "Answer briefly." in call.static and "atlas" in call.dynamic


def test_a_process_that_has_imported_nothing_opens_one():
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).retrieve('refunds days')[0].node_id)"
    stored = (FIXTURES / "llamaindex_docstore.pickle").read_bytes()
    done = subprocess.run([sys.executable, "-c", code], input=stored, capture_output=True)
    assert done.stdout.split() == [b"refunds"], done.stderr
