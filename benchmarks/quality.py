"""How much of the answer each system keeps or recalls, as Markdown tables with 95% intervals.

python benchmarks/quality.py --data DIR           the product beside its peers
python benchmarks/quality.py --data DIR --check   the product alone, against docs/benchmarks.md
"""

import os
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from statistics import fmean
from types import ModuleType
from typing import Any

import audit
import compress_peers
import llama_index.core
import numpy as np
import recall_quality
import tiktoken
from evidence_sets import DOCUMENT_SETS, PASSAGE_SETS, TABLE_AND_TOOL_SETS, Run, runs
from rules import load_rules, parser_with_data
from tqdm import tqdm

from ctx_integrations import estimate_tokens
from ctx_integrations.evaluation.results import Outcome

DOCS = Path(__file__).parent.parent / "docs" / "benchmarks.md"
LINE_SETS = ("logqa", "cidiff", "json", "logchunks", "wtq_table", "android")
AUDITED_SETS = ("chunks", *DOCUMENT_SETS, "wtq_table", "wtq_html")
MIN_SHARE_HELD_AT_TWICE = 0.98
# Another processor rounds otherwise, which can turn a tie.
TOLERANCE = 0.005
RESAMPLES = 2000
MAX_UNDERCOUNT = 0.1
MIN_SHARE_NOT_UNDER = 0.95
MAX_MEDIAN_RATIO = 1.25

DataSet = dict[str, Any]
# A row's name, and each system's score for each case.
Row = tuple[str, dict[str, list[float]]]


def peer_scores(run: Run, rules: ModuleType) -> dict[str, list[float]]:
    count, cases = rules.count_tokens, run.cases()

    def scores(cut: compress_peers.Cut) -> list[float]:
        outputs = (
            cut(case.query, [passage.text for passage in case.passages], case.budget) for case in cases
        )
        return [run.score(rules, *pair) for pair in zip(run.data["cases"], outputs, strict=True)]

    unit = "functions" if run.name == "cosqa" else "lines" if run.name in LINE_SETS else "sentences"
    peers = compress_peers.simple_peers(unit, count)
    if run.name not in PASSAGE_SETS:
        chunks = partial(compress_peers.by_chunk, count)
        peers = {
            "head": peers["head"],
            "tail": peers["tail"],
            "bm25s": peers["bm25s"],
            "bm25s, chunks": chunks,
        }
    systems = {label: scores(cut) for label, cut in tqdm(peers.items(), run.label, leave=False, disable=None)}
    if run.name in PASSAGE_SETS:
        engines = compress_peers.headroom_engines(count, run.name in ("logqa", "cidiff"), run.name == "json")
        systems["headroom"] = max(map(scores, engines.values()), key=fmean)
    return systems


def compress_rows(run: Run, outcomes: list[Outcome], rules: ModuleType, with_peers: bool) -> Iterator[Row]:
    systems = {"ours": [outcome.evidence for outcome in outcomes]}
    if with_peers and run.label == run.name:
        systems |= peer_scores(run, rules)
    yield run.label, systems
    if run.label == "xquad":
        groups = np.array([case["group"] for case in run.data["cases"]])
        for language in dict.fromkeys(groups):
            yield (
                f"xquad, {language}",
                {label: np.array(all_)[groups == language].tolist() for label, all_ in systems.items()},
            )


def audited(run: Run, outcomes: list[Outcome], rules: ModuleType) -> Counter[str]:
    found = sum((audit.faults(outcome, rules.count_tokens) for outcome in outcomes), Counter())
    doubled = run.outcomes(rules.count_tokens, times=2)
    held = sum(
        set(larger.missing) <= set(smaller.missing) for smaller, larger in zip(outcomes, doubled, strict=True)
    )
    return found + Counter({"cases": len(outcomes), "held at twice the budget": held})


def audit_faults(found: Counter[str]) -> list[str]:
    columns = ["cases", *audit.FAULTS, "held at twice the budget"]
    print_table([name.capitalize() for name in columns], [[f"{found[name]:,}" for name in columns]])
    faults = [f"{found[name]} {name}" for name in audit.FAULTS if found[name]]
    if found["held at twice the budget"] < MIN_SHARE_HELD_AT_TWICE * found["cases"]:
        faults.append("twice the budget loses too much of what was kept")
    return faults


def mean_row(rows: list[Row]) -> Row:
    """Over the ten document sets, each counting as one case."""
    ten = [systems for name, systems in rows if name in DOCUMENT_SETS]
    return "mean of these ten", {label: [fmean(systems[label]) for systems in ten] for label in ten[0]}


def recall_rows(name: str, data: DataSet, rules: ModuleType, with_peers: bool) -> Iterator[Row]:
    systems = recall_quality.SYSTEMS if with_peers else {"ours": recall_quality.SYSTEMS["ours"]}
    scores = {
        label: recall_quality.scores_of(build, data, rules)
        for label, build in tqdm(systems.items(), name, leave=False)
    }
    for measure in recall_quality.MEASURES:
        yield f"{name}, {measure}", {label: measures[measure] for label, measures in scores.items()}
    if name == "longmemeval":
        respelled = recall_quality.scores_of(
            systems["ours"], recall_quality.with_bracketed_speakers(data), rules
        )
        yield f"{name} with `[user]`, recall@10", {"ours": respelled["recall@10"]}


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
        elif float(measured) < float(stated[name]) - TOLERANCE:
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
    found: Counter[str] = Counter()
    for names in (("chunks", *DOCUMENT_SETS), TABLE_AND_TOOL_SETS, PASSAGE_SETS):
        table: list[Row] = []
        for run in runs(rules, options.data, names):
            outcomes = run.outcomes(rules.count_tokens)
            table += compress_rows(run, outcomes, rules, not options.check)
            if run.name in AUDITED_SETS:
                found += audited(run, outcomes, rules)
        table += [mean_row(table)] if "chunks" in names else []
        print_figures(table)
        rows += table
    faults = audit_faults(found)
    table = [
        row for name in recall_quality.SETS for row in recall_rows(name, load(name), rules, not options.check)
    ]
    print_figures(table)
    rows += table
    faults += estimate_faults({name: load(name) for name in PASSAGE_SETS})
    if options.check and (faults := [*faults, *shortfalls(rows)]):
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
