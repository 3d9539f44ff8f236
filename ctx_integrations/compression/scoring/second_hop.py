"""The second step of a two-step question: a passage that the best ones name, or that names them."""

import re

import numpy as np

from ...lexical.arrays import Floats
from ...lexical.needles import Query, find_all
from ..region import Role
from .model import Features
from .outline import Outline

_NAME = re.compile(r"[A-ZÀ-ÞА-Я][\w'\-]{2,30}+(?: (?:of |de |the )?[A-ZÀ-ÞА-Я][\w'\-]{1,30}+){1,4}")
# What a title adds to a name: "Mercury (planet)", "Paris, Texas".
_QUALIFIER = re.compile(r" \(|, ")
_SOURCES = 2
_MAX_NAMES = 12
_MAX_SOURCE_CHARS = 4000
_MAX_PASSAGES = 200
_MAX_NAME_HOLDERS = 4
_MIN_NAME_CHARS = 3


def second_hop(outline: Outline, query: Query, promise: Floats) -> Features:
    """`promise` is a first guess at each unit's worth."""
    count = len(outline.regions)
    titled, names_best, shares_name, is_best = np.zeros((4, count))
    bridge = np.zeros(outline.size)
    if 1 < count <= _MAX_PASSAGES and promise.any():
        firsts = outline.passages.searchsorted(np.arange(count)).clip(max=outline.size - 1)
        edges = [*outline.starts[firsts].tolist(), len(outline.text)]
        titles = [_title(outline, first) for first in firsts.tolist()]
        worth = np.maximum.reduceat(promise, firsts)
        best, *_ = sources = np.argsort(-worth, kind="stable")[:_SOURCES].tolist()
        is_best[best] = 1.0

        def holders(name: str) -> list[int]:
            return [outline.unit_at(offset) for offset in find_all(outline.text, name)[: 4 * _MAX_PASSAGES]]

        for source in reversed(sources):
            weight, own = np.exp(worth[source] - worth[best]), titles[source]
            start, end = edges[source], min(edges[source + 1], edges[source] + _MAX_SOURCE_CHARS)
            for target, title in enumerate(titles):
                if title and title not in own and (offset := outline.text.find(title, start, end)) >= 0:
                    titled[target] = bridge[outline.unit_at(offset)] = weight
            for unit in holders(own) if own else ():
                if own not in titles[target := outline.passages.item(unit)]:
                    names_best[target] = bridge[unit] = weight
        asked = query.text[:_MAX_SOURCE_CHARS].lower()
        names = dict.fromkeys(_NAME.findall(outline.text, start, end))
        for name in [name for name in names if name.lower() not in asked][:_MAX_NAMES]:
            if outline.text.find(name, 0, start) < 0 and outline.text.find(name, end) < 0:
                continue
            others = {outline.passages.item(unit) for unit in holders(name)} - {best}
            for other in others if len(others) <= _MAX_NAME_HOLDERS else ():
                shares_name[other] = max(shares_name[other], 1 / len(others))
    return {
        "named_by_best": titled[outline.passages],
        "names_best": names_best[outline.passages],
        "shares_name": shares_name[outline.passages],
        "in_best_passage": is_best[outline.passages],
        "bridge": bridge,
    }


def _title(outline: Outline, first: int) -> str:
    is_titled = outline.roles.item(first) == Role.HEADING
    title = _QUALIFIER.split(outline.text_of(first).lstrip("# "), 1)[0].strip() if is_titled else ""
    return title if len(title) >= _MIN_NAME_CHARS else ""
