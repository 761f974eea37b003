"""Orders from a mock shop with a box's browser. It does what a model would: reads the page as a
tree, picks elements by their references, and acts on them."""

import re
import sys
import tempfile
from pathlib import Path

from hutch import Sandbox
from mocks import Sites

ORDER = {"name": "Test customer", "plant": "Radish"}


def find(tree: str, role: str, name: str) -> str:
    found = re.search(rf'{role} "{name}".*\[ref=(\w+)\]', tree)
    return found[1] if found else sys.exit(f"The page has no {role} called {name}.")


def place_order(box: Sandbox) -> None:
    browser = box.browser
    browser.goto("https://shop.example/")
    tree = browser.read("tree").text or ""
    print(f"== The page, as a model sees it\n{tree}\n")
    browser.type(ORDER["name"], ref=find(tree, "textbox", "Name"))
    browser.select(ORDER["plant"], ref=find(tree, "combobox", "Plant"))
    browser.click(ref=find(tree, "button", "Order"))
    browser.wait(for_text="Thank you")
    print(f"== After the click\n{browser.read().text}\n")
    Path("order.png").write_bytes(browser.screenshot().image or b"")
    print("The screenshot is in order.png.\n")


def main() -> None:
    with tempfile.TemporaryDirectory() as directory, Sites(Path(directory)) as sites:
        rule = {
            "host": "shop.example",
            "port": 443,
            "methods": ["GET", "POST"],
            "to": f"127.0.0.1:{sites.server_port}",
        }
        with Sandbox.create(profile="browser", allow=[rule], ca=sites.certificate) as box:
            place_order(box)
            denials = [event.data for event in box.events() if event.type == "network.denied"]
        sites.shutdown()

    print("== What the page tried besides")
    for host in sorted({denial["host"] for denial in denials}):
        print(f"{host} was denied")
    if sites.posts != [("shop.example", ORDER)]:
        sys.exit(f"The shop alone should have got the order, but the servers got {sites.posts}.")


if __name__ == "__main__":
    main()
