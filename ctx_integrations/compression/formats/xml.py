"""XML: a unit is an element with a value, and it comes with the tags of all the elements around it.

Of a text with too many tags, a unit is a short record or a run of tiny elements, and opens into its values.
"""

import re
from array import array
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ...lexical.arrays import Floats, Ints
from ..region import JOINED_UNIT_CHARS, SHORT_GROUP_CHARS, Genre, Region, Role, is_too_fine
from ..view import View
from .lines import Sample
from .markup import Attributes, Markup, has_endless_tag

_OPENING = re.compile(r"\W{0,8}<(?:\?xml|[A-Za-z][\w:.\-]*+[^<>]{0,2000}+>\s*+<[A-Za-z!])")
_NAMING = re.compile(r"(?i)\s*+<(?:\w++:)?(?:\w*(?:id|name)|title|key|sku)[\s>]")
_MAX_DEPTH = 200
_MAX_FIELDS = 30
# In a text with too many tags, an element whose units are shorter on average becomes one unit.
_MIN_UNIT_CHARS = JOINED_UNIT_CHARS // 2


def read(sample: Sample) -> Region | None:
    text = sample.text
    if sample.view.show or not _OPENING.match(text) or has_endless_tag(text):
        return None
    elements = _Elements(text)
    return Xml(sample.view, elements) if elements.units and not elements.is_broken else None


class _Elements(Markup):
    CDATA_CONTENT_ELEMENTS = RCDATA_CONTENT_ELEMENTS = ()  # type: ignore[misc]

    def __init__(self, source: str) -> None:
        super().__init__(source)
        self.units = array("q")  # start, end, role, parent, and the unit of the closing tag
        self._open: list[tuple[str, int, bool]] = []  # tag, unit, and whether it holds text
        self.is_broken = False
        self._joins = is_too_fine(source.count("<") // 2, len(source))
        self.read()
        # A text that was cut off keeps what it has of its last value.
        for _, unit, has_text in self._open[::-1]:
            if has_text:
                self._make_leaf(unit, len(source), Role.TEXT)

    def _add(self, start: int, end: int, role: int) -> int:
        reach = max(start - _MAX_DEPTH, 0)
        line_start = self.source.rfind("\n", reach, start) + 1
        start = line_start if line_start >= reach and self.source[line_start:start].isspace() else start
        unit = len(self.units) // 5
        self.units.extend((start, end, role, self._open[-1][1] if self._open else -1, unit))
        return unit

    def _make_leaf(self, unit: int, end: int, role: int) -> None:
        del self.units[5 * unit + 5 :]
        self.units[5 * unit + 1], self.units[5 * unit + 2] = end, role

    def _join_last(self) -> None:
        """The last leaf joins the one before it, if both are tiny and neither may name their record."""
        if self._joins and len(self.units) >= 10:
            start, _, role, parent, unit, _, end, _, own_parent, _ = self.units[-10:]
            is_tiny = end - start <= JOINED_UNIT_CHARS
            if is_tiny and role < Role.HEADING and parent == own_parent and unit - parent > _MAX_FIELDS:
                self._make_leaf(unit, end, Role.INSET)

    def handle_starttag(self, tag: str, attrs: Attributes) -> None:
        self.is_broken |= len(self._open) >= _MAX_DEPTH
        if not self.is_broken:
            unit = self._add(self.offset, self.start_tag_end(), Role.HEADING)
            self._open.append((tag, unit, False))

    def handle_startendtag(self, tag: str, attrs: Attributes) -> None:
        self._add(self.offset, self.start_tag_end(), Role.TEXT)
        self._join_last()

    def handle_data(self, data: str) -> None:
        if data.strip("\ufeff \t\r\n"):
            self.is_broken |= not self._open
            self._open[-1:] = [(tag, unit, True) for tag, unit, _ in self._open[-1:]]

    unknown_decl = handle_data

    def handle_endtag(self, tag: str) -> None:
        self.is_broken |= not self._open or self._open[-1][0] != tag
        if self.is_broken:
            return
        _, unit, has_text = self._open.pop()
        end, inside = self.end_tag_end(), len(self.units) // 5 - 1 - unit
        if has_text or not inside:
            # Text with tags inside it reads only as a whole.
            self._make_leaf(unit, end, Role.TEXT)
        elif self._joins and self._open and end - self.units[5 * unit] < (inside + 2) * _MIN_UNIT_CHARS:
            self._make_leaf(unit, end, Role.INSET)
        else:
            self.units[5 * unit + 4] = self._add(self.offset, end, Role.LABEL)
        self._join_last()


class Xml(Region):
    kind = "code"
    genre = Genre.RECORDS

    def __init__(self, view: View, elements: _Elements) -> None:
        starts, ends, roles, self._parents, self._closers = (
            np.frombuffer(elements.units, np.int64).reshape(-1, 5).T
        )
        super().__init__(View(view.text, view.locate, None, None, view.depth), starts, ends, roles)

    @cached_property
    def parents(self) -> Ints:
        return self._parents

    def context(self, unit: int) -> list[int]:
        context: list[int] = []
        while (unit := self._parents.item(unit)) >= 0:
            context += unit, self._closers.item(unit)
            fields = range(unit + 1, min(unit + _MAX_FIELDS, self._closers.item(unit)))
            context += [
                field
                for field in fields
                if self._parents[field] == unit
                and self.roles[field] == Role.TEXT
                and _NAMING.match(self.text, self.starts.item(field))
            ][:1]
        return context

    def group(self, unit: int) -> Sequence[int]:
        record = self._parents.item(unit)
        closer = self._closers.item(record)
        is_short = record >= 0 and self.ends[closer] - self.starts[record] <= SHORT_GROUP_CHARS
        if is_short:
            return range(record, closer + 1)
        return (
            (unit,) if self.opens(unit) and self.ends[unit] - self.starts[unit] <= SHORT_GROUP_CHARS else ()
        )

    def opens(self, unit: int) -> bool:
        return bool(self.roles[unit] == Role.INSET)

    def inner(self, unit: int) -> Region:
        view = self.view.part(self.starts.item(unit), self.ends.item(unit))
        return Xml(view, _Elements(view.text))

    def reach(self) -> tuple[Ints, Ints]:
        """A tag speaks for all that it holds, and a field for its record, unless that is all."""
        is_field = (self.roles < Role.HEADING) & (self._closers - np.arange(self.size) <= _MAX_FIELDS)[
            self._parents
        ]
        first = np.where(is_field & (self._parents > 0), self._parents, np.arange(self.size))
        return first, self._closers[first] + 1

    def prominence(self) -> Floats:
        return np.where(self.roles < Role.HEADING, super().prominence(), 0.0)
