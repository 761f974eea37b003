"""A box's desktop."""

from __future__ import annotations

import base64
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from ._client import Call, Client
from ._records import build
from ._values import Json, given

Point = tuple[int, int]
Button = Literal["left", "right", "middle"]


class Model(Protocol):
    """An object of a model's SDK, such as the `action` of OpenAI's `computer_call`."""

    def model_dump(self) -> dict[str, Any]: ...


@dataclass(frozen=True, kw_only=True)
class Window:
    """Its place and size are those of its contents. `title` is whatever the box says."""

    id: int
    title: str
    application: str
    x: int
    y: int
    width: int
    height: int
    focused: bool
    minimized: bool


@dataclass(frozen=True, kw_only=True)
class DesktopResult:
    """The screen's size and the pointer after an action. `image` is a PNG in base64."""

    width: int
    height: int
    coordinate: Point
    windows: list[Window]
    image: str | None = field(repr=False)
    raw: Json = field(repr=False)


def _number(window: Window | int) -> int:
    return window.id if isinstance(window, Window) else window


class AsyncDesktop:
    """The screen, mouse and keyboard of a box with the profile `desktop`. Any action starts it."""

    def __init__(self, client: Client, box_path: str) -> None:
        self._client = client
        self._path = f"{box_path}/desktop"

    async def act(
        self, action: Mapping[str, object] | Model, *, screenshot: bool = False
    ) -> DesktopResult:
        """Does what a model asked of Anthropic's or OpenAI's computer tool.

        With `screenshot`, the result has the screen as it is once it has come to rest.
        """
        request = dict(action) if isinstance(action, Mapping) else action.model_dump()
        call = Call("POST", f"{self._path}/actions", {"screenshot": screenshot}, json=request)
        raw = await self._client.ask(call)
        windows = [build(Window, each) for each in raw.get("windows", [])]
        return build(DesktopResult, raw, coordinate=tuple(raw["coordinate"]), windows=windows)

    async def _do(self, action: str, **members: object) -> DesktopResult:
        return await self.act(given(action=action, **members))

    async def screenshot(self, region: tuple[int, int, int, int] | None = None) -> bytes:
        """A PNG. A region (left, top, right, bottom) is enlarged to fit the screen's size."""
        result = await self._do("zoom" if region else "screenshot", region=region)
        return base64.b64decode(result.image or "")

    async def click(
        self, x: int, y: int, *, button: Button = "left", keys: str | None = None
    ) -> None:
        """`keys`, such as "ctrl+shift", are held meanwhile."""
        await self._do(f"{button}_click", coordinate=(x, y), text=keys)

    async def double_click(self, x: int, y: int) -> None:
        """With the left button."""
        await self._do("double_click", coordinate=(x, y))

    async def move(self, x: int, y: int) -> None:
        """Moves the pointer."""
        await self._do("mouse_move", coordinate=(x, y))

    async def drag(self, *path: Point) -> None:
        """With the left button, through two points or more."""
        await self.act({"type": "drag", "path": [{"x": x, "y": y} for x, y in path]})

    async def scroll(
        self,
        direction: Literal["up", "down", "left", "right"],
        notches: int = 3,
        *,
        at: Point | None = None,
    ) -> None:
        """Turns the wheel, where the pointer is unless `at` is given."""
        await self._do("scroll", scroll_direction=direction, scroll_amount=notches, coordinate=at)

    async def type(self, text: str) -> None:
        """Types into the window that has the focus. Only the text's length is recorded."""
        await self._do("type", text=text)

    async def press(self, keys: str) -> None:
        """Such as "Return" or "ctrl+s"."""
        await self._do("key", text=keys)

    async def launch(self, application: str, target: str | None = None) -> list[Window]:
        """Starts an application, perhaps on a file or URL. Returns the windows once they change."""
        return (await self._do("launch", application=application, target=target)).windows

    async def open(self, target: str) -> list[Window]:
        """The same, with the usual application for this file or URL."""
        return (await self._do("open", target=target)).windows

    async def windows(self) -> list[Window]:
        """The topmost first."""
        return (await self._do("list_windows")).windows

    async def focus(self, window: Window | int) -> None:
        """Brings a window to the top, and gives it the keyboard."""
        await self._do("focus_window", window=_number(window))

    async def place(
        self, window: Window | int, *, at: Point | None = None, size: Point | None = None
    ) -> None:
        """Moves or resizes a window."""
        await self._do("move_window", window=_number(window), coordinate=at, size=size)

    async def maximize(self, window: Window | int) -> None:
        """`place` undoes it."""
        await self._do("maximize_window", window=_number(window))

    async def minimize(self, window: Window | int) -> None:
        """`focus` undoes it."""
        await self._do("minimize_window", window=_number(window))

    async def close(self, window: Window | int) -> None:
        """Asks a window to close, as its button does."""
        await self._do("close_window", window=_number(window))

    async def _view(self, control: bool) -> str:
        call = Call("POST", f"{self._path}/view", json={"control": control}, repeatable=True)
        return str((await self._client.ask(call))["url"])

    async def view(self) -> str:
        """A private URL at which a person can watch."""
        return await self._view(False)

    async def take_over(self) -> str:
        """A private URL with control. Until `hand_back`, input raises ConflictError."""
        return await self._view(True)

    async def hand_back(self) -> None:
        """Ends that URL, and lets input through again."""
        await self._client.ask(Call("DELETE", f"{self._path}/control", repeatable=True))

    async def is_taken_over(self) -> bool:
        """Whether a person has control."""
        return bool((await self._client.ask(Call("GET", self._path)))["taken_over"])
