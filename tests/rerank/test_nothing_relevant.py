"""`allow_empty`: the model may say that no candidate is relevant."""

import re

import pytest

from ctx_integrations import Passage
from ctx_integrations.reranking import RerankError

from .common import ABC, texts


@pytest.mark.parametrize(
    "reply",
    [
        "[]",
        "```json\n[ ]\n```",
        '{"ranking": []}',
        "None of them is relevant.\n[]",
        "[]\nNone of them mentions it.",
        "<think>Perhaps [2, 0]. No.</think>[]",
    ],
)
def test_an_empty_ranking_is_an_outcome_of_its_own_only_behind_the_option(run, reply, caplog):
    result = run(ABC, "query", chat=lambda _: reply, allow_empty=True, strict=True)
    assert (result.passages, result.positions, result.degradation) == ([], [], "nothing-relevant")
    assert result.warning is None and not caplog.records and "nothing-relevant" in result._repr_html_()
    result = run(ABC, "query", chat=lambda _: reply)
    assert (texts(result), result.degradation) == ("ABC", "parse-failed-fallback")


@pytest.mark.parametrize(
    "reply",
    [
        "",
        None,
        [],
        "[",
        "I cannot help with that.",
        "[17, 42]",
        "<think>[]",
        "Give me an array like [].",
        '{"ranking": [17], "irrelevant": []}',
        "- [ ] tickets\n- [ ] cafe",
    ],
)
def test_silence_and_nonsense_stay_a_fallback(run, reply):
    assert texts(run(ABC, "query", chat=lambda _: reply, allow_empty=True)) == "ABC"
    with pytest.raises(RerankError):
        run(ABC, "query", chat=lambda _: reply, allow_empty=True, strict=True)


def test_a_ranking_wins_over_an_empty_list_beside_it(run):
    result = run(ABC, "query", chat=lambda _: '{"ranking": [2], "unsure": []}', allow_empty=True)
    assert (texts(result), result.degradation) == ("CAB", "reranked")


def test_the_default_prompt_offers_the_empty_ranking_only_behind_the_option(run):
    asked = []
    for allow_empty in (False, True):
        run(ABC, "query", chat=lambda messages: asked.append(str(messages)), allow_empty=allow_empty)
    assert ["reply with []" in prompt for prompt in asked] == [False, True]


def test_a_single_candidate_is_judged(run):
    assert run(ABC[:1], "query", chat=lambda _: "[]", allow_empty=True).passages == []
    assert texts(run(ABC[:1], "query", chat=lambda _: "[0]", allow_empty=True)) == "A"


@pytest.mark.parametrize("relevant", [[], [70], [95, 3]])
def test_many_windows_are_empty_only_if_every_one_is(run, relevant):
    def chat(messages):
        lines = re.findall(r"^\[(\d+)\] item (\d+)", messages[-1]["content"], re.MULTILINE)
        place_of = {int(item): int(place) for place, item in lines}
        return str([place_of[item] for item in relevant if item in place_of])

    items = [Passage(f"item {number}") for number in range(100)]
    result = run(items, "query", chat=chat, max_candidates=100, allow_empty=True)
    assert result.positions[: len(relevant)] == relevant and len(result.positions) == (5 if relevant else 0)
