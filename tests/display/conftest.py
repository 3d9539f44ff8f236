import shutil

import pytest
from playwright.sync_api import sync_playwright

from ctx_integrations.display.markup import page


# Playwright runs an event loop while it is open, so it must close before any other module's async tests.
@pytest.fixture(scope="module")
def browser():
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not chromium:
        pytest.skip("no Chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page(viewport={"width": 1000, "height": 700}, offline=True)


@pytest.fixture
def show(tab):
    """Open a result as the command's page, or as in a notebook, where no policy holds a script back."""

    def show(result, *, notebook=False):
        drawing = result._repr_html_()
        tab.goto("about:blank")
        tab.set_content(f"<!doctype html>{drawing}" if notebook else page(drawing, "result"))
        return tab

    return show
