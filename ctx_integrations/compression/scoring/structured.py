"""The chances of lines, rows, records and definitions: by the query, and where it is silent, by shape."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...lexical.arrays import Flags, Floats, Ints
from ...lexical.needles import Query
from ..region import Genre, Region, Role
from . import intent
from .failure_features import FAILED, failure_features, plain_chances
from .matches import Matches
from .model import Features, as_chances, models, softmax
from .outliers import oddness
from .row_features import EXTREMES, row_features

# From this confidence up the query has chosen, and unrelated rows and records do not fill the budget.
_DECISIVE = 0.75
# What an overview is worth beside the matches, even where they are sure.
_MIN_OVERVIEW = 0.01
_ASKED_OVERVIEW = 0.5
_NAMED_SHARE = 0.8
_READ_HEADING_CHARS = 200
# Of an overview, failures get this much for being asked about, and as much again for being plain.
_FAILURE_SHARE = 0.45
# Once the query is answered, only what is more prominent than this is added.
_STRIKING = 0.2


class Rating(NamedTuple):
    chances: Floats
    overview: Callable[[], Floats] | None = None
    """More chances, which add up to `overview_share`. They are worked out only if the budget reaches them."""
    overview_share: float = 0.0


def match_features(region: Region, query: Query) -> tuple[str, Matches, Ints, Features]:
    """The name of the region's model, and the units that the query points to, with their features."""
    if region.genre is Genre.ROWS:
        wishes = intent.wishes(query)
        matches = Matches(region, query)
        if wishes & EXTREMES:
            matches.confidence = max(matches.confidence, _DECISIVE)
        return "rows", matches, *row_features(region, query, matches, wishes)
    if region.kind == "code":
        query = intent.for_code(query)
    elif region.kind != "json" and intent.names_nothing(query, region.repeats is not None):
        query = Query("")
    matches = Matches(region, query)
    units = matches.candidates()
    return region.genre.name.lower(), matches, units, matches.features(units)


def rate(region: Region, query: Query) -> Rating:
    """For any region but prose."""
    model, matches, units, features = match_features(region, query)
    confidence = matches.confidence**2 if len(units) else 0.0
    asked = intent.asks_about_failure(query) and region.kind not in ("code", "diff")
    share = max(1 - confidence, _ASKED_OVERVIEW if asked else _MIN_OVERVIEW)
    chances = _spread(region, units, model, features)
    if (named := _named(region, query, units)).any():
        chances = (1 - _NAMED_SHARE) * chances + _NAMED_SHARE * as_chances(named * (chances + 1e-3))
    chances *= 1 - share
    is_answered = len(units) > 0 and matches.confidence >= _DECISIVE
    limit = 1.0
    if region.genre in (Genre.ROWS, Genre.RECORDS):
        if is_answered:
            failed = (lambda: _failed(matches, region.failures()) * share) if asked else None
            return Rating(chances, failed, share)
    elif is_answered and matches.is_lookup and not asked:
        # Lines about other ids would pass for this one's. Only an announced failure is worth its room.
        return Rating(chances, lambda: _failed(matches, np.floor(region.failures())) * share, share)
    elif len(units) and not asked:
        # Many equal matches have a small chance each, and still come before lines that nobody asked for.
        limit = chances.max() / 2

    def overview() -> Floats:
        return np.minimum(_overview(region, matches, asked, is_answered) * share, limit)

    return Rating(chances, overview, share)


def _spread(region: Region, units: Ints, model: str, features: Features) -> Floats:
    chances = np.zeros(region.size)
    if len(units):
        chances[units] = softmax(models()[model].logits(features))
    return chances


def _named(region: Region, query: Query, units: Ints) -> Flags:
    """Of these units, the ones whose own heading has a name in the query: "fix the bug in parse_date"."""
    named = np.zeros(region.size, bool)
    if region.genre is Genre.BLOCKS and region.kind == "code" and (pattern := intent.named_definition(query)):
        for unit in units.tolist():
            heading = unit if region.roles[unit] == Role.HEADING else region.parents.item(unit)
            if heading >= 0 and region.blocks[heading] == region.blocks[unit]:
                named[unit] = bool(pattern.search(region.text_of(heading), 0, _READ_HEADING_CHARS))
    return named


def _overview(region: Region, matches: Matches, asked: bool, is_answered: bool) -> Floats:
    """What a reader would want without a matching word: failures, oddities, and what stands first or last."""
    prominence = np.maximum(region.prominence(), oddness(region))
    prominence[(region.roles >= Role.LABEL) | (region.roles == Role.ASIDE)] = 0.0
    if is_answered:
        prominence[prominence <= _STRIKING] = 0.0
    strength = region.failures()
    is_wanted = asked or (strength.max() == 1 and not is_answered)
    if region.repeats is not None and is_wanted and (region.roles < Role.ASIDE).any():
        units, features = failure_features(region, strength)
        failed = _spread(region, units, "failures", features)
        failed[units] += plain_chances(features)
    else:
        failed = _failed(matches, strength)
    share = _FAILURE_SHARE * (asked + strength.max() ** 4)
    overview: Floats = share * as_chances(failed) + (1 - share) * as_chances(prominence**3)
    return overview


def _failed(matches: Matches, strength: Floats) -> Floats:
    return as_chances(strength * matches.can_stand * (strength >= FAILED))
