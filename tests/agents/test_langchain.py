"""What is particular to `ToolOutputMiddleware`."""

import json
import subprocess
import sys

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, SummarizationMiddleware, ToolRetryMiddleware
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import ToolMessage
from langchain_core.tools import StructuredTool, ToolException
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.prebuilt import ToolNode
from langgraph.types import Command

from ctx_integrations.langchain.middleware import ToolOutputMiddleware
from ctx_integrations.lexical import estimate_tokens
from tests.agents.common import BINS, LOG, body, id_in, log_lines
from tests.agents.hosts import AsyncLangChain, LangChain, calling, results
from tests.support import clients
from tests.support.fakes import FakeChatModel

QUESTION = "Which worker handled request 4471?"
IMAGE = {"type": "image", "base64": "aGk=", "mime_type": "image/png"}


@pytest.fixture(params=[LangChain, AsyncLangChain])
def framework(request):
    return request.param


def giving(result, **options):
    return StructuredTool.from_function(lambda: result, name="logs", description="Read the log.", **options)


def tool_message(host):
    [message] = [message for message in host.output["messages"] if isinstance(message, ToolMessage)]
    return message


async def test_the_call_id_name_and_artifact_stay_and_the_archive_is_private(server, framework):
    host = framework(
        server, [giving((LOG, {"rows": 900}), response_format="content_and_artifact")], budget=200
    )
    [seen] = await host.ask(QUESTION, calling("logs"))
    message = tool_message(host)
    assert (message.tool_call_id, message.name, message.artifact) == ("call_0_0", "logs", {"rows": 900})
    assert message.content == seen and id_in(seen)
    assert list(host.output) == ["messages"]


async def test_a_long_error_is_cut_and_stays_an_error(server, framework):
    @tool
    def logs() -> str:
        """Read the log."""
        raise ToolException(LOG)

    logs.handle_tool_error = True
    host = framework(server, [logs], budget=200)
    [seen] = await host.ask(QUESTION, calling("logs"))
    assert tool_message(host).status == "error" and id_in(seen)


async def test_images_stay_and_text_blocks_share_one_budget(server, framework):
    first = {"type": "text", "text": log_lines(1, 400).rstrip(), "cache_control": {"type": "ephemeral"}}
    blocks = [IMAGE, first, IMAGE, {"type": "text", "text": log_lines(401, 900)}]
    host = framework(server, [giving(blocks)], clients.chat_anthropic, budget=200)
    [seen] = await host.ask(QUESTION, calling("logs"))
    assert tool_message(host).content == [IMAGE, first | {"text": seen}, IMAGE]
    assert "handled request 4471" in seen and estimate_tokens(seen) <= 200
    assert body(await host.reopen(id=id_in(seen), lines="400-401")) == log_lines(400, 401)


async def test_a_json_block_is_cut_too(server):
    host = LangChain(server, [giving([{"type": "json", "json": BINS}])], clients.chat_bedrock, budget=250)
    [seen] = await host.ask("Where is bin-217?", calling("logs"))
    assert BINS["bins"][217] in json.loads(body(seen))["bins"]


async def test_a_command_passes_through(server, framework):
    @tool
    def logs(runtime: ToolRuntime) -> Command:
        """Read the log."""
        return Command(update={"messages": [ToolMessage(LOG, tool_call_id=runtime.tool_call_id)]})

    assert await framework(server, [logs], budget=200).ask(QUESTION, calling("logs")) == [LOG]


async def test_a_result_that_is_the_answer_stays_whole(server):
    host = LangChain(server, [giving(LOG, return_direct=True)], budget=200)
    await host.ask(QUESTION, calling("logs"))
    assert host.output["messages"][-1].content == LOG


async def test_a_refusal_has_the_error_status(server):
    host = LangChain(server, [])
    await host.reopen(id="nothing")
    assert tool_message(host).status == "error"
    [offered] = server.requests[0].body["tools"]
    assert list(offered["function"]["parameters"]["properties"]) == [
        "id",
        "lines",
        "path",
        "query",
        "offset",
        "pattern",
    ]


async def test_originals_survive_a_restart_on_sqlite(server, tmp_path):
    path = str(tmp_path / "threads.db")
    with SqliteSaver.from_conn_string(path) as saver:
        host = LangChain(server, [giving(LOG + "\0")], saver=saver, budget=200)
        [seen] = await host.ask(QUESTION, calling("logs"))
    with SqliteSaver.from_conn_string(path) as saver:
        host = LangChain(server, [], saver=saver, budget=200)
        assert body(await host.reopen(id=id_in(seen), lines="900-")) == log_lines(900, 900) + "\0"
        assert "Unknown id" in await host.reopen(thread="other", id=id_in(seen))


def test_with_no_checkpointer_originals_last_for_the_run(server):
    agent = create_agent(clients.chat_openai(server), [giving(LOG)], middleware=[ToolOutputMiddleware(200)])
    server.script(
        calling("logs"),
        lambda request: calling("reopen_output", id=id_in(request.last_text), lines="2"),
        "Done.",
    )
    streamed = [message for message, _ in agent.stream({"messages": QUESTION}, stream_mode="messages")]
    seen = results(server.requests[-1])
    assert body(seen[1]) == log_lines(2, 2)
    assert [message.content for message in streamed if isinstance(message, ToolMessage)] == seen


def test_beside_retries_and_a_human_in_the_loop(server):
    attempts = []

    @tool
    def logs() -> str:
        """Read the log."""
        attempts.append(1)
        if len(attempts) == 1:
            raise ConnectionError
        return LOG

    others = [ToolRetryMiddleware(initial_delay=0), HumanInTheLoopMiddleware({"logs": True})]
    host = LangChain(server, [logs], others=others, budget=200)
    server.script(calling("logs"), "Done.")
    assert "__interrupt__" in host.agent.invoke({"messages": QUESTION}, host.config())
    host.agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), host.config())
    [seen] = results(server.requests[-1])
    assert "handled request 4471" in seen and id_in(seen)


def test_without_langchain_the_import_names_the_extra():
    code = "import sys; sys.modules['langchain'] = None; import ctx_integrations.langchain.middleware"
    failed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "pip install 'ctx-integrations[agents]'" in failed.stderr


async def test_blocks_with_fields_of_their_own_are_cut_as_records(server):
    blocks = [{"type": "text", "text": f"comment {n}", "author": f"u{n}"} for n in range(900)]
    host = LangChain(server, [giving(blocks)])
    [seen] = await host.ask("who wrote comment 471", calling("logs"))
    assert {"text": "comment 471", "author": "u471"} in json.loads(body(seen))
    assert tool_message(host).content == [{"type": "text", "text": seen}]


async def test_each_caption_stays_before_its_image(server):
    before, after = ({"type": "text", "text": f"The page {when} the click:"} for when in ("before", "after"))
    blocks = [before, IMAGE, after, IMAGE, {"type": "text", "text": LOG}]
    host = LangChain(server, [giving(blocks)], clients.chat_anthropic, budget=200)
    [seen] = await host.ask(QUESTION, calling("logs"))
    assert tool_message(host).content[:4] == blocks[:4] and estimate_tokens(seen) <= 200
    assert "handled request 4471" in seen and body(await host.reopen(id=id_in(seen), lines="1")) == log_lines(
        1, 1
    )


@pytest.mark.skipif(
    not hasattr(ToolNode, "_validate_tool_command_list"), reason="LangGraph takes no list yet"
)
async def test_a_list_of_messages_is_cut(server, framework):
    @tool
    def logs(runtime: ToolRuntime) -> list:
        """Read the log."""
        return [ToolMessage(LOG, tool_call_id=runtime.tool_call_id)]

    host = framework(server, [logs], budget=200)
    [seen] = await host.ask(QUESTION, calling("logs"))
    assert "handled request 4471" in seen and body(await host.reopen(id=id_in(seen), lines="7")) == log_lines(
        7, 7
    )


async def test_the_question_outlives_a_summary(server):
    summariser = FakeChatModel(reply="The user asked about request 4222 and request 4333.")
    others = [SummarizationMiddleware(summariser, trigger=("messages", 4), keep=("messages", 2))]
    host = LangChain(server, [giving(LOG)], others=others, budget=150)
    seen = await host.ask(QUESTION, *[calling("logs")] * 3)
    assert QUESTION not in json.dumps(server.requests[-1].body)
    assert "handled request 4471" in seen[-1] and "handled request 4222" not in seen[-1]
