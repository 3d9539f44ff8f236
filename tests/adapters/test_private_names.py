"""Each private name of a framework that the adapters use. A failure here means that a release changed one."""

from inspect import signature

from langchain.chat_models import init_chat_model
from langchain_core.documents import Document
from langchain_core.language_models import FakeListChatModel
from langchain_core.retrievers import BaseRetriever
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.base.embeddings.base import BaseEmbedding
from llama_index.core.postprocessor import LongContextReorder
from llama_index.core.postprocessor.types import BaseNodePostprocessor
from llama_index.core.prompts import PromptTemplate
from llama_index.core.schema import QueryBundle, TextNode
from llama_index.core.storage.docstore import SimpleDocumentStore
from llama_index.core.storage.docstore.utils import json_to_doc

from ctx_integrations.langchain.private_names import (
    client_kind,
    generates_in_executor,
    model_chosen_by,
    takes_arguments,
)
from ctx_integrations.llamaindex.private_names import (
    embeds_texts_async,
    mapped_variables,
    postprocesses_async,
    stored_nodes,
)
from tests.support import clients
from tests.support.fakes import FakeChatModel
from tests.support.server import ModelServer

from . import models


def test_which_chat_models_have_an_async_client_and_what_they_call_themselves():
    with ModelServer() as server:
        gpt, claude = clients.chat_openai(server), clients.chat_anthropic(server)
        bedrock = [clients.chat_bedrock(server), clients.chat_bedrock_invoke(server)]
    assert generates_in_executor(FakeChatModel()) and generates_in_executor(
        FakeListChatModel(responses=["a"])
    )
    assert not generates_in_executor(gpt) and not generates_in_executor(object())
    assert [client_kind(model) for model in (gpt, claude, *bedrock, object())] == [
        "openai-chat",
        "anthropic-chat",
        "amazon_bedrock_converse_chat",
        "amazon_bedrock_chat",
        "",
    ]


def test_the_model_that_a_config_chooses():
    with ModelServer() as server:
        open_choice = init_chat_model(
            configurable_fields=("model",), api_key=clients.KEY, base_url=server.openai_url
        )
        assert (
            model_chosen_by({"configurable": {"model": "openai:gpt-5.6"}}, open_choice).model_name
            == "gpt-5.6"
        )
    assert model_chosen_by(None, FakeChatModel()) is None


async def test_which_llamaindex_models_have_an_async_client():
    assert {"_aget_text_embedding", "_aget_text_embeddings"} <= vars(BaseEmbedding).keys()
    assert "_apostprocess_nodes" in vars(BaseNodePostprocessor)
    embedding, reranker = models.AsyncEmbedding(), models.NodeReranker()
    assert embeds_texts_async(embedding) and not embeds_texts_async(models.SyncEmbedding())
    assert postprocesses_async(reranker) and not postprocesses_async(LongContextReorder())
    await embedding.aget_text_embedding_batch(["kiln"])
    await reranker.apostprocess_nodes([], QueryBundle("kiln"))
    assert embedding.calls == reranker.calls == ["async"]


def test_a_templates_mappings():
    template = PromptTemplate(
        "{text} {size}",
        template_var_mappings={"context_str": "text"},
        function_mappings={"size": lambda context_str: len(context_str)},
    )
    assert mapped_variables(template, {"context_str": "clay"}) == {"text": "clay", "size": 4}


def test_which_retrievers_are_given_a_calls_arguments():
    class Deaf(BaseRetriever):
        def _get_relevant_documents(self, query, *, run_manager):
            return []

    class Hearing(BaseRetriever):
        def _get_relevant_documents(self, query, *, run_manager, filter=None):
            return [Document(filter)]

    assert not takes_arguments(Deaf()) and Deaf().invoke("kiln", filter="ann") == []
    assert takes_arguments(Hearing()) and Hearing().invoke("kiln", filter="ann") == [Document("ann")]


def test_a_docstores_nodes_in_their_stored_form():
    docstore = SimpleDocumentStore(namespace="kiln")
    docstore.add_documents([TextNode(text="clay", id_="1")])
    assert {id: json_to_doc(node).text for id, node in stored_nodes(docstore).items()} == {"1": "clay"}


def test_the_method_that_makes_an_agents_last_request():
    assert list(signature(FunctionAgent._get_llm_response).parameters)[:3] == ["self", "ctx", "llm_input"]
