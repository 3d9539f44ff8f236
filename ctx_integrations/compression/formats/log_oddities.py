"""Lines that stand out from their like: a status 503, or one "destroyed" among many "updated"."""

import re
from collections import Counter, defaultdict

import numpy as np
from numpy.typing import NDArray

from ...lexical.arrays import Flags, Floats, Ints
from ..distinct import Distinct
from ..region import Region, Repeats
from .lines import line_blocks

# A number is known by its count of digits and its first digit.
_MAX_DIGITS = 8
_CLASSES = _MAX_DIGITS * 10
_MAGNITUDES = np.arange(_CLASSES) // 10 + np.log10(np.arange(_CLASSES) % 10 + 0.5)
_COLON = ord(":") - ord("0")
_MAX_PLACES = 32
_MAX_GROUPS = 200
_RARE_SHARE = 0.02
# A place with few classes holds a code. In any other, a rare number is odd from this many powers of ten up.
_MAX_CODES = 5
_FAR_MAGNITUDE = 0.7
_MAX_BLOCK_CHARS = 1 << 21

_MAX_COMPARED_LINES = 5000
_MIN_FAMILY_LINES = 8
_USUAL_SHARE = 0.8
_OPENING = re.compile(r"\s*+[^\s:\d]*+")


def odd_words(lines: Distinct) -> Floats:
    """Per distinct line: how odd its last word is among lines that open alike."""
    families: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
    for number in range(min(len(lines.starts), _MAX_COMPARED_LINES)):
        line = lines.text_of(number)
        if opening := _OPENING.match(line, 0, 200)[0]:  # type: ignore[index]
            families[opening].append((number, line[-40:].rstrip().rpartition(" ")[2]))
    odd = np.zeros(len(lines.starts))
    for family in families.values():
        endings: Counter[str] = Counter()
        for number, word in family:
            endings[word] += lines.copies.item(number)
        usual, count = endings.most_common(1)[0]
        if count >= max(_MIN_FAMILY_LINES, _USUAL_SHARE * endings.total()):
            _rank(odd, np.array([number for number, word in family if word != usual and word.isalpha()], int))
    return odd


def odd_numbers(lines: Region, groups: Repeats, min_size: int) -> Floats:
    """Per line, in 0..1: how odd its numbers are among lines that differ in nothing else."""
    result = np.zeros(lines.size)
    large = np.flatnonzero((groups.before == 0) & (groups.total >= min_size))[:_MAX_GROUPS]
    if not len(large):
        return result
    place_of_group = np.full(lines.size, -1)
    place_of_group[large] = np.arange(len(large)) * _MAX_PLACES
    first_place = place_of_group[groups.first]
    # A block is far larger only if it holds a huge line, whose numbers would fill the memory.
    blocks = ((offset, block[:_MAX_BLOCK_CHARS]) for offset, block in line_blocks(lines.text))
    found = [_numbers(lines, first_place, offset, block) for offset, block in blocks]
    counts = np.zeros(len(large) * _MAX_PLACES * _CLASSES, np.int64)
    for _, cells in found:
        counts += np.bincount(cells, minlength=len(counts))
    is_odd = _odd_classes(counts.reshape(-1, _CLASSES)).ravel()
    _rank(
        result,
        np.unique(np.concatenate([holders[is_odd[cells]] for holders, cells in found], dtype=np.int64)),
    )
    return result


def _rank(oddness: Floats, lines: Ints) -> None:
    """Of several lines that are odd, the first counts most."""
    oddness[lines] = 1 / np.sqrt(1 + np.arange(len(lines)) / _MAX_CODES)


def _numbers(lines: Region, first_place: Ints, offset: int, block: str) -> tuple[NDArray[np.int32], ...]:
    """For each number in a large group: its line, and its class at its place in that group's wording."""
    digits = np.frombuffer(f" {block} ".encode("ascii", "replace"), np.uint8) - ord("0")
    is_digit = digits < 10
    edges = np.flatnonzero(is_digit[1:] != is_digit[:-1]) + 1
    starts, ends = edges[::2].copy(), edges[1::2].copy()
    held = np.arange(*lines.starts.searchsorted((offset, offset + len(block))))
    firsts = starts.searchsorted(lines.starts[held] - (offset - 1))
    per_line = np.diff(firsts, append=len(starts))
    places = np.arange(len(starts)) - firsts.repeat(per_line)
    group_places = first_place[held].repeat(per_line)
    sizes = ends - starts
    counted = (group_places >= 0) & (places < _MAX_PLACES)
    if ":" in block:  # The parts of a time roll over and mean nothing by themselves.
        counted &= (sizes != 2) | (
            (digits[ends] != _COLON) & ((digits[starts - 1] != _COLON) | ~is_digit[starts - 2])
        )
    cells = (group_places + places) * _CLASSES + (np.minimum(sizes, _MAX_DIGITS) - 1) * 10 + digits[starts]
    return held.astype(np.int32).repeat(per_line)[counted], cells[counted].astype(np.int32)


def _odd_classes(counts: Ints) -> Flags:
    used = np.flatnonzero(counts.any(axis=1))
    held = counts[used]
    few = np.maximum(held.sum(axis=1, keepdims=True) * _RARE_SHARE, 1)
    is_code = np.count_nonzero(held, axis=1, keepdims=True) <= _MAX_CODES
    usual_top = np.where(held > few, _MAGNITUDES, -np.inf).max(axis=1, keepdims=True)
    is_far = np.isfinite(usual_top) & (usual_top + _FAR_MAGNITUDE < _MAGNITUDES)
    is_odd = np.zeros(counts.shape, bool)
    is_odd[used] = (held <= few) & (is_code | is_far)
    return is_odd
