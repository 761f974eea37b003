import os
import re
import signal
from pathlib import Path

import pytest

from harness import host, layers, tiers
from harness.box import FOREVER, output_of
from harness.faults.slow_death import slow_death
from harness.remote import manifest
from harness.settings import SLOWDOWN, until

WAIT_FOR_GO = "until [ -e /mnt/gate/go ]; do sleep 0.05; done"
# The host cannot see a sandbox's processes, so this tells it when the shell has gone.
AFTERWARDS = "(while kill -0 $$; do sleep 0.05; done; {}) >/dev/null 2>&1 &"


@pytest.fixture
def gate(hutch):
    """Options for a mount through which a box can be told to go on without any daemon."""
    return ["--mount", f"{hutch.plant('gate/closed').parent}:/mnt/gate:rw"]


def until_only(hutch, count):
    """Until the boxes that ran FOREVER are gone, and this many are left. It needs no daemon."""
    until(
        "its processes are gone",
        lambda: not host.running(*FOREVER.split()) and len(hutch.guests()) == count,
    )


@pytest.mark.smoke
def test_a_new_daemon_adopts_boxes_and_their_processes(hutch, box):
    box.write("f", b"kept")
    box.ok("cd /tmp", shell="main")
    process = box.start("echo before; read -r line; echo $line; exit 5", stdin=True)
    box.ok(f"setsid {FOREVER} &")
    box.until_printed(process, b"before")
    hutch.until_box_runs(*FOREVER.split())
    sleepers = hutch.guests(), box.ok(["pgrep", "-xf", FOREVER])
    hutch.crash()
    assert hutch.boxes() == [box.id]
    assert (box.read("f"), box.ok("pwd", shell="main")) == (b"kept", "/tmp\n")
    box.api.post(f"{process}/stdin", b"after\n")
    assert output_of(box.api.get(f"{process}/output", follow=True)) == b"before\nafter\n"
    assert box.result(process)["exit_code"] == 5
    assert (hutch.guests(), box.ok(["pgrep", "-xf", FOREVER])) == sleepers
    assert len(box.events("box.adopted")) == 1


@pytest.mark.parametrize("how", ["launcher-killed", "stopped"])
def test_boxes_also_outlive_the_launcher_and_a_clean_stop(hutch, box, how):
    process = box.start(FOREVER.split())
    for _ in range(3):
        if how == "stopped":
            hutch.stop_daemon()
        else:
            hutch.crash("launcher_pid")
        assert hutch("exec", box.id, "--", "pgrep", "-cxf", FOREVER).out == "1\n"
    box.api.call("DELETE", process)
    hutch("run", "--", "true")
    hutch("rm", box.id)
    assert hutch.boxes() == hutch.box_remains() == []


@pytest.mark.one_tier
@pytest.mark.parametrize("asked_for", ["freeze", "start"])
def test_a_request_that_dies_with_the_launcher_is_not_the_end_of_its_box(hutch, asked_for):
    manifest(hutch, "version: 1\ncapacity: {spares: 0}\n")
    if asked_for == "freeze":
        box = hutch.create()
        box.write("kept", b"whole")
        command, state = ["stop", "--freeze", box.id], "paused"
    else:
        box = hutch.create("--persistent")
        box.write("kept", b"whole")
        command, state = ["unstop", box.api.post("/v1/stops", {"box": box.id})["id"]], "running"
    daemon = hutch.daemon()
    with slow_death(daemon["launcher_pid"]) as lose_request:
        client = hutch.spawn(*command)
        lose_request()
    hutch.finish(client)
    assert host.has_ended(daemon["pid"])
    until(f"it is {state}", lambda: hutch("inspect", box.id, "--json").json["state"] == state)
    assert box.read("kept") == b"whole"


def test_a_killed_keeper_is_an_infrastructure_failure_of_that_box_alone(hutch):
    manifest(hutch, "version: 1\ncapacity: {spares: 0}\n")  # a spare has a keeper too
    neighbour = hutch.create()
    keepers = host.named("hutch-keeper")
    client = hutch.spawn("run", "--json", "--", *FOREVER.split())
    hutch.until_box_runs(*FOREVER.split())
    (keeper,) = host.named("hutch-keeper") - keepers
    host.kill(keeper)
    done = hutch.finish(client)
    assert (done.code, done.json["reason"], done.json["source"]) == (125, "infrastructure", "host")
    until_only(hutch, 1)
    assert neighbour.ok("echo well") == "well\n"


def test_a_box_that_died_with_no_daemon_is_cleared_away(hutch, box):
    hutch.crash()
    (keeper,) = host.named("hutch-keeper")
    host.kill(keeper)
    hutch.daemon()
    assert box.wait()["reason"] == "infrastructure"
    hutch.assert_no_box_remains()


@tiers.live_mounts
def test_a_detached_run_that_finishes_meanwhile_keeps_its_result(hutch, gate):
    tell = AFTERWARDS.format("touch /mnt/gate/ended")
    script = f"echo before; {WAIT_FOR_GO}; echo after; echo kept >/out/f; {tell} exit 6"
    argv = ["sh", "-c", script]
    box = hutch.detach(*gate, "--out", "results", "--", *argv)
    hutch.until_box_runs(*argv)
    hutch.crash()
    hutch.plant("gate/go")
    until("the command has ended", (hutch.work / "gate/ended").exists)
    assert hutch("wait", box.id, code=6).out == "before\nafter\n"
    assert (hutch.work / "results/f").read_text() == "kept\n"


@pytest.mark.tiers("microvm", why="the others can be told when to finish, as above")
def test_so_does_one_in_a_microvm(hutch):
    tell = AFTERWARDS.format("echo it-has-$((6 * 7))-ended >mark; sync")
    script = f"echo before; sleep {3 * SLOWDOWN}; echo after; echo kept >/out/f; {tell} exit 6"
    box = hutch.detach("--out", "results", "-c", script)
    hutch.crash()
    assert not layers.holds(hutch.vm_disk(), b"it-has-42-ended")
    until("the command has ended", lambda: layers.holds(hutch.vm_disk(), b"it-has-42-ended"))
    assert hutch("wait", box.id, code=6).out == "before\nafter\n"
    assert (hutch.work / "results/f").read_text() == "kept\n"


def test_a_foreground_run_loses_no_byte_in_either_direction(hutch):
    data = "".join(f"{n}\n" for n in range(2_000_000)).encode()
    with hutch.plant("input", data).open("rb") as source:
        client = hutch.spawn("run", "--", "sh", "-c", "cat; exit 6", stdin=source, bufsize=0)
    received = b""
    for mark in 1_000_000, 3_000_000:
        while len(received) < mark:
            block = client.stdout.read(65536)
            assert block, hutch.finish(client)
            received += block
        hutch.daemon()
        host.kill(hutch.api.get("/v1/daemon")["pid"])
    done = hutch.finish(client)
    assert (done.code, received + done.raw == data) == (6, True), done.err


@pytest.mark.waits
def test_a_run_whose_client_died_with_the_daemon_is_ended(hutch):
    client = hutch.spawn("run", "--", *FOREVER.split())
    hutch.until_box_runs(*FOREVER.split())
    client.send_signal(signal.SIGSTOP)
    hutch.crash()
    client.kill()
    hutch.daemon()
    hutch.assert_no_box_remains()


@pytest.mark.smoke
def test_a_box_expires_without_a_daemon_and_its_out_is_still_delivered(hutch):
    box = hutch.detach("--out", "results", "-c", f"echo kept >/out/f; {FOREVER}")
    hutch.until_box_runs(*FOREVER.split())
    box.api.post(f"{box.url}/renew", {"ttl": 1.5 * SLOWDOWN})
    hutch.crash()
    until_only(hutch, 0)
    assert hutch("daemon", "status", code=1)
    assert hutch("wait", box.id, "--json", code=124).json["reason"] == "expired"
    assert (hutch.work / "results/f").read_text() == "kept\n"
    hutch.assert_no_box_remains()


@pytest.mark.once
@pytest.mark.one_tier
@pytest.mark.skipif(os.geteuid() != 0, reason="only root can look into a keeper")
def test_a_keepers_deadline_is_on_the_clock_that_counts_a_suspend(hutch):
    """No test may suspend the machine, so this asks the kernel which timer the keeper has set."""
    box = hutch.create("--ttl", "1h")
    (keeper,) = host.named("hutch-keeper")
    absolute_on_the_wall = r"clockid: 0\nticks: 0\nsettime flags: 01\nit_value: \((\d+),"

    def hours_left():
        told = "".join(each.read_text() for each in Path(f"/proc/{keeper}/fdinfo").iterdir())
        return [round(int(seconds) / 3600) for seconds in re.findall(absolute_on_the_wall, told)]

    assert hours_left() == [1]
    hutch("renew", box.id, "--ttl", "3h")
    until("the timer has moved", lambda: hours_left() == [3])


@pytest.mark.no_spares
def test_a_renewed_deadline_survives(hutch):
    ttl = f"{(10 if hutch.emulated else 2) * SLOWDOWN}s"
    renewed = hutch.create("--ttl", ttl, "--", "sleep", "86401")
    hutch("renew", renewed.id, "--ttl", "2h")
    deadline = renewed.show()["expires_at"]
    # The witness has the old ttl and a later start, so its end shows that the old deadline passed.
    witness = hutch.create("--ttl", ttl, "--", *FOREVER.split())
    hutch.until_box_runs(*FOREVER.split())
    hutch.crash()
    until_only(hutch, 1)
    assert hutch("inspect", renewed.id, "--json").json["expires_at"] == deadline
    assert renewed.count("sleep 86401") == 1
    assert witness.wait()["reason"] == "expired"


def test_a_crash_in_the_middle_of_an_upload_keeps_the_old_file(hutch, box):
    box.write("f", b"old")
    head = f"PUT {box.url}/files?path=f HTTP/1.1\r\nHost: x\r\nContent-Length: 99000000\r\n\r\n"
    with box.api.connect() as client:
        client.sendall(head.encode() + b"x" * 8_000_000)
        hutch.crash()
    assert hutch("exec", box.id, "-c", "ls -A; cat f").out == "f\nold"


def test_a_crash_among_creates_leaves_only_boxes_that_work(hutch):
    for _ in range(4):
        hutch.daemon()
        # By name and not by count: the last round's half-made boxes are still being removed.
        before = set(hutch.home.glob("boxes/*"))
        pending = [hutch.api.send("POST", "/v1/boxes", {}) for _ in range(6)]
        until("one has begun", lambda: set(hutch.home.glob("boxes/*")) - before)  # noqa: B023
        hutch.crash()
        for connection in pending:
            connection.close()

    def states():
        return {box["state"] for box in hutch("ls", "--json").json}

    until("every box has settled", lambda: states() <= {"running"})
    for box_id in hutch.boxes():
        hutch("exec", box_id, "--", "true")
        hutch("rm", box_id)
    hutch.assert_no_box_remains()
