"""Terms, BM25 and the token estimate: what every stage knows about words."""

from .conversation import query_from
from .ranker import Ranker
from .terms import tokenize
from .tokens import estimate_tokens

__all__ = ["Ranker", "estimate_tokens", "query_from", "tokenize"]
