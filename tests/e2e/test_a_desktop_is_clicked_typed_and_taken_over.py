"""Real windows, worked through every front. Importing the image is slow, so it is one test."""

import base64
import json
import re
import select
import struct
import subprocess

import pytest

from harness import sdk as python_sdk
from harness.box import Box
from harness.browser import reach_registries
from harness.client_sets import client_set
from harness.desktop import desktop_image  # noqa: F401
from harness.mcp import Stdio, request
from harness.settings import DEADLINE, need, until

pytestmark = [
    pytest.mark.as_root,
    pytest.mark.one_tier,
    pytest.mark.plain_build,
    pytest.mark.static_guest,
]

TEXT = "$(touch /tmp/ran) `id` --file 'a' \"b\" <\\>\n\tÉé 日本語 🙂 съешь ещё этих мягких булок"
FORM = """<title>Sign in</title><form action=/in>
<input name=word style="position: fixed; inset: 0; width: 100%; height: 100%"></form>"""
BACKGROUND = (51, 77, 102)
SHIFT, CONTROL = 1, 4


class Desk:
    def __init__(self, box):
        self.box, self.api, self.url = box, box.api, f"{box.url}/desktop"

    def __call__(self, action=None, /, **members):
        body = {"action": action, **members} if action else members
        return self.api.post(f"{self.url}/actions", body)

    def refused(self, action, /, **members):
        return self.api.refused("POST", f"{self.url}/actions", {"action": action, **members})

    def window(self, title):
        def find():
            return [w for w in self("list_windows")["windows"] if title in w["title"]]

        return until(f"a window is called {title}", find)[0]

    def close(self, window):
        self("close_window", window=window["id"])
        until("it has closed", lambda: not self("list_windows")["windows"])

    def until_file(self, path, text):
        until(f"{path} has {text!r}", lambda: self.box.exec(["cat", path])["stdout"] == text)


class Tester:
    """xev's window, which tells the buttons and keys that reach it."""

    __test__ = False
    EVENT = re.compile(
        r"(\w+) event.*\n.*root:\((\d+),(\d+)\),\s+state (\w+), (?:button (\d)|keycode[^,]*, (\w+))"
    )

    def __init__(self, desk):
        self.box, self.seen = desk.box, 0
        desk.box.start("xev -geometry 800x600+0+0 -event button -event keyboard >/tmp/xev")
        self.window = desk.window("Event Tester")

    def events(self):
        found = self.EVENT.findall(self.box.read("/tmp/xev").decode())
        return [(kind, int(x), int(y), int(s, 16) & 0xFF, b or k) for kind, x, y, s, b, k in found]

    def next(self, count, kind="Press"):
        """(x, y, modifiers, button or key) of those since the last call."""

        def fresh():
            events = self.events()
            chosen = [each[1:] for each in events[self.seen :] if each[0].endswith(kind)]
            return len(chosen) >= count and (len(events), chosen)

        self.seen, chosen = until(f"{count} more of {kind}", fresh)
        return chosen

    def names(self, count):
        return [each[-1] for each in self.next(count)]


def next_word(hutch, process):
    assert select.select([process.stdout], [], [], hutch.api.deadline)[0], "it says nothing"
    line = process.stdout.readline()
    assert line, process.stderr.read().decode()
    return json.loads(line)


class Viewer:
    def __init__(self, hutch, clients):
        argv = [clients.python, clients.source / "desktop_viewer.py", str(DEADLINE)]
        self.hutch, self.process = hutch, hutch.spawn_program(argv, stdin=subprocess.PIPE)

    def __call__(self, **order):
        self.process.stdin.write(json.dumps(order).encode() + b"\n")
        self.process.stdin.flush()
        return next_word(self.hutch, self.process)

    def close(self):
        assert self.hutch.finish(self.process).code == 0


def size_of(png):
    assert png.startswith(b"\x89PNG")
    return struct.unpack(">II", png[16:24])


def is_background(colour):
    return colour == pytest.approx(BACKGROUND, abs=8)


def it_starts_on_first_use(desk):
    assert desk.api.refused("GET", f"{desk.url}/screenshot") == (404, "no_desktop")
    assert desk.box.events("command.started") == []
    assert size_of(base64.b64decode(desk("screenshot")["image"])) == (1280, 800)
    assert size_of(base64.b64decode(desk("zoom", region=[0, 0, 100, 100])["image"])) == (800, 800)
    assert desk.refused("zoom", region=[0, 0, 1281, 10]) == (400, "invalid_request")
    events = desk.box.events()
    assert size_of(desk.api.get(f"{desk.url}/screenshot")) == (1280, 800)
    assert desk.api.get(f"{desk.url}/screenshot", format="jpeg").startswith(b"\xff\xd8")
    assert desk.box.events() == events


def text_arrives_as_it_is(desk):
    (editor,) = desk("launch", application="mousepad", target="/tmp/note")["windows"]
    placed = desk("move_window", window=editor["id"], coordinate=[200, 150], size=[600, 400])
    assert [placed["windows"][0][key] for key in ("x", "y", "width")] == [200, 150, 600]
    desk("left_click", coordinate=[400, 400])
    desk("type", text=TEXT)
    desk(type="keypress", keys=["CTRL", "S"])
    desk.until_file("/tmp/note", TEXT)
    for keys in "exec touch /tmp/ran", "--window", "0x61":
        assert desk.refused("key", text=keys) == (400, "invalid_request")
    assert desk.refused("type", text="\x1b") == (400, "invalid_request")
    assert desk.refused("launch", application="--help") == (400, "invalid_request")
    assert desk.refused("launch", application="absent") == (404, "not_found")
    assert desk.refused("focus_window", window=1) == (404, "not_found")
    assert desk.refused("left_click", coordinate=[1280, 0]) == (400, "invalid_request")
    desk.box.fails("test -e /tmp/ran")
    desk.close(editor)


def both_vendors_actions_reach_a_window(desk, xev):
    desk("left_click", coordinate=[300, 200], text="shift")
    assert xev.next(2)[1] == (300, 200, SHIFT, "1")
    for action in "right_click", "middle_click", "double_click", "triple_click":
        desk(action)
    assert xev.names(7) == [*"3211111"]
    desk("scroll", coordinate=[310, 210], scroll_direction="down", scroll_amount=2)
    desk(type="scroll", x=310, y=210, scroll_x=-30, scroll_y=-200)
    assert xev.names(5) == [*"55644"]
    for button in "left", "wheel", "right", "back", "forward":
        desk(type="click", button=button, x=320, y=220, keys=None)
    assert xev.names(5) == [*"12389"]

    desk("key", text="Page_Down ctrl++ f5")
    desk("key", text="return", repeat=2)
    desk(type="keypress", keys=["A"])
    desk("hold_key", text="alt", duration=0.05)
    keys = [name for name in xev.names(8) if name != "Shift_L"]
    assert keys == ["Next", "Control_L", "plus", "F5", "Return", "Return", "a", "Alt_L"]

    desk("left_click_drag", start_coordinate=[300, 300], coordinate=[400, 350])
    desk(type="drag", path=[{"x": 9 * n, "y": 400} for n in (10, 20, 30)], keys=["CTRL"])
    desk("left_mouse_down")
    assert desk(type="move", x=500, y=500)["coordinate"] == [500, 500]
    desk("left_mouse_up")
    released = [(400, 350, 0, "1"), (270, 400, CONTROL, "1"), (500, 500, 0, "1")]
    assert xev.next(3, "ButtonRelease") == released


def a_person_watches_and_takes_over(hutch, desk, xev, viewer):
    watching = hutch("desktop", "view", desk.box.id).out.strip()
    assert viewer(visit=re.sub(r"\?.*#", "#", watching)) == 401
    assert viewer(visit=watching[:-8] + "mistaken") == "refused"
    # The page is told to send input, which the server must drop.
    assert is_background(viewer(visit=watching.replace("view_only=1", "view_only=0")))
    viewer(click=[330, 230], type="no")
    desk("key", text="b")
    assert xev.names(1) == ["b"]

    held = {"action": "hold_key", "text": "shift", "duration": 100}
    under_way = hutch.spawn_program(
        [
            *("curl", "-s", "--unix-socket", hutch.api.path, f"http://hutch{desk.url}/actions"),
            *("--json", json.dumps(held)),
        ]
    )
    assert xev.names(1) == ["Shift_L"]
    controlling = hutch("desktop", "take-over", desk.box.id).out.strip()
    assert hutch.finish(under_way).json["error"]["code"] == "taken_over"
    assert desk.refused("key", text="c") == (409, "taken_over")
    assert viewer(visit=watching.replace("//6091-", "//6092-")) == 401
    assert is_background(viewer(visit=controlling))
    viewer(click=[340, 240], type="ok")
    # The viewer's pointer and keys reach X in no fixed order.
    assert sorted(xev.next(3)) == [(340, 240, 0, name) for name in "1ko"]

    hutch("desktop", "hand-back", desk.box.id)
    viewer(until_gone=True)
    desk("key", text="d")
    assert xev.names(1) == ["d"]
    assert hutch("desktop", "take-over", desk.box.id).out.strip() != controlling
    assert viewer(visit=controlling) == "refused"
    hutch("desktop", "hand-back", desk.box.id)


def firefox_fills_a_form_through_the_door(desk, site):
    desk("open", target=site.url)
    firefox = desk.window("Sign in")
    desk(type="click", button="left", x=600, y=500)
    desk(type="type", text="open sesame\n")
    desk.window("Got /in?word=open+sesame")
    desk.close(firefox)


def a_model_works_it_over_mcp(hutch, desk):
    mcp = Stdio(hutch, "--box", desk.box.id)
    assert "computer" in [t["name"] for t in mcp.ask(request("tools/list"))["result"]["tools"]]
    assert "Xfce4-terminal" in mcp.ok("computer", action="launch", application="xfce4-terminal")
    answer = mcp.call("computer", action="type", text="echo $((6 * 7)) >/tmp/sum; exit\n")
    assert size_of(base64.b64decode(answer.images[0]["data"])) == (1280, 800)
    desk.until_file("/tmp/sum", "42\n")
    assert "[5, 300]" in mcp.ok("computer", action="mouse_move", coordinate=[5, 300])
    assert "outside the screen" in mcp.fails("computer", action="left_click", coordinate=[0, 800])
    mcp.close()


def it_outlives_the_daemon_and_recovers_from_a_crash(hutch, desk):
    hutch.crash()
    hutch.daemon()
    assert desk("cursor_position")["coordinate"] == [5, 300]
    desk.box.ok("kill -KILL $(pgrep -x Xvfb)")
    until("it has ended", lambda: not desk.api.get(desk.url)["running"])
    assert desk.refused("left_click") == (502, "crashed")
    assert desk("cursor_position")["coordinate"] == [640, 400]


def e2bs_sdk_works(hutch, clients, viewer):
    hutch.env |= hutch("env", "e2b", "--json").json
    argv = ["node", clients.source / "desktop.mjs", clients.node_modules]
    sdk = hutch.spawn_program(argv, stdin=subprocess.PIPE)
    stream = next_word(hutch, sdk)
    assert len(viewer(visit=stream["url"].replace("https:", "http:"))) == 3
    # hutch's own actions use the display that the SDK has started.
    seen = Desk(Box(hutch.api, stream["id"]))("cursor_position")
    assert (seen["width"], seen["coordinate"]) == (1000, [400, 350])
    done = hutch.finish(sdk)
    assert done.code == 0, done.err


@pytest.fixture(scope="module")
def clients(scratch):
    need("node", "chromium", "curl")
    return client_set("e2b"), client_set("playwright"), python_sdk.install(scratch)


@pytest.mark.clients
def test_every_front_works_real_windows(desktop_image, clients, hutch, world):  # noqa: F811
    def answer(got):
        page = FORM if got.target == "/" else f"<title>Got {got.target}</title>"
        got.reply(page, headers={"Content-Type": "text/html"})

    e2b, playwright, sdk = clients
    sdk_env = sdk.env(hutch)
    site = world.https("site.test", answer)
    hutch("image", "import", desktop_image, "desktop")
    desk = Desk(hutch.create("--profile", "desktop", "--allow", site.pin))
    it_starts_on_first_use(desk)
    text_arrives_as_it_is(desk)
    xev, viewer = Tester(desk), Viewer(hutch, playwright)
    both_vendors_actions_reach_a_window(desk, xev)
    a_person_watches_and_takes_over(hutch, desk, xev, viewer)
    desk.close(xev.window)
    firefox_fills_a_form_through_the_door(desk, site)
    tour = sdk.clients.source / "desktop_tour.py"
    done = hutch.program(sdk.clients.python, tour, desk.box.id, env=sdk_env)
    assert done.code == 0, done.err
    a_model_works_it_over_mcp(hutch, desk)
    it_outlives_the_daemon_and_recovers_from_a_crash(hutch, desk)
    hutch("rm", desk.box.id)
    e2bs_sdk_works(hutch, e2b, viewer)
    viewer.close()


@pytest.mark.full
def test_the_first_use_builds_the_image(hutch, debian):
    reach_registries(hutch)
    hutch.env["HUTCH_BASE_IMAGE"] = debian
    desk = Desk(hutch.create("--profile", "desktop", "-e", "HUTCH_DESKTOP_SIZE=1024x768"))
    assert size_of(base64.b64decode(desk("screenshot")["image"])) == (1024, 768)
    assert desk("launch", application="mousepad")["windows"][0]["application"] == "Mousepad"
