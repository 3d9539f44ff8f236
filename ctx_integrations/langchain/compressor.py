"""The rerank and the budget as a LangChain document compressor."""

from collections.abc import Sequence

from langchain_core.callbacks import Callbacks
from langchain_core.documents import BaseDocumentCompressor, Document
from pydantic import ConfigDict, Field, field_validator
from pydantic.json_schema import SkipJsonSchema

from ..pipeline.refine import Origin, Refinement
from ..pipeline.settings import Settings
from .chat import Model, async_chat_function, chat_function
from .documents import DOCUMENTS
from .scorers import scoring_model


class ContextCompressor(Settings, BaseDocumentCompressor):
    """Keeps what answers the query, within `budget` tokens for all documents together.

    It needs no model. An `llm` reranks the first `max_candidates` documents, and a `scorer` (embeddings or a
    reranker) helps to choose the sentences. If either fails, the query goes on without it, and the metadata
    says why. Each result is a copy with its input's id and metadata, and `ctx_spans` says what it kept.
    """

    model_config = ConfigDict(arbitrary_types_allowed=True)

    llm: SkipJsonSchema[Model | None] = Field(default=None, exclude=True, repr=False)
    """A chat model, bare or wrapped. `None` skips the rerank."""

    @field_validator("scorer")
    @classmethod
    def _of_this_framework(cls, scorer: object) -> object:
        scoring_model(scorer)
        return scorer

    def compress_documents(
        self, documents: Sequence[Document], query: str, callbacks: Callbacks | None = None
    ) -> list[Document]:
        return self._refinement(documents, query).run(chat_function(self.llm, callbacks))

    async def acompress_documents(
        self, documents: Sequence[Document], query: str, callbacks: Callbacks | None = None
    ) -> list[Document]:
        return await self._refinement(documents, query).arun(async_chat_function(self.llm, callbacks))

    def _refinement(self, documents: Sequence[Document], query: str) -> Refinement[Document]:
        candidates = DOCUMENTS.candidates(documents, self)
        return Refinement(candidates, query, self, DOCUMENTS, Origin.GIVEN, self.top_n)
