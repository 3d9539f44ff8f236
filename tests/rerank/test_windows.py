import json
import random
import threading
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctx_integrations import Passage
from ctx_integrations.reranking import ChatReply, TokenAccount, rerank

from .common import candidates_in


class Judge:
    """Reads each candidate's worth from the prompt, and ranks by it."""

    def __init__(self, names_at_most=None):
        self.windows = []
        self.names_at_most = names_at_most

    def __call__(self, messages):
        worths = [int(text.removeprefix("worth ")) for text in candidates_in(messages)]
        self.windows.append(len(worths))
        order = sorted(range(len(worths)), key=lambda index: -worths[index])
        return ChatReply(json.dumps(order[: self.names_at_most]), 100, 10)


def passages_worth(worths):
    return [Passage(f"worth {worth}") for worth in worths]


SHUFFLED = random.Random(0).sample(range(100), 100)


@pytest.mark.parametrize("worths", [SHUFFLED, range(100), range(99, -1, -1)])
@pytest.mark.parametrize("names_at_most", [None, 5])
def test_the_best_5_of_100_come_out_exactly_in_five_calls(run, worths, names_at_most):
    judge = Judge(names_at_most)
    result = run(passages_worth(worths), "query", chat=judge, max_candidates=100)
    assert result.passages == passages_worth([99, 98, 97, 96, 95])
    assert judge.windows == [25, 25, 25, 25, 20]
    assert (result.degradation, result.tokens) == ("reranked", TokenAccount(500, 50))


@given(st.integers(2, 250), st.none() | st.integers(1, 60), st.integers(), st.booleans())
def test_any_number_of_the_best_is_exact(count, top_n, seed, nearly_sorted):
    rng = random.Random(seed)
    worths = sorted(range(count), key=lambda worth: rng.random() * 20 + worth * nearly_sorted)
    judge = Judge()
    result = rerank(
        passages_worth(worths), "query", chat=judge, top_n=top_n, max_candidates=count, timeout=60
    )
    assert result.passages == passages_worth(sorted(worths, reverse=True)[:top_n])
    assert 2 <= min(judge.windows) <= max(judge.windows) <= 30


def test_a_model_that_contradicts_itself_loses_no_passage():
    rng = random.Random(0)

    def chat(messages):
        count = len(candidates_in(messages))
        return json.dumps(rng.sample(range(count), count))

    result = rerank(passages_worth(range(200)), "query", chat=chat, top_n=None, max_candidates=200)
    assert (result.degradation, sorted(result.positions)) == ("reranked", list(range(200)))


def test_windows_are_ranked_side_by_side(run):
    judge, all_in = Judge(), threading.Barrier(4, timeout=5)

    def chat(messages):
        if len(candidates_in(messages)) == 25:
            all_in.wait()
        return judge(messages)

    assert run(passages_worth(SHUFFLED), "query", chat=chat, max_candidates=100).degradation == "reranked"


def test_the_windows_share_one_deadline(run, release):
    def slow(messages):
        time.sleep(0.2)
        return Judge()(messages)

    result = run(passages_worth(SHUFFLED), "query", chat=slow, max_candidates=100, timeout=0.3)
    assert (result.degradation, result.positions) == ("timeout-fallback", [0, 1, 2, 3, 4])


def test_a_failed_last_call_gives_the_input_order_and_the_whole_account(run):
    def chat(messages):
        return Judge()(messages) if len(candidates_in(messages)) == 25 else ChatReply("No.", 100, 10)

    result = run(passages_worth(SHUFFLED), "query", chat=chat, max_candidates=100)
    assert (result.degradation, result.positions) == ("parse-failed-fallback", [0, 1, 2, 3, 4])
    assert result.tokens == TokenAccount(500, 50)
