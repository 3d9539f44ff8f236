"""The passages of an index as columns, one row each. Not safe for threads: `Index` holds the locks.

A write appends rows or marks them dead. A replaced passage gets a new row that inherits its `place`,
and everything that ranks goes by place, so results never depend on the history of writes.
Row 0 is always dead, and stands for "no neighbour".
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any, NamedTuple, Self

import numpy as np

from ..lexical.arrays import Flags, Floats, Ints
from ..passage import Passage, Time
from .columns import Codes, written
from .embedding import Vector
from .fields import Field
from .filters import Filter, evaluate
from .formula import read_confidences, searched_text
from .postings import Postings
from .times import read_times
from .turns import TIME_TERMS, read_label
from .vectors import Matrix, Vectors
from .vocabulary import Vocabulary, term_lengths, unpack

Record = tuple[str, str | None, str | None, Time | None, float | None, str | None]
"""A passage's own fields. A tuple is ten times as quick to make, which is most of the time of a load."""

BEFORE, AFTER, _TWO_BEFORE, _TWO_AFTER = range(4)

_RECORDED = "text", "id", "title", "updated_at", "confidence", "thread"
_record_of = attrgetter(*_RECORDED)
_NO_METADATA: Mapping[str, Any] = {}
_NO_RECORD: Record = _record_of(Passage(""))
_COLUMNS = (
    "alive",
    "place",
    "length",
    "seconds",
    "confidence",
    "thread",
    "speaker",
    "has_question",
    "is_asking_turn",
    "tells_time",
    "around",
)


class _Unfrozen:
    __slots__ = Passage.__slots__


def passage_of(record: Record, metadata: Mapping[str, Any], score: float | None = None) -> Passage:
    """Fills an unfrozen twin and then freezes it, since `Passage`'s constructor takes five times as long."""
    made: Any = _Unfrozen()
    made.text, made.id, made.title, made.updated_at, made.confidence, made.thread = record
    made.score, made.metadata, made.__class__ = score, metadata, Passage
    passage: Passage = made
    return passage


class Batch(NamedTuple):
    """New rows, worked out before the readers are held up."""

    records: list[Record]
    metadata: list[Mapping[str, Any]]
    texts: list[bytes]
    columns: dict[str, Any]
    vectors: Matrix


class View(NamedTuple):
    """The rows that one call may see, and their neighbours among those rows."""

    size: int
    visible: Flags | None
    """None where every row with a term is visible."""
    around: Ints
    """For each row, the turns one before and one after it, and then those two before and two after."""
    whole_threads: bool = True
    """Whether a turn with none before it is the first of its thread."""


def linked(earlier: Ints, later: Ints, size: int) -> Ints:
    """`View.around` for `size` rows, where each of `earlier` is just before the same place in `later`."""
    around = np.zeros((size, 4), np.intp)
    around[later, BEFORE], around[earlier, AFTER] = earlier, later
    around[later, _TWO_BEFORE], around[earlier, _TWO_AFTER] = around[earlier, BEFORE], around[later, AFTER]
    return around


class Corpus:
    def __init__(self) -> None:
        # Words of time get the lowest numbers, so that one minimum tells whether a text has any.
        self.vocabulary = Vocabulary(TIME_TERMS)
        self.postings = Postings()
        self.postings.extend([b""])
        self.vectors = Vectors()
        self.records = [_NO_RECORD]
        self.metadata = [_NO_METADATA]
        self.size = 0
        self.threads = Codes()
        self.speakers = Codes()
        self.alive = np.zeros(1, bool)
        self.place = np.zeros(1, np.intp)
        self.length = np.zeros(1, np.intp)
        self.seconds = np.full(1, np.nan)
        self.confidence = np.zeros(1)
        self.thread = np.zeros(1, np.intp)
        self.speaker = np.zeros(1, np.intp)
        self.has_question = np.zeros(1, bool)
        self.is_asking_turn = np.zeros(1, bool)
        self.tells_time = np.zeros(1, bool)
        self.around = np.zeros((1, 4), np.intp)
        self._row_of: dict[str, int] = {}
        self._last_of_thread: dict[int, int] = {}
        self._fields: dict[str, Field] = {}
        self._row_of_text: dict[str, int] = {}
        self._texts_known = 1

    @property
    def dead(self) -> int:
        return len(self.records) - 1 - self.size

    def live_rows(self) -> Ints:
        return self.in_order_added(self.alive.nonzero()[0])

    def in_order_added(self, rising_rows: Ints) -> Ints:
        """Until a row has died, each row's place is its own number."""
        return rising_rows.take(self.place.take(rising_rows).argsort()) if self.dead else rising_rows

    def passage(self, row: int) -> Passage:
        return passage_of(self.records[row], self.metadata[row])

    def vector_of(self, text: str) -> Vector | None:
        """The vector of a row with this searched text, so that no text is embedded twice."""
        if not self.vectors.dimensions:
            return None
        for row in range(self._texts_known, len(self.records)):
            if self.alive[row]:
                self._row_of_text[searched_text(self.passage(row))] = row
        self._texts_known = len(self.records)
        return self.vectors.of_row(self._row_of_text.get(text, 0))

    def prepare(
        self,
        passages: Sequence[Passage],
        *,
        seconds: Floats | None = None,
        vectors: Mapping[str, Vector] | None = None,
    ) -> Batch:
        """`seconds` stands in for the passages' own times. `vectors` goes by searched text."""
        return self._batch(
            passages,
            read_times([p.updated_at for p in passages]) if seconds is None else seconds,
            read_confidences([p.confidence for p in passages]),
            self.vectors.stacked(
                [vectors.get(searched_text(p)) for p in passages] if vectors else [None] * len(passages)
            ),
        )

    def compacted(self) -> "Corpus":
        """The same passages, without the dead rows and their terms."""
        rows = self.live_rows()
        passages = list(map(self.passage, rows.tolist()))
        fresh = Corpus()
        fresh.add(
            fresh._batch(passages, self.seconds[rows], self.confidence[rows], self.vectors.of_rows(rows))
        )
        return fresh

    def derived(self) -> tuple[dict[str, list[Any]], dict[str, Any]]:
        """All that was worked out from the passages, as lists of names and as arrays, for saving."""
        names: dict[str, list[Any]] = {
            "terms": list(self.vocabulary.numbers),
            "threads": list(self.threads),
            "speakers": list(self.speakers),
        }
        columns = {name: getattr(self, name)[: len(self.records)].copy() for name in _COLUMNS}
        return names, columns | self.postings.arrays()

    @classmethod
    def from_derived(
        cls,
        records: list[Record],
        metadata: list[Mapping[str, Any]],
        names: Mapping[str, list[Any]],
        array: Callable[[str], Any],
    ) -> Self:
        corpus = cls()
        corpus.records += records
        corpus.metadata += metadata
        corpus.size = len(records)
        corpus.vocabulary = Vocabulary(names["terms"])
        for kind in ("threads", "speakers"):
            getattr(corpus, kind).update((name, code) for code, name in enumerate(names[kind], 1))
        for name in _COLUMNS:
            setattr(corpus, name, array(name))
        corpus.postings = Postings.from_arrays(array)
        sizes = {
            len(corpus.metadata),
            len(corpus.postings.texts),
            *(len(getattr(corpus, n)) for n in _COLUMNS),
        }
        if sizes != {len(corpus.records)}:
            raise ValueError("its parts differ in their number of passages")
        corpus._row_of = {record[1]: row for row, record in enumerate(records, 1) if record[1] is not None}
        corpus._find_last_turns()
        return corpus

    def _batch(self, passages: Sequence[Passage], seconds: Any, confidence: Any, vectors: Matrix) -> Batch:
        labels = [read_label(p.text) for p in passages]
        texts = self.vocabulary.pack(map(searched_text, passages, [start for _, start in labels]))
        lengths = term_lengths(texts)
        tells_time = np.zeros(len(texts), bool)
        time_words = (unpack(b"".join(texts)) < len(TIME_TERMS)).nonzero()[0]
        tells_time[lengths.cumsum().searchsorted(time_words, "right")] = True
        columns = {
            "alive": True,
            "length": lengths,
            "seconds": seconds,
            "confidence": confidence,
            "thread": [0 if p.thread is None else self.threads[str(p.thread)] for p in passages],
            "speaker": [self.speakers[name] if name else 0 for name, _ in labels],
            "has_question": ["?" in p.text or "？" in p.text for p in passages],
            "is_asking_turn": [
                p.thread is not None and p.text.rstrip().endswith(("?", "？")) for p in passages
            ],
            "tells_time": tells_time,
        }
        # A copy, so that reusing one dictionary for the next user cannot move passages between users.
        metadata = [dict(p.metadata) if p.metadata else _NO_METADATA for p in passages]
        return Batch(list(map(_record_of, passages)), metadata, texts, columns, vectors)

    def add(self, batch: Batch) -> None:
        """The batch's ids must be distinct."""
        first = len(self.records)
        rows = range(first, first + len(batch.records))
        for name, values in (batch.columns | {"place": np.arange(first, rows.stop), "around": 0}).items():
            setattr(self, name, written(getattr(self, name), rows, values))
        self.postings.extend(batch.texts)
        self.vectors.put(first, batch.vectors)
        self.records += batch.records
        self.metadata += batch.metadata
        self.size += len(rows)

        changed_thread = False
        for row, record, thread in zip(rows, batch.records, batch.columns["thread"], strict=True):
            id_ = record[1]
            if id_ in self._row_of:
                old = self._row_of[id_]
                self.place[row] = self.place[old]
                changed_thread |= bool(self.thread[old] != thread)
                self._link(thread, self.around[old, BEFORE], row)
                self._link(thread, row, self.around[old, AFTER])
                self._kill(old)
            elif thread:
                self._link(thread, self._last_of_thread.get(thread, 0), row)
                self._last_of_thread[thread] = row
            if id_ is not None:
                self._row_of[id_] = row
        if changed_thread:
            self.around = self._neighbours(self.alive)
            self._find_last_turns()

    def rows_of(self, ids: Iterable[str]) -> list[int]:
        return [self._row_of[id_] for id_ in ids if id_ in self._row_of]

    def remove(self, rows: Iterable[int]) -> None:
        """The rows must be alive and distinct."""
        for row in rows:
            if (id_ := self.records[row][1]) is not None:
                del self._row_of[id_]
            self._link(int(self.thread[row]), *self.around[row, :2].tolist())
            self._kill(row)

    def _find_last_turns(self) -> None:
        last = (self.alive & (self.around[:, AFTER] == 0)).nonzero()[0]
        self._last_of_thread = dict(zip(self.thread[last].tolist(), last.tolist(), strict=True))

    def _link(self, thread: int, earlier: int, later: int) -> None:
        around = self.around.data
        first, last = around[earlier, BEFORE], around[later, AFTER]
        if earlier:
            around[earlier, AFTER], around[earlier, _TWO_AFTER] = later, last
        if later:
            around[later, BEFORE], around[later, _TWO_BEFORE] = earlier, first
        else:
            self._last_of_thread[thread] = earlier
        if first:
            around[first, _TWO_AFTER] = later
        if last:
            around[last, _TWO_BEFORE] = earlier

    def _kill(self, row: int) -> None:
        self.alive[row] = False
        self.records[row], self.metadata[row], self.postings.texts[row] = _NO_RECORD, _NO_METADATA, b""
        self.size -= 1

    def _neighbours(self, visible: Flags) -> Ints:
        rows = (visible & (self.thread > 0)).nonzero()[0]
        rows = rows[np.lexsort((self.place[rows], self.thread[rows]))]
        joined = self.thread[rows[1:]] == self.thread[rows[:-1]]
        return linked(rows[:-1][joined], rows[1:][joined], len(self.around))

    def meeting(self, filter: Filter) -> Flags:
        """Which rows are alive and meet the filter."""

        def test(key: str, name: str, operand: Any) -> Flags:
            if key not in self._fields:
                self._fields[key] = Field(key)
            passing = np.zeros_like(self.alive)
            passing[: len(self.metadata)] = self._fields[key].passing(self.metadata, name, operand)
            return passing

        met: Flags = evaluate(filter, test, self.alive)
        return met

    def view(self, filter: Filter) -> View:
        if not filter:
            return View(self.size, self.alive if self.dead else None, self.around)
        visible = self.meeting(filter)
        rows = visible.nonzero()[0]
        neighbours = self.around[rows, :2]
        if (visible[neighbours] | (neighbours == 0)).all():
            return View(len(rows), visible, self.around)
        # Users can share a thread's name; another's turn must lend nothing, and must not part two of ours.
        return View(len(rows), visible, self._neighbours(visible))
