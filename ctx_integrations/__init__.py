"""Decides what goes into a model's context: recall, rerank, compress, prompt."""

from .passage import Passage

__all__ = ["Passage"]
