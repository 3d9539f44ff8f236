"""The second step of a two-step question: a passage that the best ones name, or that names them."""

import math
import re
from bisect import bisect
from collections.abc import Iterator

import numpy as np

from ...lexical.arrays import Floats
from ...lexical.needles import Query
from ..region import Role
from .model import Features
from .outline import Outline

_NAME = re.compile(r"[A-ZÀ-ÞА-Я][\w'\-]{2,30}+(?: (?:of |de |the )?[A-ZÀ-ÞА-Я][\w'\-]{1,30}+){1,4}")
_MAX_NAMES = 12
_MAX_NAME_HOLDERS = 4
_SOURCES = 2
_MAX_SOURCE_CHARS = 4000
_MAX_PASSAGES = 200
_MIN_NAME_CHARS = 3


def second_hop(outline: Outline, query: Query, promise: Floats) -> Features:
    """`promise` is a first guess at each unit's worth. A bridge is a sentence that names another passage."""
    count = len(outline.regions)
    titled, names_best, shares_name, is_best = np.zeros((4, count))
    bridge = np.zeros(outline.size)
    if 1 < count <= _MAX_PASSAGES:
        firsts = outline.passages[:-1].searchsorted(np.arange(count))
        edges = [*outline.starts[firsts].tolist(), len(outline.text)]
        titles = [_title(outline, first) for first in firsts.tolist()]
        worth = np.maximum.reduceat(promise, firsts).tolist()
        best, *_ = sources = sorted(range(count), key=worth.__getitem__, reverse=True)[:_SOURCES]
        is_best[best] = worth[best] != 0
        for source in reversed(sources) if worth[best] else ():
            weight, own = math.exp(worth[source] - worth[best]), titles[source]
            start, end = edges[source], min(edges[source + 1], edges[source] + _MAX_SOURCE_CHARS)
            for target, title in enumerate(titles):
                if title not in own and (offset := outline.text.find(title, start, end)) >= 0:
                    titled[target] = bridge[outline.unit_at(offset)] = weight
            for target, title in enumerate(titles) if own else ():
                if (
                    own not in title
                    and (offset := outline.text.find(own, edges[target], edges[target + 1])) >= 0
                ):
                    names_best[target] = bridge[outline.unit_at(offset)] = weight
        if worth[best]:
            for holders in _sharing(outline.text, edges, best, query.text[:_MAX_SOURCE_CHARS].lower()):
                shares_name[holders] = np.maximum(shares_name[holders], 1 / len(holders))
    return {
        "shares_name": shares_name[outline.passages],
        "named_by_best": titled[outline.passages],
        "names_best": names_best[outline.passages],
        "in_best_passage": is_best[outline.passages],
        "bridge": bridge,
    }


def _sharing(text: str, edges: list[int], best: int, asked: str) -> Iterator[list[int]]:
    """For each name in the best passage that the query lacks, the other passages with it, if they are few."""
    names = dict.fromkeys(
        _NAME.findall(text, edges[best], min(edges[best + 1], edges[best] + _MAX_SOURCE_CHARS))
    )
    for name in [name for name in names if name.lower() not in asked][:_MAX_NAMES]:
        holders: list[int] = []
        following = 0
        while len(holders) <= _MAX_NAME_HOLDERS and (offset := text.find(name, edges[following])) >= 0:
            following = bisect(edges, offset) or 1
            holders += [following - 1] * (following - 1 != best)
        if 0 < len(holders) <= _MAX_NAME_HOLDERS:
            yield holders


def _title(outline: Outline, first: int) -> str:
    """Without what it adds to a name: "Mercury (planet)", "Paris, Texas"."""
    if outline.roles.item(first) != Role.HEADING:
        return ""
    title = outline.text_of(first).partition(" (")[0].partition(", ")[0].strip("# ")
    return title if len(title) >= _MIN_NAME_CHARS else ""
