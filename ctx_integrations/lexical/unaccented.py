"""A text in the plain spelling that is searched, with the way back to its own offsets."""

import re
from collections.abc import Callable
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from .arrays import Ints
from .breaks import RARE_BREAK, may_have_rare_break, rejoined
from .folding import swaps_to_unaccent, unaccent
from .rewriting import Rewritten

_NON_ASCII_RUN = re.compile(r"[^\x00-\x7f][^\x00-\x7f。！？]*")
_ASCII = bytes(range(128))
# Below this, setting up NumPy's calls takes longer than they save.
_SHORT_CHARS = 10_000


class Unaccented:
    def __init__(self, text: str) -> None:
        self.text = text
        self._last = len(text) - 1
        self._ways_back: list[Callable[[Ints], Ints]] = []
        if text.isascii():
            return
        foreign = _foreign(text)
        if may_have_rare_break(foreign):
            self._rewrite(RARE_BREAK, rejoined)
        swaps = swaps_to_unaccent(foreign)
        if swaps is None:
            self._rewrite(_NON_ASCII_RUN, cache(unaccent))
            return
        if growths := {old: len(new) - 1 for old, new in swaps.items() if len(new) != 1}:
            self._ways_back.append(_way_back(*foreign_characters(self.text), growths, len(self.text)))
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


def _foreign(text: str) -> str:
    """All the characters that are not ASCII, in order."""
    if len(text) < _SHORT_CHARS:
        return text.encode(errors="surrogatepass").translate(None, _ASCII).decode(errors="surrogatepass")
    return foreign_characters(text)[1].tobytes().decode("utf-32-le", "surrogatepass")


def foreign_characters(text: str) -> tuple[Ints, NDArray[np.uint32]]:
    """The offsets and code points of all that is not ASCII."""
    codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")
    places = (codes > 127).nonzero()[0]
    return places, codes.take(places)


def _way_back(
    places: Ints, codes: NDArray[np.uint32], growths: dict[str, int], length: int
) -> Callable[[Ints], Ints]:
    """`growths` is how much longer each of some characters became."""
    changed, growth = np.array(sorted((ord(old), by) for old, by in growths.items())).T
    entry = np.minimum(changed.searchsorted(codes), len(changed) - 1)
    is_changed = changed[entry] == codes
    at = places[is_changed]
    grown = np.append(0, growth[entry[is_changed]].cumsum())
    return partial(_moved_back, np.append(at, length), at + 1 + grown[1:], grown)


def _moved_back(old_starts: Ints, new_ends: Ints, grown: Ints, offsets: Ints) -> Ints:
    passed = new_ends.searchsorted(offsets, "right")
    moved: Ints = np.minimum(offsets - grown[passed], old_starts[passed])
    return moved
