"""Recalls once a user turn, and shows the memories beside that turn in every later request.

The recall happens in the turn's first model call, and not when the run starts. By then other middleware has
redacted the question and trimmed the history, so no model here sees more of it than the agent's own does.
"""

import asyncio
from collections import OrderedDict, deque
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Annotated, Any, NotRequired, Self, TypedDict

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain.agents.middleware.types import ExtendedModelResponse, PrivateStateAttr
from langchain_core.callbacks import BaseCallbackManager
from langchain_core.documents import Document
from langchain_core.messages import AnyMessage, HumanMessage
from langchain_core.runnables import RunnableConfig
from langgraph.runtime import Runtime
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command
from pydantic import StrictBool

from ...agents.memories import Memories
from ...agents.memory_blocks import OUTER_TAG, tagged_memory
from ...memory.locks import Lock
from ...pipeline import steps
from ...pipeline.retrieval import Retrieval
from ...pipeline.settings import DEFAULT_BUDGET
from ..documents import DOCUMENTS
from ..messages import query_from
from ..namespace import Namespace, NamespaceTemplate
from ..retriever import ContextRetriever
from ..store import ITEM_KEY, NAMESPACE_KEY, StoreSource
from ..store_items import handle_in
from .shown_memories import ShownMemories, Turn, TurnDropped

_STATE_KEY = "ctx_memories"
_DUE_KEY = "ctx_memories_due"
_VERSION = 1
# A retriever that is used again reads the store again, but indexes and embeds only what has changed.
_KEPT_INDEXES = 32
_KEPT_FAILED_CALLS = 32

_Request = ModelRequest[Any]
_Response = ModelResponse[Any] | ExtendedModelResponse[Any]


class Recalled(TypedDict):
    """Stored in checkpoints, so every later release must read it."""

    version: int
    turns: list[Turn]  # oldest first


class RecallState(AgentState[Any]):
    ctx_memories: NotRequired[Annotated[Recalled, PrivateStateAttr]]
    # The id of the user's message whose memories the next model call recalls.
    ctx_memories_due: NotRequired[Annotated[str | None, PrivateStateAttr]]


class MemoryRetriever(ContextRetriever):
    """Gives a turn's memories, pinned ones first. It is a retriever so that traces show the recall."""

    show_all: StrictBool = False

    def block(self, documents: Sequence[Document]) -> str:
        return Memories(Retrieval(self, DOCUMENTS, None), "", self._tag, OUTER_TAG).block(documents)

    def _retrieving(
        self,
        call: Retrieval[Document],
        query: str,
        config: RunnableConfig | None,
        callbacks: BaseCallbackManager,
        kwargs: Mapping[str, Any],
    ) -> steps.Steps[list[Document]]:
        assert isinstance(self.source, StoreSource)
        memories = Memories(call, query, self._tag, OUTER_TAG)
        reading = yield from self.source.reading()
        found = yield from memories.finding(reading, [self.filter], show_all=self.show_all)
        return (yield from memories.choosing(found))

    def _tag(self, document: Document, text: str) -> str:
        assert isinstance(self.source, StoreSource)
        labels, key = document.metadata[NAMESPACE_KEY].split("."), document.metadata[ITEM_KEY]
        handle = handle_in(self.source.namespace, str(document.id), labels, key)
        return tagged_memory(handle, DOCUMENTS.read(document, self.metadata_keys), text)


class RecallMiddleware(AgentMiddleware[RecallState, Any]):
    """Puts memories from the agent's store before the user's words. The saved messages stay as they were.

    Pinned memories come first, then those that the question recalls. A request shows each memory once.

    Args:
        namespace: Labels, in which `{user_id}` stands for that field of the run's context; or a function
            from the context to the labels.
        keep_earlier: Whether earlier turns keep their memories, so that the history stays cached.
        show_all: Show the whole namespace, whatever the question, as long as it fits the budget.
        arguments: Those of `ContextRetriever.from_store`, such as `k`, `embeddings` and `llm`. `budget` is
            2000 here, and covers a turn's memories with their tags.
    """

    state_schema = RecallState

    def __init__(
        self, namespace: Namespace, *, keep_earlier: bool = True, show_all: bool = False, **arguments: Any
    ) -> None:
        super().__init__()
        self._namespace = NamespaceTemplate(namespace)
        self._keep_earlier = keep_earlier
        self._arguments = {"budget": DEFAULT_BUDGET, "show_all": show_all, **arguments}
        self._caches = _Caches()
        # The store comes with the run, and a bad argument must not wait for that.
        MemoryRetriever.from_store(InMemoryStore(), ("any",), **self._arguments)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """The copy shares the models, whose clients hold locks and connections. Nothing else can change."""
        copy = object.__new__(type(self))
        vars(copy).update(vars(self), _caches=_Caches())
        return copy

    def before_agent(self, state: RecallState, runtime: Runtime[Any]) -> dict[str, Any] | None:
        if (turn := _new_turn(state)) is None:
            return None
        # Inside a model call, a retry middleware would take a missing store or user for the model's failure.
        self._retriever(runtime)
        return {_DUE_KEY: turn.id}

    async def abefore_agent(self, state: RecallState, runtime: Runtime[Any]) -> dict[str, Any] | None:
        return self.before_agent(state, runtime)

    def wrap_model_call(
        self, request: _Request, handler: Callable[[_Request], ModelResponse[Any]]
    ) -> _Response:
        turns = steps.run(self._recalling(request))
        shown = ShownMemories(request, turns)
        with self._caches.keeping_for_a_retry(request.state, turns):
            while True:
                with suppress(TurnDropped):
                    return _saving(handler(shown.request()), request, turns, shown)

    async def awrap_model_call(
        self, request: _Request, handler: Callable[[_Request], Awaitable[ModelResponse[Any]]]
    ) -> _Response:
        turns = await steps.arun(self._recalling(request))
        shown = await asyncio.to_thread(ShownMemories, request, turns)
        with self._caches.keeping_for_a_retry(request.state, turns):
            while True:
                with suppress(TurnDropped):
                    response = await handler(await asyncio.to_thread(shown.request))
                    return _saving(response, request, turns, shown)

    def _retriever(self, runtime: Runtime[Any]) -> MemoryRetriever:
        if runtime.store is None:
            raise ValueError("RecallMiddleware needs a store: pass store= to create_agent")
        return self._caches.retriever(runtime.store, self._namespace.filled(runtime.context), self._arguments)

    def _recalling(self, request: _Request) -> steps.Steps[list[Turn]]:
        """The stored turns, and last the new one if its memories are due."""
        state = request.state
        turns, due = _turns(state), _due(state)
        if due is None:
            return turns
        if recalled_before := self._caches.turns_of_a_failed_call(state):
            return recalled_before
        # Where another middleware has put a summary in the turn's place, only the state has the question.
        has_turn = any(message.id == due for message in request.messages)
        query = query_from(request.messages if has_turn else state["messages"])
        retriever = self._retriever(request.runtime)
        block = retriever.block((yield from steps.call(retriever.invoke, retriever.ainvoke, query)))
        kept = {message.id for message in state["messages"] if self._keep_earlier} - {due}
        return [*(turn for turn in turns if turn["id"] in kept), Turn(id=due, text=block)]


class _Caches:
    """What saves work between calls, and may be lost at any time. A pickle of this is empty."""

    def __init__(self) -> None:
        self._retrievers: OrderedDict[tuple[int, tuple[str, ...]], MemoryRetriever] = OrderedDict()
        self._failed_calls: deque[tuple[object, list[Turn]]] = deque(maxlen=_KEPT_FAILED_CALLS)
        self._lock = Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()

    def retriever(
        self, store: Any, namespace: tuple[str, ...], arguments: Mapping[str, Any]
    ) -> MemoryRetriever:
        # A retriever holds its store, so the id is not reused while it is here.
        key = id(store), namespace
        with self._lock:
            if key not in self._retrievers:
                self._retrievers[key] = MemoryRetriever.from_store(store, namespace, **arguments)
            self._retrievers.move_to_end(key)
            if len(self._retrievers) > _KEPT_INDEXES:
                self._retrievers.popitem(last=False)
            return self._retrievers[key]

    @contextmanager
    def keeping_for_a_retry(self, state: Mapping[str, Any], turns: list[Turn]) -> Iterator[None]:
        """A retry or a fallback comes again with the same state, and must not pay for a second rerank."""
        try:
            yield
        except Exception:
            if _due(state):
                self._failed_calls.append((state, turns))
            raise

    def turns_of_a_failed_call(self, state: object) -> list[Turn] | None:
        return next((turns for failed, turns in self._failed_calls.copy() if failed is state), None)


def _due(state: Mapping[str, Any]) -> str | None:
    return state.get(_DUE_KEY)


def _turns(state: Mapping[str, Any]) -> list[Turn]:
    recalled: Recalled | None = state.get(_STATE_KEY)
    if recalled and recalled["version"] != _VERSION:
        raise ValueError(
            f"{_STATE_KEY} has version {recalled['version']}: upgrade ctx-integrations to read it"
        )
    return recalled["turns"] if recalled else []


def _newest_turn(messages: Sequence[AnyMessage]) -> HumanMessage | None:
    return next((message for message in reversed(messages) if isinstance(message, HumanMessage)), None)


def _new_turn(state: RecallState) -> HumanMessage | None:
    """The newest user message, unless the run only goes on with a turn that has its memories."""
    turn = _newest_turn(state["messages"])
    if turn is None or turn is state["messages"][-1]:
        return turn
    return None if any(old["id"] == turn.id for old in _turns(state)) else turn


def _saving(
    response: ModelResponse[Any], request: _Request, turns: list[Turn], shown: ShownMemories
) -> _Response:
    if _due(request.state) is None:
        return response
    # An earlier turn keeps only what it shows. The newest keeps all, in case the others are dropped.
    blocks = shown.by_message
    earlier = [Turn(id=turn["id"], text=blocks.get(turn["id"], turn["text"])) for turn in turns[:-1]]
    recalled = Recalled(version=_VERSION, turns=[*(turn for turn in earlier if turn["text"]), turns[-1]])
    return ExtendedModelResponse(response, Command(update={_STATE_KEY: recalled, _DUE_KEY: None}))
