"""Parses the passages of a pack. Of a large pack only the most promising are parsed at once.

The others stand as one closed unit each, and are parsed if their turn comes.
"""

import logging
from collections.abc import Sequence

import numpy as np

from ..lexical.needles import Query
from ..lexical.rank_prior import rank_prior
from ..lexical.scanning import scan_once
from ..passage import Passage
from .formats import parse
from .formats.lines import Lines
from .formats.prose import Prose, Units
from .region import SHORT_GROUP_CHARS, Kind, Region, Role
from .scoring.model import relative
from .scoring.outline import title_above
from .view import View

logger = logging.getLogger(__name__)

# About ten pages. Of sixteen PDF pages, parsing all kept about 0.03 more evidence, and seven 0.04 less.
_PARSED_CHARS = 30_000
_MIN_PARSED = 8
_RANK_WEIGHT = 0.1


def parse_passages(
    passages: Sequence[Passage], query: Query, kind: Kind | None, ranked: bool
) -> dict[int, Region]:
    """By position, without the blank ones."""
    unread = _unpromising(passages, query, ranked)
    return {
        position: _closed(passage, kind)
        if position in unread
        else _parsed(View.of(passage.text), passage, kind)
        for position, passage in enumerate(passages)
        if passage.text and not passage.text.isspace()
    }


def _unpromising(passages: Sequence[Passage], query: Query, ranked: bool) -> set[int]:
    if len(passages) <= _MIN_PARSED or sum(len(passage.text) for passage in passages) <= _PARSED_CHARS:
        return set()
    # As the outline will join them, so that this search serves it too.
    texts = [f"{title_above(passage.text, passage.title)}{passage.text}\n" for passage in passages]
    lengths = np.array(list(map(len, texts)))
    promise = relative(scan_once(query, "".join(texts)).per_unit(lengths.cumsum() - lengths).bm25(lengths))
    if ranked:
        promise += _RANK_WEIGHT * rank_prior([passage.score for passage in passages])
    order = np.argsort(-promise.round(6), kind="stable")
    rest = order[max(int(lengths[order].cumsum().searchsorted(_PARSED_CHARS)) + 1, _MIN_PARSED) :]
    return set(rest[lengths[rest] > SHORT_GROUP_CHARS].tolist())


def _parsed(view: View, passage: Passage, kind: Kind | None) -> Region:
    """A passage that its parser fails on loses its structure, and does not fail the others."""
    try:
        return parse(view, kind)
    except Exception as error:
        logger.warning(
            "A passage could not be parsed, and is read as plain lines: %r. Its id is %r.", error, passage.id
        )
        return Lines(view)


def _closed(passage: Passage, kind: Kind | None) -> Region:
    view, units = View.of(passage.text), Units()
    units.block = 0
    units.openers[units.add(0, len(view.text), Role.UNREAD, -1)] = lambda _: _parsed(view, passage, kind)
    return Prose(view, units)
