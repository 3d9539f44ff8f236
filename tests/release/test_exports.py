"""The adapters' public names, which are frozen once released, and what each needs installed."""

import subprocess
import sys

import pytest

from ctx_integrations import langchain, llamaindex
from ctx_integrations.langchain import middleware


def run_without(modules, code):
    blocking = f"import sys; sys.modules.update(dict.fromkeys({modules!r}))\n"
    return subprocess.run([sys.executable, "-c", blocking + code], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("adapter", "names"),
    [
        (
            langchain,
            "ContextCompressor ContextRetriever build_prompt_template cut_totals fit_messages memory_tools "
            "query_from",
        ),
        (middleware, "CallContextMiddleware HistoryMiddleware RecallMiddleware ToolOutputMiddleware"),
        (
            llamaindex,
            "ContextPostprocessor ContextRetriever HistoryAgent RecallMemoryBlock build_chat_templates "
            "build_prompt_template build_prompt_templates compress_tools cut_totals fit_messages "
            "memory_tools query_from",
        ),
    ],
)
def test_the_exports(adapter, names):
    assert adapter.__all__ == names.split()
    assert all(callable(getattr(adapter, name)) for name in adapter.__all__)


@pytest.mark.parametrize(
    ("extra", "module"), [("langchain", "langchain_core"), ("llamaindex", "llama_index")]
)
def test_a_missing_framework_names_the_extra(extra, module):
    last_line = run_without([module], f"import ctx_integrations.{extra}").stderr.splitlines()[-1]
    assert last_line.startswith("ImportError") and f"ctx-integrations[{extra}]" in last_line


@pytest.mark.parametrize(
    ("adapter", "others"),
    [
        ("langchain", ["llama_index", "langchain", "langgraph", "langchain_classic"]),
        ("llamaindex", ["langchain_core", "langchain", "langgraph"]),
    ],
)
def test_an_adapter_needs_its_own_extra_alone(adapter, others):
    done = run_without(others, f"from ctx_integrations.{adapter} import *")
    assert done.returncode == 0, done.stderr
