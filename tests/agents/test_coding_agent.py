"""What a coding agent relies on in its tools' results, in both frameworks."""

import json
import logging
import time
from datetime import date

import pytest

from ctx_integrations import estimate_tokens
from ctx_integrations.langchain import cut_totals as langchain_totals
from ctx_integrations.llamaindex import cut_totals as llamaindex_totals
from ctx_integrations.reranking import RerankError
from tests.agents.common import LOG, body, id_in, log_lines, next_offset
from tests.agents.hosts import LlamaIndex, calling
from tests.support.server import Reply, ToolCall

NOTES = "\n\n".join(
    "Receipts are retained for seven years." if n == 61 else f"The caretaker swept yard {n} before the rain."
    for n in range(120)
)


def read_log() -> str:
    """Read the log."""
    return LOG


def tail_log() -> str:
    """Read the log."""
    return LOG


def notes() -> str:
    """Read the notes."""
    return NOTES


def meaning(query, texts):
    return [float("retained" in text and "saved" in query) for text in texts]


def reports(agent):
    if isinstance(agent, LlamaIndex):
        return [call.tool_output.metadata for call in agent.output.tool_calls]
    return [message.response_metadata for message in agent.output["messages"] if message.type == "tool"]


async def test_a_tools_own_name_wins_over_a_pattern(host):
    agent = host(read_log, tail_log, per_tool={"*_log": {"budget": 150}, "read_log": {"budget": 700}})
    large, small = await agent.ask("Which requests took 7 ms?", calling("read_log"), calling("tail_log"))
    assert estimate_tokens(small) <= 150 < estimate_tokens(large) <= 700


async def test_exclude_takes_patterns(host):
    agent = host(read_log, tail_log, exclude=["read_*"])
    whole, cut = await agent.ask("Go.", calling("read_log"), calling("tail_log"))
    assert whole == LOG and id_in(cut)


async def test_a_tools_kind_is_passed_on(host):
    def rows() -> str:
        """List the rows."""
        return json.dumps([{"row": n} for n in range(900)], indent=1)

    [as_json] = await host(rows).ask("Go.", calling("rows"))
    [as_log] = await host(rows, per_tool={"rows": {"kind": "log"}}).ask("Go.", calling("rows"))
    assert "[Cut JSON." in as_json and "[Cut from" in as_log


async def test_a_paged_tool_has_no_gaps_and_its_pages_add_up(host):
    agent = host(read_log, budget=9000, per_tool={"read_*": {"paged": True, "budget": 300}})
    [first] = await agent.ask("Which worker handled request 4471?", calling("read_log"))
    assert estimate_tokens(first) <= 300 and body(first) == log_lines(1, body(first).count("\n"))
    second = await agent.reopen(id=id_in(first), offset=next_offset(first))
    assert LOG.startswith(body(first) + body(second)) and len(second) > len(first)


async def test_what_the_model_said_steers_the_cut(host):
    reply = Reply("Request 4633 looks odd. Let me read the log.", tool_calls=[ToolCall("read_log")])
    [seen] = await host(read_log, budget=200).ask("Look into it.", reply)
    assert "handled request 4633" in seen


async def test_records_with_dates_are_cut_as_json(host):
    def orders() -> list:
        """List the orders."""
        return [
            {"order": f"A-{n}", "due": date(2026, 1 + n % 12, 1 + n % 28), "paid": None} for n in range(400)
        ]

    agent = host(orders)
    [seen] = await agent.ask("When is A-217 due?", calling("orders"))
    assert {"order": "A-217", "due": "2026-02-22", "paid": None} in json.loads(body(seen))
    assert body(await agent.reopen(id=id_in(seen), path="[3].due")) == "2026-04-04"


async def test_several_ranges_and_a_pattern(host):
    agent = host(read_log)
    [seen] = await agent.ask("Go.", calling("read_log"))
    ranges = await agent.reopen(id=id_in(seen), lines="700-701, 5-6")
    assert body(ranges) == f"[Lines 5-6]\n{log_lines(5, 6)}[Lines 700-701]\n{log_lines(700, 701)}"
    found = await agent.reopen(id=id_in(seen), pattern=r"request 4[12]00\b")
    assert found == f"101: {log_lines(101, 101)}201: {log_lines(201, 201)}\n[2 of 900 lines match. Done]"


async def test_each_cut_reports_its_tokens_and_a_run_has_totals(host, caplog):
    caplog.set_level(logging.INFO, "ctx_integrations")
    agent = host(read_log, tail_log, budget=300)
    seen = await agent.ask("Go.", calling("read_log"), calling("tail_log"))
    before, after = estimate_tokens(LOG), list(map(estimate_tokens, seen))
    assert reports(agent) == [{"ctx_tokens_before": before, "ctx_tokens_after": tokens} for tokens in after]
    assert f"read_log is cut from {before} to {after[0]} tokens" in caplog.text
    is_llama = isinstance(agent, LlamaIndex)
    totals = llamaindex_totals(agent.output) if is_llama else langchain_totals(agent.output["messages"])
    assert totals._asdict() == {"cuts": 2, "tokens_before": 2 * before, "tokens_after": sum(after)}
    assert "ctx_tokens" not in json.dumps(agent.server.requests[-1].body)


async def test_a_scorer_finds_what_shares_no_word_also_when_reopening(host):
    [by_words] = await host(notes, budget=120).ask("How long is paperwork saved?", calling("notes"))
    agent = host(notes, budget=120, scorer=meaning)
    [seen] = await agent.ask("How long is paperwork saved?", calling("notes"))
    assert "seven years" in seen and "seven years" not in by_words
    assert reports(agent)[0]["ctx_scorer"] == "scored"
    assert "seven years" in await agent.reopen(id=id_in(seen), query="paperwork saved")


async def test_below_min_score_nothing_is_shown_but_all_can_be_reopened(host):
    agent = host(notes, budget=5000, scorer=meaning, min_score=0.5)
    [seen] = await agent.ask("Who won the match?", calling("notes"))
    assert "caretaker" not in seen
    assert body(await agent.reopen(id=id_in(seen))) == NOTES


async def test_enough_spends_less_than_the_budget_and_leaves_a_short_result(host):
    def status() -> str:
        """Give the status."""
        return "All is well. Nothing to do."

    agent = host(notes, status, budget=5000, enough=0.8)
    seen, short = await agent.ask("How long are receipts retained?", calling("notes"), calling("status"))
    assert "seven years" in seen and len(seen) < len(NOTES) / 2 and short == status()


async def test_a_late_scorer_leaves_it_to_the_words_and_says_so(host):
    def late(query, texts):
        time.sleep(0.5)
        return meaning(query, texts)

    agent = host(notes, budget=120, scorer=late, timeout=0.05)
    [seen] = await agent.ask("How long are receipts retained?", calling("notes"))
    assert "seven years" in seen and reports(agent)[0]["ctx_scorer"] == "timeout-fallback"


async def test_strict_raises_which_llamaindex_makes_the_tools_error(host):
    def broken(query, texts):
        raise ConnectionError("no route")

    agent = host(notes, budget=120, scorer=broken, strict=True)
    if isinstance(agent, LlamaIndex):
        [seen] = await agent.ask("How long?", calling("notes"))
        assert "no route" in seen and agent.output.tool_calls[0].tool_output.is_error
    else:
        with pytest.raises(RerankError, match="no route"):
            await agent.ask("How long?", calling("notes"))
