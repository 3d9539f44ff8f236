"""For agent_run.py: the history budget beside LangChain's own ways to bound a conversation.

Each `measure_` function prints its table, and returns the floors that it missed.
"""

import json
import logging
import random
import re
import sys
import sysconfig
from collections.abc import Awaitable, Callable, Sequence
from functools import cache
from itertools import pairwise, takewhile
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from langchain.agents import create_agent
from langchain.agents.middleware import (
    ClearToolUsesEdit,
    ContextEditingMiddleware,
    SummarizationMiddleware,
    wrap_model_call,
)
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, trim_messages
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.store.sqlite import SqliteStore
from llama_index.core.memory import ChatMemoryBuffer
from llama_index.core.workflow import Context

from ctx_integrations.langchain import fit_messages
from ctx_integrations.langchain.middleware import HistoryMiddleware, ToolOutputMiddleware
from ctx_integrations.llamaindex import HistoryAgent, compress_tools

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from tests.agents.hosts import calling, results, starts_with
from tests.support import clients
from tests.support.server import ModelServer, Request, text_of

READS = 50
BUDGET = 24_000
FILE_BYTES = range(15_000, 60_000)
CACHED_PRICE = 0.1
MAX_COST_SHARE = 0.5
MAX_REWRITE_SHARE = 0.2
CHAT_BUDGET = 2000
MIN_EVIDENCE = 0.7
MAX_STORAGE_GROWTH = 0.1

SYSTEM = "You are a careful reviewer of Python code."
TASK = "Read the modules one by one, and find where a file or a socket is left open after an error."
SUMMARY = "The modules that were read so far close their files in finally blocks. " * 20
CONFIG = {"configurable": {"thread_id": "run"}, "recursion_limit": 10_000}

Count = Callable[[str], int]
Ask = Callable[[str], Awaitable[object]]
Start = Callable[[ModelServer], Ask]


class Figures(NamedTuple):
    largest: int
    sent: int
    cost: float
    rewrites: float
    reachable: int


@cache
def source_files() -> dict[str, str]:
    """Modules of this Python's standard library."""
    paths = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    chosen = random.Random(0).sample([path for path in paths if path.stat().st_size in FILE_BYTES], READS)
    return {path.name: path.read_text(encoding="utf-8") for path in chosen}


def read_file(path: str) -> str:
    """Read a source file."""
    return source_files()[path]


def reviewer() -> Callable[[Request], object]:
    """Reads each file once and then answers. A request with no tools is one for a summary."""
    replies = iter([*(calling("read_file", path=name) for name in source_files()), "Done."])
    return lambda request: next(replies) if request.body.get("tools") else SUMMARY


def langchain(middleware: Callable[[Any], list[Any]]) -> Start:
    def start(server: ModelServer) -> Ask:
        model = clients.chat_anthropic(server)
        agent = create_agent(
            model,
            [read_file],
            system_prompt=SYSTEM,
            middleware=middleware(model),
            checkpointer=InMemorySaver(),
        )
        return lambda question: agent.ainvoke({"messages": [("user", question)]}, CONFIG)

    return start


def llamaindex(count: Count) -> Start:
    def start(server: ModelServer) -> Ask:
        agent = HistoryAgent(
            budget=BUDGET,
            count_tokens=count,
            tools=compress_tools([read_file], count_tokens=count),
            llm=clients.llama_openai_like(server),
            system_prompt=SYSTEM,
        )
        context, memory = Context(agent), ChatMemoryBuffer(token_limit=10**9, tokenizer_fn=lambda _: [])
        return lambda question: agent.run(question, ctx=context, memory=memory, max_iterations=10_000)

    return start


def list_counter(count: Count) -> Callable[[Any], int]:
    def of(message: BaseMessage) -> int:
        calls = getattr(message, "tool_calls", None)
        return count(message.text) + (count(json.dumps(calls)) if calls else 0) + 4

    return lambda messages: sum(map(of, messages))


def peers(count: Count) -> dict[str, Start]:
    counter = list_counter(count)

    @wrap_model_call
    async def trimmed(request: Any, handler: Any) -> Any:
        task, *steps = request.messages
        room = BUDGET - counter([request.system_message, task])
        kept = trim_messages(steps, max_tokens=room, token_counter=counter, strategy="last", start_on="ai")
        return await handler(request.override(messages=[task, *kept]))

    def summarising(model: Any) -> list[Any]:
        # A third of the budget: the default of 20 messages would itself pass it.
        keep = ("tokens", BUDGET // 3)
        return [SummarizationMiddleware(model, trigger=("tokens", BUDGET), keep=keep, token_counter=counter)]

    return {
        "`ContextEditingMiddleware`": langchain(
            lambda _: [ContextEditingMiddleware(edits=[ClearToolUsesEdit(trigger=BUDGET)])]
        ),
        "`SummarizationMiddleware`": langchain(summarising),
        "`trim_messages`": langchain(lambda _: [trimmed]),
    }


def ours(count: Count) -> dict[str, Start]:
    def both(_: Any) -> list[Any]:
        return [ToolOutputMiddleware(count_tokens=count), HistoryMiddleware(BUDGET, count_tokens=count)]

    return {
        "`ToolOutputMiddleware` and `HistoryMiddleware`": langchain(both),
        "`compress_tools` and `HistoryAgent`": llamaindex(count),
    }


def halves(count: Count) -> dict[str, Start]:
    return {
        "`ToolOutputMiddleware` alone": langchain(lambda _: [ToolOutputMiddleware(count_tokens=count)]),
        "`HistoryMiddleware` alone": langchain(lambda _: [HistoryMiddleware(BUDGET, count_tokens=count)]),
    }


def parts_of(request: Request) -> list[str]:
    """What the model reads, in the order that is cached. Its own messages count as JSON, for their calls."""
    messages = [json.dumps(m) if m["role"] == "assistant" else text_of(m) for m in request.messages]
    return [json.dumps(request.body.get("tools", "")), text_of(request.body.get("system")), *messages]


def cost_of(requests: Sequence[Request], count: Count) -> float:
    """In tokens at the full price. The longest start that any earlier request had is read from the cache."""
    cost, earlier = 0.0, []
    for parts in map(parts_of, requests):
        shared = (len(list(takewhile(bool, map(str.__eq__, parts, other)))) for other in earlier)
        cached = max(shared, default=0)
        cost += CACHED_PRICE * sum(map(count, parts[:cached])) + sum(map(count, parts[cached:]))
        earlier.append(parts)
    return cost


async def reachable(server: ModelServer, ask: Ask) -> int:
    """The files that stand whole in the last request, or that an id in it opens, with all their lines."""
    seen = results(server.requests[-1])
    texts = set(source_files().values())
    found = texts.intersection(seen)
    for id in re.findall(r'reopen_output\(id="([0-9a-f]+)"\)', "\n".join(seen)):
        server.script(calling("reopen_output", id=id, lines="1-20"), "Done.")
        await ask("Show me its start.")
        start, _, note = results(server.requests[-1])[-1].rpartition("\n")
        lines = re.search(r"of (\d+)", note)
        found |= {t for t in texts if lines and t.startswith(start) and t.count("\n") == int(lines[1])}
    return len(found)


async def figures_of(start: Start, count: Count) -> Figures:
    with ModelServer(reviewer()) as server:
        ask = start(server)
        await ask(TASK)
        requests = list(server.requests)
        reached = await reachable(server, ask)
    sizes = [sum(map(count, parts_of(request))) for request in requests]
    steps = [request for request in requests if request.body.get("tools")]
    rewrites = sum(not starts_with(later, earlier) for earlier, later in pairwise(steps))
    return Figures(max(sizes), sum(sizes), cost_of(requests, count), rewrites / len(steps), reached)


async def measure_reads(count: Count) -> list[str]:
    others, own = peers(count), ours(count)
    runs = {name: await figures_of(start, count) for name, start in (others | halves(count) | own).items()}
    best = min(runs[name].cost for name in others)
    print(f"\n{READS} files of {fmean(map(count, source_files().values())):,.0f} tokens on average.\n")
    print(
        "| Agent | Largest request | Tokens sent | Cost | Of the best peer's | Rewrites | Results in reach |"
    )
    print("|---|---|---|---|---|---|---|")
    for name, run in runs.items():
        print(
            f"| {name} | {run.largest:,} | {run.sent:,} | {run.cost:,.0f} | {run.cost / best:.2f} "
            f"| {run.rewrites:.0%} | {run.reachable} |"
        )
    missed = []
    for name in own:
        run = runs[name]
        floors = {
            f"passes {BUDGET:,} tokens": run.largest <= BUDGET,
            "costs more than half of the best peer": run.cost <= MAX_COST_SHARE * best,
            "rewrites too many requests": run.rewrites <= MAX_REWRITE_SHARE,
            "loses a result": run.reachable == READS,
        }
        missed += [f"{name} {fault}." for fault, holds in floors.items() if not holds]
    return missed


def measure_chat(locomo: dict[str, Any], count: Count) -> list[str]:
    """One speaker is the user and the other the assistant. Each question is asked after the whole talk."""
    counter = list_counter(count)
    systems: dict[str, Callable[[list[BaseMessage]], list[BaseMessage]]] = {
        "`trim_messages`": lambda given: trim_messages(given, max_tokens=CHAT_BUDGET, token_counter=counter),
        "`fit_messages`": lambda given: fit_messages(given, budget=CHAT_BUDGET, count_tokens=count),
    }
    talks = list(map(as_messages, locomo["pools"]))

    def evidence_kept(fit: Callable[[list[BaseMessage]], list[BaseMessage]], case: dict[str, Any]) -> float:
        talk = talks[case["pool"]]
        request = fit([*talk, HumanMessage(case["query"])])
        text = "\n".join(message.text for message in request) if counter(request) <= CHAT_BUDGET else ""
        return fmean(talk[turn].text in text for turn in case["relevant"])

    kept = {
        name: fmean(evidence_kept(fit, case) for case in locomo["cases"]) for name, fit in systems.items()
    }
    print(f"\n| locomo, {len(locomo['cases'])} questions | Evidence turns kept |\n|---|---|")
    for name, share in kept.items():
        print(f"| {name} | {share:.3f} |")
    return [] if kept["`fit_messages`"] >= MIN_EVIDENCE else ["`fit_messages` keeps too little evidence."]


def as_messages(turns: list[dict[str, Any]]) -> list[BaseMessage]:
    user = turns[0]["text"].partition(":")[0]
    return [
        (HumanMessage if turn["text"].startswith(f"{user}:") else AIMessage)(turn["text"]) for turn in turns
    ]


def megabytes_written(*middleware: Any) -> float:
    """The checkpoint's file and the store's together."""
    with TemporaryDirectory() as folder, ModelServer(reviewer()) as server:
        with (
            SqliteSaver.from_conn_string(f"{folder}/threads.db") as saver,
            SqliteStore.from_conn_string(f"{folder}/store.db") as store,
        ):
            store.setup()
            model = clients.chat_anthropic(server)
            agent = create_agent(model, [read_file], middleware=middleware, checkpointer=saver, store=store)
            agent.invoke({"messages": [("user", TASK)]}, CONFIG)
        return sum(path.stat().st_size for path in Path(folder).iterdir()) / 1e6


def measure_storage() -> list[str]:
    # It would warn of each original that the second run does not keep.
    logging.getLogger("ctx_integrations.agents.cutting").setLevel(logging.ERROR)
    sizes = {
        "no middleware": megabytes_written(),
        "results cut, and no originals kept": megabytes_written(ToolOutputMiddleware(archive_bytes=1)),
        "`ToolOutputMiddleware()`": megabytes_written(ToolOutputMiddleware()),
        "`ToolOutputMiddleware(store=True)`": megabytes_written(ToolOutputMiddleware(store=True)),
    }
    print(f"\n| SQLite after {READS} reads | Megabytes |\n|---|---|")
    for name, size in sizes.items():
        print(f"| {name} | {size:.1f} |")
    *baselines, _, with_store = sizes.values()
    plain = min(baselines)
    return [] if with_store <= plain * (1 + MAX_STORAGE_GROWTH) else ["With a store, SQLite grows too much."]
