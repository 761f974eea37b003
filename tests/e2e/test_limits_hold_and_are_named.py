import os
import re
from pathlib import Path

import pytest

from harness import host, layers
from harness.box import FOREVER, Box, output_of
from harness.settings import GIB, MIB, SLOWDOWN, need, until
from harness.tiers import disk_in_memory

TOUCH_512M = "python3 -c 'b\"x\" * (512 << 20)'"

# Every probe here stops by itself, should its limit not hold.
FORK_UNTIL_REFUSED = """
import os, signal, sys
for count in range(200):
    try:
        if os.fork() == 0:
            while sys.argv[1] == "spin":
                pass
            signal.pause()
    except BlockingIOError:
        break
print(count, "forked", flush=True)
signal.pause()
"""
FILL_THE_DISK = """
import errno, os, sys, time
block = os.urandom(1 << 20)
try:
    with open(sys.argv[1], "wb", buffering=0) as file:
        for count in range(600):
            file.write(block)
            os.fsync(file.fileno())
            time.sleep(0.05 if count > 64 else 0)
except OSError as error:
    print(errno.errorcode[error.errno])
"""


def disk_limit(hutch, in_a_container):
    return "device" if hutch.tier == "microvm" else in_a_container


def assert_a_full_disk_is_survived(hutch, box, path="/workspace/big"):
    neighbour = hutch.create()
    box.write("small", b"kept")
    assert box.python(FILL_THE_DISK, path).strip() in ("ENOSPC", "EDQUOT", "EFBIG")
    size = int(box.ok(["stat", "-c%s", path]))
    assert size > 32 * MIB
    if box.show()["enforced"]["disk"] == "quota":
        assert size <= 64 * MIB
    box.until_limit_hit("disk")
    upload = box.api.refused("PUT", f"{box.url}/files", os.urandom(40 * MIB), path="small")
    assert upload == (507, "disk_full")
    assert box.ok("echo alive") == "alive\n"
    assert box.ok("echo alive", shell="main") == "alive\n"
    assert box.read("small") == b"kept"
    assert len(box.read(path)) == size
    neighbour.ok("head -c 8M /dev/urandom >f")
    box.api.call("DELETE", f"{box.url}/files", path=path)
    box.until("head -c 8M /dev/urandom >again")


def test_enforced_tells_what_each_identity_gets(hutch):
    shown = hutch.create().show()
    enforced = shown["enforced"]
    assert enforced["rootless"] == (not hutch.identity.is_root)
    assert enforced["usr"] == ("overlay" if hutch.has_real_root else "read-only")
    network = "listeners" if hutch.tier == "gvisor" else "redirect"
    assert (enforced["network"], enforced["seccomp"]) == (network, "allow-list")
    if enforced["rootless"]:
        assert (enforced["storage"], enforced["disk"]) == ("directory", disk_limit(hutch, "polled"))
    with_cgroups, without = ("cgroup", "cgroup", "cgroup"), ("affinity", "per-process", "rlimit")
    if hutch.tier == "gvisor":
        with_cgroups, without = ("cgroup", "cgroup", "rlimit"), ("affinity", "polled", "rlimit")
    if hutch.tier == "microvm":
        with_cgroups, without = (
            (cpus, "machine", "guest-cgroup") for cpus in ("cgroup", "affinity")
        )
    expected = {"root": with_cgroups, "delegated": with_cgroups, "user": without}
    if hutch.identity.name in expected:
        got = (enforced["cpus"], enforced["memory"], enforced["pids"])
        assert got == expected[hutch.identity.name]
    defaults = {"cpus": 2, "memory": 2 * GIB, "disk": 16 * GIB, "pids": 1024, "ttl": 3600}
    assert shown["limits"] == defaults | {"disk_in_memory": False}


@pytest.mark.no_cgroups
def test_a_limit_that_cannot_be_enforced_refuses_the_box(hutch):
    if hutch.tier == "microvm":
        hutch("run", "--memory", "256m", "--", "true")
    else:
        hutch.refused("run", "--memory", "256m", "--", "true", mentions="cgroup")
    hutch.refused("run", "--cpus", "1", "--", "true", mentions="cgroup")
    hutch.assert_no_box_remains()
    hutch("run", "--pids", "64", "--disk", "64m", "--", "true")


@pytest.mark.no_cgroups
def test_a_default_limit_gets_a_substitute_and_one_warning(hutch):
    done = hutch("run", "--", "true")
    assert (len(done.err.splitlines()), done.notes) == (1, [])
    box = hutch.create()
    assert len(box.show()["warnings"]) == 1
    if hutch.tier != "container":
        assert box.exec(["python3", "-c", "b'x' * (3 << 30)"])["reason"] == "oom"
        return
    reserve = "import mmap, sys; mmap.mmap(-1, int(sys.argv[1]), mmap.MAP_PRIVATE)"
    box.python(reserve, str(GIB))
    assert "Cannot allocate memory" in box.fails(["python3", "-c", reserve, str(3 * GIB)])


@pytest.mark.smoke
@pytest.mark.cgroups
@pytest.mark.tier_smoke
@pytest.mark.slow_in_a_microvm
def test_an_oom_kill_is_named_with_limit_and_peak(hutch):
    box = hutch.create("--memory", "256m")
    box.python("b'x' * (64 << 20)")
    result = box.exec(f"exec {TOUCH_512M}")
    source = "host" if hutch.tier == "container" and not hutch.pods else "guest"
    assert (result["reason"], result["exit_code"], result["source"]) == ("oom", 137, source)
    assert result["memory_limit"] == 256 * MIB
    assert result["peak_memory"] > 0
    assert "256M" in result["message"]
    box.until_limit_hit("memory")
    assert box.exec(["sh", "-c", "kill -9 $$"])["reason"] == "signaled"


@pytest.mark.cgroups
def test_an_oom_kill_of_a_grandchild_is_named_too(hutch):
    script = f"({TOUCH_512M}; exit $?) 2>/dev/null; echo went on; exit 1"
    done = hutch("run", "--memory", "256m", "--json", "-c", script, code=None)
    assert (done.json["reason"], done.json["stdout"]) == ("oom", "went on\n")
    done = hutch("run", "--memory", "256m", "-c", f"exec {TOUCH_512M}", code=137)
    assert len(done.notes) == 1
    assert "--memory" in done.notes[0]


@pytest.mark.cgroups
@pytest.mark.unsanitized
def test_memory_held_in_dev_shm_does_not_brick_the_box(hutch):
    box = hutch.create("--memory", "64m")
    assert box.exec("exec head -c 256M /dev/zero >/dev/shm/big")["exit_code"] != 0
    box.api.call("DELETE", f"{box.url}/files", path="/dev/shm/big")
    assert box.ok("echo alive") == "alive\n"


@pytest.mark.smoke
@pytest.mark.cgroups
def test_the_cpu_limit_reaches_the_kernel(hutch):
    box = hutch.create("--cpus", "0.25")
    box.python("import time\nwhile time.process_time() < 0.3: pass")
    counters = [
        dict(line.split() for line in file.read_text().splitlines())
        for cgroup in map(Path, host.cgroups_of({box.id}))
        for file in cgroup.glob("cpu.stat")
    ]
    assert any(int(counter.get("nr_throttled", 0)) > 0 for counter in counters), counters
    until("the use is reported", lambda: box.show()["usage"].get("cpu_ms"))


@pytest.mark.smoke
@pytest.mark.tier_smoke
def test_the_process_limit_holds(hutch):
    box = hutch.create("--pids", "32")
    process = box.start(["python3", "-c", FORK_UNTIL_REFUSED, "rest"])
    box.until_printed(process, b"forked")
    assert 16 < int(output_of(box.api.get(f"{process}/output")).split()[0]) < 32
    if box.show()["enforced"]["pids"] == "cgroup" or hutch.tier == "gvisor":
        box.until_limit_hit("pids")
    hutch("run", "--pids", "32", "-c", "true | true | true")
    box.api.call("DELETE", process)
    box.ok("true | true | true")


def test_a_box_at_every_limit_still_answers_and_its_neighbour_is_unaffected(hutch):
    neighbour = hutch.create()
    has_cgroups = neighbour.show()["enforced"]["memory"] == "cgroup"
    limits = ["--cpus", "0.5", "--memory", "256m"] if has_cgroups else []
    box = hutch.create("--pids", "24", *limits)
    hogs = []
    if has_cgroups:
        hogs.append(box.start(f"while :; do {TOUCH_512M}; done"))
        box.until_limit_hit("memory")
    hogs.append(box.start(["python3", "-c", FORK_UNTIL_REFUSED, "spin"]))
    box.until_printed(hogs[-1], b"forked")
    assert hutch("inspect", box.id, "--json").json["state"] == "running"
    hutch("ps", box.id)
    assert neighbour.ok("echo well") == "well\n"
    for hog in hogs:
        hutch("kill", box.id, hog.rpartition("/")[2])
    assert box.ok("echo alive") == "alive\n"
    assert neighbour.events("limit.hit") == []


@pytest.mark.cgroups
def test_the_machine_looks_as_large_as_its_limits(hutch):
    need("node")
    box = hutch.create("--cpus", "1", "--memory", "1G")
    cpu_readings = (
        "nproc; nproc --all; getconf _NPROCESSORS_ONLN; grep -c ^processor /proc/cpuinfo;"
        "python3 -c 'import os; print(os.cpu_count())';"
        "node -p 'os.availableParallelism?.() ?? os.cpus().length'"
    )
    assert box.ok(cpu_readings).split() == ["1"] * 6
    assert int(box.ok("free -b").splitlines()[1].split()[1]) == GIB
    assert int(box.ok("node -p 'os.totalmem()'")) == GIB


def test_a_default_box_looks_as_large_as_the_defaults(box):
    assert int(box.ok("nproc")) == min(2, len(os.sched_getaffinity(0)))
    assert int(box.ok("free -b").splitlines()[1].split()[1]) == 2 * GIB


@pytest.mark.smoke
@pytest.mark.tier_smoke
@pytest.mark.slow_in_a_microvm
def test_a_full_disk_does_not_brick_the_box(hutch):
    assert_a_full_disk_is_survived(hutch, hutch.create("--disk", "64m"))


@disk_in_memory
def test_a_disk_in_memory_has_its_limit_too(hutch):
    box = hutch.create("--disk", "64m", "--disk-in-memory")
    enforced = box.show()["enforced"]
    assert (enforced["storage"], enforced["disk"]) == ("memory", "quota")
    assert_a_full_disk_is_survived(hutch, box, "/tmp/big")


@pytest.mark.as_root
@pytest.mark.parametrize("storage", ["pool", "image", "directory"])
def test_each_kind_of_storage_holds_files_and_its_limit(hutch, storage):
    hutch.env["HUTCH_STORAGE"] = storage
    need(*{"pool": ["mkfs.btrfs"], "image": ["mkfs.ext4"], "directory": []}[storage])
    kernel = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
    if storage == "pool" and (kernel < (6, 7) or "btrfs" not in host.read("/proc/filesystems")):
        hutch.refused("create", mentions="btrfs")
        return
    box = hutch.create("--disk", "64m", "--root", "--out", "results")
    enforced = box.show()["enforced"]
    assert enforced["storage"] == layers.storage_for(hutch, storage)
    assert enforced["disk"] == disk_limit(hutch, "polled" if storage == "directory" else "quota")
    box.ok("sudo touch /usr/mine && echo kept >/out/f")
    assert_a_full_disk_is_survived(hutch, box, "/home/user/big")
    hutch.crash()
    hutch("rm", box.id)
    assert (hutch.work / "results/f").read_text() == "kept\n"


@pytest.mark.smoke
def test_a_box_ends_when_its_time_is_up(hutch):
    done = hutch("run", "--ttl", f"{SLOWDOWN}s", "--json", "--", *FOREVER.split(), code=124)
    assert (done.json["reason"], done.json["source"]) == ("expired", "host")
    box = Box(hutch.api, done.json["id"])
    box.until_limit_hit("ttl")
    hutch.assert_no_box_remains()
