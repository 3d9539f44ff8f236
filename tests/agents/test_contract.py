"""What the middleware and the tool wrapper both do, seen in the requests that reach the model."""

import asyncio
import json
import logging
import random
import threading

import pytest

from ctx_integrations.agents import cutting
from ctx_integrations.langchain.middleware import ToolOutputMiddleware
from ctx_integrations.lexical import estimate_tokens
from ctx_integrations.llamaindex.tools import compress_tools
from tests.agents.common import BINS, LOG, body, id_in, log_lines, next_offset
from tests.agents.hosts import AsyncLangChain, LangChain, LlamaIndex, calling, results, starts_with
from tests.support import clients
from tests.support.server import Reply, ToolCall


def logs(about: str = "") -> str:
    """Read the log."""
    return LOG


def bins() -> dict:
    """List the bins."""
    return BINS


def noise(seed: int) -> str:
    """Give 8,000 characters that deflate to about 6,000."""
    return random.Random(seed).randbytes(4000).hex()


async def test_a_result_is_cut_for_the_question_within_the_budget(host):
    [seen] = await host(logs, budget=200).ask("Which worker handled request 4471?", calling("logs"))
    assert "worker-2 handled request 4471" in seen
    assert "omitted" in seen and id_in(seen)
    assert estimate_tokens(seen) <= 200


async def test_the_calls_arguments_count_too(host):
    [seen] = await host(logs, budget=200).ask("Look into it.", calling("logs", about="request 4633"))
    assert "handled request 4633" in seen


async def test_a_follow_up_borrows_from_the_turn_before(host):
    agent = host(logs, budget=200)
    await agent.ask("Which worker handled request 4471?")
    [seen] = await agent.ask("Try again.", calling("logs"))
    assert "handled request 4471" in seen


async def test_a_returned_dict_is_cut_as_json_and_reopened_by_path(host):
    agent = host(bins, budget=250)
    [seen] = await agent.ask("Where is bin-217?", calling("bins"))
    assert BINS["bins"][217] in json.loads(body(seen))["bins"]
    assert json.loads(body(await agent.reopen(id=id_in(seen), path="$.bins[40:42]"))) == BINS["bins"][40:42]


async def test_reopening_by_lines_and_by_query(host):
    agent = host(logs, budget=300)
    [seen] = await agent.ask("Which worker handled request 4471?", calling("logs"))
    assert body(await agent.reopen(id=id_in(seen), lines="100-104")) == log_lines(100, 104)
    found = await agent.reopen(id=id_in(seen), query="request 4250")
    assert "handled request 4250" in found and "handled request 4250" not in seen
    assert estimate_tokens(found) <= 300


async def test_a_model_that_follows_the_notes_reads_everything_back(host, server):
    def follow(request):
        first, *pages = results(request)
        offset = next_offset(pages[-1]) if pages else 0
        return "Done." if offset is None else calling("reopen_output", id=id_in(first), offset=offset)

    server.script(calling("logs"), follow)
    await host(logs, budget=5000).run("Read all of it.", "main")
    _, *pages = results(server.requests[-1])
    assert len(pages) > 2 and "".join(map(body, pages)) == LOG


@pytest.mark.parametrize(
    ("framework", "client"),
    [(LangChain, client) for client in clients.LANGCHAIN_CLIENTS]
    + [(LlamaIndex, client) for client in clients.LLAMAINDEX_CLIENTS],
)
async def test_history_is_byte_identical_while_the_question_changes(server, framework, client):
    agent = framework(server, [logs], client, budget=200)
    for number in (4100, 4471, 4800):
        seen = await agent.ask(f"Which worker handled request {number}?", calling("logs"))
        assert f"handled request {number}" in seen[-1]
    assert body(await agent.reopen(id=id_in(seen[0]), lines="7")) == log_lines(7, 7)
    assert {results(request)[0] for request in server.requests[1:]} == {seen[0]}
    assert all(map(starts_with, server.requests[1:], server.requests))


async def test_a_short_listing_and_an_excluded_tool_are_unchanged(host):
    listing = "".join(f"\x1b[34mfile-{n}.txt\x1b[0m\r\n" for n in range(9))

    def ls() -> str:
        """List the files."""
        return listing

    agent = host(ls, logs, exclude=["logs"])
    assert await agent.ask("What is there?", calling("ls"), calling("logs")) == [listing, LOG]
    assert not await agent.archive()


async def test_parallel_calls_all_stay_reopenable(host):
    agent = host(noise, budget=200)
    seen = await agent.ask("Go.", Reply(tool_calls=[ToolCall("noise", {"seed": seed}) for seed in range(6)]))
    reopening = Reply(tool_calls=[ToolCall("reopen_output", {"id": id_in(result)}) for result in seen])
    pages = (await agent.ask("More.", reopening))[6:]
    assert sorted(page[:50] for page in pages) == sorted(noise(seed)[:50] for seed in range(6))


async def test_one_thread_cannot_read_anothers(host):
    agent = host(logs, budget=200)
    [seen] = await agent.ask("Which worker handled request 4471?", calling("logs"))
    assert "call the original tool again" in await agent.reopen(thread="other", id=id_in(seen), lines="1")
    assert body(await agent.reopen(id=id_in(seen), lines="1")) == log_lines(1, 1)


async def test_the_oldest_original_is_dropped_at_the_bound(host):
    agent = host(noise, budget=200, archive_bytes=14_000)
    seen = await agent.ask("Go.", *(calling("noise", seed=seed) for seed in range(3)))
    assert [entry["id"] for entry in (await agent.archive())["results"]] == [id_in(seen[1]), id_in(seen[2])]
    assert "dropped" in await agent.reopen(id=id_in(seen[0]))
    assert (await agent.reopen(id=id_in(seen[1]))).startswith(noise(1)[:50])


async def test_a_result_past_the_bound_promises_no_reopening(host, caplog):
    agent = host(noise, budget=200, archive_bytes=1000)
    [seen] = await agent.ask("Go.", calling("noise", seed=1))
    assert "too large to keep" in seen and "reopen_output" not in seen
    assert "archive_bytes" in caplog.text and not await agent.archive()


async def test_bad_reopening_arguments_get_an_answer_and_the_run_goes_on(host):
    agent = host(logs, budget=200)
    [seen] = await agent.ask("Go.", calling("logs"))
    assert "id: Field required" in await agent.reopen(lines="1-2")
    assert "1-900" in await agent.reopen(id=id_in(seen), lines=5000)


async def test_a_failed_compression_gives_the_marked_head_and_tail(host, monkeypatch, caplog):
    def fail(*_, **__):
        raise MemoryError("out of room")

    monkeypatch.setattr(cutting, "compress", fail)
    agent = host(logs, budget=300)
    [seen] = await agent.ask("Which worker handled request 4471?", calling("logs"))
    assert seen.startswith(log_lines(1, 1)) and log_lines(900, 900) in seen and "omitted]" in seen
    assert estimate_tokens(seen) <= 300
    [warning] = [record for record in caplog.records if record.levelno == logging.WARNING]
    assert "out of room" in warning.message and "logs" in warning.message
    assert body(await agent.reopen(id=id_in(seen), lines="472")) == log_lines(472, 472)


@pytest.mark.parametrize("framework", [AsyncLangChain, LlamaIndex])
async def test_the_event_loop_runs_while_a_result_is_cut_or_reopened(server, framework):
    loop, turns = asyncio.get_running_loop(), []

    def count(text):
        if "handled request" in text and len(text) > 150:
            turned = threading.Event()
            loop.call_soon_threadsafe(turned.set)
            turns.append(all(turns) and turned.wait(2))
        return estimate_tokens(text)

    agent = framework(server, [logs], budget=200, count_tokens=count)
    [seen] = await agent.ask("Which worker handled request 4471?", calling("logs"))
    while_cutting = len(turns)
    await agent.reopen(id=id_in(seen), lines="1-50")
    assert 0 < while_cutting < len(turns) and all(turns)


@pytest.mark.parametrize(
    "make", [ToolOutputMiddleware, lambda **arguments: compress_tools([logs], **arguments)]
)
@pytest.mark.parametrize(
    "bad",
    [
        {"budget": 0},
        {"budget": 10},
        {"budget": True},
        {"budget": None},
        {"count_tokens": 4},
        {"count_tokens": str.split},
        {"exclude": "logs"},
        {"exclude": [logs]},
        {"archive_bytes": -1},
        {"buget": 100},
        {"per_tool": {"logs": {"buget": 100}}},
        {"per_tool": {"logs": {"budget": 5}}},
        {"per_tool": {"logs": 500}},
        {"kind": "poem"},
        {"scorer": "minilm"},
        {"min_score": 0.5},
        {"enough": 2},
        {"timeout": 0},
    ],
)
def test_a_bad_argument_is_named_at_construction(make, bad):
    with pytest.raises((TypeError, ValueError), match=next(iter(bad))):
        make(**bad)
