"""Our rerank beside each framework's own, on one real model behind an OpenAI-compatible server.

python benchmarks/rerank_model.py --cases FILE --base-url http://127.0.0.1:8080/v1

FILE is a JSON list of {"query": text, "candidates": [text, ...], "answer": index}.
"""

import argparse
import json
import os
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from langchain_classic.retrievers.document_compressors import LLMListwiseRerank
from langchain_core.documents import Document
from langchain_openai import ChatOpenAI
from llama_index.core.postprocessor import LLMRerank
from llama_index.core.schema import NodeWithScore, TextNode
from llama_index.llms.openai_like import OpenAILike

from ctx_integrations import Passage
from ctx_integrations.langchain.chat import chat_function
from ctx_integrations.reranking import rerank

TOP_N = 3
TIMEOUT_SECONDS = 900
# Room for every system to list ten candidates in its own format.
MAX_TOKENS = 128
COLUMNS = ("Answer first", f"Answer in top {TOP_N}", "Errors", "Empty results", "Fallbacks")

# The positions of the best candidates for a query, or None where a system falls back to the input order.
Rank = Callable[[str, list[str]], list[int] | None]


def systems(base_url: str, model: str) -> dict[str, Rank]:
    options: dict[str, Any] = {
        "model": model,
        "api_key": os.environ.get("CTX_LIVE_API_KEY", "none"),
        "temperature": 0,
        "max_tokens": MAX_TOKENS,
        "max_retries": 0,
        "timeout": TIMEOUT_SECONDS,
    }
    langchain_llm = ChatOpenAI(base_url=base_url, **options)
    llamaindex_llm = OpenAILike(api_base=base_url, is_chat_model=True, context_window=4096, **options)

    def ours(query: str, texts: list[str]) -> list[int] | None:
        chat = chat_function(langchain_llm)
        result = rerank(map(Passage, texts), query, chat=chat, top_n=TOP_N, timeout=TIMEOUT_SECONDS)
        return result.positions if result.degradation == "reranked" else None

    def llm_rerank(query: str, texts: list[str]) -> list[int]:
        nodes = [NodeWithScore(node=TextNode(id_=str(i), text=text)) for i, text in enumerate(texts)]
        ranked = LLMRerank(llm=llamaindex_llm, top_n=TOP_N).postprocess_nodes(nodes, query_str=query)
        return [int(node.node_id) for node in ranked]

    def listwise(query: str, texts: list[str]) -> list[int]:
        documents = [Document(text, metadata={"position": i}) for i, text in enumerate(texts)]
        ranked = LLMListwiseRerank.from_llm(langchain_llm, top_n=TOP_N).compress_documents(documents, query)
        return [document.metadata["position"] for document in ranked]

    return {
        "input-order": lambda query, texts: list(range(TOP_N)),
        "rerank": ours,
        "LLMRerank": llm_rerank,
        "LLMListwiseRerank": listwise,
    }


def measure(name: str, rank: Rank, cases: list[dict[str, Any]]) -> Counter[str]:
    """A fallback earns nothing, even where the input order had the answer first."""
    first, in_top, errors, empty, fallbacks = COLUMNS
    counts: Counter[str] = Counter()
    for number, case in enumerate(cases, 1):
        try:
            positions = rank(case["query"], case["candidates"])
        except Exception as error:
            counts[errors] += 1
            outcome = type(error).__name__
        else:
            outcome = str(positions)
            if positions:
                counts[first] += positions[0] == case["answer"]
                counts[in_top] += case["answer"] in positions
            else:
                counts[fallbacks if positions is None else empty] += 1
        print(f"{name} {number}/{len(cases)}: {outcome}, answer {case['answer']}", file=sys.stderr)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=Path, required=True)
    parser.add_argument("--base-url", required=True)
    parser.add_argument("--model", default="local")
    parser.add_argument("--only", nargs="+", help="the names of the systems to run")
    arguments = parser.parse_args()
    cases = json.loads(arguments.cases.read_text(encoding="utf-8"))
    ranks = systems(arguments.base_url, arguments.model)

    print(f"| Of {len(cases)} cases | {' | '.join(COLUMNS)} |\n{'|---' * (len(COLUMNS) + 1)}|")
    for name in arguments.only or ranks:
        counts = measure(name, ranks[name], cases)
        print(f"| {name} | {' | '.join(str(counts[column]) for column in COLUMNS)} |", flush=True)


if __name__ == "__main__":
    main()
