"""The arguments that the middleware and the tool wrapper share."""

import logging
from typing import Self

from pydantic import BaseModel, ConfigDict, model_validator

from ..compression import compress
from ..lexical.tokens import TokenCounter, estimate_tokens
from ..pipeline.settings import Count
from .notes import TOOL_NAME, cut_note

logger = logging.getLogger(__name__)

# Room for about the longest log that `compress` takes.
DEFAULT_ARCHIVE_BYTES = 32_000_000
# As long as any note gets, with room for a few words before it.
_SMALLEST_OUTPUT = "the first few words\n" + cut_note("0a1b2c3d4e5f", 99_999_999, is_json=False)


class OutputSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    budget: Count
    count_tokens: TokenCounter
    exclude: frozenset[str]
    archive_bytes: Count

    @model_validator(mode="after")
    def _room_for_a_note(self) -> Self:
        compress("", budget=self.budget, count_tokens=self.count_tokens)  # Refuses an unusable counter.
        if self.budget < (needed := self.count_tokens(_SMALLEST_OUTPUT)):
            raise ValueError(f"budget must be at least {needed}, to hold the note on how to reopen a result")
        return self

    def exempts(self, tool_name: str | None) -> bool:
        return tool_name == TOOL_NAME or tool_name in self.exclude

    def forgiving_counter(self) -> TokenCounter:
        """The counter for one result. Where it raises, as tiktoken can on special tokens, the estimate."""
        warned = False

        def count(text: str) -> int:
            nonlocal warned
            try:
                return self.count_tokens(text)
            except Exception as error:
                if not warned:
                    warned = True
                    logger.warning("count_tokens raised %r, so the tokens are estimated.", error)
                return estimate_tokens(text)

        return count
