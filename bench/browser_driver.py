"""Loads a page and takes a screenshot for each line of stdin, and prints the milliseconds.

Its arguments are the page's URL and, as JSON, the options for Playwright's `launch`. The line
`cold` also counts the start of a new browser. Each load has a new context, and so no cache."""

import importlib
import json
import sys
import time
from typing import Any

# By name, since the interpreter that checks the types here does not have Playwright.
sync_playwright = importlib.import_module("playwright.sync_api").sync_playwright


def load(page: Any, url: str) -> None:  # noqa: ANN401
    page.goto(url)
    page.screenshot()


def main() -> None:
    url, options = sys.argv[1], json.loads(sys.argv[2])
    with sync_playwright() as playwright:
        lasting = playwright.chromium.launch(**options)
        for line in sys.stdin:
            is_cold, started = line.strip() == "cold", time.perf_counter()
            browser = playwright.chromium.launch(**options) if is_cold else lasting
            page = browser.new_page(ignore_https_errors=True)
            started = started if is_cold else time.perf_counter()
            load(page, url)
            elapsed = time.perf_counter() - started
            if not page.evaluate("[...document.images].every((image) => image.naturalWidth)"):
                sys.exit("an image of the page did not load")
            (browser if is_cold else page).close()
            print(elapsed * 1000, flush=True)


if __name__ == "__main__":
    main()
