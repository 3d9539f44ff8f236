"""The newest user turn. Retrieved text goes here, so that all before it stays in the provider's cache.

No retrieved text can pass for a label, or close the block that holds it.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..lexical.tokens import TokenCounter
from ..passage import Passage
from .tags import inert, join_blocks, tagged_block

NOTHING_FOUND = "The search found nothing relevant to this question."
_REFINE_REQUEST = (
    "The draft answers the question below from earlier context. Improve it with the context above, "
    "or repeat it if that adds nothing. Reply with the answer alone."
)

_DOCUMENT = "document"
_EXCERPT = "excerpt"
_CONTEXT = "context"
_SOURCE_KEYS = ("source", "file_path", "file_name", "url")
# These name a source. Its chunks may differ in the other labels.
_SOURCE_LABELS = ("source", "title")

_Labels = dict[str, object]


def render_turn(context: str, question: str) -> str:
    """The context block and then the question. An empty context says that nothing was found."""
    return join_blocks(tagged_block(_CONTEXT, context if context.strip() else NOTHING_FOUND), question)


def render_refining_turn(context: str, draft: str, question: str) -> str:
    """The turn that asks the model to improve its answer with more context."""
    return join_blocks(
        tagged_block(_CONTEXT, context), tagged_block("draft", draft), _REFINE_REQUEST, question
    )


def render_passages(passages: Iterable[Passage], *, tag: str = _DOCUMENT) -> str:
    """One block a passage, labelled with its source, page, title and time, or failing those its id."""
    return join_blocks(*(tagged_block(tag, inert(one.text, tag), _labels(one)) for one in passages))


def render_documents(passages: Iterable[Passage]) -> str:
    """One `<document>` a source, in the order of each source's best chunk.

    The chunks of a source share its label. Each is an `<excerpt>` with the labels that are its own, such as
    its page, so that the model does not read two chunks as one running text.
    """
    return join_blocks(*map(_document, _by_source(passages).values()))


def document_frames(passages: Sequence[Passage]) -> list[tuple[str, str]]:
    """About what `render_documents` puts before and after each text. A source's first chunk has its label."""
    frames, seen = [], set()
    groups = _by_source(passages)
    shared = {source: _shared_labels(chunks) for source, chunks in groups.items()}
    for place, passage in enumerate(passages):
        source = _source_of(passage, place)
        own = _without(_labels(passage), shared[source])
        frame = tagged_block(_EXCERPT, "\0", own) if len(groups[source]) > 1 else "\0"
        if source not in seen:
            frame = tagged_block(_DOCUMENT, frame, shared[source])
        seen.add(source)
        before, _, after = frame.rpartition("\0")
        frames.append((before, after))
    return frames


def prompt_tokens(messages: Sequence[str], count_tokens: TokenCounter) -> int:
    """The size of a prompt whose messages have these texts: counted one by one or as a whole, if more."""
    return max(sum(map(count_tokens, messages)), count_tokens(join_blocks(*messages)))


def _by_source(passages: Iterable[Passage]) -> dict[object, list[Passage]]:
    groups: dict[object, list[Passage]] = {}
    for place, passage in enumerate(passages):
        groups.setdefault(_source_of(passage, place), []).append(passage)
    return groups


def _source_of(passage: Passage, place: int) -> object:
    """What the chunks of one source have in common. A passage that names none stands alone."""
    labels = _labels(passage)
    return next(((name, str(labels[name])) for name in _SOURCE_LABELS if name in labels), place)


def _document(chunks: list[Passage]) -> str:
    shared = _shared_labels(chunks)
    texts = [inert(chunk.text, _DOCUMENT, _EXCERPT) for chunk in chunks]
    if len(chunks) > 1:
        own = [_without(_labels(chunk), shared) for chunk in chunks]
        texts = [tagged_block(_EXCERPT, text, labels) for text, labels in zip(texts, own, strict=True)]
    return tagged_block(_DOCUMENT, "\n".join(texts), shared)


def _shared_labels(chunks: Sequence[Passage]) -> _Labels:
    first, *others = map(_labels, chunks)
    return {name: value for name, value in first.items() if all(o.get(name) == value for o in others)}


def _without(labels: _Labels, shared: _Labels) -> _Labels:
    return {name: value for name, value in labels.items() if name not in shared}


def _labels(passage: Passage) -> _Labels:
    labels = {
        "source": _first(passage.metadata, _SOURCE_KEYS),
        "page": _page(passage.metadata),
        "title": passage.title,
        "updated": passage.updated_at,
    }
    if not labels["source"] and not labels["title"]:
        labels = {"id": passage.id, **labels}
    return {name: value for name, value in labels.items() if value not in (None, "")}


def _page(metadata: Mapping[str, Any]) -> object:
    """The page as a PDF viewer shows it."""
    page = _first(metadata, ("page_label", "page_number"))
    if page is not None:
        return _whole(page)
    page = _whole(metadata.get("page"))
    # LangChain's PDF loaders count from 0, and all write `total_pages`. Any other `page` is the user's own.
    return page + 1 if isinstance(page, int) and "total_pages" in metadata else page


def _whole(value: Any) -> Any:
    """Some vector stores hand every number back as a float."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _first(metadata: Mapping[str, Any], keys: Iterable[str]) -> Any:
    return next((metadata[key] for key in keys if metadata.get(key) not in (None, "")), None)
