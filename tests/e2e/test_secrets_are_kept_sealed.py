import contextlib
import json
import resource
import sqlite3

import pytest

from harness import host
from harness.box import Box
from harness.grants import assert_unreadable, files_holding, reaches, token_sent
from harness.settings import until

pytestmark = [pytest.mark.once, pytest.mark.one_tier]

FIRST, SECOND, THIRD = "first-4f1c9e27b6", "second-83d0a5c1", "third-77e2b9d04c"
PIN = "api.example:443=127.0.0.1:9"  # never dialled
BOUND = {"allow": [PIN], "secrets": ["TOKEN@api.example"]}


def with_value(value, **more):
    return BOUND | {"secret_values": {"TOKEN": {"value": value}}} | more


@contextlib.contextmanager
def stopped_database(hutch):
    hutch.stop_daemon()
    with contextlib.closing(sqlite3.connect(hutch.home / "state/state.db")) as database, database:
        yield database


def sealed(hutch):
    with stopped_database(hutch) as database:
        return dict(database.execute("SELECT name, bytes FROM sealed"))


def test_a_secret_is_added_replaced_and_withdrawn_on_a_running_box(hutch, world):
    site = world.https("api.example")
    box = hutch.create("--allow", site.pin)
    assert box.ok('printf %s "$TOKEN"', shell="main") == ""
    hutch("allow", box.id, "--secret", "TOKEN@api.example", env={"TOKEN": FIRST})
    assert token_sent(box, site) == FIRST
    (secret,) = box.show()["network"]["secrets"]
    assert (secret["hosts"], secret["source"]) == (["api.example:443"], "env")
    for where in {}, {"shell": "main"}:
        assert box.ok('printf %s "$TOKEN"', **where) == secret["placeholder"]

    box.api.post(f"{box.url}/allow", {"secret_values": {"TOKEN": {"value": SECOND}}})
    assert token_sent(box, site) == SECOND
    hutch("revoke", box.id, "--secret", "TOKEN")
    box.ok(["curl", "-fsS", "-H", f"Authorization: Bearer {secret['placeholder']}", site.url, "-k"])
    assert site.requests[-1].headers["Authorization"] == f"Bearer {secret['placeholder']}"
    assert box.ok('printf %s "$TOKEN"') == ""
    assert [e["data"]["secrets"] for e in box.events("policy.changed")] == [["TOKEN"]] * 3
    assert_unreadable(hutch, FIRST, SECOND)


def test_boxes_follow_the_store_before_a_change_to_it_returns(hutch, world):
    site = world.https("api.example")
    hutch("secret", "set", "TOKEN", stdin=FIRST.encode())
    options = "--allow", site.pin, "--secret", "TOKEN@api.example"
    boxes = [hutch.create(*options), hutch.create(*options)]
    own = Box(hutch.api, hutch("create", *options, env={"TOKEN": THIRD}).out.strip())
    assert [token_sent(box, site) for box in boxes] == [FIRST, FIRST]
    hutch("secret", "set", "TOKEN", stdin=SECOND.encode())
    assert [token_sent(box, site) for box in [*boxes, own]] == [SECOND, SECOND, THIRD]
    hutch("secret", "rm", "TOKEN")
    assert [token_sent(box, site) for box in [*boxes, own]] == [None, None, THIRD]
    hutch.refused("create", *options, mentions="hutch secret set TOKEN")
    hutch.api.call("PUT", "/v1/secrets/TOKEN", {"value": FIRST})
    assert token_sent(boxes[0], site) == FIRST
    assert_unreadable(hutch, FIRST, SECOND, THIRD)


def test_the_store_lists_names_and_refuses_bad_values_without_quoting_them(hutch, api):
    for name in "b", "a", "C_1":
        api.call("PUT", f"/v1/secrets/{name}", {"value": FIRST})
    assert [secret["name"] for secret in api.items("/v1/secrets", limit=2)] == ["C_1", "a", "b"]
    assert api.refused("GET", "/v1/secrets/a")[0] == 405
    assert api.refused("DELETE", "/v1/secrets/z") == (404, "no_such_secret")
    for name in "a%2Fb", "..", "a%00", "%FF", "x" * 129:
        assert api.refused("PUT", f"/v1/secrets/{name}", {"value": FIRST})[0] == 400, name

    values = ["", f"{FIRST}\0", FIRST.ljust(16385), 7, None, [FIRST]]
    calls = [("PUT", "/v1/secrets/a", {"value": value}) for value in values]
    calls += [("POST", "/v1/boxes", with_value(value)) for value in values]
    calls += [("PUT", "/v1/secrets/a", b) for b in ({FIRST: 1}, b'{"value" "%s"}' % FIRST.encode())]
    for method, route, body in calls:
        with api.open(method, route, body) as reply:
            assert reply.status == 400, str(body)[:99]
            assert FIRST not in json.dumps(reply.body())
    api.call("PUT", "/v1/secrets/a", {"value": FIRST.ljust(16384)})
    assert (hutch.home / "state/vault.key").stat().st_mode & 0o777 == 0o600
    assert_unreadable(hutch, FIRST)


def test_a_variable_cannot_carry_a_secrets_value_into_the_box(hutch, api):
    leaks = [
        {"env": {"COPY": f"Bearer {FIRST}"}},
        {"env": {"TOKEN": "another"}},
        {"main": {"argv": ["true"], "env": {"COPY": FIRST}}},
    ]
    for leak in leaks:
        assert api.refused("POST", "/v1/boxes", with_value(FIRST, **leak))[0] == 400, leak
    box = Box(api, api.post("/v1/boxes", with_value(FIRST, env={"COPY": SECOND}))["id"])
    assert api.refused("POST", f"{box.url}/exec", {"argv": ["true"], "env": {"A": FIRST}})[0] == 400
    assert FIRST not in box.ok("env", env={"A": THIRD})
    assert_unreadable(hutch, FIRST)


def test_a_repeated_create_matches_whatever_its_secrets_are(hutch, api):
    def request(value):
        mirror = {"url": "https://mirror.example/simple/", "credential": "bearer", "secret": value}
        body = with_value(value, mirrors={"pip": {"urls": [mirror]}}, allow=[PIN, "@pip"])
        return body | {"upstream": {"https_proxy": f"http://user:{value}@127.0.0.1:9"}}

    key = {"headers": {"Idempotency-Key": "k"}}
    made = api.post("/v1/boxes", request(FIRST), **key)
    assert sorted(s["source"] for s in made["network"]["secrets"]) == ["env", "mirror"]
    assert api.post("/v1/boxes", request(SECOND), **key)["id"] == made["id"]
    assert api.refused("POST", "/v1/boxes", request(FIRST) | {"allow": [PIN]}, **key)[0] == 409
    assert FIRST not in Box(api, made["id"]).ok("env; cat /etc/pip.conf ~/.config/pip/* || :")
    assert_unreadable(hutch, FIRST, SECOND)


def test_what_was_sealed_for_a_box_is_wiped_when_it_ends(hutch, api):
    old = Box(api, api.post("/v1/boxes", with_value(FIRST))["id"])
    ciphertext = sealed(hutch)[f"box/{old.id}"]
    hutch.daemon()
    new = Box(api, api.post("/v1/boxes", with_value(SECOND))["id"])
    traces = ciphertext, f"box/{new.id}".encode()  # one in the database, and one in its log
    assert all(files_holding(hutch, trace) for trace in traces)
    for box in old, new:
        api.post(f"{box.url}/end")
    until("no file has them", lambda: not any(files_holding(hutch, trace) for trace in traces))
    assert files_holding(hutch, b"PRIVATE KEY") == []
    assert list(sealed(hutch)) == ["authority"]


def test_one_sealed_entry_cannot_pass_for_another(hutch, api):
    api.call("PUT", "/v1/secrets/OTHER", {"value": FIRST})
    with stopped_database(hutch) as database:
        database.execute("INSERT INTO sealed SELECT 'secret/TOKEN', 0, 0, bytes FROM sealed")
    hutch.daemon()
    assert api.refused("POST", "/v1/boxes", BOUND) == (500, "vault_locked")
    api.post("/v1/boxes", BOUND | {"secret_values": {"TOKEN": {"store": "OTHER"}}})


def test_a_lost_or_wrong_key_is_explained_and_destroys_nothing(hutch, world):
    site = world.https("api.example")
    hutch("secret", "set", "TOKEN", stdin=FIRST.encode())
    box = hutch.create("--allow", site.pin, "--secret", "TOKEN@api.example")
    key, aside = hutch.home / "state/vault.key", hutch.home / "state/aside"
    right, before = key.read_bytes(), sealed(hutch)

    def assert_locked():
        hutch("secret", "set", "NEW", stdin=b"new", code=125).assert_refusal("vault.key")
        hutch.refused("create", "--allow", site.pin, mentions="vault.key")
        hutch.refused("revoke", box.id, "--secret", "TOKEN", mentions="vault.key")
        assert any("vault.key" in warning for warning in box.show()["warnings"])
        assert hutch("run", "--", "echo", "works", env={"SSL_CERT_FILE": ""}).out == "works\n"
        assert sealed(hutch) == before

    key.rename(aside)
    assert_locked()
    assert not key.exists()
    aside.rename(key)
    key.write_bytes(bytes(32))
    assert_locked()
    key.write_bytes(right)
    hutch.daemon()
    assert token_sent(box, site) == FIRST
    assert reaches(box, site)


def test_the_daemon_dumps_no_core_even_to_a_pipe(hutch):
    """The kernel ignores a limit of 0 there, and heeds one of exactly 1."""
    limits = host.read(f"/proc/{hutch.daemon()['pid']}/limits")
    soft, hard = limits.partition("Max core file size")[2].split()[:2]
    assert soft == hard == ("1" if resource.getrlimit(resource.RLIMIT_CORE)[1] else "0")
