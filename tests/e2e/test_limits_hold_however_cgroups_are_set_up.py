"""Hosts with cgroup v1 that mount it, or have set it, in some other way than the usual."""

import os
import shlex
from pathlib import Path

import pytest

from harness import host
from harness.settings import until

pytestmark = [pytest.mark.one_tier, pytest.mark.as_root, pytest.mark.no_spares]


@pytest.fixture
def nest(hutch):
    """Makes a cgroup beneath ours, given its controller and its name."""
    made = []

    def make(controller, name):
        ours = [x for x in hutch.identity.cgroups if x.parts[4] == controller]
        for line in host.read("/proc/self/cgroup").splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers == controller:
                ours.append(host.CGROUP_ROOT / controller / path.lstrip("/"))
        if not ours:
            pytest.skip(f"{controller} has no v1 hierarchy of its own here")
        (ours[0] / name).mkdir()
        made.append(ours[0] / name)
        return made[-1]

    yield make
    hutch.wrapper = []
    for box in hutch.boxes():
        hutch("rm", box)
    hutch.stop_daemon()
    for path in made:
        until("the daemon's helpers have left", lambda path=path: not host.read(path / "tasks"))
        path.rmdir()


def start_daemon(hutch, *commands):
    """After these commands, in a mount namespace of its own."""
    script = " && ".join([*(shlex.join(map(str, x)) for x in commands), 'exec "$@"'])
    hutch.wrapper = ["unshare", "--mount", "--propagation=private", "sh", "-c", script, "sh"]
    hutch.daemon()
    hutch.wrapper = []


def join(cgroup):
    return ["sh", "-c", 'echo $PPID >"$0/tasks"', cgroup]


def memory_limit(cgroup: Path, box):
    return int((cgroup / f"hutch-{box.id}/memory.limit_in_bytes").read_text())


def test_paths_may_have_spaces_and_backslashes(hutch, nest):
    ours, place = nest("memory", r"a\x2db c.service"), hutch.top / "the cgroups"
    place.mkdir()
    usual = host.CGROUP_ROOT / "memory"
    start_daemon(hutch, join(ours), ["mount", "--bind", ours, place], ["umount", "-l", usual])
    assert memory_limit(ours, hutch.create("--memory", "64m")) == 64 << 20


def test_a_mount_that_is_covered_is_passed_over(hutch, nest):
    ours = nest("memory", "covered")
    start_daemon(hutch, join(ours), ["mount", "--bind", ours, host.CGROUP_ROOT / "memory"])
    assert memory_limit(ours, hutch.create("--memory", "64m")) == 64 << 20


def test_a_box_has_an_oom_killer_even_if_the_daemon_has_none(hutch, nest):
    ours = nest("memory", "no-killer")
    (ours / "memory.oom_control").write_text("1")
    start_daemon(hutch, join(ours))
    box = hutch.create("--memory", "64m")
    assert "oom_kill_disable 0" in (ours / f"hutch-{box.id}/memory.oom_control").read_text()
    assert "oom_kill_disable 1" in (ours / "memory.oom_control").read_text()


def test_cpuset_may_share_a_hierarchy(hutch, nest):
    """A hierarchy's controllers are the machine's, so a cpuset stands in for our freezer."""
    cpuset, freezer = nest("cpuset", f"e2e-{os.getpid()}"), nest("freezer", "shared")
    for name in "cpuset.cpus", "cpuset.mems":
        (cpuset / name).write_text((cpuset.parent / name).read_text())
    (cpuset / "cgroup.clone_children").write_text("0")
    start_daemon(hutch, join(freezer), ["mount", "--bind", cpuset, freezer])
    box = hutch.create()
    assert box.ok("echo alive") == "alive\n"
    assert (cpuset / f"hutch-{box.id}/tasks").read_text()
