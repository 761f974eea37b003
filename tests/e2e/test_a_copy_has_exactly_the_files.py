"""Forks, snapshots and rollbacks, on each kind of storage."""

import pytest

from harness import host, layers, tiers
from harness.layers import AWKWARD_FILES, KINDS, fork, listing
from harness.settings import MIB, need

# Nothing here is synced, and a process that lives on has written to `mapped` only through memory.
GENERATION = """
cd /workspace
mkdir -p new$1/deep && echo $1 >new$1/deep/file && echo $1 >>log
head -c 70000 /dev/urandom >replaced.tmp && mv replaced.tmp replaced
if [ -d new$(($1 - 1)) ]; then mv new$(($1 - 1)) moved$1; fi
rm -rf moved$(($1 - 2))
[ $(($1 % 5)) != 0 ] || python3 -SIc '
import mmap, os, signal
file = os.open("mapped", os.O_RDWR | os.O_CREAT)
os.ftruncate(file, 20000)
memory = mmap.mmap(file, 0)
memory[:] = os.urandom(20000)
os.fork() or signal.pause()' >/dev/null 2>&1
"""
TREE = "find . -printf '%p %M %n %T@\\n' -type f -exec md5sum {} + | sort"

AS_ROOT = """
import os, shutil, struct
os.remove("/usr/bin/tac")
os.rename("/usr/share/misc", "/usr/share/renamed")
shutil.rmtree("/etc/ssl", ignore_errors=True)
os.mkdir("/etc/ssl")
shutil.copy("/usr/bin/true", "/workspace/capable")
os.chown("/workspace/capable", 123, 65534)
"""
ATTRIBUTES = """
os.setxattr("/workspace/capable", "security.capability", struct.pack("<5I", 2 << 24, 1024, 0, 0, 0))
entries = [(1, 6, -1), (2, 4, 77), (4, 4, -1), (16, 4, -1), (32, 0, -1)]
acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
os.setxattr("/workspace/capable", "system.posix_acl_access", acl)
os.setxattr("/workspace/odd", "system.posix_acl_default", acl)
"""
CHANGED_IN_THE_IMAGE = "ls -d /usr/bin/tac /usr/share/misc; ls -R /etc/ssl /usr/share/renamed; true"


def change_as_root(hutch, box):
    """gVisor stores neither capabilities nor ACLs."""
    box.python(AS_ROOT + ATTRIBUTES * (hutch.tier != "gvisor"), user="root")


@pytest.mark.once
@pytest.mark.parametrize("kind", KINDS)
def test_twenty_generations_each_have_what_their_parent_had(hutch, kind):
    parent = hutch.create(*layers.use(hutch, kind))
    assert parent.show()["enforced"]["storage"] == layers.storage_for(hutch, kind)
    ancestors = []
    for generation in range(20):
        parent.ok(["sh", "-ec", GENERATION, "sh", str(generation)])
        children = fork(hutch, parent, 2 if generation % 10 == 9 else 1)
        expected = parent.ok(TREE)
        assert children[0].ok(TREE) == expected
        for sibling in children[1:]:
            sibling.ok("rm -r /workspace/*")
            assert children[0].ok(TREE) == expected
            ancestors.append((parent, expected))
        if len(children) == 1:
            hutch("rm", parent.id)
        parent = children[0]
    assert parent.ok("cat log").split() == [str(n) for n in range(20)]
    for ancestor, expected in ancestors:
        assert ancestor.ok(TREE) == expected


@pytest.mark.parametrize(
    "kind", [KINDS[0], KINDS[1], pytest.param("directory", marks=pytest.mark.smoke), KINDS[3]]
)
def test_awkward_files_survive_a_fork_and_a_rollback(hutch, kind):
    as_root = hutch.has_real_root
    box = hutch.create(*layers.use(hutch, kind), *["--root"] * as_root)
    who = {"user": "root"} if as_root else {}
    box.python(AWKWARD_FILES)
    has_overlay = as_root and box.show()["enforced"]["usr"] == "overlay"
    if has_overlay:
        change_as_root(hutch, box)
    layers.refresh(hutch, box)
    expected, image = listing(box, **who), box.exec(CHANGED_IN_THE_IMAGE)["stdout"]
    if hutch.tier != "gvisor":  # which shows no holes
        assert sum("'sparse']" in line or "'sparse', '" in line for line in expected) >= 2
    assert ("/usr/bin/tac" in image) != has_overlay
    hutch("snapshot", box.id, "kept")
    (child,) = fork(hutch, box)
    box.ok("chmod -R u+rwX odd && rm -r odd && touch later", **who)
    hutch("rollback", box.id, "kept")
    for copy in box, child:
        assert listing(copy, **who) == expected
        assert copy.exec(CHANGED_IN_THE_IMAGE)["stdout"] == image
        opened = "chmod 700 odd/closed odd/unreadable && cat odd/closed/inside odd/unreadable"
        assert copy.ok(opened) == "'closed/inside''unreadable'"


@pytest.mark.as_root
def test_a_snapshot_outlives_its_box_and_daemon_and_suits_any_storage(hutch):
    box = hutch.create(*layers.use(hutch, "pool"), "--root")
    box.python(AWKWARD_FILES)
    change_as_root(hutch, box)
    layers.refresh(hutch, box)
    expected = listing(box, user="root")
    kinds = ["image", "memory", "pool", "directory", "pool", "memory", "pool"]
    for step, kind in enumerate(x for x in kinds if (hutch.tier, x) != ("microvm", "memory")):
        hutch("snapshot", box.id, f"s{step}")
        hutch("rm", box.id)
        if kind != "memory":
            hutch.stop_daemon()
        box = hutch.create(*layers.use(hutch, kind), "--root", "--image", f"s{step}")
        assert box.show()["enforced"]["storage"] == layers.storage_for(hutch, kind)
        assert listing(box, user="root") == expected, kind


@pytest.mark.once
def test_depth_is_no_obstacle(hutch):
    descend = "import os\nfor _ in range(3000): os.makedirs('d', exist_ok=True); os.chdir('d')\n"
    box = hutch.create(*layers.use(hutch, "directory" if hutch.tier == "microvm" else "memory"))
    box.python(descend + "open('bottom', 'w').write('found')")
    assert fork(hutch, box)[0].python(descend + "print(open('bottom').read())") == "found\n"


def test_a_snapshot_is_of_one_moment(hutch, box):
    count = """
import itertools, os
files = [os.open(f"count{n}", os.O_WRONLY | os.O_CREAT) for n in range(50)]
for turn in itertools.count():
    for file in files:
        os.pwrite(file, b"%12d\\n" % turn, 0)
"""
    box.start(["python3", "-SIc", count])
    box.until("test -s count49")
    (child,) = fork(hutch, box, 1, "--files-only")
    turns = [int(x) for x in child.ok("cat count? count??").split()]
    assert (len(turns), sorted(turns, reverse=True)) == (50, turns)
    assert turns[0] - turns[-1] <= 1
    box.until(f'test "$(cat count0)" -gt {turns[0]}')


@pytest.mark.as_root
def test_each_copy_in_the_pool_has_a_quota_and_the_parent_gets_room_back(hutch):
    layers.use(hutch, "pool")
    parent = hutch.create("--disk", "32m")
    parent.ok("head -c 20M /dev/zero >old")
    (child,) = fork(hutch, parent)
    for box in parent, child:
        box.ok("rm old && head -c 20M /dev/zero >new")
        complaint = box.fails("head -c 20M /dev/zero >more")
        assert ("No space" if hutch.tier == "microvm" else "quota") in complaint


@pytest.mark.as_root
@tiers.split_home
def test_a_copy_shares_data_where_the_file_system_can(hutch):
    need("mkfs.btrfs")
    layers.use(hutch, "directory")
    layers.start_with_mounts(
        hutch,
        "truncate -s 200M ../fs && mkfs.btrfs -qM ../fs >/dev/null && mount -o loop ../fs boxes && "
        "mkdir boxes/b boxes/s && mount --bind boxes/s snapshots && mount --bind boxes/b boxes",
    )
    box = hutch.create()
    box.ok("head -c 30M /dev/urandom >data")
    children = fork(hutch, box, 7, "--files-only")  # more than would fit
    assert children[-1].ok("md5sum data") == box.ok("md5sum data")
    assert (hutch.top / "fs").stat().st_blocks * 512 < 100 * MIB


@pytest.mark.as_root
@tiers.split_home
def test_copies_work_where_ids_cannot_be_mapped(hutch):
    layers.use(hutch, "directory")
    layers.start_with_mounts(hutch, "mount -t ramfs -o mode=700 none boxes")
    box = hutch.create("--root")
    box.ok("echo kept >mine && sudo install -o 7 -g 8 -m 4750 mine theirs")
    expected = listing(box, user="root")
    if hutch.tier == "gvisor":
        hutch.refused("snapshot", box.id, mentions="several mounts")
    hutch("snapshot", box.id, "kept", "--files-only")
    (child,) = fork(hutch, box, 1, "--files-only")
    box.ok("rm mine")
    hutch("rollback", box.id, "kept")
    assert listing(box, user="root") == listing(child, user="root") == expected


@pytest.mark.once
def test_a_fork_that_dies_still_gives_up_its_out(hutch):
    parent = hutch.create()
    parent.ok("echo inherited >/out/first")
    hutch("snapshot", parent.id, "kept")
    hutch("rm", parent.id)
    sync = "sync; " * (hutch.tier == "microvm")  # whose cache goes with it
    job = ["sh", "-c", f"echo own >/out/second; {sync}exec sleep 86400"]
    client = hutch.spawn("run", "--image", "kept", "--out", "saved", "--", *job)
    hutch.until_box_runs("sleep", "86400")
    for keeper in host.named("hutch-keeper"):
        host.kill(keeper)
    assert hutch.finish(client).code != 0
    saved = {path.name: path.read_text() for path in (hutch.work / "saved").iterdir()}
    assert saved == {"first": "inherited\n", "second": "own\n"}


@pytest.mark.cgroups
@pytest.mark.static_guest
def test_every_owner_in_an_image_is_copied_counted_and_removed(hutch, busybox_archive):
    if hutch.identity.name == "caller" and not hutch.identity.is_root:
        pytest.skip("it is not known whether this user has subordinate ids")
    layers.use(hutch, "directory")
    hutch("image", "import", busybox_archive, "busybox")
    box = hutch.create("--image", "busybox", "--root", "--disk", "16m")
    work = "mkdir -m 700 /d && head -c 4000000 /dev/zero >/d/f && chown -R 7:8 /d && rm /bin/ls"
    box.ok(work, user="root")
    hutch("snapshot", box.id, "kept")
    (child,) = fork(hutch, box)
    box.ok("rm -r /d", user="root")
    hutch("rollback", box.id, "kept")
    for copy in box, child:
        facts = copy.ok("stat -c '%u:%g %s' /d/f && test ! -e /bin/ls", user="root")
        assert facts == "7:8 4000000\n"
    child.exec("head -c 14000000 /dev/zero >/d/more", user="root")
    child.until_limit_hit("disk")
