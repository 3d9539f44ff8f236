"""`keep_whole`: the best passages come back untouched or not at all."""

import random

import pytest

from ctx_integrations import Passage, pack

from .test_meaning import ANSWER, FORMATS, QUERY, Knows, page, prose, records, sentences

EASY = "For how many years are customer records retained?"
COUNTERS = {
    "characters": len,
    "words": lambda text: len(text.split()),
    "dear gaps": lambda text: len(text) // 4 + 25 * text.count("\n\n"),
    "growing": lambda text: len(text) ** 2 // 3000,
}


def filler(count, seed):
    return Passage(" ".join(sentences(count, seed)))


def texts(packed):
    return [passage.text for passage in packed.passages]


def test_the_best_passage_is_whole_and_the_others_share_the_rest():
    passages = [filler(20, 1), Passage(prose(6)), filler(20, 2)]
    packed = pack(passages, EASY, budget=180, keep_whole=1)
    assert passages[1] in packed.passages
    assert len(packed.passages) > 1
    assert packed.spans[1] == ((0, len(prose(6))),)


def test_a_ranked_list_says_which_are_best():
    passages = [filler(5, 1), filler(5, 2), Passage(prose(30))]
    packed = pack(passages, EASY, budget=200, keep_whole=2, ranked=True)
    assert packed.passages[:2] == passages[:2]
    assert ANSWER in packed.passages[2].text


@pytest.mark.parametrize("ranked", [False, True])
def test_a_scorer_has_its_say_in_which_are_best(ranked):
    passages = [filler(6, 1), filler(6, 2), Passage(prose(5))]
    packed = pack(passages, QUERY, budget=120, keep_whole="all", scorer=Knows(), ranked=ranked)
    assert packed.passages == [passages[2]]


@pytest.mark.parametrize("keep_whole", [20, "all"])
def test_passages_that_are_too_long_are_dropped_and_do_not_block_others(keep_whole):
    passages = [*(filler(8, seed) for seed in range(20)), Passage(ANSWER)]
    assert texts(pack(passages, EASY, budget=80, keep_whole=keep_whole, ranked=True)) == [ANSWER]


@pytest.mark.parametrize("text", [page(3), records(3).replace(", ", ",\n    ")], ids=["html", "json"])
def test_markup_and_white_space_are_untouched(text):
    assert text in texts(pack([filler(60, 1), Passage(text)], EASY, budget=200, keep_whole=1))


def test_what_a_whole_chunk_says_is_not_repeated_from_its_neighbour():
    lines = sentences(30)
    passages = [Passage(" ".join([*lines[:3], ANSWER])), Passage(" ".join([lines[2], ANSWER, *lines[3:]]))]
    for ranked in (passages, [passages[0], *passages]):
        kept = " ".join(texts(pack(ranked, EASY, budget=200, keep_whole=1, ranked=True)))
        assert (kept.count(ANSWER), kept.count(lines[2])) == (1, 1)


def test_a_sentence_of_a_dropped_chunk_may_come_from_its_neighbour():
    passages = [Passage(f"{filler(30, 1).text} {ANSWER}"), Passage(f"{ANSWER} {filler(30, 2).text}")]
    packed = pack(passages, EASY, budget=60, keep_whole=1, ranked=True)
    assert len(packed.passages) == 1
    assert packed.passages[0].text.startswith(ANSWER)


def test_enough_leaves_out_whole_passages_that_add_little():
    passages = [*(filler(3, seed) for seed in range(12)), Passage(prose(3))]
    packed = pack(passages, EASY, budget=5000, keep_whole="all", enough=0.8)
    assert passages[-1] in packed.passages
    assert len(packed.passages) < 4


@pytest.mark.parametrize("seed", range(60))
def test_any_passages_are_whole_or_absent_and_within_the_budget(seed):
    pick = random.Random(seed)
    passages = [
        pick.choice([Passage(pick.choice(FORMATS)(pick.randint(1, 12))), filler(pick.randint(0, 9), number)])
        for number in range(pick.randint(1, 14))
    ]
    count = COUNTERS[pick.choice(list(COUNTERS))]
    budget = int(count("\n\n".join(passage.text for passage in passages)) * pick.random())
    keep_whole = pick.choice([1, 3, "all"])
    settings = pick.choice([{}, {"enough": 0.9}, {"scorer": Knows()}, {"scorer": Knows(), "min_score": 0.5}])
    packed = pack(
        passages, EASY, budget=budget, count_tokens=count, ranked=True, keep_whole=keep_whole, **settings
    )
    assert count("\n\n".join(texts(packed))) == packed.tokens_after <= budget
    assert list(packed.positions) == sorted(packed.positions)
    for position, passage in zip(packed.positions, packed.passages, strict=True):
        if keep_whole == "all" or (position < keep_whole and not settings):
            assert passage == passages[position]
    if keep_whole == "all" and not settings and count is len:
        room = budget - packed.tokens_after - 2
        assert all(len(one.text) > room or not one.text or one in packed.passages for one in packed.dropped)


def test_many_whole_passages_are_counted_a_few_times_only():
    passages, read = [filler(3, seed) for seed in range(400)], []

    def count(text):
        read.append(len(text))
        return len(text)

    size = sum(len(passage.text) for passage in passages)
    packed = pack(passages, EASY, budget=size * 9 // 10, count_tokens=count, keep_whole="all")
    assert packed.tokens_after > size * 0.89
    assert sum(read) <= 5 * size


@pytest.mark.parametrize("keep_whole", [-1, 1.5, True, "best", None])
def test_a_mistake_raises(keep_whole):
    with pytest.raises(ValueError, match="keep_whole"):
        pack([Passage(ANSWER)], EASY, budget=5, keep_whole=keep_whole)


def test_all_whole_passages_are_chosen_by_their_words_as_well_as_their_rank():
    texts = ["Parking is free for guests.", "The canteen serves lunch daily.", "Our offices close at five."]
    packed = pack(map(Passage, texts), "When do the offices close?", budget=9, ranked=True, keep_whole="all")
    assert packed.positions == (2,)
