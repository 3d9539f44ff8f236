"""`ContextRetriever` around a real vector store with all-MiniLM-L6-v2, beside each half of it alone.

    python benchmarks/recall_hybrid.py --data DIR

The model is downloaded once, and its vectors are kept under the temporary folder. It exits with an error
if the fusion is worse than a half.
"""

import sys
import tempfile
from functools import cache, partial
from pathlib import Path
from statistics import fmean

from langchain_core.documents import Document
from langchain_core.runnables import RunnableLambda
from langchain_core.vectorstores import InMemoryVectorStore
from recall_embeddings import MiniLM
from recall_quality import (
    MEASURES,
    Build,
    Documents,
    K,
    Search,
    bm25s_with_stems,
    data_and_rules,
    ours,
    scores_of,
)

from ctx_integrations.langchain import ContextRetriever

SETS = ("locomo", "cranfield")
CANDIDATES = 100
CACHE = Path(tempfile.gettempdir()) / "ctx-integrations-minilm"
FUSED = ("fused, by order", "fused, by scores")
HALVES = ("vectors alone", "terms alone, on its candidates", "terms alone, bm25s")


class VectorSearch:
    """One vector store a pool and one search a query, shared by the systems."""

    def __init__(self, documents: Documents, model: MiniLM) -> None:
        self._store = InMemoryVectorStore(model)
        self._store.add_documents(
            [
                Document(
                    d["text"], id=str(i), metadata={"updated_at": d.get("time"), "thread": d.get("thread")}
                )
                for i, d in enumerate(documents)
            ]
        )
        self._scored = cache(partial(self._store.similarity_search_with_score, k=CANDIDATES))

    def by_order(self, query: str) -> list[Document]:
        return [document for document, _ in self._scored(query)]

    def by_scores(self, query: str) -> list[Document]:
        return [
            document.model_copy(update={"metadata": {**document.metadata, "score": score}})
            for document, score in self._scored(query)
        ]


def positions(documents: list[Document]) -> list[int]:
    return [int(document.id) for document in documents]


def systems(model: MiniLM) -> dict[str, Build]:
    searches: dict[int, VectorSearch] = {}

    def vectors(documents: Documents) -> VectorSearch:
        if id(documents) not in searches:
            searches[id(documents)] = VectorSearch(documents, model)
        return searches[id(documents)]

    def vectors_alone(documents: Documents) -> Search:
        return lambda query, now: positions(vectors(documents).by_order(query))

    def terms_alone(documents: Documents) -> Search:
        def search(query: str, now: str | None) -> list[int]:
            candidates = sorted(vectors(documents).by_order(query), key=lambda document: int(document.id))
            retriever = ContextRetriever.from_documents(candidates, k=K, now=now, half_life=None)
            return positions(retriever.invoke(query))

        return search

    def fused(documents: Documents, *, scores: bool) -> Search:
        base = RunnableLambda(vectors(documents).by_scores if scores else vectors(documents).by_order)
        return lambda query, now: positions(ContextRetriever(base_retriever=base, k=K, now=now).invoke(query))

    def fused_with_opaque_ids(documents: Documents) -> Search:
        """Ids that do not count up hide which turns were neighbours."""
        base = RunnableLambda(vectors(documents).by_order) | RunnableLambda(
            lambda found: [document.model_copy(update={"id": f"{document.id}x"}) for document in found]
        )
        return lambda query, now: [
            int(document.id[:-1])
            for document in ContextRetriever(base_retriever=base, k=K, now=now).invoke(query)
        ]

    return {
        **dict(zip(HALVES, (vectors_alone, terms_alone, bm25s_with_stems), strict=True)),
        **dict(zip(FUSED, (partial(fused, scores=False), partial(fused, scores=True)), strict=True)),
        "for reference, fused with opaque ids": fused_with_opaque_ids,
        "for reference, Index on the whole pool": ours,
    }


def main() -> None:
    folder, score = data_and_rules(__doc__)
    model, losses = MiniLM(CACHE), []
    print(f"{'set':<10} {'system':<40}", *MEASURES)
    for name in SETS:
        data, means = score.load(name, folder), {}
        for system, build in systems(model).items():
            means[system] = [fmean(values) for values in scores_of(build, data, score).values()]
            print(f"{name:<10} {system:<40}", *(f"{mean:>8.3f}" for mean in means[system]), flush=True)
        losses += [
            f"{name}: {fused} is below {half}"
            for fused in FUSED
            for half in HALVES
            if any(ours < theirs for ours, theirs in zip(means[fused], means[half], strict=True))
        ]
    if losses:
        sys.exit("\n".join(losses))


if __name__ == "__main__":
    main()
