"""Windows, and the applications that open them."""

import asyncio
import contextlib
import os
import re
from asyncio.subprocess import DEVNULL

from desktop_screen import run, until
from resident import Json, RefusalError

MOST_WINDOWS = 100
CHANGE_SECONDS = 2
LAUNCH_SECONDS = 30
MAXIMIZED = "maximized_vert,maximized_horz"
STATIC_GRAVITY = 10  # a position is that of the contents, as in the list, and not of the frame
GEOMETRY = {"x": "upper-left X", "y": "upper-left Y", "width": "Width", "height": "Height"}


async def ids_in(name: str) -> list[int]:
    listed = await run("xprop", "-root", name)
    return [int(each, 16) for each in re.findall(r"0x[0-9a-f]+", listed)]


async def describe(window: int) -> Json | None:
    """None for the panel and the background. A title can be any text, so it is read alone."""
    kinds = await run("xprop", "-id", window, "_NET_WM_WINDOW_TYPE", "_NET_WM_STATE", "WM_CLASS")
    if re.search(r"^_NET_WM_WINDOW_TYPE\(.*_(DOCK|DESKTOP)\b", kinds, re.M):
        return None
    application = re.search(r'^WM_CLASS.*"(.*)"$', kinds, re.M)
    stats = await run("xwininfo", "-id", window)
    title = await run("xdotool", "getwindowname", window)
    return {
        "id": window,
        "title": title.removesuffix("\n"),
        "application": application[1] if application else "",
        "minimized": bool(re.search(r"^_NET_WM_STATE.*_HIDDEN", kinds, re.M)),
    } | {
        name: int(re.findall(rf"^  (?:Absolute )?{label}: +(-?\d+)$", stats, re.M)[-1])
        for name, label in GEOMETRY.items()
    }


async def list_windows() -> list[Json]:
    """The topmost first."""
    found, active = [], await ids_in("_NET_ACTIVE_WINDOW")
    for window in (await ids_in("_NET_CLIENT_LIST_STACKING"))[::-1][:MOST_WINDOWS]:
        with contextlib.suppress(RefusalError):  # it has just closed
            if described := await describe(window):
                found.append(described | {"focused": window in active[:1]})
    return found


async def after_change(before: list[Json], seconds: float) -> list[Json]:
    """The windows, once they differ and have come to rest."""
    seen = [before]

    async def has_changed() -> bool:
        seen[:] = seen[-1], await list_windows()
        return before != seen[0] == seen[1]

    await until(has_changed, seconds)
    return seen[-1]


async def change_window(action: Json) -> list[Json]:
    before, window = await list_windows(), action["window"]
    found = next((each for each in before if each["id"] == window), None)
    if not found:
        raise RefusalError("not_found", f"there is no window {window}")
    name, chosen = action["action"], ("wmctrl", "-ir", window)
    if name == "focus_window":
        if found["focused"] and found is before[0]:
            return before
        await run("wmctrl", "-ia", window)
    elif name == "close_window":
        await run("wmctrl", "-ic", window)
    elif name == "minimize_window":
        await run("xdotool", "windowminimize", window)
    elif name == "maximize_window":
        await run(*chosen, "-b", f"add,{MAXIMIZED}")
    else:
        place = [STATIC_GRAVITY, *action.get("coordinate", (-1, -1)), *action.get("size", (-1, -1))]
        await run(*chosen, "-b", f"remove,{MAXIMIZED}")
        await run(*chosen, "-e", ",".join(map(str, place)))
    return await after_change(before, CHANGE_SECONDS)


def as_argument(target: str) -> str:
    """A URL or an absolute path, so that it is no option."""
    if re.match(r"[A-Za-z][A-Za-z0-9+.-]*:", target):
        return target
    return os.path.abspath(target)


async def launch(action: Json) -> list[Json]:
    application = action.get("application")
    targets = [as_argument(action["target"])] if "target" in action else []
    if application and not re.fullmatch(r"\w[\w.+-]*", application):
        raise RefusalError("invalid", "application must be the name of a .desktop file")
    if not application and targets[0].startswith("/") and not os.path.exists(targets[0]):
        raise RefusalError("not_found", f"there is no file {targets[0]}")
    before = await list_windows()
    argv = ["gtk-launch", application] if application else ["xdg-open"]
    starter = await asyncio.create_subprocess_exec(
        *argv, *targets, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True
    )
    if application and await asyncio.wait_for(starter.wait(), LAUNCH_SECONDS):
        raise RefusalError("not_found", f"there is no application {application}")
    return await after_change(before, LAUNCH_SECONDS)
