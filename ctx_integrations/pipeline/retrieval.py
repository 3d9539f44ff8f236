"""The arguments that a retriever takes on top of the shared ones: how many to recall, and from what."""

from collections.abc import Mapping
from typing import Any

from ..memory.filters import Filter, check_filter
from .settings import Budget, Count, Settings


class RetrieverSettings(Settings):
    """A retriever's arguments, but for its `llm` and where its candidates come from."""

    budget: Budget | None = None
    k: Count = 5
    """How many to recall, and to return unless `top_n` is set."""
    filter: Filter = None
    """Metadata values that must all be equal, in every call."""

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
        check_filter(filter)
        if not (self.filter and filter):
            return self.filter or filter
        if clashes := [key for key, value in self.filter.items() if filter.get(key, value) != value]:
            raise ValueError(f"filter contradicts the retriever's own filter on {clashes}")
        return {**filter, **self.filter}

    def check_origin(self, base_retriever: object, source: object, constructor: str) -> None:
        if (base_retriever is None) == (source is None):
            raise ValueError(f"give base_retriever, or use ContextRetriever.{constructor}, and not both")
        if base_retriever is not None and self.filter is not None:
            raise ValueError("filter is for a retriever's own index: set it on base_retriever instead")
