"""A pasted email or ticket is an ordinary query."""

import random
from itertools import product

import pytest

from ctx_integrations import Index, Passage

WORDS = ["".join(letters) for letters in product("bdfgklmnprtv", "aou", "bdgkmpt", "ax")]


def text(first, count):
    return " ".join(WORDS[first : first + count])


def ids(index, query, k=3):
    return [passage.id for passage in index.recall(query, k)]


def others():
    """Each matches the pasted text by one word, and none is like another."""
    return [
        Passage(f"{WORDS[n]} {text(100 + 12 * n, 12) * 2} and {text(100 + 12 * n, 12)}") for n in range(20)
    ]


def test_a_repeated_word_counts_for_more_in_a_pasted_text_but_not_in_a_question():
    index = Index([Passage("kiln", id="kiln"), Passage("glaze", id="glaze")])
    assert ids(index, f"kiln glaze {text(0, 40)} glaze") == ["glaze", "kiln"]
    assert ids(index, "kiln glaze glaze") == ["kiln", "glaze"]


@pytest.mark.parametrize("order", [(0, 1, 2, 3, 4, 5), (5, 4, 3, 2, 1, 0)])
def test_words_that_are_neighbours_in_the_query_count_for_more_in_either_order(order):
    scattered = Passage(" ".join(WORDS[30 + n] for n in (0, 2, 4, 1, 5, 3)), id="scattered")
    phrase = Passage(" ".join(WORDS[30 + n] for n in order), id="phrase")
    assert ids(Index([*others(), scattered, phrase]), text(0, 45), 2) == ["phrase", "scattered"]


def test_a_match_is_believed_where_texts_like_it_match_too():
    subject = text(400, 25)
    alone = Passage(f"{WORDS[30]} {text(450, 25)}", id="alone")
    backed = Passage(f"{WORDS[32]} {subject}", id="backed")
    strong = Passage(f"{WORDS[34]} {WORDS[36]} {WORDS[38]} {subject}", id="strong")
    found = ids(Index([*others(), alone, backed, strong]), text(0, 45), 30)
    assert found.index("backed") < found.index("alone")


def test_a_long_query_gives_the_results_of_a_fresh_build():
    rng = random.Random(0)
    documents = [
        Passage(" ".join(rng.choices(WORDS[:150], k=40)), id=str(n % 90), metadata={"own": n % 90 % 3 > 0})
        for n in range(200)
    ]
    index, query = Index(), " ".join(rng.choices(WORDS[:150], k=60))
    for document in documents:
        index.add([document])
    own = Index(document for document in documents if document.metadata["own"])
    assert index.recall(query, 20, filter={"own": True}) == own.recall(query, 20)
