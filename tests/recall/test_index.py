import copy
import os
import pickle
import random
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctx_integrations import Index, Passage
from ctx_integrations.lexical.terms import search_terms
from ctx_integrations.limits import MAX_QUERY_CHARS, LimitError
from ctx_integrations.memory import index as index_module
from ctx_integrations.memory import postings, relevance, vocabulary
from ctx_integrations.memory.vocabulary import Vocabulary, unpack

NOW = "2024-03-15"
WORDS = ["kiln", "glaze", "clay", "wheel", "Ann:", "Bob:", "why?", "yesterday", "the"]
QUERIES = ["kiln", "when did Ann glaze clay", "wheel last week"]

ids = st.sampled_from("abcdefghij")
passages = st.builds(
    Passage,
    st.lists(st.sampled_from(WORDS), max_size=5).map(" ".join),
    id=ids,
    thread=st.sampled_from([None, "t1", "t1", "t2"]),
    updated_at=st.sampled_from([None, "2024-03-05", "2023-01-01"]),
    metadata=st.fixed_dictionaries({"user": st.sampled_from(["ann", "bob"])}),
)
writes = st.lists(st.tuples(st.lists(passages, max_size=6), st.lists(ids, max_size=3)), max_size=8)


def answers(index, **arguments):
    return [index.recall(query, 6, now=NOW, **arguments) for query in QUERIES]


def found_ids(index, query="kiln", k=5, **arguments):
    return [passage.id for passage in index.recall(query, k, **arguments)]


@settings(max_examples=60)
@given(writes, st.sampled_from(["gated", "additive"]), st.booleans())
def test_writes_and_filters_give_the_results_of_a_fresh_build(writes, formula, tiny):
    # Tiny limits bring blocks, their merges, compaction and the pool's cut within reach of a few passages.
    with (
        patch.multiple(postings, _BLOCK_TERMS=8 if tiny else 10_000, _LOOSE_TERMS=4),
        patch.object(index_module, "_SPARE_DEAD_ROWS", 0 if tiny else 64),
        patch.object(relevance, "_MIN_CANDIDATES", 2),
    ):
        arguments = {"formula": formula, "candidate_pool": 2}
        index, kept = Index(**arguments), {}
        for added, removed in writes:
            index.add(added)
            index.remove(removed)
            kept = {id: p for id, p in (kept | {p.id: p for p in added}).items() if id not in removed}
            assert len(index) == len(kept)
            assert answers(index) == answers(Index(kept.values(), **arguments))
            own = [passage for passage in kept.values() if passage.metadata["user"] == "ann"]
            assert answers(index, filter={"user": "ann"}) == answers(Index(own, **arguments))


def test_long_documents_give_the_results_of_a_fresh_build():
    rng = random.Random(0)
    words = [*WORDS[:4], *(f"w{a}{b}" for a in "bcdfghjk" for b in "lmnpqrst")]
    documents = [Passage(" ".join(rng.choices(words, k=40)), id=str(n % 150)) for n in range(400)]
    index = Index()
    for document in documents:
        index.add([document])
    assert answers(index) == answers(Index(documents))
    assert all(len(found) == 6 for found in answers(index))


def test_a_replaced_turn_keeps_its_place_in_its_thread():
    index = Index(Passage(f"turn {n}", id=str(n), thread="chat") for n in range(9))
    index.add([Passage("kiln", id="4", thread="chat")])
    assert found_ids(index, k=9) == ["4", "3", "5", "2", "6"]


def test_passages_without_an_id_never_replace_each_other():
    assert len(Index([Passage("kiln"), Passage("kiln")]).recall("kiln")) == 2


def test_the_filter_comes_before_the_pool():
    others = [Passage("kiln", id=str(n), metadata={"user": "bob"}) for n in range(600)]
    index = Index([*others, Passage("kiln and much else besides", id="own", metadata={"user": "ann"})])
    assert found_ids(index, filter={"user": "ann"}) == ["own"]


@pytest.mark.parametrize(
    ("filter", "expected"),
    [
        ({"user": "ann", "tags": ["a"]}, ["1"]),
        ({"user": "ann", "tags": ["b"]}, []),
        ({"user": None}, ["2"]),
        ({"tags": "a"}, ["2"]),
        ({"usr": "ann"}, []),
        ({}, ["1", "2", "3"]),
    ],
)
def test_every_value_of_a_filter_must_be_there_and_equal(filter, expected):
    metadata = [{"user": "ann", "tags": ["a"]}, {"user": None, "tags": "a"}, {}]
    index = Index(Passage("kiln", id=str(n), metadata=values) for n, values in enumerate(metadata, 1))
    assert found_ids(index, filter=filter) == expected


def test_reusing_a_dictionary_does_not_move_a_passage_to_another_user():
    metadata = {"user": "ann"}
    index = Index([Passage("kiln", id="ann's", metadata=metadata)])
    metadata["user"] = "bob"
    assert found_ids(index, filter={"user": "bob"}) == []
    assert found_ids(index, filter={"user": "ann"}) == ["ann's"]


def test_readers_see_each_write_whole():
    def version(n):
        return [Passage(f"kiln {n}", id=id, thread="chat") for id in "abc"]

    def write():
        for n in range(150):
            index.add(version(n))

    def read(_):
        return {(len(found), len({p.text for p in found})) for found in map(index.recall, ["kiln"] * 30)}

    index, interval = Index(version(0)), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(17) as pool:
            writer = pool.submit(write)
            assert set().union(*pool.map(read, range(16))) == {(3, 1)}
            writer.result()
    finally:
        sys.setswitchinterval(interval)


def test_an_index_can_be_pickled_and_copied():
    index = Index([Passage("kiln", id="a", updated_at="2024-03-14")], half_life=timedelta(days=1))
    for other in (pickle.loads(pickle.dumps(index)), copy.deepcopy(index)):
        assert answers(other) == answers(index)
        other.remove(["a"])
        assert (len(other), len(index)) == (0, 1)


def test_an_unreadable_time_warns_once_and_the_passage_stays(caplog):
    index = Index([Passage("kiln", id="a", updated_at="soon")])
    for _ in range(100):
        index.add([Passage("clay", id="b")])
    assert found_ids(index) == ["a"]
    assert ["'soon'" in record.getMessage() for record in caplog.records] == [True]


@pytest.mark.parametrize(
    "arguments",
    [
        {"half_life": timedelta(0)},
        {"half_life": 14},
        {"formula": "sum"},
        {"candidate_pool": 0},
        {"candidate_pool": 2.5},
        {"weights": 0.5},
        {"passages": ["kiln"]},
    ],
)
def test_bad_arguments_are_refused_by_name(arguments):
    with pytest.raises((TypeError, ValueError), match=next(iter(arguments))):
        Index(**arguments)


@pytest.mark.parametrize("arguments", [{"k": -1}, {"k": True}, {"now": "soon"}, {"filter": "ann"}])
def test_bad_arguments_of_a_recall_are_refused_by_name(arguments):
    with pytest.raises((TypeError, ValueError), match=f"^{next(iter(arguments))} must"):
        Index().recall("kiln", **arguments)


def test_a_refused_write_changes_nothing():
    index = Index([Passage("kiln", id="a")])
    with pytest.raises(TypeError):
        index.add([Passage("clay", id="a"), None])
    with pytest.raises(TypeError, match="ids"):
        index.remove("a")
    assert found_ids(index) == ["a"]


def test_a_query_past_the_limit_is_refused():
    with pytest.raises(LimitError, match="limit"):
        Index().recall("x" * (MAX_QUERY_CHARS + 1))


@pytest.mark.parametrize("thread", [None, "chat"])
@pytest.mark.parametrize(
    "text",
    ["x" * 100_000, "[{(" * 30_000, " " * 100_000, "a\ud800b\x00c", "1 may " * 15_000],
    ids=["word", "brackets", "space", "surrogate", "dates"],
)
def test_odd_text_is_a_passage_and_a_query_like_any_other(text, thread):
    index = Index([Passage(text, thread=thread), Passage("kiln", id="kiln")])
    assert "kiln" in found_ids(index, f"{text} kiln")


def test_a_huge_query_is_searched_by_its_rarest_terms():
    common = " ".join(f"w{n}" for n in range(200))
    index = Index(
        [Passage(common, thread="chat"), Passage(common, thread="chat"), Passage("kiln", id="rare")]
    )
    unknown = " ".join(f"z{n}x" for n in range(1000, 6000))
    assert "rare" in found_ids(index, f"{common} {unknown} kiln")


@given(st.text("aB1é退 ,.;:!?\"'()[]*_-/+#", max_size=30) | st.text(max_size=30))
def test_the_index_reads_the_same_terms_as_a_query(text):
    vocabulary = Vocabulary()
    [packed] = vocabulary.pack([text])
    terms = list(vocabulary.numbers)
    assert [terms[number] for number in unpack(packed)] == search_terms(text)


@given(st.text("kiln, \n\u3000", max_size=60))
def test_a_text_read_in_slices_has_the_same_terms(text):
    whole = Vocabulary().pack([text])
    with patch.object(vocabulary, "_SLICE_CHARS", 3):
        assert Vocabulary().pack([text]) == whole


def test_an_array_in_metadata_does_not_fail_a_filter():
    index = Index(
        [Passage("kiln", id=id, metadata={"at": at}) for id, at in (("a", np.ones(2)), ("b", [1, 2]))]
    )
    assert [passage.id for passage in index.recall("kiln", filter={"at": [1, 2]})] == ["b"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_while_other_threads_recall_and_write_can_do_both():
    index = Index(Passage(f"kiln {n}", id=str(n)) for n in range(2000))
    stop = threading.Event()

    def keep(work):
        while not stop.is_set():
            work()

    def child_succeeds():
        if pid := os.fork():
            return os.waitpid(pid, 0)[1] == 0
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(10)
            index.add([Passage("glaze", id="new")])
            os._exit(found_ids(index, "glaze") != ["new"] or len(index) != 2001)
        finally:
            os._exit(1)

    with ThreadPoolExecutor(2) as pool:
        pool.submit(keep, lambda: index.recall("kiln"))
        pool.submit(keep, lambda: index.add(Passage("kiln", id=str(n)) for n in range(50)))
        try:
            assert all(child_succeeds() for _ in range(10))
        finally:
            stop.set()
