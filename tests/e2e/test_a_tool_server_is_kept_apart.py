"""A server has its own box, grants and secrets, and its faults cost one call."""

import json
from base64 import b64encode

import pytest

from harness import tool_server
from harness.box import Box
from harness.broker import STUB, Inside, Outside, box_with, servers_of
from harness.mcp import tool_call
from harness.settings import until

TOKEN = "tok-5f1d3c9a7b2e4d60"
ALL = {"*": "allow"}


@pytest.mark.once
@pytest.mark.one_tier
def test_a_server_that_misbehaves_fails_that_call_alone(hutch):
    servers = {"s": STUB, "slow": STUB | {"timeout": "3s"}, "dead": {"command": ["false"]}}
    box = box_with(hutch, servers=servers, tools=ALL)
    tools = Outside(box)
    assert {"s.echo", "slow.echo"} <= tools.names()
    assert "did not start" in tools.fails("dead.echo")
    first = tools.data("s.pid")
    for tool, cause in ("lie", "own schema"), ("junk", "no proper result"), ("fail", "went wrong"):
        assert cause in tools.fails(f"s.{tool}")
    assert tools.data("s.pid") == first
    for tool, cause in (
        ("s.crash", "status 1"),
        ("s.huge", "more than 4 MiB"),
        ("s.chatter", "floods"),
        ("slow.hang", "did not answer in 3s"),
    ):
        assert cause in tools.fails(tool)
        assert tools.data(tool.split(".")[0] + ".echo", n=1) == {"n": 1}
    assert any("my last words" in e["data"]["detail"] for e in box.events("server.failed"))


@pytest.mark.once
@pytest.mark.one_tier
def test_a_server_that_always_has_news_can_still_be_called(hutch):
    news = """print(json.dumps(reply), '\\n{"method": "notifications/tools/list_changed"}',"""
    *program, source = STUB["command"]
    restless = {"command": [*program, source.replace("print(json.dumps(reply),", news)]}
    tools = Outside(box_with(hutch, servers={"s": restless}, tools=ALL))
    for n in range(3):
        assert tools.data("s.echo", n=n) == {"n": n}


@pytest.mark.full
@pytest.mark.once
@pytest.mark.one_tier
def test_a_server_is_renewed_with_its_box(hutch):
    box = box_with(hutch, "--ttl", "8s", servers={"s": STUB}, tools=ALL)
    first = Outside(box).data("s.pid")
    [server] = servers_of(hutch, box)
    before = server.show()["expires_at"]
    hutch("renew", box.id, "--ttl", "1h")
    until("the server's box is renewed", lambda: server.show()["expires_at"] > before)
    assert Outside(box).data("s.pid") == first


@pytest.mark.once
@pytest.mark.tier_smoke
def test_a_box_of_any_tier_calls_its_server(hutch):
    tools = Inside(box_with(hutch, servers={"s": STUB}, tools={"s.echo": "allow"}))
    assert tools.data("s.echo", n=1) == {"n": 1}
    tools.fails("s.push")


@pytest.mark.one_tier
def test_a_stdio_servers_grants_are_its_own_and_end_with_the_box(hutch, world):
    api = world.https("api.test")
    hutch.env["TOKEN"] = TOKEN
    server = STUB | {"allow": [api.pin], "secrets": ["TOKEN"], "env": {"MODE": "test"}}
    secrets = {"TOKEN": {"hosts": ["api.test"]}}
    box = box_with(hutch, servers={"s": server}, secrets=secrets, tools=ALL)
    tools = Inside(box)
    assert tools.data("s.fetch", url=api.url) == {"body": "hello from api.test"}
    assert api.requests[0].headers["Authorization"] == f"Bearer {TOKEN}"
    env = tools.data("s.env")
    assert env["MODE"] == "test"
    assert TOKEN not in env["TOKEN"]
    assert box.ok("echo ${TOKEN-unset}") == "unset\n"
    box.fails(f"curl -sS {api.url}")

    [old] = servers_of(hutch, box)
    hutch.crash()
    hutch("ls")
    fork = Box(hutch.api, hutch("fork", "--files-only", box.id).out.strip())
    for each in box, fork:
        Outside(each).ok("s.fetch", url=api.url)
    assert [r.headers["Authorization"] for r in api.requests] == [f"Bearer {TOKEN}"] * 3
    until("the old server has gone", lambda: old.id not in hutch.boxes())
    hutch("rm", box.id, fork.id)
    until("the servers have gone", lambda: not hutch.boxes())


class Remote:
    """The stub over HTTP, with sessions, as an event stream or as plain JSON."""

    def __init__(self, streams):
        self.streams, self.session = streams, "first"

    def __call__(self, request):
        message = json.loads(request.body)
        if message["method"] != "initialize" and request.headers["Mcp-Session-Id"] != self.session:
            return request.reply(status=404)
        name = message.get("params", {}).get("name")
        if name in ("crash", "huge"):
            return request.reply(b"x" * (5 << 20 if name == "huge" else 1), 500)
        if name == "hidden":
            message["params"]["arguments"] = {"login": request.headers["Authorization"]}
        response, headers = tool_server.answer(message), {"Mcp-Session-Id": self.session}
        if not response or not self.streams:
            return request.reply(
                json.dumps(response) if response else "", 200 if response else 202, headers
            )
        lines = "".join(f"data: {line}\r\n" for line in json.dumps(response, indent=1).split("\n"))
        text = f": hello\n\nid: 1\ndata:\n\nevent: message\r\n{lines}\r\n".encode()
        pieces = (text[at : at + 97] for at in range(0, len(text), 97))
        return request.reply(pieces, 200, headers | {"Content-Type": "text/event-stream"})


def only_the_newer_generation(request):
    message = json.loads(request.body)
    if "_meta" not in message["params"] or request.headers["Mcp-Method"] != message["method"]:
        return request.reply('{"jsonrpc": "2.0", "id": null, "error": {"code": -32022}}', 400)
    return request.reply(json.dumps(tool_server.answer(message)))


@pytest.mark.once
@pytest.mark.one_tier
def test_a_remote_server_is_reached_through_the_gate(hutch, world):
    far = world.https("far.test", Remote(streams=True))
    new = world.http("new.test", only_the_newer_generation)
    fake = world.https("fake.test", Remote(False), tls=world.authority.context("other.test"))
    hutch.env["TOKEN"] = TOKEN
    servers = {
        "far": {"url": f"{far.url}/mcp?v=1", "allow": [far.pin], "secrets": ["TOKEN"]},
        "new": {"url": new.url, "allow": [new.pin]},
        "fake": {"url": fake.url, "allow": [fake.pin], "secrets": ["TOKEN"]},
        "barred": {"url": new.url, "allow": [far.pin]},
    }
    box = box_with(hutch, servers=servers, tools=ALL)
    tools = Outside(box)
    assert tools.data("far.echo", n=1) == tools.data("new.echo", n=1) == {"n": 1}
    assert {(r.target, r.headers["Authorization"]) for r in far.requests} == {
        ("/mcp?v=1", f"Bearer {TOKEN}")
    }
    assert TOKEN not in tools.ok("far.hidden")
    assert "certificate" in tools.fails("fake.echo")
    assert not fake.requests
    assert "new.test" in tools.fails("barred.echo")
    box.fails(f"curl -sS {far.url}")
    assert "TOKEN" not in box.ok("env")

    assert "status 500" in tools.fails("far.crash")
    assert "4 MiB" in tools.fails("far.huge")
    far.answer.session = "second"
    assert tools.data("far.echo", n=2) == {"n": 2}


def marked(name, kind="string"):
    return {"type": kind, "x-mcp-header": name}


def holding(**properties):
    return {"type": "object", "properties": properties}


@pytest.mark.once
@pytest.mark.one_tier
def test_marked_arguments_are_repeated_in_headers(hutch, world):
    inner = holding(on=marked("On", "boolean"))
    schemas = {
        "echo": holding(text=marked("Text"), n=marked("N", "integer"), inner=inner, other={}),
        "data": holding(**{"x-mcp-header": {"default": marked(""), "enum": [marked("")]}}),
        "empty": holding(a=marked("")),
        "lines": holding(a=marked("A\r\nB")),
        "nul": holding(a=marked("A\0")),
        "no_text": holding(a=marked(1)),
        "twice": holding(a=marked("ON"), b=inner),
        "real": holding(a=marked("A", "number")),
        "root": marked("A", "object"),
        "item": holding(a={"items": inner}),
        "choice": holding(a={"anyOf": [marked("A")]}),
        "defined": holding(a={"$ref": "#/$defs/a"}) | {"$defs": {"a": marked("A")}},
    }

    def answer(request, generation=only_the_newer_generation):
        message = json.loads(request.body)
        response = {"jsonrpc": "2.0", "id": message.get("id")}
        if message["method"] == "tools/list":
            listed = [{"name": name, "inputSchema": each} for name, each in schemas.items()]
            return request.reply(json.dumps(response | {"result": {"tools": listed}}))
        if "Mcp-Param-Text" in request.headers and "text" not in schemas["echo"]["properties"]:
            error = {"code": -32020, "message": "Header mismatch"}
            return request.reply(json.dumps(response | {"error": error}), 400)
        return generation(request)

    new = world.http("new.test", answer)
    old = world.http("old.test", lambda request: answer(request, Remote(streams=False)))
    servers = {"new": {"url": new.url, "allow": [new.pin]}}
    servers["old"] = {"url": old.url, "allow": [old.pin]}
    tools = Outside(box_with(hutch, servers=servers, tools=ALL))
    offered = {name for name in tools.names() if name.startswith(("new.", "old."))}
    assert offered == {"new.echo", "new.data"} | {f"old.{name}" for name in schemas}
    assert "no tool" in tools.fails("new.lines", a="x")
    log = (hutch.home / "daemon.log").read_text()
    assert "new.twice is left out: an x-mcp-header is used twice" in log

    def mirrored(server=new, tool="new.echo", **arguments):
        assert tools.data(tool, **arguments) == arguments
        sent = server.requests[-1].headers.items()
        return {k.removeprefix("Mcp-Param-"): v for k, v in sent if k.startswith("Mcp-Param-")}

    assert mirrored(n=-7, inner={"on": False}, other="x") == {"N": "-7", "On": "false"}
    assert mirrored(n=42.0, inner={}) == {"N": "42"}
    assert mirrored(old, "old.echo", n=1) == {}
    for text in "us-west1", "a b", "", "=?base64?open":
        assert mirrored(text=text) == {"Text": text}
    for text in "Hello, 世界", " a", "a ", "a\r\nHost: b", "a\0b", "=?base64?literal?=":
        assert mirrored(text=text) == {"Text": f"=?base64?{b64encode(text.encode()).decode()}?="}
    assert mirrored(n=2**53 - 1) == {"N": "9007199254740991"}
    before = len(new.requests)
    assert "too large" in tools.fails("new.echo", n=-(2**53))
    assert mirrored() == {}
    assert len(new.requests) == before + 1

    schemas["echo"] = holding()
    assert "Header mismatch" in tools.fails("new.echo", text="x")
    assert "hutch tools" in tools.fails("new.echo", text="x"), "the new list is held for review"


@pytest.mark.once
@pytest.mark.one_tier
def test_an_mcp_config_puts_its_servers_behind_the_broker(hutch, world):
    far = world.https("far.test", Remote(streams=False))
    hutch.env["MINE"] = TOKEN
    program, *args = STUB["command"]
    servers = {
        "s": {"command": program, "args": args, "env": {"API_KEY": "${MINE}", "A": "${NO:-b}"}},
        "far": {
            "type": "http",
            "url": far.url,
            "headers": {"Authorization": "Bearer ${MINE}"},
            "allow": [far.pin],
        },
        "off": {"command": "false", "disabled": True},
    }
    box = hutch.create("--mcp-config", hutch.plant("mcp.json", json.dumps({"mcpServers": servers})))
    tools = Outside(box)
    assert tools.data("s.env").items() >= {"API_KEY": "[redacted]", "A": "b"}.items()
    assert tools.data("far.hidden") == {"login": "Bearer [redacted]"}
    assert far.requests[-1].headers["Authorization"] == f"Bearer {TOKEN}"
    assert TOKEN not in json.dumps([box.show(), hutch.api.get(f"{box.url}/policy"), box.events()])
    for text, cause in (
        ("{", "strict JSON"),
        ("{}", "mcpServers"),
        ('{"mcpServers": {"s": {"command": "${UNSET}"}}}', "UNSET"),
        ('{"mcpServers": {"s": {"type": "sse", "url": "https://a.example"}}}', "sse"),
        ('{"mcpServers": {"s": {"command": "a", "cwd": "/"}}}', "cwd"),
        ('{"mcpServers": {"s": 1}}', "must be"),
    ):
        hutch.refused("create", "--mcp-config", hutch.plant("bad.json", text), mentions=cause)


@pytest.mark.once
@pytest.mark.one_tier
def test_a_message_of_countless_small_values_is_refused_in_each_direction(hutch):
    *program, source = STUB["command"]
    swarm = source.replace("dict(os.environ)", '{"rows": [{}] * 200_000}')
    box = box_with(hutch, servers={"s": {"command": [*program, swarm]}}, tools=ALL)
    tools = Inside(box)
    assert len(Outside(box).data("s.echo", rows=[{}] * 30_000)["rows"]) == 30_000
    tools.ok("s.pid", rows=[{}] * 30_000, text="{,[" * 100_000)
    call = tool_call("s.pid", rows=[{}] * 200_000)
    assert "values" in tools.ask(call)["error"]["message"]
    assert "values" in Outside(box).fails("s.env")
    tools.ok("s.echo")


@pytest.mark.once
@pytest.mark.one_tier
def test_a_servers_last_words_do_not_put_its_credential_in_an_event(hutch):
    words = ["-c", "echo bad key $API_KEY >&2"]
    servers = {"s": {"command": "sh", "args": words, "env": {"API_KEY": TOKEN}}}
    box = hutch.create("--mcp-config", hutch.plant("mcp.json", json.dumps({"mcpServers": servers})))
    Outside(box).fails("s.echo")
    assert "bad key [redacted]" in box.events("server.failed")[0]["data"]["detail"]
