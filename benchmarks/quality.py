"""How much of the answer each system keeps or recalls, as Markdown tables with 95% intervals.

python benchmarks/quality.py --data DIR           the product beside its peers
python benchmarks/quality.py --data DIR --check   the product alone, against docs/benchmarks.md
"""

import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from statistics import fmean
from types import ModuleType
from typing import Any

import compress_peers
import llama_index.core
import numpy as np
import recall_quality
import tiktoken
from rules import load_rules, parser_with_data
from tqdm import tqdm

from ctx_integrations import Passage, compress, estimate_tokens, pack

DOCS = Path(__file__).parent.parent / "docs" / "benchmarks.md"
UNITS = {
    "hotpotqa": "sentences",
    "nq": "sentences",
    "nq_vector": "sentences",
    "xquad": "sentences",
    "logqa": "lines",
    "cidiff": "lines",
    "cosqa": "functions",
    "json": "lines",
}
RANKED_SET = "nq_vector"
SHUFFLED_SETS = ("hotpotqa", "nq", "xquad")
RESAMPLES = 2000
MAX_UNDERCOUNT = 0.1
MIN_SHARE_NOT_UNDER = 0.95
MAX_MEDIAN_RATIO = 1.25

DataSet = dict[str, Any]
Documents = Sequence[dict[str, Any]]
# A row's name, and each system's score for each case.
Row = tuple[str, dict[str, list[float]]]


def ours(
    count: Callable[[str], int], ranked: bool, scored: bool, query: str, documents: Documents, budget: int
) -> str:
    if len(documents) == 1:
        return compress(documents[0]["text"], query, budget=budget, count_tokens=count).text
    passages = [
        Passage(document["text"], score=document.get("score") if scored else None) for document in documents
    ]
    packed = pack(passages, query, budget=budget, count_tokens=count, ranked=ranked)
    return "\n\n".join(passage.text for passage in packed.passages)


def compress_rows(name: str, data: DataSet, rules: ModuleType, with_peers: bool) -> Iterator[Row]:
    count = rules.count_tokens

    def scores(label: str, system: Callable[[str, Documents, int], str]) -> list[float]:
        cases = tqdm(
            data["cases"], f"{name}: {label}", leave=False, mininterval=1 if sys.stderr.isatty() else 30
        )
        return [rules.evidence_kept({**data, "cases": [case]}, system) for case in cases]

    def peer_scores(peers: dict[str, compress_peers.Cut]) -> dict[str, list[float]]:
        return {
            label: scores(
                label,
                lambda query, documents, budget, cut=cut: cut(query, [d["text"] for d in documents], budget),
            )
            for label, cut in peers.items()
        }

    systems = {"ours": scores("ours", partial(ours, count, name == RANKED_SET, True))}
    if with_peers:
        systems |= peer_scores(compress_peers.simple_peers(UNITS[name], count))
        engines = compress_peers.headroom_engines(count, name in ("logqa", "cidiff"), name == "json")
        systems["headroom"] = max(peer_scores(engines).values(), key=fmean)
    yield name, systems
    if name == RANKED_SET:
        yield f"{name}, order alone", {"ours": scores("order alone", partial(ours, count, True, False))}
    if name == "xquad":
        groups = np.array([case["group"] for case in data["cases"]])
        for language in dict.fromkeys(groups):
            yield (
                f"{name}, {language}",
                {label: np.array(all_)[groups == language].tolist() for label, all_ in systems.items()},
            )
    if name in SHUFFLED_SETS:
        yield f"{name}, `ranked=True`", {"ours": scores("ranked", partial(ours, count, True, False))}


def recall_rows(name: str, data: DataSet, rules: ModuleType, with_peers: bool) -> Iterator[Row]:
    systems = recall_quality.SYSTEMS if with_peers else {"ours": recall_quality.SYSTEMS["ours"]}
    scores = {
        label: recall_quality.scores_of(build, data, rules)
        for label, build in tqdm(systems.items(), name, leave=False)
    }
    for measure in recall_quality.MEASURES:
        yield f"{name}, {measure}", {label: measures[measure] for label, measures in scores.items()}


def figure(scores: list[float]) -> str:
    """The mean, and half the width of its bootstrap interval over cases."""
    means = np.random.default_rng(0).choice(scores, (RESAMPLES, len(scores))).mean(axis=1)
    low, high = np.percentile(means, [2.5, 97.5])
    return f"{fmean(scores):.3f} ±{(high - low) / 2:.2f}"


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    for cells in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(cells), "|")
    print(flush=True)


def print_figures(rows: list[Row]) -> None:
    labels = list(rows[0][1])
    print_table(
        ["Set", *labels],
        [
            [name, *(figure(systems[label]) if label in systems else "" for label in labels)]
            for name, systems in rows
        ],
    )


def estimate_faults(sets: dict[str, DataSet]) -> list[str]:
    # LlamaIndex ships this vocabulary, so nothing is downloaded.
    os.environ["TIKTOKEN_CACHE_DIR"] = str(
        Path(llama_index.core.__file__).parent / "_static" / "tiktoken_cache"
    )
    encode = tiktoken.get_encoding("o200k_base").encode_ordinary
    rows, faults = [], []
    for name, data in sets.items():
        texts = {document["text"] for pool in data["pools"] for document in pool}
        ratios = np.array([estimate_tokens(text) / len(encode(text)) for text in texts if text])
        close, median = np.mean(ratios >= 1 - MAX_UNDERCOUNT), np.median(ratios)
        rows.append([name, f"{median:.2f}", f"{close:.1%}"])
        if close < MIN_SHARE_NOT_UNDER or median > MAX_MEDIAN_RATIO:
            faults.append(f"the token estimate is off on {name}")
    print_table(["Set", "Median estimate ÷ o200k_base", "Documents at most 10% under"], rows)
    return faults


def shortfalls(rows: list[Row]) -> Iterator[str]:
    stated = dict(re.findall(r"^\| ([^|]+) \| (\d\.\d{3}) ±", DOCS.read_text("utf-8"), re.MULTILINE))
    for name, systems in rows:
        measured = f"{fmean(systems['ours']):.3f}"
        if name not in stated:
            yield f"{name}: the docs state no figure"
        elif float(measured) < float(stated[name]):
            yield f"{name}: {measured} is below the {stated[name]} that the docs state"


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument(
        "--check", action="store_true", help="fail where a figure is below the documented one"
    )
    options = parser.parse_args()
    rules = load_rules(options.data)
    load = cache(lambda name: rules.load(name, options.data))
    rows: list[Row] = []
    for names, measure in ((UNITS, compress_rows), (recall_quality.SETS, recall_rows)):
        table = [row for name in names for row in measure(name, load(name), rules, not options.check)]
        print_figures(table)
        rows += table
    faults = estimate_faults({name: load(name) for name in UNITS})
    if options.check and (faults := [*faults, *shortfalls(rows)]):
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
