import hashlib
import json

import pytest

from harness.api import Reply
from harness.box import FOREVER, Box
from harness.grants import reaches, rules_of
from harness.settings import SLOWDOWN, until
from harness.spec import find_operation

pytestmark = pytest.mark.once

PIN = "api.example:443=127.0.0.1:9"  # never dialled
HOLD_A_CONNECTION = """
import socket
connection = socket.create_connection(("echo.example", 7))
connection.sendall(b"x")
print(connection.recv(1), flush=True)
try:
    connection.recv(1)
except ConnectionError:
    pass
"""
LISTEN = """
import signal, socket, sys
server = socket.create_server(("127.0.0.1", int(sys.argv[1])))
print("listening", flush=True)
signal.pause()
"""
BAD_GRANTS = [
    {"allow": "api.example"},
    {"allow": [7]},
    {"allow": ["https://api.example/v1"]},
    {"allow": [{"host": "api.example", "prot": 443}]},
    {"allow": [PIN] * 1025},
    {"allow": [PIN], "alow": []},
    {"secrets": ["TOKEN"]},
    {"secrets": [None]},
    {"allow": [PIN], "secrets": ["NOT_STORED@api.example"]},
    {"allow": [PIN], "secret_values": {"UNBOUND": {"value": "v"}}},
    {"allow": [PIN], "secret_values": []},
    {"allow": [PIN], "upstream": {"proxy": "http://127.0.0.1:9"}},
    {"allow": [PIN], "upstream": {"https_proxy": 1}},
    {"allow": [PIN], "upstream": {"ca": "not a certificate"}},
    {"allow": [PIN], "mirrors": []},
    {"allow": ["@pip"]},
]


def echo(connection):
    while data := connection.recv(99):
        connection.sendall(data)


@pytest.mark.smoke
def test_allow_and_revoke_take_effect_before_they_return(hutch, world):
    site, other = world.http("site.example"), world.http("other.example")
    box = hutch.create()
    assert not reaches(box, site)
    hutch("allow", box.id, site.pin, other.pin)
    assert reaches(box, site)
    hutch("revoke", box.id, site.pin)
    assert not reaches(box, site)
    assert reaches(box, other)
    for _ in range(3):
        box.api.post(f"{box.url}/allow", {"allow": [site.pin]})
        assert reaches(box, site)
        box.api.post(f"{box.url}/revoke", {"allow": [site.pin]})
        assert not reaches(box, site)


def test_a_revoke_closes_the_connections_that_it_no_longer_allows(hutch, world):
    mock, other = world.tcp("echo.example", 7, echo), world.http("other.example")
    box = hutch.create("--allow", mock.pin, "--allow", other.pin)
    process = box.start(["python3", "-c", HOLD_A_CONNECTION])
    box.until_printed(process, b"b'x'")
    hutch("revoke", box.id, other.pin)
    assert box.events("network.closed") == []
    hutch("revoke", box.id, mock.pin)
    assert box.result(process)["exit_code"] == 0


def test_each_revision_is_hashed_recorded_and_kept_after_the_end(hutch, world):
    site = world.http("site.example", lambda request: request.reply("x" * 5000))
    box = hutch.create()
    empty = box.show()["network"]["revision"]
    network = box.api.post(f"{box.url}/allow", {"allow": [site.pin]})["network"]
    assert reaches(box, site)
    (change,) = box.api.items("/v1/events", box=box.id, type="policy.changed")
    assert change["data"] == {
        "revision": network["revision"],
        "previous": empty,
        "allowed": [site.pin],
        "revoked": [],
        "secrets": [],
    }
    assert box.events("network.connected")[0]["data"]["host"] == site.name

    box.api.post(f"{box.url}/end")
    assert box.events()[-1]["type"] == "box.ended"
    assert box.events("network.closed")
    hutch.stop_daemon()
    hutch.daemon()
    assert box.show()["network"]["bytes_down"] > 5000
    kept = box.api.get(f"{box.url}/policy")
    canonical = json.dumps(kept["policy"], sort_keys=True, separators=(",", ":"))
    assert kept["revision"] == network["revision"] == hashlib.sha256(canonical.encode()).hexdigest()
    assert box.api.refused("POST", f"{box.url}/allow", {"allow": [PIN]}) == (410, "box_ended")


def test_changes_made_at_once_are_all_kept(box):
    pins = [f"h{n}.example:443=127.0.0.1:9" for n in range(12)]
    box.api.post(f"{box.url}/allow", {"allow": pins[:6]})
    calls = [("revoke" if n < 6 else "allow", pin) for n, pin in enumerate(pins)]
    clients = [box.api.send("POST", f"{box.url}/{verb}", {"allow": [pin]}) for verb, pin in calls]
    for client in clients:
        with Reply(client, find_operation("POST", f"{box.url}/allow")) as reply:
            assert reply.status == 200, reply.body()
    assert sorted(rules_of(box)) == sorted(pins[6:])
    changes = [event["data"] for event in box.events("policy.changed")]
    assert [c["previous"] for c in changes[1:]] == [c["revision"] for c in changes[:-1]]


def test_a_change_is_all_or_nothing(hutch, world):
    site, local = world.http("site.example"), world.http("localhost")
    forward = f"{{host: localhost, port: {local.port}, private: true}}"
    box = hutch.create("--allow", PIN)
    listener = box.start(["python3", "-c", LISTEN, str(local.port)])
    box.until_printed(listener, b"listening")
    before = box.show()["network"]
    hutch.refused("allow", box.id, site.pin, forward, mentions=str(local.port))
    hutch.refused("revoke", box.id, PIN, "never.example", mentions="never.example")
    assert box.show()["network"] == before
    assert not reaches(box, site)

    box.api.call("DELETE", listener)
    hutch("allow", box.id, site.pin, forward)
    assert reaches(box, site)
    box.ok(f"curl -fsS http://localhost:{local.port}/")


def test_a_bad_request_is_refused_with_the_fix_and_changes_nothing(hutch, box):
    refused = box.api.refused
    for body in BAD_GRANTS:
        for route in "/v1/boxes", f"{box.url}/allow":
            assert 400 <= refused("POST", route, body)[0] < 500, (route, str(body)[:99])
    for body in {}, {"allow": []}, {"allow": [7]}, {"secrets": ["TOKEN"]}, {"mirrors": {}}:
        assert 400 <= refused("POST", f"{box.url}/revoke", body)[0] < 500, body
    assert refused("POST", f"{box.url}/allow", {})[0] == 400
    for policy in "version: 1", {}, {"text": 1}, {"text": "version: 1\0"}, {"path": "/etc/passwd"}:
        assert refused("POST", "/v1/boxes", {"policy": policy})[0] == 400, policy
    assert hutch.boxes("--all") == [box.id]
    assert rules_of(box) == box.events("policy.changed") == []


def test_the_manifest_is_read_anew_and_is_the_ceiling(hutch, box):
    manifest = hutch.home / "manifest.yaml"
    manifest.write_text(
        "version: 1\nceiling:\n  limits: {memory: 1G, ttl: 2h}\n  network: {allow: [a.example]}\n"
    )
    assert box.api.refused("POST", f"{box.url}/allow", {"allow": ["b.example"]})[0] == 403
    assert box.api.refused("POST", "/v1/boxes", {"allow": ["b.example"]})[0] == 403
    assert box.api.refused("POST", f"{box.url}/renew", {"ttl": "3h"})[0] == 403
    box.api.post(f"{box.url}/renew", {"ttl": "2h"})
    box.api.post(f"{box.url}/allow", {"allow": ["a.example"]})

    manifest.write_text("version: 1\nceiling:\n  root: flase\n")
    for route in "/v1/boxes", f"{box.url}/allow":
        with box.api.open("POST", route, {"allow": ["a.example"]}) as reply:
            assert "manifest.yaml:3:9: " in reply.body()["error"]["message"]
    box.api.post(f"{box.url}/revoke", {"allow": ["a.example"]})
    manifest.unlink()
    box.api.post(f"{box.url}/allow", {"allow": ["b.example"]})


def test_a_request_cannot_swap_a_source_that_the_ceiling_fixes(hutch, api):
    secrets = {
        "LOW": {"hosts": ["api.example"], "from": {"store": "LOW"}},
        "OWN": {"hosts": ["api.example"], "from": {"env": "OWN"}},
    }
    profile = {"network": {"allow": [PIN]}, "secrets": secrets}
    manifest = {"version": 1, "ceiling": profile, "profiles": {"default": profile}}
    (hutch.home / "manifest.yaml").write_text(json.dumps(manifest))
    for name in "LOW", "OWN", "HIGH":
        api.call("PUT", f"/v1/secrets/{name}", {"value": f"the value of {name}"})
    box = Box(api, api.post("/v1/boxes", {})["id"])
    high, mine = {"store": "HIGH"}, {"value": "mine"}
    for route in "/v1/boxes", f"{box.url}/allow":
        for values in {"LOW": high}, {"OWN": high}, {"LOW": mine}:
            assert api.refused("POST", route, {"secret_values": values})[0] == 403, values
        for values in {"LOW": {"store": "LOW"}}, {"OWN": {"store": "OWN"}}, {"OWN": mine}:
            api.post(route, {"secret_values": values})


def test_a_variable_that_the_box_was_made_with_cannot_become_a_secret(hutch):
    env = {"TOKEN": "already-in-the-box", "OTHER": "still-outside"}
    box = hutch.create("-e", f"TOKEN={env['TOKEN']}", "--allow", PIN)
    done = hutch("allow", box.id, "--secret", "TOKEN@api.example", env=env, code=125)
    done.assert_refusal("TOKEN is both")
    hutch("allow", box.id, "--secret", "OTHER@api.example", env=env)
    assert [secret["name"] for secret in box.show()["network"]["secrets"]] == ["OTHER"]


def test_the_largest_grants_reach_the_gate(api, world):
    awkward = "\x01"  # six bytes in JSON
    api.call("PUT", "/v1/secrets/BIG", {"value": awkward * 16384})
    names = [f"S{n}" for n in range(64)]
    request = {
        "allow": [PIN],
        "secrets": [f"{name}@api.example" for name in names],
        "secret_values": {name: {"store": "BIG"} for name in names},
        "upstream": {"ca": awkward * 500_000 + "\n" + world.authority.file.read_text()},
    }
    gate = api.get("/v1/daemon")["gate_pid"]
    assert len(api.post("/v1/boxes", request)["network"]["secrets"]) == 64
    assert gate in (api.get("/v1/daemon")["gate_pid"], None)


@pytest.mark.parametrize("pids", [4, 1024])
def test_a_new_box_is_furnished_within_any_limit_on_processes(hutch, world, pids):
    site = world.https("site.example")
    box = hutch.create("--allow", site.rule("methods: [GET]"), "--pids", str(pids))
    assert not [text for text in box.show()["warnings"] if "gate" in text]
    assert box.events("limit.hit") == []
    box.ok(["test", "-s", "/home/user/.pki/nssdb/cert9.db"])
    fetch_site = f"from urllib.request import urlopen; print(urlopen('{site.url}').read())"
    bare = [] if hutch.pods else ["env", "-i"]  # in a pod, only variables lead to the bundle
    assert "hello from" in box.ok([*bare, "/usr/bin/python3", "-c", fetch_site])


def test_a_profile_shapes_the_box_and_its_warnings_are_passed_on(api):
    text = "version: 1\nprofiles:\n  small:\n    limits: {pids: 99}\n"
    shown = api.post("/v1/boxes", {"policy": {"text": text}, "limits": {"ttl": 60}})
    assert (shown["profile"], shown["limits"]["pids"], shown["limits"]["ttl"]) == ("small", 99, 60)
    assert shown["enforced"]["gate"].startswith("seccomp")
    box = Box(api, shown["id"])
    warnings = api.post(f"{box.url}/allow", {"allow": ["@public"]})["warnings"]
    (added,) = set(warnings) - set(shown["warnings"])
    assert "@public" in added
    assert api.post(f"{box.url}/revoke", {"allow": ["@public"]})["warnings"] == shown["warnings"]


def test_a_warning_goes_with_its_rule_and_comes_back_with_it(hutch):
    box = hutch.create("--allow", "@public")
    assert "@public" in hutch("inspect", box.id).out
    hutch("revoke", box.id, "@public")
    assert "@public" not in hutch("inspect", box.id).out
    hutch.crash()
    assert "@public" not in hutch("inspect", box.id).out
    assert "warning: " in hutch("allow", box.id, "@public").err
    assert hutch("allow", box.id, PIN).err == ""


def test_nothing_in_a_command_or_in_the_box_widens_access(hutch, world):
    site, other = world.http("site.example"), world.http("other.example")
    policy = f'version: 1\nprofiles:\n  default:\n    network: {{allow: ["{other.pin}"]}}\n'
    names = ["hutch.yaml", "manifest.yaml", "policy.yaml", ".hutch/policy.yaml"]
    for name in names:
        hutch.plant(name, policy)
    box = hutch.create("--allow", site.pin, "-e", f"HUTCH_ALLOW={other.pin}")
    for name in names:
        box.write(name, policy.encode())
    for extra in {"allow": [other.pin]}, {"policy": {"text": policy}}, {"profile": "default"}:
        assert box.api.refused("POST", f"{box.url}/exec", {"command": "true", **extra})[0] == 400
    hutch.refused("exec", box.id, "--allow", other.pin, "--", "true", mentions="--allow")
    body = json.dumps({"allow": [other.pin]})
    box.fails(["curl", "-fsS", "-d", body, f"http://hutch.internal{box.url}/allow"])
    assert rules_of(box) == [site.pin]
    assert reaches(box, site)
    assert not reaches(box, other)


def test_denials_reach_the_result_however_the_command_ends(api):
    box = Box(api, api.post("/v1/boxes", {"keep_out": True})["id"])
    many = box.exec("for n in $(seq 40); do getent hosts h$n.example; done")
    assert len(many["denied"]) == 32
    assert box.exec("true")["denied"] == []
    slow, limit = f"getent hosts late.example; echo tried; {FOREVER}", 0.5 * SLOWDOWN
    late = until("it gets that far", lambda: (r := box.exec(slow, timeout=limit))["stdout"] and r)
    assert (late["reason"], [d["host"] for d in late["denied"]]) == ("timeout", ["late.example"])
    processes = {}
    for name in "killed.example", "ended.example":
        processes[name] = box.start(f"getent hosts {name}; echo tried; {FOREVER}")
        box.until_printed(processes[name], b"tried")
    api.call("DELETE", processes["killed.example"])
    api.post(f"{box.url}/end")
    for name, process in processes.items():
        assert [d["grant"] for d in box.result(process)["denied"]] == [f"--allow {name}"]


def test_the_doors_variables_lie_under_the_callers_own(hutch, world):
    site = world.https("site.example")
    box = hutch.create("-e", "NODE_EXTRA_CA_CERTS=mine")
    box.ok("export KEPT=1", shell="main")
    plain = set(box.ok("env").splitlines())
    hutch("allow", box.id, site.pin)
    added = set(box.ok("env").splitlines()) - plain
    name, value = sorted(added)[0].split("=", 1)
    assert box.ok("printenv NODE_EXTRA_CA_CERTS") == "mine\n"
    assert box.ok(f"printenv {name}", env={name: "own"}) == "own\n"
    assert box.ok(f"printenv KEPT {name}; export {name}=own", shell="main") == f"1\n{value}\n"
    assert box.ok(f"printenv {name}", shell="main") == "own\n"
    hutch.crash()
    hutch.daemon()
    assert box.ok(f"printenv {name} NODE_EXTRA_CA_CERTS") == f"{value}\nmine\n"
