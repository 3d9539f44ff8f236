"""Recall with a real embedding model."""

import pytest

from ctx_integrations import Index, Passage

sentence_transformers = pytest.importorskip("sentence_transformers")

NOW = "2024-12-11"
FACTS = {
    "What is my job?": "Works as a nurse",
    "Do I have any pets?": "Has a grey cat called Miso",
    "What am I scared of?": "Has a fear of heights",
    "Which instrument can I play?": "Took cello lessons for ten years",
    "Where am I going on holiday?": "Booked a trip to Japan for October",
    "ticket E4472": "The ticket for the boiler is E4472",
    "ticket E4471": "The ticket for the roof is E4471",
}


@pytest.fixture(scope="module")
def embed():
    return sentence_transformers.SentenceTransformer(
        "sentence-transformers/all-MiniLM-L6-v2", device="cpu"
    ).encode


def test_facts_are_found_in_other_words_and_codes_exactly_also_after_a_load(embed, tmp_path):
    index = Index(map(Passage, FACTS.values()), embed=embed)
    index.save(tmp_path / "facts")
    for each in (index, Index.load(tmp_path / "facts", embed=embed)):
        assert {question: each.recall(question)[0].text for question in FACTS} == FACTS


def test_an_old_fact_and_its_correction_are_both_recalled(embed):
    homes = [
        Passage("Lives in Leeds", updated_at="2022-12-11"),
        Passage("Moved to Porto", updated_at="2024-12-04"),
    ]
    index = Index([*homes, Passage("Prefers short answers", updated_at="2024-06-01")], embed=embed)
    assert {passage.text for passage in index.recall("Where do I live?", 2, now=NOW)} == {
        p.text for p in homes
    }
