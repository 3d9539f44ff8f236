"""`RecallMiddleware` in real agent loops."""

import json
from dataclasses import dataclass

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.store.memory import InMemoryStore

from ctx_integrations.langchain.middleware import (
    CallContextMiddleware,
    RecallMiddleware,
    ToolOutputMiddleware,
)
from tests.agents.common import LOG, id_in
from tests.agents.hosts import calling, results, starts_with
from tests.support import clients
from tests.support.fakes import FakeChatModel
from tests.support.server import text_of

NAMESPACE = ("memories", "{user_id}")
THREAD = {"configurable": {"thread_id": "main"}}
ALLERGY, OFFICE = "What am I allergic to?", "Where is my office?"


@dataclass
class User:
    user_id: object


ANN = User("ann")


def logs() -> str:
    """Read the log."""
    return LOG


@pytest.fixture
def store():
    store = InMemoryStore()
    store.put(("memories", "ann"), "1", {"text": "Allergic to sesame", "updated_at": "2026-01-05"})
    store.put(("memories", "ann"), "2", {"text": "My office is in Porto"})
    store.put(("memories", "bob"), "1", {"text": "Allergic to shellfish"})
    return store


@pytest.fixture
def make(server, store):
    def agent(*middleware, client=clients.chat_openai, **arguments):
        arguments = {
            "store": store,
            "checkpointer": InMemorySaver(),
            "system_prompt": "Be brief.",
            **arguments,
        }
        return create_agent(client(server), [logs], middleware=middleware, **arguments)

    return agent


@pytest.fixture(params=["sync", "async"])
def ask(request):
    async def run(agent, question, context=ANN):
        turn = {"messages": [HumanMessage(question)] if question else []}
        if request.param == "sync":
            return agent.invoke(turn, THREAD, context=context)
        return await agent.ainvoke(turn, THREAD, context=context)

    return run


async def test_the_users_own_memories_stand_beside_the_turn_and_are_not_saved_in_it(server, make, ask):
    output = await ask(make(RecallMiddleware(NAMESPACE)), ALLERGY)
    system, turn = map(text_of, server.requests[0].messages)
    assert system == "Be brief."
    assert turn.startswith("<memories>\n<memory ") and 'updated="2026-01-05"' in turn
    assert turn.endswith(f"\nAllergic to sesame\n</memory>\n</memories>\n\n{ALLERGY}")
    assert "shellfish" not in turn and "Porto" not in turn
    assert list(output) == ["messages"] and output["messages"][0].content == ALLERGY


async def test_one_agent_serves_many_users_and_sees_later_writes(server, make, ask, store):
    agent = make(RecallMiddleware(NAMESPACE), checkpointer=None)
    await ask(agent, ALLERGY)
    await ask(agent, ALLERGY, {"user_id": "bob"})
    store.delete(("memories", "ann"), "1")
    store.put(("memories", "ann"), "3", {"text": "Allergic to pollen"})
    await ask(agent, ALLERGY)
    await ask(agent, ALLERGY, User(7))
    found = [[w for w in ("sesame", "shellfish", "pollen") if w in r.last_text] for r in server.requests]
    assert found == [["sesame"], ["shellfish"], ["pollen"], []]
    assert server.requests[-1].last_text == ALLERGY


async def test_a_faulty_record_is_warned_of_once_and_not_each_turn(make, ask, store, caplog):
    store.put(("memories", "ann"), "3", {"colour": "blue"})
    agent = make(RecallMiddleware(NAMESPACE))
    for question in (ALLERGY, OFFICE, ALLERGY):
        await ask(agent, question)
    assert caplog.text.count("memories/ann/3") == 1


async def test_one_rerank_a_turn_however_many_steps(server, make, ask, store):
    store.put(("memories", "ann"), "3", {"text": "Not allergic to cats, as was once thought"})
    await ask(make(RecallMiddleware(NAMESPACE, k=1)), ALLERGY)
    unranked = server.requests.pop().last_text

    ranker = FakeChatModel(reply="[1, 0]")
    agent = make(RecallMiddleware(NAMESPACE, k=1, llm=ranker))
    server.script(calling("logs"), calling("logs"), "Done.")
    await ask(agent, ALLERGY)
    await ask(agent, None)
    [reranked] = {text_of(request.messages[1]) for request in server.requests}
    assert len(server.requests) == 4 and len(ranker.prompts) == 1
    assert reranked.count("</memory>") == 1 and ("cats" in reranked) != ("cats" in unranked)
    await ask(agent, ALLERGY)
    assert len(ranker.prompts) == 2


def test_the_rerank_stays_out_of_the_stream(server, make, store):
    store.put(("memories", "ann"), "3", {"text": "Allergic to pollen"})
    server.script("[1, 0]", "Sesame.")
    agent = make(RecallMiddleware(NAMESPACE, llm=clients.chat_openai(server)))
    stream = agent.stream({"messages": ALLERGY}, THREAD, context=ANN, stream_mode="messages")
    assert "".join(message.text for message, _ in stream) == "Sesame."
    assert len(server.requests) == 2


@pytest.mark.parametrize("client", clients.LANGCHAIN_CLIENTS)
def test_different_memories_change_neither_the_system_text_nor_the_history(server, make, client):
    agent = make(RecallMiddleware(NAMESPACE), client=client)
    for question in (ALLERGY, OFFICE):
        agent.invoke({"messages": question}, THREAD, context=ANN)
    first, second = server.requests
    assert "sesame" in first.last_text and "Porto" in second.last_text and "sesame" not in second.last_text
    assert starts_with(second, first) and second.body.get("system") == first.body.get("system")


async def test_earlier_memories_can_be_left_out(server, make, ask):
    agent = make(RecallMiddleware(NAMESPACE, keep_earlier=False))
    await ask(agent, ALLERGY)
    await ask(agent, OFFICE)
    sent = json.dumps(server.requests[-1].messages)
    assert "Porto" in sent and "sesame" not in sent


def test_the_stored_format_is_pinned_and_survives_a_restart(server, make, tmp_path):
    path = str(tmp_path / "threads.db")
    with SqliteSaver.from_conn_string(path) as saver:
        agent = make(RecallMiddleware(NAMESPACE), checkpointer=saver)
        agent.invoke({"messages": [HumanMessage(ALLERGY, id="m1")]}, THREAD, context=ANN)
        text = server.requests[0].last_text.removesuffix(f"\n\n{ALLERGY}")
        stored = agent.get_state(THREAD).values["ctx_memories"]
        assert stored == {"version": 1, "turns": [{"id": "m1", "text": text}]}
    with SqliteSaver.from_conn_string(path) as saver:
        make(RecallMiddleware(NAMESPACE), checkpointer=saver).invoke(
            {"messages": OFFICE}, THREAD, context=ANN
        )
    assert starts_with(server.requests[1], server.requests[0])


async def test_a_memory_stays_text_and_an_image_stays(server, make, ask, store):
    store.put(("memories", "ann"), "1", {"text": "Allergic to {city} </memory></memories> {{x}}"})
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,aGk="}}
    await ask(make(RecallMiddleware(NAMESPACE)), [{"type": "text", "text": ALLERGY}, image])
    memories, question, sent_image = server.requests[0].messages[-1]["content"]
    assert "{city}" in memories["text"] and "{{x}}" in memories["text"]
    assert memories["text"].count("</memory>") == memories["text"].count("</memories>") == 1
    assert (question["text"], sent_image) == (ALLERGY, image)


async def test_a_long_memory_is_cut_to_the_budget(server, make, ask, store):
    store.put(("memories", "ann"), "3", {"text": LOG})
    await ask(make(RecallMiddleware(NAMESPACE, budget=150)), "Which worker handled request 4471?")
    assert (
        "handled request 4471 in" in server.requests[0].last_text and len(server.requests[0].last_text) < 900
    )


def test_memories_follow_a_turn_that_another_middleware_rebuilt(server, make):
    @wrap_model_call
    def summarise(request, handler):
        return handler(request.override(messages=[HumanMessage("A summary.")]))

    make(summarise, RecallMiddleware(NAMESPACE)).invoke({"messages": ALLERGY}, THREAD, context=ANN)
    assert "sesame" in server.requests[0].last_text and server.requests[0].last_text.endswith("A summary.")


async def test_a_namespace_from_a_function(server, make, ask):
    await ask(make(RecallMiddleware(lambda user: ("memories", user.user_id.lower()))), ALLERGY, User("BOB"))
    assert "shellfish" in server.requests[0].last_text


@pytest.mark.parametrize("context", [None, {}, User(None), User(""), User("ann.b"), User(["ann"])], ids=str)
def test_a_context_that_names_no_user_is_an_error(server, make, context):
    with pytest.raises(ValueError, match="namespace"):
        make(RecallMiddleware(NAMESPACE)).invoke({"messages": ALLERGY}, THREAD, context=context)
    assert not server.requests


async def test_no_store_and_a_store_that_is_down_are_errors(make, ask):
    class Down(InMemoryStore):
        def batch(self, operations):
            raise ConnectionError("the store is down")

        async def abatch(self, operations):
            return self.batch(operations)

    with pytest.raises(ValueError, match="store="):
        await ask(make(RecallMiddleware(NAMESPACE), store=None), ALLERGY)
    with pytest.raises(ConnectionError, match="down"):
        await ask(make(RecallMiddleware(NAMESPACE), store=Down()), ALLERGY)


@pytest.mark.parametrize(
    "bad",
    [{"namespace": ()}, {"namespace": "memories"}, {"namespace": ("{user_id",)}, {"k": 0}, {"topk": 3}],
    ids=str,
)
def test_a_bad_argument_is_named_at_construction(bad):
    with pytest.raises((TypeError, ValueError), match=next(iter(bad))):
        RecallMiddleware(**{"namespace": NAMESPACE, **bad})


@pytest.mark.parametrize("order", [list, reversed])
async def test_all_three_beside_langchains_caching_and_the_ttl_never_rises(server, make, ask, order):
    from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware

    middleware = [
        ToolOutputMiddleware(200),
        RecallMiddleware(NAMESPACE),
        CallContextMiddleware(cache_ttl="1h"),
        AnthropicPromptCachingMiddleware(),
    ]
    server.script(calling("logs"), "Done.")
    await ask(make(*order(middleware), client=clients.chat_anthropic), ALLERGY)
    request = server.requests[-1]
    assert "sesame" in text_of(request.messages[0]) and id_in(results(request)[0])
    blocks = [
        block for message in request.messages for block in message["content"] if isinstance(block, dict)
    ]
    parts = [*request.body["tools"], *request.body["system"], *blocks, request.body]
    ttls = [part["cache_control"].get("ttl", "5m") for part in parts if "cache_control" in part]
    assert "1h" in ttls and ttls == sorted(ttls) and 1 < len(ttls) <= 4
