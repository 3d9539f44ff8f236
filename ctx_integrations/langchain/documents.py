"""LangChain documents to passages and back."""

from typing import Any

from langchain_core.documents import Document

from ..passage import Passage
from ..pipeline.candidates import Conversion
from ..pipeline.settings import MetadataKeys
from .scorers import scoring_model


def _read(document: Document, keys: MetadataKeys) -> Passage:
    if not isinstance(document, Document):
        raise TypeError(f"documents must hold Document objects, not {type(document).__name__}")
    return keys.passage(document.page_content, document.id, document.metadata)


def _write(document: Document, text: str, metadata: dict[str, Any], score: float | None) -> Document:
    if score is not None:
        metadata = {**metadata, "relevance_score": score}
    return document.model_copy(update={"page_content": text, "metadata": metadata})


def _frame(document: Document, text: str) -> str:
    return text


def _start(document: Document) -> object:
    return document.metadata.get("start_index")


DOCUMENTS = Conversion[Document](_read, _write, _frame, _start, scoring_model)
