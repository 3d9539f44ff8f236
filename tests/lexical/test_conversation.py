import pytest

from ctx_integrations import query_from


def user(content):
    return {"role": "user", "content": content}


def test_the_newest_user_turn_is_the_question():
    messages = [
        user("where is the kiln"),
        {"role": "assistant", "content": "In the shed."},
        user("how are refunds paid"),
        {"role": "tool", "content": "rows"},
    ]
    assert query_from(messages) == "how are refunds paid"


def test_tool_results_and_images_in_a_user_turn_are_not_the_question():
    asked = user(
        [{"type": "image_url", "image_url": {"url": "x"}}, {"type": "text", "text": "who owns the van"}]
    )
    assert query_from([asked, user([{"type": "tool_result", "content": "rows"}])]) == "who owns the van"


@pytest.mark.parametrize(
    "payload",
    [
        '\n{"rows": [1, 2]}',
        ' {"rows": [1, 2]}',
        "\n```\nsome rows\n```",
        "\n2026-03-01 10:00:00 INFO rows" * 40,
        "\n\n" + "rows,1\n" * 40,
    ],
)
def test_a_pasted_payload_is_not_the_question(payload):
    assert query_from([user("why is this slow?" + payload)]) == "why is this slow?"
    assert query_from([user("why is this slow?"), user(payload)]) == "why is this slow?"


@pytest.mark.parametrize("follow_up", ["and the other one?", "why?", "what about Porto?", "is it open?"])
def test_a_follow_up_borrows_from_the_turn_before(follow_up):
    assert (
        query_from([user("old topic here"), user("where is the Leeds depot"), user(follow_up)])
        == f"where is the Leeds depot {follow_up}"
    )


def test_no_user_turn_gives_no_query():
    assert query_from([{"role": "system", "content": "Be brief."}, user(None)]) == ""


@pytest.mark.parametrize(
    ("pasted", "words"),
    [
        (
            "Traceback (most recent call last):\n  File \"a.py\", line 3\n    total()\nKeyError: 'coupon'",
            "coupon",
        ),
        ("compiling\nsrc/a.ts(3,1): error TS2304: Cannot find name 'basket'.\ndone", "basket"),
        ("starting\nout of file descriptors", "descriptors"),
    ],
)
def test_fix_this_borrows_from_the_pasted_error(pasted, words):
    query = query_from([user(f"fix this\n```\n{pasted}\n```")])
    assert query.startswith("fix this") and words in query and len(query.splitlines()) == 2


def test_a_full_question_needs_no_pasted_error():
    question = "why does the nightly invoice export skip German customers"
    assert query_from([user(f"{question}\n```\nERROR disk full\n```")]) == question


@pytest.mark.parametrize("asked", ["ERROR 403 when I log in, please help", "ERROR 403 on log in"])
def test_a_question_may_start_with_a_log_level(asked):
    assert query_from([user("How do I change my avatar?"), {"role": "assistant"}, user(asked)]) == asked


def test_a_summary_is_not_the_question():
    summary = user("Here is a summary of the conversation to date:\n\nThe user asked about kilns.")
    assert query_from([user("who owns the van"), summary]) == "who owns the van"


def test_an_error_pasted_alone_leaves_the_question_as_it_was():
    assert (
        query_from([user("why is this slow?"), user("ERROR disk full\nERROR disk full")])
        == "why is this slow?"
    )
