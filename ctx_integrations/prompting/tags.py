"""Writes tagged blocks and finds them again. No content can close the block that holds it."""

import html
import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

TAG_NAME = r"[A-Za-z_][A-Za-z0-9_.:-]*"
_TAG_LINE = re.compile(rf"^[ \t]*+<(/?)((?>{TAG_NAME}))(?:[ \t][^<>\n]*+)?>(?=[ \t\r]*+$)", re.MULTILINE)


class Element(NamedTuple):
    """A tag that is opened and closed on lines of their own, with its range in the text."""

    tag: str
    start: int
    end: int
    content: str


def tagged_block(tag: str, content: str, attributes: Mapping[str, object] | None = None) -> str:
    """`content` between `<tag>` and `</tag>`. In it, the `<` of anything like that closing tag is `&lt;`."""
    closing = rf"<(?=\s*+/\s*+{re.escape(tag)}(?![\w-]))"
    content = re.sub(closing, "&lt;", content, flags=re.IGNORECASE)
    labels = "".join(f' {name}="{_attribute(value)}"' for name, value in (attributes or {}).items())
    return f"<{tag}{labels}>\n{content}\n</{tag}>"


def inert(text: str, *tags: str) -> str:
    """`text` with `&lt;` for the `<` of anything that would open or close one of these tags."""
    names = "|".join(map(re.escape, tags))
    return re.sub(rf"<(?=\s*+/?+\s*+(?:{names})(?![\w-]))", "&lt;", text, flags=re.IGNORECASE)


def one_line(value: object) -> str:
    return " ".join(str(value).split())


def join_blocks(*blocks: str) -> str:
    return "\n\n".join(block for block in blocks if block)


def find_elements(text: str, *, opaque: Collection[str]) -> list[Element]:
    """The elements of `text`, as they close. What an `opaque` tag holds is data, and is not searched."""
    lines = list(_TAG_LINE.finditer(text))
    last_closed = {line[2]: line.start() for line in lines if line[1]}
    opened: dict[str, re.Match[str]] = {}
    inside = None
    elements = []
    for line in lines:
        slash, tag = line.groups()
        if inside not in (None, tag):
            continue
        if not slash:
            opened.setdefault(tag, line)
            if tag in opaque and last_closed.get(tag, -1) > line.start():
                inside = tag
        elif opening := opened.pop(tag, None):
            # Only opaque elements never overlap, so only their content can be copied in linear time.
            content = text[opening.end() : line.start()].strip() if inside else ""
            elements.append(Element(tag, opening.start(), line.end(), content))
            inside = None
    return elements


def _attribute(value: object) -> str:
    return html.escape(one_line(value), quote=False).replace('"', "&quot;")
