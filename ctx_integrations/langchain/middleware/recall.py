"""Recalls once a user turn, and shows the memories beside that turn in every later request."""

import asyncio
import threading
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Annotated, Any, NotRequired, TypedDict

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.documents import Document
from langchain_core.messages import AnyMessage, HumanMessage
from langgraph.runtime import Runtime
from langgraph.store.memory import InMemoryStore

from ...pipeline.settings import DEFAULT_BUDGET
from ...prompting.tags import join_blocks, tagged_block
from ...prompting.turn import render_passages
from ..documents import DOCUMENTS
from ..messages import query_from
from ..retriever import ContextRetriever
from .namespace import Namespace, NamespaceTemplate

_STATE_KEY = "ctx_memories"
_VERSION = 1
# A retriever that is used again reads the store again, but indexes only what has changed.
_KEPT_INDEXES = 32


class Turn(TypedDict):
    id: str | None  # of the user's message
    text: str


class Recalled(TypedDict):
    """Stored in checkpoints, so every later release must read it."""

    version: int
    turns: list[Turn]  # oldest first


class RecallState(AgentState[Any]):
    ctx_memories: NotRequired[Annotated[Recalled, PrivateStateAttr]]


class RecallMiddleware(AgentMiddleware[RecallState, Any]):
    """Puts memories from the agent's store before the user's words. The saved messages stay as they were.

    Args:
        namespace: Labels, in which `{user_id}` stands for that field of the run's context; or a function
            from the context to the labels.
        keep_earlier: Whether earlier turns keep their memories, so that the history stays cached.
        arguments: Those of `ContextRetriever.from_store`, such as `k` and `llm`. `budget` is 2000 here.
    """

    state_schema = RecallState

    def __init__(self, namespace: Namespace, *, keep_earlier: bool = True, **arguments: Any) -> None:
        super().__init__()
        self._namespace = NamespaceTemplate(namespace)
        self._keep_earlier = keep_earlier
        self._arguments = {"budget": DEFAULT_BUDGET, **arguments}
        self._retrievers: OrderedDict[tuple[int, tuple[str, ...]], ContextRetriever] = OrderedDict()
        self._lock = threading.Lock()
        # The store comes with the run, and a bad argument must not wait for that.
        ContextRetriever.from_store(InMemoryStore(), ("any",), **self._arguments)

    def before_agent(self, state: RecallState, runtime: Runtime[Any]) -> dict[str, Any] | None:
        if (turn := _new_turn(state)) is None:
            return None
        retriever = self._retriever(runtime)
        return self._update(
            state, turn, _rendered(retriever.invoke(query_from(state["messages"])), retriever)
        )

    async def abefore_agent(self, state: RecallState, runtime: Runtime[Any]) -> dict[str, Any] | None:
        if (turn := _new_turn(state)) is None:
            return None
        retriever = self._retriever(runtime)
        query = await asyncio.to_thread(query_from, state["messages"])
        return self._update(state, turn, _rendered(await retriever.ainvoke(query), retriever))

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return handler(_with_memories(request))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        return await handler(_with_memories(request))

    def _retriever(self, runtime: Runtime[Any]) -> ContextRetriever:
        if runtime.store is None:
            raise ValueError("RecallMiddleware needs a store: pass store= to create_agent")
        namespace = self._namespace.filled(runtime.context)
        # A retriever holds its store, so the id is not reused while it is here.
        key = id(runtime.store), namespace
        with self._lock:
            if key not in self._retrievers:
                self._retrievers[key] = ContextRetriever.from_store(
                    runtime.store, namespace, **self._arguments
                )
            self._retrievers.move_to_end(key)
            if len(self._retrievers) > _KEPT_INDEXES:
                self._retrievers.popitem(last=False)
            return self._retrievers[key]

    def _update(self, state: RecallState, turn: HumanMessage, text: str) -> dict[str, Any]:
        keeps = {message.id for message in state["messages"] if message is not turn and self._keep_earlier}
        earlier = [old for old in _turns(state) if old["text"] and old["id"] in keeps]
        return {_STATE_KEY: Recalled(version=_VERSION, turns=[*earlier, Turn(id=turn.id, text=text)])}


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


def _rendered(documents: list[Document], retriever: ContextRetriever) -> str:
    passages = [passage for _, passage in DOCUMENTS.candidates(documents, retriever)]
    return tagged_block("memories", render_passages(passages, tag="memory")) if passages else ""


def _with_memories(request: ModelRequest[Any]) -> ModelRequest[Any]:
    turns, newest = _turns(request.state), _newest_turn(request.messages)
    if not turns or newest is None:
        return request
    texts = {turn["id"]: turn["text"] for turn in turns}
    if all(message.id != turns[-1]["id"] for message in request.messages):
        # Another middleware has summarised or rebuilt the turn.
        texts[newest.id] = turns[-1]["text"]
    return request.override(
        messages=[_beside(message, texts.get(message.id)) for message in request.messages]
    )


def _beside(message: AnyMessage, memories: str | None) -> AnyMessage:
    if not memories or not isinstance(message, HumanMessage):
        return message
    if isinstance(message.content, str):
        return message.model_copy(update={"content": join_blocks(memories, message.content)})
    return message.model_copy(
        update={"content": [{"type": "text", "text": f"{memories}\n\n"}, *message.content]}
    )
