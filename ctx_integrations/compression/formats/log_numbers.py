"""Among lines that differ only in numbers, those whose number stands out: a status 503, a slow request."""

import numpy as np

from ...lexical.arrays import Flags, Floats, Ints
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


def odd_numbers(lines: Region, groups: Repeats, min_size: int) -> Floats:
    """Per line, in 0..1. Of several lines that are odd, the first counts most."""
    result = np.zeros(lines.size)
    large = np.flatnonzero((groups.before == 0) & (groups.total >= min_size))[:_MAX_GROUPS]
    if not len(large):
        return result
    place_of_group = np.full(lines.size, -1)
    place_of_group[large] = np.arange(len(large)) * _MAX_PLACES
    first_place = place_of_group[groups.first]
    found = [_numbers(lines, first_place, offset, block) for offset, block in line_blocks(lines.text)]
    counts = np.zeros(len(large) * _MAX_PLACES * _CLASSES, np.int64)
    for _, cells in found:
        counts += np.bincount(cells, minlength=len(counts))
    is_odd = _odd_classes(counts.reshape(-1, _CLASSES)).ravel()
    odd_lines = np.unique(np.concatenate([holders[is_odd[cells]] for holders, cells in found]))
    result[odd_lines] = 1 / np.sqrt(1 + np.arange(len(odd_lines)) / _MAX_CODES)
    return result


def _numbers(lines: Region, first_place: Ints, offset: int, block: str) -> tuple[Ints, Ints]:
    """For each number in a large group: its line, and its class at its place in that group's wording."""
    digits = np.frombuffer(f" {block} ".encode("ascii", "replace"), np.uint8) - ord("0")
    is_digit = digits < 10
    starts, ends = (np.flatnonzero(is_digit[1:] != is_digit[:-1]) + 1).reshape(-1, 2).T
    holders = lines.starts.searchsorted(starts + (offset - 1), "right") - 1
    order = np.arange(len(holders))
    places = order - np.maximum.accumulate(order * (np.diff(holders, prepend=-1) > 0))
    classes = (np.minimum(ends - starts, _MAX_DIGITS) - 1) * 10 + digits[starts]
    # The parts of a time roll over and mean nothing by themselves.
    is_part = (digits[starts - 1] == _COLON) & is_digit[starts - 2] | (digits[ends] == _COLON) & (
        ends - starts == 2
    )
    counted = (first_place[holders] >= 0) & (places < _MAX_PLACES) & ~is_part
    cells = (first_place[holders] + places) * _CLASSES + classes
    return holders[counted].astype(np.int32), cells[counted].astype(np.int32)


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
