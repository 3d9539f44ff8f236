"""Where definitions are: by `ast` for Python that parses, else by indentation and braces."""

import ast
import re
import threading
from collections.abc import Iterator
from typing import NamedTuple

from .lines import indent, line_blocks

# A syntax tree takes some hundred times its source's size in memory.
_MAX_PARSED_CHARS = 100_000
_PIECE_CHARS = 1500
_TOP_LEVEL = re.compile(r"\n\n(?=def |async def |class |@)")
# The parser warns about unknown escapes, and they have no bearing on where definitions are.
_ESCAPE = re.compile(r"""\\[^\n'"]""")
# It also warns about a number that runs into a keyword, as in `1if`.
_TIGHT_NUMBER = re.compile(r"\d(?<!\w\d)[\w.]{0,40}?(?=and|else|for|i[fns]|not|or)")
# Building a tree is not thread-safe in every supported Python.
_PARSER_LOCK = threading.Lock()

_MODIFIERS = (
    r"(?:(?:export|default|public|private|protected|internal|static|abstract|final|sealed"
    r"|open|data|partial|declare|pub(?:\(\w+\))?)\s+)*+"
)
_CONTAINER = re.compile(
    rf"""\s*+{_MODIFIERS}(?:class|interface|trait|impl|namespace|module|mod|object|extension"""
    r'|extern "C"|describe)\b'
)
_PREAMBLE = re.compile(r"\s*+(?:@|#\[|//|/\*|\*|# |\[[A-Z]|template\s*<)")
_CONTINUATION = re.compile(
    r"\s*+(?:[)\]}{]|end\b|fi\b|done\b|esac\b|(?:else|elif|except|finally|rescue|ensure|where)\b|(?:public|private|protected):)"
)
_OPENS_BODY = re.compile(r"[:{]\s*+(?:(?:#|//).*)?$")
_DEFINES = re.compile(r"\s*+(?:async\s+)?(?:def|class)\s")
_MAX_SIGNATURE_LINES = 12
_MAX_NESTING = 8


class Definition(NamedTuple):
    """Lines from 0. `first` takes in decorators and comments; a class ends where its methods begin."""

    first: int
    last: int
    signature: tuple[int, int] | None  # None for imports and other statements
    headers: tuple[tuple[int, int], ...]

    def moved(self, lines: int) -> "Definition":
        signature = self.signature and (self.signature[0] + lines, self.signature[1] + lines)
        headers = tuple((first + lines, last + lines) for first, last in self.headers)
        return Definition(self.first + lines, self.last + lines, signature, headers)


def definitions(text: str) -> Iterator[Definition]:
    """In source order, and not overlapping."""
    held: Definition | None = None
    for definition in _in_pieces(text):
        if held and definition.first <= held.last:  # two statements on one line
            held = held._replace(last=max(held.last, definition.last))
            continue
        if held:
            yield held
        held = definition
    if held:
        yield held


def _in_pieces(text: str) -> Iterator[Definition]:
    offset = 0
    for piece in _pieces(text):
        lines = [line for _, block in line_blocks(piece) for line in block.removesuffix("\n").split("\n")]
        module = _parse(piece)
        found = (
            _from_syntax(module.body, lines, ()) if module else _from_indentation(lines, 0, len(lines), ())
        )
        yield from (definition.moved(offset) if offset else definition for definition in found)
        offset += len(lines)


def _pieces(text: str) -> Iterator[str]:
    """Runs of top-level definitions. Small trees keep time linear, and a syntax error spoils only its own."""
    start = counted = quotes = 0
    for boundary in _TOP_LEVEL.finditer(text):
        end = boundary.end()
        quotes += text.count('"""', counted, end) + text.count("'''", counted, end)
        counted = end
        if end - start >= _PIECE_CHARS and quotes % 2 == 0:
            yield text[start:end]
            start = end
    yield text[start:]


def _parse(text: str) -> ast.Module | None:
    if len(text) > _MAX_PARSED_CHARS:
        return None
    try:
        with _PARSER_LOCK:
            return ast.parse(_TIGHT_NUMBER.sub(r"\g<0> ", _ESCAPE.sub("__", text)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _from_syntax(
    body: list[ast.stmt], lines: list[str], headers: tuple[tuple[int, int], ...]
) -> Iterator[Definition]:
    for node in body:
        first, last = _first_line(node, lines), (node.end_lineno or node.lineno) - 1
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield Definition(first, last, None, headers)
            continue
        signature = node.lineno - 1, max(_first_line(node.body[0], lines), node.lineno) - 1
        while signature[1] > signature[0] and not lines[signature[1]].strip():
            signature = signature[0], signature[1] - 1
        methods = [place for place, member in enumerate(node.body) if hasattr(member, "decorator_list")]
        if not isinstance(node, ast.ClassDef) or not methods:
            yield Definition(first, last, signature, headers)
            continue
        opening = node.body[: methods[0]]
        yield Definition(
            first, (opening[-1].end_lineno or 0) - 1 if opening else signature[1], signature, headers
        )
        yield from _from_syntax(node.body[methods[0] :], lines, (*headers, signature))


def _first_line(node: ast.stmt, lines: list[str]) -> int:
    first: int = min(part.lineno for part in (node, *getattr(node, "decorator_list", ()))) - 1
    while first and lines[first - 1].lstrip().startswith("#"):
        first -= 1
    return first


def _from_indentation(
    lines: list[str], start: int, stop: int, headers: tuple[tuple[int, int], ...]
) -> Iterator[Definition]:
    while start < stop:
        if not lines[start].strip():
            start += 1
            continue
        head = start
        while head + 1 < stop and _PREAMBLE.match(lines[head]) and lines[head + 1].strip():
            head += 1
        last = block_end(lines, head, stop)
        opening = range(head, min(last + 1, head + _MAX_SIGNATURE_LINES))
        body_opens = next((line for line in opening if _OPENS_BODY.search(lines[line][-200:])), head)
        signature = (head, body_opens) if last > head or lines[head].rstrip().endswith("}") else None
        if signature and last > body_opens and len(headers) < _MAX_NESTING and _CONTAINER.match(lines[head]):
            yield Definition(start, body_opens, signature, headers)
            members_stop = last + 1 - (indent(lines[last]) <= indent(lines[head]))
            yield from _from_indentation(lines, body_opens + 1, members_stop, (*headers, signature))
        else:
            yield Definition(start, last, signature, headers)
        start = last + 1


def block_end(lines: list[str], head: int, stop: int) -> int:
    """The last line of the block that line `head` opens."""
    depth, last = indent(lines[head]), head
    in_string = _toggles_string(lines[head])
    open_braces = _braces(lines[head])
    for number in range(head + 1, stop):
        line = lines[number]
        if not line.strip():
            continue
        if indent(line) <= depth:
            # A blank line or a new definition ends a block that a syntax error left open.
            still_open = (in_string or (open_braces > 0 and last == number - 1)) and not _DEFINES.match(line)
            if not still_open and not (indent(line) == depth and _CONTINUATION.match(line)):
                break
        last = number
        in_string ^= _toggles_string(line)
        open_braces += _braces(line)
    return last


def _toggles_string(line: str) -> bool:
    return (line.count('"""') + line.count("'''")) % 2 == 1


def _braces(line: str) -> int:
    return line.count("{") - line.count("}")
