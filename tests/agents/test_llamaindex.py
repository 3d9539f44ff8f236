"""What is particular to `compress_tools`."""

import asyncio
import json

import pytest
from llama_index.core.agent.workflow import AgentWorkflow, CodeActAgent
from llama_index.core.llms import ImageBlock, TextBlock
from llama_index.core.memory import Memory
from llama_index.core.tools import BaseTool, FunctionTool, ToolMetadata, ToolOutput
from llama_index.core.workflow import Context, HumanResponseEvent, InputRequiredEvent

from ctx_integrations.llamaindex.tools import compress_tools
from tests.agents.common import LOG, body, id_in, log_lines
from tests.agents.hosts import LlamaIndex, calling, results
from tests.support import clients
from tests.support.server import Reply, ToolCall

QUESTION = "Which worker handled request 4471?"


def giving(result, **options):
    return FunctionTool.from_defaults(lambda: result, name="logs", description="Read the log.", **options)


def tool_output(host):
    [call] = host.output.tool_calls
    return call.tool_output


async def test_the_model_sees_the_same_tool_and_the_raw_output_stays(server):
    tool = giving(LOG)
    host = LlamaIndex(server, [tool], budget=200)
    [seen] = await host.ask(QUESTION, calling("logs"))
    assert host.agent.tools[0].metadata is tool.metadata
    assert (tool_output(host).content, tool_output(host).raw_output) == (seen, LOG)
    assert id_in(seen) and tool.call().content == LOG


async def test_a_tool_of_any_class(server):
    class Plain(BaseTool):
        metadata = ToolMetadata("Read the log.", "logs")

        def __call__(self, input):
            return ToolOutput("logs", LOG, raw_input={"input": input})

    [seen] = await LlamaIndex(server, [Plain()], budget=200).ask("Go.", calling("logs", input="request 4471"))
    assert "handled request 4471" in seen and id_in(seen)


async def test_a_tool_gets_its_context_and_can_wait_for_a_person(server):
    async def logs(ctx: Context) -> str:
        """Read the log."""
        await ctx.wait_for_event(HumanResponseEvent, waiter_event=InputRequiredEvent(), waiter_id="may I")
        return LOG

    server.script(calling("logs"), "Done.")
    handler = LlamaIndex(server, [logs], budget=200).agent.run(QUESTION)
    async for event in handler.stream_events():
        if isinstance(event, InputRequiredEvent):
            handler.ctx.send_event(HumanResponseEvent())
    await handler
    [seen] = results(server.requests[-1])
    assert "handled request 4471" in seen and id_in(seen)


@pytest.mark.parametrize("message", ["no such file", LOG], ids=["short", "long"])
async def test_an_error_stays_an_error_and_a_long_one_is_cut(server, message):
    def logs() -> str:
        """Read the log."""
        raise OSError(message)

    host = LlamaIndex(server, [logs], budget=200)
    [seen] = await host.ask(QUESTION, calling("logs"))
    assert tool_output(host).is_error and isinstance(tool_output(host).exception, OSError)
    assert id_in(seen) if message is LOG else seen == message


async def test_images_stay(server):
    image = ImageBlock(image=b"aGk=", image_mimetype="image/png")
    blocks = [image, TextBlock(text=LOG), TextBlock(text="The end.")]
    host = LlamaIndex(server, [giving(blocks)], clients.llama_anthropic, budget=200)
    [seen] = await host.ask(QUESTION, calling("logs"))
    assert tool_output(host).blocks == [image, TextBlock(text=seen)] and id_in(seen)


async def test_a_short_dict_and_one_that_is_no_json(server):
    assert await LlamaIndex(server, [giving({"ok": True})]).ask("Go.", calling("logs")) == ["{'ok': True}"]
    host = LlamaIndex(server, [giving({(n, n): "cell" for n in range(500)})], budget=200)
    [seen] = await host.ask("Go.", calling("logs"))
    assert (await host.reopen(id=id_in(seen))).startswith("{(0, 0): 'cell', ")


async def test_a_result_that_is_the_answer_stays_whole(server):
    host = LlamaIndex(server, [giving(LOG, return_direct=True)], budget=200)
    await host.ask(QUESTION, calling("logs"))
    assert host.output.response.content == LOG


async def test_originals_survive_a_saved_context(server):
    first = LlamaIndex(server, [giving(LOG)], budget=200)
    [seen] = await first.ask(QUESTION, calling("logs"))
    saved = json.dumps(first.contexts["main"].to_dict())
    second = LlamaIndex(server, [], budget=200)
    second.contexts["main"] = Context.from_dict(second.agent, json.loads(saved))
    assert body(await second.reopen(id=id_in(seen), lines="12")) == log_lines(12, 12)


async def test_in_a_workflow_with_state_the_callers_memory_gets_the_cut_result(server):
    agent = LlamaIndex(server, [giving(LOG)], budget=200).agent
    memory = Memory.from_defaults(tokenizer_fn=str.split)
    server.script(calling("logs"), "Done.")
    await AgentWorkflow([agent], initial_state={"last": "request 4222"}).run(QUESTION, memory=memory)
    [stored] = [message.content for message in await memory.aget_all() if message.role == "tool"]
    assert "handled request 4471" in stored and "request 4222" not in stored


async def test_parallel_writes_to_a_slow_store_lose_nothing(server, monkeypatch):
    def logs(first: int) -> str:
        """Read the log."""
        return log_lines(first, 900)

    host = LlamaIndex(server, [logs], budget=200)
    store_class = type(Context(host.agent).store)
    write = store_class.set

    async def slow_write(store, path, value):
        await asyncio.sleep(0.2 if path == "ctx_tool_outputs" else 0)
        await write(store, path, value)

    monkeypatch.setattr(store_class, "set", slow_write)
    await host.ask("Go.", Reply(tool_calls=[ToolCall("logs", {"first": first}) for first in (1, 2, 3)]))
    assert len((await host.archive())["results"]) == 3


@pytest.mark.parametrize("tools", [giving(""), ["logs"], compress_tools([])], ids=["one", "name", "twice"])
def test_bad_tools_are_refused(tools):
    with pytest.raises((TypeError, ValueError), match="tools"):
        compress_tools(tools)


async def test_a_caption_stays_before_its_image(server):
    image = ImageBlock(image=b"aGk=", image_mimetype="image/png")
    blocks = [TextBlock(text="Before:"), image, TextBlock(text="After:"), image, TextBlock(text=LOG)]
    host = LlamaIndex(server, [giving(blocks)], clients.llama_anthropic, budget=200)
    [seen] = await host.ask(QUESTION, calling("logs"))
    assert tool_output(host).blocks[:4] == blocks[:4] and "handled request 4471" in seen


async def test_a_code_act_agent_is_told_what_to_do(server):
    agent = CodeActAgent(
        lambda code: "", tools=compress_tools([giving(LOG)]), llm=clients.llama_openai_like(server)
    )
    with pytest.raises(ValueError, match=r"compress_tools.*CodeActAgent"):
        await agent.run(QUESTION)
