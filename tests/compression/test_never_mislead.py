"""The six rules of a faithful cut, on generated documents whose structure is known."""

import re
import textwrap
from html import escape
from itertools import count
from typing import NamedTuple

from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from ctx_integrations import Passage, compress, estimate_tokens, pack
from ctx_integrations.compression.formats import parse
from ctx_integrations.compression.region import Role
from ctx_integrations.compression.view import View

from .documents import CITIES, NAMES, fillers

# Shrinking a whole document takes minutes.
quick = settings(phases=[Phase.generate], max_examples=max(settings().max_examples // 2, 50))
MARK = re.compile(r"zq\d+x")


class Unit(NamedTuple):
    """It holds its `mark` once, and reads as `words`."""

    mark: str
    words: str
    section: str
    needs: tuple[str, ...]


class Document(NamedTuple):
    text: str
    units: list[Unit]
    sections: list[str]


def plain(text):
    return " ".join(re.findall(r"\w+", text))


BLOCKS = st.tuples(st.sampled_from(["paragraph", "list", "table", "code", "record"]), st.integers(3, 16))


@st.composite
def documents(draw, styles=("markdown", "wrapped", "html")):
    style = draw(st.sampled_from(styles))
    numbers, parts, units, sections = count(), [], [], []

    def add(template, *needs):
        number = next(numbers)
        words = template.format(
            mark=f"zq{number}x", name=NAMES[number % 120], filler=fillers(1, number)[0][:-1], n=number
        )
        units.append(Unit(f"zq{number}x", plain(words), sections[-1], tuple(map(plain, needs))))
        return words

    for city, blocks in zip(
        CITIES, draw(st.lists(st.lists(BLOCKS, min_size=1, max_size=3), min_size=2, max_size=5)), strict=False
    ):
        sections.append(city)
        parts.append(
            {"markdown": f"## {city}", "wrapped": f"{len(sections)}. {city}", "html": f"<h2>{city}</h2>"}[
                style
            ]
        )
        for kind, size in blocks:
            own = f"own{len(parts)}"
            if kind == "list":
                lead = f"Bring these {own} things:"
                items = [add("one {name} called {mark}", lead) for _ in range(size)]
                parts += (
                    [f"<p>{lead}</p>", f"<ul><li>{'<li>'.join(items)}</ul>"]
                    if style == "html"
                    else [lead, "\n".join(f"- {item}" for item in items)]
                )
            elif kind == "table":
                header = f"Part{own}|2024|2023"
                table = [header, *(add("Part {mark}|1{n}|2{n}", header) for _ in range(size))]
                parts.append(_table(style, table))
            elif kind == "code" and style != "wrapped":
                code = "\n".join(add("set_{name}({mark}, size={n})", "") for _ in range(size))
                parts.append(f"<pre>{escape(code)}</pre>" if style == "html" else f"```\n{code}\n```")
            elif kind == "record" and style == "markdown":
                parts.append(add("sku: {name}\nprice: {n}\nnote: {mark} is in stock"))
            else:
                text = " ".join(
                    add("{filler} with {mark}, unless the {name} was lost.") for _ in range(size // 2)
                )
                parts.append(
                    {
                        "markdown": text,
                        "wrapped": textwrap.fill(text, 72, break_on_hyphens=False),
                        "html": f"<p>{text}</p>",
                    }[style]
                )
    text = "\n\n".join(parts)
    return Document(f"<html><body>{text}</body></html>" if style == "html" else text, units, sections)


def _table(style, table):
    if style == "html":
        rows = [
            f"<tr><{tag}>" + row.replace("|", f"<{tag}>")
            for tag, row in zip(["th"] + ["td"] * 99, table, strict=False)
        ]
        return f"<table>{''.join(rows)}</table>"
    if style == "wrapped":
        return "\n".join(table).replace("|", " ")
    header, *rows = (f"| {row.replace('|', ' | ')} |" for row in table)
    return "\n".join([header, "|---|---|---|", *rows])


def queries(document):
    words = [
        *document.sections,
        *(unit.mark for unit in document.units),
        "unless",
        "things",
        "caretaker",
        "2024",
    ]
    return st.lists(st.sampled_from(words), max_size=3).map(" ".join)


def assert_faithful(document, output):
    said = plain(output)
    kept = [unit for unit in document.units if unit.mark in said.split()]
    assert kept or not plain(re.sub(r"\[…[^\]]*\]", "", output)), "a stub"
    assert output.count("```") % 2 == 0
    for unit in kept:
        assert unit.words in said, "a torn unit"
        above = said[: said.index(unit.words)]
        assert [word for word in above.split() if word in document.sections][-1:] == [unit.section]
        for needed in filter(None, unit.needs):
            assert re.findall(r"own\d+", above)[-1:] == re.findall(r"own\d+", needed) and needed in above
    # No part of a sentence stands without the rest.
    assert said.count("unless") == sum("unless" in unit.words for unit in kept) == said.count("was lost")


@quick
@given(documents(), st.data(), st.integers(45, 400))
def test_a_cut_never_reads_differently_from_its_source(document, data, budget):
    result = compress(document.text, data.draw(queries(document)), budget=budget)
    if result.text != document.text:
        assert_faithful(document, result.text)
        cited = " ".join(document.text[start:end] for start, end in result.spans)
        assert set(MARK.findall(cited)) == set(MARK.findall(result.text))


@quick
@given(documents(), documents(), st.data(), st.integers(45, 400), st.booleans())
def test_nor_does_any_passage_of_a_pack(first, second, data, budget, ranked):
    packed = pack(
        [Passage(first.text), Passage(second.text)], data.draw(queries(first)), budget=budget, ranked=ranked
    )
    for position, passage in zip(packed.positions, packed.passages, strict=True):
        if passage.text != (first, second)[position].text:
            assert_faithful((first, second)[position], passage.text)


@quick
@given(documents(["markdown"]), st.data(), st.integers(45, 300))
def test_a_list_is_whole_or_says_how_many_items_are_missing(document, data, budget):
    output = compress(document.text, data.draw(queries(document)), budget=budget).text
    for lead in re.findall(r"Bring these \w+ things:", output):
        size = sum(unit.needs == (plain(lead),) for unit in document.units)
        listed = re.match(r"(?:\s*(?:- .*|\[… \d+ items? omitted\]))*", output.partition(lead)[2])[0]
        assert listed.count("- one") + sum(map(int, re.findall(r"(\d+) items? omitted", listed))) == size


@quick
@given(documents(), st.data(), st.integers(45, 200))
def test_twice_the_budget_keeps_what_was_asked_for_and_kept(document, data, budget):
    asked = data.draw(
        st.lists(st.sampled_from([unit.mark for unit in document.units]), min_size=1, max_size=3)
    )
    smaller, larger = (
        set(MARK.findall(compress(document.text, " ".join(asked), budget=size).text))
        for size in (budget, 2 * budget)
    )
    assert smaller.intersection(asked) <= larger


@quick
@given(documents(["markdown"]), st.data())
def test_a_short_list_or_table_is_whole_where_it_fits(document, data):
    unit = data.draw(st.sampled_from(document.units))
    group = [other for other in document.units if other.needs == unit.needs and any(unit.needs)]
    if 0 < len(group) <= 10:
        budget = sum(estimate_tokens(other.words) + 10 for other in group) + 50
        output = compress(document.text, unit.mark, budget=budget).text
        assert all(other.mark in output for other in group)


@quick
@given(documents(["markdown"]))
def test_headings_tables_and_fences_are_those_of_a_commonmark_parser(document):
    region = parse(View.of(document.text))
    ours = {Role.HEADING: "heading_open", Role.TABLE: "table_open", Role.INSET: "fence"}
    found = [
        (ours[role], document.text.count("\n", 0, start) - (role == Role.INSET))
        for role, start in zip(region.roles, region.starts, strict=True)
        if role in ours
    ]
    tokens = MarkdownIt().enable("table").parse(document.text)
    assert found == [(token.type, token.map[0]) for token in tokens if token.type in ours.values()]
