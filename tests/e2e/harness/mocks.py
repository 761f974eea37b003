"""Servers on loopback that stand for the outside. Each connection has a thread."""

import contextlib
import socket
import ssl
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler
from typing import Any


class TcpMock:
    """Boxes know it as `name` and `public_port`; `port` is where it really listens."""

    def __init__(
        self,
        name: str,
        public_port: int,
        serve: Callable[[socket.socket], Any],
        tls: ssl.SSLContext | None = None,
        address: str = "127.0.0.1",
    ) -> None:
        self.name, self.public_port = name, public_port
        self.connections = 0
        self._serve, self._tls = serve, tls
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        self._listener = socket.create_server((address, 0), family=family, backlog=1024)
        self.port = self._listener.getsockname()[1]
        self.endpoint = f"[{address}]:{self.port}" if ":" in address else f"{address}:{self.port}"
        self.pin = f"{name}:{public_port}={self.endpoint}"
        self._open: set[socket.socket] = set()
        threading.Thread(target=self._accept, daemon=True).start()

    def rule(self, members: str = "") -> str:
        """The pin as a mapping, with more members such as "methods: [GET]"."""
        pin = f'host: {self.name}, port: {self.public_port}, to: "{self.endpoint}"'
        return f"{{{pin}, {members}}}" if members else f"{{{pin}}}"

    def _accept(self) -> None:
        with self._listener, contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                self.connections += 1
                threading.Thread(target=self._run, args=(client,), daemon=True).start()

    def _run(self, client: socket.socket) -> None:
        with contextlib.suppress(OSError):
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self._tls:
                client = self._tls.wrap_socket(client, server_side=True)
            self._open.add(client)
            self._serve(client)
        self._open.discard(client)
        client.close()

    def close(self) -> None:
        for each in [self._listener, *self._open]:
            with contextlib.suppress(OSError):
                socket.socket.shutdown(each, socket.SHUT_RDWR)


@dataclass
class Request:
    method: str
    target: str
    headers: Message
    body: bytes
    handler: BaseHTTPRequestHandler  # rfile, wfile and close_connection, to answer by hand

    def reply(
        self,
        body: str | bytes | Iterable[bytes] = b"",
        status: int = 200,
        headers: dict[str, str] | None = None,
    ) -> None:
        """Each item of an iterable is sent at once, as a chunk."""
        out = self.handler
        body = body.encode() if isinstance(body, str) else body
        out.send_response(status)
        for name, value in (headers or {}).items():
            out.send_header(name, value)
        if isinstance(body, bytes):
            out.send_header("Content-Length", str(len(body)))
        else:
            out.send_header("Transfer-Encoding", "chunked")
        out.end_headers()
        if self.method == "HEAD":
            return
        if isinstance(body, bytes):
            out.wfile.write(body)
            return
        for chunk in filter(None, body):
            out.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        out.wfile.write(b"0\r\n\r\n")


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Any

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("do_"):
            raise AttributeError(name)
        return self._answer

    def _take(self, size: int) -> bytes:
        data = self.rfile.read(size)
        if len(data) < size:
            raise ConnectionAbortedError
        return data

    def _body(self) -> bytes:
        if "Transfer-Encoding" not in self.headers:
            return self._take(int(self.headers.get("Content-Length", 0)))
        parts = []
        while size := int((self._take(1) + self.rfile.readline()).split(b";")[0], 16):
            parts.append(self._take(size + 2)[:-2])
        while self.rfile.readline().strip():
            pass
        return b"".join(parts)

    def _answer(self) -> None:
        target = self.requestline.split(" ")[1]
        request = Request(self.command, target, self.headers, self._body(), self)
        self.server.requests.append(request)
        self.server.answer(request)

    def log_message(self, *args: Any) -> None:
        pass


class HttpMock(TcpMock):
    """HTTP/1.1. `requests` has those that arrived whole; `answer` may be replaced at any time."""

    def __init__(
        self,
        name: str,
        public_port: int,
        answer: Callable[[Request], Any] | None,
        tls: ssl.SSLContext | None,
        address: str = "127.0.0.1",
    ) -> None:
        self.requests: list[Request] = []
        self.answer = answer or (lambda request: request.reply(f"hello from {name}"))
        scheme, usual_port = ("https", 443) if tls else ("http", 80)
        self.url = f"{scheme}://{name}" + ("" if public_port == usual_port else f":{public_port}")
        super().__init__(name, public_port, lambda c: _Handler(c, ("", 0), self), tls, address)
