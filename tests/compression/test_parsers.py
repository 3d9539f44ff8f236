"""The parsers of prose, tables, pages and XML on generated input. `--hypothesis-profile fuzz` tries more."""

import csv
import io
import re
from unittest.mock import patch
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctx_integrations import compress
from ctx_integrations.compression.formats import parse
from ctx_integrations.compression.view import View

PROSE = [
    "", "", "", " ", "\x0c", "\r", "# Kiln", "### ", "Care of the Kiln", "WARRANTY", "===", "---",
    "~~~", "```", "```py", "The ant sat.", "It is hot, unless", "the lid is off. Dr. Bee agrees!",
    "Is it dry?", "Yes.", "hyphen-", "窑很热。蚂蚁", "Bring these:", "- ant", "-", "  * bee", "1. Ant", "2.",
    "1.1 Scope", "(a) ant;", "> ant", "Ana: hello", "Bo:", "sku: 7", "price: 9", "Table 1: Ants",
    "Page 3 of 9", "12", '{"ant": 1}', "[", "}", "(in thousands)", "2024 2023", "Cash 1,200 (300)",
    "Total 5 6", "$", "| a | b |", "|---|---|", "a,b,c",
    "word " * 90,
]  # fmt: skip
CELLS = [
    "", "", "ant", "Bee bee", "7", "1,200", "(3)", "2024", "Total", "—", '"', '"a\nb"', "\\", "é退", "-",
    "$",
]  # fmt: skip
RULES = [
    "", " ", "|---|---|", "+--+--+", "├──┼──┤", "┌──┬──┐", "-----  -----", "====", "Stock, March",
    "\x1b[1m",
]  # fmt: skip
ELEMENTS = [
    "p", "div", "table", "tr", "td", "th", "caption", "ul", "ol", "li", "dl", "dt", "pre", "h2", "nav",
    "script", "title", "textarea", "svg", "b", "a", "id",
]  # fmt: skip
TAGS = [
    "<br>", "<x/>", "<td colspan=9 rowspan=2>", "<td rowspan=0 colspan=²>", "<ol start=-1>",
    "<p hidden>", "<!--", "-->", "<![", "<![CDATA[", "]]>", "<?", "<!D", "<", ">", "</", '<a b="',
    "<İ>", "<tr role=menu>", '<meta itemprop="a" content="b">', '<script type="application/ld+json">',
    "{}", "&amp;", "&#9999999999;", "&", "&nbsp;", "&#0;", "ant ", "Bee. ", "\n", "\r\n", " ", "|",
    "```", "# ", "¶", "\ufeff", "\ud800",
    *(f"<{slash}{name}>" for slash in ("", "/") for name in ELEMENTS),
]  # fmt: skip


@st.composite
def table_soup(draw):
    width = draw(st.sampled_from([1, 2, 3, 4, 21]))
    before, between, after = draw(
        st.sampled_from([*(("", mark, "") for mark in (*",;\t| ", "   ")), ("| ", " | ", " |"), tuple("│││")])
    )
    cells = st.lists(st.sampled_from(CELLS), min_size=max(width - 1, 1), max_size=width + 1)
    row = cells.map(lambda cells: before + between.join(cells) + after)
    header = before + between.join(f"N{n}" for n in range(width)) + after
    rules = st.sampled_from(RULES)
    lines = [*draw(st.lists(rules, max_size=2)), header, *draw(st.lists(row | row | rules, max_size=20))]
    return draw(st.sampled_from(["\n", "\r\n"])).join(lines)


prose_soup = st.lists(
    st.lists(st.sampled_from(PROSE), min_size=1, max_size=2).map(" ".join), min_size=5, max_size=50
).map("\n".join)
tags = st.lists(st.sampled_from(TAGS), min_size=5, max_size=120).map("".join)
html_soup = st.tuples(st.sampled_from(["<html>", "<table><tr><td>"]), tags).map("".join)
xml_soup = st.recursive(
    st.sampled_from(
        ["ant", "\n  ", "<x/>", "<id>7</id>", "<!-- <a> -->", "<![CDATA[<]]>", "<?a?>", "&", "<"]
    ),
    lambda inside: st.builds(
        lambda name, parts: f"<{name} k='>'>{''.join(parts)}</{name}>",
        st.sampled_from(["a", "n:B", "script", "title", "plaintext", "é"]),
        st.lists(inside, max_size=5),
    ),
    max_leaves=30,
).flatmap(lambda body: st.integers(0, 20).map(lambda lost: f"<?xml?><r>{body}</r>"[: -lost or None]))
budgets = st.integers(0, 200)
queries = st.sampled_from(["", "ant", "the largest N1", "why did bee fail"])


def assert_well_formed(region, length):
    """Opens every unit, since `compress` would hide a fault in an inner parser behind a warning."""
    edges = [edge for unit in range(region.size) for edge in (region.starts[unit], region.ends[unit])]
    assert [0, *edges, len(region.text)] == sorted([0, *edges, len(region.text)])
    for unit in range(region.size):
        start, end = region.view.locate(region.starts.item(unit), region.ends.item(unit))
        assert 0 <= start <= length and 0 <= end <= length
        related = (*region.context(unit), *region.group(unit), *region.companions(unit))
        assert all(0 <= other < region.size for other in related)
        if region.opens(unit):
            assert_well_formed(region.inner(unit), length)


def assert_is_cut(text, query, budget, kind=None):
    # An odd budget also has short units joined, as in a very large text.
    with patch("ctx_integrations.compression.region._MANY_UNITS", 16 if budget % 2 else 10**6):
        if text.strip():
            assert_well_formed(parse(View.of(text), kind), len(text))
        result = compress(text, query, budget=budget, count_tokens=len, kind=kind)
    edges = [0, *(edge for span in result.spans for edge in span), len(text)]
    assert len(result.text) <= budget and edges == sorted(edges)


@given(prose_soup, queries, budgets, st.sampled_from([None, "prose"]))
def test_any_prose(text, query, budget, kind):
    assert_is_cut(text, query, budget, kind)


@given(table_soup(), queries, budgets, st.sampled_from([None, "table", "prose"]))
def test_any_table(text, query, budget, kind):
    assert_is_cut(text, query, budget, kind)


@given(html_soup, queries, budgets)
def test_any_page(text, query, budget):
    assert_is_cut(text, query, budget)


@given(xml_soup, queries, budgets)
def test_any_xml(text, query, budget):
    assert_is_cut(text, query, budget)


@given(
    st.lists(st.lists(st.text('ab ,;"\n7é', max_size=8), min_size=2, max_size=2), min_size=6, max_size=30),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_a_csv_has_the_rows_that_were_written(cells, delimiter, quoting):
    rows = [["id", "left", "right"], *([f"k{n}", *pair] for n, pair in enumerate(cells))]
    csv.writer(file := io.StringIO(), delimiter=delimiter, quoting=quoting, lineterminator="\n").writerows(
        rows
    )
    table = parse(View.of(file.getvalue()), "table")
    units = (io.StringIO(table.text_of(unit)) for unit in range(table.size))
    assert [list(csv.reader(unit, delimiter=delimiter)) for unit in units] == [[row] for row in rows]


@given(st.data(), st.integers(2, 5), st.integers(2, 8), st.booleans())
def test_a_cell_of_a_page_stays_in_its_column(data, width, height, closes):
    columns, taken, body = {}, set(), ""
    for row in range(height):
        body += "<tr>"
        for column in (column for column in range(width) if (row, column) not in taken):
            free = next(n for n in range(1, width + 1) if column + n == width or (row, column + n) in taken)
            across, down = data.draw(st.integers(1, free)), data.draw(st.integers(1, height - row))
            taken |= {(row + y, column + x) for y in range(down) for x in range(across)}
            columns[name := f"c{row}x{column}"] = column
            body += f"<td colspan={across} rowspan={down}>{name}" + "</td>" * closes
    text = parse(View.of(f"<table><tr>{'<th>N' * width}{body}</table>")).text
    found = {}
    for line in text.split("\n"):
        for column, cell in reversed(list(enumerate(line.split("|")[1:]))):
            found.setdefault(cell.strip(), set()).add(column)
    assert {name: min(found[name]) for name in columns} == columns


@given(
    st.recursive(st.none(), lambda inside: st.lists(inside, min_size=1, max_size=6), max_leaves=60), st.data()
)
def test_a_value_in_xml_keeps_its_path(shape, data):
    paths = {}

    def build(parent, children, path):
        for number, inside in enumerate(children):
            element = ElementTree.SubElement(parent, f"n{number}", at="a>b")
            if inside:
                build(element, inside, f"{path}/n{number}")
            else:
                element.text = f"v{len(paths)}x <&"
                paths[element.text] = f"{path}/n{number}"

    build(root := ElementTree.Element("root"), [shape, None], ".")
    if data.draw(st.booleans()):
        ElementTree.indent(root)
    text = ElementTree.tostring(root, "unicode")
    output = compress(
        text, data.draw(st.sampled_from(list(paths))), budget=data.draw(st.integers(30, 300))
    ).text
    for value in re.findall(r"v\d+x", output):
        assert ElementTree.fromstring(output).findtext(paths[f"{value} <&"]) == f"{value} <&"


@pytest.mark.parametrize("units", [",kg,EUR", ",-,$", "name,,(%)"])
def test_a_row_of_units_stays_with_the_header(units):
    rows = "".join(f"part{n},{n % 9},{n}.50\n" for n in range(200))
    output = compress(f"part,weight,price\n{units}\n{rows}", "part120", budget=50).text
    assert output.startswith(f"part,weight,price\n{units}\n[") and "part120,3,120.50" in output


def test_a_csv_with_a_space_after_each_comma_is_a_table():
    text = "part, units, city\n" + "".join(f"part{n}, {n % 9}, Graz\n" for n in range(70))
    assert compress(text, "part33", budget=40).kind == "table"


def test_a_sentence_right_under_a_table_is_no_row():
    rows = "".join(f"part{n},{n % 9},Graz\n" for n in range(70))
    text = f"Stock is counted.\n\npart,units,city\n{rows}The kiln is hot."
    assert compress(text, "kiln", budget=12, kind="prose").text.endswith("…\nThe kiln is hot.")


def test_a_list_whose_items_have_commas_is_no_table():
    text = "Bring these:\n" + "".join(f"- part{n},red,small\n" for n in range(70))
    assert "items omitted]\n- part" in compress(text, "part33", budget=40, kind="prose").text
