"""Embedding models of both frameworks that know a few synonyms, and record what they are asked."""

import asyncio
import time

from langchain_core.embeddings import Embeddings
from llama_index.core.base.embeddings.base import BaseEmbedding
from pydantic import Field

TOPICS = [("nurse", "job"), ("leeds", "porto", "live"), ("saab", "vehicle"), ("kiln", "oven")]
SECRET = "sk-not-a-real-key"


class Recorder:
    """`texts` and `queries` hold what was embedded, and `ways` whether by "sync" or "async" methods."""

    def __init__(self):
        self.texts, self.queries, self.ways = [], [], set()
        self.fails, self.delay = set(), 0.0

    def embedded(self, kind, texts, way):
        if kind in self.fails:
            raise ConnectionError(f"no {kind} today")
        getattr(self, kind).extend(texts)
        self.ways.add(way)
        return [[*(float(any(w in text.lower() for w in topic)) for topic in TOPICS), 0.1] for text in texts]

    def embed(self, kind, texts):
        time.sleep(self.delay)
        return self.embedded(kind, texts, "sync")

    async def aembed(self, kind, texts):
        await asyncio.sleep(self.delay)
        return self.embedded(kind, texts, "async")


class ChainEmbeddings(Embeddings):
    def __init__(self):
        self.seen, self.api_key = Recorder(), SECRET

    def embed_documents(self, texts):
        return self.seen.embed("texts", texts)

    def embed_query(self, text):
        return self.seen.embed("queries", [text])[0]

    async def aembed_documents(self, texts):
        return await self.seen.aembed("texts", texts)

    async def aembed_query(self, text):
        return (await self.seen.aembed("queries", [text]))[0]

    def __repr__(self):
        return self.api_key


class LlamaEmbedding(BaseEmbedding):
    seen: Recorder = Field(default_factory=Recorder, exclude=True)
    api_key: str = SECRET

    def _get_text_embedding(self, text):
        return self.seen.embed("texts", [text])[0]

    def _get_query_embedding(self, query):
        return self.seen.embed("queries", [query])[0]

    async def _aget_text_embedding(self, text):
        return (await self.seen.aembed("texts", [text]))[0]

    async def _aget_query_embedding(self, query):
        return (await self.seen.aembed("queries", [query]))[0]
