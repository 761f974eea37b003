"""The gate holds no response back, cuts none short, and makes none look whole that was not."""

import hashlib
import os
import queue
import socket
import struct
import threading
import time

import pytest

from harness.settings import DEADLINE, GIB, MIB
from harness.talk import BEARER, UNTIL_THE_END, box_with_secret, hear, read_until, talk

pytestmark = [pytest.mark.once, pytest.mark.one_tier]

GET = "GET /%s HTTP/1.1\r\nHost: api.test\r\n\r\n"
FULL = pytest.mark.full

EVENT_READER = """
import os, urllib.request
headers = {"Authorization": "Bearer " + os.environ["TOKEN"]}
for line in urllib.request.urlopen(urllib.request.Request("https://api.test/", headers=headers)):
    if line.strip():
        print(line.decode(), end="")
        urllib.request.urlopen("http://ack.test/").read()
"""


def test_each_event_arrives_before_the_next_is_sent(hutch, world):
    acknowledged = threading.Semaphore(0)

    def events():
        for n in range(10):
            yield b"data: %d\n\n" % n
            assert acknowledged.acquire(timeout=DEADLINE)

    stream = {"Content-Type": "text/event-stream"}
    mock = world.https("api.test", lambda request: request.reply(events(), headers=stream))
    ack = world.http("ack.test", lambda request: (acknowledged.release(), request.reply()))
    box = box_with_secret(hutch, mock, more=["--allow", ack.pin])
    assert box.python(EVENT_READER) == "".join(f"data: {n}\n" for n in range(10))


@pytest.mark.parametrize("size", [64 * MIB, pytest.param(2 * GIB, marks=FULL)])
def test_a_large_download_is_intact(hutch, world, size):
    block, digest = os.urandom(MIB - 8), hashlib.sha1()

    def blocks():
        for n in range(size // MIB):
            digest.update(data := b"%08d" % n + block)
            yield data

    mock = world.https("api.test", lambda request: request.reply(blocks()))
    printed = box_with_secret(hutch, mock).ok(f"curl -fsS {BEARER} {mock.url} | sha1sum")
    assert printed.split()[0] == digest.hexdigest()


@pytest.mark.parametrize("silence", [1, pytest.param(600, marks=FULL)])
def test_a_silent_response_is_waited_for(hutch, world, silence):
    def halves():
        yield b"one "
        time.sleep(silence)
        yield b"two"

    def answer(request):
        if request.target == "/head":
            time.sleep(silence)
        request.reply(halves() if request.target == "/body" else "three")

    mock = world.https("api.test", answer)
    both = f"curl -fsS {mock.url}/body >a & curl -fsS {mock.url}/head >b; wait; cat a b"
    assert box_with_secret(hutch, mock).ok(both, timeout=silence + 300) == "one twothree"


def test_the_server_learns_that_the_client_has_left(hutch, world):
    ends = queue.Queue()

    def serve(connection):
        read_until(connection)
        connection.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n!\r\n")
        try:
            connection.recv(1)
        finally:
            ends.put("left")

    mock = world.tcp("api.test", 443, serve, world.authority.context("api.test"))
    talk(box_with_secret(hutch, mock), mock, [GET % "", hear("!")])
    assert ends.get(timeout=DEADLINE) == "left"


ENDINGS = {
    "whole": b"HTTP/1.1 200 OK\r\n\r\n123",
    "cut": b"HTTP/1.1 200 OK\r\n\r\n123",
    "reset": b"HTTP/1.1 200 OK\r\n\r\n123",
    "short": b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n123",
    "chunked": b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\n123\r\n",
    "old": b"HTTP/1.0 200 OK\r\nContent-Length: 3\r\n\r\n123",
    "idle": b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\n123",
    "stray": b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\n123HTTP/1.1 408 Timeout\r\n\r\n",
    "nothing": b"",
    "ambiguous": b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\nContent-Length: 2\r\n\r\n123",
}


def end_as_asked(connection):
    name = read_until(connection).split()[1][1:].decode()
    connection.sendall(ENDINGS[name])
    if name == "reset":
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    elif name != "cut":
        connection.unwrap()


def test_a_response_ends_as_the_server_ended_it(hutch, world):
    mock = world.tcp("api.test", 443, end_as_asked, world.authority.context("api.test"))
    box = box_with_secret(hutch, mock)
    transcripts, denied = talk(box, mock, *([GET % name, UNTIL_THE_END] for name in ENDINGS))
    heard = dict(zip(ENDINGS, transcripts, strict=True))
    for name in "whole", "old", "idle", "stray", "short":
        assert (heard[name].body, heard[name].end) == ("123", "closed"), name
    assert (heard["cut"].body, heard["cut"].end) == ("123", "cut")
    assert heard["reset"].end in ("reset", "cut")  # Python may report a reset as either
    assert "Content-Length: 9" in heard["short"].text
    assert heard["chunked"].body == "3\r\n123\r\n"
    assert (heard["nothing"].status, heard["ambiguous"].status, denied) == (502, 502, [])
    assert "Content-Length is repeated" in heard["ambiguous"].body


def test_a_client_retries_when_the_server_drops_a_kept_connection(hutch, world):
    def serve(connection):
        read_until(connection)
        connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")
        read_until(connection)

    mock = world.tcp("api.test", 443, serve, world.authority.context("api.test"))
    box = box_with_secret(hutch, mock)
    assert box.ok("curl -fsS https://api.test/1 https://api.test/2") == "okok"
    assert mock.connections == 2
