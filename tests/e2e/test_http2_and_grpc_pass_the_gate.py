"""Streams are judged one by one, and otherwise behave as they would with no gate."""

import gzip
import hashlib
import itertools
import json
import os
from pathlib import Path

import pytest
from h2.events import RequestReceived
from h2.settings import SettingCodes

from harness.http2 import Http2Mock
from harness.settings import MIB, need, until
from harness.talk import BEARER, TOKEN, box_with_secret
from harness.world import free_port

pytestmark = [pytest.mark.once, pytest.mark.one_tier]

CANCEL, REFUSED_STREAM, INTERNAL_ERROR, ENHANCE_YOUR_CALM = 8, 7, 2, 11
BLOCK = os.urandom(65536)
PATHS = 'paths: ["/ok/**"]'


def answer(stream):
    session = stream.session

    def reset(code):
        stream.reset_with = code
        session.reset_stream(stream.id, code)

    match stream.headers[":path"].removeprefix("/ok/"):
        case "echo":
            stream.reply([bytes(stream.body)])
        case "packed":
            stream.reply([gzip.compress(BLOCK * 40)], **{"content-encoding": "gzip"})
        case "endless":
            stream.reply(itertools.repeat(BLOCK))
        case "trailers":
            session.send_headers(stream.id, [(":status", "103"), ("link", "</a>")])
            trailers = [("sum", "2")]
            stream.reply([b"12"], lambda: session.send_headers(stream.id, trailers, True), x="1 ")
        case "refused":
            reset(REFUSED_STREAM)
        case "broken":
            stream.reply([b"12"], lambda: reset(ENHANCE_YOUR_CALM))
        case "goodbye":
            stream.reply([b"12"], session.close_connection)
        case "silent":
            pass
        case _:
            stream.reply([b"hello"])


@pytest.fixture
def start(world):
    def start_mock(secure=True):
        mock = Http2Mock(
            "api.test", answer, world.authority.context("api.test") if secure else None
        )
        world.cleanup.callback(mock.close)
        return mock

    return start_mock


def test_curl_and_nghttp_speak_http2_with_the_credential(hutch, world, start):
    need("nghttp")
    mock, old = start(), world.https("old.test")
    box = box_with_secret(hutch, mock, old)
    box.write("/tmp/large", BLOCK * 80)
    curl = f"curl -fsS {BEARER}"
    assert box.ok(f"{curl} -w %{{http_version}} {mock.url}/@s%2fp") == "hello2"
    assert box.ok(f"{curl} -w %{{http_version}} {old.url}") == "hello from old.test1.1"
    box.ok(f"{curl} --data-binary @/tmp/large {mock.url}/ok/echo | cmp - /tmp/large")
    unpacked = box.ok(f"{curl} --compressed {mock.url}/ok/packed | sha1sum")
    assert unpacked.split()[0] == hashlib.sha1(BLOCK * 40).hexdigest()
    assert box.ok(f'nghttp -m 300 -H "x-api-key: $TOKEN" {mock.url}/many') == "hello" * 300

    first, last = mock.streams[0], mock.streams[-1]
    assert (first.headers[":path"], first.headers[":authority"]) == ("/@s%2fp", "api.test")
    assert (first.headers["authorization"], last.headers["x-api-key"]) == (f"Bearer {TOKEN}", TOKEN)
    assert "x-api-key" in last.never_indexed and "user-agent" not in last.never_indexed


def test_prior_knowledge_is_judged_too_and_a_download_has_no_body(hutch, start):
    mock = start(secure=False)
    box = hutch.create("--allow", mock.rule(f"methods: [GET], {PATHS}"))
    curl = f"curl -sS -o /dev/null -w %{{http_code}} --http2-prior-knowledge {mock.url}"
    assert (box.ok(f"{curl}/other"), mock.connections) == ("403", 0)
    assert box.ok(f"echo x | {curl}/ok/a -X GET -T -") == "403"
    assert box.ok(f"{curl}/ok/a") == "200"
    assert len(mock.streams) == 1


NODE_CLIENT = """
const session = require("http2").connect("https://api.test").on("error", () => {});
const seen = {};
session.on("goaway", () => seen.goaway = true);
const ask = (path, more = {}, drive = stream => stream.end()) => new Promise(done => {
    const got = {body: ""};
    const options = {endStream: false, waitForTrailers: true};
    const stream = session.request({":method": "POST", ":path": path, ...more}, options);
    stream.on("wantTrailers", () => stream.sendTrailers({sum: "1"}));
    stream.on("headers", head => got.interim = head[":status"]);
    stream.on("response", head => Object.assign(got, {status: head[":status"], x: head.x}));
    stream.on("trailers", trailers => got.sum = trailers.sum);
    stream.on("data", data => got.body += data).on("error", () => {});
    stream.on("close", () => done({...got, code: stream.rstCode}));
    drive(stream);
});
(async () => {
    const stalled = [1, 2, 3].map(() => session.request({":path": "/ok/endless"}));
    stalled.forEach(stream => stream.on("error", () => {}));
    await Promise.all(stalled.map(stream => new Promise(done => stream.on("response", done))));
    const echo = await ask("/ok/echo", {}, stream => stream.end("x".repeat(4e6)));
    seen.large = echo.body.length;
    seen.denied = await ask("/other");
    seen.fronted = await ask("/ok/a", {":authority": "other.test"});
    seen.twoNames = await ask("/ok/a", {":authority": "api.test", host: "other.test"});
    seen.huge = await ask("/ok/a", {x: "x".repeat(40000)});
    for (const name of ["trailers", "refused", "broken"])
        seen[name] = await ask(`/ok/${name}`);
    stalled.forEach(stream => stream.destroy(new Error()));
    seen.last = await ask("/ok/a");
    seen.goodbye = await ask("/ok/goodbye");
    console.log(JSON.stringify(seen));
})();
"""


def test_streams_of_one_connection_are_independent(hutch, start):
    need("node")
    mock = start()
    result = box_with_secret(hutch, mock, members=PATHS).exec(["node", "-e", NODE_CLIENT])
    assert result["exit_code"] == 0, result
    seen = json.loads(result["stdout"])
    assert seen["large"] == 4_000_000, "stalled streams hold no other up"
    refusals = [seen[name]["status"] for name in ("denied", "fronted", "twoNames", "huge")]
    assert refusals == [403, 403, 403, 400]
    assert {d["reason"] for d in result["denied"]} == {"request", "mismatch", "ambiguous"}
    wanted = {"interim": 103, "status": 200, "x": "1", "body": "12", "sum": "2", "code": 0}
    assert seen["trailers"] == wanted
    assert seen["refused"] == {"body": "", "code": REFUSED_STREAM}
    assert (seen["broken"]["status"], seen["broken"]["code"]) == (200, ENHANCE_YOUR_CALM)
    assert seen["last"]["body"] == "hello"
    assert seen["goaway"] and seen["goodbye"]["code"] == INTERNAL_ERROR

    assert (mock.connections, len(mock.streams)) == (1, 9)
    assert mock.streams[3].trailers == {"sum": "1"}
    for stalled in mock.streams[:3]:
        assert stalled.reset_with == INTERNAL_ERROR
        assert stalled.sent < 2 * MIB, "the server gets no more credit than the box gives"


RESETTING_CLIENT = """
import socket, sys, h2.connection, h2.events
session = h2.connection.H2Connection()
session.initiate_connection()
head = [(":method", "GET"), (":scheme", "http"), (":authority", "api.test")]
for _ in range(int(sys.argv[1])):
    stream = session.get_next_available_stream_id()
    session.send_headers(stream, [*head, (":path", "/ok/silent")], end_stream=True)
    session.reset_stream(stream, 8)
last = session.get_next_available_stream_id()
connection = socket.create_connection(("api.test", 80))
connection.sendall(session.data_to_send())
# Resets of a stream that is over cost nothing, and curl sends one after each request.
connection.sendall(bytes.fromhex("000004 03 00 00000001 00000005") * 1500)
session.ping(b"12345678")
connection.sendall(session.data_to_send())
while data := connection.recv(9):
    for event in session.receive_data(data):
        if isinstance(event, h2.events.ConnectionTerminated):
            sys.exit(print("sent away"))
        if isinstance(event, h2.events.PingAckReceived):
            session.send_headers(last, [*head, (":path", "/ok/a")], end_stream=True)
            connection.sendall(session.data_to_send())
        if isinstance(event, h2.events.StreamEnded):
            sys.exit(print("served"))
"""


def test_a_flood_of_resets_ends_the_connection(hutch, start):
    mock = start(secure=False)
    box = hutch.create("--allow", mock.rule(PATHS))
    client = ["/usr/bin/python3", "-c", RESETTING_CLIENT]
    assert box.ok([*client, "100"]) == "served\n"
    assert box.ok([*client, "950"]) == "sent away\n"


def test_a_cancelled_request_is_cancelled_at_the_server(hutch, start):
    need("node")
    mock = start()
    cancel = """
const stream = require("http2").connect("https://api.test").request({":path": "/ok/endless"});
stream.on("response", () => stream.close(8));
"""
    box_with_secret(hutch, mock).start(["node", "-e", cancel])
    until("it is reset", lambda: [stream.reset_with for stream in mock.streams] == [CANCEL])


GRPC_CLIENT = """
import grpc, json, os, queue
channel = grpc.secure_channel("api.test:443", grpc.ssl_channel_credentials())
metadata = [("authorization", "Bearer " + os.environ["TOKEN"])]
seen = {}
for compression in grpc.Compression.NoCompression, grpc.Compression.Gzip:
    sent = os.urandom(1_000_000) + bytes(1_000_000)
    who = channel.unary_unary("/Echo/Who")
    reply, call = who.with_call(sent, metadata=metadata, compression=compression)
    assert reply == sent
    seen["credential"] = dict(call.trailing_metadata())["seen"]

said = queue.Queue()
replies = channel.stream_stream("/Echo/Chat")(iter(said.get, None), metadata=metadata)
for method in "Missing", "Forbidden":
    said.put(method.encode() + b" the")
    assert next(replies) == method.encode() + b" the"
    failure = channel.unary_unary("/Echo/" + method).future(b"", metadata=metadata).exception()
    seen[method] = [failure.code().name, failure.details()]
said.put(None)
seen["end"] = [list(replies), replies.code().name]
print(json.dumps(seen))
"""


def test_grpc_works_unary_and_streaming_and_shows_a_denial(hutch, world):
    port, server = free_port(), Path(__file__).parent / "probes" / "grpc_echo.py"
    world.server(
        "/usr/bin/python3", server, str(port), *world.authority.issue("api.test"), port=port
    )
    paths = 'paths: ["/Echo/Who", "/Echo/Chat", "/Echo/Missing"]'
    rule = f'{{host: api.test, port: 443, to: "127.0.0.1:{port}", {paths}}}'
    hutch.env["TOKEN"] = TOKEN
    box = hutch.create("--allow", rule, "--secret", "TOKEN@api.test")
    seen = json.loads(box.ok(["/usr/bin/python3", "-c", GRPC_CLIENT]))
    assert seen["credential"] == hashlib.sha1(f"Bearer {TOKEN}".encode()).hexdigest()
    assert seen["Missing"] == ["NOT_FOUND", "no such thing"]
    assert seen["Forbidden"][0] == "PERMISSION_DENIED" and "--allow" in seen["Forbidden"][1]
    assert seen["end"] == [[], "OK"]


MALFORMED_CLIENT = """
import json, socket, h2.config, h2.connection, h2.events
lax = h2.config.H2Configuration(validate_outbound_headers=False, normalize_outbound_headers=False)
session = h2.connection.H2Connection(lax)
session.initiate_connection()
connection = socket.create_connection(("api.test", 80))

def ask(*more, path="/ok/a", method="POST"):
    stream = session.get_next_available_stream_id()
    head = [(":method", method), (":scheme", "http"), (":authority", "api.test"), (":path", path)]
    session.send_headers(stream, [*head, *more])
    session.send_data(stream, b"x", end_stream=True)
    while True:
        connection.sendall(session.data_to_send())
        for event in session.receive_data(connection.recv(65536)):
            if isinstance(event, h2.events.StreamReset) and event.stream_id == stream:
                return "reset"
            if isinstance(event, h2.events.ResponseReceived):
                return dict(event.headers)[b":status"].decode()

print(json.dumps([
    ask(("x", "a\\r\\ny: b")),
    ask(("transfer-encoding", "chunked")),
    ask(("content-length", "2")),
    ask((":path", "/other")),
    ask(path="/ok/a HTTP/1.1"),
    ask(path="/ok/a#/b"),
    ask(method="GET /other"),
    ask(("content-length", "1")),
]))
"""


def test_malformed_streams_are_refused_beside_a_valid_one(hutch, start):
    mock, answered = start(secure=False), []
    mock.answer = lambda stream: (answered.append(stream.headers), answer(stream))
    box = hutch.create("--allow", mock.rule(PATHS))
    *refused, valid = json.loads(box.ok(["/usr/bin/python3", "-c", MALFORMED_CLIENT]))
    assert set(refused) <= {"reset", "400"} and valid == "200"
    assert [headers["content-length"] for headers in answered] == ["1"]


def test_an_http2_client_is_told_why_there_is_no_server(hutch, world):
    need("nghttp", "node")
    mock = Http2Mock("api.test", answer, world.authority.context("other.test"))
    world.cleanup.callback(mock.close)
    down = f'{{host: down.test, port: 80, to: "127.0.0.1:{free_port()}", {PATHS}}}'
    box = box_with_secret(hutch, mock, more=["--allow", down])
    only_h2 = """
const stream = require("http2").connect("https://api.test").request();
stream.pipe(process.stdout);
"""
    assert "hostname mismatch" in box.ok(["node", "-e", only_h2])
    assert "refused" in box.ok("nghttp http://down.test/ok/a")
    assert mock.streams == []


def test_the_box_learns_how_many_streams_the_server_takes(hutch, start):
    need("node")
    mock = start()
    limit = {SettingCodes.MAX_CONCURRENT_STREAMS: 3}
    mock.answer = lambda stream: (stream.session.update_settings(limit), answer(stream))
    client = """
const session = require("http2").connect("https://api.test");
session.request().on("response", () => {
    process.exit(console.log(session.remoteSettings.maxConcurrentStreams));
});
"""
    assert box_with_secret(hutch, mock).ok(["node", "-e", client]).strip() == "3"


def test_blanks_after_a_value_are_dropped_as_in_http1(hutch, start):
    mock = start()
    box = box_with_secret(hutch, mock)
    assert box.ok(f'curl -fsS -A "tool/1.0 " {mock.url}') == "hello"
    assert mock.streams[0].headers["user-agent"] == "tool/1.0"


class HastyMock(Http2Mock):
    """Refuses each request at its head, and asks for no more of it, as nginx does."""

    def _note(self, session, streams, event):
        if isinstance(event, RequestReceived):
            session.send_headers(event.stream_id, [(":status", "413")], end_stream=True)
            session.reset_stream(event.stream_id)


EARLY_ANSWERS = """
const session = require("http2").connect("https://api.test");
const ask = more => new Promise(done => {
    const stream = session.request({":method": "PUT", ...more});
    stream.on("response", head => session.ping(() => done([head[":status"], stream.closed])));
});
(async () => {
    const seen = [await ask({"content-length": 9}), await ask({})];
    process.exit(console.log(JSON.stringify(seen)));
})();
"""


def test_an_early_answer_stops_only_an_upload_with_no_known_end(hutch, world):
    need("node")
    mock = HastyMock("api.test", answer, world.authority.context("api.test"))
    world.cleanup.callback(mock.close)
    seen = json.loads(box_with_secret(hutch, mock).ok(["node", "-e", EARLY_ANSWERS]))
    assert seen == [[413, False], [413, True]]
