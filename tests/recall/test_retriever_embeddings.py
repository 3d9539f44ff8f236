"""`embeddings` in both retrievers, over every source."""

import asyncio
import copy
import time

import pytest
from langchain_core.documents import Document
from langchain_core.embeddings import DeterministicFakeEmbedding
from langgraph.store.memory import InMemoryStore
from llama_index.core.schema import TextNode

from ctx_integrations import langchain
from ctx_integrations.memory.embedding import BATCH_TEXTS
from tests.recall.meaning import SECRET, ChainEmbeddings, LlamaEmbedding, Recorder
from tests.recall.retrievers import FOLLOWING, OWN_INDEX, Documents, Nodes
from tests.support.fakes import FakeChatModel

NURSE, SAAB, JOB = "Works as a nurse", "Drives a Saab", "What is my job?"
every_source = pytest.mark.parametrize("kind", OWN_INDEX + FOLLOWING)


def filled(kind, **arguments):
    model = kind.model_class()
    host = kind(embeddings=model, **{"k": 1, **arguments})
    host.put("saab", SAAB, user="ann")
    host.put("nurse", NURSE, user="ann")
    return host, model.seen


@every_source
def test_meaning_finds_what_words_miss_and_each_text_is_embedded_once(kind):
    host, seen = filled(kind)
    assert host.texts(JOB) == [NURSE] and host.texts("Which vehicle?") == [SAAB]
    host.put("saab", SAAB, user="ann", colour="red")
    host.put("kiln", "Owns a kiln")
    assert host.texts("Which vehicle?") == [SAAB] and host.texts("oven") == ["Owns a kiln"]
    host.delete(["nurse"])
    assert NURSE not in host.texts(JOB)
    assert sorted(seen.texts) == [SAAB, "Owns a kiln", NURSE] and seen.ways == {"sync"}
    assert SECRET not in repr(host.retriever) + repr(getattr(host.retriever, "settings", ""))


@every_source
def test_a_filter_holds_for_meaning_too(kind):
    host, seen = filled(kind, filter={"user": {"$ne": "bob"}}, k=5)
    host.put("other", "A nurse by job", user="bob")
    assert host.texts(JOB)[0] == NURSE and "A nurse by job" not in host.texts(JOB)
    assert ("A nurse by job" in seen.texts) == (kind in OWN_INDEX)


@every_source
async def test_an_async_call_uses_the_async_methods(kind):
    host, seen = filled(kind)
    seen.ways.clear()
    assert (await host.aask(JOB))[0][0] == NURSE and seen.ways == {"async"}


async def test_so_does_an_async_write():
    chain, engine = filled(Documents), filled(Nodes)
    for _, seen in chain, engine:
        seen.ways.clear()
    await chain[0].retriever.aadd_documents([Document("A kiln")])
    await engine[0].retriever.ainsert_nodes([TextNode(text="A kiln")])
    for host, seen in chain, engine:
        assert seen.ways == {"async"} and host.texts("oven") == ["A kiln"]


@every_source
@pytest.mark.parametrize("fault", ["error", "hang"])
async def test_if_the_query_cannot_be_embedded_the_words_decide(kind, fault, caplog):
    host, seen = filled(kind, timeout=0.05)
    seen.fails, seen.delay = ({"queries"}, 0) if fault == "error" else (set(), 5)
    assert host.texts("nurse") == [NURSE] and await host.aask(JOB) == []
    assert caplog.text.count("no queries today" if fault == "error" else "within 0.05 s") == 2
    host.retriever.strict = True
    with pytest.raises(ConnectionError if fault == "error" else TimeoutError):
        host.ask(JOB)


@pytest.mark.parametrize("kind", OWN_INDEX)
def test_a_write_that_cannot_be_embedded_raises_and_adds_nothing(kind):
    host, seen = filled(kind)
    seen.fails = {"texts"}
    with pytest.raises(ConnectionError):
        host.put("nurse", "Retired")
    assert host.texts(JOB) == [NURSE]


@pytest.mark.parametrize("kind", FOLLOWING)
def test_stored_texts_that_cannot_be_embedded_are_found_by_words_until_they_can(kind, caplog):
    host, seen = filled(kind)
    seen.fails = {"texts"}
    assert host.texts("nurse") == [NURSE] and host.texts(JOB) == [] and "no texts today" in caplog.text
    seen.fails = set()
    assert host.texts(JOB) == [NURSE]


@pytest.mark.parametrize("kind", FOLLOWING)
def test_a_text_that_the_model_refuses_does_not_hold_up_the_others(kind):
    def embed(texts):
        if "too long" in texts:
            raise ValueError("too long")
        return Recorder().embed("texts", texts)

    host = kind(embeddings=embed, k=1)
    for n, text in enumerate(["too long", SAAB, *(f"filler {n}" for n in range(BATCH_TEXTS)), NURSE]):
        host.put(f"{n:03}", text)
    host.ask(JOB)
    assert host.texts(JOB) == [NURSE]
    assert [host.texts("vehicle") for _ in range(BATCH_TEXTS.bit_length())][-1] == [SAAB]


@pytest.mark.parametrize("kind", FOLLOWING)
async def test_many_first_calls_at_once_embed_each_text_once(kind):
    host, seen = filled(kind)
    seen.delay = 0.05
    answers = await asyncio.gather(*(host.aask(JOB) for _ in range(40)))
    assert {answer[0][0] for answer in answers} == {NURSE} and sorted(seen.texts) == [SAAB, NURSE]


@pytest.mark.parametrize("kind", FOLLOWING)
async def test_a_call_that_is_cancelled_while_it_embeds_leaves_the_texts_to_the_next(kind, monkeypatch):
    host, seen = filled(kind)
    embedding, aembed = asyncio.Event(), seen.aembed

    async def hangs_on_texts(what, texts):
        if what == "texts":
            embedding.set()
            await asyncio.Event().wait()
        return await aembed(what, texts)

    monkeypatch.setattr(seen, "aembed", hangs_on_texts)
    call = asyncio.create_task(host.aask(JOB))
    await embedding.wait()
    call.cancel()
    await asyncio.wait([call])
    assert host.texts(JOB) == [NURSE]


@every_source
async def test_a_model_with_no_async_side_runs_off_the_event_loop(kind):
    def embed(texts):
        with pytest.raises(RuntimeError):
            asyncio.get_running_loop()
        time.sleep(0.01)
        return Recorder().embed("texts", texts)

    host = kind(embeddings=embed, strict=True)
    await asyncio.to_thread(host.put, "nurse", NURSE)
    assert (await host.aask(JOB))[0][0] == NURSE


@every_source
def test_a_copy_finds_by_meaning_too(kind):
    host, _ = filled(kind)
    host.retriever = copy.deepcopy(host.retriever)
    assert host.texts(JOB) == [NURSE]


@every_source
def test_what_cannot_embed_is_refused_by_name(kind):
    foreign = LlamaEmbedding() if kind.model_class is ChainEmbeddings else ChainEmbeddings()
    for bad in ("text-embedding-3-small", foreign, FakeChatModel(), DeterministicFakeEmbedding):
        with pytest.raises(ValueError, match="embeddings must be"):
            kind(embeddings=bad)


@pytest.mark.parametrize("kind", OWN_INDEX)
def test_a_wrapper_points_to_scorer(kind):
    with pytest.raises(ValueError, match="as scorer"):
        kind.retriever_class(base_retriever=kind().retriever, embeddings=kind.model_class())


def test_embeddings_take_the_place_of_a_stores_own_vector_index():
    model, store = (
        ChainEmbeddings(),
        InMemoryStore(index={"dims": 2, "embed": DeterministicFakeEmbedding(size=2)}),
    )
    store.put(("notes",), "a", {"text": NURSE})
    retriever = langchain.ContextRetriever.from_store(store, ("notes",), embeddings=model)
    assert (
        retriever.invoke(JOB) and model.seen.queries == [JOB] and "embeddings" not in retriever.model_dump()
    )
    with pytest.raises(ValueError, match="not both"):
        langchain.ContextRetriever.from_store(store, ("notes",), embeddings=model, vector_search=True)
