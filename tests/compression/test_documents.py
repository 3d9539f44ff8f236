"""Documents and tables as people bring them, each with the right result."""

import re
import textwrap

import pytest

from ctx_integrations import Passage, compress, pack

from .documents import CITIES, NAMES, fillers, german_fillers, rows


def texts(packed):
    return [passage.text for passage in packed.passages]


@pytest.mark.parametrize(
    "layout",
    [
        "## {}\n\n| item | price |\n|---|---|\n| crate | {} |\n| pallet | {} |\n",
        "## {}\n\n- crate: {}\n- pallet: {}\n",
        "## {}\n- crate {}\n- pallet {}",
        "{}\ncrate {}\npallet {}\n",
        "{}\ncrate {}\npallet {}",
        "**{}**\n\nA crate costs {} euros. A pallet costs {} euros.\n",
        "<h2>{}</h2><table><tr><th>item<th>price<tr><td>crate<td>{}<tr><td>pallet<td>{}</table>",
    ],
)
@pytest.mark.parametrize("budget", [45, 100, 160])
def test_a_price_stands_under_its_own_city(layout, budget):
    text = "\n".join(layout.format(city, 100 + n, 500 + n) for n, city in enumerate(CITIES))
    output = compress(text, "crate price in Graz", budget=budget).text
    assert str(100 + CITIES.index("Graz")) in output
    city = None
    for word in re.findall(r"\w+", output):
        city = word if word in CITIES else city
        if re.fullmatch(r"[15]\d\d", word):
            assert city == CITIES[int(word) % 100], output


def test_a_row_of_a_table_in_markdown_keeps_its_header():
    table = "\n".join(f"| {n} | {300 + 7 * n} | {900 + 13 * n} |" for n in range(1, 61))
    parts = ["# Tariffs", *fillers(6), "## Parcels", f"| Kilos | Inland | Abroad |\n|---|---|---|\n{table}"]
    output = compress("\n\n".join(parts + fillers(2, 6)), "what does 37 kg cost", budget=80).text
    assert "| Kilos | Inland | Abroad |" in output and "| 37 | 559 | 1381 |" in output


@pytest.mark.parametrize("budget", range(35, 111, 5))
def test_fences_come_in_pairs_and_hold_whole_lines(budget):
    code = ["client = Client(url)", "client.set_upload_timeout(seconds=45, grace=5)", "client.connect()"]
    lead = "To set the upload timeout, create the client like this."
    parts = ["# Uploads", *fillers(3), lead, "\n".join(["```python", *code, "```"]), *fillers(6, 3)]
    output = compress("\n\n".join(parts), "upload timeout", budget=budget).text
    assert output.count("```") in (0, 2)
    assert all(line in code for line in output.split("\n") if line.startswith("client"))
    assert budget < 110 or "seconds=45" in output


@pytest.mark.parametrize("budget", range(20, 56, 5))
def test_a_counter_may_give_fractions(budget):
    answer = "The spare key hangs behind the boiler."
    text = "\n\n".join([" ".join(fillers(6)), answer, " ".join(fillers(6, 6))])
    assert (
        answer
        in compress(text, "where is the spare key", budget=budget, count_tokens=lambda t: len(t) / 4).text
    )


def annual_report(separator):
    names = [
        "Revenue",
        "Costs",
        "Wages",
        "Rent",
        "Interest",
        "Taxes",
        "Cash",
        "Stock",
        "Debtors",
        "Land",
        "Plant",
        "Goodwill",
    ]
    table = [
        separator.join(map(str, (name, 3000 + 130 * n, 2950 + 110 * n, 2920 + 90 * n)))
        for n, name in enumerate(names)
    ]
    header = separator.join(["In thousands", "2024", "2023", "2022"])
    return "\n".join(["Annual report", *fillers(2), header, *table, *fillers(1, 2)]), header, table[-1]


@pytest.mark.parametrize(
    "separator", [" ", "   ", "\n", " \n"], ids=["pypdf", "layout", "pymupdf", "trailing"]
)
def test_a_row_of_figures_keeps_its_years_and_units(separator):
    text, header, row = annual_report(separator)
    output = compress(text, "how much goodwill is there", budget=70).text
    assert header in output and row in output


def test_rows_that_differ_only_in_numbers_are_not_folded():
    table = ["Debt 2024 2023", *(f"Series {n} notes {200 + 7 * n} {190 + 6 * n}" for n in range(1, 25))]
    text = "\n".join([" ".join(fillers(3)), *table, " ".join(fillers(4, 3))])
    assert "\n".join(table) in compress(text, "how much debt is outstanding", budget=300).text


def test_a_row_keeps_its_subheading_and_brings_its_total():
    sections = [
        f"{side}\n"
        + "".join(f"{name} {n + 11} {n + 17}\n" for n, name in enumerate(names))
        + f"Total {side.lower()} 900 800"
        for side, names in (("Current assets", NAMES[:25]), ("Current liabilities", NAMES[25:50]))
    ]
    text = "\n".join([*fillers(2), "(in millions) 2024 2023", *sections, *fillers(2, 2)])
    lines = compress(text, NAMES[30], budget=110).text.split("\n")
    wanted = [
        "(in millions) 2024 2023",
        "Current liabilities",
        f"{NAMES[30]} 16 22",
        "Total current liabilities 900 800",
    ]
    assert [line for line in lines if line in wanted] == wanted


@pytest.mark.parametrize("note", [1, 14])
def test_a_record_stays_whole_or_keeps_its_key(note):
    records = [
        Passage(
            f"sku: {name}\nprice: {price}\nwarehouse: {'Tromso' if price == 117 else 'Ghent'}"
            f"\nnote: {' '.join(fillers(note, price))}"
        )
        for name, price, _ in rows(30)
    ]
    kept = texts(pack(records, "price of the part in Tromso", budget=100))
    assert any("price: 117" in text and "Tromso" in text for text in kept)
    assert all(text.startswith("sku: ") for text in kept)


@pytest.mark.parametrize("width", [1000, 48])
def test_a_sentence_never_loses_its_condition(width):
    clause = (
        "The deposit is held in a separate account. The deposit earns no interest. The landlord shall "
        "return the deposit in full within thirty days, unless the tenant has left rent unpaid."
    )
    text = "\n\n".join(
        textwrap.fill(part, width) for part in (" ".join(fillers(4)), clause, " ".join(fillers(4, 4)))
    )
    for budget in range(30, 91):
        output = " ".join(compress(text, "where is the deposit held", budget=budget).text.split())
        assert ("return the deposit" in output) == ("unless the tenant has left rent unpaid" in output)
    assert "unless" in output


def test_a_sentence_stays_whole_across_a_page_break():
    halves = (
        "The landlord shall return the deposit in full within",
        "thirty days, unless the tenant has left rent unpaid.",
    )
    pages = ["\n".join(fillers(9, page)) for page in range(4)]
    pages[1], pages[2] = f"{pages[1]}\n{halves[0]}", f"{halves[1]}\n{pages[2]}"
    text = "".join(f"{page}\n\nLease of Mill Yard - Page {n + 1}\n\n" for n, page in enumerate(pages))
    output = compress(text, "must the landlord return the deposit", budget=45).text
    assert all(half in output for half in halves) and "Page" not in output


LAB_ITEMS = ["closed shoes", "a lab coat", "safety glasses", "nitrile gloves", "a badge on a cord"]


def lab_rules(items):
    opening, closing = "The lab is on the third floor.", "The lab closes at six."
    bullets = "\n".join(f"- {item}" for item in items)
    return "\n\n".join(
        [
            " ".join([opening, *fillers(3)]),
            "Visitors must wear the following:",
            bullets,
            " ".join([closing, *fillers(3, 3)]),
        ]
    )


def test_a_short_list_is_whole_under_its_lead_in():
    output = compress(lab_rules(LAB_ITEMS), "what must I put on for the lab", budget=60).text
    assert all(line in output for line in ["Visitors must wear the following:", *LAB_ITEMS])


def test_a_gap_in_a_list_says_how_many_items_are_missing():
    output = compress(lab_rules(NAMES[:40]), NAMES[20], budget=45).text
    missing = sum(map(int, re.findall(r"(\d+) items? omitted", output)))
    assert "following:" in output and NAMES[20] in output and missing + output.count("\n- ") == 40


def test_no_result_is_only_a_footer():
    pages = [
        Passage(
            " ".join(fillers(4, n) + ["The kiln is cleaned with a dry brush."] * (n == 6))
            + f"\n\nHarbour Kiln Manual - Page {n}"
        )
        for n in range(1, 13)
    ]
    kept = texts(pack(pages, "how is the kiln cleaned", budget=120))
    assert any("dry brush" in text for text in kept) and not any("Manual - Page" in text for text in kept)


def test_more_budget_keeps_what_less_kept():
    block = "```ini\n[backups]\nevery = 6h\ntarget = vault\ncompress = yes\nverify = weekly\n```"
    parts = [
        "# Backups",
        "Backups are kept as the policy says.",
        block,
        "Copies older than ninety days are not kept.",
    ]
    text = "\n\n".join(parts + fillers(8))
    kept = [
        "ninety days" in compress(text, "how long are backups kept", budget=budget).text
        for budget in range(23, 90)
    ]
    assert kept == sorted(kept) and kept[80 - 23]


def joined(table, separator=","):
    return "\n".join(separator.join(map(str, row)) for row in table)


def test_a_row_of_a_second_csv_stands_under_its_own_header():
    suppliers = [(f"{name.title()} Ltd", 900 + n, n) for n, name in enumerate(NAMES[60:80])]
    suppliers.insert(9, ("Quarry Works", 8450, 19))
    text = (
        joined([("part", "stock", "shelf"), *rows(60)])
        + "\n\n"
        + joined([("supplier", "debt", "overdue"), *suppliers])
    )
    output = compress(text, "Quarry Works", budget=80).text
    assert (
        output.find("part,stock")
        < output.index("supplier,debt,overdue")
        < output.index("Quarry Works,8450,19")
    )


def boxed(table):
    lines = [f"│ {name:<16} │ {stock:>5} │ {shelf:>5} │" for name, stock, shelf in table]
    rule = "{}" + "─" * 18 + "{}" + "─" * 7 + "{}" + "─" * 7 + "{}"
    return "\n".join([rule.format(*"┌┬┬┐"), lines[0], rule.format(*"├┼┼┤"), *lines[1:], rule.format(*"└┴┴┘")])


def html_table(table):
    header, *body = table
    cells = [
        "<tr>" + "".join(f"<{tag}>{cell}</{tag}>" for cell in row) + "</tr>"
        for tag, part in (("th", [header]), ("td", body))
        for row in part
    ]
    return "\n".join(["<table>", *cells, "</table>"])


def ragged(table):
    return joined([(*row, "fragile" if n else "remark")[: 3 + (n % 3 == 0)] for n, row in enumerate(table)])


TABLES = {
    "ragged": (ragged, 70),
    "boxed": (boxed, 200),
    "ascii box": (lambda table: boxed(table).translate(str.maketrans("┌┬┐├┼┤└┴┘│─", "+++++++++|-")), 200),
    "aligned": (lambda table: "\n".join(f"{name:<18}{stock:<8}{shelf}" for name, stock, shelf in table), 70),
    "two spaces": (lambda table: joined(table, "  "), 70),
    "one space": (lambda table: joined(table, " "), 70),
    "html": (html_table, 130),
}  # fmt: skip


@pytest.mark.parametrize("layout", TABLES)
@pytest.mark.parametrize("around", ["", " ".join(fillers(12)) + "\n\n"], ids=["alone", "in prose"])
def test_a_table_of_any_layout_gives_its_header_and_the_row(layout, around):
    draw, budget = TABLES[layout]
    table = draw([("part", "stock", "shelf"), *rows(60)])
    text = f"<p>{around}</p>{table}" if layout == "html" else around + table + "\n\n" + around
    output = compress(text, NAMES[33], budget=budget).text
    assert re.search(rf"(?s)part\W+stock\W+shelf.*{NAMES[33]}\W+133\W+6", output), output


@pytest.mark.parametrize(
    ("opening", "sentence", "query", "budget"),
    [
        (
            "Die Halle hat ein neues Dach. Die Vereine sind informiert.",
            "Die Halle bleibt wegen Umbau bis zum 3. Oktober für alle Vereine geschlossen.",
            "Ist für Vereine geschlossen?",
            45,
        ),
        (
            "Die Brücke ist alt. Der Neubau beginnt im Herbst.",
            "Der Neubau der Brücke kostet rund 48 Mio. Euro ohne Zufahrten.",
            "Was kostet der Neubau der Brücke?",
            30,
        ),
    ],
)
def test_an_ordinal_or_an_abbreviation_ends_no_sentence(opening, sentence, query, budget):
    text = " ".join([opening, *german_fillers[:4], sentence, *german_fillers[4:]])
    assert sentence in compress(text, query, budget=budget).text


def test_a_contract_with_a_footer_is_cut_by_sentences_under_their_clause():
    footer = "Source: MILL YARD LTD, 10-K, 3/2/2024"
    clauses = [f"{n}.1 Part {n}. " + " ".join(fillers(3, n)) for n in range(1, 41)]
    clauses[26] += " Either party may terminate on ninety days of notice."
    result = compress(f"\n\n{footer}\n\n".join(clauses), "how may a party terminate", budget=40)
    assert result.kind == "prose" and footer not in result.text
    assert re.search(r"27\.1 Part 27\..*Either party may terminate on ninety days of notice\.", result.text)


RACES = [
    ("race", "winner", "laps", "year"),
    *((name, CITIES[n % 16], 40 + n * 37 % 59, 1950 + n) for n, name in enumerate(NAMES[:60])),
]


def test_spare_budget_goes_to_the_rows_next_to_a_match():
    output = compress(joined(RACES), f"who won {NAMES[30]}", budget=220).text
    assert joined(RACES[28:35]) in output


@pytest.mark.parametrize(
    ("query", "row"),
    [
        ("which race had the most laps", max(RACES[1:], key=lambda row: row[2])),
        ("the race with the fewest laps", min(RACES[1:], key=lambda row: row[2])),
        ("which was the first race", RACES[1]),
        ("who won the last race", RACES[-1]),
    ],
)
def test_a_question_for_an_extreme_keeps_that_row(query, row):
    assert joined([row]) in compress(joined(RACES), query, budget=90).text.split("\n")


def wide_table():
    return joined(
        [
            ["id", *(f"gene{c}" for c in range(1499))],
            *([name, *(n * c % 97 for c in range(1499))] for n, name in enumerate(NAMES[:60])),
        ]
    )


def test_a_very_wide_table_keeps_its_header():
    lines = wide_table().split("\n")
    kept = compress("\n".join(lines), NAMES[41], budget=30_000).text.split("\n")
    assert kept[0] == lines[0] and lines[42] in kept


def test_a_row_too_wide_for_the_budget_gives_its_cells_by_name():
    result = compress(wide_table(), f"gene700 of {NAMES[41]}", budget=80)
    assert f"id: {NAMES[41]}" in result.text and f"gene700: {41 * 700 % 97}" in result.text
    assert NAMES[41] in [result.original[start:end] for start, end in result.spans]


def test_a_setting_in_a_manual_is_found_in_its_table():
    table = "| Setting | Default | Meaning |\n|---|---|---|\n" + "\n".join(
        f"| `{name}` | {n} | {fillers(1, n)[0]} |"
        for n, name in enumerate(["weights", "half_life", "formula", "pool", "now"])
    )
    text = "\n\n".join(
        ["# Recall", *fillers(5), "## Half of the work", *fillers(4, 5), "## Settings", table, *fillers(5, 9)]
    )
    output = compress(text, "what is the half life", budget=80).text
    assert "| Setting | Default | Meaning |" in output and "| `half_life` | 1 |" in output


def test_a_heading_that_matches_brings_what_is_under_it():
    steps = ["Hold the red button.", "Wait for two beeps.", "Let go."]
    text = "\n".join(["Cleaning", *fillers(5), "Pairing the remote", *steps, "Storage", *fillers(5, 5)])
    assert "\n".join(["Pairing the remote", *steps]) in compress(text, "pairing the remote", budget=40).text


def test_a_transcript_gives_the_stretch_of_talk_with_its_speakers():
    turns = [f"{['Chair', 'Designer', 'Buyer'][n * n % 5 % 3]}: {' '.join(fillers(2, n))}" for n in range(90)]
    turns[50:50] = [
        "Chair: Now to the battery.",
        "Buyer: Lithium is too dear for us.",
        "Designer: Then we take two small cells.",
    ]
    assert (
        "\n".join(turns[50:53])
        in compress("\n".join(turns), "what was said about the battery", budget=110).text
    )


def test_a_long_item_counts_among_those_that_are_missing():
    items = [
        "(a) keep the receipt;",
        "(b) " + " ".join(fillers(12)),
        "(c) pay the fee;",
        "(d) sign the form.",
    ]
    text = "\n\n".join(["You must:", *items, "Thank you.", *fillers(9)])
    assert "(a) keep the receipt;\n[… 3 items omitted]" in compress(text, "receipt", budget=20).text


def test_a_row_of_units_belongs_to_the_header():
    text = joined([("part", "weight", "height"), ("", "kg", "cm"), *rows(60)])
    assert compress(text, NAMES[33], budget=70).text.startswith("part,weight,height\n,kg,cm\n")


def test_a_late_page_of_a_large_pack_is_read_when_its_turn_comes():
    pages = [Passage(" ".join(fillers(30, n)) + f" Kiln {n} is fired on day {n + 500}.") for n in range(80)]
    kept = " ".join(texts(pack(pages, "when is each kiln fired", budget=12_000)))
    assert kept.count("is fired on day") == 80


@pytest.mark.parametrize("ending", ["*decorator*", "decorator", '"Decorator"', "(PEP 318)"])
def test_the_first_line_of_a_wrapped_sentence_is_no_title(ending):
    sentence = f"A function may be wrapped by one or more {ending}\nexpressions."
    text = "\n\n".join([*fillers(4), f"{sentence} They are applied in nested fashion.", *fillers(4, 4)])
    output = compress(text, "how are they applied", budget=24).text
    assert "nested fashion" in output and ("may be wrapped" in output) == (sentence in output)


def test_a_note_in_a_manual_is_no_speaker_of_what_follows():
    notes = [f"{name}: {filler}" for name, filler in zip(["Note", "Warning"] * 2, fillers(4), strict=True)]
    text = "\n\n".join([*fillers(40), *notes, "Defaults are evaluated once.", *fillers(9, 50)])
    assert "Warning" not in compress(text, "defaults", budget=16).text


def test_wrapped_text_with_a_comma_on_each_line_is_no_table():
    lines = [
        "the court said “no,” and the clerk, who had",
        *(f"waited since day {n}, wrote it down and" for n in range(14)),
    ]
    assert compress("\n".join(lines), "clerk", budget=40).kind == "prose"


def test_a_question_brings_its_answer_before_other_matches():
    matches = "The kiln is blue. The kiln is large. The kiln is heavy."
    asked = f"{' '.join(fillers(6, 6))} Can the kiln stand outdoors?"
    answer = "Only under a roof, and never in frost or driving rain."
    text = "\n\n".join([" ".join(fillers(6)), matches, asked, answer, " ".join(fillers(6, 12))])
    assert answer in compress(text, "can the kiln stand outdoors", budget=26).text


def test_words_that_only_frame_a_question_do_not_choose():
    framing, answer = "The author of this document will describe the garden.", "Refunds take three days."
    text = " ".join([*fillers(8), framing, *fillers(8, 8), answer, *fillers(8, 16)])
    assert answer in compress(text, "how does the document describe refunds", budget=14).text
