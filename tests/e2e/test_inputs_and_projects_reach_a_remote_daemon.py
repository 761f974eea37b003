"""With a key, --in and --project go by copy, and stay their principal's."""

import os

import pytest

from harness.remote import manifest, remote
from harness.settings import MIB

pytestmark = pytest.mark.once


@pytest.fixture
def alice(hutch):
    manifest(hutch)
    return remote(hutch, "--principal", "alice")


@pytest.mark.tier_smoke
def test_inputs_and_a_project_go_there_and_changes_come_back(hutch, alice):
    def cli(*args, **options):
        return hutch(*args, env=alice.env | {"HUTCH_HOME": str(hutch.work / "client")}, **options)

    data = os.urandom(2 * MIB)
    hutch.plant("data/deep/big", data)
    hutch.plant("tool", "#!/bin/sh\necho ran >>note\n", mode=0o755)
    hutch.plant("empty")
    note = hutch.plant("project/note", "first\n")
    script = "/in/tool; cat /in/data/deep/big /in/empty; ls /in >/out/names"
    inputs = "--in", "data", "--in", "tool", "--in", "empty"
    done = cli(
        "run", *inputs, "--project", "project", "--out", "out", "--name", "job", "-c", script
    )
    assert done.raw == data
    assert (hutch.work / "out/names").read_text() == "data\nempty\ntool\n"
    assert note.read_text() == "first\n"
    assert "+ran" in cli("diff", "job").out
    cli("apply", "job")
    assert note.read_text() == "first\nran\n"
    assert alice.items("/v1/projects") == alice.get("/v1/baselines")["ids"] == []


@pytest.mark.one_tier
def test_uploads_and_changes_are_one_principals(hutch, alice):
    bob = remote(hutch, "--principal", "bob")
    upload = "ab" * 16
    alice.call("PUT", f"/v1/baselines/{upload}/tree", b"alice's")
    mount = {"upload": upload, "target": "/in/f", "file_mode": 0o600}
    assert bob.refused("POST", "/v1/boxes", {"mounts": [mount]}) == (404, "no_project")
    assert bob.refused("PUT", f"/v1/baselines/{upload}/manifest", b"x") == (404, "no_project")
    bob.call("DELETE", f"/v1/baselines/{upload}")
    for target in "/etc/passwd", "/in", "/in/..", "/in/a/b":
        request = {"mounts": [mount | {"target": target}]}
        assert alice.refused("POST", "/v1/boxes", request) == (400, "invalid_request")
    assert alice.refused("POST", "/v1/boxes", {"mounts": [mount, mount]})[0] == 400
    with_grant = {"mounts": [mount, {"grant": "0" * 32, "target": "/in/g"}]}
    assert alice.refused("POST", "/v1/boxes", with_grant) == (403, "forbidden")
    assert alice.create(mounts=[mount]).read("/in/f") == b"alice's"

    hutch.plant("project/note")
    hutch("run", "--project", "project", "--name", "job", "-c", "echo x >note", env=alice.env)
    (kept,) = alice.items("/v1/projects")
    assert bob.items("/v1/projects") == bob.get("/v1/baselines")["ids"] == []
    assert bob.refused("POST", "/v1/boxes", {"project": kept["baseline"]}) == (404, "no_project")
    for named in "job", kept["box"]:
        for method, rest in ("GET", ""), ("DELETE", ""), ("GET", "/changes"):
            assert bob.refused(method, f"/v1/projects/{named}{rest}") == (404, "no_such_box")
        applied = {"digest": "0"}
        assert bob.refused("POST", f"/v1/projects/{named}/applied", applied)[0] == 404

    # Neither another key nor the caller's own daemon takes the client's baseline for a leftover.
    hutch("diff", env=bob.env)
    hutch("diff")
    assert "+x" in hutch("diff", "job", env=alice.env).out


@pytest.mark.one_tier
def test_a_key_has_only_so_many_uploads_waiting(hutch, alice):
    for number in range(128):
        alice.call("PUT", f"/v1/baselines/{number:032x}/tree", b"x")
    one_more = f"/v1/baselines/{'f' * 32}/tree"
    assert alice.refused("PUT", one_more, b"x") == (413, "too_large")
    alice.call("DELETE", f"/v1/baselines/{0:032x}")
    alice.call("PUT", one_more, b"x")


@pytest.mark.full
@pytest.mark.one_tier
def test_manifests_count_against_what_a_key_may_have_waiting(hutch, alice):
    for number in range(16):
        alice.call("PUT", f"/v1/baselines/{number:032x}/tree", b"x")
        alice.call("PUT", f"/v1/baselines/{number:032x}/manifest", bytes(128 * MIB - 1))
    one_more = f"/v1/baselines/{'f' * 32}/tree"
    assert alice.refused("PUT", one_more, b"x") == (413, "too_large")
    alice.call("DELETE", f"/v1/baselines/{0:032x}")
    alice.call("PUT", one_more, b"x")
