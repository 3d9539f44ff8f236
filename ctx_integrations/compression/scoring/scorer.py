"""The caller's model, which judges meaning beside the words."""

from collections.abc import Callable, Sequence

import numpy as np

from ...lexical.arrays import Floats

Scorer = Callable[[str, Sequence[str]], Sequence[float]]


def checked_scores(answer: object, count: int) -> Floats:
    """A scorer's answer as numbers. Raises ValueError unless it is one finite number for each of `count`
    texts.
    """
    try:
        scores = np.array([float(score) for score in answer])  # type: ignore[attr-defined]
    except (TypeError, ValueError) as error:
        raise ValueError(f"the scorer must give a number for each text: {error}") from error
    if isinstance(answer, str | bytes | dict) or len(scores) != count or not np.isfinite(scores).all():
        raise ValueError(
            f"the scorer must give {count} finite numbers, one for each text, not {answer!r:.80}"
        )
    return scores
