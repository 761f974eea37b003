"""Files and trees, the same on a local and on a remote daemon."""

import io
import os
import random

import hutch
import pytest
from support import MIB, refused


def test_files_travel_intact_under_any_name(box):
    files = box.filesystem
    data = random.Random(2).randbytes(3 * MIB)
    names = ["a b&c=d+%41#?", "line\nbreak", "é", os.fsdecode(b"\xff")]
    for name in names:
        assert files.write(f"odd/{name}", name).name == name
        assert files.read(f"/workspace/odd/{name}") == os.fsencode(name)
    assert [entry.name for entry in files.list("odd")] == names
    entry = files.write("big", io.BytesIO(data), mode=0o600)
    assert (entry.type, entry.size, entry.mode) == ("file", len(data), 0o600)
    assert files.read("big", max_bytes=len(data)) == data
    with refused(hutch.LimitError, "too_large"):
        files.read("big", max_bytes=len(data) - 1)
    assert files.write("empty", b"").size == 0


def test_files_are_described_moved_and_removed(box):
    files = box.filesystem
    files.mkdir("d/e", mode=0o700)
    box.exec("ln -s e d/link; cd d/e; touch $(seq 1200)")
    assert len(files.list("d/link")) == 1200
    assert files.stat("d/link").type == "directory"
    assert files.stat("d/link", follow=False).target == "e"
    assert files.stat("d").modified_at >= box.info().created_at
    files.move("d", "moved/d")
    assert files.exists("moved/d/e/7") and not files.exists("d")
    with pytest.raises(hutch.HutchError):
        files.remove("moved")
    files.remove("moved", recursive=True)
    assert not files.exists("moved")


def test_each_failure_has_its_class(box):
    files = box.filesystem
    with refused(hutch.NotFoundError, "not_found"):
        files.read("absent")
    with refused(hutch.InvalidRequestError, "wrong_file_type"):
        files.read("/tmp")
    with refused(hutch.ForbiddenError, "permission_denied"):
        files.write("/etc/planted", bytes(16 * MIB))
    for path in "", "a\0b", "a" * 70_000:
        with pytest.raises(hutch.InvalidRequestError):
            files.read(path)
    with pytest.raises(TypeError):
        files.write("text", io.StringIO("text"))


def test_a_tree_goes_in_and_comes_back(box, tmp_path):
    source, back = tmp_path / "source", tmp_path / "new/back"
    (source / "sub/empty").mkdir(parents=True)
    script = source / "sub" / ("n" * 200)
    script.write_text("echo hi")
    script.chmod(0o755)
    os.link(script, source / "twin")
    (source / "link").symlink_to("/etc")
    os.mkfifo(source / "fifo")
    box.filesystem.upload(source, "tree")
    assert box.exec("tree/twin && chmod u+s tree/twin").stdout == "hi\n"
    box.filesystem.download("tree", back)
    assert sorted(os.listdir(back)) == ["link", "sub", "twin"]
    assert (back / "sub" / script.name).read_text() == "echo hi"
    assert (back / "twin").stat().st_mode & 0o7777 == 0o755
    assert (back / "sub/empty").is_dir() and os.readlink(back / "link") == "/etc"
    box.filesystem.upload(script, "single")
    box.filesystem.download("single", tmp_path / "single")
    assert os.access(tmp_path / "single", os.X_OK)
    with refused(hutch.LimitError, "too_large"):
        box.filesystem.download("single", tmp_path / "single", max_bytes=1)
    assert (tmp_path / "single").read_text() == "echo hi"
    assert sorted(os.listdir(tmp_path)) == ["new", "single", "source"]


def test_a_link_from_one_download_does_not_lead_the_next_outside(box, tmp_path):
    outside, back = tmp_path / "outside", tmp_path / "back"
    outside.mkdir()
    box.exec(f"mkdir t; ln -s {outside} t/d; ln -s {outside}/f t/f")
    box.filesystem.download("t", back)
    box.exec("rm t/*; mkdir t/d; echo x >t/d/planted; echo x >t/f")
    box.filesystem.download("t", back)
    assert os.listdir(outside) == []
    assert (back / "d/planted").read_text() == (back / "f").read_text() == "x\n"


def test_a_watch_misses_nothing_from_its_start(box):
    box.filesystem.mkdir("watched/sub")
    with box.filesystem.watch("watched", recursive=True) as changes:
        box.exec("touch watched/sub/new")
        assert next(changes) == hutch.Change(type="created", name="sub/new")
    with box.filesystem.watch("watched", quiet_seconds=0) as changes:
        assert list(changes) == []
    with refused(hutch.NotFoundError, "not_found"), box.filesystem.watch("absent"):
        pass
