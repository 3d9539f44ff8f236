"""Memory and growth of `compress` in every format, on ordinary and on hostile text. It needs Linux.

python benchmarks/bounds.py [--megabytes 10] [SHAPE ...]

Each shape runs at a hundredth, a tenth and all of that size, in a child with caps on memory and time.
Memory is the peak of the whole child: the interpreter and the text count too. A size is in UTF-8 bytes.
"""

import argparse
import gc
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from ctx_integrations import compress

BASE_BYTES, MAX_MEMORY_FACTOR, MAX_GROWTH = 100e6, 12, 13
# The caps are loose, so that a near miss still gives its figure. Address space is more than what is in use.
CAP_FACTOR, CAP_BASE_BYTES, CAP_SECONDS_PER_MEGABYTE = 3, 500e6, 30
# A short run is repeated for this long, and its median counts.
MIN_SECONDS = 1.0
# Numbers of one width keep the units of a large text as long as those of a small one.
FIRST_NUMBER = 10_000_000
# One unit matches; nothing does, which asks for an overview; all units match, and hardly one fits.
CALLS = (("order 10000471", 512), ("why did it fail", 512), ("largest depot 7 a", 40))


class Shape(NamedTuple):
    """`unit` is repeated, with a rising number for each %d."""

    unit: str
    head: str = ""
    tail: str = ""


SHAPES = {
    "prose": Shape("Depot %d\nThe depot opened in 1987. Order %d left it on time.\n\n"),
    "prose-tiny": Shape("Go. "),
    "prose-one-line": Shape("order %d of the depot "),
    "prose-one-word": Shape("a"),
    "prose-chinese": Shape("仓库%d已经开门。订单准时发出。\n\n"),
    "prose-one-emoji": Shape("The depot opened in 1987. Order %d left it on time.\n\n", "🙂 "),
    "markdown": Shape("## Depot %d\n\n- order %d\n- gate\n\n| part | units |\n|---|---|\n| bolt | 7 |\n\n"),
    "markdown-table": Shape("| %d | 7 |\n", "# Orders\n\nAll of them.\n\n| order | depot |\n|---|---|\n"),
    "markdown-deep": Shape("".join(f"{'  ' * depth}- a\n" for depth in range(12)), "# Orders\n\n"),
    "markdown-numbers": Shape("%d\n", "# Orders\n\n```\nlist\n```\n\n"),
    "lines-tiny": Shape("a\n"),
    "lines-blank": Shape("\n", "order\n", "depot"),
    "lines-indented": Shape("o%d:\n a: 7\n b:\n  c: 1\n"),
    "log": Shape("2026-03-01 10:42:07 INFO order %d left the depot\n"),
    "log-short": Shape("10:42:07 ERROR %d\n"),
    "log-coloured": Shape("\x1b[32m10:42:07 INFO\x1b[0m заказ %d left the depot\r\n"),
    "code": Shape("def order_%d(depot):\n    total = depot.count * 7\n    return total\n\n\n"),
    "code-tiny": Shape("def a():\n b\n"),
    "diff": Shape("--- a/f%d.py\n+++ b/f%d.py\n@@ -1 +1 @@\n-order = %d\n+order = 7\n"),
    "diff-tiny": Shape("-a\n+b\n", "--- a/f\n+++ b/f\n@@ -1,9999999 +1,9999999 @@\n"),
    "table": Shape('%d,"the depot at the north gate",7.25\n', "order,depot,total\n"),
    "table-short": Shape("%d,7,21.5\n", "order,depot,total\n"),
    "table-tiny": Shape('1,"7"\n', "order,depot\n"),
    "table-wide": Shape("%d" + ",7" * 300 + "\n", "order" + ",depot" * 300 + "\n"),
    "table-drawn": Shape("│ %d │ ö │\n├───┼───┤\n", "┌───┬───┐\n│ order │ depot │\n├───┼───┤\n"),
    "json": Shape('{"order": %d, "depot": "north gate", "total": 7},', "[", "0]"),
    "json-numbers": Shape("7,", "[", "0]"),
    "json-lines": Shape('{"a":7}\n'),
    "json-deep": Shape("[" * 190 + '"' + "a " * 400 + '"' + "]" * 190 + ",", "[", "0]"),
    "json-string": Shape(r"order %d \u00e9\n", '{"log": "', '"}'),
    "xml": Shape("<order><id>%d</id><depot>The depot at the north gate</depot></order>\n", "<all>", "</all>"),
    "xml-dense": Shape("<a/>", "<all>", "</all>"),
    "xml-deep": Shape("<n>" * 190 + "7" + "</n>" * 190, "<all>", "</all>"),
    "html": Shape('<h2 class="name">Depot %d</h2><p>Order <b>%d</b> left the depot on time.</p>\n', "<html>"),
    "html-dense": Shape("<b>a</b> ", "<html>"),
    "html-deep": Shape("<div><ul><li>a", "<html>"),
    "html-table": Shape("<tr><td>%d</td><td>7</td></tr>", "<table><tr><th>order<th>depot"),
    "html-one-row": Shape("<td>a", "<table><tr>"),
    "html-one-cell": Shape("<b>a</b> ", "<table><tr><td>"),
    "html-spans": Shape("<tr><td colspan=50 rowspan=50>" + "depot " * 20 + "<td>7", "<table>"),
}


def text_of(shape: Shape, size: int) -> str:
    """Built in blocks, so that building takes less memory than what is measured."""

    def unit(number: int) -> str:
        return shape.unit.replace("%d", str(number))

    count = (size - len((shape.head + shape.tail).encode())) // len(unit(FIRST_NUMBER).encode())
    if "%d" not in shape.unit:
        return "".join([shape.head, shape.unit * count, shape.tail])
    numbers = range(FIRST_NUMBER, FIRST_NUMBER + count)
    blocks = ("".join(map(unit, numbers[start : start + 1000])) for start in range(0, len(numbers), 1000))
    return "".join([shape.head, *blocks, shape.tail])


def allowed_bytes(size: int) -> float:
    return BASE_BYTES + MAX_MEMORY_FACTOR * size


def measure(shape: Shape, size: int) -> tuple[float, int]:
    """In the child: the CPU seconds of a mean call, and the peak bytes."""
    for limit, cap in (
        (resource.RLIMIT_AS, CAP_BASE_BYTES + CAP_FACTOR * allowed_bytes(size)),
        (resource.RLIMIT_CPU, CAP_SECONDS_PER_MEGABYTE * (1 + size / 1e6)),
        (resource.RLIMIT_CORE, 0),
    ):
        resource.setrlimit(limit, (int(cap), int(cap)))
    compress(text_of(shape, 5000), "order", budget=40)
    text, rounds = text_of(shape, size), list[float]()
    while sum(rounds) < MIN_SECONDS:
        rounds.append(sum(seconds_of(text, query, budget) for query, budget in CALLS))
    return median(rounds) / len(CALLS), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def seconds_of(text: str, query: str, budget: int) -> float:
    gc.collect()  # The bound is on one call, so none pays for the garbage of another.
    start = time.process_time()
    compress(text, query, budget=budget)
    return time.process_time() - start


def report(name: str, sizes: list[int]) -> bool:
    """Prints the shape's row, and says whether it is within the bounds."""
    seconds, shares = [], []
    for size in sizes:
        try:
            with ProcessPoolExecutor(1) as child:
                taken, peak = child.submit(measure, SHAPES[name], size).result()
        except (MemoryError, BrokenProcessPool):
            print(f"| {name} | ran into a cap at {size / 1e6:g} MB | | | | FAILS |", flush=True)
            return False
        seconds.append(taken)
        shares.append(peak / allowed_bytes(size))
    growth = [large / small for small, large in pairwise(seconds)]
    holds = max(shares) <= 1 and max(growth, default=0) <= MAX_GROWTH
    factors = ", ".join(f"{factor:.1f}" for factor in growth)
    figures = f"{seconds[-1]:.2f} | {factors} | {peak / 1e6:,.0f} | {max(shares):.0%}"
    print(f"| {name} | {figures} | {'holds' if holds else 'FAILS'} |", flush=True)
    return holds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", help=f"of: {', '.join(SHAPES)}")
    parser.add_argument("--megabytes", type=float, default=10, help="the largest size; the limit is 100")
    parser.add_argument("--steps", type=int, default=2, help="how many tenfold steps lead up to it")
    options = parser.parse_args()
    if unknown := set(options.shapes) - SHAPES.keys():
        parser.error(f"no shape is called {', '.join(sorted(unknown))}")
    sizes = [int(options.megabytes * 1e6 / 10**step) for step in range(options.steps, -1, -1)]
    print(
        "| Shape | Seconds a call | Growth | Peak MB | Of the memory allowed | Bounds |\n" + "|---" * 6 + "|"
    )
    if failed := [name for name in options.shapes or SHAPES if not report(name, sizes)]:
        sys.exit(f"Past the bounds: {', '.join(failed)}")


if __name__ == "__main__":
    main()
