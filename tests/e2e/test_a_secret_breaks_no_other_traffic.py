"""With a secret bound to a host, requests reach it unchanged but for the credential."""

import asyncio
import gzip
import os
import queue
import threading

import pytest
import websockets

from harness.settings import DEADLINE, MIB, need
from harness.talk import (
    BEARER,
    FINISH,
    PLACEHOLDER,
    TOKEN,
    UNTIL_THE_END,
    box_with_secret,
    hear,
    read_until,
    talk,
)

pytestmark = [pytest.mark.once, pytest.mark.one_tier]


def test_bodies_and_targets_arrive_as_they_were_sent(hutch, world):
    mock = world.https("api.test")
    box = box_with_secret(hutch, mock)
    packed, large = gzip.compress(PLACEHOLDER.encode() * 99), os.urandom(3 * MIB)
    box.write("/tmp/packed", packed)
    box.write("/tmp/large", large)
    curl = f"curl -fsS {BEARER} {mock.url}"
    box.ok(f"{curl}/packed -H 'Content-Encoding: gzip' --data-binary @/tmp/packed")
    box.ok(f"{curl}/chunked -T - </tmp/large")
    box.ok(f"{curl}/sized --data-binary @/tmp/large")
    box.ok(f"{curl}'/@s%2fp/..//a?b=%7e&&c' --path-as-is")
    box.ok(f"{curl}/old --http1.0")
    assert "Content-Length: 19\r\n" in box.ok(f"{curl}/head -I {mock.url}/head")

    assert [(r.target, r.body) for r in mock.requests] == [
        ("/packed", packed),
        ("/chunked", large),
        ("/sized", large),
        ("/@s%2fp/..//a?b=%7e&&c", b""),
        ("/old", b""),
        *[("/head", b"")] * 2,
    ]
    assert {r.headers["Authorization"] for r in mock.requests} == {f"Bearer {TOKEN}"}
    assert mock.requests[1].headers["Transfer-Encoding"] == "chunked"
    assert mock.connections == 6


def test_heads_and_trailers_keep_their_order_and_spelling(hutch, world):
    request = (
        "PUT /a HTTP/1.1\r\nzeta: 1\r\nhOsT: api.test\r\ntransfer-Encoding: chunked\r\n"
        f"X-API-key: {PLACEHOLDER}\r\nzeta: caf\xe9\r\n\r\n2\r\nup\r\n0\r\nSum: 1\r\n\r\n"
    )
    response = (
        "HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n"
        f"HTTP/1.1 299 Quite Fine\r\nb: 1\r\nA: {'x' * 50000}\r\nb: 3\r\n"
        "Transfer-Encoding: chunked\r\n\r\n2\r\n12\r\n0\r\nSum: 2\r\n\r\n"
    )
    received = []

    def serve(connection):
        while head := read_until(connection):
            received.append((head + read_until(connection)).decode("latin-1"))
            connection.sendall(response.encode())

    mock = world.tcp("api.test", 443, serve, world.authority.context("api.test"))
    smuggling = request.replace("zeta: 1", "zeta: 1\r\nConnection: Hutch-Identity, Host")
    smuggling = smuggling.replace("Sum: 1", "Host: other.test\r\nSum: 1")
    end = hear("Sum: 2\r\n\r\n")
    heard, _ = talk(box_with_secret(hutch, mock), mock, [request, end], [smuggling, end])
    assert received == [request.replace(PLACEHOLDER, TOKEN)] * 2
    assert [h.text for h in heard] == [response] * 2


def test_a_response_may_come_before_the_upload_ends(hutch, world):
    def serve(connection):
        read_until(connection)
        connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 8\r\n\r\n")
        for _ in range(2):
            connection.sendall(read_until(connection, b".").upper())
        read_until(connection)
        connection.sendall(b"HTTP/1.1 201 Created\r\nContent-Length: 0\r\n\r\n")
        late.put(read_until(connection, b"."))

    late = queue.Queue()
    mock = world.tcp("api.test", 443, serve, world.authority.context("api.test"))
    post = "POST / HTTP/1.1\r\nHost: api.test\r\nContent-Length: 8\r\n\r\n"
    steps = [post, "123.", hear("123."), "456.", hear("456."), post, hear("201"), "7654321."]
    (heard,), _ = talk(box_with_secret(hutch, mock), mock, [*steps, UNTIL_THE_END])
    assert heard.body.startswith("123.456.HTTP/1.1 201")
    assert late.get(timeout=DEADLINE) == b"7654321."


def test_a_half_close_reaches_the_server_and_the_response_still_comes(hutch, world):
    def serve(connection):
        read_until(connection)
        assert connection.recv(1) == b""
        connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nlate")

    mock = world.tcp("api.test", 80, serve)
    box = hutch.create("--allow", mock.rule("methods: [GET]"))
    steps = ["GET / HTTP/1.1\r\nHost: api.test\r\n\r\n", FINISH, UNTIL_THE_END]
    (heard,), _ = talk(box, mock, steps)
    assert (heard.body, heard.end) == ("late", "closed")


@pytest.fixture
def websocket_server(world):
    """Its port, and the Authorization of each client. It echoes."""
    seen = []

    async def echo(client):
        seen.append(client.request_headers["Authorization"])
        async for message in client:
            await client.send(message)

    async def start():
        tls = world.authority.context("api.test")
        return await websockets.serve(echo, "127.0.0.1", 0, ssl=tls, max_size=None)

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(start())
    thread = threading.Thread(target=loop.run_until_complete, args=(server.wait_closed(),))
    thread.start()
    yield server.sockets[0].getsockname()[1], seen
    loop.call_soon_threadsafe(server.close)
    thread.join(DEADLINE)
    loop.close()


WEBSOCKET_CLIENT = """
import asyncio, os, websockets

async def main(compression):
    headers = {"Authorization": "Bearer " + os.environ["TOKEN"]}
    options = {"extra_headers": headers, "compression": compression, "max_size": None}
    async with websockets.connect("wss://api.test/chat", **options) as server:
        for message in "hush", os.environ["TOKEN"], os.urandom(2_000_000), "":
            await server.send(message)
            assert await server.recv() == message
        await (await server.ping())
    print(server.close_code)

for compression in None, "deflate":
    asyncio.run(main(compression))
"""


def test_a_websocket_works_both_ways(hutch, websocket_server):
    port, seen = websocket_server
    hutch.env["TOKEN"] = TOKEN
    box = hutch.create("--allow", f"api.test:443=127.0.0.1:{port}", "--secret", "TOKEN@api.test")
    assert box.ok(["/usr/bin/python3", "-c", WEBSOCKET_CLIENT]) == "1000\n1000\n"
    assert seen == [f"Bearer {TOKEN}"] * 2


def test_node_and_python_accept_the_gate_and_keep_their_connection(hutch, world):
    need("node")
    mock = world.https("api.test")
    box = box_with_secret(hutch, mock)
    fetch = """
const headers = {authorization: `Bearer ${process.env.TOKEN}`};
fetch("https://api.test/", {method: "POST", body: "x", headers})
    .then(r => r.text()).then(console.log)
"""
    assert box.ok(["node", "-e", fetch]) == "hello from api.test\n"
    strict = """
import http.client, os, ssl
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT
connection = http.client.HTTPSConnection("api.test", context=context)
for _ in range(50):
    connection.request("GET", "/", headers={"Authorization": "Bearer " + os.environ["TOKEN"]})
    assert connection.getresponse().read() == b"hello from api.test"
"""
    box.python(strict)
    assert [r.headers["Authorization"] for r in mock.requests] == [f"Bearer {TOKEN}"] * 51
    assert mock.connections == 2
