"""An approval covers one exact request, expires, and gives no more than the policy could."""

import socket

import pytest

from harness import island as islands
from harness.approving import ask_about, start_fetch, state_of, waiting
from harness.grants import reaches
from harness.remote import manifest
from harness.settings import until

pytestmark = [pytest.mark.once, pytest.mark.one_tier]

CONNECTS_OFTEN = """
import socket
held = [socket.create_connection(("asked.test", 7)) for _ in range(40)]
def hear(connection):
    try:
        return connection.recv(9)
    except OSError:
        return b""
print([hear(each) for each in held].count(b"outside"))
"""


def greet(client: socket.socket) -> None:
    client.sendall(b"outside")


def denial_of(result):
    assert result["exit_code"] != 0
    (denial,) = result["denied"]
    return denial


@pytest.mark.every_tier
@pytest.mark.tier_smoke
@pytest.mark.slow_in_a_microvm
def test_each_connection_waits_for_its_own_answer(hutch, world):
    mock = world.http("asked.test")
    ask_about(hutch, mock)
    box = hutch.create()
    process, request = start_fetch(hutch, box, mock)
    assert (request["kind"], request["subject"], request["box"]) == (
        "host",
        "asked.test:80",
        box.id,
    )
    assert hutch("approvals", "--json").json == [request]
    shown = hutch("approvals", box.id).out
    assert request["id"] in shown and '"port": 80' in shown and mock.endpoint in shown
    assert mock.connections == 0
    hutch("approve", request["id"])
    assert box.result(process)["exit_code"] == 0
    hutch.refused("approve", request["id"], mentions="no longer waits")

    process, second = start_fetch(hutch, box, mock)
    hutch("reject", second["id"])
    denial = denial_of(box.result(process))
    assert (denial["reason"], denial["grant"]) == ("approval", "--allow asked.test")
    assert f"request {second['id']} was rejected" in denial["message"]
    hutch.refused("approve", second["id"], mentions="rejected")
    hutch.refused("approve", "0" * 12, mentions="no request")
    assert mock.connections == 1

    asked, answered = box.events("approval.asked"), box.events("approval.answered")
    assert [each["data"]["arguments"] for each in asked] == [request["arguments"]] * 2
    assert [each["data"]["answer"] for each in answered] == ["approved", "rejected"]
    assert {each["source"] for each in asked + answered} == {"host"}
    assert hutch("approvals", "--json").json == []
    assert len(hutch.api.items("/v1/approvals", all=True, limit=1)) == 2


def test_silence_denies_and_a_box_cannot_answer(hutch, world):
    mock = world.http("asked.test")
    ask_about(hutch, mock, more="approvals: {timeout: 200ms}")
    result = hutch("run", "--json", "curl", "-fsS", mock.url, code=None).json
    assert "nobody answered" in denial_of(result)["message"]
    (request,) = hutch("approvals", "--all", "--json").json
    assert request["state"] == "expired"
    hutch.refused("approve", request["id"], mentions="expired")

    ask_about(hutch, mock)
    box = hutch.create()
    process, request = start_fetch(hutch, box, mock)
    box.fails(f"curl -f -d {{}} http://hutch.internal/v1/approvals/{request['id']}/approve")
    box.fails("curl -f http://hutch.internal/v1/approvals")
    assert (state_of(hutch, request), mock.connections) == ("waiting", 0)

    # The owner's own rule ends the wait.
    hutch("allow", box.id, mock.pin)
    assert box.result(process)["exit_code"] == 0
    until("it is withdrawn", lambda: state_of(hutch, request) == "withdrawn")


def test_an_answer_for_the_session_is_exact_and_can_be_taken_back(hutch, world):
    mock, other = world.http("asked.test"), world.http("asked.test", port=8080)
    ask_about(hutch, mock, other)
    box, sibling, stranger = (hutch.create("--session", name) for name in "aab")
    processes = [each.start(f"curl -fsS {mock.url}") for each in (box, sibling)]
    first, _ = waiting(hutch, 2)
    assert hutch("approve", first["id"], "--for-session", "--json").json["holds_until"]
    for each, process in zip((box, sibling), processes, strict=True):
        assert each.result(process)["exit_code"] == 0
    hutch.crash()
    hutch("ls")
    assert reaches(sibling, mock)

    def must_ask(asker, place):
        process, request = start_fetch(hutch, asker, place)
        hutch.api.post(f"/v1/approvals/{request['id']}/reject")
        assert denial_of(asker.result(process))["reason"] == "approval"

    must_ask(box, other)
    must_ask(stranger, mock)
    assert hutch("reject", first["id"], "--json").json["state"] == "revoked"
    must_ask(box, mock)

    ask_about(hutch, mock, other, more="approvals: {remember: 1ms}")
    process, request = start_fetch(hutch, box, mock)
    hutch("approve", request["id"], "--for-session")
    assert box.result(process)["exit_code"] == 0
    must_ask(box, mock)


def test_rules_and_secrets_beneath_the_ask_still_apply(hutch, world):
    mock = world.https("asked.test")
    ask_about(hutch, mock, members="methods: [GET]")
    hutch.env["TOKEN"] = "the-real-token"
    box = hutch.create("--secret", "TOKEN@asked.test:443")
    process, request = start_fetch(hutch, box, mock, '-H "Authorization: Bearer $TOKEN"')
    assert request["arguments"]["secrets"] == ["TOKEN"]
    assert "GET" in request["arguments"]["rules"][0]
    hutch("approve", request["id"], "--for-session")
    assert box.result(process)["exit_code"] == 0
    assert denial_of(box.exec(f"curl -fsS -d x {mock.url}"))["reason"] == "request"
    assert [each.headers["Authorization"] for each in mock.requests] == ["Bearer the-real-token"]


@pytest.mark.as_root
def test_nothing_is_resolved_before_and_no_ceiling_or_private_address_is_passed(hutch):
    def with_ceiling(network):
        profile = "{network: {ask: ['*.far.test:7', '*.other.test:7']}}"
        manifest(hutch, f"profiles: {{default: {profile}}}\nceiling: {{network: {network}}}")

    def start(name):
        return box.start(f"head -c7 </dev/tcp/{name}/7 | grep outside"), waiting(hutch)[0]

    with islands.strand(hutch) as island:
        server = island.serve(island.far, 7, greet)
        island.dns.names = {"a.far.test": [islands.PUBLIC], "inner.far.test": [islands.PRIVATE]}
        with_ceiling("{allow: ['*.far.test:7']}")
        box = hutch.create()
        process, request = start("a.far.test")
        assert request["arguments"] == {"host": "a.far.test", "port": 7}
        assert island.dns.asked == []
        hutch("approve", request["id"])
        assert box.result(process)["exit_code"] == 0

        process, request = start("inner.far.test")
        hutch("approve", request["id"])
        assert denial_of(box.result(process))["reason"] == "private"
        assert "ceiling" in denial_of(box.exec("head -c7 </dev/tcp/a.other.test/7"))["message"]

        process, request = start("a.far.test")
        with_ceiling("{allow: [{host: '*.far.test', port: 7, methods: [GET]}]}")
        hutch.refused("approve", request["id"], mentions="ceiling")
        assert "ceiling" in denial_of(box.result(process))["message"]
        assert (state_of(hutch, request), server.connections) == ("refused", 1)

        with_ceiling("{ask: ['*.far.test:7']}")
        process, request = start("a.far.test")
        hutch("approve", request["id"])
        assert box.result(process)["exit_code"] == 0
        assert {name for name, _ in island.dns.asked} == {"a.far.test", "inner.far.test"}


def test_a_box_can_have_only_so_many_waiting(hutch, world):
    mock = world.tcp("asked.test", 7, greet)
    ask_about(hutch, mock)
    box = hutch.create()
    process = box.start(["python3", "-c", CONNECTS_OFTEN])
    until("the rest are denied", lambda: box.events("network.denied"))
    hutch("approve", waiting(hutch, 32)[0]["id"], "--for-session")
    assert "32 requests" in box.result(process)["denied"][0]["message"]
    assert 32 <= mock.connections < 40
    assert box.python(CONNECTS_OFTEN) == "40\n"


def test_a_request_ends_with_its_program_its_box_or_its_daemon(hutch, world):
    mock = world.http("asked.test")
    ask_about(hutch, mock)
    box = hutch.create()
    process, request = start_fetch(hutch, box, mock)
    hutch.api.call("DELETE", process)
    until("it is withdrawn", lambda: state_of(hutch, request) == "withdrawn")

    process, request = start_fetch(hutch, box, mock)
    hutch.crash()
    hutch.refused("approve", request["id"], mentions="lost")
    assert box.result(process)["exit_code"] != 0

    _, request = start_fetch(hutch, box, mock)
    hutch("rm", box.id)
    assert (state_of(hutch, request), mock.connections) == ("withdrawn", 0)
