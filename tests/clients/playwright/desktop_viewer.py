"""A person at a desktop's live view. Each line of stdin is a JSON order, and gets one of stdout."""

import json
import shutil
import sys
from typing import Any

from playwright.sync_api import Page, sync_playwright

FLAGS = [
    "--disable-background-networking",
    "--disable-gpu",
    "--disable-software-rasterizer",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE *.localhost",
]
SCREEN = "#noVNC_container canvas"
PIXEL = """([screen, x, y]) =>
  [...document.querySelector(screen).getContext("2d").getImageData(x, y, 1, 1).data]"""


def visit(page: Page, url: str) -> object:
    """The colour of the last pixel, or else why there is no screen."""
    page.goto("about:blank")
    response = page.goto(url)
    if not response or not response.ok:
        return response and response.status
    page.wait_for_selector("html.noVNC_connected, .noVNC_status_error", state="attached")
    if not page.locator("html.noVNC_connected").count():
        return "refused"
    last = [SCREEN, *page.eval_on_selector(SCREEN, "c => [c.width - 1, c.height - 1]")]
    page.wait_for_function(f"last => ({PIXEL})(last)[3]", arg=last)
    return page.evaluate(PIXEL, last)[:3]


def obey(page: Page, order: dict[str, Any]) -> object:
    if "visit" in order:
        return visit(page, order["visit"])
    if "click" in order:
        page.mouse.click(*order["click"])
        page.keyboard.type(order["type"], delay=20)
    if "until_gone" in order:
        page.wait_for_selector("html:not(.noVNC_connected)", state="attached")
    return "done"


def main() -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.set_default_timeout(float(sys.argv[1]) * 1000)
        for line in sys.stdin:
            print(json.dumps(obey(page, json.loads(line))), flush=True)
        browser.close()


if __name__ == "__main__":
    main()
