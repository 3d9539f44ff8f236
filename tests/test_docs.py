"""Runs every ```python block of the README and the manual, and follows their links.

A page's blocks run in order in one namespace, in an empty folder, with no key and nothing defined for them.
A block that needs a download is fenced as ```py.
"""

import ast
import asyncio
import inspect
import os
import re
import sys
import textwrap
from pathlib import Path
from types import ModuleType

import pytest
from llama_index.core import Settings

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!\w+:)([^)#\s]*)(?:#([^)\s]+))?\)")


def python_blocks(page):
    """Each padded to its line in the page, so that a traceback points there."""
    text = page.read_text(encoding="utf-8")
    return [
        "\n" * text.count("\n", 0, block.start(3)) + textwrap.dedent(block[3])
        for block in BLOCK.finditer(text)
        if block[2] == "python"
    ]


def run(page, namespace):
    for block in python_blocks(page):
        code = compile(block, str(page), "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
        if inspect.iscoroutine(result := eval(code, namespace)):
            asyncio.run(result)


def prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.fixture
def namespace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.endswith("_API_KEY")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(Settings, "__dict__", dict(vars(Settings)))
    # Dataclasses and pydantic look a class's module up by name.
    module = ModuleType("page")
    monkeypatch.setitem(sys.modules, "page", module)
    return vars(module)


@pytest.mark.allow_hosts(["127.0.0.1"])
@pytest.mark.parametrize("page", list(filter(python_blocks, PAGES)), ids=lambda page: page.name)
def test_the_code_runs(page, namespace):
    run(page, namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_block_is_missed(page):
    assert "```python" not in prose(page)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for path, anchor in LINK.findall(prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_a_failing_block_fails_at_its_line(tmp_path, namespace):
    page = tmp_path / "page.md"
    page.write_text(
        "```python\nimport asyncio\n```\n```py\n?\n```\n```python\n1 / await asyncio.sleep(0, 0)\n```\n"
    )
    with pytest.raises(ZeroDivisionError) as caught:
        run(page, namespace)
    assert caught.traceback[-1].lineno + 1 == 8
