"""Recall, rerank and the budget as a LlamaIndex retriever."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Self

from llama_index.core.base.base_retriever import BaseRetriever
from llama_index.core.callbacks import CallbackManager
from llama_index.core.constants import DATA_KEY
from llama_index.core.llms import LLM
from llama_index.core.schema import BaseNode, NodeWithScore, QueryBundle
from llama_index.core.storage.docstore import BaseDocumentStore
from llama_index.core.storage.docstore.utils import doc_to_json, json_to_doc
from llama_index.core.vector_stores import MetadataFilters

from ..memory.filters import Filter
from ..memory.saving import FilePath
from ..passage import Passage
from ..pipeline import retrieval, steps
from ..pipeline.candidates import Candidate
from ..pipeline.refine import Origin
from ..pipeline.retrieval import Retrieval, RetrieverSettings
from ..pipeline.sources import IndexSource, ItemFormat, Source, own_index
from .chat import async_chat_function, chat_function
from .docstore import DocstoreSource
from .embeddings import embedder_of
from .events import rerank_events
from .filters import as_filter, with_plain_filter
from .nodes import NODES, with_score
from .scorers import scoring_model

_Found = list[Candidate[NodeWithScore]]


class ContextRetriever(BaseRetriever):
    """Recalls the best `k` nodes, reranks them with an `llm`, and packs them into a `budget`.

    `from_nodes` builds an index of its own, and `from_docstore` follows a docstore. Both match words, and
    with `embeddings` meaning too. `filter` is a mapping or `MetadataFilters`.

    `ContextRetriever(base_retriever=…)` works on what that retriever returns, so raise its
    `similarity_top_k` above `k`. The global `Settings` are never used. Each argument becomes an attribute.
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
        self.settings = RetrieverSettings(**with_plain_filter(settings))
        scoring_model(self.settings.scorer)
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
        name = "filter" if name == "filters" else name
        if name not in RetrieverSettings.model_fields:
            super().__setattr__(name, value)
            return
        # A new object, so that a copy of this retriever keeps its own.
        settings = self.settings.model_copy()
        setattr(settings, name, as_filter(value) if name == "filter" else value)
        scoring_model(settings.scorer)
        settings.check_origin(self.base_retriever, self._source, "from_nodes")
        self.settings = settings

    @classmethod
    def from_nodes(cls, nodes: Iterable[BaseNode | NodeWithScore], **arguments: Any) -> Self:
        """A retriever over an index in memory. A node replaces an earlier one with the same id."""
        settings = RetrieverSettings.among(with_plain_filter(arguments))
        # Built first, so that a bad argument raises before any node is embedded.
        retriever = cls(source=IndexSource(settings, NODES, embedder_of(settings.embeddings)), **arguments)
        retriever.insert_nodes(nodes)
        return retriever

    @classmethod
    def from_docstore(cls, docstore: BaseDocumentStore, **arguments: Any) -> Self:
        """A retriever over what a docstore holds at the time of each call."""
        settings = RetrieverSettings.among(with_plain_filter(arguments))
        return cls(source=DocstoreSource(docstore, settings, embedder_of(settings.embeddings)), **arguments)

    @classmethod
    def load(cls, path: FilePath, **arguments: Any) -> Self:
        """The retriever that `save` wrote. `arguments` replace the saved ones; give the models again."""
        embedder = embedder_of(arguments.get("embeddings"))
        source, arguments = retrieval.load(path, _FORMAT, NODES, embedder, with_plain_filter(arguments))
        return cls(source=source, **arguments)

    def save(self, path: FilePath) -> None:
        """Write the index, its vectors and the arguments to one file, with no model and no pickle in it."""
        retrieval.save(path, self._source, self.settings, _FORMAT)

    def insert_nodes(self, nodes: Iterable[BaseNode | NodeWithScore]) -> None:
        """Add to the retriever's own index, replacing by id. If `embeddings` fails, nothing is added."""
        steps.run(own_index(self._source).adding(map(with_score, nodes)))

    async def ainsert_nodes(self, nodes: Iterable[BaseNode | NodeWithScore]) -> None:
        """`insert_nodes`, without blocking the event loop."""
        await steps.arun(own_index(self._source).adding(map(with_score, nodes)))

    def delete_nodes(
        self,
        node_ids: Iterable[str] | None = None,
        *,
        filter: Filter | MetadataFilters = None,
        filters: Filter | MetadataFilters = None,
    ) -> None:
        """Remove from the retriever's own index: by id or by `filter`. Given both, both must hold."""
        plain = with_plain_filter({"filter": filter, "filters": filters})["filter"]
        retrieval.removed(self._source, self.settings, node_ids, plain)

    def delete_ref_doc(self, ref_doc_id: str) -> None:
        """Remove the nodes that were split from this document, or the document if it was added whole."""
        if not isinstance(ref_doc_id, str):
            raise TypeError(f"ref_doc_id must be a document's id, not {type(ref_doc_id).__name__}")
        found = own_index(self._source).items_naming(
            ref_doc_id, lambda scored: ref_doc_id in (scored.node.ref_doc_id, scored.node.node_id)
        )
        self.delete_nodes([scored.node_id for scored, _ in found])

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        call = Retrieval(self.settings, NODES, chat_function(self.llm))
        found, origin = steps.run(self._finding(call, query_bundle))
        with self._events(call, found, origin, query_bundle) as result:
            result += steps.run(call.refining(found, query_bundle.query_str, origin))
        return result

    async def _aretrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        call = Retrieval(self.settings, NODES, async_chat_function(self.llm))
        found, origin = await steps.arun(self._finding(call, query_bundle))
        with self._events(call, found, origin, query_bundle) as result:
            result += await steps.arun(call.refining(found, query_bundle.query_str, origin))
        return result

    def _finding(
        self, call: Retrieval[NodeWithScore], query: QueryBundle
    ) -> steps.Steps[tuple[_Found, Origin]]:
        if self._source is not None:
            recalled = yield from call.recalling(self._source, query.query_str, call.settings.filter)
            return recalled, Origin.RECALLED
        assert self.base_retriever is not None
        nodes = yield from steps.call(self.base_retriever.retrieve, self.base_retriever.aretrieve, query)
        return list(NODES.candidates(nodes, call.settings)), Origin.WRAPPED

    def _events(
        self, call: Retrieval[NodeWithScore], found: _Found, origin: Origin, query: QueryBundle
    ) -> AbstractContextManager[list[NodeWithScore]]:
        if self.llm is None:
            return nullcontext([])
        nodes = [
            item if origin is Origin.WRAPPED else NodeWithScore(node=item.node, score=passage.score)
            for item, passage in found
        ]
        return rerank_events(self.callback_manager, nodes, query, call.counts[1], self.llm)


def _rest_of(scored: NodeWithScore, text: str) -> dict[str, Any]:
    stored = doc_to_json(scored.node)
    fields = {key: value for key, value in stored[DATA_KEY].items() if key != "metadata"}
    if fields.get("text") == text:
        fields["text"] = None
    return {**stored, DATA_KEY: fields}


def _rebuilt(stored: dict[str, Any], passage: Passage) -> NodeWithScore:
    fields = {**stored[DATA_KEY], "metadata": passage.metadata}
    if "text" in fields and fields["text"] is None:
        fields["text"] = passage.text
    return NodeWithScore(node=json_to_doc({**stored, DATA_KEY: fields}))


_FORMAT = ItemFormat[NodeWithScore]("LlamaIndex", _rest_of, _rebuilt)
