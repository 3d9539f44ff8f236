"""The memory tools for a LlamaIndex agent. They write to the block of the `Memory` that the run was given."""

from collections.abc import Mapping
from typing import Any

from llama_index.core.tools import BaseTool, FunctionTool, ToolMetadata
from llama_index.core.workflow import Context

from ..agents.remembering import TOOLS, Stored, Tool, planned
from ..pipeline import steps
from .memory import RecallMemoryBlock
from .memory_nodes import HANDLE_KEY


def memory_tools(block: RecallMemoryBlock) -> list[BaseTool]:
    """The tools `remember`, `update_memory` and `forget_memory`, for an agent whose `Memory` holds `block`.

    The model has no say in whose memory they change. That is the session of the run's `Memory`, or the
    `user_id` of the block of this name in it. So one agent can serve many users, each with their own block.
    """
    if not isinstance(block, RecallMemoryBlock):
        raise TypeError(f"block must be a RecallMemoryBlock, not {type(block).__name__}")
    return [_as_llamaindex_tool(tool, block) for tool in TOOLS]


def _as_llamaindex_tool(tool: Tool, block: RecallMemoryBlock) -> BaseTool:
    async def run(_workflow_context: Context, **arguments: Any) -> str:
        memory = await _workflow_context.store.get("memory", default=None)
        return await steps.arun(_editing(*_of_the_run(memory, block), tool, arguments))

    return FunctionTool(async_fn=run, metadata=ToolMetadata(tool.description, tool.name, tool.arguments))


def _of_the_run(memory: object, block: RecallMemoryBlock) -> tuple[RecallMemoryBlock, str]:
    """The block and the session to write to. Without them the user is unknown, so nothing is written."""
    for own in getattr(memory, "memory_blocks", ()):
        if isinstance(own, RecallMemoryBlock) and own.name == block.name:
            return own, memory.session_id  # type: ignore[attr-defined]
    raise ValueError(f"memory_tools needs a Memory that holds the block {block.name!r}: pass memory= to run")


def _editing(
    block: RecallMemoryBlock, session_id: str, tool: Tool, arguments: Mapping[str, Any]
) -> steps.Steps[str]:
    owner, docstore = block._owner(session_id), block.docstore
    facts = {
        scored.node_id: passage for scored, passage in (yield from block._reading().listing(owner.facts))
    }
    stored = [Stored(id, passage.metadata[HANDLE_KEY], passage.text) for id, passage in facts.items()]
    plan = planned(tool, arguments, stored, block.metadata_keys)
    if plan.is_error:
        # The agent hands this to the model as the tool's error.
        raise ValueError(plan.answer)
    if write := plan.write:
        if write.is_new:
            node = owner.fact(write.key, write.text, write.facts)
        else:
            old = facts[write.key].metadata
            node = owner.fact(old[HANDLE_KEY], write.text, {**old, **write.facts}, id=write.key)
        yield from steps.call(docstore.add_documents, docstore.async_add_documents, [node])
    for id in plan.delete:
        yield from steps.call(docstore.delete_document, docstore.adelete_document, id, raise_error=False)
    return plan.answer
