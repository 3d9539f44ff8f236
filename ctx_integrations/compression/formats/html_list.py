"""The markers of a page's list as a browser shows them, since the text may refer to "clause b"."""

from dataclasses import dataclass
from string import ascii_lowercase

_ROMAN_UNITS = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
_MAX_ROMAN = 39


@dataclass(slots=True)
class Numbering:
    style: str
    """As in the `type` of an `<ol>`."""
    number: int
    """The next item's, or 0 for bullets."""

    def next_marker(self, value: int) -> str:
        """`value` is the number that the item gives itself, or 0."""
        if not self.number:
            return "- "
        number = value or self.number
        self.number = number + 1
        if self.style in ("a", "A") and number <= len(ascii_lowercase):
            letters = ascii_lowercase[number - 1]
        elif self.style in ("i", "I") and number <= _MAX_ROMAN:
            letters = "x" * (number // 10) + _ROMAN_UNITS[number % 10]
        else:
            return f"{number}. "
        return f"({letters.upper() if self.style.isupper() else letters}) "
