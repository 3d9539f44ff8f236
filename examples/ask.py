"""Ask a question of your files, through a LangChain chain and a LlamaIndex query engine.

    python examples/ask.py "How do I pass a tenant filter?" docs
    python examples/ask.py "QUESTION" PATH --base-url http://127.0.0.1:8080/v1 --model NAME

With no model, it prints the prompt that each framework would send. With one, it reranks and answers; that
needs langchain-openai and llama-index-llms-openai-like, and reads a key from OPENAI_API_KEY if it is set.
"""

import argparse
import io
import os
import sys
from typing import Any

from ctx_integrations import estimate_tokens
from ctx_integrations.reading import read_paths

INSTRUCTIONS = "Answer from the context alone, and name your source. If the answer is not there, say so."
MAX_ANSWER_TOKENS = 256
# The budget already bounds the prompt, so LlamaIndex need never split it over several calls.
CONTEXT_WINDOW = 1_000_000

# A text and its metadata.
Text = tuple[str, dict[str, str]]
# What the model said, or with no model the prompt; and the metadata of each source.
Reply = tuple[str, list[dict[str, Any]]]


def ask_langchain(texts: list[Text], args: argparse.Namespace) -> Reply:
    from ctx_integrations.langchain import ContextRetriever, build_prompt_template  # isort: skip
    from langchain_core.documents import Document
    from langchain_core.output_parsers import StrOutputParser
    from langchain_core.runnables import RunnableLambda, RunnableParallel, RunnablePassthrough

    llm = None
    if args.model:
        from langchain_openai import ChatOpenAI

        llm = ChatOpenAI(base_url=args.base_url, **client_options(args))

    documents = [Document(text, metadata=metadata) for text, metadata in texts]
    retriever = ContextRetriever.from_documents(documents, budget=args.budget, llm=llm, timeout=args.timeout)
    answer = llm | StrOutputParser() if llm else RunnableLambda(lambda prompt: prompt.to_string())
    chain = RunnableParallel(context=retriever, question=RunnablePassthrough()).assign(
        answer=build_prompt_template(INSTRUCTIONS) | answer
    )
    result = chain.invoke(args.question)
    return result["answer"], [document.metadata for document in result["context"]]


def ask_llamaindex(texts: list[Text], args: argparse.Namespace) -> Reply:
    from ctx_integrations.llamaindex import (  # isort: skip
        ContextPostprocessor,
        ContextRetriever,
        build_prompt_templates,
    )
    from llama_index.core import PromptHelper, get_response_synthesizer
    from llama_index.core.llms import MockLLM
    from llama_index.core.query_engine import RetrieverQueryEngine
    from llama_index.core.schema import TextNode

    llm = None
    if args.model:
        from llama_index.llms.openai_like import OpenAILike

        llm = OpenAILike(api_base=args.base_url, is_chat_model=True, **client_options(args))

    nodes = [TextNode(text=text, metadata=metadata) for text, metadata in texts]
    engine = RetrieverQueryEngine(
        ContextRetriever.from_nodes(nodes, k=10),
        node_postprocessors=[
            ContextPostprocessor(budget=args.budget, top_n=5, llm=llm, timeout=args.timeout)
        ],
        response_synthesizer=get_response_synthesizer(
            llm=llm or MockLLM(),  # MockLLM replies with its prompt.
            prompt_helper=PromptHelper(context_window=CONTEXT_WINDOW),
            **build_prompt_templates(INSTRUCTIONS),
        ),
    )
    response = engine.query(args.question)
    return str(response), [node.metadata for node in response.source_nodes]


FRAMEWORKS = {"langchain": ask_langchain, "llamaindex": ask_llamaindex}


def client_options(args: argparse.Namespace) -> dict[str, Any]:
    return {
        "model": args.model,
        "api_key": os.environ.get("OPENAI_API_KEY") or "none",
        "temperature": 0,
        "max_tokens": MAX_ANSWER_TOKENS,
        "timeout": args.timeout,
    }


def read_texts(paths: list[str]) -> list[Text]:
    """A file, or a page of a PDF, stays whole, so a table keeps its header and a log its line numbers."""
    try:
        files = read_paths(paths, None, lambda cause: print(f"Skipped {cause}", file=sys.stderr))
    except ValueError as error:
        sys.exit(f"Cannot read {error}")
    for file in files:
        if file.note:
            print(f"{file.name}: {file.note}", file=sys.stderr)
    texts = [
        (
            text.removeprefix("\ufeff"),
            {"source": file.name} | ({"page_label": str(page)} if file.is_pdf else {}),
        )
        for file in files
        for page, text in enumerate(file.parts, 1)
    ]
    print(f"Read {len(files):,} file(s), {sum(estimate_tokens(text) for text, _ in texts):,} tokens.")
    return texts


def report(text: str, sources: list[dict[str, Any]], *, reranks: bool) -> None:
    print(text.rstrip(), "\n")
    for source in sources:
        page = f", page {source['page_label']}" if "page_label" in source else ""
        print(f"Source: {source['source']}{page}{' (shortened)' if source['ctx_compressed'] else ''}")
    notes = sources[0]
    print(f"Tokens: {notes['ctx_total_tokens_before']:,} recalled, {notes['ctx_total_tokens_after']:,} sent")
    if reranks:
        print(f"Rerank: {notes['ctx_degradation']}")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("question")
    parser.add_argument("paths", nargs="+", metavar="PATH", help="text files, PDFs, and folders of them")
    parser.add_argument("--budget", type=int, default=400, help="tokens of context (default: %(default)s)")
    parser.add_argument("--framework", choices=FRAMEWORKS, help="run only this one")
    parser.add_argument("--base-url", help="of an OpenAI-compatible server")
    parser.add_argument("--model", help="the model's name on that server")
    parser.add_argument("--timeout", type=float, default=120, help="seconds a call (default: %(default)s)")
    args = parser.parse_args()
    if bool(args.base_url) != bool(args.model):
        parser.error("--base-url and --model go together")
    if args.budget <= 0 or not args.timeout > 0:
        parser.error("--budget and --timeout must be positive")
    return args


def main() -> None:
    args = parse_arguments()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every console can show "…".
    texts = read_texts(args.paths)
    for name in [args.framework] if args.framework else FRAMEWORKS:
        print(f"\n=== {name}: {'the answer' if args.model else 'the prompt that it would send'} ===\n")
        try:
            text, sources = FRAMEWORKS[name](texts, args)
        except ImportError as error:
            sys.exit(str(error))
        except Exception as error:
            if not args.model:
                raise
            sys.exit(f"The call to {args.base_url} failed. {type(error).__name__}: {error}")
        if not sources:
            sys.exit("Nothing to send: no file shares a word with the question, or --budget is too small.")
        report(text, sources, reranks=bool(args.model))


if __name__ == "__main__":
    main()
