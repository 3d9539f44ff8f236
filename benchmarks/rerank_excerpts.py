"""How often the rerank's model can see the answer in the line of the candidate that holds it.

python benchmarks/rerank_excerpts.py --data DIR
"""

from collections.abc import Callable
from statistics import fmean
from types import ModuleType
from typing import Any

from rules import load_rules, parser_with_data

from ctx_integrations import Passage
from ctx_integrations.reranking import render_prompt

SETS = ("nq", "xquad")
HEAD_CHARS = 240

Show = Callable[[str, str], str]


def our_line(text: str, query: str) -> str:
    [message] = render_prompt([Passage(text)], query, prompt="{query}\n{candidates}")
    return message["content"].partition("\n[0] ")[2]


SYSTEMS: dict[str, Show] = {
    "our line": our_line,
    f"first {HEAD_CHARS} characters": lambda text, query: text[:HEAD_CHARS],
    "head as long as our line": lambda text, query: text[: len(our_line(text, query))],
}


def right_candidates(data: dict[str, Any], rules: ModuleType) -> dict[str, Any]:
    """The set with each case's pool cut to the first passage that holds its answer, and no budget."""
    pools, cases = [], []
    for case in data["cases"]:
        unlimited = case | {"pool": 0, "budget": float("inf")}
        for document in data["pools"][case["pool"]]:
            alone = {"pools": [[document]], "cases": [unlimited]}
            if rules.evidence_kept(alone, lambda query, documents, budget: documents[0]["text"]):
                cases.append(unlimited | {"pool": len(pools)})
                pools.append([document])
                break
    return {"pools": pools, "cases": cases}


def measure(show: Show, data: dict[str, Any], rules: ModuleType) -> tuple[float, float]:
    """The share of answers that are visible, and the mean tokens shown."""
    shown: list[str] = []

    def record(query: str, documents: list[dict[str, Any]], budget: float) -> str:
        shown.append(show(documents[0]["text"], query))
        return shown[-1]

    return rules.evidence_kept(data, record), fmean(map(rules.count_tokens, shown))


def main() -> None:
    folder = parser_with_data(__doc__).parse_args().data
    rules = load_rules(folder)

    print("| Set | Shown | Answer visible | Mean tokens |\n|---|---|---|---|")
    for name in SETS:
        data = right_candidates(rules.load(name, folder), rules)
        figures = [measure(show, data, rules) for show in SYSTEMS.values()]
        for system, (visible, tokens) in zip(SYSTEMS, figures, strict=True):
            print(f"| {name} | {system} | {visible:.3f} | {tokens:.0f} |")
        (ours, _), (head, _), _ = figures
        if ours <= head:
            raise SystemExit(f"On {name} our line shows no more answers than the head.")


if __name__ == "__main__":
    main()
