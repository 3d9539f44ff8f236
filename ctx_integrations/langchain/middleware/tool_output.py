"""Cuts each tool result once, as it arrives, and keeps the original for the thread."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from copy import copy
from functools import partial
from typing import Any, Self, cast

from langchain.agents.middleware import AgentMiddleware
from langchain.agents.middleware.types import ToolCallRequest
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.store.base import BaseStore
from langgraph.types import Command

from ...agents.archive import STATE_KEY
from ...agents.cutting import Cut, Result, cut
from ...agents.history.message import as_json
from ...agents.notes import TOOL_NAME
from ...agents.reports import report
from ...agents.settings import DEFAULT_ARCHIVE_BYTES, DEFAULT_TIMEOUT, OutputSettings
from ...compression.results import Kind
from ...lexical.tokens import TokenCounter, estimate_tokens
from ...pipeline.scoring import Scorer, Scoring
from ...pipeline.settings import DEFAULT_BUDGET
from ..messages import MESSAGES, Block, blocks_of, content_with, query_from, text_of
from ..scorers import scoring_model
from .originals import QUESTION_KEY, ThreadStore, ToolOutputState, fields_of, messages_in
from .reopening import reopening_tool

_Result = ToolMessage | Command[Any]
# The fields of a text block that say how to send it. Any other is data, such as its author.
_BLOCK_FIELDS = {"type", "text", "id", "index", "annotations", "citations", "cache_control", "extras"}


class ToolOutputMiddleware(AgentMiddleware[ToolOutputState, Any]):
    """Compresses a long tool result for the user's question, the model's last words and the call's arguments.

    It adds the tool `reopen_output`, with which the model reads what was cut. Earlier messages never change.

    Args:
        budget: The most tokens of text that the model reads of one result, or of one reopened page.
        count_tokens: The model's own counter, where the estimate is not good enough.
        exclude: The names or patterns, such as `"todo_*"`, of tools whose results are never cut.
        archive_bytes: The most that a thread's deflated originals take in the state. The oldest are dropped.
        per_tool: By name or pattern, a tool's own `budget`, `kind`, `min_score` or `enough`; or
            `"paged": True`, which gives its results in whole pages with no gaps.
        store: Keep the originals in this store and not in the checkpoint. `True` means the agent's own.
        kind: The format of every result. By default it is told from the text.
        scorer: Embeddings, a reranker, a `CrossEncoder` or a function, to judge meaning beside the words.
        min_score: Leave out what the scorer rates below this.
        enough: Stop once the kept lines hold this share, in 0..1, of the chance of the answer.
        timeout: The seconds that the scorer may take for one result. After that the words decide.
        strict: Raise `RerankError` if the scorer fails or is late.
    """

    state_schema = ToolOutputState

    def __init__(
        self,
        budget: int = DEFAULT_BUDGET,
        *,
        count_tokens: TokenCounter = estimate_tokens,
        exclude: Collection[str] = (),
        archive_bytes: int = DEFAULT_ARCHIVE_BYTES,
        per_tool: Mapping[str, Mapping[str, Any]] | None = None,
        store: BaseStore | bool | None = None,
        kind: Kind | None = None,
        scorer: Any = None,
        min_score: float | None = None,
        enough: float | None = None,
        timeout: float = DEFAULT_TIMEOUT,
        strict: bool = False,
    ) -> None:
        super().__init__()
        if not isinstance(store, BaseStore | bool | None):
            raise TypeError(f"store must be a LangGraph store or True, not {type(store).__name__}")
        self._settings = OutputSettings.of(
            budget=budget,
            count_tokens=count_tokens,
            exclude=exclude,
            archive_bytes=archive_bytes,
            per_tool=per_tool,
            kind=kind,
            scorer=scorer,
            min_score=min_score,
            enough=enough,
            timeout=timeout,
            strict=strict,
        )
        scoring_model(scorer)  # Refuses another framework's model.
        self._store = False if store is None else store
        self.tools = [reopening_tool(self._settings, self._store)]

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """The settings never change, and a store or a model holds a connection that cannot be copied."""
        twin = copy(self)
        twin.tools = list(self.tools)
        return twin

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Result]
    ) -> _Result:
        store = ThreadStore.of(self._store, request.runtime)
        result = handler(self._routed(request))
        outputs: list[_Result] = []
        for output in _listed(result):
            work = self._work(request, output)
            if work and (short := work.scoring.run(work.cut)):
                output = work.written(short, bool(store and short.archive and store.put(short.archive)))
            outputs.append(output)
        return _like(result, outputs)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Result]]
    ) -> _Result:
        store = ThreadStore.of(self._store, request.runtime)
        result = await handler(self._routed(request))
        outputs: list[_Result] = []
        for output in _listed(result):
            work = self._work(request, output)
            if work and (short := await work.scoring.arun(work.cut)):
                output = work.written(
                    short, bool(store and short.archive and await store.aput(short.archive))
                )
            outputs.append(output)
        return _like(result, outputs)

    def _routed(self, request: ToolCallRequest) -> ToolCallRequest:
        """`HistoryMiddleware` brings a tool of the same name, which lacks our budget and our store."""
        return request.override(tool=self.tools[0]) if request.tool_call["name"] == TOOL_NAME else request

    def _work(self, request: ToolCallRequest, output: _Result) -> "_Cutting | None":
        name = request.tool_call["name"]
        is_the_answer = request.tool is not None and request.tool.return_direct
        if not isinstance(output, ToolMessage) or is_the_answer or self._settings.exempts(name):
            return None
        return _Cutting(request, output, self._settings.for_tool(name))


class _Cutting:
    """The cut of one message, in the two halves that stand before and after the store is written."""

    def __init__(self, request: ToolCallRequest, message: ToolMessage, settings: OutputSettings) -> None:
        self._call = request.tool_call
        self._state = fields_of(request.state)
        self._message = message
        self._settings = settings
        self._question = ""
        self.scoring: Scoring = settings.scoring(scoring_model(settings.scorer))

    def cut(self, scorer: Scorer | None) -> Cut | None:
        blocks = blocks_of(self._message)
        texts = list(map(text_of, blocks))
        result = Result(
            self._call["name"], self._call["args"], texts, self._intent, partial(_records, blocks)
        )
        return cut(result, self._settings, scorer)

    def written(self, short: Cut, is_stored: bool) -> _Result:
        metadata = self._message.response_metadata | report(short) | self.scoring.notes
        archived = {STATE_KEY: short.archive} if short.archive and not is_stored else {}
        update: dict[str, Any] = {}
        if STATE_KEY in self._state:
            update |= archived
        else:
            metadata |= archived
        if self._state.get(QUESTION_KEY, self._question) != self._question:
            update[QUESTION_KEY] = self._question
        content = content_with(self._message, short.places, short.text)
        message = self._message.model_copy(update={"content": content, "response_metadata": metadata})
        return Command(update={"messages": [message], **update}) if update else message

    def _intent(self) -> tuple[str, str]:
        messages = messages_in(self._state)
        self._question = query_from(messages) or self._state.get(QUESTION_KEY, "")
        caller = next((message for message in reversed(messages) if isinstance(message, AIMessage)), None)
        return self._question, MESSAGES.read(caller).text if caller else ""


def _records(blocks: Sequence[Block], places: Sequence[int]) -> str | None:
    """Text blocks that hold data beside their text are records, and a cut must keep each one's own."""
    records = [block if isinstance(block := blocks[place], dict) else {"text": block} for place in places]
    if len(records) < 2 or not any("text" in record and record.keys() - _BLOCK_FIELDS for record in records):
        return None
    return as_json([{key: value for key, value in record.items() if key != "type"} for record in records])


def _listed(result: object) -> list[Any]:
    """A tool may return a list of messages and commands, though the hook's signature does not say so."""
    return result if isinstance(result, list) else [result]


def _like(result: object, outputs: list[_Result]) -> _Result:
    return cast(_Result, outputs) if isinstance(result, list) else outputs[0]
