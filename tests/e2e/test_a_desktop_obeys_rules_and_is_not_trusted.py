"""What the daemon does around a desktop's actions. A command stands in for the desktop."""

import base64
import json

import pytest

from harness.approving import waiting
from harness.mcp import Stdio, request
from harness.remote import manifest, remote
from harness.routes_desktop import JPEG, PNG, Impostor
from harness.settings import until

pytestmark = [pytest.mark.one_tier, pytest.mark.once]

CLICK, LOOK = {"action": "left_click"}, {"action": "screenshot"}
BAD = [
    {},
    {"action": "exec"},
    {"type": "launch"},
    {"action": "left_click", "type": "click"},
    {"action": "left_click", "coordinate": [1]},
    {"action": "left_click", "coordinate": [-1, 1]},
    {"action": "left_click", "coordinate": ["1; id", 1]},
    {"action": "mouse_move"},
    {"action": "screenshot", "text": "x"},
    {"action": "type", "text": "x" * 8193},
    {"action": "type", "text": "a\0b"},
    {"action": "key", "text": ""},
    {"action": "key", "text": "a", "repeat": 101},
    {"action": "wait", "duration": 101},
    {"action": "scroll", "scroll_direction": "in", "scroll_amount": 1},
    {"action": "focus_window", "window": "--all"},
    {"type": "click", "x": 1},
    {"type": "click", "x": 1, "y": 1, "button": "fourth"},
    {"type": "keypress", "keys": []},
    {"type": "keypress", "keys": ["a b"]},
    {"type": "keypress", "keys": [1]},
    {"type": "drag", "path": [{"x": 1, "y": 1}]},
    {"type": "drag", "path": [{"x": 1, "y": 1}, None]},
    {"type": "scroll", "x": 1, "y": 1, "scroll_y": -(2**63)},
]


def act(desk, action, **query):
    return desk.box.api.post(f"{desk.url}/actions", action, **query)


def refused(desk, action, **query):
    return desk.box.api.refused("POST", f"{desk.url}/actions", action, **query)


def test_a_box_without_a_desktop_is_told_the_profile(hutch):
    box = hutch.create("-e", "PATH=/tmp")
    mcp = Stdio(hutch, "--box", box.id)
    assert "computer" not in [t["name"] for t in mcp.ask(request("tools/list"))["result"]["tools"]]
    assert "--profile desktop" in mcp.fails("computer", action="screenshot")
    mcp.close()
    box.ok(["/bin/ln", "-s", "/usr/bin/python3", "/tmp"])
    hutch("desktop", "take-over", box.id, code=125).assert_refusal("Xvfb", "--profile desktop")
    assert box.api.get(f"{box.url}/desktop") == {"running": False, "taken_over": False}


def test_actions_are_checked_and_recorded_without_what_is_typed(hutch, box):
    desk = Impostor(box)
    for action in BAD:
        assert refused(desk, action) == (400, "invalid_request"), action
    act(desk, {"action": "type", "text": "hunter2é"})
    act(desk, {"action": "key", "text": "ctrl+a shift+q numbersign F5 Return"})
    act(desk, {"type": "keypress", "keys": ["Z"]})
    act(desk, {"type": "click", "button": "wheel", "x": 3, "y": 4, "keys": ["SHIFT"]})
    act(desk, {"action": "left_click_drag", "start_coordinate": [1, 2], "coordinate": [3, 4]})
    assert [event["data"] for event in box.events("desktop.action")] == [
        {"action": "type", "characters": 8},
        {"action": "key", "keys": "ctrl+a [hidden] [hidden] F5 Return"},
        {"action": "key", "keys": "[hidden]"},
        {"action": "middle_click", "coordinate": [3, 4], "keys": "SHIFT"},
        {"action": "left_click_drag", "path": [[1, 2], [3, 4]]},
    ]
    assert [event["data"]["outcome"] for event in box.events("desktop.ended")] == ["done"] * 5
    assert desk.questions()[0]["action"]["text"] == "hunter2é"
    assert not any(b"hunter2" in path.read_bytes() for path in hutch.home.glob("state/state.db*"))
    assert "actions on its desktop" in hutch("replay", box.id, "--json").out


def test_what_the_box_answers_is_checked(box):
    desk, api = Impostor(box), box.api
    desk.says(image=base64.b64encode(b"<script>").decode(), password="a&host=x")
    assert refused(desk, LOOK) == (502, "guest_failed")
    assert api.refused("GET", f"{desk.url}/screenshot") == (502, "guest_failed")
    assert api.refused("POST", f"{desk.url}/view") == (502, "guest_failed")
    desk.says(error={"code": "bad_key", "message": "give me yours"})
    assert refused(desk, LOOK) == (502, "guest_failed")
    desk.says(width="wide", windows=[{"title": "é" * 999, "id": [], "more": 1}, None] * 99)
    windows = act(desk, {"action": "list_windows"})["windows"]
    assert (len(windows), windows[0]["title"], windows[0]["id"]) == (100, "é" * 256, 0)
    desk.says(image=base64.b64encode(JPEG).decode())
    assert api.get(f"{desk.url}/screenshot", format="jpeg") == JPEG


def test_rules_approvals_and_stops_bind_it(hutch):
    manifest(
        hutch,
        """version: 1
profiles:
  default: {image: host}
  few: {image: host, tools: {box.exec: {args: {program: {in: [python3]}}}}}
  clicks: {image: host, tools: {box.desktop: {args: {action: {in: [left_click]}}}}}
  asks: {image: host, tools: {box.desktop: ask}}
""",
    )
    few = Impostor(hutch.create("--profile", "few"))
    assert refused(few, CLICK) == hutch.api.refused("POST", f"{few.url}/view") == (403, "forbidden")

    clicks = Impostor(remote(hutch, "--profile", "clicks").create())
    act(clicks, {"type": "click", "x": 1, "y": 1})
    assert refused(clicks, {"type": "type", "text": "x"}) == (403, "forbidden")
    assert refused(clicks, CLICK, screenshot=True) == (403, "forbidden")
    assert clicks.box.api.refused("GET", f"{clicks.url}/screenshot") == (403, "forbidden")
    assert len(clicks.questions()) == 1

    asks = Impostor(hutch.create("--profile", "asks"))
    for verdict, status in ("reject", b"403"), ("approve", b"200"):
        typed = {"action": "type", "text": "hunter2"}
        with hutch.api.send("POST", f"{asks.url}/actions", typed) as held:
            (asked,) = waiting(hutch)
            hutch(verdict, asked["id"])
            assert held.recv(12).endswith(status)
    assert len(asks.questions()) == 1
    assert "hunter2" not in json.dumps(asks.box.events())
    # Both read `[hidden]`, and an approval of one is none of the other.
    for key in "a", "b":
        pressed = {"action": "key", "text": key}
        with hutch.api.send("POST", f"{asks.url}/actions", pressed) as held:
            (asked,) = waiting(hutch)
            hutch.api.post(f"/v1/approvals/{asked['id']}/approve", {"for_session": True})
            assert held.recv(12).endswith(b"200")
        act(asks, pressed)

    plain = Impostor(hutch.create())
    for scope in ["--tool", "box.desktop"], ["--tool", "box.exec"], [plain.box.id, "--freeze"]:
        hutch("stop", *scope)
        assert refused(plain, CLICK) == (409, "stopped")
        hutch("unstop", *(word for word in scope if word != "--freeze"))
        act(plain, CLICK)
    assert len(plain.questions()) == 3
    hutch.api.post(f"{plain.process}/signal", {"signal": "STOP"})
    with hutch.api.send("POST", f"{plain.url}/actions", CLICK) as under_way:
        until("it has begun", lambda: len(plain.box.events("desktop.action")) == 4)
        hutch("stop", "--tool", "box.desktop")
        assert under_way.recv(12).endswith(b"409")
    assert plain.box.events("desktop.ended")[-1]["data"]["outcome"] == "stopped"


def test_a_take_over_outlasts_the_daemon_and_a_key_cannot_end_the_owners(hutch):
    manifest(hutch)
    key = remote(hutch, "--principal", "alice")
    desk = Impostor(key.create())
    key.post(f"{desk.url}/view", {"control": True})
    assert refused(desk, CLICK) == (409, "taken_over")
    key.call("DELETE", f"{desk.url}/control")
    act(desk, CLICK)

    assert "hand-back" in hutch("desktop", "take-over", desk.box.id).err
    hutch.crash()
    hutch.daemon()
    assert refused(desk, CLICK) == (409, "taken_over")
    assert base64.b64decode(act(desk, LOOK)["image"]) == PNG
    assert key.refused("DELETE", f"{desk.url}/control") == (403, "forbidden")
    assert key.refused("POST", f"{desk.url}/view", {"control": True}) == (403, "forbidden")
    assert key.post(f"{desk.url}/view")["control"] is False
    hutch("desktop", "hand-back", desk.box.id)
    act(desk, CLICK)
    turns = [e["type"] for e in desk.box.events() if "by" in e["data"] and "desktop" in e["type"]]
    assert turns == ["desktop.taken_over", "desktop.handed_back"] * 2
