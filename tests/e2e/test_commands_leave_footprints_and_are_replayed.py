"""The files that a command changed or read, and `hutch replay`."""

import json
import sqlite3
from contextlib import closing

import pytest

from harness import trees
from harness.box import FOREVER, Box
from harness.grants import assert_unreadable
from harness.remote import manifest

pytestmark = [pytest.mark.one_tier, pytest.mark.once]


def footprint(box, command, kind="command.changed"):
    process = box.exec(command)["process"]
    events = [event for event in box.events(kind) if event["data"]["process"] == process]
    assert all(event["source"] == "guest" for event in events)
    return {k: v for event in events for k, v in event["data"].items() if k != "process"}


def replay(hutch, box, *options, code=0):
    """What differs in each command, and what was not replayed."""
    out = hutch("replay", box.id, "--json", *options, code=code).out
    items = [json.loads(line) for line in out.splitlines()]
    return (
        {x["command"]: [d["what"] for d in x["differences"]] for x in items if "command" in x},
        [item["what"] for item in items if item["type"] == "omitted"],
    )


@pytest.mark.every_tier
@pytest.mark.tier_smoke
@pytest.mark.slow_in_a_microvm
def test_changes_and_named_reads_are_recorded_and_replayed(hutch):
    box = hutch.create("--record-reads", "/tmp/keys", "--record-reads", "/etc/group")
    box.write("sent", b"1")
    assert footprint(box, "mkdir d; touch d/a b /out/c /tmp/elsewhere") == {
        "created": ["/out/c", "/workspace/b", "/workspace/d", "/workspace/d/a"]
    }
    assert footprint(box, "printf 2 >sent; mv b e") == {
        "created": ["/workspace/e"],
        "modified": ["/workspace/sent"],
        "removed": ["/workspace/b"],
    }
    assert footprint(box, "cat sent; mkdir -p /tmp/keys/sub; echo k >/tmp/keys/sub/a") == {}
    reading = "cat /tmp/keys/sub/a /tmp/keys/sub/a /etc/group sent; echo >/tmp/keys/b"
    assert footprint(box, reading, "command.read") == {"paths": ["/tmp/keys/sub/a", "/etc/group"]}
    assert footprint(box, "test -d /tmp/keys", "command.read") == {}
    compared, omitted = replay(hutch, box)
    assert (list(compared.values()), omitted) == ([[]] * 5, [])


def test_a_record_of_changes_is_bounded_and_says_so(hutch, api):
    usual, named = hutch.create(), hutch.create("--record-changes", ".", "--record-changes", "/tmp")
    for digit in range(20):
        usual.write("f", b"x")
        assert footprint(usual, f"printf {digit % 10} >f") == {"modified": ["/workspace/f"]}
    many = "seq 400 | xargs touch"
    assert footprint(usual, many)["incomplete"]
    assert footprint(usual, "touch unseen") == {}
    seen = footprint(named, many)
    assert (len(seen["created"]), seen["omitted"], "incomplete" in seen) == (100, 300, False)
    assert footprint(named, "rm 7; touch /tmp/$'\\e\\xff'") == {
        "created": ["/tmp/\x1b\ufffd"],
        "removed": ["/workspace/7"],
    }
    assert "\x1b" not in hutch("events", named.id).out
    nowhere = Box(api, api.post("/v1/boxes", {"record": {"changes": []}})["id"])
    assert footprint(nowhere, "touch f") == {}
    for record in {"reads": [""]}, {"reads": [1]}, {"changes": ["a"] * 17}, {"writes": []}:
        assert api.refused("POST", "/v1/boxes", {"record": record})[0] == 400


def test_a_replay_has_the_same_inputs_and_shows_what_differs(hutch, api):
    box = hutch.create("-e", "TOKEN=hidden-value", "--", "sh", "-c", "echo $TOKEN >/tmp/main")
    box.result(f"{box.url}/processes/1")
    box.write("sent", b"hidden-content", mode="600")
    api.call("PUT", f"{box.url}/files/tree", trees.tar(("x", b"in a tree")), path="d")
    api.post(f"{box.url}/files/move", path="d/x", to="y")
    box.ok("cat /tmp/main sent y -; stat -c %a sent; echo $OWN", env={"OWN": "1"}, stdin="inline")
    hutch("exec", box.id, "--", "cat", stdin=b"hidden-input")
    server = box.start(["sh", "-c", f"mkfifo /tmp/pipe; cat /tmp/pipe; exec {FOREVER}"])
    box.ok("until test -p /tmp/pipe; do sleep 0.01; done; echo hello >/tmp/pipe")
    box.until_printed(server, b"hello")
    api.call("DELETE", server)
    box.ok("cat /proc/sys/kernel/random/uuid")
    box.ok(f"test $(hostname) = {box.id} && touch first")
    api.post(f"{box.url}/end")
    hutch.crash()
    compared, omitted = replay(hutch, box, code=1)
    assert list(compared.values()) == [[]] * 5 + [["stdout"], ["exit_code", "files"]]
    assert omitted == []
    shown = hutch("replay", box.id, code=1).out
    assert "exit_code: was 0, now 1" in shown
    assert "commands compared: 7, different: 2" in shown
    assert hutch.boxes("--all") == [box.id]

    assert_unreadable(hutch, "hidden-content", "hidden-input")
    hutch("rm", box.id)
    hutch.refused("replay", box.id, mentions=box.id)
    hutch.stop_daemon()
    with closing(sqlite3.connect(hutch.home / "state/state.db")) as database:
        assert database.execute("SELECT name FROM sealed").fetchall() == []


def test_the_door_is_shut_and_what_is_not_replayed_is_named(hutch, world):
    site = world.http("site.example")
    manifest(
        hutch,
        f"""
        version: 1
        profiles:
          default:
            network: {{allow: ["{site.pin}"], ask: [other.example]}}
            budget: {{time: 1h, usd: 0.25, net: 1G}}
            drive: {{write: ["**"]}}
        """,
    )
    data = hutch.plant("data", "given")
    hutch.env["TOKEN"] = "hidden-value"
    box = hutch.create("--in", data, "--secret", "TOKEN@api.example")
    reach = "curl -fsS -o /dev/null http://site.example/"
    write = "curl -fsS -o /dev/null -X PUT -d x http://hutch.internal/drive/note"
    for command in reach, write, "cat /in/data":
        box.ok(command)
    box.write("large", bytes(300_000))
    box.start(FOREVER)
    compared, omitted = replay(hutch, box, code=1)
    assert all("exit_code" in differences for differences in compared.values())
    assert len(compared) == 3
    for words, part in zip(
        omitted, ["/in/data", "secrets", "network", "drive", "large", "process 4"], strict=True
    ):
        assert part in words
    assert replay(hutch, box, "--in", data, code=1)[0]["cat /in/data"] == []
    for kind in "network.connected", "drive.written":
        assert {event["box"] for event in hutch.api.items("/v1/events", type=kind)} == {box.id}
    with hutch.api.open("POST", "/v1/boxes", {"replay_of": box.id}) as held:
        again = Box(hutch.api, held.body()["id"])
        had, has = (each.api.get(f"{each.url}/policy")["policy"] for each in (box, again))
        assert has["budget"] == had["budget"]
        assert again.fails("curl -fsS http://hutch.internal/mcp -d {}")
        assert again.fails("curl -fsS http://other.example/")
        hutch("rm", again.id)
    assert hutch.api.items("/v1/events", type="approval.*") == []


def test_a_replay_starts_from_the_same_files_or_says_that_it_cannot(hutch, api):
    project = hutch.plant("project/f", "at first").parent
    parent = hutch.create("--project", project)
    parent.ok("cat f; echo later >f")
    hutch.refused("replay", parent.id, mentions="--project")
    assert replay(hutch, parent, "--project", project) == ({"cat f; echo later >f": []}, [])

    hutch("snapshot", parent.id, "start")
    copy, fork = hutch.create("--image", "start"), Box(api, hutch("fork", parent.id).out.strip())
    for box in copy, fork:
        box.ok("cat f")
    assert replay(hutch, copy) == ({"cat f": []}, [])
    hutch.refused("replay", fork.id, mentions="--image")
    assert replay(hutch, fork, "--image", "start") == ({"cat f": []}, [])
    hutch("snapshots", "rm", "start")
    hutch.refused("replay", copy.id, mentions="is gone")

    assert api.refused("POST", f"{copy.url}/replay")[0] == 409
    manifest(hutch, "version: 1\nevents: {replay: false}")
    hutch.refused("replay", hutch.create().id, mentions="replay: false")
