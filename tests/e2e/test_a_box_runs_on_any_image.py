"""An image's files, ENV, WORKDIR and USER hold, whatever it has and lacks."""

import io
import os
import tarfile

import pytest

from harness import host, oci
from harness.box import Box

pytestmark = pytest.mark.static_guest

ACCOUNTS = "root:x:0:0::/root:/bin/sh\napp:x:1001:1002::/home/app:/bin/sh\ntoor:x:0:0::/:/bin/sh\n"


def add(hutch, name, image):
    hutch("image", "import", image.archive(hutch.work / f"{name}.tar"), name)
    return name


def image_warnings(box):
    return [text for text in box.show()["warnings"] if "image" in text]


def has_ids(hutch):
    if hutch.identity.name != "caller":
        return hutch.identity.name != "user"
    checks = hutch("doctor", "--json").json["checks"]
    return any(check["name"] == "subordinate ids" and check["status"] == "ok" for check in checks)


@pytest.mark.smoke
def test_env_workdir_and_user_hold_everywhere_and_in_a_fork(hutch, busybox_image):
    image = busybox_image.plus(
        [
            oci.file("etc/passwd", ACCOUNTS),
            oci.file("etc/group", "root:x:0:\napp:x:1002:\naudio:x:29:app\n"),
            oci.file("opt/venv/bin/tool", "#!/bin/sh\necho venv", 0o755),
            oci.directory("srv/app", uid=1001, gid=1002),
        ],
        Env=["PATH=/opt/venv/bin:/bin", "KEPT=image", "CHANGED=image", "broken", "=x", "HOME=/opt"],
        WorkingDir="/srv/app",
        User="app",
    )
    box = hutch.create("--image", add(hutch, "app", image), "-e", "CHANGED=flag")
    uid, who = (1001, "app 1002 29") if has_ids(hutch) else (1000, "user 1000")
    assert ["subordinate ids" in text for text in image_warnings(box)] == [True] * (uid == 1000)

    show = 'echo $(tool) $KEPT $CHANGED "$PWD" $(id -un) $(id -G)'
    expected = f"venv image flag /srv/app {who}"
    box.write("note", b"before")
    box.ok("echo 10.1.1.1 added >>/etc/hosts || true")
    fork = Box(hutch.api, hutch("fork", box.id).out.strip())
    for each in box, fork:
        assert each.ok(["tool"]) == "venv\n"
        for way in {}, {"shell": "kept"}, {"shell": "kept"}, {"tty": {"rows": 24, "cols": 200}}:
            assert each.ok(show, **way).strip() == expected
        assert hutch("shell", each.id, stdin=show.encode()).out.strip() == expected
        each.write("new", b"")
        assert each.ok("stat -c %u /srv/app/note new; cat note") == f"{uid}\n{uid}\nbefore"
        each.ok('touch "$HOME/f" /workspace/f /out/f /tmp/f')
        assert each.ok("hostname; cat /etc/hostname; hostname -i") == (
            f"{each.id}\n{each.id}\n127.0.1.1\n"
        )
        assert ("added" in each.ok("cat /etc/hosts")) == (uid == 1000 and not hutch.has_real_root)
    assert box.ok("echo $KEPT", env={"KEPT": "exec"}) == "exec\n"
    assert box.ok("id -un; touch ~/f", user="1000") == "user\n"
    assert box.api.refused("POST", f"{box.url}/exec", {"argv": ["id"], "user": "root"})[0] == 403


def test_an_image_that_wants_root_gets_it_only_with_the_flag(hutch, busybox_image):
    accounts = [oci.file("etc/passwd", ACCOUNTS)]
    entry = {"Entrypoint": ["sh", "-c", "echo $0 $(id -u) $HOME"], "Cmd": ["default"]}
    add(hutch, "silent", busybox_image.plus(accounts, **entry))
    add(hutch, "alias", busybox_image.plus(accounts, User="toor", Env=["HOME=/root"]))

    done = hutch("run", "--image", "silent", "--entrypoint")
    assert done.out == "default 1000 /home/user\n"
    assert "wants to run as root, but the box has no --root, so commands run as uid" in done.err
    box = hutch.create("--image", "silent", "--entrypoint", "--", "given")
    box.until_printed(f"{box.url}/processes/1", b"given 1000")
    assert "--root" in box.fails("sudo id")
    hutch.refused("create", "--entrypoint", mentions="neither an ENTRYPOINT nor a CMD")
    done = hutch("run", "--image", "alias", "-c", "id -u; touch $HOME/f")
    assert done.out == "1000\n" and "as toor, but the box has no --root" in done.err

    if not has_ids(hutch) and not hutch.has_real_root:
        hutch.refused("create", "--image", "silent", "--root", mentions="--add-subuids")
        return
    done = hutch("run", "--image", "silent", "--root", "--entrypoint")
    assert done.out == "default 0 /root\n" and "image" not in done.err
    assert hutch("run", "--image", "alias", "--root", "--", "id", "-u").out == "0\n"
    box = hutch.create("--image", "silent", "--root")
    assert box.ok("id -u; sudo id -u") == "1000\n0\n"
    box.write("/tmp/foreign.tar", oci.tar([oci.file("owned", "x", uid=4321, gid=65000)]))
    assert box.ok("sudo tar xf /tmp/foreign.tar -C /; stat -c %u:%g /owned") == "4321:65000\n"
    assert box.ok("sudo grep CapEff /proc/self/status").split()[1] == "00000000800001fb"
    for command in "mount -o remount,rw /.hutch", "touch /.hutch/guest", "hostname other":
        box.fails(f"sudo {command}")


@pytest.mark.rootless
@pytest.mark.tiers("container", "gvisor", why="a microVM needs none of the host's ids")
def test_doctor_tells_whether_root_can_be_had(hutch):
    checks = hutch("doctor", "--json").json["checks"]
    (check,) = (check for check in checks if check["name"] == "subordinate ids")
    assert (check["status"] == "ok") == has_ids(hutch)
    assert (check["fix"] is None) == has_ids(hutch)
    hutch.refused("create", "--root", mentions="--image")


@pytest.mark.smoke
@pytest.mark.tier_smoke
def test_one_static_program_is_enough(hutch, busybox_image):
    with tarfile.open(fileobj=io.BytesIO(busybox_image.layers[0].blob)) as archive:
        program = archive.extractfile("bin/busybox").read()
    add(hutch, "lone", oci.Image([oci.file("busybox", program, 0o755)]))
    box = hutch.create("--image", "lone")
    assert box.ok(["/busybox", "id", "-un"]) == "user\n"
    box.write("a/b", b"content")
    assert box.ok(["/busybox", "cat", "/workspace/a/b"]) == "content"
    assert box.read("/busybox") == program
    box.ok(["/busybox", "touch", "/tmp/f", "/out/f", "/home/user/f"])
    hutch.refused("exec", box.id, "-c", "true", mentions="shell text needs a shell")
    assert box.exec(["missing"])["exit_code"] == 127


def test_links_and_fifos_lead_the_launcher_nowhere(hutch, busybox_image):
    outside = hutch.plant("outside/kept", "whole").parent
    names = ["proc", "sys", "dev", ".hutch", "workspace", "out", "tmp", "home", "etc"]
    in_etc = ["hostname", "hosts", "resolv.conf", "passwd", "group", "nsswitch.conf"]
    up = "../" * 12 + str(outside)
    images = {
        "links": [oci.symlink(name, str(outside)) for name in names],
        "climbs": [oci.symlink(f"etc/{name}", f"{up}/kept") for name in in_etc]
        + [oci.symlink(name, up) for name in names[:-1]],
        "fifos": [oci.entry(name, tarfile.FIFOTYPE) for name in names],
        "mixed": [oci.entry(f"etc/{name}", tarfile.FIFOTYPE) for name in in_etc[1:]]
        + [oci.file("etc/hostname/deep/f"), *(oci.file(name) for name in names[:4])],
        "to-proc": [oci.symlink("etc", "/proc/sys/kernel")],
    }
    for name, entries in images.items():
        box = hutch.create("--image", add(hutch, name, busybox_image.plus(entries)))
        # An older gVisor cannot replace a FIFO of the image's, and leaves the account nameless.
        who = "echo user" if (hutch.tier, name) == ("gvisor", "mixed") else "id -un"
        assert box.ok(f"cat /etc/hostname; {who}; ls /proc/1/stat /dev/null /sys/fs") == (
            f"{box.id}\nuser\n/dev/null\n/proc/1/stat\n\n/sys/fs:\ncgroup\n"
        ), name
        box.ok("touch /workspace/f /out/f /tmp/f ~/f")

    # A box can leave the same in its own layer, for its fork to start on.
    box = hutch.create(*["--root"] * hutch.has_real_root)
    plant = f"chmod u+w / /etc; mv /etc /moved; ln -s {outside} /etc; mv /var /v; ln -s {up} /var"
    box.ok(plant, **({"user": "root"} if hutch.has_real_root else {}))
    fork = Box(hutch.api, hutch("fork", box.id, "--files-only").out.strip())
    hutch("fork", box.id)
    assert fork.ok(["cat", "/etc/hostname"]) == f"{fork.id}\n"
    assert os.listdir(outside) == ["kept"] and (outside / "kept").read_text() == "whole"


def test_a_directory_of_the_image_or_of_a_forks_parent_can_be_renamed(hutch, busybox_image, probe):
    entries = [
        oci.file("bin/rename", probe("rename").read_bytes(), 0o755),
        oci.directory("data", uid=1000),
        oci.directory("data/old", uid=1000),
        oci.file("data/old/f", "image", uid=1000),
    ]
    box = hutch.create("--image", add(hutch, "data", busybox_image.plus(entries)))
    if hutch.has_real_root:
        box.ok("rename /data/old /data/new")
    else:
        assert "cross-device" in box.fails("rename /data/old /data/new")
        box.ok("mv /data/old /data/new")
    box.ok("mkdir made; printf parent >made/f")
    fork = Box(hutch.api, hutch("fork", box.id).out.strip())
    fork.ok("rename made moved && rename /data/new /data/newer")
    assert fork.ok("cat moved/f /data/newer/f; ls /data") == "parentimagenewer\n"
    assert box.ok("ls . /data") == ".:\nmade\n\n/data:\nnew\n"


def test_what_the_images_user_left_in_out_survives_the_box(hutch, busybox_image):
    add(hutch, "numbered", busybox_image.plus([], User="65532"))
    box = hutch.create("--image", "numbered", "--out", "results")
    box.ok("umask 077; id -un >/out/f" + "; sync" * (hutch.tier == "microvm"))
    (keeper,) = host.named("hutch-keeper")
    host.kill(keeper)
    assert box.wait()["reason"] == "infrastructure"
    hutch("wait", box.id, code=None)
    assert (hutch.work / "results/f").read_text() == ("user65532\n" if has_ids(hutch) else "user\n")
