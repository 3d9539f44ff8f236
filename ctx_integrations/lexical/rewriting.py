"""Rewrite a text for searching, and find the way back from offsets in the result."""

import re
from collections.abc import Callable

import numpy as np

from .arrays import Ints


class Rewritten:
    """`text` with each match of `pattern` replaced. Offsets inside a replacement map back in proportion."""

    def __init__(self, text: str, pattern: re.Pattern[str], replace: Callable[[str], str]) -> None:
        self._old = [0]
        self._new = [0]

        def replacement(match: re.Match[str]) -> str:
            result = replace(match[0])
            if len(result) != len(match[0]):
                start = match.start() + self._new[-1] - self._old[-1]
                self._old += match.span()
                self._new += start, start + len(result)
            return result

        self.text = pattern.sub(replacement, text)
        self._old.append(len(text))
        self._new.append(len(self.text))

    def original(self, offsets: Ints) -> Ints:
        if len(self._old) == 2:
            return offsets
        return np.rint(np.interp(offsets, self._new, self._old)).astype(np.int64)
