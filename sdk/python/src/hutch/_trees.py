"""Files and tar archives on this machine. An archive from a box is hostile.

Every name is looked up from the destination's descriptor, part by part, and no link is followed.
"""

import contextlib
import errno
import os
import secrets
import shutil
import stat
import tarfile
from collections.abc import Iterator
from typing import IO, Any

from ._errors import HutchError
from ._values import StrPath

LONGEST_NAME = 4096
MOST_HEADER_BYTES = 64 * 1024
PERMISSIONS = 0o777


def pack(directory: StrPath, archive: IO[bytes]) -> None:
    """Files, directories and symbolic links, which are not followed."""

    def add(tar: tarfile.TarFile, path: str, name: str) -> None:
        tar.inodes.clear()  # type: ignore[attr-defined] # so that a hard link travels as a file
        mode = os.lstat(path).st_mode
        if stat.S_ISREG(mode) or stat.S_ISDIR(mode) or stat.S_ISLNK(mode):
            tar.add(path, name, recursive=False)

    def fail(error: OSError) -> None:
        raise error

    with tarfile.open(fileobj=archive, mode="w", format=tarfile.GNU_FORMAT) as tar:
        for parent, directories, files in os.walk(directory, onerror=fail):
            for name in directories + files:
                path = os.path.join(parent, name)
                add(tar, path, os.path.relpath(path, directory))
    archive.seek(0)


def unpack(archive: IO[bytes], destination: StrPath) -> None:
    """Owners, setuid and setgid bits, hard links and special files are dropped."""
    with _closing(os.open(destination, os.O_RDONLY | os.O_DIRECTORY)) as top:
        try:
            for member, content in _members(archive):
                _place(member, content, top)
        except (tarfile.TarError, ValueError, OverflowError, RecursionError) as error:
            raise HutchError(
                "bad_archive", f"the box sent a damaged archive: {error}", "Copy its files singly."
            ) from error


@contextlib.contextmanager
def replacing(name: str, mode: int, directory: int | None = None) -> Iterator[IO[bytes]]:
    """A file that takes the name once it is whole. A link of that name is replaced."""
    draft = os.path.join(os.path.dirname(name), f".hutch-{secrets.token_hex(8)}")
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    with open(os.open(draft, flags, mode & PERMISSIONS, dir_fd=directory), "wb") as file:
        try:
            yield file
            file.flush()
            os.replace(draft, name, src_dir_fd=directory, dst_dir_fd=directory)
        except BaseException:
            os.unlink(draft, dir_fd=directory)
            raise


class _Metered:
    """Keeps tarfile from going round in circles, and from reading a huge header into memory."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.tell = file.tell
        self.allowance = MOST_HEADER_BYTES

    def read(self, size: int) -> bytes:
        if not 0 <= size <= self.allowance:
            raise tarfile.ReadError("a header is too large")
        self.allowance -= size
        return self._file.read(size)

    def seek(self, position: int) -> int:
        if position < self.tell():
            raise tarfile.ReadError("an entry has a negative size")
        return self._file.seek(position)


def _members(archive: IO[bytes]) -> Iterator[tuple[tarfile.TarInfo, IO[bytes] | None]]:
    archive.seek(0)
    metered: Any = _Metered(archive)
    with tarfile.open(fileobj=metered, mode="r:") as tar:
        while member := tar.next():
            if member.issparse() or member.size < 0:
                raise tarfile.ReadError("an entry is sparse, or has a negative size")
            metered.allowance = member.size
            yield member, tar.extractfile(member) if member.isreg() else None
            metered.allowance = MOST_HEADER_BYTES
            tar.members.clear()  # type: ignore[attr-defined] # it would keep them all


def _place(member: tarfile.TarInfo, content: IO[bytes] | None, top: int) -> None:
    parts = [part for part in member.name.split("/") if part not in ("", ".")]
    if member.name.startswith("/") or ".." in parts or len(member.name) > LONGEST_NAME:
        raise HutchError(
            "path_escapes",
            f"the box sent {member.name!r:.200}, which is no path within the destination",
            "Do not trust this box.",
        )
    if not parts or not (content or member.isdir() or member.issym()):
        return
    *parents, name = parts
    with _descend(top, parents) as parent:
        if content:
            with replacing(name, member.mode, parent) as file:
                shutil.copyfileobj(content, file)
        elif member.isdir():
            os.close(_enter(parent, name, member.mode))
        else:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(name, dir_fd=parent)
            os.symlink(member.linkname, name, dir_fd=parent)


def _descend(top: int, names: list[str]) -> contextlib.AbstractContextManager[int]:
    directory = os.dup(top)
    for name in names:
        with _closing(directory):
            directory = _enter(directory, name, PERMISSIONS)
    return _closing(directory)


def _enter(parent: int, name: str, mode: int) -> int:
    """Opens a directory, which it makes if need be, also in the place of a link."""
    flags = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
    try:
        return os.open(name, flags, dir_fd=parent)
    except OSError as error:
        if error.errno != errno.ENOENT:
            if not stat.S_ISLNK(os.lstat(name, dir_fd=parent).st_mode):
                raise
            os.unlink(name, dir_fd=parent)
    os.mkdir(name, mode & PERMISSIONS | stat.S_IRWXU, dir_fd=parent)
    return os.open(name, flags, dir_fd=parent)


@contextlib.contextmanager
def _closing(descriptor: int) -> Iterator[int]:
    try:
        yield descriptor
    finally:
        os.close(descriptor)
