"""Recall, rerank and the budget as a LangChain retriever."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

from langchain_core.callbacks import AsyncCallbackManagerForRetrieverRun, CallbackManagerForRetrieverRun
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import Runnable, RunnableConfig, ensure_config, patch_config
from pydantic import ConfigDict, Field, InstanceOf, model_validator

from ..memory.filters import Filter
from ..pipeline.refine import Origin, Refinement
from ..pipeline.retrieval import RetrieverSettings
from ..pipeline.sources import IndexSource, Source, own_index
from .chat import Model, async_chat_function, chat_function
from .documents import DOCUMENTS
from .lost_arguments import VERBOSE, check_arguments_arrive
from .store import TEXT_KEYS, StoreSource

if TYPE_CHECKING:
    from langgraph.store.base import BaseStore


class ContextRetriever(RetrieverSettings, BaseRetriever):
    """Recalls the best `k` documents, reranks them with an `llm`, and packs them into a `budget`.

    `from_documents` builds an index of its own. `ContextRetriever(base_retriever=…)` works on what that
    retriever returns, so raise its count above `k`. A call takes `k` and `filter`; a wrapper keeps `k`,
    and passes all other arguments and the config on.
    """

    model_config = ConfigDict(extra="forbid")

    base_retriever: Runnable[str, list[Document]] | None = None
    llm: Model | None = Field(default=None, exclude=True, repr=False)
    """A chat model, bare or wrapped. `None` skips the rerank."""
    # A field, so that it survives when `configurable_fields` rebuilds the retriever.
    source: InstanceOf[Source[Document]] | None = Field(default=None, exclude=True, repr=False)
    """Set by the `from_…` constructors."""

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        self.check_origin(self.base_retriever, self.source, "from_documents")
        return self

    @classmethod
    def from_documents(cls, documents: Iterable[Document], **arguments: Any) -> Self:
        """A retriever over an index in memory. A document replaces an earlier one with the same id."""
        return cls(source=IndexSource(documents, cls.among(arguments), DOCUMENTS), **arguments)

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
        the whole namespace. `None` means wherever the store has one.
        """
        source = StoreSource(store, namespace, cls.among(arguments), text_key, vector_search)
        return cls(source=source, **arguments)

    def add_documents(self, documents: Iterable[Document]) -> None:
        """Add to the index of `from_documents`, replacing by id."""
        own_index(self.source).add(documents)

    def delete(self, ids: Iterable[str]) -> None:
        """Remove from the index of `from_documents`."""
        own_index(self.source).remove(ids)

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
        count, top_n = self.counts(k, reranks=self.llm is not None)
        if self.source is not None:
            recalled = self.source.recall(query, count, filter=self._filter_in(kwargs), now=self.now)
            refinement = Refinement(recalled, query, self, DOCUMENTS, Origin.RECALLED, top_n)
        else:
            config = patch_config(run_config, callbacks=run_manager.get_child())
            refinement = self._wrapping(
                self._base_for(config, kwargs).invoke(query, config, **kwargs), query, top_n
            )
        return refinement.run(chat_function(self.llm, run_manager.get_child()))

    async def _aget_relevant_documents(
        self,
        query: str,
        *,
        run_manager: AsyncCallbackManagerForRetrieverRun,
        run_config: RunnableConfig | None = None,
        k: int | None = None,
        **kwargs: Any,
    ) -> list[Document]:
        count, top_n = self.counts(k, reranks=self.llm is not None)
        if self.source is not None:
            recalled = await self.source.arecall(query, count, filter=self._filter_in(kwargs), now=self.now)
            refinement = Refinement(recalled, query, self, DOCUMENTS, Origin.RECALLED, top_n)
        else:
            config = patch_config(run_config, callbacks=run_manager.get_child())
            documents = await self._base_for(config, kwargs).ainvoke(query, config, **kwargs)
            refinement = self._wrapping(documents, query, top_n)
        return await refinement.arun(async_chat_function(self.llm, run_manager.get_child()))

    def _wrapping(self, documents: list[Document], query: str, top_n: int) -> Refinement[Document]:
        return Refinement(
            DOCUMENTS.candidates(documents, self), query, self, DOCUMENTS, Origin.WRAPPED, top_n
        )

    def _filter_in(self, kwargs: Mapping[str, Any]) -> Filter:
        # A misspelt filter must not return everyone's documents.
        if unknown := sorted(kwargs.keys() - {"filter", VERBOSE}):
            raise TypeError(f"this retriever takes k and filter in a call, not {', '.join(unknown)}")
        return self.narrowed_filter(kwargs.get("filter"))

    def _base_for(self, config: RunnableConfig, kwargs: Mapping[str, Any]) -> Runnable[str, list[Document]]:
        assert self.base_retriever is not None
        check_arguments_arrive(self.base_retriever, config, kwargs)
        return self.base_retriever
