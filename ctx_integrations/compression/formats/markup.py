"""Tags and text with their offsets, from the standard library's parser. HTML and XML both read through it."""

import re
from html.parser import HTMLParser

Attributes = list[tuple[str, str | None]]

_LONG_RUN = re.compile(r"(?<![^>])[^>]{100000,}+")
_TAG_OPENING = re.compile(r"<[a-zA-Z]")
_MAX_ATTRIBUTES = 20_000


def has_endless_tag(source: str) -> bool:
    """The parser takes some hundred bytes for each attribute of the tag that it is in."""
    openings = ((_TAG_OPENING.search(source, *run.span()), run.end()) for run in _LONG_RUN.finditer(source))
    return any(tag and source.count(" ", tag.start(), end) > _MAX_ATTRIBUTES for tag, end in openings)


class Markup(HTMLParser):
    """`offset` is where the thing being handled starts."""

    def __init__(self, source: str) -> None:
        super().__init__(convert_charrefs=True)
        self.source = source
        self.offset = 0

    def read(self) -> None:
        # Never closed: the parser would try an unfinished tag again from each later "<", in quadratic time.
        self.feed(self.source + "<!>")

    def updatepos(self, start: int, end: int) -> int:
        """The parser's hook for counting lines, which are of no use here."""
        self.offset = end
        return end

    def parse_marked_section(self, start: int, report: bool = True) -> int:
        try:
            return super().parse_marked_section(start, report)
        except AssertionError:  # how the parser says that "<![" opens nothing it knows
            return start + 3

    def text_end(self) -> int:
        """Where the text being handled ends in the source."""
        end = self.source.find("<", self.offset + (self.source[self.offset : self.offset + 1] == "<"))
        return end if end >= 0 else len(self.source)

    def start_tag_end(self) -> int:
        return min(self.offset + len(self.get_starttag_text() or ""), len(self.source))

    def end_tag_end(self) -> int:
        return self.source.find(">", self.offset) + 1 or len(self.source)
