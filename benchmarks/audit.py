"""Checks each cut of the document sets for what could mislead a reader.

Torn sentences and the headers of drawn tables and CSVs are judged by rules of this file, and not by the
parsers.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from ctx_integrations import Compressed, Packed
from ctx_integrations.compression.formats import parse
from ctx_integrations.compression.region import Genre, Region, Role
from ctx_integrations.compression.view import View
from ctx_integrations.evaluation.results import Outcome

Spans = Sequence[tuple[int, int]]
FAULTS = ("torn units", "rows without their header", "stubs")

# A break between two words of running text, on one line or at the end of a full one.
_BEFORE = re.compile(r"(?:[a-z]{2},?|[a-z]-)[ \t]*$")
_AFTER = re.compile(r"[ \t\r]*(\n?)[ \t]*(?![ivx]++[.)])[a-z]{2,}+[ ,.]")
_FULL_LINE_CHARS = 50
_DRAWN_TABLE = re.compile(r"(?m)^(\|.*\n)\|[ :]*-[ :|\-]*\n(?:\|.*\n?)+")
_ONLY_PAGE = re.compile(r"(?i)[\W\d]*(?:page)?[\W\d]*")


def faults(outcome: Outcome, count: Callable[[str], int]) -> Counter[str]:
    found: Counter[str] = Counter()
    for text, spans, output in _cuts(outcome.result):
        region = parse(View.of(text))
        if region.text == text:
            found["torn units"] += sum(
                _is_torn(text, edge, outcome.budget, count) for span in spans for edge in span
            )
        # A page's tables are judged in the text that it shows.
        tables = _DRAWN_TABLE.finditer(region.text)
        found["rows without their header"] += sum(_lacks_header(table, region, spans) for table in tables)
        found["rows without their header"] += sum(
            _lacks_parsed_header(table, spans) for table in _tables(region)
        )
        found["stubs"] += output != text and (
            bool(_ONLY_PAGE.fullmatch(output)) or _only_headings(region, spans)
        )
    return found


def _cuts(result: Compressed | Packed) -> Iterator[tuple[str, Spans, str]]:
    if isinstance(result, Compressed):
        yield result.original, result.spans, result.text
    else:
        for position, passage in zip(result.positions, result.passages, strict=True):
            yield result.inputs[position].text, result.spans[position], passage.text


def _is_torn(text: str, edge: int, budget: int, count: Callable[[str], int]) -> bool:
    edge = len(text[:edge].rstrip())
    line = text[text.rfind("\n", 0, edge) + 1 : edge]
    after = _AFTER.match(text, edge)
    if not (after and _BEFORE.search(line[-8:])) or (after[1] and len(line) < _FULL_LINE_CHARS):
        return False
    # Only a sentence larger than the whole budget may give a window.
    sentence = re.split(r"\.\s+[A-Z]", text[:edge])[-1] + re.split(r"\.\s+[A-Z]", text[edge:], maxsplit=1)[0]
    return count(sentence) <= budget


def _is_kept(region: Region, start: int, end: int, spans: Spans) -> bool:
    start, end = region.view.locate(start, end)
    return any(first < end and start < last for first, last in spans)


def _lacks_header(table: re.Match[str], region: Region, spans: Spans) -> bool:
    has_words = any(map(str.isalnum, table[1]))
    return (
        has_words and _is_kept(region, *table.span(), spans) and not _is_kept(region, *table.span(1), spans)
    )


def _tables(region: Region) -> Iterator[Region]:
    if region.genre is Genre.ROWS:
        yield region
    elif region.genre is Genre.PROSE:
        yield from (region.inner(unit) for unit in range(region.size) if region.roles[unit] == Role.TABLE)


def _lacks_parsed_header(table: Region, spans: Spans) -> bool:
    def is_kept(unit: int) -> bool:
        return _is_kept(table, table.starts.item(unit), table.ends.item(unit), spans)

    if not table.size or not _is_kept(table, 0, len(table.text), spans):
        return False
    rows = [unit for unit in range(table.size) if table.roles[unit] == Role.TEXT and is_kept(unit)]
    return any(
        not is_kept(above)
        for row in rows
        for above in table.context(row)
        if any(map(str.isalnum, table.text_of(above)))
    )


def _only_headings(region: Region, spans: Spans) -> bool:
    says = (region.roles < Role.HEADING).nonzero()[0].tolist()
    return not any(_is_kept(region, region.starts.item(unit), region.ends.item(unit), spans) for unit in says)
