"""Fits the weights of compression, and reports each set's figure with that set left out of the fit.

python benchmarks/fit_weights.py --data DIR               write the tables in scoring/weights
python benchmarks/fit_weights.py --data DIR --leave-out   write nothing, and report

A model learns to give the units that hold a case's evidence as much of the chance as it can. Every set counts
alike.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from statistics import fmean
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from evidence_sets import DOCUMENT_SETS, Run, runs
from rules import load_rules, parser_with_data
from scipy.optimize import minimize
from tqdm import tqdm

from ctx_integrations.compression import scoring
from ctx_integrations.compression.formats import parse
from ctx_integrations.compression.region import WHOLE, Genre, Region, Role
from ctx_integrations.compression.scoring.failure_features import failure_features
from ctx_integrations.compression.scoring.intent import asks_about_failure
from ctx_integrations.compression.scoring.model import Features, Model, models
from ctx_integrations.compression.scoring.outline import Outline
from ctx_integrations.compression.scoring.prose_features import prose_features
from ctx_integrations.compression.scoring.structured import match_features
from ctx_integrations.compression.shortlist import parse_passages
from ctx_integrations.compression.view import View
from ctx_integrations.lexical.needles import Query

WEIGHTS = Path(scoring.__file__).with_name("weights")
HIDDEN = {"prose": 8, "meaning": 6, "failures": 4}
# Fitted on half of the documents and tried on the others, prose kept 0.01 less with a third of this decay.
DECAY = {"prose": 1.2e-3, "meaning": 7e-4, "failures": 3e-3}
LINEAR_DECAY = 3e-3
# Fits from different starts differ by about 0.02 on a set, and their mean is steadier.
STARTS = {"prose": 3, "meaning": 3}
ITERATIONS = 250
# Of the units without evidence, the likeliest are all kept, and a sample stands for the others.
LIKELIEST, SAMPLED = 30, 25
# A set with few cases counts for less, and so does a list that is wrongly said to be ranked.
FULL_SET_CASES = 150
RUN_WEIGHTS = {
    "`ranked=True`": 0.25,
    "hotpotqa": 2.0,
    "nq_vector": 2.5,
    "no titles": 1.5,
    "chunks": 3.0,
    "lookups": 0.06,
}
LOOKUPS = 100

# More of any other feature can only raise a unit's chance, so that a better match never makes a unit worse.
_EITHER_WAY = """
best_anywhere query_size paragraph_size length asks is_fragment is_item is_record is_table is_inset
is_unread lead_of_first is_labelled labelled_share is_one_text opens_paragraph opens_passage
opens_section in_best_passage agreed_rank scored_rank repeat distance
failures_before failures_after is_exit to_exit after_exit like_lines
is_indented
"""
EITHER_WAY = frozenset(_EITHER_WAY.split())

Table = dict[str, list[float]]


class Example(NamedTuple):
    names: tuple[str, ...]
    features: np.ndarray  # units by features
    offsets: np.ndarray  # the log of how many units each stands for
    pieces: list[np.ndarray]  # for each piece of evidence, the units that hold it


def patterns_of(case: dict[str, Any]) -> list[re.Pattern[str]]:
    def pattern(form: str) -> str:
        return r"\s+".join(map(re.escape, re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", form).split()))

    return [
        re.compile("|".join(filter(None, map(pattern, forms))) or "$^", re.IGNORECASE)
        for forms in case["evidence"]
    ]


def holders(
    patterns: list[re.Pattern[str]], text: str, starts: np.ndarray, ends: np.ndarray
) -> list[np.ndarray]:
    """Any one place of a piece will do. Where the piece runs over several units, each of them is needed."""
    pieces = []
    for pattern in patterns:
        found = [
            np.arange(ends.searchsorted(m.start(), "right"), starts.searchsorted(m.end()))
            for m in pattern.finditer(text)
        ]
        found = [units for units in found if len(units)]
        if single := [units for units in found if len(units) == 1]:
            pieces.append(np.unique(single))
        elif found:
            pieces += list(found[0][:8, None])
    return pieces


def example(
    units: np.ndarray, features: Features, pieces: list[np.ndarray], likely: np.ndarray
) -> Example | None:
    pieces = [held for piece in pieces if len(held := np.flatnonzero(np.isin(units, piece)))]
    if not pieces or len(units) < 2:
        return None
    is_kept = np.zeros(len(units), bool)
    is_kept[np.concatenate([*pieces, np.argsort(-likely, kind="stable")[:LIKELIEST]])] = True
    others = np.flatnonzero(~is_kept)
    sample = np.random.default_rng(len(units)).permutation(others)[:SAMPLED]
    offsets = np.zeros(len(units))
    offsets[sample], is_kept[sample] = np.log(max(len(others), 1) / max(len(sample), 1)), True
    kept = np.flatnonzero(is_kept)
    table = np.array([values[kept] for values in features.values()], np.float32).T
    return Example(tuple(features), table, offsets[kept], [kept.searchsorted(piece) for piece in pieces])


def examples_in(
    regions: list[Region],
    query: Query,
    patterns: list[re.Pattern[str]],
    scores: list[float | None] | None = None,
) -> Iterator[tuple[str, Example | None]]:
    """For each region on the way down to the evidence: its model's name, and what that should learn."""
    if len(regions) > 1 or regions[0].genre is Genre.PROSE:
        outline = Outline(regions, [None] * len(regions))
        features = prose_features(outline, query, scores)
        pieces = holders(patterns, outline.text, outline.starts, outline.ends)
        # Evidence in a heading comes with any unit under it.
        pieces = [
            np.union1d(
                piece, np.flatnonzero(np.isin(outline.parents, piece[outline.roles[piece] >= Role.HEADING]))
            )
            for piece in pieces
        ]
        units = np.flatnonzero(outline.roles < Role.ASIDE)
        likely = features["window"] + features["paragraph_bm25"] + features["rank"] / 4
        yield (
            "prose",
            example(units, {name: values[units] for name, values in features.items()}, pieces, likely[units]),
        )
        inside = {
            (outline.passages.item(unit), outline.units.item(unit)) for piece in pieces for unit in piece
        }
        for passage, unit in sorted(inside):
            region = regions[passage]
            if unit == WHOLE or region.opens(unit):
                yield from examples_in([region if unit == WHOLE else region.inner(unit)], query, patterns)
        return
    (region,) = regions
    pieces = holders(patterns, region.text, region.starts, region.ends)
    if region.repeats is not None and asks_about_failure(query):
        units, features = failure_features(region)
        yield (
            "failures",
            example(units, features, pieces, features["sign"] + features["around"] - features["to_exit"] / 9),
        )
    else:
        name, _, units, features = match_features(region, query)
        yield name, example(units, features, pieces, features["match"])


def lookups(run: Run) -> Run:
    """Questions that nobody labelled: a rare word or two of a text, whose sentence is the evidence.

    The sets have few such queries, and without them a lone match could lose to its neighbour.
    """
    random = np.random.default_rng(0)
    pools, cases = [], []
    for number in random.integers(len(run.data["pools"]), size=LOOKUPS):
        pool = run.data["pools"][number]
        if len(pool) == 1 or random.random() < 0.5:  # an excerpt, of a few sentences up to a few pages
            text, chars = pool[random.integers(len(pool))]["text"], int(2 ** random.uniform(8, 13))
            start = random.integers(max(len(text) - chars, 1))
            pool = [{"text": text[start : start + chars]}]
        text = "\n".join(document["text"] for document in pool)
        rare = list(re.finditer(r"(?<= )[A-Za-z]{4,}(?=[ .,])", text))
        rare = [rare[place] for place in random.permutation(len(rare))[:40]]
        for word in [word for word in rare if text.lower().count(word[0][:5].lower()) == 1][:1]:
            other = re.search(r"[a-z]{4,}", text[word.end() : word.end() + 30].partition(".")[0])
            query = f"{word[0]} {other[0]}" if other and random.random() < 0.4 else word[0]
            if Query(word[0]).terms:
                cases.append({"pool": len(pools), "query": query, "evidence": [[word[0]]]})
                pools.append(pool)
    return Run(f"{run.name}, lookups", run.name, {"pools": pools, "cases": cases}, run.ranked)


def all_examples(all_runs: list[Run]) -> dict[str, dict[str, list[Example]]]:
    made_up = [lookups(run) for run in all_runs if run.label in ("chunks", "hotpotqa", "nq", *DOCUMENT_SETS)]
    return {run.label: examples_of(run) for run in (*all_runs, *made_up)}


def examples_of(run: Run) -> dict[str, list[Example]]:
    parsed = lru_cache(64)(lambda text: parse(View.of(text)))
    found = defaultdict(list)
    for case in tqdm(run.data["cases"], run.label, leave=False, disable=None):
        passages = [passage for passage in run.passages(case) if passage.text.strip()]
        scores = [passage.score for passage in passages] if run.ranked else None
        is_one = len(passages) == 1
        regions = (
            [parsed(passages[0].text)]
            if is_one
            else [*parse_passages(passages, Query(case["query"]), None, run.ranked).values()]
        )
        for name, one in examples_in(regions, Query(case["query"]), patterns_of(case), scores):
            found[name] += [one] if one else []
    return found


def fit(name: str, by_run: dict[str, list[Example]], without: Iterable[str] = ()) -> Table:
    """`without` names features to leave out."""
    examples = [one for found in by_run.values() for one in found]
    used = [place for place, feature in enumerate(examples[0].names) if feature not in without]
    table = np.concatenate([one.features for one in examples])[:, used]
    mean, spread = table.mean(axis=0), np.maximum(table.std(axis=0), 0.1)
    table = (table - mean) / spread
    hidden, decay = HIDDEN.get(name, 0), DECAY.get(name, LINEAR_DECAY)
    split = len(used) * (1 + hidden)
    loss_of = mean_loss(by_run)

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights, bias, output = (part.astype(np.float32) for part in np.split(flat, [split, split + hidden]))
        sums = table @ weights.reshape(len(used), -1)
        inner = np.tanh(sums[:, 1:] + bias)
        value, slope = loss_of(sums[:, 0] + inner @ output)
        inner_slope = (1 - inner * inner) * output * slope[:, None]
        gradient = [
            (table.T @ np.column_stack([slope, inner_slope])).ravel(),
            inner_slope.sum(axis=0),
            slope @ inner,
        ]
        return value + decay * flat @ flat, np.concatenate(gradient) + 2 * decay * flat

    is_rising = np.repeat([examples[0].names[place] not in EITHER_WAY for place in used], 1 + hidden)
    bounds = [(0 if rising else None, None) for rising in (*is_rising, *[False] * hidden, *[True] * hidden)]
    starts = np.abs(np.random.default_rng(0).normal(0, 0.1, (STARTS.get(name, 1), len(bounds))))
    options = {"maxiter": ITERATIONS}
    fits = np.array(
        [
            minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
            for start in starts
        ]
    )
    # The mean of several fits is one model that has the hidden sums of them all.
    each_weights = fits[:, :split].reshape(len(fits), len(used), -1) / spread[:, None]
    weights = np.column_stack([each_weights[:, :, 0].mean(axis=0), *each_weights[:, :, 1:]])
    rows = {examples[0].names[place]: row for place, row in zip(used, weights, strict=True)}
    rows["bias"] = fits[:, split : split + hidden].ravel() - mean @ weights[:, 1:]
    rows["output"] = fits[:, split + hidden :].ravel() / len(fits)
    return {key: row.round(3).tolist() for key, row in rows.items()}


def run_weight(label: str) -> float:
    return next((weight for ending, weight in RUN_WEIGHTS.items() if label.endswith(ending)), 1.0)


def mean_loss(by_run: dict[str, list[Example]]) -> Callable[[np.ndarray], tuple[float, np.ndarray]]:
    """The mean of minus the log of each piece's chance, and its slope by each unit's logit."""
    examples = [one for found in by_run.values() for one in found]
    each = [run_weight(label) / max(len(found), FULL_SET_CASES) for label, found in by_run.items()]
    worth = np.repeat(each, list(map(len, by_run.values())))
    worth /= worth.sum()
    sizes = np.array([len(one.offsets) for one in examples])
    firsts = np.append(0, sizes.cumsum()[:-1])
    offsets = np.concatenate([one.offsets for one in examples])
    pieces = [piece + first for one, first in zip(examples, firsts, strict=True) for piece in one.pieces]
    counts = np.array([len(one.pieces) for one in examples])
    piece_worth = (worth / counts).repeat(counts)
    held, piece_of = np.concatenate(pieces), np.arange(len(pieces)).repeat(list(map(len, pieces)))

    def loss(logits: np.ndarray) -> tuple[float, np.ndarray]:
        logits = logits + offsets
        odds = np.exp(logits - np.maximum.reduceat(logits, firsts).repeat(sizes))
        chances = odds / np.add.reduceat(odds, firsts).repeat(sizes)
        of_pieces = np.bincount(piece_of, chances[held]) + 1e-30
        pull = np.bincount(held, (piece_worth / of_pieces)[piece_of] * chances[held], len(logits))
        return -piece_worth @ np.log(of_pieces), (chances * worth.repeat(sizes) - pull).astype(np.float32)

    return loss


def by_model(examples: dict[str, dict[str, list[Example]]]) -> dict[str, dict[str, list[Example]]]:
    names = sorted({name for found in examples.values() for name in found})
    return {
        name: {label: found[name] for label, found in examples.items() if found.get(name)} for name in names
    }


def write(tables: dict[str, Table]) -> None:
    for name, table in tables.items():
        rows = ",\n".join(f"  {json.dumps(feature)}: {json.dumps(row)}" for feature, row in table.items())
        (WEIGHTS / f"{name}.json").write_text(f"{{\n{rows}\n}}\n")


def figure(run: Run, rules: ModuleType) -> float:
    return fmean(run.score(rules, case, run.output(case, rules.count_tokens)) for case in run.data["cases"])


def related(name: str) -> set[str]:
    """Sets that share documents or questions are left out together."""
    if name == "chunks":
        return {name}
    return (
        {name, "chunks"}
        if name in DOCUMENT_SETS
        else {"nq", "nq_vector"}
        if name.startswith("nq")
        else {name}
    )


def report(all_runs: list[Run], examples: dict[str, dict[str, list[Example]]], rules: ModuleType) -> None:
    fitted = dict(models())
    print("| Set | Fitted on all | Left out |\n|---|---|---|")
    for name in dict.fromkeys(run.name for run in all_runs):
        own = [run for run in all_runs if run.name == name]
        with_all = [figure(run, rules) for run in own]
        gone = {label for label in examples if label.partition(",")[0] in related(name)}
        others = by_model({label: found for label, found in examples.items() if label not in gone})
        for model in {
            model for run in own for model, found in examples[run.label].items() if found
        } & others.keys():
            models()[model] = Model.of(fit(model, others[model]))
        for run, seen in zip(own, with_all, strict=True):
            print(f"| {run.label} | {seen:.3f} | {figure(run, rules):.3f} |", flush=True)
        models().update(fitted)


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--leave-out", action="store_true", help="report each set with that set left out")
    options = parser.parse_args()
    rules = load_rules(options.data)
    all_runs = list(runs(rules, options.data))
    examples = all_examples(all_runs)
    if options.leave_out:
        report(all_runs, examples, rules)
    else:
        write({name: fit(name, found) for name, found in by_model(examples).items()})


if __name__ == "__main__":
    main()
