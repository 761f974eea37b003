"""Full disks, kills and power cuts, and what a frozen box must not get in the way of."""

import contextlib
import os
import subprocess

import pytest

from harness import host, layers, tiers
from harness.box import FOREVER
from harness.forks import until_state
from harness.layers import KINDS, fork, listing
from harness.settings import need, until

# It has a timer send it SIGCONT, which would undo a pause made of SIGSTOP.
RESTLESS = """
import ctypes, os, signal, struct
libc, timer = ctypes.CDLL(None), ctypes.c_void_p()
assert not libc.timer_create(1, struct.pack("qii48x", 0, signal.SIGCONT, 0), ctypes.byref(timer))
assert not libc.timer_settime(timer, 0, struct.pack("4q", 0, 100000, 0, 100000), None)
beats = os.open("shared/beats", os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_DSYNC)
while True:
    os.write(beats, b".")
    signal.sigtimedwait([], 0.001)
"""

# As a command's supervisor is for a moment: not dumpable, and waiting for a child of vfork.
SPAWNING = """
import ctypes, os
assert not ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)
os.mkfifo("fifo")
opens = [(os.POSIX_SPAWN_OPEN, 0, "fifo", os.O_RDONLY, 0)]
os.posix_spawn("/bin/true", ["true"], {}, file_actions=opens)
"""


def copied_file(hutch):
    """Within a layer, the file that has /workspace/data."""
    return "layer/disk" if hutch.tier == "microvm" else "layer/root/workspace/data"


def snapshots(hutch):
    return [snapshot["name"] for snapshot in hutch.api.items("/v1/snapshots")]


def end_everything():
    """As a reboot would, with no chance to tidy up."""
    for name in "hutch-launcher", "hutchd", "hutch-keeper":
        for pid in host.named(name):
            host.kill(pid)


@pytest.mark.as_root
@pytest.mark.parametrize("kind", ["image", "directory"])
@tiers.split_home
def test_a_full_disk_fails_the_copy_and_spares_the_box(hutch, kind):
    options = layers.use(hutch, kind)
    small = "mount -t tmpfs -o size={},mode=700 none {}"
    home = layers.start_with_mounts(
        hutch, f"{small.format('24m', 'snapshots')} && {small.format('32m', 'boxes')}"
    )
    box = hutch.create(*options, "--persistent")
    box.ok("head -c 16M /dev/urandom >data && sync data")
    box.start(FOREVER)
    hutch("snapshot", box.id, "fits", "--files-only")
    box.ok("touch later")
    expected, files = listing(box), set(os.listdir(home / "boxes" / box.id))
    hutch.refused("snapshot", box.id, "second", "--files-only", mentions="no room")
    hutch.refused("fork", box.id, "--files-only", mentions="no room")
    hutch.refused("rollback", box.id, "fits", mentions="no room")
    hutch.refused("create", *options, "--image", "fits", mentions="no room")
    assert (listing(box), box.count(FOREVER)) == (expected, 1)
    assert (snapshots(hutch), len(os.listdir(home / "snapshots"))) == (["fits"], 1)
    assert set(os.listdir(home / "boxes" / box.id)) == files
    hutch("rm", box.id)
    hutch.refused("create", "--disk", "8m", "--image", "fits", mentions="do not fit")
    assert hutch.create(*options, "--image", "fits").ok("ls") == "data\n"


@contextlib.contextmanager
def stalled_snapshot(hutch, box, name):
    """Yields its client, with the snapshot begun."""
    if hutch.tier == "microvm":  # no lease can be had on a disk that QEMU has open
        with host.stopped(*hutch.guests()):
            client = hutch.spawn("snapshot", box.id, name)
            until("it has begun", lambda: host.named("hutch-snapshot"))
            yield client
        return
    if hutch.tier == "gvisor":  # which keeps files open until it is saved
        hutch("snapshots", "rm", hutch("snapshot", box.id).out.strip())
    # A lease stalls the copy when it opens the file, with the box frozen.
    with layers.leased(hutch.home / "boxes" / box.id / copied_file(hutch)) as is_wanted:
        client = hutch.spawn("snapshot", box.id, name)
        until("the copy reaches the file", is_wanted)
        assert list(hutch.home.glob("snapshots/*/draft"))
        yield client


@pytest.mark.parametrize("victim", ["worker", "daemon"])
def test_a_kill_during_a_snapshot_thaws_the_box_and_leaves_nothing(hutch, victim):
    box = hutch.create(*layers.use(hutch, "directory"))
    box.ok("echo whole >data")
    box.start(FOREVER)
    with stalled_snapshot(hutch, box, "torn") as client:
        workers = host.named("hutch-snapshot")
        host.kill(min(workers)) if victim == "worker" else hutch.crash()
        assert all(map(host.has_ended, workers))
    assert hutch.finish(client).code == 125
    hutch.daemon()
    assert (box.ok("cat data"), box.count(FOREVER)) == ("whole\n", 1)
    until("the torn snapshot is gone", lambda: not list(hutch.home.glob("snapshots/*")))
    assert snapshots(hutch) == []
    hutch("snapshot", box.id, "torn")


@pytest.mark.once
def test_a_kill_during_a_rollback_leaves_the_box_as_it_was(hutch):
    box = hutch.create(*layers.use(hutch, "directory"))
    box.ok("echo before >data")
    hutch("snapshot", box.id, "kept", "--files-only")
    box.ok("echo after >data")
    box.start(FOREVER)
    keepers = host.named("hutch-keeper")
    with layers.leased(next(hutch.home.glob(f"snapshots/*/{copied_file(hutch)}"))) as is_wanted:
        client = hutch.spawn("rollback", box.id, "kept")
        until("the copy reaches the file", is_wanted)
        for pid in host.named("hutch-keeper") - keepers:
            host.kill(pid)
    hutch.finish(client).assert_refusal()
    assert (box.ok("cat data"), box.count(FOREVER)) == ("after\n", 1)
    hutch("rollback", box.id, "kept")
    assert (box.ok("cat data"), box.count(FOREVER)) == ("before\n", 0)
    assert not list(hutch.home.glob("boxes/*/layer.*"))


@pytest.mark.parametrize("kind", KINDS[:3])
def test_a_box_that_cannot_start_on_a_snapshot_gets_its_own_files_back(hutch, kind):
    options, given = layers.use(hutch, kind), hutch.plant("given", "given")
    if hutch.tier == "microvm":
        place = "/in/given"
        box, other = hutch.create(*options, "--in", given), hutch.create(*options, "--root")
        other.ok(["mkdir", "-p", place], user="root")
    else:
        place = "/workspace/place"
        box, other = hutch.create(*options, "--mount", f"{given}:{place}"), hutch.create()
        other.ok(["mkdir", place])
    box.ok("echo precious >data")
    hutch("snapshot", other.id, "unfit", "--files-only")
    hutch.refused("rollback", box.id, "unfit", mentions="cannot mount")
    assert box.ok(["cat", "data", place]) == "precious\ngiven"
    assert box.events("box.restarted")[0]["data"]["cause"] == "a rollback to unfit failed"
    assert not list(hutch.home.glob("boxes/*/*.new"))


@pytest.mark.as_root
@tiers.live_mounts
def test_a_start_that_fails_leaves_a_full_box_no_more_room(hutch):
    tool = hutch.plant("shared/tool")
    options = [*layers.use(hutch, "pool"), "--mount", f"{tool.parent}:/mnt/shared:rw"]
    box = hutch.create(*options, "--disk", "16m", "--persistent")
    box.fails("cat /dev/zero >fill")
    tool.chmod(0o4644)
    host.kill(*hutch.guests())
    assert "setuid" in until_state(box, "failed")["detail"]
    tool.chmod(0o644)
    hutch("resume", box.id)
    box.fails("head -c 4M /dev/zero >more")
    box.ok("rm fill")


@contextlib.contextmanager
def failing(hutch, call):
    need("strace")
    strace = ["strace", "-f", "-o/dev/null", f"--trace={call}", f"--inject={call}:error=EIO"]
    daemon = hutch.daemon()["pid"]
    with subprocess.Popen([*strace, f"-p{daemon}"], stderr=subprocess.PIPE) as tracer:
        try:
            assert b"attached" in tracer.stderr.readline()
            yield
        finally:
            tracer.terminate()


@pytest.mark.as_root
def test_what_must_survive_a_power_cut_is_answered_only_once_it_is_on_the_disk(hutch):
    rule = "api.example:443=127.0.0.1:9"  # never dialled
    box, passing = hutch.create("--persistent", "--allow", rule), hutch.create("--allow", rule)
    calls = [["fork", "--persistent"], ["revoke", rule], ["renew", "--ttl=1h"], ["pause"]]
    with failing(hutch, "fsync"):
        for verb, *rest in calls:
            hutch.refused(verb, box.id, *rest, mentions="write to the disk")
        assert "write to the disk" in hutch("secret", "set", "A", stdin=b"value", code=125).err
        hutch("revoke", passing.id, rule)
    assert [each["id"] for each in hutch.api.items("/v1/boxes")] == [box.id, passing.id]
    hutch("fork", box.id, "--persistent")


@pytest.mark.as_root
def test_changes_are_not_called_kept_unless_they_are_on_the_disk(hutch):
    hutch.plant("project/file")
    box = hutch.create("--project", "project")
    box.ok("echo work >file")
    with failing(hutch, "fsync"):
        box.api.post(f"{box.url}/end")
    [lost] = box.events("changes.lost")
    assert "write to the disk" in lost["data"]["detail"]


@pytest.mark.as_root
@pytest.mark.one_tier
def test_a_stop_whose_lifting_cannot_be_stored_stays_in_force(hutch):
    beats = hutch.plant("shared/beats")
    box = hutch.create("--mount", f"{beats.parent}:/workspace/shared:rw")
    box.start(["python3", "-SIc", RESTLESS])
    box.until("test -s shared/beats")
    stop = box.api.post("/v1/stops", {"box": box.id, "freeze": True})
    count, daemon = beats.stat().st_size, hutch.daemon()
    with failing(hutch, "pwrite64"):
        hutch.refused("unstop", stop["id"], mentions="state")
    assert host.has_ended(daemon["launcher_pid"])
    hutch.daemon()
    assert (box.show()["state"], beats.stat().st_size) == ("paused", count)
    hutch("unstop", stop["id"])
    until("it beats again", lambda: beats.stat().st_size > count)


@pytest.mark.once
@pytest.mark.one_tier
def test_the_next_daemon_removes_an_upload_to_the_drive_that_was_cut_off(hutch, api):
    def sizes():
        return sorted(path.stat().st_size for path in hutch.home.glob("state/drive/*"))

    api.call("PUT", "/v1/drive/kept", b"whole")
    head = "PUT /v1/drive/torn HTTP/1.1\r\nHost: x\r\nContent-Length: 999\r\n\r\n"
    with api.connect() as client:
        client.sendall(head.encode() + b"x" * 99)
        until("it has begun", lambda: sizes() == [5, 99])
        hutch.crash()
    hutch.daemon()
    until("it is gone", lambda: len(os.listdir(hutch.home / "state/drive")) == 1)
    assert api.get("/v1/drive/kept") == b"whole"


@pytest.mark.as_root
@pytest.mark.one_tier
@pytest.mark.waits
def test_a_disk_that_cannot_be_measured_is_not_taken_for_full(hutch):
    need("strace")
    options = layers.use(hutch, "pool")
    strace = ["strace", "--trace=statfs,clone", "--inject=statfs:error=EIO", "--signal=none"]
    launcher = hutch.daemon()["launcher_pid"]
    hutch.create(*options)
    with subprocess.Popen([*strace, f"-p{launcher}"], stderr=subprocess.PIPE) as tracer:
        calls = [tracer.stderr.readline().partition(b"(")[0] for _ in range(3)][1:]
        tracer.terminate()
    assert calls == [b"statfs"] * 2  # and no worker between them, to shrink the pool
    assert hutch.create(*options).ok("echo well") == "well\n"


@pytest.mark.smoke
def test_a_paused_box_cannot_wake_itself_and_is_no_obstacle(hutch):
    if hutch.tier == "microvm":
        box = hutch.create()
        box.ok("mkdir shared")
        file, sign = hutch.vm_disk(), "st_mtime_ns"
    else:
        file, sign = hutch.plant("shared/beats"), "st_size"
        box = hutch.create("--mount", f"{file.parent}:/workspace/shared:rw")

    def beats():
        return getattr(file.stat(), sign)

    box.start(["python3", "-SIc", RESTLESS])
    box.start("kill -STOP $$; touch woken")
    box.until("ps -eo stat | grep -q ^T")
    box.until("test -s shared/beats")
    hutch("pause", box.id)
    count = beats()
    hutch("snapshot", box.id, "still")
    hutch.crash()
    hutch.daemon()
    assert (box.show()["state"], beats()) == ("paused", count)
    hutch("resume", box.id)
    until("it beats again", lambda: beats() > count + 10)
    box.until("ps -eo stat | grep -q ^T")
    box.ok("test ! -e woken")
    hutch("pause", box.id)
    hutch("rm", box.id)
    other = hutch.create()
    other.start(FOREVER)
    hutch("pause", other.id)
    host.kill(*host.named("hutch-keeper"))
    assert other.wait()["reason"] == "infrastructure"
    hutch.assert_no_box_remains()


@pytest.mark.tiers("container", "microvm", why="gVisor's pause interrupts the opening of a FIFO")
def test_a_box_can_be_frozen_while_a_command_is_being_started(hutch, box):
    spawner = box.start(["python3", "-SIc", SPAWNING])
    box.until("test $(pgrep -cx python3) = 2")
    hutch("pause", box.id)
    hutch("resume", box.id)
    box.ok(": >fifo")
    assert box.result(spawner)["exit_code"] == 0


def test_a_paused_box_expires_with_no_daemon(hutch):
    box = hutch.create()
    hutch("pause", box.id)
    (keeper,) = host.named("hutch-keeper")
    daemon = hutch.daemon()
    hutch("renew", box.id, "--ttl", "300ms")
    host.kill(daemon["pid"])
    assert host.has_ended(keeper)
    assert not hutch.guests()


@pytest.mark.as_root
@pytest.mark.parametrize("kind", KINDS[:2])
def test_what_was_synced_survives_a_power_cut_even_on_a_full_disk(hutch, kind):
    box = hutch.create(*layers.use(hutch, kind), "--disk", "16m", "--persistent")
    box.ok("echo first >data")
    hutch("snapshot", box.id, "kept")
    box.ok("echo second >data && mkdir fill")
    box.fails("cat /dev/zero >fill/large")
    box.exec("cd fill; for n in $(seq 3000); do echo >$n || break; done")
    box.ok("sync data fill/large fill .")
    # The disk as it is now, without whatever the kernel has yet to write to it.
    disk = hutch.home / ("pool.img" if kind == "pool" else f"boxes/{box.id}/disk.img")
    if layers.storage_for(hutch, kind) == "directory":
        disk = disk.parent / copied_file(hutch)
        with host.stopped(*hutch.guests()):
            subprocess.run(["cp", "-p", "--sparse=always", disk, hutch.top / "cut"], check=True)
    else:
        layers.copy_when_quiet(disk, hutch.top / "cut")
    end_everything()
    until("the disk is let go", lambda: not host.loop_devices_under(hutch.top))
    os.rename(hutch.top / "cut", disk)
    # The power also failed in the middle of this note, which now names the tests' own cgroup.
    torn = "".join(f"{path}\n" for path in hutch.identity.cgroups)
    with (hutch.home / "boxes" / box.id / "cgroups").open("a") as note:
        note.write(torn)
    assert hutch("exec", box.id, "--", "cat", "data").out == "second\n"
    box.ok("rm -r fill")
    hutch("rollback", box.id, "kept")
    assert box.ok("cat data") == "first\n"


def test_grants_come_back_only_as_the_same_files_with_the_same_rights(hutch):
    folder = hutch.plant("folder/file", "granted").parent
    box = hutch.create(*hutch.read_only(folder))
    (child,) = fork(hutch, box)
    assert child.ok("cat /in/folder/file") == "granted"
    assert "Read-only" in child.fails("touch /in/folder/new")
    hutch("snapshot", box.id, "kept", "--files-only")
    hutch.create("--image", "kept").fails("cat /in/folder/file")
    folder.rename(hutch.work / "aside")
    hutch.plant("folder/file", "never granted")
    hutch.refused("fork", box.id, "--files-only", mentions=str(folder))
    hutch.refused("rollback", box.id, "kept", mentions=str(folder))
    assert box.ok("cat /in/folder/file") == "granted"
