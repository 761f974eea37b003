"""A box's brokered tools, from inside it and from outside."""

import json
from pathlib import Path
from typing import Any

from .api import Api
from .box import Box
from .install import Hutch, Word
from .mcp import Tools, request
from .remote import Remote, fetch

URL = "http://hutch.internal/mcp"
STUB = {"command": ["python3", "-c", Path(__file__).with_name("tool_server.py").read_text()]}


def policy(**profile: Any) -> str:
    return json.dumps({"version": 1, "profiles": {"default": profile}})


def box_with(hutch: Hutch, *options: Word, **profile: Any) -> Box:
    return hutch.create("--policy", hutch.plant("tools.yaml", policy(**profile)), *options)


def servers_of(hutch: Hutch, box: Box) -> list[Box]:
    listed = hutch.api.items("/v1/boxes", label=f"hutch.serves={box.id}")
    return [Box(hutch.api, each["id"]) for each in listed]


class Brokered(Tools):
    def __init__(self, box: Box) -> None:
        self.box = box

    def data(self, tool: str, /, **arguments: Any) -> Any:
        return json.loads(self.ok(tool, **arguments))

    def names(self) -> set[str]:
        return {tool["name"] for tool in self.ask(request("tools/list"))["result"]["tools"]}


class Inside(Brokered):
    def ask(self, message: Any) -> Any:
        text = message if isinstance(message, str) else json.dumps(message)
        return json.loads(self.box.ok(["curl", "-sS", "--data-binary", "@-", URL], stdin=text))


class Outside(Brokered):
    """On the API: as the owner, or with the key of a Remote."""

    def ask(self, message: Any) -> Any:
        api: Api = self.box.api
        route, body = f"/mcp/{self.box.id}/broker", json.dumps(message).encode()
        if isinstance(api, Remote):
            return json.loads(
                fetch(api.url + route, "POST", body, Authorization=f"Bearer {api.key}").data
            )
        head = (
            f"POST {route} HTTP/1.1\r\nHost: h\r\nConnection: close\r\nContent-Length: {len(body)}"
        )
        with api.connect() as sock, sock.makefile("rb") as reply:
            sock.sendall(head.encode() + b"\r\n\r\n" + body)
            return json.loads(reply.read().partition(b"\r\n\r\n")[2])
