import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ctx_integrations import Passage
from ctx_integrations.memory.corpus import Corpus
from ctx_integrations.memory.selection import in_falling_order, strongest

# Few distinct values, so that most cuts fall in a tie.
values = st.lists(st.sampled_from([0.0, 0.0, 0.25, 0.5, 1.0]), min_size=1, max_size=80)


def by_sorting(scores, count):
    return sorted(range(len(scores)), key=lambda at: -scores[at])[:count]


@given(values, st.integers(1, 6))
def test_the_strongest_rows_are_those_that_a_full_sort_gives(scores, count):
    corpus = Corpus()
    corpus.add(corpus.prepare([Passage("")] * len(scores)))
    scores = np.array([0, *scores])
    expected = sorted(row for row in by_sorting(scores, count) if scores[row])
    assert strongest(corpus, scores, count).tolist() == expected


@given(values, st.integers(0, 6))
def test_the_falling_order_is_that_of_a_stable_sort(scores, count):
    assert in_falling_order(np.array(scores), count).tolist() == by_sorting(scores, count)
