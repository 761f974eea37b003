"""OTLP traces and logs, as the official parser reads them."""

import json
import re
import threading
from pathlib import Path

import pytest

from harness import remote
from harness.box import Box
from harness.settings import until
from harness.telemetry import Collector, export_figure

pytestmark = [pytest.mark.clients, pytest.mark.one_tier]

TRACE, CALLER = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
OTHER_TRACE, OTHER_CALLER = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
PRIVATE = "words-of-a-customer"


def seqs(records):
    return [record["attributes"]["hutch.event.seq"] for record in records]


def log_of(hutch):
    return (hutch.home / "daemon.log").read_text()


def spans_of(spans, box, name):
    return [s for s in spans if (s["attributes"]["hutch.box.id"], s["name"]) == (box.id, name)]


def test_spans_join_the_callers_trace_and_content_stays_unless_asked_for(hutch, api, world):
    collector = Collector(hutch, world)
    collector.configure()
    request = {"session": "chat-1", "workflow": "triage", "labels": {"note": PRIVATE}}
    made = api.post("/v1/boxes", request, headers={"traceparent": f"00-{TRACE}-{CALLER}-01"})
    box = Box(api, made["id"])
    box.ok(f"echo {PRIVATE}")
    elsewhere = {"traceparent": f"00-{OTHER_TRACE}-{OTHER_CALLER}-01"}
    api.post(f"{box.url}/exec", {"command": "exit 3"}, headers=elsewhere)
    box.write(f"/tmp/{PRIVATE}", b"x")
    box.fails("getent hosts nowhere.example")
    fork = Box(api, hutch("fork", box.id).out.strip())
    alone = hutch.create()
    hutch("rm", fork.id, box.id, alone.id)
    spans, logs = collector.read()

    (whole,) = spans_of(spans, box, "box default")
    assert (whole["trace"], whole["parent"], whole["failed"]) == (TRACE, CALLER, False)
    assert whole["resource"]["service.name"] == "hutch"
    assert whole["attributes"]["gen_ai.conversation.id"] == "chat-1"
    assert whole["attributes"]["gen_ai.workflow.name"] == "triage"
    echo, failing, _ = spans_of(spans, box, "command")
    assert (echo["trace"], echo["parent"], echo["failed"]) == (TRACE, whole["span"], False)
    assert whole["start"] <= echo["start"] <= echo["end"] <= whole["end"]
    assert (failing["trace"], failing["parent"]) == (OTHER_TRACE, OTHER_CALLER)
    assert failing["links"] == [[TRACE, whole["span"]]]
    assert (failing["failed"], failing["attributes"]["process.exit.code"]) == (True, 3)
    (forked,) = spans_of(spans, fork, "box default")
    assert (forked["trace"], forked["parent"]) == (TRACE, whole["span"])
    (root,) = spans_of(spans, alone, "box default")
    assert root["parent"] == ""
    assert root["trace"] not in (TRACE, OTHER_TRACE)
    assert len({span["span"] for span in spans}) == len(spans)

    events = api.items("/v1/events")
    assert seqs(logs) == [event["seq"] for event in events]
    assert [log["name"] for log in logs] == [f"hutch.{event['type']}" for event in events]
    started = next(log for log in logs if log["name"] == "hutch.command.started")
    assert (started["trace"], started["span"]) == (TRACE, echo["span"])
    denied = next(log for log in logs if log["name"] == "hutch.network.denied")
    assert (denied["severity"], denied["body"]["host"]) == ("WARN", "nowhere.example")
    assert {each.headers["Content-Type"] for each in collector.taken} == {"application/x-protobuf"}
    assert not any(PRIVATE.encode() in each.body for each in collector.taken)

    collector.taken.clear()
    collector.configure(content=True)
    hutch("run", "--", "echo", PRIVATE)
    spans, logs = collector.read()
    assert spans[0]["attributes"]["process.command_line"] == f"echo {PRIVATE}"
    later = api.items("/v1/events")[len(events) :]
    assert [log["body"] for log in logs] == [event["data"] for event in later]


def test_a_collector_that_hangs_or_fails_stops_no_box_and_misses_nothing(hutch, api, world):
    collector = Collector(hutch, world)
    collector.configure()
    released = threading.Event()
    world.cleanup.callback(released.set)
    collector.mock.answer = lambda request: released.wait()
    box = hutch.create()
    until("the collector is stuck", lambda: collector.mock.requests)
    for i in range(300):  # more than a batch
        box.write(f"/tmp/{i % 2}", b"x")
    box.ok("true")
    hutch.stop_daemon()  # with that request under way

    collector.mock.answer = lambda request: request.reply(status=503, headers={"Retry-After": "1"})
    hutch("rm", box.id)
    until("it was refused", lambda: export_figure(api, "failures", "logs"))
    assert export_figure(api, "pending", "logs") == len(api.items("/v1/events"))
    assert "cannot export logs, and will try again: the collector answered 503" in log_of(hutch)
    hutch.crash()

    def take_small_ones(request):
        if len(request.body) > 30_000:
            request.reply(b"x" * 100_000, status=413)
        else:
            collector.accept(request)

    collector.mock.answer = take_small_ones
    hutch.daemon()
    spans, logs = collector.read()
    assert seqs(logs) == [event["seq"] for event in api.items("/v1/events")]
    assert [span["name"] for span in spans] == ["command", "box default"]
    assert export_figure(api, "lost", "logs") == 0
    assert any(len(each.body) > 30_000 for each in collector.mock.requests)

    hutch.stop_daemon()
    hutch.daemon()
    assert export_figure(api, "pending", "logs") == 0, "what was taken would be sent again"


@pytest.mark.once
def test_exporters_that_fail_together_do_not_return_together(hutch, world):
    collector = Collector(hutch, world)
    collector.configure()
    collector.mock.answer = lambda request: request.reply(status=503)
    hutch("run", "--", "true")

    def pauses():
        return re.findall(r"answered 503 \(in (\d+) ms\)", log_of(hutch))

    until("both signals were refused", lambda: len(pauses()) == 2)
    for count in 4, 6:
        hutch.stop_daemon()
        hutch.daemon()
        until("they were refused again", lambda count=count: len(pauses()) == count)
    assert len(set(pauses())) > 1


def test_what_is_lost_is_counted(hutch, api, world):
    collector = Collector(hutch, world)
    collector.configure(signals=["logs"])
    collector.mock.answer = lambda request: request.reply(status=400)
    hutch("run", "--", "true")
    collector.drain()
    refused = len(api.items("/v1/events"))
    assert export_figure(api, "lost", "logs") == refused
    assert "not exported as logs: the collector answered 400" in log_of(hutch)

    collector.mock.answer = lambda request: request.reply(status=503)
    box = hutch.create()
    for _ in range(20):
        box.write("/tmp/file", b"x")
    hutch.stop_daemon()
    collector.configure("events: {max: 10}\n", signals=["logs"])
    hutch.daemon()
    until("the oldest are forgotten", lambda: api.items("/v1/events")[0]["seq"] > refused + 1)
    collector.mock.answer = collector.accept
    _, logs = collector.read()
    assert seqs(logs) == list(range(seqs(logs)[0], api.items("/v1/events")[-1]["seq"] + 1))
    assert export_figure(api, "lost", "logs") == seqs(logs)[0] - 1 > refused
    assert "they were forgotten before the collector took them" in log_of(hutch)
    assert {each.target for each in collector.mock.requests} == {"/v1/logs"}


def test_a_stored_secret_goes_only_to_the_collector_that_was_named(hutch, api, world):
    collector, decoy = Collector(hutch, world, secure=True), Collector(hutch, world)
    settings = {
        "endpoint": f"{collector.url}/otlp/",
        "signals": ["logs"],
        "headers": {"Authorization": {"store": "OTLP", "prefix": "Bearer "}, "X-Team": "blue"},
    }

    def fails_with(cause):
        hutch.daemon()
        until(cause, lambda: cause in log_of(hutch))
        hutch.stop_daemon()  # so that the next try need not wait

    collector.configure(**settings)
    hutch("run", "--", "true")
    fails_with("there is no stored secret OTLP")
    hutch("secret", "set", "OTLP", stdin=b"token-of-the-collector")
    fails_with("certificate")
    assert not collector.mock.requests

    collector.configure(**settings, ca=world.authority.file.read_text())
    collector.mock.answer = lambda r: r.reply(status=307, headers={"Location": decoy.url})
    fails_with("the collector answered 307")
    collector.mock.answer = collector.accept
    hutch.daemon()
    _, logs = collector.read()
    assert seqs(logs) == [event["seq"] for event in api.items("/v1/events")]
    request = collector.taken[0]
    assert request.target == "/otlp/v1/logs"
    assert request.headers["Authorization"] == "Bearer token-of-the-collector"
    assert request.headers["X-Team"] == "blue"
    assert decoy.mock.connections == 0
    assert "token-of-the-collector" not in log_of(hutch)


def test_nothing_is_loaded_or_owed_until_the_manifest_asks(hutch, api, world):
    collector = Collector(hutch, world)
    hutch("run", "--", "true")
    collector.drain()
    maps = Path(f"/proc/{hutch.daemon()['pid']}/maps")
    assert "libcurl" not in maps.read_text()
    before = len(api.items("/v1/events"))
    collector.configure()
    hutch("run", "--", "true")
    _, logs = collector.read()
    assert seqs(logs) == [event["seq"] for event in api.items("/v1/events")[before:]]
    assert "libcurl" in maps.read_text()


def test_settings_that_are_wrong_or_unsafe_are_refused(hutch):
    def check(code, **telemetry):
        remote.manifest(hutch, f"version: 1\ntelemetry: {json.dumps(telemetry)}\n")
        return hutch("policy", "check", code=code).err

    stored = {"X-Key": {"store": "KEY"}}
    for endpoint in "https://otel.example", "http://127.0.0.1:4318", "http://[::1]:4318/x":
        check(0, endpoint=endpoint, headers=stored)
    check(0, endpoint="http://otel.example:4318", headers={"X-Team": "blue"})
    for endpoint in "http://otel.example", "http://127.0.0.1.example", "http://localhost.example":
        assert "without TLS" in check(125, endpoint=endpoint, headers=stored)
    for endpoint in "otel:4318", "file:///x", "http://a:b@c", "http://c?x", "http://c:0", "http://":
        assert "http or https URL" in check(125, endpoint=endpoint)
    good = "https://otel.example"
    assert "cannot be set" in check(125, endpoint=good, headers={"content-length": "1"})
    assert "printable" in check(125, endpoint=good, headers={"X-Team": "a\r\nHost: b"})
    assert "endpoint" in check(125, content=True)
