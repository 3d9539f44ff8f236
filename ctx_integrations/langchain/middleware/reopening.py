"""`reopen_output` as a LangChain tool, which both the tool output and the history middleware bring."""

import asyncio
from collections.abc import Mapping
from typing import Any

from langchain.tools import ToolRuntime
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from langgraph.store.base import BaseStore

from ...agents.archive import Archive
from ...agents.notes import TOOL_NAME
from ...agents.reopening import DESCRIPTION, ReopenArguments, reopen
from ...agents.settings import OutputSettings
from ...pipeline.scoring import Scorer
from ..messages import MESSAGES
from ..scorers import scoring_model
from .originals import ThreadStore, archive_in, messages_in


def reopening_tool(settings: OutputSettings, store: BaseStore | bool = False) -> BaseTool:
    settings = settings.for_tool(TOOL_NAME)

    def answer(
        state: object, archive: Archive | None, arguments: Mapping[str, Any], scorer: Scorer | None
    ) -> str:
        text, is_error = reopen(
            archive, arguments, settings, lambda: list(map(MESSAGES.read, messages_in(state))), scorer
        )
        if is_error:
            raise ToolException(text)
        return text

    def reopen_output(runtime: ToolRuntime[Any, Any], **arguments: Any) -> str:
        id, stored = _id_in(arguments), ThreadStore.of(store, runtime)
        archive = archive_in(runtime.state, id) or (stored.get(id) if stored else None)
        scoring = settings.scoring(scoring_model(settings.scorer))
        return scoring.run(lambda scorer: answer(runtime.state, archive, arguments, scorer))

    async def areopen_output(runtime: ToolRuntime[Any, Any], **arguments: Any) -> str:
        id, stored = _id_in(arguments), ThreadStore.of(store, runtime)
        archive = await asyncio.to_thread(archive_in, runtime.state, id)
        archive = archive or (await stored.aget(id) if stored else None)
        scoring = settings.scoring(scoring_model(settings.scorer))
        return await scoring.arun(lambda scorer: answer(runtime.state, archive, arguments, scorer))

    return StructuredTool(
        name=TOOL_NAME,
        description=DESCRIPTION,
        args_schema=ReopenArguments.model_json_schema(),
        func=reopen_output,
        coroutine=areopen_output,
        handle_tool_error=True,
    )


def _id_in(arguments: Mapping[str, Any]) -> str:
    return str(arguments.get("id", "")).strip()
