"""A fixture that opens a report in Chromium."""

import os
import shutil

import pytest


def find_chromium():
    if os.environ.get("CHROMIUM"):
        return os.environ["CHROMIUM"]
    for name in ("chromium", "chromium-browser", "google-chrome"):
        path = shutil.which(name)
        if path:
            return path
    return None


@pytest.fixture
def browse():
    """Opens a run's report. Any error on the page, or any request that leaves it, fails."""
    chromium = find_chromium()
    if not chromium:
        pytest.skip("Chromium is not on the PATH")
    trouble = []
    opened = []

    def on_console(message):
        if message.type == "error":
            trouble.append(message.text)

    def on_request(request):
        if not request.url.startswith(("file:", "data:", "about:")):
            trouble.append(request.url)

    def visit(run, **options):
        from playwright.sync_api import sync_playwright

        # Started late, because its event loop would otherwise be running under the audit.
        playwright = sync_playwright().start()
        opened.append(playwright)
        page = playwright.chromium.launch(executable_path=chromium).new_page(**options)
        page.set_default_timeout(10_000)
        page.on("console", on_console)
        page.on("pageerror", trouble.append)
        page.on("request", on_request)
        page.goto((run / "report.html").as_uri())
        return page

    yield visit
    for playwright in opened:
        playwright.stop()
    assert not trouble
