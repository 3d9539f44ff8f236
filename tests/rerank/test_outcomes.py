import logging
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctx_integrations import Passage
from ctx_integrations.lexical import estimate_tokens
from ctx_integrations.reranking import ChatReply, RerankError, TokenAccount, render_prompt, rerank

from .common import ABC, candidates_in, texts
from .test_parser import replies


def denied(messages):
    raise PermissionError("the key was revoked")


def never_called(messages):
    pytest.fail("the model was called")


def test_a_ranking_reorders_the_passages(run, caplog):
    result = run(iter(ABC), "query", chat=lambda messages: "[2, 0, 1]")
    assert (texts(result), result.positions) == ("CAB", [2, 0, 1])
    assert (result.degradation, result.warning) == ("reranked", None)
    assert (result.inputs, result.query) == (ABC, "query")
    assert not caplog.records


def test_equal_texts_are_told_apart_by_position(run):
    twins = [Passage("same", id="k1"), Passage("same", id="k2")]
    assert [passage.id for passage in run(twins, "query", chat=lambda _: "[1]").passages] == ["k2", "k1"]


@pytest.mark.parametrize(("top_n", "expected"), [(1, "C"), (4, "CABD"), (9, "CABDE"), (None, "CABDE")])
def test_passages_past_max_candidates_follow_in_order(run, top_n, expected):
    def chat(messages):
        assert candidates_in(messages) == ["A", "B", "C"]
        return "[4, 2]"

    assert texts(run(map(Passage, "ABCDE"), "query", chat=chat, max_candidates=3, top_n=top_n)) == expected


def test_reasoning_blocks_are_not_read(run):
    blocks = [{"type": "thinking", "thinking": "[0, 1]"}, {"type": "reasoning", "text": "Final: [1, 0, 2]"}]
    assert texts(run(ABC, "query", chat=lambda _: [*blocks, {"type": "text", "text": "[2, 1, 0]"}])) == "CBA"


@pytest.mark.parametrize(
    "reply",
    ["[]", "[99]", "I cannot rank these.", None, "<think>[2, 1]", "[2] C", {"ranking": [2]}, ChatReply(None)],
)
def test_a_reply_with_no_ranking_keeps_the_input_order(run, reply):
    result = run(ABC, "query", chat=lambda _: reply, top_n=2)
    assert (texts(result), result.degradation) == ("AB", "parse-failed-fallback")
    assert "max_tokens" in result.warning


@pytest.mark.parametrize(
    "echo",
    [
        lambda messages: messages[-1]["content"],
        lambda messages: "\n".join(f"{m['role']}: {m['content']}" for m in messages),
        lambda messages: "[0] [2, 1]\n[1] is what follows: [2, 0]\n[2]",
    ],
)
def test_an_echo_is_no_ranking_even_where_the_prompt_holds_arrays(run, echo):
    passages = [Passage("[2, 1]"), Passage("is what follows: [2, 0]"), Passage("")]
    assert run(passages, "Ranking: [1, 2]", chat=echo).degradation == "parse-failed-fallback"


def test_a_ranking_after_an_echo_counts(run):
    assert texts(run(ABC, "query", chat=lambda messages: messages[-1]["content"] + "\n[2, 0]")) == "CAB"


def test_a_failed_call_is_logged_once_with_its_cause(run, caplog):
    result = run(ABC, "query", chat=denied)
    assert (texts(result), result.degradation) == ("ABC", "chat-failed-fallback")
    assert "PermissionError: the key was revoked" in result.warning
    assert [(record.levelno, record.message) for record in caplog.records] == [
        (logging.WARNING, result.warning)
    ]


def test_strict_raises_instead(run, caplog, release):
    cases = {
        "chat-failed-fallback": denied,
        "parse-failed-fallback": lambda _: "No.",
        "timeout-fallback": lambda _: release.wait(),
    }
    errors = {}
    for degradation, chat in cases.items():
        with pytest.raises(RerankError, match=r"^The rerank failed") as caught:
            run(ABC, "query", chat=chat, strict=True, timeout=0.2)
        errors[degradation] = caught.value
        assert pickle.loads(pickle.dumps(caught.value)).degradation == degradation
    assert isinstance(errors["chat-failed-fallback"].__cause__, PermissionError)
    assert not caplog.records


@pytest.mark.parametrize(
    ("passages", "query", "chat", "degradation"),
    [
        (ABC, "query", None, "skipped-no-chat-fn"),
        ([], "query", never_called, "noop-empty-input"),
        (ABC[:1], "query", never_called, "noop-empty-input"),
        (ABC, " ", never_called, "noop-empty-input"),
    ],
)
def test_having_nothing_to_do_is_no_failure(run, caplog, passages, query, chat, degradation):
    result = run(passages, query, chat=chat, top_n=2, strict=True)
    assert (result.passages, result.degradation, result.tokens.total) == (passages[:2], degradation, 0)
    assert result.warning
    assert not caplog.records


def test_tokens_are_the_providers_or_else_estimates(run):
    estimate = sum(estimate_tokens(message["content"]) for message in render_prompt(ABC, "query"))
    assert run(ABC, "query", chat=lambda _: ChatReply("[2]", 70, 7)).tokens.total == 77
    assert run(ABC, "query", chat=lambda _: ChatReply("No.", 70, 0)).tokens == TokenAccount(70, 0)
    assert run(ABC, "query", chat=lambda _: "[2]").tokens == TokenAccount(estimate, estimate_tokens("[2]"))
    assert run(ABC, "query", chat=denied).tokens == TokenAccount(estimate, 0)


def test_chat_may_change_its_messages(run):
    assert texts(run(ABC, "query", chat=lambda messages: messages.clear() or "[2]")) == "CAB"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("top_n", 0),
        ("top_n", 1.5),
        ("max_candidates", -1),
        ("max_candidates", True),
        ("timeout", 0),
        ("timeout", float("nan")),
        ("timeout", None),
        ("chat", "gpt"),
        ("prompt", "Rank for {query}"),
        ("prompt", 7),
        ("prompt", [("user", "{query} {candidates}")]),
        ("query", None),
        ("passages", ["A", "B"]),
    ],
)
def test_the_callers_mistakes_raise_and_name_the_argument(run, name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        run(**{"passages": ABC, "query": "query", "chat": never_called, name: value})


def test_rerank_refuses_an_async_chat():
    async def chat(messages):
        return "[2]"

    for given_chat in (chat, lambda messages: chat(messages)):
        with pytest.raises(TypeError, match="arerank"):
            rerank(ABC, "query", chat=given_chat)


@given(replies, st.integers(0, 40), st.integers(1, 40), st.integers(1, 40))
def test_any_reply_gives_a_duplicate_free_part_of_the_input(reply, count, top_n, max_candidates):
    passages = [Passage(f"text {i}") for i in range(count)]
    result = rerank(passages, "query", chat=lambda _: reply, top_n=top_n, max_candidates=max_candidates)
    assert len(set(result.positions)) == len(result.passages) == min(count, top_n)
    assert result.passages == [passages[position] for position in result.positions]
