"""Decides what goes into a model's context: recall, rerank, compress, prompt."""

from . import moved as moved  # lets old pickles find the modules that they name
from .compression import Compressed, Packed, compress, pack
from .lexical import Ranker, estimate_tokens, query_from, tokenize
from .memory import Index, RecallWeights
from .passage import Passage
from .prompting import CallContext, build_call_context
from .reranking import Degradation, Reranked, arerank, rerank

__all__ = [
    "CallContext",
    "Compressed",
    "Degradation",
    "Index",
    "Packed",
    "Passage",
    "Ranker",
    "RecallWeights",
    "Reranked",
    "arerank",
    "build_call_context",
    "compress",
    "estimate_tokens",
    "pack",
    "query_from",
    "rerank",
    "tokenize",
]
