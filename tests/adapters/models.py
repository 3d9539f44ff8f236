"""Scoring models on the frameworks' real base classes. All know that an oven is a kiln, and nothing else."""

import asyncio
import re
from typing import Any

from langchain_core.documents import BaseDocumentCompressor, Document
from langchain_core.embeddings import Embeddings
from llama_index.core.base.embeddings.base import BaseEmbedding
from llama_index.core.postprocessor.types import BaseNodePostprocessor
from pydantic import Field

KEY = "dummy-secret-key"


def vector(text):
    return [1.0, 0.0] if re.search("kiln|oven", text) else [0.0, 1.0] if "football" in text else [0.1, -1.0]


def meaning(query, texts):
    """1 for a text on the query's topic, and at most 0.1 for any other."""
    return [sum(a * b for a, b in zip(vector(query), vector(text), strict=True)) for text in texts]


def best(query, texts, top_n):
    return sorted(enumerate(meaning(query, texts)), key=lambda pair: -pair[1])[:top_n]


class CrossEncoder:
    def __init__(self):
        self.calls = []

    def predict(self, pairs, show_progress_bar=True):
        self.calls.append("sync")
        assert not show_progress_bar
        return [meaning(query, [text])[0] for query, text in pairs]

    def __call__(self, features, labels):
        raise AssertionError("a torch module is callable, but is no scorer function")


class SyncEmbeddings(Embeddings):
    def __init__(self):
        self.calls, self.api_key = [], KEY

    def embed_query(self, text):
        self.calls.append("sync query")
        return vector(text)

    def embed_documents(self, texts):
        self.calls.append("sync")
        return list(map(vector, texts))


class AsyncEmbeddings(SyncEmbeddings):
    async def aembed_query(self, text):
        self.calls.append("async query")
        return vector(text)

    async def aembed_documents(self, texts):
        self.calls.append("async")
        # As a real client does, to look its host up.
        return await asyncio.to_thread(list, map(vector, texts))


class Reranker(BaseDocumentCompressor):
    """As the hosted ones do, it returns copies of the best three, with a `relevance_score`."""

    top_n: int = 3
    api_key: str = KEY
    calls: list[str] = Field(default_factory=list)

    def compress_documents(self, documents, query, callbacks=None):
        self.calls.append("sync")
        return self._best(documents, query)

    async def acompress_documents(self, documents, query, callbacks=None):
        self.calls.append("async")
        return self._best(documents, query)

    def _best(self, documents, query):
        texts = [document.page_content for document in documents]
        ranked = best(query, texts, self.top_n)
        return [Document(texts[place], metadata={"relevance_score": score}) for place, score in ranked]


class SyncEmbedding(BaseEmbedding):
    api_key: str = KEY
    calls: Any = Field(default_factory=list)

    def _get_query_embedding(self, query):
        self.calls.append("sync query")
        return vector(query)

    async def _aget_query_embedding(self, query):
        self.calls.append("async query")
        return vector(query)

    def _get_text_embedding(self, text):
        self.calls.append("sync")
        return vector(text)


class AsyncEmbedding(SyncEmbedding):
    async def _aget_text_embedding(self, text):
        self.calls.append("async")
        return vector(text)


class NodeReranker(BaseNodePostprocessor):
    top_n: int = 2
    api_key: str = KEY
    calls: Any = Field(default_factory=list)

    def _postprocess_nodes(self, nodes, query_bundle=None):
        self.calls.append("sync")
        return self._best(nodes, query_bundle.query_str)

    async def _apostprocess_nodes(self, nodes, query_bundle=None):
        self.calls.append("async")
        return self._best(nodes, query_bundle.query_str)

    def _best(self, nodes, query):
        ranked = best(query, [node.text for node in nodes], self.top_n)
        return [nodes[place].model_copy(update={"score": score}) for place, score in ranked]
