"""A box's files."""

import builtins
import contextlib
import io
import os
import posixpath
import stat
import tempfile
from collections.abc import AsyncGenerator, AsyncIterator
from functools import partial
from typing import IO

from . import _trees
from ._client import Call, Client, Patience, Reply
from ._errors import DaemonError, LimitError, NotFoundError, invalid
from ._records import Change, Entry, entry_of
from ._values import StrPath, from_text, to_bytes

MOST_READ_BYTES = 1024**3


class AsyncFilesystem:
    """Relative paths start where commands do. `user` is whose rights a call has."""

    def __init__(self, client: Client, box_path: str) -> None:
        self._client = client
        self._path = f"{box_path}/files"

    def _call(self, method: str, route: str, path: StrPath, **query: object) -> Call:
        return Call(method, self._path + route, {"path": os.fspath(path), **query})

    async def read(
        self, path: StrPath, *, max_bytes: int | None = MOST_READ_BYTES, user: str | None = None
    ) -> bytes:
        """A whole file. One that is larger than `max_bytes` raises LimitError."""
        content = io.BytesIO()
        await fetch(self._client, self._call("GET", "", path, user=user), content, max_bytes)
        return content.getvalue()

    async def write(
        self,
        path: StrPath,
        data: str | bytes | IO[bytes],
        *,
        mode: int | None = None,
        user: str | None = None,
    ) -> Entry:
        """Replaces a file in one step, and makes its parents. An open file is streamed."""
        if isinstance(data, io.TextIOBase):
            raise TypeError("a file to be written to a box must be open in binary mode")
        call = self._call("PUT", "", path, mode=_octal(mode), user=user)
        call.body = bytes(to_bytes(data)) if isinstance(data, str | bytes | bytearray) else data
        call.repeatable = True
        return entry_of(await self._client.ask(call), _name(path))

    async def stat(self, path: StrPath, *, follow: bool = True, user: str | None = None) -> Entry:
        """Without `follow`, a link is described itself."""
        call = self._call("GET", "/stat", path, follow=follow, user=user)
        return entry_of(await self._client.ask(call), _name(path))

    async def exists(self, path: StrPath, *, user: str | None = None) -> bool:
        """Follows links, as `os.path.exists` does."""
        try:
            await self.stat(path, user=user)
        except NotFoundError as error:
            if error.code != "not_found":
                raise
            return False
        return True

    async def list(self, path: StrPath = ".", *, user: str | None = None) -> builtins.list[Entry]:
        """A directory's entries, by name."""
        items = self._client.items(f"{self._path}/list", {"path": os.fspath(path), "user": user})
        return [entry_of(item) async for item in items]

    async def mkdir(
        self, path: StrPath, *, mode: int | None = None, user: str | None = None
    ) -> None:
        """Makes the parents too. A directory that exists is left as it is."""
        call = self._call("POST", "/mkdir", path, mode=_octal(mode), user=user)
        call.repeatable = True
        await self._client.ask(call)

    async def move(self, path: StrPath, to: StrPath, *, user: str | None = None) -> None:
        """Renames, and makes the new name's parents."""
        await self._client.ask(self._call("POST", "/move", path, to=os.fspath(to), user=user))

    async def remove(
        self, path: StrPath, *, recursive: bool = False, user: str | None = None
    ) -> None:
        """A directory that is not empty needs `recursive`."""
        await self._client.ask(self._call("DELETE", "", path, recursive=recursive, user=user))

    async def upload(self, local: StrPath, path: StrPath, *, user: str | None = None) -> None:
        """Copies a local file to `path`, or a local directory's contents into it."""
        mode = os.stat(local).st_mode
        if stat.S_ISREG(mode):
            with open(local, "rb") as file:
                await self.write(path, file, mode=mode & _trees.PERMISSIONS, user=user)
            return
        if not stat.S_ISDIR(mode):
            raise invalid(f"{local} is neither a file nor a directory", "Pass its data to `write`.")
        call = self._call("PUT", "/tree", path, user=user)
        with tempfile.TemporaryFile() as archive:
            await self._client.io.offload(partial(_trees.pack, local, archive))
            call.body, call.repeatable = archive, True
            await self._client.ask(call)

    async def download(
        self,
        path: StrPath,
        local: StrPath,
        *,
        max_bytes: int | None = None,
        user: str | None = None,
    ) -> None:
        """Copies a file to `local`, or a directory's contents into it, and nothing beyond it."""
        entry = await self.stat(path, user=user)
        if entry.type == "directory":
            call = self._call("GET", "/tree", path, user=user)
            return await fetch_tree(self._client, call, local, max_bytes)
        with _trees.replacing(os.fspath(local), entry.mode) as file:
            await fetch(self._client, self._call("GET", "", path, user=user), file, max_bytes)

    @contextlib.asynccontextmanager
    async def watch(
        self,
        path: StrPath,
        *,
        recursive: bool = False,
        quiet_seconds: float | None = None,
        user: str | None = None,
    ) -> AsyncIterator[AsyncIterator[Change]]:
        """Gives the changes in a directory from the start of the block on.

        They end when the directory goes, or after `quiet_seconds` without one.
        """
        call = self._call("GET", "/watch", path, recursive=recursive, user=user)
        call.quiet_seconds = None if quiet_seconds is None else max(quiet_seconds, 0.001)
        reply = await self._client.open(call)
        async with reply, contextlib.aclosing(_changes(reply)) as changes:
            yield changes


async def fetch(client: Client, call: Call, file: IO[bytes], max_bytes: int | None) -> None:
    """Starts afresh after a lost connection, since the source may have changed meanwhile."""
    patience = Patience(client)
    while True:
        async with await client.open(call) as reply:
            try:
                async for chunk in reply:
                    if max_bytes is not None and file.tell() + len(chunk) > max_bytes:
                        raise LimitError(
                            "too_large",
                            f"the box sent more than {max_bytes} bytes",
                            "Raise `max_bytes`, or use `download`, which needs no memory.",
                        )
                    file.write(chunk)
                return
            except DaemonError as error:
                await patience.after(error, repeatable=True)
        file.seek(0)
        file.truncate()


async def fetch_tree(client: Client, call: Call, local: StrPath, max_bytes: int | None) -> None:
    os.makedirs(local, exist_ok=True)
    with tempfile.TemporaryFile(dir=local) as archive:
        await fetch(client, call, archive, max_bytes)
        await client.io.offload(partial(_trees.unpack, archive, local))


async def _changes(reply: Reply) -> AsyncGenerator[Change, None]:
    with contextlib.suppress(TimeoutError):
        async for line in reply.lines():
            yield Change(type=line["change"], name=from_text(line.get("name", "")))


def _octal(mode: int | None) -> str | None:
    return None if mode is None else f"{mode:03o}"


def _name(path: StrPath) -> str:
    return posixpath.basename(os.fspath(path).rstrip("/"))
