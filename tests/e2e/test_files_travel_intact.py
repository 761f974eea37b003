import base64
import os

import pytest

from harness import trees
from harness.settings import GIB, MIB, until


@pytest.mark.smoke
@pytest.mark.tier_smoke
def test_a_file_is_written_described_moved_and_removed(box):
    api, files = box.api, f"{box.url}/files"
    entry = box.write("new/dir/f", b"0123456789", mode="0640")
    assert (entry["type"], entry["size"], entry["mode"]) == ("file", 10, "0640")
    assert box.read("/workspace/new/dir/f", offset=7) == b"789"
    assert box.write("new/dir/f", b"shorter")["mode"] == "0640"
    api.post(f"{files}/move", path="new/dir/f", to="other/g")
    assert box.ok("cat other/g") == "shorter"
    assert api.post(f"{files}/mkdir", path="a/b", mode="700")["mode"] == "0700"
    assert api.refused("DELETE", files, path="a") == (409, "already_exists")
    api.call("DELETE", files, path="a", recursive=True)
    api.call("DELETE", files, path="other/g")
    assert box.ok("find . -mindepth 1 | sort").split() == ["./new", "./new/dir", "./other"]


def test_links_are_described_or_followed(box):
    box.ok("echo old >f; ln -s f link")
    stat = f"{box.url}/files/stat"
    link = box.api.get(stat, path="link")
    assert (link["type"], link["target"]) == ("symlink", "f")
    assert box.api.get(stat, path="link", follow=True)["type"] == "file"
    box.write("link", b"new")
    assert box.ok("readlink link; cat f") == "f\nnew"


def test_a_listing_is_sorted_paged_and_exact_about_names(box):
    box.ok(r"touch $(seq -w 250) $(printf 'z\377')")
    names = [x["name"] for x in box.api.items(f"{box.url}/files/list", path=".", limit=50)]
    not_utf8 = {"base64": base64.b64encode(b"z\xff").decode()}
    assert names == [*(f"{n:03}" for n in range(1, 251)), not_utf8]


def test_file_errors_say_what_is_wrong(box):
    refused, files = box.api.refused, f"{box.url}/files"
    assert refused("GET", files, path="missing") == (404, "not_found")
    assert refused("GET", files, path="/tmp") == (400, "wrong_file_type")
    assert refused("GET", files, path="/dev/zero") == (400, "wrong_file_type")
    assert refused("PUT", files, b"x", path="/tmp") == (400, "wrong_file_type")
    assert refused("GET", f"{files}/list", path="/etc/passwd") == (400, "wrong_file_type")
    assert refused("PUT", files, b"x", path="/usr/bin/mine") == (403, "permission_denied")
    assert refused("PUT", files, b"x", path="f", user="root")[0] in (403, 422)
    assert box.ok("ls -A") == ""


def test_the_api_and_commands_can_change_each_others_files(box):
    assert box.write("from-api/f", b"one\n")["uid"] == 1000
    box.ok("echo two >>from-api/f && chmod 600 from-api/f && chmod 700 from-api")
    assert box.read("from-api/f") == b"one\ntwo\n"
    box.ok("mkdir from-exec; echo one >from-exec/f; chmod 755 from-exec/f")
    assert box.write("from-exec/f", b"two")["mode"] == "0755"
    box.api.call("DELETE", f"{box.url}/files", path="from-exec", recursive=True)
    assert box.ok("ls") == "from-api\n"


@pytest.mark.parametrize("size", [96 * MIB, pytest.param(5 * GIB, marks=pytest.mark.full)])
def test_a_large_file_makes_the_round_trip(hutch, box, size):
    source, block = hutch.plant("source"), os.urandom(MIB)
    with source.open("wb") as file:
        for number in range(size // MIB):
            file.write(number.to_bytes(8, "big") + block[8:])
    expected = trees.digest(source)
    hutch("cp", "source", f"{box.id}:/workspace/big")
    source.unlink()
    hutch("cp", f"{box.id}:big", "back")
    assert trees.digest(hutch.work / "back") == expected


def test_a_tree_with_awkward_names_is_identical_by_every_road(hutch):
    trees.make_awkward_tree(hutch.work / "tree")
    hutch.identity.own(hutch.work)
    expected = trees.describe(hutch.work / "tree")
    box = hutch.create("--in", "tree", "--out", "by-out")
    hutch("cp", "tree", f"{box.id}:copy")
    assert box.ok("copy/script") == "ran\n"
    for name in map(os.fsencode, trees.AWKWARD_NAMES):
        assert box.read(b"copy/" + name) == name
    hutch("cp", f"{box.id}:copy", "by-cp")
    box.ok("cp -a /in/tree/. /out")
    hutch("rm", box.id)
    assert trees.describe(hutch.work / "by-cp") == expected
    assert trees.describe(hutch.work / "by-out") == expected


def test_cp_puts_a_file_into_a_directory_that_exists(hutch, box):
    hutch.plant("tool", "#!/bin/sh\necho ran\n", 0o755)
    hutch("cp", "tool", f"{box.id}:/tmp")
    assert box.ok("/tmp/tool") == "ran\n"
    keep = hutch.plant("back/keep")
    hutch("cp", f"{box.id}:/tmp/tool", "back")
    assert sorted(os.listdir(keep.parent)) == ["keep", "tool"]
    assert os.access(keep.parent / "tool", os.X_OK)


def test_an_upload_shows_only_when_whole_and_an_aborted_one_never(box):
    box.write("f", b"old")
    head = f"PUT {box.url}/files?path=f HTTP/1.1\r\nHost: x\r\nContent-Length: {16 * MIB}\r\n\r\n"
    with box.api.connect() as client:
        client.sendall(head.encode() + bytes(8 * MIB))
        assert box.read("f") == b"old"
    until("the abort is on record", lambda: len(box.events("file.write")) == 2)
    box.until('test "$(ls -A)" = f')
    assert box.read("f") == b"old"
    box.write("f", iter([b"sent ", b"in ", b"chunks"]))
    assert box.read("f") == b"sent in chunks"


def test_trees_are_tar_archives(box):
    tree = f"{box.url}/files/tree"
    box.api.call("PUT", tree, trees.tar(("a/b", b"deep"), ("link", "a/b")), path="made")
    assert box.ok("cat made/link") == "deep"
    assert trees.untar(box.api.get(tree, path="made")) == {"a/b": b"deep"}
    for escape in trees.tar(("../up", b"x")), trees.tar(("out", ".."), ("out/up", b"x")):
        assert box.api.refused("PUT", tree, escape, path="made") == (400, "path_escapes")
    for broken in b"not a tar archive" * 99, trees.tar(("cut", bytes(9999)))[:2000]:
        assert box.api.refused("PUT", tree, broken, path="made") == (400, "bad_archive")
    box.ok("! test -e up && ! test -e made/cut")


def test_a_watch_reports_changes_beneath_a_directory(box):
    box.ok("mkdir -p watched/old")
    with box.api.open("GET", f"{box.url}/files/watch", path="watched", recursive=True) as reply:
        changes = ((line["change"], line["name"]) for line in reply.lines())
        for command, change in [
            ("touch watched/old/f", ("created", "old/f")),
            ("echo more >>watched/old/f", ("modified", "old/f")),
            ("mkdir -p watched/new/er; touch watched/new/er/g", ("created", "new/er/g")),
            ("rm watched/old/f", ("removed", "old/f")),
        ]:
            box.ok(command)
            assert change in changes
        box.ok("rm -r watched")
        assert ("removed", "new/er/g") in list(changes)


def test_a_plain_watch_stays_in_its_directory(box):
    box.ok("mkdir sub")
    with box.api.open("GET", f"{box.url}/files/watch", path=".") as reply:
        box.ok("touch sub/inner outer")
        assert next(reply.lines()) == {"change": "created", "name": "outer"}


def test_cp_goes_between_boxes_and_through_pipes(hutch, box):
    other, data = hutch.create(), os.urandom(2 * MIB)
    hutch("cp", "-", f"{box.id}:tree/f", stdin=data)
    hutch("cp", f"{box.id}:tree", f"{other.id}:/tmp")
    identical = hutch("cp", f"{other.id}:/tmp/tree/f", "-").raw == data
    assert identical
