"""`pack` for documents as they come: one past a limit does not fail the rest, and images pass through."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..compression.api import head_and_tail, pack_framed
from ..limits import LimitError, check_text
from ..passage import Passage
from .settings import DEFAULT_BUDGET, Settings

logger = logging.getLogger(__name__)

SIZE_WARNING_KEY = "ctx_size_warning"
_SEPARATOR = "\n\n"

Frame = Callable[[int, str], str]


class Fitted(NamedTuple):
    kept: dict[int, Passage]
    """By input position, in input order."""
    tokens_before: int
    tokens_after: int


def within_limit(passage: Passage, settings: Settings) -> Passage:
    """The passage itself, or its marked head and tail if it is too long for the stages."""
    try:
        check_text(passage.text)
    except LimitError as error:
        warning = f"Only the head and tail of this document are used: {error}."
        logger.warning("%s Its id is %r. Split it before indexing.", warning, passage.id)
        # Half, so that it leaves room for the others and is seldom cut again.
        budget = (DEFAULT_BUDGET if settings.budget is None else settings.budget) // 2
        text = head_and_tail(passage.text, budget=budget, count_tokens=settings.count_tokens)
        return replace(passage, text=text, metadata={**passage.metadata, SIZE_WARNING_KEY: warning})
    return passage


def fit(
    passages: Sequence[Passage], query: str, settings: Settings, *, budget: int, ranked: bool, frame: Frame
) -> Fitted:
    """Pack the passages so that their frames, joined by blank lines, take at most `budget` tokens."""

    def cost(chosen: dict[int, Passage]) -> int:
        framed = [frame(position, passage.text) for position, passage in chosen.items()]
        return settings.count_tokens(_SEPARATOR.join(framed)) if framed else 0

    def pack(chosen: dict[int, Passage], allowed: int) -> Fitted:
        positions = list(chosen)
        packed = pack_framed(
            list(chosen.values()),
            query,
            budget=allowed,
            count_tokens=settings.count_tokens,
            ranked=ranked,
            frame=lambda place, text: frame(positions[place], text),
        )
        kept = {positions[place]: p for place, p in zip(packed.positions, packed.passages, strict=True)}
        return Fitted(kept, packed.tokens_before, packed.tokens_after)

    everything = dict(enumerate(passages))
    fitted = pack(everything, budget)

    # A passage with no text, such as an image, has nothing to be chosen by. It stays if its frame is cheap.
    textless = {position: passage for position, passage in everything.items() if not passage.text}
    if textless.keys() <= fitted.kept.keys():
        return fitted
    texts = {position: passage for position, passage in everything.items() if passage.text}
    while textless and cost(textless) > (budget // 2 if texts else budget):
        textless = dict(list(textless.items())[: len(textless) * 3 // 4])
    allowed = budget - cost(textless)
    while textless:
        kept = dict(sorted((textless | (pack(texts, allowed).kept if allowed > 0 else {})).items()))
        if (spent := cost(kept)) <= budget:
            return Fitted(kept, fitted.tokens_before, spent)
        allowed -= spent - budget
    return fitted
