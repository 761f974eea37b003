"""The blocking API. Its logic, parameters and documentation are those of the asynchronous one."""

from __future__ import annotations

import builtins
from collections.abc import Mapping
from typing import TYPE_CHECKING

from . import _listing, _sandbox
from ._browser import AsyncBrowser
from ._client import Client
from ._code import AsyncContext
from ._daemon import Daemon
from ._desktop import AsyncDesktop
from ._filesystem import AsyncFilesystem
from ._io import BLOCKING, drive
from ._mirror import adapted, blocking, iterating, iterating_within, wrapping, wrapping_each
from ._options import BoxOptions, ForkOptions
from ._process import AsyncProcess
from ._records import SandboxInfo, Snapshot
from ._sandbox import AsyncSandbox

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Process:
    """A background command or a terminal. `Sandbox.process(id)` finds it again from anywhere."""

    def __init__(self, inner: AsyncProcess) -> None:
        self._inner = inner
        self.id = inner.id
        self.command = inner.command

    def __repr__(self) -> str:
        return repr(self._inner).removeprefix("Async")

    output = iterating(AsyncProcess.output)
    is_running = blocking(AsyncProcess.is_running)
    wait = blocking(AsyncProcess.wait)
    send = blocking(AsyncProcess.send)
    close_stdin = blocking(AsyncProcess.close_stdin)
    resize = blocking(AsyncProcess.resize)
    signal = blocking(AsyncProcess.signal)
    kill = blocking(AsyncProcess.kill)


class Context:
    """An interpreter with variables of its own. `Sandbox.run_code` runs cells in it."""

    def __init__(self, inner: AsyncContext) -> None:
        self._inner = inner
        self.id = inner.id

    def __repr__(self) -> str:
        return repr(self._inner).removeprefix("Async")

    interrupt = blocking(AsyncContext.interrupt)
    restart = blocking(AsyncContext.restart)
    remove = blocking(AsyncContext.remove)


class Filesystem:
    """Relative paths start where commands do. `user` is whose rights a call has."""

    def __init__(self, inner: AsyncFilesystem) -> None:
        self._inner = inner

    read = blocking(AsyncFilesystem.read)
    write = blocking(AsyncFilesystem.write)
    stat = blocking(AsyncFilesystem.stat)
    exists = blocking(AsyncFilesystem.exists)
    list = blocking(AsyncFilesystem.list)
    mkdir = blocking(AsyncFilesystem.mkdir)
    move = blocking(AsyncFilesystem.move)
    remove = blocking(AsyncFilesystem.remove)
    upload = blocking(AsyncFilesystem.upload)
    download = blocking(AsyncFilesystem.download)
    watch = iterating_within(AsyncFilesystem.watch)


class Browser:
    """The box's Chromium, which the first action starts. An action that fails raises BrowserError.

    An element is a `ref` from `read("tree")`, or a Playwright `selector` that matches just one.
    """

    def __init__(self, inner: AsyncBrowser) -> None:
        self._inner = inner

    act = blocking(AsyncBrowser.act)
    goto = blocking(AsyncBrowser.goto)
    back = blocking(AsyncBrowser.back)
    forward = blocking(AsyncBrowser.forward)
    reload = blocking(AsyncBrowser.reload)
    click = blocking(AsyncBrowser.click)
    hover = blocking(AsyncBrowser.hover)
    type = blocking(AsyncBrowser.type)
    press = blocking(AsyncBrowser.press)
    select = blocking(AsyncBrowser.select)
    upload = blocking(AsyncBrowser.upload)
    scroll = blocking(AsyncBrowser.scroll)
    read = blocking(AsyncBrowser.read)
    screenshot = blocking(AsyncBrowser.screenshot)
    download = blocking(AsyncBrowser.download)
    wait = blocking(AsyncBrowser.wait)
    evaluate = blocking(AsyncBrowser.evaluate)
    resize = blocking(AsyncBrowser.resize)
    open_tab = blocking(AsyncBrowser.open_tab)
    switch_tab = blocking(AsyncBrowser.switch_tab)
    close_tab = blocking(AsyncBrowser.close_tab)
    tabs = blocking(AsyncBrowser.tabs)
    close = blocking(AsyncBrowser.close)
    cdp_url = blocking(AsyncBrowser.cdp_url)


class Desktop:
    """The screen, mouse and keyboard of a box with the profile `desktop`. Any action starts it."""

    def __init__(self, inner: AsyncDesktop) -> None:
        self._inner = inner

    act = blocking(AsyncDesktop.act)
    screenshot = blocking(AsyncDesktop.screenshot)
    click = blocking(AsyncDesktop.click)
    double_click = blocking(AsyncDesktop.double_click)
    move = blocking(AsyncDesktop.move)
    drag = blocking(AsyncDesktop.drag)
    scroll = blocking(AsyncDesktop.scroll)
    type = blocking(AsyncDesktop.type)
    press = blocking(AsyncDesktop.press)
    launch = blocking(AsyncDesktop.launch)
    open = blocking(AsyncDesktop.open)
    windows = blocking(AsyncDesktop.windows)
    focus = blocking(AsyncDesktop.focus)
    place = blocking(AsyncDesktop.place)
    maximize = blocking(AsyncDesktop.maximize)
    minimize = blocking(AsyncDesktop.minimize)
    close = blocking(AsyncDesktop.close)
    view = blocking(AsyncDesktop.view)
    take_over = blocking(AsyncDesktop.take_over)
    hand_back = blocking(AsyncDesktop.hand_back)
    is_taken_over = blocking(AsyncDesktop.is_taken_over)


class Sandbox:
    """A box. One that this object made is removed at the end of its `with` block.

    Any number of threads may share it.
    """

    def __init__(self, inner: AsyncSandbox) -> None:
        self._inner = inner
        self.id = inner.id
        self.desktop = Desktop(inner.desktop)
        self.filesystem = Filesystem(inner.filesystem)
        self.browser = Browser(inner.browser)

    def __repr__(self) -> str:
        return repr(self._inner).removeprefix("Async")

    def __enter__(self) -> Sandbox:
        return self

    def __exit__(self, *exception: object) -> None:
        drive(self._inner.__aexit__(*exception))

    @staticmethod
    def create(*, daemon: Daemon | None = None, **options: Unpack[BoxOptions]) -> Sandbox:
        """Makes a box."""
        return Sandbox(drive(_sandbox.create(Client(BLOCKING, daemon), options)))

    @staticmethod
    def connect(id: str, *, daemon: Daemon | None = None) -> Sandbox:
        """Finds a box by its id or its name. A `with` block leaves it running."""
        return Sandbox(drive(_sandbox.connect(Client(BLOCKING, daemon), id)))

    @staticmethod
    def list(
        *,
        labels: Mapping[str, str] | None = None,
        session: str | None = None,
        workflow: str | None = None,
        ended: bool = False,
        daemon: Daemon | None = None,
    ) -> builtins.list[SandboxInfo]:
        """The boxes that match, oldest first; with `ended`, also those that run no more."""
        return drive(_listing.boxes(Client(BLOCKING, daemon), labels, session, workflow, ended))

    @staticmethod
    def list_snapshots(*, daemon: Daemon | None = None) -> builtins.list[Snapshot]:
        """Oldest first."""
        return drive(_listing.snapshots(Client(BLOCKING, daemon)))

    @staticmethod
    def remove_snapshot(snapshot: Snapshot | str, *, daemon: Daemon | None = None) -> None:
        """Boxes that were made from it live on."""
        drive(_sandbox.remove_snapshot(Client(BLOCKING, daemon), snapshot))

    def fork(self, **options: Unpack[ForkOptions]) -> Sandbox:
        """A new box with this one's files and, in gVisor or a microVM, its processes."""
        return Sandbox(drive(self._inner.fork(**options)))

    def fork_many(self, count: int, **options: Unpack[ForkOptions]) -> builtins.list[Sandbox]:
        """Forks from one moment: all of them, or none. Each has its id's folder within `out`."""
        return [Sandbox(fork) for fork in drive(self._inner.fork_many(count, **options))]

    info = blocking(AsyncSandbox.info)
    exec = blocking(AsyncSandbox.exec)
    start = wrapping(AsyncSandbox.start, Process)
    process = wrapping(AsyncSandbox.process, Process)
    processes = wrapping_each(AsyncSandbox.processes, Process)
    run_code = blocking(AsyncSandbox.run_code)
    context = adapted(AsyncSandbox.context, Context)
    create_context = wrapping(AsyncSandbox.create_context, Context)
    contexts = wrapping_each(AsyncSandbox.contexts, Context)
    preview = blocking(AsyncSandbox.preview)
    snapshot = blocking(AsyncSandbox.snapshot)
    rollback = blocking(AsyncSandbox.rollback)
    pause = blocking(AsyncSandbox.pause)
    resume = blocking(AsyncSandbox.resume)
    renew = blocking(AsyncSandbox.renew)
    allow = blocking(AsyncSandbox.allow)
    revoke = blocking(AsyncSandbox.revoke)
    events = iterating(AsyncSandbox.events)
    kill = blocking(AsyncSandbox.kill)
