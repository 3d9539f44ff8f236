"""LlamaIndex's embeddings and reranking postprocessors as scoring models."""

from typing import Any

from llama_index.core.base.embeddings.base import BaseEmbedding
from llama_index.core.postprocessor.types import BaseNodePostprocessor
from llama_index.core.schema import MetadataMode, NodeWithScore, QueryBundle, TextNode

from ..pipeline.scorers import (
    ScoringModel,
    SomeScores,
    embedding_model,
    plain_model,
    reranked_scores,
    returning_all,
)
from .private_names import embeds_texts_async, postprocesses_async


def scoring_model(scorer: Any) -> ScoringModel | None:
    """What was given as `scorer`, for one request. `ValueError` if it cannot score."""
    if scorer is None:
        return None
    if isinstance(scorer, BaseEmbedding):
        asynchronous = (scorer.aget_query_embedding, scorer.aget_text_embedding_batch)
        return embedding_model(
            scorer,
            scorer.get_query_embedding,
            scorer.get_text_embedding_batch,
            asynchronous if embeds_texts_async(scorer) else None,
        )
    if isinstance(scorer, BaseNodePostprocessor):
        return _reranker(scorer)
    return plain_model(scorer)


def _reranker(reranker: BaseNodePostprocessor) -> ScoringModel:
    def score(query: str, texts: list[str]) -> SomeScores:
        unlimited = returning_all(reranker, len(texts))
        return _read(texts, unlimited.postprocess_nodes(_nodes(texts), QueryBundle(query)))

    async def ascore(query: str, texts: list[str]) -> SomeScores:
        unlimited = returning_all(reranker, len(texts))
        return _read(texts, await unlimited.apostprocess_nodes(_nodes(texts), QueryBundle(query)))

    return ScoringModel(reranker, score, ascore if postprocesses_async(reranker) else None)


def _nodes(texts: list[str]) -> list[NodeWithScore]:
    return [NodeWithScore(node=TextNode(text=text)) for text in texts]


def _read(texts: list[str], results: list[NodeWithScore]) -> SomeScores:
    return reranked_scores(texts, ((one.node.get_content(MetadataMode.NONE), one.score) for one in results))
