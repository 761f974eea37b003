"""A host that echoes a secret shows the box only a mask."""

import asyncio
import base64
import gzip
import json
import socket
import subprocess
import threading
import zlib
from urllib.parse import quote

import pytest

from harness.asking import ask, talk
from harness.box import output_of
from harness.settings import DEADLINE, need
from harness.world import free_port

pytestmark = [pytest.mark.once, pytest.mark.one_tier]

SECRET = "sk/live+4f9a1c7e2b8d6035="
MASK = "*" * len(SECRET)
BEARER = {"Authorization": "Bearer $TOKEN"}


@pytest.fixture
def server(world):
    return world.https("api.test")


def box_for(hutch, rule):
    hutch.env["TOKEN"] = SECRET
    return hutch.create("--allow", rule, "--secret", "TOKEN@api.test")


def test_each_part_of_a_response_is_masked_in_each_spelling(hutch, server):
    def answer(request):
        sent = request.headers["Authorization"].split()[1]
        spellings = [sent, quote(SECRET, safe=""), json.dumps(SECRET).replace("/", "\\/")[1:-1]]
        body = " ".join(spellings)
        request.handler.wfile.write(
            f"HTTP/1.1 401 No {sent}\r\nX-Echo: <{sent}>\r\nHutch-Gate: denied\r\n"
            f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
        )

    server.answer = answer
    box = box_for(hutch, server.pin)
    pair = "git:" + box.ok("printenv TOKEN").strip()
    as_basic = {"Authorization": "Basic " + base64.b64encode(pair.encode()).decode()}
    bearer, basic = talk(box, ask(server.url, BEARER), ask(server.url, as_basic))
    assert (bearer.reason, bearer.headers["x-echo"]) == (f"No {MASK}", f"<{MASK}>")
    assert bearer.body == f"{MASK} {MASK}****** {MASK}*"
    assert bearer.headers["content-length"] == str(len(bearer.body))
    assert "hutch-gate" not in bearer.headers
    assert set(basic.body + basic.headers["x-echo"]) == set("<* >")


def test_a_compressed_echo_is_masked_and_an_unreadable_one_withheld(hutch, server):
    import brotli

    need("zstd")
    text = f"<{SECRET}> and more\n".encode() * 20000
    encoded = {
        "identity": text,
        "gzip": gzip.compress(text),
        "deflate": zlib.compress(text),
        "br": brotli.compress(text, quality=5),
        "zstd": subprocess.check_output(["zstd", "-c"], input=text),
        "compress": text,
        "gzip,gzip": gzip.compress(gzip.compress(text)),
        "x-gzip": gzip.compress(text)[:-20],
    }

    def answer(request):
        coding = request.headers["Accept-Encoding"]
        request.reply(encoded[coding], headers={"Content-Encoding": coding})

    server.answer = answer
    box = box_for(hutch, server.pin)
    fetch = f"curl -sSf {server.url} -H 'Accept-Encoding: %s' -o body && uniq -c body"
    for coding in list(encoded)[:5]:
        assert box.ok(fetch % coding).split() == ["20000", f"<{MASK}>", "and", "more"], coding
    assert "curl: (" in box.fails(fetch % "x-gzip")  # cut short, which must not look complete
    head, *withheld = talk(
        box,
        ask(server.url, {"Accept-Encoding": "gzip"}, "HEAD"),
        *(ask(server.url, {"Accept-Encoding": coding}) for coding in ("compress", "gzip,gzip")),
    )
    assert (head.status, head.headers.get("content-encoding")) == (200, None)
    for reply in withheld:
        assert "identity" in reply.refusal(502)["remedy"]


def test_a_range_of_compressed_bytes_is_withheld(hutch, server):
    def answer(request):
        coding = request.headers["Accept-Encoding"]
        part = (gzip.compress if coding == "gzip" else bytes)(f"<{SECRET}>".encode())
        headers = {"Content-Encoding": coding, "Content-Range": f"bytes 0-{len(part) - 1}/999"}
        request.reply(part, 206, headers)

    server.answer = answer
    plain, packed = talk(
        box_for(hutch, server.pin),
        *(
            ask(server.url, {"Range": "bytes=0-", "Accept-Encoding": c})
            for c in ("identity", "gzip")
        ),
    )
    assert (plain.status, plain.body) == (206, f"<{MASK}>")
    assert plain.headers["content-range"] == f"bytes 0-{len(plain.body) - 1}/999"
    assert "identity" in packed.refusal(502)["remedy"]
    assert "content-range" not in packed.headers


def test_a_stream_is_held_only_within_a_secret_and_follows_its_rotation(hutch, server):
    rotated = "sk-rotated-0b7d33e1"
    may_go_on = threading.Semaphore(0)

    def events():
        yield b"data: one\n\n"
        assert may_go_on.acquire(timeout=DEADLINE)
        yield f"data: two {SECRET[:9]}".encode()
        assert may_go_on.acquire(timeout=DEADLINE)
        yield from (bytes([byte]) for byte in f"{SECRET[9:]} {rotated}\n\ndata: sk".encode())

    server.answer = lambda r: r.reply(events(), headers={"Content-Type": "text/event-stream"})
    box = box_for(hutch, server.pin)
    process = box.start(f"curl -sSN {server.url}")
    box.until_printed(process, b"data: one\n\n")
    may_go_on.release()
    box.until_printed(process, b"data: two ")
    hutch("allow", box.id, "--secret", "TOKEN@api.test", env={"TOKEN": rotated})
    may_go_on.release()
    expected = f"data: one\n\ndata: two {MASK} {'*' * len(rotated)}\n\ndata: sk"
    assert box.result(process)["exit_code"] == 0
    assert output_of(box.api.get(f"{process}/output")).decode() == expected


WEBSOCKET_CLIENT = """
import asyncio, os, websockets
async def main(compression):
    headers = {"Authorization": "Bearer " + os.environ["TOKEN"]}
    async with websockets.connect("wss://api.test/", extra_headers=headers,
                                  compression=compression) as ws:
        await ws.send("sk")
        whole, pieces, long = [await ws.recv() for _ in range(3)]
        print(len(ws.extensions), whole, pieces, long == whole * 20000)
for compression in (None, "deflate"):
    asyncio.run(main(compression))
"""


@pytest.fixture
def websocket_port(world):
    import websockets

    async def echo(ws):
        text = ws.request_headers["Authorization"].split()[1] + await ws.recv()
        await ws.send(text)
        await ws.send(list(text))
        await ws.send(text * 20000)
        await ws.wait_closed()

    async def serve(listener, stop):
        async with websockets.serve(echo, sock=listener, ssl=world.authority.context("api.test")):
            await asyncio.to_thread(stop.wait)

    listener, stop = socket.create_server(("127.0.0.1", 0)), threading.Event()
    thread = threading.Thread(target=asyncio.run, args=(serve(listener, stop),), daemon=True)
    thread.start()
    yield listener.getsockname()[1]
    stop.set()
    thread.join(DEADLINE)


def test_websocket_messages_are_masked_with_or_without_compression(hutch, websocket_port):
    box = box_for(hutch, f"api.test:443=127.0.0.1:{websocket_port}")
    lines = box.ok(["/usr/bin/python3", "-c", WEBSOCKET_CLIENT]).splitlines()
    assert lines == [f"{extensions} {MASK}sk {MASK}sk True" for extensions in (0, 1)]


GRPC_SERVER = """
import concurrent.futures, grpc, pathlib, sys
def tell(requests, context):
    sent = dict(context.invocation_metadata())["authorization"].split()[1]
    context.send_initial_metadata([("first", sent)])
    context.set_trailing_metadata([("last", sent)])
    for request in requests:
        yield (sent * 1000).encode() + request
    context.abort(grpc.StatusCode.UNAUTHENTICATED, "bad " + sent)
methods = {"Tell": grpc.stream_stream_rpc_method_handler(tell)}
server = grpc.server(concurrent.futures.ThreadPoolExecutor(2),
                     [grpc.method_handlers_generic_handler("Echo", methods)],
                     compression=grpc.Compression[sys.argv[2]])
pair = [pathlib.Path(path).read_bytes() for path in reversed(sys.argv[3:])]
server.add_secure_port("127.0.0.1:" + sys.argv[1], grpc.ssl_server_credentials([pair]))
server.start()
server.wait_for_termination()
"""
GRPC_CLIENT = """
import grpc, json, os, queue
channel = grpc.secure_channel("api.test:443", grpc.ssl_channel_credentials())
outbox = queue.Queue()
call = channel.stream_stream("/Echo/Tell")(
    iter(outbox.get, None), metadata=[("authorization", "Bearer " + os.environ["TOKEN"])])
outbox.put(b"sk")  # could begin the secret, and the server says no more until it is answered
message = next(call).decode()
outbox.put(None)
metadata = dict([*call.initial_metadata(), *call.trailing_metadata()])
print(json.dumps([message, metadata["first"], metadata["last"], call.details()]))
"""


@pytest.mark.parametrize("compression", ["NoCompression", "Gzip"])
def test_grpc_messages_and_trailers_are_masked_and_never_wait(hutch, world, compression):
    port, files = free_port(), world.authority.issue("api.test")
    world.server("/usr/bin/python3", "-c", GRPC_SERVER, str(port), compression, *files, port=port)
    box = box_for(hutch, f"api.test:443=127.0.0.1:{port}")
    seen = json.loads(box.ok(["/usr/bin/python3", "-c", GRPC_CLIENT]))
    assert seen == [MASK * 1000 + "sk", MASK, MASK, f"bad {MASK}"]
