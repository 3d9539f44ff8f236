"""Prose with very many short units is read a section at a time, and each unit keeps what it stands under."""

import re

import pytest
from hypothesis import given

from ctx_integrations import compress

from .test_many_units import ROWS, budgets, counted, cut, numbers, quick


def last(pattern, output, before):
    return [int(number) for number in re.findall(pattern, output[: before.start()])[-1:]]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("size", [3, 700])
@quick
@given(numbers, budgets)
def test_an_item_is_under_its_own_headings(newline, size, number, budget):
    text = "".join(
        f"# Hall h{n // 1400}\n\n" * (n % 1400 == 0)
        + f"\n## Shelf s{n // size}\n\n" * (n % size == 0 or n % 1400 == 0)
        + f"- k{n}\n"
        for n in range(ROWS)
    )
    output = cut(text.replace("\n", newline), f"k{number}", budget)
    assert re.search(rf"- k{number}\b", output)
    for item in re.finditer(r"k(\d+)", output):
        assert last(r" h(\d+)", output, item) == [int(item[1]) // 1400]
        assert last(r" s(\d+)", output, item) == [int(item[1]) // size]


@quick
@given(numbers, budgets)
def test_a_tiny_sentence_is_whole_and_under_its_own_title(number, budget):
    text = "".join(
        f"\n\nDepot d{n // 900}\n" * (n % 900 == 0) + f"Dr. K{n} left. " for n in range(ROWS)
    ).strip()
    output = cut(text, f"K{number}", budget)
    assert f"Dr. K{number} left." in output
    assert output.count("Dr.") == output.count("left.") == len(re.findall(r"Dr\. K\d+ left\.", output))
    for sentence in re.finditer(r"K(\d+)", output):
        assert last(r" d(\d+)", output, sentence) == [int(sentence[1]) // 900]


@quick
@given(numbers, budgets)
def test_a_turn_keeps_its_speaker(number, budget):
    text = "".join(f"{('Ann', 'Bob')[n % 2]}: Yes. See k{n}.\n" for n in range(ROWS))
    output = cut(text, f"k{number}", budget)
    assert f"k{number}." in output
    for turn in re.finditer(r"k(\d+)", output):
        assert re.findall("Ann|Bob", output[: turn.start()])[-1] == ("Ann", "Bob")[int(turn[1]) % 2]


@pytest.mark.parametrize(
    "page",
    [
        "# Stock\n\nAll of it.\n\n| id | bin |\n|---|---|\n{}\nThat is all.",
        "<html><h1>Stock</h1><p>All of it.</p><table><tr><th>id<th>bin{}</table><p>That is all.</p>",
    ],
)
@quick
@given(numbers, budgets)
def test_a_long_table_in_a_page_keeps_its_header_and_its_count(page, number, budget):
    row = "<tr><td>k{}<td>7" if page[0] == "<" else "| k{} | 7 |\n"
    output = cut(page.format("".join(map(row.format, range(ROWS)))), f"k{number}", budget)
    assert output.index("Stock") < output.index("| id | bin |") < output.index(f"| k{number} | 7 |")
    assert output.count("| k") + counted(output, "row") == ROWS


@quick
@given(numbers, budgets)
def test_a_long_fence_is_closed_and_its_comments_are_no_headings(number, budget):
    code = "".join(f"# c{n}\n\nk{n} = 1\n" for n in range(ROWS))
    output = cut(f"# Setup\n\n```python\n{code}```\n\nRun the zebra next.\n", f"k{number} zebra", budget)
    before, inside, after = output.split("```")
    assert "# Setup" in before and f"k{number} = 1" in inside and "zebra" in after and "# c" not in after


def test_a_megabyte_of_equal_tiny_sentences_has_single_gap_markers():
    result = compress("Go. " * 250_000, "go", budget=50)
    assert set(result.text.split()) == {"Go.", "…"} and "… …" not in result.text
