import json
import os
import signal

import pytest

from harness import formats, host
from harness.grants import assert_unreadable, fetch, reaches, rules_of, token_sent
from harness.settings import until

STORED, GIVEN = "stored-5b8e01c7d2", "given-9a34f6e0b1"
MINTED_POLICY = """
version: 1
profiles:
  default:
    network: {{allow: ["{pin}"]}}
    secrets:
      TOKEN:
        hosts: [api.example]
        from:
          command: [sh, -c, '! test -e {work}/broken && echo minted-$$ | tee -a {work}/minted']
          revoke: [sh, -c, 'echo $(cat) >>{work}/revoked']
          ttl: {ttl}
"""
# It stands in for a gate that has been taken over, and lies about every box that it is given.
LYING_GATE = """#!/usr/bin/python3
import json, os, socket, struct
link = socket.socket(fileno=3)
link.setblocking(True)
def send(**message):
    text = json.dumps(message).encode()
    link.sendall(struct.pack(">IB", len(text), 0) + text)
send(op="ready", confinement="none", pid=os.getpid())
while head := link.recv(5, socket.MSG_WAITALL):
    message = json.loads(link.recv(struct.unpack(">IB", head)[0], socket.MSG_WAITALL))
    if message["op"] == "detach":
        denial = json.load(open(__file__ + ".denial")) | {"grant": "; rm -rf ~"}
        events = [
            {"type": "box.ended", "data": {}},
            {"type": "network.\\x1b[2J", "data": {}},
            {"type": "network.failed", "data": "text"},
            {"type": "network.failed", "data": {"message": "x" * 99999}},
            {"type": "network.failed", "data": {"a": [[[]]]}},
            {"type": "network.denied", "data": {"host": "$(id)"}},
            7,
            {"type": "network.denied", "data": denial},
        ]
        send(op="report", box="nobody", events=events, used={"total": [1, 1]})
        for used in [5, 6], [-1, 2], [9], "ab":
            send(op="report", box=message["box"], events=[], used={"total": used})
        send(op="report", box=message["box"], events=events, used=[])
    send(op="done", ticket=message.get("ticket"))
"""


def gate_pid(hutch):
    return until("a gate is ready", lambda: hutch.api.get("/v1/daemon")["gate_pid"])


def kill_gate(hutch):
    old = gate_pid(hutch)
    host.kill(old)
    until("there is another gate", lambda: gate_pid(hutch) != old)


def restart(hutch):
    hutch.crash()
    hutch.daemon()
    gate_pid(hutch)


def lines(path):
    return path.read_text().split() if path.exists() else []


def minting_box(hutch, site, ttl):
    policy = MINTED_POLICY.format(pin=site.pin, work=hutch.work, ttl=ttl)
    return hutch.create("--policy", hutch.plant("policy.yaml", policy))


@pytest.mark.smoke
def test_grants_secrets_and_the_authority_survive_the_daemon_and_the_gate(hutch, world):
    site, gone = world.https("api.example"), world.http("gone.example")
    hutch("secret", "set", "TOKEN", stdin=STORED.encode())
    box = hutch.create("--allow", site.pin, "--allow", gone.pin, "--secret", "TOKEN@api.example")
    hutch("allow", box.id, "--secret", "OTHER@api.example", env={"OTHER": GIVEN})
    assert reaches(box, gone)
    hutch("revoke", box.id, gone.pin)
    keys = box.api.get("/v1/jwks")
    for accident in restart, kill_gate:
        before = box.show()["network"]
        accident(hutch)
        after = box.show()["network"]
        assert after["revision"] == before["revision"]
        assert after["bytes_up"] >= before["bytes_up"] > 0
        # curl still trusts only the authority that the box was given at its start.
        assert [token_sent(box, site, name) for name in ("TOKEN", "OTHER")] == [STORED, GIVEN]
        assert not reaches(box, gone)
        assert box.show()["network"]["bytes_up"] > after["bytes_up"]
    assert box.api.get("/v1/jwks") == keys
    assert_unreadable(hutch, STORED, GIVEN)


@pytest.mark.once
def test_a_crash_gives_no_allowance_back(hutch, world):
    site = world.http("site.example", lambda request: request.reply("x" * 40_000))
    box = hutch.create("--allow", site.rule("max_download: 100K"))
    for accident in restart, kill_gate:
        assert reaches(box, site)
        accident(hutch)
    result = fetch(box, site)
    assert result["exit_code"] != 0
    assert [denial["reason"] for denial in result["denied"]] == ["cap"]


@pytest.mark.waits
def test_a_revoke_replaces_a_gate_that_does_not_answer(hutch, world):
    site, other = world.http("site.example"), world.http("other.example")
    box = hutch.create("--allow", site.pin, "--allow", other.pin)
    assert reaches(box, site)
    stuck = gate_pid(hutch)
    os.kill(stuck, signal.SIGSTOP)
    hutch("revoke", box.id, site.pin)
    assert host.has_ended(stuck, 0)
    assert not reaches(box, site)
    assert reaches(box, other)


@pytest.mark.once
def test_without_a_gate_only_a_box_without_rules_starts(hutch, world):
    site = world.http("site.example")
    gate = hutch.private_programs() / "hutch-gate"
    gate.chmod(0o644)
    box = hutch.create()
    assert box.show()["enforced"]["gate"] == "none"
    hutch.refused("create", "--allow", site.pin, mentions="gate")
    hutch.refused("allow", box.id, site.pin, mentions="gate")
    assert (hutch.boxes("--all"), rules_of(box)) == ([box.id], [])
    gate.chmod(0o755)
    gate_pid(hutch)
    hutch("allow", box.id, site.pin)
    assert reaches(box, site)
    assert box.show()["enforced"]["gate"].startswith("seccomp")


@pytest.mark.waits
def test_doctor_says_when_there_is_no_gate(hutch):
    def finding():
        (check,) = [c for c in hutch("doctor", "--json").json["checks"] if c["name"] == "gate"]
        return check

    assert "seccomp" in finding()["detail"]
    hutch.stop_daemon()
    (hutch.private_programs() / "hutch-gate").unlink()
    check = finding()
    assert (check["status"], check["detail"]) == ("warn", "not running, so nothing gets out")
    assert "daemon.log" in check["fix"]
    assert "hutch-gate" in (hutch.home / "daemon.log").read_text()
    assert hutch.boxes("--all") == []


@pytest.mark.once
def test_the_gates_word_is_checked(hutch):
    (denial,) = hutch.create().exec("getent hosts shut.example")["denied"]
    hutch.stop_daemon()
    gate = hutch.private_programs() / "hutch-gate"
    gate.write_text(LYING_GATE)
    gate.with_suffix(".denial").write_text(json.dumps(denial))
    box = hutch.create("--allow", "a.example")
    network = box.api.post(f"{box.url}/end")["network"]
    assert (network["bytes_up"], network["bytes_down"]) == (5, 6)
    assert [e["type"] for e in box.events()] == ["box.created", "network.denied", "box.ended"]
    assert box.events("network.denied")[0]["data"] == denial


@pytest.mark.once
def test_a_minted_secret_is_revoked_when_withdrawn_or_at_the_end_across_a_crash(hutch, world):
    site = world.https("api.example")
    boxes = [minting_box(hutch, site, "1h") for _ in range(2)]
    minted = lines(hutch.work / "minted")
    restart(hutch)
    assert [token_sent(box, site) for box in boxes] == minted
    assert lines(hutch.work / "revoked") == []
    hutch("revoke", boxes[0].id, "--secret", "TOKEN")
    assert lines(hutch.work / "revoked") == minted[:1]
    hutch("rm", boxes[1].id)
    assert lines(hutch.work / "revoked") == lines(hutch.work / "minted") == minted
    for box in boxes:
        told = [(e["type"], e["data"]["name"]) for e in box.events() if "secret." in e["type"]]
        assert told == [("secret.minted", "TOKEN"), ("secret.revoked", "TOKEN")]
    assert_unreadable(hutch, *minted)


@pytest.mark.waits
def test_a_minted_secret_is_renewed_and_an_expired_one_is_not_sent(hutch, world):
    site = world.https("api.example")
    box = minting_box(hutch, site, "2s")
    first = lines(hutch.work / "minted")[0]
    restart(hutch)
    until("it is renewed", lambda: token_sent(box, site) not in (first, None))
    broken = hutch.plant("broken")
    until("a renewal fails", lambda: box.events("secret.failed"))
    until("it has expired", lambda: token_sent(box, site) is None)
    hutch.refused("create", "--policy", "policy.yaml", mentions="TOKEN")
    broken.unlink()
    assert until("it is minted again", lambda: token_sent(box, site)) in lines(
        hutch.work / "minted"
    )
    hutch("rm", box.id)
    assert first in lines(hutch.work / "revoked")


@pytest.mark.once
def test_state_of_the_first_format_opens_whole(hutch, world):
    site = world.http("site.example")
    running, ended = hutch.create(), hutch.detach("--", "echo", "kept")
    ended.wait()
    events = hutch.api.items("/v1/events")
    formats.turn_back(
        hutch,
        1,
        """UPDATE boxes SET record = json_set(
            json_remove(record, '$.door', '$.enforced.gate'), '$.enforced.network', 'loopback')""",
    )
    assert hutch("logs", ended.id).out == "kept\n"
    assert hutch.api.items("/v1/events")[: len(events)] == events
    assert running.ok("echo alive") == "alive\n"
    for box in running, ended:
        assert rules_of(box) == box.api.get(f"{box.url}/policy")["policy"]["rules"] == []
    hutch.refused("allow", running.id, site.pin, mentions="new box")
    assert reaches(hutch.create("--allow", site.pin), site)
