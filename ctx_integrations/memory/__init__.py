"""Recall: which passages answer a query, given how relevant, recent and trusted each is."""

from ..lexical.bm25 import idf
from .formula import RecallWeights, recency_decay, score_memory
from .index import Index

__all__ = ["Index", "RecallWeights", "idf", "recency_decay", "score_memory"]
