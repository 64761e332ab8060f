"""The page in real Chromium, against the real server. Deliveries are run by the real command."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.programs import require
from tests.support.web import PATIENCE, Served

OFF_THE_NETWORK = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@pytest.fixture
def engine():
    return "native"


@pytest.fixture
def served(home):
    with Served() as served:
        yield served


@pytest.fixture(scope="module")
def browser():
    """For one module only: while it lasts, this thread has a running event loop, which async tests cannot have."""
    program = require(shutil.which("chromium"), "chromium")
    expect.set_options(timeout=PATIENCE * 250)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=OFF_THE_NETWORK) as browser,
    ):
        yield browser


@pytest.fixture
def page(browser, served):
    """A script error, a breach of the content policy or a request to anyone else fails the test."""
    faults = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.stack or error))
        page.on("console", lambda said: "Failed to load resource" in said.text or faults.append(said.text))
        page.on("request", lambda sent: sent.url.startswith(f"http://127.0.0.1:{served.port}/") or faults.append(sent))
        yield page
    assert not faults
