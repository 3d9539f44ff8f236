"""JSON, JSON Lines and objects back to back: whole records under their path, as valid JSON with counts."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from ..lexical.arrays import Floats, Ints
from ..lexical.bm25 import idf
from ..lexical.needles import Query
from ..lexical.rewriting import Rewritten
from ..lexical.scanning import Hits, scan
from .document import Budget, Document, Offer, Span, around, best_first, densest, merge
from .failures import failure_strength
from .json_structure import KEY, STRING, Minified, Tree
from .json_writing import source_spans, write
from .oddness import oddness
from .relevance import as_priority, head_priority, row_priority

_RECORD_SHARE = 0.6
_SIBLINGS_SHARE = 0.3
_OUTERMOST_SHARE = 0.08
_MIN_SHORT_CHARS = 32
_OUTERMOST_PRIORITY = 0.9
# A container with more members than this is a collection, and its members say nothing about one another.
_MAX_FIELDS = 100
_INHERITED_SHARE = 0.7
_FIELD_BONUS = 1.1
_LENGTH_PENALTY = 0.02
_BASE_CHARS = 50.0
_MAX_COLUMNS = 12
_MAX_IDENTITY_FIELDS = 2
_MAX_IDENTITY_CHARS = 120

_FIELD = re.compile(rf"({STRING}):({STRING}|[^,\[\]{{}}]*+)|({STRING}|[^,\[\]{{}}:]++)")
_IDENTITY = re.compile(r'"(?:\w{0,30}(?:_id|Id|ID|_name|Name)|id|name|title|key|uuid|slug|path|sku)":')
_HEADER_ROW = re.compile(r'(?:"(?i:col|head|field)\w*+":)?\[(?:"[^\W\d][^"\\]{0,40}+"[,\]]){2,}+')
_ESCAPES = re.compile(r"\\(?:u....|.)(?:\\(?:u....|.))*+")
_WHOLE_CHARACTERS = re.compile(
    r"(?:[^\\]++|\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u(?![dD][89abAB])....|\\[^u]|\\u....(?=[^\\]|\\[^u]))*+"
)


class JsonRecords(Document):
    window_above = 0.5

    def __init__(self, minified: Minified, query: Query, budget: Budget) -> None:
        self.text = minified.text
        self.query = query
        self._budget = budget
        self._minified = minified
        self._room = budget.chars_of(self.text)
        self._tree = tree = Tree(minified, int(self._room * _RECORD_SHARE))
        self._is_leaf = tree.child < 0
        last_marks = minified.marks[minified.marks.searchsorted(tree.ends) - 1]
        self._is_scalar = self._is_leaf & (last_marks < tree.starts)
        is_object = np.array([self.text[offset] == "{" for offset in tree.opens.tolist()])
        # An array is a record only as a row among rows; elsewhere it is a list of separate things.
        is_row = (tree.member_of >= 0) & ~is_object[tree.owner[tree.member_of]]
        self._is_record = (tree.sizes <= _MAX_FIELDS) & (is_object | is_row)
        self._is_field = self._is_scalar & self._is_record[tree.owner]

    def offers(self) -> Iterator[Offer]:
        if len(self.text) <= 2 * self._room and self._budget.fits(self.text):
            yield Offer(self, 1.0, (0, len(self.text)))
        priority = row_priority(self._matches(), self.query, self._shape)
        # The outermost object's short fields (a total, a cursor) say what the records are part of.
        outermost = self._short_fields(0, _OUTERMOST_SHARE)
        priority[outermost] = np.maximum(priority[outermost], priority.max() * _OUTERMOST_PRIORITY)
        for member in best_first(priority * self._is_leaf):
            context = self._context(member)
            yield Offer(self, priority[member], self._span(member), context)
            if member not in outermost and (
                siblings := self._short_fields(self._tree.owner[member], _SIBLINGS_SHARE)
            ):
                first, *others = map(self._span, siblings)
                yield Offer(self, priority[member], first, (*others, *context))

    def render(self, spans: list[Span]) -> str:
        return write(self._minified, self._tree, spans)

    def source_spans(self, spans: list[Span]) -> list[Span]:
        return merge(source_spans(self._minified, spans))

    def focus(self, unit: Span, chars: int) -> int:
        return unit[0] + densest(self._scan(self.text[unit[0] : unit[1]]), chars)

    def window(self, unit: Span, focus: int, chars: int) -> Span | None:
        """Only a string can be cut, and never inside an escape."""
        key = KEY.match(self.text, *unit)
        start, end = (key.end() if key else unit[0]) + 1, unit[1] - 1
        if not unit[0] or self.text[start - 1] != '"' or end <= start:
            return None
        first, last = around(self.text, (start, end), focus, chars)
        first = _WHOLE_CHARACTERS.match(self.text, start, first).end()  # type: ignore[union-attr]
        return first, _WHOLE_CHARACTERS.match(self.text, first, last).end()  # type: ignore[union-attr]

    def _scan(self, text: str) -> Hits:
        if "\\" not in text:
            return scan(self.query, text)
        unescaped = Rewritten(text, _ESCAPES, lambda escapes: str(json.loads(f'"{escapes}"')))
        hits = scan(self.query, unescaped.text)
        return replace(hits, offset=unescaped.original(hits.offset))

    @cached_property
    def _edges(self) -> Ints:
        return np.append(0, self._tree.starts[1:])

    def _matches(self) -> Floats:
        """A term in a container's key or fields speaks, a little less, for all that it holds."""
        tree = self._tree
        counts = self._scan(self.text).per_unit(self._edges)
        size = counts.size
        lends_to = np.where(self._is_field, tree.owner, tree.child)
        first, stop = tree.starts.searchsorted(tree.opens), tree.starts.searchsorted(tree.closes, "right")
        scores = np.zeros(size)
        for term, held in counts.by_term():
            members, grades = counts.unit[held], counts.best[held]
            lenders = lends_to[members[grades > _INHERITED_SHARE]]
            lenders = lenders[lenders >= 0]
            inside = np.bincount(first[lenders], minlength=size + 1) - np.bincount(
                stop[lenders], minlength=size + 1
            )
            share = (inside[:-1].cumsum() > 0) * _INHERITED_SHARE
            share[members] = np.maximum(share[members], grades)
            # A lent term is as rare as the records that lend it, unless it reaches most of the text.
            reach = int(np.count_nonzero(share))
            holders = reach if reach > size / 2 else max(round(grades.sum()), 1)
            scores += share * counts.weights[term] * idf(holders, size)
        # Of equal matches the shorter is the more exact, and a record's fields come before its nested bulk.
        scores *= (
            np.where(self._is_field, _FIELD_BONUS, 1.0)
            / (tree.ends - tree.starts + _BASE_CHARS) ** _LENGTH_PENALTY
        )
        return as_priority(scores * self._is_leaf)

    def _shape(self) -> tuple[Floats, Floats, Floats]:
        tree = self._tree
        places = np.where(self._is_field, 0, tree.place)
        odd = np.zeros(len(places))
        for container, holder in enumerate(tree.member_of.tolist()):
            members = tree.members(container)
            places[members] += places[holder] + 1 if holder >= 0 else 0
            if not self._is_record[container]:
                odd[members] = oddness(map(self._fields, members.tolist()), len(members))
        return head_priority(places), failure_strength(self.text, self._edges), odd

    def _fields(self, member: int) -> dict[object, str]:
        found = _FIELD.findall(self.text, *self._span(member))
        if self._is_scalar[member]:
            return {None: found[0][1] or found[0][2]} if found else {}
        return {key or place: value or item for place, (key, value, item) in enumerate(found)}

    def _span(self, member: int) -> Span:
        return int(self._tree.starts[member]), int(self._tree.ends[member])

    def _short_fields(self, container: int, share: float) -> list[int]:
        """A record's scalar fields, shortest first, up to this share of the budget."""
        members = self._tree.members(container) if self._is_record[container] else np.empty(0, np.int64)
        members = members[self._is_field[members]]
        lengths = self._tree.ends[members] - self._tree.starts[members]
        order = np.argsort(lengths, kind="stable")
        short: list[int] = members[
            order[lengths[order].cumsum() <= max(self._room * share, _MIN_SHORT_CHARS)]
        ].tolist()
        return short

    def _context(self, member: int) -> tuple[Span, ...]:
        """What names each record on the way down, and the header or the other columns of a table."""
        context: list[Span] = []
        for step in self._tree.path(member):
            container = int(self._tree.owner[step])
            members = self._tree.members(container)
            if self._is_record[container]:
                fields = [self._span(field) for field in members[self._is_field[members]]]
                names = [
                    (start, end)
                    for start, end in fields
                    if end - start <= _MAX_IDENTITY_CHARS and _IDENTITY.match(self.text, start)
                ]
                context += names[:_MAX_IDENTITY_FIELDS]
            elif self._is_scalar[step]:
                context += self._same_place_in_columns(step)
            elif self.text[self._tree.starts[step]] == "[":
                context += self._column_names(container)
        return tuple(context)

    def _beside(self, container: int) -> list[int]:
        """The members of the record that holds this container."""
        holder = self._tree.member_of[container]
        if holder < 0 or not self._is_record[self._tree.owner[holder]]:
            return []
        beside: list[int] = self._tree.members(self._tree.owner[holder]).tolist()
        return beside

    def _same_place_in_columns(self, member: int) -> list[Span]:
        """Arrays of one length side by side are columns, and one place in all of them is a row."""
        tree = self._tree
        size = tree.sizes[tree.owner[member]]
        columns = [
            child
            for child in tree.child[self._beside(tree.owner[member])]
            if child >= 0 and tree.sizes[child] == size
        ]
        cells = [
            tree.members(column)[tree.place[member]]
            for column in columns
            if self.text[tree.opens[column]] == "["
        ]
        return [self._span(cell) for cell in cells[:_MAX_COLUMNS] if self._is_scalar[cell]]

    def _column_names(self, rows: int) -> list[Span]:
        """For rows that are arrays: a first row of names, or a list of names beside them."""
        candidates = [self._tree.members(rows)[0], *self._beside(rows)]
        return [span for span in map(self._span, candidates) if _HEADER_ROW.fullmatch(self.text, *span)][:1]
