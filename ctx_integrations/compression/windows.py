"""The part to show of a unit that is larger than the whole budget."""

from collections.abc import Callable

import numpy as np

from ..lexical.needles import Query
from ..lexical.scanning import Hits, scan
from .region import Region
from .view import Span

_LONG_WORD_CHARS = 32


def window(region: Region, unit: int, query: Query) -> Callable[[int], Span]:
    """For a number of characters, the range of at most that many around the unit's best match."""
    start, end = region.starts.item(unit), region.ends.item(unit)
    hits = scan(query, region.text_of(unit))

    def cut(chars: int) -> Span:
        chars = min(chars, end - start - 1)
        return _around(region.text, (start, end), start + _densest(hits, chars), chars)

    return cut


def _around(text: str, unit: Span, focus: int, chars: int) -> Span:
    """A part of the unit, cut between words where it has any."""
    start = max(unit[0], min(focus - chars // 2, unit[1] - chars))
    end = min(unit[1], start + chars)
    slack = chars // 4
    if start > unit[0] and (space := text.find(" ", start - 1, start + slack)) >= 0:
        start = space + 1
    if (
        end < unit[1]
        and (
            space := text.rfind(
                " ", max(end - max(slack, _LONG_WORD_CHARS * (focus <= start)), start), end + 1
            )
        )
        > start
    ):
        end = space
    return start, end


def _densest(hits: Hits, chars: int) -> int:
    if not len(hits.offset):
        return 0
    # Cells a quarter of the window wide: the best one with its two neighbours always lies inside.
    step = max(chars // 4, 1)
    counts = hits.per_unit(np.arange(0, hits.offset.max() + 1, step))
    score = np.zeros(counts.size + 2)
    for term, held in counts.by_term():
        near = np.zeros(counts.size + 2)
        for shift, share in ((0, 0.9), (2, 0.9), (1, 1.0)):
            cells = counts.unit[held] + shift
            near[cells] = np.maximum(near[cells], counts.best[held] * share)
        score += near * counts.rarity[term]
    return (int(score.argmax()) - 1) * step + step // 2
