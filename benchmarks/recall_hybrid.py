"""`ContextRetriever` around a real vector store with all-MiniLM-L6-v2, beside each half of it alone.

    python benchmarks/recall_hybrid.py --data DIR

The model is downloaded once, and its vectors are kept on disk. It exits with an error
if the fusion is worse than a half on locomo or cranfield.
"""

import sys
from collections.abc import Callable
from functools import cache, partial
from math import inf
from statistics import fmean
from types import ModuleType
from typing import Any

from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from langchain_core.runnables import RunnableLambda
from langchain_core.vectorstores import InMemoryVectorStore
from recall_quality import MEASURES, Build, Documents, K, Search, bm25s_with_stems, ours, scores_of
from recall_vectors import Embed, cached_embed
from rules import load_rules, parser_with_data

from ctx_integrations.langchain import ContextRetriever

SETS = ("locomo", "cranfield")
RANKED_SET = "nq_vector"
CANDIDATES = 100
VECTORS, BM25S = "vectors alone", "terms alone, bm25s"
TERMS, OPAQUE_TERMS = "terms alone, on its candidates", "terms alone, opaque ids"
BY_ORDER, BY_SCORES, OPAQUE = "fused, by order", "fused, by scores", "fused, opaque ids"
# Each fusion, and the halves that know as much as it does.
HALVES = {
    BY_ORDER: (VECTORS, BM25S, TERMS),
    BY_SCORES: (VECTORS, BM25S, TERMS),
    OPAQUE: (VECTORS, BM25S, OPAQUE_TERMS),
}


class MiniLM(Embeddings):
    def __init__(self, embed: Embed) -> None:
        self._embed = embed

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return self._embed(texts).tolist()

    def embed_query(self, text: str) -> list[float]:
        return self.embed_documents([text])[0]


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

    def with_opaque_ids(self, query: str) -> list[Document]:
        """Ids that do not count up hide which turns were neighbours."""
        return [document.model_copy(update={"id": f"{document.id}x"}) for document in self.by_order(query)]


def positions(documents: list[Document]) -> list[int]:
    return [int(document.id.removesuffix("x")) for document in documents]


def systems(model: MiniLM) -> dict[str, Build]:
    searches: dict[int, VectorSearch] = {}

    def vectors(documents: Documents) -> VectorSearch:
        if id(documents) not in searches:
            searches[id(documents)] = VectorSearch(documents, model)
        return searches[id(documents)]

    def vectors_alone(documents: Documents) -> Search:
        return lambda query, now: positions(vectors(documents).by_order(query))

    def wrapper(search: Callable[[VectorSearch, str], list[Document]], *, ranked: bool = True) -> Build:
        def build(documents: Documents) -> Search:
            base = RunnableLambda(partial(search, vectors(documents)))
            return lambda query, now: positions(
                ContextRetriever(base_retriever=base, k=K, now=now, ranked=ranked).invoke(query)
            )

        return build

    return {
        VECTORS: vectors_alone,
        BM25S: bm25s_with_stems,
        TERMS: wrapper(VectorSearch.by_order, ranked=False),
        BY_ORDER: wrapper(VectorSearch.by_order),
        BY_SCORES: wrapper(VectorSearch.by_scores),
        OPAQUE_TERMS: wrapper(VectorSearch.with_opaque_ids, ranked=False),
        OPAQUE: wrapper(VectorSearch.with_opaque_ids),
        "Index on the whole pool": ours,
    }


def answer_among_first(data: dict[str, Any], score: ModuleType, count: int, *, fused: bool) -> float:
    """On a set that comes ranked by vectors, with their scores."""

    def first(query: str, documents: Documents, _: int) -> str:
        found = [Document(d["text"], metadata={"score": d["score"]}) for d in documents]
        wrapper = ContextRetriever(base_retriever=RunnableLambda(lambda _: found), k=count)
        return "\n\n".join(d.page_content for d in (wrapper.invoke(query) if fused else found[:count]))

    return score.evidence_kept({**data, "cases": [case | {"budget": inf} for case in data["cases"]]}, first)


def main() -> None:
    folder = parser_with_data(__doc__).parse_args().data
    score, model, losses = load_rules(folder), MiniLM(cached_embed(folder)), []
    print(f"{'set':<10} {'system':<32}", *MEASURES)
    for name in SETS:
        data, means = score.load(name, folder), {}
        for system, build in systems(model).items():
            means[system] = [fmean(values) for values in scores_of(build, data, score).values()]
            print(f"{name:<10} {system:<32}", *(f"{mean:>8.3f}" for mean in means[system]), flush=True)
        losses += [
            f"{name}: {fused} is below {half}"
            for fused, halves in HALVES.items()
            for half in halves
            if any(mean < theirs for mean, theirs in zip(means[fused], means[half], strict=True))
        ]
    data = score.load(RANKED_SET, folder)
    for count in (1, 3):
        alone, fused = (answer_among_first(data, score, count, fused=fused) for fused in (False, True))
        print(f"{RANKED_SET}, answer in the first {count}: vectors alone {alone:.3f}, fused {fused:.3f}")
    if losses:
        sys.exit("\n".join(losses))


if __name__ == "__main__":
    main()
