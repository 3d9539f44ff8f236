"""What both retrievers share: their own arguments, and one call's way from a source to the results."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Generic

from pydantic import Field, field_validator

from ..memory.embedding import Embedder
from ..memory.filters import Filter, check_filter, narrowed
from ..memory.saving import FilePath
from .candidates import Candidate, Conversion, T
from .embeddings import AnyEmbeddings
from .refine import Origin, Refinement
from .settings import Budget, Count, Settings
from .sources import IndexSource, ItemFormat, Search, Source, own_index
from .steps import Steps, call


class RetrieverSettings(Settings):
    """A retriever's arguments, but for its `llm` and where its candidates come from."""

    budget: Budget | None = None
    k: Count = 5
    """How many to recall, and to return unless `top_n` is set."""
    filter: Filter = None
    """Conditions on metadata that hold in every call. A plain value means equal."""
    embeddings: AnyEmbeddings = Field(default=None, exclude=True, repr=False, frozen=True)
    """An embedding model, with which recall finds by meaning as well as by words."""

    @field_validator("filter")
    @classmethod
    def _well_formed(cls, filter: Filter) -> Filter:
        try:
            check_filter(filter)
        except TypeError as error:
            raise ValueError(str(error)) from error
        return filter

    @staticmethod
    def among(arguments: Mapping[str, Any]) -> "RetrieverSettings":
        """The settings among a retriever's arguments, for a source that is built before the retriever."""
        known = RetrieverSettings.model_fields
        return RetrieverSettings(**{name: value for name, value in arguments.items() if name in known})

    def counts(self, k: int | None, *, reranks: bool) -> tuple[int, int]:
        """How many to recall and how many to return, given a call's own `k`."""
        if k is not None:
            k = RetrieverSettings(k=k).k
        kept = k or self.top_n or self.k
        return max(k or self.k, kept, self.max_candidates if reranks else 0), kept

    def narrowed_filter(self, filter: Filter) -> Filter:
        """The retriever's filter and a call's together. A call cannot lift the retriever's."""
        return narrowed(self.filter, filter)

    def check_origin(self, base_retriever: object, source: object, constructor: str) -> None:
        if (base_retriever is None) == (source is None):
            raise ValueError(f"give base_retriever, or use ContextRetriever.{constructor}, and not both")
        if base_retriever is not None and self.filter is not None:
            raise ValueError("filter is for a retriever's own index: set it on base_retriever instead")
        if base_retriever is not None and self.embeddings is not None:
            raise ValueError(
                "embeddings is for a retriever's own index: to judge what base_retriever returns, "
                "give the model as scorer"
            )


@dataclass(frozen=True)
class Retrieval(Generic[T]):
    """One call. `chat` is the reranking model's function, sync or async as the call is, or `None`."""

    settings: RetrieverSettings
    conversion: Conversion[T]
    chat: Any
    k: int | None = None

    @property
    def counts(self) -> tuple[int, int]:
        """How many to recall and how many to return."""
        return self.settings.counts(self.k, reranks=self.chat is not None)

    def recalling(self, source: Source[T], query: str, filter: Filter) -> Steps[list[Candidate[T]]]:
        return (yield from source.recalling(Search(query, self.counts[0], filter, self.settings)))

    def refining(self, candidates: Iterable[Candidate[T]], query: str, origin: Origin) -> Steps[list[T]]:
        refinement = Refinement(candidates, query, self.settings, self.conversion, origin, self.counts[1])
        return (yield from call(refinement.run, refinement.arun, self.chat))


def removed(
    source: Source[Any] | None, settings: RetrieverSettings, ids: Iterable[str] | None, filter: Filter
) -> int:
    """Removes from a retriever's own index by id, by filter, or by both, and says how many."""
    index = own_index(source)
    check_filter(filter)
    if ids is None and not filter:
        raise ValueError("give ids, or a filter that is not empty")
    return index.remove(ids, settings.narrowed_filter(filter) if filter else None)


def save(
    path: FilePath, source: Source[T] | None, settings: RetrieverSettings, format: ItemFormat[T]
) -> None:
    if not isinstance(source, IndexSource):
        raise TypeError(
            "this retriever has no index of its own to save: save the store or retriever it reads"
        )
    # A dump leaves out the models and the counter.
    source.save(path, format, settings.model_dump(include=set(RetrieverSettings.model_fields)))


def load(
    path: FilePath,
    format: ItemFormat[T],
    conversion: Conversion[T],
    embedder: Embedder | None,
    arguments: Mapping[str, Any],
) -> tuple[IndexSource[T], dict[str, Any]]:
    """The source that `save` wrote, and the retriever's arguments: those saved, replaced by those given."""

    def settings_from(saved: dict[str, Any]) -> RetrieverSettings:
        settings = RetrieverSettings.among(saved | dict(arguments))
        fixed = [name for name, field in RetrieverSettings.model_fields.items() if field.frozen]
        now = settings.model_dump(include=set(fixed))
        if changed := [name for name in now if name in saved and now[name] != saved[name]]:
            raise ValueError(f"{', '.join(changed)} cannot be changed by load: the index was built with it")
        return settings

    source, settings = IndexSource.load(path, format, conversion, embedder, settings_from)
    return source, dict(arguments) | dict(settings)
