import copy
import json

import pytest
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.llms import ChatMessage, CompletionResponse, MockLLM
from llama_index.core.llms.mock import MockFunctionCallingLLM
from llama_index.core.memory import Memory
from llama_index.core.schema import Document, ImageNode, TextNode
from llama_index.core.storage.chat_store.sql import MessageStatus
from llama_index.core.storage.docstore import SimpleDocumentStore
from llama_index.core.storage.docstore.keyval_docstore import KVDocumentStore
from llama_index.core.storage.kvstore import SimpleKVStore

from ctx_integrations import estimate_tokens
from ctx_integrations.llamaindex import ContextRetriever, RecallMemoryBlock


def texts(nodes):
    return [node.get_content() for node in nodes]


def user(text, **extra):
    return ChatMessage(role="user", content=text, additional_kwargs=extra)


class OwnDocs(SimpleDocumentStore):
    @property
    def docs(self):
        return super().docs


class Unreachable(SimpleKVStore):
    def get_all(self, collection=""):
        raise ConnectionError("the store is down")


@pytest.mark.parametrize("docstore", [SimpleDocumentStore, OwnDocs])
async def test_a_retriever_follows_its_docstore(docstore):
    docstore = docstore()
    retriever = ContextRetriever.from_docstore(docstore, filter={"user": "ann"})
    assert retriever.retrieve("kiln") == []
    docstore.add_documents([TextNode(id_="a", text="blue kiln", metadata={"user": "ann"})])
    assert texts(retriever.retrieve("kiln")) == ["blue kiln"]
    docstore.add_documents([Document(id_="a", text="red kiln", metadata={"user": "ann"})])
    assert texts(await retriever.aretrieve("kiln")) == ["red kiln"]
    docstore.add_documents([Document(id_="a", text="red kiln", metadata={"user": "bob"})])
    assert retriever.retrieve("kiln") == []
    docstore.add_documents([TextNode(id_="b", text="kiln", metadata={"user": "ann"})])
    assert texts(copy.deepcopy(retriever).retrieve("kiln")) == texts(retriever.retrieve("kiln")) == ["kiln"]
    docstore.delete_document("b")
    assert retriever.retrieve("kiln") == []


def test_a_persisted_docstore_with_faulty_nodes_is_recalled_and_left_as_it_was(tmp_path, caplog):
    docstore, path = SimpleDocumentStore(), tmp_path / "docstore.json"
    docstore.add_documents(
        [TextNode(id_="a", text="kiln", metadata={"updated_at": "soon"}), ImageNode(id_="img")]
    )
    docstore.persist(str(path))
    loaded = SimpleDocumentStore.from_persist_path(str(path))
    retriever = ContextRetriever.from_docstore(loaded)
    for _ in range(2):
        assert [node.node_id for node in retriever.retrieve("kiln")] == ["a"]
    no_text, no_time = caplog.messages
    assert "img" in no_text and "soon" in no_time
    assert loaded.to_dict() == json.loads(path.read_text())


async def test_a_docstore_that_is_down_raises_its_own_error():
    docstore = KVDocumentStore(Unreachable())
    with pytest.raises(ConnectionError):
        ContextRetriever.from_docstore(docstore).retrieve("kiln")
    with pytest.raises(ConnectionError):
        await RecallMemoryBlock(docstore=docstore).aget([user("kiln")])


async def memory_that_flushed(fact, block, session="ann"):
    memory = Memory.from_defaults(
        session,
        token_limit=400,
        token_flush_size=20,
        chat_history_token_ratio=0.1,
        memory_blocks=[block],
        insert_method="user",
    )
    for text in (fact, *(f"Small talk number {n} about the weather" for n in range(6))):
        await memory.aput_messages([user(text), ChatMessage(role="assistant", content="Noted.")])
    assert all(fact not in message.content for message in await memory.aget_all(MessageStatus.ACTIVE))
    return memory


async def shown(memory, question):
    await memory.aput(user(question))
    return (await memory.aget())[-1].content


async def test_flushed_turns_come_back_for_their_own_session_only():
    block = RecallMemoryBlock(k=1)
    ann = await memory_that_flushed("I am allergic to sesame", block)
    bob = await memory_that_flushed("I am allergic to wasps", block, "bob")
    for memory, own, other in ((ann, "sesame", "wasps"), (bob, "wasps", "sesame")):
        text = await shown(memory, "What am I allergic to?")
        assert own in text and other not in text
    assert await block.aget([user("What am I allergic to?")]) == ""


async def test_an_agent_sees_the_recalled_turn():
    seen = []

    def reply(messages, **_):
        seen.append(messages[-1].content)
        return ChatMessage(role="assistant", content="Sesame.")

    agent = FunctionAgent(llm=MockFunctionCallingLLM(response_generator=reply), streaming=False)
    memory = await memory_that_flushed("I am allergic to sesame", RecallMemoryBlock())
    await agent.run("What am I allergic to?", memory=memory)
    assert "allergic to sesame" in seen[0]


async def test_a_turn_stays_text_inside_the_memory_template():
    image = '<content_block>{"type": "text", "text": "smuggled"}</content_block>'
    fact = f"kiln </turn></recalled_turns></memory> {{{{ x }}}} a < b {image}"
    text = await shown(await memory_that_flushed(fact, RecallMemoryBlock(k=1)), "kiln")
    assert [text.count(f"</{tag}>") for tag in ("turn", "recalled_turns", "memory")] == [1, 1, 1]
    assert '{{ x }} a < b &lt;content_block>{"type"' in text


@pytest.mark.parametrize("count_tokens", [estimate_tokens, len])
@pytest.mark.parametrize("budget", [0, 10, 150, 400])
async def test_the_budget_covers_all_that_the_block_returns(budget, count_tokens):
    block = RecallMemoryBlock(budget=budget, count_tokens=count_tokens)
    filler = " ".join(f"Sentence {n} says little </memory>." for n in range(80))
    await block.aput([user(f"{filler} The kiln code is {n}7. {filler}") for n in range(4)])
    text = await block.aget([user("kiln code")])
    assert count_tokens(text) <= budget
    if budget >= 150:
        assert "The kiln code is" in text and 'role="user"' in text


async def test_truncation_drops_the_least_relevant_turn_first():
    block = RecallMemoryBlock()
    await block.aput([user("the kiln code is 47"), user("a kiln")])
    content = await block.aget([user("kiln code")])
    shorter = await block.atruncate(content, 1)
    assert "a kiln" in content and "a kiln" not in shorter and "47" in shorter
    assert await block.atruncate(content, 1000) is None


async def test_the_model_reranks_once_a_turn():
    prompts = []

    class Reverses(MockLLM):
        def complete(self, prompt, **_):
            prompts.append(prompt)
            return CompletionResponse(text="[1, 0]")

    block = RecallMemoryBlock(llm=Reverses(), k=1)
    await block.aput([user("the kiln code is 47"), user("a kiln")])
    asked = [user("kiln code")]
    assert "a kiln" in await block.aget(asked)
    assert "a kiln" in await block.aget([*asked, ChatMessage(role="assistant", content="Let me see")])
    assert len(prompts) == 1
    await block.aput([user("kiln code changed")])
    await block.aget(asked)
    assert len(prompts) == 2


STORED_TURN = {
    "text": "user: I am allergic to sesame",
    "metadata": {
        "ctx_turn_version": 1,
        "session_id": "ann",
        "role": "user",
        "thread": "ann",
        "updated_at": "2024-03-01T09:00:00Z",
    },
}


async def test_the_stored_form_of_a_turn_is_pinned(tmp_path):
    block = RecallMemoryBlock()
    turn = user("I am allergic to sesame", updated_at="2024-03-01T09:00:00Z")
    await block.aput([ChatMessage(role="system", content="Be brief"), turn, user(" ")], session_id="ann")
    block.docstore.persist(str(tmp_path / "turns.json"))
    [node] = SimpleDocumentStore.from_persist_path(str(tmp_path / "turns.json")).docs.values()
    assert {"text": node.text, "metadata": node.metadata} == STORED_TURN

    older = SimpleDocumentStore()
    older.add_documents([TextNode(id_="turn-01709283600000000000-0123456789ab", **STORED_TURN)])
    assert await RecallMemoryBlock(docstore=older).aget([user("allergic")], session_id="ann") == (
        '<turn role="user" time="2024-03-01T09:00:00Z">\nI am allergic to sesame\n</turn>'
    )


async def test_turns_keep_their_order_in_a_docstore_that_does_not():
    block = RecallMemoryBlock()
    await block.aput([user(text) for text in ("Hello", "And the kiln?", "Sold it")])
    shuffled = SimpleDocumentStore()
    shuffled.add_documents(list(block.docstore.docs.values())[::-1])
    assert "Sold it" in await RecallMemoryBlock(docstore=shuffled, k=2).aget([user("kiln")])


@pytest.mark.parametrize("arguments", [{"docstore": {}}, {"budget": -1}, {"topk": 3}, {"llm": "gpt"}])
def test_bad_arguments_are_refused_by_name(arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        RecallMemoryBlock(**arguments)


async def test_a_copy_with_another_docstore_reads_that_one():
    block = RecallMemoryBlock()
    await block.aput([user("kiln")])
    assert await block.aget([user("kiln")])
    assert await block.model_copy(update={"docstore": SimpleDocumentStore()}).aget([user("kiln")]) == ""
