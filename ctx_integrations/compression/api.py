"""`compress` and `pack`: one text is a pack of one, so both run the same way."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from numbers import Integral
from typing import get_args

from ..lexical.needles import Query
from ..lexical.tokens import TokenCounter, estimate_tokens
from ..limits import check_query, check_text
from ..passage import Passage
from .document import Budget, Document
from .ends import both_ends
from .kinds import detect, open_as, open_passage
from .rating import rated_offers
from .results import Compressed, Kind, Packed
from .selector import Kept, select

Frame = Callable[[int, str], str]
SEPARATOR = "\n\n"
# Within one call only: the output was counted when it was chosen, and a user's tokenizer may be slow.
_REMEMBERED_COUNTS = 32


def compress(
    text: str,
    query: str = "",
    *,
    budget: int,
    count_tokens: TokenCounter = estimate_tokens,
    kind: Kind | None = None,
) -> Compressed:
    """Cut `text` to at most `budget` tokens, markers included, keeping what answers `query`.

    Text that fits comes back unchanged. The format is told from the text unless `kind` names it.
    """
    check_text(text)
    check_query(query)
    limit = _budget(budget, count_tokens)
    if kind is not None and kind not in get_args(Kind):
        raise ValueError(f"kind must be one of {', '.join(get_args(Kind))}, not {kind!r}")
    before = count_tokens(text)
    if before <= budget:
        return Compressed(
            text, kind or detect(text), ((0, len(text)),) if text else (), before, before, text, query
        )
    terms = Query(query)
    kind, document = open_as(kind, text, terms, limit)
    kept = select(
        rated_offers([document], [Passage(text)], terms, limit, ranked=False),
        limit,
        lambda kept: document.render(kept.get(document, [])),
    ).get(document, [])
    output = _within(limit, document.render(kept))
    spans = tuple(document.source_spans(kept)) if output else ()
    return Compressed(output, kind, spans, before, limit.count(output), text, query)


def pack(
    passages: Iterable[Passage],
    query: str,
    *,
    budget: int,
    count_tokens: TokenCounter = estimate_tokens,
    ranked: bool = False,
) -> Packed:
    """Cut passages so that their texts, joined by blank lines, take at most `budget` tokens.

    `ranked=True` says that they come best first; their order and scores then count as evidence.
    """
    return pack_framed(
        passages, query, budget=budget, count_tokens=count_tokens, ranked=ranked, frame=lambda _, text: text
    )


def pack_framed(
    passages: Iterable[Passage],
    query: str,
    *,
    budget: int,
    count_tokens: TokenCounter,
    ranked: bool,
    frame: Frame,
) -> Packed:
    """`pack`, where the budget covers `frame(position, text)`: all that the model reads of a passage."""
    given = _passages(passages)
    check_query(query)
    limit = _budget(budget, count_tokens)
    before = count_tokens(
        SEPARATOR.join(frame(position, passage.text) for position, passage in enumerate(given))
    )
    if before <= budget:
        whole = tuple(((0, len(passage.text)),) if passage.text else () for passage in given)
        return Packed(given, [], tuple(range(len(given))), before, before, list(given), whole, query)
    terms = Query(query)
    position_of = {
        open_passage(passage.text, terms, limit): position
        for position, passage in enumerate(given)
        if passage.text and not passage.text.isspace()
    }

    def texts(kept: Kept) -> dict[int, str]:
        return dict(
            sorted((position_of[document], document.render(spans)) for document, spans in kept.items())
        )

    def joined(kept: Kept) -> str:
        return SEPARATOR.join(frame(position, text) for position, text in texts(kept).items())

    documents: Sequence[Document] = list(position_of)
    offers = rated_offers(
        documents, [given[position] for position in position_of.values()], terms, limit, ranked
    )
    kept = select(offers, limit, joined)
    cut = texts(kept)
    ranges = {position_of[document]: tuple(document.source_spans(spans)) for document, spans in kept.items()}
    return Packed(
        [replace(given[position], text=text) for position, text in cut.items()],
        [passage for position, passage in enumerate(given) if position not in cut],
        tuple(cut),
        before,
        limit.count(joined(kept)),
        given,
        tuple(ranges.get(position, ()) for position in range(len(given))),
        query,
    )


def head_and_tail(text: str, *, budget: int, count_tokens: TokenCounter = estimate_tokens) -> str:
    """Both ends of a text of any size, with the gap marked. It stands in where `compress` refuses."""
    limit = _budget(budget, count_tokens)
    return both_ends(text, limit)


def _within(budget: Budget, text: str) -> str:
    return text if budget.count(text) <= budget.tokens else ""


def _budget(budget: int, count_tokens: TokenCounter) -> Budget:
    if isinstance(budget, bool) or not isinstance(budget, Integral):
        raise TypeError(f"budget must be a whole number of tokens, not {budget!r}")
    if budget < 0:
        raise ValueError(f"budget must not be negative, not {budget}")
    if not callable(count_tokens):
        raise TypeError(f"count_tokens must be a function from text to a number, not {count_tokens!r}")
    if not isinstance(sample := count_tokens("a"), Integral | float):
        raise TypeError(
            f"count_tokens must return a number, not {type(sample).__name__}: wrap an encoder in len()"
        )
    return Budget(int(budget), lru_cache(_REMEMBERED_COUNTS)(count_tokens))


def _passages(passages: Iterable[Passage]) -> list[Passage]:
    given = list(passages)
    for passage in given:
        if not isinstance(passage, Passage):
            raise TypeError(f"passages must be Passage objects, not {type(passage).__name__}")
        check_text(passage.text)
    return given
