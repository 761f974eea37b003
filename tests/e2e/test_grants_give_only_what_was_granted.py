import os
import stat

import pytest

from harness import tiers
from harness.box import FOREVER


@pytest.mark.smoke
@pytest.mark.tier_smoke
def test_in_is_read_only_and_out_comes_back_as_the_callers(hutch):
    data = hutch.plant("data/private.txt", "rows\n", 0o600)
    hutch.plant("single.csv", "one\n")
    script = """
        mkdir /out/sub; cat /in/data/private.txt /in/single.csv >/out/sub/report
        for f in /in/data/private.txt /in/data/new /in/single.csv; do
            (echo x >>$f) 2>/dev/null && echo changed $f
        done; exit 2"""
    grants = ["--in", "data", "--in", "single.csv", "--out", "results"]
    changed = hutch("run", *grants, "-c", script, code=2).out.splitlines()
    assert len(changed) == (3 if hutch.pods else 0)  # a pod's are copies of its own
    assert (os.listdir(data.parent), data.read_text()) == (["private.txt"], "rows\n")
    report = hutch.work / "results/sub/report"
    assert report.read_text() == "rows\none\n"
    assert {path.stat().st_uid for path in (report, report.parent)} == {hutch.identity.uid}
    assert hutch.program("rm", "-r", "results").code == 0


def test_a_grant_shows_nothing_beside_or_above_it(hutch):
    secret = hutch.plant("secret", "planted")
    data = hutch.plant("da,ta:x y/f", "granted").parent
    (data / "relative").symlink_to("../secret")
    (data / "absolute").symlink_to(secret)
    box = hutch.create("--in", data)
    assert box.ok("cat /in/*/f; ls /in") == "grantedda,ta:x y\n"
    for path in "/in/*/relative", "/in/*/absolute", "/in/*/../secret":
        assert "No such file" in box.fails(f"cat {path}")


def test_out_is_delivered_after_a_timeout_and_beside_what_was_there(hutch):
    kept = hutch.plant("results/earlier", "earlier")
    script = f"echo partial >/out/f; {FOREVER}"
    hutch("run", "--out", "results", "--timeout", "1s", "-c", script, code=124)
    assert (kept.read_text(), (kept.parent / "f").read_text()) == ("earlier", "partial\n")


def test_wait_can_send_out_elsewhere(hutch):
    box = hutch.detach("--out", "planned", "-c", "echo kept >/out/f")
    hutch("wait", box.id, "--out", "chosen")
    assert (hutch.work / "chosen/f").read_text() == "kept\n"
    assert box.show()["out"] == "collected"


@tiers.live_mounts
def test_a_mount_is_live_and_read_only(hutch):
    shared = hutch.plant("shared/f", "before").parent
    box = hutch.create("--mount", f"{shared}:/mnt/shared")
    assert box.ok("cat /mnt/shared/f") == "before"
    hutch.plant("shared/later", "after")
    assert box.ok("cat /mnt/shared/later") == "after"
    assert "Read-only" in box.fails("touch /mnt/shared/mine")
    assert box.show()["enforced"]["live_mounts"] == "read-only"


@tiers.live_mounts
def test_a_writable_mount_is_loud_and_its_files_are_the_callers(hutch):
    shared = hutch.plant("shared/f", "host\n").parent
    done = hutch("create", "--mount", "shared:/workspace/shared:rw")
    assert "/workspace/shared" in done.err
    box_id = done.out.strip()
    hutch("exec", box_id, "-c", "echo box >>shared/f && mkdir shared/d && touch shared/d/new")
    assert (shared / "f").read_text() == "host\nbox\n"
    assert (shared / "d/new").stat().st_uid == hutch.identity.uid
    assert hutch("inspect", box_id, "--json").json["enforced"]["live_mounts"] == "writable"
    hutch("rm", box_id)
    assert (shared / "d/new").exists(), "removing the box removed the host's files"
    assert hutch.program("rm", "-r", "shared").code == 0


@pytest.mark.as_root
@tiers.live_mounts
def test_a_writable_mount_cannot_be_given_a_setuid_root_program(hutch):
    shared = hutch.plant("shared/f").parent
    script = "cp /bin/true /mnt/x && chmod 755 /mnt/x && { chmod 6755 /mnt/x; true; }"
    hutch("run", "--mount", "shared:/mnt:rw", "-c", script)
    made = (shared / "x").stat()
    assert made.st_uid != 0 or not made.st_mode & (stat.S_ISUID | stat.S_ISGID)


def test_hutch_home_cannot_be_granted(hutch):
    hutch.daemon()
    (hutch.work / "link").symlink_to(hutch.home)
    for path in hutch.home, hutch.top, hutch.home / "boxes", hutch.work / "link":
        hutch.refused("run", "--in", path, "--", "true", mentions="HUTCH_HOME")
        hutch.refused("run", "--mount", f"{path}:/mnt", "--", "true", mentions="HUTCH_HOME")
    hutch.assert_no_box_remains()
    hutch("run", "--in", hutch.work, "--", "test", "-d", "/in/work")


@tiers.live_mounts
def test_a_mount_cannot_cover_the_runtime(hutch):
    hutch.plant("shared/f")
    for target in "/", "/.hutch", "/proc", "relative", "/mnt/../.hutch":
        hutch.refused("run", "--mount", f"shared:{target}", "--", "true")
    hutch("run", "--mount", "shared:/mnt/fine", "--", "test", "-e", "/mnt/fine/f")


def test_the_api_takes_no_host_path(hutch, api):
    for grant in str(hutch.work), "0" * 32:
        request = {"mounts": [{"grant": grant, "target": "/in/x", "source": str(hutch.work)}]}
        assert 400 <= api.refused("POST", "/v1/boxes", request)[0] < 500
    hutch.assert_no_box_remains()


@pytest.mark.as_root
def test_root_is_reached_by_sudo_and_changes_only_that_box(hutch):
    box, name = hutch.create("--root"), f"/usr/bin/{hutch.top.name}"
    assert box.ok("id -u; sudo id -u; sudo -u user id -u").split() == ["1000", "0", "1000"]
    assert hutch("exec", box.id, "--user", "root", "--", "id", "-u").out == "0\n"
    box.ok(f"echo piped | sudo tee {name} && sudo chown 12:34 {name}")
    assert box.ok(f"cat {name}; stat -c %u:%g {name}") == "piped\n12:34\n"
    assert box.exec("sudo sh -c 'exit 9'")["exit_code"] == 9
    assert box.write("/etc/mine", b"", user="root")["uid"] == 0
    assert not os.path.exists(name)
    hutch.create("--root").fails(["test", "-e", name])


def test_sudo_without_root_names_the_option(box):
    result = box.exec("sudo id -u")
    assert (result["exit_code"] != 0, result["stdout"]) == (True, "")
    assert "--root" in result["stderr"]


@pytest.mark.rootless
@pytest.mark.tiers("container", "gvisor", why="a microVM needs none of the host's ids")
def test_rootless_root_is_refused_with_what_it_needs(hutch):
    hutch.refused("run", "--root", "--", "true", mentions="image")
    hutch.assert_no_box_remains()


def test_out_comes_back_whatever_its_modes(hutch):
    script = "cd /out; mkdir d; echo inner >d/f; echo outer >f; chmod 0 d/f d f /out"
    hutch("run", "--out", "results", "-c", script)
    assert hutch.program("chmod", "-R", "u+rX", "results").code == 0
    assert hutch.program("cat", "results/d/f", "results/f").out == "inner\nouter\n"
