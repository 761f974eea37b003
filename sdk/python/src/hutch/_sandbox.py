"""A box. The blocking classes in _blocking.py run these same methods."""

from __future__ import annotations

import builtins
import contextlib
from collections.abc import AsyncGenerator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from . import _cli, _creation, _listing, _options
from ._browser import AsyncBrowser
from ._client import Call, Client
from ._code import AsyncContext, run_cell
from ._daemon import Daemon, Local
from ._desktop import AsyncDesktop
from ._errors import HutchError, NotFoundError
from ._filesystem import AsyncFilesystem, fetch_tree
from ._io import ASYNCIO
from ._opening import Opening
from ._options import BoxOptions, ForkOptions, Rule
from ._output import Callback
from ._process import AsyncProcess
from ._records import (
    Event,
    Execution,
    Preview,
    Result,
    RichResult,
    SandboxInfo,
    Snapshot,
    build,
    info_of,
    result_of,
    snapshot_of,
)
from ._values import Command, Json, StrPath, given, segment, to_bytes, to_command, to_env, to_text

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._blocking import Context

# Even as JSON's escapes, this much leaves a request room for the command.
MOST_INLINE_STDIN = 64 * 1024


class AsyncSandbox:
    """A box, for asyncio. One that this object made is removed at the end of its `with` block."""

    def __init__(self, client: Client, box: Json, is_ours: bool, out: Path | None = None) -> None:
        self.id: str = box["id"]
        self._client = client
        self._path = f"/v1/boxes/{segment(self.id)}"
        self._is_ours = is_ours
        self._out = out
        self._keeps_out = box["out"] in ("pending", "ready", "lost")
        self.desktop = AsyncDesktop(client, self._path)
        self.filesystem = AsyncFilesystem(client, self._path)
        self.browser = AsyncBrowser(client, self._path)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.id!r})"

    async def __aenter__(self) -> AsyncSandbox:
        return self

    async def __aexit__(self, *exception: object) -> None:
        if self._is_ours:
            await self.kill()

    @staticmethod
    def create(
        *, daemon: Daemon | None = None, **options: Unpack[BoxOptions]
    ) -> Opening[AsyncSandbox]:
        """Makes a box. Await this, or use it in `async with`."""
        return Opening(create(Client(ASYNCIO, daemon), options))

    @staticmethod
    def connect(id: str, *, daemon: Daemon | None = None) -> Opening[AsyncSandbox]:
        """Finds a box by its id or its name. A `with` block leaves it running."""
        return Opening(connect(Client(ASYNCIO, daemon), id))

    @staticmethod
    async def list(
        *,
        labels: Mapping[str, str] | None = None,
        session: str | None = None,
        workflow: str | None = None,
        ended: bool = False,
        daemon: Daemon | None = None,
    ) -> builtins.list[SandboxInfo]:
        """The boxes that match, oldest first; with `ended`, also those that run no more."""
        return await _listing.boxes(Client(ASYNCIO, daemon), labels, session, workflow, ended)

    @staticmethod
    async def list_snapshots(*, daemon: Daemon | None = None) -> builtins.list[Snapshot]:
        """Oldest first."""
        return await _listing.snapshots(Client(ASYNCIO, daemon))

    @staticmethod
    async def remove_snapshot(snapshot: Snapshot | str, *, daemon: Daemon | None = None) -> None:
        """Boxes that were made from it live on."""
        await remove_snapshot(Client(ASYNCIO, daemon), snapshot)

    async def _post(self, route: str, *, repeatable: bool = False, **members: object) -> Json:
        call = Call("POST", self._path + route, json=given(**members), repeatable=repeatable)
        return await self._client.ask(call)

    async def info(self) -> SandboxInfo:
        """Its state as it is now."""
        return info_of(await self._client.ask(Call("GET", self._path)))

    async def exec(
        self,
        command: Command,
        *,
        stdin: str | bytes | None = None,
        timeout_seconds: float | None = None,
        cwd: StrPath | None = None,
        env: Mapping[str, str] | None = None,
        user: str | None = None,
        shell: str | None = None,
        on_stdout: Callback[str] = None,
        on_stderr: Callback[str] = None,
    ) -> Result:
        """Runs shell text, or a list of arguments, to its end. A failure or a timeout is a result.

        `shell` names a persistent shell, which keeps its directory and variables. The command is
        killed if this call is cancelled or a callback raises.
        """
        request = _command(command, timeout_seconds, cwd, env, user, shell)
        data = None if stdin is None else to_bytes(stdin)
        if not on_stdout and not on_stderr and len(data or b"") <= MOST_INLINE_STDIN:
            text = to_text(data) if data else None
            return result_of(await self._post("/exec", stdin=text, **request))
        record = await self._post("/processes", stdin=data is not None, lossless=True, **request)
        process = AsyncProcess(self._client, self._path, record)
        return await process._attend(data, on_stdout, on_stderr)

    async def start(
        self,
        command: Command,
        *,
        stdin: bool = False,
        terminal: tuple[int, int] | None = None,
        lossless: bool = False,
        timeout_seconds: float | None = None,
        cwd: StrPath | None = None,
        env: Mapping[str, str] | None = None,
        user: str | None = None,
        shell: str | None = None,
    ) -> AsyncProcess:
        """Starts a command in the background; with `terminal`, on one of (rows, columns).

        `stdin` keeps its input open for `send`. With `lossless` it waits up to 30 seconds for a
        reader, rather than drop output beyond the 4 MiB that are kept.
        """
        request = _command(command, timeout_seconds, cwd, env, user, shell)
        request |= {"stdin": stdin or terminal is not None, "lossless": lossless}
        tty = terminal and {"rows": terminal[0], "cols": terminal[1]}
        record = await self._post("/processes", tty=tty, **request)
        return AsyncProcess(self._client, self._path, record)

    async def process(self, id: int) -> AsyncProcess:
        """Finds a command again, running or ended. A box's main process is 1."""
        record = await self._client.ask(Call("GET", f"{self._path}/processes/{id:d}"))
        return AsyncProcess(self._client, self._path, record)

    async def processes(self) -> builtins.list[AsyncProcess]:
        """The commands that run, oldest first."""
        records = self._client.items(f"{self._path}/processes", {})
        return [AsyncProcess(self._client, self._path, record) async for record in records]

    async def run_code(
        self,
        code: str,
        *,
        language: str | None = None,
        context: AsyncContext | Context | str | None = None,
        timeout_seconds: float | None = None,
        env: Mapping[str, str] | None = None,
        on_stdout: Callback[str] = None,
        on_stderr: Callback[str] = None,
        on_result: Callback[RichResult] = None,
    ) -> Execution:
        """Runs a cell of `python`, `javascript` or `bash`, whose variables stay for the next.

        An exception in the code, or a timeout, is a result. Cancelling this interrupts the cell.
        """
        request = given(
            code=code,
            language=language,
            context=context if context is None or isinstance(context, str) else context.id,
            timeout=timeout_seconds,
            env=to_env(env),
        )
        on_text = {"stdout": on_stdout, "stderr": on_stderr}
        return await run_cell(self._client, self._path, request, on_text, on_result)

    def context(self, id: str = "python") -> AsyncContext:
        """The context of that id. A language's name is the id of its default one."""
        return AsyncContext(self._client, self._path, id)

    async def create_context(
        self, language: str = "python", *, cwd: str | None = None
    ) -> AsyncContext:
        """Starts an interpreter with variables of its own."""
        return self.context((await self._post("/contexts", language=language, cwd=cwd))["id"])

    async def contexts(self) -> builtins.list[AsyncContext]:
        """Those that there are."""
        page = await self._client.ask(Call("GET", f"{self._path}/contexts"))
        return [self.context(item["id"]) for item in page["items"]]

    async def preview(self, port: int) -> Preview:
        """A private URL for a server in the box."""
        return build(Preview, await self._post(f"/ports/{port:d}", repeatable=True))

    def fork(self, **options: Unpack[ForkOptions]) -> Opening[AsyncSandbox]:
        """A new box with this one's files and, in gVisor or a microVM, its processes."""

        async def only() -> AsyncSandbox:
            return (await self._fork(1, options))[0]

        return Opening(only())

    async def fork_many(
        self, count: int, **options: Unpack[ForkOptions]
    ) -> builtins.list[AsyncSandbox]:
        """Forks from one moment: all of them, or none. Each has its id's folder within `out`."""
        forks = await self._fork(count, options)
        for fork in forks:
            fork._out = fork._out and fork._out / fork.id
        return forks

    async def _fork(self, count: int, options: ForkOptions) -> builtins.list[AsyncSandbox]:
        request = _options.to_request(_options.read(options, ForkOptions)) | {"count": count}
        out, once = _creation.check_out(options.get("out")), _creation.once()
        call = Call("POST", f"{self._path}/fork", json=request, headers=once, repeatable=True)
        boxes = (await self._client.ask(call))["boxes"]
        return [AsyncSandbox(self._client, box, True, out) for box in boxes]

    async def snapshot(self, name: str | None = None, *, files_only: bool = False) -> Snapshot:
        """Keeps its state, for `rollback` or as the `image` of new boxes. It outlives the box."""
        return snapshot_of(await self._post("/snapshot", name=name, files_only=files_only))

    async def rollback(self, snapshot: Snapshot | str, *, files_only: bool = False) -> None:
        """Goes back to a snapshot. Its commands end as `stopped`; its grants stay."""
        await self._post("/rollback", snapshot=_snapshot_name(snapshot), files_only=files_only)

    async def pause(self, *, to_disk: bool = False) -> None:
        """Freezes its processes. `to_disk` also frees the memory of a gVisor box or a microVM."""
        await self._post("/pause", to_disk=to_disk, repeatable=True)

    async def resume(self) -> None:
        """Lets its processes run on."""
        await self._post("/resume", repeatable=True)

    async def renew(self, ttl_seconds: float) -> None:
        """Sets its deadline to this long from now."""
        await self._post("/renew", ttl=ttl_seconds, repeatable=True)

    async def allow(
        self,
        *rules: Rule,
        secrets: Sequence[str] = (),
        secret_values: Mapping[str, str] | None = None,
    ) -> None:
        """Lets it reach more, or gives it secrets as `NAME@HOST`. In force when this returns."""
        bindings = _options.listed(secrets)
        await _creation.allow(self._client, self.id, list(rules), bindings, secret_values or {})

    async def revoke(self, *rules: Rule, secrets: Sequence[str] = ()) -> None:
        """Takes rules or secrets away, and closes the connections that used them."""
        await self._post("/revoke", allow=rules or None, secrets=_options.listed(secrets) or None)

    def events(
        self, *, type: str | None = None, after: int = 0, follow: bool = False
    ) -> AsyncGenerator[Event, None]:
        """What has happened since the `seq` that `after` gives; with `follow`, until it ends."""
        return _listing.events(self._client, {"box": self.id, "type": type, "after": after}, follow)

    async def kill(self) -> None:
        """Ends it, writes its `out`, and removes it. That it is gone already is no error.

        If `out` cannot be written, the box stays on record with its files, for another try.
        """
        address = self._client.address
        with contextlib.suppress(NotFoundError):
            if self._out:
                await self._collect(self._out)
            elif self._keeps_out and isinstance(address, Local):
                await self.info()
                await _cli.run(self._client.io, address, ["rm", self.id])
                return
            await self._client.ask(Call("DELETE", self._path, repeatable=True))

    async def _collect(self, out: Path) -> None:
        box = await self._post("/end", repeatable=True)
        if box["out"] == "lost":
            self._out, self._keeps_out = None, False
            message = f"the /out of box {self.id} was lost: {box['detail']}"
            raise HutchError("io_error", message, "Read its events; a second `kill` removes it.")
        out.mkdir(parents=True, exist_ok=True)
        if box["out"] == "ready":
            await fetch_tree(self._client, Call("GET", f"{self._path}/out"), out, None)


async def create(client: Client, options: BoxOptions) -> AsyncSandbox:
    box, out = await _creation.create(client, _options.read(options, BoxOptions))
    return AsyncSandbox(client, box, True, out)


async def connect(client: Client, id: str) -> AsyncSandbox:
    return AsyncSandbox(client, await client.ask(Call("GET", f"/v1/boxes/{segment(id)}")), False)


async def remove_snapshot(client: Client, snapshot: Snapshot | str) -> None:
    await client.ask(Call("DELETE", f"/v1/snapshots/{segment(_snapshot_name(snapshot))}"))


def _snapshot_name(snapshot: Snapshot | str) -> str:
    return snapshot if isinstance(snapshot, str) else snapshot.name


def _command(
    command: Command,
    timeout_seconds: float | None,
    cwd: StrPath | None,
    env: Mapping[str, str] | None,
    user: str | None,
    shell: str | None,
) -> Json:
    return to_command(command) | given(
        timeout=timeout_seconds,
        cwd=None if cwd is None else to_text(cwd),
        env=to_env(env),
        user=user,
        shell=shell,
    )
