"""What a `scorer` and `enough` gain, with all-MiniLM-L6-v2 and ms-marco-MiniLM-L6-v2.

    python benchmarks/meaning.py --data DIR [--cache DIR] [--cases N] [scorer] [enough] [time] [recall]

The first run takes about an hour on one core, and later ones some minutes. `--cases` takes a seeded sample of
hotpotqa, nq, xquad and logqa for the cross-encoder. It exits with an error if a figure misses its floor.
"""

import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import fmean
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import recall_meaning
from compress_peers import head
from evidence_sets import DOCUMENT_SETS, Run, runs
from model_cache import Models, parser_with_cache, sample
from rules import load_rules

PASSAGE_SETS = ("hotpotqa", "nq", "xquad", "logqa")
ENOUGH = 0.9
LARGE_BUDGET = 1024
TIMED_CASES = 3

Case = dict[str, Any]


class Row(NamedTuple):
    measure: str
    compared: float
    ours: float
    floor: float | None = None
    ceiling: float | None = None

    @property
    def misses(self) -> bool:
        is_low = self.floor is not None and self.ours < self.floor
        return is_low or (self.ceiling is not None and self.ours > self.ceiling)

    def __str__(self) -> str:
        limit = (
            f"≥ {self.floor:.3f}" if self.floor is not None else f"≤ {self.ceiling}" if self.ceiling else ""
        )
        return f"| {self.measure} | {self.compared:.3f} | {self.ours:.3f} | {limit} |"


class Measured(NamedTuple):
    kept: float
    tokens: float


class Bench:
    def __init__(self, folder: Path, models: Models, cases: int) -> None:
        self.folder, self.rules, self.models, self.cases = folder, load_rules(folder), models, cases

    def run(self, name: str) -> Run:
        return next(runs(self.rules, self.folder, (name,)))

    def measure(self, run: Run, budget: int | None = None, **settings: Any) -> Measured:
        cases = [case | {"budget": budget or case["budget"]} for case in run.data["cases"]]
        outputs = [run.output(case, self.rules.count_tokens, **settings) for case in cases]
        kept = fmean(map(partial(run.score, self.rules), cases, outputs))
        return Measured(kept, fmean(map(self.rules.count_tokens, outputs)))

    def reranked(self, run: Run, case: Case) -> str:
        """The peer: the cross-encoder orders the chunks, and the list is cut off at the budget."""
        texts = [passage.text for passage in run.passages(case)]
        order = np.argsort(-np.array(self.models.cross_encoder(case["query"], texts)), kind="stable")
        return head("\n\n".join(texts[number] for number in order), case["budget"], self.rules.count_tokens)

    def scorer(self) -> Iterator[Row]:
        chunks, models = self.run("chunks"), self.models
        words, ours = self.measure(chunks).kept, self.measure(chunks, scorer=models.cross_encoder).kept
        peer = fmean(
            chunks.score(self.rules, case, self.reranked(chunks, case)) for case in chunks.data["cases"]
        )
        yield Row("chunks, cross-encoder, against words", words, ours, words + 0.02)
        yield Row("chunks, cross-encoder, against reranking with it", peer, ours, peer + 0.04)
        documents = []
        for run in map(self.run, DOCUMENT_SETS):
            figures = self.measure(run).kept, self.measure(run, scorer=models.embeddings).kept
            documents.append(figures)
            yield Row(f"{run.name}, embeddings", *figures)
        words, ours = map(fmean, zip(*documents, strict=True))
        yield Row("mean of the ten, embeddings", words, ours, words + 0.03)
        for whole in map(self.run, PASSAGE_SETS):
            for name, run in (("embeddings", whole), ("cross_encoder", sample(whole, self.cases))):
                words, ours = self.measure(run).kept, self.measure(run, scorer=getattr(models, name)).kept
                yield Row(f"{run.name}, {name}, {len(run.data['cases'])} cases", words, ours, words - 0.015)

    def enough(self) -> Iterator[Row]:
        nq, chunks = self.run("nq"), self.run("chunks")
        full, early = self.measure(nq, LARGE_BUDGET), self.measure(nq, LARGE_BUDGET, enough=ENOUGH)
        yield Row(f"nq at {LARGE_BUDGET}, against the full budget", full.kept, early.kept, 0.95)
        yield Row(f"nq at {LARGE_BUDGET}, tokens", full.tokens, early.tokens, ceiling=300)
        for name, scorer in (("words", None), ("cross-encoder", self.models.cross_encoder)):
            early = self.measure(chunks, LARGE_BUDGET, enough=ENOUGH, scorer=scorer)
            fixed = self.of_same_size(chunks, early.tokens, scorer=scorer)
            label = f"chunks at {LARGE_BUDGET}, {name}, in {early.tokens:.0f} tokens"
            yield Row(
                f"{label}, against a fixed budget in {fixed.tokens:.0f}", fixed.kept, early.kept, fixed.kept
            )
        for name, scorer in (("words", None), ("embeddings", self.models.embeddings)):
            others = () if scorer else ("chunks", "logqa", "wtq_table", "logchunks", "android", "json")
            for run in map(self.run, (*DOCUMENT_SETS, *others)):
                full, early = (
                    self.measure(run, scorer=scorer),
                    self.measure(run, enough=ENOUGH, scorer=scorer),
                )
                label = f"{run.name}, {name}, in {early.tokens / full.tokens:.2f} of the tokens"
                yield Row(f"{label}, against the full budget", full.kept, early.kept, ENOUGH * full.kept)

    def of_same_size(self, run: Run, tokens: float, **settings: Any) -> Measured:
        """A fixed budget is not quite filled, so it is raised by what a first try leaves over."""
        unused = tokens - self.measure(run, round(tokens), **settings).tokens
        return self.measure(run, round(tokens + unused), **settings)

    def time(self) -> Iterator[Row]:
        """CPU seconds a query, with the real models and no cache."""
        real = self.models.real
        scorers = {"embeddings": partial(_similarities, real), "cross-encoder": real.cross}
        for scorer in scorers.values():
            scorer("warm up", ["the model"])
        for run in (sample(self.run(name), TIMED_CASES) for name in ("chunks", "contractnli")):
            cut = partial(run.output, count=self.rules.count_tokens)
            words = min(_seconds(run, cut) for _ in range(2))
            yield Row(
                f"{run.name}, seconds with `enough`, against words",
                words,
                _seconds(run, partial(cut, enough=ENOUGH)),
            )
            for name, scorer in scorers.items():
                seconds = _seconds(run, partial(cut, scorer=scorer))
                yield Row(
                    f"{run.name}, seconds with {name}, {seconds / words:.0f} times the words'", words, seconds
                )
        run = sample(self.run("chunks"), TIMED_CASES)
        peer = _seconds(run, lambda case: real.cross(case["query"], [one.text for one in run.passages(case)]))
        ours = _seconds(run, partial(run.output, count=self.rules.count_tokens, scorer=real.cross))
        yield Row("chunks, seconds with the cross-encoder, against reranking with it", peer, ours)

    def recall(self) -> Iterator[Row]:
        for row in recall_meaning.rows(self.rules, self.folder):
            yield Row(f"{row.measure}, embeddings", row.words, row.both, row.floor)


def _similarities(real: ModuleType, query: str, texts: list[str]) -> np.ndarray:
    vectors = real.embed([query, *texts])
    return vectors[1:] @ vectors[0]


def _seconds(run: Run, work: Callable[[Case], object]) -> float:
    start = time.process_time()
    for case in run.data["cases"]:
        work(case)
    return (time.process_time() - start) / len(run.data["cases"])


def main() -> None:
    parts = ("scorer", "enough", "time", "recall")
    parser = parser_with_cache(__doc__)
    parser.add_argument("--cases", type=int, default=sys.maxsize, help="a sample's size; by default all")
    parser.add_argument("parts", nargs="*", default=parts, help=f"any of {', '.join(parts)}; by default all")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part called {', '.join(unknown)}")
    bench = Bench(options.data, Models(options.data, options.cache), options.cases)
    print("| Measure | Compared with | Ours | Limit |\n|---|---|---|---|")
    missed = []
    for part in options.parts:
        for row in getattr(bench, part)():
            print(row, flush=True)
            missed += [f"Missed: {row}"] * row.misses
    if missed:
        sys.exit("\n".join(missed))


if __name__ == "__main__":
    main()
