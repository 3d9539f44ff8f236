"""Source code: the matching definitions whole, under their class headers, then the other signatures."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from ..lexical.arrays import Floats
from ..lexical.scanning import Hits, scan
from .code_words import for_code
from .definitions import Definition, definitions
from .document import Offer, Span, best_first
from .lines import Lines, indent

_NAME_WEIGHT = 0.05
_LENGTH_NORMALISATION = 0.9
_SATURATION = 1.2
# A definition that matches less than this share of the best one gives only its signature.
_MIN_WHOLE_SHARE = 0.2
_SIZE_PENALTY = 0.25
_BASE_CHARS = 100.0
_STATEMENT_SHARE = 0.6
_NEIGHBOURS = (0.1, 0.2, 0.4, 1.0, 0.5, 0.3, 0.1)
_MAX_MATCHING_LINES = 40
_MAX_LOOK_BACK = 300


class Code(Lines):
    def offers(self) -> Iterator[Offer]:
        found = definitions(self.text)
        if not found:
            yield Offer(self, 1.0, (0, len(self.text)))
            return
        hits = scan(for_code(self.query), self.text)
        scores = self._scores(found, hits)
        for number in best_first(np.where(scores >= _MIN_WHOLE_SHARE, scores, 0.0)):
            yield from self._definition(found[number], scores[number], hits, scores[number] == 1)
        # Where the query does not choose: outer signatures before inner, and those near the best match first.
        depths = np.array([len(definition.headers) for definition in found])
        nearness = 1 / (2 + np.abs(np.arange(len(found)) - scores.argmax()))
        for number in best_first(scores + _MIN_WHOLE_SHARE / (2 + depths - nearness)):
            if signature := found[number].signature:
                yield Offer(self, scores[number], self.span(*signature), self._headers(found[number]))
        if not scores.any() or not any(definition.signature for definition in found):
            for definition in found:
                yield Offer(
                    self, 0.0, self.span(definition.first, definition.last), self._headers(definition)
                )

    def _scores(self, found: list[Definition], hits: Hits) -> Floats:
        starts = self.starts[[0] + [definition.first for definition in found[1:]]]
        lengths = np.diff(starts, append=len(self.text))
        counts = hits.per_unit(starts)
        signatures = np.array(
            [self.span(*definition.signature) if definition.signature else (0, 0) for definition in found]
        )
        holder = starts.searchsorted(hits.offset, "right") - 1
        in_signature = (signatures[holder, 0] <= hits.offset) & (hits.offset < signatures[holder, 1])
        scores = counts.bm25(lengths, _SATURATION, _LENGTH_NORMALISATION)
        scores += _NAME_WEIGHT * hits.where(in_signature).per_unit(starts).coverage(counts.rarity)
        scores /= (lengths + _BASE_CHARS) ** _SIZE_PENALTY
        # An import or a call that names a thing is not its definition.
        scores[signatures[:, 1] == 0] *= _STATEMENT_SHARE
        relative: Floats = scores / (scores.max() or 1.0)
        return relative

    def _definition(self, definition: Definition, score: float, hits: Hits, is_best: bool) -> Iterator[Offer]:
        whole, headers = self.span(definition.first, definition.last), self._headers(definition)
        if self.budget.fits(self.text[whole[0] : whole[1]]):
            yield Offer(self, score, whole, headers)
        if not is_best:
            return
        # In case the best does not fit whole: its signature, and its best lines with their blocks.
        if definition.signature:
            headers += (self.span(*definition.signature),)
        inside = hits.where((hits.offset >= whole[0]) & (hits.offset < whole[1]))
        matches = inside.per_unit(self.starts).coverage()[definition.first : definition.last + 1]
        near = np.convolve(matches, _NEIGHBOURS)[3:-3]
        for line in islice(best_first(near), _MAX_MATCHING_LINES):
            number = definition.first + line
            yield Offer(
                self, score, self.span(number), (*headers, *self._blocks_around(number, definition.first))
            )

    def _headers(self, definition: Definition) -> tuple[Span, ...]:
        return tuple(self.span(*header) for header in definition.headers)

    def _blocks_around(self, number: int, first: int) -> Iterator[Span]:
        depth = indent(self.line(number))
        for above in range(number - 1, max(first - 1, number - _MAX_LOOK_BACK), -1):
            line = self.line(above)
            if line.strip() and indent(line) < depth:
                depth = indent(line)
                yield self.span(above)
