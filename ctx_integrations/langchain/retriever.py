"""Recall, rerank and the budget as a LangChain retriever."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self
from uuid import uuid4

from langchain_core.callbacks import (
    AsyncCallbackManagerForRetrieverRun,
    BaseCallbackManager,
    CallbackManagerForRetrieverRun,
)
from langchain_core.documents import Document
from langchain_core.indexing import DeleteResponse, DocumentIndex, UpsertResponse
from langchain_core.runnables import Runnable, RunnableConfig, ensure_config, patch_config
from pydantic import ConfigDict, Field, InstanceOf, field_validator, model_validator

from ..memory.filters import Filter
from ..memory.saving import FilePath
from ..passage import Passage
from ..pipeline import retrieval, steps
from ..pipeline.refine import Origin
from ..pipeline.retrieval import Retrieval, RetrieverSettings
from ..pipeline.sources import IndexSource, ItemFormat, Source, own_index
from .chat import Model, async_chat_function, chat_function
from .documents import DOCUMENTS
from .embeddings import embedder_of
from .lost_arguments import VERBOSE, check_arguments_arrive
from .scorers import scoring_model
from .store import StoreSource
from .store_items import TEXT_KEYS

if TYPE_CHECKING:
    from langgraph.store.base import BaseStore


class ContextRetriever(RetrieverSettings, DocumentIndex):
    """Recalls the best `k` documents, reranks them with an `llm`, and packs them into a `budget`.

    `from_documents` builds an index of its own, and `from_store` follows a LangGraph store. Both match words,
    and with `embeddings` meaning too. A call takes `k` and `filter`.

    `ContextRetriever(base_retriever=…)` works on what that retriever returns, so raise its count above `k`.
    It keeps a call's `k`, and passes all other arguments and the config on.
    """

    model_config = ConfigDict(extra="forbid")

    base_retriever: Runnable[str, list[Document]] | None = None
    llm: Model | None = Field(default=None, exclude=True, repr=False)
    """A chat model, bare or wrapped. `None` skips the rerank."""
    # A field, so that it survives when `configurable_fields` rebuilds the retriever.
    source: InstanceOf[Source[Document]] | None = Field(default=None, exclude=True, repr=False)
    """Set by the `from_…` constructors and by `load`."""

    @field_validator("scorer")
    @classmethod
    def _of_this_framework(cls, scorer: object) -> object:
        scoring_model(scorer)
        return scorer

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        self.check_origin(self.base_retriever, self.source, "from_documents")
        return self

    @classmethod
    def from_documents(cls, documents: Iterable[Document], **arguments: Any) -> Self:
        """A retriever over an index in memory. A document replaces an earlier one with the same id."""
        settings = cls.among(arguments)
        source = IndexSource(settings, DOCUMENTS, embedder_of(settings.embeddings))
        # Built first, so that a bad argument raises before any document is embedded.
        retriever = cls(source=source, **arguments)
        retriever.add_documents(documents)
        return retriever

    @classmethod
    def from_store(
        cls,
        store: "BaseStore",
        namespace: Sequence[str],
        *,
        text_key: str | Sequence[str] = TEXT_KEYS,
        vector_search: bool | None = None,
        **arguments: Any,
    ) -> Self:
        """A retriever over what a LangGraph store holds under `namespace` at the time of each call.

        An item's text is under the first `text_key` that it has, and the rest of its value is the metadata.
        `vector_search` says whether candidates come from the store's vector index, and not from reading
        the whole namespace. `None` means wherever the store has one, unless you give `embeddings`.
        """
        settings = cls.among(arguments)
        embedder = embedder_of(settings.embeddings)
        return cls(
            source=StoreSource(store, namespace, settings, text_key, vector_search, embedder), **arguments
        )

    @classmethod
    def load(cls, path: FilePath, **arguments: Any) -> Self:
        """The retriever that `save` wrote. `arguments` replace the saved ones; give the models again."""
        embedder = embedder_of(arguments.get("embeddings"))
        source, arguments = retrieval.load(path, _FORMAT, DOCUMENTS, embedder, arguments)
        return cls(source=source, **arguments)

    def save(self, path: FilePath) -> None:
        """Write the index, its vectors and the arguments to one file, with no model and no pickle in it."""
        retrieval.save(path, self.source, self, _FORMAT)

    def add_documents(self, documents: Iterable[Document]) -> None:
        """Add to the retriever's own index, replacing by id. If `embeddings` fails, nothing is added."""
        steps.run(own_index(self.source).adding(documents))

    async def aadd_documents(self, documents: Iterable[Document]) -> None:
        """`add_documents`, without blocking the event loop."""
        await steps.arun(own_index(self.source).adding(documents))

    def upsert(self, items: Sequence[Document], /, **kwargs: Any) -> UpsertResponse:
        """`add_documents` as LangChain's `index()` calls it. A document with no id is given one."""
        return steps.run(self._upserting(items, kwargs))

    async def aupsert(self, items: Sequence[Document], /, **kwargs: Any) -> UpsertResponse:
        return await steps.arun(self._upserting(items, kwargs))

    def delete(
        self, ids: Iterable[str] | None = None, *, filter: Filter = None, **kwargs: Any
    ) -> DeleteResponse:
        """Remove from the retriever's own index: by id or by `filter`. Given both, both must hold."""
        _refuse(kwargs, "delete takes ids and filter")
        if ids is None or filter is not None or isinstance(ids, str):
            return {"num_deleted": retrieval.removed(self.source, self, ids, filter), "num_failed": 0}
        held = [str(passage.id) for _, passage in own_index(self.source).items(ids)]
        count = retrieval.removed(self.source, self, held, None)
        return {"num_deleted": count, "num_failed": 0, "succeeded": held, "failed": []}

    def get(self, ids: Sequence[str], /, **kwargs: Any) -> list[Document]:
        """Copies of the documents with these ids, among those that the retriever's `filter` lets through."""
        _refuse(kwargs, "get takes ids")
        found = own_index(self.source).items(ids, self.filter)
        return [document.model_copy(update={"metadata": dict(document.metadata)}) for document, _ in found]

    # The base class hands on the callbacks alone, and a base retriever needs `configurable` too.
    def invoke(self, input: str, config: RunnableConfig | None = None, **kwargs: Any) -> list[Document]:
        return super().invoke(input, config, run_config=ensure_config(config), **kwargs)

    async def ainvoke(
        self, input: str, config: RunnableConfig | None = None, **kwargs: Any
    ) -> list[Document]:
        return await super().ainvoke(input, config, run_config=ensure_config(config), **kwargs)

    def _get_relevant_documents(
        self,
        query: str,
        *,
        run_manager: CallbackManagerForRetrieverRun,
        run_config: RunnableConfig | None = None,
        k: int | None = None,
        **kwargs: Any,
    ) -> list[Document]:
        call = Retrieval(self, DOCUMENTS, chat_function(self.llm, run_manager.get_child()), k)
        return steps.run(self._retrieving(call, query, run_config, run_manager.get_child(), kwargs))

    async def _aget_relevant_documents(
        self,
        query: str,
        *,
        run_manager: AsyncCallbackManagerForRetrieverRun,
        run_config: RunnableConfig | None = None,
        k: int | None = None,
        **kwargs: Any,
    ) -> list[Document]:
        call = Retrieval(self, DOCUMENTS, async_chat_function(self.llm, run_manager.get_child()), k)
        return await steps.arun(self._retrieving(call, query, run_config, run_manager.get_child(), kwargs))

    def _retrieving(
        self,
        call: Retrieval[Document],
        query: str,
        config: RunnableConfig | None,
        callbacks: BaseCallbackManager,
        kwargs: Mapping[str, Any],
    ) -> steps.Steps[list[Document]]:
        if self.source is not None:
            # A misspelt filter must not return everyone's documents.
            _refuse(kwargs.keys() - {"filter", VERBOSE}, "this retriever takes k and filter in a call")
            recalled = yield from call.recalling(
                self.source, query, self.narrowed_filter(kwargs.get("filter"))
            )
            return (yield from call.refining(recalled, query, Origin.RECALLED))
        base = self.base_retriever
        assert base is not None
        config = patch_config(config, callbacks=callbacks)
        check_arguments_arrive(base, config, kwargs)
        documents = yield from steps.call(base.invoke, base.ainvoke, query, config, **kwargs)
        return (yield from call.refining(DOCUMENTS.candidates(documents, self), query, Origin.WRAPPED))

    def _upserting(self, items: Sequence[Document], kwargs: Mapping[str, Any]) -> steps.Steps[UpsertResponse]:
        _refuse(kwargs, "upsert takes documents")
        named = [
            d if passage.id else d.model_copy(update={"id": str(uuid4())})
            for d, passage in DOCUMENTS.candidates(items, self)
        ]
        yield from own_index(self.source).adding(named)
        return {"succeeded": [str(document.id) for document in named], "failed": []}


def _refuse(unknown: Iterable[str], takes: str) -> None:
    if names := ", ".join(sorted(unknown)):
        raise TypeError(f"{takes}, not {names}")


def _rest_of(document: Document, text: str) -> dict[str, Any]:
    # The index holds only the head and tail of a text that is past the size limit.
    return {} if document.page_content == text else {"page_content": document.page_content}


def _rebuilt(rest: dict[str, Any], passage: Passage) -> Document:
    return Document(rest.get("page_content", passage.text), id=passage.id, metadata=passage.metadata)


_FORMAT = ItemFormat[Document]("LangChain", _rest_of, _rebuilt)
