"""The display of a desktop, its pictures, and its live views."""

import asyncio
import base64
import contextlib
import importlib
import io
import os
import re
import secrets
import shutil
import signal
import string
import tempfile
import time
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from resident import CRASHED, Json, RefusalError, leave

PROGRAMS = "Xvfb xdpyinfo xdotool scrot setpriv startxfce4 wmctrl xmodmap xprop xwininfo"
NOVNC = "/usr/share/novnc"
START_SECONDS = 240
PROGRAM_SECONDS = 30
SETTLE_SECONDS = 0.3
MOST_SETTLE_SECONDS = 2
SMALLEST_SIDE, LARGEST_SIDE = 320, 2560


async def _run(argv: tuple[object, ...], stdin: bytes) -> str:
    process = await asyncio.create_subprocess_exec(
        *map(str, argv), stdin=PIPE, stdout=PIPE, stderr=PIPE
    )
    try:
        out, err = await asyncio.wait_for(process.communicate(stdin), PROGRAM_SECONDS)
    except asyncio.TimeoutError:
        process.kill()
        raise RefusalError("failed", f"{argv[0]} did not finish") from None
    if process.returncode:
        raise RefusalError("failed", f"{argv[0]} failed: {err.decode(errors='replace').strip()}")
    return out.decode(errors="replace")


async def run(*argv: object, stdin: bytes = b"") -> str:
    """It is let finish even if this is cancelled, since it may hold a key down."""
    task = asyncio.create_task(_run(argv, stdin))
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.wait([task])
        raise


async def succeeds(*argv: object) -> bool:
    try:
        await run(*argv)
    except RefusalError:
        return False
    return True


async def until(condition: Callable[[], Awaitable[bool]], seconds: float) -> bool:
    """It asks less often as time passes, since asking slows a slow box further."""
    began = time.monotonic()
    while not await condition():
        waited = time.monotonic() - began
        if waited > seconds:
            return False
        await asyncio.sleep(0.1 + waited / 10)
    return True


async def start_server(*argv: object) -> Process:
    """It ends with this program, so none is left that nobody could close."""
    return await asyncio.create_subprocess_exec(
        *("setpriv", "--pdeathsig", "KILL", "--", *map(str, argv)),
        stdout=DEVNULL,
        stderr=DEVNULL,
        start_new_session=True,
    )


def wanted_size() -> str:
    size = os.environ.get("HUTCH_DESKTOP_SIZE", "1280x800")
    sides = re.fullmatch(r"([0-9]{1,4})x([0-9]{1,4})", size)
    if not sides or not all(SMALLEST_SIDE <= int(side) <= LARGEST_SIDE for side in sides.groups()):
        limits = f"each from {SMALLEST_SIDE} to {LARGEST_SIDE}"
        leave(1, f"HUTCH_DESKTOP_SIZE must be WIDTHxHEIGHT, {limits}")
    return size


async def is_furnished() -> bool:
    """Whether a window manager shows the background, and the panel has taken its room."""
    try:
        return ".Xfdesktop " in (shown := await run("wmctrl", "-lx")) and ".Xfce4-panel " in shown
    except RefusalError:
        return False


class Screen:
    def __init__(self) -> None:
        self.width = self.height = 0
        self.scratch = Path(tempfile.mkdtemp(prefix="hutch-desktop-"))
        self._watches: list[asyncio.Task[None]] = []

    def _live_by(self, process: Process) -> None:
        async def watch() -> None:
            await process.wait()
            shutil.rmtree(self.scratch, ignore_errors=True)
            leave(CRASHED)

        self._watches.append(asyncio.create_task(watch()))

    async def start(self) -> None:
        try:
            await self._start()
        except (RefusalError, OSError) as error:
            leave(1, str(error))

    async def _start(self) -> None:
        """A display that answers already, such as one from E2B's SDK, is used as it is."""
        display = os.environ.setdefault("DISPLAY", ":0")
        if await succeeds("xdpyinfo"):
            self._live_by(await start_server("xprop", "-root", "-spy", "WM_NAME"))
        else:
            # After a crash or a fork, its process id may be another's.
            Path(f"/tmp/.X{display.lstrip(':')}-lock").unlink(missing_ok=True)
            shape = ("-screen", 0, f"{wanted_size()}x24", "-dpi", 96, "-noreset")
            deaf = ("-nolisten", "tcp", "-nolisten", "unix")
            self._live_by(await start_server("Xvfb", display, *shape, *deaf))
            if not await until(lambda: succeeds("xdpyinfo"), START_SECONDS / 3):
                leave(1, "Xvfb did not come up")
        if not await succeeds("wmctrl", "-m"):
            self._live_by(await start_server("startxfce4"))
            if not await until(is_furnished, START_SECONDS * 2 / 3):
                leave(1, "XFCE did not come up")
        await self.measure()
        await self.settle()

    async def measure(self) -> None:
        self.width, self.height = map(int, (await run("xdotool", "getdisplaygeometry")).split())

    def check_point(self, point: list[int]) -> None:
        if point[0] >= self.width or point[1] >= self.height:
            size = f"{self.width} by {self.height}"
            raise RefusalError("invalid", f"{point} is outside the screen, which is {size}")

    async def _capture(self) -> bytes:
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "screen.ppm")
            await run("scrot", "--pointer", "--silent", path)
            return path.read_bytes()

    async def settle(self) -> bytes:
        """The screen once it has stopped changing, or as it is after two seconds."""
        deadline = time.monotonic() + MOST_SETTLE_SECONDS
        before, now = None, await self._capture()
        while now != before and time.monotonic() < deadline:
            await asyncio.sleep(SETTLE_SECONDS)
            before, now = now, await self._capture()
        return now

    async def picture(
        self, kind: str = "png", *, region: list[int] | None = None, settled: bool = False
    ) -> str:
        """In base64. A region is enlarged to fit the screen's size."""
        # Only here, so that a box without it is told what it lacks.
        pillow, fitting = map(importlib.import_module, ("PIL.Image", "PIL.ImageOps"))

        if region:
            left, top, right, bottom = region
            if not (left < right <= self.width and top < bottom <= self.height):
                size = f"{self.width} by {self.height}"
                raise RefusalError("invalid", f"{region} is no region of a screen of {size}")
        image = pillow.open(io.BytesIO(await (self.settle() if settled else self._capture())))
        if region:
            image = fitting.contain(image.crop(region), image.size, pillow.LANCZOS)
        encoded = io.BytesIO()
        image.save(encoded, kind, compress_level=3, quality=80)
        return base64.b64encode(encoded.getvalue()).decode()


async def accepts(port: int) -> bool:
    """Read from the kernel's table, since x11vnc would count a probe as a viewer."""
    return f":{port:04X} 00000000:0000 0A" in Path("/proc/net/tcp").read_text()


class View:
    """noVNC on one port, and a VNC server of its own that does or does not take input."""

    def __init__(self, scratch: Path, port: int, *options: str) -> None:
        self._scratch, self._port, self._options = scratch, port, options
        self._servers: list[Process] = []
        self._password = ""
        self._turn = asyncio.Lock()

    async def open(self) -> Json:
        async with self._turn:
            if not self._servers or any(s.returncode is not None for s in self._servers):
                await self._stop()
                try:
                    await self._start()
                except BaseException:
                    await self._stop()
                    raise
            return {"password": self._password}

    async def close(self) -> None:
        async with self._turn:
            await self._stop()

    async def _start(self) -> None:
        x11vnc, vnc_port = shutil.which("x11vnc"), self._port + 2
        if not x11vnc or not shutil.which("websockify") or not os.path.isdir(NOVNC):
            raise RefusalError("unsupported", "a live view needs x11vnc, websockify and noVNC")
        if await accepts(self._port) or await accepts(vnc_port):
            raise RefusalError("conflict", f"port {self._port} or {vnc_port} is taken in the box")
        # E2B's SDK takes any process named x11vnc for its own.
        self._scratch.mkdir(0o700, exist_ok=True)
        server = self._scratch / "hutch-vnc"
        if not server.is_symlink():
            server.symlink_to(x11vnc)
        # VNC reads 8 characters.
        letters = string.ascii_letters + string.digits
        self._password = "".join(secrets.choice(letters) for _ in range(8))
        file = self._scratch / f"password-{self._port}"
        file.write_text(self._password + "\n")
        strict = (
            "-norc",
            "-localhost",
            "-no6",
            "-noremote",
            "-nocmds",
            "-passwdfile",
            f"rm:{file}",
        )
        lasting = ("-forever", "-shared", "-repeat", "-rfbport", vnc_port)
        self._servers.append(await start_server(server, *strict, *lasting, *self._options))
        ends = (f"127.0.0.1:{self._port}", f"127.0.0.1:{vnc_port}")
        self._servers.append(await start_server("websockify", "--web", NOVNC, *ends))
        for port in vnc_port, self._port:
            if not await until(partial(accepts, port), PROGRAM_SECONDS):
                raise RefusalError("failed", "the live view's servers did not come up")

    async def _stop(self) -> None:
        while self._servers:
            server = self._servers.pop()
            # Asked first, x11vnc lets go of the keys that its viewers hold.
            for number in signal.SIGTERM, signal.SIGKILL:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(server.pid, number)
                with contextlib.suppress(asyncio.TimeoutError):
                    await asyncio.wait_for(server.wait(), 3)
