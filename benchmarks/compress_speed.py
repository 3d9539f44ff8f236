"""`compress` and `pack` beside their peers. bounds.py has their growth with size and their memory."""

import subprocess
import sys
from collections.abc import Callable, Iterable
from functools import partial
from statistics import median
from typing import Any

import compress_peers
from bs4 import BeautifulSoup
from recall_speed import Row, seconds

from ctx_integrations import Passage, compress, estimate_tokens, pack

REPEATS = 5
WEB_PAGE_CHARS = 400_000

DataSet = dict[str, Any]
Call = Callable[[], object]


def medians(pairs: Iterable[tuple[Call, Call]]) -> tuple[float, float]:
    """The two take turns, and each input and query is timed once."""
    ours, theirs = zip(*((seconds(first), seconds(second)) for first, second in pairs), strict=True)
    return median(ours), median(theirs)


def cases_of_largest_pool(data: DataSet) -> tuple[str, list[str]]:
    pool = max(range(len(data["pools"])), key=lambda number: len(data["pools"][number][0]["text"]))
    return data["pools"][pool][0]["text"], [case["query"] for case in data["cases"] if case["pool"] == pool]


def speed_rows(logs: DataSet, prose: DataSet, records: DataSet) -> list[Row]:
    headroom = compress_peers.headroom().transforms
    crusher, smart = headroom.text_crusher.TextCrusher(), headroom.smart_crusher.SmartCrusher()
    log, questions = cases_of_largest_pool(logs)
    ratio = 512 / estimate_tokens(log)

    def on_log(queries: list[str]) -> tuple[float, float]:
        return medians(
            (partial(compress, log, query, budget=512), partial(crusher.compress, log, query, ratio))
            for query in queries
        )

    packs = [
        (case["query"], [document["text"] for document in prose["pools"][case["pool"]]])
        for case in prose["cases"]
    ]

    def on_passages(peer: Callable[[str, list[str]], object]) -> tuple[float, float]:
        return medians(
            (partial(pack, list(map(Passage, texts)), query, budget=256), partial(peer, query, texts))
            for query, texts in packs
        )

    # The peers pay for no token counting: they get a quarter of the length, or a ratio.
    by_sentence = partial(compress_peers.by_unit, "sentences", lambda text: len(text) // 4, budget=256)
    document, queries = cases_of_largest_pool(records)
    on_json = medians(
        (partial(compress, document, query, budget=512), partial(smart.crush, document, query))
        for query in queries
    )
    why = [
        f"why did the {thing} fail" for thing in ("build", "job", "run", "upload", "write", "deploy", "copy")
    ]
    return [
        Row(f"compress a {len(log) / 1e3:.0f} KB log", "TextCrusher", *on_log(questions), 2.7, 5),
        Row("the same, asked why it failed", "TextCrusher", *on_log(why), 1.73, 4),
        Row("pack 10 passages", "bm25s by sentence", *on_passages(by_sentence), 1.2, 2),
        Row(
            "pack 10 passages",
            "TextCrusher",
            *on_passages(lambda query, texts: crusher.compress("\n\n".join(texts), query, 0.2)),
            0,
            1,
        ),
        Row(f"compress {len(document) / 1e6:.1f} MB of JSON", "SmartCrusher", *on_json, 5, 10),
    ]


def document_rows(chunks: DataSet, filings: DataSet, shops: DataSet) -> list[Row]:
    # Imported here, so that the other rows run without torch.
    from sentence_transformers import CrossEncoder

    model = CrossEncoder("cross-encoder/ms-marco-MiniLM-L6-v2", device="cpu", max_length=320)
    cases = [(case["query"], chunks["pools"][case["pool"]]) for case in chunks["cases"]]
    on_chunks = medians(
        (
            partial(
                pack,
                [Passage(one["text"], score=one["score"]) for one in pool],
                query,
                budget=512,
                ranked=True,
            ),
            partial(
                model.predict, [(query, one["text"]) for one in pool], batch_size=4, show_progress_bar=False
            ),
        )
        for query, pool in [case for case in cases if len(case[1]) == 20][::20]
    )
    pages = list(dict.fromkeys(page["text"] for pool in filings["pools"] for page in pool))[:100]
    questions = [case["query"] for case in filings["cases"]]
    index = partial(compress_peers.split_and_index, pages)
    on_pages = medians(
        (partial(pack, list(map(Passage, pages)), query, budget=1024), index) for query in questions
    )
    as_one = medians(
        (partial(compress, "\n\n".join(pages), query, budget=1024), index) for query in questions
    )
    page = min((pool[0]["text"] for pool in shops["pools"]), key=lambda text: abs(len(text) - WEB_PAGE_CHARS))
    on_html = medians(
        (
            partial(compress, page, case["query"], budget=2000),
            lambda: BeautifulSoup(page, "html.parser").get_text(),
        )
        for case in shops["cases"][:15]
    )
    return [
        Row("pack 20 chunks", "the cross-encoder reranking them", *on_chunks, 100, 300),
        Row("pack 100 PDF pages", "splitting and indexing with bm25s", *on_pages, 1, 3),
        Row("compress them as one text", "splitting and indexing with bm25s", *as_one, 0, 1),
        Row(f"compress a {len(page) / 1e3:.0f} KB web page", "BeautifulSoup's get_text", *on_html, 1, 3),
    ]


def import_row() -> Row:
    def cost(statement: str) -> float:
        program = f"import time; start = time.perf_counter(); {statement}; print(time.perf_counter() - start)"
        return float(subprocess.check_output([sys.executable, "-c", program]))

    times = [
        (cost("import ctx_integrations"), cost("from langchain_core.retrievers import BaseRetriever"))
        for _ in range(REPEATS)
    ]
    return Row("import the core", "LangChain's BaseRetriever", *map(median, zip(*times, strict=True)), 1, 1)
