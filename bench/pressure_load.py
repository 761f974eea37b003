"""Runs in a box, and keeps it at its CPU, memory and process limits.

It asks for no more than twice the limits in its arguments (bytes, processes), and for one minute.
"""

import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress

memory, processes = int(sys.argv[1]), int(sys.argv[2])
deadline = time.monotonic() + 60


def start(work: Callable[[], object]) -> int:
    if (pid := os.fork()) == 0:
        work()
        os._exit(0)
    return pid


def spin() -> None:
    while time.monotonic() < deadline:
        pass


for _ in range(4):
    start(spin)

sleepers = []
with suppress(BlockingIOError):
    for _ in range(2 * processes):
        sleepers.append(os.posix_spawn("/usr/bin/sleep", ["sleep", "60"], {}))

# The last place goes to one memory hog after another, as the kernel kills each.
os.kill(sleepers[-1], signal.SIGKILL)
os.waitpid(sleepers[-1], 0)
while time.monotonic() < deadline:
    with suppress(BlockingIOError):
        os.waitpid(start(lambda: b"x" * (2 * memory)), 0)
