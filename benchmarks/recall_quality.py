"""The recall systems that quality.py compares: `Index`, its additive formula and two BM25 peers."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from types import ModuleType
from typing import Any

import bm25s
import numpy as np
import Stemmer
from rank_bm25 import BM25Okapi

from ctx_integrations import Index, Passage

SETS = ("locomo", "longmemeval", "cranfield")
MEASURES = ("recall@10", "nDCG@10")
K = 10

Documents = Sequence[dict[str, Any]]
Search = Callable[[str, str | None], Sequence[int]]
Build = Callable[[Documents], Search]


def passages_of(documents: Documents) -> list[Passage]:
    return [
        Passage(document["text"], id=str(i), updated_at=document.get("time"), thread=document.get("thread"))
        for i, document in enumerate(documents)
    ]


def with_bracketed_speakers(data: dict[str, Any]) -> dict[str, Any]:
    """The same set with "[user] " for "user: ", which shows whether a figure leans on the set's spelling."""
    pools = [
        [document | {"text": re.sub(r"^(\w+): ", r"[\1] ", document["text"])} for document in pool]
        for pool in data["pools"]
    ]
    return data | {"pools": pools}


def ours(documents: Documents, k: int = K, **settings: Any) -> Search:
    index = Index(passages_of(documents), **settings)
    return lambda query, now: [int(passage.id) for passage in index.recall(query, k, now=now)]


def bm25s_with_stems(documents: Documents, k: int = K) -> Search:
    tokenize = partial(
        bm25s.tokenize, stopwords="en", stemmer=Stemmer.Stemmer("english"), show_progress=False
    )
    index = bm25s.BM25()
    index.index(tokenize([document["text"] for document in documents]), show_progress=False)
    return lambda query, now: index.retrieve(tokenize(query), k=k, show_progress=False)[0][0].tolist()


def rank_bm25_as_in_langchain(documents: Documents) -> Search:
    """LangChain's BM25Retriever splits at white space, and does no more."""
    index = BM25Okapi([document["text"].split() for document in documents])
    return lambda query, now: np.argsort(index.get_scores(query.split()))[::-1][:K].tolist()


SYSTEMS: dict[str, Build] = {
    "ours": ours,
    "additive": partial(ours, formula="additive"),
    "bm25s": bm25s_with_stems,
    "rank_bm25": rank_bm25_as_in_langchain,
}


def scores_of(build: Build, data: dict[str, Any], score: ModuleType) -> dict[str, list[float]]:
    """Each case's score by the set's own rules. A pool is indexed once."""
    pairs, pool, search = [], None, None
    for case in data["cases"]:
        if case["pool"] != pool:
            pool, search = case["pool"], build(data["pools"][case["pool"]])
        shown = [
            place for place in search(case["query"], case.get("now")) if place not in case.get("hidden", ())
        ]
        pairs.append(
            score.ranking_quality({**data, "cases": [case]}, lambda _, shown=shown: lambda *_: shown)
        )
    return {measure: [pair[place] for pair in pairs] for place, measure in enumerate(MEASURES)}
