"""The passages of an index as columns, one row each. Not safe for threads: `Index` holds the locks.

A write appends rows or marks them dead. A replaced passage gets a new row that inherits its `place`,
and everything that ranks goes by place, so results never depend on the history of writes.
Row 0 is always dead, and stands for "no neighbour".
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..passage import Passage
from .filters import Filter, holds
from .formula import Floats, read_confidences, searched_text
from .postings import Ints, Postings
from .times import read_times
from .turns import TIME_TERMS, speaker_of
from .vocabulary import Vocabulary, term_lengths, unpack

Mask = NDArray[np.bool_]

_NO_METADATA: Mapping[str, Any] = {}
_NO_PASSAGE = Passage("")


class Batch(NamedTuple):
    """New rows, worked out before the readers are held up."""

    passages: Sequence[Passage]
    metadata: list[Mapping[str, Any]]
    texts: list[bytes]
    columns: dict[str, Any]


class View(NamedTuple):
    """The rows that one call may see, and their neighbours among those rows."""

    size: int
    visible: Mask | None
    """None where every row with a term is visible."""
    before: Ints
    after: Ints
    whole_threads: bool = True
    """Whether a turn with none before it is the first of its thread."""


class _Codes(dict[Hashable, int]):
    """Numbers values from 1, as it meets them."""

    def __missing__(self, value: Hashable) -> int:
        self[value] = len(self) + 1
        return len(self)


class Corpus:
    def __init__(self) -> None:
        # Words of time get the lowest numbers, so that one minimum tells whether a text has any.
        self.vocabulary = Vocabulary(TIME_TERMS)
        self.postings = Postings()
        self.postings.extend([b""])
        self.passages = [_NO_PASSAGE]
        self.metadata = [_NO_METADATA]
        self.size = 0
        self.threads = _Codes()
        self.speakers = _Codes()
        self.alive = np.zeros(1, bool)
        self.place = np.zeros(1, np.intp)
        self.length = np.zeros(1, np.intp)
        self.seconds = np.full(1, np.nan)
        self.confidence = np.zeros(1)
        self.thread = np.zeros(1, np.intp)
        self.speaker = np.zeros(1, np.intp)
        self.has_question = np.zeros(1, bool)
        self.ends_in_question = np.zeros(1, bool)
        self.tells_time = np.zeros(1, bool)
        self.before = np.zeros(1, np.intp)
        self.after = np.zeros(1, np.intp)
        self._row_of: dict[str, int] = {}
        self._last_of_thread: dict[int, int] = {}
        self._fields: dict[str, tuple[_Codes, NDArray[np.int32]]] = {}

    @property
    def dead(self) -> int:
        return len(self.passages) - 1 - self.size

    def live_rows(self) -> Ints:
        rows = self.alive.nonzero()[0]
        return rows[self.place[rows].argsort()]

    def prepare(self, passages: Sequence[Passage], *, seconds: Floats | None = None) -> Batch:
        """`seconds` stands in for the passages' own times."""
        return self._batch(
            passages,
            # A copy, so that reusing one dictionary for the next user cannot move passages between users.
            [dict(p.metadata) if p.metadata else _NO_METADATA for p in passages],
            read_times([p.updated_at for p in passages]) if seconds is None else seconds,
            read_confidences([p.confidence for p in passages]),
        )

    def compacted(self) -> "Corpus":
        """The same passages, without the dead rows and their terms."""
        rows = self.live_rows()
        passages, metadata = [self.passages[row] for row in rows], [self.metadata[row] for row in rows]
        fresh = Corpus()
        fresh.add(fresh._batch(passages, metadata, self.seconds[rows], self.confidence[rows]))
        return fresh

    def _batch(
        self, passages: Sequence[Passage], metadata: list[Mapping[str, Any]], seconds: Any, confidence: Any
    ) -> Batch:
        texts = self.vocabulary.pack(map(searched_text, passages))
        lengths = term_lengths(texts)
        tells_time = np.zeros(len(texts), bool)
        time_words = (unpack(b"".join(texts)) < len(TIME_TERMS)).nonzero()[0]
        tells_time[lengths.cumsum().searchsorted(time_words, "right")] = True
        speakers = [speaker_of(p.text) for p in passages]
        columns = {
            "alive": True,
            "length": lengths,
            "seconds": seconds,
            "confidence": confidence,
            "thread": [0 if p.thread is None else self.threads[str(p.thread)] for p in passages],
            "speaker": [self.speakers[name] if name else 0 for name in speakers],
            "has_question": ["?" in p.text or "？" in p.text for p in passages],
            "ends_in_question": [p.text.rstrip().endswith(("?", "？")) for p in passages],
            "tells_time": tells_time,
        }
        return Batch(passages, metadata, texts, columns)

    def add(self, batch: Batch) -> None:
        """The batch's ids must be distinct."""
        first = len(self.passages)
        rows = range(first, first + len(batch.passages))
        for name, values in (
            batch.columns | {"place": np.arange(first, rows.stop), "before": 0, "after": 0}
        ).items():
            setattr(self, name, _written(getattr(self, name), rows, values))
        for key, (codes, column) in self._fields.items():
            self._fields[key] = codes, _written(column, rows, _encode(batch.metadata, key, codes))
        self.postings.extend(batch.texts)
        self.passages += batch.passages
        self.metadata += batch.metadata
        self.size += len(rows)

        changed_thread = False
        for row, passage, thread in zip(rows, batch.passages, batch.columns["thread"], strict=True):
            if passage.id in self._row_of:
                old = self._row_of[passage.id]
                self.place[row] = self.place[old]
                changed_thread |= bool(self.thread[old] != thread)
                self._link(thread, self.before[old], row)
                self._link(thread, row, self.after[old])
                self._kill(old)
            elif thread:
                self._link(thread, self._last_of_thread.get(thread, 0), row)
                self._last_of_thread[thread] = row
            if passage.id is not None:
                self._row_of[passage.id] = row
        if changed_thread:
            self.before, self.after = self._neighbours(self.alive)
            last = (self.alive & (self.after == 0)).nonzero()[0]
            self._last_of_thread = dict(zip(self.thread[last].tolist(), last.tolist(), strict=True))

    def remove(self, ids: Iterable[str]) -> None:
        for id_ in ids:
            if row := self._row_of.pop(id_, 0):
                self._link(int(self.thread[row]), self.before[row], self.after[row])
                self._kill(row)

    def _link(self, thread: int, earlier: int, later: int) -> None:
        if earlier:
            self.after[earlier] = later
        if later:
            self.before[later] = earlier
        else:
            self._last_of_thread[thread] = earlier

    def _kill(self, row: int) -> None:
        self.alive[row] = False
        self.passages[row], self.metadata[row], self.postings.texts[row] = _NO_PASSAGE, _NO_METADATA, b""
        self.size -= 1

    def _neighbours(self, visible: Mask) -> tuple[Ints, Ints]:
        rows = (visible & (self.thread > 0)).nonzero()[0]
        rows = rows[np.lexsort((self.place[rows], self.thread[rows]))]
        joined = self.thread[rows[1:]] == self.thread[rows[:-1]]
        earlier, later = rows[:-1][joined], rows[1:][joined]
        before, after = np.zeros_like(self.before), np.zeros_like(self.after)
        before[later], after[earlier] = earlier, later
        return before, after

    def view(self, filter: Filter) -> View:
        if not filter:
            return View(self.size, self.alive if self.dead else None, self.before, self.after)
        visible = self.alive.copy()
        for key, value in filter.items():
            visible &= self._equal(key, value)
        rows = visible.nonzero()[0]
        neighbours = np.append(self.before[rows], self.after[rows])
        if (visible[neighbours] | (neighbours == 0)).all():
            return View(len(rows), visible, self.before, self.after)
        # Users can share a thread's name; another's turn must lend nothing, and must not part two of ours.
        return View(len(rows), visible, *self._neighbours(visible))

    def _equal(self, key: str, value: Any) -> Mask:
        rows = range(len(self.metadata))
        try:
            hash(value)
        except TypeError:
            equal = [holds(metadata, key, value) for metadata in self.metadata]
            return _written(np.zeros_like(self.alive), rows, equal)
        if key not in self._fields:
            codes = _Codes()
            column = _written(np.zeros(len(self.alive), np.int32), rows, _encode(self.metadata, key, codes))
            self._fields[key] = codes, column
        codes, column = self._fields[key]
        matching: Mask = column == codes.get(value, -1)
        return matching


def _encode(metadata: Iterable[Mapping[str, Any]], key: str, codes: _Codes) -> list[int]:
    """Each value's code, and 0 where it is absent or has no hash."""
    encoded = []
    for values in metadata:
        try:
            encoded.append(codes[values[key]])
        except (KeyError, TypeError):
            encoded.append(0)
    return encoded


def _written(column: NDArray[Any], rows: range, values: Any) -> NDArray[Any]:
    """The column with `values` at `rows`. It grows by a share of its size, so a write's mean cost is flat."""
    if rows.stop > len(column):
        column = np.concatenate((column, np.zeros(rows.stop + rows.stop // 16 - len(column), column.dtype)))
    column[rows.start : rows.stop] = values
    return column
