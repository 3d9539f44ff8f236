"""The rerank and the budget as a LlamaIndex node postprocessor."""

from collections.abc import Callable
from typing import Any

from llama_index.core.callbacks import CallbackManager
from llama_index.core.llms import LLM
from llama_index.core.postprocessor.types import BaseNodePostprocessor
from llama_index.core.prompts import BasePromptTemplate
from llama_index.core.schema import NodeWithScore, QueryBundle
from pydantic import BaseModel, Field, InstanceOf, field_validator
from pydantic.json_schema import SkipJsonSchema

from ..pipeline.refine import Origin, Refinement
from ..pipeline.settings import Settings
from ..prompting.turn import prompt_tokens
from .chat import async_chat_function, chat_function
from .events import rerank_events
from .nodes import NODES, nothing_found_node
from .scorers import scoring_model


class ContextPostprocessor(Settings, BaseNodePostprocessor):
    """Keeps what answers the query, within `budget` tokens for all that the model reads of the nodes.

    It needs no model. An `llm` reranks the first `max_candidates` nodes, and a `scorer` (embeddings or a
    reranker) helps to choose the sentences. If either fails, the query goes on without it, and the metadata
    says why. Each result is a copy with its input's id, metadata and relationships, and `ctx_spans` says
    what it kept. `to_dict()` leaves out `llm`, `scorer`, `count_tokens` and `template`: give them to
    `from_dict` again.
    """

    # Excluded from `to_dict()`, since an LLM's fields hold its API key.
    llm: SkipJsonSchema[InstanceOf[LLM] | None] = Field(default=None, exclude=True, repr=False)
    """`None` skips the rerank. The global `Settings.llm` is never used."""
    template: SkipJsonSchema[InstanceOf[BasePromptTemplate] | None] = Field(
        default=None, exclude=True, repr=False
    )
    """The engine's `text_qa_template`. With it, `budget` covers the whole prompt and not the nodes alone."""
    note_if_empty: bool = False
    """Return a node that says "nothing was found" in place of none, for which an engine calls no model."""
    # As inherited, but left out of the JSON schema, which cannot describe it.
    callback_manager: SkipJsonSchema[CallbackManager] = Field(default_factory=CallbackManager, exclude=True)

    @field_validator("scorer")
    @classmethod
    def _of_this_framework(cls, scorer: object) -> object:
        scoring_model(scorer)
        return scorer

    @field_validator("template")
    @classmethod
    def _shows_the_nodes(cls, template: BasePromptTemplate | None) -> BasePromptTemplate | None:
        if template and "context_str" not in [
            *template.template_vars,
            *(template.template_var_mappings or ()),
        ]:
            raise ValueError("must be the engine's text_qa_template, which has the variable context_str")
        return template

    @classmethod
    def class_name(cls) -> str:
        return "ContextPostprocessor"

    def _postprocess_nodes(
        self, nodes: list[NodeWithScore], query_bundle: QueryBundle | None = None
    ) -> list[NodeWithScore]:
        refinement = self._refinement(nodes, query_bundle)
        with rerank_events(self.callback_manager, nodes, query_bundle, self.top_n, self.llm) as result:
            result += refinement.run(chat_function(self.llm))
        return result or self._instead_of_nothing(refinement)

    async def _apostprocess_nodes(
        self, nodes: list[NodeWithScore], query_bundle: QueryBundle | None = None
    ) -> list[NodeWithScore]:
        refinement = self._refinement(nodes, query_bundle)
        with rerank_events(self.callback_manager, nodes, query_bundle, self.top_n, self.llm) as result:
            result += await refinement.arun(async_chat_function(self.llm))
        return result or self._instead_of_nothing(refinement)

    def _refinement(self, nodes: list[NodeWithScore], query: QueryBundle | None) -> Refinement[NodeWithScore]:
        text = query.query_str if query else ""
        candidates = NODES.candidates(nodes, self)
        return Refinement(candidates, text, self, NODES, Origin.GIVEN, self.top_n, self._prompt_size(text))

    def _prompt_size(self, query: str) -> Callable[[list[str]], int] | None:
        if (template := self.template) is None:
            return None

        def size(shown: list[str]) -> int:
            # As a synthesizer joins its nodes.
            context = "\n\n".join(text.strip() for text in shown if text.strip())
            messages = template.format_messages(context_str=context, query_str=query)
            # With the speaker's name, which stands in for the tokens that a chat format adds to a message.
            return prompt_tokens(list(map(str, messages)), self.count_tokens)

        return size

    def _instead_of_nothing(self, refinement: Refinement[NodeWithScore]) -> list[NodeWithScore]:
        return [nothing_found_node(str(refinement.degradation))] if self.note_if_empty else []

    # LlamaIndex's own pickling deletes a field that it cannot pickle from the live object.
    def __getstate__(self) -> dict[str, Any]:
        return BaseModel.__getstate__(self)
