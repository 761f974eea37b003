"""A paused box loses nothing, an idle one wakes by itself, and a persistent one comes back."""

import contextlib
import json
import os
import signal

import pytest

from harness import host
from harness.box import FOREVER
from harness.forks import Mint, fork, until_state
from harness.grants import assert_unreadable, reaches, token_sent
from harness.settings import until

VALUE, VARIABLE = "sk-live-4f9a1c7e2b8d6035", "value-of-a-variable-7d1e"
TICKER = "while :; do echo >> /workspace/ticks; sleep 0.005; done"


def ticks_of(hutch, box):
    """By way of a fork, which does not wake it."""
    [child] = fork(hutch, box, "--files-only")
    return child.ok("wc -l < ticks")


def reboot(hutch):
    """The daemon goes first, so that it sees nothing of the rest."""
    box_ids = set(hutch.boxes())
    hutch.crash()
    for process in hutch._processes():
        with contextlib.suppress(ProcessLookupError):
            os.kill(process.pid, signal.SIGKILL)
    # In cgroup v1, a frozen process does not die until it is thawed.
    for cgroup in host.cgroups_of(box_ids):
        with contextlib.suppress(FileNotFoundError), open(f"{cgroup}/freezer.state", "r+") as state:
            state.write("THAWED")
    while others := hutch._processes():
        host.kill(others[0].pid)


@pytest.mark.smoke
def test_a_paused_box_stands_still_and_then_goes_on(hutch, box):
    ticker = box.start(TICKER)
    box.until("test -s ticks")
    assert hutch("pause", box.id, "--json").json["state"] == "paused"
    ticks = ticks_of(hutch, box)
    for words in ("exec", box.id, "--", "true"), ("cp", f"{box.id}:ticks", "."):
        hutch.refused(*words, mentions="hutch resume")
    hutch.crash()
    assert "paused" in hutch("ls").out
    assert ticks_of(hutch, box) == ticks

    assert hutch("resume", box.id, "--json").json["state"] == "running"
    box.until(f"test $(wc -l < ticks) -gt {ticks}")
    assert box.api.get(ticker)["state"] == "running"
    hutch("pause", box.id)
    hutch("rm", box.id)


@pytest.mark.once
def test_a_pause_stops_neither_the_clock_nor_a_revoke(hutch, world):
    mock = world.http("api.test")
    box = hutch.create("--allow", mock.pin, "--out", "out")
    assert reaches(box, mock)
    hutch("snapshot", box.id, "before")
    hutch("pause", box.id)
    hutch("revoke", box.id, "api.test")
    assert "still paused" in hutch("rollback", box.id, "before").err
    hutch("resume", box.id)
    assert not reaches(box, mock)

    box.ok("echo saved > /out/file")
    running = box.start(FOREVER)
    hutch("pause", box.id)
    hutch("renew", box.id, "--ttl", "50ms")
    assert box.result(running)["reason"] == "expired"
    hutch("wait", box.id, code=None)
    assert (hutch.work / "out/file").read_text() == "saved\n"


@pytest.mark.full
def test_a_long_pause_is_not_taken_for_a_dead_guest(hutch, box):
    """The clock is a second box, whose time runs out well after the daemon's patience would."""
    timed, patient = (
        box.start(FOREVER, timeout=5),
        box.start("until test -e go; do sleep 0.1; done"),
    )
    hutch("pause", box.id)
    hutch.create("--ttl", "30s").wait()
    assert [box.api.get(process)["state"] for process in (timed, patient)] == ["running"] * 2
    hutch("resume", box.id)
    box.ok("touch go")
    assert (box.result(timed)["reason"], box.result(timed)["source"]) == ("timeout", "guest")
    assert box.result(patient)["reason"] == "exited"


@pytest.mark.once
def test_an_idle_box_is_paused_until_the_next_call(hutch):
    box = hutch.create("--idle", "100ms", "--name", "sleeper")
    box.ok(f"({TICKER}) > /dev/null 2>&1 & until test -s ticks; do sleep 0.01; done")
    assert until_state(box, "paused")["paused_by"] == "idle"
    assert ticks_of(hutch, box) == ticks_of(hutch, box)
    assert "paused (idle)" in hutch("ls").out

    def woken_by(call):
        until_state(box, "paused")
        before = len(box.events("box.resumed"))
        value = call()
        assert len(box.events("box.resumed")) > before
        return value

    woken_by(lambda: box.write("/workspace/page", b"served"))
    quiet = woken_by(lambda: box.start("sleep 0.5"))
    assert box.result(quiet)["reason"] == "exited"
    kinds = [event["type"] for event in box.events()]
    last_command = kinds[len(kinds) - kinds[::-1].index("command.started") :]
    assert "box.paused" not in last_command[: last_command.index("command.ended")]

    server = "python3 -m http.server 8000 > /dev/null 2>&1 &"
    box.ok(f"{server} until curl -fs localhost:8000/page; do sleep 0.02; done")
    caller = hutch.create("--allow", "sleeper.test:8000=box:sleeper:8000")
    slowly = "exec 3<> /dev/tcp/sleeper.test/8000; sleep 0.6"
    slowly += (
        "; printf 'GET /page HTTP/1.0\\r\\nHost: sleeper.test:8000\\r\\n\\r\\n' >&3; tail -n 1 <&3"
    )
    assert woken_by(lambda: caller.ok(["bash", "-c", slowly])) == "served"
    until_state(box, "paused")
    hutch.crash()
    assert hutch("exec", "sleeper", "--", "cat", "page").out == "served"


@pytest.mark.smoke
def test_a_persistent_box_comes_back_after_a_reboot(hutch):
    main = ["--", "sh", "-c", f"echo $MINE >> starts; exec {FOREVER}"]
    source = hutch.plant("input", "granted")
    options = ["--name", "home", "-e", f"MINE={VARIABLE}", "--in", source]
    box, mortal = hutch.create("--persistent", *options, *main), hutch.create()
    assert (box.show()["expires_at"], box.show()["limits"]["ttl"]) == (None, None)
    box.until("test -s starts")
    lost = box.start(FOREVER)
    hutch("snapshot", "home", "kept", "--files-only")
    hutch.stop_daemon()
    hutch.daemon()
    assert (box.count(FOREVER), box.events("box.restarted")) == (2, [])

    reboot(hutch)
    script = "echo $MINE $(cat /in/input) $(hostname)"
    assert hutch("exec", "home", "-c", script).out == f"{VARIABLE} granted {box.id}\n"
    box.until('test $(grep -c "^$MINE$" starts) = 2')
    assert "reboot" in box.events("box.restarted")[0]["data"]["cause"]
    assert box.result(lost)["reason"] == mortal.wait()["reason"] == "infrastructure"
    assert hutch("run", "--image", "kept", "--", "cat", "starts").out == f"{VARIABLE}\n"
    assert_unreadable(hutch, VARIABLE)


@pytest.mark.once
def test_it_keeps_its_grants_and_its_pause_and_says_what_it_cannot_keep(hutch, world):
    api, mint = world.https("api.test"), Mint(hutch)
    hutch.env["KEY"] = VALUE
    options = ["--allow", api.pin, "--secret", "KEY@api.test", *mint.options]
    box = hutch.create("--persistent", *options, "--", "sh", "-c", "echo >> starts")
    box.until("test -s starts")
    box.ok("sync starts .")
    host.kill(*hutch.guests())
    until("it is started again", lambda: box.events("box.restarted"))
    assert token_sent(box, api) == mint.lines("minted")[1]
    box.until("test $(wc -l < starts) = 2")

    hutch("pause", box.id)
    reboot(hutch)
    hutch.daemon()
    assert any("TOKEN has no value" in each for each in until_state(box, "paused")["warnings"])
    assert fork(hutch, box, "--secret", "KEY@api.test")[0].ok("wc -l < starts") == "2\n"
    hutch("resume", box.id)
    box.until("test $(wc -l < starts) = 3")
    assert (token_sent(box, api, "KEY"), token_sent(box, api)) == (VALUE, None)


@pytest.mark.once
def test_a_shutdown_of_the_host_loses_nothing_that_was_written(hutch):
    box = hutch.create("--persistent")
    box.ok("echo unsynced > file")
    hutch.crash()
    (keeper,) = host.named("hutch-keeper")
    for pid in *hutch.guests(), keeper:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGTERM)
    assert host.has_ended(keeper)
    assert hutch("exec", box.id, "--", "cat", "file").out == "unsynced\n"


@pytest.mark.once
@pytest.mark.no_spares
def test_one_that_cannot_start_keeps_its_files_and_says_why(hutch):
    source = hutch.plant("data/file", "granted").parent
    box = hutch.create("--persistent", "--in", source)
    box.ok("echo precious > file" + "; sync" * (hutch.tier == "microvm"))
    reboot(hutch)
    source.rename(hutch.work / "aside")
    assert "could not be started again" in hutch("ls").err
    assert "data" in until_state(box, "failed")["detail"]
    hutch.refused("exec", box.id, "--", "true", mentions="files are kept")
    hutch("snapshot", box.id, "rescued")
    assert hutch("run", "--image", "rescued", "--", "cat", "file").out == "precious\n"
    (hutch.work / "aside").rename(source)
    hutch("resume", box.id)
    assert box.ok("cat file /in/data/file") == "precious\ngranted"

    def has_failed():
        for guest in hutch.guests():
            host.kill(guest)
        return box.show()["state"] == "failed"

    until("it is given up on", has_failed)
    hutch("renew", box.id, "--ttl", "1ms")
    assert box.wait()["reason"] == "expired"


@pytest.mark.once
def test_persistence_is_within_the_ceiling(hutch):
    hutch.refused("run", "--persistent", "--", "true", mentions="hutch create")
    hutch.refused("create", "--persistent", "--disk-in-memory", mentions="memory")
    endless = hutch.create("--persistent")
    plain, lasting = fork(hutch, endless)[0].show(), fork(hutch, endless, "--persistent")[0].show()
    assert [(x["persistent"], x["limits"]["ttl"]) for x in (plain, lasting)] == [
        (False, 3600),
        (True, None),
    ]
    manifest = {"version": 1, "ceiling": {"limits": {"ttl": "2h"}}}
    (hutch.home / "manifest.yaml").write_text(json.dumps(manifest))
    hutch.refused("create", "--persistent", mentions="ceiling")
    hutch.refused("fork", endless.id, "--persistent", mentions="ceiling")
    hutch.refused("create", "--persistent", "--ttl", "3h", mentions="ceiling")
    assert hutch.create("--persistent", "--ttl", "2h").show()["limits"]["ttl"] == 7200
