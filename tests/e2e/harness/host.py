"""The host's view of what the tests started.

pytest makes itself a subreaper, so daemons, keepers and boxes stay its descendants however they
detach. That tells them from anybody else's hutch on the same machine.
"""

import contextlib
import ctypes
import os
import select
import signal
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .settings import DEADLINE

PR_SET_CHILD_SUBREAPER = 36
CGROUP_ROOT = Path("/sys/fs/cgroup")
# Children whose own processes come and go by themselves, as a cluster's do.
SET_APART: set[int] = set()


@dataclass(frozen=True)
class Process:
    pid: int
    parent: int
    name: str
    dead: bool

    @property
    def argv(self) -> list[str]:
        return read(f"/proc/{self.pid}/cmdline").split("\0")[:-1]


def read(path: str | Path) -> str:
    """A kernel file's text; empty if what it describes has just gone."""
    try:
        return Path(path).read_text(errors="replace")
    except OSError:
        return ""


def parse_status(text: str) -> dict[str, str]:
    return {key: value.strip() for key, _, value in (x.partition(":") for x in text.splitlines())}


def status(pid: int) -> dict[str, str]:
    return parse_status(read(f"/proc/{pid}/status"))


def become_subreaper() -> None:
    if ctypes.CDLL(None, use_errno=True).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != 0:
        raise OSError(ctypes.get_errno(), "cannot become a subreaper")


def _all_processes() -> list[Process]:
    found = []
    for entry in filter(str.isdigit, os.listdir("/proc")):
        if stat := read(f"/proc/{entry}/stat"):
            name, _, rest = stat.partition("(")[2].rpartition(") ")
            state, parent = rest.split()[:2]
            found.append(Process(int(entry), int(parent), name, state in "ZX"))
    return found


def descendants() -> list[Process]:
    """The living ones."""
    everyone = _all_processes()
    found: list[Process] = []
    parents = {os.getpid()}
    while children := [p for p in everyone if p.parent in parents and p.pid not in SET_APART]:
        found += children
        parents = {p.pid for p in children}
    return [p for p in found if not p.dead]


def named(name: str) -> set[int]:
    return {p.pid for p in descendants() if p.name == name}


def running(*argv: str) -> set[int]:
    return {p.pid for p in descendants() if p.argv == list(argv)}


def reap_orphans() -> None:
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def has_ended(pid: int, deadline: float = DEADLINE) -> bool:
    try:
        handle = os.pidfd_open(pid)
    except (ProcessLookupError, FileNotFoundError):  # the second if a thread has its number now
        return True
    try:
        return bool(select.select([handle], [], [], deadline)[0])
    finally:
        os.close(handle)


def kill(pid: int) -> None:
    """Kills a process and waits for its end, but only if it is ours."""
    if any(p.pid == pid for p in descendants()):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
        assert has_ended(pid), f"process {pid} survived SIGKILL"


@contextlib.contextmanager
def stopped(pid: int) -> Iterator[None]:
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)


def mounts_under(directory: Path, pid: int) -> list[str]:
    return [x for x in read(f"/proc/{pid}/mountinfo").splitlines() if directory.name in x]


def loop_devices_under(directory: Path) -> list[str]:
    files = Path("/sys/block").glob("loop*/loop/backing_file")
    return [file.parts[3] for file in files if directory.name in read(file)]


def cgroups_of(box_ids: set[str]) -> list[str]:
    names = {f"hutch-{box_id}" for box_id in box_ids}
    return [path for path, _, _ in os.walk(CGROUP_ROOT) if os.path.basename(path) in names]


def own_v1_cgroups() -> list[Path]:
    """One directory for each hierarchy that boxes use; none on a cgroup v2 host."""
    found = []
    for line in read("/proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if {"memory", "pids", "cpu", "cpuacct", "freezer"} & set(controllers.split(",")):
            found.append(CGROUP_ROOT / controllers / path.lstrip("/"))
    return found
