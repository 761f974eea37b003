"""What a box leaves unread is bounded for that box, and costs no other box anything."""

import itertools
import json

import pytest

from harness.http2 import Http2Mock
from harness.settings import MIB, need, until
from harness.talk import box_with_secret

pytestmark = [pytest.mark.once, pytest.mark.one_tier]

REFUSED_STREAM = 7


def serve(world, answer):
    mock = Http2Mock("api.test", answer, world.authority.context("api.test"))
    world.cleanup.callback(mock.close)
    return mock


UNREAD_DOWNLOADS = """
const session = require("http2").connect("https://api.test");
const ask = path => new Promise(done => {
    const stream = session.request({":path": path}).on("error", () => {});
    stream.on("response", head => stream.once("data", () => {
        done({stream: stream.pause(), status: head[":status"]});
    }));
});
(async () => {
    const small = await Promise.all(Array.from({length: 80}, () => ask("/small")));
    const large = [];
    while (large.length < 13)
        large.push(await ask("/large"));
    await new Promise(done => large[0].stream.on("close", done).destroy(new Error()));
    await new Promise(done => session.ping(done));
    const all = [...small, ...large, await ask("/large")];
    process.exit(console.log(JSON.stringify(all.map(each => each.status))));
})();
"""


def test_decoding_is_bounded_by_its_memory(hutch, world):
    import brotli

    need("node")
    large = brotli.compress(bytes(32 * MIB), quality=2, lgwin=24)
    small = brotli.compress(b"some text", lgwin=24)

    def answer(stream):
        body = small if stream.headers[":path"] == "/small" else large
        stream.reply([body], lambda: None, **{"content-encoding": "br"})

    box = box_with_secret(hutch, serve(world, answer))
    statuses = json.loads(box.ok(["node", "-e", UNREAD_DOWNLOADS]))
    assert statuses == [200] * (80 + 12) + [502, 200]


def test_decoding_that_outgrows_the_bound_is_reset(hutch, world):
    import brotli

    need("node")
    streams, body = [], brotli.compress(bytes(32 * MIB), quality=2, lgwin=24)

    def answer(stream):
        stream.session.send_headers(stream.id, [(":status", "200"), ("content-encoding", "br")])
        streams.append(stream)
        for each in streams if len(streams) == 20 else []:
            each.session.send_data(each.id, body, end_stream=True)

    client = """
const session = require("http2").connect("https://api.test");
const fate = () => new Promise(done => {
    const stream = session.request().on("error", () => {}).on("close", () => done("reset"));
    stream.once("data", () => done("read", stream.pause()));
});
Promise.all(Array.from({length: 20}, fate)).then(all => process.exit(console.log(all.join())));
"""
    box = box_with_secret(hutch, serve(world, answer))
    fates = box.ok(["node", "-e", client]).strip().split(",")
    assert (fates.count("read"), fates.count("reset")) == (15, 5)
    until("it is an event", lambda: "compressed" in json.dumps(box.events("network.failed")))


MANY_STREAMS = """
const connect = () => require("http2").connect("https://api.test");
const ask = session => new Promise(done => {
    const stream = session.request().on("error", () => {});
    stream.on("response", () => done(0)).on("close", () => done(stream.rstCode));
});
(async () => {
    const codes = [];
    for (let i = 0; i < 21; i++) {
        const session = connect();
        codes.push(...await Promise.all(Array.from({length: 100}, () => ask(session))));
    }
    process.exit(console.log(JSON.stringify(codes)));
})();
"""


def test_open_streams_are_bounded_for_the_whole_box(hutch, world):
    need("node")
    mock = serve(world, lambda stream: stream.reply([], lambda: None))
    codes = json.loads(box_with_secret(hutch, mock).ok(["node", "-e", MANY_STREAMS]))
    assert codes == [0] * 2048 + [REFUSED_STREAM] * 52


STALLED_STREAMS = """
const [connections, stalled] = process.argv.slice(1, 3).map(Number);
const ask = (session, path) => session.request({":path": path}).on("error", () => {});
for (let i = 0; i < connections; i++) {
    const session = require("http2").connect("https://api.test");
    for (let j = 0; j < stalled; j++)
        ask(session, "/");
    if (connections == 1)
        ask(session, "/long").resume().on("end", () => process.exit(0));
}
"""


def test_stalled_streams_of_one_box_do_not_stall_another(hutch, world):
    need("node")

    def answer(stream):
        blocks = 96 if stream.headers[":path"] == "/long" else 1000
        stream.reply(itertools.repeat(bytes(65536), blocks))

    mock = serve(world, answer)
    hoarder, other = box_with_secret(hutch, mock), box_with_secret(hutch, mock)
    hoarder.start(["node", "-e", STALLED_STREAMS, "5", "18"])
    until("all loans are out", lambda: sum(stream.sent for stream in mock.streams) > 67 * MIB)
    other.ok(["node", "-e", STALLED_STREAMS, "1", "3"], timeout=20)
