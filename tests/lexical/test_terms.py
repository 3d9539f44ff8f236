import unicodedata

import bm25s
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctx_integrations import Ranker, tokenize
from ctx_integrations.lexical.bm25 import K1, B
from ctx_integrations.lexical.needles import Query
from ctx_integrations.lexical.scanning import scan
from ctx_integrations.lexical.terms import search_terms


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("skipLibCheck", ["skiplibcheck", "skip", "lib", "check"]),
        ("TS2345", ["ts2345", "ts", "2345"]),
        ("HTTPServer URLs", ["httpserver", "http", "server", "urls"]),
        ("src/my_file.py", ["src/my_file.py", "src", "my", "file", "py"]),
        ("db, S3 and 42.", ["db", "s3", "s", "3", "and", "42"]),
        ("Café Straße ＡＢＣ", ["cafe", "strasse", "abc"]),
        ("हिन्दी किताब", ["हिन्दी", "किताब"]),
        ("退款快", ["退款", "款快", "退", "款", "快"]),
    ],
)
def test_terms(text, terms):
    assert tokenize(text) == tokenize(unicodedata.normalize("NFD", text)) == terms


@pytest.mark.parametrize(
    ("units", "query", "best"),
    [
        (["退款需要三个工作日", "仓库周日不发货"], "退款多久", {0}),
        (["Reset the Router.", "maxRetryCount=4"], "router", {0}),
        (["Reset the Router.", "maxRetryCount=4"], "retry count", {1}),
        (["kiln firing guide", "glaze mixing guide"], "kiln", {0}),
        (["She bought rope", "She sold rope"], "what did she buy", {0}),
    ],
)
def test_only_matching_units_are_top(units, query, best):
    ranker = Ranker(query)
    assert ranker.top(units, 5) == best
    assert {place for place, unit in enumerate(units) if ranker.score(unit, units) > 0} == best


@pytest.mark.parametrize("query", ["", "  ?", "what is the"])
def test_a_query_with_no_usable_term_is_inactive(query):
    assert not Ranker(query).active
    assert Ranker(query).top(["what is the", ""], 2) == set()


def test_ties_go_to_the_earlier_unit():
    assert Ranker("kiln").top(["oven", "kiln", "kiln", "kiln"], 2) == {1, 2}


_WORDS = st.sampled_from(["kiln", "kilns", "glaze", "clay", "firing", "wheel", "slip"])


@given(
    st.lists(st.lists(_WORDS, min_size=1).map(" ".join), min_size=1, max_size=8),
    st.lists(_WORDS, min_size=1).map(" ".join),
)
def test_scores_agree_with_bm25s(units, query):
    peer = bm25s.BM25(k1=K1, b=B, method="lucene")
    peer.index([search_terms(unit) for unit in units], show_progress=False)
    expected = peer.get_scores(sorted(set(search_terms(query))))
    assert [Ranker(query).score(unit, units) for unit in units] == pytest.approx(expected.tolist(), rel=1e-5)


@pytest.mark.parametrize(
    ("query", "text", "word"),
    [
        ("city", "two cities", "cities"),
        ("hope", "still hoping", "hoping"),
        ("wrote", "it was written", "written"),
        ("retry", "set maxRetryCount", "Retry"),
        ("worker-3", "the worker 3 left", "worker"),
        ("كتاب", "كتاب\ud800", "كتاب"),
        ("5", "a five-day week", "five"),
        ("42", "1420 420 42", "42"),
        ("cat", "concatenate category cat", "cat"),
        ("cafe", "ﬁne Straße cafe\u0301", "cafe"),
    ],
)
def test_scanning_finds_a_term_where_it_stands(query, text, word):
    hits = scan(Query(query), text)
    assert hits.offset[hits.term == 0].tolist() == [text.rindex(word)]
