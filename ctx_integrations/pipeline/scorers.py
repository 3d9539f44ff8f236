"""The models that users already have, each as a function from a query and texts to scores.

This file holds what is the same in every framework. `langchain.scorers` and `llamaindex.scorers` add the
frameworks' own classes, and `scoring` calls the result under a deadline. No model's package is imported.
"""

import inspect
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import partial
from numbers import Real
from typing import Annotated, Any, NamedTuple, TypeVar

import numpy as np
from pydantic import AfterValidator, BaseModel
from pydantic.json_schema import SkipJsonSchema

M = TypeVar("M", bound=BaseModel)
Vector = Sequence[float]

# A method of each kind of framework model. Only an adapter can tell whether the class is its own.
_FRAMEWORK_METHODS = (
    "embed_documents",
    "compress_documents",
    "get_text_embedding_batch",
    "postprocess_nodes",
)
_CHAT_METHODS = ("invoke", "chat")
# What rerankers call the number of results that they return.
_LIMIT_FIELDS = ("top_n", "top_k", "k")


class ScoringModel(NamedTuple):
    """A model's two ways to score. It serves one request, since it may remember the query's vector."""

    model: object
    score: Callable[[str, list[str]], object] | None
    """`None` for an async function, which has no sync form."""
    ascore: Callable[[str, list[str]], Awaitable[object]] | None = None
    """`None` where the model has no async client. Async code then runs `score` on a thread."""


class SomeScores(dict[str, float]):
    """A reranker's scores, by text. It judged the texts that it left out to be worse than all of these."""


def plain_model(scorer: Any) -> ScoringModel:
    """A function or a sentence-transformers model. Anything else raises `ValueError`."""
    if not _has_any(scorer, _CHAT_METHODS + _FRAMEWORK_METHODS) and not isinstance(scorer, type):
        # These two are callable too, as every torch module is.
        if encoders := sentence_encoders(scorer):
            return embedding_model(scorer, *encoders)
        if _has_any(scorer, ["predict"]):
            return pair_model(scorer, lambda pairs: scorer.predict(pairs, **_quietly(scorer.predict)))
        if _is_a(scorer, "BaseCrossEncoder"):
            return pair_model(scorer, scorer.score)
        if _takes_query_and_texts(scorer):
            is_async = any(map(inspect.iscoroutinefunction, (scorer, type(scorer).__call__)))
            return ScoringModel(scorer, None, scorer) if is_async else ScoringModel(scorer, scorer)
    hint = ": a chat model goes in llm" if _has_any(scorer, _CHAT_METHODS) else ""
    raise ValueError(
        "scorer must be this framework's embeddings or reranker, a CrossEncoder, or a function of "
        f"(query, texts), not {type(scorer).__name__}{hint}"
    )


def _checked(scorer: object) -> object:
    if isinstance(scorer, type) or (scorer is not None and not _has_any(scorer, _FRAMEWORK_METHODS)):
        plain_model(scorer)
    return scorer


# The type of a `scorer` field. Give the field `exclude=True, repr=False`, since a model holds its API key.
AnyScorer = SkipJsonSchema[Annotated[Any, AfterValidator(_checked)]]


def pair_model(model: object, score_pairs: Callable[[list[tuple[str, str]]], object]) -> ScoringModel:
    """A cross-encoder, which scores pairs of a query and a text."""
    return ScoringModel(model, lambda query, texts: score_pairs([(query, text) for text in texts]))


def embedding_model(
    model: object,
    embed_query: Callable[[str], Vector],
    embed_texts: Callable[[list[str]], Sequence[Vector]],
    asynchronous: tuple[
        Callable[[str], Awaitable[Vector]], Callable[[list[str]], Awaitable[Sequence[Vector]]]
    ]
    | None = None,
) -> ScoringModel:
    """Scores by cosine similarity, in -1..1. `asynchronous` holds the async forms of the two functions."""
    queries: dict[str, Vector] = {}

    def score(query: str, texts: list[str]) -> list[float]:
        if query not in queries:
            queries[query] = embed_query(query)
        return _cosines(queries[query], embed_texts(texts))

    if asynchronous is None:
        return ScoringModel(model, score)
    aembed_query, aembed_texts = asynchronous

    async def ascore(query: str, texts: list[str]) -> list[float]:
        if query not in queries:
            queries[query] = await aembed_query(query)
        return _cosines(queries[query], await aembed_texts(texts))

    return ScoringModel(model, score, ascore)


def returning_all(reranker: M, count: int) -> M:
    """The reranker, or a copy of it whose limit, often the best 3, lets `count` results through."""
    limits = {name: getattr(reranker, name) for name in _LIMIT_FIELDS if name in type(reranker).model_fields}
    raised = {name: count for name, limit in limits.items() if isinstance(limit, int) and 0 < limit < count}
    return reranker.model_copy(update=raised) if raised else reranker


def reranked_scores(texts: Sequence[str], results: Iterable[tuple[str, Any]]) -> SomeScores:
    """The scores among a reranker's results, each of which is a text and its score."""
    given, scores = set(texts), SomeScores()
    for text, score in results:
        if not isinstance(score, Real):
            raise ValueError("it returned a result with no score, so it can order texts but not score them")
        if text not in given:
            raise ValueError("it returned a text that it was not given, so it rewrites and does not score")
        scores[text] = float(score)
    return scores


def sentence_encoders(model: Any) -> tuple[Callable[[str], Any], Callable[[Sequence[str]], Any]] | None:
    """How a `SentenceTransformer` embeds a query, and how it embeds texts. `None` for any other model."""
    if not _is_a(model, "SentenceTransformer"):
        return None
    # The two newer methods add the prompts that some models need before a query and before a document.
    query, texts = (getattr(model, name, model.encode) for name in ("encode_query", "encode_document"))
    return partial(query, **_quietly(query)), partial(texts, **_quietly(texts))


def overrides(model: object, base: type, *names: str) -> bool:
    """Whether the model's class has its own version of any of these methods of `base`."""
    own_classes = [cls for cls in type(model).__mro__ if cls not in base.__mro__]
    return any(name in vars(cls) for cls in own_classes for name in names)


def _cosines(query: Vector, texts: Sequence[Vector]) -> list[float]:
    vector, vectors = np.asarray(query, dtype=float), np.asarray(texts, dtype=float)
    lengths = np.linalg.norm(vectors, axis=1) * np.linalg.norm(vector)
    cosines: list[float] = (vectors @ vector / np.where(lengths == 0, 1, lengths)).tolist()
    return cosines


def _quietly(method: Callable[..., object]) -> dict[str, bool]:
    """sentence-transformers draws a progress bar for each call in an application that logs at INFO."""
    return {"show_progress_bar": False} if "show_progress_bar" in inspect.signature(method).parameters else {}


def _is_a(model: object, class_name: str) -> bool:
    return any(cls.__name__ == class_name for cls in type(model).__mro__)


def _has_any(model: object, methods: Iterable[str]) -> bool:
    # On the class, since a mock or a proxy object claims to have every method.
    return any(callable(getattr(type(model), name, None)) for name in methods)


def _takes_query_and_texts(function: Any) -> bool:
    try:
        inspect.signature(function).bind("query", ["text"])
    except TypeError:
        return False
    except ValueError:  # A compiled function may have no signature.
        return True
    return True
