import pickle

import pytest
from langchain_classic.chains import create_retrieval_chain
from langchain_classic.chains.combine_documents import create_stuff_documents_chain
from langchain_core.documents import Document
from langchain_core.load import dumps, loads
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate

from ctx_integrations.langchain import ContextRetriever, build_prompt_template
from ctx_integrations.langchain.prompt import ConversationTemplate
from ctx_integrations.prompting.cache import Breakpoint, Segment, write_blocks
from tests.support import clients
from tests.support.server import text_of

from .recorded import assert_within_rules, cached_texts, markers, system_content

STATIC = 'Answer as {"ok": true, "at": {"city": "{question}"}}.'
MEMORY = "Lives in {city}, writes {{x}}."
TURN = {"context": MEMORY, "question": "Where?"}
ROUTES = [
    (clients.chat_anthropic, "anthropic", "cache_control", "1h"),
    (clients.chat_bedrock, "bedrock", "cachePoint", "1h"),
    (clients.chat_openai, "openai", "prompt_cache_breakpoint", "30m"),
    (clients.chat_openai_responses, "openai", "prompt_cache_breakpoint", "12h"),
]
each_route = pytest.mark.parametrize(("client", "style", "key", "ttl"), ROUTES)


def two_projects_two_turns(template, model):
    for project in ("kiln", "glaze"):
        for history in (None, [("user", "Hello"), ("assistant", "Hi")]):
            (template | model).invoke({**TURN, "project_id": project, "history": history})


@each_route
@pytest.mark.parametrize("with_ttl", [False, True])
def test_the_static_part_is_cached_alike_across_projects_and_turns(server, client, style, key, ttl, with_ttl):
    ttl = ttl if with_ttl else None
    two_projects_two_turns(build_prompt_template(STATIC, cache_style=style, cache_ttl=ttl), client(server))
    for request, project in zip(server.requests, ["kiln", "kiln", "glaze", "glaze"], strict=True):
        assert cached_texts(request) == [STATIC]
        assert markers(request) == [(key, ttl)]
        assert text_of(system_content(request)).startswith(
            f"{STATIC}\n\n<project_context>\nproject_id: {project}"
        )
        assert_within_rules(request)


@pytest.mark.parametrize("client", clients.LANGCHAIN_CLIENTS)
def test_plain_sends_no_marker_not_even_the_authors(server, client):
    instructions = [{"text": STATIC, "cache_control": {"type": "ephemeral", "ttl": "1h"}}]
    two_projects_two_turns(build_prompt_template(instructions), client(server))
    assert len(server.requests) == 4
    for request in server.requests:
        assert markers(request) == []
        assert text_of(system_content(request)).startswith(f"{STATIC}\n\n<project_context>")
        assert_within_rules(request)


@each_route
def test_six_breakpoints_and_nothing_dynamic(server, client, style, key, ttl):
    parts = [{"type": "text", "text": f"Part {i}.", "cache_control": {"type": "ephemeral"}} for i in range(6)]
    (build_prompt_template(parts, cache_style=style, cache_ttl=ttl) | client(server)).invoke(TURN)
    (request,) = server.requests
    assert markers(request) == [(key, ttl)] * (3 if style == "openai" else 4)
    assert cached_texts(request)[-1] == "\n\n".join(part["text"] for part in parts)
    assert_within_rules(request)


@each_route
def test_markers_in_the_conversation_count_toward_the_limit(server, client, style, key, ttl):
    def marked(text):
        return write_blocks([Segment(text, Breakpoint(ttl))], style)

    history = [m for i in range(4) for m in (HumanMessage(marked(f"File {i}.")), AIMessage("Read."))]
    call = {"context": "C", "question": HumanMessage(marked("Where?")), "history": history}
    (build_prompt_template(STATIC, cache_style=style, project_id="kiln") | client(server)).invoke(call)
    (request,) = server.requests
    ends = (STATIC, *([] if style == "openai" else ["File 2."]), "File 3.", "Where?")
    assert all(text.endswith(end) for text, end in zip(cached_texts(request), ends, strict=True))
    assert all(f"File {i}." in text_of(request.messages) for i in range(4))
    assert history[0].content == marked("File 0.")
    assert_within_rules(request)


@each_route
def test_new_memories_leave_the_system_text_and_history_alone(server, client, style, key, ttl):
    chain = build_prompt_template(STATIC, cache_style=style, project_id="kiln") | client(server)
    history = [("user", "Hello"), ("assistant", "Hi")]
    chain.invoke({"context": "Likes tea.", "question": "Drink?", "history": history})
    history += [("user", "Drink?"), ("assistant", "Tea")]
    chain.invoke({"context": "Owns a cat.", "question": "Pet?", "history": history})
    first, second = server.requests
    assert system_content(first) == system_content(second)
    assert first.messages[:-1] == second.messages[: len(first.messages) - 1]
    assert second.last_text == "<context>\nOwns a cat.\n</context>\n\nPet?"


def test_braces_are_literal_and_add_no_variable():
    template = build_prompt_template(STATIC, project_instructions="Use {units}.")
    system, user = template.invoke({"context": [Document(MEMORY)], "question": "{q}"}).to_messages()
    assert (template.input_variables, template.optional_variables) == (["context", "question"], ["history"])
    assert system.text == f"{STATIC}\n\n<project_instructions>\nUse {{units}}.\n</project_instructions>"
    assert user.text == f"<context>\n<document>\n{MEMORY}\n</document>\n</context>\n\n{{q}}"


def test_a_calls_facts_replace_the_stored_ones_for_that_call_only():
    template = build_prompt_template("S", project_id="kiln", branch_id="dev")
    assert "glaze\nbranch_id: dev" in template.format(**TURN, project_id="glaze", branch_id=None)
    assert "kiln\nbranch_id: dev" in template.format(**TURN)


@pytest.mark.parametrize("stuffed", [False, True])
async def test_inside_create_retrieval_chain(server, stuffed):
    documents = [Document(MEMORY, metadata={"source": "notes.md", "page": 4}), Document("Unrelated.")]
    template = build_prompt_template(STATIC, question_key="input", history_key="chat_history")
    model = clients.chat_openai(server)
    combine = (
        create_stuff_documents_chain(model, template) if stuffed else template | model | StrOutputParser()
    )
    chain = create_retrieval_chain(ContextRetriever.from_documents(documents), combine)
    call = {
        "input": "Which city?",
        "chat_history": [("user", "Hello"), ("assistant", "Hi")],
        "project_id": "kiln",
    }
    assert chain.invoke(call)["answer"] == (await chain.ainvoke(call))["answer"] == "ok"
    shown = MEMORY if stuffed else f'<document source="notes.md" page="4">\n{MEMORY}\n</document>'
    for request in server.requests:
        assert [m["role"] for m in request.messages] == ["system", "user", "assistant", "user"]
        assert "project_id: kiln" in system_content(request)
        assert request.last_text == f"<context>\n{shown}\n</context>\n\nWhich city?"


def test_a_question_may_carry_an_image():
    content = [
        {"type": "image", "base64": "AAAA", "mime_type": "image/png"},
        {"type": "text", "text": "This?"},
    ]
    _, user = build_prompt_template("S").format_messages(context="C", question=HumanMessage(content))
    assert user.content == [{"type": "text", "text": "<context>\nC\n</context>\n\n"}, *content]


@pytest.mark.parametrize(
    "bad", [{"context": [{"page_content": "x"}]}, {"context": 3}, {"question": {"a": 1}}]
)
def test_nothing_is_rendered_by_repr(bad):
    with pytest.raises(TypeError, match=next(iter(bad))):
        build_prompt_template("S").invoke(TURN | bad)


@pytest.mark.filterwarnings("ignore:The function `loads` is in beta")
def test_survives_partial_addition_pickle_and_serialisation():
    skills = [{"id": "deploy", "description": "Ship."}]
    template = build_prompt_template(
        STATIC, cache_style="anthropic", budget=500, skills=skills, extra_blocks={"a": "b"}
    )
    expected = template.format_messages(**TURN)
    classes = [ChatPromptTemplate, ConversationTemplate]
    loaded = loads(dumps(template), allowed_objects=classes, valid_namespaces=["ctx_integrations"])
    assert loaded.format_messages(**TURN) == expected and loaded.messages[0].budget == 500
    assert pickle.loads(pickle.dumps(template)).format_messages(**TURN) == expected
    longer = template.partial(context=MEMORY) + "Thanks."
    assert longer.format_messages(question="Where?") == [*expected, HumanMessage("Thanks.")]
    assert STATIC in template.pretty_repr() and "{history}" in template.pretty_repr()


@pytest.mark.parametrize(
    "bad",
    [
        {"cache_ttl": "5m"},
        {"cache_ttl": "1h", "cache_style": "openai"},
        {"cache_ttl": "30m", "cache_style": "anthropic"},
        {"cache_ttl": "12h", "cache_style": "bedrock"},
        {"cache_style": "gemini"},
        {"project": "kiln"},
        {"question_key": "context"},
        {"history_key": "skills"},
    ],
    ids=str,
)
def test_a_bad_argument_is_named_at_construction(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        build_prompt_template("S", **bad)
