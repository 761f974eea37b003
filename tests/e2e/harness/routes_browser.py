"""Each route of the browser, once, and a program that speaks for a browser without being one."""

import base64
import json
from typing import Any

from .api import Api
from .box import Box
from .install import Hutch

PNG = b"\x89PNG\r\n\x1a\n"
IMPOSTOR = """
import pathlib, sys
for line in sys.stdin:
    name, _, question = line.strip().partition(" ")
    if question:
        with open("/tmp/questions", "a") as log:
            print(question, file=log)
        print(name, pathlib.Path("/tmp/answer").read_text(), flush=True)
"""


def answer_with(box: Box, answer: Any) -> None:
    box.write("/tmp/answer", answer if isinstance(answer, bytes) else json.dumps(answer).encode())


def pose_as_browser(box: Box, answer: Any) -> str:
    """The daemon knows its resident by a tag, which any command may carry. Returns the process."""
    answer_with(box, answer)
    return box.start(["python3", "-c", IMPOSTOR], stdin=True, tag="hutch-resident browser")


def use_every_route(hutch: Hutch, api: Api) -> None:
    box = hutch.create()
    assert api.get(f"{box.url}/browser") == {"running": False, "tabs": []}
    pose_as_browser(box, {"image": base64.b64encode(PNG).decode()})
    assert api.post(f"{box.url}/browser/actions", {"action": "screenshot"})["image"]
    assert api.get(f"{box.url}/browser/screenshot") == PNG
    assert api.post(f"{box.url}/browser/cdp")["url"].startswith("ws://127.0.0.1:")
    api.call("DELETE", box.url)
