"""One box, through the API."""

import base64
from typing import Any

from .api import Api
from .settings import until

FOREVER = "sleep 86400"


def output_of(lines: list[Any], stream: str = "stdout") -> bytes:
    return b"".join(base64.b64decode(x["base64"]) for x in lines if x.get("stream") == stream)


class Box:
    def __init__(self, api: Api, box_id: str) -> None:
        self.api = api
        self.id = box_id
        self.url = f"/v1/boxes/{box_id}"

    def show(self) -> Any:
        return self.api.get(self.url)

    @property
    def host_name(self) -> str:
        """A pod is named before it has a box."""
        return str(self.show()["enforced"].get("pod", self.id))

    def wait(self) -> Any:
        return self.api.get(f"{self.url}/wait")

    def exec(self, command: str | list[Any], **fields: Any) -> Any:
        key = "command" if isinstance(command, str) else "argv"
        return self.api.post(f"{self.url}/exec", {key: command, **fields})

    def ok(self, command: str | list[Any], **fields: Any) -> str:
        """The output of a command that must succeed."""
        result = self.exec(command, **fields)
        assert (result["exit_code"], result["reason"]) == (0, "exited"), result
        return str(result["stdout"])

    def fails(self, command: str | list[Any], **fields: Any) -> str:
        """The complaint of a command that must start, and then fail."""
        result = self.exec(command, **fields)
        assert result["reason"] == "exited", result
        assert result["exit_code"] not in (0, 126, 127), result
        return str(result["stderr"])

    def python(self, code: str, *args: str, **fields: Any) -> str:
        return self.ok(["python3", "-c", code, *args], **fields)

    def until(self, command: str) -> None:
        until(f"`{command}` succeeds", lambda: self.exec(command)["exit_code"] == 0)

    def start(self, command: str | list[Any], **fields: Any) -> str:
        """Returns the process's route."""
        key = "command" if isinstance(command, str) else "argv"
        process = self.api.post(f"{self.url}/processes", {key: command, **fields})
        return f"{self.url}/processes/{process['id']}"

    def result(self, process: str) -> Any:
        return self.api.get(process, wait=True)["result"]

    def until_printed(self, process: str, text: bytes) -> None:
        until(f"{text!r} is printed", lambda: text in output_of(self.api.get(f"{process}/output")))

    def count(self, command_line: str) -> int:
        """How many processes have exactly this command line."""
        return int(self.exec(["pgrep", "-cxf", command_line])["stdout"])

    def read(self, path: str | bytes, **query: Any) -> Any:
        return self.api.get(f"{self.url}/files", path=path, **query)

    def write(self, path: str | bytes, data: Any, **query: Any) -> Any:
        return self.api.call("PUT", f"{self.url}/files", data, path=path, **query)

    def events(self, kind: str | None = None) -> list[Any]:
        events = self.api.items("/v1/events", box=self.id, limit=1000)
        return [event for event in events if kind in (None, event["type"])]

    def until_limit_hit(self, limit: str) -> None:
        until(
            f"an event names the {limit} limit",
            lambda: any(e["data"]["limit"] == limit for e in self.events("limit.hit")),
        )
