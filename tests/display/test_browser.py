"""The drawings, as headless Chromium shows them."""

import subprocess
import sys
from datetime import timedelta

import pytest

from ctx_integrations import Index, Passage, compress, pack, rerank

from .samples import FAILURE, LOG, QUESTION, log_lines

MARKUP = (
    '</pre></details><script>window.ran = 1</script><img src=x onerror="window.ran = 1"> &amp; "kiln" <!--'
)
OFFICES = [
    Passage("My office is in Leeds", id="leeds", updated_at="2026-12-01", confidence=0.25),
    Passage("My office is in Porto", id="porto", updated_at="2026-12-15"),
    Passage("The office party is on Friday at the harbour", id="party", updated_at="2026-11-17"),
]


def texts(tab, selector):
    return tab.locator(selector).all_text_contents()


def test_a_long_log_fits_on_one_screen_with_its_failure_in_place(show):
    result = compress(LOG, QUESTION, budget=300)
    tab = show(result)
    visible = tab.inner_text("body")
    assert all(line in visible for line in FAILURE)
    assert f"{result.tokens_before:,} → {result.tokens_after} tokens" in visible
    assert log_lines()[500] not in visible
    assert tab.locator(".ctx").bounding_box()["height"] < 700
    assert {"payment", "order", "4471"} == set(texts(tab, ".ctx-kept mark"))


def test_a_fold_opens_on_a_click_and_scrolls_within_itself(show):
    tab = show(compress(LOG, QUESTION, budget=300))
    line = tab.locator('[data-n="501"]')
    fold = tab.locator(".ctx-cut", has=line)
    assert not line.is_visible()
    fold.locator("summary").click()
    assert line.is_visible()
    assert line.text_content() == log_lines()[500] + "\n"
    assert fold.bounding_box()["height"] < 400


def test_the_commands_page_loads_nothing_else(tab, tmp_path):
    target = tmp_path / "cut.html"
    command = [sys.executable, "-m", "ctx_integrations", QUESTION, "--budget", "300", "--html", target]
    subprocess.run(command, input=LOG.encode(), capture_output=True, check=True)
    requests = []
    tab.on("request", lambda request: requests.append(request.url))
    tab.goto(target.as_uri())
    assert requests == [target.as_uri()]
    assert tab.title() == QUESTION
    assert "→" in tab.inner_text(".ctx-head")
    assert tab.evaluate("getComputedStyle(document.querySelector('.ctx')).borderTopWidth") == "1px"


def marked_up_results():
    passages = [Passage(f"{MARKUP} {n}", id=MARKUP, title=f"t{MARKUP}") for n in range(3)]
    return {
        "compress": lambda: compress(f"{MARKUP}\n{LOG}{MARKUP}", MARKUP, budget=200),
        "pack": lambda: pack(passages, MARKUP, budget=70),
        "recall": lambda: Index(passages).recall(MARKUP),
        "rerank": lambda: rerank(passages, MARKUP, chat=lambda _: MARKUP),
    }


@pytest.mark.parametrize("stage", marked_up_results())
def test_users_text_stays_text(show, stage):
    tab = show(marked_up_results()[stage](), notebook=True)
    assert tab.locator("script, img").count() == 0
    assert tab.evaluate("window.ran") is None
    assert tab.locator("body > *").count() == 1
    assert texts(tab, ".ctx-query") == [MARKUP]
    assert tab.text_content(".ctx").count(MARKUP) > 1


def test_the_style_stays_inside_the_drawing(show):
    tab = show(compress("kiln", "kiln", budget=9), notebook=True)
    selectors = tab.evaluate("[...document.styleSheets[0].cssRules].map(rule => rule.selectorText)")
    assert selectors and all(
        part.strip().startswith(".ctx") for rule in selectors for part in rule.split(",")
    )


def test_a_long_word_does_not_widen_the_page(show):
    tab = show(compress("kiln " + "x" * 3000, "kiln " + "y" * 500, budget=5000))
    assert tab.evaluate("document.querySelector('.ctx').scrollWidth") <= 1000


def test_a_recall_shows_its_three_parts_as_bars(show):
    found = Index(OFFICES, half_life=timedelta(days=14)).recall("where is my office", now="2026-12-15")
    tab = show(found)
    assert texts(tab, "tbody b") == [passage.id for passage in found]
    row = tab.locator("tbody tr", has_text="Leeds")
    leeds = next(passage for passage in found if passage.id == "leeds")
    for part, share in {
        "relevance": leeds.metadata["ctx_relevance"],
        "recency": 0.5,
        "confidence": 0.25,
    }.items():
        whole, fill = (row.locator(f".ctx-{part}{inner}").bounding_box()["width"] for inner in ("", " span"))
        assert fill / whole == pytest.approx(share, abs=0.01)


def test_a_rerank_shows_both_orders_and_its_outcome(show):
    tab = show(rerank(OFFICES, "office party", chat=lambda _: "[2, 0, 1]", top_n=2))
    assert texts(tab, ".ctx-head strong") == ["reranked"]
    assert texts(tab, ".ctx-before bdi") == ["leeds", "porto", "party"]
    assert texts(tab, ".ctx-after bdi") == ["party", "leeds"]
    assert texts(tab, ".ctx-out bdi") == ["porto"]
    assert not texts(tab, ".ctx-warning")


def test_a_fallback_shows_its_warning(show):
    result = rerank(OFFICES, "office party", chat=lambda _: "I cannot rank these.")
    tab = show(result)
    assert texts(tab, ".ctx-head strong") == ["parse-failed-fallback"]
    assert texts(tab, ".ctx-warning") == [result.warning]
    assert texts(tab, ".ctx-after bdi") == ["leeds", "porto", "party"]
