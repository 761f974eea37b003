"""The API over TCP, as whoever has a key uses it."""

import http.client
import re
import socket
import ssl
from typing import Any
from urllib.parse import urlsplit

from .api import Api
from .box import Box
from .install import Hutch, Word

ON_HOST = "version: 1\nprofiles:\n  default: {image: host}\n"


class Remote(Api):
    def __init__(self, hutch: Hutch, url: str, key: str, tls: ssl.SSLContext | None = None) -> None:
        super().__init__(hutch.api.path, hutch.identity)
        self.url, self.key, self.tls = url, key, tls
        self.port = urlsplit(url).port
        self.isolation, self.deadline = hutch.api.isolation, hutch.api.deadline
        self.before_request, self.on_refusal = hutch.api.before_request, hutch.api.on_refusal
        self.env = {"HUTCH_URL": url, "HUTCH_API_KEY": key}

    def connect(self) -> socket.socket:
        sock = socket.create_connection(("127.0.0.1", self.port), self.deadline)
        return self.tls.wrap_socket(sock, server_hostname="localhost") if self.tls else sock

    def send(self, method: str, route: str, body: Any = None, **options: Any) -> socket.socket:
        login = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        login["Host"] = f"localhost:{self.port}"
        options["headers"] = login | options.get("headers", {})
        return super().send(method, route, body, **options)

    def create(self, **request: Any) -> Box:
        return Box(self, self.post("/v1/boxes", request)["id"])


def manifest(hutch: Hutch, text: str = ON_HOST) -> None:
    """By default one that lets keys use `host`, so that no image is needed."""
    hutch.configure("manifest.yaml", text)


def remote(hutch: Hutch, *options: Word, **spawning: Any) -> Remote:
    """With a new key, on the loopback listener."""
    key = hutch("key", "create", *options, **spawning).out.strip()
    return Remote(hutch, hutch.api.post("/v1/listener")["url"], key)


def serve(hutch: Hutch, *options: Word) -> tuple[Any, str]:
    """`hutch serve` with one listener, and that one's URL."""
    server = hutch.spawn("serve", *options)
    line = server.stderr.readline().decode()
    assert "listening on" in line, line
    assert b"serving" in server.stderr.readline()
    return server, re.search(r"https?://\S+", line)[0]


def fetch(url: str, method: str = "GET", body: Any = None, tls: Any = None, **headers: str) -> Any:
    """Asks this machine, whatever the URL's host is. The body is in `data`."""
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc)
    sock = socket.create_connection(("127.0.0.1", parts.port), 60)
    connection.sock = tls.wrap_socket(sock, server_hostname=parts.hostname) if tls else sock
    try:
        target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request(method, target, body, named)
        response = connection.getresponse()
        response.data = response.read()
        return response
    finally:
        connection.close()
