"""Real agents behind a scripted model: the tokens that they send, and what their model can still see.

python benchmarks/agent_run.py --data DIR [--only PART]

history  50 reads of source files under one budget, beside LangChain's own middleware (agent_history.py)
chat     long conversations fitted to 2,000 tokens, and the evidence that stays (agent_history.py)
storage  the size of a SQLite checkpoint after the 50 reads (agent_history.py)
cuts     ten questions about logs and JSON. The tool takes only the file's name and the model reopens
         nothing, so all rests on the first cut.

It exits with an error if a figure is below its floor.
"""

import asyncio
import json
import random
import sys
from collections.abc import Awaitable, Callable, Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path
from statistics import fmean
from types import ModuleType
from typing import Any, NamedTuple

import agent_history
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, ClearToolUsesEdit, ContextEditingMiddleware
from langgraph.checkpoint.memory import InMemorySaver
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.memory import ChatMemoryBuffer
from llama_index.core.workflow import Context
from rules import load_rules, parser_with_data

from ctx_integrations.langchain.middleware import ToolOutputMiddleware
from ctx_integrations.llamaindex.tools import compress_tools

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from tests.agents.common import body, id_in, next_offset
from tests.agents.hosts import calling, results, starts_with
from tests.support import clients
from tests.support.server import ModelServer, Request, text_of

STEPS = {"logqa": 4, "json": 3, "cidiff": 3}
MAX_TOKEN_SHARE = 0.1
MIN_VISIBLE_STEPS = 9
# Large pages keep the read-back to a few dozen model calls.
READ_BACK_BUDGET = 30_000

Ask = Callable[[str], Awaitable[object]]
Start = Callable[[ModelServer, Callable[[str], str]], Ask]


class Step(NamedTuple):
    file: str
    text: str
    case: dict[str, Any]


class Figures(NamedTuple):
    tokens: int
    largest: int
    visible: int
    visible_at_end: int
    rewrites: int


def langchain(*middleware: AgentMiddleware[Any, Any]) -> Start:
    def start(server: ModelServer, tool: Callable[[str], str]) -> Ask:
        model = clients.chat_anthropic(server)
        agent = create_agent(model, [tool], middleware=middleware, checkpointer=InMemorySaver())
        config = {"configurable": {"thread_id": "run"}, "recursion_limit": 10_000}
        return lambda question: agent.ainvoke({"messages": [("user", question)]}, config)

    return start


def llamaindex(wrap: Callable[[list[Any]], list[Any]]) -> Start:
    def start(server: ModelServer, tool: Callable[[str], str]) -> Ask:
        agent = FunctionAgent(tools=wrap([tool]), llm=clients.llama_openai_like(server))
        # No limit on the memory, so that it drops nothing, as in LangChain.
        context, memory = Context(agent), ChatMemoryBuffer(token_limit=10**9, tokenizer_fn=lambda _: [])
        return lambda question: agent.run(question, ctx=context, memory=memory, max_iterations=10_000)

    return start


SYSTEMS: dict[str, Start] = {
    "LangChain, no middleware": langchain(),
    "`ContextEditingMiddleware()`": langchain(ContextEditingMiddleware()),
    "the same, keeping one result": langchain(ContextEditingMiddleware(edits=[ClearToolUsesEdit(0, keep=1)])),
    "`ToolOutputMiddleware()`": langchain(ToolOutputMiddleware()),
    "LlamaIndex, plain tools": llamaindex(list),
    "`compress_tools(tools)`": llamaindex(compress_tools),
}
BASELINE_OF = {
    "`ToolOutputMiddleware()`": "LangChain, no middleware",
    "`compress_tools(tools)`": "LlamaIndex, plain tools",
}
READERS = {
    "LangChain": langchain(ToolOutputMiddleware(READ_BACK_BUDGET)),
    "LlamaIndex": llamaindex(lambda tools: compress_tools(tools, READ_BACK_BUDGET)),
}


def draw_steps(sets: dict[str, Any], seed: int) -> list[Step]:
    chance = random.Random(seed)
    steps = [
        Step(f"{name}-{case['pool']}", sets[name]["pools"][case["pool"]][0]["text"], case)
        for name, count in STEPS.items()
        for case in chance.sample(sets[name]["cases"], count)
    ]
    return chance.sample(steps, len(steps))


def reader_of(steps: Sequence[Step]) -> Callable[[str], str]:
    files = {step.file: step.text for step in steps}

    def read_file(name: str) -> str:
        """Read a file."""
        return files[name]

    return read_file


async def measure(start: Start, steps: Sequence[Step], rules: ModuleType) -> Figures:
    with ModelServer() as server:
        ask = start(server, reader_of(steps))
        for step in steps:
            server.script(calling("read_file", name=step.file), "Done.")
            await ask(step.case["query"])
    requests = server.requests
    sizes = [input_tokens(request, rules.count_tokens) for request in requests]
    on_arrival = [results(request)[-1] for request in requests[1::2]]
    return Figures(
        sum(sizes),
        max(sizes),
        visible_steps(steps, on_arrival, rules),
        visible_steps(steps, results(requests[-1]), rules),
        sum(not starts_with(later, earlier) for earlier, later in pairwise(requests)),
    )


def input_tokens(request: Request, count: Callable[[str], int]) -> int:
    """The tools' schemas and every message. The model's own messages count as JSON, for their tool calls."""
    parts = [json.dumps(m) if m["role"] == "assistant" else text_of(m) for m in request.messages]
    return sum(map(count, [json.dumps(request.body["tools"]), *parts]))


def visible_steps(steps: Sequence[Step], seen: Sequence[str], rules: ModuleType) -> int:
    """How many steps' results hold all the evidence that their question needs."""

    def holds_all(step: Step, text: str) -> bool:
        alone = {"pools": [[]], "cases": [step.case | {"pool": 0, "budget": float("inf")}]}
        return bool(rules.evidence_kept(alone, lambda *_: text) == 1)

    return sum(holds_all(step, text) for step, text in zip(steps, seen, strict=True))


async def reads_back(start: Start, step: Step) -> bool:
    """Whether a model that follows the notes gets the whole file, character for character."""

    def follow(request: Request) -> object:
        first, *pages = results(request)
        offset = next_offset(pages[-1]) if pages else 0
        if first == step.text or offset is None:
            return "Done."
        return calling("reopen_output", id=id_in(first), offset=offset)

    with ModelServer(calling("read_file", name=step.file), follow) as server:
        await start(server, reader_of([step]))(step.case["query"])
    _, *pages = results(server.requests[-1])
    return bool(pages) and "".join(map(body, pages)) == step.text


def print_table(runs: dict[str, list[Figures]]) -> None:
    print("| Agent | Input tokens | Largest request | Evidence seen | Still there at the end | Rewrites |")
    print("|---|---|---|---|---|---|")
    for name, figures in runs.items():
        tokens, largest, visible, at_end, rewrites = map(fmean, zip(*figures, strict=True))
        print(f"| {name} | {tokens:,.0f} | {largest:,.0f} | {visible:.1f} | {at_end:.1f} | {rewrites:.1f} |")


def missed_floors(runs: dict[str, list[Figures]]) -> list[str]:
    missed = []
    for name, baseline in BASELINE_OF.items():
        share = max(
            ours.tokens / plain.tokens for ours, plain in zip(runs[name], runs[baseline], strict=True)
        )
        visible = min(figures.visible for figures in runs[name])
        print(f"{name}, at worst: {share:.1%} of the tokens, evidence in {visible} steps of 10")
        if share > MAX_TOKEN_SHARE:
            missed.append(f"{name} sends more than {MAX_TOKEN_SHARE:.0%} of the tokens.")
        if visible < MIN_VISIBLE_STEPS:
            missed.append(f"{name} shows the evidence in fewer than {MIN_VISIBLE_STEPS} steps.")
    return missed


async def measure_cuts(rules: ModuleType, folder: Path, count: int) -> list[str]:
    sets = {name: rules.load(name, folder) for name in STEPS}
    draws = [draw_steps(sets, seed) for seed in range(count)]

    runs = {}
    for name, start in SYSTEMS.items():
        print(f"Running {name}", file=sys.stderr)
        runs[name] = [await measure(start, steps, rules) for steps in draws]
    print_table(runs)
    missed = missed_floors(runs)
    for name in STEPS:
        steps_of_set = (step for steps in draws for step in steps if step.file.startswith(name))
        largest = max(steps_of_set, key=lambda step: len(step.text))
        for framework, start in READERS.items():
            exact = await reads_back(start, largest)
            print(f"{framework} reads back {largest.file}, {len(largest.text):,} characters: {exact}")
            missed += [] if exact else [f"{framework} does not read {largest.file} back exactly."]
    return missed


async def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--only", choices=["history", "chat", "storage", "cuts"])
    parser.add_argument(
        "--runs", type=int, default=5, choices=range(1, 101), metavar="N", help="draws of ten questions"
    )
    arguments = parser.parse_args()
    rules = load_rules(arguments.data)
    # Each result is counted again in every later request and in every score.
    rules.count_tokens = count = cache(rules.count_tokens)
    missed = []
    if arguments.only in (None, "history"):
        missed += await agent_history.measure_reads(count)
    if arguments.only in (None, "chat"):
        missed += agent_history.measure_chat(rules.load("locomo", arguments.data), count)
    if arguments.only in (None, "storage"):
        missed += agent_history.measure_storage()
    if arguments.only in (None, "cuts"):
        missed += await measure_cuts(rules, arguments.data, arguments.runs)
    if missed:
        raise SystemExit("\n".join(missed))


if __name__ == "__main__":
    asyncio.run(main())
