"""Nothing here syncs: a snapshot must have what was written, not what has reached the disk."""

import contextlib
import json
import os
import signal
import subprocess
import tarfile
import threading

import pytest

from harness import host, oci
from harness.box import FOREVER, Box
from harness.forks import Mint, fork, snapshot_files, until_state
from harness.install import Hutch
from harness.settings import DEADLINE, need, until

DIGEST = "find . -printf '%p %y %m %l\\n' -type f -printf '%p %n\\n' -exec md5sum {} +"
DIGEST += " | sort | md5sum"
CHANGE = """set -e
head -c 20000 /dev/urandom > new-$N; mkdir dir-$N; echo $N > dir-$N/file; $LN new-$N dir-$N/link
ln -s new-$N link-$N; chmod 750 dir-$N; echo $N >> log
if [ $N -gt 0 ]; then mv dir-$((N - 1)) moved-$N; rm link-$((N - 1)); fi
"""
VARIABLE = "value-of-a-variable-7d1e"


def change(box, generation):
    link = "cp" if "backend" in box.show() else "ln"  # a pod's snapshot keeps no hard links
    return box.ok(CHANGE + DIGEST, env={"N": str(generation), "LN": link})


def descend(hutch, generations):
    """Each generation outlives its parent, and has a sibling that is wrecked."""
    box = hutch.create()
    for generation in range(generations):
        digest = change(box, generation)
        result = hutch.api.post(f"{box.url}/fork", {"count": 2})
        child, sibling = (Box(hutch.api, each["id"]) for each in result["boxes"])
        assert sibling.ok(f"{DIGEST}; echo wrecked | tee -a log new-* > /dev/null") == digest
        assert box.ok(f"{DIGEST}; rm -r ./*") == digest
        for other in box, sibling:
            hutch.api.call("DELETE", other.url)
        assert child.ok(DIGEST) == digest
        box = child
    until("the forks' own snapshots are gone", lambda: not snapshot_files(hutch))


@pytest.mark.once
def test_twenty_generations_match_and_siblings_stay_apart(hutch):
    descend(hutch, 20)


@pytest.mark.rootless
def test_so_do_generations_that_are_copied(hutch):
    descend(hutch, 3)


@pytest.mark.smoke
def test_a_snapshot_makes_boxes_and_takes_one_back(hutch):
    is_container = hutch.tier == "container"
    files_only = [] if is_container else ["--files-only"]
    source = hutch.plant("input", "granted\n")
    main = ["--", "sh", "-c", f"echo started >> /tmp/starts; exec {FOREVER}"]
    box = hutch.create("--name", "work", "-e", f"MINE={VARIABLE}", "--in", source, *main)
    box.until("test -s /tmp/starts")
    digest = change(box, 0)
    taken = hutch("snapshot", "work", "good", *files_only)
    assert taken.out == "good\n"
    assert ("not its processes" in taken.err) == is_container
    assert (box.count(FOREVER), len(snapshot_files(hutch))) == (1, 1)
    change(box, 1)

    forked = hutch("fork", "work", "-e", "MORE=yes", *files_only)
    note = "hutch: in this tier a fork has its parent's files, and no processes"
    assert forked.notes == [note] * is_container
    child = Box(hutch.api, forked.out.strip())
    assert child.ok("echo $MINE $MORE $(cat /in/input log)") == f"{VARIABLE} yes granted 0 1\n"
    assert child.count(FOREVER) == 0

    running = box.start(FOREVER)
    hutch("rollback", "work", "good")
    result = box.result(running)
    assert (result["reason"], result["exit_code"]) == ("stopped", 137)
    assert "rolled back to good" in result["message"]
    assert box.ok(DIGEST) == digest
    said = box.ok("echo $MINE $(cat /in/input /etc/hostname)")
    assert said == f"{VARIABLE} granted {box.host_name}\n"
    box.until("test $(wc -l < /tmp/starts) = 2")
    told = {"snapshot": "good"} | ({} if is_container else {"processes": False})
    assert [event["data"] for event in box.events("box.rolled_back")] == [told]

    hutch("rm", "work")
    fresh = hutch.create("--image", "good")
    hutch("snapshots", "rm", "good")
    assert fresh.ok(DIGEST) == digest
    said = fresh.ok("echo ${MINE-unset}; ls /in/input 2> /dev/null | xargs -r cat")
    assert said == "unset\n" + "granted\n" * bool(hutch.pods)  # whose inputs are its own files
    assert hutch("snapshots", "ls", "--json").json == []
    until("no snapshot has files", lambda: not snapshot_files(hutch))


@pytest.mark.once
def test_a_rollback_cuts_old_connections_and_calls(hutch, world):
    closed = threading.Event()

    def serve(client):
        client.sendall(b"hello\n")
        try:
            client.recv(1)
        finally:
            closed.set()

    mock = world.tcp("db.test", 5432, serve)
    box = hutch.create("--allow", mock.pin)
    hutch("snapshot", box.id, "before")
    connect = "exec 3<> /dev/tcp/db.test/5432; head -n 1 <&3"
    client = hutch.spawn("exec", box.id, "--", "bash", "-c", f"{connect}; {FOREVER}")
    assert client.stdout.readline() == b"hello\n"
    with box.api.open("GET", f"{box.url}/files/watch", path="/workspace") as watch:
        hutch("rollback", box.id, "before")
        assert watch.body()[-1]["error"]["code"] == "box_ended"
    assert closed.wait(DEADLINE)
    done = hutch.finish(client)
    assert done.code == 137
    assert "rolled back" in done.err
    assert box.ok(["bash", "-c", connect]) == "hello\n"


@pytest.mark.once
def test_a_fork_waits_for_a_rollback_that_overtakes_it(hutch, box):
    hutch("snapshot", box.id, "before")
    launcher = hutch.daemon()["launcher_pid"]
    os.kill(launcher, signal.SIGSTOP)  # a fork first asks it for the manifest
    try:
        forking = box.api.send("POST", f"{box.url}/fork", {})
        box.show()
        rolling = box.api.send("POST", f"{box.url}/rollback", {"snapshot": "before"})
        until_state(box, "restarting")
    finally:
        os.kill(launcher, signal.SIGCONT)
    with forking, rolling:
        assert (forking.recv(12), rolling.recv(12)) == (b"HTTP/1.1 201", b"HTTP/1.1 200")


@pytest.mark.once
@pytest.mark.static_guest
def test_what_cannot_be_done_is_refused_and_changes_nothing(hutch, busybox_archive):
    hutch.env["HUTCH_STORAGE"] = "directory"  # so that a snapshot can be taken away from outside
    hutch("image", "import", busybox_archive, "tiny")
    box, other = hutch.create(), hutch.create("--image", "tiny")
    taken = hutch("snapshot", box.id, "--json").json
    name = taken["name"]
    for bad, why in (name, "already"), ("host", "image"), ("tiny", "image"), ("a/b", "letters"):
        hutch.refused("snapshot", box.id, bad, mentions=why)
    hutch.refused("image", "import", busybox_archive, name, mentions="snapshot")
    hutch.refused("rollback", box.id, "missing", mentions="no snapshot")
    hutch.refused("rollback", other.id, name, mentions="another image")
    hutch.refused("snapshots", "rm", "missing", mentions="no snapshot")
    for count in "0", "257":
        hutch.refused("fork", box.id, "-n", count, mentions="256")
    brief = hutch.detach("--", *FOREVER.split())
    hutch.refused("rollback", brief.id, name, mentions="ends with its command")
    hutch("snapshot", other.id, "on-tiny")
    hutch("rm", other.id, brief.id)
    hutch.refused("image", "rm", "tiny", mentions="snapshot on-tiny")

    box.ok("echo later > file")
    running = box.start(FOREVER)
    files = hutch.home / "snapshots" / taken["id"]
    files.rename(hutch.top / "aside")
    hutch.refused("rollback", box.id, name)
    assert box.api.get(running)["state"] == "running"
    assert (box.ok("cat file"), box.count(FOREVER)) == ("later\n", 1)
    (hutch.top / "aside").rename(files)
    hutch("rollback", box.id, name)
    assert box.ok("ls") == ""


@pytest.mark.once
def test_a_fork_that_fails_or_is_cut_short_leaves_nothing(hutch):
    mint = Mint(hutch)
    parent = hutch.create(*mint.options)
    parent.ok("echo kept > file")

    def assert_only_the_parent_remains():
        until("the children are gone", lambda: hutch.boxes("--all") == [parent.id])
        until("their files are gone", lambda: len(list(hutch.home.glob("boxes/*"))) == 1)
        until("the snapshot is gone", lambda: not snapshot_files(hutch))
        until("their tokens are revoked", lambda: len(host.named("hutch-minter")) == 1)
        assert sorted(mint.lines("revoked")) == sorted(mint.lines("minted")[1:])

    def hold_up(start):
        (mint.ledger / "hold").touch()
        asked = len(mint.lines("asked"))
        started = start()
        until("the children are half up", lambda: len(mint.lines("asked")) == asked + 2)
        return started

    (mint.ledger / "fail-once").touch()
    hutch.refused("fork", parent.id, "-n", "3", mentions="TOKEN")
    assert_only_the_parent_remains()

    for cut_short in hutch.crash, lambda: None:
        with hold_up(lambda: hutch.api.send("POST", f"{parent.url}/fork", {"count": 2})):
            cut_short()
        until(
            "the fork is given up",
            lambda: all(b["reason"] for b in hutch("ls", "-a", "--json").json[1:]),
        )
        (mint.ledger / "hold").unlink()
        assert_only_the_parent_remains()

    client = hold_up(lambda: hutch.spawn("fork", parent.id, "-n", "2"))
    hutch.crash()
    (mint.ledger / "hold").unlink()
    children = hutch.finish(client).out.split()
    assert hutch.boxes() == [parent.id, *children]
    assert [Box(hutch.api, child).ok("cat file") for child in children] == ["kept\n"] * 2

    key = {"Idempotency-Key": "once"}
    first, again = (hutch.api.post(f"{parent.url}/fork", {}, headers=key) for _ in range(2))
    assert first["boxes"][0]["id"] == again["boxes"][0]["id"]
    assert hutch.api.refused("POST", f"{parent.url}/fork", {"count": 2}, headers=key)[0] == 409


def test_the_next_daemon_finishes_a_rollback(hutch):
    mint = Mint(hutch)
    box = hutch.create(*mint.options, "-e", f"MINE={VARIABLE}")
    digest = change(box, 0)
    hutch("snapshot", box.id, "good")

    def roll_back_and_crash(is_far_enough):
        with hutch.api.send("POST", f"{box.url}/rollback", {"snapshot": "good"}):
            until_state(box, "restarting")
            until("the rollback is under way", is_far_enough)
            hutch.crash("launcher_pid")
        (mint.ledger / "hold").unlink(missing_ok=True)
        assert hutch("exec", box.id, "-c", f"echo $MINE; {DIGEST}").out == f"{VARIABLE}\n{digest}"

    change(box, 1)
    running = box.start(FOREVER)
    os.kill(hutch.daemon()["launcher_pid"], signal.SIGSTOP)
    roll_back_and_crash(lambda: True)
    assert "rolled back to good" in box.result(running)["message"]

    change(box, 1)
    (mint.ledger / "hold").touch()
    asked = len(mint.lines("asked"))
    roll_back_and_crash(lambda: len(mint.lines("asked")) > asked)
    assert len(box.events("box.rolled_back")) == 2
    assert len(host.named("hutch-keeper")) == 1


def unpack(archive, root):
    """As a runtime would, from the layers that skopeo has checked."""
    layout = root.parent / "checked"
    copy = ["skopeo", "--insecure-policy", "copy", "-q", f"oci-archive:{archive}", f"dir:{layout}"]
    subprocess.run(copy, check=True)
    manifest = json.loads((layout / "manifest.json").read_text())
    for layer in manifest["layers"]:
        with tarfile.open(layout / layer["digest"].removeprefix("sha256:")) as tar:
            for member in tar:
                directory, _, name = member.name.rpartition("/")
                if name.startswith(".wh."):
                    (root / directory / name.removeprefix(".wh.")).unlink()
                else:
                    tar.extract(member, root)
    return json.loads((layout / manifest["config"]["digest"].removeprefix("sha256:")).read_text())


def run_with_crun(bundle, config, script):
    spec = {
        "ociVersion": "1.0.0",
        "root": {"path": "rootfs"},
        "process": {
            "args": ["sh", "-c", script],
            "env": config["Env"],
            "cwd": config["WorkingDir"],
            "user": {"uid": 0, "gid": 0},
        },
        "mounts": [
            {"destination": "/proc", "type": "proc", "source": "proc"},
            {"destination": "/dev", "type": "tmpfs", "source": "tmpfs"},
        ],
        "linux": {"namespaces": [{"type": kind} for kind in ("mount", "pid", "network")]},
    }
    (bundle / "config.json").write_text(json.dumps(spec))
    # crun refuses a host with both versions of cgroups, so it is shown only one.
    private = ["unshare", "--mount", "--propagation=private", "sh", "-c"]
    private += ['umount -q /sys/fs/cgroup/unified; exec "$@"', "sh"]
    crun = ["crun", "--root", bundle / "state", "--cgroup-manager=disabled", "run", "-b", bundle]
    done = subprocess.run(
        [*private, *crun, "exported"], check=False, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.as_root
@pytest.mark.static_guest
def test_an_export_is_an_image_that_others_can_run(hutch, busybox_image, scratch):
    need("skopeo", "crun")
    owned = {"uid": 1000, "gid": 1000}
    entries = [oci.directory("app", **owned), oci.file("app/old", "old", **owned)]
    image = busybox_image.plus(entries, Env=["PATH=/bin", "FROM_IMAGE=yes"], WorkingDir="/app")
    hutch("image", "import", image.archive(hutch.work / "base.tar"), "app")
    hutch.env["TOKEN"] = "sk-live-0c4f7a"
    box = hutch.create("--image", "app", "-e", f"MINE={VARIABLE}", "--secret", "TOKEN@api.test")
    box.ok("rm old; echo new > new")
    [child] = fork(hutch, box)
    hutch("snapshot", child.id, "Prepared", "--files-only")
    hutch("rm", box.id, child.id)
    assert hutch("snapshots", "export", "Prepared", "out.tar").err == ""

    bundle = hutch.top / "bundle"
    (bundle / "rootfs").mkdir(parents=True)
    config = unpack(hutch.work / "out.tar", bundle / "rootfs")
    script = "echo $FROM_IMAGE ${MINE-unset} ${TOKEN-unset} $(pwd) $(ls) $(cat new)"
    expected = "yes unset unset /app new new\n"
    assert run_with_crun(bundle, config["config"], script) == expected
    files = [path for path in (bundle / "rootfs").rglob("*") if not path.is_symlink()]
    content = b"".join(path.read_bytes() for path in files if path.is_file())
    for private in VARIABLE, "sk-live", "BEGIN CERTIFICATE", box.id, child.id:
        assert private.encode() not in content + json.dumps(config).encode()

    with contextlib.closing(Hutch(hutch.identity, hutch.tier, hutch.programs, scratch)) as other:
        assert other("snapshots", "import", hutch.work / "out.tar").out == "prepared\n"
        assert other("snapshots", "ls").out.splitlines()[1].split()[:2] == ["prepared", "imported"]
        assert other("run", "--image", "prepared", "-c", script).out == expected


@pytest.mark.once
def test_one_that_is_based_on_host_exports_its_changes_and_says_so(hutch, box):
    digest = change(box, 0)
    hutch("snapshot", box.id, "mine")
    exported = hutch("snapshots", "export", "mine")
    assert "only what the box changed" in exported.err
    hutch.refused("snapshots", "export", "mine", "--format", "tar", mentions="--whole")
    hutch("snapshots", "import", "-", "cut", stdin=exported.raw[:2000], code=125)
    hutch("snapshots", "import", "-", "again", stdin=exported.raw)
    assert [each["name"] for each in hutch("snapshots", "ls", "--json").json] == ["mine", "again"]
    assert hutch("run", "--image", "again", "-c", DIGEST).out == digest
    hutch.refused("rollback", box.id, "again", mentions="--image again")
    hutch("snapshots", "rm", "mine", "again")
    until("the store is empty", lambda: not list(hutch.home.glob("store/trees/*")))
