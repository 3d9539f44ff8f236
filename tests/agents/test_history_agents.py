"""`HistoryMiddleware` and `HistoryAgent`, seen in the requests that real clients send."""

import copy
import json
import re
from itertools import pairwise

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import TodoListMiddleware
from langchain.agents.structured_output import ToolStrategy
from langchain_core.messages import ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from llama_index.core.agent.workflow import AgentWorkflow
from llama_index.core.memory import ChatMemoryBuffer, Memory
from llama_index.core.workflow import Context

from ctx_integrations import estimate_tokens
from ctx_integrations.langchain.middleware import (
    CallContextMiddleware,
    HistoryMiddleware,
    RecallMiddleware,
    ToolOutputMiddleware,
)
from ctx_integrations.llamaindex import HistoryAgent, compress_tools
from tests.agents.common import body, id_in
from tests.agents.hosts import AsyncLangChain, LangChain, LlamaIndex, calling, results, starts_with
from tests.support import clients
from tests.support.server import Reply, ToolCall, text_of

BUDGET = 3000


def read_file(number: int) -> str:
    """Read a file."""
    return "".join(f"limit_{number}_{line} = {number * 1000 + line}\n" for line in range(40))


class Middleware(LangChain):
    def __init__(self, server, client=clients.chat_openai, middleware=None, **options):
        self.server = server
        middleware = middleware or [HistoryMiddleware(BUDGET)]
        options = {"system_prompt": "Be brief.", "checkpointer": InMemorySaver(), **options}
        self.agent = create_agent(client(server), [read_file], middleware=middleware, **options)

    def saved_results(self):
        return [message.text for message in self.output["messages"] if isinstance(message, ToolMessage)]


class AsyncMiddleware(Middleware):
    run = AsyncLangChain.run


class Agent(LlamaIndex):
    def __init__(self, server, client=clients.llama_openai_like, tools=(read_file,), **options):
        self.server = server
        options = {"system_prompt": "Be brief.", **options}
        self.agent = HistoryAgent(budget=BUDGET, tools=list(tools), llm=client(server), **options)
        self.contexts, self.memories = {}, {}

    def saved_results(self):
        return [message.content for message in self.memories["main"].get_all() if message.role == "tool"]


@pytest.fixture(params=[Middleware, AsyncMiddleware, Agent])
def agent(request, server):
    return request.param(server)


def reads(*numbers, **options):
    return [Reply(tool_calls=[ToolCall("read_file", {"number": n})], **options) for n in numbers]


def size(request):
    tools = request.body.get("tools") or request.body.get("toolConfig", "")
    texts = [json.dumps(tools), text_of(request.body.get("system")), *map(text_of, request.messages)]
    return sum(map(estimate_tokens, texts))


def ids_on_the_wire(request):
    """The ids of the calls and of the results."""
    parts = [
        *request.messages,
        *(b for m in request.messages for b in m.get("content") or () if isinstance(b, dict)),
    ]
    calls = [call["id"] for part in parts for call in part.get("tool_calls", ())]
    calls += [part["call_id"] for part in parts if part.get("type") == "function_call"]
    calls += [part["id"] for part in parts if part.get("type") == "tool_use"]
    calls += [part["toolUse"]["toolUseId"] for part in parts if "toolUse" in part]
    answers = [part[key] for part in parts for key in ("tool_call_id", "tool_use_id") if key in part]
    answers += [part["call_id"] for part in parts if part.get("type") == "function_call_output"]
    answers += [part["toolResult"]["toolUseId"] for part in parts if "toolResult" in part]
    return calls, answers


@pytest.mark.parametrize(
    ("framework", "client"),
    [(Middleware, client) for client in clients.LANGCHAIN_CLIENTS]
    + [(Agent, client) for client in clients.LLAMAINDEX_CLIENTS],
)
async def test_every_request_is_valid_and_within_the_budget(server, framework, client):
    agent = framework(server, client, **{"streaming": False} if framework is Agent else {})
    burst = Reply(
        reasoning="All at once.", tool_calls=[ToolCall("read_file", {"number": n}) for n in range(50, 62)]
    )
    await agent.ask("Review the limits.", *reads(0, reasoning="One by one."), *reads(*range(1, 20)), burst)
    await agent.ask("What is limit_3_7?", *reads(20, reasoning="Once more."))
    assert "earlier messages folded" in json.dumps(server.requests[-1].body)
    for request in server.requests[1:]:
        calls, answers = ids_on_the_wire(request)
        assert sorted(calls) == sorted(answers) and size(request) <= BUDGET
        assert calls or "limit_3_7" in request.last_text
        assert "Review the limits." in text_of(request.messages)
        if request.api in ("anthropic", "bedrock"):
            roles = [message["role"] for message in request.messages]
            assert roles[0] == "user" and all(one != other for one, other in pairwise(roles))
    if server.requests[0].api in ("anthropic", "bedrock"):
        signed = [request.messages[1]["content"][0] for request in server.requests[1:21]]
        assert signed == signed[:1] * 20 and '"signature": "s"' in json.dumps(signed[0])


async def test_nothing_is_lost(agent, server):
    await agent.ask("Review the limits.", *reads(*range(30)))
    assert agent.saved_results() == [read_file(number) for number in range(30)]
    assert sum(not starts_with(later, earlier) for earlier, later in pairwise(server.requests)) <= 10
    line = next(text for text in results(server.requests[-1]) if text.startswith("[Folded"))
    number = int(re.search(r"read_file\((\d+)\)", line)[1])
    assert body(await agent.reopen(id=id_in(line))) == read_file(number)

    assert "limit_2_17 = 2017" in await agent.reopen(id="history", query="limit_2_17")
    found = await agent.reopen(id="history", pattern=r"^tool read_file\(2\)")
    assert body(await agent.reopen(id=re.search(r'id="(\w+)"', found)[1])) == read_file(2)
    assert "Nothing matches" in await agent.reopen(id="history", query="zebra")
    assert "Be brief" not in await agent.reopen(id="history")
    assert "Unknown id" in await agent.reopen(thread="other", id=id_in(line))


async def test_a_result_of_the_same_run_can_be_reopened(agent):
    def reopen_the_oldest(request):
        return calling("reopen_output", id=id_in(results(request)[0]), lines="1")

    seen = await agent.ask("Review the limits.", *reads(*range(8)), reopen_the_oldest)
    assert body(seen[-1]) == "limit_0_0 = 0\n"


async def test_a_repeated_result_folds_though_it_fits(agent):
    first, second = await agent.ask("Review the limits.", *reads(1, 1))
    assert first == read_file(1) and second.startswith("[The same as the result of read_file(1) above.")


@pytest.mark.parametrize("order", [1, -1])
async def test_beside_tool_output_there_is_one_tool_and_it_opens_the_original(server, order):
    middleware = [ToolOutputMiddleware(200, store=True), HistoryMiddleware(1500)][::order]
    agent = Middleware(server, middleware=copy.deepcopy(middleware), store=InMemoryStore())
    seen = await agent.ask("Review the limits.", *reads(*range(12)))
    assert [tool["function"]["name"] for tool in server.requests[0].body["tools"]].count("reopen_output") == 1
    line = next(text for text in seen if text.startswith("[Folded"))
    number = int(re.search(r"read_file\((\d+)\)", line)[1])
    assert (
        body(await agent.reopen(id=id_in(line), lines="40")) == f"limit_{number}_39 = {number * 1000 + 39}\n"
    )


@pytest.mark.parametrize("place", [0, 2])
async def test_what_other_middleware_adds_counts_in_any_order(server, place):
    store = InMemoryStore()
    store.put(("ann",), "1", {"text": "The limits matter a great deal to Ann. " * 60})
    middleware = [
        RecallMiddleware(("ann",)),
        TodoListMiddleware(system_prompt="Plan. " * 200, tool_description="Plan."),
    ]
    middleware.insert(place, HistoryMiddleware(BUDGET))
    await Middleware(server, middleware=middleware, store=store).ask("Review the limits.", *reads(*range(12)))
    for request in server.requests:
        assert size(request) <= BUDGET
        assert text_of(request.messages).count("<memories>") == 1 and "Plan. " * 199 in text_of(
            request.messages
        )


async def test_the_cache_marker_of_the_system_message_stays(server):
    middleware = [CallContextMiddleware("Work with care. " * 200), HistoryMiddleware(BUDGET)]
    await Middleware(server, clients.chat_anthropic, middleware).ask("Review the limits.", *reads(*range(9)))
    assert all(size(r) <= BUDGET and "cache_control" in r.body["system"][0] for r in server.requests)


@pytest.mark.parametrize("strategy", [ToolStrategy, lambda schema: schema])
async def test_the_schema_of_a_structured_response_counts(server, strategy):
    schema = {"title": "Verdict", "type": "object", "description": "A verdict. " * 1500, "properties": {}}
    with pytest.raises(ValueError, match="the tool schemas"):
        await Middleware(server, response_format=strategy(schema)).ask("Review the limits.")


async def test_the_agent_with_compressed_tools_has_one_reopening_tool(server):
    agent = Agent(server, tools=compress_tools([read_file], 200))
    [seen] = await agent.ask("Review the limits.", *reads(3))
    assert len(server.requests[0].body["tools"]) == 2
    assert body(await agent.reopen(id=id_in(seen), lines="1")) == "limit_3_0 = 3000\n"


@pytest.mark.parametrize("kind", [ChatMemoryBuffer, Memory])
async def test_the_task_outlives_the_memorys_own_limit(server, kind):
    agent = Agent(server)
    agent.memories["main"] = kind.from_defaults(token_limit=300, tokenizer_fn=str.split)
    await agent.ask("Review the limits.", *reads(0, 1))
    for number in range(2, 5):
        await agent.ask(f"Go on with file {number}.", *reads(number))
    assert text_of(server.requests[-1].messages[1]) == "Review the limits."


async def test_the_agent_in_a_workflow(server):
    server.script(*reads(*range(12)), "Done.")
    await AgentWorkflow([Agent(server).agent]).run("Review the limits.")
    assert max(map(size, server.requests)) <= BUDGET and results(server.requests[-1])[-1] == read_file(11)


async def test_the_last_request_of_an_early_stop_is_fitted_too(server):
    """This fails if LlamaIndex renames the private method that makes that request."""
    host = Agent(server, early_stopping_method="generate")
    await host.ask("Review the limits.", *reads(*range(12)))
    server.script(*reads(1), "Enough.")
    await host.agent.run("Go on.", ctx=Context(host.agent), memory=host.memories["main"], max_iterations=1)
    assert "tools" not in server.requests[-1].body and size(server.requests[-1]) <= BUDGET
