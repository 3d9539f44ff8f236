"""Long-term memory for LlamaIndex's `Memory`: flushed turns go into a docstore, and come back by recall."""

import asyncio
import re
import time
from dataclasses import replace
from datetime import UTC, date, datetime
from typing import Any
from uuid import uuid4

from llama_index.core.llms import LLM, ChatMessage, MessageRole
from llama_index.core.memory import BaseMemoryBlock
from llama_index.core.schema import NodeWithScore, TextNode
from llama_index.core.storage.docstore import BaseDocumentStore, SimpleDocumentStore
from pydantic import ConfigDict, Field, InstanceOf, PrivateAttr

from ..pipeline.refine import Origin, Refinement
from ..pipeline.retrieval import RetrieverSettings
from ..pipeline.settings import Budget
from ..prompting.tags import join_blocks, tagged_block
from .chat import async_chat_function
from .docstore import DocstoreSource
from .messages import query_from
from .nodes import NODES

# What is stored must open in every later release: see "Stored turns" in docs/recall.md.
_VERSION_KEY, _VERSION = "ctx_turn_version", 1
_SESSION_KEY = "session_id"
_ROLE_KEY = "role"
_NO_SESSION = "default"

_TAG = "turn"
_INSTRUCTION_ROLES = (MessageRole.SYSTEM, MessageRole.DEVELOPER)
_REMEMBERED_SESSIONS = 256


class RecallMemoryBlock(RetrieverSettings, BaseMemoryBlock[str]):
    """Keeps the turns that `Memory` flushes, and recalls that session's for the newest user turn.

    It takes a retriever's arguments. `budget` covers all the text that the block returns.
    """

    model_config = ConfigDict(extra="forbid", arbitrary_types_allowed=True)

    name: str = "recalled_turns"
    budget: Budget | None = 1000
    docstore: InstanceOf[BaseDocumentStore] = Field(
        default_factory=SimpleDocumentStore, exclude=True, repr=False, frozen=True
    )
    llm: InstanceOf[LLM] | None = Field(default=None, exclude=True, repr=False)
    """`None` skips the rerank."""

    _source: DocstoreSource | None = PrivateAttr(default=None)
    _last_order: int = PrivateAttr(default=0)
    # An agent asks again at every step of a turn, and the model must not be paid again to rerank.
    _answers: dict[str | None, tuple[object, str]] = PrivateAttr(default_factory=dict)

    def _own_source(self) -> DocstoreSource:
        # `model_copy` can give a block another docstore, and runs no constructor.
        if self._source is None or self._source.docstore is not self.docstore:
            self._source = DocstoreSource(self.docstore, RetrieverSettings.among(dict(self)), by_id=True)
        return self._source

    async def _aput(self, messages: list[ChatMessage]) -> None:
        turns = [m for m in messages if m.role not in _INSTRUCTION_ROLES and (m.content or "").strip()]
        await self.docstore.async_add_documents([self._node(turn) for turn in turns])

    def _node(self, message: ChatMessage) -> TextNode:
        keys, extra = self.metadata_keys, message.additional_kwargs
        said = extra.get(keys.updated_at) or datetime.now(UTC).replace(microsecond=0)
        self._last_order = max(time.time_ns(), self._last_order + 1)
        return TextNode(
            id_=f"turn-{self._last_order:020d}-{uuid4().hex[:12]}",
            text=f"{message.role.value}: {message.content}",
            metadata={
                **(self.filter or {}),
                _VERSION_KEY: _VERSION,
                _SESSION_KEY: extra.get(_SESSION_KEY),
                _ROLE_KEY: message.role.value,
                keys.thread: extra.get(_SESSION_KEY) or _NO_SESSION,
                keys.updated_at: said.isoformat() if isinstance(said, date) else said,
            },
        )

    async def _aget(self, messages: list[ChatMessage] | None = None, **block_kwargs: Any) -> str:
        query = await asyncio.to_thread(query_from, messages or [])
        session = block_kwargs.get(_SESSION_KEY)
        count, top_n = self.counts(None, reranks=self.llm is not None)
        own = {**(self.filter or {}), _SESSION_KEY: session}
        recalled = await self._own_source().arecall(query, count, filter=own, now=self.now)

        asked = query, top_n, self.budget, [(passage.id, passage.text) for _, passage in recalled]
        last_asked, text = self._answers.get(session, (None, ""))
        if asked != last_asked:
            conversion = replace(NODES, frame=self._shown)
            refinement = Refinement(recalled, query, self, conversion, Origin.RECALLED, top_n)
            turns = await refinement.arun(async_chat_function(self.llm))
            text = join_blocks(*(self._shown(turn, turn.node.get_content()) for turn in turns))
            if len(self._answers) >= _REMEMBERED_SESSIONS:
                self._answers.clear()
            self._answers[session] = asked, text
        return text

    def _shown(self, turn: NodeWithScore, text: str) -> str:
        """The speaker goes in the tag, where no cut can take it."""
        role, said = turn.metadata.get(_ROLE_KEY), turn.metadata.get(self.metadata_keys.updated_at)
        # `Memory` wraps this in tags without escaping, and its template reads <content_block> as media.
        tags = "|".join((_TAG, "memory", "content_block", re.escape(self.name)))
        inert = re.sub(rf"(?i)<(?=\s*+/?\s*+(?:{tags})(?![\w-]))", "&lt;", text.removeprefix(f"{role}: "))
        return tagged_block(_TAG, inert, {k: v for k, v in (("role", role), ("time", said)) if v is not None})

    async def atruncate(self, content: str, tokens_to_truncate: int) -> str | None:
        """Drops whole turns, the least relevant first."""
        turns = re.split(rf"\n\n(?=<{_TAG}[ >])", content)
        allowed = self.count_tokens(content) - tokens_to_truncate
        while turns and self.count_tokens(join_blocks(*turns)) > allowed:
            turns.pop()
        return join_blocks(*turns) or None
