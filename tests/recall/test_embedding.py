import copy
import pickle

import numpy as np
import pytest

from ctx_integrations import Index, Passage
from ctx_integrations.memory.embedding import BATCH_TEXTS, Embedder
from ctx_integrations.memory.index import aadd, arecall

TOPICS = (("job", "nurse", "baker"), ("pet", "cat", "dog"), ("live", "Porto", "Leeds"))
FACTS = [
    Passage("Works as a nurse", id="job"),
    Passage("Has a cat", id="pet"),
    Passage("In Porto", id="home"),
]
NOW = "2024-12-11"


class Model:
    """One dimension for each topic."""

    def __init__(self):
        self.batches = []

    def __call__(self, texts):
        self.batches.append(texts)
        return [[3.0 * any(word in text for word in topic) for topic in TOPICS] for text in texts]

    @property
    def texts(self):
        return [text for batch in self.batches for text in batch]


def found(index, query="What is my job?", **arguments):
    return [passage.id for passage in index.recall(query, now=NOW, **arguments)]


@pytest.mark.parametrize("formula", ["gated", "additive"])
def test_a_passage_is_found_by_meaning_alone(formula):
    assert found(Index(FACTS, formula=formula)) == []
    assert found(Index(FACTS, formula=formula, embed=Model())) == ["job"]


def test_words_still_find_what_the_model_cannot_tell_apart():
    index = Index([*FACTS, Passage("The job has code E4471", id="code")], embed=Model())
    assert found(index, "E4471") == ["code"]
    assert found(index, "job E4471") == ["code", "job"]


def test_each_text_is_embedded_once_and_in_batches():
    model = Model()
    notes = [Passage(f"cat {n}", id=str(n)) for n in range(150)]
    index = Index([*notes, *FACTS, Passage("cat 1"), Passage(" ")], embed=model)
    for _ in range(3):  # enough replacements to compact the index
        index.add(Passage(note.text, id=note.id, metadata={"seen": True}) for note in notes)
    assert sorted(model.texts) == sorted(passage.text for passage in [*notes, *FACTS])
    assert list(map(len, model.batches)) == [BATCH_TEXTS, BATCH_TEXTS, 153 - 2 * BATCH_TEXTS]
    assert found(index) == ["job"]


def test_copies_and_pickles_keep_their_vectors():
    index = Index(FACTS, embed=Model())
    for other in (copy.deepcopy(index), pickle.loads(pickle.dumps(index))):
        assert len(other._embedder.documents.batches) == 1
        assert other.recall("my pet", now=NOW) == index.recall("my pet", now=NOW) != []
        index._embedder.documents.batches[1:] = other._embedder.documents.batches[1:] = []


def _raises(texts):
    raise ConnectionError("the model is down")


FAULTS = [
    _raises,
    lambda texts: None,
    lambda texts: [[1.0, 0.0, 0.0]] * (len(texts) + 1),
    lambda texts: [[np.nan] * 3] * len(texts),
    lambda texts: [[1.0] * 5] * len(texts),
    lambda texts: [["a", "b", "c"]] * len(texts),
]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_failed_batch_adds_nothing(fault):
    model = Model()
    index = Index(FACTS, embed=lambda texts: fault(texts) if "dog 99" in texts else model(texts))
    with pytest.raises((ConnectionError, ValueError), match=r"is down|embed must"):
        index.add([Passage("A baker", id="pet"), *(Passage(f"dog {n}") for n in range(100))])
    assert (len(index), found(index), found(index, "pet")) == (3, ["job"], ["pet"])


@pytest.mark.parametrize("fault", FAULTS)
def test_the_words_decide_where_the_query_cannot_be_embedded(fault, caplog):
    index = Index(FACTS, embed=lambda texts: fault(texts) if len(texts) == 1 else Model()(texts))
    assert index.recall("job of a cat", now=NOW) == Index(FACTS).recall("job of a cat", now=NOW) != []
    assert "its words decide" in caplog.text


def test_writes_and_filters_give_the_results_of_a_fresh_build():
    def embed(texts):
        return [np.random.default_rng(list(text.encode())).normal(size=33) + 0.5 for text in texts]

    def notes(numbers):
        return [
            Passage(f"kiln {n % 7} {n}", id=str(n), thread=str(n % 3), metadata={"user": n % 5})
            for n in numbers
        ]

    index = Index(notes(range(90)), embed=embed)
    index.remove(map(str, range(20)))
    index.add(notes(range(50, 120)))
    own = Index(notes(range(20, 120, 5)), embed=embed)
    for query in ("kiln 3", "oven"):
        assert index.recall(query, now=NOW, filter={"user": 0}) == own.recall(query, now=NOW) != []


def test_the_newer_of_two_passages_that_mean_the_same_comes_first():
    homes = [Passage("Leeds", id="old", updated_at="2022-12-01"), Passage("Porto", id="new", updated_at=NOW)]
    assert found(Index(homes, embed=Model()), "Where do I live?") == ["new", "old"]


def test_the_model_is_not_called_for_a_refused_or_empty_recall():
    model = Model()
    index = Index(FACTS, embed=model)
    with pytest.raises(ValueError, match="now"):
        index.recall("job", now="soon")
    assert index.recall(" ") == index.recall("job", 0) == Index(embed=model).recall("job") == []
    assert len(model.batches) == 1


def test_an_embed_that_is_no_function_is_refused():
    with pytest.raises(TypeError, match="embed must be a function"):
        Index(embed="all-MiniLM-L6-v2")


async def test_async_calls_await_the_models_own_methods():
    async def adocuments(texts):
        return Model()(texts)

    async def aquery(query):
        return [0, 1, 0]

    index = Index(embed=Embedder(_raises, lambda query: [1, 0, 0], adocuments, aquery))
    await aadd(index, FACTS)
    assert [passage.id for passage in await arecall(index, "anything", 5)] == ["pet"]
    assert found(index, "anything") == ["job"]
