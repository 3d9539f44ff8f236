"""What the adapter needs of LlamaIndex, and can get only through a private name.

A release of LlamaIndex may rename any of these, so each has a test in tests/adapters/test_private_names.py.
The underscored methods that LlamaIndex asks a subclass to write, such as `_retrieve`, are not private.
One name cannot stand here: `HistoryAgent` overrides `_get_llm_response`.
"""

from typing import Any

from llama_index.core.base.embeddings.base import BaseEmbedding
from llama_index.core.postprocessor.types import BaseNodePostprocessor
from llama_index.core.prompts import BasePromptTemplate
from llama_index.core.storage.docstore.keyval_docstore import KVDocumentStore

from ..pipeline.scorers import overrides


def embeds_texts_async(model: BaseEmbedding) -> bool:
    """Whether the model has an async client. The inherited async methods block the event loop."""
    names = ("aget_text_embedding_batch", "_aget_text_embeddings", "_aget_text_embedding")
    return overrides(model, BaseEmbedding, *names)


def postprocesses_async(reranker: BaseNodePostprocessor) -> bool:
    """Whether the postprocessor has an async client. The inherited method runs the sync one on a thread."""
    return overrides(reranker, BaseNodePostprocessor, "apostprocess_nodes", "_apostprocess_nodes")


def mapped_variables(template: BasePromptTemplate, values: dict[str, Any]) -> dict[str, Any]:
    """The values after the template's `function_mappings` and `template_var_mappings`."""
    return template._map_all_vars(values)


def stored_nodes(docstore: KVDocumentStore) -> dict[str, dict[str, Any]]:
    """Each node in its stored form, by id."""
    return dict(docstore._kvstore.get_all(collection=docstore._node_collection))
