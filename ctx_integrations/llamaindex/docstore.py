"""A LlamaIndex docstore as the source of a retriever. It is read afresh at each call, and never written."""

import logging
from collections.abc import Mapping
from typing import Any

from llama_index.core.constants import DATA_KEY
from llama_index.core.schema import BaseNode, NodeWithScore
from llama_index.core.storage.docstore import BaseDocumentStore
from llama_index.core.storage.docstore.keyval_docstore import KVDocumentStore
from llama_index.core.storage.docstore.utils import json_to_doc

from ..memory.embedding import Embedder
from ..pipeline.candidates import Candidate
from ..pipeline.mirror import Mirror, MirrorReading, Screen
from ..pipeline.settings import Settings
from ..pipeline.sources import Search
from ..pipeline.steps import Steps
from .nodes import NODES
from .private_names import stored_nodes

logger = logging.getLogger(__name__)

Record = BaseNode | dict[str, Any]
"""A node, or its stored form."""


class DocstoreSource:
    # A default, since a released pickle lacks it.
    _warned_of_empty = False

    def __init__(self, docstore: BaseDocumentStore, settings: Settings, embedder: Embedder | None) -> None:
        if not isinstance(docstore, BaseDocumentStore):
            raise TypeError(f"docstore must be a LlamaIndex docstore, not {type(docstore).__name__}")
        self.docstore = docstore
        self._mirror = Mirror(_node, settings, NODES, Screen(), embedder)

    def recalling(self, search: Search) -> Steps[list[Candidate[NodeWithScore]]]:
        records = records_in(self.docstore)
        if not records and not self._warned_of_empty:
            self._warned_of_empty = True
            logger.warning(
                "The docstore is empty, so nothing can be recalled. An index whose vector store holds the "
                "text leaves it empty: build that index with store_nodes_override=True, or wrap its "
                "retriever with ContextRetriever(base_retriever=…)."
            )
        return (yield from MirrorReading(self._mirror, records).recalling(search))


def records_in(docstore: BaseDocumentStore) -> Mapping[str, Record]:
    """It blocks, since a docstore has no async way to list its nodes."""
    # `docs` parses every node at every call. The stored form is enough to see that one has not changed.
    if isinstance(docstore, KVDocumentStore) and type(docstore).docs is KVDocumentStore.docs:
        return stored_nodes(docstore)
    return dict(docstore.docs)


def metadata_in(record: Record) -> Mapping[str, Any]:
    return (record[DATA_KEY].get("metadata") or {}) if isinstance(record, dict) else record.metadata


def node_in(record: Record) -> BaseNode:
    return json_to_doc(record) if isinstance(record, dict) else record


def _node(_: str, record: Record) -> NodeWithScore:
    return NodeWithScore(node=node_in(record))
