"""Open a text as its format."""

from collections.abc import Callable

from ..lexical.needles import Query
from ..limits import LimitError
from .code import Code
from .detection import first_lines, text_kind
from .diff import Diff
from .document import Budget, Document
from .json_in_text import JsonInText, find_json
from .json_records import JsonRecords
from .json_structure import minify
from .log import Log
from .prose import Prose
from .results import Kind
from .table import Table, table_layout

_OPENERS: dict[Kind, Callable[[str, Query, Budget], Document]] = {
    "prose": Prose,
    "log": Log,
    "code": Code,
    "diff": Diff,
    "table": lambda text, query, budget: Table(text, query, budget, table_layout(first_lines(text))),
}


def detect(text: str) -> Kind:
    try:
        return "json" if minify(text) else text_kind(text)
    except LimitError:
        return "json"


def open_as(kind: Kind | None, text: str, query: Query, budget: Budget) -> tuple[Kind, Document]:
    if kind in (None, "json") and (minified := minify(text)):
        return "json", JsonRecords(minified, query, budget)
    if kind == "json":
        raise ValueError("kind is 'json', but the text is not whole JSON objects, arrays or strings")
    if kind is None and (framed := find_json(text, budget)):
        return "json", JsonInText(framed, query, budget)
    kind = kind or text_kind(text)
    return kind, _OPENERS[kind](text, query, budget)


def open_passage(text: str, query: Query, budget: Budget) -> Document:
    """One passage nested too deep for JSON is read as lines, so that it does not fail the others."""
    try:
        return open_as(None, text, query, budget)[1]
    except LimitError:
        return Log(text, query, budget)
