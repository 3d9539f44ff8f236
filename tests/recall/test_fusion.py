import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctx_integrations import Passage, RecallWeights
from ctx_integrations.memory.fusion import fuse, reweigh

NOW = "2024-12-11"
OFFICES = [
    Passage("My office is in Leeds", updated_at="2024-03-10"),
    Passage("My office is in Porto", updated_at="2024-11-10"),
]


def order(pairs):
    return [position for position, _ in pairs]


def test_terms_lift_an_exact_match():
    passages = [Passage("build errors"), Passage("compiler flags"), Passage("TS2345 means a wrong type")]
    assert order(fuse(passages, "TS2345")) == [2, 0, 1]


def test_the_first_hits_survive_without_a_word_in_common():
    passages = [Passage("Money is returned"), Passage("Reimbursements"), *[Passage("refund")] * 30]
    assert order(fuse(passages, "refund"))[:5] == [2, 0, 3, 1, 4]


@pytest.mark.parametrize("query", ["", "what is the", "zebra"])
def test_a_query_with_no_usable_term_keeps_the_order(query):
    assert order(fuse([Passage(f"note {n}") for n in range(9)], query)) == list(range(9))


def test_recency_counts_only_when_asked_for():
    assert order(fuse(OFFICES, "where is my office", now=NOW)) == [0, 1]
    assert order(fuse(OFFICES, "where is my office", now=NOW, weights=RecallWeights())) == [1, 0]
    assert order(reweigh(OFFICES, now=NOW)) == [1, 0]


@pytest.mark.parametrize(
    ("scores", "expected"),
    [((0.9, 0.2), [0, 1]), ((90, 20), [0, 1]), ((-1, -9), [0, 1]), ((0.81, 0.8), [1, 0]), ((1, 5), [1, 0])],
)
def test_scores_say_how_far_apart_two_hits_are_unless_they_disagree_with_the_order(scores, expected):
    passages = [
        Passage(p.text, updated_at=p.updated_at, score=s) for p, s in zip(OFFICES, scores, strict=True)
    ]
    assert order(reweigh(passages, now=NOW)) == expected


def test_an_unranked_list_goes_by_confidence_alone():
    passages = [*[Passage("a", confidence=0.9)] * 30, Passage("b")]
    assert order(reweigh(passages, ranked=False))[0] == 30


hits = st.builds(
    Passage,
    st.sampled_from(["kiln", "kiln glaze", "", "Ann: clay?"]),
    id=st.sampled_from([None, "same"]),
    thread=st.sampled_from([None, "chat"]),
    score=st.none() | st.floats(),
)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@given(st.lists(hits, max_size=7), st.sampled_from([None, RecallWeights(relevance=5)]))
def test_nothing_is_dropped_and_scores_sort_into_the_order(passages, weights):
    for pairs in (fuse(passages, "kiln", weights=weights), reweigh(passages)):
        assert sorted(order(pairs)) == list(range(len(passages)))
        scores = [passage.score for _, passage in pairs]
        assert scores == sorted(scores, reverse=True)
        assert all(0 <= score <= 1 for score in scores)


def test_ids_that_count_up_tell_which_turns_were_neighbours():
    def turns(*ids):
        texts = ("And the turtles?", "Nice day", "Three years now")
        return [Passage(text, id=id, thread="chat") for text, id in zip(texts, ids, strict=True)]

    def relevance(passages):
        return {p.text: p.score for _, p in fuse(passages, "turtles")}["Three years now"]

    assert relevance(turns("turn-9", "turn-2", "turn-10")) > relevance(turns("turn-9", "turn-2", "turn-11"))
    assert relevance(turns("a9", "b2", "c10")) == relevance(turns(None, None, None))


def test_a_first_document_yields_only_to_one_with_all_its_terms_and_more():
    others = [Passage(f"hinge {n}") for n in range(5)]
    first = Passage("The kiln reaches 1240 degrees after a long, slow climb through the night")
    assert order(fuse([first, Passage("hot glaze"), *others], "kiln hot glaze"))[0] == 0
    assert order(fuse([first, Passage("kiln kiln"), *others], "kiln"))[0] == 0
    assert order(fuse([first, *others, Passage("kiln E4471")], "kiln E4471"))[0] == 6


def test_a_named_period_still_overrules_a_first_document():
    assert order(fuse(OFFICES, "my office in November 2024", now=NOW)) == [1, 0]


def test_an_unranked_list_goes_by_terms_alone():
    passages = [*[Passage("glaze")] * 9, *[Passage("kiln")] * 5]
    assert order(fuse(passages, "kiln", ranked=False)) == [*range(9, 14), *range(9)]
