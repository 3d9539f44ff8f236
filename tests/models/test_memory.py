"""Memory with a real embedding model, all-MiniLM-L6-v2. The facts and questions are model-labelled."""

import pytest
from langchain.agents import create_agent
from langgraph.store.memory import InMemoryStore
from llama_index.core.llms import ChatMessage

from ctx_integrations.langchain.middleware import RecallMiddleware
from ctx_integrations.llamaindex import RecallMemoryBlock
from tests.support.fakes import FakeChatModel

sentence_transformers = pytest.importorskip("sentence_transformers")

# No question shares a search term with its fact.
FACTS = {
    "Works as a nurse": "What is my job?",
    "Drives an old Saab": "Which car do I have?",
    "Has a beagle called Rufus": "Tell me about my dog",
    "Plays the cello on Sundays": "Which instrument do I practise?",
    "Does not eat meat or fish": "Am I a vegetarian?",
    "Is fluent in Polish and Dutch": "Which languages do I speak?",
    "Was born on 4 March 1988": "When is my birthday?",
    "Supports Leeds United": "Which football club do I follow?",
}


@pytest.fixture(scope="module")
def model():
    return sentence_transformers.SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")


def shown_by_middleware(store, question, **arguments):
    llm = FakeChatModel()
    agent = create_agent(llm, middleware=[RecallMiddleware(("ann",), timeout=60, **arguments)], store=store)
    agent.invoke({"messages": question})
    return llm.prompts[-1]


def test_the_middleware_finds_facts_that_are_asked_in_other_words(model):
    store = InMemoryStore()
    for n, fact in enumerate(FACTS):
        store.put(("ann",), str(n), {"text": fact})
    for fact, question in FACTS.items():
        assert fact not in shown_by_middleware(store, question, k=3)
        assert fact in shown_by_middleware(store, question, k=3, embeddings=model)


def test_where_do_i_live_shows_both_homes_with_their_dates(model):
    store = InMemoryStore()
    homes = {"Lives in Leeds": "2024-03-01", "Moved to Porto": "2026-02-22"}
    for n, (text, day) in enumerate((dict.fromkeys(FACTS, "2025-06-01") | homes).items()):
        store.put(("ann",), str(n), {"text": text, "updated_at": day})
    shown = shown_by_middleware(store, "Where do I live?", embeddings=model, now="2026-03-01")
    assert all(f'"{day}">\n{text}' in shown for text, day in homes.items())


async def test_the_block_finds_them_across_sessions(model):
    block = RecallMemoryBlock(embeddings=model, user_id="ann", k=3, timeout=60)
    for n, fact in enumerate(FACTS):
        await block.aput([ChatMessage(fact)], session_id=str(n))
    for fact, question in FACTS.items():
        assert fact in await block.aget([ChatMessage(question)], session_id="new")
