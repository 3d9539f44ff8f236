from datetime import UTC, date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctx_integrations import Index, Passage
from ctx_integrations.memory.filters import matches, narrowed

METADATA = {
    "a": {"user": "ann", "year": 2021, "tags": ["clay", "kiln"], "day": "2024-03-01", "source": "a.pdf"},
    "b": {"user": "bob", "year": 2023, "tags": ("kiln",), "day": date(2024, 6, 1), "source": "a.pdf"},
    "c": {"user": "joanna", "year": "unknown", "tags": "kiln", "source": "c.pdf"},
    "d": {},
}


def index_of(metadata=METADATA):
    return Index(Passage("kiln", id=id, metadata=values) for id, values in metadata.items())


def found(index, filter=None):
    return "".join(passage.id for passage in index.recall("kiln", 99, filter=filter))


@pytest.mark.parametrize(
    ("filter", "expected"),
    [
        ({"user": {"$eq": "ann"}}, "a"),
        ({"user": {"$ne": "ann"}}, "bcd"),
        ({"user": {"$in": ["ann", "bob"]}}, "ab"),
        ({"user": {"$in": []}}, ""),
        ({"user": {"$nin": ("ann", "bob")}}, "cd"),
        ({"tags": {"$in": [["clay", "kiln"], "kiln"]}}, "ac"),
        ({"year": {"$gt": 2021}}, "b"),
        ({"year": {"$gte": 2021, "$lt": 2023}}, "a"),
        ({"year": {"$lte": 2023}}, "ab"),
        ({"day": {"$gt": datetime(2024, 4, 1, tzinfo=UTC)}}, "b"),
        ({"day": {"$lt": "2024-07-01"}}, "ab"),
        ({"tags": {"$contains": "kiln"}}, "ab"),
        ({"user": {"$contains": "ann"}}, ""),
        ({"$or": [{"user": "ann"}, {"year": 2023}]}, "ab"),
        ({"$or": []}, ""),
        ({"user": "bob", "$or": [{"user": "ann"}, {"year": 2023}]}, "b"),
        ({"$and": [{"source": "a.pdf"}, {"$or": [{"year": 2021}, {"user": "joanna"}]}]}, "a"),
    ],
)
def test_operators(filter, expected, caplog):
    assert found(index_of(), filter) == expected
    assert "".join(id for id, values in METADATA.items() if matches(values, filter)) == expected
    assert not caplog.records


@pytest.mark.parametrize(
    "filter",
    [
        {"user": {"$regex": "a"}},
        {"$not": {"user": "bob"}},
        {"$in": ["ann"]},
        {"user": {"$ne": "bob", "case": "any"}},
        {"$and": [{"user": {"$like": "ann"}}]},
    ],
)
def test_an_unknown_operator_matches_nothing_and_says_so(filter, caplog):
    index = index_of()
    assert found(index, filter) == ""
    assert "unknown operator" in caplog.text
    assert index.remove(filter=filter) == 0


@pytest.mark.parametrize(
    "filter", [{"user": {"$in": "ann"}}, {"user": {"$nin": None}}, {"$or": {"user": "ann"}}, {"$and": ["a"]}]
)
def test_an_operand_of_the_wrong_shape_is_refused(filter):
    with pytest.raises(TypeError, match=r"filter must give \$"):
        Index().recall("kiln", filter=filter)


values = st.sampled_from([0, 1, 2.5, "1", "x", None, [1], ["x", 1], {"k": 1}, float("nan")])
keys = st.sampled_from("pq")
conditions = (
    values
    | st.dictionaries(st.sampled_from(["$ne", "$gt", "$lte", "$contains", "$odd"]), values, min_size=1)
    | st.dictionaries(st.sampled_from(["$in", "$nin"]), st.lists(values, max_size=2), min_size=1)
)
filters = st.recursive(
    st.dictionaries(keys, conditions),
    lambda inner: st.dictionaries(st.sampled_from(["$and", "$or"]), st.lists(inner, max_size=2)),
    max_leaves=3,
)


@given(st.dictionaries(st.sampled_from("abcde"), st.dictionaries(keys, values)), filters, filters)
def test_a_joined_filter_lets_in_only_what_both_do(metadata, own, added):
    expected = "".join(id for id, m in metadata.items() if matches(m, own) and matches(m, added))
    try:
        joined = narrowed(own, added)
    except ValueError:
        assert expected == ""
    else:
        assert found(index_of(metadata), joined) == expected


def test_removing_by_filter_takes_passages_without_an_id_too():
    index = index_of()
    index.add([Passage("kiln", metadata={"source": "a.pdf"})])
    assert index.remove(filter={"source": "a.pdf"}) == 3
    assert found(index) == "cd"
    index.add([Passage("kiln", id="a", metadata={"source": "a.pdf"})])
    assert found(index, {"source": "a.pdf"}) == "a"


def test_a_filter_narrows_the_ids_to_remove():
    index = index_of()
    assert index.remove([], filter={"user": "ann"}) == 0
    assert index.remove(["a", "b", "a"], filter={"user": "bob"}) == 1
    assert found(index) == "acd"


def test_nothing_removes_everything_by_accident():
    index = index_of()
    assert index.remove() == 0
    with pytest.raises(ValueError, match="every passage"):
        index.remove(filter={})
    assert len(index) == 4
