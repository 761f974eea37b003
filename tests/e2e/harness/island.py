"""A small internet for one test, with no route to the real one.

The hutch under test runs in network and mount namespaces of its own, where it has the OWN
addresses and a name server that the test controls. One link leads to a second namespace, which has
the others. The "public" ones are from the ranges kept for documentation.
"""

import contextlib
import ctypes
import ipaddress
import os
import socket
import struct
import subprocess
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from .install import Hutch
from .settings import SYSTEM_PATH, need, unavailable

OWN, OWN6 = "192.0.2.1", "2001:db8::1"
PUBLIC, PUBLIC6, PRIVATE = "192.0.2.2", "2001:db8::2", "10.77.0.2"
SILENT, SILENT6 = "192.0.2.9", "2001:db8::9"  # what is sent there is lost
SEARCH_DOMAIN = "corp.test"

A, AAAA = 1, 28
CLONE_NEWNET = 0x40000000
NEAR_LINK, FAR_LINK, NOBODYS_LINK = "02:00:00:00:00:01", "02:00:00:00:00:02", "02:00:00:00:00:09"
# Neighbours are listed so that nothing depends on when a link has come up.
NEAR_SIDE = f"""
link set lo up
link add name near address {NEAR_LINK} type veth peer name far address {FAR_LINK} netns {{far}}
link set near up
address add {OWN}/24 dev near
address add {OWN6}/64 dev near nodad
route add {PRIVATE} via {PUBLIC}
neighbour add {PUBLIC6} lladdr {FAR_LINK} dev near
neighbour add {SILENT} lladdr {NOBODYS_LINK} dev near
neighbour add {SILENT6} lladdr {NOBODYS_LINK} dev near
"""
FAR_SIDE = f"""
link set far up
address add {PUBLIC}/24 dev far
address add {PUBLIC6}/64 dev far nodad
address add {PRIVATE}/32 dev far
neighbour add {OWN6} lladdr {NEAR_LINK} dev far
"""


class NameServer:
    """`names` has each name's addresses, or a function of the type asked for that gives them, or
    None to stay silent. `asked` has every question."""

    def __init__(self) -> None:
        self.names: dict[str, Any] = {}
        self.asked: list[tuple[str, int]] = []
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        self._socket.bind(("127.0.0.1", 53))
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self) -> None:
        with self._socket, contextlib.suppress(OSError):
            while (received := self._socket.recvfrom(512))[0]:
                if answer := self._answer(received[0]):
                    self._socket.sendto(answer, received[1])

    def _answer(self, query: bytes) -> bytes | None:
        labels, at = [], 12
        while size := query[at]:
            labels.append(query[at + 1 : at + 1 + size].decode().lower())
            at += 1 + size
        name, kind = ".".join(labels), int.from_bytes(query[at + 1 : at + 3], "big")
        self.asked.append((name, kind))
        known = self.names.get(name, [])
        if (addresses := known(kind) if callable(known) else known) is None:
            return None
        packed = [ipaddress.ip_address(address).packed for address in addresses]
        suited = [each for each in packed if len(each) == {A: 4, AAAA: 16}[kind]]
        records = [struct.pack(">HHHIH", 0xC00C, kind, 1, 60, len(x)) + x for x in suited]
        flags = 0x8180 if name in self.names else 0x8183
        head = query[:2] + struct.pack(">5H", flags, 1, len(records), 0, 0)
        return head + query[12 : at + 5] + b"".join(records)

    def close(self) -> None:
        with contextlib.suppress(OSError):  # it complains, but wakes the thread
            self._socket.shutdown(socket.SHUT_RD)


class Server:
    """On a given port of every address in its namespace, for one client at a time."""

    def __init__(self, port: int, serve: Callable[[socket.socket], Any]) -> None:
        self.connections = 0
        self._serve = serve
        self._socket = socket.create_server(("", port), family=socket.AF_INET6, dualstack_ipv6=True)
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self) -> None:
        with self._socket, contextlib.suppress(OSError):
            while True:
                client, _ = self._socket.accept()
                self.connections += 1
                with client, contextlib.suppress(OSError):
                    self._serve(client)

    def close(self) -> None:
        self._socket.shutdown(socket.SHUT_RD)


class Namespace:
    def __init__(self, cleanup: contextlib.ExitStack, *flags: str, setup: str = "true") -> None:
        argv = ["unshare", "--net", *flags, "sh", "-c", f"{setup} && echo && exec cat"]
        pipe = subprocess.PIPE
        holder = subprocess.Popen(argv, stdin=pipe, stdout=pipe, env={"PATH": SYSTEM_PATH})
        cleanup.enter_context(holder)
        if not (holder.stdout and holder.stdout.readline()):
            unavailable("cannot make a network namespace")
        self.pid = holder.pid
        self.enter = ["nsenter", "--net", f"--target={self.pid}"]

    def configure(self, commands: str) -> None:
        argv = [*self.enter, "ip", "-batch", "-"]
        subprocess.run(argv, input=commands, text=True, check=True, env={"PATH": SYSTEM_PATH})

    def make(self, maker: Callable[[], Any]) -> Any:
        """Calls it on a thread that has moved there, so that its sockets are there too."""

        def run() -> Any:
            with open(f"/proc/{self.pid}/ns/net", "rb") as handle:
                if ctypes.CDLL(None, use_errno=True).setns(handle.fileno(), CLONE_NEWNET):
                    raise OSError(ctypes.get_errno(), "cannot enter the namespace")
            return maker()

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(run).result()


class Island:
    def __init__(self, hutch: Hutch, cleanup: contextlib.ExitStack) -> None:
        need("unshare", "nsenter", "ip")
        self._cleanup = cleanup
        self.hosts = hutch.plant("island/hosts", "127.0.0.1 localhost\n")  # its /etc/hosts
        hutch.plant("island/resolv.conf", f"nameserver 127.0.0.1\nsearch {SEARCH_DOMAIN}\n")
        files = ("hosts", "resolv.conf")
        covers = " && ".join(f"mount --bind {self.hosts.parent / x} /etc/{x}" for x in files)
        self.near = Namespace(cleanup, "--mount", "--propagation=private", setup=covers)
        self.far = Namespace(cleanup)
        self.near.configure(NEAR_SIDE.format(far=self.far.pid))
        self.far.configure(FAR_SIDE)
        self.dns: NameServer = self._keep(self.near.make(NameServer))
        hutch.wrapper = [*self.near.enter, "--mount", "env", f"--chdir={hutch.work}"]

    def _keep(self, server: Any) -> Any:
        self._cleanup.callback(server.close)
        return server

    def serve(self, side: Namespace, port: int, serve: Callable[[socket.socket], Any]) -> Server:
        return self._keep(side.make(lambda: Server(port, serve)))


@contextlib.contextmanager
def strand(hutch: Hutch) -> Iterator[Island]:
    """Needs root. Its daemon must not have started yet."""
    assert os.geteuid() == 0
    with contextlib.ExitStack() as cleanup:
        yield Island(hutch, cleanup)
