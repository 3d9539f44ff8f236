"""For `ablate.py --recall`: how recall's figures move with each of its rules switched off."""

from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from types import ModuleType
from typing import Any
from unittest.mock import patch

import numpy as np
from recall_long import ndcg
from recall_long_sets import long_sets
from recall_quality import SETS, Documents, K, Search, ours, scores_of, with_bracketed_speakers

from ctx_integrations.memory import context, feedback, lookup, pasted, relevance

NOTHING_OFF = "with every rule"
LONG_SETS = "long queries nDCG@10"
NO_FACTORS = np.ones(2)

# Each rule, the module that holds it, and the constants that switch it off. Where a table is made from a
# constant at import, it is the table that must be replaced.
RULES: dict[str, tuple[ModuleType, dict[str, Any]]] = {
    "approximate matches": (lookup, {"_FEW_ROWS": 0}),
    "the turns next to it": (context, {"_SHARES": context._SHARES * [0, 0, 1, 1]}),
    "the turns two away": (context, {"_SHARES": context._SHARES * [1, 1, 0, 0]}),
    "more from a question": (context, {"_QUESTION_FACTORS": NO_FACTORS}),
    "the thread's best match": (context, {"_THREAD_SHARE": 0}),
    "the speaker asked about": (context, {"_SPEAKER_FACTORS": NO_FACTORS}),
    "a speaker's name counts less": (context, {"_NAME_WEIGHT": 1}),
    "a long opening turn": (context, {"_OPENING_BY_LENGTH": NO_FACTORS}),
    "a turn that asks": (context, {"_ASKING_FACTORS": NO_FACTORS}),
    "a time for a 'when'": (context, {"_TIME_FACTORS": NO_FACTORS}),
    "a named period": (relevance, {"_PERIOD_GAIN": 0}),
    "a period as evidence": (relevance, {"_PERIOD_EVIDENCE": 1e-6}),
    "likeness to the best documents": (feedback, {"_LEADER_GAIN": 0}),
    "all that is for pasted texts": (relevance, {"pasted_share": lambda query: 0.0}),
    "repeated words count more": (pasted, {"_REPEAT_POWER": 0}),
    "damping of long rows": (pasted, {"_DAMPING": 0}),
    "shared phrases": (feedback, {"_PHRASE_GAIN": 0}),
    "matches of like documents": (feedback, {"_PEER_GAIN": 0}),
}


def rows(rules: ModuleType, folder: Path) -> Iterator[tuple[str, dict[str, float]]]:
    """The rule that is off, and how far each figure moves. The first row has the figures with none off."""
    sets = {name: rules.load(name, folder) for name in SETS}
    sets["longmemeval with [user]"] = with_bracketed_speakers(sets["longmemeval"])
    long = [data for _, data in long_sets(rules, folder)]
    searches: dict[int, Search] = {}

    # Every rule here acts at query time, so each pool is indexed once.
    def build(documents: Documents, k: int = K) -> Search:
        if id(documents) not in searches:
            searches[id(documents)] = ours(documents, k)
        return searches[id(documents)]

    def figures() -> dict[str, float]:
        return {
            f"{name} {measure}": fmean(scores)
            for name, data in sets.items()
            for measure, scores in scores_of(build, data, rules).items()
        } | {LONG_SETS: fmean(ndcg(build, data, rules) for data in long)}

    usual = figures()
    yield NOTHING_OFF, usual
    for rule, (module, constants) in RULES.items():
        with patch.multiple(module, **constants):
            moves = {name: figure - usual[name] for name, figure in figures().items()}
        if not any(moves.values()):
            raise RuntimeError(f"switching off {rule!r} changes nothing: the switch or the rule is dead")
        yield rule, moves
