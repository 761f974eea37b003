"""HTTP requests made from inside a box, many to one command, and sent exactly as written."""

import json
from dataclasses import dataclass
from typing import Any

from .box import Box

CLIENT = """
import http.client, json, os, ssl, sys, urllib.parse
context, connections, replies = ssl.create_default_context(), {}, []
for url, method, headers, body in json.loads(sys.argv[1]):
    scheme, place = urllib.parse.urlsplit(url)[:2]
    origin = f"{scheme}://{place}"
    if origin not in connections:
        connections[origin] = (http.client.HTTPSConnection(place, context=context)
                               if scheme == "https" else http.client.HTTPConnection(place))
    connection = connections[origin]
    headers = {name: os.path.expandvars(value) for name, value in headers.items()}
    connection.request(method, os.path.expandvars(url[len(origin):]) or "/", body, headers)
    response = connection.getresponse()
    fields = {name.lower(): value for name, value in response.getheaders()}
    replies.append([response.status, response.reason, fields, response.read().decode("latin-1")])
    if fields.get("hutch-gate") in ("denied", "failed"):
        connection.close()
print(json.dumps(replies))
"""


@dataclass
class Heard:
    status: int
    reason: str
    headers: dict[str, str]  # by lowercase name
    body: str

    def refusal(self, status: int = 403) -> Any:
        """The error of an answer that must be the gate's own."""
        assert self.status == status, self
        assert "hutch-gate" in self.headers, self
        error = json.loads(self.body)["error"]
        assert error["message"]
        assert error["remedy"]
        return error


def ask(
    url: str, headers: dict[str, str] | None = None, method: str = "GET", body: str | None = None
) -> list[Any]:
    """$NAME in the path or in a header's value is the box's variable."""
    return [url, method, headers or {}, body]


def talk(box: Box, *requests: list[Any]) -> list[Heard]:
    """Requests to one origin share a connection, until the gate refuses one."""
    return [Heard(*reply) for reply in json.loads(box.python(CLIENT, json.dumps(requests)))]
