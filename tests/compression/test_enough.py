"""`enough`: the budget is a ceiling, and an easy question costs little of it."""

from itertools import pairwise

import pytest

from ctx_integrations import Passage, compress, pack

from .test_meaning import ANSWER, FORMATS, QUERY, Knows, failing, prose, sentences, with_answer

EASY = "For how many years are customer records retained?"


@pytest.mark.parametrize("make", FORMATS)
def test_an_easy_question_leaves_much_of_the_budget(make):
    result = compress(make(300), EASY, budget=1000, enough=0.9)
    assert ANSWER in result.text
    assert result.tokens_after < 700


def test_a_question_that_the_words_cannot_place_spends_most_of_the_budget():
    assert compress(prose(300), QUERY, budget=1000, enough=0.9).tokens_after > 800


def test_a_scorer_that_is_sure_makes_it_easy():
    result = compress(prose(300), QUERY, budget=1000, enough=0.9, scorer=Knows())
    assert ANSWER in result.text
    assert result.tokens_after < 300


@pytest.mark.parametrize("scorer", [None, Knows()], ids=["words", "scorer"])
@pytest.mark.parametrize("budget", [200, 100_000])
@pytest.mark.parametrize("make", FORMATS)
def test_all_of_the_chance_is_the_full_budget(make, budget, scorer):
    settings = {"budget": budget, "scorer": scorer}
    assert compress(make(100), EASY, enough=1, **settings) == compress(make(100), EASY, **settings)


@pytest.mark.parametrize("query", [EASY, "otter kettle", QUERY, ""])
@pytest.mark.parametrize("make", FORMATS)
def test_a_larger_share_keeps_what_a_smaller_one_kept(make, query):
    results = [compress(make(150), query, budget=500, enough=share) for share in (0.01, 0.5, 0.9, 1)]
    assert results[0].spans
    for less, more in pairwise(results):
        assert more.tokens_after <= 500
        assert all(any(a <= start and end <= b for a, b in more.spans) for start, end in less.spans)


def test_input_that_fits_is_cut_too():
    passages = list(map(Passage, with_answer(sentences(30), ANSWER)))
    packed = pack(passages, EASY, budget=10_000, enough=0.8)
    assert Passage(ANSWER) in packed.passages
    assert len(packed.passages) < 8


def test_it_still_applies_when_the_scorer_fails():
    result = compress(prose(60), EASY, budget=10_000, enough=0.9, scorer=failing("raises", 2), min_score=0.5)
    assert result.text == compress(prose(60), EASY, budget=10_000, enough=0.9).text != prose(60)


def test_it_adds_nothing_below_min_score():
    settings = {"budget": 500, "scorer": Knows(), "min_score": 0.5}
    assert compress(prose(60), QUERY, enough=0.99, **settings) == compress(prose(60), QUERY, **settings)


@pytest.mark.parametrize(
    ("enough", "error"), [(0, ValueError), (90, ValueError), ("0.9", TypeError), (True, TypeError)]
)
def test_a_mistake_raises(enough, error):
    with pytest.raises(error, match="enough"):
        compress(ANSWER, EASY, budget=5, enough=enough)
