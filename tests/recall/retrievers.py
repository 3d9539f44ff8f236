"""Both retrievers over each of their sources, with one way to write and ask."""

from langchain_core.documents import Document
from langgraph.store.memory import InMemoryStore
from llama_index.core.schema import TextNode
from llama_index.core.storage.docstore import SimpleDocumentStore

from ctx_integrations import langchain, llamaindex
from tests.recall.meaning import ChainEmbeddings, LlamaEmbedding


class Documents:
    retriever_class, model_class = langchain.ContextRetriever, ChainEmbeddings

    def __init__(self, **arguments):
        self.retriever = self.built(**arguments)

    def built(self, **arguments):
        return self.retriever_class.from_documents([], **arguments)

    def put(self, id, text, **metadata):
        self.retriever.add_documents([Document(text, id=id, metadata=metadata)])

    def delete(self, ids=None, **filter):
        self.retriever.delete(ids, **filter)

    def ask(self, query):
        return [(found.page_content, found.metadata) for found in self.retriever.invoke(query)]

    async def aask(self, query):
        return [(found.page_content, found.metadata) for found in await self.retriever.ainvoke(query)]

    def texts(self, query):
        return [text for text, _ in self.ask(query)]


class Store(Documents):
    def built(self, **arguments):
        self.store = InMemoryStore()
        return self.retriever_class.from_store(self.store, ("notes",), **arguments)

    def put(self, id, text, **metadata):
        self.store.put(("notes",), id, {"text": text, **metadata})

    def delete(self, ids):
        for id in ids:
            self.store.delete(("notes",), id)


class Nodes(Documents):
    retriever_class, model_class = llamaindex.ContextRetriever, LlamaEmbedding

    def built(self, **arguments):
        return self.retriever_class.from_nodes([], **arguments)

    def put(self, id, text, **metadata):
        self.retriever.insert_nodes([TextNode(text=text, id_=id, metadata=metadata)])

    def delete(self, ids=None, **filter):
        self.retriever.delete_nodes(ids, **filter)

    def ask(self, query):
        return [(found.text, found.metadata) for found in self.retriever.retrieve(query)]

    async def aask(self, query):
        return [(found.text, found.metadata) for found in await self.retriever.aretrieve(query)]


class Docstore(Nodes):
    def built(self, **arguments):
        self.store = SimpleDocumentStore()
        return self.retriever_class.from_docstore(self.store, **arguments)

    def put(self, id, text, **metadata):
        self.store.add_documents([TextNode(text=text, id_=id, metadata=metadata)])

    def delete(self, ids):
        for id in ids:
            self.store.delete_document(id)


OWN_INDEX, FOLLOWING = [Documents, Nodes], [Store, Docstore]
