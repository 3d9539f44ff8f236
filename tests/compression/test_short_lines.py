"""Where lines are too many and are joined, each still stands under its own headers."""

import random
import re

import numpy as np
import pytest

from ctx_integrations import compress
from ctx_integrations.compression import region
from ctx_integrations.compression.formats.log_layout import split_at_headings

# The headers of each level, and the lines under the last. `{}` is the number of the last header.
LAYOUTS = {
    "diff": (["--- f{}\n+++ f", "@@ -{} +1 @@"], "-o{0}\n+n{0}"),
    "commits": (["commit abcdef{}", "diff --git f{}", "@@ -{} +1 @@"], " c{0}\n-o{0}\n+n{0}"),
    "steps": (["$ make {}"], "INFO o{}"),
    "sections": (["[s{}]"], "k=o{}"),
    "grep": (["a/f{}.py"], "7:o{}"),
    "yaml": (["s{}:", "  t{}:"], "    k: o{}"),
    "code": (["class C{}:", "  def f{}():"], "    x = o{}"),
}
KINDS = {"diff": "diff", "commits": "diff", "code": "code"}


@pytest.fixture(autouse=True)
def few_units_are_many(monkeypatch):
    monkeypatch.setattr(region, "_MANY_UNITS", 300)


def document(layout, sizes, chance):
    """The text, and by each header's number those of the headers above it and its own."""
    headers, body = LAYOUTS[layout]
    lines, paths = [], {}

    def add(level, above):
        number = len(paths) + 1
        paths[number] = path = [*above, number]
        lines.append(headers[level].format(number))
        if level + 1 == len(headers):
            lines.extend([body.format(number)] * chance.choice(sizes))
        for _ in range(chance.choice([1, 2, 12]) * (level + 1 < len(headers))):
            add(level + 1, path)

    while len(lines) < 6000:
        add(0, [])
    return "\n".join(lines) + "\n", paths


@pytest.mark.parametrize("sizes", [[1], [1, 2, 9, 40], [1, 700]])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_line_stands_under_its_own_headers(layout, sizes):
    chance = random.Random(0)
    text, paths = document(layout, sizes, chance)
    headers = [re.escape(header.split("\n")[0]).replace(r"\{\}", r"(\d+)") for header in LAYOUTS[layout][0]]
    for budget in (150, 300, 700):
        wanted = chance.sample(re.findall(r"o\d+", text), 3)
        kept = compress(text, " ".join(wanted), budget=budget, kind=KINDS.get(layout, "log")).text
        assert set(wanted) & set(re.findall(r"o\d+", kept))
        assert kept.count("\n-o") == kept.count("\n+n")
        above = []
        for line in kept.split("\n"):
            for level, header in enumerate(headers):
                if found := re.fullmatch(header, line):
                    above[level:] = [int(found[1])]
            if found := re.search(r"\b[on](\d+)$", line):
                assert above == paths[int(found[1])], kept


@pytest.mark.parametrize("prefix", ["", "2026-03-01T10:42:07.1234567Z ", "web-1  | "])
@pytest.mark.parametrize(
    "heading",
    [
        "commit abcdef1",
        "=== FAILURES ===",
        "___ test_kiln ___",
        "$ make",
        "##[group]Build",
        "Step 2/9 : RUN make",
        "> Task :test",
        "[Pipeline] { (Build)",
        "==> kiln <==",
        "docs/old:",
        "[server]",
        "kiln.py",
    ],
)
def test_each_kind_of_heading_splits_the_joined_lines_that_it_is_among(prefix, heading):
    text = f"one\ntwo\n{prefix}{heading}\nthree\n"
    assert split_at_headings(text, np.array([0])).tolist() == [0, len("one\ntwo\n")]
