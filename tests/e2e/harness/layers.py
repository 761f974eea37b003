"""What the tests of storage share: its kinds, awkward files, and an exact listing of a box."""

import fcntl
import os
import signal
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pytest

from . import host, tiers
from .box import Box
from .install import Hutch
from .settings import need, until

KINDS = [
    pytest.param("pool", marks=pytest.mark.as_root),
    pytest.param("image", marks=pytest.mark.as_root),
    "directory",
    pytest.param("memory", marks=tiers.disk_in_memory),
]

# One line for each name, with all that a copy could get wrong.
LISTING = """
import hashlib, os, stat, sys, time
first_names = {}
def describe(fd, name, shown):
    st = os.lstat(name, dir_fd=fd)
    path = f"/proc/self/fd/{fd}/{name}"
    # gVisor stamps a write by its own clock, and the host's disk a moment apart.
    is_vague = sys.argv[1] == "gvisor" and st.st_mtime > time.time() - 86400
    facts = [shown, oct(st.st_mode), st.st_uid, st.st_gid, is_vague or st.st_mtime_ns]
    readable = os.access(name, os.R_OK, dir_fd=fd, follow_symlinks=False)
    if stat.S_ISLNK(st.st_mode):
        facts.append(os.readlink(name, dir_fd=fd))
    elif readable:
        facts += [(key, os.getxattr(path, key)) for key in sorted(os.listxattr(path))]
    if stat.S_ISREG(st.st_mode):
        facts += [st.st_size, st.st_nlink, first_names.setdefault((st.st_dev, st.st_ino), shown)]
        facts.append("sparse" if st.st_blocks * 512 + (1 << 20) < st.st_size else "dense")
        if readable and st.st_size < 1 << 23:
            facts.append(hashlib.md5(open(path, "rb").read()).hexdigest())
    print(ascii(facts))
    if stat.S_ISDIR(st.st_mode) and readable:
        inner = os.open(name, os.O_RDONLY, dir_fd=fd)
        for child in sorted(os.listdir(inner)):
            describe(inner, child, f"{shown[-60:]}/{child}")
        os.close(inner)
for top in sys.argv[2:]:
    describe(os.open(os.path.dirname(top), os.O_RDONLY), os.path.basename(top), top)
"""

AWKWARD_FILES = """
import errno, os, socket
os.chdir("/workspace")
os.makedirs("odd/closed")
os.chdir("odd")
for name in ["plain", "unreadable", "closed/inside", "line\\nbreak", "\\udcff"]:
    open(name, "w").write(ascii(name))
os.link("plain", "closed/twin")
os.link("plain", "twin")
os.symlink("/etc/passwd", "outward")
os.symlink("nowhere", "dangling")
os.mkfifo("fifo")
socket.socket(socket.AF_UNIX).bind("socket")
with open("sparse", "wb") as sparse:
    sparse.seek(2 << 20)
    sparse.write(b"middle")
    sparse.truncate(6 << 20)
with open("vast", "wb") as vast:
    vast.truncate(1 << 36)
try:
    os.setxattr("plain", "user.note", b"\\0kept")
    os.setxattr(".", "user.empty", b"")
except OSError as error:
    assert error.errno == errno.ENOTSUP  # tmpfs, before Linux 6.6
os.utime("dangling", ns=(1, 1234567890123456789), follow_symlinks=False)
os.chmod("twin", 0o4751)
os.chmod("unreadable", 0)
os.chmod("closed", 0)
os.chmod(".", 0o1777)
for _ in range(30):  # more than a path can name
    os.mkdir("d" * 200)
    os.chdir("d" * 200)
os.link("/workspace/odd/plain", "far")
"""


def use(hutch: Hutch, kind: str) -> list[str]:
    """Has the next daemon use this storage, and returns the options that a box needs for it."""
    if kind == "memory":
        return ["--disk-in-memory", "--disk", "64m"]
    if kind == "pool" and tuple(map(int, os.uname().release.split(".")[:2])) < (6, 7):
        pytest.skip("the pool needs Linux 6.7")
    need(*{"pool": ["mkfs.btrfs"], "image": ["mkfs.ext4"], "directory": []}[kind])
    hutch.env["HUTCH_STORAGE"] = kind
    return ["--disk", "64m"]


def storage_for(hutch: Hutch, kind: str) -> str:
    """A microVM's disk is an image already."""
    return "directory" if (hutch.tier, kind) == ("microvm", "image") else kind


def holds(sparse: Path, text: bytes) -> bool:
    with sparse.open("rb", buffering=0) as file, suppress(OSError):  # at the end of its data
        while True:
            start = file.seek(file.tell(), os.SEEK_DATA)
            size = file.seek(start, os.SEEK_HOLE) - file.seek(start)
            if text in file.read(size):
                return True
    return False


def listing(box: Box, *tops: str, **fields: Any) -> list[str]:
    argv = ["python3", "-SIc", LISTING, box.show()["isolation"], *(tops or ["/workspace"])]
    return box.ok(argv, **fields).splitlines()


def refresh(hutch: Hutch, box: Box) -> None:
    """gVisor remembers a mode for each name of a file, and looks again only when it is restored."""
    if hutch.tier == "gvisor":
        hutch("pause", box.id, "--to-disk")
        hutch("resume", box.id)


def fork(hutch: Hutch, box: Box, count: int = 1, *options: str) -> list[Box]:
    ids = hutch("fork", box.id, "-n", str(count), *options).out.split()
    return [Box(hutch.api, x) for x in ids]


def start_with_mounts(hutch: Hutch, script: str) -> Path:
    """Starts root's daemon where this script, run in HUTCH_HOME, has mounted over its folders.

    Returns HUTCH_HOME as that daemon sees it.
    """
    need("unshare")
    for folder in "boxes", "snapshots":
        (hutch.home / folder).mkdir(mode=0o700, parents=True, exist_ok=True)
    hutch.home.chmod(0o700)
    prelude = f'cd "$HUTCH_HOME" && {script} && exec "$@"'
    hutch.wrapper = ["unshare", "--mount", "--propagation=private", "sh", "-c", prelude, "sh"]
    launcher = hutch.daemon()["launcher_pid"]
    hutch.wrapper = []
    return Path(f"/proc/{launcher}/root{hutch.home}")


@contextmanager
def leased(path: Path) -> Iterator[Callable[[], bool]]:
    """Makes whoever opens the file wait. Yields a test of whether someone does."""
    with path.open("rb") as file:
        fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)  # which is ignored, unlike SIGIO
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        yield lambda: fcntl.fcntl(file, fcntl.F_GETLEASE) != fcntl.F_WRLCK


def copy_when_quiet(disk: Path, copy: Path) -> None:
    """Copies the file beneath a loop device, again if the device was written meanwhile."""
    files = Path("/sys/block").glob("loop*/loop/backing_file")
    device = next(file.parents[1] for file in files if host.read(file).strip() == str(disk))

    def was_quiet() -> bool:
        before = host.read(device / "stat")
        subprocess.run(["cp", "--sparse=always", disk, copy], check=True)
        return before.split()[8] == "0" and before == host.read(device / "stat")

    until("the disk is quiet", was_quiet)
