"""A launcher's death in slow motion: the kernel closes its descriptors one at a time."""

import contextlib
import ctypes
import os
import select
import socket
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from .. import host
from ..settings import until
from .strike import is_ours

SYS_PIDFD_GETFD = 438


def borrow_sockets(pid: int) -> Iterator[socket.socket]:
    handle = os.pidfd_open(pid)
    for entry in Path(f"/proc/{pid}/fd").iterdir():
        if entry.is_socket():
            fd = ctypes.CDLL(None).syscall(SYS_PIDFD_GETFD, handle, int(entry.name), 0)
            yield socket.socket(fileno=fd)
    os.close(handle)


@contextlib.contextmanager
def slow_death(launcher: int) -> Iterator[Callable[[], None]]:
    """Gives a function that closes the next request's link unanswered, and waits for the daemon's
    next request. The launcher's other descriptors close on leaving."""
    if os.geteuid() != 0:
        pytest.skip("only root can borrow the launcher's sockets")
    assert is_ours(launcher)
    with host.stopped(launcher), contextlib.ExitStack() as stack:
        until("it has stopped", lambda: host.status(launcher)["State"].startswith("T"))
        sockets = [stack.enter_context(each) for each in borrow_sockets(launcher)]

        def asked() -> socket.socket:
            return until("the daemon asks", lambda: select.select(sockets, [], [], 0)[0])[0]

        def lose_request() -> None:
            (link,) = socket.recv_fds(asked(), 1 << 20, 1)[1]
            os.close(link)
            asked()

        yield lose_request
        host.kill(launcher)
