"""`hutch port`: previews and forwarded ports."""

import asyncio
import hashlib
import json
import os
import socket
import threading
from urllib.parse import urlsplit

import pytest
import websockets

from harness.client_sets import client_set
from harness.remote import fetch
from harness.settings import MIB, need, until

SERVER = """
import hashlib, http.server, json, socket, sys, time
class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    def do_GET(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        if self.path == "/garbage":
            self.close_connection = True
            return self.wfile.write(b"SSH-2.0\\r\\n")
        self.send_response(200)
        self.send_header("Set-Cookie", "own=1")
        self.send_header("Set-Cookie", "shared=1; domain=localhost")
        if self.path == "/stream":
            self.end_headers()
            self.wfile.write(b"first\\n")
            time.sleep(1000)
        seen = {"path": self.path, "headers": dict(self.headers), "host": socket.gethostname()}
        text = json.dumps(seen | {"sum": hashlib.sha256(body).hexdigest()}).encode()
        self.send_header("Content-Length", len(text))
        self.end_headers()
        self.wfile.write(text)
    do_POST = do_GET
class Server(http.server.ThreadingHTTPServer):
    address_family = socket.AF_INET6 if ":" in sys.argv[1] else socket.AF_INET
    request_queue_size = 128
server = Server((sys.argv[1], 8000), Handler)
print("up", flush=True)
server.serve_forever()
"""
ECHO = """
import socket
server = socket.create_server(("127.0.0.1", 7000))
print("up", flush=True)
while client := server.accept()[0]:
    total = 0
    while piece := client.recv(65536):
        client.sendall(piece)
        total += len(piece)
    client.sendall(b"%d" % total)
    client.close()
"""
WEBSOCKET = """
import asyncio, websockets
async def echo(peer, *_):
    async for message in peer:
        await peer.send(message)
async def main():
    async with websockets.serve(echo, "127.0.0.1", 8001, max_size=None):
        print("up", flush=True)
        await asyncio.Future()
asyncio.run(main())
"""


def start(box, program, *args):
    box.until_printed(box.start(["python3", "-c", program, *args]), b"up")


@pytest.fixture
def preview(hutch, box):
    start(box, SERVER, "127.0.0.1")
    return hutch("port", box.id, "8000", "--json").json


@pytest.mark.tier_smoke
@pytest.mark.slow_in_a_microvm
def test_two_boxes_serve_the_same_port_each_at_its_own_origin(hutch, box, preview):
    need("curl")
    other = hutch.create()
    start(other, SERVER, "::1")
    for each in box, other:
        url = hutch("port", each.id, "8000").out.strip()
        assert hutch.program("curl", "-sf", url).json["host"] == each.host_name
    body = os.urandom(6 * MIB)
    reply = fetch(preview["url"], "POST", body)
    assert json.loads(reply.data)["sum"] == hashlib.sha256(body).hexdigest()


@pytest.mark.one_tier
def test_a_token_opens_one_port_of_one_box(hutch, box, preview):
    origin, token = preview["origin"], preview["token"]
    child = hutch("fork", box.id).out.strip()
    for url in (
        origin,
        f"{origin}/?hutch_token={token[:-1]}",
        f"{origin}/?hutch_token={'0' * len(token)}",
        preview["url"].replace("8000-", "8001-"),
        preview["url"].replace(box.id, child),
        preview["url"].replace(box.id, "0123456789ab"),
    ):
        assert fetch(url).status == 401, url
    listener = f"http://127.0.0.1:{urlsplit(origin).port}"
    assert fetch(f"{listener}/v1/boxes", Authorization=f"Bearer {token}").status == 401
    assert json.loads(fetch(f"{origin}/v1/boxes", Hutch_Token=token).data)["path"] == "/v1/boxes"
    hutch.crash()
    hutch.daemon()
    assert fetch(origin, Cookie=f"hutch_token=old; hutch_token={token}").status == 200
    assert fetch(origin, Cookie="hutch_token=old; " * 8 + f"hutch_token={token}").status == 401


@pytest.mark.one_tier
def test_the_box_never_sees_the_token_and_sets_no_cookie_for_others(preview):
    origin, token = preview["origin"], preview["token"]
    for reply, path in (
        (fetch(f"{origin}/a?x=1&hutch_token={token}&y=%20", Cookie="k=v"), "/a?x=1&y=%20"),
        (fetch(f"{origin}/b?k", Cookie=f"hutch_token={token}; k=v"), "/b?k"),
        (fetch(origin, Hutch_Token=token, Cookie="k=v"), "/"),
    ):
        seen = json.loads(reply.data)
        assert (seen["path"], seen["headers"]["Cookie"]) == (path, "k=v")
        assert token.encode() not in reply.data
        cookies = [cookie.partition("=")[0] for cookie in reply.headers.get_all("Set-Cookie")]
        assert "own" in cookies
        assert "shared" not in cookies


@pytest.mark.one_tier
def test_a_browser_gets_a_cookie_that_other_pages_cannot_use(preview):
    origin = preview["origin"]
    first = fetch(preview["url"].replace("/?", "//evil.example/?"), Sec_Fetch_Dest="document")
    assert (first.status, first.getheader("Location")) == (303, f"{origin}//evil.example/")
    cookie, _, attributes = first.getheader("Set-Cookie").partition(";")
    assert "HttpOnly" in attributes
    for status, headers in (
        (200, {"Origin": origin}),
        (200, {"Sec_Fetch_Site": "same-origin", "Sec_Fetch_Dest": "script"}),
        (200, {"Sec_Fetch_Site": "cross-site", "Sec_Fetch_Dest": "document"}),
        (403, {"Origin": origin.replace("8000-", "8001-")}),
        (403, {"Origin": "null"}),
        (403, {"Sec_Fetch_Site": "same-site", "Sec_Fetch_Dest": "script"}),
        (403, {"Sec_Fetch_Site": "same-site", "Sec_Fetch_Dest": "iframe"}),
    ):
        assert fetch(origin, Cookie=cookie, **headers).status == status, headers


@pytest.mark.one_tier
def test_each_failure_has_its_cause(hutch, box, preview):
    def code(url):
        reply = fetch(url)
        return reply.status, json.loads(reply.data)["error"]["code"]

    assert code(hutch("port", box.id, "9").out.strip()) == (502, "port_closed")
    assert code(preview["url"].replace("/?", "/garbage?")) == (502, "port_closed")
    hutch("pause", box.id)
    assert code(preview["url"]) == (409, "conflict")
    hutch("resume", box.id)
    assert fetch(preview["url"]).status == 200
    for port in "0", "65536", "http":
        hutch.refused("port", box.id, port, mentions="port")
    box.api.post(f"{box.url}/end")
    assert code(preview["url"]) == (410, "box_ended")
    hutch.refused("port", box.id, "8000", mentions="ended")
    hutch.refused("port", box.id, "8000", "--local", "0", mentions="ended")
    kinds = {event["type"] for event in box.api.items("/v1/events", box=box.id)}
    assert {"port.opened", "port.visited"} <= kinds


@pytest.mark.one_tier
def test_a_stream_is_not_held_back_and_ends_with_its_box(hutch, box, preview):
    parts = urlsplit(preview["url"])
    with socket.create_connection(("127.0.0.1", parts.port), box.api.deadline) as sock:
        sock.sendall(f"GET /stream?{parts.query} HTTP/1.1\r\nHost: {parts.netloc}\r\n\r\n".encode())
        lines = sock.makefile("rb")
        assert b"first\n" in iter(lines.readline, b"")
        hutch("rm", box.id)
        assert lines.read() == b""


@pytest.mark.one_tier
def test_a_visit_wakes_an_idle_box(hutch):
    box = hutch.create("--idle", "200ms")
    box.ok("python3 -m http.server 8000 &>/dev/null & until curl -s localhost:8000; do :; done")
    url = hutch("port", box.id, "8000").out.strip()
    until("it is idle", lambda: box.show()["state"] == "paused")
    assert fetch(url).status == 200


@pytest.mark.one_tier
def test_websockets_pass(hutch, box):
    start(box, WEBSOCKET)
    url = hutch("port", box.id, "8001").out.strip().replace("http", "ws")

    async def talk():
        sock = socket.create_connection(("127.0.0.1", urlsplit(url).port))
        async with websockets.connect(url, sock=sock, max_size=None) as peer:
            for message in "text", os.urandom(3 * MIB):
                await peer.send(message)
                assert await peer.recv() == message

    asyncio.run(asyncio.wait_for(talk(), box.api.deadline))


def test_a_forwarded_port_carries_any_bytes_and_half_closes(hutch, box):
    start(box, ECHO)
    forwarder = hutch.spawn("port", box.id, "7000", "--local", "0")
    host, _, port = forwarder.stdout.readline().decode().strip().partition(":")
    assert host == "127.0.0.1"
    for data in os.urandom(16 * MIB), b"":
        with socket.create_connection((host, int(port)), box.api.deadline) as sock:
            sender = threading.Thread(target=lambda d=data: (sock.sendall(d), sock.shutdown(1)))
            sender.start()
            assert sock.makefile("rb").read() == data + b"%d" % len(data)
            sender.join()
    hutch.refused("port", box.id, "7000", "--local", port, mentions="in use")
    hutch("rm", box.id)
    assert hutch.finish(forwarder).code == 0


@pytest.fixture(scope="module")
def vite():
    return client_set("vite")


@pytest.mark.clients
@pytest.mark.plain_build
@pytest.mark.one_tier
def test_stock_vite_reloads_in_a_browser_from_two_boxes_at_once(vite, hutch):
    need("node", "chromium")
    urls, boxes = [], []
    for address in "127.0.0.1", "::1":
        box = hutch.create("--in", vite.node_modules)
        box.write("index.html", b'<body><script type="module" src="/main.js"></script>')
        box.write("main.js", f"document.title = '{address}'; import.meta.hot.accept()".encode())
        server = box.start(f"node /in/node_modules/vite/bin/vite.js --host {address}")
        box.until_printed(server, b"5173")
        assert "main.js" in box.ok("curl -sf http://localhost:5173/")
        urls.append(hutch("port", box.id, "5173").out.strip())
        boxes.append(box)
    browser = hutch.spawn_program(
        ["node", vite.source / "titles.cjs", *urls], env={"NODE_PATH": str(vite.node_modules)}
    )

    def titles(count):
        lines = [browser.stdout.readline() for _ in range(count)]
        assert all(lines), browser.stderr.read()
        return sorted(map(json.loads, lines))

    origins = [url.partition("?")[0] for url in urls]
    assert titles(2) == sorted([[origins[0], "127.0.0.1", 1], [origins[1], "::1", 1]])
    for box in boxes:
        box.write("main.js", b"document.title = 'changed'; import.meta.hot.accept()")
    assert titles(2) == sorted([origin, "changed", 1] for origin in origins)
    assert hutch.finish(browser).code == 0
