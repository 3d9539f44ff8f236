"""The compression sets, and the variants of them that check that we do not lean on a set's spelling."""

from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from ctx_integrations import Passage, compress, pack
from ctx_integrations.evaluation import Case, evaluate
from ctx_integrations.evaluation.results import Outcome

DataSet = dict[str, Any]

DOCUMENT_SETS = (
    "contractnli", "cuad", "privacyqa", "qasper", "covidqa",
    "emanual", "tatqa", "qmsum", "financebench", "mmlongbench",
)  # fmt: skip
TABLE_AND_TOOL_SETS = ("wtq_table", "wtq_html", "shop_html", "logchunks", "android")
PASSAGE_SETS = ("hotpotqa", "nq", "nq_vector", "xquad", "logqa", "cidiff", "cosqa", "json")
SETS = ("chunks", *DOCUMENT_SETS, *TABLE_AND_TOOL_SETS, *PASSAGE_SETS)
RANKED_SETS = ("chunks", "nq_vector")
SHUFFLED_SETS = ("hotpotqa", "nq", "xquad")


class Run(NamedTuple):
    """A set, and how the product is called on it."""

    label: str
    name: str
    data: DataSet
    ranked: bool = False
    scored: bool = True

    def passages(self, case: dict[str, Any]) -> list[Passage]:
        pool = self.data["pools"][case["pool"]]
        return [
            Passage(document["text"], score=document.get("score") if self.scored else None)
            for document in pool
        ]

    def output(self, case: dict[str, Any], count: Callable[[str], int], **settings: Any) -> str:
        passages = self.passages(case)
        settings = {"budget": case["budget"], "count_tokens": count} | settings
        if len(passages) == 1:
            return compress(passages[0].text, case["query"], **settings).text
        packed = pack(passages, case["query"], ranked=self.ranked, **settings)
        return "\n\n".join(passage.text for passage in packed.passages)

    def cases(self, times: int = 1) -> list[Case]:
        """As `evaluate` takes them, at `times` the set's own budget."""
        return [
            Case(
                case["query"],
                self.passages(case),
                case["evidence"],
                min(case.get("need", len(case["evidence"])), len(case["evidence"])),
                times * case["budget"],
            )
            for case in self.data["cases"]
        ]

    def outcomes(self, count: Callable[[str], int], times: int = 1) -> list[Outcome]:
        return evaluate(self.cases(times), budgets=None, count_tokens=count, ranked=self.ranked).outcomes[
            None
        ]

    def score(self, rules: ModuleType, case: dict[str, Any], output: str) -> float:
        return rules.evidence_kept({**self.data, "cases": [case]}, lambda *_: output)


def runs(rules: ModuleType, folder: Path, names: tuple[str, ...] = SETS) -> Iterator[Run]:
    for name in names:
        data = rules.load(name, folder)
        yield Run(name, name, data, name in RANKED_SETS)
        if name == "nq_vector":
            yield Run(f"{name}, order alone", name, data, True, False)
        if name == "nq":
            pools = [
                [{"text": document["text"].partition("\n")[2]} for document in pool] for pool in data["pools"]
            ]
            yield Run(f"{name}, no titles", name, {**data, "pools": pools})
        if name in SHUFFLED_SETS:
            yield Run(f"{name}, `ranked=True`", name, data, True, False)
