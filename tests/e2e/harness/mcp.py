"""MCP by hand, for what the official clients will not send."""

import itertools
import json
import os
import re
import select
import subprocess
from dataclasses import dataclass
from typing import Any

from . import settings
from .install import Done, Hutch, Word
from .remote import fetch

NEW = "2026-07-28"
META = {
    "io.modelcontextprotocol/protocolVersion": NEW,
    "io.modelcontextprotocol/clientCapabilities": {},
}


def request(method: str, params: Any = None, number: Any = 1) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": number, "method": method, "params": params or {}}


def tool_call(tool: str, /, number: Any = 1, **arguments: Any) -> dict[str, Any]:
    return request("tools/call", {"name": tool, "arguments": arguments}, number)


def cancellation(number: Any) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": number}}


@dataclass
class Answer:
    text: str
    images: list[Any]
    is_error: bool

    @classmethod
    def of(cls, response: Any) -> "Answer":
        assert "result" in response, response
        first, *images = response["result"]["content"]
        return cls(first["text"], images, response["result"]["isError"])


class Tools:
    def ask(self, message: Any) -> Any:
        raise NotImplementedError

    def call(self, tool: str, /, **arguments: Any) -> Answer:
        return Answer.of(self.ask(tool_call(tool, "call", **arguments)))

    def ok(self, tool: str, /, **arguments: Any) -> str:
        answer = self.call(tool, **arguments)
        assert not answer.is_error, answer.text
        return answer.text

    def fails(self, tool: str, /, **arguments: Any) -> str:
        answer = self.call(tool, **arguments)
        assert answer.is_error, answer.text
        return answer.text

    def fork(self, **arguments: Any) -> str:
        return re.search(r"fork (\w{12})", self.ok("fork", **arguments))[1]

    def until(self, command: str) -> None:
        settings.until(command, lambda: not self.call("run", command=command).is_error)


class Stdio(Tools):
    """`hutch mcp`. Whatever it prints must be a JSON-RPC message."""

    def __init__(self, hutch: Hutch, *options: Word, **spawning: Any) -> None:
        self.hutch = hutch
        self.process = hutch.spawn("mcp", *options, stdin=subprocess.PIPE, **spawning)
        self.unclaimed: list[Any] = []
        self._partial = b""

    def send(self, message: Any) -> None:
        line = message if isinstance(message, bytes) else json.dumps(message).encode()
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def receive(self, **wanted: Any) -> Any:
        """The next message that has these members."""
        for seen in itertools.count():
            while seen == len(self.unclaimed):
                assert select.select([self.process.stdout], [], [], settings.deadline_now)[0]
                data = os.read(self.process.stdout.fileno(), 1 << 20)
                assert data, self.process.stderr.read()
                *lines, self._partial = (self._partial + data).split(b"\n")
                self.unclaimed += map(json.loads, lines)
            assert self.unclaimed[seen]["jsonrpc"] == "2.0"
            if wanted.items() <= self.unclaimed[seen].items():
                return self.unclaimed.pop(seen)

    def ask(self, message: Any) -> Any:
        self.send(message)
        return self.receive(id=message["id"])

    def close(self) -> Done:
        done = self.hutch.finish(self.process)
        assert done.code == 0, done.err
        return done


class Http(Tools):
    def __init__(self, url: str, bearer: str = "") -> None:
        self.url = url
        self.headers = {"Authorization": f"Bearer {bearer}"} if bearer else {}

    def post(self, message: Any, **headers: str) -> Any:
        body = message if isinstance(message, bytes) else json.dumps(message).encode()
        return fetch(self.url, "POST", body, **self.headers | headers)

    def ask(self, message: Any) -> Any:
        response = self.post(message)
        assert response.status == 200, response.data
        return json.loads(response.data)

    def refusal(self, message: Any = None, **headers: str) -> tuple[int, Any]:
        """The status, and hutch's code for the error or else JSON-RPC's."""
        response = self.post(request("ping") if message is None else message, **headers)
        error = json.loads(response.data)["error"]
        assert error["message"]
        return response.status, error.get("data", {}).get("code", error["code"])


class Served:
    """`hutch mcp --http`."""

    def __init__(self, hutch: Hutch, *options: Word, **spawning: Any) -> None:
        self.hutch = hutch
        self.process = hutch.spawn("mcp", "--http", "--json", *options, **spawning)
        line = self.process.stdout.readline()
        assert line, self.process.stderr.read()
        shown = json.loads(line)
        self.box, self.url = shown["box"], shown["url"]
        self.endpoint, self.token = shown["endpoint"], shown["token"]
        self.tools = Http(self.url)

    def close(self) -> Done:
        self.process.terminate()
        done = self.hutch.finish(self.process)
        assert done.code == 0, done.err
        return done
