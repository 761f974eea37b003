"""desktop_tour.py BOX: every call of `box.desktop`, on a real one that has no windows."""

import asyncio
import sys
import time
from collections.abc import Callable

import pytest
from hutch import AsyncSandbox, ConflictError, NotFoundError, Sandbox


def until(check: Callable[[], object]) -> None:
    """Whoever runs this program has the deadline."""
    while not check():
        time.sleep(0.05)


class Move:
    """As an object of OpenAI's SDK gives itself."""

    def model_dump(self) -> dict[str, object]:
        return {"type": "move", "x": 7, "y": 300, "keys": None}


def blocking(box: Sandbox) -> None:
    desktop = box.desktop
    box.filesystem.write("/tmp/sdk.txt", "one two\n")
    (editor,) = desktop.launch("mousepad", "/tmp/sdk.txt")
    desktop.place(editor, at=(100, 100), size=(500, 400))
    desktop.click(500, 400)
    desktop.type("three")
    desktop.press("ctrl+s")
    until(lambda: box.filesystem.read("/tmp/sdk.txt") == b"one two\nthree")

    assert desktop.act(Move()).coordinate == (7, 300)
    done = desktop.act(
        {"action": "left_click", "coordinate": [400, 300], "text": None}, screenshot=True
    )
    assert (done.coordinate, done.width, (done.image or "")[:5]) == ((400, 300), 1280, "iVBOR")
    desktop.move(300, 300)
    desktop.double_click(300, 310)
    desktop.scroll("down", at=(300, 320))
    desktop.drag((300, 88), (350, 138), (400, 188))  # by its title
    until(lambda: desktop.windows()[0].y > 150)
    assert desktop.screenshot((0, 0, 10, 10)).startswith(b"\x89PNG")

    desktop.maximize(editor)
    assert desktop.windows()[0].width == 1280
    desktop.minimize(editor.id)
    assert desktop.windows()[0].minimized
    desktop.focus(editor)
    assert [(w.focused, w.minimized) for w in desktop.windows()] == [(True, False)]
    desktop.close(editor)
    until(lambda: desktop.windows() == [])
    with pytest.raises(NotFoundError, match="no file /absent"):
        desktop.open("/absent")


async def awaiting(box_id: str) -> None:
    desktop = (await AsyncSandbox.connect(box_id)).desktop
    assert await desktop.view() != await desktop.take_over()
    assert await desktop.is_taken_over()
    with pytest.raises(ConflictError, match="taken over"):
        await desktop.move(1, 1)
    assert (await desktop.screenshot()).startswith(b"\x89PNG")
    await desktop.hand_back()
    await desktop.move(1, 1)


if __name__ == "__main__":
    blocking(Sandbox.connect(sys.argv[1]))
    asyncio.run(awaiting(sys.argv[1]))
