"""The two factors of BM25, for numbers and NumPy arrays alike."""

import math
from typing import Any

K1 = 1.2
B = 0.75


def idf(df: int, corpus_size: int) -> float:
    """How telling a term is that `df` of `corpus_size` units hold. Always positive."""
    if not 0 <= df <= corpus_size:
        raise ValueError(f"df must be between 0 and corpus_size ({corpus_size}), not {df}")
    return math.log(1 + (corpus_size - df + 0.5) / (df + 0.5))


def saturation(tf: Any, relative_length: Any, k1: float = K1, b: float = B) -> Any:
    """What `tf` occurrences are worth, in 0..1, in a unit `relative_length` times the mean length."""
    return tf / (tf + k1 * (1 - b + b * relative_length))
