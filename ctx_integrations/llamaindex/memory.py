"""Long-term memory for LlamaIndex's `Memory`: flushed turns go into a docstore, and come back by recall."""

import asyncio
import re
import time
from collections.abc import Callable
from typing import Annotated, Any
from uuid import UUID

from llama_index.core.llms import LLM, ChatMessage, MessageRole
from llama_index.core.memory import BaseMemoryBlock
from llama_index.core.schema import NodeWithScore
from llama_index.core.storage.docstore import BaseDocumentStore, SimpleDocumentStore
from llama_index.core.utils import get_tokenizer
from pydantic import ConfigDict, Field, InstanceOf, PrivateAttr, StrictBool, field_validator

from ..agents.memories import Memories, memory_tag
from ..lexical import estimate_tokens
from ..pipeline import steps
from ..pipeline.mirror import Mirror, MirrorReading, Screen
from ..pipeline.retrieval import Retrieval, RetrieverSettings
from ..pipeline.settings import Budget
from ..prompting.tags import inert, join_blocks, tagged_block
from .chat import async_chat_function
from .docstore import Record, records_in
from .embeddings import embedder_of
from .filters import as_filter
from .memory_nodes import HANDLE_KEY, ROLE_KEY, SESSION_KEY, Owner, in_order_written, is_fact, searchable
from .messages import query_from
from .nodes import NODES
from .scorers import scoring_model

_TURN_TAG, _FACT_TAG = "turn", "fact"
_INSTRUCTION_ROLES = (MessageRole.SYSTEM, MessageRole.DEVELOPER)
_REMEMBERED_SESSIONS = 256


class RecallMemoryBlock(RetrieverSettings, BaseMemoryBlock[str]):
    """Keeps the turns that `Memory` flushes, and recalls them for the newest user turn.

    It also shows the facts that the model stored with `memory_tools`, pinned ones first. A session sees only
    its own turns and facts, unless the block has a `user_id`. It takes a retriever's arguments, such as `k`
    and `embeddings`. `budget` covers all the text that the block returns.
    """

    model_config = ConfigDict(extra="forbid", arbitrary_types_allowed=True)

    name: str = "recalled_turns"
    budget: Budget | None = 1000
    user_id: Annotated[str, Field(min_length=1)] | None = None
    """Recall across all sessions of this user. Make one block for each user; they may share a docstore."""
    show_all: StrictBool = False
    """Show all facts, and then all turns, whatever the question, as long as they fit the budget."""
    docstore: InstanceOf[BaseDocumentStore] = Field(
        default_factory=SimpleDocumentStore, exclude=True, repr=False, frozen=True
    )
    llm: InstanceOf[LLM] | None = Field(default=None, exclude=True, repr=False)
    """`None` skips the rerank."""

    # The mirror, after the docstore and the model that it was made for.
    _source: tuple[object, object, Mirror[Record, NodeWithScore]] | None = PrivateAttr(default=None)
    _last_order: int = PrivateAttr(default=0)
    # An agent asks again at every step of a turn, and the model must not be paid again to rerank.
    _answers: dict[str | None, tuple[object, str]] = PrivateAttr(default_factory=dict)

    @field_validator("filter", mode="before")
    @classmethod
    def _plain_filter(cls, filter: object) -> object:
        return as_filter(filter)

    @field_validator("user_id", mode="before")
    @classmethod
    def _id_as_text(cls, user_id: object) -> object:
        return str(user_id) if type(user_id) is int or isinstance(user_id, UUID) else user_id

    @field_validator("embeddings", "scorer")
    @classmethod
    def _of_this_framework(cls, model: object, info: Any) -> object:
        (embedder_of if info.field_name == "embeddings" else scoring_model)(model)
        return model

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        # Both are caches, and a released pickle holds them in an older shape.
        self._source, self._answers = None, {}

    def forget_session(self, session_id: str | None) -> None:
        """Delete the turns of this session, and the facts that were last written in it.

        `Memory.reset` does not reach its blocks, so call both to forget a conversation.
        """
        steps.run(self._forgetting(session_id))

    async def aforget_session(self, session_id: str | None) -> None:
        """`forget_session`, without blocking the event loop."""
        await steps.arun(self._forgetting(session_id))

    async def atruncate(self, content: str, tokens_to_truncate: int) -> str | None:
        """Drops whole turns and facts, from the last to the first."""
        # `Memory` passes an empty list where the block gave no text.
        if not content:
            return None
        return await asyncio.to_thread(self._truncated, content, tokens_to_truncate)

    async def _aput(self, messages: list[ChatMessage]) -> None:
        nodes = []
        for message in messages:
            if message.role not in _INSTRUCTION_ROLES and (message.content or "").strip():
                self._last_order = max(time.time_ns(), self._last_order + 1)
                owner = self._owner(message.additional_kwargs.get(SESSION_KEY))
                nodes.append(owner.turn(message, self._last_order, self.metadata_keys))
        await self.docstore.async_add_documents(nodes)

    async def _aget(self, messages: list[ChatMessage] | None = None, **block_kwargs: Any) -> str:
        return await steps.arun(self._getting(messages or [], block_kwargs.get(SESSION_KEY)))

    def _owner(self, session_id: str | None) -> Owner:
        return Owner(self.user_id, session_id, self.filter)

    def _reading(self) -> MirrorReading[Record, NodeWithScore]:
        # `model_copy` can give a block another docstore or model, and runs no constructor.
        source = self._source
        if source is None or source[0] is not self.docstore or source[1] is not self.embeddings:
            settings, embedder = RetrieverSettings.among(dict(self)), embedder_of(self.embeddings)
            mirror = Mirror(searchable, settings, NODES, Screen(), embedder)
            source = self._source = self.docstore, self.embeddings, mirror
        return MirrorReading(source[2], in_order_written(records_in(self.docstore)))

    def _getting(self, messages: list[ChatMessage], session_id: str | None) -> steps.Steps[str]:
        owner, query = self._owner(session_id), query_from(messages)
        memories = Memories(Retrieval(self, NODES, async_chat_function(self.llm)), query, self._tag)
        found = yield from memories.finding(
            self._reading(), [owner.facts, owner.turns], show_all=self.show_all
        )

        candidates = [*found.whole, *found.recalled]
        asked = query, self.model_dump(), [self._tag(item, passage.text) for item, passage in candidates]
        last_asked, text = self._answers.get(session_id, (None, ""))
        if asked != last_asked:
            text = memories.block((yield from memories.choosing(found)))
            if len(self._answers) >= _REMEMBERED_SESSIONS:
                self._answers.clear()
            self._answers[session_id] = asked, text
        return text

    def _forgetting(self, session_id: str | None) -> steps.Steps[None]:
        docstore = self.docstore
        for scored, _ in (yield from self._reading().listing(self._owner(session_id).session)):
            id = scored.node_id
            yield from steps.call(docstore.delete_document, docstore.adelete_document, id, raise_error=False)
        self._answers.clear()

    def _tag(self, scored: NodeWithScore, text: str) -> str:
        # `Memory` wraps this in tags without escaping, and its template reads <content_block> as media.
        tags = _TURN_TAG, _FACT_TAG, "memory", "content_block", self.name
        passage = NODES.read(scored, self.metadata_keys)
        if is_fact(scored):
            return memory_tag(_FACT_TAG, scored.metadata[HANDLE_KEY], passage, inert(text, *tags))
        # The speaker goes in the tag, where no cut can take it.
        labels = {"role": scored.metadata.get(ROLE_KEY), "time": passage.updated_at}
        said = inert(text.removeprefix(f"{labels['role']}: "), *tags)
        return tagged_block(_TURN_TAG, said, {name: v for name, v in labels.items() if v is not None})

    def _truncated(self, content: str, excess: int) -> str | None:
        # If too little goes by its own tokenizer, `Memory` drops the whole block. It does not pass that one
        # in, so both its default and the caller's own counter have to agree.
        tokenize = get_tokenizer()
        counters: list[Callable[[str], float]] = [lambda text: len(tokenize(text))]
        if self.count_tokens is not estimate_tokens:
            counters.append(self.count_tokens)
        kept = re.split(rf"\n\n(?=<(?:{_TURN_TAG}|{_FACT_TAG})[ >])", content)
        for count in counters:
            allowed = count(content) - excess
            while kept and count(join_blocks(*kept)) > allowed:
                kept.pop()
        return join_blocks(*kept) or None
