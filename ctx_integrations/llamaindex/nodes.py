"""LlamaIndex nodes to passages and back."""

from copy import deepcopy
from typing import Any

from llama_index.core.schema import BaseNode, ImageNode, MetadataMode, NodeWithScore, TextNode

from ..passage import Passage
from ..pipeline.candidates import NOTE_PREFIX, Conversion
from ..pipeline.settings import MetadataKeys
from ..prompting.turn import NOTHING_FOUND
from .scorers import scoring_model


def with_score(node: BaseNode | NodeWithScore) -> NodeWithScore:
    if not isinstance(node, BaseNode | NodeWithScore):
        raise TypeError(f"nodes must hold LlamaIndex nodes or documents, not {type(node).__name__}")
    return node if isinstance(node, NodeWithScore) else NodeWithScore(node=node)


def nothing_found_node(degradation: str) -> NodeWithScore:
    """Stands in for an empty result, so that an engine still calls its model."""
    notes = {"ctx_nothing_found": True, "ctx_degradation": degradation}
    return _write(NodeWithScore(node=TextNode(text=NOTHING_FOUND)), NOTHING_FOUND, notes, None)


def _read(scored: NodeWithScore, keys: MetadataKeys) -> Passage:
    if not isinstance(scored, NodeWithScore):
        raise TypeError(f"nodes must hold NodeWithScore objects, not {type(scored).__name__}")
    node = scored.node
    return keys.passage(node.get_content(MetadataMode.NONE), node.node_id, node.metadata, scored.score)


def _write(scored: NodeWithScore, text: str, metadata: dict[str, Any], score: float | None) -> NodeWithScore:
    node = scored.node
    notes = [key for key in metadata if key.startswith(NOTE_PREFIX)]
    copy = node.model_copy(
        update={
            "metadata": metadata,
            "excluded_llm_metadata_keys": _union(node.excluded_llm_metadata_keys, notes),
            "excluded_embed_metadata_keys": _union(node.excluded_embed_metadata_keys, notes),
            "relationships": deepcopy(node.relationships),
        }
    )
    if text != node.get_content(MetadataMode.NONE):
        copy.set_content(text)
        _forget_old_text(copy)
    return NodeWithScore(node=copy, score=scored.score if score is None else score)


def _union(keys: list[str], more: list[str]) -> list[str]:
    return list(dict.fromkeys(keys + more))


def _forget_old_text(node: BaseNode) -> None:
    if isinstance(node, TextNode):
        node.start_char_idx = node.end_char_idx = None
    # An image node's own embedding is that of the image.
    if isinstance(node, ImageNode):
        node.text_embedding = None
    else:
        node.embedding = None


def _frame(scored: NodeWithScore, text: str) -> str:
    node = scored.node
    if text != node.get_content(MetadataMode.NONE):
        node = node.model_copy()
        node.set_content(text)
    return node.get_content(MetadataMode.LLM)


def _start(scored: NodeWithScore) -> object:
    return getattr(scored.node, "start_char_idx", None)


NODES = Conversion[NodeWithScore](_read, _write, _frame, _start, scoring_model)
