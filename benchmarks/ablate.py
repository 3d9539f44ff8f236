"""Switches each rule off in turn, and reports how the figures move. A rule that moves none has no claim to
stay.

python benchmarks/ablate.py --data DIR              the rules of compression
python benchmarks/ablate.py --data DIR --features   each fitted feature, held at its mean
python benchmarks/ablate.py --data DIR --recall     the rules of recall

What keeps a cut faithful, such as a row's header, is no rule in this sense: it costs evidence, and tests hold
it.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from statistics import fmean
from types import ModuleType
from typing import Any
from unittest.mock import patch

import numpy as np
import recall_ablation
from evidence_sets import Run, runs
from fit_weights import all_examples, by_model, figure, mean_loss
from rules import load_rules, parser_with_data

from ctx_integrations.compression import order, select, shortlist
from ctx_integrations.compression.formats import log, markdown, prose, table, typeset
from ctx_integrations.compression.region import Genre
from ctx_integrations.compression.scoring import duplicates, framing, intent, matches, structured
from ctx_integrations.compression.scoring import prose as prose_scoring
from ctx_integrations.compression.scoring.model import models

PROSE = ("chunks", "contractnli", "qasper", "financebench", "nq_vector")
LOGS = ("logchunks", "cidiff", "logqa")
CODE = ("cosqa", "android")
TABLES = ("wtq_table", "tatqa", "financebench")


def nothing(*_: Any) -> list[int]:
    return []


def unchanged(query: Any) -> Any:
    return query


RULES: dict[str, tuple[AbstractContextManager[Any], tuple[str, ...]]] = {
    "framing words count less": (patch.object(framing, "_WEIGHT", 1.0), PROSE),
    "a unit's cost has an overhead": (patch.dict(order._OVERHEAD_CHARS, {Genre.PROSE: 1}), PROSE),
    "smaller units fill in": (patch.object(select, "_MAX_MISSES", 1), PROSE),
    "the first hit gets a share of the doubt": (
        patch.object(prose_scoring, "_FIRST_SHARE_OF_DOUBT", 0.0),
        PROSE,
    ),
    "a shared sentence is kept once": (
        patch.object(duplicates.Duplicates, "is_repeat", lambda *_: False),
        PROSE,
    ),
    "a lead-in or a question brings what follows": (patch.object(prose.Prose, "companions", nothing), PROSE),
    "lines with no mark can be titles": (
        patch.object(typeset.Typeset, "title_level", lambda *_: 0),
        ("emanual", *PROSE),
    ),
    "a glance tells plain prose": (patch.object(markdown, "is_plainly_prose", lambda _: False), PROSE),
    "only promising passages are parsed at once": (
        patch.object(shortlist, "_PARSED_CHARS", 10**9),
        ("financebench", "mmlongbench"),
    ),
    "a row brings its total": (patch.object(table.Table, "companions", nothing), TABLES),
    "a question can ask for an extreme or a neighbour": (
        patch.object(intent, "wishes", lambda _: set()),
        TABLES,
    ),
    "a line brings its trace or its record": (patch.object(log.Log, "companions", nothing), LOGS),
    "equal lines are kept once": (patch.object(log.Log, "gist", lambda *_: None), LOGS),
    "signs above a bad exit always count": (patch.object(structured, "plain_chances", lambda _: 0.0), LOGS),
    "a question of framing words is no search": (patch.object(intent, "names_nothing", nothing), LOGS),
    "totals and a first line always stay": (patch.object(log.Log, "group", nothing), LOGS),
    "a linter's finding is a failure": (patch.object(log, "_DIAGNOSTIC_STRENGTH", 0.0), LOGS),
    "a passed test reports no failure": (patch.object(log, "reports_success", lambda _: False), LOGS),
    "rare lines stand out": (patch.object(log, "_RARE", log._FIRST_OF_WORDING), LOGS),
    "the last lines stand out": (patch.object(log, "_TAIL_LINES", 0), LOGS),
    "odd numbers stand out": (patch.object(log, "odd_numbers", lambda *_: 0.0), LOGS),
    "odd rows stand out": (patch.object(structured, "oddness", lambda _: 0.0), TABLES),
    "a definition that is named comes first": (patch.object(structured, "_NAMED_SHARE", 0.0), CODE),
    "a header's terms speak for what is under it": (patch.object(matches, "_INHERITED_SHARE", 0.0), CODE),
    "code has synonyms, framing words and parts of names": (
        patch.object(intent, "for_code", unchanged),
        CODE,
    ),
}


def rule_rows(all_runs: list[Run], rules: ModuleType) -> Iterator[tuple[str, dict[str, float]]]:
    own = {run.label: run for run in all_runs}
    usual: dict[str, float] = {}
    for rule, (switched_off, names) in RULES.items():
        usual |= {name: figure(own[name], rules) for name in names if name not in usual}
        with switched_off:
            yield rule, {name: figure(own[name], rules) - usual[name] for name in names}


def feature_rows(all_runs: list[Run]) -> Iterator[tuple[str, dict[str, float]]]:
    """How much each model's loss rises without a feature."""
    for name, by_run in by_model(all_examples(all_runs)).items():
        model, loss = models()[name], mean_loss(by_run)
        examples = [one for found in by_run.values() for one in found]
        features = dict(
            zip(examples[0].names, np.concatenate([one.features for one in examples]).T, strict=True)
        )
        usual = loss(model.logits(features))[0]
        flat = {feature: np.full(len(values), fmean(values)) for feature, values in features.items()}
        yield (
            name,
            {
                feature: loss(model.logits(features | {feature: flat[feature]}))[0] - usual
                for feature in model.names
            },
        )


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--features", action="store_true")
    parser.add_argument("--recall", action="store_true")
    options = parser.parse_args()
    rules = load_rules(options.data)
    if options.recall:
        rows = recall_ablation.rows(rules, options.data)
    else:
        all_runs = list(runs(rules, options.data))
        rows = feature_rows(all_runs) if options.features else rule_rows(all_runs, rules)
    for rule, moves in rows:
        print(f"{rule}:", ", ".join(f"{name} {move:+.3f}" for name, move in moves.items()), flush=True)


if __name__ == "__main__":
    main()
