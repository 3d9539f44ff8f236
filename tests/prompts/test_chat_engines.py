"""`build_chat_templates` in each of LlamaIndex's chat engines, as the request reaches the provider."""

import pytest
from llama_index.core import PromptHelper, Settings, SummaryIndex
from llama_index.core.base.llms.types import CachePoint
from llama_index.core.schema import TextNode

from ctx_integrations.llamaindex import ContextPostprocessor, build_chat_templates
from ctx_integrations.prompting.turn import NOTHING_FOUND
from tests.support import clients
from tests.support.server import text_of

from .recorded import cached_texts, markers, system_content

STATIC = 'Answer as {"ok": true}, never as {query_str} or {context_str}.'
FACT = "Write {query_str} as it is."
NOTE = "The kiln in {city} is fired on {query_str} days."
WITH_HISTORY = ["best", "condense_plus_context", "context"]


def engine(llm, texts=(NOTE,), **arguments):
    return SummaryIndex([TextNode(text=text) for text in texts]).as_chat_engine(llm=llm, **arguments)


def answering(server):
    """The requests for an answer, without those that condense a question."""
    return [
        request
        for request in server.requests
        if STATIC in text_of(request.body.get("system")) + text_of(request.messages)
    ]


@pytest.mark.parametrize("mode", [None, *WITH_HISTORY, "condense_question"])
async def test_one_set_of_arguments_serves_every_mode_that_retrieves(server, mode):
    templates = build_chat_templates(STATIC, project_id="kiln")
    chat = engine(clients.llama_openai_like(server), **({"chat_mode": mode} if mode else {}), **templates)
    assert str(chat.chat("When?")) == str(await chat.achat("Where?")) == "ok"
    assert "".join(chat.stream_chat("Why?").response_gen) == "ok"
    requests = answering(server)
    assert len(requests) == 3
    for request in requests:
        assert system_content(request) == system_content(requests[0])
        assert system_content(request).startswith(f"{STATIC}\n\n<project_context>\nproject_id: kiln")
        assert request.last_text.startswith(f"<context>\n{NOTE}\n</context>\n\n")


@pytest.mark.parametrize("mode", WITH_HISTORY)
def test_the_history_stands_between_the_instructions_and_the_retrieved_text(server, mode):
    chat = engine(clients.llama_openai_like(server), **build_chat_templates(STATIC, chat_mode=mode))
    for question in ("What is {context_str}?", "When?", "Where?"):
        chat.chat(question)
    _, second, third = answering(server)
    assert [text_of(m) for m in third.messages[1:-1]] == ["What is {context_str}?", "ok", "When?", "ok"]
    assert third.messages[:3] == second.messages[:3]
    assert third.last_text.endswith("</context>\n\nWhere?")


@pytest.mark.parametrize("mode", WITH_HISTORY)
def test_the_instructions_stay_when_the_context_overflows(server, monkeypatch, mode):
    monkeypatch.setattr(Settings, "__dict__", dict(vars(Settings)))
    Settings.prompt_helper = PromptHelper(context_window=1200, num_output=50)
    texts = [f"Shelf {number} holds " + "clay and glaze " * 100 for number in range(4)]
    engine(clients.llama_openai_like(server), texts, **build_chat_templates(STATIC, chat_mode=mode)).chat(
        "What?"
    )
    first, *later = server.requests
    assert later and all(system_content(request) == system_content(first) for request in later)
    assert all("<draft>\nok\n</draft>" in request.last_text for request in later)
    assert all(f"Shelf {number}" in "".join(r.last_text for r in server.requests) for number in range(4))


def test_the_simple_mode(server):
    engine(clients.llama_openai_like(server), **build_chat_templates(STATIC, chat_mode="simple")).chat("Hi")
    assert [text_of(message) for message in server.requests[0].messages] == [STATIC, "Hi"]


@pytest.mark.parametrize("mode", ["context", "condense_question", "simple"])
@pytest.mark.parametrize(
    ("client", "style", "marker"),
    [
        (clients.llama_anthropic, "anthropic", ("cache_control", "5m")),
        (clients.llama_openai_like, "openai", ("prompt_cache_breakpoint", None)),
    ],
)
def test_the_marker_follows_the_static_part_in_the_modes_that_can_send_one(
    server, mode, client, style, marker
):
    templates = build_chat_templates(STATIC, chat_mode=mode, cache_style=style, project_instructions=FACT)
    chat = engine(client(server), **templates)
    assert [str(chat.chat(question)) for question in ("When?", "Where?")] == ["ok", "ok"]
    first, second = answering(server)
    assert markers(first) == markers(second) == [marker]
    assert cached_texts(first) == cached_texts(second)
    assert cached_texts(first)[0].startswith(STATIC) and FACT not in cached_texts(first)[0]
    assert FACT in text_of(second.messages)
    assert all("tool_calls" not in message for message in second.messages)


def test_bedrock_gets_its_cache_point():
    (opening,) = build_chat_templates(STATIC, chat_mode="context", cache_style="bedrock")["prefix_messages"]
    assert [block.cache_control.type for block in opening.blocks if isinstance(block, CachePoint)] == [
        "default"
    ]


def test_a_mode_that_cannot_send_a_marker_says_so_and_keeps_the_instructions(server, caplog):
    templates = build_chat_templates(STATIC, cache_style="anthropic", project_id="kiln")
    assert "cannot send a marker" in caplog.text
    engine(clients.llama_anthropic(server), **templates).chat("When?")
    assert STATIC in server.requests[0].body["system"] and "kiln" in server.requests[0].body["system"]


@pytest.mark.parametrize("mode", [*WITH_HISTORY, "condense_question"])
def test_with_no_nodes_the_model_can_still_be_told_so(server, mode):
    llm, templates = clients.llama_openai_like(server), build_chat_templates(STATIC, chat_mode=mode)
    assert str(engine(llm, [], **templates).chat("Hello")) == "Empty Response"
    noting = ContextPostprocessor(note_if_empty=True)
    assert str(engine(llm, [], node_postprocessors=[noting], **templates).chat("Hello")) == "ok"
    assert [r.last_text for r in server.requests] == [f"<context>\n{NOTHING_FOUND}\n</context>\n\nHello"]


@pytest.mark.parametrize("bad", [{"chat_mode": "react"}, {"instructions": " "}, {"budget": 500}], ids=str)
def test_a_bad_argument_is_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        build_chat_templates(**{"instructions": STATIC} | bad)
