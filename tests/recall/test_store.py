"""`from_store` on real LangGraph stores. PostgreSQL is tested where CTX_TEST_POSTGRES_URL names a server."""

import os
import sqlite3
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import numpy as np
import pytest
from langgraph.store.base import SearchOp
from langgraph.store.memory import InMemoryStore
from langgraph.store.sqlite import AsyncSqliteStore, SqliteStore

from ctx_integrations.langchain import ContextRetriever, store_items

ANN = ("memories", "ann")
TOPICS = [("car", "vehicle"), ("kiln", "oven"), ("office", "workplace")]


def embed(texts):
    """Knows three pairs of synonyms, so that a hit can be right by meaning alone."""
    return [[*(float(any(word in text for word in topic)) for topic in TOPICS), 0.1] for text in texts]


VECTORS = {"dims": 4, "embed": embed, "fields": ["text"]}


@contextmanager
def postgres_url():
    """A schema of its own, dropped afterwards."""
    url = os.environ.get("CTX_TEST_POSTGRES_URL") or pytest.skip("CTX_TEST_POSTGRES_URL is not set")
    import psycopg

    schema = f"ctx_test_{uuid4().hex}"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {schema}")
        try:
            yield psycopg.conninfo.make_conninfo(url, options=f"-c search_path={schema},public")
        finally:
            connection.execute(f"DROP SCHEMA {schema} CASCADE")


def sqlite_path(folder, options):
    if "index" in options and not hasattr(sqlite3.Connection, "enable_load_extension"):
        pytest.skip("this Python's SQLite cannot load the vector extension")
    return str(folder / "store.db")


@contextmanager
def opened(kind, folder, **options):
    if kind == "memory":
        yield InMemoryStore(**options)
    elif kind == "sqlite":
        with SqliteStore.from_conn_string(sqlite_path(folder, options), **options) as store:
            store.setup()
            yield store
    else:
        with postgres_url() as url:
            from langgraph.store.postgres import PostgresStore

            with PostgresStore.from_conn_string(url, **options) as store:
                store.setup()
                yield store


@asynccontextmanager
async def opened_async(kind, folder, **options):
    if kind == "sqlite":
        async with AsyncSqliteStore.from_conn_string(sqlite_path(folder, options), **options) as store:
            await store.setup()
            yield store
    else:
        with postgres_url() as url:
            from langgraph.store.postgres import AsyncPostgresStore

            async with AsyncPostgresStore.from_conn_string(url, **options) as store:
                await store.setup()
                yield store


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def kind(request):
    return request.param


@pytest.fixture
def store(kind, tmp_path):
    with opened(kind, tmp_path) as store:
        yield store


@pytest.fixture
def vector_store(kind, tmp_path):
    with opened(kind, tmp_path, index=VECTORS) as store:
        yield store


class Watched(InMemoryStore):
    def __init__(self, page_cap=None, **options):
        super().__init__(**options)
        self.page_cap, self.operations = page_cap, []

    def batch(self, ops):
        self.operations += ops
        return [result and result[: self.page_cap] for result in super().batch(ops)]


def texts(documents):
    return [document.page_content for document in documents]


async def test_later_writes_and_deletes_are_seen_sync_and_async(store):
    retriever = ContextRetriever.from_store(store, ANN)
    assert retriever.invoke("kiln") == []
    store.put(ANN, "a", {"text": "The kiln is blue", "source": "chat"})
    [found] = retriever.invoke("kiln")
    assert (found.id, found.metadata["source"]) == ("memories/ann/a", "chat")
    store.put(ANN, "a", {"text": "The kiln is red"})
    assert texts(await retriever.ainvoke("kiln")) == ["The kiln is red"]
    store.delete(tuple(found.metadata["ctx_namespace"].split(".")), found.metadata["ctx_key"])
    assert await retriever.ainvoke("kiln") == []


def test_every_page_is_read(store, monkeypatch):
    monkeypatch.setattr(store_items, "_FIRST_PAGE", 4)
    for n in range(40):
        store.put(ANN, str(n), {"text": f"kiln {n}"})
    assert len(ContextRetriever.from_store(store, ANN, k=99).invoke("kiln")) == 40


def test_a_store_that_caps_its_pages_is_read_whole_and_never_written():
    store = Watched(page_cap=7)
    for n in range(30):
        store.put(ANN, str(n), {"text": f"kiln {n}"})
    store.operations.clear()
    assert len(ContextRetriever.from_store(store, ANN, k=99).invoke("kiln")) == 30
    assert {(type(op), op.refresh_ttl) for op in store.operations} == {(SearchOp, False)}


def test_items_are_told_apart_by_namespace_and_key_and_stay_with_their_user(store):
    for namespace, key in [(ANN, "a/b"), ((*ANN, "a"), "b"), ((*ANN, "c"), "b"), (("memories", "anna"), "b")]:
        store.put(namespace, key, {"text": "kiln"})
    found = ContextRetriever.from_store(store, ANN).invoke("kiln")
    assert {document.id for document in found} == {
        "memories/ann/a%2Fb",
        "memories/ann/a/b",
        "memories/ann/c/b",
    }


def test_a_time_in_the_value_wins_over_the_stores(store):
    later = datetime.now(UTC) + timedelta(days=14)
    store.put(ANN, "stored", {"text": "kiln"})
    store.put(ANN, "stated", {"text": "kiln", "updated_at": (later - timedelta(days=28)).isoformat()})
    found = ContextRetriever.from_store(store, ANN, now=later).invoke("kiln")
    assert [(d.metadata["ctx_key"], round(d.metadata["ctx_recency"], 3)) for d in found] == [
        ("stored", 0.5),
        ("stated", 0.25),
    ]


def test_turns_keep_their_order_whichever_way_the_store_lists_them(store):
    for n in range(7, 14):
        store.put(ANN, f"turn-{n}", {"text": "And the kiln?" if n == 9 else f"reply {n}", "thread": "chat"})
    found = ContextRetriever.from_store(store, ANN, k=2).invoke("kiln")
    assert texts(found) == ["And the kiln?", "reply 10"]


@pytest.mark.parametrize("options", [{}, {"index": VECTORS}])
def test_faulty_records_warn_once_and_the_rest_are_recalled(kind, tmp_path, options, caplog):
    with opened(kind, tmp_path, **options) as store:
        store.put(ANN, "textless", {"text": " ", "title": "kiln"})
        store.put(ANN, "undated", {"text": "kiln", "updated_at": "soon"})
        retriever = ContextRetriever.from_store(store, ANN)
        assert texts(retriever.invoke("kiln")) == texts(retriever.invoke("kiln")) == ["kiln"]
    no_text, no_time = caplog.messages
    assert "textless" in no_text
    assert "undated" in no_time and "soon" in no_time


def test_where_text_is_looked_for():
    store = InMemoryStore()
    values = [{"memory": "kiln 1"}, {"kind": "Memory", "content": {"content": "kiln 2"}}, {"fact": "kiln 3"}]
    for n, value in enumerate(values):
        store.put(ANN, str(n), value)
    assert sorted(texts(ContextRetriever.from_store(store, ANN).invoke("kiln"))) == ["kiln 1", "kiln 2"]
    assert texts(ContextRetriever.from_store(store, ANN, text_key="fact").invoke("kiln")) == ["kiln 3"]


@pytest.mark.parametrize("options", [{}, {"index": VECTORS}])
def test_changing_a_result_does_not_change_the_store(options):
    store = InMemoryStore(**options)
    store.put(ANN, "a", {"text": "kiln", "tags": ["x"]})
    ContextRetriever.from_store(store, ANN).invoke("kiln")[0].metadata["tags"].append("y")
    assert store.get(ANN, "a").value == {"text": "kiln", "tags": ["x"]}


def test_a_vector_index_finds_by_meaning_within_the_namespace(vector_store):
    vector_store.put(("memories", "bob"), "car", {"text": "Bob's vehicle"})
    for text in ("the kiln is hot", "my car is a Saab", "the office is in Porto"):
        vector_store.put(ANN, text, {"text": text})
    by_meaning = ContextRetriever.from_store(vector_store, ANN, k=1)
    assert texts(by_meaning.invoke("which vehicle")) == ["my car is a Saab"]
    assert ContextRetriever.from_store(vector_store, ANN, vector_search=False).invoke("which vehicle") == []


def test_recency_orders_a_vector_stores_candidates(vector_store):
    vector_store.put(ANN, "a", {"text": "My office is in Leeds", "updated_at": "2024-03-10"})
    vector_store.put(ANN, "b", {"text": "My office is in Porto", "updated_at": "2024-11-20"})
    found = ContextRetriever.from_store(vector_store, ANN, now="2024-12-01").invoke("where is my office")
    assert texts(found) == ["My office is in Porto", "My office is in Leeds"]


@pytest.mark.parametrize("vector_search", [True, False])
def test_a_filter_comes_before_the_pool(vector_store, vector_search):
    for n in range(9):
        vector_store.put(ANN, str(n), {"text": "kiln", "topic": "work"})
    vector_store.put(ANN, "home", {"text": "kiln by the car", "topic": "home"})
    retriever = ContextRetriever.from_store(
        vector_store, ANN, k=2, candidate_pool=2, vector_search=vector_search
    )
    assert texts(retriever.invoke("kiln", filter={"topic": "home"})) == ["kiln by the car"]


def test_items_that_were_never_embedded_are_not_taken_for_no_memories(vector_store):
    vector_store.put(ANN, "a", {"text": "kiln"}, index=False)
    assert texts(ContextRetriever.from_store(vector_store, ANN).invoke("kiln")) == ["kiln"]


def test_an_item_that_was_never_embedded_needs_a_term_and_leaves_the_scores_in_force():
    store = InMemoryStore(index=VECTORS)
    store.put(ANN, "a", {"text": "my car", "updated_at": "2020-01-01"})
    store.put(ANN, "b", {"text": "the kiln"})
    store.put(ANN, "c", {"text": "dentist"}, index=False)
    retriever = ContextRetriever.from_store(store, ANN)
    assert texts(retriever.invoke("vehicle")) == ["my car", "the kiln"]
    assert "dentist" in texts(retriever.invoke("dentist"))


def test_a_vector_index_is_searched_once_instead_of_read():
    store = Watched(index=VECTORS)
    store.put(ANN, "a", {"text": "kiln"})
    store.operations.clear()
    ContextRetriever.from_store(store, ANN, candidate_pool=20).invoke("oven")
    assert [(op.query, op.limit, op.refresh_ttl) for op in store.operations] == [("oven", 20, False)]


def test_a_call_that_matches_nothing_does_not_read_a_vector_stores_other_items():
    store = Watched(index=VECTORS)
    store.put(ANN, "a", {"text": "kiln", "user": "ann"})
    retriever = ContextRetriever.from_store(store, ANN)
    store.operations.clear()
    assert retriever.invoke("kiln", filter={"user": "new"}) == retriever.invoke(" ") == []
    assert all(op.filter == {"user": "new"} or op.limit == 1 for op in store.operations)


@pytest.mark.parametrize("embedded", [None, False])
@pytest.mark.parametrize("value", ["o'hara", 7, 2**60 + 1, 0.5, True, None, ["a", "b"], {"org": 1}])
def test_a_filter_means_equality_in_every_store(vector_store, value, embedded):
    for key, extra in {"own": {"user": value}, "other": {"user": "bo"}, "none": {}}.items():
        vector_store.put(ANN, key, {"text": "kiln", **extra}, index=embedded)
    found = ContextRetriever.from_store(vector_store, ANN).invoke("kiln", filter={"user": value})
    assert [document.metadata["ctx_key"] for document in found] == ["own"]


def test_an_array_in_a_value_does_not_fail_the_second_call():
    store = InMemoryStore()
    store.put(ANN, "a", {"text": "kiln", "vector": np.ones(2)})
    retriever = ContextRetriever.from_store(store, ANN)
    assert texts(retriever.invoke("kiln")) == texts(retriever.invoke("kiln")) == ["kiln"]


@pytest.mark.parametrize("options", [{}, {"index": VECTORS}])
@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
async def test_async_stores(kind, options, tmp_path):
    async with opened_async(kind, tmp_path, **options) as store:
        await store.aput(ANN, "a", {"text": "kiln"})
        assert texts(await ContextRetriever.from_store(store, ANN).ainvoke("kiln")) == ["kiln"]


def test_sqlite_across_a_restart(tmp_path):
    write = (
        "import sys; from langgraph.store.sqlite import SqliteStore\n"
        "with SqliteStore.from_conn_string(sys.argv[1]) as store:\n"
        f"    store.setup(); store.put({ANN}, 'a', {{'text': 'kiln'}})"
    )
    subprocess.run([sys.executable, "-c", write, tmp_path / "store.db"], check=True)
    with opened("sqlite", tmp_path) as store:
        assert texts(ContextRetriever.from_store(store, ANN).invoke("kiln")) == ["kiln"]


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
async def test_a_store_that_is_down_raises_its_own_error(kind, tmp_path):
    with opened(kind, tmp_path) as store:
        store.put(ANN, "a", {"text": "kiln"})
        retriever = ContextRetriever.from_store(store, ANN)
        assert retriever.invoke("kiln")
    with pytest.raises(store.conn.Error, match="closed"):
        retriever.invoke("kiln")
    with pytest.raises(store.conn.Error, match="closed"):
        await retriever.ainvoke("kiln")


@pytest.mark.parametrize(
    "arguments",
    [
        {"namespace": ()},
        {"namespace": "ann"},
        {"namespace": ("memories", "")},
        {"namespace": ("memories", None)},
        {"namespace": ("ann@example.org",)},
        {"store": {}},
        {"text_key": ()},
        {"vector_search": "yes"},
        {"topk": 3},
    ],
)
def test_bad_arguments_are_refused_by_name(arguments):
    with pytest.raises((TypeError, ValueError), match=next(iter(arguments))):
        ContextRetriever.from_store(**{"store": InMemoryStore(), "namespace": ANN, **arguments})


def test_the_adapter_is_imported_without_langgraph():
    check = "import sys, ctx_integrations.langchain; assert 'langgraph' not in sys.modules"
    subprocess.run([sys.executable, "-c", check], check=True)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ({"content": {"subject": "Ann", "predicate": "owns", "object": "a kiln"}}, "Ann owns a kiln"),
        ({"subject": "Ann", "predicate": "owns", "object": "a kiln", "user": "ann"}, "Ann owns a kiln"),
        (
            {"content": {"subject": "Ann", "predicate": "owns", "object": "a kiln", "context": "since May"}},
            "Ann owns a kiln; context: since May",
        ),
        ({"data": {"name": "Ann", "owns": ["kiln", "wheel"], "age": None}}, "name: Ann; owns: kiln, wheel"),
    ],
)
def test_a_structured_record_is_recalled_in_words(value, text):
    store = InMemoryStore()
    store.put(ANN, "a", value)
    [found] = ContextRetriever.from_store(store, ANN).invoke("kiln")
    assert found.page_content == text and found.metadata.items() >= value.items()


@pytest.mark.parametrize("vector_search", [True, False])
@pytest.mark.parametrize(
    ("filter", "keys"),
    [
        # PostgreSQL's own operator would compare these as text.
        ({"n": {"$gte": 9, "$lt": 11}}, {"9", "10"}),
        ({"n": {"$in": [3, 11]}, "shop": "north"}, {"3", "11"}),
        ({"$or": [{"tags": {"$contains": "t7"}}, {"n": 0}]}, {"0", "7"}),
        ({"n": {"$regex": "1"}}, set()),
    ],
)
def test_operators_mean_the_same_in_every_store_and_come_before_the_pool(
    vector_store, vector_search, filter, keys, caplog
):
    for n in range(20):
        text = "kiln by the car" if str(n) in keys else "kiln"
        vector_store.put(ANN, str(n), {"text": text, "n": n, "shop": "north", "tags": [f"t{n}"]})
    retriever = ContextRetriever.from_store(
        vector_store, ANN, k=2, candidate_pool=2, vector_search=vector_search
    )
    assert {found.metadata["ctx_key"] for found in retriever.invoke("kiln", filter=filter)} == keys
    assert ("$regex" in caplog.text) == (not keys)


def test_a_user_whose_name_begins_with_anothers_does_not_fill_that_ones_pool(vector_store):
    for n in range(9):
        vector_store.put(("memories", "anna"), str(n), {"text": "oven"})
    vector_store.put(ANN, "own", {"text": "kiln by the car"})
    retriever = ContextRetriever.from_store(vector_store, ANN, k=2, candidate_pool=2)
    assert texts(retriever.invoke("oven")) == ["kiln by the car"]
