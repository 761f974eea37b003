"""Being on this machine proves nothing: TCP needs a key, which sees its own principal's things."""

import json
import socket
from collections import defaultdict

import pytest

from harness import formats, spec
from harness.box import Box
from harness.remote import Remote, fetch, manifest, remote
from harness.settings import until

pytestmark = [pytest.mark.one_tier, pytest.mark.once]


@pytest.fixture
def alice(hutch):
    manifest(hutch)
    return remote(hutch, "--principal", "alice")


@pytest.fixture
def bob(hutch, alice):
    return remote(hutch, "--principal", "bob")


def operations():
    for path, item in spec.document()["paths"].items():
        for method in set(item) & set(spec.METHODS):
            yield method.upper(), path


def filled(path, box="0123456789ab"):
    values = {"id": box, "process": 1, "port": 80, "baseline": "0" * 32}
    return path.format_map(defaultdict(lambda: "x", values))


def test_no_route_answers_without_a_good_key(hutch, alice):
    box = alice.create()
    for key in "", "hutch_" + "0" * 40, alice.key[:-1], alice.key.removeprefix("hutch_"):
        stranger = Remote(hutch, alice.url, key)
        for method, path in operations():
            # An approval's answer shows the webhook's token in place of a key.
            code = "bad_token" if path.endswith("/answer") else "bad_key"
            assert stranger.refused(method, filled(path, box.id)) == (401, code), path
    assert box.ok("echo still") == "still\n"


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "evil.example"},
        {"Host": "localhost.evil.example"},
        {"Host": "192.0.2.1"},
        {"Host": ""},
        {"Origin": "http://evil.example"},
        {"Origin": "null"},
        {"Host": "localhost:1", "Origin": "http://localhost:2"},
        {"Host": "localhost:1", "Origin": "http://80-0123456789ab.localhost:1"},
    ],
)
def test_a_foreign_host_or_origin_is_refused_even_with_a_key(alice, headers):
    assert alice.refused("GET", "/v1/boxes", headers=headers) == (403, "foreign_site")
    own = {"Host": "127.0.0.1:9", "Origin": "http://127.0.0.1:9"}
    assert alice.items("/v1/boxes", headers=own) == []


def test_only_a_hash_is_stored_and_keys_outlive_the_daemon(hutch, alice):
    secret = remote(hutch, "--secret", "T@api.example", env={"T": "the-makers-value"})
    box = alice.create()
    hutch.crash()
    hutch.daemon()
    assert box.ok("echo back") == "back\n"
    stored = b"".join(p.read_bytes() for p in hutch.home.glob("state/state.db*"))
    stored += (hutch.home / "daemon.log").read_bytes() + hutch("key", "ls", "--json").raw
    stored += hutch("events", "--json").raw
    assert b"alice" in stored
    for text in alice.key[6:], secret.key[6:], "the-makers-value":
        assert text.encode() not in stored


def test_another_principals_things_do_not_exist(hutch, alice, bob):
    box = alice.create(name="web")
    owners = hutch.create("--name", "own")
    box.write("/workspace/private", b"alice's")
    snapshot = alice.post(f"{box.url}/snapshot", {"name": "ready"})
    hutch("snapshot", owners.id, "golden")
    assert snapshot["name"] == "alice~ready"

    for method, path in operations():
        body = {"outcome": "success"} if path.endswith("/outcome") else None
        for named in (box.id, "web", owners.id, "own") if "{id}" in path else ():
            assert bob.refused(method, filled(path, named), body) == (404, "no_such_box"), path
    assert bob.items("/v1/boxes", all=True) == bob.items("/v1/snapshots") == []
    assert bob.items("/v1/events") == []
    for named in box.id, "web":
        assert bob.refused("GET", "/v1/events", box=named) == (404, "no_such_box")
    mine = bob.create(name="web")
    for named in "ready", "alice~ready", snapshot["id"], "golden":
        assert bob.refused("GET", f"/v1/snapshots/{named}") == (404, "no_such_snapshot")
        assert bob.refused("DELETE", f"/v1/snapshots/{named}") == (404, "no_such_snapshot")
        assert bob.refused("POST", "/v1/boxes", {"image": named}) == (404, "no_such_image")
        assert bob.refused("POST", f"{mine.url}/rollback", {"snapshot": named})[0] == 404

    assert alice.get("/v1/boxes/web")["id"] == box.id
    assert alice.create(image="ready").read("/workspace/private") == b"alice's"
    assert {event["principal"] for event in alice.items("/v1/events")} == {"alice"}
    assert {box.id, mine.id} < set(hutch.boxes())


def test_a_keys_names_never_stand_in_for_the_owners(hutch, alice):
    box = alice.create(name="web")
    alice.post(f"{box.url}/snapshot", {"name": "tools"})
    hutch.refused("exec", "web", "--", "true", mentions="no box")
    hutch.refused("run", "--image", "tools", "--", "true", mentions="no image")
    assert hutch.create("--name", "web").id != box.id
    assert hutch("exec", box.id, "--", "echo", "by id").out == "by id\n"


def test_an_idempotency_key_is_the_principals_own(alice, bob):
    same = {"headers": {"Idempotency-Key": "k"}}
    first = alice.post("/v1/boxes", {}, **same)["id"]
    assert bob.post("/v1/boxes", {}, **same)["id"] != first
    assert alice.post("/v1/boxes", {}, **same)["id"] == first


def test_the_owners_routes_are_shut_to_a_key(hutch, alice):
    shut = ("secrets", "keys", "daemon", "drive", "listener")
    shut += ("tools", "audit", "webhook-secret")
    owners_key = remote(hutch)
    for method, path in operations():
        changes_images = path.startswith("/v1/images") and method != "GET"
        moves_archives = path.endswith(("/export", "/original"))
        moves_archives = moves_archives or (method, path) == ("POST", "/v1/snapshots")
        if path.split("/")[2] in shut or changes_images or moves_archives or "/steps/" in path:
            for api in alice, owners_key:
                assert api.refused(method, filled(path)) == (403, "forbidden"), path
    assert alice.items("/v1/images") == []


def test_revoking_cuts_off_streams_and_previews_at_once(hutch, alice):
    other = remote(hutch, "--principal", "alice")
    box = alice.create()
    box.start("python3 -m http.server 8000")
    url = alice.post(f"{box.url}/ports/8000")["url"]
    until("the preview answers", lambda: fetch(url).status == 200)
    with alice.open("GET", "/v1/events", follow=True) as events:
        next(events.lines())
        running = alice.send("POST", f"{box.url}/exec", {"command": "sleep 1000"})
        until("it runs", lambda: Box(other, box.id).count("sleep 1000") == 1)
        hutch("key", "revoke", box.show()["key"])
        with running:
            assert b" 401 " in running.recv(100)
        while events.socket.recv(1 << 16):
            pass
    assert alice.refused("GET", box.url) == (401, "bad_key")
    assert fetch(url).status == 401
    until("its command is killed", lambda: Box(other, box.id).count("sleep 1000") == 0)
    hutch("key", "revoke", other.key)
    assert hutch("key", "ls", "--json").json == []
    hutch.refused("key", "revoke", other.key, mentions="no such key")


def test_a_key_expires(hutch, alice):
    brief = remote(hutch, "--expires", "1s")
    until("it has expired", lambda: len(hutch("key", "ls", "--json").json) == 1)
    assert brief.refused("GET", "/v1/boxes") == (401, "bad_key")
    until("that is on record", lambda: hutch.api.items("/v1/events", type="key.expired"))


def test_a_key_has_so_many_boxes_forks_included(hutch, alice):
    few = remote(hutch, "--principal", "alice", "--max-boxes", "2")
    box = few.create()
    assert few.refused("POST", f"{box.url}/fork", {"count": 2}) == (429, "limit_reached")
    [child] = few.post(f"{box.url}/fork")["boxes"]
    assert few.refused("POST", "/v1/boxes", {}) == (429, "limit_reached")
    alice.create()
    few.call("DELETE", f"/v1/boxes/{child['id']}")
    few.create()


@pytest.mark.full
def test_one_principal_cannot_use_up_the_snapshots(alice, bob):
    box = alice.create()
    for _ in range(128):
        alice.post(f"{box.url}/snapshot")
    assert alice.refused("POST", f"{box.url}/snapshot") == (429, "limit_reached")
    bob.post(f"{bob.create().url}/snapshot")


def test_a_key_has_a_rate_that_others_do_not_share(hutch, alice):
    slow = remote(hutch, "--rate", "1")
    login = {"Authorization": f"Bearer {slow.key}"}
    refusal = until(
        "it is refused",
        lambda: (reply := fetch(f"{slow.url}/v1/boxes", **login)).status == 429 and reply,
    )
    assert json.loads(refusal.data)["error"]["code"] == "rate_limited"
    assert refusal.getheader("Retry-After") == "1"
    assert alice.items("/v1/boxes") == []
    assert hutch("ls", "--json", env=slow.env).json == []


def test_strangers_who_hold_connections_keep_nobody_out(alice):
    box = alice.create()
    idle = [alice.connect() for _ in range(600)]
    try:
        assert box.ok("echo served") == "served\n"
        assert idle[0].recv(1) == b""
    finally:
        for sock in idle:
            sock.close()


def test_a_client_that_goes_takes_its_command_along(alice):
    box = alice.create()
    with alice.send("POST", f"{box.url}/exec", {"command": "sleep 1000"}):
        until("it runs", lambda: box.count("sleep 1000") == 1)
    until("it is killed", lambda: box.count("sleep 1000") == 0)
    assert alice.refused("POST", f"{box.url}/exec", {"command": "x" * (2 << 20)})[0] == 413
    with alice.connect() as sock:
        sock.sendall(b"\x16\x03\x01 not HTTP\r\n\r\n")
        assert sock.recv(100).startswith(b"HTTP/1.1 400")
    assert box.ok("echo well") == "well\n"


def test_no_box_reaches_the_listener(hutch, world, alice):
    mock = world.http("other.example")
    pins = ["--allow", f"api.example:80=127.0.0.1:{alice.port}", "--allow", mock.pin]
    box = hutch.create(*pins)
    box.ok("curl -sf http://other.example/")
    for _ in range(2):
        result = box.exec(f"curl -sf -H 'Authorization: Bearer {alice.key}' api.example/v1/boxes")
        assert [denial["reason"] for denial in result["denied"]] == ["forbidden"]
        hutch.crash()
        hutch.daemon()


def test_the_state_of_a_hutch_without_keys_opens_whole(hutch):
    box = hutch.create("--name", "kept")
    box.write("/workspace/f", b"kept")
    hutch("snapshot", box.id, "before")
    formats.turn_back(hutch, 3)
    assert hutch("exec", "kept", "--", "cat", "f").out == "kept"
    manifest(hutch)
    assert remote(hutch).create(image="before").read("f") == b"kept"


def test_the_daemon_stays_while_a_key_can_be_used(hutch):
    hutch.env["HUTCH_IDLE"] = "100ms"
    variables = hutch("env", "daytona", "--json").json
    url = variables["DAYTONA_API_URL"].removesuffix("/daytona")
    pid = hutch.daemon()["pid"]
    assert hutch(
        "run", "--", "sleep", "0.5", env=Remote(hutch, url, variables["DAYTONA_API_KEY"]).env
    )
    assert hutch.daemon()["pid"] == pid
    hutch("key", "revoke", variables["DAYTONA_API_KEY"])

    def has_left():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", int(url.rpartition(":")[2]))) != 0

    until("it has left", has_left)
