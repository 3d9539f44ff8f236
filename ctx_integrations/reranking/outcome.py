"""What a rerank returns, or raises when it is strict."""

from dataclasses import dataclass, field
from enum import StrEnum

from ..passage import Passage


class Degradation(StrEnum):
    """How a rerank ended. After a fallback or a skip, the passages are in their input order."""

    RERANKED = "reranked"
    PARSE_FAILED_FALLBACK = "parse-failed-fallback"
    CHAT_FAILED_FALLBACK = "chat-failed-fallback"
    TIMEOUT_FALLBACK = "timeout-fallback"
    SKIPPED_NO_CHAT_FN = "skipped-no-chat-fn"
    NOOP_EMPTY_INPUT = "noop-empty-input"
    NOTHING_RELEVANT = "nothing-relevant"


@dataclass(frozen=True, slots=True)
class TokenAccount:
    """Tokens over all calls of one rerank: the provider's counts where it gave them, else estimates."""

    prompt: int = 0
    response: int = 0

    @property
    def total(self) -> int:
        """The tokens sent and received."""
        return self.prompt + self.response


@dataclass(frozen=True, slots=True)
class Reranked:
    """The best passages, best first. `passages[i]` is `inputs[positions[i]]`."""

    passages: list[Passage]
    positions: list[int]
    degradation: Degradation
    warning: str | None
    tokens: TokenAccount
    query: str = field(repr=False)
    inputs: list[Passage] = field(repr=False)

    def _repr_html_(self) -> str:
        from ..display.rankings import draw_rerank

        return draw_rerank(
            self.inputs,
            self.positions,
            self.query,
            outcome=self.degradation,
            warning=self.warning,
            tokens=self.tokens.total,
        )


class RerankError(RuntimeError):
    """Raised in place of a fallback when `strict=True`. The model's own error is its `__cause__`."""

    def __init__(self, message: str, degradation: Degradation) -> None:
        super().__init__(message, degradation)
        self.degradation = degradation

    def __str__(self) -> str:
        return str(self.args[0])
