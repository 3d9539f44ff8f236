"""Recall, rerank and the budget as a LlamaIndex retriever."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Self

from llama_index.core.base.base_retriever import BaseRetriever
from llama_index.core.callbacks import CallbackManager
from llama_index.core.llms import LLM
from llama_index.core.schema import BaseNode, NodeWithScore, QueryBundle
from llama_index.core.storage.docstore import BaseDocumentStore

from ..pipeline.candidates import Candidate
from ..pipeline.refine import Origin, Refinement
from ..pipeline.retrieval import RetrieverSettings
from ..pipeline.sources import IndexSource, Source, own_index
from .chat import async_chat_function, chat_function
from .docstore import DocstoreSource
from .events import rerank_events
from .nodes import NODES, with_score


class ContextRetriever(BaseRetriever):
    """Recalls the best `k` nodes, reranks them with an `llm`, and packs them into a `budget`.

    `from_nodes` builds an index of its own. `ContextRetriever(base_retriever=…)` works on what that
    retriever returns, so raise its `similarity_top_k` above `k`. `llm=None` skips the rerank, and the global
    `Settings.llm` is never used. Each argument becomes an attribute.
    """

    def __init__(
        self,
        base_retriever: BaseRetriever | None = None,
        *,
        llm: LLM | None = None,
        source: Source[NodeWithScore] | None = None,
        callback_manager: CallbackManager | None = None,
        **settings: Any,
    ) -> None:
        if not isinstance(base_retriever, BaseRetriever | None):
            raise ValueError(f"base_retriever must be a BaseRetriever, not {type(base_retriever).__name__}")
        if not isinstance(llm, LLM | None):
            raise ValueError(f"llm must be a LlamaIndex LLM or None, not {type(llm).__name__}")
        self.settings = RetrieverSettings(**settings)
        self.settings.check_origin(base_retriever, source, "from_nodes")
        self.base_retriever = base_retriever
        self.llm = llm
        self._source = source
        super().__init__(callback_manager or getattr(base_retriever, "callback_manager", None))

    # LlamaIndex's retriever is a plain class, on which `retriever.k = 3` would otherwise do nothing.
    def __getattr__(self, name: str) -> Any:
        if name in RetrieverSettings.model_fields:
            return getattr(self.settings, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in RetrieverSettings.model_fields:
            super().__setattr__(name, value)
            return
        # A new object, so that a copy of this retriever keeps its own.
        settings = self.settings.model_copy()
        setattr(settings, name, value)
        settings.check_origin(self.base_retriever, self._source, "from_nodes")
        self.settings = settings

    @classmethod
    def from_nodes(cls, nodes: Iterable[BaseNode | NodeWithScore], **arguments: Any) -> Self:
        """A retriever over an index in memory. A node replaces an earlier one with the same id."""
        source = IndexSource(map(with_score, nodes), RetrieverSettings.among(arguments), NODES)
        return cls(source=source, **arguments)

    @classmethod
    def from_docstore(cls, docstore: BaseDocumentStore, **arguments: Any) -> Self:
        """A retriever over what a docstore holds at the time of each call."""
        return cls(source=DocstoreSource(docstore, RetrieverSettings.among(arguments)), **arguments)

    def insert_nodes(self, nodes: Iterable[BaseNode | NodeWithScore]) -> None:
        """Add to the index of `from_nodes`, replacing by id."""
        own_index(self._source).add(map(with_score, nodes))

    def delete_nodes(self, node_ids: Iterable[str]) -> None:
        """Remove from the index of `from_nodes`."""
        own_index(self._source).remove(node_ids)

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        settings, query = self.settings, query_bundle.query_str
        count, top_n = settings.counts(None, reranks=self.llm is not None)
        if self._source is not None:
            recalled = self._source.recall(query, count, filter=settings.filter, now=settings.now)
            nodes, refinement = self._recalling(recalled, query, top_n)
        else:
            assert self.base_retriever is not None
            nodes = self.base_retriever.retrieve(query_bundle)
            refinement = self._wrapping(nodes, query, top_n)
        with self._events(nodes, query_bundle, top_n) as result:
            result += refinement.run(chat_function(self.llm))
        return result

    async def _aretrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        settings, query = self.settings, query_bundle.query_str
        count, top_n = settings.counts(None, reranks=self.llm is not None)
        if self._source is not None:
            recalled = await self._source.arecall(query, count, filter=settings.filter, now=settings.now)
            nodes, refinement = self._recalling(recalled, query, top_n)
        else:
            assert self.base_retriever is not None
            nodes = await self.base_retriever.aretrieve(query_bundle)
            refinement = self._wrapping(nodes, query, top_n)
        with self._events(nodes, query_bundle, top_n) as result:
            result += await refinement.arun(async_chat_function(self.llm))
        return result

    def _recalling(
        self, recalled: list[Candidate[NodeWithScore]], query: str, top_n: int
    ) -> tuple[list[NodeWithScore], Refinement[NodeWithScore]]:
        nodes = [NodeWithScore(node=item.node, score=passage.score) for item, passage in recalled]
        return nodes, Refinement(recalled, query, self.settings, NODES, Origin.RECALLED, top_n)

    def _wrapping(self, nodes: list[NodeWithScore], query: str, top_n: int) -> Refinement[NodeWithScore]:
        candidates = NODES.candidates(nodes, self.settings)
        return Refinement(candidates, query, self.settings, NODES, Origin.WRAPPED, top_n)

    def _events(
        self, nodes: list[NodeWithScore], query: QueryBundle, top_n: int
    ) -> AbstractContextManager[list[NodeWithScore]]:
        if self.llm is None:
            return nullcontext([])
        return rerank_events(self.callback_manager, nodes, query, top_n, self.llm)
