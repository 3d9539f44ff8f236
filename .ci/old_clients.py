"""A pytest plug-in for the runs on lower bounds: it skips the tests that need a newer provider's client.

Those clients demand a newer langchain-core than we do, so they cannot be installed there.
"""

import re
import sys
from importlib.util import find_spec
from inspect import signature
from types import ModuleType

import pytest
from langchain.agents.middleware import AgentMiddleware
from langchain_core.load import loads

# A pattern for the tests' ids, and why they cannot pass.
SKIPPED = {
    r"prompts/.*\[.*chat_openai_responses|openai_writes\[.*-True": "old langchain-openai drops these markers",
    r"ttl_never_rises_beside.*chat_anthropic": "old langchain-anthropic's middleware writes fewer markers",
    r"chat_bedrock_gets_its_marker": "old ChatBedrock joins the system blocks, and so drops their markers",
    r"counts_come_back\[a?sync-chat_bedrock": "old langchain-aws leaves cached tokens out of its count",
    r"test_pickles.py::test_templates": "an older pydantic cannot open the objects of a newer one",
}
if "allowed_objects" not in signature(loads).parameters:
    SKIPPED["pickle_and_serialisation"] = "this langchain-core cannot be told which classes to load"


class BedrockPromptCachingMiddleware(AgentMiddleware):
    """Lets a module that imports it be collected. A test that gives it to an agent is skipped."""

    def __init__(self, **_: object) -> None: ...

    @property
    def name(self) -> str:
        pytest.skip("old langchain-aws has no caching middleware")


if find_spec("langchain_aws.middleware") is None:
    stand_in = sys.modules["langchain_aws.middleware"] = ModuleType("langchain_aws.middleware")
    vars(stand_in).update(BedrockPromptCachingMiddleware=BedrockPromptCachingMiddleware)


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    for item in items:
        for pattern, reason in SKIPPED.items():
            if re.search(pattern, item.nodeid):
                item.add_marker(pytest.mark.skip(reason=reason))
