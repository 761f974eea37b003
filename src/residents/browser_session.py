"""One Chromium with its tabs, and what has happened in them since an action last told of it."""

import asyncio
import contextlib
import itertools
import os
import re
import shutil
import signal
import time
from collections import deque
from collections.abc import Awaitable, Coroutine
from http import HTTPStatus
from pathlib import Path
from typing import NoReturn
from urllib.parse import urlsplit

from resident import CRASHED, Json, leave

try:
    from playwright.async_api import (
        BrowserContext,
        CDPSession,
        Dialog,
        Download,
        Error,
        Page,
        Request,
        Response,
        async_playwright,
    )
except ImportError:
    leave(1, "Python has no Playwright")

STATE = Path.home() / ".hutch-browser"
PROFILE, INCOMING, DOWNLOADS = STATE / "profile", STATE / "incoming", Path.home() / "Downloads"
MOST_TABS, MOST_NOTES, LONGEST_NOTE, LONGEST_NAME = 32, 32, 2000, 200
START_SECONDS, TITLE_SECONDS, STRAY_DIALOG_SECONDS, PULSE_SECONDS = 100, 2, 2, 15


def kill_chromium() -> None:
    ours = f"--user-data-dir={PROFILE}".encode()
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            program, _, words = (
                (process / "cmdline").read_bytes().replace(b"\0", b" ").partition(b" ")
            )
            if b"chrom" in program and ours in words.split():
                os.kill(int(process.name), signal.SIGKILL)


def clear_remains() -> None:
    """Of a browser that crashed, or that ran in the box which this one is a copy of."""
    kill_chromium()
    for stale in *PROFILE.glob("Singleton*"), PROFILE / "DevToolsActivePort":
        stale.unlink(missing_ok=True)
    shutil.rmtree(INCOMING, ignore_errors=True)
    STATE.mkdir(mode=0o700, parents=True, exist_ok=True)


def explain_failed_start(error: Error) -> NoReturn:
    """Playwright quotes what Chromium said, which is more to the point."""
    said = re.findall(r"\[err\] (.+)", error.message)
    telling = [line for line in said if "sandbox" in line.lower()]
    leave(1, (telling or said[-1:] or error.message.splitlines())[0])


def free_name(suggested: str) -> Path:
    """The site chose it. The file is made here, so two downloads never get the same."""
    name = re.sub(r"[\x00-\x1f/]", "_", suggested).lstrip(". -")
    wanted = Path(name.encode()[-LONGEST_NAME:].decode(errors="ignore") or "download")
    DOWNLOADS.mkdir(exist_ok=True)
    for number in itertools.count():
        path = DOWNLOADS / (f"{wanted.stem} ({number}){wanted.suffix}" if number else wanted)
        with contextlib.suppress(FileExistsError):
            path.touch(exist_ok=False)
            break
    return path


async def first_of(*work: Awaitable[object]) -> None:
    """Ends, or fails, as the quickest does. The rest is cancelled."""
    tasks = [asyncio.ensure_future(each) for each in work]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        done.pop().result()
    finally:
        for task in tasks:
            task.cancel()


async def title_of(page: Page) -> str:
    """A page that is busy, or between two documents, has none."""
    with contextlib.suppress(Error, asyncio.TimeoutError):
        return (await asyncio.wait_for(page.title(), TITLE_SECONDS))[:LONGEST_NOTE]
    return ""


class Session:
    def __init__(self, context: BrowserContext, devtools: CDPSession) -> None:
        self.context = context
        self.tabs: dict[int, Page] = {}
        self.current = 0
        self.crashed: set[Page] = set()
        self.is_closing = False
        self.acting = asyncio.Event()
        self.accepts_dialogs = False
        self.loading: set[Request] = set()
        self.unfinished: set[asyncio.Task[None]] = set()
        self.downloads: deque[Json] = deque(maxlen=MOST_NOTES)
        self.downloaded = asyncio.Event()
        self.dialogs: deque[Json] = deque(maxlen=MOST_NOTES)
        self.failed_hosts: deque[str] = deque(maxlen=MOST_NOTES)
        self._first_failure = 0.0
        self._devtools = devtools
        self._numbers = itertools.count(1)
        for page in context.pages:
            self._add_tab(page)
        context.on("page", self._add_tab)
        context.on("close", self._note_end)
        context.on("dialog", self._answer_dialog)
        context.on("request", self._note_request)
        context.on("response", self._note_response)
        context.on("requestfinished", self._note_finish)
        context.on("requestfailed", self._note_failure)

    @classmethod
    async def start(cls, settings: Json) -> "Session":
        """Leaves if it cannot."""
        program = shutil.which("chromium") or leave(1, "there is no `chromium` on PATH")
        try:
            clear_remains()
            playwright = await async_playwright().start()
            context = await playwright.chromium.launch_persistent_context(
                PROFILE,
                executable_path=program,
                chromium_sandbox=settings["sandbox"],
                args=[f"--remote-debugging-port={settings['port']}", "--disable-auto-reload"],
                ignore_default_args=["--disable-popup-blocking", "--disable-dev-shm-usage"],
                viewport={"width": 1280, "height": 720},
                downloads_path=INCOMING,
                timeout=START_SECONDS * 1000,
            )
            browser = context.browser or leave(1, "its Playwright is too old")
            context.set_default_timeout(0)  # each action has one deadline, for all its steps
            return cls(context, await browser.new_browser_cdp_session())
        except Error as error:
            explain_failed_start(error)
        except OSError as error:
            leave(1, str(error))

    def finish_later(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(work)
        self.unfinished.add(task)
        task.add_done_callback(self.unfinished.discard)

    def _note_end(self, _: BrowserContext) -> None:
        if not self.is_closing:
            leave(CRASHED)

    def _add_tab(self, page: Page) -> None:
        if len(self.tabs) >= MOST_TABS:
            self.finish_later(page.close())
            return
        number = self.current = next(self._numbers)
        self.tabs[number] = page
        page.on("close", lambda _: self._drop_tab(number))
        page.on("crash", self._note_crash)
        page.on("download", self._note_download)

    def _drop_tab(self, number: int) -> None:
        self.crashed.discard(self.tabs.pop(number))
        if self.current == number:
            self.current = max(self.tabs, default=0)

    def _note_crash(self, page: Page) -> None:
        self.crashed.add(page)

    async def _answer_dialog(self, dialog: Dialog) -> None:
        """Between actions, a client of the CDP endpoint may want to."""
        with contextlib.suppress(asyncio.TimeoutError):
            await asyncio.wait_for(self.acting.wait(), STRAY_DIALOG_SECONDS)
        accepts = self.accepts_dialogs or dialog.type in ("alert", "beforeunload")
        message = dialog.message[:LONGEST_NOTE]
        self.dialogs.append({"type": dialog.type, "message": message, "accepted": accepts})
        with contextlib.suppress(Error):
            await (dialog.accept(dialog.default_value) if accepts else dialog.dismiss())

    def _note_request(self, request: Request) -> None:
        if self.acting.is_set():
            self.loading.add(request)

    def _note_finish(self, request: Request) -> None:
        self.loading.discard(request)

    def _note_response(self, response: Response) -> None:
        if response.status == HTTPStatus.FORBIDDEN:
            self._note_host(response.url)

    def _note_failure(self, request: Request) -> None:
        self.loading.discard(request)
        self._note_host(request.url)

    def _note_host(self, url: str) -> None:
        host = (urlsplit(url).hostname or "")[:LONGEST_NOTE]
        if not self.failed_hosts:
            self._first_failure = time.monotonic()
        if host not in self.failed_hosts:
            self.failed_hosts.append(host)

    def _note_download(self, download: Download) -> None:
        self.finish_later(self._save(download))

    async def _save(self, download: Download) -> None:
        note: Json = {"url": download.url[:LONGEST_NOTE]}
        try:
            whole = await download.path()
            path = free_name(download.suggested_filename)
            await asyncio.to_thread(shutil.move, whole, path)
            note |= {"path": str(path), "size": path.stat().st_size}
        except (Error, OSError) as error:
            note["failure"] = str(error).removeprefix("Download.path: ")
            self._note_host(download.url)
        self.downloads.append(note)
        self.downloaded.set()

    async def leave_if_dead(self) -> None:
        """No event tells of a Chromium that hangs, or of the end of Playwright's own process."""
        try:
            await asyncio.wait_for(self._devtools.send("Browser.getVersion"), PULSE_SECONDS)
        except Exception:
            if not self.is_closing:
                kill_chromium()
                leave(CRASHED)

    async def claim_downloads(self) -> None:
        """A Playwright that connects from outside sends them to a directory of its own."""
        where = {"behavior": "allowAndName", "downloadPath": str(INCOMING)}
        await self._devtools.send("Browser.setDownloadBehavior", where)

    async def page(self) -> Page:
        """The current tab, which is opened if there is none."""
        return self.tabs.get(self.current) or await self.context.new_page()

    async def list_tabs(self) -> list[Json]:
        tabs = dict(self.tabs)
        titles = await asyncio.gather(*map(title_of, tabs.values()))
        return [
            {"id": number, "url": page.url, "title": title, "current": number == self.current}
            for (number, page), title in zip(tabs.items(), titles, strict=True)
        ]

    async def report(self) -> Json:
        """Where it is, and what is new."""
        number, page = self.current, self.tabs.get(self.current)
        told: Json = {"tab": number, "title": await title_of(page), "url": page.url} if page else {}
        told["failed_ms_ago"] = round((time.monotonic() - self._first_failure) * 1000)
        for name in "downloads", "dialogs", "failed_hosts":
            told[name] = list(getattr(self, name))
            getattr(self, name).clear()
        return told
