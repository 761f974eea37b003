"""A stand-in for the daemon sends archives that only a subverted guest would write."""

import contextlib
import json
import os
import tarfile

import hutch
import pytest
from support import refused, server

DIRECTORY = {"type": "directory", "mode": "0755", "modified_at": "99999-01-01T00:00:00.000Z"}


@contextlib.contextmanager
def serving(answer):
    def serve(client):
        body = answer(client.recv(65536).split()[1])
        head = b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %d\r\n\r\n" % len(body)
        client.sendall(head + body)

    with server(serve) as port:
        yield hutch.Daemon(f"http://127.0.0.1:{port}", "hutch_key")


def download(archive, destination):
    record = json.dumps({"id": "box", "out": "none", **DIRECTORY}).encode()
    with serving(lambda target: archive if b"/tree" in target else record) as daemon:
        hutch.Sandbox.connect("box", daemon=daemon).filesystem.download(".", destination)


def entry(name, kind=tarfile.REGTYPE, data=b"", **fields):
    member = tarfile.TarInfo(name)
    for field, value in {"type": kind, "size": len(data), **fields}.items():
        setattr(member, field, value)
    return member.tobuf(tarfile.GNU_FORMAT) + data + bytes(-len(data) % 512)


def test_links_and_special_files_reach_nothing_outside(tmp_path):
    outside, back = tmp_path / "outside", tmp_path / "back"
    outside.mkdir()
    (outside / "f").write_text("mine")
    entries = [
        entry("up", tarfile.SYMTYPE, linkname="../outside"),
        entry("up/f", data=b"theirs"),
        entry("soft", tarfile.SYMTYPE, linkname=str(outside / "f")),
        entry("soft", data=b"theirs", mode=0o6755, uid=1234),
        entry("hard", tarfile.LNKTYPE, linkname="../outside/f"),
        entry("device", tarfile.CHRTYPE),
        entry(".", tarfile.DIRTYPE, mode=0o777),
    ]
    download(b"".join(entries) + bytes(1024), back)
    assert (outside / "f").read_text() == "mine"
    assert sorted(os.listdir(back)) == ["soft", "up"]
    assert (back / "up/f").read_text() == (back / "soft").read_text() == "theirs"
    assert ((back / "soft").stat().st_mode & 0o7777, (back / "soft").stat().st_uid) == (
        0o755,
        os.geteuid(),
    )
    assert not back.stat().st_mode & 0o002


@pytest.mark.parametrize("name", ["../planted", "a/../../planted", "{}/planted", "a/" * 3000])
def test_a_name_that_leaves_is_refused(tmp_path, name):
    with refused(hutch.HutchError, "path_escapes"):
        download(entry(name.format(tmp_path)) + bytes(1024), tmp_path / "back")
    assert [path.name for path in tmp_path.rglob("*")] == ["back"]


def pax(**headers):
    member = tarfile.TarInfo("f")
    member.pax_headers = headers
    return member.tobuf(tarfile.PAX_FORMAT)


DAMAGED = {
    "no archive": b"text" * 500,
    "cut short": entry("f", data=bytes(5000))[:2000],
    "huge name": entry("x", tarfile.GNUTYPE_LONGNAME, b"n" * 200_000) + entry("f"),
    "negative size": entry("a", tarfile.DIRTYPE) + pax(size="-1536"),
    "sparse": pax(**{"GNU.sparse.map": "0,0", "GNU.sparse.size": str(1 << 40)}) + bytes(1024),
    "NUL in a name": pax(path="a\0b") + bytes(1024),
}


@pytest.mark.parametrize("case", DAMAGED)
def test_a_damaged_archive_is_an_error_and_leaves_no_file(tmp_path, case):
    with refused(hutch.HutchError, "bad_archive"):
        download(DAMAGED[case], tmp_path)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_another_kind_of_server_is_an_error():
    with serving(lambda _: b"<html>") as daemon, refused(hutch.DaemonError, "bad_answer"):
        hutch.Sandbox.list(daemon=daemon)
