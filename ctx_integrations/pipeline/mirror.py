"""Recall over a store that others write to: an index that follows each fresh reading of it."""

import logging
import math
import threading
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from dataclasses import replace
from itertools import takewhile
from typing import Any, Generic, TypeVar

from ..memory.filters import Filter, holds
from ..memory.times import epoch_seconds, name_some
from ..passage import Passage, Time
from .candidates import Candidate, Conversion, T
from .settings import Settings
from .sources import IndexSource

logger = logging.getLogger(__name__)

Record = TypeVar("Record")


class Screen:
    """Keeps a store's faulty records from spoiling a recall, and warns of each only once."""

    def __init__(self, text_hint: str = "") -> None:
        self._text_hint = text_hint
        self._warned: set[tuple[str, str | None]] = set()

    def checked(self, candidates: Iterable[Candidate[T]]) -> list[Candidate[T]]:
        """One with no text becomes a blank, which an index never recalls, and so keeps its place."""
        kept, textless, undated = [], [], []
        for item, passage in candidates:
            if not passage.text or passage.text.isspace():
                textless += [passage.id] * self._is_new("text", passage.id)
                passage = Passage("", id=passage.id)
            elif passage.updated_at is not None and math.isnan(epoch_seconds(passage.updated_at)):
                undated += [(passage.id, passage.updated_at)] * self._is_new("time", passage.id)
                passage = replace(passage, updated_at=None)
            kept.append(Candidate(item, passage))
        if textless:
            logger.warning("Records with no text are left out: %s.%s", name_some(textless), self._text_hint)
        if undated:
            logger.warning("Records with an unreadable time are taken as age 0: %s.", name_some(undated))
        return kept

    def _is_new(self, fault: str, id: str | None) -> bool:
        new = (fault, id) not in self._warned
        self._warned.add((fault, id))
        return new


class Mirror(Generic[Record, T]):
    """Only records that differ from the last reading are converted and indexed again."""

    def __init__(
        self,
        convert: Callable[[str, Record], T],
        settings: Settings,
        conversion: Conversion[T],
        screen: Screen,
    ) -> None:
        self._arguments = convert, settings, conversion, screen
        self._index = IndexSource((), settings, conversion)
        self._records: dict[str, Record] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments

    def recall(
        self,
        records: Mapping[str, Record],
        query: str,
        count: int,
        *,
        filter: Filter,
        now: Time | None,
    ) -> list[Candidate[T]]:
        """`records` is all that the store holds, by id, in the order added."""
        with self._lock:
            self._follow(records)
            return self._index.recall(query, count, filter=filter, now=now)

    def _follow(self, records: Mapping[str, Record]) -> None:
        convert, settings, conversion, screen = self._arguments
        # The index replaces in place and appends, so from the first id out of order, all are added anew.
        earlier = iter(self._records)
        in_place = {id: self._records[id] for id in takewhile(lambda id: id in earlier, records)}
        # A store in memory hands out its own dictionaries, which their owner may go on to change.
        changed = {id: deepcopy(record) for id, record in records.items() if not holds(in_place, id, record)}
        items = (convert(id, record) for id, record in changed.items())
        checked = screen.checked(conversion.candidates(items, settings))
        self._index.remove(self._records.keys() - in_place.keys())
        self._records = in_place
        self._index.add_candidates(checked)
        self._records |= changed
