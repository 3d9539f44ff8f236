"""What each cut saved, as metadata on its result, and the totals of a run."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from .cutting import Cut

_BEFORE_KEY = "ctx_tokens_before"
_AFTER_KEY = "ctx_tokens_after"


class CutTotals(NamedTuple):
    """How many results were cut, and their tokens together."""

    cuts: int
    tokens_before: int
    tokens_after: int


def report(cut: Cut) -> dict[str, Any]:
    return {_BEFORE_KEY: cut.tokens_before, _AFTER_KEY: cut.tokens_after}


def totals(metadata: Iterable[Mapping[str, Any]]) -> CutTotals:
    cuts = [one for one in metadata if _BEFORE_KEY in one]
    return CutTotals(len(cuts), sum(one[_BEFORE_KEY] for one in cuts), sum(one[_AFTER_KEY] for one in cuts))
