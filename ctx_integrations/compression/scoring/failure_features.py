"""What speaks for a line of a log as the reason that a run failed, whatever the query's words."""

from typing import Any

import numpy as np

from ...lexical.arrays import Floats, Ints
from ..region import MAX_UNFOLDED, Region, Role
from .model import Features, as_chances, fading

# From this strength up a sign is more than a warning.
FAILED = 0.5
_MAX_LINES = 6000
# Of a longer log, only the end and the lines with a sign are read. This bounds memory.
_MAX_READ_LINES = 100_000
_TAIL_LINES = 400
_LONG_LINE_CHARS = 400
# What a line with no sign of failure, and one after the exit, are worth beside a plain failure before it.
_UNSIGNED, _AFTER_EXIT = 0.15, 0.2


def failure_features(region: Region, failures: Floats | None = None) -> tuple[Ints, Features]:
    """The lines worth keeping, and their features. `failures` are the region's, if they are at hand."""
    failures = region.failures() if failures is None else failures
    lines = np.flatnonzero(region.roles < Role.ASIDE)
    if len(lines) > _MAX_READ_LINES:
        lines = np.union1d(lines[failures[lines] > 0][-_MAX_READ_LINES:], lines[-_MAX_READ_LINES:])
    strength = failures[lines]
    exits = region.exits()[lines] * 1.0
    failed = (strength >= FAILED) * strength
    size = len(lines)
    before, after = fading(failed, 3), fading(failed[::-1], 3)[::-1]
    first_exit = int(exits.argmax()) if exits.any() else size
    places = np.arange(size)
    total, earlier_like = np.ones(size, np.int64), np.zeros(size, np.int64)
    if region.repeats is not None:
        total, earlier_like = region.repeats.total[lines], region.repeats.before[lines]
    # Of many like lines the last stands for all.
    wanted = (total <= MAX_UNFOLDED) | (total - earlier_like == 1)
    wanted &= (
        (strength + before + after > 0)
        | (places >= size - _TAIL_LINES)
        | (np.abs(places - first_exit) < _TAIL_LINES)
    )
    kept = np.flatnonzero(wanted)[-_MAX_LINES:]
    columns: dict[str, Any] = {
        "sign": strength,
        "failed": failed**2,
        "just_before": np.sqrt(before),
        "just_after": np.sqrt(after),
        "around": np.sqrt(fading(failed, 15) + fading(failed[::-1], 15)[::-1]),
        "failures_before": np.log1p(failed.cumsum() - failed),
        "failures_after": np.log1p(failed[::-1].cumsum()[::-1] - failed),
        "is_exit": exits,
        "to_exit": np.log1p(np.abs(first_exit - places)),
        "after_exit": (places > first_exit) * 1.0,
        "like_lines": np.log(total),
        "length": np.log1p(np.minimum(region.ends[lines] - region.starts[lines], _LONG_LINE_CHARS)),
    }
    features = {name: values[kept] for name, values in columns.items()}
    openings = [region.text[start : start + 1] for start in region.starts[lines[kept]].tolist()]
    return lines[kept], features | {"is_indented": np.array([mark.isspace() for mark in openings], float)}


def plain_chances(features: Features) -> Floats:
    """What holds of any log, however unlike the fitted ones: signs of failure, just above a bad exit."""
    if not features["is_exit"].any():
        return as_chances(features["failed"])
    nearness = np.exp(-features["to_exit"]) * np.where(features["after_exit"], _AFTER_EXIT, 1.0)
    return as_chances((features["failed"] + _UNSIGNED) * nearness)
