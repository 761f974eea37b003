"""What lies beyond the door in one test: mocks, and an authority that its hutch trusts."""

import contextlib
import os
import shutil
import socket
import ssl
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .authority import Authority
from .install import Hutch
from .mocks import HttpMock, Request, TcpMock
from .settings import DEADLINE, SYSTEM_PATH, unavailable, until

Answer = Callable[[Request], Any]
UNUSED = ("bitcode", "doc", "locale", "man")


def free_port() -> int:
    """For a program that cannot be told to pick its own."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def server_program(package: str, pattern: str, scratch: Path) -> Path:
    """From the package that scripts/servers unpacked, or else from an installed one."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    unpacked, copy = cache / "hutch-test/servers" / package, scratch / package
    if unpacked.is_dir() and not copy.exists():  # a copy, since the cache may be private
        shutil.copytree(unpacked, copy, symlinks=True, ignore=shutil.ignore_patterns(*UNUSED))
    found = [*copy.glob(pattern), *Path("/").glob(pattern)]
    return found[0] if found else unavailable(f"{package} is missing: run scripts/need test")


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class World:
    def __init__(self, hutch: Hutch) -> None:
        self.directory = hutch.top / "world"
        self.directory.mkdir()
        self.authority = Authority(self.directory)
        hutch.env["SSL_CERT_FILE"] = str(self.authority.file)
        self.cleanup = contextlib.ExitStack()

    def _keep(self, mock: Any) -> Any:
        self.cleanup.callback(mock.close)
        return mock

    def http(self, name: str, answer: Answer | None = None, port: int = 80) -> HttpMock:
        return self._keep(HttpMock(name, port, answer, None))

    def https(
        self,
        name: str,
        answer: Answer | None = None,
        port: int = 443,
        tls: ssl.SSLContext | None = None,
    ) -> HttpMock:
        return self._keep(HttpMock(name, port, answer, tls or self.authority.context(name)))

    def tcp(
        self,
        name: str,
        port: int,
        serve: Callable[[socket.socket], Any],
        tls: ssl.SSLContext | None = None,
    ) -> TcpMock:
        return self._keep(TcpMock(name, port, serve, tls))

    def server(self, *argv: str | Path, port: int, **options: Any) -> subprocess.Popen[bytes]:
        """Starts a real server, waits until it listens on this port, and ends it with the test."""
        options.setdefault("env", {"PATH": SYSTEM_PATH})
        process = subprocess.Popen(argv, stdin=subprocess.DEVNULL, **options)
        self.cleanup.callback(process.wait, DEADLINE)
        self.cleanup.callback(process.terminate)
        until(f"{argv[0]} listens", lambda: process.poll() is not None or is_listening(port))
        assert process.poll() is None, f"{argv[0]} did not start"
        return process
