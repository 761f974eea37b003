"""Mocks behind every name that a page can mention, on an island with no route to the real ones."""

import contextlib
import functools
import re
import socket
import ssl
import threading
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

from .. import island as islands
from .. import oci, registries
from ..install import Hutch
from ..mocks import Request
from ..world import World

MIRROR = "https://mirror.example"
PAGE = """<!DOCTYPE html><title>Mock</title>Hello from {host} <a href="/boots">Boots</a>
<form><input type="search" name="q" aria-label="Search"></form>
"""
# Else a resolver's daemon on the machine could be asked, through its socket.
ONLY_OUR_NAME_SERVER = """
mount --bind "$0" /etc/nsswitch.conf
if [ -d /run/nscd ]; then mount -t tmpfs tmpfs /run/nscd; fi
"""


class _EveryName(dict):
    def __contains__(self, name: object) -> bool:
        return True

    def get(self, name: str, default: Any = None) -> Any:
        return super().get(name, [islands.PUBLIC])


def _pump(source: socket.socket, sink: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


def _join(client: socket.socket, port: int) -> None:
    with client, socket.create_connection(("127.0.0.1", port)) as server:
        back = threading.Thread(target=_pump, args=(server, client), daemon=True)
        back.start()
        _pump(client, server)
        back.join()


def _empty_deb(control: str) -> bytes:
    members = {
        "debian-binary": b"2.0\n",
        "control.tar.gz": registries.tarred({"./control": control}),
        "data.tar.gz": registries.tarred({}),
    }
    return b"!<arch>\n" + b"".join(
        f"{name:16}{0:<12}{0:<6}{0:<6}{644:<8}{len(data):<10}`\n".encode()
        + data.ljust(len(data) + len(data) % 2, b"\n")
        for name, data in members.items()
    )


class Internet:
    """A host serves PAGE, unless it is in `sites`. Each is also a registry with all `images`."""

    def __init__(self, hutch: Hutch, world: World) -> None:
        self.island = islands.Island(hutch, world.cleanup)
        lookups = hutch.plant("island/nsswitch.conf", "hosts: files dns\n")
        covered = hutch.program(*hutch.wrapper, "sh", "-ec", ONLY_OUR_NAME_SERVER, lookups)
        assert covered.code == 0, covered.err
        self.island.dns.names = self.names = _EveryName()
        self.sites: dict[str, Callable[[Request], Any]] = {"mirror.example": self._mirror}
        self.requests: list[Request] = []
        self._world = world
        self._files: registries.Files = {}
        self._images: dict[str, bytes] = {}
        tls = world.authority.context("unnamed.example")
        context_for = functools.cache(world.authority.context)

        def choose(connection: ssl.SSLObject, name: str | None, _: Any) -> None:
            connection.context = context_for(name) if name else tls

        tls.sni_callback = choose
        self.lead(443, world.https("any", self._answer, tls=tls).port)
        sources = hutch.plant("apt/sources.list", f"deb [trusted=yes] {MIRROR}/apt /\n")
        hutch.env |= {
            "PIP_INDEX_URL": f"{MIRROR}/pip/simple",
            "npm_config_registry": f"{MIRROR}/npm/",
            "APT_CONFIG": str(hutch.plant("apt.conf", f'Dir::Etc "{sources.parent}";')),
        }

    def lead(self, port: int, mock_port: int, side: islands.Namespace | None = None) -> None:
        """Joins a port of the far side, or of this one, to a mock on the test's own loopback."""
        listener = (side or self.island.far).make(lambda: socket.create_server(("", port)))
        self._world.cleanup.callback(listener.shutdown, socket.SHUT_RD)

        def accept() -> None:
            with listener, contextlib.suppress(OSError):
                while True:
                    arguments = (listener.accept()[0], mock_port)
                    threading.Thread(target=_join, args=arguments, daemon=True).start()

        threading.Thread(target=accept, daemon=True).start()

    def publish(self, prefix: str, files: registries.Files) -> None:
        self._files |= {f"/{prefix}/{path}": content for path, content in files.items()}

    def publish_debs(self, *names: str) -> None:
        """They are empty, and older than any real one, which apt therefore keeps."""
        index = ""
        for name in names:
            control = f"Package: {name}\nVersion: 0\nArchitecture: all\n"
            control += "Maintainer: nobody\nDescription: a mock\n"
            deb = _empty_deb(control)
            self.publish("apt", {f"{name}.deb": deb})
            index += f"{control}Filename: {name}.deb\nSize: {len(deb)}\n"
            index += f"SHA256: {oci.digest(deb).removeprefix('sha256:')}\n\n"
        self.publish("apt", {"Packages": index})

    def publish_image(self, tag: str, image: oci.Image) -> None:
        self._images |= image.blobs | {tag: image.manifest}

    def sent_to(self, host: str) -> list[Request]:
        return [request for request in self.requests if request.headers["Host"] == host]

    def _mirror(self, request: Request) -> None:
        path = unquote(request.target)
        kind = "text/html" if path.endswith("/") else "application/octet-stream"
        status = 200 if path in self._files else 404
        request.reply(self._files.get(path, ""), status, {"Content-Type": kind})

    def _answer(self, request: Request) -> None:
        self.requests.append(request)
        host = request.headers["Host"]
        if host in self.sites:
            self.sites[host](request)
        elif asked := re.fullmatch(r"/v2/.+/(?:manifests|blobs)/(.+)", request.target):
            request.reply(self._images.get(asked[1], ""), 200 if asked[1] in self._images else 404)
        else:
            request.reply(PAGE.format(host=host), headers={"Content-Type": "text/html"})
