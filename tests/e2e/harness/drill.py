"""Running `hutch selftest`, and a daemon that gives its boxes more than they ask for."""

import contextlib
import select
import socket
import socketserver
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import settings
from .install import Hutch

DONE = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}"


def prepare(hutch: Hutch) -> Path:
    """Gives the drill a directory of its own for temporary files, and time for its many steps."""
    hutch.api.deadline = max(hutch.api.deadline, 8 * settings.DEADLINE)
    temporary = hutch.work / "tmp"
    temporary.mkdir(exist_ok=True)
    hutch.identity.own(temporary)
    hutch.env["TMPDIR"] = str(temporary)
    return temporary


def run(hutch: Hutch, *options: str, code: int = 0, **more: Any) -> Any:
    prepare(hutch)
    done = hutch("selftest", "--json", *options, code=None, **more)
    others = [p for p in done.json.get("probes", []) if p["status"] != "pass"]
    assert done.code == code, (others, done.err)
    assert done.json["ok"] == (code == 0)
    return done.json


def named(report: Any, status: str) -> set[str]:
    return {probe["name"] for probe in report["probes"] if probe["status"] == status}


def remains(hutch: Hutch) -> list[Any]:
    """Of any drill, in an installation that has nothing else."""
    return [
        *Path(hutch.env["TMPDIR"]).iterdir(),
        *hutch.home.glob("client/projects/*/*"),
        *hutch.api.items("/v1/boxes", all=True),
        *hutch.api.items("/v1/snapshots"),
        *hutch.api.items("/v1/projects"),
        *hutch.api.get("/v1/baselines")["ids"],
    ]


@contextlib.contextmanager
def lax_home(hutch: Hutch, swaps: dict[bytes, bytes], ignored: bytes = b"") -> Iterator[Path]:
    """A home whose socket leads to the real daemon, but edits requests on the way. One that has
    `ignored` in it is only said to be done."""

    class Relay(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with socket.socket(socket.AF_UNIX) as daemon, contextlib.suppress(ConnectionError):
                daemon.connect(str(hutch.api.path))
                while True:
                    source = select.select([self.request, daemon], [], [])[0][0]
                    if not (data := source.recv(1 << 16)):
                        return
                    if source is daemon:
                        self.request.sendall(data)
                    elif ignored and ignored in data:
                        self.request.sendall(DONE)
                    else:
                        for old, new in swaps.items():  # padded, so that lengths stay true
                            data = data.replace(old, new.ljust(len(old)))
                        daemon.sendall(data)

    hutch.daemon()
    home = hutch.top / "lax"
    home.mkdir(0o700)
    (home / "launcher.sock").symlink_to(hutch.home / "launcher.sock")
    with socketserver.ThreadingUnixStreamServer(str(home / "hutch.sock"), Relay) as server:
        (home / "hutch.sock").chmod(0o600)
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield home
        finally:
            server.shutdown()
