"""A client of the native API that checks every reply against its description."""

import contextlib
import http.client
import json
import socket
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from . import spec
from .identity import Identity
from .settings import DEADLINE


class Reply:
    """The head has arrived; the body is read on demand."""

    def __init__(self, sock: socket.socket, operation: Any) -> None:
        self.socket = sock
        self.response = http.client.HTTPResponse(sock)
        self.response.begin()
        self.status = self.response.status
        assert self.response.getheader("Hutch-Version"), "the reply has no Hutch-Version"
        self.media_type = self.response.getheader("Content-Type", "").partition(";")[0]
        self.validator = spec.reply_validator(operation, self.status, self.media_type)

    def __enter__(self) -> "Reply":
        return self

    def __exit__(self, *_: object) -> None:
        self.response.close()
        self.socket.close()

    def _parse(self, text: bytes) -> Any:
        value = json.loads(text.decode())
        self.validator.validate(value)
        return value

    def lines(self) -> Iterator[Any]:
        assert self.media_type == "application/x-ndjson", self.body()
        return map(self._parse, iter(self.response.readline, b""))

    def body(self) -> Any:
        if self.media_type == "application/x-ndjson":
            return list(self.lines())
        data = self.response.read()
        return self._parse(data) if self.media_type == "application/json" else data


class Api:
    def __init__(self, path: Path, identity: Identity) -> None:
        self.path = path
        self.identity = identity
        self.deadline = DEADLINE
        self.isolation: dict[str, Any] = {}  # for a new box whose request names none
        self.before_request: Callable[[], None] = lambda: None
        self.on_refusal: Callable[[str], None] = lambda _: None  # one that was not expected
        self.succeeded: set[str] = set()  # operation ids

    def connect(self) -> socket.socket:
        sock = socket.socket(socket.AF_UNIX)
        try:
            with self.identity.acting():
                sock.connect(str(self.path))
        except OSError:
            sock.close()
            raise
        sock.settimeout(self.deadline)
        return sock

    def send(
        self,
        method: str,
        route: str,
        body: Any = None,
        headers: dict[str, str] | None = None,
        over: socket.socket | None = None,
        **query: Any,
    ) -> socket.socket:
        """A dict is sent as JSON, bytes as they are, and an iterator in chunks."""
        self.before_request()
        headers = dict(headers or {})
        if isinstance(body, dict):
            if route == "/v1/boxes" and "isolation" not in body:
                body = self.isolation | body
            body = json.dumps(body).encode()
            headers.setdefault("Content-Type", "application/json")
        words = {k: str(v).lower() if isinstance(v, bool) else v for k, v in query.items()}
        target = route + ("?" + urlencode(words, doseq=True, quote_via=quote) if query else "")
        connection = http.client.HTTPConnection("localhost")
        connection.sock = sock = over or self.connect()
        # A refusal can come before the whole request is sent.
        with contextlib.suppress(BrokenPipeError, ConnectionResetError):
            connection.request(method, target, body, headers)
        return sock

    def open(self, method: str, route: str, body: Any = None, **options: Any) -> Reply:
        operation = spec.find_operation(method, route)
        reply = Reply(self.send(method, route, body, **options), operation)
        if reply.status < 400:
            self.succeeded.add(operation["operationId"])
        return reply

    def call(self, method: str, route: str, body: Any = None, **options: Any) -> Any:
        with self.open(method, route, body, **options) as reply:
            value = reply.body()
        if reply.status >= 400:
            self.on_refusal(str(value))
        assert reply.status < 400, f"{method} {route}: {reply.status} {value}"
        return value

    def refused(self, method: str, route: str, body: Any = None, **options: Any) -> tuple[int, str]:
        """The status and the error's code."""
        with self.open(method, route, body, **options) as reply:
            assert reply.status >= 400, f"{method} {route} was accepted"
            error = reply.body()["error"]
        assert error["message"]
        assert error["remedy"]
        return reply.status, error["code"]

    def get(self, route: str, **options: Any) -> Any:
        return self.call("GET", route, **options)

    def post(self, route: str, body: Any = None, **options: Any) -> Any:
        return self.call("POST", route, body, **options)

    def items(self, route: str, **query: Any) -> list[Any]:
        """Every page of a listing."""
        page = self.get(route, **query)
        found = list(page["items"])
        while page["next"] is not None:
            page = self.get(route, after=page["next"], **query)
            found += page["items"]
        return found
