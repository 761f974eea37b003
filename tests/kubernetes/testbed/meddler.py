"""A proxy in front of the real API server, which makes the faults that a test asks for."""

import base64
import contextlib
import http.client
import http.server
import json
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import yaml

from harness.authority import Authority
from harness.settings import DEADLINE


@dataclass
class Request:
    method: str
    target: str
    token: str
    body: bytes
    at: float = field(default_factory=time.monotonic)

    @property
    def verb(self) -> str:
        if self.method == "GET":
            return "watch" if "watch=true" in self.target else "list"
        return "create" if self.method == "POST" else "delete"

    @property
    def pod(self) -> str:
        """The name of the one that it creates."""
        return str(json.loads(self.body)["metadata"]["name"])

    @property
    def creates_box(self) -> bool:
        is_real = self.verb == "create" and "dryRun" not in self.target
        return is_real and "control" not in self.pod


class Exchange(http.server.BaseHTTPRequestHandler):
    """One request a connection. A rule answers it with these methods, or leaves it unanswered."""

    server: "Meddler"
    asked: Request

    def log_message(self, *_: Any) -> None:
        pass

    def answer(self, status: int, body: Any, **headers: str) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode() + b"\n")

    def refuse(self, status: int, message: str, **headers: str) -> None:
        self.answer(status, {"kind": "Status", "code": status, "message": message}, **headers)

    def forward(self, *, unheard: bool = False) -> None:
        with self.server.upstream(self.asked) as reply:
            if unheard:
                return
            self.send_response(reply.status)
            self.end_headers()
            while chunk := reply.read1():
                self.wfile.write(chunk)

    def _serve(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        self.asked = Request(self.command, self.path, token, body)
        self.server.seen.append(self.asked)
        with contextlib.suppress(OSError, http.client.HTTPException):
            self.server.rule(self)

    do_GET = do_POST = do_DELETE = _serve


class Meddler(http.server.ThreadingHTTPServer):
    """It passes requests on with the kubeconfig's token, whichever one the client has."""

    def __init__(self, kubeconfig: Path) -> None:
        super().__init__(("127.0.0.1", 0), Exchange)
        self.config = yaml.safe_load(kubeconfig.read_text())
        self.authority = Authority(kubeconfig.parent)
        self.tls = self.authority.context("127.0.0.1")
        self.rule: Callable[[Exchange], None] = Exchange.forward
        self.seen: list[Request] = []
        self._watches: list[socket.socket] = []
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def finish_request(self, request: Any, address: Any) -> None:
        with contextlib.suppress(OSError), self.tls.wrap_socket(request, server_side=True) as tls:
            super().finish_request(tls, address)
            tls.settimeout(0.1)
            tls.unwrap()  # which is what ends the body

    def kubeconfig(self, **user: Any) -> str:
        cluster = {
            "server": f"https://127.0.0.1:{self.server_port}",
            "certificate-authority-data": base64.b64encode(
                self.authority.file.read_bytes()
            ).decode(),
        }
        changes = {
            "clusters": [self.config["clusters"][0] | {"cluster": cluster}],
            "users": [self.config["users"][0] | {"user": user}],
        }
        return yaml.safe_dump(json.loads(json.dumps(self.config | changes)))

    @contextlib.contextmanager
    def upstream(self, asked: Request) -> Iterator[http.client.HTTPResponse]:
        cluster = self.config["clusters"][0]["cluster"]
        authority = base64.b64decode(cluster["certificate-authority-data"]).decode()
        server = http.client.HTTPSConnection(
            urlsplit(cluster["server"]).netloc,
            context=ssl.create_default_context(cadata=authority),
            timeout=4 * DEADLINE,
        )
        headers = {
            "Authorization": f"Bearer {self.config['users'][0]['user']['token']}",
            "Content-Type": "application/json",
        }
        with contextlib.closing(server):
            server.request(asked.method, asked.target, asked.body or None, headers)
            if asked.verb == "watch":
                self._watches.append(server.sock)
            with server.getresponse() as reply:
                yield reply

    @contextlib.contextmanager
    def ruling(self, rule: Callable[[Exchange], None]) -> Iterator[list[Request]]:
        """Yields the requests that arrive meanwhile."""
        before, self.rule, self.seen = self.rule, rule, []
        try:
            yield self.seen
        finally:
            self.rule = before

    def cut_watches(self) -> None:
        while self._watches:
            with contextlib.suppress(OSError):
                socket.socket.shutdown(self._watches.pop(), socket.SHUT_RDWR)

    def close(self) -> None:
        self.shutdown()
        self.cut_watches()
        self.server_close()
