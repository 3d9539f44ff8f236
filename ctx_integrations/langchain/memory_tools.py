"""The memory tools for a LangChain agent. They write to the run's store, under the run's own namespace."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.tools import BaseTool, StructuredTool, ToolException

from ..agents.remembering import TOOLS, Stored, Tool, planned
from ..extras import require_extra
from ..pipeline import steps
from ..pipeline.settings import MetadataKeys
from .namespace import Namespace, NamespaceTemplate
from .store_items import (
    TEXT_KEYS,
    calling,
    checked_text_keys,
    handle_in,
    id_of,
    reading_all,
    text_in,
    with_text,
)


def memory_tools(
    namespace: Namespace,
    *,
    text_key: str | Sequence[str] = TEXT_KEYS,
    metadata_keys: MetadataKeys | Mapping[str, Any] | None = None,
) -> list[BaseTool]:
    """The tools `remember`, `update_memory` and `forget_memory`, for an agent that has a store.

    The model has no say in where they write. Give `RecallMiddleware` the same arguments, so that it shows
    the model these memories and their ids.

    Args:
        namespace: Labels, in which `{user_id}` stands for that field of the run's context; or a function
            from the context to the labels.
        text_key: The keys under which an item's value may hold its text. A new memory uses the first.
        metadata_keys: Other names for the keys `updated_at` and `confidence`.
    """
    require_extra("agents", "langgraph.runtime")
    place = _Place(
        NamespaceTemplate(namespace),
        checked_text_keys(text_key),
        MetadataKeys.model_validate(metadata_keys or {}),
    )
    return [_as_langchain_tool(tool, place) for tool in TOOLS]


@dataclass(frozen=True)
class _Place:
    """Where memories are kept, and under which keys."""

    template: NamespaceTemplate
    text_keys: Sequence[str]
    metadata_keys: MetadataKeys

    def editing(self, tool: Tool, arguments: Mapping[str, Any]) -> steps.Steps[str]:
        from langgraph.runtime import get_runtime

        runtime = get_runtime()
        if runtime is None or (store := runtime.store) is None:
            raise ValueError("memory_tools needs a store: pass store= to create_agent")
        namespace = self.template.filled(runtime.context)
        items = {id_of(item): item for item in (yield from reading_all(store, namespace))}
        stored = [
            Stored(
                id, handle_in(namespace, id, item.namespace, item.key), text_in(item.value, self.text_keys)[1]
            )
            for id, item in items.items()
        ]
        plan = planned(tool, arguments, stored, self.metadata_keys)
        if plan.is_error:
            raise ToolException(plan.answer)
        if write := plan.write:
            old = None if write.is_new else items[write.key]
            value = with_text(old.value if old else {}, write.text, self.text_keys) | write.facts
            where = (tuple(old.namespace), old.key) if old else (namespace, write.key)
            yield from calling(store, "put", *where, value)
        for id in plan.delete:
            yield from calling(store, "delete", tuple(items[id].namespace), items[id].key)
        return plan.answer


def _as_langchain_tool(tool: Tool, place: _Place) -> BaseTool:
    def run(**arguments: Any) -> str:
        return steps.run(place.editing(tool, arguments))

    async def arun(**arguments: Any) -> str:
        return await steps.arun(place.editing(tool, arguments))

    return StructuredTool(
        name=tool.name,
        description=tool.description,
        args_schema=tool.arguments.model_json_schema(),
        func=run,
        coroutine=arun,
        handle_tool_error=True,
    )
