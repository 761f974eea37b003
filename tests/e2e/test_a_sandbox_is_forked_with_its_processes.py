"""Under gVisor and in a microVM, snapshots, forks and rollbacks keep memory and commands."""

import shutil
import subprocess
import time

import pytest

from harness import host
from harness.box import FOREVER, Box, output_of
from harness.forks import fork, snapshot_files
from harness.grants import assert_unreadable
from harness.settings import MIB, until

pytestmark = pytest.mark.sandboxes

# Each line of stdin is Python, and its value is printed after the line's number.
INTERPRETER = """
import itertools, os, random, socket, sys, time, zlib
for number, line in enumerate(sys.stdin):
    try:
        value = eval(line)
    except OSError as error:
        value = type(error).__name__
    print(f"{number}:{value}", flush=True)
"""


class Interpreter:
    """A running command, whose state is nowhere but in its memory."""

    def __init__(self, box, number=None):
        self.box = box
        if number is None:
            number = box.start(["python3", "-c", INTERPRETER], stdin=True).rsplit("/", 1)[1]
        self.number = int(number)
        self.url = f"{box.url}/processes/{number}"

    def within(self, box):
        return Interpreter(box, self.number)

    def _lines(self):
        return output_of(self.box.api.get(f"{self.url}/output")).decode().split("\n")[:-1]

    def __call__(self, expression):
        count = len(self._lines())
        self.box.api.post(f"{self.url}/stdin", expression.encode() + b"\n")
        line = until(f"{expression} is answered", lambda: self._lines()[count:])[0]
        assert line.startswith(f"{count}:")
        return line.split(":", 1)[1]


def running(box):
    return [process["id"] for process in box.api.items(f"{box.url}/processes")]


def test_five_forks_go_on_from_the_same_value_and_diverge(hutch, box):
    python = Interpreter(box)
    python("(n := 41)")
    total = python(f"zlib.crc32(data := bytearray(os.urandom({MIB})) * 100)")
    python("(server := socket.create_server(('127.0.0.1', 7000)))")
    done = hutch("fork", box.id, "-n", "5", "--json")
    assert (done.json["processes"], done.notes) == (True, [])
    assert all(x["resumed"] and x["emulated"] == hutch.emulated for x in done.json["boxes"])
    children = [python.within(Box(hutch.api, x["id"])) for x in done.json["boxes"]]

    marks = "[x for x in os.listdir('/tmp') if x.startswith('mark')]"
    for i, child in enumerate(children):
        assert child("n, zlib.crc32(data)") == f"(41, {total})"
        child(f"(n := n + {i + 1}), data.__setitem__(0, {i}), open('/tmp/mark{i}', 'w').close()")
        assert child(f"socket.create_server(('127.0.0.1', {7001 + i})).detach() > 0") == "True"
    for i, child in enumerate(children):
        assert child(f"n, data[0], {marks}") == f"({42 + i}, {i}, ['mark{i}'])"
        ports = "[p for p in range(7000, 7006) if not socket.socket().connect_ex(('127.0.0.1', p))]"
        assert child(ports) == f"[7000, {7001 + i}]"
    assert python(f"n, zlib.crc32(data), {marks}") == f"(41, {total}, [])"
    until("the fork's snapshot is gone", lambda: not snapshot_files(hutch))


@pytest.mark.full
def test_forks_of_forks_outlive_their_ancestors(hutch, box):
    python = Interpreter(box)
    python("(path := [])")
    for generation in range(3):
        python(f"path.append({generation})")
        (child,) = fork(hutch, python.box)
        hutch("rm", python.box.id)
        python = python.within(child)
    hutch.crash()
    hutch.daemon()
    assert python("path") == "[0, 1, 2]"
    assert python.box.show()["family"] == box.id


@pytest.mark.full
def test_clones_have_the_time_and_their_own_entropy_and_names(hutch):
    box = hutch.create()
    python = Interpreter(box)
    python("os.urandom(8), random.random()")
    hutch("snapshot", box.id, "then")
    taken = time.time()
    until("the snapshot's clock is stale", lambda: time.time() > taken + 3)
    clones = [python.within(hutch.create("--image", "then"))]
    clones += [python.within(child) for child in fork(hutch, box, "-n", "7")]

    for clone in clones:
        before = time.time()
        inside = float(clone("time.time()"))
        assert before - 1 <= inside <= time.time() + 1
        assert clone("socket.gethostname()") == clone.box.id
    for source in "open('/dev/urandom', 'rb', 0).read(16).hex()", "os.getrandom(16).hex()":
        assert len({clone(source) for clone in clones}) == 8
    # As the manual warns.
    assert len({clone("random.random()") for clone in clones}) == 1


@pytest.mark.full
def test_inherited_commands_answer_to_their_numbers(hutch):
    parent = hutch.create("-e", "KEPT=old", "-e", "CHANGED=old", "-c", f"echo main; {FOREVER}")
    parent.ok("cd /tmp; export KEPT=mine; sleep 86401 >/dev/null 2>&1 &", shell="s")
    waiting = "echo early; until [ -e /tmp/go ]; do sleep 0.1; done"
    client = hutch.spawn("exec", parent.id, "-c", f"{waiting}; head -c 20M /dev/zero; exit 7")
    assert client.stdout.readline() == b"early\n"
    assert running(parent) == [1, 3]

    (child,) = fork(hutch, parent, "-e", "CHANGED=new")
    client.kill()
    assert (running(child), child.show()["main"]) == ([1, 3], 1)
    assert [x["data"]["inherited"] for x in child.events("command.started")] == [True, True]
    assert hutch("logs", child.id).out == "main\n"
    assert hutch("logs", child.id, "3").out == "early\n"
    assert child.api.refused("GET", f"{child.url}/processes/2") == (404, "no_such_process")
    assert child.exec("true")["process"] == 4
    assert child.ok("echo $PWD $KEPT $CHANGED", shell="s") == "/tmp mine new\n"
    assert child.count("sleep 86401") == 1

    child.ok("touch /tmp/go")
    assert child.result(f"{child.url}/processes/3")["exit_code"] == 7
    hutch("kill", child.id, "1")
    assert (running(child), child.count(FOREVER), child.show()["state"]) == ([], 0, "running")
    assert (running(parent), parent.count(FOREVER)) == ([1, 3], 1)


@pytest.mark.full
def test_a_timeout_does_not_count_the_age_of_a_snapshot(hutch, box):
    timeout = 20 if hutch.emulated else 6
    process = box.start(FOREVER, timeout=timeout)
    hutch("snapshot", box.id, "then")
    assert box.result(process)["reason"] == "timeout"
    late = hutch.create("--image", "then")
    assert late.count(FOREVER) == 1
    result = late.result(f"{late.url}/processes/1")
    assert (result["reason"], result["source"]) == ("timeout", "guest")
    assert result["duration_ms"] >= timeout * 1000


@pytest.mark.full
def test_a_fork_in_the_middle_of_traffic_is_whole(hutch, box):
    writer = hutch.spawn(
        "exec", box.id, "-c", "cat /dev/zero | tee /dev/stderr", stderr=subprocess.DEVNULL
    )
    feeder = hutch.spawn_program(["cat", "/dev/zero"])
    hutch.spawn("exec", box.id, "-c", "cat >/dev/null", stdin=feeder.stdout)
    assert writer.stdout.read(MIB) == bytes(MIB)
    until("both run", lambda: len(running(box)) == 2)
    for child in fork(hutch, box, "-n", "2"):
        assert running(child) == [1, 2]
        for number in "1", "2":
            hutch("kill", child.id, number)
        assert child.ok("echo whole") == "whole\n"
    assert writer.stdout.read(8 * MIB) == bytes(8 * MIB)


@pytest.mark.full
def test_inherited_processes_get_only_what_the_fork_is_granted(hutch, world):
    kept, lost = world.https("kept.test"), world.https("lost.test")
    echo = world.tcp("echo.test", 7, lambda peer: [peer.send(b"hi"), peer.recv(1)])
    hutch.env["TOKEN"] = value = "sk-live-91c2e07b5a3d"
    rules = [f"--allow={mock.pin}" for mock in (kept, lost, echo)]
    parent = hutch.create(*rules, "--secret", "TOKEN@kept.test", "--secret", "TOKEN@lost.test")
    python = Interpreter(parent)
    assert python("(held := socket.create_connection(('echo.test', 7))).recv(2)") == "b'hi'"
    python("(address := socket.gethostbyname('echo.test'))")

    def sends(interpreter, mock):
        before = len(mock.requests)
        curl = f'curl -fs -o /dev/null -H "Authorization: Bearer $TOKEN" {mock.url}/'
        interpreter(f"os.system({curl!r})")
        return [request.headers["Authorization"] for request in mock.requests[before:]]

    keeps = ("--allow=kept.test", "--allow=echo.test:7")
    (narrow,) = (python.within(child) for child in fork(hutch, parent, *keeps))
    assert narrow("held.recv(1)") == "ConnectionResetError"
    assert narrow("socket.create_connection((address, 7)).recv(2)") == "b'hi'"
    assert (sends(narrow, kept), sends(narrow, lost)) == ([f"Bearer {value}"], [])
    assert python("held.setblocking(False), held.recv(1)") == "BlockingIOError"
    assert sends(python, lost) == [f"Bearer {value}"]

    hutch("snapshot", parent.id, "then")
    stranger = python.within(hutch.create("--image", "then", f"--allow={kept.pin}"))
    assert value not in str(sends(stranger, kept))
    assert sends(stranger, lost) == []
    assert stranger("socket.create_connection((address, 7)).recv(2)").endswith("Error")
    assert_unreadable(hutch, value)
    assert hutch.program("grep", "-rlF", value, hutch.home / "memories").code == 1


def test_a_rollback_brings_processes_back_unless_told_not_to(hutch):
    box = hutch.create("-c", f"echo started >> /tmp/starts; {FOREVER}")
    python = Interpreter(box)
    python("(n := 1)")
    taken = hutch("snapshot", box.id, "then", "--json").json
    shape = [taken[key] for key in ("processes", "isolation", "emulated")]
    assert (shape, taken["memory_size"] > 0) == ([True, hutch.tier, hutch.emulated], True)
    python("(n := 2)")
    later = box.start(FOREVER)
    hutch("kill", box.id, str(python.number))

    hutch("rollback", box.id, "then")
    assert box.result(later)["reason"] == "stopped"
    assert (running(box), python("n"), box.read("/tmp/starts")) == ([1, 2], "1", b"started\n")

    hutch("rollback", box.id, "then", "--files-only")
    assert box.result(python.url)["reason"] == "stopped"
    until("the main process is started again", lambda: box.read("/tmp/starts").count(b"\n") == 2)
    assert running(box) == [1]


@pytest.mark.full
def test_another_boxs_commands_get_new_numbers(hutch):
    source = hutch.create()
    Interpreter(source)("(n := 1)")
    hutch("snapshot", source.id, "then")

    other = hutch.create()
    other.ok("true")
    hutch("rollback", other.id, "then")
    assert (running(other), Interpreter(other, 2)("n")) == ([2], "1")
    assert other.result(f"{other.url}/processes/1")["exit_code"] == 0

    with_main = hutch.create("--image", "then", "-c", FOREVER)
    assert (running(with_main), Interpreter(with_main, 2)("n")) == ([1, 2], "1")
    assert hutch("run", "--image", "then", "--", "pgrep", "-c", "python3").out == "1\n"


@pytest.mark.full
@pytest.mark.cgroups
def test_files_only_gives_a_clean_box_of_any_size(hutch):
    box = hutch.create("--memory", "512M", "--cpus", "1")
    box.ok("echo unsynced > note")
    box.start(FOREVER)
    hutch("snapshot", box.id, "live")
    assert hutch("snapshot", box.id, "still", "--files-only", "--json").json["processes"] is False
    for option in ("--memory", "256M"), ("--cpus", "0.5"):
        hutch.refused("fork", box.id, *option, mentions="--files-only")
    for option in ("--memory", "1G"), ("--root",):
        hutch.refused("create", "--image", "live", *option, mentions="--files-only")
    hutch.refused("rollback", hutch.create().id, "live", mentions="--files-only")

    for clean in (
        *fork(hutch, box, "--files-only", "--memory", "256M"),
        hutch.create("--image", "live", "--files-only", "--memory", "256M"),
        hutch.create("--image", "still", "--memory", "256M"),
    ):
        assert (running(clean), clean.count(FOREVER)) == ([], 0)
        assert (clean.read("note"), "resumed" in clean.show()) == (b"unsynced\n", False)

    request = {"image": "live", "isolation": None, "emulate": hutch.emulated}
    resumed = hutch.api.post("/v1/boxes", request)
    assert (resumed["isolation"], resumed["limits"]) == (hutch.tier, box.show()["limits"])
    assert Box(hutch.api, resumed["id"]).count(FOREVER) == box.count(FOREVER) == 1
    if hutch.emulated:
        assert hutch.api.refused("POST", "/v1/boxes", request | {"emulate": False})[0] == 422


@pytest.mark.full
def test_memory_is_resumed_by_a_hutch_with_another_guest(hutch):
    programs = hutch.private_programs()
    python = Interpreter(hutch.create())
    python("(n := 7)")
    hutch("snapshot", python.box.id, "then")
    hutch.stop_daemon()
    (programs / "hutch-guest").unlink()
    shutil.copy("/usr/bin/false", programs / "hutch-guest")
    resumed = hutch.create("--image", "then")
    for box in resumed, *fork(hutch, resumed):
        assert (python.within(box)("n"), box.ok("echo new")) == ("7", "new\n")


def sandbox_processes():
    return [p for p in host.descendants() if p.name in ("runsc", "exe", "qemu-system-x86")]


@pytest.mark.slow_in_a_microvm
def test_a_box_on_disk_has_no_sandbox_and_comes_back(hutch, box):
    python = Interpreter(box)
    python("(n := 7)")
    assert sandbox_processes()
    shown = hutch("pause", box.id, "--to-disk", "--json").json
    assert (shown["state"], shown["on_disk"]) == ("paused", True)
    until("its sandbox has gone", lambda: not sandbox_processes())
    hutch.refused("exec", box.id, "true", mentions="paused")

    hutch.crash()
    assert "paused (on disk)" in hutch("ls").out
    (child,) = fork(hutch, box)
    assert hutch("pause", box.id, "--json").json["on_disk"]
    shown = hutch("resume", box.id, "--json").json
    assert (shown["state"], shown["on_disk"]) == ("running", False)
    assert python("n") == python.within(child)("n") == "7"


@pytest.mark.full
def test_a_box_that_ends_on_disk_still_gives_its_out(hutch):
    box = hutch.create("--out", "results")
    # Large, so that a kill which the host sent during the resume can meet the saving.
    box.ok("echo kept > /out/note; head -c 30M /dev/zero > /out/large")
    hutch("pause", box.id)
    hutch("pause", box.id, "--to-disk")
    assert [x["data"].get("to_disk") for x in box.events("box.paused")] == [None, True]
    hutch("rm", box.id)
    assert (hutch.work / "results/note").read_text() == "kept\n"


@pytest.mark.full
def test_a_failed_snapshot_or_resume_loses_no_box(hutch, box):
    python = Interpreter(box)
    python("(n := 7)")
    memories = hutch.home / "memories"
    if memories.exists():
        memories.rmdir()
    memories.touch()
    hutch.refused("snapshot", box.id, "then")
    hutch.refused("fork", box.id)
    memories.unlink()
    hutch.stop_daemon()  # the next one sweeps up
    hutch.daemon()
    assert (python("n"), hutch.api.items("/v1/snapshots")) == ("7", [])

    hutch("snapshot", box.id, "then")
    largest = max(memories.glob("*/*"), key=lambda x: (x.name != "host", x.stat().st_blocks))
    largest.unlink()
    largest.write_bytes(b"damaged")
    hutch.identity.own(largest)
    hutch.refused("create", "--image", "then")
    hutch.refused("rollback", box.id, "then")
    assert (python("n"), hutch.boxes()) == ("7", [box.id])
