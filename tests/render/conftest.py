"""Chromium, for the tests of the page."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from codegen_diff.render import html


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a report's page, with no folder beside it.

    The test fails if the page raises, breaks its content policy or loads anything else.
    """
    page = browser.new_page(viewport={"width": 1300, "height": 900}, color_scheme="light")
    file = tmp_path / "report.html"
    faults = []
    page.on("pageerror", faults.append)
    page.on("console", faults.append)
    page.on("request", lambda request: request.url == file.as_uri() or faults.append(request))

    def visit(compared, fragment=""):
        file.write_text(html.render(compared), encoding="utf-8")
        page.goto("about:blank")
        page.goto(file.as_uri() + fragment)
        return page

    yield visit
    page.close()
    assert not faults
