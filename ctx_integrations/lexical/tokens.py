"""A token count without a tokenizer, from what kind of character follows what.

Tokenizers start a token at a new word, at a change of case, every few digits and at most punctuation. The
costs below, in hundredths of a token, were fitted to o200k_base and lean high, since a budget is a ceiling.
"""

from collections.abc import Callable
from itertools import product

import numpy as np
from numpy.typing import NDArray

TokenCounter = Callable[[str], int]

_COSTS = {
    "word": 56,
    "word after punctuation": 30,
    "word after digit": 92,
    "capital": 30,
    "capital inside a word": 72,
    "capital after capital": 21,
    "letter after capitals": 200,
    "letter": 12,
    "rare letter": 60,
    "third consonant": 32,
    "word ends in a vowel": 53,
    "number": 131,
    "space before number": 49,
    "second digit": 5,
    "further digit": 33,
    "punctuation": 85,
    "second punctuation": 45,
    "further punctuation": 30,
    "rule": 9,
    "line break": 120,
    "line break after punctuation": 10,
    "indentation": 75,
    "further indentation": 2,
    "control": 100,
}
# From each code point up to the next: what one character costs.
_SCRIPT_COSTS = {
    0x80: 124,  # Latin accents and signs
    0x100: 120,  # extended Latin
    0x200: 200,  # Romanian and phonetic letters, combining marks
    0x380: 43,  # Greek
    0x400: 32,  # Cyrillic
    0x500: 40,  # Armenian, Hebrew
    0x600: 39,  # Arabic
    0x700: 200,
    0x900: 44,  # Indic scripts
    0xE00: 47,  # Thai
    0xE80: 190,  # Lao, Tibetan
    0x1000: 56,  # Myanmar, Georgian
    0x1100: 220,
    0x1780: 51,  # Khmer
    0x1800: 250,
    0x1E00: 10,  # Vietnamese
    0x1F00: 150,
    0x2000: 100,  # punctuation
    0x2080: 150,  # symbols
    0x3000: 70,  # kana
    0x3100: 250,
    0x4E00: 92,  # Han
    0xA000: 280,
    0xAC00: 77,  # Hangul
    0xD800: 200,
    0xFF00: 100,  # full-width forms
    0x10000: 250,  # emoji
}
_SCRIPT_STEP_BITS = 7
_BLOCK_CHARS = 1 << 15
_SHORT_CHARS = 1 << 12

_MEMBERS = {
    "foreign": "?",  # what encoding to ASCII makes of every other character
    "e": "ey",
    "vowel": "aiou",
    "consonant": "bcdfghlmnprstvw",
    "rare": "jkqxz",
    "capital": "ABCDEFGHIJKLMNOPQRSTUVWXYZ",
    "digit": "0123456789",
    "space": " \t",
    "break": "\r\n",
    "rule": "-=_*#~",
    "punctuation": "!\"$%&'()+,./:;<>@[\\]^`{|}",
    "control": "",
}
_KINDS = list(_MEMBERS)
_KIND_OF_BYTE = bytes(
    next(
        (number for number, members in enumerate(_MEMBERS.values()) if chr(byte) in members), len(_KINDS) - 1
    )
    for byte in range(256)
)
_CONSONANTS = ("consonant", "rare")
_LOWER = ("e", "vowel", *_CONSONANTS)
_PUNCTUATION = ("punctuation", "rule")


def _events(earlier: str, last: str, this: str) -> list[str]:
    """What a character of kind `this` is charged for, after the two before it."""
    if this in _LOWER or this == "capital":
        return _letter_events(earlier, last, this)
    events = ["word ends in a vowel"] if last == "vowel" and this == "space" else []
    if this == "digit" and last == "digit":
        events.append("further digit" if earlier == "digit" else "second digit")
    elif this == "digit":
        events += ["number", "space before number"] if last == "space" else ["number"]
    elif this == last == "rule":
        events.append("rule")
    elif this in _PUNCTUATION and last in _PUNCTUATION:
        events.append("further punctuation" if earlier in _PUNCTUATION else "second punctuation")
    elif this in _PUNCTUATION:
        events.append("punctuation")
    elif this == "break" and last != "break":
        events.append("line break after punctuation" if last in _PUNCTUATION else "line break")
    elif this == last and this in ("space", "break"):
        events.append("indentation" if this == "space" and earlier != this else "further indentation")
    elif this == "control":
        events.append("control")
    return events


def _letter_events(earlier: str, last: str, this: str) -> list[str]:
    events = ["rare letter"] if this == "rare" else []
    if last in _PUNCTUATION:
        events.append("word after punctuation")
    elif last == "digit":
        events.append("word after digit")
    elif last in ("space", "break", "control"):
        events += ["word", "capital"] if this == "capital" else ["word"]
    elif this == "capital":
        events.append("capital after capital" if last == "capital" else "capital inside a word")
    elif earlier == last == "capital":
        events.append("letter after capitals")
    else:
        events.append("third consonant" if {earlier, last, this} <= {*_CONSONANTS} else "letter")
    return events


_TRIPLE_COSTS = np.array(
    [sum(map(_COSTS.__getitem__, _events(*kinds))) for kinds in product(_KINDS, repeat=3)]
)
# NumPy is quickest at correlating floats, which are exact this small.
_PLACE_VALUES = np.array([len(_KINDS) ** 2, len(_KINDS), 1], np.float32)
_STEPS = np.arange(0, 0x110000, 1 << _SCRIPT_STEP_BITS)
_STEP_COSTS = np.array([0, *_SCRIPT_COSTS.values()])[np.searchsorted(list(_SCRIPT_COSTS), _STEPS, "right")]


def _triples(kinds: NDArray[np.uint8]) -> NDArray[np.integer]:
    """Numbers each run of three kinds: in the fewest calls if they are few, else in the fewest bytes."""
    if len(kinds) < _SHORT_CHARS:
        return np.correlate(kinds, _PLACE_VALUES).astype(np.intp)
    triples = (kinds[:-2] * len(_KINDS) + kinds[1:-1]).astype(np.uint16)
    triples *= len(_KINDS)
    triples += kinds[2:]
    return triples


def estimate_tokens(text: str) -> int:
    """About how many tokens a current model makes of `text`. Only its own tokenizer is exact."""
    if not isinstance(text, str):
        raise TypeError(f"text must be a str, not {type(text).__name__}")
    hundredths, before = 0, b"\n\n"
    for start in range(0, len(text), _BLOCK_CHARS):
        block = text[start : start + _BLOCK_CHARS]
        raw = before + block.replace("?", "!").encode("ascii", "replace")
        kinds = np.frombuffer(raw.translate(_KIND_OF_BYTE), np.uint8)
        hundredths += int(np.add.reduce(_TRIPLE_COSTS.take(_triples(kinds))))
        if not block.isascii():
            codes = np.frombuffer(block.encode("utf-32-le", "surrogatepass"), np.uint32)
            hundredths += int(
                np.add.reduce(_STEP_COSTS.take(codes.compress(codes > 127) >> _SCRIPT_STEP_BITS))
            )
        before = raw[-2:]
    return hundredths // 100 + 1 if text else 0
