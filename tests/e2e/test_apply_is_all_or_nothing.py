"""strace makes the Nth call of a kind fail, or delivers a signal at it."""

import itertools
import os
import signal

import pytest

from harness import host
from harness.reviewing import Project
from harness.settings import need, until

BEFORE = "mkdir dir gone; echo old | tee edited dir/a gone/a file"
CHANGES = "rm -r dir gone file; mkdir file; echo new | tee edited dir file/a"
MOVES = 8  # four names go, three come, and one is exchanged
# The guardian names itself first thing, and nothing else in an apply makes that call.
NO_GUARDIAN = "prctl:signal=KILL"

pytestmark = [pytest.mark.once, pytest.mark.one_tier]


def traced(hutch, project, *injections):
    need("strace")
    calls = ",".join(injection.split(":")[0] for injection in injections)
    follow = ["-f"] if NO_GUARDIAN in injections else []
    strace = ["strace", *follow, "-o", hutch.top / "trace", f"--trace={calls}"]
    strace += [f"--inject={injection}" for injection in injections]
    # LeakSanitizer cannot work under a tracer.
    env = {"ASAN_OPTIONS": hutch.env.get("ASAN_OPTIONS", "") + ":detect_leaks=0"}
    return hutch.spawn_program([*strace, *hutch.argv("apply", project.id)], env=env)


def stopped_apply(hutch, project, call, number):
    """Returns the client, and the id of the apply, which has just made that call."""
    (hutch.top / "trace").unlink(missing_ok=True)
    client = traced(hutch, project, f"{call}:signal=STOP:when={number}")
    until("apply stops", lambda: "stopped by SIGSTOP" in host.read(hutch.top / "trace"))
    (pid,) = (p.pid for p in host.descendants() if p.parent == client.pid)
    return client, pid


def has_journal(hutch):
    return os.listdir(hutch.home / "client/review/journals") != ["lock"]


@pytest.fixture
def project(hutch):
    made = Project(hutch, BEFORE)
    made.start(CHANGES)
    made.old = made.tree()
    twin = Project(hutch, f"{BEFORE}; {CHANGES}", name="twin")
    made.new = twin.tree()
    return made


@pytest.mark.parametrize(
    "how",
    [("signal=KILL",), ("signal=KILL", NO_GUARDIAN), ("signal=INT",), ("error=EIO",)],
    ids=["killed", "killed with its guardian", "interrupted", "failing"],
)
def test_an_apply_that_is_stopped_at_any_move_is_undone(hutch, project, how):
    for number in itertools.count(1):
        done = hutch.finish(traced(hutch, project, f"renameat2:{how[0]}:when={number}", *how[1:]))
        if done.code == 0:
            break
        if NO_GUARDIAN in how:
            assert project.tree() != project.old
            assert project.read("edited") in ("old\n", "new\n")
            done = project.diff("--stat")
        assert "has been undone" in done.err or "nothing was applied" in done.err
        assert project.tree() == project.old
        assert not has_journal(hutch)
    assert number == MOVES + 1
    assert project.tree() == project.new


def test_an_apply_that_is_killed_at_any_wait_for_the_disk_is_undone_or_completed(hutch, project):
    outcomes = []
    for number in itertools.count(1):
        done = hutch.finish(traced(hutch, project, f"fsync:signal=KILL:when={number}"))
        assert done.code == -signal.SIGKILL
        assert not has_journal(hutch)
        if project.tree() == project.new:
            break
        assert project.tree() == project.old
        outcomes.append("has been undone" in done.err)
    assert sum(outcomes) > 5
    assert "has been completed" in done.err
    assert set(project.apply().out.split()[::2]) == {"unchanged"}
    assert project.tree() == project.new
    assert project.pending() == []


def test_recovery_can_itself_be_killed_and_keeps_later_edits(hutch, project):
    hutch.finish(traced(hutch, project, f"renameat2:signal=KILL:when={MOVES}", NO_GUARDIAN))
    assert project.read("edited") == "new\n"
    project.host("echo later >>edited")
    said = ""
    for call in "renameat2", "renameat2", "unlinkat":
        done = hutch.finish(traced(hutch, project, f"{call}:signal=KILL:when=2"))
        assert done.code == -signal.SIGKILL
        assert has_journal(hutch)
        said += done.err
    assert "your other version of it is" in said + project.diff("--stat").err
    mode = project.old["edited"][0]
    kept = {"edited": (mode, b"new\nlater\n"), "edited.hutch-kept-1": (mode, b"old\n")}
    assert project.tree() == project.old | kept


def test_an_edit_between_check_and_swap_is_not_lost(hutch, project):
    for edit, undo in [
        ("touch -r edited ../time; echo own >edited; touch -r ../time edited", "echo old >edited"),
        ("echo own >gone/a", "echo old >gone/a"),
        ("echo own >dir/more", "rm dir/more"),
    ]:
        client, pid = stopped_apply(hutch, project, "sync_file_range", 1)
        project.host(edit)
        mine = {name: file for name, file in project.tree().items() if ".hutch-" not in name}
        os.kill(pid, signal.SIGCONT)
        done = hutch.finish(client)
        assert done.code == 125
        assert "changed while it was being applied; nothing was applied" in done.err
        assert project.tree() == mine != project.old
        project.host(undo)

    with open(project.path / "edited", "a") as editor:
        client, pid = stopped_apply(hutch, project, "renameat2", MOVES)
        editor.write("through an open file\n")
    os.kill(pid, signal.SIGCONT)
    assert "edited.hutch-kept-1" in hutch.finish(client).err
    assert project.read("edited.hutch-kept-1") == "old\nthrough an open file\n"
    assert project.read("edited") == "new\n"


def test_two_applies_take_turns(hutch, project):
    rival = hutch.create("--project", project.path).id
    hutch("exec", rival, "--", "sh", "-c", "echo rival | tee edited more")
    first, pid = stopped_apply(hutch, project, "renameat2", 1)
    second = hutch.spawn("apply", rival)
    until(
        "the second waits",
        lambda: f"-> FLOCK  ADVISORY  WRITE {second.pid} " in host.read("/proc/locks"),
    )
    os.kill(pid, signal.SIGCONT)
    assert hutch.finish(first).code == 0
    assert "conflict: edited was changed here too" in hutch.finish(second).err
    assert project.tree() == project.new


def test_a_file_system_that_cannot_exchange_names_will_do(hutch, project):
    no_flags = "renameat2:error=EINVAL"
    undone = 0
    for number in itertools.count(1):
        kill = f"renameat:signal=KILL:when={number}"
        done = hutch.finish(traced(hutch, project, no_flags, kill))
        if project.tree() == project.new:
            break
        assert (done.code, project.tree()) == (-signal.SIGKILL, project.old)
        undone += "has been undone" in done.err
    assert undone > MOVES


@pytest.mark.as_root
def test_a_full_disk_leaves_the_project_as_it_was(hutch):
    need("unshare", "nsenter")
    small = hutch.work / "small"
    small.mkdir()
    mount = f"mount -t tmpfs -o size=256k,nr_inodes=12 small {small} && echo && exec sleep infinity"
    holder = hutch.spawn_program(["unshare", "--mount", "--propagation=private", "sh", "-c", mount])
    assert holder.stdout.readline()
    hutch.daemon()
    hutch.wrapper = ["nsenter", "--mount", f"--target={holder.pid}"]
    project = Project(hutch, "", name="small")
    inside = project.path = type(small)(f"/proc/{holder.pid}/root{small}")
    (inside / "a").write_text("old\n")
    project.id = hutch.create("--project", small).id
    for too_much in "head -c 300K /dev/urandom >big", "rm big; touch b{1..20}":
        project.box(f"echo new >a; {too_much}")
        done = project.refuses()
        assert "No space left on device; nothing was applied. Free some space" in done.err
        assert not has_journal(hutch)
    project.box("rm b*; head -c 100K /dev/urandom >big")
    project.apply()
    assert sorted(project.tree()) == ["a", "big"]
