import gc
import os
import subprocess
import sys
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from ctx_integrations import Passage, compress, pack
from ctx_integrations.compression.region import Region
from ctx_integrations.limits import MAX_JSON_DEPTH

from . import samples

ROOT = Path(__file__).parents[2]

# A quadratic step on a quarter of a million characters would take minutes, and the cap ends it.
_CAPS = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (120, 120))
from ctx_integrations import *
"""


def run(program, **environment):
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", **environment}
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=ROOT, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")
def test_input_past_a_limit_is_refused_under_a_cap():
    program = """
for text, query in [("x" * 100_000_001, ""), ("x", "q" * 1_000_001), ("[" * 10**6 + "]" * 10**6, "")]:
    try:
        compress(text, query, budget=10)
    except ValueError as error:
        print(str(error).split("; ")[1])
"""
    assert run(_CAPS + program).splitlines() == [
        f"the limit is {limit}" for limit in ("100,000,000", "1,000,000", 200)
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")
def test_degenerate_input_finishes_under_a_cap():
    program = r"""
done = 0
for piece in ["a", "[", " ", "\ud800", "\0", '{"a":', "\u0301\u0316",
              "aA1", "a.", "\x1b[", '"', "\\", "|-", "a,", "退"]:
    text = piece * (250_000 // len(piece))
    for kind in (None, "log", "code", "table", "diff"):
        done += compress(text, "a why", budget=40, count_tokens=len, kind=kind).tokens_after <= 40
    done += compress("Some words. " * 50, text[:100_000], budget=40).tokens_after <= 40
print(done)
"""
    assert run(_CAPS + program) == "90\n"


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")
@pytest.mark.parametrize("line", ["7 8", "(7)\n", "<table>", '{"a":'])
def test_lines_that_only_seem_to_open_a_block_are_not_read_again_from_each(line):
    count = 140_000 // (line.count("\n") + 1)  # just too few lines to be read in sections
    program = f"""
text = "The kiln is hot.\\n\\n" + {line + chr(10)!r} * {count} + "</table>" * {count} + " and so on"
print(compress(text, "kiln", budget=20, kind="prose").text)
"""
    assert run(_CAPS + program).startswith("The kiln is hot.")


@pytest.mark.parametrize("value", ["1if hot else 2", "2or 1.5and 2", "[0x1for _ in ()]", "3inch", r"'\d'"])
def test_code_that_python_would_warn_about_is_read_silently(value, recwarn):
    code = "".join(f"def {name}(hot):\n    return {value}\n\n\n" for name in ("oven", "kiln", "stove") * 9)
    assert f"def kiln(hot):\n    return {value}" in compress(code, "kiln", budget=60, kind="code").text
    assert not recwarn.list


def test_json_at_the_nesting_limit_is_cut_and_past_it_does_not_fail_a_pack():
    def nested(depth):
        return "[" * depth + ",".join(map(str, range(900))) + "]" * depth

    assert ",777," in compress(nested(MAX_JSON_DEPTH), "777", budget=400).text
    packed = pack([Passage(nested(MAX_JSON_DEPTH + 1)), Passage("The kiln is hot.")], "kiln", budget=30)
    assert packed.passages[-1].text == "The kiln is hot."


def test_the_question_at_either_end_of_a_huge_query_counts():
    pasted = " ".join(f"w{n}x" for n in range(15_000))
    for query in (f"keepalive {pasted}", f"{pasted} keepalive"):
        assert "keepalive" in compress(samples.diff(), query, budget=140).text


@pytest.mark.parametrize("kind", samples.BY_KIND)
@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text,
        lambda text: unicodedata.normalize("NFD", text),
        lambda text: "\n" + text + "\n\n",
    ],
    ids=["crlf", "cr", "bom", "decomposed", "blank lines"],
)
def test_the_same_content_saved_another_way_keeps_the_evidence(kind, save):
    text, query, evidence = samples.BY_KIND[kind]
    result = compress(save(text), query, budget=140)
    assert result.kind == kind and evidence in result.text


@pytest.mark.parametrize("kind", samples.BY_KIND)
def test_a_call_frees_its_regions_without_the_garbage_collector(kind):
    def regions():
        return sum(issubclass(type(thing), Region) for thing in gc.get_objects())

    text, query, _ = samples.BY_KIND[kind]
    gc.disable()
    try:
        before = regions()
        compress(text, query, budget=140)
        assert regions() == before
    finally:
        gc.enable()


def outputs():
    return [
        compress(text, asked, budget=200).text
        for text, query, _ in samples.BY_KIND.values()
        for asked in (query, "")
    ]


def test_output_is_the_same_under_any_hash_seed_locale_and_zone():
    program = "from tests.compression.test_robustness import outputs; print(ascii(outputs()))"
    for seed, locale, zone in (("1", "C", "Asia/Tokyo"), ("2", "tr_TR.UTF-8", "America/Lima")):
        assert run(program, PYTHONHASHSEED=seed, LC_ALL=locale, TZ=zone) == ascii(outputs()) + "\n"


def test_sixteen_threads_give_the_same_output():
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(lambda _: outputs(), range(16))) == [outputs()] * 16
