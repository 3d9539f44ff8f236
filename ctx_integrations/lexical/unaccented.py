"""A text in the plain spelling that is searched, with the way back to its own offsets."""

import re
from collections.abc import Callable
from functools import cache, partial

import numpy as np

from .arrays import Ints
from .breaks import RARE_BREAK, may_have_rare_break, rejoined
from .folding import swaps_to_unaccent, unaccent
from .rewriting import Rewritten

_NON_ASCII_RUN = re.compile(r"[^\x00-\x7f][^\x00-\x7f。！？]*")


class Unaccented:
    def __init__(self, text: str) -> None:
        self.text = text
        self._last = len(text) - 1
        self._ways_back: list[Callable[[Ints], Ints]] = []
        if may_have_rare_break(text):
            self._rewrite(RARE_BREAK, rejoined)
        swaps = swaps_to_unaccent(self.text)
        if swaps is None:
            self._rewrite(_NON_ASCII_RUN, cache(unaccent))
            return
        if growths := {old: len(new) - 1 for old, new in swaps.items() if len(new) != 1}:
            self._ways_back.append(_way_back(self.text, growths))
        for old, new in swaps.items():
            self.text = self.text.replace(old, new)

    def original(self, offsets: Ints) -> Ints:
        for way_back in reversed(self._ways_back):
            offsets = way_back(offsets)
        return np.minimum(offsets, self._last) if self._ways_back else offsets

    def _rewrite(self, pattern: re.Pattern[str], replace: Callable[[str], str]) -> None:
        rewritten = Rewritten(self.text, pattern, replace)
        self.text = rewritten.text
        self._ways_back.append(rewritten.original)


def _way_back(text: str, growths: dict[str, int]) -> Callable[[Ints], Ints]:
    """`growths` is how much longer each of some characters became."""
    codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")
    changed, growth = np.array(sorted((ord(old), by) for old, by in growths.items())).T
    foreign = (codes > 127).nonzero()[0]
    entry = np.minimum(changed.searchsorted(codes[foreign]), len(changed) - 1)
    is_changed = changed[entry] == codes[foreign]
    at = foreign[is_changed]
    grown = np.append(0, growth[entry[is_changed]].cumsum())
    return partial(_moved_back, np.append(at, len(text)), at + 1 + grown[1:], grown)


def _moved_back(old_starts: Ints, new_ends: Ints, grown: Ints, offsets: Ints) -> Ints:
    passed = new_ends.searchsorted(offsets, "right")
    moved: Ints = np.minimum(offsets - grown[passed], old_starts[passed])
    return moved
