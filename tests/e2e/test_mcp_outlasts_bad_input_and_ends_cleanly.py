"""The two transports, and the life of the box behind them."""

import json
import re
import signal

import pytest

from harness.box import Box
from harness.mcp import META, NEW, Answer, Served, Stdio, cancellation, request, tool_call
from harness.projects import changes, make_repository
from harness.remote import Remote, fetch
from harness.settings import MIB, until

pytestmark = [pytest.mark.one_tier, pytest.mark.once]

SLEEP = "sleep 86400"
MALFORMED = [
    [request("ping")],
    {"id": 1, "method": "ping"},
    {"jsonrpc": "2.0", "id": 1},
    {"jsonrpc": "2.0", "id": None, "method": "ping"},
    {"jsonrpc": "2.0", "id": 1, "method": "ping\0"},
    {"jsonrpc": "2.0", "id": 1, "method": "ping", "params": []},
]
UNREADABLE = [b"{", b"\xff", b'{"jsonrpc":"2.0","id":1,"method":"ping","method":"tools/list"}']


def test_stdio_answers_bad_lines_and_goes_on(hutch):
    tools = Stdio(hutch)
    for messages, code in (MALFORMED, -32600), (UNREADABLE, -32700):
        for message in messages:
            tools.send(message)
            assert tools.receive()["error"]["code"] == code
    for silent in b"", b"\r", cancellation(99), {"jsonrpc": "2.0", "id": 1, "result": {}}:
        tools.send(silent)
    assert tools.ask(request("resources/list"))["error"]["code"] == -32601
    assert (
        tools.ask(request("tools/call", {"name": "run", "arguments": 1}))["error"]["code"] == -32602
    )
    future = {"_meta": META | {"io.modelcontextprotocol/protocolVersion": "2099-01-01"}}
    assert tools.ask(request("tools/list", future))["error"]["data"]["supported"] == [NEW]
    for asked, agreed in ("2025-03-26", "2025-03-26"), ("1999", "2025-11-25"), (NEW, "2025-11-25"):
        greeting = tools.ask(request("initialize", {"protocolVersion": asked}))
        assert greeting["result"]["protocolVersion"] == agreed

    large = tools.ask(tool_call("write", path="f", content="x" * 5 * MIB))
    assert "4 MiB" in large["error"]["message"]
    tools.send(b" " * 33 * MIB)
    assert "32 MiB" in tools.receive(id=None)["error"]["message"]
    tools.ok("write", path="f", content="x" * 3 * MIB)
    assert tools.ok("run", command="wc -c <f") == f"{3 * MIB}\n"
    assert (tools.close().out, tools.unclaimed) == ("", [])


def test_http_answers_bad_requests_and_goes_on(hutch):
    served = Served(hutch)
    tools = served.tools
    for message in [*MALFORMED, b""]:
        assert tools.refusal(message) == (400, -32600)
    for message in UNREADABLE:
        response = tools.post(message)
        assert (response.status, json.loads(response.data)["error"]["code"]) == (400, -32700)
    assert tools.refusal(MCP_Protocol_Version="1999") == (400, -32022)
    assert tools.refusal(b"", Content_Length=str(5 * MIB)) == (413, "too_large")
    assert [fetch(served.url, method).status for method in ("GET", "DELETE")] == [405, 405]
    assert tools.post({"jsonrpc": "2.0", "method": "notifications/initialized"}).status == 202

    listing = request("tools/call", {"name": "list", "_meta": META})
    headers = {"MCP_Protocol_Version": NEW, "Mcp_Method": "tools/call"}
    assert tools.refusal(listing, **headers, Mcp_Name="run") == (400, -32020)
    assert tools.refusal(listing, **headers, Mcp_Name="list", mcp_name="list") == (400, -32020)
    assert tools.post(listing, **headers, Mcp_Name="=?base64?bGlzdA==?=").status == 200
    served.close()


def test_stdio_runs_calls_side_by_side_and_cancels_them(hutch, box):
    tools = Stdio(hutch, "--box", box.id)
    for number in 1, "1":
        tools.send(tool_call("run", number, command=SLEEP))
    until("both run", lambda: box.count(SLEEP) == 2)
    tools.send(cancellation("1"))
    until("one has ended", lambda: box.count(SLEEP) == 1)
    box.ok(["pkill", "-xf", SLEEP])
    assert "SIGTERM" in Answer.of(tools.receive(id=1)).text

    cell = "import time; x = 7; open('begun', 'w'); time.sleep(86400)"
    tools.send(tool_call("run_code", 2, code=cell, timeout=3600))
    box.until("test -e begun")
    tools.send(cancellation(2))
    assert tools.ok("run_code", code="x") == "7"
    assert (tools.close().out, tools.unclaimed) == ("", [])

    # A new one, since a request still counts for a moment after its answer.
    tools = Stdio(hutch, "--box", box.id)
    for number in range(65):
        tools.send(tool_call("run_code", number, code="time.sleep(86400)", timeout=3600))
    assert "64 requests" in tools.receive(id=64)["error"]["message"]
    assert (tools.close().out, tools.unclaimed) == ("", [])
    assert box.api.post(f"{box.url}/code", {"code": "print(x)"})["stdout"] == "7\n"


def test_over_http_a_call_ends_with_its_connection_or_its_own_clients_word(hutch):
    served = Served(hutch)
    box = Box(hutch.api, served.box)
    api = Remote(hutch, served.url, served.token)
    hello = request("initialize", {"protocolVersion": "2025-11-25"})
    sessions = [served.tools.post(hello).headers["Mcp-Session-Id"] for _ in range(2)]
    first, second = (
        api.send(
            "POST", f"/mcp/{box.id}", tool_call("run", command=SLEEP), headers={"Mcp-Session-Id": s}
        )
        for s in sessions
    )
    with first, second:
        until("both run", lambda: box.count(SLEEP) == 2)
        served.tools.post(cancellation(1), Mcp_Session_Id=sessions[0])
        assert first.recv(12) == b"HTTP/1.1 202"
        until("one has ended", lambda: box.count(SLEEP) == 1)
    until("the other has ended", lambda: box.count(SLEEP) == 0)
    served.close()


def test_the_box_is_made_like_any_other_and_its_work_is_handed_over(hutch):
    project = make_repository(hutch, "repo", {"a.txt": "one\n"})
    hutch.plant("data.csv", "1,2\n")
    tools = Stdio(hutch, "--project", project, "--in", "data.csv", "--out", "results")
    hello = tools.ask(request("initialize", {"protocolVersion": "2025-11-25"}))
    assert "private copy" in hello["result"]["instructions"]
    (box,) = hutch.boxes()
    tools.ok("snapshot", name="clean")
    tools.ok("run", command="rm a.txt")
    tools.ok("restore", snapshot="clean")
    tools.ok("edit", path="a.txt", old_text="one", new_text="two")
    tools.ok("run", command="cp /in/data.csv /out")
    kept, discarded = tools.fork(), tools.fork()
    tools.ok("discard", box=discarded)
    tools.send(tool_call("run", command=SLEEP))
    tools.until(f"pgrep -xf '{SLEEP}'")
    done = tools.close()
    assert set(re.findall(r"hutch (?:diff|apply) (\w{12})", done.err)) == {box, kept}
    assert changes(hutch, box) == changes(hutch, kept) == {"a.txt": "modified"}
    assert hutch("diff", discarded, code=125).out == ""
    assert (project / "a.txt").read_text() == "one\n"
    assert (hutch.work / "results/data.csv").read_text() == "1,2\n"
    hutch.assert_no_box_remains()


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_the_box_and_its_forks_outlast_the_daemon_but_not_the_client(hutch, ending):
    tools, served = Stdio(hutch), Served(hutch)
    fork = tools.fork()
    served.tools.fork()
    tools.send(tool_call("run", command=SLEEP))
    tools.until(f"pgrep -xf '{SLEEP}'")
    hutch.crash()
    assert "may have acted" in tools.receive(id=1)["error"]["message"]
    assert tools.ok("run", command="echo still", box=fork) == "still\n"
    until("the token works again", lambda: served.tools.post(request("ping")).status == 200)
    for client in tools, served:
        client.process.send_signal(ending)
        client.process.wait(hutch.api.deadline)
        assert hutch.finish(client.process).code == (0 if ending == signal.SIGTERM else -ending)
    hutch.assert_no_box_remains()


@pytest.mark.no_spares
def test_a_dead_box_is_an_error_that_says_so(hutch):
    tools, served = Stdio(hutch, "--name", "doomed"), Served(hutch)
    fork = tools.fork()
    for name in "doomed", served.box:
        hutch.api.post(f"/v1/boxes/{name}/end")
    for client in tools, served.tools:
        assert re.search("has ended.*Ask the user", client.fails("run", command="true"))
    assert "has ended" in tools.fails("list", box=fork)
    assert "has ended" in hutch.finish(served.process).err
    hutch.refused("mcp", "--box", "doomed", mentions="has ended")
    hutch("rm", "doomed")
    assert tools.ask(tool_call("list"))["error"]["data"]["code"] == "no_such_box"
    tools.close()
    hutch.assert_no_box_remains()


def test_options_that_make_no_sense_are_refused(hutch):
    hutch.refused("mcp", "--box", "work", "--allow", "a.example", mentions="--allow")
    hutch.refused("mcp", "--persistent", mentions="--box")
    assert "--http" in hutch("mcp", "--json", code=125).json["error"]["message"]
    hutch.refused("mcp", "--box", "missing", mentions="no box")
    assert hutch("mcp").out == ""
