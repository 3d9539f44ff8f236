"""The events that LlamaIndex's own rerankers emit, for tracing tools."""

from collections.abc import Iterator
from contextlib import contextmanager

from llama_index.core.callbacks import CallbackManager, CBEventType, EventPayload
from llama_index.core.instrumentation import get_dispatcher  # type: ignore[attr-defined]
from llama_index.core.instrumentation.events.rerank import ReRankEndEvent, ReRankStartEvent
from llama_index.core.llms import LLM
from llama_index.core.schema import NodeWithScore, QueryBundle

dispatcher = get_dispatcher(__name__)


@contextmanager
def rerank_events(
    callbacks: CallbackManager,
    nodes: list[NodeWithScore],
    query: QueryBundle | None,
    top_n: int | None,
    llm: LLM | None,
) -> Iterator[list[NodeWithScore]]:
    """Yields a list, to be filled with the result that the closing events report."""
    # Not llm.metadata, which raises for a model that the client does not know.
    model_name = "none" if llm is None else str(getattr(llm, "model", None) or type(llm).__name__)
    top_n = top_n or len(nodes)
    dispatcher.event(ReRankStartEvent(query=query, nodes=nodes, top_n=top_n, model_name=model_name))
    payload: dict[str, object] = {
        EventPayload.NODES: nodes,
        EventPayload.MODEL_NAME: model_name,
        EventPayload.QUERY_STR: query.query_str if query else "",
        EventPayload.TOP_K: top_n,
    }
    result: list[NodeWithScore] = []
    with callbacks.event(CBEventType.RERANKING, payload=payload) as event:
        yield result
        event.on_end(payload={EventPayload.NODES: result})
    dispatcher.event(ReRankEndEvent(nodes=result))
