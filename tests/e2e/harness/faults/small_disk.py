"""A file system that a test can fill, in a mount namespace that only its hutch is in."""

import contextlib
import errno
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ..identity import Identity
from ..install import Hutch
from ..settings import GIB, KIB, SYSTEM_PATH, need

SIZE = 3 * GIB  # enough for a pool. It is sparse, and its filler is never written.


@contextlib.contextmanager
def own_namespace(identity: Identity) -> Iterator[int]:
    """Yields the pid of the process that holds it."""
    need("unshare", "nsenter", "mkfs.ext4")
    argv = ["unshare", "--mount", "--propagation=private", "sh", "-c", "echo && exec cat"]
    pipe = subprocess.PIPE
    with subprocess.Popen(argv, stdin=pipe, stdout=pipe, env={"PATH": SYSTEM_PATH}) as holder:
        assert holder.stdout.readline()
        enter = f'exec nsenter --mount --target {holder.pid} env --chdir="$PWD" "$@"'
        identity.prefix += ["/bin/sh", "-c", enter, "enter"]
        yield holder.pid


class SmallDisk:
    """Mounted at this folder of HUTCH_HOME, which `hutch.home` then shows as hutch sees it."""

    def __init__(self, hutch: Hutch, holder: int, folder: str) -> None:
        place = hutch.home / folder
        place.mkdir(parents=True)
        hutch.home.chmod(0o700)
        with tempfile.NamedTemporaryFile(dir=hutch.top.parent) as image:
            image.truncate(SIZE)
            make = (
                'mkfs.ext4 -q -m0 -N20000 -O^has_journal "$0" && mount -o loop,nobarrier "$0" "$1"'
            )
            done = hutch.program("sh", "-c", make, image.name, place)
            assert done.code == 0, done
        hutch.home = Path(f"/proc/{holder}/root{hutch.home}")
        hutch.api.path = hutch.home / "hutch.sock"
        (hutch.home / folder).chmod(0o700)
        self._filler = hutch.home / folder / "filler"
        assert os.stat(hutch.home / folder).st_dev != os.stat(hutch.top).st_dev

    def fill(self) -> None:
        """Takes all the room, also what has come free since the last time."""
        with self._filler.open("ab") as file:
            for shift in range(20, -1, -1):
                try:
                    os.posix_fallocate(file.fileno(), file.seek(0, os.SEEK_END), 4 * KIB << shift)
                except OSError as error:
                    assert error.errno == errno.ENOSPC

    def free(self) -> None:
        self._filler.unlink(missing_ok=True)
