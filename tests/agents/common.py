import json
import re

LOG = "".join(
    f"2026-03-01 10:{n // 60:02}:{n % 60:02} INFO worker-{n % 7} handled request {4000 + n} in {n % 90} ms\n"
    for n in range(900)
)
BINS = {
    "count": 300,
    "bins": [{"name": f"bin-{n}", "weight": n + 0.5, "aisle": f"A{n % 9}"} for n in range(300)],
}
BINS_JSON = json.dumps(BINS, indent=2)


def id_in(result):
    return re.search(r'reopen_output\(id="(\w+)"\)', result.rpartition("\n")[2])[1]


def body(result):
    return result.rpartition("\n")[0]


def next_offset(page):
    found = re.search(r"offset=(\d+)", page.rpartition("\n")[2])
    return found and int(found[1])


def log_lines(first, last):
    return "".join(LOG.splitlines(keepends=True)[first - 1 : last])
