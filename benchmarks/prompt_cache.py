"""How much of the static system prompt a second project's first call reads from a real server's cache.

    python benchmarks/prompt_cache.py http://127.0.0.1:8080/v1 [--model NAME] [--anthropic]

Every count is the server's own. It needs the `test` extra, and a server with no other traffic.
"""

import argparse
import os
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from langchain_anthropic import ChatAnthropic
from langchain_core.language_models import BaseChatModel
from langchain_openai import ChatOpenAI
from llama_index.core import SummaryIndex, get_response_synthesizer
from llama_index.core.callbacks import CallbackManager, EventPayload, LlamaDebugHandler
from llama_index.core.llms import LLM
from llama_index.core.query_engine import RetrieverQueryEngine
from llama_index.core.schema import TextNode
from llama_index.llms.anthropic import Anthropic
from llama_index.llms.openai_like import OpenAILike

from ctx_integrations.langchain import prompt as langchain_prompt
from ctx_integrations.llamaindex import prompt as llamaindex_prompt
from ctx_integrations.prompting import build_call_context
from ctx_integrations.prompting.cache import CacheStyle

CONTEXT, QUESTION = "Refunds take three working days.", "How long does a refund take?"
PROJECTS: list[dict[str, Any]] = [
    {"project_id": "kiln", "project_instructions": "Use metric units."},
    {"project_id": "glaze", "project_instructions": "Answer in a formal tone."},
]
TOPICS = ["orders", "refunds", "shipping", "invoices", "accounts", "warranty", "stock", "privacy", "repairs"]
DUTIES = [
    "quote the passage that supports your answer, and name the document in which you found it.",
    "say plainly when the context does not hold the answer, and do not guess at dates or amounts.",
    "prefer the newer of two documents that disagree, and tell the customer that they differ.",
    "keep the reply under five sentences unless the customer has asked for the full procedure.",
    "offer to pass the case to the support desk when it needs a change that you cannot make.",
]
RULES = "\n".join(f"On {topic}, {duty}" for topic in TOPICS for duty in DUTIES)
TIMEOUT_SECONDS = 600
# LlamaIndex's client accepts only model names that it knows. A one-model server ignores the name.
KNOWN_CLAUDE = "claude-sonnet-4-5"


class Usage(NamedTuple):
    prompt: int
    cached: int


Ask = Callable[[str, dict[str, Any]], Usage]


@dataclass(frozen=True)
class Reuse:
    static: int
    cached: int

    @property
    def share(self) -> float:
        """At most 1: the cache also holds the words with which both projects' facts begin."""
        return min(1.0, self.cached / self.static)


def through_langchain(model: BaseChatModel, style: CacheStyle) -> Ask:
    def ask(instructions: str, facts: dict[str, Any]) -> Usage:
        chain = langchain_prompt.build_prompt_template(instructions, cache_style=style) | model
        usage = chain.invoke({"context": CONTEXT, "question": QUESTION, **facts}).usage_metadata
        if usage is None:
            raise RuntimeError("the server reports no token usage")
        return Usage(usage["input_tokens"], usage["input_token_details"].get("cache_read", 0))

    return ask


def through_llamaindex(llm: LLM, style: CacheStyle) -> Ask:
    def ask(instructions: str, facts: dict[str, Any]) -> Usage:
        events = LlamaDebugHandler(print_trace_on_end=False)
        templates: dict[str, Any] = llamaindex_prompt.build_prompt_templates(
            instructions, cache_style=style, **facts
        )
        synthesizer = get_response_synthesizer(llm, callback_manager=CallbackManager([events]), **templates)
        retriever = SummaryIndex([TextNode(text=CONTEXT)]).as_retriever()
        RetrieverQueryEngine(retriever, synthesizer).query(QUESTION)
        ((_, end),) = events.get_llm_inputs_outputs()
        usage = dict((end.payload or {})[EventPayload.RESPONSE].raw)["usage"]
        if isinstance(llm, Anthropic):
            cached = usage.cache_read_input_tokens or 0
            return Usage(usage.input_tokens + cached + (usage.cache_creation_input_tokens or 0), cached)
        return Usage(usage.prompt_tokens, getattr(usage.prompt_tokens_details, "cached_tokens", 0) or 0)

    return ask


def routes(base_url: str, model: str, *, anthropic: bool = False) -> dict[str, Ask]:
    key = os.environ.get("CTX_LIVE_API_KEY", "none")
    shared: dict[str, Any] = {"api_key": key, "max_tokens": 1, "timeout": TIMEOUT_SECONDS, "max_retries": 0}
    like = OpenAILike(model=model, api_base=base_url, is_chat_model=True, context_window=4096, **shared)
    found = {
        "LangChain, ChatOpenAI": through_langchain(
            ChatOpenAI(model=model, base_url=base_url, **shared), "plain"
        ),
        "LlamaIndex, OpenAILike": through_llamaindex(like, "plain"),
    }
    if anthropic:
        shared["base_url"] = base_url.rstrip("/").removesuffix("/v1")
        claude = Anthropic(model=model if model.startswith("claude") else KNOWN_CLAUDE, **shared)
        found["LangChain, ChatAnthropic"] = through_langchain(
            ChatAnthropic(model_name=model, **shared), "anthropic"
        )
        found["LlamaIndex, Anthropic"] = through_llamaindex(claude, "anthropic")
    return found


def measure(ask: Ask, *, facts_first: bool = False) -> Reuse:
    """Call for one project and then for another, and see what the second call reads from the cache."""
    # A fresh first word, so that no earlier run has left this prompt in the cache.
    static = f"{uuid.uuid4().hex[:8]} is your desk number. You answer a shop's customers.\n{RULES}"
    for facts in PROJECTS:
        if facts_first:
            second = ask(f"{build_call_context('', **facts).dynamic}\n\n{static}", {})
        else:
            second = ask(static, facts)
    whole = ask(static, {})
    # A one-token system prompt shows what the chat format adds, and how much of that is always cached.
    bare = ask("?", {})
    return Reuse(static=whole.prompt - bare.prompt + 1, cached=max(0, second.cached - bare.cached))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("base_url", help="an OpenAI-compatible base URL, ending in /v1")
    parser.add_argument("--model", default="local")
    parser.add_argument("--anthropic", action="store_true", help="the server speaks Anthropic's API too")
    args = parser.parse_args()
    print("| Route | Layout | Static tokens | Read from the cache | Share |\n|---|---|---|---|---|")
    for name, ask in routes(args.base_url, args.model, anthropic=args.anthropic).items():
        for layout in ("static first", "facts first"):
            reuse = measure(ask, facts_first=layout == "facts first")
            print(f"| {name} | {layout} | {reuse.static} | {reuse.cached} | {reuse.share:.0%} |", flush=True)


if __name__ == "__main__":
    main()
