"""`scorer` and `min_score`, with scorers that know one synonym."""

import json
import logging
import math
import random

import pytest

from ctx_integrations import Passage, compress, pack
from ctx_integrations.compression.stretches import MAX_CHARS, MAX_TEXTS

QUERY = "How long is client data saved?"
ANSWER = "Customer records are retained for seven years."
_WORDS = (  # noqa: SIM905
    "harbour lantern meadow orchard pebble quarry ribbon saddle timber valley walnut anchor barrel canvas "
    "dune ember ferry garnet hollow island jetty kettle ledge marble nettle otter pillar reed shale thistle"
).split()


def phrases(count, seed=0):
    pick = random.Random(seed)
    return [" ".join(pick.sample(_WORDS, 7)) for _ in range(count)]


def sentences(count, seed=0):
    return [f"The {phrase} stands there." for phrase in phrases(count, seed)]


def with_answer(items, answer, at=0.63):
    return [*items[: int(len(items) * at)], answer, *items[int(len(items) * at) :]]


def prose(count, answer=ANSWER):
    lines = with_answer(sentences(count), answer)
    return "\n\n".join(" ".join(lines[start : start + 5]) for start in range(0, len(lines), 5))


def log(count):
    lines = with_answer([f"{_WORDS[n % 30]} worker {n} finished" for n in range(count)], ANSWER)
    return "\n".join(
        f"2024-03-01 10:{n // 60 % 60:02}:{n % 60:02} INFO {line}" for n, line in enumerate(lines)
    )


def table(count):
    rows = with_answer(phrases(count), ANSWER)
    return "id,owner,note\n" + "\n".join(f"{n},{_WORDS[n % 30]},{row}" for n, row in enumerate(rows))


def records(count):
    return json.dumps(
        {"items": [{"id": n, "note": note} for n, note in enumerate(with_answer(phrases(count), ANSWER))]}
    )


def table_in_prose(count):
    rows = "\n".join(f"| {n} | {row} |" for n, row in enumerate(with_answer(phrases(count), ANSWER)))
    return f"# Notes\n\n{' '.join(sentences(9))}\n\n| id | note |\n|---|---|\n{rows}\n\nThat is all."


def log_in_json(count):
    return json.dumps({"status": "done", "output": log(count)})


def page(count):
    paragraphs = "".join(f"<p>{line}</p>" for line in with_answer(sentences(count), ANSWER))
    return f"<!DOCTYPE html><html><body><h1>Notes</h1>{paragraphs}</body></html>"


FORMATS = [prose, log, table, records, table_in_prose, log_in_json, page]


class Knows:
    """Rates the texts that hold a word above all others, and remembers its batches."""

    def __init__(self, word="retained", high=1.0, low=0.0):
        self.word, self.high, self.low, self.batches = word, high, low, []

    def __call__(self, query, texts):
        self.batches.append(list(texts))
        return [self.high if self.word in text else self.low for text in texts]


@pytest.mark.parametrize("count", [60, 1500, 12_000])
@pytest.mark.parametrize("make", FORMATS)
def test_text_that_shares_no_word_is_found_in_two_bounded_batches(make, count):
    text, scorer = make(count), Knows()
    result = compress(text, QUERY, budget=90, scorer=scorer)
    assert ANSWER in result.text
    assert result.tokens_after <= 90
    assert len(scorer.batches) <= 2
    assert all(0 < len(batch) <= MAX_TEXTS and max(map(len, batch)) <= MAX_CHARS for batch in scorer.batches)


def function(count):
    lines = with_answer([f"{phrase.replace(' ', '_')}()" for phrase in phrases(count)], f"say({ANSWER!r})")
    return "import os\n\n\n" + "\n\n".join(
        f"def {name}():\n" + "".join(f"    {line}\n" for line in body)
        for name, body in (("first", lines[:5]), ("second", lines), ("third", lines[6:]))
    )


@pytest.mark.parametrize("make", [log_in_json, function])
def test_it_chooses_inside_a_record_or_a_function_that_does_not_fit(make):
    assert ANSWER in compress(make(9), QUERY, budget=70, scorer=Knows()).text


def test_the_words_alone_miss_it():
    # As long as the others, since with no match at all a short sentence is a cheap guess.
    answer = f"{ANSWER[:-1]} in the west archive."
    assert answer not in compress(prose(1500, answer), QUERY, budget=90).text


def test_it_beats_sentences_that_share_a_word_by_chance():
    decoys = " ".join(f"The {word} client saved a long ribbon." for word in _WORDS[:12])
    assert ANSWER in compress(f"{decoys}\n\n{prose(200)}", QUERY, budget=50, scorer=Knows()).text


def test_the_words_still_count_beside_a_scorer_that_knows_nothing():
    answer = "Client data is saved for a long while."
    pick = random.Random(1)
    for scorer in (Knows("no such word"), lambda _, texts: [pick.random() for _ in texts]):
        assert answer in compress(prose(300, answer), QUERY, budget=60, scorer=scorer).text


@pytest.mark.parametrize(
    ("high", "low"), [(1e-9, 0), (1e300, -1e300), (-3, -11), (1000.5, 1000), (True, False)]
)
def test_the_scale_does_not_matter(high, low):
    expected = compress(prose(200), QUERY, budget=80, scorer=Knows()).text
    assert compress(prose(200), QUERY, budget=80, scorer=Knows(high=high, low=low)).text == expected


def test_the_batches_do_not_depend_on_the_budget_nor_the_stretches_on_the_query():
    small, large, other = Knows(), Knows(), Knows()
    less = compress(prose(400), QUERY, budget=60, scorer=small)
    more = compress(prose(400), QUERY, budget=600, scorer=large)
    compress(prose(400), "Where is the otter?", budget=60, scorer=other)
    assert small.batches == large.batches
    assert small.batches[0] == other.batches[0]
    assert all(any(a <= start and end <= b for a, b in more.spans) for start, end in less.spans)


@pytest.mark.parametrize(
    ("text", "above"),
    [
        (f"# Policy\n\n{prose(40, 'Nothing.')}\n\n## Storage\n\nIt is cold. {ANSWER}", ["Policy", "Storage"]),
        (table(80), ["id,owner,note"]),
        (table_in_prose(80), ["Notes", "| id | note |"]),
        (records(80), ["items"]),
    ],
    ids=["headings", "header", "both", "key"],
)
def test_a_unit_is_shown_under_its_title_and_headings(text, above):
    scorer = Knows()
    pack([Passage(text, title="Handbook")], QUERY, budget=60, scorer=scorer)
    (shown,) = [one for one in scorer.batches[-1] if ANSWER in one]
    assert all(line in shown.partition(ANSWER)[0] for line in ["Handbook", *above])


def test_one_endless_unit_is_still_read_in_bounded_texts():
    scorer = Knows()
    compress(" ".join(phrases(20_000)), QUERY, budget=60, scorer=scorer, kind="prose")
    assert all(len(batch) <= MAX_TEXTS and max(map(len, batch)) <= MAX_CHARS for batch in scorer.batches)


def test_many_passages_share_the_two_batches():
    scorer = Knows()
    packed = pack(map(Passage, with_answer(sentences(900), ANSWER)), QUERY, budget=40, scorer=scorer)
    assert ANSWER in [passage.text for passage in packed.passages]
    assert len(scorer.batches) == 2
    assert max(map(len, scorer.batches)) <= MAX_TEXTS


@pytest.mark.parametrize(("text", "query"), [(ANSWER, QUERY), (prose(100), " ")], ids=["fits", "no query"])
def test_the_scorer_is_not_called_without_need(text, query):
    scorer = Knows()
    assert compress(text, query, budget=50, scorer=scorer).text == compress(text, query, budget=50).text
    assert scorer.batches == []


FAULTS = {
    "raises": lambda texts: 1 / 0,
    "too few": lambda texts: [1.0] * (len(texts) - 1),
    "nan": lambda texts: [math.nan] * len(texts),
    "none": lambda texts: None,
    "words": lambda texts: ["high"] * len(texts),
    "too large": lambda texts: [10**400] * len(texts),
}


def failing(fault, batch):
    calls = []

    def scorer(query, texts):
        calls.append(texts)
        return FAULTS[fault](texts) if len(calls) == batch else Knows()(query, texts)

    return scorer


@pytest.mark.parametrize("min_score", [None, 0.5])
@pytest.mark.parametrize("batch", [1, 2])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_failure_in_either_batch_lets_the_words_decide(fault, batch, min_score, caplog):
    text = table_in_prose(80)
    with caplog.at_level(logging.WARNING):
        result = compress(text, QUERY, budget=80, scorer=failing(fault, batch), min_score=min_score)
    assert result.text == compress(text, QUERY, budget=80).text
    assert ["scorer failed" in record.message for record in caplog.records] == [True]


def test_what_fits_comes_back_whole_when_the_scorer_fails():
    passages = [Passage(page(30)), Passage(" "), Passage(records(30))]
    packed = pack(passages, QUERY, budget=9000, scorer=failing("raises", 1), min_score=0.5)
    assert (packed.passages, packed.tokens_after) == (passages, packed.tokens_before)
    result = compress(page(30), QUERY, budget=9000, scorer=failing("raises", 1), min_score=0.5)
    assert (result.text, result.spans) == (page(30), ((0, len(page(30))),))


@pytest.mark.parametrize("budget", [90, 100_000])
@pytest.mark.parametrize("count", [9, 300])
@pytest.mark.parametrize("make", FORMATS)
def test_min_score_keeps_only_what_reaches_it(make, count, budget):
    result = compress(make(count), QUERY, budget=budget, scorer=Knows(), min_score=1)
    assert ANSWER in result.text
    # The answer's own row names an owner.
    assert sum(word in result.text for word in _WORDS) <= (make is table)
    nothing = compress(make(count), QUERY, budget=budget, scorer=Knows(), min_score=1.5)
    assert (nothing.text, nothing.spans) == ("", ())


def test_min_score_keeps_the_heading_and_not_the_rest_of_a_list():
    text = f"# Storage\n\n- Boxes are blue.\n- {ANSWER}\n- Shelves are oak.\n"
    kept = compress(text, QUERY, budget=500, scorer=Knows(), min_score=0.5).text
    assert [part in kept for part in ("Storage", ANSWER, "Boxes", "Shelves")] == [True, True, False, False]


def test_min_score_keeps_nothing_that_was_not_scored():
    scorer = Knows("stands")
    kept = compress(prose(2000), QUERY, budget=10**6, scorer=scorer, min_score=0.5).text
    assert {one for one in sentences(2000) if one in kept} == set(scorer.batches[1]) - {ANSWER}


@pytest.mark.parametrize("keep_whole", [1, 3, "all"])
def test_min_score_drops_whole_passages_of_which_nothing_reaches_it(keep_whole):
    passages = [Passage(" ".join(sentences(4))), Passage(f"It is cold. {ANSWER}"), Passage(table(4)[:60])]
    settings = {"budget": 900, "scorer": Knows(), "keep_whole": keep_whole, "ranked": True}
    assert pack(passages, QUERY, min_score=0.5, **settings).passages == [passages[1]]
    assert pack(passages, QUERY, min_score=2, **settings).passages == []


def test_a_mistake_raises():
    with pytest.raises(ValueError, match="needs a scorer"):
        compress(ANSWER, QUERY, budget=5, min_score=0.5)
    with pytest.raises(TypeError, match="scorer must be a function"):
        compress(ANSWER, QUERY, budget=5, scorer="all-MiniLM-L6-v2")
