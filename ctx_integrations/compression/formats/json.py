"""JSON, JSON Lines and objects back to back. A unit is a short record or one field of a long one.

A record opens into its fields, and a long string into whatever it holds: a log, a diff, prose.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ...lexical.arrays import Floats, Ints
from ...lexical.rewriting import Rewritten
from ..region import JOINED_UNIT_CHARS, Genre, Region, Role
from ..view import Span, View
from .failures import failure_strength
from .json_text import Unescaped
from .json_tree import KEY, MAX_FIELDS, RECORD_CHARS, STRING, Minified, Tree, minify
from .lines import Sample

_MAX_COLUMNS = 12
_MAX_IDENTITY_FIELDS = 2
_SHORT_FIELD_CHARS = 120
_MAX_COMPANIONS = 12
_MAX_OUTERMOST_FIELDS = 4

_FIELD = re.compile(rf"({STRING}):({STRING}|[^,\[\]{{}}]*+)|({STRING}|[^,\[\]{{}}:]++)")
_IDENTITY = re.compile(r'"(?:\w{0,30}(?:_id|Id|ID|_name|Name)|id|name|title|key|uuid|slug|path|sku)":')
_HEADER_ROW = re.compile(r'(?:"(?i:col|head|field)\w*+":)?\[(?:"[^\W\d][^"\\]{0,40}+"[,\]]){2,}+')

Parse = Callable[[View], Region]


def read(sample: Sample, parse: Parse) -> Region | None:
    # A numbered listing keeps its lines.
    minified = None if sample.view.show else minify(sample.text)
    return Json(sample.view, minified, parse) if minified else None


def _codes_at(text: str, offsets: Ints) -> Ints:
    return np.fromiter(map(ord, map(text.__getitem__, offsets.data)), np.int64, len(offsets))


class Json(Region):
    kind = "json"
    genre = Genre.RECORDS

    def __init__(self, view: View, minified: Minified, parse: Parse) -> None:
        self.minified = minified
        self._parse = parse
        text = minified.text
        self.tree = tree = Tree(minified.marks, min(RECORD_CHARS, len(text) * 2 // 3))
        roles = np.where(tree.child < 0, Role.TEXT, Role.HEADING)
        roles[(tree.starts == tree.ends) & (tree.child < 0)] = Role.FURNITURE
        super().__init__(view.rewritten(text, minified.locate), tree.starts, tree.ends, roles)
        last = _codes_at(text, tree.ends - 1)
        self._is_scalar = (tree.child < 0) & (last != ord("}")) & (last != ord("]"))
        self.is_object = _codes_at(text, tree.opens) == ord("{")
        # An array is a record only as a row among rows; elsewhere it is a list of separate things.
        is_row = (tree.member_of >= 0) & ~self.is_object[tree.owner[tree.member_of]]
        self._is_record = (tree.sizes <= MAX_FIELDS) & (self.is_object | is_row)
        self._is_field = self._is_scalar & self._is_record[tree.owner]

    def value_start(self, unit: int) -> int:
        start = self.starts.item(unit)
        key = KEY.match(self.text, start, self.ends.item(unit))
        return key.end() if key else start

    def opens(self, unit: int) -> bool:
        start, end = self.value_start(unit), self.ends.item(unit)
        if self.tree.count[unit] > 1 or self.roles[unit] != Role.TEXT:
            return False
        return (
            end - start > (_SHORT_FIELD_CHARS if self.text[start] == '"' else 2) and self.text[start] in '"[{'
        )

    def group(self, unit: int) -> Sequence[int]:
        return (unit,) if self.ends[unit] - self.starts[unit] <= RECORD_CHARS and self.opens(unit) else ()

    def inner(self, unit: int) -> Region:
        start, end = self.value_start(unit), self.ends.item(unit)
        if self.text[start] != '"':
            view = self.view.part(start, end)
            return Json(view, Minified(view.text), self._parse)
        view = self.view.part(start + 1, end - 1)
        string = Unescaped(view.text)

        def back(start: int, end: int) -> Span:
            first, last = string.original(np.array([start, end])).tolist()
            return first, last

        return self._parse(view.rewritten(string.text, back))

    def context(self, unit: int) -> list[int]:
        """What names each record on the way down, and the header or the other columns of a table."""
        context: list[int] = []
        for step in self.tree.path(unit):
            container = self.tree.owner.item(step)
            if self._is_record[container]:
                fields = self._short_fields(container)
                names = [field for field in fields if _IDENTITY.match(self.text, self.starts.item(field))]
                context += sorted(names)[:_MAX_IDENTITY_FIELDS]
            elif self._is_scalar[step]:
                context += self._same_place_in_columns(step)
            elif self.text[self.starts[step]] == "[":
                context += self._column_names(container)
        return context

    def companions(self, unit: int) -> list[int]:
        """The outermost short fields, such as a total or a cursor, and those of the unit's own record."""
        own = self._short_fields(self.tree.owner.item(unit))
        return self._short_fields(0)[:_MAX_OUTERMOST_FIELDS] + own[:_MAX_COMPANIONS]

    def reach(self) -> tuple[Ints, Ints]:
        """A key speaks for all that its container holds, and a field for its record, unless that is all."""
        tree = self.tree
        container = np.where(self._is_field & (tree.owner > 0), tree.owner, tree.child)
        first, stop = tree.starts.searchsorted(tree.opens), tree.starts.searchsorted(tree.closes, "right")
        return first[container] * (container >= 0), stop[container] * (container >= 0)

    def decoded(self) -> Rewritten | None:
        return Unescaped(self.text) if "\\" in self.text else None

    def fields(self) -> Iterator[tuple[Ints, Iterator[dict[object, str]]]]:
        for container in np.flatnonzero(~self._is_record).tolist():
            members = self.tree.members(container)
            members = members[self.tree.count[members] == 1]
            yield members, map(self._fields, members)

    def prominence(self) -> Floats:
        tree = self.tree
        places = np.where(self._is_field, 0, tree.place)
        for container, holder in enumerate(tree.member_of.tolist()):
            if holder >= 0:
                places[tree.members(container)] += places[holder] + 1
        prominence: Floats = (self.roles == Role.TEXT) / np.sqrt(1.0 + places)
        return prominence

    def failures(self) -> Floats:
        return failure_strength(self.text, np.append(0, self.starts[1:]))

    def _fields(self, member: int) -> dict[object, str]:
        start = self.starts.item(member)
        found = _FIELD.findall(self.text, start, min(self.ends.item(member), start + RECORD_CHARS))
        if self._is_scalar[member]:
            return {None: found[0][1] or found[0][2]} if found else {}
        return {key or place: value or item for place, (key, value, item) in enumerate(found)}

    def _short_fields(self, container: int) -> list[int]:
        """A record's short scalar fields, shortest first."""
        if not self._is_record[container]:
            return []
        members = self.tree.members(container)
        lengths = self.ends[members] - self.starts[members]
        short = self._is_field[members] & (lengths <= _SHORT_FIELD_CHARS) & (lengths > 0)
        fields: list[int] = members[short][np.argsort(lengths[short], kind="stable")].tolist()
        return fields

    def _beside(self, container: int) -> list[int]:
        """The members of the record that holds this container."""
        holder = self.tree.member_of[container]
        if holder < 0 or not self._is_record[self.tree.owner[holder]]:
            return []
        beside: list[int] = self.tree.members(self.tree.owner[holder]).tolist()
        return beside

    def _same_place_in_columns(self, member: int) -> list[int]:
        """Arrays of one length side by side are columns, and one place in all of them is a row."""
        tree = self.tree
        size = tree.sizes[tree.owner[member]]
        columns = [
            tree.members(child)
            for child in tree.child[self._beside(tree.owner[member])]
            if child >= 0 and tree.sizes[child] == size and not self.is_object[child]
        ]
        first, stop = tree.place[member], tree.place[member] + tree.count[member]
        while True:
            # Joined units bring all the rows that any of them holds.
            cells = [cell for column in columns[:_MAX_COLUMNS] for cell in self._holding(column, first, stop)]
            cells = [cell for cell in cells if self._is_scalar[cell]]
            starts = tree.place[cells]
            rows = starts.min(initial=first), (starts + tree.count[cells]).max(initial=stop)
            if rows == (first, stop) or rows[1] - rows[0] > JOINED_UNIT_CHARS:
                return cells
            first, stop = rows

    def _holding(self, members: Ints, first: int, stop: int) -> list[int]:
        """Those of a container's members that hold its places from `first` up to `stop`."""
        start, end = (bisect_right(members.data, at, key=self.tree.place.item) for at in (first, stop - 1))
        holding: list[int] = members[start - 1 : end].tolist()
        return holding

    def _column_names(self, rows: int) -> list[int]:
        """For rows that are arrays: a first row of names, or a list of names beside them."""
        candidates = [int(self.tree.members(rows)[0]), *self._beside(rows)]
        return [unit for unit in candidates if _HEADER_ROW.fullmatch(self.text_of(unit))][:1]
