"""Recall over a store that others write to: an index that follows each fresh reading of it.

A call answers from its own reading, so a record that was deleted before the call began is never recalled.
"""

import logging
import math
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from dataclasses import replace
from itertools import takewhile
from typing import Any, Generic, TypeVar

from ..limits import check_query
from ..memory.embedding import Embedder, Vector
from ..memory.filters import Filter, holds
from ..memory.formula import searched_text
from ..memory.locks import Lock
from ..memory.times import epoch_seconds, name_some
from ..passage import Passage
from .candidates import Candidate, Conversion, T
from .embeddings import query_vector
from .settings import Settings
from .sources import IndexSource, Search
from .steps import Steps, done
from .vector_cache import VectorCache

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
    """Only records that differ from the last reading are converted and indexed again.

    Each method takes `records`: all that the store holds, by id, in the order added.
    """

    def __init__(
        self,
        convert: Callable[[str, Record], T],
        settings: Settings,
        conversion: Conversion[T],
        screen: Screen,
        embedder: Embedder | None = None,
    ) -> None:
        self._arguments = convert, settings, conversion, screen, embedder
        self.embedder = embedder
        self.vectors = VectorCache()
        self._index = IndexSource(settings, conversion)
        self._records: dict[str, Record] = {}
        # What is in the index with no vector, by id. It stays empty where there is no embedder.
        self._unembedded: dict[str, Candidate[T]] = {}
        self._followed: Mapping[str, Record] | None = None
        self._lock = Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments

    def listed(self, records: Mapping[str, Record], filter: Filter) -> list[Candidate[T]]:
        with self._lock:
            self._follow(records)
            return [one for one in self._index.items(filter=filter) if one.passage.text]

    def texts_to_embed(self, records: Mapping[str, Record], filter: Filter) -> list[str]:
        """Only what meets the filter, so that a call neither pays for other users' text nor sends it out."""
        with self._lock:
            self._follow(records)
            met = self._index.items(self._unembedded, filter)
        return [searched_text(passage) for _, passage in met]

    def recall(
        self, records: Mapping[str, Record], search: Search, vector: Vector | None
    ) -> list[Candidate[T]]:
        with self._lock:
            self._follow(records)
            self._add(
                [one for one in self._unembedded.values() if searched_text(one.passage) in self.vectors]
            )
            return self._index.recall(search, vector)

    def _follow(self, records: Mapping[str, Record]) -> None:
        if records is self._followed:
            return
        convert, settings, conversion, screen, _ = self._arguments
        # The index replaces in place and appends, so from the first id out of order, all are added anew.
        earlier = iter(self._records)
        in_place = {id: self._records[id] for id in takewhile(lambda id: id in earlier, records)}
        # A store in memory hands out its own dictionaries, which their owner may go on to change.
        changed = {id: deepcopy(record) for id, record in records.items() if not holds(in_place, id, record)}
        items = (convert(id, record) for id, record in changed.items())
        checked = screen.checked(conversion.candidates(items, settings))
        # The store's id, since that is what a later reading removes it by.
        added = {
            id: Candidate(item, replace(p, id=id)) for id, (item, p) in zip(changed, checked, strict=True)
        }
        gone = self._records.keys() - in_place.keys()
        self._followed = None
        self._index.remove(gone)
        for id in gone:
            self._unembedded.pop(id, None)
        self._records = in_place
        self._add(list(added.values()))
        self._records |= changed
        self._followed = records
        # Vectors of deleted texts are dropped in bulk, so that a write's mean cost is flat.
        if len(self.vectors) > 2 * len(records):
            self.vectors.keep_only(searched_text(passage) for _, passage in self._index.items())

    def _add(self, candidates: list[Candidate[T]]) -> None:
        vectors = self.vectors.of(searched_text(passage) for _, passage in candidates)
        self._index.add_embedded(candidates, vectors)
        for one in candidates if self.embedder else ():
            if one.passage.text and searched_text(one.passage) not in vectors:
                self._unembedded[str(one.passage.id)] = one
            else:
                self._unembedded.pop(str(one.passage.id), None)


class MirrorReading(Generic[Record, T]):
    """One call's reading of a store, searched through that store's mirror."""

    def __init__(self, mirror: Mirror[Record, T], records: Mapping[str, Record]) -> None:
        self._mirror = mirror
        self._records = records
        self._query_vectors: dict[str, Vector | None] = {}

    def listing(self, filter: Filter) -> Steps[list[Candidate[T]]]:
        return done(self._mirror.listed(self._records, filter))

    def recalling(self, search: Search) -> Steps[list[Candidate[T]]]:
        query, _, filter, settings = search
        check_query(query)
        mirror, vector = self._mirror, None
        if mirror.embedder and self._records:
            # The query goes first, under its deadline, so that a model that is down costs one call.
            if query not in self._query_vectors:
                self._query_vectors[query] = yield from query_vector(mirror.embedder, query, settings)
            if (vector := self._query_vectors[query]) is not None:
                texts = mirror.texts_to_embed(self._records, filter)
                yield from mirror.vectors.filling(mirror.embedder, texts, len(vector), settings)
        return mirror.recall(self._records, search, vector)
