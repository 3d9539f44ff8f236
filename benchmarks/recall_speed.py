"""For speed.py: the index beside bm25s on 50,000 turns, its growth, and its memory at a million passages."""

import gc
import resource
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from ctx_integrations import Index, Passage
from ctx_integrations.lexical import terms

TURNS = 50_000
MILLION = 1_000_000
PASSAGE_CHARS = 300
MAX_GROWTH = 13
MAX_GIGABYTES = 3
BUILDS = 3
K = 10

Case = dict[str, Any]


class Row(NamedTuple):
    """Median CPU seconds. `floor` and `aim` are the least `speedup`."""

    work: str
    peer: str
    ours: float
    theirs: float
    floor: float
    aim: float

    @property
    def speedup(self) -> float:
        return self.theirs / self.ours


def seconds(call: Callable[[], object]) -> float:
    start = time.process_time()
    result = call()
    spent = time.process_time() - start
    del result  # Freeing an index is no part of building it.
    return spent


def build_seconds(build: Callable[[], object]) -> float:
    terms._cached_chunk_terms.cache_clear()
    gc.collect()
    return seconds(build)


def turns_of(data: dict[str, Any], count: int = TURNS) -> list[Passage]:
    """The conversations of longmemeval, as one pool."""
    turns = ((pool, turn) for pool, documents in enumerate(data["pools"]) for turn in documents)
    return [
        Passage(turn["text"], id=str(i), updated_at=turn["time"], thread=f"{pool}/{turn['thread']}")
        for i, (pool, turn) in enumerate(islice(turns, count))
    ]


def speed_rows(data: dict[str, Any]) -> list[Row]:
    """`data` is the longmemeval set. Each query is timed once, as the two systems take turns."""
    # Imported here, so that the process that measures memory holds no peer.
    from recall_quality import bm25s_with_stems

    passages = turns_of(data)
    documents = [{"text": passage.text} for passage in passages]
    builds = [
        (build_seconds(partial(Index, passages)), build_seconds(partial(bm25s_with_stems, documents)))
        for _ in range(BUILDS)
    ]
    build, peer_build = map(median, zip(*builds, strict=True))

    index, search = Index(passages), bm25s_with_stems(documents)
    recalls = [
        (seconds(partial(recall, index, case)), seconds(partial(search, case["query"], None)))
        for case in data["cases"]
    ]
    ours, theirs = map(median, zip(*recalls, strict=True))

    with TemporaryDirectory() as folder:
        index.save(path := Path(folder) / "turns.index")
        load = median(build_seconds(partial(Index.load, path)) for _ in range(BUILDS))

    def add_and_recall(passage: Passage, case: Case) -> None:
        index.add([passage])
        recall(index, case)

    added = median(
        seconds(partial(add_and_recall, replace(passage, id=f"new-{passage.id}"), case))
        for passage, case in zip(passages, data["cases"], strict=False)
    )
    return [
        Row(f"build an Index of {len(passages):,} turns", "bm25s with stems", build, peer_build, 1.35, 1.7),
        Row("load them from a file", "our full build", load, build, 5, 10),
        Row("recall over them", "bm25s", ours, theirs, 0.7, 1),
        Row("add one passage and recall", "our full build", added, build, 100, 1000),
    ]


def recall(index: Index, case: Case) -> list[Passage]:
    return index.recall(case["query"], K, now=case["now"])


def growth(data: dict[str, Any]) -> dict[str, float]:
    """How many times longer ten times the turns take. At most `MAX_GROWTH` passes."""

    def costs(passages: list[Passage]) -> tuple[float, float]:
        build = median(build_seconds(partial(Index, passages)) for _ in range(BUILDS))
        index = Index(passages)
        return build, median(seconds(partial(recall, index, case)) for case in data["cases"])

    passages = turns_of(data)
    small, large = costs(passages[::10]), costs(passages)
    return {"index build": large[0] / small[0], "index recall": large[1] / small[1]}


def million_passages(data: dict[str, Any]) -> tuple[float, float]:
    """Peak gigabytes, texts included, and CPU seconds of a new process that indexes a million passages."""
    text = " ".join(passage.text for passage in turns_of(data, TURNS // 2))
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_index_a_million, text).result()


def _index_a_million(text: str) -> tuple[float, float]:
    def passages() -> Iterator[Passage]:
        starts = cycle(range(0, len(text) - PASSAGE_CHARS, PASSAGE_CHARS))
        for i, start in enumerate(islice(starts, MILLION)):
            # A term of its own in each, so that the vocabulary grows as a real one does.
            words = f"{text[start : start + PASSAGE_CHARS]} {i}"
            yield Passage(words, id=str(i), updated_at=i, thread=str(i // 20), metadata={"user": i % 1000})

    index = Index()
    spent = seconds(lambda: index.add(passages()))
    if index.recall(str(MILLION - 1), 1)[0].id != str(MILLION - 1):
        raise RuntimeError("the last passage was not indexed")
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9, spent
