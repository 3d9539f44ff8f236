"""What each of recall's rules earns: the figures with that rule switched off.

python benchmarks/recall_ablation.py --data DIR
"""

from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from statistics import fmean
from types import ModuleType
from typing import Any
from unittest.mock import patch

from recall_long import ndcg
from recall_long_sets import long_sets
from recall_quality import SETS, Documents, K, Search, ours, scores_of, with_bracketed_speakers
from rules import load_rules, parser_with_data

from ctx_integrations.memory import context, feedback, lookup, pasted, relevance

NOTHING_OFF = "nothing"
LONG_SETS = "long queries, nDCG@10"

# Each rule, the module that holds it, and the constants that switch it off.
RULES: dict[str, tuple[ModuleType, dict[str, Any]]] = {
    "approximate matches": (lookup, {"_FEW_ROWS": 0}),
    "terms of the next turn": (context, {"_NEXT_TURN": 0}),
    "terms of the second turn": (context, {"_SECOND_TURN": 0}),
    "more from a question": (context, {"_QUESTION": context._NEXT_TURN}),
    "the thread's best match": (context, {"_THREAD_SHARE": 0}),
    "the speaker asked about": (context, {"_SPEAKER_GAIN": 0}),
    "a speaker's name counts less": (context, {"_NAME_WEIGHT": 1}),
    "a long opening turn": (context, {"_OPENING_GAIN": 0}),
    "a turn that asks": (context, {"_ASKING_LOSS": 0}),
    "a time for a 'when'": (context, {"_TIME_GAIN": 0}),
    "a named period": (relevance, {"_PERIOD_GAIN": 0}),
    "a period as evidence": (relevance, {"_PERIOD_EVIDENCE": 1e-6}),
    "likeness to the best documents": (feedback, {"_LEADER_GAIN": 0}),
    "all that is for pasted texts": (relevance, {"pasted_share": lambda query: 0.0}),
    "damping of long rows": (pasted, {"_DAMPING": 0}),
    "shared phrases": (feedback, {"_PHRASE_GAIN": 0}),
    "matches of like documents": (feedback, {"_PEER_GAIN": 0}),
}


def rows(rules: ModuleType, folder: Path) -> Iterator[tuple[str, dict[str, float]]]:
    """The rule that is off, and each figure by name. The first row has none off."""
    sets = {name: rules.load(name, folder) for name in SETS}
    sets["longmemeval with [user]"] = with_bracketed_speakers(sets["longmemeval"])
    long = [data for _, data in long_sets(rules, folder)]
    searches: dict[int, Search] = {}

    # Every rule here acts at query time, so each pool is indexed once.
    def build(documents: Documents, k: int = K) -> Search:
        if id(documents) not in searches:
            searches[id(documents)] = ours(documents, k)
        return searches[id(documents)]

    for rule in (NOTHING_OFF, *RULES):
        with nullcontext() if rule == NOTHING_OFF else patch.multiple(RULES[rule][0], **RULES[rule][1]):
            figures = {
                f"{name}, {measure}": fmean(scores)
                for name, data in sets.items()
                for measure, scores in scores_of(build, data, rules).items()
            }
            figures[LONG_SETS] = fmean(ndcg(build, data, rules) for data in long)
        yield rule, figures


def main() -> None:
    folder = parser_with_data(__doc__).parse_args().data
    table = rows(load_rules(folder), folder)
    rule, whole = next(table)
    print("| Switched off |", " | ".join(whole), "|\n|" + "---|" * (len(whole) + 1))
    print(f"| {rule} |", " | ".join(f"{figure:.3f}" for figure in whole.values()), "|", flush=True)
    for rule, figures in table:
        print(
            f"| {rule} |",
            " | ".join(f"{figures[name] - whole[name]:+.3f}" for name in whole),
            "|",
            flush=True,
        )


if __name__ == "__main__":
    main()
