"""Web pages and XML."""

import json
import re
from xml.etree import ElementTree

import pytest

from ctx_integrations import compress

from .documents import NAMES, fillers, rows

PRODUCT = {"@type": "Product", "name": "Kiln K2", "sku": "K2-0077", "offers": {"price": "36.50"}}
PAGE = f"""<!DOCTYPE html>
<html><head><title>Kiln K2</title>
<style>.price {{ color: red }}</style><script>var price = "warranty";</script>
<script type="application/ld+json">{json.dumps(PRODUCT, indent=2)}</script>
<meta itemprop="gtin13" content="4054278533728">
</head><body>
<nav><ul>{"".join(f'<li><a href="/{name}">Warranty {name}</a></li>' for name in NAMES[:30])}</ul></nav>
<h1>Kiln&nbsp;K2</h1>
{"".join(f'<p class="price">{filler}</p>' for filler in fillers(25))}
<h2>Care</h2>
<p>Dust it weekly.   The <b>warranty</b> lasts two years &amp; covers
   the coil. Keep it dry.</p>
<p hidden>The warranty is void.</p><div style="display: none">No warranty.</div>
<ol start="4"><li>Unplug the cord.<li>Lift the lid.</ol>
</body></html>"""


def test_a_page_gives_its_visible_text_with_navigation_last():
    output = compress(PAGE, "how long is the warranty", budget=45).text
    assert "## Care" in output and "The warranty lasts two years & covers the coil." in output
    assert not re.search(r"<|var |color|void|No warranty|Warranty al", output)


def test_spans_point_into_the_markup():
    result = compress(PAGE, "coil", budget=30)
    cited = [PAGE[start:end] for start, end in result.spans]
    assert any(
        part.endswith("The <b>warranty</b> lasts two years &amp; covers\n   the coil.") for part in cited
    )


def test_visible_text_that_fits_is_kept_whole():
    output = compress(PAGE, "lid", budget=900).text
    assert "…" not in output and "4. Unplug the cord.\n5. Lift the lid." in output


@pytest.mark.parametrize(("query", "value"), [("what is the sku", "K2-0077"), ("gtin13", "4054278533728")])
def test_what_a_page_states_for_machines_is_data(query, value):
    assert value in compress(PAGE, query, budget=90).text


def test_kind_code_keeps_the_markup():
    assert '<meta itemprop="gtin13"' in compress(PAGE, "gtin13", budget=80, kind="code").text


def test_a_cell_that_spans_rows_is_in_each_of_them():
    body = "".join(
        "<tr>"
        + f'<td rowspan="3">Hall {n // 3}</td>' * (n % 3 == 0)
        + f"<td>{name}</td><td>{stock}|{shelf}</td></tr>"
        for n, (name, stock, shelf) in enumerate(rows(60))
    )
    table = f'<table><tr><th rowspan="2">Hall<th colspan="2">Goods<tr><th>Part<th>Stock</tr>{body}</table>'
    output = compress(table, NAMES[32], budget=90).text
    assert "| Hall | Goods | Goods |\n| Hall | Part | Stock |" in output
    assert f"| Hall 10 | {NAMES[32]} | 132\\|5 |" in output


def test_a_cell_spans_any_number_of_rows_and_empty_ones_count():
    hall = '<tr><td rowspan="9000">Hall A<td>first<td>1<tr>' + "<tr><td>bolt<td>2" * 8997 + "<tr><td>nut<td>3"
    table = f"<table><tr><th>Hall<th>Part<th>Stock{hall}<tr><td>Hall B<td>washer<td>4</table>"
    output = compress(table, "nut washer", budget=90).text
    assert output.startswith("| Hall | Part | Stock |")
    assert "| Hall A | nut | 3 |\n| Hall B | washer | 4 |" in output


def test_markdown_with_a_few_tags_is_not_a_page():
    text = '<p align="center"><b>Kiln</b></p>\n\n## Care\n\n' + "\n\n".join(
        [*fillers(20), "Use `<br>` for the coil."]
    )
    assert "## Care" in (output := compress(text, "coil", budget=30).text) and "`<br>`" in output


@pytest.mark.parametrize("between", ["", "\n"])
@pytest.mark.parametrize("budget", [70, 200])
def test_xml_keeps_the_path_and_the_name_of_a_value(between, budget):
    parts = between.join(
        f"<part><name>{name}</name><notes>{' '.join(fillers(12))}</notes>"
        f"<stock><units>{stock}7</units></stock></part>"
        for name, stock, _ in rows(40)
    )
    text = f'<?xml version="1.0"?>\n<depot city="Graz"><parts>{parts}</parts></depot>'
    output = compress(text, "1217", budget=budget).text
    root = ElementTree.fromstring(output[output.index("<depot") :])
    (part,) = [part for part in root.findall("parts/part") if part.findtext("stock/units") == "1217"]
    assert root.get("city") == "Graz" and part.findtext("name") == NAMES[21] and "…" in output


def test_a_very_long_table_is_one_table_under_its_header():
    body = "".join(f"<tr><td>part{n}<td>{n % 7}" for n in range(12_000))
    result = compress(f"<table><tr><th>Part<th>Shelf{body}</table>", "part11000", budget=60)
    assert result.text.startswith("| Part | Shelf |") and "| part11000 | 3 |" in result.text
    assert any("part11000<td>3" in result.original[start:end] for start, end in result.spans)
