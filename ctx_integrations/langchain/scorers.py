"""LangChain's embeddings and rerankers as scoring models."""

from collections.abc import Sequence
from typing import Any

from langchain_core.documents import BaseDocumentCompressor, Document
from langchain_core.embeddings import Embeddings

from ..pipeline.scorers import (
    ScoringModel,
    SomeScores,
    embedding_model,
    overrides,
    pair_model,
    plain_model,
    reranked_scores,
    returning_all,
)

# Most rerankers write the first. `EmbeddingsFilter` writes the last, into the document's `state`.
_SCORE_KEYS = ("relevance_score", "rerank_score", "score", "query_similarity_score")


def scoring_model(scorer: Any) -> ScoringModel | None:
    """What was given as `scorer`, for one request. `ValueError` if it cannot score."""
    if scorer is None:
        return None
    if isinstance(scorer, Embeddings):
        # The inherited async methods run in the loop's executor, where a call that hangs blocks shutdown.
        has_async = overrides(scorer, Embeddings, "aembed_query", "aembed_documents")
        asynchronous = (scorer.aembed_query, scorer.aembed_documents) if has_async else None
        return embedding_model(scorer, scorer.embed_query, scorer.embed_documents, asynchronous)
    if isinstance(scorer, BaseDocumentCompressor):
        return _reranker(scorer)
    return plain_model(scorer)


def _reranker(reranker: BaseDocumentCompressor) -> ScoringModel:
    # `CrossEncoderReranker` throws its model's scores away, so the model is asked directly.
    if callable(score_pairs := getattr(getattr(reranker, "model", None), "score", None)):
        return pair_model(reranker, score_pairs)

    def score(query: str, texts: list[str]) -> SomeScores:
        documents = [Document(text) for text in texts]
        return _read(texts, returning_all(reranker, len(texts)).compress_documents(documents, query))

    async def ascore(query: str, texts: list[str]) -> SomeScores:
        documents = [Document(text) for text in texts]
        return _read(texts, await returning_all(reranker, len(texts)).acompress_documents(documents, query))

    has_async = overrides(reranker, BaseDocumentCompressor, "acompress_documents")
    return ScoringModel(reranker, score, ascore if has_async else None)


def _read(texts: list[str], results: Sequence[Document]) -> SomeScores:
    return reranked_scores(texts, ((document.page_content, _score_of(document)) for document in results))


def _score_of(document: Document) -> object:
    facts = {**getattr(document, "state", {}), **document.metadata}
    return next((facts[key] for key in _SCORE_KEYS if key in facts), None)
