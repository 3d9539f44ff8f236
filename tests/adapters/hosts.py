"""Both frameworks behind the same few verbs, so that one suite can hold each to the contract."""

import asyncio
from typing import NamedTuple

from langchain_core.documents import Document
from langchain_core.messages import convert_to_messages
from langchain_core.runnables import RunnableLambda
from llama_index.core.base.base_retriever import BaseRetriever
from llama_index.core.llms import ChatMessage
from llama_index.core.schema import MetadataMode, NodeWithScore, TextNode

from ctx_integrations import langchain, llamaindex
from tests.support.fakes import FakeChatModel, FakeLLM


class Seen(NamedTuple):
    id: str
    text: str
    score: float | None
    metadata: dict
    shown: str  # All that the model reads of it.


class Host:
    def __init__(self, use_async):
        self.use_async = use_async

    def items(self, *texts, scores=None):
        """With the ids a, b, c and so on."""
        scores = scores or [None] * len(texts)
        return [
            self.item(t, chr(ord("a") + i), s) for i, (t, s) in enumerate(zip(texts, scores, strict=True))
        ]

    def compress(self, items, query, **arguments):
        return self.call(self.compressor(**arguments), items, query)

    def recall(self, items, query, **arguments):
        return self.call(self.indexed(items, **arguments), query)

    def wrap(self, items, query, **arguments):
        return self.call(self.retriever(base_retriever=self.fixed(items), **arguments), query)

    def call(self, component, *arguments):
        return [self.see(item) for item in self.raw(component, *arguments)]

    def raw(self, component, *arguments):
        sync, asynchronous = self.methods(component)
        return asyncio.run(asynchronous(*arguments)) if self.use_async else sync(*arguments)


class LangChain(Host):
    compressor = langchain.ContextCompressor
    retriever = langchain.ContextRetriever
    indexed = langchain.ContextRetriever.from_documents
    model = FakeChatModel

    def item(self, text, id, upstream=None, **metadata):
        scored = {} if upstream is None else {"relevance_score": upstream}
        return Document(text, id=id, metadata=metadata | scored)

    def see(self, document):
        text, metadata = document.page_content, document.metadata
        return Seen(document.id, text, metadata.get("relevance_score"), metadata, text)

    def fixed(self, items):
        return RunnableLambda(lambda query: items() if callable(items) else items)

    def methods(self, component):
        if isinstance(component, self.compressor):
            return component.compress_documents, component.acompress_documents
        return component.invoke, component.ainvoke

    def writers(self, retriever):
        return retriever.add_documents, retriever.delete

    def query_from(self, *turns):
        return langchain.query_from(convert_to_messages(turns))


class FixedRetriever(BaseRetriever):
    def __init__(self, nodes):
        super().__init__()
        self.nodes = nodes

    def _retrieve(self, query_bundle):
        return self.nodes() if callable(self.nodes) else self.nodes


class LlamaIndex(Host):
    compressor = llamaindex.ContextPostprocessor
    retriever = llamaindex.ContextRetriever
    indexed = llamaindex.ContextRetriever.from_nodes
    model = FakeLLM
    fixed = FixedRetriever

    def item(self, text, id, upstream=None, **metadata):
        return NodeWithScore(node=TextNode(text=text, id_=id, metadata=metadata), score=upstream)

    def see(self, node):
        return Seen(
            node.node_id, node.get_content(), node.score, node.metadata, node.get_content(MetadataMode.LLM)
        )

    def methods(self, component):
        if isinstance(component, self.compressor):
            return (
                lambda nodes, query: component.postprocess_nodes(nodes, query_str=query),
                lambda nodes, query: component.apostprocess_nodes(nodes, query_str=query),
            )
        return component.retrieve, component.aretrieve

    def writers(self, retriever):
        return retriever.insert_nodes, retriever.delete_nodes

    def query_from(self, *turns):
        return llamaindex.query_from([ChatMessage(role=role, content=text) for role, text in turns])


def ids(seen):
    return "".join(one.id for one in seen)


def filler(topic, sentences=40):
    """Prose with no two sentences alike, and none about anything that the tests ask."""
    places = ["north", "harbour", "valley", "market", "bridge", "garden", "station"]
    return " ".join(
        f"Survey {number} of the {topic} counted {number * 37 % 101} visitors near the {places[number % 7]}."
        for number in range(sentences)
    )
