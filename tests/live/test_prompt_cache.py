"""The prompt cache of a real server, whose base URL (ending in /v1) is in CTX_LIVE_BASE_URL."""

import os

import pytest

BASE_URL = os.environ.get("CTX_LIVE_BASE_URL")
pytestmark = pytest.mark.skipif(not BASE_URL, reason="CTX_LIVE_BASE_URL is not set")


def reuse_through(route, **layout):
    from benchmarks.prompt_cache import measure, routes

    reuse = measure(routes(BASE_URL, os.environ.get("CTX_LIVE_MODEL", "local"))[route], **layout)
    assert reuse.static > 800
    return reuse


@pytest.mark.parametrize("route", ["LangChain, ChatOpenAI", "LlamaIndex, OpenAILike"])
def test_a_second_project_reads_the_static_part_from_the_cache(route):
    assert reuse_through(route).share >= 0.95


def test_with_the_facts_first_it_does_not():
    assert reuse_through("LangChain, ChatOpenAI", facts_first=True).share < 0.1
