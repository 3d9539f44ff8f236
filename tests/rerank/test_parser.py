import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctx_integrations.reranking import apply_order, parse_reply

C_A_B = [
    "[2, 0, 1]\nItem 1 came last, as it dates from 2019.",
    "[2, 0, 1] Item 1 came last, as it dates from 2019.",
    "Candidate [1] is weak. Final: [2, 0, 1]",
    "[1] is weak. Final: [2, 0, 1]",
    "[2, 2, 7, -1]",
    "[-1, 2, 0]",
    "```json\n[2, 0, 1]\n```",
    "```\n[\n  2,\n  0,\n  1\n]\n```",
    "JSON: [2, 0, 1]",
    "json[2,0,1]",
    '{"ranking": [2, 0]}',
    '{"scores": [0.1, 0.0, 1.0], "ranking": [2, 0]}',
    '{"ranking": [2], "irrelevant": [1, 0]}',
    '{"ranking": [2, 0], "reason": "[1] is about something else"}',
    '{"best": 2}',
    '[{"index": 2}, {"index": 0}]',
    '[{"index": 2, "reason": "better than [1]"}, {"index": 0, "reason": "see [1, 0]"}]',
    '[{"index": 2, "reason": "[1, 0] only hint at it"}]',
    "[{'id': '2'}, {'id': '0'}]",
    '[{"index": 2}, {"index": 0, "sco',
    '{"results": [{"index": 0, "score": 0.5}, {"index": 1, "score": 0.1}, {"index": 2, "score": 0.9}]}',
    '[{"doc_id": 0, "rank": 2}, {"doc_id": 1, "rank": 3}, {"doc_id": 2, "rank": 1}]',
    "Doc: 0, Relevance: 4\nDoc: 2, Relevance: 10",
    '["2", "0"]',
    "['2', '0']",
    '["[2]", "[0]"]',
    '["Passage 2", "Passage 0"]',
    '[2, null, "none", true, 1.5, 0]',
    "[2.0, 0.0, 1.0]",
    "[[2, 0, 1]]",
    "[[2], [0], [1]]",
    "[[2, 0.9], [0, 0.4]]",
    "[2 0 1]",
    "[2, 0, 1,]",
    "[2, 0, 1, ...]",
    "[\n  2, // names 1 cause\n  0, # close\n  1\n]",
    "[2, 0, 1, 2, 0,",
    "[2, 0",
    "[2]",
    "2",
    "The best candidate is [2].",
    "The most relevant is candidate 2.",
    "[2] > [0] > [1]",
    "[2]>[0]=[1]",
    "[2], [0], [1]",
    "[2] [0] [1]",
    "[2]\n[0]\n[1]",
    "2 > 0 > 1",
    "2 → 0 → 1",
    "2, 0, 1",
    "2 0 1",
    "(2, 0, 1)",
    "2\n0\n1",
    "Ranking: 2, 0, 1",
    "Ranking: 2, 0, 1. The last is off topic.",
    "The order is 2, 0, and 1.",
    "**Ranking:** **[2, 0, 1]**",
    "<answer>[2, 0, 1]</answer>",
    "<ranking>2, 0, 1</ranking>",
    "\\boxed{[2, 0, 1]}",
    "1. [2]\n2. [0]\n3. [1]",
    "1. 2\n2. 0\n3. 1",
    "Here:\n\n1. Candidate 2: it gives the date\n\n2. Candidate 0: related\n   but vague\n3. Candidate 1",
    "- [2]\n- [0]",
    "* [2]\n* [0]",
    "排序：［２，０，１］",
    "[٢، ٠، ١]",
    "\ufeff[2,\r\n0,\r\n1]\r\n",
    "I would rank them [2, 0, 1] because of the date.",
    "At first [0, 1, 2], but on reflection [2, 0, 1].",
    "Ranking: [1, 0, 2]\nWait, that is wrong. Final ranking: [2, 0]",
    "Candidates [0, 1, 2] were considered.\n[2, 0]",
    "[2]\nThe others, [1, 0], miss the point.",
    "Using the format [0, 1, 2], I get [2, 0].",
    "[2, 0, 1]\n\n[1] is weak, so it is last.\n[0] is related.",
    "[2, 0, 1]\n\nWhy:\n- [1] is weak\n- [0] is related\n- [2] answers it",
    "[0] A\n[1] B\n[2] C\n\n[2, 0, 1]",
    "- [0] related\n- [1] unrelated\n- [2] answers it\nSo I choose [2, 0].",
    "Not relevant: [1, 0]\nRelevant: [2]",
    "Not relevant:\n[1, 0]\nRelevant:\n[2]",
    "From most to least relevant: [2, 0, 1]",
    "The ranking in JSON format: [2, 0, 1]",
    "Ranking, without the irrelevant ones: [2, 0]",
    "[2] is the most relevant, and [1] is weak.",
    "[2, 0, 1] <think>or [1, 0, 2]",
    "The most relevant is [2], followed by [0] and [1].",
    "I would put [2], then [0], and finally [1].",
    "Ranking: 2, then 0, then 1.",
    "The best is [2], while the weakest is [1].",
    "The best is [2]; the second best is [0].",
    "[2] is the best, though some may like [1].",
    "[2] is the best, then [0], then [1].",
    "The best is [2], and [1] is weak.",
    "None is perfect: [2, 0, 1]",
    '{"relevant": [{"index": 2}], "irrelevant": [{"index": 0}]}',
    "Candidate 2 is the most relevant.",
    "The original order is [0, 1, 2].\nBest first: [2, 0]",
    "[2]\nNote: indices are in the range [0, 2].",
    "\\boxed{2, 0, 1}",
    '{"0": 0.5, "1": 0.1, "2": 0.9}',
]
C_B_A = [
    "Candidate 2 is the best, so I get [2, 1, 0].",
    "<think>maybe [0, 1]</think>[2, 1, 0]",
    "<think>Final: [0, 1, 2]</think>\n\n[2, 1]",
    "maybe [0, 1, 2]\n</think>\n[2, 1]",
    "<thinking>[0, 1, 2]</thinking>[2, 1]<thinking>[1, 0, 2]</thinking>",
    "[THINK]\n[0, 1, 2]\n[/THINK][2, 1]",
    "<|channel|>analysis<|message|>[0, 1, 2]<|end|><|channel|>final<|message|>[2, 1]",
]
NO_RANKING = [
    None,
    "",
    " \n",
    "[]",
    "[99]",
    "[-1]",
    "[true, false]",
    "[0.9, 0.1, 0.5]",
    "[1.0, 0.0, 0.5]",
    "I cannot rank these.",
    "I cannot rank these 2 items, as 1 is empty.",
    "I cannot rank candidates [0, 1, 2].",
    "None of [0], [1] or [2] is relevant.",
    "Passages [0] and [1] are unrelated to the query.",
    "Neither [0] nor [1] is relevant.",
    "Error: 2",
    "The least relevant is [1].",
    "It was 2019-01-02 at 10:01",
    "Candidate [1] is weak.",
    "Passages [0], [1] are unrelated to the query.",
    "<think>maybe [2, 0, 1]",
    "<think>[2, 0, 1]</think>",
    "[2] C",
    "[2] Refunds — see notes [1, 0]",
    "[2] C [0] A [1]",
    "[0] A\n[1] B\n[2] C",
    "Candidates:\n[0] A\n[1] B\n[2]",
    "1. [0] A\n2. [1] B\n3. [2] C",
    "1. 2 eggs are needed\n2. 1 cup of milk",
    "[" + "9" * 5000 + "]",
]


@pytest.mark.parametrize("reply", C_A_B)
def test_ways_to_write_a_ranking(reply):
    order = parse_reply(reply, 3)
    assert apply_order("ABC", order) == list("CAB")


@pytest.mark.parametrize("reply", C_B_A)
def test_reasoning_is_not_the_answer(reply):
    assert apply_order("ABC", parse_reply(reply, 3)) == list("CBA")


@pytest.mark.parametrize("reply", NO_RANKING, ids=lambda reply: repr(reply)[:50])
def test_replies_with_no_ranking(reply):
    assert parse_reply(reply, 3) == []


def test_an_index_that_may_be_cut_in_half_is_skipped():
    assert parse_reply("[7, 1", 20) == [7]
    assert parse_reply("[7, 2", 20) == [7, 2]
    assert parse_reply("[7, 1,", 20) == [7, 1]


def test_apply_order_skips_bad_indices_and_fills_from_the_input():
    assert apply_order("ABCD", [2, 2, 9, -1]) == list("CABD")
    assert apply_order("ABCD", [3], 2) == list("DA")


PIECES = [*"[]{}(),:>-.\"'#\n *0129", "<think>", "</think>", "index", "final", "//", "Doc: ", "1. ", "٣", "²"]
replies = st.text() | st.lists(st.sampled_from(PIECES), max_size=60).map("".join)


@given(replies, st.integers(0, 30))
def test_any_reply_gives_distinct_indices_in_range(reply, count):
    order = parse_reply(reply, count)
    assert len(set(order)) == len(order)
    assert all(0 <= index < count for index in order)


@given(
    st.integers(2, 30).flatmap(lambda count: st.permutations(range(count))),
    st.sampled_from([list, lambda order: {"ranking": order}, lambda order: [{"index": i} for i in order]]),
    st.sampled_from([None, 2]),
    st.lists(st.sampled_from([piece for piece in PIECES if "think" not in piece])).map("".join),
    st.sampled_from(["", "Sure! Candidate [1] is weak.\n", "```json\n", "JSON: "]),
    st.sampled_from(["", "\n```", "\nItem 1 came last, as [0] is newer."]),
)
def test_a_ranking_survives_what_is_around_it(order, shape, indent, reasoning, before, after):
    reply = f"<think>{reasoning}</think>{before}{json.dumps(shape(order), indent=indent)}{after}"
    assert parse_reply(reply, len(order)) == order


@pytest.mark.parametrize("unit", ["[", "{", " ", "9", "a", "[1]", "1, ", ":", "<think>", '{"a":', "\0\ud800"])
def test_a_megabyte_of_noise_does_not_hide_the_answer(unit):
    # A pattern that backtracks would take hours on these.
    noise = unit * (1_000_000 // len(unit))
    assert parse_reply(f"Final: [2, 0, 1]\nNotes {noise}", 3) == [2, 0, 1]
    assert parse_reply(f"Notes {noise}</think>\nFinal: [2, 0, 1]", 3) == [2, 0, 1]


def test_the_answer_is_found_in_a_runaway_reply():
    words = "and so on " * 50_000
    assert parse_reply(f"{words}\n[2, 0, 1]\n{words}", 3) == [2, 0, 1]
    assert parse_reply(f"Step 1. {words}\n[2, 0, 1]", 3) == [2, 0, 1]
    assert parse_reply("[" + "2, 0, " * 200_000, 3) == [2, 0]
