"""One spelling for text that reads the same: accents, widths, ligatures and optional vowel signs."""

import re
import unicodedata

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
}
_RESPELLED = re.compile(f"[{''.join(_SPELLINGS)}]")
# Normalising sorts each run of combining marks in quadratic time; no language stacks this many.
_MARK_PILE = re.compile(r"([^\w\s!-~]{32})[^\w\s!-~]+")


def unaccent(text: str) -> str:
    """The text in its plainest spelling, case kept. Lower-casing the result moves no offset."""
    if text.isascii():
        return text
    decomposed = unicodedata.normalize("NFKD", _MARK_PILE.sub(r"\1", text))
    composed = unicodedata.normalize("NFC", _OPTIONAL.sub("", decomposed))
    return _RESPELLED.sub(lambda letter: _SPELLINGS[letter[0]], composed)


def lower(unaccented: str) -> str:
    return unaccented.lower().replace("ς", "σ")
