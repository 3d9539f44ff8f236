from dataclasses import replace
from datetime import date

import pytest

from ctx_integrations import Index, Passage
from ctx_integrations.memory.periods import periods_in
from ctx_integrations.memory.times import epoch_seconds

NOW = "2024-12-11T12:00:00Z"  # A Wednesday.


def recalled(passages, query, k=5, **settings):
    return [passage.text for passage in Index(passages, **settings).recall(query, k, now=NOW)]


def thread(*texts, name="chat"):
    return [Passage(text, thread=name) for text in texts]


def test_an_old_answer_beats_a_fresh_near_miss():
    memories = [
        Passage("Allergic to sesame", updated_at="2023-12-11"),
        Passage("Booked a dentist visit", updated_at=NOW),
    ]
    assert recalled(memories, "before I order tonight, remind me what I am allergic to") == [memories[0].text]


@pytest.mark.parametrize(("name", "label"), [(None, ""), ("chat", ""), ("chat", "user: ")])
def test_the_newer_of_two_equal_answers_comes_first(name, label):
    memories = [
        Passage(f"{label}My office is in Leeds", updated_at="2024-03-10", thread=name),
        Passage(f"{label}My office is in Porto", updated_at="2024-11-10", thread=name),
    ]
    assert recalled(memories, "where is my office")[0].endswith("Porto")


@pytest.mark.parametrize("name", [None, "chat"])
@pytest.mark.parametrize(
    "padding", ["", " ".join(f"word{letter}" for letter in "abcdefghijklmnopqrstuvwxyz")]
)
def test_the_one_exact_match_is_older_than_300_weak_ones(name, padding):
    weak = [Passage(f"kiln note {n} {padding}", updated_at=NOW, thread=name) for n in range(300)]
    exact = Passage("kiln cone temperature", updated_at="2019-01-01", thread=name)
    for passages in ([exact, *weak], [*weak, exact]):
        assert recalled(passages, "kiln cone temperature")[0] == exact.text


def test_the_pool_is_chosen_by_relevance_and_holds_at_least_k():
    passages = [Passage("kiln guide notes", updated_at=NOW), Passage("kiln guide", updated_at="2019-01-01")]
    assert recalled(passages, "kiln", 1) == ["kiln guide notes"]
    assert recalled(passages, "kiln", 1, candidate_pool=1) == ["kiln guide"]
    assert len(recalled(passages, "kiln", 2, candidate_pool=1)) == 2


def test_a_name_that_picks_the_speaker_counts_little_as_a_word():
    turns = ["Ann: Hello", "Ann: Goodbye", "Bob: Ann!", *["Bob: The glaze ran."] * 4, *["Bob: Fine."] * 20]
    passages = [Passage(text, thread=str(number)) for number, text in enumerate(turns)]
    assert recalled(passages, "Ann glaze", 1) == ["Bob: The glaze ran."]


def test_a_turn_that_answers_comes_before_one_that_asks():
    passages = [*thread("The kiln is hot?"), *thread("The kiln is hot.", name="other")]
    assert recalled(passages, "kiln", 1) == ["The kiln is hot."]


@pytest.mark.parametrize("name", [None, "chat"])
def test_a_word_that_matches_nothing_changes_nothing(name):
    old, new = Passage("kiln firing", updated_at="2020-01-01"), Passage("kiln", updated_at=NOW)
    index = Index([replace(old, thread=name), replace(new, thread=name)])
    assert index.recall("kiln firing zebra", now=NOW) == index.recall("kiln firing", now=NOW)


@pytest.mark.parametrize("formula", ["gated", "additive"])
def test_nothing_is_recalled_without_evidence(formula):
    passages = [Passage("kiln firing guide"), Passage("glaze mixing guide")]
    assert recalled(passages, "kiln", 10, formula=formula) == ["kiln firing guide"]
    for query in ("", "what is the", "zebra", "last week"):
        assert recalled(passages, query, formula=formula) == []
    assert recalled([], "kiln last week", formula=formula) == []
    assert recalled([Passage(""), Passage(" \n")], "kiln", formula=formula) == []


def test_titles_and_scripts_without_spaces_are_searched():
    assert recalled([Passage("Heat slowly.", title="Kiln"), Passage("Mix well.")], "kilns") == [
        "Heat slowly."
    ]
    assert recalled([Passage("退款需要三个工作日"), Passage("仓库周日不发货")], "退款多久") == [
        "退款需要三个工作日"
    ]


def test_an_answer_is_found_by_the_question_before_it():
    turns = thread("Hello", "Nice day", "Indeed", "How long have you had the turtles?", "Three years now")
    found = recalled([*turns, *thread("Unrelated", name="other")], "turtles", 10)
    assert found == [turns[3].text, "Three years now", "Indeed", "Nice day"]


def test_the_speaker_asked_about_comes_first():
    turns = thread("Ann: Bob, I adopted a dog", "Bob: Good", "Ann: Yes", "Bob: I adopted a grey cat, Ann")
    assert "cat" in recalled(turns, "What did Bob adopt?")[0]
    assert "dog" in recalled(turns, "What did Ann adopt?")[0]


def test_pronouns_pick_the_user_or_the_assistant():
    turns = thread("Human: the hotel was noisy", "AI: try the hotel Astoria")
    assert recalled(turns, "which hotel did you suggest")[0].startswith("AI")
    assert recalled(turns[::-1], "how was my hotel")[0].startswith("Human")


def test_a_question_of_when_prefers_a_turn_that_tells_a_time():
    turns = [*thread("went hiking uphill", name="a"), *thread("went hiking yesterday", name="b")]
    assert recalled(turns, "when did we go hiking")[0] == "went hiking yesterday"
    assert recalled(turns, "where did we go hiking")[0] == "went hiking uphill"


def test_a_named_period_beats_recency():
    trips = [Passage("Trip to Oslo", updated_at="2023-05-20"), Passage("Trip to Rome", updated_at=NOW)]
    assert recalled(trips, "which trip in May 2023")[0] == "Trip to Oslo"
    assert recalled(trips, "which trip")[0] == "Trip to Rome"


def test_only_a_short_period_is_evidence_by_itself():
    days = [Passage("Painted the fence", updated_at="2024-12-04"), Passage("Slept in", updated_at=NOW)]
    assert recalled(days, "what happened last week") == ["Painted the fence"]
    assert recalled(days, "revenue in 2024") == []


def test_feedback_lifts_a_document_that_reads_like_the_best():
    def words(topic):
        return " ".join(f"{topic}{a}{b}" for a in "bcdfg" for b in "hjklm")

    best, alike = Passage(f"wing flutter {words('aero')}"), Passage(f"wing tests {words('aero')}")
    others = [Passage(f"wing {words(f'x{letter}')}") for letter in "abcdefghijklmnopqrst"]
    unmatched = Passage(words("aero"))
    found = recalled([*others, alike, best, unmatched], "wing flutter", 50)
    assert found[:2] == [best.text, alike.text]
    assert unmatched.text not in found


@pytest.mark.parametrize(
    ("words", "first", "end"),
    [
        ("on 7 July, 2023", "2023-07-07", "2023-07-08"),
        ("Feb. 29th 2024", "2024-02-29", "2024-03-01"),
        ("the 24th of December", "2023-12-24", "2023-12-25"),
        ("2023-05-08T13:56", "2023-05-08", "2023-05-09"),
        ("2023年5月8日", "2023-05-08", "2023-05-09"),
        ("in December 2023", "2023-12-01", "2024-01-01"),
        ("on 3 may after lunch", "2024-05-03", "2024-05-04"),
        ("at the 3 May meeting", "2024-05-03", "2024-05-04"),
        ("in May", "2024-05-01", "2024-06-01"),
        ("during 2022", "2022-01-01", "2023-01-01"),
        ("yesterday", "2024-12-10", "2024-12-11"),
        ("last night", "2024-12-10", "2024-12-11"),
        ("this morning", "2024-12-11", "2024-12-12"),
        ("earlier today", "2024-12-11", "2024-12-12"),
        ("去年的1999年", "1999-01-01", "2000-01-01"),
        ("the day before yesterday", "2024-12-09", "2024-12-10"),
        ("three days ago", "2024-12-08", "2024-12-09"),
        ("2 weeks ago", "2024-11-24", "2024-12-01"),
        ("last week", "2024-12-02", "2024-12-09"),
        ("last weekend", "2024-12-07", "2024-12-09"),
        ("last Wednesday", "2024-12-04", "2024-12-05"),
        ("last month", "2024-11-01", "2024-12-01"),
        ("this year", "2024-01-01", "2025-01-01"),
        ("in the last week", "2024-12-04", "2024-12-12"),
        ("the past 3 days", "2024-12-08", "2024-12-12"),
        ("the last week of May 2023", "2023-05-01", "2023-06-01"),
    ],
)
def test_periods(words, first, end):
    expected = [(date.fromisoformat(first), date.fromisoformat(end))]
    assert periods_in(f"What happened {words}?", epoch_seconds(NOW)) == expected


@pytest.mark.parametrize(
    "query",
    [
        "may I march",
        "port 2048",
        "31 February 2023",
        "in marching order",
        "last",
        "option 3 may be cheaper",
        "This may help",
        "all 12 march home",
    ],
)
def test_words_that_name_no_period(query):
    assert periods_in(query, epoch_seconds(NOW)) == []


def test_a_verb_after_a_number_is_no_date():
    option = Passage("Option 3 is cheaper than the rest.", updated_at="2024-09-01")
    index = Index([option, Passage("The caretaker swept the yard.", updated_at="2024-05-03")])
    assert [p.text for p in index.recall("option 3 may be cheaper", now="2024-09-01")] == [option.text]


LABELS = [
    "{}: ",
    "[{}] ",
    "[{}]: ",
    "<{}> ",
    "<|{}|>\n",
    "({}) ",
    "**{}:** ",
    "**{}**: ",
    "{}> ",
    "### {}:\n",
    "[10:32] {}: ",
    "2024-05-01 10:32 - {}: ",
    "{} (10:32 am): ",
]


@pytest.mark.parametrize("label", LABELS)
def test_a_name_is_read_however_it_is_written(label):
    said = [("Ann", "Bob, I adopted a dog"), ("Bob", "Good"), ("Ann", "Yes"), ("Bob", "I adopted a cat, Ann")]
    turns = thread(*(label.format(name) + text for name, text in said))
    assert "cat" in recalled(turns, "What did Bob adopt?")[0]
    assert "dog" in recalled(turns, "What did Ann adopt?")[0]


@pytest.mark.parametrize("label", [*LABELS, "{} - ", "### {}\n", "<{}>", "<|im_start|>{}\n"])
@pytest.mark.parametrize("case", [str.lower, str.upper, str.title])
def test_a_role_is_read_however_it_is_written(label, case):
    said = [("user", "the hotel was noisy"), ("assistant", "try the hotel Astoria")]
    turns = thread(*(label.format(case(role)) + text for role, text in said))
    assert "Astoria" in recalled(turns, "which hotel did you suggest")[0]
    assert "Astoria" in recalled(turns, "which hotel did the assistant name")[0]
    assert "noisy" in recalled(turns[::-1], "how was my hotel")[0]


@pytest.mark.parametrize("name", [None, "chat"])
def test_a_role_in_a_query_is_a_search_term(name):
    texts = [
        "user: delete the file",
        "user: thanks",
        "user: hello",
        "assistant: Delete a user under Settings",
    ]
    turns = thread(*texts, name=name)
    assert recalled(turns, "how to delete a user")[0] == texts[3]
    assert recalled([Passage("User Guide: start here")], "user") != []


def test_one_threaded_passage_does_not_switch_feedback_off():
    def words(topic):
        return " ".join(f"{topic}{a}{b}" for a in "bcdfg" for b in "hjklm")

    others = [Passage(f"wing {words(f'x{letter}')}") for letter in "abcdefghijklmnopqrst"]
    documents = [*others, Passage(f"wing tests {words('aero')}"), Passage(f"wing flutter {words('aero')}")]
    turn = Passage(f"wing {words('chat')} {words('more')}", thread="chat")
    assert recalled([*documents, turn], "wing flutter", 2) == [documents[-1].text, documents[-2].text]
