"""Ways of setting a document in which a cut could change what it says. Each is tried at many budgets."""

import textwrap

import pytest

from ctx_integrations import compress

from .documents import CITIES, NAMES, fillers


def filler(count, first=0):
    return " ".join(fillers(count, first))


def among_prose(text):
    return f"{filler(5)}\n\n{text}\n\n{filler(5, 5)}"


def page(markup):
    return f"<html><h1>Report</h1><p>{filler(5)}</p>{markup}<p>{filler(5, 5)}</p></html>"


def table(row):
    return "\n".join(row.format(name, 1000 + 37 * n, 700 + 41 * n) for n, name in enumerate(NAMES[:18]))


def assert_comes_with(text, query, answer, *needed):
    """Wherever the answer is kept, so is all that it needs. Gives the last such cut."""
    cuts = [compress(text, query, budget=budget).text for budget in range(30, 190, 7)]
    cuts = [cut for cut in cuts if answer in " ".join(cut.split()) and "…" in cut]
    assert cuts
    for cut in cuts:
        assert all(part in " ".join(cut.split()) for part in needed), cut
    return cuts[-1]


@pytest.mark.parametrize(
    ("markup", "shown"),
    [
        ("The kiln costs $19<sup>99</sup>.", "The kiln costs $19^99."),
        ("The kiln loses 10<sup>-3</sup> bar.", "The kiln loses 10^-3 bar."),
        ("The kiln is code 101<sub>2</sub>.", "The kiln is code 101_2."),
        ("The 1<sup>st</sup> kiln has 4 m<sup>2</sup>.", "The 1st kiln has 4 m2."),
        ("Kilns are <del>not</del> sold.", "Kilns are ~~not~~ sold."),
        ("<s>The kiln is free. Take it.</s> It is $70.", "~~The kiln is free.~~ ~~Take it.~~ It is $70."),
        ('<ol type="a"><li>Kiln rent<li>Kiln fee</ol>', "(a) Kiln rent\n(b) Kiln fee"),
        ('<ol type="I" start="13"><li>Kiln rent<li>Kiln fee</ol>', "(XIII) Kiln rent\n(XIV) Kiln fee"),
        ('<ol><li>Kiln on<li value="9">Kiln off<li>Kiln out</ol>', "1. Kiln on\n9. Kiln off\n10. Kiln out"),
        (
            '<table><tr><th>Part<th>Free<th>Pro<tr><td><img alt="photo">Kiln<td><img alt="no">'
            '<td><svg aria-label="yes"></svg></table>',
            "| Kiln | no | yes |",
        ),
    ],
)
def test_a_page_says_what_a_browser_shows(markup, shown):
    assert shown in compress(page(f"<div>{markup}</div>"), "kiln", budget=70).text


@pytest.mark.parametrize("rest", ["(unless rent is unpaid).", "Business Days later.", "30 days later."])
@pytest.mark.parametrize("footer", ["\nHarbour Lease Agreement\nPage {} of 4\n", "\n\n"])
def test_a_sentence_goes_on_over_a_page_whatever_starts_it(rest, footer):
    half = "The landlord shall return the deposit in full by"
    pages = [filler(8), f"{filler(8, 8)} {half}", f"{rest} {filler(8, 16)}", filler(8, 24)]
    text = "".join(textwrap.fill(one, 80) + footer.format(n) for n, one in enumerate(pages, 1))
    assert_comes_with(text, "is the deposit returned", half, rest)


@pytest.mark.parametrize(
    ("sentence", "query"),
    [
        ("The fee is due under Cal. Civ. Code 1950 only if the goods arrive.", "fee due"),
        ("Штраф взимается по ст. 12 только при повторном нарушении.", "штраф"),
        ("Opłata obowiązuje przy ul. Długiej tylko w niedzielę.", "opłata"),
    ],
)
def test_an_abbreviation_that_no_list_has_ends_no_sentence(sentence, query):
    assert_comes_with(f"{filler(9)} {sentence} {filler(9, 9)}", query, sentence[:12], sentence)


def test_a_short_word_still_ends_a_sentence():
    text = f"{filler(9)} We gave it up. Kilns weigh 90 kg. Ravi lives in Rome. {filler(9, 9)}"
    assert compress(text, "what do kilns weigh", budget=12).text == "… Kilns weigh 90 kg. …"


DEBTS = [(f"{city} Works", 8000 + n, n) for n, city in enumerate(CITIES)]
HTML_ROW = "<tr><td>{}</td><td>{}</td><td>{}</td></tr>"
HTML_HEADER = "<tr><th>item</th><th>actual</th><th>plan</th></tr>"


def debts(row):
    return "\n".join(row.format(*debt) for debt in DEBTS)


@pytest.mark.parametrize(
    "text",
    [
        f"item;actual;plan\n{table('{};{};{}')}\n;;\nsupplier;debt;overdue\n{debts('{};{};{}')}",
        f"item,actual,plan\n{table('{},{},{}')}\nsupplier,2024,2023\n{debts('{},{},{}')}",
        "item,actual,plan\n"
        + "".join(f"K{n},{n},7\n" for n in range(3000))
        + "supplier,debt,overdue\n"
        + debts("{},{},{}"),
        f"item,kind,place\n{table('{},tool,shed')}\n,,\nsupplier,kind,place\n{debts('{},firm,town')}",
        page(
            f"<table>{HTML_HEADER}{table(HTML_ROW)}<tr><th>supplier<th>kind<th>place"
            f"{debts('<tr><td>{}<td>firm<td>town')}</table>"
        ),
    ],
    ids=["empty row", "years", "long", "no figures", "page"],
)
def test_a_second_header_inside_a_table_comes_with_its_rows(text):
    assert_comes_with(text, "Lund Works", "Lund Works", "supplier")


@pytest.mark.parametrize(
    ("text", "needed"),
    [
        (among_prose(f"Bilanz\nin TEUR 31.12.2024 31.12.2023\n{table('{} {:,} {:,}')}"), "TEUR 31.12.2024"),
        (page(f"<table><tr><td><td colspan=2>Year<tr><td><td>2024<td>2023{table(HTML_ROW)}</table>"), "2024"),
        (among_prose(f"|item|a|b|\n|-|-|-|\n{table('|{}|{}|{}|')}\n\nTable: Stock in tonnes"), "in tonnes"),
        (
            among_prose(
                f"Table 3: Group stock\n\n(in thousands)\n\n|item|a|b|\n|-|-|-|\n{table('|{}|{}|{}|')}"
            ),
            "Table 3: Group stock (in thousands)",
        ),
    ],
    ids=["dates", "plain cells", "caption below", "caption and units"],
)
def test_a_row_keeps_its_years_and_caption(text, needed):
    assert_comes_with(text, "aspen-bolt", "aspen-bolt", needed)


@pytest.mark.parametrize("line_end", ["\n", ""])
@pytest.mark.parametrize("frame", ["{}", "<html><body>{}</body></html>"])
def test_a_table_in_markup_inside_markdown_is_cut_by_rows(line_end, frame):
    markup = f"<table>\n{HTML_HEADER}\n{table(HTML_ROW)}\n</table>".replace("\n", line_end)
    text = f"# Stock\n\n{filler(2)}\n\n## Yard\n\n{frame.format(markup)}\n\n{filler(2, 2)}"
    needed = "## Yard", "| item | actual | plan |", "| aspen-bolt | 1370 | 1110 |"
    assert "<" not in assert_comes_with(text, "aspen-bolt", "aspen-bolt", *needed)
    kept = compress(text, "aspen-bolt", budget=80)
    assert any("aspen-bolt</td><td>1370" in text[start:end] for start, end in kept.spans)


@pytest.mark.parametrize(
    "opening",
    [
        "{city} Miller (00:{n:02}:12):\n",
        "{city} Miller  [10:{n:02} AM]\n",
        "{city} Miller  {n}:07\n",
        "**{city}.** ",
        "**{city}** - ",
        "--- {city} ---\n",
        "== {city} ==\n",
        "{city}\n~~~~~~~\n\nPrices\n------\n\n",
    ],
)
def test_no_price_stands_without_its_own_speaker_or_heading(opening):
    text = "\n\n".join(
        opening.format(city=city, n=n)
        + f"{filler(2, n)} The crate price is {100 + n} euros. {filler(2, n + 40)}"
        for n, city in enumerate(CITIES)
    )
    for budget in (70, 120, 200):
        kept = compress(text, "crate price Graz", budget=budget).text
        assert "108 euros" in kept
        assert all(city in kept for n, city in enumerate(CITIES) if f"{100 + n} euros" in kept), kept


def test_opening_hours_are_no_speakers():
    hours = "Monday 10:00\nTuesday 11:30\nFriday 12:15"
    assert "Friday 12:15" in compress(among_prose(hours), "Friday", budget=40).text


@pytest.mark.parametrize(("lead", "margin"), [("1. Create the client:\n\n", "   "), ("", "> ")])
def test_a_fence_in_a_list_or_a_quote_is_closed(lead, margin):
    code = ["```py", *(f"client.set_{city.lower()}(1)" for city in CITIES), "client.upload(45)", "```"]
    text = among_prose(lead + "\n".join(margin + line for line in code))
    assert assert_comes_with(text, "upload", "upload(45)", "```py").count("```") == 2


@pytest.mark.parametrize(
    ("paragraph", "lead_in"),
    [
        ("The following are not covered. Please read with care.", "The following are not covered."),
        ("We pay for none of these.", "We pay for none of these."),
        ("Es gilt eine Garantie. Ausgenommen sind folgende Fälle.", "Ausgenommen sind"),
        ("以下は保証の対象外です。", "以下は保証の対象外です。"),
    ],
)
def test_a_list_keeps_a_lead_in_that_ends_in_no_colon(paragraph, lead_in):
    items = "- Damage by water.\n- Batteries older than a year.\n- Loss or theft."
    assert_comes_with(among_prose(f"{paragraph}\n\n{items}"), "old batteries", "Batteries", lead_in)


def test_lettered_items_go_on_past_h():
    items = "\n".join(
        f"{chr(ord('A') + n)}. Keep the {name} in its own box, away from the other parts."
        for n, name in enumerate(NAMES[:15])
    )
    assert_comes_with(among_prose(f"You must not:\n\n{items}"), "aspen-gasket", "M. Keep", "You must not:")


def test_a_box_of_stars_is_no_list():
    words = (
        f"{filler(4)} We are not liable for any loss of data, unless we caused it on purpose. {filler(4, 4)}"
    )
    box = "\n".join(["*" * 56, *(f"*  {line:50}  *" for line in textwrap.wrap(words, 50)), "*" * 56])
    assert "item" not in assert_comes_with(among_prose(box), "liable", "liable", "We", "purpose.")


def test_a_run_of_comments_heads_nothing():
    text = f"{filler(4)}\n# Made by a\n# tool. DO NOT EDIT!\n{filler(9, 4)}\n\nThe cache has 64 slots."
    assert "EDIT" not in compress(text, "cache slots", budget=22).text


@pytest.mark.parametrize("ending", ["", "\n", "\n\n\n"])
def test_a_table_that_a_chunk_cut_off_keeps_its_header_however_the_text_ends(ending):
    text = f"# Stock\n\n{filler(2)}\n\n<table>\n{HTML_HEADER}\n{table(HTML_ROW)}{ending}"
    assert_comes_with(text, "aspen-bolt", "aspen-bolt", "| item | actual | plan |")
