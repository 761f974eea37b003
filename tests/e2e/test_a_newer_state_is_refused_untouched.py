import contextlib
import sqlite3

import pytest

from harness import projects, trees

pytestmark = pytest.mark.one_tier


def change_format(hutch, change):
    with (
        hutch.identity.acting(),
        contextlib.closing(sqlite3.connect(hutch.home / "state/state.db")) as database,
    ):
        (version,) = database.execute("PRAGMA user_version").fetchone()
        database.execute(f"PRAGMA user_version = {version + change}")


def everything_in(home):
    """With the times, so that a write of the same bytes shows too. The pool is huge, and sparse."""
    files = [path for path in home.rglob("*") if path.is_file() and path.name != "pool.img"]
    return projects.fingerprint(home), {path: trees.digest(path) for path in files}


@pytest.mark.parametrize("kept", ["little", "a snapshot"])
def test_nothing_in_its_home_changes(hutch, kept):
    hutch("drive", "put", hutch.plant("file", "kept"))
    if kept == "a snapshot":
        box = hutch.create()
        hutch("snapshot", box.id, "saved")
        hutch("rm", box.id)
    hutch.stop_daemon()
    change_format(hutch, +1)
    # A newer release may have no use for these.
    for name in "start.lock", "daemon.lock", "daemon.log":
        (hutch.home / name).unlink()
    before = everything_in(hutch.home)
    try:
        for words in ["ls"], ["run", "--", "true"], ["drive", "get", "file"], ["serve"]:
            hutch.refused(*words, mentions="newer hutch")
        assert "newer hutch" in hutch("doctor", code=125).err
        assert everything_in(hutch.home) == before
    finally:
        change_format(hutch, -1)
    assert hutch("drive", "get", "file").out == "kept"


@pytest.mark.once
def test_a_release_shows_its_format_to_older_ones_even_if_it_crashes_at_once(hutch):
    hutch.daemon()
    hutch.crash()
    path = hutch.home / "state/state.db"
    in_header = int.from_bytes(path.read_bytes()[60:64], "big")
    with hutch.identity.acting(), contextlib.closing(sqlite3.connect(path)) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (in_header,)
