import os
import stat
import struct

import pytest

from harness.reviewing import Project, tree

pytestmark = pytest.mark.one_tier


@pytest.mark.once
def test_files_that_the_user_touched_are_each_named_and_nothing_is_taken(hutch):
    names = "edited deleted box-deleted same both-deleted untouched chmodded now-dir"
    project = Project(hutch, f"for f in {names}; do seq 3 >$f; done; mkdir dir; echo x >dir/a")
    project.start(
        """
        for f in edited deleted same untouched created chmodded now-dir; do echo box >$f; done
        rm -r box-deleted both-deleted dir; echo box >dir; mkdir new; echo box >new/a
        """
    )
    project.host(
        """
        for f in edited created box-deleted dir/mine new; do echo mine >$f; done
        echo box >same; rm deleted both-deleted now-dir; mkdir now-dir; chmod +x chmodded
        """
    )
    conflicts = ["box-deleted", "created", "deleted", "dir", "edited", "new/a", "now-dir"]
    done = project.refuses("--json")
    assert done.json["error"]["code"] == "conflict"
    assert [file["path"] for file in done.json["files"]] == conflicts
    assert [note.split()[2] for note in done.notes[:-1]] == conflicts
    assert "nothing was applied" in done.notes[-1]
    assert "deleted was deleted here" in project.refuses("--merge").err

    done = project.apply("same", "both-deleted", "untouched", "chmodded", "--json")
    assert {file["path"]: file["outcome"] for file in done.json["files"]} == {
        "both-deleted": "unchanged",
        "chmodded": "modified",
        "same": "unchanged",
        "untouched": "modified",
    }
    assert project.tree()["chmodded"] == (stat.S_IFREG | 0o755, b"box\n")
    assert project.pending() == sorted([*conflicts, "dir/a"])


@pytest.mark.once
def test_a_merge_keeps_both_sides(hutch):
    project = Project(hutch, "for f in clean clash mode; do seq 20 >$f; done; printf 'a\\0' >blob")
    project.start("sed -i 2s/$/box/ clean clash; chmod +x mode; printf 'b\\0' >blob; echo b >both")
    project.host(
        "sed -i 19s/$/me/ clean mode; sed -i 2s/$/me/ clash; printf 'c\\0' >blob; echo m >both"
    )
    assert "--merge" in project.refuses("clean").err
    assert "blob was changed here too, and is not text" in project.refuses("--merge").err

    assert project.apply("--merge", "clean", "mode").out == "merged     clean\nmerged     mode\n"
    assert {"2box", "19me"} < set(project.read("clean").split())
    assert "19me" in project.read("mode")
    assert os.access(project.path / "mode", os.X_OK)

    done = project.apply("--merge", "clash", "both", code=1)
    assert "conflict: clash has both versions" in done.err
    marked = f"<<<<<<< yours\n2me\n=======\n2box\n>>>>>>> box {project.id}\n"
    assert marked in project.read("clash")
    assert "m\n=======\nb\n" in project.read("both")
    merged = project.tree()
    project.apply("--merge", "clash", "clean")
    assert project.tree() == merged

    project.box("sed -i 10s/$/later/ clean")
    project.apply("--merge", "clean")
    assert {"2box", "10later", "19me"} < set(project.read("clean").split())


@pytest.mark.once
@pytest.mark.smoke
def test_what_was_reviewed_is_what_is_applied(hutch):
    project = Project(hutch, "echo 0 | tee a b check")
    project.start("echo 1 | tee a b check")
    for sly, named in [
        ("echo 2 >a", "a"),
        ("chmod +x b", "b"),
        ("echo 2 >new", "new"),
        ("echo 0 >check", "check"),
    ]:
        project.diff()
        project.box(sly)
        done = project.refuses()
        assert done.notes[0] == f"hutch: not as you reviewed: {named}"
        assert f"Run `hutch diff {project.id}` again" in done.notes[1]
    project.diff("a")
    project.refuses()
    project.apply("a")
    project.diff("check")
    project.apply()
    assert [project.read(name) for name in ("a", "b", "new")] == ["2\n", "1\n", "2\n"]

    project.box("echo 3 >a; rm new")
    assert project.apply().out == "modified   a\ndeleted    new\n"
    project.box("echo 4 >a")
    project.diff()
    project.box("echo 5 >a")
    hutch("rm", project.id)
    project.refuses()
    assert "+5" in project.diff().out
    project.apply()
    assert project.read("a") == "5\n"


def test_no_link_is_followed_and_modes_are_the_users(hutch):
    outside = hutch.plant("outside/a", "precious").parent
    project = Project(
        hutch,
        f"""
        mkdir swapped; echo x | tee swapped/a swapped/b file private tool hard; chmod 600 private
        chmod 640 tool; ln -s {outside} was-link; ln hard ../hard
        """,
    )
    project.start(
        """
        rm was-link swapped/b; mkdir was-link fresh; mkfifo fifo
        echo box | tee swapped/a swapped/new was-link/a file private hard fresh/new setuid
        chmod 6777 setuid; chmod 777 tool fresh
        """
    )
    project.host(f"mv swapped ../aside; ln -s {outside} swapped; ln -sf {outside}/a file")
    untouched = tree(outside)
    done = project.refuses("--merge", "--allow-runnable")
    assert [note.split()[2] for note in done.notes[:-1]] == ["file", "swapped/a", "swapped/new"]
    project.refuses("was-link/a")

    project.host("rm swapped file; mv ../aside swapped; echo x >file")
    hutch.wrapper = ["sh", "-c", 'umask 027; exec "$@"', "sh"]
    project.apply()
    assert tree(outside) == untouched
    assert (hutch.work / "hard").read_text() == "x\n"
    modes = {name: stat.S_IMODE(mode) for name, (mode, _) in project.tree().items()}
    assert "fifo" not in modes
    wanted = {"private": 0o600, "tool": 0o750, "setuid": 0o750, "fresh": 0o750, "file": 0o644}
    assert {name: modes[name] for name in wanted} == wanted
    assert modes["fresh/new"] == 0o640
    assert {path.lstat().st_uid for path in project.path.rglob("*")} == {hutch.identity.uid}


@pytest.mark.as_root
def test_root_leaves_another_users_project_to_that_user(hutch):
    project = Project(hutch, "echo x | tee file shared", git=True)
    project.host("chown -R 4321:4321 .; chown 4322:4323 shared")
    entries = (1, 6, -1), (2, 6, 77), (4, 4, -1), (16, 6, -1), (32, 0, -1)
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    os.setxattr(project.path / "shared", "system.posix_acl_access", acl)
    project.start(
        """
        mkdir -p new/deep; echo y | tee file shared new/deep/a; ln -s file link; git add -A
        git -c user.name=Box -c user.email=box@example.com commit -qm work
        """
    )
    assert "branch" in project.apply().out
    owners = {
        path.name: (path.lstat().st_uid, path.lstat().st_gid) for path in project.path.rglob("*")
    }
    assert owners.pop("shared") == (4322, 4323)
    assert set(owners.values()) == {(4321, 4321)}
    assert os.getxattr(project.path / "shared", "system.posix_acl_access") == acl


@pytest.mark.rootless
def test_a_directory_that_may_not_be_written_stops_everything(hutch):
    project = Project(hutch, "mkdir locked; echo x | tee a locked/b")
    project.start("echo y >a; rm locked/b")
    project.host("chmod 555 locked")
    assert "locked/b: Permission denied; nothing was applied" in project.refuses().err
    project.host("chmod 755 locked")
    project.apply()
    assert list(project.tree()) == ["a"]
