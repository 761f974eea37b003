"""What goes into the image store comes out again, and other tools agree."""

import bz2
import gzip
import json
import lzma
import os
import re
import subprocess
import tarfile

import pytest

from harness import oci, store
from harness.oci import Image, Layer, directory, file, hardlink, opaque, symlink, whiteout
from harness.settings import MIB, SYSTEM_PATH, need
from harness.small_usr import use_a_small_usr

pytestmark = pytest.mark.one_tier

ODD_NAME = "srv/cafe\u0301 " + "\udcff" + "x" * 120


def skopeo(*words):
    need("skopeo")
    argv = ["skopeo", "--insecure-policy", *map(str, words)]
    return subprocess.check_output(argv, env={"PATH": SYSTEM_PATH})


def commit(hutch, box, parent, name, **config):
    return hutch.api.post(
        "/v1/images/commit", {"box": box.id, "parent": parent, "name": name, "config": config}
    )


def changes(hutch, name):
    return store.top_layer(hutch("image", "export", name).raw)


@pytest.mark.static_guest
def test_layers_add_up_and_share_their_files(hutch, busybox_image):
    base = busybox_image.plus(
        [
            file("srv/large", os.urandom(4 * MIB)),
            file("srv/sparse", bytes(MIB)),
            *(
                file(f"srv/{name}")
                for name in ("gone/a", "emptied/a", "emptied/deep/a", "was-dir/a", "was-file")
            ),
            file("srv/owned", "x", 0o4750, uid=12, gid=34, mtime=1234567890),
            directory("srv/shut", 0),
            file("srv/shut/inside", mode=0),
            symlink("srv/via", "/srv/emptied"),
            directory("srv", 0o751, mtime=1000000000),
        ]
    )
    second = [
        file("srv/via/deep/new"),
        opaque("srv/emptied"),
        whiteout("srv/gone"),
        file("srv/both"),
        whiteout("srv/both"),
        file("srv/was-dir"),
        directory("srv/was-file"),
        hardlink("srv/alias", "srv/owned"),
        oci.entry("srv/pipe", tarfile.FIFOTYPE),
        file(ODD_NAME, uid=70000),
    ]
    one = store.add(hutch, base.plus(Layer(second, "zstd")), "one")
    two = store.add(hutch, base.plus(Layer([file("other")], None)), "two")
    large = [store.tree(hutch, each) / "srv/large" for each in (one, two)]
    assert large[0].samefile(large[1])
    assert 5 * MIB < one["size"] < 9 * MIB

    flat = store.members(hutch("image", "export", "one", "--format", "tar").raw)
    expected = """large sparse emptied emptied/deep emptied/deep/new was-dir was-file owned shut
        shut/inside via both alias pipe"""
    assert {name for name in flat if name.startswith("srv/")} == {
        ODD_NAME,
        *(f"srv/{name}" for name in expected.split()),
    }
    srv, alias = flat["srv"][0], flat["srv/alias"][0]
    assert (srv.mode, srv.mtime, flat["srv/shut"][0].mode) == (0o751, 1000000000, 0)
    assert (flat["srv/owned"][0].linkname, alias.mtime) == ("srv/alias", 1234567890)
    assert flat["srv/sparse"][1] == bytes(MIB)
    assert flat["srv/pipe"][0].isfifo()
    assert (flat["srv/was-dir"][0].isfile(), flat["srv/was-file"][0].isdir()) == (True, True)
    seen = hutch("run", "--image", "one", "--", "stat", "-c", "%u %g %a", "/srv/owned").out
    if seen != "1000 1000 750\n" or hutch.identity.name in ("root", "delegated"):
        assert seen == "12 34 4750\n"
        assert (alias.uid, alias.gid, alias.mode, flat[ODD_NAME][0].uid) == (12, 34, 0o4750, 65534)

    hutch("image", "rm", "one")
    assert hutch("run", "--image", "two", "--", "ls", "/srv/gone").out == "a\n"
    hutch("image", "rm", "two")
    assert store.contents(hutch) == set()


def test_a_directory_that_is_given_again_has_only_its_new_attributes(hutch):
    def marked(name, attribute):
        return directory(name, 0o555, pax_headers={f"SCHILY.xattr.user.{attribute}": "y"})

    first = [marked("again", "old"), marked("once", "old")]
    image = Image(first, [marked("again", "new"), file("once/file")])
    tree = store.tree(hutch, store.add(hutch, image, "marked"))
    assert os.listxattr(tree / "again") == ["user.new"]
    assert os.listxattr(tree / "once") == ["user.old"]


@pytest.mark.once
def test_each_kind_of_archive_goes_in_and_comes_out(hutch):
    twice = Layer([file("etc/twice", "2")])
    image = Image([file("etc/once", "1")], twice, twice, Env=["A=b"])
    plain = oci.tar([directory("./"), file("./etc/once", "1"), file("./manifest.json", "{}")])
    zstd = Layer(plain, "zstd").blob
    for content in plain, gzip.compress(plain), zstd, lzma.compress(plain), bz2.compress(plain):
        assert store.names(store.tree(hutch, store.add(hutch, content, "root"))) == {
            "etc",
            "etc/once",
            "manifest.json",
        }

    assert store.add(hutch, gzip.compress(store.archive(image)), "team/app:1")["id"] == image.digest
    for form in "oci", "docker":
        path = hutch.work / f"{form}.tar"
        hutch("image", "export", "team/app:1", path, "--format", form)
        assert store.manifest(path.read_bytes()) == json.loads(image.manifest)
        assert store.add(hutch, path.read_bytes(), "again")["id"] == image.digest
        # What skopeo writes is Docker's older layout, with links for a layer that repeats.
        old = hutch.work / f"from-{form}.tar"
        skopeo("copy", "-q", f"{form}-archive:{path}", f"docker-archive:{old}:team/{form}:2")
        record = hutch("image", "import", "--json", old).json
        assert f"team/{form}:2" in record["names"]
        assert (record["layers"], record["config"]) == (3, {"Env": ["A=b"]})
        assert store.names(store.tree(hutch, record)) == {"etc", "etc/once", "etc/twice"}
    tags = json.loads(skopeo("list-tags", f"docker-archive:{hutch.work}/docker.tar"))["Tags"]
    assert tags == ["team/app:1"]

    stored = hutch.home / "store/blobs" / twice.digest.removeprefix("sha256:")
    stored.write_bytes(bytes(len(twice.blob)))
    assert hutch("image", "export", "again", "damaged.tar", code=125).notes
    assert not (hutch.work / "damaged.tar").exists()
    store.add(hutch, image, "again")
    hutch("image", "export", "again", "repaired.tar")


@pytest.mark.once
def test_an_export_can_be_pushed_to_a_registry(hutch, registry):
    image = Image([file("etc/pushed", "1")])
    store.add(hutch, image, "mine")
    hutch("image", "export", "mine", "mine.tar")
    pushed = f"docker://{registry.place}/exported:1"
    skopeo("copy", "-q", "--dest-tls-verify=false", f"oci-archive:{hutch.work}/mine.tar", pushed)
    assert skopeo("inspect", "--raw", "--tls-verify=false", pushed) == image.manifest


WORK = """cd /srv
echo more >>edited; chmod 600 chmodded; rm deleted; rm -r emptied; mkdir emptied; touch emptied/new
rm -r second; mv first second; rm -r was-dir; touch was-dir; rm was-file; mkdir was-file
ln linked alias; ln -s nowhere symlink; mkfifo pipe; : >>opened; echo made >/workspace/made"""
SURVEY = """cd /srv; find . /workspace/made | sort | while read -r name; do
stat -c '%n %F %a' "$name"; [ ! -f "$name" ] || cat "$name"; done"""


@pytest.mark.static_guest
def test_a_commit_holds_what_a_box_changed_and_nothing_else(hutch, busybox_image):
    folders = "srv srv/emptied srv/first srv/first/sub srv/second srv/second/sub srv/was-dir"
    files = """edited chmodded deleted emptied/old first/sub/a second/sub/b was-dir/a
        was-file linked opened untouched"""
    owned = {"uid": 1000, "gid": 1000}
    entries = [directory(name, **owned) for name in folders.split()]
    entries += [file(f"srv/{name}", name, **owned) for name in files.split()]
    store.add(hutch, busybox_image.plus(entries), "parent")
    box = hutch.create("--image", "parent")
    assert commit(hutch, box, "parent", "idle", Env=["A=b"])["layers"] == 2

    box.ok(["sh", "-ec", WORK])
    assert commit(hutch, box, "parent", "child")["layers"] == 3
    layer = changes(hutch, "child")
    expected = """edited chmodded .wh.deleted emptied emptied/.wh.old emptied/new .wh.first
        second second/sub second/sub/a second/sub/.wh.b was-dir was-file linked alias
        symlink pipe"""
    assert set(layer) == {
        "srv",
        "workspace",
        "workspace/made",
        *(f"srv/{name}" for name in expected.split()),
    }
    assert (layer["srv/edited"][0].uid, layer["srv/edited"][1]) == (1000, b"editedmore\n")
    survey = ["sh", "-ec", SURVEY]
    child = hutch.create("--image", "child")
    assert child.ok(survey) == box.ok(survey)
    assert layer["srv/linked"][0].linkname == "srv/alias"
    child.ok(["test", "/srv/linked", "-ef", "/srv/alias"])

    request = {"box": box.id, "parent": "child", "config": {}}
    assert hutch.api.refused("POST", "/v1/images/commit", request) == (400, "invalid_request")
    box.ok(["touch", "/srv/.wh.untouched"])
    assert hutch.api.refused("POST", "/v1/images/commit", request | {"parent": "parent"}) == (
        400,
        "invalid_request",
    )


@pytest.mark.smoke
def test_an_image_on_host_holds_only_changes(hutch):
    box = hutch.create()
    box.ok("mkdir -p /workspace/app && touch /workspace/app/{a,b}")
    assert commit(hutch, box, None, "first")["on_host"]
    box = hutch.create("--image", "first")
    box.ok("rm /workspace/app/a")
    commit(hutch, box, "first", "second")
    exported = hutch("image", "export", "second").raw
    assert set(store.top_layer(exported)) == {"workspace", "workspace/app", "workspace/app/.wh.a"}
    assert store.manifest(exported)["annotations"] == {"hutch.base": "host"}
    hutch.refused("image", "export", "second", "flat.tar", "--format", "tar", mentions="--whole")

    hutch("image", "rm", "second")
    assert store.add(hutch, exported, "moved")["on_host"]
    assert hutch("run", "--image", "moved", "--", "ls", "/workspace/app").out == "b\n"


@pytest.mark.as_root
def test_what_was_deleted_from_the_host_stays_deleted(hutch):
    parent = None
    for step, command in enumerate(["rm -r /usr/lib/locale /usr/bin/yes", "mkdir /usr/lib/locale"]):
        box = hutch.create("--root", "--image", parent or "host")
        box.ok(command, user="root")
        commit(hutch, box, parent, parent := f"step{step}")
    assert {name for name in changes(hutch, "step0") if "usr/" in name} == {
        "usr/bin",
        "usr/lib",
        "usr/bin/.wh.yes",
        "usr/lib/.wh.locale",
    }
    assert os.listdir("/usr/lib/locale")
    assert hutch.create("--image", parent).ok("ls -A /usr/lib/locale; test ! -e /usr/bin/yes") == ""


@pytest.mark.as_root
@pytest.mark.static_guest
def test_a_whole_export_stands_without_the_host(hutch):
    use_a_small_usr(hutch)
    box = hutch.create("--root")
    box.ok(["busybox", "sh", "-c", "busybox rm /usr/doomed; echo made >/usr/made"], user="root")
    commit(hutch, box, None, "changes")
    flat = store.members(hutch("image", "export", "changes", "--whole", "--format", "tar").raw)
    assert {
        name
        for name, (info, _) in flat.items()
        if re.fullmatch("usr/[^/]*", name) and info.isfile()
    } == {"usr/made", "usr/public"}

    hutch("image", "export", "changes", "whole.tar", "--whole")
    skopeo(
        "copy", "-q", f"oci-archive:{hutch.work}/whole.tar", f"docker-archive:{hutch.work}/copy.tar"
    )
    whole = store.add(hutch, (hutch.work / "copy.tar").read_bytes(), "whole")
    assert (whole["on_host"], whole["layers"]) == (False, 2)
    assert store.names(store.tree(hutch, whole)) == set(flat)
    assert hutch("run", "--image", "whole", "--", "busybox", "cat", "/usr/made").out == "made\n"
