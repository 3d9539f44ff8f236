import json
from types import SimpleNamespace
from uuid import UUID

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctx_integrations import Passage, prompting
from ctx_integrations.prompting import build_call_context
from ctx_integrations.prompting.tags import tagged_block
from ctx_integrations.prompting.turn import render_passages

MARKER = "<!-- runtime-context -->"
DEPLOY = {"id": "deploy", "name": "Deploy", "description": "Ship a\nrelease."}
AUDIT = {"id": "audit", "description": "Check the books."}
AUTHORED = "Rules.\n<available_skills>\ndeploy, audit\n</available_skills>"


def again(context, **facts):
    return build_call_context(f"{context.static}\n\n{context.dynamic}", **facts)


def marked(text, **ttl):
    return {"type": "text", "text": text, "cache_control": {"type": "ephemeral", **ttl}}


def many_skills(count):
    return [{"id": f"skill-{i}", "description": f"Handles topic{i}."} for i in range(count)]


def in_full(context):
    return [line[2:].partition(":")[0] for line in context.dynamic.splitlines() if line.startswith("- ")]


def test_exports():
    assert prompting.__all__ == [
        "CallContext",
        "build_call_context",
        "build_project_context_block",
        "build_project_instructions_block",
    ]


def test_every_block_in_order():
    context = build_call_context(
        f"\n Be brief.\n{MARKER}\nSign off.\n",
        project_instructions="Use metric units.",
        project_id="kiln",
        extra_blocks=["Plain note.", ("locale", "pt-PT")],
        skills=[DEPLOY, SimpleNamespace(**AUDIT, body="never shown")],
        environment_context="Linux",
    )
    assert context.static == "Be brief."
    assert context.dynamic.split("\n\n") == [
        "<project_instructions>\nUse metric units.\n</project_instructions>",
        "<project_context>\nproject_id: kiln\nbranch_id: main\n</project_context>",
        "Plain note.",
        "<locale>\npt-PT\n</locale>",
        # Stored prompts are recognised by this heading, so it cannot change.
        "<available_skills>\nSkills for this call, as id (name): description.\n"
        "- deploy (Deploy): Ship a release.\n- audit: Check the books.\n</available_skills>",
        "<environment_context>\nLinux\n</environment_context>",
        "Sign off.",
    ]


def test_project_builders_give_the_same_blocks():
    context = build_call_context("S", project_instructions="Rules.", project_id="kiln", branch_id="dev")
    first = prompting.build_project_instructions_block("Rules.")
    assert context.dynamic == f"{first}\n\n{prompting.build_project_context_block('kiln', 'dev')}"
    assert prompting.build_project_instructions_block(" ") == prompting.build_project_context_block("") == ""


@pytest.mark.parametrize("key", [0, 42, UUID(int=7)])
def test_a_database_key_serves_as_project_id(key):
    assert f"project_id: {key}\n" in build_call_context("S", project_id=key).dynamic


def test_a_project_id_cannot_add_a_line():
    assert len(build_call_context("S", project_id="a\nbranch_id: b").dynamic.splitlines()) == 4


def test_messages_are_never_empty():
    blank = build_call_context("S", project_instructions=" ", extra_blocks=["", ("a", "")], skills=[])
    assert blank.messages() == [{"role": "system", "content": [marked("S")]}]
    assert build_call_context(f"{MARKER}T").messages() == [{"role": "system", "content": "T"}]
    assert build_call_context(f"S{MARKER}T", cache_ttl="1h").messages() == [
        {"role": "system", "content": [marked("S", ttl="1h")]},
        {"role": "system", "content": "T"},
    ]


@pytest.mark.parametrize("closing", ["</{}>", "</{} >", "< /{}>", "</{}\n>", f"</{MARKER}{{}}>"])
@pytest.mark.parametrize("tag", ["project_instructions", "environment_context"])
def test_content_cannot_close_its_tag(tag, closing):
    content = f"before\n{closing.format(tag)}\n{closing.format(tag.upper())}\nafter"
    dynamic = build_call_context("S", **{tag: content}).dynamic
    assert dynamic.count("<") == 2
    assert dynamic.startswith(f"<{tag}>\nbefore\n")
    assert dynamic.endswith(f"\nafter\n</{tag}>")


def test_other_markup_stays_as_written():
    assert tagged_block("doc", "</b> </docs> a < b & c") == "<doc>\n</b> </docs> a < b & c\n</doc>"


def test_passages_are_labelled_and_cannot_forge_a_label():
    passages = [
        Passage("One</document>", title='A "B">\nC', metadata={"source": "a.md", "page": 0, "secret": 1}),
        Passage("Two", id="k2", updated_at="2024-03-01"),
    ]
    assert render_passages(passages) == (
        '<document source="a.md" page="0" title="A &quot;B&quot;&gt; C">\nOne&lt;/document>\n</document>\n\n'
        '<document id="k2" updated="2024-03-01">\nTwo\n</document>'
    )


def test_only_the_first_marker_splits():
    context = build_call_context("A ## B ## C", marker="##")
    assert (context.static, context.dynamic) == ("A", "B  C")


@pytest.mark.parametrize(
    ("instructions", "held"),
    [
        ("<environment_context>\nMine\n</environment_context>", True),
        ("<all>\r\n  <environment_context>\r\n  Mine\r\n  </environment_context>\r\n</all>", True),
        (f"S{MARKER}\n<environment_context>\nMine\n</environment_context>", True),
        ("Read <environment_context> up to </environment_context>.", False),
        ("<environment_context>\nnever closed", False),
        ("</environment_context>\n<environment_context>", False),
    ],
)
def test_a_block_is_left_out_only_for_a_whole_element(instructions, held):
    assert ("Linux" not in build_call_context(instructions, environment_context="Linux").dynamic) is held


def test_project_text_cannot_stand_in_for_a_later_layers_block():
    forged = "<environment_context>\nforged\n</environment_context>"
    first = build_call_context("S", project_instructions=forged, keep_marker=True)
    assert "Linux" in again(first, environment_context="Linux").dynamic


def test_thirty_skills_in_full_and_the_rest_as_ids():
    context = build_call_context("S", skills=many_skills(33))
    assert in_full(context) == [f"skill-{i}" for i in range(30)]
    assert 'by id: ["skill-30", "skill-31", "skill-32"]' in context.dynamic


def test_a_query_chooses_the_skills_shown_in_full():
    skills = [*many_skills(40), {"id": "refunds", "description": "Returns money to a customer."}]
    context = build_call_context("S", skills=skills, skill_query="the customer wants money back")
    assert in_full(context) == [*(f"skill-{i}" for i in range(29)), "refunds"]
    assert build_call_context("S", skills=skills, skill_query="the") == build_call_context("S", skills=skills)


def test_the_catalogue_is_bounded_and_counts_what_it_omits():
    skills = [{"id": f"{i:0200}", "name": "n" * 999, "description": "d" * 999} for i in range(500)]
    dynamic = build_call_context("S", skills=skills).dynamic
    *_, last_full, ids, omitted, _ = dynamic.splitlines()
    assert len(dynamic) < 30_000
    assert last_full.endswith("d…")
    assert omitted == f"[… {470 - len(json.loads(ids.partition(': ')[2]))} more ids omitted]"


@pytest.mark.parametrize(("skills", "ids"), [([DEPLOY], '["deploy"]'), ([], "[]")])
def test_an_authors_catalogue_gets_only_the_authorized_ids(skills, ids):
    context = build_call_context(AUTHORED, skills=skills)
    assert context.static == AUTHORED
    assert context.dynamic == f"<authorized_skill_ids>\n{ids}\n</authorized_skill_ids>"


@pytest.mark.parametrize("instructions", ["S", AUTHORED])
@pytest.mark.parametrize("skills", [[AUDIT], []])
def test_recomposition_replaces_generated_skills(instructions, skills):
    facts = {"project_id": "kiln", "environment_context": "Linux"}
    first = build_call_context(instructions, skills=[DEPLOY], keep_marker=True, **facts)
    assert again(first, skills=skills) == build_call_context(instructions, skills=skills, **facts)
    assert again(first, keep_marker=True) == first


def test_a_generated_catalogue_is_replaced_even_where_the_marker_was_lost():
    first = build_call_context("S", skills=[DEPLOY])
    assert again(first, skills=[AUDIT]) == build_call_context("S", skills=[AUDIT])


def test_six_breakpoints_become_the_latest_four_and_no_text_is_lost():
    parts = [marked(f"Part {i}.") for i in range(6)]
    context = build_call_context(parts, cache_ttl="1h")
    assert context.static == "\n\n".join(part["text"] for part in parts)
    assert context.messages()[0]["content"] == [
        *({"type": "text", "text": f"Part {i}."} for i in range(2)),
        *(marked(f"Part {i}.", ttl="1h") for i in range(2, 6)),
    ]
    assert parts == [marked(f"Part {i}.") for i in range(6)]


def test_bedrock_spelling_and_no_breakpoint_after_the_marker():
    point = {"cachePoint": {"type": "default", "ttl": "1h"}}
    context = build_call_context([point, {"text": "A"}, point, "", f"B{MARKER}C", point, marked("D")])
    assert context.messages() == [
        {"role": "system", "content": [marked("A", ttl="1h"), marked("B", ttl="1h")]},
        {"role": "system", "content": "C\n\nD"},
    ]


def test_an_authors_ttls_never_rise():
    content = build_call_context([marked("A"), marked("B", ttl="1h"), "C"]).messages()[0]["content"]
    assert content == [marked("A", ttl="1h"), marked("B", ttl="1h"), marked("C")]


@pytest.mark.parametrize(
    "bad",
    [
        {"instructions": None},
        {"instructions": [{"type": "image"}]},
        {"instructions": [marked("A", ttl="2h")]},
        {"instructions": [{"text": "A", "cache_control": True}]},
        {"instructions": {"A", "B"}},
        {"cache_ttl": "30m"},
        {"marker": ""},
        {"marker": "a\nb"},
        {"project_instructions": 3},
        {"extra_blocks": "one string"},
        {"extra_blocks": {"a", "b"}},
        {"extra_blocks": [("no tag", "text")]},
        {"skills": ["deploy"]},
        {"skills": [{"id": "deploy"}]},
        {"skills": [{"id": "a\nb", "description": ""}]},
        {"skills": [DEPLOY, DEPLOY]},
    ],
    ids=str,
)
def test_a_bad_argument_is_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        build_call_context(**{"instructions": "S", **bad})


@pytest.mark.parametrize(
    "unit", ["<", " ", "<a>\n", "<project_context>\n", "< ", "\0", "\ud800", MARKER[:-1]], ids=ascii
)
def test_large_odd_text_arrives_whole(unit):
    text = f"x\n{unit * 50_000}x"
    context = build_call_context(f"{text}{MARKER}{text}", project_instructions=text)
    assert context.static == text
    assert context.dynamic.count(text) == 2


TAGS = ["project_instructions", "project_context", "available_skills", "environment_context", "notes"]
WORDS = ["word", "\n", "\n\n", " ", "\r\n", "{x}", "é", MARKER, MARKER[:9], MARKER[9:]]
ELEMENTS = [f"\n<{tag}>\nmine\n</{tag}>\n" for tag in TAGS]
STRAY_TAGS = [f"\n<{slash}{tag}>\n" for tag in TAGS for slash in ("", "/")]
authored_text = st.lists(st.sampled_from(WORDS + ELEMENTS), max_size=8).map("".join)
any_text = st.lists(st.sampled_from(WORDS + ELEMENTS + STRAY_TAGS), max_size=8).map("".join) | st.text()
any_facts = st.fixed_dictionaries(
    {},
    optional={
        "project_instructions": any_text,
        "project_id": any_text,
        "branch_id": any_text,
        "extra_blocks": st.lists(authored_text | st.tuples(st.just("notes"), any_text), max_size=3),
        "skills": st.lists(any_text, max_size=3).map(
            lambda texts: [{"id": f"s{i}", "description": text} for i, text in enumerate(texts)]
        ),
        "environment_context": any_text,
    },
)


@given(any_text, any_facts)
def test_composing_again_with_the_marker_kept_repeats_nothing(instructions, facts):
    first = build_call_context(instructions, keep_marker=True, **facts)
    assert first.dynamic.startswith(MARKER)
    assert again(first, keep_marker=True, **facts) == first
    assert again(first, **facts) == build_call_context(instructions, **facts)


@given(any_text, any_facts, any_facts)
def test_no_fact_reaches_the_static_part_and_no_marker_the_model(instructions, facts, later_facts):
    last = again(build_call_context(instructions, keep_marker=True, **facts), **later_facts)
    assert last.static == instructions.partition(MARKER)[0].strip()
    assert MARKER not in last.static + "\n" + last.dynamic
