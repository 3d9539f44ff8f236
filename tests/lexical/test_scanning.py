"""Short and long texts are scanned by different means, which must find the same."""

from copy import copy
from dataclasses import astuple

import numpy as np
import pytest

from ctx_integrations import estimate_tokens
from ctx_integrations.lexical.query import Query
from ctx_integrations.lexical.scanning import scan, scan_once

COPIES = 1500


@pytest.mark.parametrize(
    ("query", "line"),
    [
        ("ox tax refund database", "The ox’s tax refund – kept in a data base at the café.\n"),
        ("чёрный кофе", "Черный кофе и чёрный чай стоят на столе в большой комнате.\n"),
    ],
)
def test_each_copy_of_a_line_has_the_hits_of_the_line_alone(query, line):
    once, many = scan(Query(query), line), scan(Query(query), line * COPIES)
    assert set(once.term.tolist()) >= set(range(len(query.split()) + 1))
    expected = sorted(
        (term, offset + copy * len(line), grade)
        for term, offset, grade in zip(once.term, once.offset, once.grade, strict=True)
        for copy in range(COPIES)
    )
    assert np.array_equal(np.array([many.term, many.offset, many.grade]).T, expected)


def test_a_long_text_costs_as_many_tokens_as_its_short_parts():
    part = "Straße 12: the QUICK brown fox – costs $4.50 (today).\n" * 50
    assert estimate_tokens(part * 40) == pytest.approx(40 * estimate_tokens(part), abs=40)


def test_a_part_of_a_remembered_text_has_the_hits_that_a_search_of_it_gives():
    text = "The tax refund is late.\nA syntax error in the refunds table.\ntax"
    remembering = Query("tax refund")
    scan_once(remembering, text)
    for query in (remembering, remembering.reweighted({"tax"}, 0.5), remembering.extended("table", 0.5)):
        fresh = copy(query)
        fresh.scanned = None
        for part in (*text.split("\n"), "tax error", "another refund"):
            got, wanted = scan(query, part), scan(fresh, part)
            assert all(map(np.array_equal, astuple(got), astuple(wanted)))
