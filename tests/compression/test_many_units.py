"""A text with very many short units is read in joined ones, and still never misleads.

Most tests lower the number from which units are joined, so that they can try many cuts quickly.
"""

import csv
import json
import re
from contextlib import contextmanager
from unittest.mock import patch
from xml.etree import ElementTree

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from ctx_integrations import compress
from ctx_integrations.compression import region
from ctx_integrations.compression.formats import json_text
from ctx_integrations.compression.formats.lines import Lines
from ctx_integrations.compression.view import View

ROWS = 3000
quick = settings(phases=[Phase.generate], max_examples=settings().max_examples // 5)
budgets = st.integers(70, 300)
numbers = st.integers(0, ROWS - 1)


@contextmanager
def joining():
    with patch.object(region, "_MANY_UNITS", 1000), patch.object(json_text, "_BLOCK_CHARS", 1 << 13):
        yield


def cut(text, query, budget):
    with joining():
        return compress(text, query, budget=budget).text


def counted(output, noun):
    return sum(map(int, re.findall(rf"(\d+) {noun}s? omitted", output)))


def test_a_sensor_log_of_300_000_rows_gives_whole_rows_under_the_header():
    rows = [f"{n},s{n % 50},{n % 40}.5" for n in range(300_000)]
    rows[123_457] = "123457,s7,99.5"
    text = "\n".join(["tick,sensor,heat", *rows])
    for query, wanted in (("tick 217003", 217_003), ("the highest heat", 123_457)):
        header, *kept = compress(text, query, budget=45).text.split("\n")
        assert header == "tick,sensor,heat" and rows[wanted] in kept
        assert all(line.startswith("[…") or line == rows[int(line.partition(",")[0])] for line in kept)


@quick
@given(numbers, budgets)
def test_a_row_with_a_quoted_line_break_is_whole(number, budget):
    text = "id,note\n" + "".join(f'k{n},"up\nto {n}"\n' for n in range(ROWS))
    output = cut(text, f"k{number}", budget)
    header, *rows = csv.reader(re.sub(r"\[….*\]\n?", "", output).splitlines(True))
    assert header == ["id", "note"] and f"k{number}" in dict(rows)
    assert all(note == f"up\nto {key[1:]}" for key, note in rows)


@quick
@given(numbers, budgets)
def test_the_rows_that_are_left_out_are_counted(number, budget):
    rows = "".join(f"| k{n} | {n % 7} |\n" for n in range(ROWS))
    output = json.loads(cut(json.dumps({"out": f"| id | bin |\n|---|---|\n{rows}"}), f"k{number}", budget))[
        "out"
    ]
    assert output.startswith("| id | bin |") and f"| k{number} | {number % 7} |" in output
    assert output.count("| k") + counted(output, "row") == ROWS and "]\n[" not in output


@quick
@given(numbers, budgets)
def test_a_row_of_a_large_page_keeps_its_heading_and_its_header(number, budget):
    rows = "".join(f"<tr><td>k{n}<td>{n % 7}" for n in range(ROWS))
    page = f"<html><h1>Depot</h1>Hi.<h2>Stock</h2><table><tr><th>id<th>bin{rows}</table><h2>Hours</h2>Nine."
    output = cut(page, f"k{number}", budget)
    assert re.search(rf"(?s)# Depot.*## Stock\s+\| id \| bin \|.*\| k{number} \| {number % 7} \|", output)
    assert output.count("| k") + counted(output, "row") == ROWS


@pytest.mark.parametrize("size", [2, 500])
@quick
@given(numbers, st.integers(110, 300))
def test_a_row_of_a_long_table_is_under_its_own_subheading(size, number, budget):
    rows = "".join(f"| h{n // size} | | |\n" * (n % size == 0) + f"| k{n} | 1 | 2 |\n" for n in range(ROWS))
    text = f"| id | a | b |\n|---|---|---|\n{rows}"
    for output in (cut(text, f"k{number}", budget), compress(text, f"k{number}", budget=budget).text):
        assert f"| k{number} |" in output
        for row in re.finditer(r"k(\d+)", output):
            assert re.findall(r"h(\d+)", output[: row.start()])[-1:] == [str(int(row[1]) // size)]


@quick
@given(st.lists(st.integers(-1, 4), min_size=1, max_size=60), st.data())
def test_joined_lines_bring_every_line_that_they_stand_under(depths, data):
    lines = [
        " " * depth + f"n{n}" if depth >= 0 else "" for n, depth in enumerate(depths * (ROWS // len(depths)))
    ]
    with joining():
        joined = Lines(View.of("\n".join(lines)))
    unit = data.draw(st.integers(0, joined.size - 1))
    kept = {int(n) for one in (unit, *joined.context(unit)) for n in re.findall(r"\d+", joined.text_of(one))}
    assert joined.is_joined and len(joined.context(unit)) <= 4
    for number in kept:
        depth = lines[number].index("n")
        above = (n for n in range(number, -1, -1) if 0 <= lines[n].find("n") < depth)
        assert next(above, number) in kept


@quick
@given(numbers, st.integers(120, 300))
def test_a_line_keeps_its_section_however_far_above(number, budget):
    text = "".join(f"part{n // 1000}:\n" * (n % 1000 == 0) + f"  k{n}\n" for n in range(ROWS))
    with joining():
        output = compress(text, f"k{number}", budget=budget, kind="code").text
    assert f"  k{number}\n" in output + "\n"
    for line in re.finditer(r"k(\d+)", output):
        assert re.findall(r"part(\d)", output[: line.start()])[-1:] == [str(int(line[1]) // 1000)]


@pytest.mark.parametrize("record", ["<r><id>r{0}</id><v>k{0}</v><w>1</w><x><y>2</y></x></r>", "<v>k{0}</v>"])
@quick
@given(numbers, budgets)
def test_a_value_of_a_large_export_keeps_its_path(record, number, budget):
    records = ("".join(map(record.format, range(first, first + 1000))) for first in range(0, ROWS, 1000))
    halls = (f"<hall><name>h{hall}</name>{inside}</hall>" for hall, inside in enumerate(records))
    root = ElementTree.fromstring(cut(f"<depot>{''.join(halls)}</depot>", f"k{number}", budget))
    values = [(hall.findtext("name"), value.text) for hall in root for value in hall.iter("v")]
    assert root.tag == "depot" and f"k{number}" in [value for _, value in values]
    assert all(name == f"h{int(value[1:]) // 1000}" for name, value in values)
    assert all(one.findtext("v") in (None, "k" + one.findtext("id")[1:]) for one in root.iter("r"))


def by_place(items):
    place = 0
    for item in items:
        missing = counted(str(item), "item")
        if not missing:
            yield place, item
        place += missing or 1


@quick
@given(numbers, st.integers(300, 600))
def test_json_columns_show_the_same_rows(number, budget):
    columns = {"time": [f"2026-03-01 k{n}" for n in range(ROWS)], "heat": [n % 40 for n in range(ROWS)]}
    output = json.loads(cut(json.dumps(columns), f"k{number}", budget))
    times, heats = (dict(by_place(output[name])) for name in columns)
    assert number in times and times.keys() == heats.keys()
    assert all((times[n], heats[n]) == (columns["time"][n], columns["heat"][n]) for n in times)


@quick
@given(st.integers(0, 59), budgets)
def test_a_json_record_of_many_tiny_fields_keeps_its_id(number, budget):
    records = [
        {f"f{n}": 1 for n in range(45)} | {"id": f"r{one}"} | {f"g{n}": f"k{one}x{n}" for n in range(45)}
        for one in range(60)
    ]
    kept = [one for one in json.loads(cut(json.dumps(records), f"k{number}x30", budget)) if "g30" in one]
    assert f"k{number}x30" in [one["g30"] for one in kept]
    assert all(one["g30"] == f"k{one['id'][1:]}x30" for one in kept)
