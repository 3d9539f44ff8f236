"""The settings for meaning and for control, such as `scorer` and `keep_whole`, in every component."""

import copy
import json
import pickle
import threading

import pytest
from langchain_core.load import dumps

from ctx_integrations import langchain, llamaindex
from ctx_integrations.lexical import estimate_tokens
from ctx_integrations.prompting.turn import NOTHING_FOUND
from ctx_integrations.reranking import RerankError

from . import models
from .hosts import LangChain, LlamaIndex, filler, ids
from .models import meaning

ANSWER = "The kiln is fired to 1240 degrees."
# It shares "survey" with every document, so that a retriever recalls them all, and no word with the answer.
ASKED = "survey: how warm does the oven get"


def documents(host):
    return host.items(
        filler("zoo", 8), f"{filler('pier', 8)} {ANSWER} {filler('park', 8)}", filler("mill", 8)
    )


def components(host):
    return host.compress, host.recall, host.wrap


def own_models(host):
    if isinstance(host, LangChain):
        return models.AsyncEmbeddings(), models.Reranker()
    return models.AsyncEmbedding(), models.NodeReranker()


def shown(seen):
    return "\n\n".join(one.shown for one in seen)


def fail(query, texts):
    raise PermissionError("no key")


class TestScorer:
    def test_it_finds_an_answer_that_shares_no_word_with_the_question(self, host):
        for run in components(host):
            assert ANSWER not in shown(run(documents(host), ASKED, budget=50))
            for scorer in (meaning, models.CrossEncoder(), *own_models(host)):
                seen = run(documents(host), ASKED, budget=50, scorer=scorer)
                assert ANSWER in shown(seen) and estimate_tokens(shown(seen)) <= 50
                assert {one.metadata["ctx_scorer"] for one in seen} == {"scored"}

    def test_an_async_call_uses_the_async_methods(self, host):
        for model in own_models(host):
            host.compress(documents(host), ASKED, budget=50, scorer=model)
            assert {call.split()[0] for call in model.calls} == {"async" if host.use_async else "sync"}

    def test_it_is_not_called_where_nothing_is_cut(self, host):
        (seen,) = host.compress(host.items(ANSWER), ASKED, scorer=fail, strict=True)
        assert (seen.text, seen.metadata["ctx_scorer"]) == (ANSWER, "not-needed")

    def test_when_it_fails_the_words_decide_and_min_score_is_ignored(self, host, caplog):
        for run in components(host):
            caplog.clear()
            seen = run(documents(host), "survey of the pier", budget=50, scorer=fail, min_score=0.5)
            assert shown(seen) == shown(run(documents(host), "survey of the pier", budget=50)) != ""
            assert seen[0].metadata["ctx_scorer"] == "failed-fallback"
            assert "no key" in seen[0].metadata["ctx_scorer_warning"] and caplog.text.count("no key") == 1
            with pytest.raises(RerankError, match="no key"):
                run(documents(host), ASKED, budget=50, scorer=fail, strict=True)

    def test_one_that_hangs_is_left_at_the_deadline(self, host):
        release = threading.Event()
        seen = host.compress(
            documents(host), "kiln", budget=50, scorer=lambda *_: release.wait(20), timeout=0.05
        )
        release.set()
        assert ANSWER in shown(seen) and seen[0].metadata["ctx_scorer"] == "timeout-fallback"

    def test_a_later_scorer_replaces_the_note_of_an_earlier_one_and_no_scorer_leaves_it(self, host):
        failed = host.raw(host.compressor(budget=200, scorer=fail), documents(host), "kiln")
        assert host.compress(failed, "kiln", budget=50)[0].metadata["ctx_scorer"] == "failed-fallback"
        assert (
            "ctx_scorer_warning" not in host.compress(failed, "kiln", budget=50, scorer=meaning)[0].metadata
        )

    def test_neither_a_model_nor_its_key_is_ever_written_out(self, framework):
        for scorer in own_models(framework):
            compressor, retriever = framework.compressor(scorer=scorer), framework.indexed([], scorer=scorer)
            saved = (
                compressor.to_json() if isinstance(framework, LlamaIndex) else dumps([compressor, retriever])
            )
            written = [saved, repr(compressor), repr(retriever), compressor.model_dump_json()]
            assert not any(models.KEY in text or "scorer" in text for text in written)

    def test_a_saved_postprocessor_asks_for_its_scorer_again(self):
        saved = llamaindex.ContextPostprocessor(
            scorer=meaning, min_score=0.5, enough=0.9, keep_whole="all"
        ).to_dict()
        restored = llamaindex.ContextPostprocessor.from_dict(dict(saved), scorer=meaning)
        assert (restored.min_score, restored.enough, restored.keep_whole) == (0.5, 0.9, "all")
        with pytest.raises(ValueError, match="needs a scorer"):
            llamaindex.ContextPostprocessor.from_dict(saved)


class TestNothingIsRelevant:
    @pytest.mark.parametrize("budget", [None, 50, 5000])
    def test_min_score_gives_an_off_topic_question_no_documents(self, host, budget):
        for run in components(host):
            options = {"budget": budget, "scorer": meaning, "min_score": 0.5}
            assert run(documents(host), "survey of football", **options) == []
            seen = run(documents(host), ASKED, **options)
            assert ids(seen) == "b" and ANSWER in shown(seen) and "visitors" not in shown(seen)

    def test_the_rerank_can_say_so_behind_an_option(self, host):
        for run in components(host):
            assert (
                run(documents(host), ASKED, llm=host.model(reply="[]"), allow_empty=True, strict=True) == []
            )
            seen = run(documents(host), ASKED, llm=host.model(reply="[]"))
            assert len(seen) == 3 and seen[0].metadata["ctx_degradation"] == "parse-failed-fallback"

    @pytest.mark.parametrize("use_async", [False, True])
    def test_the_postprocessor_can_leave_a_note_in_place_of_no_nodes(self, use_async):
        host = LlamaIndex(use_async)
        options = {"llm": host.model(reply="[]"), "allow_empty": True, "note_if_empty": True}
        (note,) = host.compress(documents(host), ASKED, **options)
        assert note.shown == NOTHING_FOUND
        assert note.metadata == {"ctx_nothing_found": True, "ctx_degradation": "nothing-relevant"}
        assert ids(host.compress(documents(host), ASKED, note_if_empty=True)) == "abc"


class TestControl:
    @pytest.mark.parametrize("budget", [None, 5000])
    def test_enough_stops_short_of_the_budget(self, host, budget):
        for run in components(host):
            seen = run(documents(host), "how hot is the kiln fired", budget=budget, enough=0.8)
            assert ANSWER in shown(seen) and estimate_tokens(shown(seen)) < 150

    def test_keep_whole_protects_the_best_hit(self, host):
        items = documents(host)
        first, second = host.compress(items, "how hot is the kiln fired", budget=180, keep_whole=1)[:2]
        assert first.text == filler("zoo", 8) and not first.metadata["ctx_compressed"]
        assert ANSWER in second.text and second.metadata["ctx_compressed"]

    @pytest.mark.parametrize("budget", [10, 150, 300, 420])
    def test_keep_whole_all_never_cuts_inside_a_document(self, host, budget):
        for run in components(host):
            seen = run(documents(host), "survey of the kiln", budget=budget, keep_whole="all")
            assert not any(one.metadata["ctx_compressed"] for one in seen)
            assert estimate_tokens(shown(seen)) <= budget and bool(seen) == (budget > 10)

    def test_kind_names_the_format(self, host):
        rows = "".join(f"<p>{filler(f'hall {number}', 1)}</p>\n" for number in range(40))
        page = host.items(f"<html><body>\n{rows}<p>{ANSWER}</p>\n</body></html>")
        for run in components(host):
            assert "<p>" not in shown(run(page, "kiln", budget=60))
            assert f"<p>{ANSWER}</p>" in shown(run(page, "kiln", budget=60, kind="code"))


class TestArguments:
    @pytest.mark.parametrize(
        ("name", "value"),
        [
            ("scorer", "all-MiniLM-L6-v2"),
            ("scorer", len),
            ("scorer", models.CrossEncoder),
            ("min_score", 0.5),
            ("enough", 1.5),
            ("enough", True),
            ("keep_whole", -1),
            ("keep_whole", True),
            ("keep_whole", "some"),
            ("kind", "pdf"),
        ],
    )
    def test_a_bad_one_is_named_at_construction(self, framework, name, value):
        for build in (framework.compressor, lambda **bad: framework.indexed([], **bad)):
            with pytest.raises(ValueError, match=rf"(?m)^{name}\b"):
                build(**{name: value})

    def test_a_chat_model_and_the_other_frameworks_model_are_no_scorers(self, framework):
        with pytest.raises(ValueError, match="goes in llm"):
            framework.compressor(scorer=framework.model())
        for model in own_models(LlamaIndex(False) if isinstance(framework, LangChain) else LangChain(False)):
            with pytest.raises(ValueError, match="this framework's"):
                framework.compressor(scorer=model)
            with pytest.raises(ValueError, match="this framework's"):
                framework.recall([], "kiln", scorer=model)

    def test_a_pickle_from_before_these_settings_opens_with_their_defaults(self, framework):
        old = framework.compressor(budget=50)
        for name in ("kind", "keep_whole", "enough", "scorer", "min_score", "allow_empty"):
            del old.__dict__[name]
        assert ANSWER in shown(framework.call(pickle.loads(pickle.dumps(old)), documents(framework), "kiln"))

    def test_min_score_cannot_lose_its_scorer_by_assignment(self, framework):
        compressor = framework.compressor(scorer=meaning, min_score=0.5)
        with pytest.raises(ValueError, match="needs a scorer"):
            compressor.scorer = None
        assert copy.deepcopy(compressor).scorer is meaning

    @pytest.mark.parametrize("component", [langchain.ContextCompressor, llamaindex.ContextPostprocessor])
    def test_the_json_schema_describes_the_settings(self, component):
        properties = json.loads(json.dumps(component.model_json_schema()))["properties"]
        assert properties["budget"]["default"] == 2000 and {"kind", "keep_whole", "enough"} < set(properties)
        assert not {"llm", "scorer", "count_tokens"} & set(properties)
