"""The fitted weights, which turn a unit's features into its chance of holding the answer.

`weights/` is written by benchmarks/fit_weights.py. It has a table for each kind of unit, with a row for
each feature: its direct weight, and then its weight in each of a few hidden sums, through which features
interact.
"""

import json
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from ...lexical.arrays import Floats

Features = dict[str, Floats]


class Model(NamedTuple):
    names: tuple[str, ...]
    weights: Floats
    bias: Floats
    output: Floats

    @staticmethod
    def of(table: dict[str, list[float]]) -> "Model":
        rows = {name: row for name, row in table.items() if name not in ("bias", "output")}
        return Model(
            tuple(rows), np.array(list(rows.values())).T, np.array(table["bias"]), np.array(table["output"])
        )

    def logits(self, features: Features) -> Floats:
        sums = self.weights @ np.array([features[name] for name in self.names], np.float64)
        logits: Floats = sums[0] + self.output @ np.tanh(sums[1:] + self.bias[:, None])
        # Rounding keeps equal units equal, whatever order their parts were added in.
        return logits.round(6)


@cache
def models() -> dict[str, Model]:
    tables = files(__package__).joinpath("weights").iterdir()
    return {table.name.removesuffix(".json"): Model.of(json.loads(table.read_bytes())) for table in tables}


def softmax(logits: Floats) -> Floats:
    odds: Floats = np.exp(logits - logits[logits.argmax()])
    odds /= np.add.reduce(odds)
    return odds


def relative(scores: Floats) -> Floats:
    """As shares of the best."""
    shares: Floats = scores / (scores[scores.argmax()] or 1.0)
    return shares


def earlier(values: Floats, steps: int = 1) -> Floats:
    """For each unit, the value of the one before it."""
    result = np.zeros(len(values))
    result[steps:] = values[:-steps]
    return result


def later(values: Floats) -> Floats:
    return earlier(values[::-1])[::-1]


def fading(values: Floats, half_life: float) -> Floats:
    """For each unit, the mean of those before it, the nearer counting more."""
    result: Floats = np.convolve(values, _kernel(half_life))[: len(values)]
    return result


@cache
def _kernel(half_life: float) -> Floats:
    kernel = np.append(0.0, 0.5 ** (np.arange(int(4 * half_life)) / half_life))
    normal: Floats = kernel / kernel.sum()
    return normal


def as_chances(worth: Floats) -> Floats:
    chances: Floats = worth / (np.add.reduce(worth) or 1.0)
    return chances
