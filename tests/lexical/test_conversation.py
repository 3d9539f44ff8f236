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
