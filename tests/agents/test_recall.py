"""`RecallMiddleware` in real agent loops."""

import copy
import json
import pickle
import threading
from dataclasses import dataclass
from itertools import permutations

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, ModelRetryMiddleware, PIIMiddleware, wrap_model_call
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.store.memory import InMemoryStore

from ctx_integrations import Passage, compress, estimate_tokens
from ctx_integrations.agents.memory_blocks import tagged_memory, without_repeats
from ctx_integrations.langchain.middleware import (
    CallContextMiddleware,
    HistoryMiddleware,
    RecallMiddleware,
    ToolOutputMiddleware,
)
from tests.agents.common import LOG, id_in
from tests.agents.hosts import calling, results, starts_with
from tests.recall.meaning import ChainEmbeddings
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


@pytest.fixture
def reader(store):
    """Makes an agent with a quick fake model, and gives `ask`, which returns the request's texts."""

    def make(*middleware):
        seen = []

        class Recording(FakeChatModel):
            def _generate(self, messages, *args, **kwargs):
                seen.append([message.text for message in messages])
                return super()._generate(messages, *args, **kwargs)

        agent = create_agent(
            Recording(reply="Noted."), middleware=middleware, store=store, checkpointer=InMemorySaver()
        )

        def ask(question):
            agent.invoke({"messages": question}, THREAD, context=ANN)
            return seen[-1]

        return ask

    return make


def keep(store, key, text, **facts):
    store.put(("memories", "ann"), key, {"text": text, **facts})


class Masking(AgentMiddleware):
    def wrap_model_call(self, request, handler):
        masked = [m.model_copy(update={"content": m.text.replace("ann@", "")}) for m in request.messages]
        return handler(request.override(messages=masked))

    async def awrap_model_call(self, request, handler):
        return await self.wrap_model_call(request, handler)


@pytest.mark.parametrize("order", ["redactor first", "redactor last", "redactor of requests"])
async def test_no_model_sees_what_a_redactor_removed(server, make, ask, store, order):
    keep(store, "3", "Allergic to pollen")
    ranker, embeddings = FakeChatModel(), ChainEmbeddings()
    recall = RecallMiddleware(NAMESPACE, llm=ranker, embeddings=embeddings)
    middleware = {
        "redactor first": [PIIMiddleware("email"), recall],
        "redactor last": [recall, PIIMiddleware("email")],
        "redactor of requests": [Masking(), recall],
    }[order]
    await ask(make(*middleware), f"I am ann@example.org. {ALLERGY}")
    [reranked], [embedded], sent = ranker.prompts, embeddings.seen.queries, server.requests[0].last_text
    assert "sesame" in sent
    assert all(ALLERGY in text and "ann@example.org" not in text for text in (reranked, embedded, sent))


async def test_a_retry_does_not_rerank_again(store, ask):
    keep(store, "3", "Allergic to pollen")

    def fails_once(text):
        if len(model.prompts) == 1:
            raise ConnectionError
        return "Sesame."

    ranker, model = FakeChatModel(), FakeChatModel(reply=fails_once)
    middleware = [ModelRetryMiddleware(initial_delay=0), RecallMiddleware(NAMESPACE, llm=ranker)]
    await ask(create_agent(model, middleware=middleware, store=store), ALLERGY)
    first, second = model.prompts
    assert first == second and "sesame" in second and len(ranker.prompts) == 1


def test_a_copy_shares_the_models_and_a_pickle_leaves_the_indexes_out(reader):
    ranker = FakeChatModel()
    ranker.metadata = {"client": threading.RLock()}
    used = RecallMiddleware(NAMESPACE, k=1)
    reader(used)(ALLERGY)
    for twin in copy.deepcopy(RecallMiddleware(NAMESPACE, llm=ranker)), pickle.loads(pickle.dumps(used)):
        assert "sesame" in reader(twin)(ALLERGY)[-1]


def test_a_long_conversation_shows_each_memory_once_and_never_rewrites_a_turn(reader, store):
    dishes = ["soup", "risotto", "curry", "salad", "paella"]
    for dish in dishes:
        keep(store, dish, f"Likes {dish} for dinner")
    ask, earlier = reader(RecallMiddleware(NAMESPACE)), []
    for n in range(200):
        request = ask(f"What shall I cook for dinner on day {n}?")
        assert request[: len(earlier)] == earlier
        earlier = request
    assert ["".join(request).count(f"Likes {dish}") for dish in dishes] == [1] * 5


def test_a_released_threads_repeats_are_shown_once():
    old = '<memories>\n<memory id="memories/ann/1" updated="2026-01-05">\nSesame\n</memory>\n</memories>'
    new = f"<memories>\n{tagged_memory('1', Passage('Sesame'), 'Sesame')}\n</memories>"
    assert without_repeats([old, old, new]) == [old, "", ""]


def test_a_corrected_memory_is_shown_again_also_when_it_is_changed_back(reader, store):
    ask = reader(RecallMiddleware(NAMESPACE))
    for city in ("Porto", "Leeds", "Porto"):
        keep(store, "2", f"My office is in {city}")
        assert city in ask(OFFICE)[-1]
        assert ask(OFFICE)[-1] == OFFICE


def test_a_memory_that_was_shown_whole_is_not_shown_again_in_part():
    whole = " ".join(f"The kiln's shelf {n} holds the glaze number {n}." for n in range(20))
    texts = [compress(whole, "shelf 4", budget=40).text, compress(whole, "shelf 17", budget=40).text, whole]
    four, seventeen, whole = (f"<memories>\n{tagged_memory('a', Passage(t), t)}\n</memories>" for t in texts)
    assert without_repeats([whole, four, seventeen]) == [whole, "", ""]
    assert without_repeats([four, seventeen, four, whole]) == [four, seventeen, "", whole]


@pytest.mark.parametrize("order", [list, reversed])
def test_a_memory_comes_back_when_its_turn_is_trimmed_away(reader, order):
    @wrap_model_call
    def last_three_turns(request, handler):
        return handler(request.override(messages=request.messages[-5:]))

    ask = reader(*order([last_three_turns, RecallMiddleware(NAMESPACE)]))
    assert ["".join(ask(ALLERGY)).count("sesame") for _ in range(9)] == [1] * 9


@pytest.mark.parametrize("count_tokens", [estimate_tokens, len, lambda text: 1 + len(text) // 4])
@pytest.mark.parametrize("budget", [0, 20, 50, 120, 300])
def test_the_budget_covers_the_tags(reader, store, budget, count_tokens):
    for n in range(5):
        keep(store, f"0b5e7c1a-9d4f-4c3b-8a21-6f0e2d7c9b1{n}", f"Likes dish {n} for dinner", pinned=n == 0)
    newest = reader(RecallMiddleware(NAMESPACE, budget=budget, count_tokens=count_tokens))("dinner")[-1]
    block = newest.removesuffix("dinner").rstrip()
    assert not block or count_tokens(block) <= budget
    assert "dish 0" in block or budget < (120 if count_tokens is len else 50)


def test_pinned_memories_come_first_whatever_the_question_and_beside_the_k_others(reader, store):
    keep(store, "language", "Answer in Portuguese", pinned=True)
    keep(store, "cats", "Allergic to cats, so never suggest one", pinned=True, confidence=0.5)
    store.put(("memories", "bob"), "language", {"text": "Answer in Welsh", "pinned": True})
    newest = reader(RecallMiddleware(NAMESPACE, k=1))(ALLERGY)[-1]
    assert newest.index("cats") < newest.index("Portuguese") < newest.index("sesame")
    assert newest.count("<memory ") == 3 and 'confidence="0.5"' in newest
    assert "Portuguese" in reader(RecallMiddleware(NAMESPACE))([HumanMessage("")])[-1]


def test_pinned_memories_past_the_budget_are_named_and_only_a_huge_one_is_cut(reader, store, caplog):
    keep(store, "log", LOG, pinned=True)
    keep(store, "old", "Never book a flight, unless I have confirmed the dates and the price.", pinned=True)
    keep(store, "new", "Answer in Portuguese", pinned=True)
    roomy = reader(RecallMiddleware(NAMESPACE, budget=300))("Hello")[-1]
    assert "and the price." in roomy and "handled request" in roomy and not caplog.text
    tight = reader(RecallMiddleware(NAMESPACE, budget=60))("Hello")[-1]
    assert "Portuguese" in tight and "flight" not in tight and "memories/ann/old" in caplog.text


@pytest.mark.parametrize("option", ["show_all", "embeddings"])
def test_where_do_i_live(reader, store, option):
    keep(store, "leeds", "Lives in Leeds", updated_at="2024-03-01")
    keep(store, "porto", "Moved to Porto", updated_at="2026-02-22T09:30:00+00:00")
    value = True if option == "show_all" else ChainEmbeddings()
    newest = reader(RecallMiddleware(NAMESPACE, now="2026-03-01", **{option: value}))("Where do I live?")[-1]
    assert '"2024-03-01">\nLives in Leeds' in newest and '"2026-02-22">\nMoved to Porto' in newest


def test_a_namespace_that_has_outgrown_the_budget_is_recalled_from(reader, store):
    ranker = FakeChatModel()
    recall = RecallMiddleware(NAMESPACE, show_all=True, budget=100, llm=ranker)
    assert "Porto" in reader(recall)(ALLERGY)[-1] and not ranker.prompts
    for n in range(9):
        keep(store, f"n{n}", f"Owns bicycle number {n}")
    newest = reader(recall)(ALLERGY)[-1]
    assert "sesame" in newest and "Porto" not in newest


@pytest.mark.parametrize("order", list(permutations(["history", "context", "recall"])), ids="-".join)
def test_a_history_budget_counts_instructions_and_memories_and_loses_neither(reader, store, order):
    rules = "Keep to the rules of the house. " * 70
    middleware = {
        "history": HistoryMiddleware(1800),
        "context": CallContextMiddleware(rules, project_id="kiln"),
        "recall": RecallMiddleware(NAMESPACE),
    }
    ask = reader(*(middleware[name] for name in order))
    ask("Hello")  # The first turn is never folded, so the memories must come in a later one.
    keep(store, "language", "Answer in Portuguese", pinned=True)
    requests = [ask(f"{ALLERGY} {f'Here is remark number {n}. ' * 20}") for n in range(25)]
    assert len(requests[-1]) < 25
    for request in map("".join, requests):
        assert estimate_tokens(request) <= 1800
        assert request.count(rules.strip()) == request.count("project_id: kiln") == 1
        assert request.count("\nAllergic to sesame\n</memory>") == request.count("Portuguese\n</memory>") == 1
