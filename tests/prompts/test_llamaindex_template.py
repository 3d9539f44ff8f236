import copy
import pickle

import pytest
from llama_index.core import PromptHelper, SummaryIndex, get_response_synthesizer
from llama_index.core.base.llms.types import CacheControl, CachePoint, TextBlock
from llama_index.core.llms import MockLLM
from llama_index.core.query_engine import RetrieverQueryEngine
from llama_index.core.schema import NodeWithScore, TextNode
from llama_index.core.types import BaseOutputParser
from llama_index.llms.openai import OpenAI, OpenAIResponses

from ctx_integrations.llamaindex import build_prompt_template, build_prompt_templates
from tests.support import clients
from tests.support.server import text_of

from .recorded import assert_within_rules, cached_texts, markers, system_content

STATIC = 'Answer as {"ok": true}, never as {query_str} or {{context_str}}.'
MEMORY = "Lives in {city}, writes {{x}} and {query_str}."
TURN = {"context_str": MEMORY, "query_str": "Where?"}


def engine(llm, **options):
    return SummaryIndex([TextNode(text=MEMORY)]).as_query_engine(llm=llm, **options)


def openai(server):
    return OpenAI("gpt-4o", api_base=server.openai_url, api_key=clients.KEY)


def openai_responses(server):
    return OpenAIResponses("gpt-4o", api_base=server.openai_url, api_key=clients.KEY)


def two_projects_two_turns(llm, instructions=STATIC, **options):
    template = build_prompt_template(instructions, **options)
    for project in ("kiln", "glaze"):
        for question in ("Where?", "When?"):
            answer = engine(llm, text_qa_template=template.partial_format(project_id=project)).query(question)
            assert str(answer) == "ok"


@pytest.mark.parametrize(("ttl", "sent"), [(None, "5m"), ("1h", "1h")])
def test_anthropic_caches_the_static_part_through_a_query_engine(server, ttl, sent):
    two_projects_two_turns(clients.llama_anthropic(server), cache_style="anthropic", cache_ttl=ttl)
    for request, project in zip(server.requests, ["kiln", "kiln", "glaze", "glaze"], strict=True):
        assert request.body["system"] == STATIC
        assert cached_texts(request) == [f"{STATIC}The context for this call follows."]
        assert markers(request) == [("cache_control", sent)]
        assert f"project_id: {project}" in request.last_text
        assert_within_rules(request)


@pytest.mark.parametrize("client", [openai, clients.llama_openai_like])
@pytest.mark.parametrize("ttl", [None, "30m"])
def test_openai_caches_the_static_part_through_a_query_engine(server, caplog, client, ttl):
    two_projects_two_turns(client(server), cache_style="openai", cache_ttl=ttl)
    for request, project in zip(server.requests, ["kiln", "kiln", "glaze", "glaze"], strict=True):
        assert list(request.messages[0]) == ["role", "content"]
        assert cached_texts(request) == [STATIC]
        assert markers(request) == [("prompt_cache_breakpoint", ttl)]
        assert f"project_id: {project}" in text_of(system_content(request))
        assert_within_rules(request)
    assert not caplog.text


@pytest.mark.parametrize(
    ("client", "style", "marker"),
    [
        (clients.llama_anthropic, "anthropic", ("cache_control", "5m")),
        (clients.llama_openai_like, "openai", ("prompt_cache_breakpoint", None)),
    ],
)
async def test_the_marker_is_sent_async_and_streamed_too(server, client, style, marker):
    options = build_prompt_templates(STATIC, cache_style=style)
    llm = client(server)
    assert str(await engine(llm, **options).aquery("Where?")) == "ok"
    assert "".join(engine(llm, streaming=True, **options).query("Where?").response_gen) == "ok"
    assert [markers(request) for request in server.requests] == [[marker]] * 2
    assert not any("tool_calls" in message for request in server.requests for message in request.messages)


def test_openais_marked_message_can_be_traced_and_is_never_printed(server):
    template = build_prompt_template(STATIC, cache_style="openai")
    system, _ = template.format_messages(llm=openai(server), **TURN)
    assert system.content == STATIC and "prompt_cache_breakpoint" in system.model_dump_json()
    assert pickle.loads(pickle.dumps(system)) == system
    assert template.format(**TURN) == build_prompt_template(STATIC).format(**TURN)


@pytest.mark.parametrize("on_the_model", [False, True])
def test_an_output_parsers_text_outranks_openais_marker(server, caplog, on_the_model):
    class Shouting(BaseOutputParser):
        def format(self, query):
            return f"{query} Shout."

        def parse(self, output):
            return output

    llm, template = openai(server), build_prompt_template(STATIC, cache_style="openai")
    (llm if on_the_model else template).output_parser = Shouting()
    llm.predict(template, **TURN)
    assert system_content(server.requests[0]) == f"{STATIC} Shout."
    assert "no marker is sent" in caplog.text


@pytest.mark.parametrize(
    ("client", "style", "warning"),
    [
        (clients.llama_anthropic, "plain", None),
        (clients.llama_openai_like, "plain", None),
        (clients.llama_anthropic, "openai", "does not fit this call to Anthropic"),
        (openai_responses, "openai", "does not fit this call to OpenAIResponses"),
        (clients.llama_openai_like, "anthropic", "does not fit this call to OpenAILike"),
        (clients.llama_openai_like, "bedrock", "does not fit this call to OpenAILike"),
    ],
)
def test_without_a_marker_one_system_message_starts_with_the_static_part(
    server, caplog, client, style, warning
):
    two_projects_two_turns(client(server), cache_style=style)
    assert warning in caplog.text if warning else not caplog.text
    for request in server.requests:
        assert markers(request) == []
        assert system_content(request).startswith(f"{STATIC}\n\n<project_context>")
        assert request.last_text.startswith(f"<context>\n{MEMORY}\n</context>\n\nWhe")
        assert_within_rules(request)
    assert system_content(server.requests[0]) == system_content(server.requests[1])


def test_six_breakpoints_lose_no_text(server):
    parts = [{"text": f"Part {i}.", "cache_control": {"type": "ephemeral"}} for i in range(6)]
    two_projects_two_turns(clients.llama_anthropic(server), parts, cache_style="anthropic")
    assert server.requests[0].body["system"] == "\n\n".join(part["text"] for part in parts)
    assert len(markers(server.requests[0])) == 1


def test_bedrock_gets_a_cache_point_between_the_parts():
    template = build_prompt_template("S<!-- runtime-context -->T", cache_style="bedrock")
    point = CachePoint(cache_control=CacheControl(type="default"))
    assert template.format_messages(**TURN)[0].blocks == [TextBlock(text="S"), point, TextBlock(text="\n\nT")]


@pytest.mark.parametrize("mode", ["compact", "refine", "tree_summarize", "accumulate", "compact_accumulate"])
@pytest.mark.parametrize(
    ("client", "style"), [(clients.llama_anthropic, "anthropic"), (clients.llama_openai_like, "openai")]
)
def test_every_call_of_a_long_answer_carries_the_system_prompt(server, client, style, mode):
    server.script("Draft {query_str}")
    synthesizer = get_response_synthesizer(
        llm=client(server),
        prompt_helper=PromptHelper(context_window=1200, num_output=50),
        response_mode=mode,
        **build_prompt_templates(STATIC, cache_style=style, project_id="kiln"),
    )
    nodes = [TextNode(text=f"Fact{i} " + "clay " * 400) for i in range(4)]
    RetrieverQueryEngine(SummaryIndex(nodes).as_retriever(), synthesizer).query("Where?")
    assert len(server.requests) > 1
    for request in server.requests:
        assert text_of(system_content(request)).startswith(STATIC)
        assert text_of([request.body.get("system"), request.messages]).count("project_id: kiln") == 1
        assert len(markers(request)) == 1
        assert request.last_text.endswith("Where?")
    assert all(any(f"Fact{i}" in request.last_text for request in server.requests) for i in range(4))
    if mode in ("compact", "refine"):
        assert "<draft>\nDraft {query_str}\n</draft>" in server.requests[-1].last_text


@pytest.mark.parametrize("mode", ["generation", "simple_summarize"])
def test_one_call_modes_carry_it_too(server, mode):
    engine(clients.llama_openai_like(server), response_mode=mode, **build_prompt_templates(STATIC)).query(
        "Hi"
    )
    assert [system_content(request) for request in server.requests] == [STATIC]


def test_facts_per_call(server):
    template = build_prompt_template("S", project_id="kiln")
    synthesizer = get_response_synthesizer(llm=clients.llama_openai_like(server), text_qa_template=template)
    synthesizer.synthesize("Where?", [NodeWithScore(node=TextNode(text=MEMORY))], project_id="glaze")
    assert "project_id: glaze" in system_content(server.requests[0])
    assert "project_id: kiln" in template.format(**TURN)
    template.function_mappings = {"project_id": lambda **_: "slip"}
    assert "project_id: slip" in template.format(**TURN)


def test_partial_facts_are_read_once_and_checked_at_once(server):
    skills = ({"id": name, "description": "Fires clay."} for name in ("kiln", "pit"))
    template = build_prompt_template("S").partial_format(skills=skills)
    engine(clients.llama_openai_like(server), text_qa_template=template).query("Where?")
    assert "- pit: Fires clay." in system_content(server.requests[0])
    with pytest.raises(ValueError, match="project_id"):
        template.partial_format(project_id=["kiln"])


def test_braces_are_literal_for_a_completion_model_too():
    template = build_prompt_template(STATIC)
    echoed = str(engine(MockLLM(), text_qa_template=template).query("Where?"))
    assert STATIC in echoed and MEMORY in echoed
    assert template.template_vars == ["context_str", "query_str"]


def test_copies_format_alike():
    template = build_prompt_template(STATIC, cache_style="anthropic").partial_format(project_id="kiln")
    for twin in (copy.deepcopy(template), pickle.loads(pickle.dumps(template))):
        assert twin.format_messages(**TURN) == template.format_messages(**TURN)


def test_a_missing_variable_is_named():
    with pytest.raises(KeyError, match="context_str"):
        build_prompt_template("S").format(query_str="Where?")


@pytest.mark.parametrize(
    ("style", "ttl"),
    [("plain", "5m"), ("openai", "1h"), ("bedrock", "1h"), ("anthropic", "12h")],
)
def test_a_ttl_that_cannot_be_sent_is_refused(style, ttl):
    with pytest.raises(ValueError, match="cache_ttl"):
        build_prompt_template("S", cache_style=style, cache_ttl=ttl)
