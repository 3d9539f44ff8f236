"""What `RecallMemoryBlock` keeps in its docstore: flushed turns, and facts that the model remembered.

Both are plain `TextNode`s, and must open in every later release: see "What is stored" in docs/memory.md.
"""

import hashlib
import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Any
from uuid import uuid4

from llama_index.core.llms import ChatMessage
from llama_index.core.schema import NodeWithScore, TextNode

from ..memory.filters import Filter
from ..pipeline.equalities import equalities
from ..pipeline.settings import MetadataKeys
from .docstore import Record, metadata_in, node_in

SESSION_KEY = "session_id"
ROLE_KEY = "role"
HANDLE_KEY = "ctx_key"
_USER_KEY = "ctx_user_id"
_ORDER_KEY = "ctx_order"
_TURN_KEY, _FACT_KEY = "ctx_turn_version", "ctx_fact_version"
_VERSION = 1
_NO_SESSION = "default"


@dataclass(frozen=True)
class Owner:
    """Whose nodes a call may read and write."""

    user_id: str | None
    session_id: str | None
    filter: Filter

    @property
    def facts(self) -> Filter:
        return self._own({_FACT_KEY: _VERSION})

    @property
    def turns(self) -> Filter:
        return self._own({_FACT_KEY: None})

    @property
    def session(self) -> Filter:
        return self._own({SESSION_KEY: self.session_id})

    def _own(self, condition: Mapping[str, Any]) -> Filter:
        # A session's nodes from before the block was given a `user_id` still belong to that session.
        scopes: list[Mapping[str, Any]] = [{_USER_KEY: None, SESSION_KEY: self.session_id}]
        if self.user_id is not None:
            scopes.append({_USER_KEY: self.user_id})
        return {"$and": [condition, {"$or": scopes}, self.filter or {}]}

    def turn(self, message: ChatMessage, order: int, keys: MetadataKeys) -> TextNode:
        said = message.additional_kwargs.get(keys.updated_at) or datetime.now(UTC).replace(microsecond=0)
        return TextNode(
            id_=f"{_in_order(order)}-{uuid4().hex[:12]}",
            text=f"{message.role.value}: {message.content}",
            metadata={
                **self._marks(),
                _TURN_KEY: _VERSION,
                ROLE_KEY: message.role.value,
                keys.thread: self.session_id or _NO_SESSION,
                keys.updated_at: said.isoformat() if isinstance(said, date) else said,
            },
        )

    def fact(self, key: str, text: str, metadata: Mapping[str, Any], id: str | None = None) -> TextNode:
        """With no `id`, it follows from the owner and the key, so that two calls at once write one node."""
        scope = ("session", self.session_id) if self.user_id is None else ("user", self.user_id)
        owner = hashlib.sha256(ascii((scope, self.filter or None)).encode()).hexdigest()[:32]
        marks = {_FACT_KEY: _VERSION, HANDLE_KEY: key, _ORDER_KEY: _in_order(time.time_ns())}
        return TextNode(
            id_=id or f"fact-{owner}-{key}", text=text, metadata={**metadata, **self._marks(), **marks}
        )

    def _marks(self) -> dict[str, Any]:
        user = {} if self.user_id is None else {_USER_KEY: self.user_id}
        return {**equalities(self.filter), **user, SESSION_KEY: self.session_id}


def is_fact(scored: NodeWithScore) -> bool:
    return scored.metadata.get(_FACT_KEY) is not None


def in_order_written(records: Mapping[str, Record]) -> dict[str, Record]:
    """Only some docstores keep the order in which nodes were added."""
    order = sorted(records, key=lambda id: str(metadata_in(records[id]).get(_ORDER_KEY, id)))
    return {id: records[id] for id in order}


def searchable(_: str, record: Record) -> NodeWithScore:
    """The node with `None` under the keys that it lacks, since a filter cannot ask for an absent key."""
    node = node_in(record)
    return NodeWithScore(
        node=node.model_copy(update={"metadata": {_USER_KEY: None, _FACT_KEY: None, **node.metadata}})
    )


def _in_order(nanoseconds: int) -> str:
    return f"turn-{nanoseconds:020d}"
