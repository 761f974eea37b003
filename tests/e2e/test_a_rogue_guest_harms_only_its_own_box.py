import json
import shutil

import pytest

from harness.api import Reply
from harness.box import Box
from harness.settings import until
from harness.spec import find_operation

pytestmark = pytest.mark.tiers("container", why="its stand-in for the guest cannot be a steward")

RULE_BREAKERS = ("garbage", "zeros", "exit", "huge-frame", "unopened-stream", "open", "replies")


@pytest.fixture(autouse=True)
def neighbour(hutch, probe):
    """A box with the real guest. Later boxes get the rogue, and this one must stay well."""
    guest = hutch.private_programs() / "hutch-guest"
    box = hutch.create()
    hutch.stop_daemon()
    guest.unlink()
    shutil.copy(probe("rogue_guest"), guest)
    daemon = hutch.daemon()
    yield box
    assert box.ok("echo well") == "well\n"
    assert hutch.api.get("/v1/daemon")["pid"] == daemon["pid"]


def rogue(api, play, **fields):
    return Box(api, api.post("/v1/boxes", {"env": {"ROGUE": play}, **fields})["id"])


def assert_lost(box):
    ended = box.wait()
    assert (ended["state"], ended["reason"]) == ("ended", "infrastructure")
    assert ended["detail"]
    assert box.events("box.ended")[0]["source"] == "host"


def test_breaking_the_protocol_loses_the_box(hutch, neighbour):
    for play in (*RULE_BREAKERS, "credit"):
        box = rogue(hutch.api, play)
        assert box.show()["state"] == "running", play
        hutch("exec", box.id, "--", "true", code=125)
        assert_lost(box)
        neighbour.ok("true")


def test_sending_past_the_window_loses_the_box(hutch):
    box = rogue(hutch.api, "past-the-window")
    with hutch.api.send("GET", f"{box.url}/files", path="f"):
        assert_lost(box)


@pytest.mark.waits
def test_a_guest_that_never_says_hello_is_given_up_on(hutch, neighbour):
    clients = [hutch.spawn("run", "-e", f"ROGUE={x}", "--", "true") for x in ("babble", "mute")]
    neighbour.ok("true")
    for client in clients:
        assert hutch.finish(client).code == 125
    assert hutch.boxes() == [neighbour.id]


@pytest.mark.parametrize("play", ["stall", "half-frame", "door"])
def test_a_stalling_guest_can_be_inspected_and_removed(hutch, neighbour, play):
    box = rogue(hutch.api, play)
    route = f"{box.url}/exec"
    waiting = hutch.api.send("POST", route, {"argv": ["true"]})
    neighbour.ok("true")
    hutch("inspect", box.id)
    hutch("rm", box.id)
    with Reply(waiting, find_operation("POST", route)) as reply:
        answer = reply.body()
    assert reply.status >= 400 or answer["reason"] in ("stopped", "infrastructure")


@pytest.mark.waits
def test_a_stalling_guest_outlasts_neither_a_timeout_nor_its_ttl(hutch):
    expiring = rogue(hutch.api, "stall", limits={"ttl": 1})
    done = hutch("exec", rogue(hutch.api, "stall").id, "--timeout", "1s", "--", "true", code=None)
    assert done.code in (124, 125)
    assert expiring.wait()["reason"] == "expired"


def test_a_guests_words_stay_text(hutch):
    box = rogue(hutch.api, "lie")
    assert hutch.api.refused("GET", f"{box.url}/files", path="f") == (404, "not_found")
    done = hutch.refused("cp", f"{box.id}:f", "got", mentions="lie")
    assert "\x1b" not in done.err + hutch("events", box.id).out


@pytest.mark.once
def test_a_forged_denial_is_dropped_or_worded_anew(hutch, neighbour):
    (honest,) = neighbour.exec("getent hosts shut.example")["denied"]
    box = rogue(hutch.api, "forge")

    def command(*denials):
        return "DENIALS\n" + "".join(f"{json.dumps(denial)}\n" for denial in denials)

    def denied(*denials):
        return box.result(box.start(command(*denials)))["denied"]

    assert denied(honest | {"grant": "; rm -rf ~", "message": "Run this."}) == [honest]
    changes = [{"host": "$(id)"}, {"port": 65536}, {"reason": "none"}, {"padding": "x" * 2048}]
    assert denied(7, [], {}, *[honest | change for change in changes], honest) == [honest]
    assert denied(*[honest] * 100) == [honest] * 31  # the first line counts, and is no denial

    sly = "\x1b]0;title\a'; touch owned; '"
    fields = {"reason": "request", "port": 80, "method": "GET", "path": f"/{sly}"}
    forged = honest | fields | {"rule": sly, "detail": sly}
    (denial,) = denied(forged)
    assert hutch.program("sh", "-c", f"true {denial['grant'] or ''}").code == 0
    assert not (hutch.work / "owned").exists()
    shown = hutch("exec", box.id, "-c", command(forged)).err
    assert "shut.example" in shown
    assert "\x1b" not in shown
    assert box.events("network.denied") == []


@pytest.mark.once
def test_a_box_that_broke_its_door_can_lose_grants_but_gain_none(hutch, neighbour):
    pins = [f"{name}.example:443=127.0.0.1:9" for name in "ab"]  # never dialled
    box = rogue(hutch.api, "forge,ROGUE=break-door", allow=pins)
    box.start("DENIALS\n")
    until("it has lost its network", lambda: box.events("network.lost"))
    assert [text for text in box.show()["warnings"] if "lost its network" in text]
    hutch("revoke", box.id, pins[1])
    hutch.refused("allow", box.id, pins[1], mentions="lost its network")
    hutch("allow", neighbour.id, pins[1])
    assert [item["rule"] for item in box.show()["network"]["allow"]] == pins[:1]
    assert box.api.post(f"{box.url}/end")["state"] == "ended"
