"""`compress` with two small real models. The policy and the questions are model-labelled."""

import pytest

from ctx_integrations import compress

sentence_transformers = pytest.importorskip("sentence_transformers")

# No question shares a search term with its answer.
ASKED = {
    "How long is client data saved?": "Customer records are retained for seven years.",
    "Can I bring my dog?": "Pets are welcome in the lobby and the garden.",
    "Where do I put my car?": "Vehicles may be parked in the underground garage.",
}
OTHERS = [
    "The lift is inspected every spring.",
    "Towels are changed on Mondays.",
    "Breakfast is served from seven until ten.",
    "The roof terrace closes in strong wind.",
    "Invoices are sent at the end of the month.",
    "Smoking is forbidden in all rooms.",
    "The library holds two thousand novels.",
    "A pianist plays on Friday evenings.",
    "The building dates from 1911.",
    "Windows are cleaned from the outside.",
    "The kitchen buys its fish at the harbour.",
    "Fire drills take place twice a year.",
]
POLICY = "\n\n".join(
    " ".join([*OTHERS[4 * number : 4 * number + 3], answer, OTHERS[4 * number + 3]])
    for number, answer in enumerate(ASKED.values())
)


def embeddings():
    model = sentence_transformers.SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")

    def scorer(query, texts):
        vectors = model.encode([query, *texts], normalize_embeddings=True)
        return vectors[1:] @ vectors[0]

    return scorer


def cross_encoder():
    model = sentence_transformers.CrossEncoder("cross-encoder/ms-marco-MiniLM-L6-v2", device="cpu")
    return lambda query, texts: model.predict([(query, text) for text in texts])


@pytest.mark.parametrize(("load", "min_score"), [(embeddings, 0.3), (cross_encoder, -9)])
def test_paraphrases_are_found_and_an_off_topic_question_gets_nothing(load, min_score):
    scorer = load()
    for question, answer in ASKED.items():
        assert answer not in compress(POLICY, question, budget=35).text
        assert answer in compress(POLICY, question, budget=35, scorer=scorer).text
    # The cross-encoder ranks the looser paraphrases first, but scores them nearly as low as off-topic text.
    question, answer = next(iter(ASKED.items()))
    assert answer in compress(POLICY, question, budget=1000, scorer=scorer, min_score=min_score).text
    off_topic = "Who won the football world cup?"
    assert compress(POLICY, off_topic, budget=1000, scorer=scorer, min_score=min_score).text == ""
