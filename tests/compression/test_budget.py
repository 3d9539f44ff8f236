import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctx_integrations import Passage, compress, estimate_tokens, pack
from ctx_integrations.compression.api import head_and_tail

from . import samples

COUNTERS = [
    estimate_tokens,
    len,
    samples.words,
    lambda text: math.ceil(len(text.encode("utf-8", "surrogatepass")) / 4),
    lambda text: len(text) ** 2 // 500,  # a whole costs more than its parts
    lambda text: len(text) // 3 + len(text) % 7,  # a longer text can cost less
]
KINDS = list(samples.BY_KIND)
PIECES = [
    *"\n\n\n\r\t  .,;|\"'\\[]{}:#`-+=?…\0\ufeff\ud800\u0301İß。ก退ال1",
    *[
        "\r\n",
        "```",
        "def f():",
        "class A:",
        "    ",
        "ERROR ",
        "ant ",
        "Bee. ",
        "|---|",
        "\x1b[31m",
        "@@ -1 +1 @@",
    ],
    *["Traceback (most", "a,b,c\n", "Ana: ", "diff --git a b\n", "- ", "# ", "===", '{"a":1}', "x_1.2"],
]
scraps = st.lists(st.sampled_from(PIECES), max_size=120).map("".join)


@st.composite
def damaged_samples(draw):
    text = draw(st.sampled_from([text for text, _, _ in samples.BY_KIND.values()]))
    start = draw(st.just(0) | st.integers(0, len(text)))
    text = text[start : start + draw(st.integers(0, 3000))]
    place = draw(st.integers(0, len(text)))
    return text[:place] + draw(st.just("") | scraps) + text[place:]


texts = scraps | st.text() | damaged_samples()
queries = st.sampled_from(["", "ant", "why did it fail", "depot bin-2 K0003 total"]) | scraps
counters = st.sampled_from(COUNTERS)
budgets = st.integers(0, 300)


@given(
    texts, queries, budgets, counters, st.sampled_from([None, *(kind for kind in KINDS if kind != "json")])
)
def test_compress_keeps_its_promises(text, query, budget, count, kind):
    result = compress(text, query, budget=budget, count_tokens=count, kind=kind)
    assert count(result.text) == result.tokens_after <= budget
    assert result.tokens_before == count(text)
    if count(text) <= budget:
        assert result.text == text
    edges = [edge for span in result.spans for edge in span]
    assert edges == sorted(edges) and all(0 <= edge <= len(text) for edge in edges)
    if result.kind != "json" and not {"\r", "\x1b", "\ufeff"} & set(text):
        kept_lines = [line for start, end in result.spans for line in text[start:end].split("\n")]
        assert all(line.strip() in result.text for line in kept_lines)


@given(
    st.lists(st.tuples(texts, st.none() | scraps, st.none() | st.floats()), max_size=6),
    queries,
    budgets,
    counters,
    st.booleans(),
)
def test_pack_keeps_its_promises(drawn, query, budget, count, ranked):
    passages = [
        Passage(text, id=str(n), title=title, score=score) for n, (text, title, score) in enumerate(drawn)
    ]
    packed = pack(passages, query, budget=budget, count_tokens=count, ranked=ranked)
    assert count("\n\n".join(passage.text for passage in packed.passages)) == packed.tokens_after <= budget
    assert [int(passage.id) for passage in packed.passages] == sorted(packed.positions)
    assert len(packed.passages) + len(packed.dropped) == len(passages)
    if packed.tokens_before <= budget:
        assert packed.passages == passages


@given(texts, budgets, counters)
def test_head_and_tail_keeps_to_the_budget(text, budget, count):
    output = head_and_tail(text, budget=budget, count_tokens=count)
    assert count(output) <= budget
    assert output in (text, "") or " omitted]" in output


def test_head_and_tail_numbers_its_gap():
    text = samples.settings()
    assert samples.restored(head_and_tail(text, budget=150), text) == text


@pytest.mark.parametrize(
    "text",
    [*(text for text, _, _ in samples.BY_KIND.values()), samples.chinese(), "word " * 10_000],
    ids=[*KINDS, "chinese", "one line"],
)
@pytest.mark.parametrize("budget", [0, 20, 500])
def test_no_format_goes_over_budget(text, budget):
    for count in COUNTERS:
        assert count(compress(text, "depot 退款 word", budget=budget, count_tokens=count).text) <= budget
    assert bool(compress(text, budget=budget).text) == bool(budget)


@pytest.mark.parametrize("kind", KINDS)
def test_the_format_is_told_from_the_text(kind):
    text, query, evidence = samples.BY_KIND[kind]
    result = compress(text, query, budget=140)
    assert result.kind == compress(text, budget=10**6).kind == kind
    assert evidence in result.text


def test_kind_overrides_the_detected_format():
    result = compress(samples.article(), "Turku", budget=40, kind="log")
    assert result.kind == "log" and "[… lines " in result.text


def test_a_large_budget_is_used():
    text = "\n\n".join(
        f"Note {n}\nShelf {n} holds crate {n * 7}. It was dusted on day {n}." for n in range(3000)
    )
    assert compress(text, "crate", budget=40_000).tokens_after > 39_900


@pytest.mark.parametrize(
    ("arguments", "error", "named"),
    [
        ({"budget": -1}, ValueError, "budget"),
        ({"budget": 1.5}, TypeError, "budget"),
        ({"budget": 5, "kind": "poem"}, ValueError, "kind"),
        ({"budget": 5, "count_tokens": str.split}, TypeError, "count_tokens"),
        ({"budget": 5, "query": None}, TypeError, "query"),
    ],
)
def test_a_bad_argument_is_named(arguments, error, named):
    with pytest.raises(error, match=named):
        compress("text", **arguments)


@pytest.mark.parametrize("share", [0.05, 0.5, 0.9])
@pytest.mark.parametrize("kind", ["prose", "log", "table", "json"])
def test_a_slow_counter_reads_at_most_five_times_the_input(kind, share):
    notes = "\n\n".join(f"Shelf {n} holds crate {n * 7}. It was dusted on day {n}." for n in range(1500))
    text, read = notes if kind == "prose" else samples.BY_KIND[kind][0], []

    def count(text):
        read.append(len(text))
        return estimate_tokens(text)

    assert compress(text, budget=int(estimate_tokens(text) * share), count_tokens=count).spans
    assert sum(read) <= 5 * len(text) + 1
