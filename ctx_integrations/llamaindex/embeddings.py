"""LlamaIndex's embedding models as the embedder of an index."""

from typing import Any

from llama_index.core.base.embeddings.base import BaseEmbedding

from ..memory.embedding import Embedder
from ..pipeline.embeddings import plain_embedder
from .private_names import embeds_texts_async


def embedder_of(model: Any) -> Embedder | None:
    """What was given as `embeddings`. `ValueError` if it cannot embed."""
    if not isinstance(model, BaseEmbedding):
        return plain_embedder(model)
    texts, query = model.get_text_embedding_batch, model.get_query_embedding
    # The inherited async methods call the sync ones, which would block the event loop.
    if embeds_texts_async(model):
        return Embedder(texts, query, model.aget_text_embedding_batch, model.aget_query_embedding)
    return Embedder(texts, query)
