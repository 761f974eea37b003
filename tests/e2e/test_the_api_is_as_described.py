import contextlib

import jsonschema
import pytest

from harness import (
    host,
    routes_access,
    routes_approvals,
    routes_browser,
    routes_budgets,
    routes_desktop,
    routes_images,
    routes_life,
    routes_reports,
    routes_stops,
    routes_timeline,
    routes_tools,
    routes_view,
    spec,
    trees,
)
from harness.api import Reply
from harness.box import FOREVER, Box
from harness.settings import KIB, MIB, until

pytestmark = pytest.mark.one_tier

PIN = "api.example:443=127.0.0.1:9"  # never dialled
GET = b"GET /v1/boxes HTTP/1.1\r\nHost: x\r\n"
POST = b"POST /v1/boxes HTTP/1.1\r\nHost: x\r\n"
CHUNKED = b"Transfer-Encoding: chunked\r\n"
BAD_HTTP = [
    (400, b"\x16\x03\x01\x02\x00\x01\x00\r\n\r\n"),
    (400, b"GET /v1/boxes HTTP/1.1\nHost: x\n\n"),
    (400, GET + b"Name : value\r\n\r\n"),
    (400, GET + b"A: b\r\n folded\r\n\r\n"),
    (400, POST + b"Content-Length: -1\r\n\r\n"),
    (400, POST + b"Content-Length: 2\r\nContent-Length: 3\r\n\r\n{} "),
    (400, POST + b"Content-Length: 2\r\n" + CHUNKED + b"\r\n0\r\n\r\n"),
    (400, POST + CHUNKED + b"\r\nzz\r\n"),
    (400, b"GET /v1/boxes?label=%zz HTTP/1.1\r\nHost: x\r\n\r\n"),
    (413, POST + b"Content-Length: 4194305\r\n\r\n"),
    (413, b"PUT /v1/secrets/a HTTP/1.1\r\nHost: x\r\nContent-Length: 1048577\r\n\r\n"),
    (413, POST + CHUNKED + b"\r\n" + (b"10000\r\n" + b" " * 0x10000 + b"\r\n") * 65),
    (431, GET + b"A: " + b"x" * 33 * KIB + b"\r\n\r\n"),
    (431, GET + b"A: b\r\n" * 101 + b"\r\n"),
]
BAD_BOXES = [
    b"{",
    b"[]",
    b'{"name": "a"} trailing',
    b'{"name": "a", "name": "b"}',
    b'{"limits": {"pids": 64, "pids": 65}}',
    b'{"session": "\xff"}',
    b'{"session": "a\\u0000b"}',
    b"[" * 100_000,
    {"nmae": "typo"},
    {"limits": {"memroy": "1G"}},
    {"main": {"argv": ["true"], "unknown": 1}},
    {"name": 7},
    {"name": "../up"},
    {"root": "yes"},
    {"session": ""},
    {"labels": {"a": 1}},
    {"labels": {str(n): "" for n in range(65)}},
    {"env": {"A=B": "c"}},
    {"limits": {"memory": "lots"}},
    {"limits": {"disk": -1}},
    {"limits": {"cpus": 0}},
    {"limits": {"pids": 1.5}},
    {"limits": {"ttl": 0}},
    {"limits": {"ttl": 1e300}},
    {"limits": {"ttl": "366d"}},
]
BAD_COMMANDS = [
    {},
    {"argv": []},
    {"argv": "true"},
    {"argv": [1]},
    {"argv": ["a\0b"]},
    {"argv": [{"base64": "!"}]},
    {"argv": ["true"], "command": "true"},
    {"argv": ["true"], "shell": "main"},
    {"command": "true", "shell": "../up"},
    {"command": "true", "timeout": "soon"},
    {"command": "true", "timeout": -1},
    {"command": "true", "tty": {"rows": 0, "cols": 80}},
    {"command": "true", "extra": True},
]


def exchange(api, request):
    client = api.connect()
    with contextlib.suppress(BrokenPipeError):
        client.sendall(request)
    with Reply(client, spec.find_operation("GET", "/v1/boxes")) as reply:
        reply.body()
        return reply.status


def use_the_drive(api):
    written = api.call("PUT", "/v1/drive/notes.txt", b"noted")
    assert api.items("/v1/drive") == [written]
    assert api.get("/v1/drive/notes.txt") == b"noted"
    assert api.call("DELETE", "/v1/drive/notes.txt")["removed"]


def test_every_operation_works_and_answers_as_described(hutch, api):
    for routes in routes_life, routes_images, routes_view, routes_access:
        routes.use_every_route(hutch, api)
    routes_reports.use_every_route(hutch, api)
    routes_approvals.use_every_route(hutch, api)
    routes_timeline.use_every_route(hutch, api)
    routes_tools.use_every_route(hutch, api)
    routes_browser.use_every_route(hutch, api)
    use_the_drive(api)
    routes_budgets.use_every_route(api)
    routes_desktop.use_every_route(api)
    routes_stops.use_every_route(hutch, api)
    box = Box(api, api.post("/v1/boxes", {"keep_out": True, "name": None})["id"])
    assert api.items("/v1/boxes")[0]["id"] == box.show()["id"]
    api.post(f"{box.url}/renew", {"ttl": "1h30m"})
    box.ok("echo kept >/out/f")

    api.call("PUT", "/v1/secrets/TOKEN", {"value": "stored-value"})
    assert [secret["name"] for secret in api.items("/v1/secrets")] == ["TOKEN"]
    api.post(f"{box.url}/allow", {"allow": [PIN], "secrets": ["TOKEN@api.example"]})
    assert api.get(f"{box.url}/policy")["revision"] == box.show()["network"]["revision"]
    api.post(f"{box.url}/revoke", {"allow": [PIN], "secrets": ["TOKEN"]})
    api.call("DELETE", "/v1/secrets/TOKEN")
    assert len(api.get("/v1/jwks")["keys"]) == 1

    process = box.start(["cat"], tty={"rows": 24, "cols": 80})
    api.post(f"{process}/resize", {"rows": 25, "cols": 81})
    api.post(f"{process}/stdin", b"typed\n")
    box.until_printed(process, b"typed")
    api.post(f"{process}/signal", {"signal": "CONT"})
    assert api.items(f"{box.url}/processes") == [api.get(process)]
    api.call("DELETE", process)

    files = f"{box.url}/files"
    api.post(f"{files}/mkdir", path="d")
    with api.open("GET", f"{files}/watch", path="d") as watch:
        api.call("PUT", f"{files}/tree", trees.tar(("a", b"a")), path="d")
        next(watch.lines())
    box.write("d/b", box.read("d/a"))
    api.post(f"{files}/move", path="d/b", to="d/c")
    api.call("DELETE", files, path="d/a")
    assert api.get(f"{files}/stat", path="d/c")["size"] == 1
    assert len(api.items(f"{files}/list", path="d")) == 1
    assert trees.untar(api.get(f"{files}/tree", path="d")) == {"c": b"a"}

    api.post(f"{box.url}/end")
    assert box.wait()["out"] == "ready"
    api.get(f"{box.url}/out")
    api.call("DELETE", f"{box.url}/out")
    assert box.events("out.collected")
    api.call("DELETE", box.url)
    with api.open("POST", "/v1/boxes", {"ephemeral": True}) as held:
        ephemeral = Box(api, held.body()["id"])
        api.post(f"{ephemeral.url}/hold")
    until("it has ended", lambda: ephemeral.events("box.ended"))
    assert api.items("/v1/tiers")[0]["usable"]
    daemon = api.get("/v1/daemon")
    api.post("/v1/daemon/stop")
    assert host.has_ended(daemon["launcher_pid"])
    assert api.succeeded == spec.operation_ids()


def test_the_judge_of_replies_can_say_no():
    error = {"code": "c", "message": "m", "remedy": "r"}
    spec.check_schema("ErrorDetail", error)
    spec.check_schema("Cursor", None)
    for wrong in error | {"code": None}, error | {"undocumented": 1}, {"code": "c"}:
        with pytest.raises(jsonschema.ValidationError):
            spec.check_schema("ErrorDetail", wrong)


def test_malformed_and_oversized_http_is_refused(api):
    for status, request in BAD_HTTP:
        assert exchange(api, request) == status, request[:99]
    assert exchange(api, GET + b"A: " + b"x" * 30 * KIB + b"\r\n\r\n") == 200
    assert api.post("/v1/boxes", b"{}".ljust(4 * MIB))["state"] == "running"


def test_a_bad_box_request_is_refused_and_makes_nothing(hutch, api):
    for body in BAD_BOXES:
        assert api.refused("POST", "/v1/boxes", body)[0] == 400, str(body)[:99]
    for body in {"image": "other"}, {"isolation": "other"}, {"profile": "other"}:
        assert 400 <= api.refused("POST", "/v1/boxes", body)[0] < 500, body
    assert hutch.boxes("--all") == hutch.box_remains() == []


def test_a_bad_command_is_refused_and_runs_nothing(box):
    for route in f"{box.url}/exec", f"{box.url}/processes":
        for body in BAD_COMMANDS:
            assert box.api.refused("POST", route, body)[0] == 400, body
        too_long = {"argv": ["true", *["x" * 100 * KIB] * 3]}
        assert box.api.refused("POST", route, too_long) == (413, "too_large")
    assert box.events("command.started") == []
    box.ok(["true", *["x" * 100 * KIB] * 2])


def test_unknown_routes_methods_ids_and_parameters_are_refused(box):
    refused, files = box.api.refused, f"{box.url}/files"
    assert refused("GET", "/v2/boxes") == (404, "no_such_route")
    assert refused("PUT", "/v1/boxes", b"") == (405, "method_not_allowed")
    assert refused("GET", "/v1/boxes/nobody") == (404, "no_such_box")
    assert refused("GET", f"{box.url}/processes/99") == (404, "no_such_process")
    for query in {"colour": "red"}, {"limit": 0}, {"limit": 1001}, {"limit": "x"}, {"all": "maybe"}:
        assert refused("GET", "/v1/boxes", **query)[0] == 400, query
    for query in {}, {"path": ""}, {"path": "a\0b"}, {"path": "x/" * 2048}, {"path": ["a", "b"]}:
        assert refused("GET", files, **query)[0] == 400, str(query)[:99]
    assert refused("PUT", files, b"", path="f", mode="4755")[0] == 400
    process = box.start(FOREVER.split())
    assert refused("POST", f"{process}/signal", {"signal": "NOPE"})[0] == 400
    assert 400 <= refused("POST", f"{process}/resize", {"rows": 1, "cols": 1})[0] < 500


@pytest.mark.waits
def test_half_sent_requests_hold_up_nobody_and_time_out(api):
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(api.connect()) for _ in range(50)]
        for number, client in enumerate(clients):
            client.sendall(GET if number % 2 else POST + b"Content-Length: 9\r\n\r\n{")
        Box(api, api.post("/v1/boxes", {})["id"]).ok("true")
        assert {client.recv(12) for client in clients} == {b"HTTP/1.1 408"}


def test_pipelining_and_expect_continue_work(box):
    with box.api.connect() as client, client.makefile("rb") as replies:
        head = f"PUT {box.url}/files?path=f HTTP/1.1\r\nHost: x\r\nContent-Length: 2\r\n"
        client.sendall(head.encode() + b"Expect: 100-continue\r\n\r\n")
        assert replies.readline().startswith(b"HTTP/1.1 100")
        client.sendall(b"hi" + GET + b"\r\n" + GET + b"Connection: close\r\n\r\n")
        assert replies.read().count(b"HTTP/1.1 200") == 3
    assert box.read("f") == b"hi"
