import hashlib
import queue
import random
import socket
import ssl
import struct

import pytest

from harness import host
from harness.dialler import RESET, program, run, talk
from harness.settings import DEADLINE, KIB, MIB, until

pytestmark = [pytest.mark.once, pytest.mark.one_tier]

MAX_CONNECTIONS = 512
BLOCK = random.Random(1).randbytes(MIB)


def echo(client):
    while data := client.recv(64 * KIB):
        client.sendall(data)


class Listener:
    """A server that tells the test all that it heard on each connection, and how that ended."""

    def __init__(self, greeting=b""):
        self._greeting, self._endings = greeting, queue.Queue()

    def __call__(self, client):
        heard = b""
        try:
            if self._greeting:
                client.sendall(self._greeting)
            while data := client.recv(64 * KIB):
                heard += data
        except ConnectionError:
            heard += RESET.encode()
        self._endings.put(heard)

    def heard(self):
        return self._endings.get(timeout=DEADLINE)


def create(hutch, *mocks):
    return hutch.create(*(f"--allow={mock.pin}" for mock in mocks))


def data_of(box, kind, count=1):
    until(f"there are {count} of {kind}", lambda: len(box.events(kind)) >= count)
    return [event["data"] for event in box.events(kind)]


def kill_gate(hutch):
    old = hutch.daemon()["gate_pid"]
    host.kill(old)
    until("there is a new gate", lambda: hutch.api.get("/v1/daemon")["gate_pid"] not in (old, None))


def hello_for(name):
    sent = ssl.MemoryBIO()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    with pytest.raises(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), sent, server_hostname=name).do_handshake()
    return sent.read()


def in_records(hello, size):
    parts = [hello[at : at + size] for at in range(5, len(hello), size)]
    return b"".join(hello[:3] + struct.pack(">H", len(part)) + part for part in parts)


@pytest.mark.smoke
def test_bytes_and_half_closes_pass_both_ways(hutch, world):
    def digest_then_send(client):
        digest = hashlib.sha256()
        while data := client.recv(64 * KIB):
            digest.update(data)
        client.sendall(digest.digest() + BLOCK * 8)

    mock = world.tcp("bulk.test", 7000, digest_then_send)
    box = create(hutch, mock)
    printed, _ = run(
        box,
        """
import hashlib, random
block = random.Random(1).randbytes(1 << 20)
s = dial("bulk.test", 7000)
s.sendall(block * 4)
s.shutdown(socket.SHUT_WR)
print(s.makefile("rb").read() == hashlib.sha256(block * 4).digest() + block * 8)
""",
    )
    assert printed == "True"
    (closed,) = data_of(box, "network.closed")
    assert (closed["bytes_up"], closed["bytes_down"]) == (4 * MIB, 8 * MIB + 32)
    assert (closed["host"], closed["port"], closed["protocol"]) == ("bulk.test", 7000, "tcp")
    assert box.show()["network"]["bytes_down"] == 8 * MIB + 32


def test_either_side_may_speak_first_finish_first_or_reset(hutch, world):
    def finish_first(client):
        client.sendall(b"220 ready\r\n")
        client.shutdown(socket.SHUT_WR)
        listener(client)

    def reset(client):
        client.recv(100)
        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    listener, greeter = Listener(), Listener(b"!")
    servers = {"echo": echo, "first": finish_first, "reset": reset, "greet": greeter}
    box = create(hutch, *(world.tcp(f"{name}.test", 25, x) for name, x in servers.items()))

    ping = "s = dial('echo.test', 25)\nfor _ in 1, 2: s.send(b'PING'); print(s.recv(9).decode())"
    assert run(box, ping)[0] == "PING\nPING"
    late = "s = dial('first.test', 25); print(rest(s).strip()); s.sendall(b'QUIT'); s.close()"
    assert run(box, late)[0] == "220 ready"
    assert listener.heard() == b"QUIT"
    assert talk(box, "reset.test", 25, b"\0\1") == (RESET, [])

    abort = """
s = dial('greet.test', 25); s.recv(1)
s.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, bytes([1, 0, 0, 0, 0, 0, 0, 0])); s.close()
"""
    run(box, abort)
    assert greeter.heard() == RESET.encode()
    assert len(data_of(box, "network.closed", 4)) == 4


def test_a_stalled_connection_holds_back_its_sender_and_no_other(hutch, world):
    sent = []

    def flood(client):
        for _ in range(256):
            client.sendall(BLOCK)
            sent.append(MIB)

    box = create(hutch, world.tcp("flood.test", 7000, flood), world.tcp("echo.test", 7000, echo))
    code = """
import os
stalled, lively = dial("flood.test", 7000), dial("echo.test", 7000)
stalled.recv(1)
for _ in range(300):
    lively.sendall(b"\\0\\1")
    lively.recv(2, socket.MSG_WAITALL)
print("lively")
while not os.path.exists("/tmp/go"):
    time.sleep(0.01)
print(1 + sum(map(len, iter(lambda: stalled.recv(1 << 20), b""))))
"""
    process = box.start(program(code))
    box.until_printed(process, b"lively")
    assert sum(sent) < 128 * MIB, "the server was never made to wait"
    box.ok("touch /tmp/go")
    box.until_printed(process, b"%d\n" % (256 * MIB))


def test_a_hello_passes_untouched_only_if_it_names_the_host(hutch, world):
    listener = Listener()
    box = create(hutch, world.tcp("tls.test", 443, listener))

    def say(*pieces, pause=0):
        code = (
            f"s = dial('tls.test', 443)\nfor p in {pieces!r}: s.sendall(p); time.sleep({pause})\n"
        )
        return run(box, code + "s.shutdown(socket.SHUT_WR); rest(s)")[1]

    def refused(*pieces, pause=0):
        heard, reasons = talk(box, "tls.test", 443, *pieces, pause=pause)
        assert heard == RESET
        assert len(listener.heard().removesuffix(RESET.encode())) < 6
        return reasons

    right, wrong = hello_for("TLS.test"), hello_for("other.test")
    for hello in right, in_records(right, 7), hello_for(None):
        assert say(hello) == []
        assert listener.heard() == hello
    assert say(right[:2], right[2:50], right[50:], pause=0.15) == []
    assert listener.heard() == right
    assert {closed["protocol"] for closed in data_of(box, "network.closed", 4)} == {"tls"}

    assert refused(wrong) == refused(in_records(wrong, 1)) == ["mismatch"]
    assert refused(wrong[:2], wrong[2:50], wrong[50:], pause=0.15) == ["mismatch"]
    assert refused(b"\x15\3\1\0\2\1\x5a" + wrong) == ["ambiguous"]


def test_http_is_checked_on_any_port_however_it_is_dressed_or_delayed(hutch, world):
    odd, web = world.http("odd.test", port=8080), world.http("web.test")
    narrow = world.tcp("narrow.test", 7000, echo)
    box = create(hutch, odd, web)
    hutch("allow", box.id, narrow.rule("methods: [GET]"))

    def request(line, name=b"odd.test:8080"):
        return line + b"\r\nHost: " + name + b"\r\nConnection: close\r\n\r\n"

    good = request(b"GET /good HTTP/1.1")
    assert talk(box, "odd.test", 8080, good)[0].endswith("hello from odd.test")
    heard, _ = talk(box, "odd.test", 8080, b"G", b"ET", good[3:], pause=0.15)
    assert heard.endswith("hello from odd.test")
    assert len(data_of(box, "network.request", 2)) == 2

    for line in b"GET / HTTP/1.1", b"\r\n\r\nPOST / HTTP/1.1", b"post\t/\thttp/1.1", b"GET /":
        bad = request(line, b"other.test")
        for pieces in [bad], [bad[:1], bad[1:]]:
            _, reasons = talk(box, "odd.test", 8080, *pieces, pause=0.1 * (len(pieces) - 1))
            assert reasons in (["mismatch"], ["ambiguous"]), pieces
    assert [request.target for request in odd.requests] == ["/good", "/good"]

    for name, port in ("web.test", 80), ("narrow.test", 7000), ("hutch.internal", 80):
        assert talk(box, name, port, b"SSH-2.0-x\r\n") == (RESET, ["protocol"])
    assert web.connections == narrow.connections == 0
    assert box.ok(["curl", "-s", web.url]) == "hello from web.test"


def test_only_an_http2_server_may_speak_before_an_http_client(hutch, world):
    settings = b"\0\0\0\4\0\0\0\0\0"
    preface = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + settings
    mail = Listener(b"220 ready\r\n")
    box = create(
        hutch, world.tcp("h2.test", 81, Listener(settings)), world.tcp("mx.test", 81, mail)
    )

    late = f"s = dial('h2.test', 81); time.sleep(0.2); s.sendall({preface!r}); print(s.recv(4)[3])"
    assert run(box, late) == ("4", [])

    greeted = f"s = dial('mx.test', 81); s.recv(99); s.sendall({preface!r}); print(rest(s))"
    heard, denied = run(box, greeted)
    assert (heard, [denial["reason"] for denial in denied]) == (RESET, ["protocol"])
    assert mail.heard() == RESET.encode()


def test_a_box_can_be_linked_to_another(hutch):
    server = hutch.create("--name=db")
    serve = """
with socket.create_server(("127.0.0.1", 5000)) as listener:
    print("listening")
    while True:
        with listener.accept()[0] as client:
            client.sendall(b"hello, ")
            client.sendall(b"%d" % len(rest(client)))
"""
    server.until_printed(server.start(program(serve)), b"listening")
    links = ["db.test:1=box:db:5000", "db.test:2=box:db:5001", "db.test:3=box:nobody:5000"]
    box = hutch.create(*(f"--allow={link}" for link in links))
    ask = """
s = dial("db.test", 1)
print(s.recv(7).decode(), end="")
s.sendall(bytes(3 << 20))
s.shutdown(socket.SHUT_WR)
print(rest(s))
"""
    assert run(box, ask) == (f"hello, {3 * MIB}", [])
    assert talk(box, "db.test", 2, b"\0\1") == talk(box, "db.test", 3, b"\0\1") == (RESET, [])
    causes = [failed["message"] for failed in data_of(box, "network.failed", 2)]
    assert causes == ["the linked box refused the connection", "the linked box is not running"]

    waiting = box.start(program("s = dial('db.test', 1); print(s.recv(7)); print(rest(s))"))
    box.until_printed(waiting, b"hello")
    hutch("rm", server.id)
    assert box.result(waiting)["exit_code"] == 0


def test_caps_are_exact_and_outlast_the_gate(hutch, world):
    listener = Listener()
    up = world.tcp("up.test", 7000, listener)
    down = world.tcp("down.test", 7000, lambda client: client.sendall(BLOCK * 2))
    box = hutch.create(
        "--allow", up.rule("max_upload: 100K"), "--allow", down.rule("max_download: 3M")
    )
    send = "s = dial('up.test', 7000); s.sendall(bytes(60 << 10)); s.shutdown(1); print(rest(s))"
    assert run(box, send) == ("", [])
    assert listener.heard() == bytes(60 * KIB)
    count = "print(len(talk('down.test', 7000)))"
    assert run(box, count) == (str(2 * MIB), [])
    data_of(box, "network.closed", 2)

    kill_gate(hutch)
    heard, (denial,) = run(box, "print(talk('up.test', 7000, bytes(60 << 10)))")
    assert (heard, denial["reason"]) == (RESET, "cap")
    assert "max_upload" in denial["message"]
    assert len(listener.heard().removesuffix(RESET.encode())) <= 40 * KIB
    assert [denial["reason"] for denial in run(box, count)[1]] == ["cap"]
    assert talk(box, "up.test", 7000) == talk(box, "down.test", 7000) == (RESET, ["cap"])
    assert up.connections == down.connections == 2
    network = box.show()["network"]
    assert (network["bytes_up"], network["bytes_down"]) == (100 * KIB, 3 * MIB)


def test_a_box_has_a_limit_on_connections(hutch, world):
    mock = world.http("web.test")
    box, neighbour = create(hutch, mock), create(hutch, mock)
    code = f"""
import os
def ask():
    return talk("web.test", 80, b"GET / HTTP/1.0\\r\\nHost: web.test\\r\\n\\r\\n")[-8:]
held = [dial("web.test", 80) for _ in range({MAX_CONNECTIONS})]
print(ask())
while not os.path.exists("/tmp/go"):
    time.sleep(0.01)
held.pop().close()
while ask() != "web.test":
    time.sleep(0.01)
"""
    process = box.start(program(code))
    box.until_printed(process, RESET.encode())
    assert neighbour.ok(["curl", "-s", mock.url]) == "hello from web.test"
    box.ok("touch /tmp/go")
    result = box.result(process)
    assert (result["exit_code"], [x["reason"] for x in result["denied"]]) == (0, ["limit"])


HOLD = """
import os
held = [dial(name, 7000) for name in ("a.test", "b.test")]
for s in held:
    s.sendall(b"before\\n")
    s.recv(1)
print("holding")
while not os.path.exists("/tmp/go"):
    time.sleep(0.01)
for s in held:
    try:
        s.sendall(b"after\\n")
        s.shutdown(socket.SHUT_WR)
    except OSError:
        print("cut")
    else:
        print(rest(s) and "cut" or "whole")
"""


def hold_two(hutch, world):
    listeners = Listener(b"!"), Listener(b"!")
    mocks = [world.tcp(f"{name}.test", 7000, x) for name, x in zip("ab", listeners, strict=True)]
    box = create(hutch, *mocks)
    process = box.start(program(HOLD))
    box.until_printed(process, b"holding")
    return box, process, mocks, listeners


def test_revoking_a_rule_closes_its_connections_and_no_others(hutch, world):
    box, process, mocks, (revoked, kept) = hold_two(hutch, world)
    hutch("revoke", box.id, mocks[0].pin)
    box.ok("touch /tmp/go")
    box.until_printed(process, b"holding\ncut\nwhole\n")
    assert revoked.heard().endswith(RESET.encode())
    assert kept.heard() == b"before\nafter\n"
    assert box.events("network.closed")[0]["data"]["bytes_up"] <= len("before\n")


def test_traffic_stops_with_the_gate_and_comes_back_with_the_next(hutch, world):
    box, process, _, listeners = hold_two(hutch, world)
    kill_gate(hutch)
    assert all(b"after" not in listener.heard() for listener in listeners)
    box.ok("touch /tmp/go")
    box.until_printed(process, b"holding\ncut\ncut\n")
    assert box.ok(program(HOLD)) == "holding\nwhole\nwhole\n"
