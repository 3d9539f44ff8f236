"""The `embeddings` argument: which models it takes, and how a query's vector is fetched under a deadline.

`langchain.embeddings` and `llamaindex.embeddings` add each framework's own class.
"""

import asyncio
import threading
from typing import Annotated, Any

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from ..memory.embedding import Embedder, Vector, unit_vectors, warn_that_words_decide
from ..reranking.excerpt import quote_error
from ..reranking.threads import ThreadCall
from .scorers import sentence_encoders
from .settings import Settings
from .steps import Steps, call

# The type of an `embeddings` field. It is left out of dumps, schemas and reprs, since a model holds its key.
AnyEmbeddings = SkipJsonSchema[Annotated[Any, Field(exclude=True, repr=False, frozen=True)]]

# Rerankers, chat models and the other framework's embeddings are callable too.
_NOT_AN_EMBED_FUNCTION = ("predict", "invoke", "chat", "get_text_embedding_batch")


def plain_embedder(model: Any) -> Embedder | None:
    """A `SentenceTransformer`, or a function from a list of texts to their vectors."""
    if model is None:
        return None
    if encoders := sentence_encoders(model):
        query, documents = encoders
        return Embedder(documents, query)
    is_another_model = any(hasattr(type(model), name) for name in _NOT_AN_EMBED_FUNCTION)
    if (
        not callable(model)
        or is_another_model
        or isinstance(model, type)
        or asyncio.iscoroutinefunction(model)
    ):
        raise ValueError(
            "embeddings must be this framework's embedding model, a SentenceTransformer, or a sync function "
            f"from a list of texts to their vectors, not {type(model).__name__}"
        )
    return Embedder(model)


def query_vector(embedder: Embedder | None, query: str, settings: Settings) -> Steps[Vector | None]:
    """`None`, with a warning, if the model fails or takes longer than `timeout`. `strict` raises instead."""
    if embedder is None or not query.strip():
        return None
    try:
        answer = yield from call(_embed, _aembed, embedder, query, settings.timeout)
        return unit_vectors([answer], 1)[0]
    except Exception as error:
        if settings.strict:
            raise
        warn_that_words_decide(quote_error(error))
        return None


def _embed(embedder: Embedder, query: str, timeout: float) -> Any:
    thread = _started(embedder, query)
    try:
        return thread.future.result(min(timeout, threading.TIMEOUT_MAX))
    except TimeoutError as error:
        raise _too_slow(timeout) from error
    finally:
        thread.abandon()


async def _aembed(embedder: Embedder, query: str, timeout: float) -> Any:
    try:
        if embedder.aquery:
            return await asyncio.wait_for(embedder.aquery(query), timeout)
        thread = _started(embedder, query)
        try:
            return await asyncio.wait_for(asyncio.wrap_future(thread.future), timeout)
        finally:
            thread.abandon()
    except TimeoutError as error:
        raise _too_slow(timeout) from error


def _started(embedder: Embedder, query: str) -> ThreadCall:
    embed = embedder.query or (lambda text: next(iter(embedder.documents([text]))))
    return ThreadCall(embed, query, model=getattr(embedder.documents, "__self__", embedder.documents))


def _too_slow(timeout: float) -> TimeoutError:
    return TimeoutError(f"the embedding model gave no vector within {timeout:g} s; raise timeout")
