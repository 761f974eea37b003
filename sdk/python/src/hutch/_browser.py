"""A box's browser."""

import base64
import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from ._browser_records import BrowserError, BrowserResult, Dialog, Download, Tab
from ._client import Call, Client
from ._records import Denial, build
from ._values import StrPath, given

Loaded = Literal["load", "domcontentloaded", "networkidle", "commit"]


class AsyncBrowser:
    """The box's Chromium, which the first action starts. An action that fails raises BrowserError.

    An element is a `ref` from `read("tree")`, or a Playwright `selector` that matches just one.
    """

    def __init__(self, client: Client, box_path: str) -> None:
        self._client = client
        self._path = f"{box_path}/browser"

    async def act(
        self, /, action: str, *, timeout_seconds: float | None = None, **members: object
    ) -> BrowserResult:
        """Any action, with the API's own members."""
        request = given(action=action, timeout=timeout_seconds, **members)
        raw = await self._client.ask(Call("POST", f"{self._path}/actions", json=request))
        result = build(
            BrowserResult,
            raw,
            image=base64.b64decode(raw["image"]["base64"]) if "image" in raw else None,
            downloads=[build(Download, each) for each in raw["downloads"]],
            dialogs=[build(Dialog, each) for each in raw["dialogs"]],
            denied=[build(Denial, each) for each in raw["denied"]],
        )
        if error := raw["error"]:
            raise BrowserError(error["code"], error["message"], error["remedy"], result)
        return result

    async def _do(self, action: str, parameters: Mapping[str, Any]) -> BrowserResult:
        """Takes a method's `locals()`: its parameters are named as `act` takes them."""
        members = {name: value for name, value in parameters.items() if name != "self"}
        return await self.act(action, **members)

    async def goto(
        self, url: str, *, wait_until: Loaded = "load", timeout_seconds: float | None = None
    ) -> BrowserResult:
        """Opens an http:// or https:// address in the current tab."""
        return await self._do("goto", locals())

    async def back(self, *, timeout_seconds: float | None = None) -> BrowserResult:
        """Goes back in the tab's history."""
        return await self._do("back", locals())

    async def forward(self, *, timeout_seconds: float | None = None) -> BrowserResult:
        """Goes forward in the tab's history."""
        return await self._do("forward", locals())

    async def reload(self, *, timeout_seconds: float | None = None) -> BrowserResult:
        """Loads the page again."""
        return await self._do("reload", locals())

    async def click(
        self,
        selector: str | None = None,
        *,
        ref: str | None = None,
        x: int | None = None,
        y: int | None = None,
        button: Literal["left", "right", "middle"] = "left",
        count: int = 1,
        accept_dialogs: bool = False,
        timeout_seconds: float | None = None,
    ) -> BrowserResult:
        """Clicks an element or a point, and waits for a page that this opens."""
        return await self._do("click", locals())

    async def hover(
        self,
        selector: str | None = None,
        *,
        ref: str | None = None,
        x: int | None = None,
        y: int | None = None,
        timeout_seconds: float | None = None,
    ) -> BrowserResult:
        """Moves the mouse to an element or a point."""
        return await self._do("hover", locals())

    async def type(
        self,
        text: str,
        selector: str | None = None,
        *,
        ref: str | None = None,
        submit: bool = False,
        accept_dialogs: bool = False,
        timeout_seconds: float | None = None,
    ) -> BrowserResult:
        """Replaces a field's text or, with no element, types where the focus is."""
        return await self._do("type", locals())

    async def press(
        self,
        keys: str,
        selector: str | None = None,
        *,
        ref: str | None = None,
        accept_dialogs: bool = False,
        timeout_seconds: float | None = None,
    ) -> BrowserResult:
        """Presses a key such as `Enter`, or several such as `Control+a`."""
        return await self._do("press", locals())

    async def select(
        self,
        values: str | Sequence[str],
        selector: str | None = None,
        *,
        ref: str | None = None,
        accept_dialogs: bool = False,
        timeout_seconds: float | None = None,
    ) -> BrowserResult:
        """Chooses options of a list, by label or by value."""
        values = [values] if isinstance(values, str) else list(values)
        return await self._do("select", locals())

    async def upload(
        self,
        paths: StrPath | Sequence[StrPath],
        selector: str | None = None,
        *,
        ref: str | None = None,
        timeout_seconds: float | None = None,
    ) -> BrowserResult:
        """Puts files of the box into a form's file field."""
        paths = [paths] if isinstance(paths, str | os.PathLike) else paths
        paths = [os.fspath(path) for path in paths]
        return await self._do("upload", locals())

    async def scroll(
        self,
        direction: Literal["up", "down", "left", "right"] | None = None,
        pixels: int | None = None,
        *,
        selector: str | None = None,
        ref: str | None = None,
        timeout_seconds: float | None = None,
    ) -> BrowserResult:
        """Scrolls the page, or within an element. An element alone is brought into view."""
        return await self._do("scroll", locals())

    async def read(
        self,
        format: Literal["text", "tree", "html"] = "text",
        selector: str | None = None,
        *,
        ref: str | None = None,
        offset: int = 0,
        limit: int | None = None,
        timeout_seconds: float | None = None,
    ) -> BrowserResult:
        """The page or an element, in `text`. If there is more, `next_offset` says where."""
        return await self._do("read", locals())

    async def screenshot(
        self,
        selector: str | None = None,
        *,
        ref: str | None = None,
        full_page: bool = False,
        format: Literal["png", "jpeg"] = "png",
        quality: int | None = None,
        timeout_seconds: float | None = None,
    ) -> BrowserResult:
        """The window, the whole page or an element, in `image`."""
        return await self._do("screenshot", locals())

    async def download(
        self,
        url: str | None = None,
        *,
        selector: str | None = None,
        ref: str | None = None,
        accept_dialogs: bool = False,
        timeout_seconds: float | None = None,
    ) -> BrowserResult:
        """Saves a URL, or what a click gives, in the box. It is the last of `downloads`."""
        return await self._do("download", locals())

    async def wait(
        self,
        selector: str | None = None,
        *,
        ref: str | None = None,
        for_text: str | None = None,
        gone: bool = False,
        timeout_seconds: float | None = None,
    ) -> BrowserResult:
        """Until an element or a text shows or has gone; with neither, until the network rests."""
        return await self._do("wait", locals())

    async def evaluate(
        self,
        script: str,
        selector: str | None = None,
        *,
        ref: str | None = None,
        accept_dialogs: bool = False,
        timeout_seconds: float | None = None,
    ) -> BrowserResult:
        """Runs a JavaScript expression, or a function of the element, for its `value`."""
        return await self._do("evaluate", locals())

    async def resize(self, width: int, height: int) -> BrowserResult:
        """Sets the size of the current tab's window."""
        return await self._do("resize", locals())

    async def open_tab(
        self, url: str | None = None, *, timeout_seconds: float | None = None
    ) -> BrowserResult:
        """Opens a tab, which becomes the current one."""
        return await self._do("open_tab", locals())

    async def switch_tab(self, tab: int) -> BrowserResult:
        """Makes it the current one."""
        return await self._do("switch_tab", locals())

    async def close_tab(self, tab: int | None = None) -> BrowserResult:
        """By default the current one."""
        return await self._do("close_tab", locals())

    async def tabs(self) -> list[Tab]:
        """Oldest first."""
        return [build(Tab, each) for each in (await self.act("tabs")).raw["tabs"]]

    async def close(self) -> None:
        """Ends Chromium. Its profile and its downloads stay in the box."""
        await self.act("close")

    async def cdp_url(self) -> str:
        """For Playwright's `connect_over_cdp`. Whoever has it controls the browser."""
        call = Call("POST", f"{self._path}/cdp", repeatable=True)
        return str((await self._client.ask(call))["url"])
