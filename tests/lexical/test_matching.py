"""What matches a query, in recall and in compression alike."""

import tracemalloc
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctx_integrations import Index, Passage, compress
from ctx_integrations.lexical import scanning, words_in_text
from ctx_integrations.lexical.folding import unaccent
from ctx_integrations.lexical.query import Query
from ctx_integrations.lexical.scanning import scan
from ctx_integrations.lexical.unaccented import Unaccented

FILLER = "The caretaker swept the yard before the rain came."

# A query, the text that must come first, and its rivals.
BEST = [
    (
        "C++ developer",
        "Mara is a C++ developer in the Lisbon team.",
        "Ivo is a C# developer.",
        "A C developer.",
    ),
    (
        "C# developer",
        "Ivo is a C# developer in the Lisbon team.",
        "Mara is a C++ developer.",
        "A C developer.",
    ),
    ("C developer", "Lena is a C developer in the Lisbon team.", "Mara is a C++ developer."),
    ("c++ jobs", "We list C/C++ jobs in the Lisbon team.", "We list C jobs."),
    (".NET version", "The portal runs on .NET version 8 since spring.", "The net version is lower."),
    ("at&t bill", "The AT&T bill is paid by the Lisbon team.", "The gas bill is paid."),
    ("the -s flag", "With -s the flag makes it use less memory.", "The flag is Ann's, as is x-s."),
    ("what did Will order", "Will ordered the lentil soup with bread.", "Nora ordered the trout."),
    ("what did will order", "Will ordered the lentil soup with bread.", "Nora will order the trout."),
    ("Don's order", "Don ordered the lentil soup with bread.", "Don't order trout."),
    ("WHO advice on salt", "The WHO advice on salt is five grams a day.", "Our advice on salt is simple."),
    ("vitamin D dose", "The vitamin D dose is one drop each morning.", "The vitamin dose I'd take."),
    (
        "nodejs version",
        "The gateway needs Node.js version 22 to start.",
        "The worker needs Python version 3.",
    ),
    ("wifi password", "The Wi-Fi password is printed behind the desk.", "The locker password is 4471."),
    ("Wi-Fi password", "The wifi password is printed behind the desk.", "The locker password is 4471."),
    ("healthcare costs", "Health care costs rose again last spring.", "Travel costs rose."),
    ("data base backup", "The database backup runs each night at two.", "The mail backup runs."),
    ("login fails", "Staff cannot log in, and it fails each night.", "The log fails."),
    ("log in fails", "The login fails for all staff each night.", "The pump fails."),
    (
        "reimbursement of travel",
        "Staff may claim reim-\nbursement of travel in a month.",
        "Staff book travel.",
    ),
    (
        "reimbursed travel",
        "Staff may claim reim\u00ad\nbursement of travel in a month.",
        "Staff book travel.",
    ),
    (
        "certificate renewal",
        "Renewal of the certi ﬁ cate is due each spring.",
        "Renewal of the lease is due.",
    ),
    ("first floor", "The lab is on the ﬁ rst ﬂ oor of the annex.", "The floor is wet."),
    ("Versicherung kündigen", "Die Hausratversicherung können Sie jährlich kündigen.", "Das Abo kündigen."),
    ("Hausratversicherung kündigen", "Die Versicherung können Sie jährlich kündigen.", "Das Abo kündigen."),
    ("Schmalspurbahn gebaut", "Die Schmalspurstrecke wurde im Gebirge gebaut.", "Das Haus ist gebaut."),
    ("책 어디", "책은 거실 선반 위에 있습니다.", "우산은 현관에 있습니다.", "정책 문서입니다."),
    ("책을", "책은 거실 선반 위에 있습니다.", "우산은 현관에 있습니다."),
    ("ספר", "הספר על המדף.", "הלחם על השולחן."),
    ("\u0643\u064a\u0643", "\u06a9\u06cc\u06a9 در یخچال است.", "نان روی میز است."),
    ("room ۴۲", "The room is 42 on the upper floor.", "The room is 43."),
    ("pasport renewal", "Passport renewal takes about three weeks by post.", "Licence renewal takes a day."),
    ("apssport renewal", "Passport renewal takes about three weeks by post.", "Licence renewal takes a day."),
    ("meetnig room", "The meeting room is on the upper floor.", "The boiler room."),
    ("пасспорт", "Паспорт лежит на верхней полке.", "Хлеб лежит."),
    ("What are my allergies?", "Allergic to sesame.", "Likes trout."),
    # An exact match beats an approximate one, however much longer its text.
    ("passport", f"A passport{', and more' * 9} is needed.", "Pasport.", "Passports2go."),
    ("Versicherung", f"Die Versicherung{', und mehr' * 9} gilt.", "Hausratversicherung."),
    ("wifi", f"The wifi{', and more' * 9} is free.", "Wi-Fi."),
]


def recalled(query, texts):
    return [passage.text for passage in Index(map(Passage, texts)).recall(query, len(texts))]


def scanned(query, texts):
    """Each text's share of the query, as compression counts it."""
    starts = np.cumsum([0, *(len(text) + 3 for text in texts[:-1])])
    return scan(Query(query), "\n§\n".join(texts)).per_unit(starts).coverage()


@pytest.mark.parametrize("case", BEST, ids=[case[0] for case in BEST])
def test_the_text_that_was_meant_comes_first(case):
    query, best, *rivals = case
    assert recalled(query, [best, *rivals])[0] == recalled(query, [*rivals, best])[0] == best
    own, *others = scanned(query, [best, *rivals])
    assert own > max(others)


@pytest.mark.parametrize("case", BEST[:-3], ids=[case[0] for case in BEST[:-3]])
def test_compression_keeps_the_text_that_was_meant(case):
    query, best, *_ = case
    fillers = [FILLER.replace("yard", f"yard {n}00") for n in range(20)]
    assert best in compress("\n\n".join([*fillers[:10], best, *fillers[10:]]), query, budget=60).text


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("E4471", "E4472"),
        ("20431877", "20431878 2043187 20438177"),
        ("1.25", "125"),
        ("ECONNRESET", "ECONNREST"),
        ("getPassport", "setPasport"),
        ("max_retries", "mix_retires"),
        ("deadbeef01", "deadbeaf01"),
        ("hiking", "biking"),
        ("cat", "concatenate category cut"),
        ("Will it rain", "Will ordered soup"),
        ("A plan", "vitamin A"),
        ("WHO", "who is it"),
        ("WHERE IS THE KEY", "WHERE IS THE DOG"),
    ],
)
def test_what_does_not_match(query, text):
    assert recalled(query, [text]) == []
    assert not scanned(query, [text]).any()


def test_a_typo_is_not_tried_where_the_word_itself_is_found():
    texts = ["the passport", "the pasport"]
    assert recalled("passport", texts) == texts[:1]
    with patch.object(scanning, "_BLOCK_CHARS", 8):
        assert scanned("passport", texts[::-1]).nonzero()[0].tolist() == [1]


def test_another_users_words_do_not_decide_what_matches():
    index = Index([Passage("passport", metadata={"user": 1}), Passage("pasport", metadata={"user": 2})])
    assert [passage.text for passage in index.recall("pasport", filter={"user": 1})] == ["passport"]


_WORDS = """passport passports pasport renewal renewed Wi-Fi wifi Node.js nodejs node C++ C# C
WHO who Will will allergic allergies Versicherung Hausratversicherung database data base city
cities wrote written maxRetryCount retry TS2345 2345 5 five Straße strasse
café 책 책은 정책 退款 退款快 كتاب الكتاب книга книги e-mail emails the"""
_TEXTS = st.lists(st.sampled_from(_WORDS.split()), min_size=1, max_size=3).map(" ".join)


@settings(max_examples=300)
@given(st.sampled_from(_WORDS.split()), st.lists(_TEXTS, min_size=1, max_size=5, unique=True))
def test_recall_and_compression_find_the_same_texts(query, texts):
    by_scan = {text for text, share in zip(texts, scanned(query, texts), strict=True) if share}
    assert set(recalled(query, texts)) == by_scan


@given(_TEXTS, st.lists(_TEXTS, min_size=1, max_size=9).map(", ".join))
def test_the_shortcuts_for_many_hits_change_nothing(query, text):
    plain = scan(Query(query), text)
    with patch.multiple(words_in_text, _MANY_HITS=1, BATCH_HITS=1):
        quick = scan(Query(query), text)
    for field in ("term", "offset", "grade"):
        assert getattr(quick, field).tolist() == getattr(plain, field).tolist()


@given(st.text("ab é…ß™\u0301\u00adｶﾞำйن\u064eㄱㅏ退😀", max_size=12))
def test_offsets_in_the_plain_spelling_lead_back_to_the_text(start):
    text = f"{start} kiln"
    plain = Unaccented(text)
    assert plain.text.split()[-1] == unaccent(text).split()[-1]
    assert plain.original(np.array([plain.text.index("kiln")])).tolist() == [text.index("kiln")]


def test_a_text_that_matches_everywhere_gives_a_bounded_number_of_hits_and_keeps_the_rare_ones():
    text = "kiln clay " * 200_000 + "glaze"
    with patch.multiple(scanning, _MAX_HITS=1000, _BLOCK_CHARS=1 << 14):
        tracemalloc.start()
        hits = scan(Query("kiln clay glaze"), text)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert hits.offset[hits.term == 2].tolist() == [text.index("glaze")]
    assert peak < 5 * len(text)
