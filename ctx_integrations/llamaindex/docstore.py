"""A LlamaIndex docstore as the source of a retriever. It is read afresh at each call, and never written."""

import asyncio
from collections.abc import Mapping
from typing import Any

from llama_index.core.schema import BaseNode, NodeWithScore
from llama_index.core.storage.docstore import BaseDocumentStore
from llama_index.core.storage.docstore.keyval_docstore import KVDocumentStore
from llama_index.core.storage.docstore.utils import json_to_doc

from ..memory.filters import Filter
from ..passage import Time
from ..pipeline.candidates import Candidate
from ..pipeline.mirror import Mirror, Screen
from ..pipeline.settings import Settings
from .nodes import NODES

_Record = BaseNode | dict[str, Any]


class DocstoreSource:
    """`by_id` orders the nodes by id, since only some docstores keep the order in which they were added."""

    def __init__(self, docstore: BaseDocumentStore, settings: Settings, *, by_id: bool = False) -> None:
        if not isinstance(docstore, BaseDocumentStore):
            raise TypeError(f"docstore must be a LlamaIndex docstore, not {type(docstore).__name__}")
        self.docstore = docstore
        self._by_id = by_id
        self._mirror = Mirror(_node, settings, NODES, Screen())

    def recall(
        self, query: str, count: int, *, filter: Filter, now: Time | None
    ) -> list[Candidate[NodeWithScore]]:
        records = _records(self.docstore)
        if self._by_id:
            records = {id: records[id] for id in sorted(records)}
        return self._mirror.recall(records, query, count, filter=filter, now=now)

    async def arecall(
        self, query: str, count: int, *, filter: Filter, now: Time | None
    ) -> list[Candidate[NodeWithScore]]:
        # A docstore has no async way to list its nodes.
        return await asyncio.to_thread(self.recall, query, count, filter=filter, now=now)


def _records(docstore: BaseDocumentStore) -> Mapping[str, _Record]:
    # `docs` parses every node at every call. The stored form is enough to see that one has not changed.
    if isinstance(docstore, KVDocumentStore) and type(docstore).docs is KVDocumentStore.docs:
        return docstore._kvstore.get_all(collection=docstore._node_collection)
    return docstore.docs


def _node(_: str, record: _Record) -> NodeWithScore:
    return NodeWithScore(node=json_to_doc(record) if isinstance(record, dict) else record)
