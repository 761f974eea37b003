"""Each route of a desktop, once, in a box that has none: a command answers in its place."""

import base64
import json
from typing import Any

from .api import Api
from .box import Box

PNG, JPEG = b"\x89PNG\r\n\x1a\nrest", b"\xff\xd8\xffrest"
ANSWERER = """
import sys
for line in sys.stdin:
    name, _, question = line.strip().partition(" ")
    if question:
        print(question, file=open("/tmp/questions", "a"), flush=True)
        print(name, open("/tmp/answer").read(), flush=True)
"""


class Impostor:
    """Says what it is told to, as a hostile box might."""

    def __init__(self, box: Box) -> None:
        self.box, self.url = box, f"{box.url}/desktop"
        self.says(image=base64.b64encode(PNG).decode(), password="abcd1234")
        self.process = box.start(
            ["python3", "-c", ANSWERER], stdin=True, tag="hutch-resident desktop"
        )

    def says(self, **answer: Any) -> None:
        self.box.write("/tmp/answer", json.dumps(answer).encode())

    def questions(self) -> list[Any]:
        return [json.loads(line) for line in self.box.read("/tmp/questions").splitlines()]


def use_every_route(api: Api) -> None:
    box = Box(api, api.post("/v1/boxes", {})["id"])
    url = Impostor(box).url
    assert api.post(f"{url}/actions", {"action": "screenshot"})["action"] == "screenshot"
    assert api.get(f"{url}/screenshot") == PNG
    assert api.post(f"{url}/view", {"control": True})["url"].endswith("abcd1234")
    assert api.get(url) == {"running": True, "taken_over": True}
    api.call("DELETE", f"{url}/control")
    api.call("DELETE", box.url)
