"""Where a graph keeps the originals of cut results. In each place, one thread cannot read another's.

They go to a store if the caller asks for that, and else into the state. A graph whose state has no key for
them, as with a plain `ToolNode`, carries each in its own message.
"""

import logging
from collections.abc import Mapping
from typing import Annotated, Any, NotRequired
from urllib.parse import quote

from langchain.agents.middleware import AgentState
from langchain.agents.middleware.types import PrivateStateAttr
from langchain.tools import ToolRuntime
from langchain_core.messages import BaseMessage, convert_to_messages
from langgraph.store.base import BaseStore

from ...agents.archive import STATE_KEY, Archive, holds, merge

logger = logging.getLogger(__name__)

QUESTION_KEY = "ctx_tool_question"
# Longer than any id of ours. A store may refuse a key that the model made up.
_MAX_ID_CHARS = 64


def _newest(_: str, newer: str) -> str:
    return newer


class ToolOutputState(AgentState[Any]):
    # LangGraph takes the last annotation as the reducer, which lets parallel calls write together.
    ctx_tool_outputs: NotRequired[Annotated[Archive, PrivateStateAttr, merge]]
    # The question of the newest cut, for when a summary has replaced the user's message.
    ctx_tool_question: NotRequired[Annotated[str, PrivateStateAttr, _newest]]


def fields_of(state: object) -> Mapping[str, Any]:
    """A graph's state may be a dict, a dataclass, a pydantic model or a bare list of messages."""
    if isinstance(state, Mapping):
        return state
    return {"messages": state} if isinstance(state, list) else getattr(state, "__dict__", {})


def messages_in(state: object) -> list[BaseMessage]:
    """Under "messages", or else under the `messages_key` that a `ToolNode` was given."""
    fields = fields_of(state)
    for value in (fields.get("messages"), *fields.values()):
        if isinstance(value, list) and value and isinstance(value[-1], BaseMessage):
            return convert_to_messages(value)
    return []


def archive_in(state: object, id: str) -> Archive | None:
    """The archive in the state, or in one of its messages, that holds this id."""
    carried = (message.response_metadata.get(STATE_KEY) for message in reversed(messages_in(state)))
    return next((one for one in (fields_of(state).get(STATE_KEY), *carried) if holds(one, id)), None)


class ThreadStore:
    """One thread's originals in a store, one item each. The store's own TTL applies to them."""

    def __init__(self, store: BaseStore, thread: object) -> None:
        self._store = store
        # A label cannot hold a dot.
        self._namespace = (STATE_KEY, quote(str(thread), safe="").replace(".", "%2E"))

    @classmethod
    def of(cls, choice: BaseStore | bool, runtime: ToolRuntime[Any, Any]) -> "ThreadStore | None":
        """None if no store is wanted, or if the run has no thread to keep its originals apart."""
        if choice is False:
            return None
        store = runtime.store if choice is True else choice
        if store is None:
            raise ValueError("store=True needs the graph's store: pass store= to create_agent or to compile")
        thread = runtime.config.get("configurable", {}).get("thread_id")
        return None if thread in (None, "") else cls(store, thread)

    def put(self, archive: Archive) -> bool:
        try:
            self._store.put(self._namespace, *_item(archive), index=False)
        except Exception as error:
            return _failed(error)
        return True

    async def aput(self, archive: Archive) -> bool:
        try:
            await self._store.aput(self._namespace, *_item(archive), index=False)
        except Exception as error:
            return _failed(error)
        return True

    def get(self, id: str) -> Any:
        try:
            item = self._store.get(self._namespace, id) if _is_id(id) else None
        except Exception as error:
            return _unreadable(error)
        return item and item.value

    async def aget(self, id: str) -> Any:
        try:
            item = await self._store.aget(self._namespace, id) if _is_id(id) else None
        except Exception as error:
            return _unreadable(error)
        return item and item.value


def _item(archive: Archive) -> tuple[str, dict[str, Any]]:
    return archive["results"][0]["id"], dict(archive)


def _is_id(id: str) -> bool:
    return id.isascii() and id.isalnum() and len(id) <= _MAX_ID_CHARS


def _failed(error: Exception) -> bool:
    logger.warning("The store refused an original, so the checkpoint keeps it: %r", error)
    return False


def _unreadable(error: Exception) -> Archive | None:
    """The model is then told to call the original tool again, and the run goes on."""
    logger.warning("An original cannot be read from the store: %r", error)
    return None
