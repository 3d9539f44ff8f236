"""A budget that covers instructions, history, labels and the question, in both adapters."""

import copy
import pickle
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from llama_index.core import SummaryIndex
from llama_index.core.prompts import PromptTemplate
from llama_index.core.schema import NodeWithScore, TextNode

from ctx_integrations import estimate_tokens
from ctx_integrations.langchain import build_prompt_template
from ctx_integrations.llamaindex import ContextPostprocessor, build_prompt_templates
from tests.adapters.hosts import filler
from tests.support import clients
from tests.support.server import text_of

from .recorded import cached_texts

STATIC = "You answer questions about a pottery. Cite the source and the page."
ANSWER = "The kiln is fired to 1240 degrees."
QUESTION = "How hot is the kiln fired?"
TOPICS = ["zoo", "pier", "park", "mill", "farm", "dock", "fair", "lido"]
CHUNKS = [
    (
        f"{filler(topic, 8)} {ANSWER * (page == 4)}",
        {"source": f"/srv/manuals/book-{page % 2}.pdf", "page": page},
    )
    for page, topic in enumerate(TOPICS, 1)
]
DOCUMENTS = [Document(text, metadata=metadata) for text, metadata in CHUNKS]
COUNTERS = [estimate_tokens, len, lambda text: len(text.split()), lambda text: len(text) / 4]


def talk(turns):
    return [
        m
        for n in range(turns)
        for m in (HumanMessage(f"What of stall {n}?"), AIMessage(filler(f"stall {n}", 2)))
    ]


def prompt(budget, context=DOCUMENTS, history=(), question=QUESTION, **options):
    template = build_prompt_template(STATIC, budget=budget, **options)
    return template.invoke({"context": context, "question": question, "history": list(history)})


class TestLangChain:
    @pytest.mark.parametrize("budget", [150, 300, 600])
    def test_the_documents_are_cut_for_the_question_and_the_budget_is_used(self, budget):
        before, history = copy.deepcopy(DOCUMENTS), [HumanMessage("Is the shop open?"), AIMessage("No.")]
        value = prompt(budget, history=history)
        system, *earlier, turn = value.to_messages()
        assert 0.75 * budget < estimate_tokens(value.to_string()) <= budget
        assert (system.text, earlier) == (STATIC, history) and turn.text.endswith(f"\n\n{QUESTION}")
        assert ANSWER in turn.text and 'page="4"' in turn.text and turn.text.count("book-0.pdf") == 1
        assert before == DOCUMENTS

    def test_a_prompt_that_fits_is_the_same_as_with_no_budget(self):
        assert prompt(10_000, history=talk(3)) == prompt(None, history=talk(3))

    @pytest.mark.parametrize("count", COUNTERS)
    @settings(max_examples=25)
    @given(
        texts=st.lists(st.sampled_from(["", ANSWER, filler("zoo", 9), "</document>" * 30]), max_size=6),
        sources=st.lists(st.sampled_from([None, "a", "b" * 200]), min_size=6, max_size=6),
        turns=st.integers(0, 12),
        spare=st.integers(0, 500),
    )
    def test_never_over_budget(self, count, texts, sources, turns, spare):
        documents = [Document(t, metadata={"source": s}) for t, s in zip(texts, sources, strict=False)]
        budget = int(count(prompt(None, []).to_string())) + 3 + spare
        value = prompt(budget, documents, talk(turns), count_tokens=count)
        assert count(value.to_string()) <= budget
        assert sum(count(message.text) for message in value.to_messages()) <= budget
        assert value.to_messages()[-1].text.endswith(QUESTION)

    def test_a_long_history_does_not_crowd_the_documents_out(self):
        history = talk(60)
        value = prompt(600, history=history)
        assert estimate_tokens(value.to_string()) <= 600
        assert ANSWER in value.to_string() and history[-1].text in value.to_string()

    def test_tool_calls_in_the_history_count(self):
        call = {"name": "save", "args": {"text": filler("mill", 12)}, "id": "1"}
        history = [
            HumanMessage("Save it."),
            AIMessage("", tool_calls=[call]),
            ToolMessage("Done.", tool_call_id="1"),
        ]
        turn = prompt(600, history=history).to_messages()[-1]
        assert ANSWER in turn.text and estimate_tokens(turn.text + call["args"]["text"]) < 600

    def test_a_context_that_is_text_is_cut_too(self):
        text = prompt(150, "\n\n".join(text for text, _ in CHUNKS)).to_string()
        assert ANSWER in text and "<document" not in text and estimate_tokens(text) <= 150

    def test_keep_whole_never_cuts_inside_a_document(self):
        turn = prompt(400, DOCUMENTS[2:], keep_whole="all").to_messages()[-1].text
        assert ANSWER in turn
        assert all((topic in turn) == (text in turn) for topic, (text, _) in zip(TOPICS, CHUNKS, strict=True))

    def test_the_static_part_is_cached_alike_whatever_is_cut(self, server):
        for budget in (200, 500):
            template = build_prompt_template(
                STATIC, budget=budget, cache_style="anthropic", project_id="kiln"
            )
            (template | clients.chat_anthropic(server)).invoke({"context": DOCUMENTS, "question": QUESTION})
        assert [cached_texts(request) for request in server.requests] == [[STATIC]] * 2

    def test_what_must_stay_and_cannot_fit_raises(self):
        with pytest.raises(ValueError, match="instructions alone"):
            build_prompt_template(STATIC, budget=5)
        with pytest.raises(ValueError, match="before any document"):
            prompt(100, question=filler("zoo"))

    @pytest.mark.parametrize(
        "bad", [{"budget": -1}, {"budget": True}, {"count_tokens": str.split}, {"keep_whole": "some"}]
    )
    def test_a_bad_argument_is_named_at_construction(self, bad):
        with pytest.raises(ValueError, match=next(iter(bad))):
            build_prompt_template(STATIC, **bad)

    async def test_an_async_call_cuts_off_the_event_loop(self):
        threads = set()
        template = build_prompt_template(
            STATIC, budget=900, count_tokens=lambda text: threads.add(threading.current_thread()) or len(text)
        )
        threads.clear()
        assert ANSWER in (await template.ainvoke({"context": DOCUMENTS, "question": QUESTION})).to_string()
        assert threads and threading.current_thread() not in threads

    def test_the_budget_survives_pickling(self):
        template = pickle.loads(pickle.dumps(build_prompt_template(STATIC, budget=200)))
        assert estimate_tokens(template.format(context=DOCUMENTS, question=QUESTION)) <= 200


class TestLlamaIndex:
    @pytest.mark.parametrize("mode", ["compact", "simple_summarize", "tree_summarize"])
    @pytest.mark.parametrize(
        "question", [QUESTION, f"{'Tell me, please. ' * 20}{QUESTION}"], ids=["short", "long"]
    )
    async def test_one_call_within_the_budget(self, server, mode, question):
        templates = build_prompt_templates(STATIC, project_id="kiln")
        engine = SummaryIndex(
            [TextNode(text=text, metadata=metadata) for text, metadata in CHUNKS]
        ).as_query_engine(
            llm=clients.llama_openai_like(server),
            response_mode=mode,
            node_postprocessors=[ContextPostprocessor(budget=400, template=templates["text_qa_template"])],
            **templates,
        )
        engine.query(question)
        await engine.aquery(question)
        assert len(server.requests) == 2
        for request in server.requests:
            assert 300 < estimate_tokens(text_of(request.messages)) <= 400 and ANSWER in request.last_text

    @pytest.mark.parametrize("count", COUNTERS)
    def test_any_template_with_a_context_will_do(self, count):
        template = PromptTemplate(f"{STATIC}\n{{context_str}}\nAgain: {{context_str}}\n{{query_str}}")
        nodes = [NodeWithScore(node=TextNode(text=text)) for text, _ in CHUNKS]
        kept = ContextPostprocessor(budget=400, template=template, count_tokens=count).postprocess_nodes(
            nodes, query_str=QUESTION
        )
        sent = template.format(context_str="\n\n".join(node.text for node in kept), query_str=QUESTION)
        assert ANSWER in sent and count(sent) <= 400

    def test_the_wrong_template_is_refused(self):
        with pytest.raises(ValueError, match="text_qa_template"):
            ContextPostprocessor(template=build_prompt_templates(STATIC)["refine_template"])
