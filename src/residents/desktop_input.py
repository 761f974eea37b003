"""The mouse and the keyboard. xdotool gets numbers as arguments, and text on its stdin."""

import asyncio
import contextlib
import ctypes
import re
from collections.abc import AsyncIterator

from desktop_screen import run
from resident import Json, RefusalError

CLICKS = {
    "left_click": (1, 1),
    "middle_click": (2, 1),
    "right_click": (3, 1),
    "back_click": (8, 1),
    "forward_click": (9, 1),
    "double_click": (1, 2),
    "triple_click": (1, 3),
}
# What models call the keys, in lower case and without underscores.
NAMES = {
    "Control_L": "ctrl control controlleft",
    "Control_R": "controlright",
    "Alt_L": "alt option altleft",
    "Alt_R": "altright",
    "Shift_L": "shift shiftleft",
    "Shift_R": "shiftright",
    "Super_L": "super meta cmd command win windows",
    "Return": "enter",
    "Escape": "esc",
    "BackSpace": "backspace",
    "Delete": "del",
    "Insert": "ins",
    "Prior": "pageup pgup",
    "Next": "pagedown pgdn",
    "Up": "arrowup",
    "Down": "arrowdown",
    "Left": "arrowleft",
    "Right": "arrowright",
    "Caps_Lock": "capslock",
    "Num_Lock": "numlock",
    "Print": "printscreen",
    "Menu": "contextmenu",
    "KP_Enter": "kpenter",
}
ALIASES = {alias: name for name, aliases in NAMES.items() for alias in aliases.split()}
UNICODE_KEYSYMS = 0x1000000
CHARACTERS_AT_ONCE = 32
DRAG_PAUSE = ("sleep", 0.03)


def keysym_of(character: str) -> int:
    return ord(character) if character <= "\xff" else UNICODE_KEYSYMS + ord(character)


def find_key(name: str) -> int:
    if len(name) == 1 and name.isprintable():
        return keysym_of(name)
    xlib = ctypes.CDLL("libX11.so.6")
    alias = ALIASES.get(name.lower().replace("_", ""), name)
    for spelling in alias, name.title(), name.lower():
        # Xlib would also read a number.
        is_name = re.fullmatch(r"[A-Za-z]\w*", spelling)
        if is_name and (keysym := xlib.XStringToKeysym(spelling.encode())):
            return int(keysym)
    raise RefusalError("invalid", f"there is no key {name!r}")


def read_chords(keys: str) -> list[str]:
    """From "ctrl+a Delete" to the same in hexadecimal, which xdotool cannot take for a command."""
    chords = []
    for chord in keys.split() or ["space"]:
        names = re.sub(r"(^|\+)\+$", r"\1plus", chord).split("+")
        # In ctrl+A, the capital is how the key is labelled.
        names = [name.lower() if len(name) == 1 < len(names) else name for name in names]
        chords.append("+".join(hex(find_key(name)) for name in names))
    return chords


@contextlib.asynccontextmanager
async def holding(keys: str | None) -> AsyncIterator[None]:
    chords = read_chords(keys) if keys else []
    try:
        if chords:
            await run("xdotool", "keydown", *chords)
        yield
    finally:
        if chords:
            await run("xdotool", "keyup", *reversed(chords))


async def pointer() -> list[int]:
    x, y = re.findall(r"\d+", await run("xdotool", "getmouselocation"))[:2]
    return [int(x), int(y)]


async def drag(path: list[list[int]]) -> None:
    start, *rest = path if len(path) > 1 else [await pointer(), *path]
    # Toolkits begin a drag only once they have seen the pointer on its way.
    halfway = [(a + b) // 2 for a, b in zip(start, rest[0], strict=True)]
    moves = [word for point in [halfway, *rest] for word in ("mousemove", *point, *DRAG_PAUSE)]
    await run("xdotool", "mousemove", *start, "mousedown", 1, *DRAG_PAUSE, *moves, "mouseup", 1)


async def use_mouse(action: Json) -> None:
    name = action["action"]
    async with holding(action.get("keys")):
        if "coordinate" in action:
            await run("xdotool", "mousemove", *action["coordinate"])
        if name in CLICKS:
            button, count = CLICKS[name]
            await run("xdotool", "click", "--repeat", count, "--delay", 20, button)
        elif name in ("left_mouse_down", "left_mouse_up"):
            await run("xdotool", "mousedown" if name.endswith("down") else "mouseup", 1)
        elif "path" in action:
            await drag(action["path"])
        for notches, back_button in zip(action.get("wheel", (0, 0)), (6, 4), strict=True):
            if notches:
                button = back_button + (notches > 0)
                await run("xdotool", "click", "--repeat", abs(notches), "--delay", 20, button)


class Keyboard:
    """xdotool lends a key to a character that has none, and takes it back so soon that a busy
    program reads another. So such characters get spare keys here, which they keep for longer."""

    def __init__(self) -> None:
        self._spare: list[str] | None = None
        self._lent: dict[int, str] = {}

    async def _spare_keys(self) -> list[str]:
        if self._spare is None:
            layout = await run("xmodmap", "-pke")
            empty = re.findall(r"^keycode +(\d+) =\s*$", layout, re.M)
            self._spare = [code for code in empty if code != "8"]  # XTEST drops the first
        return self._spare

    async def _lend_keys(self, text: str) -> str:
        """Returns the start of the text, for which there are keys now."""
        spare, orders = await self._spare_keys(), []
        for position, character in enumerate(text):
            keysym = keysym_of(character)
            if character.isascii() or keysym in self._lent or not spare:
                continue
            if len(self._lent) == len(spare):
                if position:
                    text = text[:position]
                    break
                await asyncio.sleep(0.5)  # for what has been typed to be read
                self._lent.clear()
            code = self._lent[keysym] = spare[len(self._lent)]
            orders += ["-e", f"keycode {code} = {keysym:#x} {keysym:#x}"]
        if orders:
            await run("xmodmap", *orders)
        return text

    async def type(self, text: str) -> None:
        text = re.sub(r"\r\n?", "\n", text)
        if re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", text):
            raise RefusalError("invalid", "text cannot hold control characters but tab and newline")
        while text:
            part = await self._lend_keys(text[:CHARACTERS_AT_ONCE])
            for piece in filter(None, re.split("(\n)", part)):
                if piece == "\n":
                    await run("xdotool", "key", "Return")
                else:
                    await run("xdotool", "type", "--file", "-", stdin=piece.encode())
            text = text[len(part) :]

    async def press(self, action: Json) -> None:
        if "duration" in action:
            async with holding(action["keys"]):
                await asyncio.sleep(action["duration"])
            return
        chords = read_chords(action["keys"])
        for _ in range(action.get("repeat", 1)):
            await run("xdotool", "key", *chords)
