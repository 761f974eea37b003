"""Exact bytes on both sides of the gate, for what no ordinary client or server would send."""

import json
import socket
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .box import Box
from .install import Hutch
from .mocks import TcpMock

PROBE = Path(__file__).parents[1] / "probes" / "talk.py"
TOKEN = "the-real-token-0123456789"
PLACEHOLDER = "hutch-secret-TOKEN-placeholder"
BEARER = '-H "Authorization: Bearer $TOKEN"'

FINISH = ("finish", None)
UNTIL_THE_END = ("hear", None)


def hear(text: str) -> tuple[str, str]:
    return ("hear", text)


def box_with_secret(hutch: Hutch, *mocks: TcpMock, members: str = "", more: Any = ()) -> Box:
    """A box that may reach the mocks, each of which has $TOKEN bound to it."""
    hutch.env["TOKEN"] = TOKEN
    options = []
    for mock in mocks:
        options += ["--allow", mock.rule(members)]
        options += ["--secret", f"TOKEN@{mock.name}:{mock.public_port}"]
    return hutch.create(*options, *more)


@dataclass
class Heard:
    text: str
    end: str | None  # closed, reset, or cut (TLS with no close_notify); None if it was left open

    @property
    def status(self) -> int:
        return int(self.text.split(" ")[1])

    @property
    def body(self) -> str:
        return self.text.split("\r\n\r\n", 1)[1]


def talk(box: Box, mock: TcpMock, *conversations: list[Any]) -> tuple[list[Heard], list[Any]]:
    """One connection for each list, whose text is sent. Returns what was heard, and the denials."""
    plan = [
        (
            mock.name,
            mock.public_port,
            mock.public_port == 443,
            [("say", step) if isinstance(step, str) else step for step in steps],
        )
        for steps in conversations
    ]
    box.write("/tmp/plan.json", json.dumps(plan).encode())
    result = box.exec(["python3", "-c", PROBE.read_text(), "/tmp/plan.json"])
    assert result["exit_code"] == 0, result
    return [Heard(*each) for each in json.loads(result["stdout"])], result["denied"]


def read_until(connection: socket.socket, end: bytes = b"\r\n\r\n") -> bytes:
    """Takes nothing beyond `end`. Returns less if the connection ends."""
    data = b""
    while not data.endswith(end) and (byte := connection.recv(1)):
        data += byte
    return data
