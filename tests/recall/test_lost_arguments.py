"""A wrapper refuses a `filter` that its base would drop, however LangChain has wrapped that base."""

import pytest
from langchain_classic.retrievers import ContextualCompressionRetriever
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import ConfigurableField, RunnableBranch, RunnablePassthrough

from ctx_integrations.langchain import ContextCompressor, ContextRetriever

DOCUMENTS = [Document(f"{user}'s kiln", metadata={"user": user}) for user in ("ann", "bob")]
ANN = {"user": "ann"}
OTHER = {"configurable": {"which": "other"}}


class Unfiltered(BaseRetriever):
    def _get_relevant_documents(self, query, *, run_manager):
        return DOCUMENTS


class Compressing(ContextualCompressionRetriever):
    pass


def filtering():
    return ContextRetriever.from_documents(DOCUMENTS)


def either(default, other):
    return default.configurable_alternatives(ConfigurableField("which"), other=other)


BASES = {
    "the default": (either(Unfiltered(), Unfiltered()), None),
    "an alternative": (either(filtering(), Unfiltered()), OTHER),
    "an alternative that is made on demand": (either(filtering(), lambda: Unfiltered()), OTHER),
    "an alternative in a bound config": (either(filtering(), Unfiltered()).with_config(OTHER), None),
    "an alternative behind a retry": (
        either(filtering(), Unfiltered()).with_retry().with_config(OTHER),
        None,
    ),
    "a branch": (RunnableBranch((lambda query: False, filtering()), Unfiltered()), None),
    "a passthrough before the retriever": (RunnablePassthrough() | filtering(), None),
    "a subclass": (Compressing(base_retriever=Unfiltered(), base_compressor=ContextCompressor()), None),
}


@pytest.mark.parametrize("name", BASES)
async def test_a_filter_that_langchain_would_drop_raises(name):
    base, config = BASES[name]
    assert len(base.invoke("kiln", config, filter=ANN)) == 2, "LangChain no longer drops it"
    wrapper = ContextRetriever(base_retriever=base)
    assert len(wrapper.invoke("kiln", config)) == 2
    with pytest.raises(TypeError, match="filter would be lost"):
        wrapper.invoke("kiln", config, filter=ANN)
    with pytest.raises(TypeError, match="filter would be lost"):
        await wrapper.ainvoke("kiln", config, filter=ANN)


def test_an_alternative_that_takes_a_filter_gets_it():
    wrapper = ContextRetriever(base_retriever=either(Unfiltered(), filtering()))
    assert [document.page_content for document in wrapper.invoke("kiln", OTHER, filter=ANN)] == ["ann's kiln"]
