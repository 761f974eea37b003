"""What a server could read differently from the gate never reaches it whole."""

import queue

import pytest

from harness.talk import UNTIL_THE_END, hear, read_until, talk

pytestmark = [pytest.mark.once, pytest.mark.one_tier]

POST = "POST /ok HTTP/1.1\r\nHost: api.test\r\n"
CHUNKED = POST + "Transfer-Encoding: chunked\r\n\r\n"
ONE_BYTE = "Content-Length: 1\r\n\r\nx"
CHUNKS = "1\r\nx\r\n0\r\n\r\n"
VALID = [POST + ONE_BYTE, CHUNKED + CHUNKS, "POST /ok HTTP/1.0\r\nHost: api.test\r\n" + ONE_BYTE]
BAD_CHUNKS = {
    "size ended by LF": "1\nx\r\n0\r\n\r\n",
    "junk for CRLF": "1\r\nxyy0\r\n\r\n",
    "size 0x1": "0x1\r\nx\r\n0\r\n\r\n",
}
MALFORMED = {
    "length and chunked": POST + "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n" + CHUNKS,
    "two lengths": POST + "Content-Length: 2\r\n" + ONE_BYTE + "y",
    "signed length": POST + "Content-Length: +1\r\n\r\nx",
    "space before the colon": POST + "Content-Length : 1\r\n\r\nx",
    "unknown encoding": POST + "Transfer-Encoding: xchunked\r\n\r\n" + CHUNKS,
    "folded header": POST + "X: a\r\n b\r\n" + ONE_BYTE,
    "bare LF": (POST + ONE_BYTE).replace("\r", ""),
    "bare CR in a value": POST + "X: a\rb\r\n" + ONE_BYTE,
    "bare CR after an empty value": POST + "X:\r" + ONE_BYTE,
    "bare CR ending the head": POST + "Content-Length: 1\r\n\rx",
    "empty name": POST + ": a\r\n" + ONE_BYTE,
    "two Hosts": POST + "Host: api.test\r\n" + ONE_BYTE,
    "chunked on 1.0": CHUNKED.replace("1.1", "1.0") + CHUNKS,
    "no Host": "POST /ok HTTP/1.1\r\n" + ONE_BYTE,
    "long head": POST + f"X: {'x' * 33000}\r\n" + ONE_BYTE,
    "many headers": POST + "X: 1\r\n" * 100 + ONE_BYTE,
    "CONNECT": "CONNECT api.test:443 HTTP/1.1\r\nHost: api.test\r\n\r\n",
    "another scheme": "POST ftp://api.test/ok HTTP/1.1\r\nHost: api.test\r\n" + ONE_BYTE,
    **{name: CHUNKED + chunks for name, chunks in BAD_CHUNKS.items()},
}


@pytest.fixture(params=["http", "https"])
def mock(request, world):
    return getattr(world, request.param)("api.test")


@pytest.fixture
def guarded(hutch, mock):
    return hutch.create("--allow", mock.rule('methods: [GET, POST], paths: ["/ok"]'))


def test_malformed_requests_are_refused_beside_valid_ones(mock, guarded):
    heard, denied = talk(guarded, mock, *([text, UNTIL_THE_END] for text in MALFORMED.values()))
    assert dict(zip(MALFORMED, (h.status for h in heard), strict=True)) == dict.fromkeys(
        MALFORMED, 400
    )
    assert all("Hutch-Gate: denied" in h.text and h.end == "closed" for h in heard)
    assert {d["reason"] for d in denied} == {"ambiguous"}

    # The server's 100 shows that the head has gone on before the fault arrives.
    head = CHUNKED.replace("\r\n\r\n", "\r\nExpect: 100-continue\r\n\r\n")
    late = [[head, hear("Continue\r\n\r\n"), bad, UNTIL_THE_END] for bad in BAD_CHUNKS.values()]
    heard, denied = talk(guarded, mock, *late)
    assert all(h.body.startswith("HTTP/1.1 400") for h in heard) and denied
    assert mock.requests == []

    heard, denied = talk(guarded, mock, *([text, hear("from api.test")] for text in VALID))
    assert ([h.status for h in heard], denied) == ([200] * 3, [])
    assert [request.body for request in mock.requests] == [b"x"] * 3


def test_pipelined_requests_are_judged_one_by_one(mock, guarded):
    hidden = "DELETE /ok HTTP/1.1\r\nHost: api.test\r\n\r\n"
    requests = [
        POST + f"Content-Length: {len(hidden)}\r\n\r\n{hidden}",
        hidden,
        POST.replace("/ok", "/other") + ONE_BYTE,
        "GET /ok HTTP/1.1\r\nHost: other.test\r\n\r\n",
        f"GET {mock.url.replace('api', 'other')}/ok HTTP/1.1\r\nHost: api.test\r\n\r\n",
        f"GET {mock.url}/ok HTTP/1.1\r\nHost: api.test\r\nConnection: close\r\n\r\n",
    ]
    (heard,), denied = talk(guarded, mock, ["".join(requests), UNTIL_THE_END])
    statuses = [part[:3] for part in heard.text.split("HTTP/1.1 ")[1:]]
    assert statuses == ["200", "403", "403", "403", "403", "200"]
    assert {d["reason"] for d in denied} == {"request", "mismatch"}
    got = [(r.method, r.target, r.body) for r in mock.requests]
    assert got == [("POST", "/ok", hidden.encode()), ("GET", "/ok", b"")]
    assert mock.connections == 1


def test_a_denied_upload_is_answered_and_dials_nothing(hutch, world):
    mock = world.http("api.test")
    box = hutch.create("--allow", mock.rule("methods: [GET]"))
    upload = """
import http.client
connection = http.client.HTTPConnection("api.test")
connection.request("PUT", "/", b"x" * 8_000_000)
print(connection.getresponse().status)
"""
    assert (box.python(upload), mock.connections) == ("403\n", 0)
    assert box.ok(f"curl -sS {mock.url}") == "hello from api.test"


def test_no_upgrade_opens_a_tunnel_unless_the_server_agrees_to_a_websocket(hutch, world):
    received = queue.Queue()

    def serve(connection):
        head = read_until(connection)
        protocol = head.split(b"?")[1].split(b" ")[0]
        switch = b"101 Switching\r\nConnection: Upgrade\r\nUpgrade: " + protocol
        status = b"200 OK\r\nContent-Length: 0" if protocol == b"none" else switch
        connection.sendall(b"HTTP/1.1 " + status + b"\r\n\r\n")
        received.put((head, read_until(connection)))

    mock = world.tcp("api.test", 80, serve)
    box = hutch.create("--allow", mock.rule('paths: ["/ok"]'))
    hidden = "GET /hidden HTTP/1.1\r\nHost: api.test\r\nConnection: close\r\n\r\n"

    def attempt(offered, chosen):
        head = f"GET /ok?{chosen} HTTP/1.1\r\nHost: api.test\r\n"
        upgrade = f"Connection: Upgrade\r\nUpgrade: {offered}\r\n\r\n"
        (heard,), _ = talk(box, mock, [head + upgrade + hidden, UNTIL_THE_END])
        seen, after = received.get(timeout=box.api.deadline)
        return heard.status, b"Upgrade" in seen, after.decode()

    assert attempt("websocket", "websocket") == (101, True, hidden)
    assert attempt("websocket", "none") == (200, True, "")
    assert attempt("websocket", "h2c") == (502, True, "")
    assert attempt("h2c", "h2c") == (502, False, "")


STALLED_HANDSHAKE = """
import contextlib, socket, ssl
hello = ssl.MemoryBIO()
tls = ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), hello, server_hostname="api.test")
with contextlib.suppress(ssl.SSLWantReadError):
    tls.do_handshake()
connection = socket.create_connection(("api.test", 443))
connection.sendall(hello.read())
while connection.recv(65536):
    pass
"""


@pytest.mark.full
def test_an_unfinished_handshake_or_head_is_given_up_on(hutch, world):
    mock = world.https("api.test")
    box = hutch.create("--allow", mock.rule("methods: [POST]"))
    box.python(STALLED_HANDSHAKE)
    assert "handshake in 30 s" in box.events("network.failed")[0]["data"]["message"]
    (heard,), _ = talk(box, mock, [POST, UNTIL_THE_END])
    assert "more than 60 s" in heard.body and mock.requests == []
