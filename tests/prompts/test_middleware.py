from dataclasses import dataclass

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ModelFallbackMiddleware, TodoListMiddleware, wrap_model_call
from langchain.chat_models import init_chat_model
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langchain_aws.middleware import BedrockPromptCachingMiddleware
from langchain_core.messages import HumanMessage, SystemMessage
from langchain_core.runnables import ConfigurableField
from langchain_core.tools import tool

from ctx_integrations.langchain.middleware import CallContextMiddleware
from ctx_integrations.langchain.prompt_cache import cache_support
from tests.support import clients
from tests.support.server import Reply, ToolCall, text_of

from .recorded import assert_within_rules, cached_texts, markers, system_content

STATIC = 'Answer as {"ok": true}.'
KILN = "<project_context>\nproject_id: kiln\nbranch_id: main\n</project_context>"
ASK = {"messages": [("user", "Hello")]}
KEYS = {
    clients.chat_anthropic: "cache_control",
    clients.chat_bedrock: "cachePoint",
    clients.chat_openai: "prompt_cache_breakpoint",
    clients.chat_openai_responses: "prompt_cache_breakpoint",
}
CACHING = [
    (clients.chat_anthropic, AnthropicPromptCachingMiddleware),
    (clients.chat_bedrock, BedrockPromptCachingMiddleware),
]
either_order = pytest.mark.parametrize("order", [1, -1], ids=["ours-first", "ours-last"])


@dataclass
class Run:
    project_id: str
    user_id: str = "not a fact"


@tool
def look(place: str) -> str:
    """Look somewhere."""
    return "clay"


def system_text(request):
    return text_of(system_content(request))


@pytest.mark.parametrize("client", KEYS)
async def test_each_run_has_its_own_facts_behind_the_models_marker(server, client):
    server.script(Reply(tool_calls=[ToolCall("look", {"place": "shelf"})]), "ok")
    agent = create_agent(
        client(server), [look], middleware=[CallContextMiddleware(STATIC)], context_schema=Run
    )
    state = agent.invoke(ASK, context=Run("kiln"))
    await agent.ainvoke(ASK, context=Run("glaze"))
    for request, project in zip(server.requests, ["kiln", "kiln", "glaze"], strict=True):
        assert cached_texts(request) == [STATIC]
        assert markers(request) == [(KEYS[client], None)]
        assert system_text(request) == f"{STATIC}\n\n{KILN.replace('kiln', project)}"
        assert_within_rules(request)
    assert [message.type for message in state["messages"]] == ["human", "ai", "tool", "ai"]


@either_order
@pytest.mark.parametrize(("client", "caching"), CACHING)
@pytest.mark.parametrize(("ours", "theirs"), [("1h", "5m"), (None, "1h"), (None, "5m")])
@pytest.mark.parametrize("project", [None, "kiln"])
def test_the_ttl_never_rises_beside_langchains_caching(server, order, client, caching, ours, theirs, project):
    middleware = [CallContextMiddleware(STATIC, cache_ttl=ours, project_id=project), caching(ttl=theirs)]
    create_agent(client(server), [look], middleware=middleware[::order]).invoke(ASK)
    (request,) = server.requests
    assert_within_rules(request)
    assert len(markers(request)) >= 3
    static_ttl = markers(request)[cached_texts(request).index(STATIC)][1]
    assert (static_ttl == "1h") is ("1h" in (ours, theirs))
    assert look.extras is None


@either_order
@pytest.mark.parametrize(("client", "caching"), CACHING)
def test_at_most_four_breakpoints_whoever_wrote_them(server, order, client, caching):
    def marked(text):
        if client is clients.chat_bedrock:
            return [{"type": "text", "text": text}, {"cachePoint": {"type": "default"}}]
        return [{"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}]

    parts = [block for i in range(6) for block in marked(f"Part {i}.")]
    middleware = [CallContextMiddleware(parts, cache_ttl="1h", project_id="kiln"), caching()]
    message = HumanMessage([block for i in range(4) for block in marked(f"File {i}.")])
    state = create_agent(client(server), [look], middleware=middleware[::order]).invoke(
        {"messages": [message]}
    )
    (request,) = server.requests
    assert_within_rules(request)
    assert "\n\n".join(f"Part {i}." for i in range(6)) in cached_texts(request)
    assert request.last_text == "File 0.File 1.File 2.File 3."
    assert state["messages"][0].content == [block for i in range(4) for block in marked(f"File {i}.")]


@either_order
@pytest.mark.parametrize(
    ("primary", "backup", "model", "sent"),
    [
        (clients.chat_anthropic, clients.chat_bedrock, clients.BEDROCK_CLAUDE, [("cachePoint", "1h")]),
        (clients.chat_bedrock, clients.chat_openai, "gpt-5.6", [("prompt_cache_breakpoint", None)]),
        (clients.chat_bedrock, clients.chat_openai, "local", []),
        (
            lambda s: clients.chat_openai(s, model="local"),
            clients.chat_anthropic,
            clients.CLAUDE,
            [("cache_control", "1h")],
        ),
    ],
)
def test_a_fallback_model_gets_its_own_marker(server, order, primary, backup, model, sent):
    server.script(Reply(status=500), "ok")
    ours = CallContextMiddleware(STATIC, cache_ttl="1h", project_id="kiln")
    middleware = [ours, ModelFallbackMiddleware(backup(server, model=model))]
    create_agent(primary(server), middleware=middleware[::order]).invoke(ASK)
    _, request = server.requests
    assert markers(request) == sent
    assert cached_texts(request) == [STATIC] * len(sent)
    assert system_text(request) == f"{STATIC}\n\n{KILN}"


@pytest.mark.parametrize(
    ("client", "model", "style"),
    [
        (clients.chat_openai, "gpt-5.6-mini", "openai"),
        (clients.chat_openai, "gpt-5.10", "openai"),
        (clients.chat_openai, "gpt-6", "openai"),
        (clients.chat_openai, "gpt-5.5", "plain"),
        (clients.chat_openai, "gpt-35-turbo", "plain"),
        (clients.chat_openai, "gpt-oss-20b", "plain"),
        (clients.chat_bedrock, "us.amazon.nova-pro-v1:0", "bedrock"),
        (clients.chat_bedrock, "anthropic.claude-3-haiku-20240307-v1:0", "plain"),
        (clients.chat_bedrock, "meta.llama3-1-70b-instruct-v1:0", "plain"),
    ],
)
def test_only_models_that_take_a_marker_get_one(server, client, model, style):
    assert cache_support(client(server, model=model))[0] == style


def test_wrapped_models(server):
    claude, gpt = clients.chat_anthropic(server), clients.chat_openai(server)
    assert cache_support(claude.bind(stop=["x"]).with_retry())[0] == "anthropic"
    assert cache_support(claude.with_fallbacks([claude]))[0] == "anthropic"
    assert cache_support(claude.with_fallbacks([gpt]))[0] == "plain"


async def test_a_model_that_the_runs_config_chooses_gets_its_own_marker(server):
    by_name = init_chat_model(configurable_fields=("model", "base_url"), api_key=clients.KEY)
    agent = create_agent(by_name, [look], middleware=[CallContextMiddleware(STATIC)])
    agent.invoke(ASK, {"configurable": {"model": f"anthropic:{clients.CLAUDE}", "base_url": server.url}})
    await agent.ainvoke(ASK, {"configurable": {"model": "openai:gpt-5.6", "base_url": server.openai_url}})

    either = clients.chat_anthropic(server).configurable_alternatives(
        ConfigurableField("model"), gpt=clients.chat_openai(server)
    )
    agent = create_agent(either, middleware=[CallContextMiddleware(STATIC)])
    agent.invoke(ASK)
    agent.invoke(ASK, {"configurable": {"model": "gpt"}})
    expected = [[("cache_control", None)], [("prompt_cache_breakpoint", None)]]
    assert [markers(request) for request in server.requests] == expected * 2


def test_a_ttl_that_the_model_lacks_warns_once(server, caplog):
    nova = clients.chat_bedrock(server, model="us.amazon.nova-pro-v1:0")
    agent = create_agent(nova, middleware=[CallContextMiddleware(STATIC, cache_ttl="1h")])
    agent.batch([ASK, ASK], {"max_concurrency": 1})
    assert [markers(request) for request in server.requests] == [[("cachePoint", None)]] * 2
    assert caplog.text.count("has no cache_ttl='1h'") == 1


def test_a_style_can_be_forced(server):
    ours = CallContextMiddleware(STATIC, cache_style="anthropic")
    create_agent(clients.chat_openai(server, model="gateway/claude"), middleware=[ours]).invoke(ASK)
    assert markers(server.requests[0]) == [("cache_control", None)]


@pytest.mark.parametrize(
    ("ours", "agents"),
    [
        (None, f"{STATIC}<!-- runtime-context -->Sign off."),
        (None, SystemMessage([{"type": "text", "text": STATIC}, "<!-- runtime-context -->Sign off."])),
        (STATIC, "Sign off."),
    ],
)
def test_the_agents_own_system_prompt_is_kept(server, ours, agents):
    agent = create_agent(
        clients.chat_anthropic(server), system_prompt=agents, middleware=[CallContextMiddleware(ours)]
    )
    agent.invoke(ASK, context={"project_id": "kiln"})
    assert cached_texts(server.requests[0]) == [STATIC]
    assert system_text(server.requests[0]) == f"{STATIC}\n\n{KILN}\n\nSign off."


def test_no_text_means_no_system_message(server):
    create_agent(clients.chat_anthropic(server), middleware=[CallContextMiddleware()]).invoke(ASK)
    assert "system" not in server.requests[0].body


@wrap_model_call
def fuse_and_append(request, handler):
    return handler(request.override(system_message=SystemMessage(f"{request.system_prompt}\n\nwrite_todos")))


@pytest.mark.parametrize("later", [fuse_and_append, TodoListMiddleware()], ids=["fused", "block"])
@pytest.mark.parametrize("client", KEYS)
def test_the_marker_survives_a_later_middleware_that_adds_text(server, client, later):
    create_agent(client(server), middleware=[CallContextMiddleware(STATIC, project_id="kiln"), later]).invoke(
        ASK
    )
    (request,) = server.requests
    assert cached_texts(request) == [STATIC]
    assert system_text(request).startswith(f"{STATIC}\n\n{KILN}\n\n")
    assert "write_todos" in system_text(request)
    assert_within_rules(request)


def test_facts_from_a_function(server):
    def run(facts):
        ours = CallContextMiddleware(STATIC, facts=facts)
        create_agent(clients.chat_openai(server), middleware=[ours]).invoke(ASK, context={"tenant": "kiln"})

    run(lambda request: {"project_id": request.runtime.context["tenant"]})
    assert system_text(server.requests[0]) == f"{STATIC}\n\n{KILN}"
    with pytest.raises(ValueError, match="'project'"):
        run(lambda request: {"project": "kiln"})


@pytest.mark.parametrize(
    "bad",
    [
        {"cache_ttl": "2h"},
        {"cache_ttl": "1h", "cache_style": "plain"},
        {"cache_style": "x"},
        {"facts": {}},
        {"ttl": 1},
    ],
    ids=str,
)
def test_a_bad_argument_is_named_at_construction(bad):
    with pytest.raises((ValueError, TypeError), match=next(iter(bad))):
        CallContextMiddleware(STATIC, **bad)
