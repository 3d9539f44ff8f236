"""What the line being read stands under: headings, clauses, list items, a lead-in, a speaker."""

import re
from typing import NamedTuple

# Markdown's six levels come first. A number's level grows with its depth, and a term's with its indentation.
CAPITALS_LEVEL = 7
NUMBERED_LEVEL = 8
TITLE_LEVEL = 20
TERM_LEVEL = 30

_ITEM = (
    r"\s*+(?:(?P<bullet>[-*+•●○▪■◦‣–·►➢✓\uf0b7\uf0a7](?=\s)|[•●▪◦‣\uf0b7])"
    r"|(?P<clause>\d{1,3}(?:\.\d{1,3}){1,4})\.?(?=\s++[^\W\da-z]|\s++[\"“(\[])"
    r"|\(?(?P<number>\d{1,3})(?:\)|\.(?!\d))(?=\s)"
    r"|(?P<letter>\((?:[a-zA-Z]|[ivx]{2,5})\)|(?:[a-z]|[ivx]{2,5})[.)](?=\s)"
    r"|CAPITAL))\s*+"
)
# A capital with a full stop may be an initial, unless the items around it have the letters next to it.
ITEM = re.compile(_ITEM.replace("CAPITAL", r"[A-H][.)](?=\s++[A-Z][a-z]++ [a-z])"))
ITEM_IN_SEQUENCE = re.compile(_ITEM.replace("CAPITAL", r"[A-Z][.)](?=\s)"))
_ROMAN_BEFORE = dict(
    zip(
        ["ii", "iii", "iv", "vi", "vii", "viii", "ix"],
        ["i", "ii", "iii", "v", "vi", "vii", "viii"],
        strict=True,
    )
)
_MAX_DEPTH = 12


class _Item(NamedTuple):
    style: str
    indent: int
    marker: str
    unit: int


class Nesting:
    def __init__(self) -> None:
        self._headings: list[tuple[int, int, int]] = []  # level, unit, and its number if it has one
        self._items: list[_Item] = []
        self.level, self.heading = 0, -1  # of the innermost heading
        self.lead_in = -1
        self.speaker = -1

    @property
    def parent(self) -> int:
        """Of a block that is no list item."""
        return max(self.heading, self.speaker, self._items[-1].unit if self._items else -1)

    @property
    def in_list(self) -> bool:
        return bool(self._items)

    def close_headings(self, level: int) -> None:
        if self.level >= level:
            self.leave_list(0)
            self.lead_in = self.speaker = -1
        while self.level >= level:
            self._headings.pop()
            self.level, self.heading, _ = self._headings[-1] if self._headings else (0, -1, 0)

    def open_heading(self, level: int, unit: int, number: int = 0) -> None:
        self.leave_list(0)
        self.lead_in = self.speaker = -1
        self._headings[_MAX_DEPTH:] = [(level, unit, number)]
        self.level, self.heading = level, unit

    def leave_list(self, indent: int) -> None:
        """A block at this indentation ends the items that it is not indented under."""
        if self._items and self._items[0].indent >= indent:
            self.lead_in = -1
        while self._items and self._items[-1].indent >= indent:
            self._items.pop()

    def continues_list(self, marker: re.Match[str]) -> bool:
        """Whether an open list has the number before this one."""
        number = marker["number"]
        return bool(number) and any(item.marker == str(int(number) - 1) for item in self._items)

    def parent_of_item(self, marker: re.Match[str], indent: int) -> int:
        """Closes the item's earlier siblings, and the numbered headings that its own number leaves behind."""
        style = self._style(marker)
        if depth := depth_of(marker):
            self._close_passed_headings(marker, depth)
        for place, item in enumerate(self._items):
            is_sibling = item.style == style and (item.indent >= indent - 1 or style != "bullet")
            is_deeper = item.style == style == "bullet" and item.indent > indent
            if is_sibling or is_deeper or (depth and item.style.isdigit() and int(item.style) > depth > 1):
                del self._items[place:]
                break
        del self._items[_MAX_DEPTH:]
        if marker["clause"]:
            stem = marker["clause"].rpartition(".")[0]
            self._items = [item for item in self._items if f"{stem}.".startswith(f"{item.marker}.")]
        return self._items[-1].unit if self._items else max(self.lead_in, self.parent)

    def open_item(self, marker: re.Match[str], indent: int, unit: int) -> None:
        self._items.append(
            _Item(self._style(marker), indent, marker[marker.lastgroup or 0].strip("().").lower(), unit)
        )

    def _close_passed_headings(self, marker: re.Match[str], depth: int) -> None:
        for level, _, number in list(self._headings):
            if NUMBERED_LEVEL < level < TITLE_LEVEL:
                own = (marker["clause"] or marker["number"]).split(".")
                place = level - NUMBERED_LEVEL - 1
                has_passed = place >= depth or (int(own[place]) > number and not self.continues_list(marker))
                if has_passed and (marker["clause"] or not place):
                    self.close_headings(level)
                    return

    def _style(self, marker: re.Match[str]) -> str:
        if letters := (marker["letter"] or "").strip("()."):
            follows_letter = len(letters) == 1 and any(
                item.marker == chr(ord(letters) - 1) for item in self._items
            )
            return "roman" if not letters.strip("ivx") and not follows_letter else "ab"[letters.isupper()]
        return (
            "bullet" if marker["bullet"] else str(depth_of(marker)) + ")" * marker[0].rstrip().endswith(")")
        )


def depth_of(marker: re.Match[str]) -> int:
    """1 for "4.", 2 for "4.1", and 0 for a marker that is no number."""
    return marker["clause"].count(".") + 1 if marker["clause"] else int(bool(marker["number"]))


def is_inline(marker: re.Match[str], before: str) -> bool:
    """Whether the marker before this one, such as "(b)" for "(c)", stands inside a line of the text before
    it.
    """
    own = marker["number"] or (marker["letter"] or "").strip("().")
    if "(" not in marker[0] or not own:
        return False
    previous = str(int(own) - 1) if own.isdigit() else _ROMAN_BEFORE.get(own) or chr(ord(own[0]) - 1)
    return re.search(rf"\S ++\({previous}\) ", before) is not None
