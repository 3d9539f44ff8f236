"""The arguments that both adapters take, checked once, at construction."""

import math
from collections.abc import Mapping
from datetime import date, timedelta
from numbers import Real
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SkipValidation,
    ValidationInfo,
    field_serializer,
    field_validator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from ..compression import pack
from ..compression.results import Kind
from ..lexical import estimate_tokens
from ..lexical.tokens import TokenCounter
from ..memory.formula import CANDIDATE_POOL, HALF_LIFE, Formula, RecallWeights
from ..memory.times import read_now
from ..passage import Passage, Time
from ..reranking.prompt import RerankPrompt
from .scorers import AnyScorer

DEFAULT_BUDGET = 2000


def _refuse_bool(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a number, not a bool")
    return value


def _refuse_number(value: Any) -> Any:
    # Pydantic would read 14 as seconds, where the caller means days.
    if isinstance(value, Real):
        raise ValueError("must be a timedelta, such as timedelta(days=14), not a bare number")
    return value


Count = Annotated[int, Field(gt=0), BeforeValidator(_refuse_bool)]
Budget = Annotated[int, Field(ge=0), BeforeValidator(_refuse_bool)]
Seconds = Annotated[float, Field(gt=0), BeforeValidator(_refuse_bool)]
Score = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_refuse_bool)]
Share = Annotated[float, Field(gt=0, le=1), BeforeValidator(_refuse_bool)]
HalfLife = Annotated[timedelta, Field(gt=timedelta(0)), BeforeValidator(_refuse_number)]


class MetadataKeys(BaseModel):
    """The metadata key that holds each fact. Of the `score` keys, the first with a number wins."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    title: str = "title"
    updated_at: str = "updated_at"
    confidence: str = "confidence"
    thread: str = "thread"
    score: tuple[str, ...] = ("relevance_score", "score")

    @field_validator("score", mode="before")
    @classmethod
    def _one_key_or_many(cls, value: Any) -> Any:
        return (value,) if isinstance(value, str) else value

    def passage(
        self, text: str, id: str | None, metadata: Mapping[str, Any], score: float | None = None
    ) -> Passage:
        """A document's parts as a passage. A `score` of its own wins over one in the metadata."""
        return Passage(
            text,
            id=id,
            title=_label(metadata.get(self.title)),
            score=score if _is_score(score) else self.score_in(metadata),
            updated_at=metadata.get(self.updated_at),
            confidence=metadata.get(self.confidence),
            thread=_label(metadata.get(self.thread)),
            metadata=metadata,
        )

    def score_in(self, metadata: Mapping[str, Any]) -> float | None:
        return next((float(metadata[key]) for key in self.score if _is_score(metadata.get(key))), None)


def _label(value: object) -> str | None:
    """A table's empty cell arrives as "" or NaN, and must not join unrelated rows in one thread."""
    blank = value is None or (isinstance(value, float) and math.isnan(value))
    return None if blank else str(value) or None


def _is_score(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def with_defaults(model: type[BaseModel], state: dict[str, Any]) -> dict[str, Any]:
    """A pickled model's state, with a default for each field that was added since it was pickled."""
    missing = {
        name: field.get_default(call_default_factory=True)
        for name, field in model.model_fields.items()
        if name not in state["__dict__"] and not field.is_required()
    }
    return {**state, "__dict__": state["__dict__"] | missing}


class Settings(BaseModel):
    """The arguments of the compressor and the postprocessor, but for the framework's own `llm`."""

    model_config = ConfigDict(extra="forbid", validate_assignment=True)

    budget: Budget | None = DEFAULT_BUDGET
    """The most tokens in all texts together. `None` shortens nothing."""
    count_tokens: SkipJsonSchema[TokenCounter] = Field(default=estimate_tokens, exclude=True, repr=False)
    ranked: bool = True
    """Whether the input comes best first, so that its order counts as evidence."""
    top_n: Count | None = None
    """How many to keep before the budget is applied. `None` keeps all."""
    kind: Kind | None = None
    """The format of every text. `None` tells it from each text."""
    keep_whole: Budget | Literal["all"] = 0
    """That many of the best documents are kept whole or not at all. "all" never cuts inside one."""
    enough: Share | None = None
    """Stop short of the budget, once the kept text has this share of the chance of holding the answer."""

    scorer: AnyScorer = Field(default=None, exclude=True, repr=False)
    """Judges meaning: embeddings, a reranker, a `CrossEncoder`, or a function of (query, texts)."""
    min_score: Score | None = None
    """Text that the `scorer` puts below this is dropped, so an off-topic question gets no documents."""

    max_candidates: Count = 10
    """How many the model reranks. The rest follow in their order."""
    allow_empty: bool = False
    """Let the reranking model say that nothing is relevant, and then return no documents."""
    timeout: Seconds = 5.0
    """The seconds that the rerank may take, and then the same again for the `scorer`."""
    strict: bool = False
    """Raise `RerankError` when the rerank or the `scorer` fails, where the query would go on without it."""
    prompt: RerankPrompt = None
    """Replaces the rerank's prompt. It holds `{query}` and `{candidates}`."""

    # An index is built with these, so a later change would have no effect.
    weights: RecallWeights | None = Field(default=None, frozen=True)
    half_life: HalfLife | None = Field(default=HALF_LIFE, frozen=True)
    formula: Formula = Field(default="gated", frozen=True)
    candidate_pool: Count = Field(default=CANDIDATE_POOL, frozen=True)
    metadata_keys: MetadataKeys = Field(default=MetadataKeys(), frozen=True)
    now: SkipValidation[Time | None] = None
    """The time that ages are counted from. `None` reads the clock at each call."""

    @model_validator(mode="wrap")
    @classmethod
    def _half_life_asks_for_weights(cls, data: Any, handler: Any) -> Self:
        # Kept in a value and not in `model_fields_set`, which the frameworks lose when they rebuild a model.
        if isinstance(data, dict) and data.get("half_life") is not None and "weights" not in data:
            data = {**data, "weights": RecallWeights()}
        checked: Self = handler(data)
        return checked

    @field_validator("count_tokens")
    @classmethod
    def _usable_counter(cls, count_tokens: TokenCounter) -> TokenCounter:
        try:
            pack([], "", budget=0, count_tokens=count_tokens)
        except TypeError as error:
            raise ValueError(str(error)) from error
        return count_tokens

    @field_validator("scorer", "min_score")
    @classmethod
    def _min_score_has_a_scorer(cls, value: Any, info: ValidationInfo) -> Any:
        fields = {**info.data, str(info.field_name): value}
        if fields.get("min_score") is not None and "scorer" in fields and fields["scorer"] is None:
            raise ValueError("min_score needs a scorer, since it is a score on that model's scale")
        return value

    @field_validator("now")
    @classmethod
    def _readable_now(cls, now: Time | None) -> Time | None:
        read_now(now)
        return now

    @field_serializer("half_life", mode="plain")
    def _half_life_as_text(self, half_life: timedelta | None) -> str | None:
        return None if half_life is None else f"PT{half_life.total_seconds():f}S"

    @field_serializer("now", mode="plain")
    def _now_as_text(self, now: Time | None) -> str | int | float | None:
        return now.isoformat() if isinstance(now, date) else now

    def __setstate__(self, state: dict[str, Any]) -> None:
        BaseModel.__setstate__(self, with_defaults(type(self), state))

    @property
    def chooses_without_budget(self) -> bool:
        """Whether text may be dropped even where all of it fits."""
        return self.min_score is not None or self.enough is not None

    @property
    def chosen_weights(self) -> RecallWeights | None:
        """The weights, if the caller asked for recency and confidence to reorder a ranked list."""
        return self.weights or (None if self.half_life in (None, HALF_LIFE) else RecallWeights())
