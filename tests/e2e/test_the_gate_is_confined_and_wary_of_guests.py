"""Mostly the real gate on its own, with the test as both its daemon and its guests."""

import contextlib
import json
import os
import queue
import shutil
import signal
import socket
import struct
import subprocess

import pytest

from harness import host
from harness.bare_guest import HEADER, MAX_DATA, WINDOW, Channel, Field, Kind, Op, message
from harness.settings import DEADLINE, until

pytestmark = pytest.mark.one_tier

DENIAL_BURST = 500


def frame(kind, stream, payload=b"", lane=0):
    raw = payload if isinstance(payload, bytes) else message(payload)
    return HEADER.pack(kind, lane, stream, len(raw)) + raw + b"\xa5"


def connect(stream):
    return frame(Kind.OPEN, stream, [(Field.HOST, "ok.test"), (Field.PORT, 80)], Op.CONNECT)


def look_up(stream, name):
    return frame(Kind.OPEN, stream, [(Field.HOST, name)], Op.LOOKUP)


class Guest(Channel):
    def next_open(self):
        return self._opens.get(timeout=DEADLINE)


class Gate:
    def __init__(self, process, link, policy, cleanup):
        self.process = process
        self._link, self._source = link, cleanup.enter_context(link.makefile("rb"))
        self._policy, self._cleanup = policy, cleanup
        self.events = []

    def order(self, op, fds=(), **members):
        text = json.dumps({"op": op, **members}).encode()
        socket.send_fds(self._link, [struct.pack(">IB", len(text), len(fds)) + text], fds)

    def hear(self, op):
        """Its next message but for reports and knocks, which must be of this kind."""
        while True:
            size, _ = struct.unpack(">IB", self._source.read(5))
            heard = json.loads(self._source.read(size))
            if heard["op"] not in ("report", "knock"):
                assert heard["op"] == op, heard
                return heard
            self.events += heard.get("events", [])

    def grants(self, policy=None):
        return {"policy": policy or self._policy, "revision": "r", "secrets": {}, "upstream": {}}

    def attach(self, name, principal="ann", stale=b"", policy=None):
        """Returns the guest's end of the door, once it has answered the greeting."""
        guest, door = socket.socketpair()
        self._cleanup.enter_context(guest).sendall(stale)
        with door:
            members = {"box": name, "principal": principal, "fresh": True, **self.grants(policy)}
            self.order("attach", [door.fileno()], ticket=1, **members)
        assert "error" not in self.hear("done")
        size = HEADER.unpack(guest.recv(HEADER.size, socket.MSG_WAITALL))[3]
        guest.sendall(frame(Kind.HELLO, 0, guest.recv(size + 1, socket.MSG_WAITALL)[:-1]))
        return guest

    def assert_serves(self, channel, stream):
        channel.link.sendall(look_up(stream, "ok.test"))
        assert channel.take(stream, Kind.CLOSE).number(Field.PORT) == 80


def policy_of(box):
    return box.api.get(f"{box.url}/policy")["policy"]


@pytest.fixture
def gate(hutch, world):
    policy = policy_of(hutch.create("--allow", world.http("ok.test").pin))
    ours, its = socket.socketpair()
    argv = ["sh", "-c", 'exec "$@" 3<&0', "sh", hutch.programs / "hutch-gate", str(os.geteuid())]
    with its:
        process = subprocess.Popen(argv, stdin=its)
    with process, ours, contextlib.ExitStack() as cleanup:
        ours.settimeout(DEADLINE)
        started = Gate(process, ours, policy, cleanup)
        assert started.hear("ready")["pid"] == process.pid
        yield started
    assert process.returncode == 0


@pytest.mark.smoke
def test_the_gate_runs_with_no_rights(hutch, box):
    daemon = hutch.daemon()
    status = host.status(daemon["gate_pid"])
    assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")
    assert int(status["CapEff"], 16) == int(status["CapPrm"], 16) == 0
    assert box.show()["enforced"]["gate"] in ("seccomp+landlock", "seccomp+mounts")
    assert os.stat(f"/proc/{daemon['gate_pid']}/mem").st_uid == 0, "its user could read it"
    if hutch.identity.is_root:
        assert not {"0", *host.status(daemon["pid"])["Uid"].split()} & {*status["Uid"].split()}


@pytest.mark.once
def test_each_breach_detaches_that_box_alone(gate):
    blocks = frame(Kind.DATA, 1, b"\n" * MAX_DATA) * (WINDOW // MAX_DATA)
    breaches = {
        "garbage": b"\xff" * 20,
        "padding": bytes(20),
        "a huge frame": HEADER.pack(Kind.DATA, 0, 1, 1 << 30),
        "a second greeting": frame(Kind.HELLO, 0),
        "an even number": connect(2),
        "a number twice": connect(3) + connect(3),
        "an unopened stream": frame(Kind.EOF, 9),
        "an operation of the gate's": frame(Kind.OPEN, 1, [(Field.PORT, 80)], Op.INBOUND),
        "no port": frame(Kind.OPEN, 1, [(Field.HOST, "ok.test")], Op.CONNECT),
        "a reply": connect(1) + frame(Kind.REPLY, 1),
        "a cancel": connect(1) + frame(Kind.CANCEL, 1),
        "credit": connect(1) + frame(Kind.CREDIT, 1, (1).to_bytes(4, "big")),
        "data before a reply": frame(Kind.DATA, 2, b"x"),
        "data after the end": connect(1) + frame(Kind.EOF, 1) + frame(Kind.DATA, 1, b"x"),
    }
    neighbour = Guest(gate.attach("neighbour", stale=blocks[:1000]))
    for number, (name, breach) in enumerate(breaches.items()):
        gate.attach(name).sendall(breach)
        assert gate.hear("broken")["box"] == name
        gate.assert_serves(neighbour, 2 * number + 1)


@pytest.mark.once
def test_a_guest_can_make_the_gate_hold_only_so_much(gate, hutch, world):
    policy = policy_of(
        hutch.create("--allow=ok.test:80=box:sink:1", "--allow=ok.test:1=box:sink:1")
    )
    gate.attach("sink")
    opening = frame(Kind.OPEN, 1, [(Field.HOST, "ok.test"), (Field.PORT, 1)], Op.CONNECT)
    with contextlib.suppress(ConnectionError):
        blocks = frame(Kind.DATA, 1, bytes(MAX_DATA)) * (WINDOW // MAX_DATA)
        gate.attach("greedy", policy=policy).sendall(opening + blocks)
    assert "more than it was allowed" in gate.hear("broken")["cause"]

    deaf = gate.attach("deaf")
    with contextlib.suppress(ConnectionError):
        deaf.sendall(b"".join(look_up(2 * n + 1, "!" * 250) for n in range(40000)))
    assert "stopped reading" in gate.hear("broken")["cause"]


@pytest.mark.once
def test_a_link_leads_only_to_a_box_of_the_same_principal(gate, hutch):
    policy = policy_of(hutch.create("--allow=ok.test:80=box:db:5432"))
    server = Guest(gate.attach("db", principal="ann"))
    request = connect(1) + frame(Kind.DATA, 1, b"GET / HTTP/1.1\r\nHost: ok.test\r\n\r\n")
    stranger = Guest(gate.attach("bob's", principal="bob", policy=policy))
    stranger.link.sendall(request)
    stranger.take(1, Kind.REPLY)
    assert b"502" in stranger.take(1, Kind.DATA).payload

    gate.attach("ann's", principal="ann", policy=policy).sendall(request)
    assert server.next_open().lane == Op.FORWARDS
    inbound = server.next_open()
    assert (inbound.stream, inbound.lane, inbound.number(Field.PORT)) == (4, Op.INBOUND, 5432)


@pytest.mark.once
def test_a_flood_of_denials_is_counted_and_none_is_lost(gate):
    flooder = Guest(gate.attach("flooder"))
    names = ["same.test"] * 1000 + [f"n{n}.test" for n in range(3000)]
    flooder.link.sendall(b"".join(look_up(2 * n + 1, name) for n, name in enumerate(names)))
    assert flooder.take(2 * len(names) - 1, Kind.CLOSE).all(Field.DENIAL)
    flooder.link.sendall(connect(2 * len(names) + 1))
    flooder.take(2 * len(names) + 1, Kind.REPLY)
    gate.order("detach", ticket=2, box="flooder")
    gate.hear("done")

    hosts = [e["data"]["host"] for e in gate.events if e["type"] == "network.denied"]
    summaries = [e["data"]["counts"] for e in gate.events if e["type"] == "network.summary"]
    assert len(hosts) + sum(counts["network.denied"] for counts in summaries) == len(names)
    assert DENIAL_BURST <= len(hosts) < 3000
    assert 1 <= hosts.count("same.test") < 100


@pytest.mark.once
def test_a_box_that_is_detached_still_delivers_what_it_had_finished(gate, hutch, world):
    heard = queue.Queue()
    raw = world.tcp("raw.test", 7, lambda client: heard.put(client.makefile("rb").read()))
    web = world.http("ok.test", lambda request: heard.put(request.body) or request.reply())
    policy = policy_of(hutch.create("--allow", raw.pin, "--allow", web.pin))
    opening = frame(Kind.OPEN, 1, [(Field.HOST, "raw.test"), (Field.PORT, 7)], Op.CONNECT)
    post = b"POST / HTTP/1.1\r\nHost: ok.test\r\nContent-Length: 4\r\n\r\n"
    words = opening + frame(Kind.DATA, 1, b"\0raw") + frame(Kind.EOF, 1)
    words += connect(3) + frame(Kind.DATA, 3, post + b"done") + frame(Kind.EOF, 3)
    words += connect(5) + frame(Kind.DATA, 5, post + b"cut")
    guest = gate.attach("box", policy=policy)
    gate.process.send_signal(signal.SIGSTOP)  # so that it hears both at once
    guest.sendall(words)
    gate.order("detach", ticket=2, box="box")
    gate.process.send_signal(signal.SIGCONT)
    assert gate.hear("done")["ticket"] == 2
    assert {heard.get(timeout=DEADLINE) for _ in range(2)} == {b"\0raw", b"done"}
    assert len(web.requests) == 1


@pytest.mark.once
def test_an_update_that_cannot_be_loaded_leaves_no_grant(gate):
    guest = Guest(gate.attach("box"))
    guest.link.sendall(connect(1))
    guest.take(1, Kind.REPLY)
    gate.order("update", ticket=2, box="box", **gate.grants({"version": -1}))
    assert gate.hear("done")["error"]["message"]
    assert guest.take(1, Kind.CLOSE).number(Field.RESET)
    guest.link.sendall(connect(3))
    assert guest.take(3, Kind.CLOSE).all(Field.DENIAL)

    gate.order("update", ticket=3, box="box", **gate.grants())
    guest.send(Kind.CLOSE, [guest.next_open() for _ in range(3)][-1].stream)
    assert gate.hear("done") == {"op": "done", "ticket": 3}
    gate.assert_serves(guest, 5)


@pytest.mark.once
def test_a_guest_that_floods_its_door_loses_only_its_network(hutch, world, probe):
    mock = world.http("ok.test")
    guest = hutch.private_programs() / "hutch-guest"
    neighbour = hutch.create("--allow", mock.pin)
    hutch.stop_daemon()
    guest.unlink()
    shutil.copy(probe("rogue_guest"), guest)
    rogue = hutch.create("-e", "ROGUE=door")
    gate_pid = hutch.daemon()["gate_pid"]
    with hutch.api.send("POST", f"{rogue.url}/exec", {"argv": ["true"]}):
        until("it has lost its network", lambda: rogue.events("network.lost"))
        assert rogue.show()["state"] == "running"
    assert neighbour.ok(["curl", "-s", mock.url]) == "hello from ok.test"
    assert hutch.daemon()["gate_pid"] == gate_pid
