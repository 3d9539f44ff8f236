"""One spelling for text that reads the same: accents, widths, ligatures and optional vowel signs."""

import re
import unicodedata
from collections.abc import Collection
from functools import lru_cache

import numpy as np

# Accents go from Latin and Greek letters only: in Cyrillic and the Indic scripts a mark makes another letter.
_OPTIONAL = re.compile(
    r"[\u0300-\u036f](?<![\u0400-\u04ff].)[\u0300-\u036f]*"
    r"|[\u00ad\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u0640\u064b-\u0655\u0670\u200c-\u200f\ufe00-\ufe0f\ufeff]+"
)
_SPELLINGS = {
    "ß": "ss",
    "ẞ": "SS",
    "ς": "σ",
    "ı": "i",
    "ё": "е",
    "Ё": "Е",
    "ø": "o",
    "Ø": "O",
    "ł": "l",
    "Ł": "L",
    "đ": "d",
    "Đ": "D",
    "æ": "ae",
    "Æ": "Ae",
    "œ": "oe",
    "Œ": "Oe",
    "\u2010": "-",
    # Persian and Arabic keyboards give different code points for the same kaf, yeh, heh and digits.
    "\u06a9": "\u0643",
    "\u06cc": "\u064a",
    "\u0649": "\u064a",
    "\u06d5": "\u0647",
    "\u06c1": "\u0647",
    **{chr(zero + digit): str(digit) for zero in (0x660, 0x6F0, 0x966) for digit in range(10)},
}
_RESPELLED = re.compile(f"[{''.join(_SPELLINGS)}]")
# Normalising sorts each run of combining marks in quadratic time; no language stacks this many.
_MARK_PILE = re.compile(r"([^\w\s!-~]{32})[^\w\s!-~]+")
# Accents, Korean letters and Japanese voicing marks, whose plain spelling depends on their neighbours.
_MAY_COMPOSE = re.compile(r"[\u0300-\u036f\u1100-\u11ff\u3099\u309a]")
_MAX_SWAPS = 100
# From this many characters on, NumPy finds the distinct ones sooner than a set does.
_MANY_CHARS = 500


def unaccent(text: str) -> str:
    """The text in its plainest spelling, case kept. Lower-casing the result moves no offset."""
    if text.isascii():
        return text
    decomposed = unicodedata.normalize("NFKD", _MARK_PILE.sub(r"\1", text))
    composed = unicodedata.normalize("NFC", _OPTIONAL.sub("", decomposed))
    return _RESPELLED.sub(lambda letter: _SPELLINGS[letter[0]], composed)


def swaps_to_unaccent(foreign: str) -> dict[str, str] | None:
    """The characters to replace, where that is all that the slower `unaccent` would do; else None.

    `foreign` is all of a text's characters that are not ASCII, in order.
    """
    distinct = _distinct(foreign)
    swaps = {old: new for old in distinct if (new := _unaccent_character(old)) != old}
    if swaps and (len(swaps) > _MAX_SWAPS or _MAY_COMPOSE.search("".join([*swaps, *swaps.values()]))):
        return None
    # What is left must be composed and in its normal order already.
    for old in swaps:
        foreign = foreign.replace(old, swaps[old])
    if foreign.isascii():
        return swaps
    if any(map(unicodedata.combining, [*distinct, *"".join(swaps.values())])):
        foreign = _MARK_PILE.sub(r"\1", foreign)
    return swaps if unicodedata.is_normalized("NFC", foreign) else None


def _distinct(characters: str) -> Collection[str]:
    if len(characters) < _MANY_CHARS:
        return set(characters)
    codes = np.frombuffer(characters.encode("utf-32-le", "surrogatepass"), "<u4")
    is_there = np.zeros(int(codes.max()) + 1, bool)
    is_there[codes.astype(np.intp)] = True
    return list(map(chr, is_there.nonzero()[0].tolist()))


_unaccent_character = lru_cache(1 << 14)(unaccent)


def lower(unaccented: str) -> str:
    return unaccented.lower().replace("ς", "σ")
