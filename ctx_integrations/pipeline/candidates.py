"""A framework's documents or nodes, as the framework-free code sees them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from ..passage import Passage
from .scorers import ScoringModel
from .settings import MetadataKeys, Settings

T = TypeVar("T")

# Every metadata key that the stages write starts with this.
NOTE_PREFIX = "ctx_"


class Candidate(NamedTuple, Generic[T]):
    """A framework's document or node, and the same as a passage."""

    item: T
    passage: Passage


@dataclass(frozen=True)
class Conversion(Generic[T]):
    """All that the stages need to know of a framework."""

    read: Callable[[T, MetadataKeys], Passage]
    write: Callable[[T, str, dict[str, Any], float | None], T]
    """A copy of the item with this text, metadata and score. With `None` its score stays as it is."""
    frame: Callable[[T, str], str]
    """All that the model would read of the item, if this were its text."""
    start: Callable[[T], object]
    """Where the item begins in the text that was split, as its splitter recorded it."""
    scoring_model: Callable[[Any], ScoringModel | None]

    def candidates(self, items: Iterable[T], settings: Settings) -> Iterator[Candidate[T]]:
        """Lazy, so that an async caller converts on the thread that does the rest."""
        return (Candidate(item, self.read(item, settings.metadata_keys)) for item in items)
