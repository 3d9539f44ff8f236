"""Real agents of both frameworks behind real clients, with one way to drive them."""

import json

from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.memory import ChatMemoryBuffer
from llama_index.core.workflow import Context

from ctx_integrations.langchain.middleware import ToolOutputMiddleware
from ctx_integrations.llamaindex.tools import compress_tools
from tests.support import clients
from tests.support.server import Reply, ToolCall, text_of


def calling(name, /, **arguments):
    return Reply(tool_calls=[ToolCall(name, arguments)])


def results(request):
    """The text of each tool result in a recorded request, in any of the APIs."""
    found = []
    for message in request.messages:
        if message.get("role") == "tool" or message.get("type") == "function_call_output":
            found.append(text_of(message))
        elif isinstance(message.get("content"), list):
            blocks = message["content"]
            found += [text_of(b) for b in blocks if b.get("type") == "tool_result" or "toolResult" in b]
    return found


def starts_with(later, earlier):
    return json.dumps(later.messages[: len(earlier.messages)]) == json.dumps(earlier.messages)


class Host:
    async def ask(self, question, *replies, thread="main"):
        """Run one turn with these replies, then a plain answer. Gives the tool results that the model saw."""
        self.server.script(*replies, "Done.")
        await self.run(question, thread)
        return results(self.server.requests[-1])

    async def reopen(self, thread="main", **arguments):
        return (await self.ask("Show me more.", calling("reopen_output", **arguments), thread=thread))[-1]


class LangChain(Host):
    def __init__(self, server, tools, client=clients.chat_openai, saver=None, others=(), **arguments):
        self.server = server
        middleware = [ToolOutputMiddleware(**arguments), *others]
        self.agent = create_agent(
            client(server), tools, middleware=middleware, checkpointer=saver or InMemorySaver()
        )

    async def run(self, question, thread):
        self.output = self.agent.invoke({"messages": [("user", question)]}, self.config(thread))

    def config(self, thread="main"):
        return {"configurable": {"thread_id": thread}}

    async def archive(self):
        return self.agent.get_state(self.config()).values.get("ctx_tool_outputs")


class AsyncLangChain(LangChain):
    async def run(self, question, thread):
        self.output = await self.agent.ainvoke({"messages": [("user", question)]}, self.config(thread))


class LlamaIndex(Host):
    def __init__(self, server, tools, client=clients.llama_openai_like, **arguments):
        self.server = server
        self.agent = FunctionAgent(tools=compress_tools(tools, **arguments), llm=client(server))
        self.contexts, self.memories = {}, {}

    async def run(self, question, thread):
        context = self.contexts.setdefault(thread, Context(self.agent))
        # A context loses its memory between runs, so each run is given it again.
        memory = self.memories.setdefault(thread, ChatMemoryBuffer(token_limit=10**6, tokenizer_fn=str.split))
        self.output = await self.agent.run(question, ctx=context, memory=memory, max_iterations=100)

    async def archive(self):
        return await self.contexts["main"].store.get("ctx_tool_outputs", default=None)
