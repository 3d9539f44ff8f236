"""The arguments that both adapters take, checked once, at construction."""

import logging
import math
from fnmatch import fnmatchcase
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, StrictBool, model_validator

from ..compression import compress
from ..compression.results import Kind
from ..lexical.tokens import TokenCounter, estimate_tokens
from ..pipeline.scorers import AnyScorer, ScoringModel
from ..pipeline.scoring import Scoring
from ..pipeline.settings import DEFAULT_BUDGET, Count, Seconds
from .history.counts import RememberedCounts
from .notes import TOOL_NAME, cut_note

logger = logging.getLogger(__name__)

# Room for about the longest log that `compress` takes.
DEFAULT_ARCHIVE_BYTES = 32_000_000
DEFAULT_TIMEOUT = 5.0
# Of a history budget. A larger page would itself force a fold.
_PAGE_SHARE = 0.2
# As long as any note gets, with room for a few words before it.
SMALLEST_OUTPUT = "the first few words\n" + cut_note("0a1b2c3d4e5f", 99_999_999, is_json=False)

Share = Annotated[float, Field(gt=0, le=1, strict=True)]


class BudgetSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    budget: Count
    count_tokens: TokenCounter

    @model_validator(mode="after")
    def _usable_counter(self) -> Self:
        compress("", budget=self.budget, count_tokens=self.count_tokens)
        return self

    def forgiving_counter(self) -> TokenCounter:
        """The counter for one call. Where it raises, as tiktoken can on special tokens, the estimate."""
        warned = False
        count_tokens = self.count_tokens

        def count(text: str) -> int:
            nonlocal warned
            try:
                return math.ceil(count_tokens(text))
            except Exception as error:
                if not warned:
                    warned = True
                    logger.warning("count_tokens raised %r, so the tokens are estimated.", error)
                return estimate_tokens(text)

        return count


class ToolSettings(BaseModel):
    """One entry of `per_tool`. What it leaves out is as for all other tools."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    budget: Count | None = None
    kind: Kind | None = None
    paged: StrictBool = False
    min_score: FiniteFloat | None = None
    enough: Share | None = None

    def changes(self) -> dict[str, Any]:
        changes = self.model_dump(exclude_unset=True)
        return (
            changes if self.budget else {name: value for name, value in changes.items() if name != "budget"}
        )


class OutputSettings(BudgetSettings):
    exclude: frozenset[str] = frozenset()
    archive_bytes: Count = DEFAULT_ARCHIVE_BYTES
    per_tool: dict[str, ToolSettings] = {}
    kind: Kind | None = None
    paged: bool = False
    scorer: AnyScorer = None
    min_score: FiniteFloat | None = None
    enough: Share | None = None
    timeout: Seconds = DEFAULT_TIMEOUT
    strict: bool = False

    @classmethod
    def of(cls, *, per_tool: object = None, **arguments: object) -> Self:
        return cls.model_validate({"per_tool": {} if per_tool is None else per_tool, **arguments})

    @model_validator(mode="after")
    def _workable(self) -> Self:
        needed = self.count_tokens(SMALLEST_OUTPUT)
        entries = {"": self} | {f"per_tool[{name!r}]: ": entry for name, entry in self.per_tool.items()}
        for where, entry in entries.items():
            if (entry.budget or needed) < needed:
                raise ValueError(
                    f"{where}budget must be at least {needed}, to hold the note on how to reopen a result"
                )
            if entry.min_score is not None and self.scorer is None:
                raise ValueError(f"{where}min_score is on a scorer's scale, so it needs a scorer")
        return self

    def scoring(self, model: ScoringModel | None) -> Scoring:
        """For one result. `model` is `scorer`, as the adapter reads it."""
        return Scoring(model, timeout=self.timeout, strict=self.strict, min_score=self.min_score)

    def exempts(self, tool: str) -> bool:
        return tool == TOOL_NAME or any(_matches(tool, pattern) for pattern in self.exclude)

    def for_tool(self, tool: str) -> Self:
        """With the tool's own entry of `per_tool`, or else that of the first pattern that matches."""
        entries = (entry for pattern, entry in self.per_tool.items() if _matches(tool, pattern))
        entry = self.per_tool.get(tool) or next(entries, None)
        return self.model_copy(update=entry.changes()) if entry else self


def _matches(tool: str, pattern: str) -> bool:
    return tool == pattern or fnmatchcase(tool, pattern)


def history_settings(budget: int, count_tokens: TokenCounter) -> tuple[BudgetSettings, OutputSettings]:
    """For an agent with a history budget: that of its requests, and that of the pages that it reopens."""
    given = BudgetSettings(budget=budget, count_tokens=count_tokens)
    smallest = math.ceil(count_tokens(SMALLEST_OUTPUT))
    page = max(min(DEFAULT_BUDGET, int(given.budget * _PAGE_SHARE)), smallest)
    return (
        given.model_copy(update={"count_tokens": RememberedCounts(count_tokens)}),
        OutputSettings(budget=page, count_tokens=count_tokens),
    )
