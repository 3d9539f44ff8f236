"""The LlamaIndex adapter among LlamaIndex's own classes."""

import json
import pickle
from datetime import datetime, timedelta

import pytest
from llama_index.core import Document, MockEmbedding, Settings, VectorStoreIndex
from llama_index.core.callbacks import CallbackManager, CBEventType, EventPayload, LlamaDebugHandler
from llama_index.core.instrumentation import get_dispatcher
from llama_index.core.instrumentation.event_handlers import BaseEventHandler
from llama_index.core.query_engine import RetrieverQueryEngine
from llama_index.core.schema import (
    ImageNode,
    MetadataMode,
    NodeRelationship,
    NodeWithScore,
    QueryBundle,
    RelatedNodeInfo,
    TextNode,
)
from llama_index.core.vector_stores import ExactMatchFilter, MetadataFilters
from llama_index.llms.openai_like import OpenAILike

from ctx_integrations.lexical import estimate_tokens
from ctx_integrations.llamaindex import ContextPostprocessor, ContextRetriever, build_prompt_template
from tests.support.fakes import FakeLLM

from .hosts import FixedRetriever, filler

ANSWER = "The kiln is fired to 1240 degrees."
QUESTION = "How hot is the kiln fired?"


def nodes():
    return [
        TextNode(text=filler("zoo"), id_="zoo", metadata={"user": "ann"}),
        TextNode(text=f"{filler('pier')} {ANSWER}", id_="pier", metadata={"user": "bo"}),
    ]


def scored(*given):
    return [NodeWithScore(node=node) for node in given]


def vector_index():
    return VectorStoreIndex(nodes(), embed_model=MockEmbedding(embed_dim=4))


def shown(result):
    return "\n\n".join(node.get_content(MetadataMode.LLM) for node in result)


ENGINES = {
    "postprocessor": lambda options, **engine: vector_index().as_query_engine(
        node_postprocessors=[ContextPostprocessor(**options)], **engine
    ),
    "index": lambda options, **engine: RetrieverQueryEngine.from_args(
        ContextRetriever.from_nodes(nodes(), **options), **engine
    ),
    "wrapper": lambda options, **engine: RetrieverQueryEngine.from_args(
        ContextRetriever(base_retriever=vector_index().as_retriever(), **options), **engine
    ),
}


@pytest.mark.parametrize("use_async", [False, True])
@pytest.mark.parametrize("build", ENGINES.values(), ids=ENGINES)
async def test_in_a_query_engine(build, use_async):
    writer = FakeLLM(reply="1240 degrees")
    ranker = FakeLLM(reply=lambda prompt: "[0, 1]" if "[0] Survey 0 of the pier" in prompt else "[1, 0]")
    engine = build(
        {"budget": 70, "llm": ranker}, llm=writer, text_qa_template=build_prompt_template("Be brief.")
    )
    question = f"{QUESTION} Which survey?"
    response = await engine.aquery(question) if use_async else engine.query(question)
    assert str(response) == "1240 degrees"
    (sent,) = writer.prompts
    assert ANSWER in sent and shown(response.source_nodes) in sent and "ctx_" not in sent
    assert estimate_tokens(shown(response.source_nodes)) <= 70
    assert response.source_nodes[0].metadata["ctx_degradation"] == "reranked"


async def test_a_wrapper_keeps_the_base_retrievers_filters_and_gives_it_the_whole_query():
    filters = MetadataFilters(filters=[ExactMatchFilter(key="user", value="ann")])
    retriever = ContextRetriever(base_retriever=vector_index().as_retriever(filters=filters))
    bundle = QueryBundle(QUESTION)
    for found in (retriever.retrieve(bundle), await retriever.aretrieve(QUESTION)):
        assert [node.node_id for node in found] == ["zoo"]
    assert bundle.embedding is not None


def test_the_global_model_is_never_used(monkeypatch):
    monkeypatch.setattr(Settings, "_llm", FakeLLM())
    result = ContextPostprocessor().postprocess_nodes(scored(*nodes()), query_str="kiln")
    assert result[0].metadata["ctx_degradation"] == "skipped-no-chat-fn" and not Settings.llm.prompts


def test_with_no_query_the_budget_holds_and_no_model_is_called():
    model = FakeLLM()
    result = ContextPostprocessor(budget=50, llm=model).postprocess_nodes(scored(*nodes()))
    assert 0 < estimate_tokens(shown(result)) <= 50 and not model.prompts
    assert result[0].score is None


def test_the_budget_covers_shown_metadata_and_not_hidden_metadata():
    def kept(**options):
        node = TextNode(text=filler("zoo"), metadata={"summary": "word " * 30}, **options)
        result = ContextPostprocessor(budget=400, count_tokens=len).postprocess_nodes(scored(node))
        assert len(shown(result)) <= 400
        return len(result[0].get_content())

    assert 0 < kept() <= 400 - 150 < kept(excluded_llm_metadata_keys=["summary"])


@pytest.mark.parametrize("kind", [TextNode, Document])
def test_a_shortened_copy_keeps_its_links_and_loses_what_is_stale(kind):
    node = kind(
        text=f"{filler('zoo')} {ANSWER}", id_="zoo", embedding=[1.0], excluded_embed_metadata_keys=["x"]
    )
    node.relationships[NodeRelationship.SOURCE] = RelatedNodeInfo(node_id="book")
    if kind is TextNode:
        node.start_char_idx, node.end_char_idx = 0, len(node.text)
    before = node.model_dump()
    (whole,) = ContextPostprocessor().postprocess_nodes(scored(node), query_str=QUESTION)
    (cut,) = ContextPostprocessor(budget=30).postprocess_nodes(scored(node), query_str=QUESTION)
    assert whole.node is not node and whole.node.embedding == [1.0]
    assert type(cut.node) is kind and (cut.node_id, cut.node.source_node.node_id) == ("zoo", "book")
    assert cut.node.embedding is None and getattr(cut.node, "end_char_idx", None) is None
    assert ANSWER in cut.get_content() == cut.get_content(MetadataMode.EMBED)
    cut.node.relationships.clear()
    assert node.model_dump() == before


def test_nodes_with_no_text_pass_through_a_tight_budget():
    image = ImageNode(id_="image", image_path="kiln.png", metadata={"caption": "a kiln"})
    zoo, pier = nodes()
    result = ContextPostprocessor(budget=60).postprocess_nodes(scored(zoo, image, pier), query_str=QUESTION)
    assert [node.node_id for node in result][-2:] == ["image", "pier"]
    assert result[-2].node.image_path == "kiln.png"
    assert ANSWER in shown(result) and estimate_tokens(shown(result)) <= 60


def test_an_image_with_long_metadata_does_not_crowd_out_the_answer():
    image = ImageNode(image_path="kiln.png", metadata={"exif": filler("camera")})
    result = ContextPostprocessor(budget=60).postprocess_nodes(scored(image, nodes()[1]), query_str=QUESTION)
    assert [node.node_id for node in result] == ["pier"] and ANSWER in shown(result)


@pytest.fixture
def events():
    seen = []

    class Recorder(BaseEventHandler):
        def handle(self, event, **kwargs):
            if event.class_name().startswith("ReRank"):
                seen.append(event)

    recorder = Recorder()
    get_dispatcher().add_event_handler(recorder)
    yield seen
    get_dispatcher().event_handlers.remove(recorder)


@pytest.mark.parametrize("use_async", [False, True])
@pytest.mark.parametrize("in_retriever", [False, True])
async def test_the_usual_rerank_events(events, in_retriever, use_async):
    handler = LlamaDebugHandler(print_trace_on_end=False)
    callbacks = CallbackManager([handler])
    base, options = FixedRetriever(scored(*nodes())), {"llm": FakeLLM(), "top_n": 1}
    engine = RetrieverQueryEngine.from_args(
        ContextRetriever(base, callback_manager=callbacks, **options) if in_retriever else base,
        node_postprocessors=[] if in_retriever else [ContextPostprocessor(**options)],
        llm=FakeLLM(),
        callback_manager=callbacks,
    )
    await engine.aquery("crowds") if use_async else engine.query("crowds")
    start, end = events
    assert (start.query.query_str, len(start.nodes), start.top_n, start.model_name) == (
        "crowds",
        2,
        1,
        "FakeLLM",
    )
    assert [node.node_id for node in end.nodes] == ["pier"]
    ((_, closing),) = handler.get_event_pairs(CBEventType.RERANKING)
    assert closing.payload[EventPayload.NODES] == end.nodes


def test_no_api_key_in_what_is_saved_or_printed():
    llm = OpenAILike(model="m", api_base="http://127.0.0.1:9/v1", api_key="dummy-secret")
    postprocessor = ContextPostprocessor(llm=llm, budget=9)
    assert "dummy-secret" not in f"{postprocessor.to_dict()} {postprocessor.to_json()} {postprocessor!r}"
    restored = ContextPostprocessor.from_dict(postprocessor.to_dict(), llm=llm)
    assert (restored.budget, restored.llm, restored.chosen_weights) == (9, llm, None)


def test_every_setting_survives_json():
    postprocessor = ContextPostprocessor(
        half_life=timedelta(days=400, microseconds=5),
        now=datetime(2026, 1, 2),
        prompt=[{"role": "user", "content": "{query} {candidates}"}],
        metadata_keys={"score": "sim"},
    )
    assert json.loads(postprocessor.to_json())["class_name"] == "ContextPostprocessor"
    restored = ContextPostprocessor.from_json(postprocessor.to_json())
    assert restored.to_dict() == postprocessor.to_dict()
    assert restored.half_life == postprocessor.half_life and restored.chosen_weights


def test_pickling_does_not_damage_the_original():
    assert pickle.loads(pickle.dumps(ContextPostprocessor(budget=7, count_tokens=len))).count_tokens is len
    postprocessor = ContextPostprocessor(count_tokens=lambda text: 1)
    with pytest.raises((pickle.PicklingError, AttributeError)):
        pickle.dumps(postprocessor)
    assert postprocessor.count_tokens("kiln") == 1


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("now", [1_700_000_000, 1.5e9, "2024-03-01"])
def test_now_is_saved_as_it_was_given(now):
    assert ContextPostprocessor.from_json(ContextPostprocessor(now=now).to_json()).now == now
