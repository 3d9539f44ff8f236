"""The one data shape that every stage takes and returns."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from datetime import date, datetime
from typing import Any

MAX_TITLE_CHARS = 120
_SENTENCE_ENDS = tuple(".,;。，；")
# "Apple Inc." ends in a full stop and is still a title; a sentence's last word is rarely this short.
_MAX_ABBREVIATION_CHARS = 5

Time = datetime | date | str | int | float


@dataclass(frozen=True, slots=True)
class Passage:
    """A text with what is known about it. With no `title`, a short first line serves as one."""

    text: str
    _: KW_ONLY
    id: str | None = None
    title: str | None = None
    score: float | None = None
    updated_at: Time | None = None
    confidence: float | None = None
    thread: str | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        if not isinstance(self.text, str):
            raise TypeError(f"text must be a str, not {type(self.text).__name__}")


def title_line(text: str) -> str:
    """The first line, where it is short, is no sentence and has more text under it; else ""."""
    line, newline, _ = text[: MAX_TITLE_CHARS + 2].partition("\n")
    if not newline or not text[len(line) :].strip():
        return ""
    line = line.rstrip()
    if line.endswith(_SENTENCE_ENDS):
        last_word = line.rpartition(" ")[2]
        if not (last_word[0].isupper() and len(last_word) <= _MAX_ABBREVIATION_CHARS):
            return ""
    return line


def title_of(passage: Passage) -> str:
    """The passage's own title, else its title line, else ""."""
    return passage.title or title_line(passage.text).lstrip("\ufeff# ")
