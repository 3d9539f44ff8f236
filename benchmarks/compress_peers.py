"""Other ways to cut documents to a budget. Each is held to it by the same counter as the product."""

import os
import re
from collections.abc import Callable, Sequence
from functools import cache, partial
from types import ModuleType

import bm25s
import numpy as np
import Stemmer
from langchain_text_splitters import RecursiveCharacterTextSplitter

Count = Callable[[str], int]
Cut = Callable[[str, Sequence[str], int], str]

# A peer is told what the units of each set are; the product is not.
UNIT_BOUNDARIES = {
    "sentences": re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n+"),
    "lines": re.compile(r"\r?\n"),
    "functions": re.compile(r"\n+(?=(?:async )?def )"),
}
_ERROR = re.compile(r"error|fail|fatal|exception", re.IGNORECASE)
_MAX_CHARS_PER_TOKEN = 12
_MAX_MISSES = 20
_CHUNK_CHARS = 520
_RATIO_STEPS = 6
_STEMMER = Stemmer.Stemmer("english")


def head(text: str, budget: int, count: Count, from_end: bool = False) -> str:
    def part(chars: int) -> str:
        return text[len(text) - chars :] if from_end else text[:chars]

    low, high = 0, min(len(text), budget * _MAX_CHARS_PER_TOKEN)
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if count(part(middle)) <= budget else (low, middle - 1)
    return part(low)


def bm25_scores(query: str, units: Sequence[str]) -> np.ndarray:
    tokenize = partial(bm25s.tokenize, stopwords="en", stemmer=_STEMMER, show_progress=False)
    index = bm25s.BM25()
    index.index(tokenize(list(units)), show_progress=False)
    terms = tokenize(query, return_ids=False)[0]
    return index.get_scores(terms) if terms else np.zeros(len(units))


def by_unit(unit: str, count: Count, query: str, texts: Sequence[str], budget: int) -> str:
    """The best units by bm25s that fit, in source order."""
    units = [part for text in texts for part in UNIT_BOUNDARIES[unit].split(text) if part.strip()]
    return _best_that_fit(units, count, query, budget)


def by_chunk(count: Count, query: str, texts: Sequence[str], budget: int) -> str:
    """The same over chunks of about 120 tokens, from LangChain's splitter."""
    splitter = RecursiveCharacterTextSplitter(chunk_size=_CHUNK_CHARS, chunk_overlap=0)
    return _best_that_fit(
        [chunk for text in texts for chunk in splitter.split_text(text)], count, query, budget
    )


def _best_that_fit(units: Sequence[str], count: Count, query: str, budget: int) -> str:
    kept, left, misses = [], budget, 0
    for position in np.argsort(-bm25_scores(query, units), kind="stable"):
        cost = count(units[position][: budget * _MAX_CHARS_PER_TOKEN]) + 1
        if cost <= left:
            kept.append(position)
            left -= cost
        elif (misses := misses + 1) == _MAX_MISSES:
            break
    return "\n".join(units[position] for position in sorted(kept))


def split_and_index(pages: Sequence[str]) -> bm25s.BM25:
    splitter = RecursiveCharacterTextSplitter(chunk_size=1000, chunk_overlap=200)
    chunks = [chunk for page in pages for chunk in splitter.split_text(page)]
    index = bm25s.BM25()
    index.index(
        bm25s.tokenize(chunks, stopwords="en", stemmer=_STEMMER, show_progress=False), show_progress=False
    )
    return index


def by_document(count: Count, query: str, texts: Sequence[str], budget: int) -> str:
    order = np.argsort(-bm25_scores(query, texts), kind="stable") if len(texts) > 1 else [0]
    return head("\n\n".join(texts[position] for position in order), budget, count)


def simple_peers(unit: str, count: Count) -> dict[str, Cut]:
    def grep(query: str, texts: Sequence[str], budget: int) -> str:
        return head("\n".join(filter(_ERROR.search, "\n".join(texts).splitlines())), budget, count)

    return {
        "head": lambda query, texts, budget: head("\n\n".join(texts), budget, count),
        "tail": lambda query, texts, budget: head("\n\n".join(texts), budget, count, from_end=True),
        "grep": grep,
        "documents": partial(by_document, count),
        "bm25s": partial(by_unit, unit, count),
    }


@cache
def headroom() -> ModuleType:
    # It reports usage by default.
    os.environ.update(HEADROOM_OFFLINE="1", HEADROOM_BEACON="off")
    import headroom.relevance.bm25
    import headroom.transforms.log_compressor
    import headroom.transforms.relevance_split
    import headroom.transforms.smart_crusher
    import headroom.transforms.text_crusher

    return headroom


def headroom_engines(count: Count, is_log: bool, is_json: bool) -> dict[str, Cut]:
    """They take no budget: TextCrusher's ratio is fitted to it, and what is still too long is cut off."""
    crusher = headroom().transforms.text_crusher.TextCrusher()

    def text(query: str, texts: Sequence[str], budget: int) -> str:
        content = "\n\n".join(texts)
        low, high, best = 0.0, min(1.0, _MAX_CHARS_PER_TOKEN * budget / len(content)), ""
        for _ in range(_RATIO_STEPS):
            ratio = (low + high) / 2
            output = crusher.compress(content, query, ratio).compressed
            if count(output[: budget * _MAX_CHARS_PER_TOKEN]) <= budget:
                low, best = ratio, output
            else:
                high = ratio
        return best or head(output, budget, count)

    def by_relevance(query: str, texts: Sequence[str], budget: int) -> str:
        segments = headroom().transforms.relevance_split.segment("\n\n".join(texts))
        scores = [
            rated.score for rated in headroom().relevance.bm25.BM25Scorer().score_batch(segments, query)
        ]
        best_first = np.argsort(-np.array(scores), kind="stable")
        return head("".join(segments[position] for position in best_first), budget, count)

    def cut_off(engine: Callable[[str, str], object]) -> Cut:
        return lambda query, texts, budget: head(engine("\n\n".join(texts), query).compressed, budget, count)

    engines: dict[str, Cut] = {"TextCrusher": text, "relevance split": by_relevance}
    if is_log:
        engines["LogCompressor"] = cut_off(headroom().transforms.log_compressor.LogCompressor().compress)
    if is_json:
        engines["SmartCrusher"] = cut_off(headroom().transforms.smart_crusher.SmartCrusher().crush)
    return engines
