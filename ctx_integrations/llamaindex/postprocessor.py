"""The rerank and the budget as a LlamaIndex node postprocessor."""

from typing import Any

from llama_index.core.llms import LLM
from llama_index.core.postprocessor.types import BaseNodePostprocessor
from llama_index.core.schema import NodeWithScore, QueryBundle
from pydantic import BaseModel, Field, InstanceOf

from ..pipeline.refine import Origin, Refinement
from ..pipeline.settings import Settings
from .chat import async_chat_function, chat_function
from .events import rerank_events
from .nodes import NODES


class ContextPostprocessor(Settings, BaseNodePostprocessor):
    """Keeps what answers the query, within `budget` tokens for all that the model reads of the nodes.

    With an `llm`, the first `max_candidates` are reranked first. If that fails they keep their order, and
    the metadata key `ctx_degradation` says why. Each output is a copy with its input's id, metadata and
    relationships. `to_dict()` leaves out `llm` and `count_tokens`: give them to `from_dict` again.
    """

    # Excluded from `to_dict()`, since an LLM's fields hold its API key.
    llm: InstanceOf[LLM] | None = Field(default=None, exclude=True, repr=False)
    """`None` skips the rerank. The global `Settings.llm` is never used."""

    @classmethod
    def class_name(cls) -> str:
        return "ContextPostprocessor"

    def _postprocess_nodes(
        self, nodes: list[NodeWithScore], query_bundle: QueryBundle | None = None
    ) -> list[NodeWithScore]:
        with rerank_events(self.callback_manager, nodes, query_bundle, self.top_n, self.llm) as result:
            result += self._refinement(nodes, query_bundle).run(chat_function(self.llm))
        return result

    async def _apostprocess_nodes(
        self, nodes: list[NodeWithScore], query_bundle: QueryBundle | None = None
    ) -> list[NodeWithScore]:
        with rerank_events(self.callback_manager, nodes, query_bundle, self.top_n, self.llm) as result:
            result += await self._refinement(nodes, query_bundle).arun(async_chat_function(self.llm))
        return result

    def _refinement(self, nodes: list[NodeWithScore], query: QueryBundle | None) -> Refinement[NodeWithScore]:
        text = query.query_str if query else ""
        return Refinement(NODES.candidates(nodes, self), text, self, NODES, Origin.GIVEN, self.top_n)

    # LlamaIndex's own pickling deletes a field that it cannot pickle from the live object.
    def __getstate__(self) -> dict[str, Any]:
        return BaseModel.__getstate__(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        BaseModel.__setstate__(self, state)
