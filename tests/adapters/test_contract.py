"""What both adapters promise, sync and async."""

import copy
import json
import pickle
import re
import threading
import time
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctx_integrations import limits
from ctx_integrations.compression import shortlist
from ctx_integrations.lexical import estimate_tokens
from ctx_integrations.memory import RecallWeights
from ctx_integrations.reranking import RerankError

from .hosts import filler, ids

ANSWER = "The kiln is fired to 1240 degrees."
KILNS = ["kiln notes one", "kiln notes two", "kiln notes three"]
NOW = "2026-06-01"


def shown(seen):
    return "\n\n".join(one.shown for one in seen)


def fail(_):
    raise PermissionError("no key")


class TestWords:
    def test_equal_texts_keep_their_own_id_and_page(self, host):
        text = f"{filler('museum')} {ANSWER}"
        items = [host.item(text, "k1", page=4), host.item(text, "k2", page=9)]
        for run in (host.compress, host.recall, host.wrap):
            seen = run(items, "kiln", llm=host.model(reply="[1, 0]"), budget=5000)
            assert sorted((one.id, one.metadata["page"]) for one in seen) == [("k1", 4), ("k2", 9)]
        cut = host.compress(items, "kiln", llm=host.model(reply="[1, 0]"), budget=40)
        assert (cut[0].id, cut[0].metadata["page"]) == ("k2", 9)

    def test_chinese_without_spaces(self, host):
        assert ids(host.recall(host.items("退款需要三个工作日", "仓库周日不发货"), "退款多久")) == "a"

    @pytest.mark.parametrize(("query", "found"), [("router", "a"), ("retry count", "b")])
    def test_case_punctuation_and_identifiers(self, host, query, found):
        assert ids(host.recall(host.items("Reset the Router.", "maxRetryCount=4"), query)) == found

    def test_a_term_in_half_of_the_documents_scores_above_zero(self, host):
        (found,) = host.recall(host.items("kiln firing guide", "glaze mixing guide"), "kiln")
        assert found.id == "a" and 0 < found.score <= 1

    def test_empty_blank_and_small_indexes(self, host):
        assert host.recall([], "kiln") == []
        assert host.recall(host.items("", " \n"), "kiln") == []
        assert ids(host.recall(host.items("kiln"), "kiln", k=10)) == "a"

    def test_a_query_with_no_term_recalls_nothing_and_leaves_a_wrapped_order(self, host):
        items = host.items(*KILNS, scores=[0.9, 0.8, 0.1])
        assert host.recall(items, "what is the") == []
        assert [(one.id, one.score) for one in host.wrap(items, "what is the")] == [
            ("a", 0.9),
            ("b", 0.8),
            ("c", 0.1),
        ]

    def test_query_from_reads_the_frameworks_messages(self, framework):
        turns = [("system", "Be brief."), ("user", "How hot is the gas kiln?"), ("assistant", "1240.")]
        assert framework.query_from(*turns) == "How hot is the gas kiln?"
        assert "gas kiln" in framework.query_from(*turns, ("user", "and the other one?"))
        assert framework.query_from() == ""


class TestBudget:
    def test_input_that_fits_is_unchanged_and_no_input_gives_nothing(self, host):
        seen = host.compress(host.items("one\r\n\x1b[31mtwo ", "", "three"), "kiln")
        assert [one.text for one in seen] == ["one\r\n\x1b[31mtwo ", "", "three"]
        assert not any(one.metadata["ctx_compressed"] for one in seen)
        assert host.compress([], "kiln", llm=host.model()) == []

    def test_the_answer_stays_within_the_budget(self, host):
        items = host.items(filler("zoo"), f"{filler('museum')} {ANSWER} {filler('park')}", filler("pier"))
        for run in (host.compress, host.recall, host.wrap):
            seen = run(items, "how hot is the kiln fired", budget=80)
            (answer,) = [one for one in seen if ANSWER in one.text]
            assert answer.id == "b" and answer.metadata["ctx_compressed"]
            assert answer.metadata["ctx_total_tokens_after"] == estimate_tokens(shown(seen)) <= 80
            assert answer.metadata["ctx_total_tokens_before"] > 1000

    def test_the_default_is_2000_for_a_compressor_and_none_for_a_retriever(self, host):
        text = f"{ANSWER} {filler('museum', 400)}"
        assert 0 < estimate_tokens(shown(host.compress(host.items(text), "kiln"))) <= 2000
        assert host.recall(host.items(text), "kiln")[0].text == text
        assert host.wrap(host.items(text), "kiln")[0].text == text

    @pytest.mark.parametrize("count", [estimate_tokens, len, lambda text: len(text.split())])
    @settings(max_examples=30)
    @given(
        texts=st.lists(st.text(max_size=60) | st.sampled_from(["", ANSWER, filler("zoo", 6)]), max_size=6),
        source=st.text(max_size=40),
        budget=st.integers(0, 200),
    )
    def test_never_over_budget(self, framework, count, texts, source, budget):
        items = [framework.item(text, str(i), source=source) for i, text in enumerate(texts)]
        seen = framework.compress(items, "kiln", budget=budget, count_tokens=count)
        assert count(shown(seen)) <= budget
        assert [one.id for one in seen] == sorted({one.id for one in seen})

    def test_a_document_past_the_size_limit_gives_its_head_and_tail(self, host, monkeypatch, caplog):
        monkeypatch.setattr(limits, "MAX_TEXT_CHARS", 20_000)
        huge = "\n".join(f"kiln reading {number}" for number in range(5000))
        for run in (host.compress, host.recall, host.wrap):
            caplog.clear()
            seen = {one.id: one for one in run(host.items(huge, ANSWER), "kiln", llm=host.model())}
            assert seen["b"].text == ANSWER
            assert re.fullmatch(r"kiln reading 0\n.*omitted.*\nkiln reading 4999", seen["a"].text, re.DOTALL)
            assert seen["a"].metadata["ctx_compressed"]
            assert "20,000" in seen["a"].metadata["ctx_size_warning"]
            assert caplog.text.count("head and tail") == 1

    def test_a_fault_in_one_documents_parser_warns_and_never_fails_the_query(self, host, monkeypatch, caplog):
        def faulty(view, kind=None):
            if "Ledger" in view.text:
                raise IndexError("a bug in a parser")
            return parse(view, kind)

        parse = shortlist.parse
        monkeypatch.setattr(shortlist, "parse", faulty)
        ledger = "\n".join(
            f"Ledger {n}: {'kiln repair' if n == 70 else 'clay'}, {n * 7} euros" for n in range(99)
        )
        items = host.items(ledger, f"{filler('museum')} {ANSWER}")
        for run in (host.compress, host.recall, host.wrap):
            caplog.clear()
            seen = run(items, "kiln", budget=100, llm=host.model(), strict=True)
            assert ANSWER in shown(seen) and "kiln repair, 490 euros" in shown(seen)
            assert "a bug in a parser" in caplog.text and "'a'" in caplog.text

    def test_a_document_nested_too_deeply_does_not_fail_the_query(self, host):
        seen = host.compress(host.items("[" * 5000 + "]" * 5000, ANSWER), "kiln", budget=100)
        assert ANSWER in shown(seen)


class TestRerank:
    def test_the_models_order_with_new_scores_and_the_old_ones_kept(self, host):
        seen = host.compress(
            host.items(*KILNS, scores=[31, 20, 7]), "kiln", llm=host.model(reply="[2, 0, 1]")
        )
        assert ids(seen) == "cab"
        assert 1 >= seen[0].score > seen[1].score > seen[2].score > 0
        assert [one.metadata["ctx_upstream_score"] for one in seen] == [7, 31, 20]
        assert {one.metadata["ctx_degradation"] for one in seen} == {"reranked"}
        assert seen[0].metadata["ctx_rerank_prompt_tokens"] > 0 and "ctx_warning" not in seen[0].metadata

    @pytest.mark.parametrize("scores", [[31, 20, 7], [0.1, 0.5, 0.9], [None, None, None]])
    @pytest.mark.parametrize("reply", [None, "[0, 1, 2]", "no"])
    def test_scores_stay_where_the_order_does(self, host, scores, reply):
        seen = host.compress(host.items(*KILNS, scores=scores), "kiln", llm=reply and host.model(reply=reply))
        assert [one.score for one in seen] == scores
        assert not any("ctx_upstream_score" in one.metadata for one in seen)

    def test_the_first_are_reranked_the_rest_follow_and_the_list_is_cut(self, host):
        model = host.model(reply="[1, 0]")
        items = host.items(*KILNS, "kiln notes four")
        assert ids(host.compress(items, "kiln", llm=model, max_candidates=2, top_n=3)) == "bac"
        assert len(model.prompts) == 1 and "three" not in model.prompts[0]

    def test_the_cut_comes_before_the_budget(self, host):
        assert ids(host.compress(host.items(filler("zoo"), ANSWER), "kiln", top_n=1, budget=60)) == "a"

    def test_a_retriever_recalls_enough_for_the_model_to_choose_from(self, host):
        items = host.items(*(f"kiln {number}" for number in range(12)))
        tenth = host.recall(items, "kiln", k=12)[9]
        model = host.model(reply="[9]")
        seen = host.recall(items, "kiln", k=2, llm=model)
        assert len(seen) == 2 and seen[0].id == tenth.id
        assert seen[0].metadata["ctx_upstream_score"] == pytest.approx(tenth.score)
        assert "[10]" not in model.prompts[0]
        assert len(host.recall(items, "kiln")) == len(host.wrap(items, "kiln")) == 5
        assert len(host.recall(items, "kiln", top_n=8)) == 8

    @pytest.mark.parametrize(
        ("reply", "outcome", "said"),
        [(fail, "chat-failed-fallback", "no key"), ("I cannot.", "parse-failed-fallback", "I cannot")],
    )
    def test_a_failing_model_costs_only_the_rerank(self, host, reply, outcome, said):
        for run in (host.compress, host.recall, host.wrap):
            seen = run(host.items(*KILNS), "kiln", llm=host.model(reply=reply))
            assert ids(seen) == ids(run(host.items(*KILNS), "kiln")) and len(seen) == 3
            assert seen[0].metadata["ctx_degradation"] == outcome and said in seen[0].metadata["ctx_warning"]
            with pytest.raises(RerankError, match=said):
                run(host.items(*KILNS), "kiln", llm=host.model(reply=reply), strict=True)

    def test_a_hanging_model_is_left_at_the_deadline(self, host):
        release = threading.Event()
        model = host.model(reply=lambda _: release.wait(20) and "[1, 0]")
        start = time.monotonic()
        seen = host.compress(host.items(*KILNS), "kiln", llm=model, timeout=0.05)
        release.set()
        assert time.monotonic() - start < 10
        assert ids(seen) == "abc" and seen[0].metadata["ctx_degradation"] == "timeout-fallback"

    def test_the_prompt_can_be_replaced(self, host):
        for run in (host.compress, host.recall, host.wrap):
            model = host.model()
            run(host.items(*KILNS), "kiln", llm=model, prompt="Sort for {query}:\n{candidates}")
            assert model.prompts[0].startswith("Sort for kiln:\n[0] kiln notes")

    def test_what_the_model_put_first_gets_the_budget(self, host):
        items = host.items(filler("zoo"), filler("pier"), scores=[0.9, 0.1])
        seen = host.compress(items, "crowds", llm=host.model(reply="[1, 0]"), budget=60, ranked=False)
        assert seen[0].id == "b"

    def test_a_later_compressor_does_not_hide_a_fallback_but_a_new_rerank_replaces_it(self, host):
        failed = host.raw(host.compressor(llm=host.model(reply=fail)), host.items(*KILNS), "kiln")
        assert host.compress(failed, "kiln")[0].metadata["ctx_degradation"] == "chat-failed-fallback"
        again = host.compress(failed, "kiln", llm=host.model())[0].metadata
        assert again["ctx_degradation"] == "reranked" and "ctx_warning" not in again


class TestRecallSettings:
    @pytest.fixture
    def offices(self, host):
        return [
            host.item("My office is in Leeds", "a", 0.81, updated_at="2025-03-01"),
            host.item("My office is in Porto", "b", 0.80, updated_at="2026-05-30"),
        ]

    def test_recency_reorders_an_index_by_default(self, host, offices):
        seen = host.recall(offices, "office", now=NOW)
        assert ids(seen) == "ba" and seen[0].metadata["ctx_recency"] == pytest.approx(2 ** (-2 / 14))
        assert ids(host.recall(offices, "office", now=NOW, half_life=None)) == "ab"

    @pytest.mark.parametrize(
        "asked",
        [
            {"half_life": timedelta(days=14)},
            {"half_life": timedelta(days=30), "weights": None},
            {"weights": RecallWeights()},
            {"weights": {"recency": 0.5}},
        ],
    )
    def test_recency_reorders_a_ranked_list_only_when_asked(self, host, offices, asked):
        for run in (host.compress, host.wrap):
            assert [(one.id, one.score) for one in run(offices, "office", now=NOW)] == [
                ("a", 0.81),
                ("b", 0.8),
            ]
            seen = run(offices, "office", now=NOW, **asked)
            assert ids(seen) == "ba" and 1 >= seen[0].score > seen[1].score >= 0
            assert seen[0].metadata["ctx_upstream_score"] == 0.8

    def test_metadata_keys_can_be_renamed(self, host):
        items = [
            host.item("Fired on Monday", "a", name="Kiln", at="2020-01-01", trust=0.2, sim=0.7),
            host.item("Fired on Friday", "b", name="Kiln", at=NOW, sim=0.69),
        ]
        keys = {"title": "name", "updated_at": "at", "confidence": "trust", "score": "sim"}
        assert host.recall(items, "kiln", now=NOW) == []
        seen = host.recall(items, "kiln", now=NOW, metadata_keys=keys)
        assert ids(seen) == "ba" and seen[1].metadata["ctx_confidence"] == 0.2
        seen = host.compress(items, "kiln", llm=host.model(), metadata_keys=keys)
        assert [one.metadata["ctx_upstream_score"] for one in seen] == [0.69, 0.7]

    @pytest.mark.parametrize("scores", [[0.1, 0.4, 0.9], [2, 5, 1]], ids=["distances", "stars"])
    def test_scores_that_disagree_with_the_order_are_ignored(self, host, scores):
        texts = [filler("zoo"), filler("pier"), filler("park")]
        for run in (host.compress, host.wrap):
            seen = run(host.items(*texts, scores=scores), "crowds", budget=100)
            plain = run(host.items(*texts), "crowds", budget=100)
            assert seen[0].id == "a" and [one.text for one in seen] == [one.text for one in plain]

    def test_odd_metadata_values_do_not_fail_the_query(self, host):
        items = [host.item("kiln", "a", title=7, thread=3, score="high", confidence="low", updated_at=[1])]
        for run in (host.compress, host.recall, host.wrap):
            assert ids(run(items, "kiln", weights={}, budget=50)) == "a"

    @pytest.mark.parametrize("blank", ["", float("nan")])
    def test_an_empty_cell_is_no_thread_and_no_title(self, host, blank):
        items = [host.item(text, text, thread=blank, title=blank) for text in ("kiln", "glaze")]
        assert ids(host.recall(items, "kiln nan")) == "kiln"

    @pytest.mark.parametrize("formula", ["gated", "additive"])
    def test_scores_stay_within_one_whatever_the_weights_add_up_to(self, host, formula):
        seen = host.recall(
            host.items("kiln door", "kiln"), "kiln door", weights={"recency": 3}, formula=formula
        )
        assert 1 >= seen[0].score > seen[1].score > 0

    def test_a_wrapper_told_that_its_list_has_no_order_goes_by_terms(self, host):
        items = host.items("glaze", "clay", *KILNS)
        assert ids(host.wrap(items, "kiln", k=3, ranked=False)) == "cde"

    def test_a_wrapper_lifts_a_word_match_and_keeps_a_hit_by_meaning(self, host):
        items = host.items("Pottery ovens run hot", "Glaze recipes", "Error E4471 on the kiln", "Clay prices")
        seen = host.wrap(items, "E4471", k=2)
        assert sorted(ids(seen)) == ["a", "c"] and 1 >= seen[0].score > seen[1].score > 0

    def test_a_base_retriever_that_is_down_raises(self, host):
        with pytest.raises(PermissionError):
            host.wrap(lambda: fail(""), "kiln")

    def test_a_filter_keeps_users_apart(self, host):
        items = [host.item("kiln", "a", user="ann"), host.item("kiln", "b", user="bo")]
        assert ids(host.recall(items, "kiln", filter={"user": "bo"})) == "b"

    def test_the_index_takes_later_writes(self, host):
        retriever = host.indexed(host.items("kiln", "glaze"))
        add, delete = host.writers(retriever)
        add([host.item("kiln shelf", "b"), host.item("kiln door", "c")])
        delete(["a"])
        assert sorted(ids(host.call(retriever, "kiln"))) == ["b", "c"]
        assert host.call(retriever, "glaze") == []
        with pytest.raises(TypeError, match="no index of its own"):
            host.writers(host.retriever(base_retriever=host.fixed([])))[0]([])


class TestCopies:
    def test_inputs_are_never_changed_and_notes_are_flat_and_hidden(self, host):
        items = [host.item(f"{filler(topic)} {ANSWER}", topic, 0.5, page=4) for topic in ("zoo", "pier")]
        before = copy.deepcopy(items)
        for run in (host.compress, host.recall, host.wrap):
            seen = run(items, "kiln", llm=host.model(), budget=60)
            assert seen and "ctx_" not in shown(seen)
            for one in seen:
                added = {key: one.metadata[key] for key in one.metadata.keys() - {"page", "relevance_score"}}
                assert all(key.startswith("ctx_") for key in added)
                assert {type(added[key]) for key in added.keys() - {"ctx_spans"}} <= {str, int, float, bool}
                json.dumps(added, allow_nan=False)
                one.metadata["page"] = 0
        assert items == before

    def test_a_retriever_survives_pickling(self, framework):
        retriever = pickle.loads(pickle.dumps(framework.indexed(framework.items("kiln", "glaze"))))
        assert ids(framework.call(retriever, "glaze")) == "b"

    def test_changing_an_output_does_not_change_the_index(self, host):
        retriever = host.indexed([host.item("kiln", "a", page=4)])
        host.call(retriever, "kiln")[0].metadata["page"] = 0
        assert host.call(retriever, "kiln")[0].metadata["page"] == 4


BAD_ARGUMENTS = [
    ("topk", 3),
    ("budget", -1),
    ("budget", True),
    ("budget", 1.5),
    ("top_n", 0),
    ("max_candidates", 0),
    ("timeout", 0),
    ("timeout", float("nan")),
    ("count_tokens", 4),
    ("count_tokens", str.split),
    ("llm", "gpt"),
    ("prompt", "no placeholders"),
    ("weights", {"recenzy": 1}),
    ("half_life", timedelta(0)),
    ("half_life", 14),
    ("formula", "sum"),
    ("candidate_pool", 0),
    ("now", "yesterday"),
    ("metadata_keys", {"name": "x"}),
    ("k", 0),
    ("filter", "user"),
]


class TestArguments:
    @pytest.mark.parametrize(("name", "value"), BAD_ARGUMENTS)
    def test_a_bad_one_is_named_at_construction(self, framework, name, value):
        builders = (
            framework.compressor,
            lambda **bad: framework.indexed([], **bad),
            lambda **bad: framework.retriever(base_retriever=framework.fixed([]), **bad),
        )
        for build in builders:
            with pytest.raises(ValueError, match=rf"(?m)^{name}\b"):
                build(**{name: value})

    def test_a_bad_one_is_refused_on_assignment(self, framework):
        compressor = framework.compressor()
        compressor.budget = 10
        with pytest.raises(ValueError, match="budget"):
            compressor.budget = -1
        assert compressor.budget == 10

    def test_a_retrievers_are_attributes_that_take_effect(self, framework):
        retriever = framework.indexed(framework.items(*KILNS), k=2)
        twin = copy.copy(retriever)
        retriever.k = 1
        assert (twin.k, len(framework.call(retriever, "kiln"))) == (2, 1)
        with pytest.raises(ValueError, match="half_life"):
            retriever.half_life = None
        with pytest.raises(ValueError, match="set it on base_retriever"):
            framework.retriever(base_retriever=framework.fixed([])).filter = {"user": "ann"}

    def test_a_retriever_needs_a_base_or_an_index(self, framework):
        for arguments in ({}, {"base_retriever": "index"}):
            with pytest.raises(ValueError, match="base_retriever"):
                framework.retriever(**arguments)
        with pytest.raises(ValueError, match="not both"):
            framework.indexed([], base_retriever=framework.fixed([]))

    def test_a_wrapper_refuses_a_filter_that_it_would_not_apply(self, framework):
        with pytest.raises(ValueError, match="set it on base_retriever"):
            framework.retriever(base_retriever=framework.fixed([]), filter={"user": "ann"})

    def test_plain_strings_are_not_documents(self, framework):
        with pytest.raises(TypeError, match="not str"):
            framework.indexed(["kiln"])
