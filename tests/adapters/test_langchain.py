"""The LangChain adapter among LangChain's own classes."""

import pickle

import pytest
from langchain_classic.chains import create_retrieval_chain
from langchain_classic.chains.combine_documents import create_stuff_documents_chain
from langchain_classic.retrievers import ContextualCompressionRetriever
from langchain_classic.retrievers.document_compressors import DocumentCompressorPipeline
from langchain_core.documents import Document
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.messages import AIMessage, ChatMessage, HumanMessage, HumanMessageChunk, ToolMessage
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import ConfigurableField, RunnableLambda
from langchain_core.tools import create_retriever_tool
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_tests.integration_tests import RetrieversIntegrationTests

from ctx_integrations.langchain import ContextCompressor, ContextRetriever, build_prompt_template, query_from
from tests.support.fakes import FakeChatModel

from .hosts import filler

ANSWER = "The kiln is fired to 1240 degrees."
DOCUMENTS = [
    Document(f"Kiln shelf {number}", id=f"{user}{number}", metadata={"user": user})
    for user in ("ann", "bo")
    for number in range(4)
]


def vector_retriever(documents=DOCUMENTS):
    store = InMemoryVectorStore.from_documents(documents, DeterministicFakeEmbedding(size=8))
    return store.as_retriever(search_kwargs={"k": 20})


def users(documents):
    return [document.metadata["user"] for document in documents]


def only(user):
    return lambda document: document.metadata["user"] == user


@pytest.fixture(params=["invoke", "ainvoke"])
def invoke(request):
    async def call(runnable, *arguments, **options):
        result = getattr(runnable, request.param)(*arguments, **options)
        return await result if request.param == "ainvoke" else result

    return call


class TestStandardSuiteAroundARetriever(RetrieversIntegrationTests):
    retriever_constructor = ContextRetriever
    retriever_query_example = "kiln"

    @property
    def retriever_constructor_params(self):
        return {"base_retriever": vector_retriever()}


class TestStandardSuiteOnAnIndex(RetrieversIntegrationTests):
    retriever_query_example = "kiln"

    @property
    def retriever_constructor(self):
        return lambda **arguments: ContextRetriever.from_documents(DOCUMENTS, **arguments)


async def test_k_works_in_a_call(invoke):
    for retriever in (
        ContextRetriever.from_documents(DOCUMENTS),
        ContextRetriever(base_retriever=vector_retriever()),
    ):
        assert [len(await invoke(retriever, "kiln", k=k)) for k in (1, 7, None)] == [1, 7, 5]
        with pytest.raises(ValueError, match=r"(?m)^k$"):
            await invoke(retriever, "kiln", k=0)


async def test_a_wrapper_passes_the_filter_on(invoke):
    retriever = ContextRetriever(base_retriever=vector_retriever())
    assert users(await invoke(retriever, "kiln", filter=only("bo"))) == ["bo"] * 4
    assert users(await invoke(retriever.bind(filter=only("ann"), k=2), "kiln")) == ["ann"] * 2


async def test_a_wrapper_passes_the_config_on(invoke):
    base = vector_retriever().configurable_fields(search_kwargs=ConfigurableField("search"))
    retriever = ContextRetriever(base_retriever=base)
    config = {"configurable": {"search": {"filter": only("bo"), "k": 20}}}
    for runnable in (retriever, RunnableLambda(str.lower) | retriever):
        assert users(await invoke(runnable, "kiln", config)) == ["bo"] * 4
    assert users(retriever.batch(["kiln"], config)[0]) == ["bo"] * 4


class Deaf(BaseRetriever):
    def _get_relevant_documents(self, query, *, run_manager):
        return DOCUMENTS


@pytest.mark.parametrize(
    "base",
    [
        Deaf(),
        Deaf().with_config(tags=["x"]).with_retry(),
        vector_retriever().with_fallbacks([Deaf()]),
        Deaf() | RunnableLambda(lambda found: found),
        Deaf().configurable_fields(tags=ConfigurableField("tags")),
        ContextualCompressionRetriever(base_retriever=Deaf(), base_compressor=ContextCompressor()),
    ],
)
async def test_an_argument_that_would_be_lost_raises(invoke, base):
    retriever = ContextRetriever(base_retriever=base)
    assert await invoke(retriever, "kiln", k=2, filter=None)
    for name in ("filter", "pre_filter"):
        with pytest.raises(TypeError, match=f"{name} would be lost: Deaf"):
            await invoke(retriever, "kiln", **{name: {"user": "bo"}})


async def test_a_misspelt_filter_raises(invoke):
    with pytest.raises(TypeError, match="not filters"):
        await invoke(ContextRetriever.from_documents(DOCUMENTS), "kiln", filters={"user": "bo"})


async def test_a_call_narrows_the_retrievers_filter_and_cannot_lift_it(invoke):
    assert (
        users(await invoke(ContextRetriever.from_documents(DOCUMENTS), "kiln", filter={"user": "bo"}))
        == ["bo"] * 4
    )
    retriever = ContextRetriever.from_documents(DOCUMENTS, filter={"user": "ann"})
    assert users(await invoke(retriever, "kiln", filter={})) == ["ann"] * 4
    assert await invoke(retriever, "kiln", filter={"shelf": 9}) == []
    with pytest.raises(ValueError, match="contradicts"):
        await invoke(retriever, "kiln", filter={"user": "bo"})


def test_its_own_fields_can_be_made_configurable():
    retriever = ContextRetriever.from_documents(DOCUMENTS).configurable_fields(k=ConfigurableField("k"))
    assert len(retriever.invoke("kiln", {"configurable": {"k": 2}})) == 2


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: model.bind(stop=["x"]),
        lambda model: model.with_retry(),
        lambda model: FakeChatModel(reply=lambda _: 1 / 0).with_fallbacks([model]),
    ],
)
async def test_a_wrapped_model_reranks(invoke, wrap):
    base = RunnableLambda(lambda _: DOCUMENTS[:2])
    found = await invoke(ContextRetriever(base_retriever=base, llm=wrap(FakeChatModel())), "glaze")
    assert [document.id for document in found] == ["ann1", "ann0"]
    assert found[0].metadata["ctx_degradation"] == "reranked"


async def test_the_base_retriever_and_the_rerank_are_child_runs(invoke):
    compressor = ContextCompressor(llm=FakeChatModel())
    for retriever in (
        ContextRetriever(base_retriever=vector_retriever(), llm=FakeChatModel()),
        ContextualCompressionRetriever(base_retriever=vector_retriever(), base_compressor=compressor),
        ContextualCompressionRetriever(
            base_retriever=vector_retriever(),
            base_compressor=DocumentCompressorPipeline(transformers=[compressor]),
        ),
    ):
        collector = RunCollectorCallbackHandler()
        await invoke(retriever, "kiln", {"callbacks": [collector], "run_name": "outer"})
        (run,) = collector.traced_runs
        assert [child.name for child in run.child_runs] == ["VectorStoreRetriever", "rerank"]


async def test_in_a_contextual_compression_retriever(invoke):
    documents = [Document(filler("zoo"), id="zoo"), Document(f"{filler('pier')} {ANSWER}", id="pier")]
    retriever = ContextualCompressionRetriever(
        base_retriever=vector_retriever(documents), base_compressor=ContextCompressor(budget=60)
    )
    found = await invoke(retriever, "how hot is the kiln fired")
    assert [document.id for document in found if ANSWER in document.page_content] == ["pier"]
    assert found[0].metadata["ctx_total_tokens_after"] <= 60


async def test_in_a_retrieval_chain(invoke):
    model = FakeChatModel(reply="1240 degrees")
    retriever = ContextRetriever.from_documents([Document(f"{filler('pier')} {ANSWER}")], budget=40)
    prompt = build_prompt_template("Be brief.", question_key="input", history_key="chat_history")
    chain = create_retrieval_chain(retriever, create_stuff_documents_chain(model, prompt))
    result = await invoke(chain, {"input": "How hot is the kiln?"})
    assert result["answer"] == "1240 degrees"
    (sent,) = model.prompts
    assert ANSWER in sent and sent.endswith("How hot is the kiln?") and len(sent) < 400 and "ctx_" not in sent


async def test_as_an_agents_tool(invoke):
    tool = create_retriever_tool(ContextRetriever.from_documents([Document(ANSWER)]), "search", "Search.")
    assert await invoke(tool, {"query": "kiln"}) == ANSWER


def test_a_score_under_the_other_key_counts_and_stays():
    documents = [Document("one", metadata={"score": 9}), Document("two", metadata={"score": 4})]
    first, _ = ContextCompressor(llm=FakeChatModel()).compress_documents(documents, "kiln")
    assert first.id is None
    assert [first.metadata[key] for key in ("score", "ctx_upstream_score", "relevance_score")] == [4, 4, 1.0]


def test_a_compressor_can_be_pickled():
    assert pickle.loads(pickle.dumps(ContextCompressor(budget=7))).budget == 7


@pytest.mark.parametrize(
    "asked",
    [
        "kiln heat?",
        ("human", "kiln heat?"),
        {"role": "user", "content": "kiln heat?"},
        ChatMessage("kiln heat?", role="user"),
        HumanMessageChunk("kiln heat?"),
        HumanMessage([{"type": "text", "text": "kiln heat?"}, {"type": "image", "url": "kiln.png"}]),
    ],
)
def test_query_from_takes_any_form_of_message(asked):
    assert query_from([asked, AIMessage("Looking."), ToolMessage("glaze", tool_call_id="1")]) == "kiln heat?"
