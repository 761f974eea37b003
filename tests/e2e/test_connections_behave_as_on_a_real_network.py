import hashlib
import random
import socket
import threading
import time

import pytest

from harness import island as islands
from harness.box import output_of
from harness.settings import DEADLINE, MIB
from harness.tiers import redirects

OWN_SERVER = """
import socket, sys
with socket.create_server((sys.argv[1], 7)) as server:
    for host in sys.argv[2:]:
        client = socket.create_connection((host, 7))
        server.accept()[0].sendall(b"inside")
        print(client.recv(9).decode())
    print(socket.create_connection(("mock.test", 7)).recv(9).decode())
"""
DATAGRAMS = """
import errno, socket, sys
def attempt(host, protocol=0):
    try:
        socket.socket(socket.AF_INET, socket.SOCK_DGRAM, protocol).sendto(b"\\10" * 8, (host, 7))
    except OSError as error:
        return errno.errorcode[error.errno]
    return "sent"
server = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
server.bind(("", 7))
print(attempt(sys.argv[1]), attempt(sys.argv[1], socket.IPPROTO_ICMP), attempt("localhost"))
print(server.recvfrom(9)[1][0])
"""
ONLY_LOOPBACK = "EPERM EACCES sent\n127.0.0.1\n"
SENDS_UNTIL_HELD_BACK = """
import hashlib, os, select, socket
s, digest, block = socket.create_connection(("mock.test", 7)), hashlib.sha256(), os.urandom(1 << 16)
for _ in range(4096):
    if not select.select([], [s], [], 0.3)[1]:
        break
    digest.update(block[: s.send(block, socket.MSG_DONTWAIT)])
else:
    raise SystemExit("256 MiB went to a server that read nothing")
print("held", socket.create_connection(("other.test", 7)).recv(9).decode(), flush=True)
s.shutdown(socket.SHUT_WR)
answer = s.makefile("rb")
print(answer.read(32) == digest.digest(), hashlib.sha256(answer.read()).hexdigest())
"""
CROWD = """
import contextlib, resource, socket
resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
address, crowd, served = (socket.gethostbyname("mock.test"), 7), [], 0
for _ in range(2000):
    with contextlib.suppress(ConnectionResetError):
        crowd.append(socket.create_connection(address))
for s in crowd:
    with contextlib.suppress(ConnectionResetError):
        served += s.recv(9) == b"outside"
print(served, flush=True)
asker = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
query = b"id\\1\\0\\0\\1" + bytes(6) + b"\\5%05d\\4test\\0\\0\\1\\0\\1"
for i in range(20000):
    asker.sendto(query % i, ("127.0.0.1", 53))
print("flooded", flush=True)
input()
"""
CLOSES_AND_HALF_CLOSES = """
import socket
socket.create_connection(("mock.test", 7)).close()
s = socket.create_connection(("mock.test", 7))
s.shutdown(socket.SHUT_WR)
print(s.recv(9))
"""
SILENCE = 120  # seconds; the kernel's timers for both are 60
HEARS_GREETING = "head -c7 </dev/tcp/mock.test/7"


def greet(client):
    client.sendall(b"outside")
    client.recv(1)


@pytest.mark.smoke
@redirects
def test_a_granted_port_is_still_the_boxs_to_use_and_only_tcp_leaves(hutch, world):
    box = hutch.create("--allow", world.tcp("mock.test", 7, greet).pin)
    assert box.show()["enforced"]["network"] == "redirect"
    heard = box.python(OWN_SERVER, "", "localhost", box.id, "198.19.0.1")
    assert heard.split() == ["inside", "inside", "inside", "outside"]
    assert box.python(DATAGRAMS, "mock.test") == ONLY_LOOPBACK
    bound = "import socket; s = socket.create_connection(('mock.test', 7), None, ('127.0.0.1', 0))"
    assert box.python(f"{bound}; print(s.recv(9))") == "b'outside'\n"


@pytest.mark.as_root
@redirects
def test_a_bare_address_is_judged_like_a_name(hutch):
    with islands.strand(hutch) as island:
        granted, other = (island.serve(island.far, port, greet) for port in (7, 8))
        box = hutch.create("--allow", f"{islands.PUBLIC}:7")
        assert box.ok(f"head -c7 </dev/tcp/{islands.PUBLIC}/7") == "outside"
        (denial,) = box.exec(f"head -c7 </dev/tcp/{islands.PUBLIC}/8")["denied"]
        assert (denial["host"], denial["port"]) == (islands.PUBLIC, 8)
        assert box.python(DATAGRAMS, islands.PUBLIC) == ONLY_LOOPBACK
        assert (granted.connections, other.connections) == (1, 0)


@pytest.mark.once
def test_without_the_redirect_granted_ports_still_open(hutch, world):
    hutch.env["HUTCH_DOOR"] = "listeners"
    box = hutch.create("--allow", world.tcp("mock.test", 7, greet).pin)
    assert box.show()["enforced"]["network"] == "listeners"
    assert box.python(OWN_SERVER, "127.0.0.1", "localhost").split() == ["inside", "outside"]
    assert "Connection refused" in box.fails(": </dev/tcp/mock.test/8")
    assert [each["host"] for each in box.exec("curl other.test")["denied"]] == ["other.test"]


@pytest.mark.once
def test_a_stalled_connection_holds_back_only_its_sender_and_half_closes(hutch, world):
    may_read, answer = threading.Event(), random.randbytes(24 * MIB)

    def digest_then_answer(client):
        may_read.wait(DEADLINE)
        client.sendall(hashlib.sha256(client.makefile("rb").read()).digest() + answer)
        client.shutdown(socket.SHUT_WR)

    stalled, other = (
        world.tcp("mock.test", 7, digest_then_answer),
        world.tcp("other.test", 7, greet),
    )
    box = hutch.create("--allow", stalled.pin, "--allow", other.pin)
    process = box.start(["python3", "-c", SENDS_UNTIL_HELD_BACK])
    box.until_printed(process, b"held outside\n")
    may_read.set()
    assert box.result(process)["exit_code"] == 0
    printed = output_of(hutch.api.get(f"{process}/output")).decode().split()
    assert printed[2:] == ["True", hashlib.sha256(answer).hexdigest()]


@pytest.mark.once
@pytest.mark.full
def test_a_half_close_outlasts_a_long_silence_and_a_closed_socket_does_not(hutch, world):
    may_answer = threading.Event()

    def answer_late(client):
        may_answer.wait(2 * SILENCE)
        client.sendall(b"late")

    box = hutch.create("--allow", world.tcp("mock.test", 7, answer_late).pin)
    process = box.start(["python3", "-c", CLOSES_AND_HALF_CLOSES])
    time.sleep(SILENCE)
    assert len(box.events("network.closed")) == 1
    may_answer.set()
    box.until_printed(process, b"late")


@pytest.mark.once
def test_a_crowd_of_connections_and_look_ups_leaves_the_box_well(hutch, world):
    box = hutch.create("--allow", world.tcp("mock.test", 7, greet).pin)
    process = box.start(["python3", "-c", CROWD], stdin=True)
    box.until_printed(process, b"flooded")
    assert output_of(hutch.api.get(f"{process}/output")).split()[0] == b"512"
    box.exec("pkill -KILL -x python3" if hutch.pods else "kill -KILL -1")
    assert box.result(process)["denied"][0]["reason"] == "limit"
    box.until(f'[ "$({HEARS_GREETING})" = outside ]')
