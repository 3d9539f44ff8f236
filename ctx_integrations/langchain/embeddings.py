"""LangChain's embedding models as the embedder of an index."""

from typing import Any

from langchain_core.embeddings import Embeddings

from ..memory.embedding import Embedder
from ..pipeline.embeddings import plain_embedder
from ..pipeline.scorers import overrides


def embedder_of(model: Any) -> Embedder | None:
    """What was given as `embeddings`. `ValueError` if it cannot embed."""
    if not isinstance(model, Embeddings):
        return plain_embedder(model)
    # The inherited async methods run in the loop's executor, where a call that hangs blocks shutdown.
    if overrides(model, Embeddings, "aembed_query", "aembed_documents"):
        return Embedder(model.embed_documents, model.embed_query, model.aembed_documents, model.aembed_query)
    return Embedder(model.embed_documents, model.embed_query)
