"""Each kind of model as a scorer, and the deadline around it, with no compression involved."""

import asyncio
import contextvars
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from langchain_aws import BedrockRerank
from langchain_classic.retrievers.document_compressors import CrossEncoderReranker
from langchain_classic.retrievers.document_compressors.cross_encoder import BaseCrossEncoder
from langchain_core.documents import Document
from llama_index.core.postprocessor import LLMRerank, LongContextReorder

from ctx_integrations.langchain.scorers import scoring_model as langchain_model
from ctx_integrations.llamaindex.scorers import scoring_model as llamaindex_model
from ctx_integrations.pipeline.scoring import Scoring
from ctx_integrations.reranking import RerankError
from ctx_integrations.reranking.threads import MAX_ABANDONED_PER_MODEL
from tests.support.fakes import FakeLLM

from . import models
from .models import meaning

TEXTS = ["The yard is swept.", "Lunch is at one.", "Doors shut at six.", "The kiln is hot.", "A kiln cools."]


class PairScorer(BaseCrossEncoder):
    def score(self, text_pairs):
        return [meaning(query, [text])[0] for query, text in text_pairs]


def scoring(scorer, read=langchain_model, **options):
    return Scoring(read(scorer), **{"timeout": 20, "strict": False} | options)


def scores(scorer):
    """As the core calls it."""
    try:
        return scorer("oven", TEXTS)
    except Exception:
        return None


@pytest.fixture(params=["sync", "async"])
def run(request):
    if request.param == "sync":
        return lambda scoring, work=scores: scoring.run(work)
    return lambda scoring, work=scores: asyncio.run(scoring.arun(work))


@pytest.fixture
def release():
    event = threading.Event()
    yield event
    event.set()


@pytest.mark.parametrize(
    ("read", "make"),
    [
        (langchain_model, lambda: meaning),
        (langchain_model, models.CrossEncoder),
        (langchain_model, models.SyncEmbeddings),
        (langchain_model, models.AsyncEmbeddings),
        (langchain_model, models.Reranker),
        (langchain_model, PairScorer),
        (langchain_model, lambda: CrossEncoderReranker(model=PairScorer(), top_n=1)),
        (llamaindex_model, lambda: meaning),
        (llamaindex_model, models.CrossEncoder),
        (llamaindex_model, models.SyncEmbedding),
        (llamaindex_model, models.AsyncEmbedding),
        (llamaindex_model, models.NodeReranker),
    ],
)
def test_every_text_gets_its_own_score_whatever_the_models_top_n(run, read, make):
    model = make()
    top_n, one = getattr(model, "top_n", None), scoring(model, read, strict=True)
    assert run(one) == pytest.approx([0.1, 0.1, 0.1, 1, 1], abs=0.001)
    assert one.notes == {"ctx_scorer": "scored"} and getattr(model, "top_n", None) == top_n


def test_bedrocks_reranker(run):
    def rerank(queries, sources, rerankingConfiguration):
        texts = [source["inlineDocumentSource"]["textDocument"]["text"] for source in sources]
        wanted = rerankingConfiguration["bedrockRerankingConfiguration"]["numberOfResults"]
        ranked = models.best(queries[0]["textQuery"]["text"], texts, wanted)
        return {"results": [{"index": place, "relevanceScore": score} for place, score in ranked]}

    reranker = BedrockRerank(model_arn="stub", client=SimpleNamespace(rerank=rerank))
    assert run(scoring(reranker, strict=True)) == meaning("oven", TEXTS)


@pytest.mark.parametrize(("reply", "passing"), [("Doc: 4, Relevance: 9", [3]), ("", [])])
def test_what_a_reranker_leaves_out_scores_below_min_score(run, reply, passing):
    one = scoring(LLMRerank(llm=FakeLLM(reply=reply)), llamaindex_model, min_score=-50, strict=True)
    assert [place for place, score in enumerate(run(one)) if score >= -50] == passing


@pytest.mark.parametrize(
    ("read", "make", "called"),
    [
        (langchain_model, models.AsyncEmbeddings, "async"),
        (langchain_model, models.Reranker, "async"),
        (langchain_model, models.SyncEmbeddings, "sync"),
        (llamaindex_model, models.AsyncEmbedding, "async"),
        (llamaindex_model, models.NodeReranker, "async"),
        (llamaindex_model, models.SyncEmbedding, "sync"),
    ],
)
async def test_an_async_call_uses_the_async_methods_where_the_model_has_its_own(read, make, called):
    model = make()
    await scoring(model, read).arun(scores)
    assert {call.split()[0] for call in model.calls} == {called}


async def test_an_async_function_runs_on_the_callers_loop_and_in_its_context():
    variable, seen = contextvars.ContextVar("user"), []

    async def scorer(query, texts):
        seen.append((asyncio.get_running_loop(), variable.get()))
        return meaning(query, texts)

    variable.set("ann")
    for function in (scorer, lambda query, texts: scorer(query, texts)):
        assert await scoring(function).arun(scores) == meaning("oven", TEXTS)
    assert seen == [(asyncio.get_running_loop(), "ann")] * 2
    with pytest.raises(TypeError, match="async function"):
        scoring(scorer).run(scores)


def test_no_text_and_no_query_is_embedded_twice_in_one_request(run):
    asked = []

    class Counting(models.SyncEmbeddings):
        def embed_documents(self, texts):
            asked.extend(texts)
            return super().embed_documents(texts)

    model = Counting()
    run(scoring(model), lambda scorer: [scorer("oven", texts) for texts in (TEXTS[:2] * 2, TEXTS, TEXTS)])
    assert asked == TEXTS and model.calls == ["sync query", "sync", "sync"]


class OrderOnly(models.Reranker):
    def _best(self, documents, query):
        return documents[::-1]


class Rewriting(models.Reranker):
    def _best(self, documents, query):
        return [Document("A summary.", metadata={"relevance_score": 1.0})]


@pytest.mark.parametrize(
    ("scorer", "said"),
    [
        (lambda query, texts: {}["quota"], "KeyError: 'quota'"),
        (lambda query, texts: [1.0], "ValueError"),
        (lambda query, texts: [float("nan")] * len(texts), "ValueError"),
        (lambda query, texts: None, "Error"),
        (OrderOnly(), "no score"),
        (Rewriting(), "not given"),
        (LongContextReorder(), "no score"),
    ],
)
def test_a_failure_is_noted_and_raises_only_if_strict(run, scorer, said):
    read = llamaindex_model if isinstance(scorer, LongContextReorder) else langchain_model
    one = scoring(scorer, read)
    assert run(one) is None
    assert one.notes["ctx_scorer"] == "failed-fallback" and said in one.notes["ctx_scorer_warning"]
    with pytest.raises(RerankError, match=said) as caught:
        run(scoring(scorer, read, strict=True))
    assert caught.value.__cause__ is not None


def test_a_hanging_model_is_left_at_the_deadline_and_not_asked_again(run, release):
    calls = []
    one = scoring(lambda query, texts: calls.append(1) or release.wait(20), timeout=0.05)
    assert run(one, lambda scorer: [scores(scorer), scores(scorer)]) == [None, None]
    assert one.notes["ctx_scorer"] == "timeout-fallback" and "0.05 s" in one.notes["ctx_scorer_warning"]
    assert len(calls) == 1


def test_the_batches_share_one_deadline(run, release):
    one = scoring(lambda query, texts: release.wait(0.2) or [0.0] * len(texts), timeout=0.3)
    run(one, lambda scorer: [scores(lambda query, _, text=text: scorer(query, [text])) for text in TEXTS])
    assert one.notes["ctx_scorer"] == "timeout-fallback"


def test_calls_that_hang_are_limited_for_each_model(release):
    class Hanging(models.SyncEmbeddings):
        def embed_query(self, text):
            release.wait(20)

    hanging = Hanging()
    for _ in range(MAX_ABANDONED_PER_MODEL + 1):
        (last := scoring(hanging, timeout=0.001)).run(scores)
    assert "was not called" in last.notes["ctx_scorer_warning"]
    assert scoring(models.SyncEmbeddings()).run(scores)


@pytest.mark.parametrize("by", ["deadline", "caller"])
async def test_an_async_call_is_cancelled(by):
    started, cancelled = asyncio.Event(), asyncio.Event()

    async def scorer(query, texts):
        started.set()
        try:
            await asyncio.sleep(60)
        finally:
            cancelled.set()

    task = asyncio.create_task(scoring(scorer, timeout=0.3 if by == "deadline" else 60).arun(scores))
    await started.wait()
    if by == "caller":
        task.cancel()
    await asyncio.wait([task])
    await asyncio.wait_for(cancelled.wait(), 10)
    assert task.cancelled() == (by == "caller")


async def test_waiting_requests_do_not_starve_a_model_that_needs_the_loops_executor():
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
    requests = [scoring(models.AsyncEmbeddings(), strict=True).arun(scores) for _ in range(20)]
    assert all(await asyncio.gather(*requests))
