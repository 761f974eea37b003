"""A box's desktop. Its questions are those of src/daemon/core/desktop/desktop.c."""

import asyncio
import importlib.util
import os
import shutil

from desktop_input import Keyboard, pointer, use_mouse
from desktop_screen import PROGRAMS, Screen, View, run
from desktop_windows import change_window, launch, list_windows
from resident import Json, Line, RefusalError, leave

TURN_SECONDS = 60
ACTION_SECONDS = 240


class Desktop:
    def __init__(self) -> None:
        self._screen = Screen()
        self._keyboard = Keyboard()
        self._started = asyncio.create_task(self._screen.start())
        self._views: dict[bool, View] = {}
        self._turn = asyncio.Lock()
        self._inputs: set[asyncio.Task[Json]] = set()

    async def answer(self, question: Json) -> Json:
        try:
            if "look" in question:
                return await self._look(question["look"])
            if "view" in question:
                return await self._view(question["view"], question["control"])
            if "close" in question:
                if view := self._views.get(True):
                    await view.close()
                return {}
            return await self._act(question)
        except RefusalError as refusal:
            return {"error": {"code": refusal.code, "message": str(refusal)}}

    async def _look(self, kind: str) -> Json:
        if not self._started.done():
            raise RefusalError("no_desktop", "the desktop is still starting")
        return {"image": await self._screen.picture(kind)}

    async def _view(self, port: int, has_control: bool) -> Json:
        interrupted = [task for task in self._inputs if has_control and task.cancel()]
        options = () if has_control else ("-viewonly",)
        view = self._views.setdefault(has_control, View(self._screen.scratch, port, *options))
        await asyncio.shield(self._started)
        if interrupted:
            await asyncio.wait(interrupted)
        if has_control:
            await run("xdotool", "mouseup", 1)
        return await view.open()

    async def _act(self, question: Json) -> Json:
        action = question["action"]
        name = action["action"]
        answer = await self._interruptibly(action) if question["is_input"] else {}
        await asyncio.shield(self._started)
        await self._screen.measure()
        if name == "wait":
            await asyncio.sleep(action.get("duration", 1))
        elif name == "list_windows":
            answer["windows"] = await list_windows()
        if question["screenshot"] or name in ("screenshot", "zoom"):
            answer["image"] = await self._screen.picture(
                region=action.get("region"), settled=question["is_input"]
            )
        size = {"width": self._screen.width, "height": self._screen.height}
        return answer | size | {"coordinate": await pointer()}

    async def _interruptibly(self, action: Json) -> Json:
        task = asyncio.create_task(self._in_turn(action))
        self._inputs.add(task)
        task.add_done_callback(self._inputs.discard)
        try:
            await asyncio.wait([task])
        finally:
            task.cancel()
        if task.cancelled():
            raise RefusalError("taken_over", "a person took the desktop over during this action")
        return task.result()

    async def _in_turn(self, action: Json) -> Json:
        await asyncio.shield(self._started)
        try:
            await asyncio.wait_for(self._turn.acquire(), TURN_SECONDS)
        except asyncio.TimeoutError:
            raise RefusalError("conflict", "earlier actions are still under way") from None
        try:
            return await asyncio.wait_for(self._give_input(action), ACTION_SECONDS)
        except asyncio.TimeoutError:
            raise RefusalError("failed", "the action took too long, and was cut short") from None
        finally:
            self._turn.release()

    async def _give_input(self, action: Json) -> Json:
        name = action["action"]
        await self._screen.measure()
        for point in action.get("path", [action.get("coordinate", [0, 0])]):
            self._screen.check_point(point)
        if "window" in action:
            return {"windows": await change_window(action)}
        if name in ("launch", "open"):
            return {"windows": await launch(action)}
        if name == "type":
            await self._keyboard.type(action["text"])
        elif name in ("key", "hold_key"):
            await self._keyboard.press(action)
        else:
            await use_mouse(action)
        return {}


async def serve() -> None:
    line = Line()
    await line.serve(Desktop().answer)


def main() -> None:
    missing = [program for program in PROGRAMS.split() if not shutil.which(program)]
    if not importlib.util.find_spec("PIL"):
        missing.append("Python's Pillow")
    if missing:
        leave(1, f"it lacks {', '.join(missing)}")
    os.environ["LC_CTYPE"] = "C.UTF-8"  # for xdotool to read text
    asyncio.run(serve())
