"""Directory trees to send, and a way to compare them."""

import hashlib
import io
import os
import stat
import tarfile
from pathlib import Path

AWKWARD_NAMES = (
    "🐇.txt",
    "line\nbreak",
    "100%25 %",
    "-rf",
    "a+b&c=d?#",
    "back\\slash 'and' \"quotes\"",
    "n" * 255,
    os.fsdecode(b"latin-\xe9"),
)


def make_awkward_tree(top: Path) -> None:
    deep = top.joinpath(*["a-rather-long-directory-name"] * 12)
    deep.mkdir(parents=True)
    (deep / "leaf").write_bytes(os.urandom(200_000))
    (top / "empty-directory").mkdir()
    (top / "empty-file").touch()
    for name in AWKWARD_NAMES:
        (top / name).write_bytes(os.fsencode(name))
    (top / "script").write_text("#!/bin/sh\necho ran\n")
    (top / "script").chmod(0o755)
    (top / "private").touch(0o600)
    (top / "relative-link").symlink_to("script")
    (top / "dangling-link").symlink_to("/no/such/" + "target" * 30)
    (top / "directory-link").symlink_to("empty-directory")


def digest(path: Path) -> str:
    total = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            total.update(block)
    return total.hexdigest()


def describe(top: Path) -> dict[str, tuple[str, str]]:
    """Each entry's type and permissions, and its content or target."""
    found = {}
    for directory, subdirectories, files in os.walk(top):
        for path in (Path(directory, name) for name in subdirectories + files):
            mode = path.lstat().st_mode
            content = digest(path) if stat.S_ISREG(mode) else ""
            target = os.readlink(path) if stat.S_ISLNK(mode) else ""
            found[str(path.relative_to(top))] = (stat.filemode(mode), content or target)
    return found


def tar(*entries: tuple[str, bytes | str]) -> bytes:
    """Bytes make a file, and text makes a link to that path."""
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as writer:
        for name, content in entries:
            info = tarfile.TarInfo(name)
            if isinstance(content, str):
                info.type, info.linkname = tarfile.SYMTYPE, content
                writer.addfile(info)
            else:
                info.size = len(content)
                writer.addfile(info, io.BytesIO(content))
    return archive.getvalue()


def untar(archive: bytes) -> dict[str, bytes]:
    """The regular files, without touching the disk."""
    with tarfile.open(fileobj=io.BytesIO(archive)) as reader:
        files = ((x.name, reader.extractfile(x)) for x in reader if x.isfile())
        return {name: file.read() for name, file in files if file}
