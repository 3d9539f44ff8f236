"""Inputs of each format, with one thing in each that a query can ask for."""

import json
import re

_MARKER = re.compile(r"\[… lines? (\d+)(?:-(\d+))? omitted(?:; [^\]]*)?\]")
_CITIES = ["Leeds", "Porto", "Graz", "Turku", "Lyon", "Gdańsk", "Bergen"]
_GOODS = ["tiles", "rope", "flour", "glass", "timber", "wool", "salt", "paper", "copper", "tea", "soap"]


def words(text):
    return len(text.split())


def settings():
    lines = [f"{_GOODS[n % 11]}.{_CITIES[n % 7].lower()}.limit{n} = {n * 3}" for n in range(400)]
    lines[211] = "mail.relay.port = 2525"
    return "\n".join(lines)


def passing_run():
    lines = [f"✓ case {n} passes ({n % 40} ms)" for n in range(3000)]
    lines[1500:1500] = ["✗ totals add up", "want 12", "got 11"]
    return "\n".join([*lines, "3000 passed, 1 not"])


def service_log():
    lines = [
        f"2026-03-01 10:{n // 60:02}:{n % 60:02} INFO worker-{n % 8} handled request {4000 + n}"
        for n in range(900)
    ]
    lines[700:704] = [
        "2026-03-01 10:11:40 ERROR deploy aborted: the volume is full",
        "java.io.IOException: no space left",
        "\tat store.Volume.write(Volume.java:88)",
        "\tat store.Release.unpack(Release.java:31)",
    ]
    return "\n".join(lines) + "\n"


def bins(count=300):
    rows = [
        {"id": f"bin-{n}", "goods": _GOODS[n % 11], "city": _CITIES[n % 7], "units": n % 17}
        for n in range(count)
    ]
    return {"count": count, "bins": rows}


def module():
    def method(name, body):
        return f'    def {name}(self, text):\n        """Handle one field."""\n{body}\n'

    parts = []
    for number, good in enumerate(_GOODS[:4]):
        parts.append(f"class {good.title()}Invoice(Base):\n    rate = {number}\n")
        for city in range(10):
            parts.append(
                method(f"ship_{good}_{city}", f"        total = len(text) * {city}\n        return total")
            )
    parts[25] = PARSE_DUE_DATE + "\n"
    return "import os\n\n\n" + "\n".join(parts)


PARSE_DUE_DATE = """    @staticmethod
    def parse_due_date(text):
        day, month, year = text.split("/")

        if not year:
            raise ValueError(text)
        return int(year), int(month), int(day)"""


def rows(count=2000):
    return [["sku", "goods", "city", "units"]] + [
        [f"K{n:04}", _GOODS[n % 11], _CITIES[n % 7], str(n % 23)] for n in range(count)
    ]


def csv_table(delimiter=","):
    return "".join(delimiter.join(row) + "\n" for row in rows())


def markdown_table():
    header, *body = (f"| {' | '.join(row)} |" for row in rows())
    return "\n".join([header, "|---|---|---|--:|", *body])


def diff():
    def file(name, new):
        return (
            f"diff --git a/{name} b/{name}\nindex 1a2b3c4..5d6e7f8 100644\n--- a/{name}\n+++ b/{name}\n"
            f"@@ -3,3 +3,3 @@ def setup():\n     start()\n-    size = 1\n+    size = 2\n"
            f"@@ -40,3 +40,3 @@ def connect():\n     start()\n-    wait = 1\n+    {new}\n"
        )

    return "".join(
        file(f"pkg/mod{n}.py", "keepalive = True" if n == 31 else f"wait = {n}") for n in range(60)
    )


def article():
    sections = [
        f"## {city} depot\n\nThe depot stores {_GOODS[n]} for the region. It opened in {1950 + n}. "
        f"Lorries use the {_GOODS[n + 3]} gate. The canteen seats {20 + n} people."
        for n, city in enumerate(_CITIES)
    ]
    return "# Depots\n\n" + "\n\n".join(sections) + "\n"


def chinese():
    return (
        "".join(f"第{n}号仓库周日不发货。" for n in range(150))
        + "退款需要三个工作日。"
        + "包裹每天上午装车。" * 50
    )


# The text, a query, and what must then be readable.
BY_KIND = {
    "prose": (article(), "when did the Turku depot open", "It opened in 1953."),
    "log": (service_log(), "which worker handled request 4471", "worker-7 handled request 4471"),
    "json": (json.dumps(bins(), indent=2), "bin-217", '"id":"bin-217","goods":"copper"'),
    "code": (module(), "parse due date", "return int(year), int(month), int(day)"),
    "table": (csv_table(), "units of K1234", "K1234,flour,Graz,15"),
    "diff": (diff(), "keepalive", "+    keepalive = True"),
}


def restored(output, original):
    """The output with each marked gap filled in from the original."""
    lines = original.removesuffix("\n").split("\n")
    filled = []
    for line in output.split("\n"):
        if marker := _MARKER.fullmatch(line):
            assert int(marker[1]) == len(filled) + 1
            filled += lines[int(marker[1]) - 1 : int(marker[2] or marker[1])]
        elif not line.endswith("omitted elsewhere]"):
            filled.append(line)
    return "\n".join(filled)
