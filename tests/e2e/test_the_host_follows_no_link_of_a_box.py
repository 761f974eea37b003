import os

import pytest

from harness import trees


@pytest.fixture
def victim(hutch):
    """A host directory that the caller could change, and that must come through unchanged."""
    directory = hutch.plant("victim/precious", "planted").parent
    before = trees.describe(directory)
    yield directory
    assert trees.describe(directory) == before


def test_file_calls_resolve_links_inside_the_box(box, victim):
    box.ok(f"ln -s {victim} dir; ln -s {victim}/precious file; echo mine >real; ln -s real twin")
    refused, files = box.api.refused, f"{box.url}/files"
    assert box.read("twin") == b"mine\n"
    for path in "file", "dir/precious", f"../../../../..{victim}/precious":
        assert refused("GET", files, path=path) == (404, "not_found")
    assert refused("GET", f"{files}/tree", path="dir") == (404, "not_found")
    assert refused("DELETE", files, path="dir/precious") == (404, "not_found")
    with box.api.open("PUT", files, b"changed", path="file") as reply:
        reply.body()


def test_links_come_back_as_links_and_special_files_not_at_all(hutch, victim):
    box = hutch.create("--out", "by-out")
    box.ok(f"cd /out; ln -s {victim} dir; ln -s {victim}/precious file; mkfifo fifo")
    box.ok("cd /out; echo real >real; echo x >setuid; chmod 755 setuid; chmod ug+s setuid || true")
    hutch("cp", f"{box.id}:/out", "by-cp")
    hutch("rm", box.id)
    for name in "by-cp", "by-out":
        got = trees.describe(hutch.work / name)
        assert sorted(got) == ["dir", "file", "real", "setuid"]
        assert got["dir"] == ("lrwxrwxrwx", str(victim))
        assert got["file"] == ("lrwxrwxrwx", f"{victim}/precious")
        assert got["setuid"][0] == "-rwxr-xr-x"


def test_a_link_left_by_one_box_does_not_steer_the_next_ones_files(hutch, victim):
    links = f"ln -s {victim} /out/dir; ln -s {victim}/precious /out/file"
    hutch("run", "--out", "results", "-c", links)
    hutch("run", "--out", "results", "-c", "echo new >/out/file")
    assert not (hutch.work / "results/file").is_symlink()
    assert (hutch.work / "results/file").read_text() == "new\n"
    script = "mkdir /out/dir; echo changed >/out/dir/precious; touch /out/dir/new"
    hutch("run", "--out", "results", "-c", script)
    assert not (hutch.work / "results/dir").is_symlink()
    assert (hutch.work / "results/dir/precious").read_text() == "changed\n"


def test_out_that_cannot_be_written_is_kept_for_another_try(hutch):
    hutch.plant("results/f/in-the-way")
    script = "echo kept >/out/f"
    hutch.refused("run", "--name", "job", "--out", "results", "-c", script, mentions="hutch wait")
    hutch("wait", "job", "--out", "elsewhere")
    assert (hutch.work / "elsewhere/f").read_text() == "kept\n"


def test_cp_does_not_write_through_a_link_that_a_box_left(hutch, box, victim):
    box.ok(f"mkdir first; ln -s {victim}/precious first/file; echo new >file")
    hutch("cp", f"{box.id}:first", "results")
    assert (hutch.work / "results/file").is_symlink()
    hutch("cp", f"{box.id}:file", "results")
    assert (hutch.work / "results/file").read_text() == "new\n"


def test_a_fifo_stalls_nothing(hutch, box):
    box.ok("mkfifo fifo; echo real >real")
    assert box.api.refused("GET", f"{box.url}/files", path="fifo") == (400, "wrong_file_type")
    hutch.refused("cp", f"{box.id}:fifo", "got", mentions="fifo")
    assert trees.untar(box.api.get(f"{box.url}/files/tree", path=".")) == {"real": b"real\n"}
    os.mkfifo(hutch.work / "host-fifo")
    hutch.refused("cp", "host-fifo", f"{box.id}:got", mentions="host-fifo")
    hutch.refused("run", "--in", "host-fifo", "--", "true", mentions="host-fifo")


def test_clean_up_follows_no_link_and_is_stopped_by_no_mode_or_depth(hutch, box, victim):
    box.ok(f"ln -s {victim} dir; ln -s {victim} /tmp/dir; ln -s {victim} /out/dir; mkfifo fifo")
    box.ok("mkdir -p locked/in; touch locked/in/f; chmod 0 locked/in locked")
    box.python("import os\nfor _ in range(3000): os.mkdir('d'); os.chdir('d')")
    hutch("rm", box.id)
    assert hutch.box_remains() == []
