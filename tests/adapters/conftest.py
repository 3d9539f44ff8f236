import pytest

from .hosts import LangChain, LlamaIndex


@pytest.fixture(
    params=[LangChain(False), LangChain(True), LlamaIndex(False), LlamaIndex(True)],
    ids=["langchain", "langchain-async", "llamaindex", "llamaindex-async"],
)
def host(request):
    return request.param


@pytest.fixture(params=[LangChain(False), LlamaIndex(False)], ids=["langchain", "llamaindex"])
def framework(request):
    """For what does not depend on sync or async."""
    return request.param
