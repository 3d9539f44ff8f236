import csv
import io
import json

import pytest

from ctx_integrations import compress

from . import samples


@pytest.mark.parametrize("source", [samples.module(), samples.module().replace("rate = 1", "rate = (1")])
def test_the_function_is_whole_under_its_class(source):
    result = compress(source, "parse due date", budget=200)
    before, found, _ = result.text.partition(samples.PARSE_DUE_DATE)
    assert found and result.kind == "code"
    assert [line for line in before.split("\n") if line.startswith("class ")][
        -1
    ] == "class FlourInvoice(Base):"
    assert samples.restored(result.text, source) == source.rstrip("\n")


def test_signatures_come_before_bodies():
    text = compress(samples.module(), "parse due date", budget=500).text
    assert text.count("def ship_") > 8 and "return total" not in text


def test_python_is_split_by_its_syntax_and_not_by_its_strings():
    target = 'def render_banner():\n    return """\ndef not_a_function():\n  \\d\n"""'
    assert target in compress(samples.module() + "\n" + target + "\n", "render banner", budget=80).text


@pytest.mark.parametrize("opening", [" {", "\n    {"])
def test_a_brace_language(opening):
    def method(name):
        return (
            f"    /** Works out one figure. */\n    public int {name}(int a){opening}\n"
            "        if (a > 0) {\n            return a;\n        }\n        return 0;\n    }"
        )

    classes = (
        f"public class Ledger{c} {{\n"
        + "\n\n".join(method("lateFee" if (c, n) == (3, 6) else f"step{n}") for n in range(9))
        + "\n}\n"
        for c in range(6)
    )
    result = compress("".join(classes), "late fee", budget=110)
    assert result.kind == "code"
    assert result.text.index("public class Ledger3 {") < result.text.index(method("lateFee"))


def test_a_function_larger_than_the_budget_gives_its_signature_and_the_matching_lines():
    body = [f"        total += {n}" for n in range(500)]
    body[300] = "        discount = coupon.value"
    text = compress("def price(cart):\n    if cart:\n" + "\n".join(body), "coupon", budget=80).text
    assert text.startswith("def price(cart):\n    if cart:\n") and body[300] in text


def java_class(name, bodies):
    methods = (f"    void step{n}() {{\n        {body}\n    }}\n" for n, body in enumerate(bodies))
    return f"public class {name} {{\n" + "\n".join(methods) + "}\n"


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ("restart the ledger in the background", "reopen(ledger);"),
        ("where is the RateRecognizer made", 'lookUp("voice_recognition");'),
    ],
    ids=["the class's own name", "an identifier's parts"],
)
def test_a_weak_match_in_a_method_comes_before_bare_signatures(query, wanted):
    bodies = [f"count += {n};" for n in range(60)]
    bodies[20], bodies[40] = "restart(background);", wanted
    assert wanted in compress(java_class("Ledger", bodies), query, budget=110).text


def test_an_abbreviation_in_code_answers_the_full_word():
    source = samples.module() + "\ndef avg(xs):\n    return sum(xs) / 2\n"
    assert "def avg(xs):\n    return" in compress(source, "how is the average found", budget=60).text


@pytest.mark.parametrize("delimiter", [",", ";", "\t", "|"])
@pytest.mark.parametrize("title", ["", "Stock, March\n\n", "Stock{0}{0}{0}\n{0}{0}{0}\n"])
def test_a_delimited_table_gives_its_header_and_the_row(delimiter, title):
    result = compress(title.format(delimiter) + samples.csv_table(delimiter), "units of K1234", budget=80)
    lines = result.text.split("\n")
    assert result.kind == "table"
    assert delimiter.join(samples.rows()[0]) in lines and delimiter.join(samples.rows()[1235]) in lines


@pytest.mark.parametrize("around", ["", "Stock is counted weekly. " * 400 + "\n\n"])
def test_a_markdown_table_gives_its_header_and_the_row(around):
    text = compress(around + samples.markdown_table(), "K0077", budget=80).text
    assert "| sku | goods | city | units |\n|---|---|---|--:|\n" in text
    assert "| K0077 | tiles | Leeds | 8 |" in text.split("\n")


def test_a_row_with_quoted_newlines_stays_whole():
    buffer = io.StringIO()
    csv.writer(buffer).writerows(
        [["id", "note"], *([n, f'first\nsaid "n{n}", then\nlast'] for n in range(500))]
    )
    assert '321,"first\nsaid ""n321"", then\nlast"' in compress(buffer.getvalue(), "n321", budget=60).text


def test_head_and_odd_rows_stay_without_a_query():
    lines = compress(
        samples.csv_table().replace("K1500,timber,Graz,5", "K1500,timber,Graz,88000"), budget=120
    ).text
    assert lines.startswith("sku,goods,city,units\nK0000,") and "K1500,timber,Graz,88000" in lines


def test_an_extreme_is_sought_among_the_rows_that_match():
    rows = [f"K{n},{'Graz' if n % 9 == 0 else 'Leeds'},{500 + n % 50}" for n in range(900)]
    rows[100:104] = [f"X{n},Leeds,{n}" for n in range(4)]
    rows[450] = "K450,Graz,300"
    assert (
        rows[450] in compress("\n".join(["sku,city,price", *rows]), "lowest price in Graz", budget=150).text
    )


def test_a_record_with_a_field_that_the_others_lack_stays_without_a_query():
    records = [{"id": n, "city": "Graz"} for n in range(300)]
    records[170]["held"] = "by customs"
    assert "by customs" in compress(json.dumps(records), budget=80).text


def test_a_row_stands_under_its_own_table_of_several():
    first = samples.markdown_table()
    second = first.replace("units", "kilos").replace("| K", "| W")
    text = compress(f"{first}\n\n{second}", "W0077", budget=60).text
    assert text.find("units") < text.index("kilos") < text.index("| W0077 |")


def test_aligned_output_keeps_its_header_and_its_odd_row():
    rows = [f"web-{n:<6} {'Evicted' if n == 150 else 'Running'}   {n % 9}d" for n in range(300)]
    text = compress("\n".join(["NAME       STATUS    AGE", *rows]), "which pods are unwell", budget=90).text
    assert text.startswith("NAME ") and rows[150] in text


@pytest.mark.parametrize("header", ["code,Do you smoke?,How old are you?", "2019,2020,2021"])
def test_questions_and_years_are_column_names_and_capitals_are_no_stop_word(header):
    rows = [f"{'IT' if n == 200 else f'C{n}'},no,{n}" for n in range(400)]
    text = compress("\n".join([header, *rows]), "row for IT", budget=60).text
    assert text.startswith(header) and "IT,no,200" in text


def test_a_quote_that_is_never_closed_does_not_swallow_the_later_rows():
    text = compress(samples.csv_table().replace("K0100,", 'K0100,"'), "K1234", budget=60).text
    assert "K1234,flour,Graz,15" in text.split("\n")


def test_a_long_module_keeps_its_line_numbers_and_its_strings_whole():
    banner = 'def render_banner():\n    return """\n' + "\ndef not_a_function():\n  text\n" * 400 + '"""'
    source = "\n".join([samples.module()] * 4 + [banner, "", "def closing_time():", "    return 9"])
    text = compress(source, "closing time", budget=200).text
    assert "def closing_time():\n    return 9" in text and "not_a_function" not in text
    assert samples.restored(text, source) == source
