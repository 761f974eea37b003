"""A microVM's layer is an ext4 disk, which only the image helper reads.

To need no QEMU, most of these turn a container's snapshot into what a microVM would have left.
"""

import contextlib
import os
import shutil
import subprocess

import pytest

from harness import store
from harness.oci import directory, file
from harness.settings import MIB, need

pytestmark = pytest.mark.one_tier

LF_WALLS, WALLS_MICROVM = 96, 2
OWNED = {"uid": 1000, "gid": 1000}
FOLDERS = "srv srv/emptied srv/first srv/first/sub srv/second srv/second/sub srv/was-dir srv/near"
FILES = """edited chmodded deleted emptied/old first/sub/a first/gone second/sub/b was-dir/a
    near/a was-file linked opened untouched"""
WORK = """cd /srv
echo more >>edited; chmod 600 chmodded; rm deleted; rm -r emptied; mkdir emptied; touch emptied/new
rm -r second first/gone; mv first second; mv second/sub /workspace/far; mv near renamed
rm -r was-dir; touch was-dir; rm was-file; mkdir was-file; ln linked alias; mkfifo pipe; : >>opened
ln -s nowhere short; ln -s $(printf %0200d 0) long; seq 300000 >large; truncate -s 3M sparse
mkdir many; cd many; touch $(seq 500)"""
ON_HOST = """cd /workspace; echo a >a; python3 -Sc 'import os; os.setxattr("a", "user.a", b"\\0b")'
rm /usr/bin/yes; mv /usr/lib/locale /opt; echo b > /usr/local/b; echo '# c' >> /etc/passwd
rm /var/lib/dpkg/status; chown 7:8 a; touch -d @5000 /usr /var/lib/dpkg"""


@pytest.fixture(autouse=True)
def plain_storage(hutch):
    hutch.env["HUTCH_STORAGE"] = "directory"


def as_microvms(hutch, name):
    """Replaces a snapshot's layer by a disk with the same upper directory, and returns that."""
    need("mkfs.ext4", "debugfs")
    top = hutch.home / "snapshots" / hutch.api.get(f"/v1/snapshots/{name}")["id"]
    layer, staged = top / "layer", hutch.top / f"staged-{name}"
    staged.mkdir()
    upper = (layer / "root").rename(staged / "upper")
    times = {path: path.lstat().st_mtime_ns for path in upper.rglob("*")}
    for part, place in ("usr", upper / "usr"), ("dpkg", upper / "var/lib/dpkg"):
        if (layer / part).exists():
            times[place] = (layer / part).lstat().st_mtime_ns
            (layer / part).rename(place)
    # A microVM has these among its lower layers.
    for path in upper / "var", upper / "var/lib":
        with contextlib.suppress(OSError):
            os.removexattr(path, "trusted.overlay.opaque")
    shutil.rmtree(layer)
    layer.mkdir()
    subprocess.run(["mkfs.ext4", "-qb4096", "-d", staged, layer / "disk", "64M"], check=True)
    # mkfs drops the nanoseconds, by which hutch knows its own directories.
    for_time = 'sif "{0}" mtime @{1}\nsif "{0}" mtime_extra {2}'
    exact = [(x.relative_to(staged), ns // 10**9, ns % 10**9 << 2) for x, ns in times.items()]
    debugfs(layer / "disk", *(for_time.format(*each) for each in exact))
    walls = bytes([LF_WALLS, 0, 0, 0, 8]) + WALLS_MICROVM.to_bytes(8, "big")
    (top / "record").write_bytes(walls + (top / "record").read_bytes())
    return layer / "disk"


def debugfs(disk, *commands):
    script = "".join(f"{command}\n" for command in commands).encode()
    subprocess.run(["debugfs", "-wf-", disk], input=script, check=True, capture_output=True)


def layer_of(hutch, name):
    exported = hutch("snapshots", "export", name, "--files-only").raw
    return {
        path: (x.type, x.mode, x.uid, x.gid, x.mtime, x.linkname, x.pax_headers, content)
        for path, (x, content) in store.top_layer(exported).items()
    }


def snapshot_after(hutch, script, *options):
    box = hutch.create("--isolation", "container", *options)
    box.ok(["sh", "-ec", script], **({"user": "0"} if "--root" in options else {}))
    hutch("snapshot", box.id, "kept")
    hutch("rm", box.id)


def add_parent(hutch, busybox_image):
    entries = [directory(name, **OWNED) for name in FOLDERS.split()]
    entries += [file(f"srv/{name}", name, **OWNED) for name in FILES.split()]
    store.add(hutch, busybox_image.plus(entries), "parent")


@pytest.mark.as_root
@pytest.mark.static_guest
def test_it_gives_the_layer_that_a_container_does(hutch, busybox_image):
    add_parent(hutch, busybox_image)
    snapshot_after(hutch, WORK, "--image", "parent")
    expected = layer_of(hutch, "kept")
    assert {"workspace/far/a", "srv/renamed/a", "srv/emptied/.wh.old"} < expected.keys()
    as_microvms(hutch, "kept")
    assert layer_of(hutch, "kept") == expected


@pytest.mark.as_root
def test_so_it_does_on_the_host_image(hutch):
    snapshot_after(hutch, ON_HOST, "--root")
    expected = layer_of(hutch, "kept")
    assert {"usr/bin/.wh.yes", "var/lib/dpkg/.wh.status", "etc/passwd"} < expected.keys()
    as_microvms(hutch, "kept")
    assert layer_of(hutch, "kept") == expected


@pytest.mark.as_root
def test_a_hostile_disk_is_refused_and_leaves_nothing(hutch):
    snapshot_after(hutch, "mkdir /workspace/d; echo text > /workspace/f")
    disk = as_microvms(hutch, "kept")
    sound = shutil.copy(disk, hutch.top)
    deep = ["mkdir deep", "cd deep"] * 130
    for commands, mention in [
        (["ln d d/loop"], "two names"),
        (["ea_set d trusted.overlay.redirect /../.."], "marks"),
        (["ea_set d trusted.overlay.redirect ../etc"], "marks"),
        (["ea_set f trusted.overlay.metacopy y"], "marks"),
        ([f"sif f size {40 << 30}"], "far larger than the box's disk"),
        (["symlink s target", "sif s size 0"], "no valid target"),
        (["sif f block[0] 0"], "damaged"),
        (deep, "levels deep"),
    ]:
        debugfs(disk, "cd upper/workspace", *commands)
        hutch.refused("snapshots", "export", "kept", "out.tar", mentions=mention)
        subprocess.run(["cp", "--sparse=always", sound, disk], check=True)
    os.truncate(disk, MIB)
    hutch.refused("snapshots", "export", "kept", "out.tar", mentions="cut short")
    assert not (hutch.work / "out.tar").exists()

    subprocess.run(["cp", "--sparse=always", sound, disk], check=True)
    debugfs(disk, "sif upper/workspace/f uid 65536")
    assert layer_of(hutch, "kept")["workspace/f"][2] == 65534


@pytest.mark.as_root
def test_a_redirect_fetches_none_of_the_hosts_private_files(hutch):
    need("unshare")
    planted = "/usr/local/src"
    source = hutch.top / "more/local/src"
    (source / "closed/inner").mkdir(parents=True)
    for name in "public", "private", "closed/inner/f":
        (source / name).touch()
    for name in "private", "closed":
        (source / name).chmod(0o700)
    script = f"mount -t overlay -o lowerdir={hutch.top}/more:/usr none /usr"
    hutch.wrapper = ["unshare", "-m", "--propagation=private", "sh", "-c", f'{script} && "$@"', "-"]
    hutch("ls")
    hutch.wrapper = []
    snapshot_after(hutch, "mkdir /workspace/a /workspace/b")
    debugfs(
        as_microvms(hutch, "kept"),
        "cd upper/workspace",
        *(f"ea_rm {name} trusted.overlay.opaque" for name in "ab"),
        f"ea_set a trusted.overlay.redirect {planted}",
        f"ea_set b trusted.overlay.redirect {planted}/closed/inner",
    )
    names = layer_of(hutch, "kept").keys()
    assert "workspace/a/public" in names
    assert not {"workspace/a/private", "workspace/a/closed", "workspace/b/f"} & names


def without_times(layer):
    return {path: (*facts[:4], *facts[5:]) for path, facts in layer.items()}


@pytest.mark.as_root
@pytest.mark.static_guest
@pytest.mark.sandboxes("microvm")
def test_a_real_one_gives_that_layer_too_and_crosses_over(hutch, busybox_image):
    add_parent(hutch, busybox_image)
    snapshot_after(hutch, WORK, "--image", "parent")
    box = hutch.create("--image", "parent", "--disk", "64m")
    box.ok(["sh", "-ec", WORK])
    hutch("snapshot", box.id, "real", "--files-only")
    assert without_times(layer_of(hutch, "real")) == without_times(layer_of(hutch, "kept"))

    for name, tier in ("real", "container"), ("kept", "microvm"):
        look = ["run", *hutch.isolation(tier), "--image"]
        hutch.refused(*look, name, "--", "true", mentions="export NAME --files-only | hutch snap")
        files = hutch("snapshots", "export", name, "--files-only").raw
        hutch("snapshots", "import", "-", tier, stdin=files)
        assert hutch(*look, tier, "--", "cat", "/workspace/far/a").out == "first/sub/a"


@pytest.mark.as_root
@pytest.mark.full
@pytest.mark.sandboxes("microvm")
def test_so_does_a_real_one_on_the_host_image(hutch):
    snapshot_after(hutch, ON_HOST, "--root")
    box = hutch.create("--root")
    box.ok(["sh", "-ec", ON_HOST], user="0")
    hutch("snapshot", box.id, "real", "--files-only")
    assert without_times(layer_of(hutch, "real")) == without_times(layer_of(hutch, "kept"))


@pytest.mark.full
@pytest.mark.sandboxes
def test_a_build_runs_its_steps_in_a_sandbox(hutch, busybox_image):
    store.add(hutch, busybox_image, "small")
    hutch.plant("app/f", "copied\n")
    steps = ["FROM small", "COPY f /tmp/f", "RUN mv /tmp/f /tmp/g", "RUN uname -r >>/tmp/g"]
    hutch.plant("app/Dockerfile", "\n".join(steps))
    hutch("image", "build", *hutch.isolation(hutch.tier), "-t", "built", "app")
    assert set(store.top_layer(hutch("image", "export", "built").raw)) == {"tmp", "tmp/g"}
    kernel = hutch("run", "--image", "small", "--", "uname", "-r").out
    done = hutch("run", "--isolation", "container", "--image", "built", "-c", "cat /tmp/*")
    assert done.out == "copied\n" + kernel
