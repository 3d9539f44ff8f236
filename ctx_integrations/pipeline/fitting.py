"""`pack` for documents as they come: one past a limit does not fail the rest, and images pass through."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..compression.api import SEPARATOR, head_and_tail, pack_framed
from ..limits import LimitError, check_text
from ..passage import Passage
from ..prompting.turn import NOTHING_FOUND
from .citations import common_length, with_spans
from .scoring import Scorer
from .settings import DEFAULT_BUDGET, Settings

logger = logging.getLogger(__name__)

SIZE_WARNING_KEY = "ctx_size_warning"
# Stands for `budget=None` where `min_score` or `enough` still has to choose.
_NO_LIMIT = 10**12

Chosen = dict[int, Passage]


class Fitted(NamedTuple):
    kept: Chosen
    """By input position, in input order. Each has `ctx_spans` in its metadata."""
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
        whole = passage.text
        text = head_and_tail(whole, budget=budget, count_tokens=settings.count_tokens)
        head = common_length(text, whole)
        tail = common_length(reversed(text[head:]), reversed(whole))
        spans = tuple(span for span in ((0, head), (len(whole) - tail, len(whole))) if span[0] < span[1])
        metadata = with_spans(passage.metadata, whole, text, spans) | {SIZE_WARNING_KEY: warning}
        return replace(passage, text=text, metadata=metadata)
    return passage


def uncut(passages: Sequence[Passage]) -> Chosen:
    """All the passages as they are, with `ctx_spans` that say so."""
    return dict(enumerate(map(_as_is, passages)))


def _as_is(passage: Passage) -> Passage:
    return replace(passage, metadata=with_spans(passage.metadata, passage.text, passage.text, ()))


@dataclass(frozen=True)
class Fitting:
    """Passages to be cut for a query. `frame(position, text)` is all that the model reads of one."""

    passages: Sequence[Passage]
    query: str
    settings: Settings
    ranked: bool
    frame: Callable[[int, str], str]
    scorer: Scorer | None = None

    def within(self, budget: int | None) -> Fitted:
        """Pack the passages so that their frames, joined by blank lines, take at most `budget` tokens."""
        budget = _NO_LIMIT if budget is None else budget
        everything = dict(enumerate(self.passages))
        fitted = self._pack(everything, budget)

        # A passage with no text, such as an image, has nothing to be chosen by. It stays if it is cheap.
        textless = {position: _as_is(passage) for position, passage in everything.items() if not passage.text}
        if textless.keys() <= fitted.kept.keys():
            return fitted
        texts = {position: passage for position, passage in everything.items() if passage.text}
        while textless and self._cost(textless) > (budget // 2 if texts else budget):
            textless = dict(list(textless.items())[: len(textless) * 3 // 4])
        allowed = budget - self._cost(textless)
        while textless:
            packed = self._pack(texts, int(allowed)).kept if allowed > 0 else {}
            kept = dict(sorted((textless | packed).items()))
            if (spent := self._cost(kept)) <= budget:
                return Fitted(kept, fitted.tokens_before, spent)
            allowed -= max(spent - budget, 1)
        return fitted

    def within_prompt(self, budget: int, prompt_tokens: Callable[[Chosen], int]) -> Fitted:
        """Pack the passages so that the whole prompt, which `prompt_tokens` measures, fits `budget`."""
        if (
            not self.settings.chooses_without_budget
            and prompt_tokens(dict(enumerate(self.passages))) <= budget
        ):
            return self.within(None)
        if (empty := prompt_tokens({})) > budget:
            raise ValueError(
                f"budget is {budget}, but the prompt takes {empty:g} tokens before any document is added: "
                "raise budget, or shorten the instructions or the question"
            )
        room = budget - empty + self.settings.count_tokens(NOTHING_FOUND)
        # Texts may cost more in the prompt than alone. The margin doubles, so that retries are few.
        allowed: float = room
        margin = 1
        while allowed >= 1:
            fitted = self.within(int(allowed))
            if (excess := prompt_tokens(fitted.kept) - budget) <= 0:
                return fitted
            allowed = min(allowed, fitted.tokens_after) * room / (room + excess) - margin
            margin *= 2
        return Fitted({}, self._cost(dict(enumerate(self.passages))), 0)

    def _cost(self, chosen: Chosen) -> int:
        framed = [self.frame(position, passage.text) for position, passage in chosen.items()]
        return self.settings.count_tokens(SEPARATOR.join(framed)) if framed else 0

    def _pack(self, chosen: Chosen, budget: int) -> Fitted:
        settings, positions = self.settings, list(chosen)
        packed = pack_framed(
            list(chosen.values()),
            self.query,
            budget=budget,
            count_tokens=settings.count_tokens,
            ranked=self.ranked,
            frame=lambda place, text: self.frame(positions[place], text),
            kind=settings.kind,
            scorer=self.scorer,
            min_score=settings.min_score,
            enough=settings.enough,
            keep_whole=settings.keep_whole,
        )
        kept = {}
        for place, cut in zip(packed.positions, packed.passages, strict=True):
            before = chosen[positions[place]]
            metadata = with_spans(before.metadata, before.text, cut.text, packed.spans[place])
            kept[positions[place]] = replace(cut, metadata=metadata)
        return Fitted(kept, packed.tokens_before, packed.tokens_after)
