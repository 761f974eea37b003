"""The dashboard in headless Chromium, driven by the Playwright of tests/clients."""

import contextlib
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import pytest

from .client_sets import client_set
from .install import Hutch
from .settings import DEADLINE, need

FLAGS = [
    "--disable-background-networking",
    "--disable-gpu",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE *.localhost",
]
# Chromium logs each refusal and each failed connection, whatever the page makes of them.
FAILED_LOAD = "Failed to load resource"
REPORT_VIOLATIONS = """addEventListener("securitypolicyviolation",
    (event) => console.error(`${event.violatedDirective} refused ${event.blockedURI}`))"""


@contextlib.contextmanager
def playwright() -> Iterator[Any]:
    """Its environment was made from this Python, so it can be imported."""
    need("chromium")
    (packages,) = client_set("playwright").path.glob("venv/lib/*/site-packages")
    if str(packages) not in sys.path:
        sys.path.append(str(packages))
    from playwright import sync_api

    sync_api.expect.set_options(timeout=DEADLINE * 1000)
    with sync_api.sync_playwright() as started:
        yield started


@pytest.fixture(scope="module")
def driver(scratch: Path) -> Iterator[Any]:
    with playwright() as started:
        yield started


def expect(what: Any) -> Any:
    return sys.modules["playwright.sync_api"].expect(what)


class Dashboard:
    """One browser, which notes all that goes wrong in any of its tabs."""

    def __init__(self, hutch: Hutch, context: Any) -> None:
        self.hutch, self.context = hutch, context
        self.origin = ""
        self.problems: list[str] = []
        self.failed_loads: list[str] = []
        context.set_default_timeout(DEADLINE * 1000)
        context.add_init_script(REPORT_VIOLATIONS)
        context.on("console", self._on_console)
        context.on("weberror", lambda failure: self.problems.append(f"threw {failure.error}"))
        context.on("dialog", lambda dialog: self.problems.append(f"asked {dialog.message}"))
        context.on("request", self._on_request)
        self.page = context.new_page()

    def _on_console(self, message: Any) -> None:
        if message.text.startswith(FAILED_LOAD):
            self.failed_loads.append(f"{message.location['url']}: {message.text}")
        elif message.type == "error":
            self.problems.append(message.text)

    def _on_request(self, request: Any) -> None:
        if not request.url.removeprefix("blob:").startswith(f"{self.origin}/"):
            self.problems.append(f"fetched {request.url}")

    def new_link(self) -> str:
        link = self.hutch("dashboard", "--no-open").out.strip()
        self.origin = f"http://{urlsplit(link).netloc}"
        return link

    def log_in(self) -> Any:
        self.page.goto(self.new_link())
        expect(self.page.get_by_role("heading", name="Boxes", exact=True)).to_be_visible()
        return self.page

    def go(self, place: str, page: Any = None) -> None:
        (page or self.page).goto(f"{self.origin}/dashboard/#/{place}")

    def button(self, name: str) -> Any:
        return self.page.get_by_role("button", name=name, exact=True)

    def rows(self) -> Any:
        """Those of the grid that exist now."""
        return self.page.get_by_role("rowgroup").get_by_role("row")

    def shows(self, text: str) -> None:
        expect(self.page.get_by_role("main")).to_contain_text(text)

    def excuse_failed_loads(self) -> None:
        """For a test that may cause some."""
        self.page.goto("about:blank")
        self.failed_loads.clear()


@pytest.fixture
def dash(driver: Any, hutch: Hutch) -> Iterator[Dashboard]:
    with driver.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS) as browser:
        opened = Dashboard(hutch, browser.new_context(viewport={"width": 1400, "height": 900}))
        yield opened
    assert opened.problems + opened.failed_loads == []
