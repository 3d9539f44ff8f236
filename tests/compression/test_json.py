import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctx_integrations import compress

from . import samples


def omitted(items):
    return sum(int(re.search(r"\d+", item)[0]) for item in items if isinstance(item, str))


@pytest.mark.parametrize("indent", [None, 1, 4, "\t"])
def test_the_record_is_whole_and_the_counts_add_up(indent):
    data = samples.bins()
    output = json.loads(compress(json.dumps(data, indent=indent), "bin-217", budget=150).text)
    records = [item for item in output["bins"] if isinstance(item, dict)]
    assert data["bins"][217] in records
    assert len(records) + omitted(output["bins"]) == output["count"] == 300
    assert omitted(output["bins"][: output["bins"].index(data["bins"][217])]) == 217


def test_numbers_keep_their_spelling():
    record = '{"name": "anvil", "weight": 1.10, "id": 12345678901234567890, "tiny": 1E-7}'
    text = "[" + ", ".join([*(f'{{"name": "part {n}"}}' for n in range(200)), record]) + "]"
    assert record.replace(" ", "") in compress(text, "anvil", budget=80).text


@pytest.mark.parametrize("between", ["\n", "\r\n", "", " "])
def test_json_lines_and_objects_back_to_back(between):
    rows = samples.bins()["bins"]
    result = compress(between.join(map(json.dumps, rows)), "bin-7", budget=80)
    lines = [json.loads(line) for line in result.text.split("\n")]
    assert lines == ["… 7 records omitted", rows[7], "… 292 records omitted"]
    assert [json.loads(result.original[start:end]) for start, end in result.spans] == [rows[7]]


def test_records_under_keys_at_depth_keep_their_path():
    users = {f"user{n}": {"city": f"town{n}", "age": n} for n in range(300)}
    output = json.loads(compress(json.dumps({"data": {"users": users}}), "user250", budget=80).text)
    assert output == {"data": {"users": {"…": "299 keys omitted", "user250": users["user250"]}}}


def test_a_record_that_is_too_large_is_trimmed_inside():
    orders = [
        {"lines": [{"part": f"p{n}x{k}"} for k in range(200)], "id": 7000 + n, "due": f"day {n}"}
        for n in range(9)
    ]
    (order,) = [
        item
        for item in json.loads(compress(json.dumps(orders), "when is 7004 due", budget=60).text)
        if isinstance(item, dict)
    ]
    assert (order["id"], order["due"]) == (7004, "day 4")


def test_a_nested_item_says_which_record_it_is_in():
    orders = [{"id": 7000 + n, "lines": [{"part": f"p{n}x{k}"} for k in range(200)]} for n in range(9)]
    output = json.loads(compress(json.dumps(orders), "p6x150", budget=70).text)
    (order,) = [item for item in output if isinstance(item, dict) and {"part": "p6x150"} in item["lines"]]
    assert order["id"] == 7006


def test_rows_that_are_arrays_keep_their_header():
    rows = samples.rows(500)
    output = json.loads(compress(json.dumps(rows), "K0321", budget=70).text)
    assert output[0] == rows[0] and rows[322] in output


def test_head_odd_and_error_rows_stay_where_the_query_does_not_choose():
    rows = [{"n": n, "state": "ok", "error": None, "ms": 20 + n % 9} for n in range(400)]
    rows[130]["state"], rows[250]["error"], rows[333]["ms"] = "paused", "disk failure", 9000
    output = json.loads(compress(json.dumps(rows), "summarise this", budget=250).text)
    assert all(rows[n] in output for n in (0, 1, 130, 250, 333))


@pytest.mark.parametrize(
    ("value", "query"), [("Gdańsk", "gdansk"), ("退款说明", "退款"), ("first\nsecond", "second")]
)
def test_escaped_text_is_found(value, query):
    rows = [{"v": f"value {n}"} for n in range(300)]
    rows[200] = {"v": value}
    assert rows[200] in json.loads(compress(json.dumps(rows), query, budget=50).text)


def test_a_long_string_gives_a_marked_window():
    body = 'é😀"\\ ' * 3000 + "the valve code is 7731" + " é😀" * 3000
    output = json.loads(
        compress(json.dumps({"title": "Manual", "body": body}), "valve code", budget=200).text
    )
    assert "the valve code is 7731" in output["body"] and output["title"] == "Manual"
    assert output["body"][0] == output["body"][-1] == "…" and output["body"][1:-1] in body


def test_only_white_space_is_lost_where_that_is_enough():
    data = samples.bins(10) | {"note": "two  spaces"}
    text = json.dumps(data, indent=8)
    assert json.loads(compress(text, "bin-3", budget=len(text) // 2, count_tokens=len).text) == data


def test_cut_off_json_still_gives_the_record():
    for indent in (None, 2):
        text = compress(json.dumps(samples.bins(), indent=indent)[:-700], "bin-217", budget=110).text
        assert re.search(r'"bin-217",\s+"goods": "copper"', text)


def test_json_is_refused_as_the_kind_of_other_text():
    with pytest.raises(ValueError, match="kind is 'json'"):
        compress(samples.article(), budget=10, kind="json")


_VALUES = st.recursive(
    st.none() | st.integers() | st.text(max_size=80) | st.sampled_from(["ant", 'a"\\', "[{,"]),
    lambda inner: (
        st.lists(inner, max_size=8) | st.dictionaries(st.sampled_from(["id", "ant", "k", "}"]), inner)
    ),
    max_leaves=40,
)


def assert_is_cut_of(cut, whole):
    if cut == whole:
        return
    if isinstance(whole, dict):
        kept = {key: value for key, value in cut.items() if key != "…"}
        assert len(kept) + omitted([cut.get("…", "0")]) == len(whole)
        for key, value in kept.items():
            assert_is_cut_of(value, whole[key])
    elif isinstance(whole, list):
        place = 0
        for item in cut:
            if isinstance(item, str) and re.fullmatch(r"… \d+ items? omitted", item):
                place += omitted([item])
            else:
                assert_is_cut_of(item, whole[place])
                place += 1
        assert place == len(whole)
    else:
        assert "…" in cut and all(part in whole for part in cut.split("…"))


@given(st.lists(_VALUES, min_size=1), st.sampled_from(["", "ant", "why"]), st.integers(0, 400), st.booleans())
def test_any_json_gives_valid_json_that_accounts_for_all_it_cut(value, query, budget, escaped):
    text = compress(json.dumps(value, ensure_ascii=escaped), query, budget=budget, count_tokens=len).text
    assert len(text) <= budget
    if text:
        assert_is_cut_of(json.loads(text), value)


@pytest.mark.parametrize(
    ("before", "after"), [("```json\n", "\n```"), ("HTTP/1.1 200 OK\r\n\r\n", ""), ("Found: ", ".")]
)
def test_json_with_a_few_lines_around_it_is_cut_as_json(before, after):
    data = samples.bins()
    result = compress(before + json.dumps(data, indent=1) + after, "bin-217", budget=100)
    assert result.text.startswith(before) and result.text.endswith(after)
    assert data["bins"][217] in json.loads(result.text.removeprefix(before).removesuffix(after))["bins"]
    assert any('"bin-217"' in result.original[start:end] for start, end in result.spans)


def test_columns_keep_the_same_place_in_each():
    columns = {"day": [f"day-{n}" for n in range(400)], "rain": [n + 0.5 for n in range(400)]}
    assert 206.5 in json.loads(compress(json.dumps(columns), "day-206", budget=80).text)["rain"]


def test_rows_keep_the_column_names_beside_them():
    header, *rows = samples.rows(500)
    output = json.loads(compress(json.dumps({"columns": header, "data": rows}), "K0321", budget=80).text)
    assert output["columns"] == header and rows[321] in output["data"]
