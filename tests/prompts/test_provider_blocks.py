"""Markers and blocks in the other spellings that LangChain and its clients accept, as they reach the wire."""

import copy
import json
from itertools import permutations

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ModelFallbackMiddleware, TodoListMiddleware
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, convert_to_messages

from ctx_integrations.langchain import build_prompt_template
from ctx_integrations.langchain.middleware import CallContextMiddleware
from ctx_integrations.langchain.prompt_cache import cache_support
from tests.support import clients
from tests.support.server import Reply

from .recorded import assert_within_rules, blocks, cached_texts, markers, system_content

STATIC = "You run a shop."
ASK = {"messages": [("user", "Hello")]}
NOVA = "us.amazon.nova-pro-v1:0"
GUARD = {"guardContent": {"text": {"text": "Never discuss prices."}}}
any_order_of_three = pytest.mark.parametrize("order", list(permutations(range(3))), ids=str)


def skip_unless_sent(server, model, message, key):
    """Older clients drop some markers, whoever wrote them."""
    model.invoke([message, HumanMessage("Hello")])
    if not any(key in block for block in blocks(server.requests.pop())):
        pytest.skip(f"this release of {type(model).__name__} does not send {key} there")


def caching_for_an_hour():
    # Older releases of langchain-aws have no middleware.
    return pytest.importorskip("langchain_aws.middleware").BedrockPromptCachingMiddleware(ttl="1h")


def ours(**options):
    return CallContextMiddleware(STATIC, project_id="kiln", **options)


@any_order_of_three
@pytest.mark.parametrize("model", ["gpt-5.6", "local"])
def test_a_cache_point_that_another_middleware_wrapped_never_reaches_openai(server, order, model):
    server.script(Reply(status=500), "ok")
    middleware = [
        ours(),
        TodoListMiddleware(),
        ModelFallbackMiddleware(clients.chat_openai(server, model=model)),
    ]
    create_agent(clients.chat_bedrock(server), middleware=[middleware[i] for i in order]).invoke(ASK)
    bedrock, openai = server.requests
    assert cached_texts(bedrock)[0].endswith(STATIC)
    assert "cachePoint" not in json.dumps(openai.body) and "non_standard" not in json.dumps(openai.body)
    assert markers(openai) == ([] if model == "local" else [("prompt_cache_breakpoint", None)])


@any_order_of_three
def test_the_ttl_does_not_rise_after_a_wrapped_cache_point(server, order):
    middleware = [ours(), TodoListMiddleware(), caching_for_an_hour()]
    create_agent(clients.chat_bedrock(server), middleware=[middleware[i] for i in order]).invoke(ASK)
    assert markers(server.requests[0]) == [("cachePoint", "1h")] * 3


def test_wrapped_cache_points_in_messages_count_too(server):
    marked = HumanMessage([{"type": "text", "text": "File."}, {"cachePoint": {"type": "default"}}])
    turns = [m for _ in range(5) for m in (HumanMessage(marked.content_blocks), AIMessage("Read."))]
    create_agent(clients.chat_bedrock(server), middleware=[ours()]).invoke({"messages": turns[:-1]})
    assert len(markers(server.requests[0])) == 4
    assert cached_texts(server.requests[0])[0] == STATIC


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("style", [None, "bedrock"])
def test_nova_gets_no_ttl(server, order, style):
    middleware = [ours(cache_style=style), caching_for_an_hour()][::order]
    create_agent(clients.chat_bedrock(server, model=NOVA), middleware=middleware).invoke(ASK)
    assert markers(server.requests[0]) == [("cachePoint", None)] * 2


@pytest.mark.parametrize("nest", ["extras", "metadata"])
def test_markers_under_an_images_extras_count_toward_the_four(server, nest):
    marker = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
    images = [{"type": "image", "base64": "AAAA", "mime_type": "image/png", nest: marker} for _ in range(4)]
    question, model = HumanMessage(copy.deepcopy(images)), clients.chat_anthropic(server)
    create_agent(model, middleware=[ours()]).invoke({"messages": [question]})
    template = build_prompt_template(STATIC, cache_style="anthropic")
    (template | model).invoke({"context": "C", "question": question})
    for request in server.requests:
        assert markers(request) == [("cache_control", "1h")] * 4
        assert cached_texts(request)[0] == STATIC
        assert sum(block["type"] == "image" for block in request.messages[0]["content"]) == 4
    assert question.content == images


@pytest.mark.parametrize("under_extras", [False, True])
@pytest.mark.parametrize(("options", "written"), [(None, 3), ({"mode": "explicit"}, 4)])
def test_the_static_marker_is_among_those_that_openai_writes(server, under_extras, options, written):
    marker = {"prompt_cache_breakpoint": {"mode": "explicit"}}
    marker = {"extras": marker} if under_extras else marker
    question = HumanMessage([{"type": "text", "text": f"File {i}.", **marker} for i in range(4)])
    model = clients.chat_openai(server, prompt_cache_options=options)
    skip_unless_sent(server, model, question, "prompt_cache_breakpoint")
    create_agent(model, middleware=[ours()]).invoke({"messages": [question]})
    cached = cached_texts(server.requests[0])
    assert (len(cached), cached[0]) == (written, STATIC) and cached[-1].endswith("File 3.")


@pytest.mark.parametrize("later", [[], [TodoListMiddleware()]], ids=["alone", "todo"])
@pytest.mark.parametrize("guard", [GUARD, {"type": "guard_content", "text": "Never discuss prices."}])
@pytest.mark.parametrize("instructions", [None, "Be kind."])
def test_a_guard_block_passes_through(server, later, guard, instructions):
    system = SystemMessage([{"type": "text", "text": STATIC}, guard, {"type": "text", "text": "Sign off."}])
    middleware = [CallContextMiddleware(instructions, project_id="kiln"), *later]
    create_agent(clients.chat_bedrock(server), system_prompt=system, middleware=middleware).invoke(ASK)
    sent = system_content(server.requests[0])
    assert sent.count(GUARD) == 1
    assert instructions or sent[:3] == [{"text": STATIC}, GUARD, {"text": "\n\nSign off."}]
    assert markers(server.requests[0]) == [("cachePoint", None)]
    assert_within_rules(server.requests[0])


def test_a_guard_block_passes_to_a_model_that_takes_no_marker(server):
    model = clients.chat_bedrock(server, model="meta.llama3-1-70b-instruct-v1:0")
    system = SystemMessage([{"type": "text", "text": STATIC}, GUARD])
    create_agent(model, system_prompt=system, middleware=[CallContextMiddleware()]).invoke(ASK)
    assert system_content(server.requests[0]) == [{"text": STATIC}, GUARD]


@pytest.mark.parametrize("model", ["gpt-5.6", "local"])
def test_a_developer_message_keeps_its_role(server, model):
    (developer,) = convert_to_messages([("developer", STATIC)])
    middleware = [CallContextMiddleware(project_id="kiln")]
    create_agent(
        clients.chat_openai(server, model=model), system_prompt=developer, middleware=middleware
    ).invoke(ASK)
    assert [message["role"] for message in server.requests[0].messages] == ["developer", "user"]
    assert developer.content == STATIC


@pytest.mark.parametrize("caching", [False, True])
def test_chat_bedrock_gets_its_marker(server, caching):
    caching = [caching_for_an_hour()] if caching else []
    marked = SystemMessage([{"type": "text", "text": STATIC, "cache_control": {"type": "ephemeral"}}])
    skip_unless_sent(server, clients.chat_bedrock_invoke(server), marked, "cache_control")
    create_agent(clients.chat_bedrock_invoke(server), middleware=[ours(), *caching]).invoke(ASK)
    assert cached_texts(server.requests[0])[0] == STATIC
    assert len(markers(server.requests[0])) == 1 + len(caching)
    assert_within_rules(server.requests[0])


@pytest.mark.parametrize(
    ("options", "support"),
    [
        ({"beta_use_converse_api": True}, ("bedrock", ("5m", "1h"))),
        ({"model": NOVA}, ("bedrock", ("5m",))),
        ({"model": "meta.llama3-1-70b-instruct-v1:0"}, ("plain", ())),
    ],
)
def test_chat_bedrock_has_the_style_of_the_api_that_it_uses(server, options, support):
    assert cache_support(clients.chat_bedrock_invoke(server, **options)) == support


def test_a_deep_copy_of_the_middleware_works(server):
    create_agent(clients.chat_anthropic(server), middleware=[copy.deepcopy(ours())]).invoke(ASK)
    assert cached_texts(server.requests[0]) == [STATIC]
