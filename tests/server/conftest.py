import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from servers import PATIENCE


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    assert program, "These tests need Chromium on the PATH. On Debian: apt-get install chromium"
    expect.set_options(timeout=1000 * PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser, url):
    """No test may see a script fail, the page's policy broken, or a request to another host."""
    context, faults = browser.new_context(), []
    page = context.new_page()
    page.set_default_timeout(1000 * PATIENCE)
    page.on("pageerror", faults.append)
    page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
    page.on(
        "request", lambda sent: re.match("http(?!://127.0.0.1:)", sent.url) and faults.append(sent)
    )
    page.goto(url)
    yield page
    context.close()
    assert not faults
