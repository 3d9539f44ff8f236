"""What `embed` adds to an `Index`, with all-MiniLM-L6-v2.

    python benchmarks/recall_meaning.py --data DIR

The first run embeds for some minutes. Vectors are kept in `CTX_BENCH_CACHE`, or else under ~/.cache.
It exits with an error if a figure is below its floor.
"""

import sys
from functools import partial
from pathlib import Path
from statistics import fmean
from types import ModuleType
from typing import NamedTuple

from recall_facts import ASKED, OTHERS
from recall_quality import Build, Documents, K, Search, ours, scores_of
from recall_vectors import Embed, cached_embed
from rules import load_rules, parser_with_data

FIRST = 3
MIN_FACTS = 16


class Row(NamedTuple):
    """`floor` and `aim` are for `both`."""

    measure: str
    words: float
    vectors: float
    both: float
    floor: float
    aim: float


def vectors_alone(documents: Documents, embed: Embed, k: int = K) -> Search:
    vectors = embed([document["text"] for document in documents])
    return lambda query, now: (-vectors @ embed([query])[0]).argsort()[:k].tolist()


def rows(rules: ModuleType, folder: Path, embed: Embed | None = None) -> list[Row]:
    embed = embed or cached_embed(folder)
    systems: list[Build] = [ours, partial(vectors_alone, embed=embed), partial(ours, embed=embed)]
    found = []
    for name, measure, margin, aim in (
        ("cranfield", "nDCG@10", 0.015, 0.48),
        ("locomo", "recall@10", -0.01, 0.84),
    ):
        data = rules.load(name, folder)
        words, vectors, both = (fmean(scores_of(build, data, rules)[measure]) for build in systems)
        found.append(Row(f"{name}, {measure}", words, vectors, both, words + margin, aim))
    name = f"{len(ASKED)} personal facts, in the first {FIRST}"
    return [*found, Row(name, *map(facts_found, systems), MIN_FACTS, len(ASKED))]


def facts_found(build: Build) -> int:
    search = build([{"text": text} for text in (*ASKED.values(), *OTHERS)])
    return sum(place in search(question, None)[:FIRST] for place, question in enumerate(ASKED))


def main() -> None:
    folder = parser_with_data(__doc__).parse_args().data
    table = rows(load_rules(folder), folder)
    print("| Measure | Words | Vectors | Both | Floor | Aim |\n|---|---|---|---|---|---|")
    for measure, *figures in table:
        print("|", " | ".join([measure, *(f"{figure:.3g}" for figure in figures)]), "|")
    if low := [f"{row.measure} is below its floor" for row in table if row.both < row.floor]:
        sys.exit("\n".join(low))


if __name__ == "__main__":
    main()
