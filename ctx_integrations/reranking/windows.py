"""Rank any number of candidates with calls that each see a few: a merge sort with no I/O.

A plan yields a round of windows, which may be ranked side by side, and is sent each window in ranked
order, or nothing for a window of the first round that holds nothing relevant. If the model's judgements
agree with one another, the first `wanted` of the result are exact.
"""

from collections.abc import Generator
from itertools import chain
from math import ceil
from typing import TypeAlias

MAX_WINDOW = 30
# A merging call sees at least the next five of each run, so one call settles the default `top_n`.
_MAX_MERGED_RUNS = 6

Windows: TypeAlias = list[list[int]]
Plan: TypeAlias = Generator[Windows, Windows, list[int]]


def plan(count: int, wanted: int) -> Plan:
    """The best `wanted` of the candidates 0 to `count` - 1, best first."""
    runs = [run for run in (yield _split(list(range(count)), MAX_WINDOW)) if run]
    while len(runs) > 1:
        merged = []
        for group in _split(list(range(len(runs))), _MAX_MERGED_RUNS):
            merged.append((yield from _merge([runs[i][:wanted] for i in group], wanted)))
        runs = merged
    return runs[0][:wanted] if runs else []


def _merge(runs: Windows, wanted: int) -> Plan:
    best: list[int] = []
    while len(runs) > 1 and len(best) < wanted:
        depth = MAX_WINDOW // len(runs)
        # Depth by depth, so that where the model names only a few, the rest is still a fair merge.
        [ranked] = yield [[run[i] for i in range(depth) for run in runs if i < len(run)]]
        settled = _settled(ranked, [run[:depth] for run in runs if len(run) > depth])
        best += settled
        runs = [rest for run in runs if (rest := [item for item in run if item not in settled])]
    return [*best, *chain.from_iterable(runs)][:wanted]


def _settled(ranked: list[int], heads_of_longer_runs: Windows) -> list[int]:
    """The ranking as far as it is sure: once a run's head is used up, its unseen rest might come next."""
    last = min((max(map(ranked.index, head)) for head in heads_of_longer_runs), default=len(ranked))
    return ranked[: last + 1]


def _split(items: list[int], limit: int) -> Windows:
    """As few parts as the limit allows, of even size."""
    parts = ceil(len(items) / limit)
    return [items[len(items) * part // parts : len(items) * (part + 1) // parts] for part in range(parts)]
