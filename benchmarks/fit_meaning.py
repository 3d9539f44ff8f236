"""Fits how a scorer is blended with the words, and the calibration behind `enough`.

    python benchmarks/fit_meaning.py --data DIR               write three tables in scoring/weights
    python benchmarks/fit_meaning.py --data DIR --leave-out   write nothing, and report

Run it after fit_weights.py, since these weights build on the words' chances. One set of weights serves all
scorers, so it is fitted on both models, and on a made-up scorer that is never wrong.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path
from statistics import fmean
from types import ModuleType
from typing import Any

import numpy as np
from evidence_sets import DOCUMENT_SETS, Run, runs
from fit_weights import Example, Table, example, fit, holders, patterns_of, related, write
from model_cache import Models, parser_with_cache, sample
from rules import load_rules
from tqdm import tqdm

from ctx_integrations.compression.enough import enough_features, within_reach
from ctx_integrations.compression.formats import parse
from ctx_integrations.compression.job import by_words
from ctx_integrations.compression.lookahead import Lookahead
from ctx_integrations.compression.meaning import MAX_UNITS, Blend, blend_meaning
from ctx_integrations.compression.order import Offer, Place
from ctx_integrations.compression.scoring.model import Model, models
from ctx_integrations.compression.scoring.scorer import Scorer
from ctx_integrations.compression.view import View
from ctx_integrations.lexical.query import Query

Case = dict[str, Any]
Examples = dict[str, list[Example]]

ALL = 10_000
# For each scorer, the sets that it is fitted on, and how many cases of each.
FITTED = {
    "cross_encoder": {"chunks": ALL, "hotpotqa": 40, "nq": 25},
    "embeddings": dict.fromkeys((*DOCUMENT_SETS, "hotpotqa"), ALL) | {"nq": 50, "logqa": 50},
    "never_wrong": dict.fromkeys(("privacyqa", "qasper", "contractnli", "logqa"), 15),
}
CALIBRATED = (
    "chunks",
    *DOCUMENT_SETS,
    "hotpotqa",
    "nq",
    "xquad",
    "logqa",
    "wtq_table",
    "logchunks",
    "android",
)
CALIBRATED_CASES = 100
# The words' weights were fitted on these same cases, so the fit trusts them too much beside the scorer.
# With 1, a plain paraphrase in a short text loses to sentences that the scorer rates lower.
UNIT_TRUST = 1.8
CHARS_PER_TOKEN = 4.5
# `enough` is for budgets with room to spare, which those of the passage sets are not.
LARGE_BUDGET = 1024

parsed = lru_cache(64)(lambda text: parse(View.of(text)))


def start(run: Run, case: Case) -> tuple[Lookahead, list[Place], dict[int, None]]:
    passages = run.passages(case)
    places = [Place(parsed(one.text), number) for number, one in enumerate(passages) if one.text.strip()]
    places = [place for place in places if place.region.size]
    return (
        by_words(places, passages, Query(case["query"]), run.ranked),
        places,
        dict.fromkeys(range(len(passages))),
    )


def evidence_in(offers: list[Offer], case: Case) -> list[np.ndarray]:
    """For each piece of evidence, the offers that hold it."""

    def position(place: Place, unit: int) -> tuple[int, ...]:
        return (*position(place.parent, place.unit), unit) if place.parent else (place.passage, unit)

    in_order = sorted(
        range(len(offers)), key=lambda number: position(offers[number].place, offers[number].unit)
    )
    texts = [
        offer.place.region.text_of(offer.unit) if offer.unit >= 0 else offer.place.region.text
        for offer in map(offers.__getitem__, in_order)
    ]
    sizes = np.array([len(text) + 1 for text in texts], int)
    pieces = holders(patterns_of(case), " ".join(texts), sizes.cumsum() - sizes, sizes.cumsum() - 1)
    return [np.array(in_order)[piece] for piece in pieces]


def scorer_for(name: str, case: Case, cached: Models) -> Scorer:
    if name != "never_wrong":
        return getattr(cached, name)
    patterns = patterns_of(case)
    return lambda _, texts: [any(pattern.search(text) for pattern in patterns) for text in texts]


def blend_example(run: Run, case: Case, scorer: Scorer, with_units: bool) -> Example | None:
    blend = Blend(*start(run, case))
    features = blend.read_stretches(scorer)
    if not blend.offers:
        return None
    likely = features["words"] + features["stretch_rank"]
    if with_units:
        shortlist = blend.shortlist(features, MAX_UNITS)
        features |= blend.unit_features(shortlist, blend.read_units(scorer, shortlist))
        likely += features["unit_rank"]
    return example(np.arange(len(blend.offers)), features, evidence_in(blend.offers, case), likely)


def enough_example(run: Run, case: Case, scorer: Scorer | None) -> Example | None:
    order, places, titles = start(run, case)
    if scorer:
        blend_meaning(order, places, titles, scorer, None)
    budget = max(case["budget"], LARGE_BUDGET * (len(places) > 1))
    offers = within_reach(order, budget * CHARS_PER_TOKEN)
    if not offers:
        return None
    features = enough_features(offers)
    return example(np.arange(len(offers)), features, evidence_in(offers, case), features["early"])


def fitted_runs(rules: ModuleType, folder: Path) -> Iterator[tuple[str, Run]]:
    for scorer, sets in FITTED.items():
        for name, count in sets.items():
            yield scorer, sample(next(runs(rules, folder, (name,))), count)


def examples_of(label: str, run: Run, make: Callable[[Case], Example | None]) -> Examples:
    return {label: list(filter(None, map(make, tqdm(run.data["cases"], label, leave=False, disable=None))))}


def blend_examples(all_runs: list[tuple[str, Run]], cached: Models, with_units: bool) -> Examples:
    examples: Examples = {}
    for scorer, run in all_runs:

        def make(case: Case, scorer: str = scorer, run: Run = run) -> Example | None:
            return blend_example(run, case, scorer_for(scorer, case, cached), with_units)

        examples |= examples_of(f"{scorer}, {run.name}", run, make)
    return examples


def enough_examples(rules: ModuleType, folder: Path) -> Examples:
    examples: Examples = {}
    for name in CALIBRATED:
        run = sample(next(runs(rules, folder, (name,))), CALIBRATED_CASES)
        examples |= examples_of(f"words, {name}", run, lambda case, run=run: enough_example(run, case, None))
    return examples


def use(name: str, examples: Examples, without: set[str] = frozenset()) -> Table:
    table = fit(
        name, {label: found for label, found in examples.items() if label.split(", ")[1] not in without}
    )
    table |= {
        key: [round(UNIT_TRUST * weight, 3) for weight in row]
        for key, row in table.items()
        if key.startswith("unit_")
    }
    models()[name] = Model.of(table)
    return table


def report(all_runs: list[tuple[str, Run]], cached: Models, rules: ModuleType) -> None:
    """The shortlist keeps its weights, so that the models need not run again."""
    examples, fitted = blend_examples(all_runs, cached, True), models()["meaning"]

    def figure(run: Run, scorer: Scorer) -> float:
        cases = run.data["cases"]
        return fmean(
            run.score(rules, case, run.output(case, rules.count_tokens, scorer=scorer)) for case in cases
        )

    print("| Set | Scorer | Fitted on all | Left out |\n|---|---|---|---|")
    for scorer, run in all_runs:
        if scorer != "never_wrong":
            seen = figure(run, getattr(cached, scorer))
            use("meaning", examples, related(run.name))
            unseen = figure(run, getattr(cached, scorer))
            print(
                f"| {run.name} | {scorer} | {seen:.3f} | {unseen:.3f} |",
                flush=True,
            )
            models()["meaning"] = fitted


def main() -> None:
    parser = parser_with_cache(__doc__)
    parser.add_argument("--leave-out", action="store_true", help="report each set with that set left out")
    options = parser.parse_args()
    rules, cached = load_rules(options.data), Models(options.data, options.cache)
    all_runs = list(fitted_runs(rules, options.data))
    if options.leave_out:
        report(all_runs, cached, rules)
        return
    write({"stretches": use("stretches", blend_examples(all_runs, cached, False))})
    write({"meaning": use("meaning", blend_examples(all_runs, cached, True))})
    write({"enough": use("enough", enough_examples(rules, options.data))})


if __name__ == "__main__":
    main()
