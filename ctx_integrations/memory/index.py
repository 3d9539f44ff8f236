"""The recall index. After any series of writes it answers exactly as one built from what is left.

The functions under the class are for the adapters, and are not exported. They list and save an index's
passages, and take a write or a recall in two steps: first the model's and then the index's, so that the first
can be awaited, timed or kept outside a lock.
"""

import asyncio
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from datetime import timedelta
from numbers import Integral
from typing import Any, Self

import numpy as np

from ..lexical.query import Query
from ..limits import check_query, check_text
from ..passage import Passage, Time
from . import saving
from .corpus import Corpus, passage_of
from .embedding import Embed, Embedder, Vector, warn_that_words_decide
from .filters import Filter, check_filter, warn_of_operators
from .formula import (
    CANDIDATE_POOL,
    HALF_LIFE,
    WEIGHTS,
    Formula,
    Scorer,
    Weights,
    decay,
    searched_text,
    with_parts,
)
from .locks import Lock
from .meaning import with_meaning
from .pasted import pasted_share
from .recalled import Recalled
from .relevance import covering_rows, relevant_rows
from .saving import FilePath, MetadataOf, Saved
from .selection import in_falling_order
from .times import read_now

# Dead rows are dropped once they outnumber the live ones by this many, so a write's mean cost is flat.
_SPARE_DEAD_ROWS = 64


class Index:
    """Passages in memory, recalled by relevance, recency and confidence. Threads may share one.

    `embed` takes a list of texts and returns their vectors. With it, passages are found by meaning as well
    as by words. `candidate_pool` is how many of the most relevant passages recency and confidence may
    reorder.
    """

    def __init__(
        self,
        passages: Iterable[Passage] = (),
        *,
        weights: Weights = WEIGHTS,
        half_life: timedelta | None = HALF_LIFE,
        formula: Formula = "gated",
        candidate_pool: int = CANDIDATE_POOL,
        embed: Embed | None = None,
    ) -> None:
        self._scorer = Scorer.checked(weights, half_life, formula)
        self._pool = _count("candidate_pool", candidate_pool, least=1)
        self._embedder = None if embed is None else Embedder.of(embed)
        self._corpus = Corpus()
        # A writer holds the first throughout, and the second only while readers must wait.
        self._writing = Lock()
        self._reading = Lock(fork_waits=True)
        self.add(passages)

    def __len__(self) -> int:
        with self._reading:
            return self._corpus.size

    def add(self, passages: Iterable[Passage]) -> None:
        """Adds all of them or none. One whose id is already here replaces that passage, in its place.

        Only texts that the index does not hold yet are embedded. If `embed` raises, so does this call.
        """
        distinct = _distinct(passages)
        self._write(distinct, vectors_for(self, distinct))

    def remove(self, ids: Iterable[str] = (), *, filter: Filter = None) -> int:
        """Removes passages by id or by metadata, and returns how many. An unknown id is passed over.

        Given both, it removes only those of the ids that meet the filter.
        """
        if isinstance(ids, str):
            raise TypeError(f"ids must be a collection of ids, not one str: write [{ids!r}]")
        check_filter(filter)
        warn_of_operators(filter)
        # A list of ids that came out empty must not turn into "all that meet the filter".
        by_filter_alone = filter is not None and isinstance(ids, tuple) and not ids
        if by_filter_alone and not filter:
            raise ValueError("filter must not be empty: that would remove every passage")
        gone = dict.fromkeys(ids)
        with self._writing:
            with self._reading:
                corpus = self._corpus
                met = corpus.meeting(filter)
                rows = met.nonzero()[0].tolist() if by_filter_alone else corpus.rows_of(gone)
                rows = [row for row in rows if met[row]]
                corpus.remove(rows)
            self._compact()
        return len(rows)

    def recall(
        self, query: str, k: int = 5, *, now: Time | None = None, filter: Filter = None
    ) -> list[Passage]:
        """At most `k` passages, best first, and none without evidence of relevance.

        Each is a copy with its score, and the metadata `ctx_relevance`, `ctx_recency` and `ctx_confidence`.
        With a `filter`, the result is that of an index of only the passages whose metadata meets it.
        If the query cannot be embedded, its words decide and a warning is logged.
        """
        k, moment = _checked(query, k, now, filter)
        embedder = self._embedder_for(query, k)
        return self._recall(query, embedder.query_vector(query) if embedder else None, k, moment, filter)

    def save(self, path: FilePath) -> None:
        """Writes the passages, settings and vectors to one file. A failed save leaves the old file whole."""
        save_index(self, path)

    @classmethod
    def load(cls, path: FilePath, *, embed: Embed | None = None) -> Self:
        """The index that `save` wrote. Raises `ValueError` for a file that is cut off, damaged or foreign.

        Give the same `embed` as before: saved vectors are kept, and only passages without one are embedded.
        """
        return cls._from_saved(saving.read(path, None), embed)

    @classmethod
    def _from_saved(cls, saved: Saved, embed: Embed | None) -> Self:
        index = cls(**saved.settings, embed=embed)
        index._corpus = corpus = saved.corpus
        if embed is not None:
            rows = np.flatnonzero(~corpus.vectors.of_rows(corpus.live_rows()).any(axis=1)) + 1
            passages = list(map(corpus.passage, rows.tolist()))
            vectors = vectors_for(index, passages)
            matrix = corpus.vectors.stacked([vectors.get(searched_text(p)) for p in passages])
            # The last row first, so that the vectors' array grows once.
            for row, vector in zip(rows[::-1].tolist(), matrix[::-1], strict=True):
                corpus.vectors.put(row, vector[None])
        return index

    def _write(self, distinct: Sequence[Passage], vectors: Mapping[str, Vector]) -> None:
        with self._writing:
            batch = self._corpus.prepare(distinct, vectors=vectors)
            with self._reading:
                self._corpus.add(batch)
            self._compact()

    def _compact(self) -> None:
        if self._corpus.dead > self._corpus.size + _SPARE_DEAD_ROWS:
            self._corpus = self._corpus.compacted()

    def _known_vectors(self, passages: Iterable[Passage]) -> tuple[dict[str, Vector], list[str]]:
        """The vectors that the index has for these passages, and the texts that it has none for."""
        texts = dict.fromkeys(text for text in map(searched_text, passages) if text.strip())
        with self._reading:
            known = {text: vector for text in texts if (vector := self._corpus.vector_of(text)) is not None}
        return known, [text for text in texts if text not in known]

    def _embedder_for(self, query: str, k: int) -> Embedder | None:
        """None where the query's vector could change nothing."""
        return self._embedder if k and self._corpus.size and query.strip() else None

    def _recall(self, query: str, vector: Vector | None, k: int, now: float, filter: Filter) -> list[Passage]:
        dimensions = self._corpus.vectors.dimensions
        if vector is not None and dimensions and len(vector) != dimensions:
            warn_that_words_decide(f"its vector has {len(vector)} numbers, and the index's have {dimensions}")
        pool, asked = max(k, self._pool), Query(query)
        with self._reading:
            corpus = self._corpus
            view = corpus.view(filter)
            if self._scorer.formula == "additive":
                rows, relevance = covering_rows(corpus, view, asked, pool)
            else:
                rows, relevance = relevant_rows(corpus, view, asked, now, pool)
            if vector is not None and len(vector) == corpus.vectors.dimensions:
                rows, relevance = with_meaning(
                    corpus, view, (rows, relevance), vector, pasted_share(asked), pool
                )
            recency = decay(corpus.seconds.take(rows), now, self._scorer.half_life)
            confidence = corpus.confidence.take(rows)
            scores = self._scorer.score(relevance, recency, confidence)
            best = in_falling_order(scores, k)
            values = np.array((scores, relevance, recency, confidence)).take(best, 1).T.tolist()
            found = [
                passage_of(corpus.records[row], with_parts(corpus.metadata[row], parts), score)
                for row, (score, *parts) in zip(rows.take(best).tolist(), values, strict=True)
            ]
        return Recalled(found, query)

    def _settings(self) -> dict[str, Any]:
        return {
            "weights": self._scorer.weights.model_dump(),
            "half_life": self._scorer.half_life,
            "formula": self._scorer.formula,
            "candidate_pool": self._pool,
        }

    def __getstate__(self) -> dict[str, Any]:
        """The constructor's arguments and the vectors, so that a pickle holds none of the insides."""
        with self._reading:
            rows = self._corpus.live_rows()
            passages = list(map(self._corpus.passage, rows.tolist()))
            vectors = self._corpus.vectors.of_rows(rows)
        return {"passages": passages, "vectors": vectors, "embed": self._embedder, **self._settings()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        settings = dict(state)
        passages, matrix = settings.pop("passages"), settings.pop("vectors", ())
        Index.__init__(self, **settings)
        vectors = zip(map(searched_text, passages), matrix, strict=False)
        self._write(passages, {text: vector for text, vector in vectors if len(vector)})


def vectors_for(index: Index, passages: Iterable[Passage]) -> dict[str, Vector]:
    """The passages' vectors by text, for `add_embedded`: those that the index has, and the rest embedded."""
    if index._embedder is None:
        return {}
    known, missing = index._known_vectors(passages)
    return known | index._embedder.vectors(missing)


async def avectors_for(index: Index, passages: Iterable[Passage]) -> dict[str, Vector]:
    if index._embedder is None:
        return {}
    known, missing = await asyncio.to_thread(index._known_vectors, passages)
    return known | await index._embedder.avectors(missing)


def add_embedded(index: Index, passages: Iterable[Passage], vectors: Mapping[str, Vector]) -> None:
    """`Index.add` with no call of the model. A passage that `vectors` lacks is found by its words alone."""
    index._write(_distinct(passages), vectors)


def recall_embedded(
    index: Index, query: str, vector: Vector | None, k: int, *, now: Time | None = None, filter: Filter = None
) -> list[Passage]:
    """`Index.recall` with no call of the model. `vector` is from `Embedder.query_vector`, or None."""
    return index._recall(query, vector, *_checked(query, k, now, filter), filter)


async def aadd(index: Index, passages: Iterable[Passage]) -> None:
    distinct = await asyncio.to_thread(_distinct, passages)
    await asyncio.to_thread(index._write, distinct, await avectors_for(index, distinct))


async def arecall(
    index: Index, query: str, k: int, *, now: Time | None = None, filter: Filter = None
) -> list[Passage]:
    k, moment = _checked(query, k, now, filter)
    embedder = index._embedder_for(query, k)
    vector = await embedder.aquery_vector(query) if embedder else None
    return await asyncio.to_thread(index._recall, query, vector, k, moment, filter)


def passages_in(index: Index, ids: Iterable[str] | None = None, filter: Filter = None) -> list[Passage]:
    """Those of the ids that meet the filter; with no `ids`, all that meet it, in the order added."""
    wanted = None if ids is None else dict.fromkeys(ids)
    with index._reading:
        corpus = index._corpus
        met = corpus.meeting(filter)
        rows = corpus.in_order_added(met.nonzero()[0]).tolist() if wanted is None else corpus.rows_of(wanted)
        return [corpus.passage(row) for row in rows if met[row]]


def passages_where(index: Index, holds: Callable[[Mapping[str, Any]], bool]) -> list[Passage]:
    """Those of whose metadata `holds` is true, in the order added. It must not call the index."""
    with index._reading:
        corpus = index._corpus
        return [corpus.passage(row) for row in corpus.live_rows().tolist() if holds(corpus.metadata[row])]


def save_index(index: Index, path: FilePath, *, extra: Any = None, stored: MetadataOf | None = None) -> None:
    """`Index.save`, with `extra` in the same file. `stored` gives the metadata to save for a passage."""
    with index._writing:
        # Nothing that was removed reaches the file, not even its terms.
        if index._corpus.dead:
            index._corpus = index._corpus.compacted()
        contents = saving.contents_of(Saved(index._corpus, index._settings(), extra), stored)
    saving.write(path, contents)


def load_index(
    path: FilePath, *, embed: Embed | None = None, restored: MetadataOf | None = None
) -> tuple[Index, Any]:
    """`Index.load`, and the file's `extra`. `restored` undoes what `stored` did to a passage's metadata."""
    saved = saving.read(path, restored)
    return Index._from_saved(saved, embed), saved.extra


def _distinct(passages: Iterable[Passage]) -> list[Passage]:
    """The last passage of each id, in the place of the first."""
    distinct: dict[Hashable, Passage] = {}
    for position, passage in enumerate(passages):
        if not isinstance(passage, Passage):
            raise TypeError(f"passages must hold Passage objects, not {type(passage).__name__}")
        check_text(passage.text)
        distinct[(position,) if passage.id is None else passage.id] = passage
    return list(distinct.values())


def _checked(query: str, k: int, now: Time | None, filter: Filter) -> tuple[int, float]:
    """`k` and `now` as numbers. A caller's mistake raises here, before any model is called."""
    check_query(query)
    k = _count("k", k, least=0)
    if filter is not None:
        check_filter(filter)
        warn_of_operators(filter)
    return k, read_now(now)


def _count(name: str, value: Any, *, least: int) -> int:
    if type(value) is not int and (isinstance(value, bool) or not isinstance(value, Integral)):
        raise TypeError(f"{name} must be an int, not {type(value).__name__}")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    return int(value)
