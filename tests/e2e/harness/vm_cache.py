"""What takes a microVM long to make, handed from one test's home to the next by hard links.

The kernel and the disk of the host's programs outlast the session. Templates depend on the
session's copy of the programs, and go with it.
"""

import contextlib
import fcntl
import itertools
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from .identity import Identity

MOST_TEMPLATES = 10


def link_tree(source: Path, target: Path) -> None:
    shutil.copytree(source, target, copy_function=os.link, dirs_exist_ok=True)


def host_disks(home: Path) -> list[Path]:
    return [disk for disk in home.glob("vm/host-*") if not disk.suffix]


@contextlib.contextmanager
def locked(directory: Path, kind: int) -> Iterator[None]:
    directory.mkdir(parents=True, exist_ok=True)
    with (directory / "lock").open("w") as lock:
        fcntl.flock(lock, kind)
        yield


class VmCache:
    def __init__(self, scratch: Path) -> None:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hutch-test"
        cache.mkdir(parents=True, exist_ok=True)
        can_link = cache.stat().st_dev == scratch.stat().st_dev
        self.top = (cache if can_link else scratch) / "microvm"
        self.original = self.top / "original"  # laid out like a home
        self.templates = scratch / "templates"
        self._seeded: set[str] = set()

    def _borrow_copy(self, held: contextlib.ExitStack) -> Path:
        """A user may link only files of their own, so each test at a time needs a copy."""
        for number in itertools.count():
            copy = self.top / f"copy-{number}"
            with contextlib.suppress(BlockingIOError):
                held.enter_context(locked(copy, fcntl.LOCK_EX | fcntl.LOCK_NB))
                break
        wanted = {x.relative_to(self.original) for x in self._files(self.original)}
        for path in self._files(copy):
            if path.relative_to(copy) not in wanted:
                path.unlink()
        for name in wanted:
            source, target = self.original / name, copy / name
            if not target.exists() or target.stat().st_size != source.stat().st_size:
                target.parent.mkdir(parents=True, exist_ok=True)
                target.unlink(missing_ok=True)
                shutil.copy2(source, target)
        return copy

    @staticmethod
    def _files(home: Path) -> list[Path]:
        return [x for x in home.glob("kernel/**/*") if x.is_file()] + host_disks(home)

    def seed(self, home: Path, identity: Identity, held: contextlib.ExitStack) -> None:
        """Adds to a home what it lacks. `held` must stay open for as long as the home is used."""
        made = [x for x in (home, home / "vm") if not x.exists()]
        for directory in made:
            directory.mkdir(mode=0o700)
        with locked(self.original, fcntl.LOCK_SH):
            source = self.original if identity.uid == os.geteuid() else self._borrow_copy(held)
            links = [(x, home / "vm" / x.name) for x in host_disks(source)]
            links += [(source / "kernel", home / "kernel")]
            links += [(self.templates / identity.name, home / "templates")]
            for origin, place in links:
                if origin.exists() and not place.exists():
                    (link_tree if origin.is_dir() else os.link)(origin, place)
                    made.append(place)
                    self._seeded.add(place.name)
        if identity.uid != os.geteuid():
            for path in made:
                identity.own(path)

    def keep_kernel(self, home: Path) -> None:
        with locked(self.original, fcntl.LOCK_EX):
            if (home / "kernel").exists() and not (self.original / "kernel").exists():
                shutil.rmtree(self.original / "draft", ignore_errors=True)
                link_tree(home / "kernel", self.original / "draft")
                (self.original / "draft").rename(self.original / "kernel")

    def keep_host_disk(self, home: Path) -> None:
        """If the home had to pack one, because the host has changed."""
        disk = next((x for x in host_disks(home) if x.name not in self._seeded), None)
        with locked(self.original, fcntl.LOCK_EX):
            if disk and not (self.original / "vm" / disk.name).exists():
                shutil.rmtree(self.original / "vm", ignore_errors=True)
                (self.original / "vm").mkdir()
                os.link(disk, self.original / "vm" / disk.name)

    def keep_templates(self, home: Path, identity: Identity) -> None:
        shelf = self.templates / identity.name
        whole = [note.parent for note in home.glob("templates/*/note")]
        if whole:
            shutil.rmtree(shelf, ignore_errors=True)
            shelf.mkdir(mode=0o700, parents=True)
        for template in sorted(whole, key=lambda x: x.stat().st_mtime_ns)[-MOST_TEMPLATES:]:
            link_tree(template, shelf / template.name)
