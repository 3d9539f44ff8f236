"""The caller's model, which judges meaning beside the words."""

from collections.abc import Callable, Sequence

import numpy as np

from ...lexical.arrays import Floats

Scorer = Callable[[str, Sequence[str]], Sequence[float]]
# Among fewer scores, a wide gap is no surprise.
_MIN_COMPARED = 5


def checked_scores(answer: object, count: int) -> Floats:
    """A scorer's answer as numbers. Raises ValueError unless it is one finite number for each of `count`
    texts.
    """
    try:
        scores = np.array([float(score) for score in answer])  # type: ignore[attr-defined]
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"the scorer must give a number for each text: {error}") from error
    if isinstance(answer, str | bytes | dict) or len(scores) != count or not np.isfinite(scores).all():
        raise ValueError(
            f"the scorer must give {count} finite numbers, one for each text, not {answer!r:.80}"
        )
    return scores


def standard(scores: Floats) -> Floats:
    """In standard deviations from their mean, so that the scorer's scale does not matter."""
    scaled = scores / (np.abs(scores).max() or 1.0)
    spread = scaled.std()
    # Scores that differ only by rounding say nothing.
    result: Floats = (scaled - scaled.mean()) / spread if spread > 1e-12 else np.zeros(len(scores))
    return result.round(6)


def log_ranks(scores: Floats) -> Floats:
    """0 for the best score, and falling from there. Equal scores share the last of their places."""
    ranks: Floats = -np.log(np.sort(-scores).searchsorted(-scores, "right"))
    return ranks


def stands_out(scores: Floats) -> Floats:
    """For the scores above the widest gap: near 1 if the scorer says a plain yes or no, else near 0."""
    ordered = np.sort(scores)
    if len(scores) < _MIN_COMPARED or ordered[0] == ordered[-1]:
        return np.zeros(len(scores))
    gaps = np.diff(ordered)
    apart: Floats = (scores > ordered[gaps.argmax()]) * (gaps.max() / gaps.sum()) ** 3
    return apart
