"""The settings that choose and cut text work in both retrievers, over every source, and in memory."""

import pytest
from langchain.agents import create_agent
from langgraph.store.memory import InMemoryStore
from llama_index.core.llms import ChatMessage

from ctx_integrations import estimate_tokens
from ctx_integrations.langchain.middleware import RecallMiddleware
from ctx_integrations.llamaindex import RecallMemoryBlock
from tests.recall.meaning import ChainEmbeddings, LlamaEmbedding
from tests.recall.retrievers import FOLLOWING, OWN_INDEX, Documents, Nodes
from tests.support.fakes import FakeChatModel, FakeLLM

ANSWER = "The kiln is fired on Mondays."
FILLER = [
    f"Shelf {n} of the workshop holds {thing}." for n, thing in enumerate(["cups", "bowls", "jugs"] * 9)
]
LONG = " ".join([*FILLER[:14], ANSWER, *FILLER[14:]])


class DocumentsWrapper(Documents):
    def __init__(self, **arguments):
        self.base = Documents()
        self.put = self.base.put
        self.retriever = self.retriever_class(base_retriever=self.base.retriever, **arguments)


class NodesWrapper(Nodes):
    def __init__(self, **arguments):
        self.base = Nodes()
        self.put = self.base.put
        self.retriever = self.retriever_class(base_retriever=self.base.retriever, **arguments)


@pytest.fixture(params=[*OWN_INDEX, *FOLLOWING, DocumentsWrapper, NodesWrapper])
def kind(request):
    return request.param


def holding(kind, /, *texts, **arguments):
    host = kind(**arguments)
    for n, text in enumerate(texts):
        host.put(str(n), text)
    return host


async def test_a_scorer_keeps_a_sentence_that_shares_no_word(kind):
    query, model = "oven in the workshop", kind.model_class()
    assert ANSWER not in holding(kind, LONG, budget=70).texts(query)[0]
    host = holding(kind, LONG, budget=70, scorer=model)
    for [(text, metadata)] in host.ask(query), await host.aask(query):
        assert ANSWER in text and metadata["ctx_scorer"] == "scored"
    assert model.seen.ways == {"sync", "async"}


def test_min_score_gives_nothing_for_a_question_that_is_off_topic(kind):
    model = kind.model_class()
    host = holding(kind, ANSWER, scorer=model, min_score=0.5)
    assert host.texts("kiln on Mondays") == [ANSWER] and host.texts("my job on Mondays") == []


def test_enough_stops_short_of_the_budget(kind):
    [text] = holding(kind, LONG, budget=1000, enough=0.5).texts("When is the kiln fired?")
    assert ANSWER in text and estimate_tokens(text) < estimate_tokens(LONG) / 2


def test_keep_whole_never_cuts_inside_a_text(kind):
    cut = holding(kind, LONG, "The kiln is blue.", budget=90).texts("kiln fired")[0]
    assert ANSWER in cut and "…" in cut
    assert holding(kind, LONG, "The kiln is blue.", budget=90, keep_whole="all").texts("kiln fired") == [
        "The kiln is blue."
    ]


def test_kind_names_the_format(kind):
    page = f"<html><body>\n{''.join(f'<p>{line}</p>{chr(10)}' for line in [*FILLER, ANSWER])}</body></html>"
    as_page, as_code = (holding(kind, page, budget=90, kind=name).texts("kiln")[0] for name in (None, "code"))
    assert ANSWER in as_page and "<p>" not in as_page and f"<p>{ANSWER}</p>" in as_code


@pytest.mark.parametrize("allow_empty", [False, True])
def test_the_rerank_may_say_that_nothing_is_relevant(kind, allow_empty):
    llm = (FakeChatModel if kind.model_class is ChainEmbeddings else FakeLLM)(reply="[]")
    host = holding(kind, ANSWER, "The kiln is blue.", llm=llm, allow_empty=allow_empty)
    assert len(host.texts("kiln")) == (0 if allow_empty else 2)


def test_the_other_frameworks_scorer_is_refused_at_construction(kind):
    with pytest.raises(ValueError, match="scorer must be"):
        kind(scorer=LlamaEmbedding() if kind.model_class is ChainEmbeddings else ChainEmbeddings())


def test_min_score_leaves_the_middleware_only_its_pinned_memories():
    store, model, llm = InMemoryStore(), ChainEmbeddings(), FakeChatModel()
    store.put(("ann",), "1", {"text": "Works as a nurse"})
    store.put(("ann",), "2", {"text": "Be brief", "pinned": True})
    recall = RecallMiddleware(("ann",), embeddings=model, scorer=model, min_score=0.5)
    for question in ("What is my job?", "Which vehicle?"):
        create_agent(llm, middleware=[recall], store=store).invoke({"messages": question})
    assert [("nurse" in prompt, "Be brief" in prompt) for prompt in llm.prompts] == [
        (True, True),
        (False, True),
    ]


async def test_min_score_leaves_the_block_empty():
    model = LlamaEmbedding()
    block = RecallMemoryBlock(embeddings=model, scorer=model, min_score=0.5)
    await block.aput([ChatMessage("I work as a nurse")])
    assert "nurse" in await block.aget([ChatMessage("What is my job?")])
    assert await block.aget([ChatMessage("Which vehicle?")]) == ""
