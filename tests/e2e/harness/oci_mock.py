"""A registry that a test can make misbehave."""

import contextlib
import json
import secrets
import ssl
import threading
from collections.abc import Callable
from typing import Any

from . import oci
from .mocks import HttpMock, Request
from .settings import DEADLINE

Answer = Callable[[Request], Any]


def small_image(layers: int = 1, size: int = 20_000, **config: Any) -> oci.Image:
    """Each call gives other blobs, so that no pull finds another's in the store."""
    contents = [[oci.file(f"file{n}", secrets.token_bytes(size))] for n in range(layers)]
    return oci.Image(*contents, **config)


def offset(request: Request) -> int:
    return int(request.headers.get("Range", "bytes=0-").removeprefix("bytes=").rstrip("-"))


class MockRegistry:
    """Every repository has everything. `faults` maps a tag or a digest to what answers for it."""

    def __init__(self, cleanup: contextlib.ExitStack, tls: ssl.SSLContext | None = None) -> None:
        self.content: dict[str, bytes] = {}
        self.faults: dict[str, Answer] = {}
        self.admits: Callable[[Request], bool] = lambda request: True
        self.challenge = 'Basic realm="mock"'
        self.released = threading.Event()
        self.mock = HttpMock("registry", 0, self.answer, tls)
        self.place, self.requests = self.mock.endpoint, self.mock.requests
        self.url = f"{'https' if tls else 'http'}://{self.place}"
        cleanup.callback(self.mock.close)
        cleanup.callback(self.released.set)

    def add(self, image: oci.Image, tag: str) -> str:
        self.content |= image.blobs
        return self.add_document(image.manifest, tag)

    def add_document(self, document: bytes | dict[str, Any], tag: str) -> str:
        text = document if isinstance(document, bytes) else json.dumps(document).encode()
        self.content |= {tag: text, oci.digest(text): text}
        return f"{self.place}/team/app:{tag}"

    def asked(self, key: str) -> list[Request]:
        return [request for request in self.requests if request.target.endswith(f"/{key}")]

    def answer(self, request: Request) -> None:
        if self.admits(request):
            self.faults.get(request.target.rpartition("/")[2], self.serve)(request)
        else:
            request.reply(status=401, headers={"WWW-Authenticate": self.challenge})

    def serve(self, request: Request, most: int | None = None, hold: bool = False) -> None:
        """After `most` bytes it hangs up, or with `hold` waits until `released` is set."""
        whole = self.content.get(request.target.partition("?")[0].rpartition("/")[2])
        if whole is None:
            request.reply(status=404)
            return
        out, start = request.handler, offset(request)
        out.send_response(206 if start else 200)
        if start:
            out.send_header("Content-Range", f"bytes {start}-{len(whole) - 1}/{len(whole)}")
        out.send_header("Content-Length", str(len(whole) - start))
        out.end_headers()
        out.wfile.write(whole[start:][:most])
        if hold and self.released.wait(DEADLINE):
            out.wfile.write(whole[start:][most:])
        out.close_connection = most is not None

    def in_turn(self, *answers: Answer) -> Answer:
        """Each of these once, and then the content."""
        waiting = list(answers)

        def answer(request: Request) -> None:
            (waiting.pop(0) if waiting else self.serve)(request)

        return answer
