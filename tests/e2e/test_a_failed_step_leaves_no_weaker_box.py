"""Each system call of a box's creation fails in turn, or its caller dies there.

The box is then refused, with nothing left of it, or it is walled exactly like any other.
"""

import itertools
import os
import re
from collections import Counter
from pathlib import Path

import pytest

from harness import layers
from harness.faults.actor import Actor, Unanswered
from harness.faults.load import assert_no_strays, recover
from harness.faults.strike import Strike
from harness.remote import manifest

# A sanitized program makes other calls, and its leak check cannot be traced.
pytestmark = [pytest.mark.one_tier, pytest.mark.unsanitized]

FAULTS = {
    "launcher-fails": ("fail", "family", "launcher_pid"),
    "launcher-dies": ("kill", "family", "launcher_pid"),
    "daemon-fails": ("fail", "alone", "pid"),
}
PIECES = 3
LOOK_AROUND = """
grep -E '^(Uid|Gid|Groups|Cap...|NoNewPrivs|Seccomp.*):' /proc/1/status /proc/self/status
while read -r _ _ _ _ place flags _; do echo "mount $place $flags"; done </proc/self/mountinfo
cut -d: -f2- /proc/self/cgroup /proc/self/limits
cut -sd: -f1 /proc/net/dev
while read -r inside _ count; do echo "ids $inside $count"; done </proc/self/uid_map
grep -rs . /sys/fs/cgroup --include={pids.max,memory.max,memory.limit_in_bytes,cpu.max,*quota_us}
echo /dev/* $HOSTNAME $(nproc) $(ls /proc/self/fd)
readlink /proc/self/ns/{cgroup,ipc,mnt,net,pid,user,uts}
"""
# What a box does without where a host cannot give it. It says so, and can then do less.
FALLBACKS = {
    "enforced network listeners": "enforced network redirect",
    "enforced usr read-only": "enforced usr overlay",
    "mount /usr ro,nosuid,nodev": "mount /usr rw,nosuid,nodev",
}


def walls(client, box):
    """A line for each fact that two boxes of one kind share."""
    result = client.ask("POST", f"{box.url}/exec", {"argv": ["bash", "-c", LOOK_AROUND]})
    if result["reason"] != "exited":
        raise Unanswered(result["reason"], result)
    assert (result["exit_code"], result["stderr"]) == (0, "")
    lines = result["stdout"].replace(box.id, "ID").splitlines()
    assert not set(lines) & set(map(os.readlink, Path("/proc/self/ns").iterdir()))
    lines += [f"enforced {key} {value}" for key, value in box.show()["enforced"].items()]
    return {re.sub(r":\[\d+\]$|,(noatime|relatime|idmapped)", "", line) for line in lines}


def judge(client, box, usual):
    try:
        found = walls(client, box)
    except Unanswered:
        assert box.wait()["reason"] == "infrastructure"
        return "died"
    assert {line if line in usual else FALLBACKS.get(line, line) for line in found} == usual
    return "made" if found == usual else "fell back"


def strike_each(hutch, world, probe, fault, steps):
    """Until a box is made before its step has come. Returns how many had which outcome."""
    how, whom, member = FAULTS[fault]
    manifest(hutch, "version: 1\ncapacity: {spares: 0}\n")
    site, client = world.http("site.test"), Actor(hutch, world, "")
    hutch.daemon()
    request = {"allow": [site.pin], "limits": {"disk": "64m", "pids": 50}}
    neighbour = client.create(**request)
    if whom == "family":  # for which a rule adds only file calls in the finished guest
        del request["allow"]
    usual, outcomes = walls(client, neighbour), Counter()
    for step in steps:
        pid = hutch.api.get("/v1/daemon")[member]
        with Strike(probe("strike"), how, whom, pid, step) as strike:
            try:
                box, refusal = client.create(**request), None
            except Unanswered as why:
                box, refusal = None, why
        print(step, strike.hit, refusal)
        if not strike.hit:
            assert box
            break
        recover(hutch)
        outcomes[judge(client, box, usual) if box else "refused"] += 1
        # A lost answer leaves the client in doubt, and so does a write that fails after the box's.
        is_in_doubt = not box and (refusal.code == "cut_off" or "hutch's state" in str(refusal))
        assert box or is_in_doubt or hutch.boxes() == [neighbour.id]
        client.clear(neighbour)
        assert_no_strays(hutch)
    assert neighbour.ok(["curl", "-fsS", site.url]) == "hello from site.test"
    assert walls(client, client.create(**request)) == usual
    hutch("audit", "verify")
    print("outcomes:", dict(outcomes))
    return outcomes


@pytest.mark.once
@pytest.mark.parametrize("fault", FAULTS)
def test_a_few_steps(hutch, world, probe, fault):
    outcomes = strike_each(hutch, world, probe, fault, itertools.count(6, 53))
    assert outcomes["refused"] > 0


@pytest.mark.full
@pytest.mark.parametrize("piece", range(PIECES))
@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        *(pytest.param(fault, "pool", marks=pytest.mark.as_root) for fault in FAULTS),
        pytest.param("launcher-fails", "image", marks=pytest.mark.as_root),
        pytest.param("launcher-fails", "directory", marks=pytest.mark.rootless),
    ],
)
def test_every_step(hutch, world, probe, fault, kind, piece):
    layers.use(hutch, kind)
    outcomes = strike_each(hutch, world, probe, fault, itertools.count(1 + piece, PIECES))
    assert outcomes["refused"] > 0
