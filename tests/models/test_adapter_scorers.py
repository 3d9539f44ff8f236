"""Real models as the adapters' `scorer`. They are small, and are downloaded on first use."""

import pytest

from tests.adapters.hosts import LangChain, LlamaIndex, filler

sentence_transformers = pytest.importorskip("sentence_transformers")

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
CROSS_ENCODER = "cross-encoder/ms-marco-MiniLM-L6-v2"
ANSWER = "Customer records are retained for seven years."
ASKED = "How long is client data saved?"
OFF_TOPIC = "Who won the football world cup?"


def langchain_embeddings():
    return pytest.importorskip("langchain_huggingface").HuggingFaceEmbeddings(model_name=EMBEDDER)


def llamaindex_embedding():
    return pytest.importorskip("llama_index.embeddings.huggingface").HuggingFaceEmbedding(
        EMBEDDER, device="cpu"
    )


def llamaindex_reranker():
    from llama_index.core.postprocessor import SentenceTransformerRerank

    return SentenceTransformerRerank(model=CROSS_ENCODER, device="cpu", trust_remote_code=False)


# The two kinds of model have different scales: a cosine, and a logit.
@pytest.mark.parametrize(
    ("framework", "load", "min_score"),
    [
        (LangChain, lambda: sentence_transformers.CrossEncoder(CROSS_ENCODER, device="cpu"), -8),
        (LangChain, langchain_embeddings, 0.3),
        (LlamaIndex, lambda: sentence_transformers.SentenceTransformer(EMBEDDER, device="cpu"), 0.3),
        (LlamaIndex, llamaindex_embedding, 0.3),
        (LlamaIndex, llamaindex_reranker, -8),
    ],
    ids=["CrossEncoder", "Embeddings", "SentenceTransformer", "BaseEmbedding", "postprocessor"],
)
def test_a_paraphrase_is_found_and_an_off_topic_question_gets_nothing(framework, load, min_score):
    options = {"budget": 40, "scorer": load(), "timeout": 120, "strict": True}
    for host in (framework(False), framework(True)):
        items = host.items(filler("zoo", 5), f"{filler('pier', 5)} {ANSWER} {filler('park', 5)}")
        assert not any(ANSWER in one.text for one in host.compress(items, ASKED, budget=40))
        assert any(ANSWER in one.text for one in host.compress(items, ASKED, **options))
        assert any(ANSWER in one.text for one in host.compress(items, ASKED, min_score=min_score, **options))
        assert host.compress(items, OFF_TOPIC, min_score=min_score, **options) == []
