import math
import time
from datetime import UTC, date, datetime, timedelta

import pytest

from ctx_integrations import Index, Passage, RecallWeights
from ctx_integrations.memory import idf, recency_decay, score_memory

NOW = datetime(2024, 3, 15, tzinfo=UTC)
ONE_INSTANT = [
    "2024-03-01T00:00:00Z",
    "2024-03-01t00:00:00z",
    "2024-03-01T09:00:00+09:00",
    "2024-03-01",
    1709251200,
    1709251200_000,
    "1709251200",
    "1709251200000",
    datetime(2024, 3, 1),
    date(2024, 3, 1),
]


@pytest.fixture(params=["UTC0", "JST-9", "PST8PDT"])
def any_time_zone(request, monkeypatch):
    monkeypatch.setenv("TZ", request.param)
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


def test_one_instant_has_one_recency_in_every_form(any_time_zone):
    assert {recency_decay(instant, NOW) for instant in ONE_INSTANT} == {0.5}
    assert {recency_decay("2024-02-02", now) for now in ONE_INSTANT} == {0.25}


def test_absent_and_future_times_are_age_zero(caplog):
    assert recency_decay(None, NOW) == recency_decay("2030-01-01", NOW) == 1
    assert not caplog.records


@pytest.mark.parametrize("value", ["last spring", "", "2024-13-01", math.inf, math.nan, True, 10**20, [1]])
def test_an_unreadable_time_is_age_zero_with_one_warning_that_names_it(value, caplog):
    assert recency_decay(value, NOW) == 1
    [record] = caplog.records
    assert repr(value) in record.getMessage()


def test_half_life_in_the_pure_function():
    assert recency_decay("2024-03-01", NOW, timedelta(days=7)) == 0.25
    assert recency_decay("2024-03-01", NOW, None) == 1
    assert recency_decay("2024-03-01", NOW, timedelta(0)) == 0.5
    assert recency_decay("2024-03-01", NOW, timedelta(-1)) == 0.5


@pytest.mark.parametrize(
    ("given", "used"), [(None, 1), (0.4, 0.4), (7, 1), (-1, 0), (math.nan, 0), ("0.5", 0.5), ("high", 1)]
)
def test_confidence_is_clamped(given, used):
    assert score_memory("kiln", Passage("kiln", confidence=given)) == pytest.approx(0.9 + 0.1 * used)


def test_a_partial_override_keeps_the_other_weights():
    assert RecallWeights(recency=0).model_dump() == {"relevance": 0.6, "recency": 0, "confidence": 0.1}


@pytest.mark.parametrize("weights", [{"recency": -1}, {"relevance": math.nan}, {"recncy": 1}])
def test_bad_weights_are_refused_by_name(weights):
    with pytest.raises(ValueError, match=next(iter(weights))):
        RecallWeights(**weights)


def test_the_additive_score_by_hand_and_in_an_index():
    memory = Passage("kiln guide", updated_at="2024-03-01", confidence=0.5)
    corpus = [memory, Passage("glaze guide"), Passage("wheel")]
    coverage = (idf(1, 3) + idf(2, 3)) / (idf(1, 3) + idf(2, 3) + idf(0, 3))
    expected = pytest.approx(0.6 * coverage + 0.3 * 0.5 + 0.1 * 0.5)
    query = "kiln kiln guide zebra"
    assert score_memory(query, memory, corpus, now=NOW) == expected
    found = Index(corpus, formula="additive").recall(query, now=NOW)
    assert {passage.text: passage.score for passage in found} == {
        "kiln guide": expected,
        "glaze guide": pytest.approx(score_memory(query, corpus[1], corpus, now=NOW)),
    }


def test_a_gated_result_shows_the_parts_of_its_score():
    memory = Passage("kiln guide", updated_at="2024-03-01", confidence=0.5, metadata={"page": 4})
    [found] = Index([memory]).recall("kiln", now=NOW)
    assert found.metadata == {"page": 4, "ctx_relevance": 1, "ctx_recency": 0.5, "ctx_confidence": 0.5}
    assert found.score == pytest.approx(0.6 + 0.3 * 0.5 + 0.1 * 0.5)
    assert memory.metadata == {"page": 4}


def test_weights_can_be_given_in_order_or_as_a_mapping():
    assert RecallWeights(0.5, 0.4) == RecallWeights(relevance=0.5, recency=0.4, confidence=0.1)
    assert score_memory("kiln", Passage("kiln"), weights={"recency": 0}) == pytest.approx(0.7)
    with pytest.raises(TypeError, match="3 weights"):
        RecallWeights(1, 1, 1, 1)


def test_the_pure_functions_name_an_argument_of_the_wrong_type():
    with pytest.raises(TypeError, match="half_life"):
        recency_decay(NOW, NOW, 14)
    with pytest.raises(TypeError, match="memory"):
        score_memory("kiln", "kiln")
