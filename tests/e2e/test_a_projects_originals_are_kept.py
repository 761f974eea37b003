"""The old side of the dashboard's diff."""

import base64

import pytest

pytestmark = pytest.mark.one_tier


@pytest.mark.rootless
def test_for_an_ordinary_user(hutch):
    hutch.plant("project/notes.txt", "old\n")
    box = hutch.create("--project", "project")
    assert hutch.api.get(f"/v1/projects/{box.id}/original", path="notes.txt")["size"] == 4


@pytest.mark.once
def test_they_are_as_the_box_got_them_and_never_what_was_hidden(hutch):
    hutch.plant("project/notes.txt", "old\n")
    hutch.plant("project/bin/run", "#!/bin/sh\n", mode=0o755)
    hutch.plant("project/empty")
    hutch.plant("project/large", b"x" * (2**20 + 1))
    hutch.plant("project/.env", "TOKEN=real\n")
    (hutch.work / "project/link").symlink_to("notes.txt")
    hutch.create("--project", "project")  # the next baseline shares its contents
    box = hutch.create("--project", "project")
    box.ok("echo new > notes.txt; echo new > added")
    hutch.plant("project/notes.txt", "edited on the host\n")
    route = f"/v1/projects/{box.id}/original"

    def original(path):
        found = hutch.api.get(route, path=path)
        content = found["base64"] and base64.b64decode(found["base64"]).decode()
        return found["kind"], found["size"], content

    assert original("notes.txt") == ("file", 4, "old\n")
    assert original("bin/run") == ("executable", 10, "#!/bin/sh\n")
    assert original("link") == ("link", 9, "notes.txt")
    assert original("empty") == ("file", 0, "")
    assert original("large") == ("file", 2**20 + 1, None)
    for path in "added", ".env", "bin", "../record", "/etc/passwd":
        assert original(path) == ("absent", 0, None)
    assert hutch.api.refused("GET", route) == (400, "invalid_request")

    hutch("rm", box.id)
    assert original("notes.txt") == ("file", 4, "old\n")
    for pack in hutch.home.glob("client/projects/*/pack-*"):
        pack.write_bytes(b"?" * pack.stat().st_size)
    assert hutch.api.refused("GET", route, path="notes.txt")[0] == 500
    for index in hutch.home.glob("client/projects/*/contents"):
        index.unlink()
    assert hutch.api.refused("GET", route, path="notes.txt")[0] == 404
