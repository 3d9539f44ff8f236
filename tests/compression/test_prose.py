import unicodedata

import pytest

from ctx_integrations import Passage, compress, pack

from . import samples

FILLER = [
    Passage(f"{name}\n{name} is a village with a mill. Its market is held weekly. The road was paved late.")
    for name in ("Aldwick", "Brenton", "Corsham", "Dunmere", "Elsdon", "Farrow", "Garside", "Holme")
]


def joined(packed):
    return "\n\n".join(passage.text for passage in packed.passages)


def test_a_sentence_is_scored_with_its_heading_and_keeps_it():
    text = compress(samples.article(), "when did the Turku depot open", budget=24).text
    assert "## Turku depot" in text and "It opened in 1953." in text


def test_a_title_given_beside_the_text_counts():
    passages = [
        Passage(f"It opened in {1950 + n}. It is large.", title=city)
        for n, city in enumerate(["Graz", "Lyon", "Turku"])
    ]
    packed = pack(passages, "when did Lyon open", budget=12)
    assert packed.positions == (1,) and packed.passages[0].title == "Lyon"
    assert packed.dropped == [passages[0], passages[2]]


def test_gaps_are_marked_where_they_are():
    text = "Ants march in lines. Bees make honey. Cats nap at noon. Dogs bark at vans. Eels swim far."
    result = compress(text, "cats", budget=24, count_tokens=len)
    assert result.text == "… Cats nap at noon. …"
    assert [text[start:end] for start, end in result.spans] == ["Cats nap at noon."]


def test_the_second_hop_is_followed():
    ferry = Passage("Grey Heron\nThe Grey Heron is a ferry. It was built by Marlow Yards.")
    yard = Passage("Marlow Yards\nMarlow Yards lies in Ostrava. It employs ninety welders.")
    text = joined(pack([*FILLER, yard, ferry], "Where is the builder of the ferry Grey Heron?", budget=45))
    assert "built by Marlow Yards" in text and "lies in Ostrava" in text


def test_overlapping_chunks_give_a_sentence_once():
    shared = "The spare key to the boathouse hangs behind the green door."
    chunks = [
        Passage(f"Oars are oiled in spring. {shared}"),
        Passage(f"{shared.replace(' door', '  door')} Ropes are coiled daily."),
        Passage(f"{shared[10:]} Nets dry outside."),
    ]
    assert joined(pack(chunks + FILLER, "boathouse key", budget=90)).count("boathouse") == 1


def test_the_same_short_sentence_under_two_titles_is_two_facts():
    plans = [Passage(f"{name} plan\nRefunds take a week.") for name in ("Gold", "Silver")]
    assert joined(pack(plans + FILLER, "refunds", budget=40)).count("Refunds take a week.") == 2


@pytest.mark.parametrize(
    "unit",
    [
        "Dr. J. R. Okafor of Acme Inc. moved the kiln to St. Ives, U.S. Route 9, at 3.5 tons.",
        "The kiln case, Ash v. Elm (11th Cir. 2007), was lost.",
        "```sh\nkiln start. Now\n\nkiln stop\n```",
        "- Heat the kiln. Wait an hour. Close the vent.",
    ],
)
def test_abbreviations_fences_and_items_are_not_cut(unit):
    padding = "\n\n".join(passage.text for passage in FILLER)
    assert unit in compress(f"{padding}\n\n{unit}\n\n{padding}", "kiln", budget=45).text


def test_an_indented_description_keeps_the_term_that_it_describes():
    manual = "\n\n".join(
        f"tool.{verb}(part)\n\n   Takes a part. Needs {n} passes."
        for n, verb in enumerate(["cut", "bend", "weld", "sand"])
    )
    assert "tool.weld(part)\n\n   Takes a part. Needs 2 passes." in compress(manual, "weld", budget=24).text


def test_a_chat_keeps_the_speaker_and_the_answer():
    turns = [f"{'Ana' if n % 2 else 'Bo'}: I packed crate {n} today. It was heavy." for n in range(60)]
    turns[40:42] = [
        "Bo: Nice work. Where did you leave the van keys?",
        "Ana: Under the blue flowerpot. Lock up.",
    ]
    result = compress("\n".join(turns), "where are the van keys", budget=40)
    assert result.kind == "prose"
    assert "Bo:" in result.text and "Ana: Under the blue flowerpot." in result.text


@pytest.mark.parametrize(
    ("filler", "answer", "query"),
    [
        ("仓库周日不发货。", "退款需要三个工作日。", "退款多久"),
        ("倉庫は日曜日に休みます。", "返金には三日かかります。", "返金はいつですか"),
        ("창고는 일요일에 쉽니다. ", "환불은 사흘이 걸립니다. ", "환불 기간"),
        ("Склад закрыт по воскресеньям. ", "Возвраты занимают три дня. ", "сколько ждать возврата"),
        ("Das Lager ist sonntags zu. ", "Die Kaufpreiserstattung dauert drei Tage. ", "Erstattungen"),
        ("Depo pazar günü kapalıdır. ", "İadeleriniz üç gün sürer. ", "iadeler"),
        ("المستودع مغلق يوم الأحد. ", "يستغرق الاسترداد ثلاثة أيام. ", "استرداد"),
        ("गोदाम रविवार को बंद है। ", "किताबों में तीन दिन लगते हैं। ", "किताब"),
        ("Η αποθήκη κλείνει νωρίς. ", "Οι επιστροφές θέλουν τρεις μέρες. ", "επιστροφή"),
        ("คลังสินค้าปิดวันอาทิตย์ ", "การคืนเงินใช้เวลาสามวัน ", "คืนเงินนานเท่าไร"),
    ],
)
@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_any_script_works_with_no_setting(filler, answer, query, form):
    text = unicodedata.normalize(form, filler * 150 + answer + filler * 150)
    assert unicodedata.normalize(form, answer.strip()) in compress(text, query, budget=110).text


def test_without_a_query_lead_sentences_stay():
    text = joined(pack(FILLER, "", budget=110))
    assert text.count("with a mill.") >= 6 and "paved late" not in text


@pytest.mark.parametrize(
    "scores", [[None] * 9, [0.9 - n / 20 for n in range(9)], [-3.0 - n for n in range(9)]]
)
def test_a_first_passage_found_by_meaning_survives(scores):
    texts = [
        "Reimbursement takes three days.",
        *(
            f"The {good} refund desk is shut."
            for good in ["tile", "rope", "flour", "glass", "wool", "salt", "tea", "soap"]
        ),
    ]
    packed = pack(
        [Passage(text, score=score) for text, score in zip(texts, scores, strict=True)],
        "refund time",
        budget=18,
        ranked=True,
    )
    assert packed.passages[0].text == texts[0]


def test_a_strong_match_low_in_a_ranked_list_survives():
    assert "Ostrava" in joined(
        pack([*FILLER, Passage("The kiln stands in Ostrava.")], "kiln", budget=45, ranked=True)
    )


def test_scores_that_disagree_with_the_order_are_ignored():
    distances = [Passage(passage.text, score=place / 10) for place, passage in enumerate(FILLER)]
    assert joined(pack(distances, "market", budget=60, ranked=True)) == joined(
        pack(FILLER, "market", budget=60, ranked=True)
    )


@pytest.mark.parametrize("kind", samples.BY_KIND)
@pytest.mark.parametrize("ranked", [False, True])
def test_each_passage_of_a_pack_is_cut_as_its_own_format(kind, ranked):
    _, query, evidence = samples.BY_KIND[kind]
    passages = [Passage(text) for text, _, _ in samples.BY_KIND.values()]
    assert evidence in joined(pack(passages, query, budget=400, ranked=ranked))


@pytest.mark.parametrize(
    "entry",
    ["Q: Can I bring a {}?\nA: Yes.", "The {} fare is for pets. It costs five dollars in any season."],
)
def test_equal_words_after_different_sentences_are_different_facts(entry):
    entries = [entry.format(pet) for pet in ("dog", "cat")]
    text = compress(
        "\n\n".join([*entries, *(passage.text for passage in FILLER)]), "dog or cat", budget=50
    ).text
    assert all(entry in text for entry in entries)


def test_a_word_with_the_asked_accents_beats_one_with_others():
    text = " ".join(f"Kho {n} bán hàng vào thứ hai." for n in range(80)) + " Cái bàn này rất rẻ."
    assert "Cái bàn này rất rẻ." in compress(text, "bàn", budget=25).text


def test_a_line_of_a_long_fenced_block_keeps_the_lines_that_it_stands_under():
    block = "\n".join(f"svc{n}:\n  port: {8000 + n}" for n in range(100))
    text = compress(
        f"{samples.article()}\n```yaml\n{block}\n```\n\n{samples.article()}", "8042", budget=40
    ).text
    assert "svc42:\n  port: 8042" in text and text.count("```") == 2


def test_a_comment_is_kept_whole_or_not_at_all():
    changes = "".join(f"  - version: v{n}\n    note: The timeout option was changed.\n" for n in range(9))
    rest = "".join(f"\n## Part {n}\n\nIt starts a shell, and runs command {n} in it.\n" for n in range(20))
    text = f"## exec\n\n<!-- YAML\nchanges:\n{changes}-->\n\nThe default timeout is 30 seconds.\n{rest}"
    for budget in range(25, 160, 12):
        output = compress(text, "what is the default timeout", budget=budget).text
        assert "30 seconds" in output and output.count("<!--") == output.count("-->")


def test_a_numbered_title_over_a_lower_case_name_stays_a_title():
    text = (
        "2.4. OPTIONS\nEach option has a long form and a short one, and they may be given in any order.\n"
        "2.5. MEMORY MANAGEMENT\n"
        "zpack compresses large files in blocks of a fixed size, which you choose when you call it.\n"
        "The block size affects the ratio. A damaged block loses only its own part of the whole file.\n"
    )
    output = compress(text, "what affects the ratio", budget=25).text
    assert "2.5. MEMORY MANAGEMENT" in output and "The block size affects the ratio." in output


def test_a_chunk_that_ends_on_a_title_does_not_give_that_title():
    chunks = [
        "The fee is due in May. It is paid by transfer.\n\n4.2.3 Jointly Created Property.",
        "Property that both sides created belongs to both. Neither may sell it. Notices are sent by post.",
    ]
    packed = pack(map(Passage, chunks), "who owns jointly created property", budget=30)
    output = "\n\n".join(passage.text for passage in packed.passages)
    assert "belongs to both" in output and "4.2.3" not in output


def test_a_sentence_and_a_fragment_are_no_title_for_the_table_below():
    rows = "".join(f"| part{n} | {n} |\n" for n in range(40))
    text = f"The postman watered the roses before it came. Ann Lee\n\n| part | units |\n|---|---|\n{rows}"
    output = compress(text, "units of part17", budget=60).text
    assert "| part17 | 17 |" in output and "postman" not in output
