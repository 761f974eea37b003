"""Commands that run on without a connection."""

import codecs
import contextlib
import json
import struct
from collections.abc import AsyncGenerator
from typing import Literal

from ._client import Call, Client, Patience, Reply
from ._errors import BoxEndedError, ConflictError, DaemonError, HutchError, NotFoundError, error_of
from ._output import Callback, Capture, tell
from ._records import Output, Result, result_of
from ._values import Json, to_bytes

RECORDS = "application/vnd.hutch.output"
RECORD_HEAD = struct.Struct(">BQI")
STREAMS: dict[int, Literal["stdout", "stderr"]] = {1: "stdout", 2: "stderr"}
RESULT, ERROR = 3, 4
Offsets = dict[str, int | None]


class AsyncProcess:
    """A background command or a terminal. `Sandbox.process(id)` finds it again from anywhere."""

    def __init__(self, client: Client, box_path: str, record: Json) -> None:
        self.id: int = record["id"]
        self.command: str = record["command"]
        self._client = client
        self._path = f"{box_path}/processes/{self.id}"

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.id}, {self.command!r:.80})"

    async def output(
        self,
        *,
        stdout_offset: int | None = None,
        stderr_offset: int | None = None,
        follow: bool = True,
    ) -> AsyncGenerator[Output, None]:
        """Its output from those bytes on, or from the oldest kept; with `follow`, until it ends.

        A lost connection is made again, and no byte is missed or repeated.
        """
        pieces = self._read({"stdout": stdout_offset, "stderr": stderr_offset}, follow)
        async with contextlib.aclosing(pieces):
            async for piece in pieces:
                if isinstance(piece, Output):
                    yield piece

    async def is_running(self) -> bool:
        """Whether it has no result yet."""
        return (await self._client.ask(Call("GET", self._path)))["result"] is None

    async def wait(self, *, timeout_seconds: float | None = None) -> Result:
        """Its result, with the output that is still kept. After TimeoutError it runs on."""
        if timeout_seconds is not None and await self.is_running():
            limit = max(timeout_seconds, 0.001)
            try:
                await self._client.ask(Call("GET", self._path, {"wait": True}, head_seconds=limit))
            except TimeoutError:
                raise TimeoutError(f"process {self.id} is still running") from None
        return await self._collect(None, None)

    async def send(self, data: str | bytes) -> None:
        """Writes to its stdin, or types on its terminal."""
        await self._client.ask(Call("POST", f"{self._path}/stdin", body=to_bytes(data)))

    async def close_stdin(self) -> None:
        """On a terminal, this types the end-of-file character."""
        await self._client.ask(Call("POST", f"{self._path}/stdin", {"close": True}))

    async def resize(self, rows: int, cols: int) -> None:
        """Changes the size of its terminal."""
        size = {"rows": rows, "cols": cols}
        await self._client.ask(Call("POST", f"{self._path}/resize", json=size, repeatable=True))

    async def signal(self, signal: int | str, *, tree: bool = False) -> None:
        """Sends `TERM`, `15` or the like to its process group, or to all that it started."""
        request = {"signal": signal, "tree": tree}
        await self._client.ask(Call("POST", f"{self._path}/signal", json=request))

    async def kill(self) -> None:
        """Returns when it, and all that it started, are gone."""
        await self._client.ask(Call("DELETE", self._path, repeatable=True))

    async def _attend(
        self, stdin: bytes | None, on_stdout: Callback[str], on_stderr: Callback[str]
    ) -> Result:
        """Makes it a foreground command, which does not outlive its caller's interest."""
        try:
            async with contextlib.AsyncExitStack() as stack:
                if stdin is not None:
                    await stack.enter_async_context(self._client.io.beside(self._feed(stdin)))
                return await self._collect(on_stdout, on_stderr)
        except BaseException:
            with contextlib.suppress(HutchError):
                await self.kill()
            raise

    async def _feed(self, stdin: bytes) -> None:
        query = {"offset": 0, "close": True}
        call = Call("POST", f"{self._path}/stdin", query, body=stdin, repeatable=True)
        try:
            await self._client.ask(call)
        except (ConflictError, BoxEndedError, NotFoundError):
            pass  # a command need not read its input
        except HutchError:
            await self.kill()  # it would wait for the rest forever
            raise

    async def _collect(self, on_stdout: Callback[str], on_stderr: Callback[str]) -> Result:
        callbacks = {"stdout": on_stdout, "stderr": on_stderr}
        captures = {"stdout": Capture(), "stderr": Capture()}
        sizes = {"stdout": 0, "stderr": 0}
        ending: Json = {}
        async with contextlib.aclosing(self._read(dict.fromkeys(sizes), True)) as pieces:
            async for piece in pieces:
                if not isinstance(piece, Output):
                    ending = piece
                    continue
                captures[piece.stream].add(piece.data)
                captures[piece.stream].truncated |= piece.offset != sizes[piece.stream]
                sizes[piece.stream] = piece.offset + len(piece.data)
                if piece.text:
                    await tell(callbacks[piece.stream], piece.text)
        texts = {stream: capture.text for stream, capture in captures.items()}
        truncated = any(capture.truncated for capture in captures.values())
        return result_of({**ending, **texts, "truncated": truncated})

    async def _read(self, offsets: Offsets, follow: bool) -> AsyncGenerator[Output | Json, None]:
        """Its output, and then its result if it has ended."""
        decoders = {name: codecs.getincrementaldecoder("utf-8")("replace") for name in offsets}
        patience = Patience(self._client, resumes=True)
        ending = None
        while ending is None:
            query = {**offsets, "follow": follow}
            call = Call("GET", f"{self._path}/output", query, headers={"Accept": RECORDS})
            async with await self._client.open(call) as reply:
                try:
                    async for kind, offset, data in _records(reply):
                        if stream := STREAMS.get(kind):
                            offsets[stream] = offset + len(data)
                            text = decoders[stream].decode(data)
                            yield Output(stream=stream, offset=offset, data=data, text=text)
                            patience = Patience(self._client, resumes=True)
                        elif kind == RESULT:
                            ending = json.loads(data)
                        elif kind == ERROR:
                            raise error_of(json.loads(data)["error"])
                except DaemonError as error:
                    await patience.after(error, repeatable=True)
                    continue
            if not follow and ending is None:
                return
        for stream in STREAMS.values():
            if text := decoders[stream].decode(b"", final=True):
                yield Output(stream=stream, offset=offsets[stream] or 0, data=b"", text=text)
        yield ending


async def _records(reply: Reply) -> AsyncGenerator[tuple[int, int, bytes], None]:
    pending = bytearray()
    async for chunk in reply:
        pending += chunk
        while len(pending) >= RECORD_HEAD.size:
            kind, offset, length = RECORD_HEAD.unpack_from(pending)
            end = RECORD_HEAD.size + length
            if len(pending) < end:
                break
            yield kind, offset, bytes(pending[RECORD_HEAD.size : end])
            del pending[:end]
