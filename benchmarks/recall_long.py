"""`Index` beside bm25s and plain vectors, where the queries are whole paragraphs. Figures are nDCG@10.

    python benchmarks/recall_long.py --data DIR

It needs all-MiniLM-L6-v2, as recall_meaning.py does. It exits with an error if a figure is below its floor.
"""

import sys
from functools import partial
from statistics import fmean
from types import ModuleType

from recall_long_sets import DataSet, long_sets
from recall_meaning import vectors_alone
from recall_quality import Build, K, bm25s_with_stems, ours, scores_of
from recall_vectors import cached_embed
from rules import load_rules, parser_with_data

MARGIN = 0.02


def ndcg(build: Build, data: DataSet, rules: ModuleType) -> float:
    """Asks for enough results that ten are left once the hidden ones are struck."""
    k = K + max(len(case["hidden"]) for case in data["cases"])
    return fmean(scores_of(partial(build, k=k), data, rules)["nDCG@10"])


def main() -> None:
    folder = parser_with_data(__doc__).parse_args().data
    rules, embed = load_rules(folder), cached_embed(folder)
    systems = bm25s_with_stems, ours, partial(vectors_alone, embed=embed), partial(ours, embed=embed)
    print("| Set | Cases | bm25s | `Index` | Vectors | With `embed` |\n|---|---|---|---|---|---|")
    faults = []
    for name, data in long_sets(rules, folder):
        peer, words, vectors, both = figures = [ndcg(build, data, rules) for build in systems]
        print(f"| {name} | {len(data['cases'])} |", " | ".join(f"{f:.3f}" for f in figures), "|", flush=True)
        for system, lead in (("words", words - peer), ("words and vectors", both - max(peer, vectors))):
            if lead < MARGIN:
                faults.append(f"{name}: {system} lead by {lead:.3f}, and the floor is {MARGIN}")
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
