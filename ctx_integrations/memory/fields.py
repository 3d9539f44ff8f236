"""One metadata key as a column, so that a filter tests each distinct value once and not each passage."""

from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ..lexical.arrays import Flags
from .columns import Codes, written
from .filters import ABSENT, passes

_UNHASHABLE = 0


class Field:
    def __init__(self, key: str) -> None:
        self._key = key
        self._codes = Codes()
        self._column = np.zeros(0, np.int32)
        self._size = 0
        self._unhashable_rows: list[int] = []

    def passing(self, metadata: Sequence[Mapping[str, Any]], name: str, operand: Any) -> Flags:
        """Which rows pass the operator. `metadata` is every row's, and has only grown since the last call."""
        self._catch_up(metadata)
        result = self._passing_codes(name, operand).take(self._column[: self._size])
        for row in self._unhashable_rows:
            result[row] = passes(metadata[row].get(self._key, ABSENT), name, operand)
        return result

    def _passing_codes(self, name: str, operand: Any) -> Flags:
        if name in ("$eq", "$ne", "$in", "$nin"):
            options = operand if name in ("$in", "$nin") else [operand]
            # A look-up, where the options have a hash.
            with suppress(TypeError):
                named = np.zeros(len(self._codes) + 1, bool)
                named[[self._codes.get(o, _UNHASHABLE) for o in options if passes(o, "$eq", o)]] = True
                return named if name in ("$eq", "$in") else ~named
        return np.array([False, *(passes(value, name, operand) for value in self._codes)])

    def _catch_up(self, metadata: Sequence[Mapping[str, Any]]) -> None:
        if rows := range(self._size, len(metadata)):
            codes = [self._code(row, metadata[row].get(self._key, ABSENT)) for row in rows]
            self._column, self._size = written(self._column, rows, codes), rows.stop

    def _code(self, row: int, value: Hashable) -> int:
        try:
            return self._codes[value]
        except TypeError:
            self._unhashable_rows.append(row)
            return _UNHASHABLE
